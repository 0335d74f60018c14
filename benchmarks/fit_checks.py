"""Fits the weights of the checks, and reports their agreement with the readers on documents that the probes left out.

EXAMPLES is in the format of agreement.py's readings. A generated document also has `faulty`, which lists the faulty
units under `contradictions`, `nonsense` and `repeats`, and under `unsure` those that are not to be learnt from.
Variants of one document share a `group`, so that they are left out together. People's documents need no counts and
are taken to be sound. Copies of them are damaged, to give examples of the faults that generated text shows too rarely.
"""

import argparse
import json
import random
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import damages
import numpy as np
from agreement import COUNTS, PEOPLE, summary
from sklearn.linear_model import LogisticRegression

from ladida.checks import reading
from ladida.checks.checker import ENCODER, conclude
from ladida.checks.evidence import KINDS, PAIR_PROBES, PROBES, Case
from ladida.checks.findings import MEASURES
from ladida.checks.judge import Judge
from ladida.checks.sentences import sentences
from ladida.checks.weights import Weights
from ladida.core.hardware import choose_device
from ladida.documents.markdown import parse
from ladida.documents.units import Document
from ladida.engine.encoder import Encoder
from ladida.engine.pretrained import fetch

JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
FOLDS = 5
SOUND = 2.0  # the weight of people's sentences: a false alarm costs more than a miss
PROBE_C, KIND_C = 0.005, 3.0  # the inverse strengths of the penalties, on standardised inputs
LABELS = {  # the kinds that learn from each of the readers' labels
    "contradictions": ("clash", "contradiction", "conflict", "impossible", "spelling"),
    "nonsense": ("nonsense", "loop"),
    "repeats": ("repeat",),
}
PROBED = dict(zip(PROBES, ("nonsense", "conflict", "misplaced", "subject", "repeat", "name"), strict=True))
PAIRED = dict(zip(PAIR_PROBES, ("contradiction", "repeat"), strict=True))
DAMAGES = {  # the kind of fault that each makes, and its weight, as there is more of it here than in real use
    "misplaced": (damages.reversed_sentences, 0.1),
    "subject": (damages.spliced_half, 0.25),
    "name": (damages.swapped_name, 0.5),
    "contradiction": (damages.changed_number, 1.0),
    "repeat": (damages.paraphrased_repeat, 0.5),
}
# Only damage teaches these kinds, and undamaged text has them more rarely still. This is added to their biases, as a
# prior correction (King and Zeng 2001). Without it they expected 40 faults in other text, which had 8.
RARER = dict.fromkeys(("misplaced", "subject", "name"), -2.0)
EVERY_KIND = [kind for kinds in KINDS.values() for kind in kinds]


@dataclass
class Example:
    """`labels` says, for each kind, whether some units have that fault. Of the other units nothing is known."""

    document: Document
    fold: int
    labels: dict[str, dict[int, bool]]
    row: dict | None = None
    original: Document | None = None
    weight: float = 1.0
    readings: list = field(default_factory=list)
    relations: dict = field(default_factory=dict)
    case: Case = field(init=False)

    def __post_init__(self) -> None:
        self.case = Case(sentences(self.document), [], {})


def labelled(row: dict, fold: int) -> Example:
    document, faulty = parse(row["text"]), row.get("faulty", {})
    units, flawed = range(len(document.units)), {at for found in faulty.values() for at in found}
    labels = {kind: {at: False for at in units if at not in flawed} for kind in EVERY_KIND}
    for count, kinds in LABELS.items():
        known = {at: at in faulty.get(count, ()) for at in units if at not in faulty.get("unsure", ())}
        labels |= dict.fromkeys(kinds, known)
    row = {count: [0] for count in COUNTS.values()} | row
    return Example(document, fold, labels, row, weight=SOUND if row["system"] == PEOPLE else 1.0)


def _telling(before: str, after: str) -> bool:
    """A short number mostly comes twice by chance, and then its change is no fault."""
    return any(len(number) > 3 for number in set(damages.NUMBER.findall(after)) - set(damages.NUMBER.findall(before)))


def damaged(people: list[Example]) -> list[Example]:
    """Half of them get each damage. Only reversal makes more than the first changed sentence faulty."""
    found = []
    for kind, (damage, weight) in DAMAGES.items():
        half = people[len(people) // 2 :] if kind in ("misplaced", "repeat") else people[: len(people) // 2]
        for source, copy in zip(half, damage([each.document for each in half], random.Random(0)), strict=True):
            before = [unit.text for unit in source.document.units]
            if changed := [at for at, unit in enumerate(copy.units) if [unit.text] != before[at : at + 1]]:
                labels = {kind: dict.fromkeys(changed if kind == "misplaced" else changed[:1], True)}
                if kind == "contradiction":
                    if not _telling(before[changed[0]], copy.units[changed[0]].text):
                        continue
                    labels = dict.fromkeys(LABELS["contradictions"], labels[kind])
                found.append(Example(copy, source.fold, labels, original=source.document, weight=weight))
    return found


def examples(path: Path, by_system: bool = False) -> list[Example]:
    """Documents are dealt out among the folds, but a generated one may have its system's fold."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    systems = sorted({row["system"] for row in rows} - {PEOPLE})
    found = []
    for row in rows:
        dealt = zlib.crc32(row.get("group", row["text"]).encode()) % FOLDS
        found.append(labelled(row, systems.index(row["system"]) if by_system and row["system"] != PEOPLE else dealt))
    people = [each for each in found if each.row["system"] == PEOPLE]
    for corpus in sorted({each.row["corpus"] for each in people}):
        found += damaged([each for each in people if each.row["corpus"] == corpus])
    return found


def observe(found: list[Example], judge: Judge, encoder: Encoder) -> None:
    """Runs the models. A damaged copy's sentences are compared only as far as its kind of fault needs."""
    for each, readings in zip(found, reading.read(judge, [e.case.sentences for e in found], None), strict=True):
        each.readings = readings
    related = [each for each in found if set(each.labels) not in ({"misplaced"}, {"name"})]
    lasts = [max((at for known in each.labels.values() for at in known), default=0) for each in related]
    prose = [[s for s in each.case.sentences if s.unit <= last] for each, last in zip(related, lasts, strict=True)]
    pairs = [list(reading.partners(*both)) for both in zip(prose, reading.embed(encoder, prose), strict=True)]
    for each, relations in zip(related, reading.relate(judge, prose, pairs, None), strict=True):
        each.relations = relations


def regression(inputs, labels, c: float, weights=None) -> np.ndarray:
    """The coefficients for the inputs as they are, and then the bias."""
    inputs = np.array(inputs, np.float32)
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-6
    model = LogisticRegression(C=c, max_iter=500).fit((inputs - mean) / spread, labels, weights)
    return np.append(model.coef_[0] / spread, model.intercept_[0] - model.coef_[0] @ (mean / spread))


def fit_probes(found: list[Example]) -> np.ndarray:
    columns = []
    for probe, kind in PROBED.items():
        rows = []
        for each in found:
            for sentence, read in zip(each.case.sentences, each.readings, strict=False):
                if (label := each.labels.get(kind, {}).get(sentence.unit)) is None:
                    continue
                if probe != "name":
                    rows.append((read.whole, label))
                    continue
                for (start, end), state in zip(sentence.introduced, read.names, strict=True):
                    swapped = label and sentence.text[start:end] not in each.original.units[sentence.unit].text
                    rows.append((state, swapped))
        columns.append(regression(*zip(*rows, strict=True), PROBE_C))
    return np.array(columns, np.float32).T


def fit_pair_probes(found: list[Example]) -> np.ndarray:
    """A label is a sentence's. It goes to the pair that the judge's own verdict most suspects."""
    columns = []
    for which, kind in enumerate(PAIRED.values()):
        rows = [
            (max(relations, key=lambda relation: relation.verdict[which]).state, label)
            for each in found
            for at, relations in each.relations.items()
            if (label := each.labels.get(kind, {}).get(each.case.sentences[at].unit)) is not None
        ]
        columns.append(regression(*zip(*rows, strict=True), PROBE_C))
    return np.array(columns, np.float32).T


def fit_kind(found: list[Example], kind: str, gather) -> dict[str, float]:
    """A kind that has no values, or examples of only one outcome, gets the share of its examples that are faults."""
    rows = [
        (evidence.values, label, each.weight)
        for each in found
        if kind in each.labels
        for evidence in gather(each.case)
        if (label := each.labels[kind].get(each.case.sentences[evidence.sentence].unit)) is not None
    ]
    values, labels, weights = zip(*rows, strict=True) if rows else ([{}], [], [])
    if not values[0] or len(set(labels)) < 2:
        odds = (1 + sum(labels)) / (1 + len(labels) - sum(labels))
        return dict.fromkeys(values[0], 0.0) | {"bias": round(float(np.log(odds)), 3)}
    coefficients = regression([list(each.values()) for each in values], labels, KIND_C, weights)
    coefficients[-1] += RARER.get(kind, 0)
    return dict(zip([*values[0], "bias"], coefficients.astype(float).round(3).tolist(), strict=True))


def fit_kinds(found: list[Example]) -> dict[str, dict[str, float]]:
    return {kind: fit_kind(found, kind, gather) for kinds in KINDS.values() for kind, gather in kinds.items()}


def probing(found: list[Example], judge: str, revision: str | None) -> Weights:
    probes = fit_probes(found)
    return Weights(judge, revision, probes[:-1], probes[-1], fit_pair_probes(found), {})


def probed(each: Example, weights: Weights) -> Case:
    states = ((read.whole, read.names.reshape(-1, len(weights.probes))) for read in each.readings)
    readings = [reading.Reading(whole @ weights.probes, names @ weights.probes) for whole, names in states]
    relations = {
        at: [
            replace(relation, state=relation.state @ weights.pair_probes[:-1] + weights.pair_probes[-1])
            for relation in related
        ]
        for at, related in each.relations.items()
    }
    return Case(each.case.sentences, [weights.logits(read) for read in readings], relations)


def fit(found: list[Example], judge: str, revision: str | None) -> Weights:
    """The regressions see each document through probes that were fitted without its fold, as new text will be seen."""
    for fold in {each.fold for each in found}:
        weights = probing([each for each in found if each.fold != fold], judge, revision)
        for each in (each for each in found if each.fold == fold):
            each.case = probed(each, weights)
    return replace(probing(found, judge, revision), kinds=fit_kinds(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("examples", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--judge", default=JUDGE)
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--by-system", action="store_true", help="leave out one whole system at a time")
    parser.add_argument("--family", nargs="*", default=[])
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    found, source, device = examples(given.examples, given.by_system), fetch(given.judge), choose_device(given.device)
    observe(found, Judge(source, device), Encoder(fetch(given.encoder), device, rough=True))
    weights = fit(found, source.name, source.revision)
    weights.save(given.out)
    whole = [each for each in found if each.row]
    checked = [conclude(each.document, each.case, weights, MEASURES, {}) for each in whole]
    print(*summary([each.row for each in whole], checked, given.family), sep="\n")


if __name__ == "__main__":
    main()
