"""Judging each new unit against the text before it, before the writer goes on from it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from ladida.checks import rules
from ladida.checks.evidence import CIRCLES
from ladida.checks.findings import MEASURES
from ladida.checks.proofreader import Memory, Proofreader, slips
from ladida.checks.sentences import NUMBER, YEAR, Sentence, is_english, sentences
from ladida.documents.units import SENTENCE, Document, Unit

REPEATED_SHARE = 0.6  # of a sentence's pairs of words: with so many in one earlier sentence, it is a repeat
OPENING, LATEST = 8, 100  # the units that a new one is judged against, which keeps the time linear


@dataclass(frozen=True)
class Verdict:
    unit: Unit  # with its figures mended
    doubt: float = 0.0  # the chance of a fault, or 0 if that is too small to act on
    reason: str = ""
    repeats: bool = False
    sound: int | None = None  # the characters that a new try keeps, after which it must take another turn


class Review:
    """Of one document. With no `reader` it looks only for repeated wording and slips, and at the `figure_rules`."""

    def __init__(self, figure_rules: Mapping[str, Any] | None, reader: Proofreader | None, tolerance: float) -> None:
        self.rules, self.reader, self.tolerance = figure_rules, reader, tolerance
        self.memory: Memory = {}

    @property
    def checked(self) -> tuple[str, ...]:
        """What has been looked for."""
        figures = ("figures",) if self.rules and any(self.rules.values()) else ()
        return "repeats", "slips", *figures, *(MEASURES if self.memory else ())

    def __call__(self, before: Sequence[Unit], unit: Unit) -> Verdict:
        units = (*before[:OPENING], *before[OPENING:][-LATEST:])
        if _repeats(unit, units):
            return Verdict(unit, 1.0, "it repeats an earlier sentence", repeats=True)
        found = sentences(Document((*units, unit)))
        if not found or found[-1].unit != len(units):  # it is no prose
            return Verdict(unit)
        if _restates(found[-1], found[:-1]):
            return Verdict(unit, 1.0, "it gives other figures for the same year", repeats=True)
        if self.rules:
            mended, broken = rules.enforce(self.rules, found)
            if broken:
                return Verdict(unit, 1.0, broken)
            if mended != found[-1].text:
                unit = replace(unit, text=unit.text.replace(found[-1].text, mended))
                found = sentences(Document((*units, unit)))
        faults = self.reader.faults(found, self.memory) if self.reader and is_english(found) else slips(found)
        doubt = 1 - math.prod(1 - fault.probability for fault in faults)
        if not faults or doubt <= self.tolerance:
            return Verdict(unit)
        worst = max(faults, key=lambda fault: fault.probability)
        return Verdict(unit, doubt, worst.reason, worst.measure == "redundancy" or worst.reason == CIRCLES)


def _pairs(unit: Unit) -> set[tuple[str, str]]:
    """Only prose can repeat: the rows of a table are meant to look alike."""
    return set(pairwise(re.findall(r"\w+", unit.content.casefold()))) if unit.kind == SENTENCE else set()


def _repeats(unit: Unit, earlier: Sequence[Unit]) -> bool:
    """Whether a sentence has most of an earlier one's wording, and no figure that that one lacks."""
    pairs = _pairs(unit)
    alike = (old for old in map(_pairs, earlier) if len(pairs & old) >= REPEATED_SHARE * len(pairs))
    figures = {word for pair in pairs for word in pair if word.isdigit()}
    return bool(pairs) and any(figures <= {word for pair in old for word in pair} for old in alike)


def _restates(sentence: Sentence, earlier: Sequence[Sentence]) -> bool:
    """Whether it names a year, and differs from an earlier sentence only in its other figures."""

    def frame(text: str) -> str:
        return NUMBER.sub(lambda figure: figure[0] if YEAR.fullmatch(figure[0]) else "#", text)

    return bool(YEAR.search(sentence.text)) and frame(sentence.text) in (frame(old.text) for old in earlier)
