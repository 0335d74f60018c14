"""The checks for a writer at work: each judges only the newest sentence of an unfinished document."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch

from ladida.checks import reading, screening
from ladida.checks.checker import ENCODER, faults_of
from ladida.checks.evidence import Case
from ladida.checks.findings import MEASURES, Fault
from ladida.checks.judge import Judge
from ladida.checks.sentences import Sentence
from ladida.checks.weights import FITTED, Weights
from ladida.core.errors import LadidaError
from ladida.engine.encoder import Encoder
from ladida.engine.pretrained import fetch

Memory = dict[str, tuple[dict[str, float], np.ndarray]]  # the logits and the vector of each of a document's sentences
SLIPS = ("loop", "impossible", "spelling")  # the kinds of fault that rules find


@cache
def _fitted() -> Weights:
    return Weights.load(FITTED)


def slips(found: Sequence[Sentence]) -> list[Fault]:
    """Those faults of the last sentence that need no judge."""
    return _of_last(Case(found, [], {}), _fitted(), SLIPS)


def _of_last(case: Case, weights: Weights, only: Collection[str] | None = None) -> list[Fault]:
    faults = (fault for measure in MEASURES for fault in faults_of(case, weights, measure, only))
    return [fault for fault in faults if fault.unit == case.sentences[-1].unit]


class Proofreader:
    """It keeps nothing on disk, since no draft comes twice. Its models load when first needed."""

    def __init__(
        self, device: torch.device, judge: str | None = None, encoder: str = ENCODER, weights: Path = FITTED
    ) -> None:
        self.device, self.weights = device, Weights.load(weights)
        self._names = (judge, None) if judge else (self.weights.judge, self.weights.revision), encoder

    @cached_property
    def _models(self) -> tuple[Judge, Encoder]:
        try:
            judge, encoder = fetch(*self._names[0]), fetch(self._names[1])
        except LadidaError as error:
            raise LadidaError(f"{error} To write without the checks' judge, pass --set check=false.") from error
        return Judge(judge, self.device, remembers=False), Encoder(encoder, self.device, rough=True)

    def faults(self, found: Sequence[Sentence], memory: Memory) -> list[Fault]:
        """Those of the last sentence. `memory` belongs to the document, and saves reading the others again."""
        (judge, encoder), last = self._models, len(found) - 1
        for at, sentence in enumerate(found):
            if at == last or sentence.text not in memory:
                logits = self.weights.logits(reading.read_last(judge, found[: at + 1], self.weights.probes))
                memory[sentence.text] = logits, encoder.encode([sentence.text])[0]
        known = [memory[sentence.text] for sentence in found]
        vectors = np.stack([vector for _, vector in known])
        case = Case(found, [logits for logits, _ in known], {})
        (case.relations,) = screening.relate(judge, [case], [vectors], self.weights, last)
        return _of_last(case, self.weights)
