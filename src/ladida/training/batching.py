"""Which rows a writer sees together, in what order, and which it is validated on."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np

from ladida.core.randomness import generator

T = TypeVar("T")


def batches(sizes: Sequence[float], budget: int) -> list[list[int]]:
    """Indices of rows of like size, about `budget` tokens a batch."""
    groups: list[list[int]] = []
    for at in np.argsort(sizes, kind="stable").tolist():
        if not groups or (len(groups[-1]) + 0.5) * sizes[at] > budget:
            groups.append([])
        groups[-1].append(at)
    return groups


def padded_table(rows: Sequence[np.ndarray | Sequence[int]], fill: int, multiple: int = 1) -> np.ndarray:
    """The rows with `fill` at their right, up to the least `multiple` that holds the longest."""
    table = np.full((len(rows), -(-max(map(len, rows)) // multiple) * multiple), fill)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def in_epochs(items: Sequence[T], seed: int, purpose: str = "epoch") -> Callable[[int], T]:
    """The item for each number. An epoch has each once, in an order of its own."""

    @lru_cache(maxsize=2)
    def order(epoch: int) -> np.ndarray:
        return generator(seed, purpose, epoch).permutation(len(items))

    return lambda number: items[order(number // len(items))[number % len(items)]]


def leading(rows: Sequence[T], size: Callable[[T], int], budget: int) -> list[T]:
    """The first rows, up to the one with which their sizes reach `budget`."""
    return list(rows[: 1 + int(np.searchsorted(np.cumsum([size(row) for row in rows]), budget))])


def to_check(rows: Sequence[T], size: Callable[[T], int], budget: int) -> list[T]:
    """A random choice, the same in every run, of just enough rows for their sizes to reach `budget`."""
    shuffled = [rows[at] for at in generator(0, "writer check").permutation(len(rows))]
    return leading(shuffled, size, budget)
