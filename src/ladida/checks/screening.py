"""Choosing which pairs of sentences the judge reads. They would take half its time, and few could be at fault."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ladida.checks import reading
from ladida.checks.evidence import PAIR_PROBES, Case, contradiction, repeat
from ladida.checks.judge import VERDICTS, Judge
from ladida.checks.reading import Relation
from ladida.checks.weights import Weights

SUSPICIOUS, HARMLESS = -1.0, -20.0  # logits of the pair probes. Few of people's pairs pass the first.
WORTH_READING = 0.1  # the chance of a fault, supposing that the pair is suspicious


def _supposed(earlier: int, logit: float) -> Relation:
    return Relation(earlier, np.full(len(VERDICTS), -np.log(len(VERDICTS))), np.full(len(PAIR_PROBES), logit))


def _doubtful(case: Case, partners: dict[int, list[int]], weights: Weights) -> list[tuple[int, int]]:
    """The pairs in which, given all the other evidence, a suspicious verdict would make a fault."""
    found = set()
    for rank in range(max(map(len, partners.values()), default=0)):
        relations = {
            at: [_supposed(earlier, SUSPICIOUS if own == rank else HARMLESS) for own, earlier in enumerate(others)]
            for at, others in partners.items()
        }
        supposed = replace(case, relations=relations)
        for kind, gather in (("contradiction", contradiction), ("repeat", repeat)):
            for evidence in gather(supposed):
                if evidence.other is not None and weights.probability(kind, evidence) >= WORTH_READING:
                    found.add((evidence.sentence, evidence.other))
    return sorted(found)


def relate(
    judge: Judge, cases: Sequence[Case], vectors: Sequence[np.ndarray], weights: Weights, first: int = 1
) -> list[dict[int, list[Relation]]]:
    """The relations of each sentence from `first` on. Those that the judge does not read count as harmless."""
    partners: list[dict[int, list[int]]] = [{} for _ in cases]
    for case, own, found in zip(cases, vectors, partners, strict=True):
        for at, earlier in reading.partners(case.sentences, own, first):
            found.setdefault(at, []).append(earlier)
    pairs = [_doubtful(case, found, weights) for case, found in zip(cases, partners, strict=True)]
    judged = reading.relate(judge, [case.sentences for case in cases], pairs, weights.pair_probes)
    known = [{(at, each.earlier): each for at, related in own.items() for each in related} for own in judged]
    return [
        {at: [own.get((at, other)) or _supposed(other, HARMLESS) for other in others] for at, others in found.items()}
        for own, found in zip(known, partners, strict=True)
    ]
