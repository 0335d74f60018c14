"""The one decoding loop. It runs rows side by side under a memory budget, and sees tokens, never text or plans."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ladida.core.errors import needing_memory
from ladida.engine.sampling import OFFSETS, Sampling, choose

MOST_ROWS = 256
PREFILL_TOKENS = 2048  # read at once, which bounds the activations
LOGIT_BYTES = 24  # of the sampler's scratch, for each token of the vocabulary


class Row(ABC):
    """One stretch of text being written. What it is given depends on its own generator, whatever its batch."""

    rng: np.random.Generator

    @property
    @abstractmethod
    def expected(self) -> int:
        """About how many more tokens it will take. 0 once it is done."""

    @abstractmethod
    def push(self, token: int) -> None:
        """Takes the sampled token, or one that the row must have instead."""


R = TypeVar("R", bound=Row)
LogitsProcessor = Callable[[Sequence[R], Tensor], None]  # changes the rows' logits [B, V] in place


class Decoder(ABC, Generic[R]):
    """A network with the cache of one batch of rows."""

    vocabulary: int  # columns of the logits
    context: int  # the most tokens that a row's cache can hold
    token_bytes: int  # of each of them
    processors: Sequence[LogitsProcessor[R]] = ()
    most_rows = MOST_ROWS

    @abstractmethod
    def prefix_length(self, row: R) -> int:
        """How many tokens `prefill` will read for `row`."""

    @abstractmethod
    def prefill(self, rows: Sequence[R], capacity: int) -> Tensor:
        """Begins a batch with room for `capacity` tokens a row, and returns the logits that follow each prefix."""

    @abstractmethod
    def step(self, rows: Sequence[R]) -> Tensor | None:
        """The logits that follow each row's newest token, or None if the cache is full."""

    @abstractmethod
    def drop(self, at: int, last: int) -> None:
        """Forgets row `at`. The batch's `last` row takes its place."""

    def admit(self, row: R, budget: int) -> bool:
        """Adds a row to the end of a running batch, if it can do so within `budget` bytes. The next step reads it."""
        return False

    def tokens(self, columns: Tensor) -> Tensor:
        """The token that each row's chosen column stands for."""
        return columns


@torch.no_grad()
def decode(decoder: Decoder[R], rows: Sequence[R], sampling: Sampling, memory_mb: int) -> None:
    """Runs every row to its end. The rows that outlast their caches go on together, once all others have had a turn."""
    with needing_memory("Writing ran out of memory. Lower the setting memory_mb, or close other programs."):
        while waiting := [row for row in rows if row.expected]:
            for batch, capacity in _batches(decoder, waiting, memory_mb << 20):
                _run(decoder, batch, capacity, sampling, waiting, memory_mb << 20)


def room_for(row: Row) -> int:
    """The tokens that a cache keeps free for a row, which may take more than it expects."""
    return row.expected * 5 // 4 + 16


def _batches(decoder: Decoder[R], rows: list[R], budget: int) -> Iterator[tuple[list[R], int]]:
    """Rows of like length, with the capacity that they need. They are taken from `rows`, the longest first.

    A batch of one row may exceed the budget.
    """
    rows.sort(key=lambda row: (row.expected, decoder.prefix_length(row)))
    while rows:
        batch: list[R] = []
        prefix, growth, capacity = 0, room_for(rows[-1]), 0
        while rows and len(batch) < decoder.most_rows:
            prefix = max(prefix, decoder.prefix_length(rows[-1]))
            needed = min(prefix + growth, decoder.context)
            if batch and (len(batch) + 1) * (needed * decoder.token_bytes + LOGIT_BYTES * decoder.vocabulary) > budget:
                break
            batch.append(rows.pop())
            capacity = needed
        yield batch, capacity


def _run(
    decoder: Decoder[R],
    rows: list[R],
    capacity: int,
    sampling: Sampling,
    waiting: list[R] | None = None,
    budget: int = 0,
) -> None:
    """One batch. The last of the `waiting` rows join it as others end, while the `budget` of bytes allows."""
    logits: Tensor | None = decoder.prefill(rows, capacity)
    while logits is not None:
        for process in decoder.processors:
            process(rows, logits)
        offsets = torch.tensor([row.rng.integers(OFFSETS) for row in rows], device=logits.device)
        for row, token in zip(rows, decoder.tokens(choose(logits, offsets, sampling)).tolist(), strict=True):
            row.push(token)
        for at in reversed(range(len(rows))):
            if not rows[at].expected:
                rows[at] = rows[-1]
                rows.pop()
                decoder.drop(at, len(rows))
        while rows and waiting and len(rows) < decoder.most_rows and decoder.admit(waiting[-1], budget):
            rows.append(waiting.pop())
        logits = decoder.step(rows) if rows else None


def ban(token: int, where: Callable[[R], bool]) -> LogitsProcessor[R]:
    """Rules `token` out in the rows `where` a condition holds."""

    def process(rows: Sequence[R], logits: Tensor) -> None:
        logits[:, token].masked_fill_(torch.tensor([where(row) for row in rows], device=logits.device), -torch.inf)

    return process
