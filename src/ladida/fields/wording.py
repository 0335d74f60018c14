"""Where a text states the fields of its row, and where it goes against them. `usage.py` learns the wordings.

A cue is the word or two before a value or after it, as in `width of _`. The empty cue is beside every value.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ladida.fields import phrases
from ladida.fields.columns import Column, Row

NEEDED = 0.9  # a field that this share of people's texts state must be stated

_START, _END, _WORD = re.compile(phrases.START), re.compile(phrases.END), re.compile(r"[^\W\d_]+|[%$#.]")
Span = tuple[int, int]


@dataclass(frozen=True)
class Wording:
    """How texts state one aspect of a column."""

    column: Column
    aspect: str
    pattern: str  # a regular expression for whatever could be a value
    factor: float | None = None  # from the column's unit to the texts'
    forms: Sequence[str] = ()  # the commonest first
    rate: float = 0.0  # the share of the texts with a filled cell that state it
    telling: Sequence[str] = ("",)  # the cues beside which the cell's value is no coincidence
    binding: Sequence[str] = ()  # those beside which people hardly ever put another
    exclusive: Sequence[str] = ()  # those of them that hardly ever have a value if the cell is empty
    usual: Sequence[str] = ()  # those beside which people mostly put the cell's value
    converting: Sequence[str] = ()  # those beside which a number is in the texts' unit, and not the column's
    compatible: Mapping[str, Sequence[str]] = field(default_factory=dict)  # other categories that go with a cell

    @property
    def name(self) -> str:
        return self.column.name if self.aspect == phrases.VALUE else f"{self.column.name} {self.aspect}"

    def phrases(self, row: Row) -> Mapping[str, str]:
        return phrases.phrases(self.column, self.aspect, row.get(self.column.name, ""), self.factor)

    def phrase(self, row: Row, form: str = "") -> str | None:
        """The cell in that form, or else in the commonest that it has. None if it cannot be stated."""
        own = self.phrases(row)
        return next((own[name] for name in (form, *self.forms, *own) if name in own), None)

    def places(self, text: str, row: Row) -> dict[Span, str]:
        """Where the cell stands, in any form and case, with the nearest form. Of two that overlap, the longer."""
        found: dict[Span, str] = {}
        lower, own = _lower(text), self.phrases(row)
        for form, phrase in sorted(own.items(), key=lambda pair: -len(pair[1])):
            start, wanted = -1, phrase.lower()
            while (start := lower.find(wanted, start + 1)) >= 0:
                if (span := (start, start + len(wanted))) in found:
                    closer = _alike(text[slice(*span)], phrase) > _alike(text[slice(*span)], own[found[span]])
                    found[span] = form if closer else found[span]
                elif _START.match(text, start) and _END.match(text, span[1]) and not _overlaps(span, found):
                    found[span] = form
        if self.converting:
            converted = {phrase for form, phrase in own.items() if form.startswith(phrases.CONVERTED)}
            return {
                span: form
                for span, form in found.items()
                if own[form] in converted or cues(text, span).isdisjoint(self.converting)
            }
        return found

    def tells(self, text: str, span: Span) -> bool:
        """Whether the cell's value is a statement of it there, as the 2 in "2 injuries" is and in "2 inches" is not."""
        return not cues(text, span).isdisjoint(self.telling)

    def rivals(self, text: str, row: Row, explained: Collection[Span]) -> list[Span]:
        """What could be a value of the column, but is none of the row's own, which are `explained`."""
        cell = row[self.column.name]
        # One word of a longer name, as the county in NORTHEAST SUFFOLK, is no other value.
        parts = _WORD.findall(cell.lower()) if self.pattern == phrases.RIVALS["name"] else ()
        compatible = {*self.compatible.get(cell, ()), *parts}
        found = (span for span in _matches(self.pattern, text) if not _overlaps(span, explained))
        return [span for span in found if text[slice(*span)].lower() not in compatible]


@dataclass(frozen=True)
class Statement:
    wording: Wording
    start: int
    end: int
    form: str


def statements(wordings: Sequence[Wording], text: str, row: Row) -> list[Statement]:
    """Where `text` states its row's own values, in order. The month in a statement of a day is not one itself."""
    found = [
        Statement(wording, *span, form)
        for wording in wordings
        for span, form in wording.places(text, row).items()
        if wording.tells(text, span)
    ]

    def within(a: Statement, b: Statement) -> bool:
        return b.start <= a.start and a.end <= b.end and a.end - a.start < b.end - b.start

    return sorted((a for a in found if not any(within(a, b) for b in found)), key=lambda s: s.start)


def faults(wordings: Sequence[Wording], text: str, row: Row) -> list[str]:
    """What people's texts hardly ever do: give another value in place of a field, or leave out one that all state."""
    found: dict[str, str] = {}
    for wording, explained in _unstated(wordings, text, row):
        name, filled = wording.column.name, bool(wording.phrases(row))
        if filled and wording.rate >= NEEDED:
            found.setdefault(name, f"it never states its {name}, {row[name]}")
        elif wrong := _other(wording, text, row, explained, wording.binding if filled else wording.exclusive):
            found.setdefault(name, wrong)
    return list(found.values())


def suspects(wordings: Sequence[Wording], text: str, row: Row, start: int = 0) -> tuple[list[str], int | None]:
    """From `start` on: other values in place of filled fields, which people's texts seldom give.

    And where it first gives a value for an empty cell, as they hardly ever do.
    """
    others: dict[str, str] = {}
    invented = []
    for wording, explained in _unstated(wordings, text, row):
        if not wording.phrases(row):
            invented.append(_rival(wording, text, row, explained, wording.exclusive, start))
        elif wrong := _other(wording, text, row, explained, wording.usual, start):
            others[wording.column.name] = wrong
    return list(others.values()), min((span[0] for span in invented if span), default=None)


def _unstated(wordings: Sequence[Wording], text: str, row: Row) -> Iterator[tuple[Wording, list[Span]]]:
    """Each wording that `text` does not state, with the places of all the row's values."""
    wordings = [wording for wording in wordings if wording.column.name in row]
    places = [wording.places(text, row) for wording in wordings]
    explained = [span for spans in places for span in spans]
    for wording, spans in zip(wordings, places, strict=True):
        if not any(wording.tells(text, span) for span in spans):
            yield wording, explained


def _rival(
    wording: Wording, text: str, row: Row, explained: Collection[Span], beside: Collection[str], start: int
) -> Span | None:
    """The first from `start` on that stands beside one of those cues."""
    rivals = wording.rivals(text, row, explained) if beside else ()
    return next((span for span in rivals if span[0] >= start and not cues(text, span).isdisjoint(beside)), None)


def _other(
    wording: Wording, text: str, row: Row, explained: Collection[Span], beside: Collection[str], start: int = 0
) -> str | None:
    name, span = wording.column.name, _rival(wording, text, row, explained, beside, start)
    return f"it says {text[slice(*span)]}, but its {name} is {row[name] or 'empty'}" if span else None


def cues(text: str, span: Span) -> frozenset[str]:
    return _cues(text[max(0, span[0] - 30) : span[0]], text[span[1] : span[1] + 30])


@lru_cache(maxsize=1 << 15)
def _cues(left: str, right: str) -> frozenset[str]:
    before, after = ["^", *_WORD.findall(left.lower())][-2:], [*_WORD.findall(right.lower()), "."][:2]
    return frozenset(("", f"{before[-1]} _", f"{' '.join(before)} _", f"_ {after[0]}", f"_ {' '.join(after)}"))


@lru_cache(maxsize=1 << 12)
def _matches(pattern: str, text: str) -> list[Span]:
    return [match.span() for match in re.finditer(rf"{phrases.START}(?:{pattern}){phrases.END}", text)]


def _alike(a: str, b: str) -> int:
    return sum(map(str.__eq__, a, b))


def _overlaps(span: Span, others: Collection[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def _lower(text: str) -> str:
    """Of the same length, so that a place in it is a place in `text`."""
    return lower if len(lower := text.lower()) == len(text) else "".join(character.lower()[0] for character in text)
