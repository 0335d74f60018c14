"""Drawing a row's cells jointly, each given those before it, with any of them fixed.

A column is one or more variables. The first is its cell as a category, in which one code stands for any number, date,
name or identifier. So empty cells, and words among numbers, keep their dependencies. A date is a day and a time of
day, or the gap since an earlier date that it never precedes.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from ladida.fields import trees
from ladida.fields.columns import CATEGORY, TEXT, Column, Row
from ladida.fields.formats import DAY, DateFormat
from ladida.fields.trees import ABSENT, Tree

ANY = "\0"  # stands for a cell that is not drawn as a category
FEWEST_ORDERED, BY_CHANCE = 20, 0.9  # rows that must show an order, and the share of unrelated pairs that may
RARE, CONTINUOUS = 3, 20  # a number that fewer rows have is blurred, in a column of so many different ones
REDRAWS = 20  # of a number that is out of bounds, before it is moved to the bound
CANDIDATES, WORK, UNSEEN = 20, 100_000, 1e-9  # see `Sampler.draw`


@dataclass(frozen=True)
class Variable:
    column: int
    part: str  # cell, number, day, time or gap
    tree: Tree
    levels: Sequence[str] = ()  # of a cell, the commonest first
    since: int | None = None  # the column from which a gap counts
    common: Sequence[float] | None = None  # the values that are never blurred, or None for all


@dataclass(frozen=True)
class Sampler:
    columns: Sequence[Column]  # in the order in which they are drawn
    variables: Sequence[Variable]
    ranges: Sequence[tuple[float, float] | None]  # of each column
    orders: Sequence[tuple[int, int]]  # the first column never exceeds the second

    @classmethod
    def fit(cls, columns: Sequence[Column], rows: Sequence[Row]) -> "Sampler":
        values = np.array([[column.value(row[column.name]) for column in columns] for row in rows], float)
        orders = list(_orders(columns, values))
        found = [pair for at in range(len(columns)) for pair in _variables(columns, at, rows, values, orders)]
        categories, table = [variable.part == "cell" for variable, _ in found], np.stack([x for _, x in found], 1)
        bins = np.stack([trees.binned(x, is_category) for x, is_category in zip(table.T, categories, strict=True)], 1)
        variables = []
        for at, (variable, x) in enumerate(found):
            tree, (distinct, counts) = trees.fit(table, bins, categories, at), np.unique(x, return_counts=True)
            blurred = variable.part in ("number", "day") and tree.parent is None and len(distinct) >= CONTINUOUS
            common = distinct[(counts >= RARE) & (distinct != ABSENT)].tolist() if blurred else None
            variables.append(replace(variable, tree=tree, common=common))
        ranges = [None if np.isnan(x).all() else (float(np.nanmin(x)), float(np.nanmax(x))) for x in values.T]
        return cls(columns, variables, ranges, orders)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Sampler":
        variables = [Variable(**{**own, "tree": Tree(**own["tree"])}) for own in stored["variables"]]
        return cls(list(map(Column.from_json, stored["columns"])), variables, stored["ranges"], stored["orders"])

    @cached_property
    def levels(self) -> dict[str, Sequence[str]]:
        """The cells of each column that are kept as they stand, the commonest first, with `ANY` for all others."""
        return {self.columns[v.column].name: v.levels for v in self.variables if v.part == "cell"}

    def draw(self, rng: np.random.Generator, fixed: Row, first: float) -> dict[str, str]:
        """A cell for each column. A name, an identifier or free text that is no stock phrase is `ANY`.

        `first`, from 0 to 1, picks the first variable of a free row, so that a caller can spread its rows evenly.
        With `fixed` cells it is likelihood weighting: candidates are drawn until enough of them could have those cells,
        and one is taken by how likely it makes them.
        """
        candidates, fitting = [], 0
        for weight, misses, row in self._candidates(rng, fixed):
            candidates.append((weight, row))
            if (fitting := fitting + (not misses)) >= CANDIDATES:
                break
        chosen = candidates[np.argmax([weight for weight, _ in candidates] + rng.gumbel(size=len(candidates)))][1]
        chosen.extend(len(self.variables), first)
        return chosen.cells() | dict(fixed)

    def allows(self, fixed: Row) -> bool:
        """Whether a drawn row could have these categories and empty cells, and these values in their order."""
        values = [column.value(fixed.get(column.name, "")) for column in self.columns]
        if any(a is not None and b is not None and a > b for a, b in ((values[i], values[j]) for i, j in self.orders)):
            return False
        return any("cell" not in misses for _, misses, _ in self._candidates(np.random.default_rng(0), fixed))

    def _candidates(self, rng: np.random.Generator, fixed: Row) -> Iterator[tuple[float, set[str], "_Draft"]]:
        """Rows as far as their last fixed variable. One is enough if nothing before that is free."""
        given = {at: fixed[column.name] for at, column in enumerate(self.columns) if column.name in fixed}
        values = {at: value for at, cell in given.items() if (value := self.columns[at].value(cell)) is not None}
        stop = max((at + 1 for at, variable in enumerate(self.variables) if variable.column in given), default=0)
        free = any(variable.column not in given for variable in self.variables[:stop])
        for _ in range(max(CANDIDATES, WORK // stop) if free else 1):
            row = _Draft(self, rng, given, dict(values))
            row.extend(stop)
            yield row.weight, row.misses, row


class _Draft:
    """A row that is being drawn."""

    def __init__(self, sampler: Sampler, rng: np.random.Generator, given: dict[int, str], values: dict[int, float]):
        self.sampler, self.rng, self.given = sampler, rng, given
        self.values = values  # the numbers and dates so far, by column
        self.texts: dict[int, str] = {}
        self.row: list[float] = []  # by variable
        self.weight, self.misses = 0.0, set[str]()  # the log-likelihood of what is given, and the parts that have none

    def extend(self, stop: int, first: float | None = None) -> None:
        for variable in self.sampler.variables[len(self.row) : stop]:
            if variable.part == "cell":
                self.row.append(self._cell(variable, None if self.row else first))
            elif self.texts[variable.column] != ANY:
                self.row.append(ABSENT)
            else:
                self.row.append((self._weigh if variable.column in self.given else self._number)(variable))

    def cells(self) -> dict[str, str]:
        return {
            column.name: column.format.format(self.values[at])
            if column.format and at in self.values
            else self.texts[at]
            for at, column in enumerate(self.sampler.columns)
        }

    def _pick(self, totals: Sequence[int], share: float | None = None) -> int:
        return bisect_right(totals, (self.rng.random() if share is None else share) * totals[-1])

    def _count(self, variable: Variable, low: float, high: float) -> None:
        values, totals = variable.tree.leaf(self.row)
        first, last = bisect_left(values, low), bisect_right(values, high)
        count = (totals[last - 1] if last else 0) - (totals[first - 1] if first else 0)
        self.weight += math.log(count / totals[-1] or UNSEEN)
        self.misses |= set() if count else {variable.part}

    def _cell(self, variable: Variable, share: float | None) -> float:
        at = variable.column
        if at not in self.given:
            values, totals = variable.tree.leaf(self.row)
            code = int(values[self._pick(totals, share)])
            self.texts[at] = variable.levels[code]
            return code
        cell = _level(column := self.sampler.columns[at], self.given[at], at in self.values)
        self.texts[at] = cell = ANY if column.type == TEXT and cell and cell not in variable.levels else cell
        if cell not in variable.levels:  # it says nothing about the other cells
            return -1
        self._count(variable, code := variable.levels.index(cell), code)
        return code

    def _weigh(self, variable: Variable) -> float:
        value = self.values[variable.column]
        if variable.part == "time":
            return value % DAY
        own = value // DAY if variable.part == "day" else value - self._origin(variable)
        reach = 7 if variable.part == "day" else abs(own) / 3
        self._count(variable, own - reach, own + reach)
        return own

    def _origin(self, variable: Variable) -> float:
        """What the variable adds to."""
        if variable.since is not None:
            return self.values.get(variable.since, (self.sampler.ranges[variable.since] or [0])[0])
        return self.values.get(variable.column, 0) // DAY * DAY if variable.part == "time" else 0

    def _number(self, variable: Variable) -> float:
        at, origin, unit = variable.column, self._origin(variable), DAY if variable.part == "day" else 1
        low, high = self.sampler.ranges[at] or (0, 0)
        if variable.part == "time" and at not in self.values:  # a time with no day
            origin = low // DAY * DAY
        for first, second in self.sampler.orders:
            low = max(low, self.values.get(first, low)) if second == at else low
            high = min(high, self.values.get(second, high)) if first == at else high
        low = low // unit * unit if unit > 1 else low
        values, totals = variable.tree.leaf(self.row)
        for _ in range(REDRAWS):
            own = values[place := self._pick(totals)]
            if variable.common is not None and own not in variable.common:
                own = self._blurred(values, place)
            if low <= (value := origin + own * unit) <= high:
                break
        self.values[at] = value = max(low, min(value, high))
        return (value - origin) // unit if unit > 1 else value - origin

    def _blurred(self, values: Sequence[float], place: int) -> float:
        """A number towards a neighbour in the leaf, and as round as the one at `place`.

        It moves up to half the way to the nearer one, so that it never lands in a wide gap, such as between seasons.
        """
        own = values[place]
        gaps = [other - own for other in values[max(place - 1, 0) : place + 2] if other != own] or [0]
        digits = next((n for n in range(-12, 16) if round(own, n) == own), 16)
        return round(own + math.copysign(self.rng.random() * min(map(abs, gaps)) / 2, self.rng.choice(gaps)), digits)


def _level(column: Column, cell: str, has_value: bool) -> str:
    stands = column.type in (CATEGORY, TEXT) or not cell or (column.format is not None and not has_value)
    return cell if stands else ANY


def _orders(columns: Sequence[Column], values: np.ndarray) -> Iterator[tuple[int, int]]:
    """Those that every row keeps, and that the columns' sizes alone do not explain."""
    for first, second in permutations([at for at, column in enumerate(columns) if column.format], 2):
        if columns[first].type == columns[second].type and not (values[:, first] > values[:, second]).any():
            a, b = values[~np.isnan(values[:, first] + values[:, second])][:, [first, second]].T
            if len(a) >= FEWEST_ORDERED and 1 - np.searchsorted(np.sort(b), a).mean() / len(b) <= BY_CHANCE:
                yield first, second


def _variables(
    columns: Sequence[Column], at: int, rows: Sequence[Row], values: np.ndarray, orders: Sequence[tuple[int, int]]
) -> Iterator[tuple[Variable, np.ndarray]]:
    """A column's variables, still without their trees, and what each row has for them."""
    column, own, bare = columns[at], values[:, at], Tree([], [])
    filled = ~np.isnan(own)
    cells = [_level(column, row[column.name], known) for row, known in zip(rows, filled, strict=True)]
    codes = {cell: code for code, (cell, _) in enumerate(Counter(cells).most_common())}
    yield Variable(at, "cell", bare, list(codes)), np.array([codes[cell] for cell in cells], float)
    if not filled.any():
        return
    since, parts = None, {"number": own}
    if isinstance(dates := column.format, DateFormat):
        bound = {first + second - at for first, second in orders if at in (first, second) and max(first, second) == at}
        whole = sorted(other for other in bound if not np.isnan(values[filled, other]).any())
        since = min(whole, key=lambda other: np.nanmedian(abs(own - values[:, other])), default=None)
        parts = {"day": own // DAY} if dates.has_day else {}
        parts |= {"time": own % DAY} if dates.has_time else {}
        parts = parts if since is None else {"gap": own - values[:, since]}
    for part, x in parts.items():
        yield Variable(at, part, bare, since=since), np.where(filled, x, ABSENT)
