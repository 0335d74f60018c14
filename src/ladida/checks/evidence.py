"""The kinds of fault, and the evidence for each in a sentence. `weights.py` turns evidence into a probability."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from ladida.checks import slips
from ladida.checks.figures import Clash, apart, clashes, redated
from ladida.checks.reading import Relation
from ladida.checks.sentences import Sentence

# The last reads a name, and the others a sentence.
PROBES = ("nonsense", "conflict", "misplaced", "stranger", "repeat", "name")
PAIR_PROBES = ("contradicts", "restates")  # these read a sentence together with an earlier one
USUAL, USUAL_SENTENCES = -3.5, 2  # a logit and its weight, towards which a short document's mean is drawn
LOOPING = 0.24  # the share of a sentence that must come again for it to be a loop
CIRCLES = "it goes round in circles"
LIKE, ALIKE = 0.5, 0.75  # the likeness at which a clash of figures starts to count, and counts in full


@dataclass(frozen=True)
class Evidence:
    """`sentence` and `other` are indices into the document's sentences."""

    sentence: int
    values: dict[str, float]
    reason: str
    other: int | None = None


@dataclass
class Case:
    """All that is known of one document. What no measure asked for is empty."""

    sentences: Sequence[Sentence]
    logits: Sequence[dict[str, float]]  # of each probe, for each sentence
    relations: dict[int, list[Relation]]

    @cached_property
    def clashes(self) -> list[Clash | None]:
        return [clash if clash and clash.likeness > LIKE else None for clash in clashes(self.sentences)]

    @cached_property
    def suspicion(self) -> float:
        """The log of the share of nonsense. Faults gather in documents, so it bears on each of their sentences."""
        return math.log(expit([each["nonsense"] for each in self.logits] + [USUAL] * USUAL_SENTENCES).mean())

    @cached_property
    def unrest(self) -> list[float]:
        """For each sentence, the log of the share of conflicts and repeats among the others."""
        each = expit([[logits["conflict"], logits["repeat"]] for logits in self.logits]).sum(1)
        others = each.sum() - each + USUAL_SENTENCES * expit(USUAL)
        return np.log(others / (len(each) - 1 + USUAL_SENTENCES)).tolist()

    def rival(self, at: int) -> Relation | None:
        """The earlier sentence that this one likeliest contradicts. Figures of another year are no rivals."""
        rivals = []
        for relation in self.relations.get(at, []):
            pair = self.sentences[relation.earlier], self.sentences[at]
            if not apart(*pair) or redated(*pair):
                rivals.append(relation)
        return max(rivals, key=lambda relation: relation.state[0], default=None)


def _cover(sentence: Sentence, other: Sentence) -> float:
    """The share of its content words that the other has too."""
    return len(set(sentence.stems) & set(other.stems)) / (len(set(sentence.stems)) + 1)


def nonsense(case: Case) -> Iterator[Evidence]:
    for at, sentence in enumerate(case.sentences):
        echo = 1 - len(set(sentence.stems)) / len(sentence.stems) if sentence.stems else 0.0
        values = {
            "probe": case.logits[at]["nonsense"],
            "suspicion": case.suspicion,
            "unrest": case.unrest[at],
            "echo": echo,
        }
        yield Evidence(at, values, CIRCLES if echo > 0.3 else "it makes little sense here")


def misplaced(case: Case) -> Iterator[Evidence]:
    """One sentence alone is weak evidence of disorder, so the document's mean must bear it out."""
    logits = [each["misplaced"] for each in case.logits]
    mean = float(np.mean(logits + [USUAL] * USUAL_SENTENCES))
    for at, logit in enumerate(logits):
        yield Evidence(at, {"probe": min(logit, mean)}, "it seems to be out of order")


def loop(case: Case) -> Iterator[Evidence]:
    for at, sentence in enumerate(case.sentences):
        if item := slips.doubled(sentence.text):
            yield Evidence(at, {}, f'it lists "{item}" twice')
        elif slips.looping(sentence.text) > LOOPING:
            yield Evidence(at, {}, CIRCLES)


def impossible(case: Case) -> Iterator[Evidence]:
    for at, sentence in enumerate(case.sentences):
        if figure := slips.impossible(sentence.text):
            yield Evidence(at, {}, f'"{figure}" cannot be right')


def respelt(case: Case) -> Iterator[Evidence]:
    for at, names in enumerate(slips.respelt(case.sentences)):
        if names:
            yield Evidence(at, {}, f"it has {names[0]} where earlier sentences had {names[1]}")


def clash(case: Case) -> Iterator[Evidence]:
    for at, found in enumerate(case.clashes):
        if found:
            ours, theirs = case.sentences[at].names, case.sentences[found.earlier.sentence].names
            values = {
                "likeness": min(1.0, (found.likeness - LIKE) / (ALIKE - LIKE)),
                "renamed": float(bool(ours - theirs and theirs - ours)),
                "probe": case.logits[at]["conflict"],
            }
            reason = f"it gives {found.later.text} where an earlier sentence gave {found.earlier.text}"
            yield Evidence(at, values, reason, found.earlier.sentence)


def contradiction(case: Case) -> Iterator[Evidence]:
    for at, sentence in enumerate(case.sentences):
        if not case.clashes[at] and (rival := case.rival(at)):
            values = {
                "pair probe": float(rival.state[0]),
                "probe": case.logits[at]["conflict"],
                "redated": float(redated(case.sentences[rival.earlier], sentence)),
                "suspicion": case.suspicion,
                "unrest": case.unrest[at],
            }
            yield Evidence(at, values, "it seems to contradict an earlier sentence", rival.earlier)


def conflict(case: Case) -> Iterator[Evidence]:
    for at in range(len(case.sentences)):
        if not case.clashes[at] and not case.rival(at):
            values = {"probe": case.logits[at]["conflict"], "suspicion": case.suspicion, "unrest": case.unrest[at]}
            yield Evidence(at, values, "it seems not to agree with the rest")


def _handovers(sentences: Sequence[Sentence]) -> Iterator[float]:
    """For each sentence after the first, 1 if the commonest name so far never returns and a new name stays on."""
    before, after = Counter[str](), Counter(word for sentence in sentences for word in sentence.names)
    commonest = ""
    for previous, sentence in pairwise(sentences):
        before.update(previous.names)
        after.subtract(previous.names)
        commonest = max([commonest, *sorted(previous.names)], key=before.__getitem__)
        gone = before[commonest] > 1 and not after[commonest]
        yield float(gone and any(after[word] > 1 and not before[word] for word in sentence.names))


def new_subject(case: Case) -> Iterator[Evidence]:
    for at, handover in enumerate(_handovers(case.sentences), 1):
        related = float(at in case.relations)
        values = {"probe": case.logits[at]["stranger"], "handover": handover, "related": related}
        yield Evidence(at, values, "it seems to be about another subject")


def new_name(case: Case) -> Iterator[Evidence]:
    for at, handover in enumerate(_handovers(case.sentences), 1):
        if "name" in case.logits[at]:
            values = {"probe": case.logits[at]["name"], "handover": handover}
            yield Evidence(at, values, "a new name stands where an earlier one belongs")


def repeat(case: Case) -> Iterator[Evidence]:
    numbers, names = set[str](), set[str]()
    for at, sentence in enumerate(case.sentences):
        if relation := max(case.relations.get(at, []), key=lambda each: each.state[1], default=None):
            earlier, figures = case.sentences[relation.earlier], sentence.numbers - sentence.years
            values = {
                "pair probe": float(relation.state[1]),
                "probe": case.logits[at]["repeat"],
                "unrest": case.unrest[at],
                "length": math.log(len(sentence.text)),
                "quoted": float(any(mark in sentence.text for mark in '"“”')),
                "cover": _cover(sentence, earlier),
                "new number": float(not sentence.numbers <= numbers),
                "new name": float(not sentence.names <= names),
                # An opening's figure may be given again in its own section.
                "from opening": float(earlier.section == 0 < sentence.section and bool(figures & earlier.numbers)),
            }
            yield Evidence(at, values, "it says again what an earlier sentence said", relation.earlier)
        numbers |= sentence.numbers
        names |= sentence.names


KINDS: dict[str, dict[str, Callable[[Case], Iterator[Evidence]]]] = {
    "consistency": {
        "clash": clash,
        "contradiction": contradiction,
        "conflict": conflict,
        "impossible": impossible,
        "subject": new_subject,
        "name": new_name,
        "spelling": respelt,
    },
    "sense": {"nonsense": nonsense, "loop": loop, "misplaced": misplaced},
    "redundancy": {"repeat": repeat},
}
