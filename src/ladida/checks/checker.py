"""Checks documents for contradictions, nonsense and repeats."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

from ladida.checks import reading, screening
from ladida.checks.evidence import KINDS, Case, Evidence
from ladida.checks.findings import FAINTEST, MEASURES, Checked, Fault
from ladida.checks.judge import Judge
from ladida.checks.reading import Relation
from ladida.checks.sentences import Sentence, is_english, sentences
from ladida.checks.weights import FITTED, Weights
from ladida.core.errors import LadidaError
from ladida.core.hardware import choose_device
from ladida.core.progress import Event, Report, silent
from ladida.documents.units import HEADING, Document
from ladida.engine.encoder import Encoder
from ladida.engine.pretrained import fetch

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ROUND = 16  # documents that go through the models together
RELATED = ("consistency", "redundancy")  # the measures that need sentences compared

S = TypeVar("S")
T = TypeVar("T")


class Checker:
    """Its models load when first needed. `judge` is a copy of the model on which `weights` were fitted."""

    def __init__(
        self, device: str = "auto", judge: str | None = None, encoder: str = ENCODER, weights: str | Path = FITTED
    ) -> None:
        self.device, self.weights = choose_device(device), Weights.load(Path(weights))
        self._names = (judge, None) if judge else (self.weights.judge, self.weights.revision), encoder
        self._judge: Judge | None = None
        self._encoder: Encoder | None = None

    def check(
        self, documents: Sequence[Document], measures: Collection[str] = MEASURES, report: Report = silent
    ) -> list[Checked]:
        """A measure whose model cannot be had gets a reason, and leaves the others standing."""
        if unknown := [measure for measure in measures if measure not in MEASURES]:
            raise LadidaError(f"{unknown[0]}: no such measure. Choose from {', '.join(MEASURES)}.")
        asked, failed = [measure for measure in MEASURES if measure in measures], dict[str, str]()

        def attempt(work: Callable[[list[S]], list[T]], given: dict[int, S], needy: Sequence[str]) -> dict[int, T]:
            if not (given and (waiting := [each for each in needy if each in asked and each not in failed])):
                return {}
            try:
                return dict(zip(given, work(list(given.values())), strict=True))
            except LadidaError as error:
                failed.update(dict.fromkeys(waiting, str(error)))
                report(Event("warning", f"No {' or '.join(waiting)} can be given. {error}"))
                return {}

        checked = []
        for start in range(0, len(documents), ROUND):
            part = documents[start : start + ROUND]
            prose = [sentences(document) for document in part]
            refusals = [_refusal(found) for found in prose]
            judged = {at: found for at, found in enumerate(prose) if not refusals[at]}
            logits = attempt(self._read, judged, MEASURES)
            relations = attempt(self._relate, {at: Case(prose[at], own, {}) for at, own in logits.items()}, RELATED)
            for at, document in enumerate(part):
                reasons = {measure: why for measure in asked if (why := refusals[at] or failed.get(measure))}
                case = Case(prose[at], logits.get(at, []), relations.get(at, {}))
                checked.append(conclude(document, case, self.weights, asked, reasons))
            report(Event("progress", "Checking documents", "checks", len(checked) / len(documents)))
        return checked

    def _judging(self) -> Judge:
        self._judge = self._judge or Judge(fetch(*self._names[0]), self.device)
        return self._judge

    def _read(self, documents: list[list[Sentence]]) -> list[list[dict[str, float]]]:
        found = reading.read(self._judging(), documents, self.weights.probes)
        return [[self.weights.logits(each) for each in readings] for readings in found]

    def _relate(self, cases: list[Case]) -> list[dict[int, list[Relation]]]:
        self._encoder = self._encoder or Encoder(fetch(self._names[1]), self.device, rough=True)
        vectors = reading.embed(self._encoder, [case.sentences for case in cases])
        return screening.relate(self._judging(), cases, vectors, self.weights)


def _refusal(found: Sequence[Sentence]) -> str | None:
    if not found:
        return "it has no sentences, and tables and code are not judged"
    return None if is_english(found) else "it is not in English, which is all that the judge reads"


def faults_of(case: Case, weights: Weights, measure: str, only: Collection[str] | None = None) -> list[Fault]:
    """At most one for each sentence: the chance that it has any kind of fault, with the likeliest kind's reason."""
    found: dict[int, list[tuple[float, Evidence]]] = defaultdict(list)
    for kind, gather in KINDS[measure].items():
        for evidence in gather(case) if only is None or kind in only else ():
            if (probability := weights.probability(kind, evidence)) >= FAINTEST:
                found[evidence.sentence].append((probability, evidence))
    faults = []
    for at, kinds in found.items():
        _, best = max(kinds, key=lambda pair: pair[0])
        other = None if best.other is None else case.sentences[best.other].unit
        faults.append(
            Fault(measure, case.sentences[at].unit, 1 - math.prod(1 - p for p, _ in kinds), other, best.reason)
        )
    return faults


def conclude(
    document: Document, case: Case, weights: Weights, measures: Sequence[str], reasons: dict[str, str]
) -> Checked:
    """`reasons` names the measures that cannot be taken."""
    count, statements = len(case.sentences), sum(sentence.checkable for sentence in case.sentences)
    reasons, scores, faults = dict(reasons), dict[str, float | None].fromkeys(measures), []
    for measure in [measure for measure in measures if measure not in reasons]:
        faults += (found := faults_of(case, weights, measure))
        expected = sum(fault.probability for fault in found)
        if measure == "sense":
            scores[measure] = 1 - expected / count
        elif count == 1:
            reasons[measure] = "it has only one sentence"
        elif measure == "redundancy":
            scores[measure] = expected / count
        elif statements:
            scores[measure] = max(0.0, 1 - expected / statements)
        else:
            reasons[measure] = "it has no name or figure that could be checked"
    words = sum(len(unit.content.split()) for unit in document.units if unit.kind != HEADING)
    return Checked(tuple(sorted(faults, key=lambda fault: fault.unit)), scores, reasons, words, count, statements)
