"""The first words of each sentence, for a base model that writes of an invented subject.

Knowing nothing of it, such a model writes a stub, and the same one each time. It heeds no notes, but it finishes a
sentence. So the example most like the plan lends its sentences' first words, as far as several examples share them.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from ladida.documents.units import SENTENCE, Document
from ladida.plans.facts import SUBJECT
from ladida.plans.plan import Plan
from ladida.systems.facts import script
from ladida.systems.remote.examples import unlikeness

SHORTEST, LONGEST = 2, 6  # words. One alone says nothing, and only presses a model to go on
LEFT = 2  # words of its sentence that a start leaves open
FEWEST = 5  # examples that must share a start
MOST_EXAMPLES = 2000
PRONOUNS = {"he", "his", "him", "she", "her", "they", "their", "them"}  # whom the new text may not have
NAMED = "\0"  # stands for the subject


@dataclass(frozen=True)
class Guide:
    """An example, and the words that each of its units may lend."""

    plan: Plan
    document: Document
    words: Sequence[tuple[str, ...]]


class Starts:
    def __init__(self, examples: Sequence[tuple[Plan, Document]]) -> None:
        plain = {word for _, d in examples for word in re.findall(r"\w+", str(d)) if word.islower()}
        openings = [
            [_opening(u.text, p.facts, plain) if u.kind == SENTENCE else () for u in d.units] for p, d in examples
        ]
        counts = Counter(start for own in openings for start in {o[:n] for o in own for n in range(1, len(o) + 1)})

        def shared(opening: tuple[str, ...]) -> tuple[str, ...]:
            starts = (opening[:n] for n in range(len(opening), SHORTEST - 1, -1))
            return next(
                (start for start in starts if counts[start] >= FEWEST), (NAMED,) if NAMED in opening[:1] else ()
            )

        self.guides = [Guide(*pair, list(map(shared, own))) for pair, own in zip(examples, openings, strict=True)]

    def guide(self, plan: Plan) -> Guide:
        """The nearest in its facts and its shape, of those with the plan's label if there are any."""

        def distance(guide: Guide) -> tuple[bool, float]:
            own = guide.plan
            keys, alike = own.facts.keys() ^ plan.facts.keys(), own.facts.items() & plan.facts.items()
            return own.label != plan.label, len(keys) - len(alike) + unlikeness(own.layout, plan.layout)

        return min(self.guides, key=distance)


def lent(guide: Guide, plan: Plan) -> dict[int, str]:
    """By slot, in the sections whose headings both have. A start may be empty."""
    theirs: dict[str, list[tuple[str, ...]]] = {}
    for under, words in zip(script.under(guide.plan.layout), guide.words, strict=True):
        theirs.setdefault(under, []).append(words)
    waiting = {under: iter(own) for under, own in theirs.items()}
    return {
        at: " ".join(next(waiting[under], ())).replace(NAMED, plan.facts[SUBJECT])
        for at, (under, slot) in enumerate(zip(script.under(plan.layout), plan.layout, strict=True))
        if slot.kind == SENTENCE and under in waiting
    }


def _opening(text: str, facts: Mapping[str, str], plain: set[str]) -> tuple[str, ...]:
    """Up to its first name, pronoun, figure or bracket, which are the example's own. `plain` words are no names."""
    if subject := facts.get(SUBJECT):
        text = re.sub(rf"(?<!\w){re.escape(subject)}(?!\w)", NAMED, text)
    words = text.split()[:-LEFT][:LONGEST]

    def common(at: int) -> bool:
        word = words[at].removesuffix(",")
        word = word if at else word.lower()
        return word == NAMED or (word.isalpha() and word in plain and word not in PRONOUNS)

    return tuple(words[at] for at in takewhile(common, range(len(words))))
