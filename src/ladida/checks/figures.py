"""Figures that stand in like contexts and differ, such as "87 beds" and, later, "92 beds". No model is used."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from ladida.checks.sentences import LABEL, NUMBER, YEAR, Sentence, stems

BEFORE, AFTER = 4, 3  # the content words on each side that say what a figure is of
REMEMBERED = 40  # figures for each word, which keeps the time linear

_EVENT = re.compile(r"\b(?:was|were) (?:\w+ly |first |then )?(\w+ed|built|born|sold)\b")
_BREAK = re.compile(r"[,;:()]| (?:and|but|while|with|versus) ")


@dataclass(frozen=True)
class Figure:
    sentence: int
    text: str
    kind: str
    unit: frozenset[str]  # the stems just after it
    near: frozenset[str]  # those, and the stems just before it in its clause
    qualifiers: frozenset[str]  # those, and all stems before it in its sentence

    @property
    def value(self) -> str:
        return self.text.replace(",", "")


@dataclass(frozen=True)
class Clash:
    """`likeness` is 1 if nothing tells the two figures' contexts apart."""

    earlier: Figure
    later: Figure
    likeness: float


def _figures(at: int, text: str) -> list[Figure]:
    matches, found = list(NUMBER.finditer(text)), []
    for n, match in enumerate(matches):
        left = text[matches[n - 1].end() if n else 0 : match.start()]
        right = text[match.end() : matches[n + 1].start() if n + 1 < len(matches) else len(text)]
        unit = frozenset(stems(_BREAK.split(right)[0])[:AFTER])
        near = unit.union(stems(_BREAK.split(left)[-1])[-BEFORE:])
        kind = "year" if YEAR.fullmatch(match[0]) else "".join(re.findall(r"[$€£%]", left[-1:] + right[:1]))
        found.append(Figure(at, match[0], kind, unit, near, near | set(stems(text[: match.start()]))))
    return found


def apart(earlier: Sentence, later: Sentence) -> bool:
    """Whether two sentences speak of different years."""
    return bool(earlier.years and later.years) and earlier.years.isdisjoint(later.years)


def redated(earlier: Sentence, later: Sentence) -> bool:
    """Whether both give a year to the same event, as in "was sold in 1911" and "In 1923, it was sold again"."""
    dated = all(sentence.years & sentence.numbers for sentence in (earlier, later))
    return (
        dated and apart(earlier, later) and not set(_EVENT.findall(earlier.text)).isdisjoint(_EVENT.findall(later.text))
    )


def _likeness(a: Figure, b: Figure, earlier: Sentence, later: Sentence) -> float:
    if a.value in later.numbers or b.value in earlier.numbers:
        return 0.0
    dating = a.kind == "year" and len(earlier.numbers) == len(later.numbers) == 1  # an event, and not other figures
    if apart(earlier, later) and not dating:
        return 0.0
    shared = len(a.near & b.near)
    # A word that the later sentence adds makes it a new fact. One that it leaves out may simply be understood.
    added = len(b.qualifiers.difference(earlier.stems))
    dropped = len((a.unit or a.near).difference(later.stems)) + len(a.qualifiers.difference(later.stems)) / 10
    renamed = len(later.names - earlier.names) if earlier.names - later.names else 0
    return shared / (shared + added + dropped + renamed)


def clashes(sentences: Sequence[Sentence]) -> list[Clash | None]:
    """For each sentence, the figure in it that most seems to restate an earlier one with another value."""
    index: dict[tuple[str, str], deque[Figure]] = defaultdict(lambda: deque(maxlen=REMEMBERED))
    found: list[Clash | None] = []
    for at, sentence in enumerate(sentences):
        figures, candidates = _figures(at, LABEL.sub(",", sentence.text)), []
        for b in figures:
            related = dict.fromkeys(a for word in sorted(b.near) for a in reversed(index[b.kind, word]))
            if not any(a.value == b.value for a in related):
                candidates += [Clash(a, b, _likeness(a, b, sentences[a.sentence], sentence)) for a in related]
        found.append(max((c for c in candidates if c.likeness), key=lambda clash: clash.likeness, default=None))
        for figure in figures:
            for word in figure.near:
                index[figure.kind, word].append(figure)
    return found
