"""Whole records: whether narratives agree with their fields, how useful and how faithful they are, and their cost.

CORPUS is the storms folder, or the wikisection folder, of whose articles' openings a table is made in WORK. The model
and the records are kept in WORK, and are used as they are if they are there. Training and writing each run in a process
of their own, so that the CPU time and the peak memory are theirs.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from unittest.mock import patch

import numpy as np
import record_rules

from ladida import Document
from ladida.bulk import Job
from ladida.cli.console import Progress
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions, read
from ladida.evaluation import fidelity
from ladida.evaluation.classifiers import LabelClassifier, labels
from ladida.fields.schema import Schema

STORMS = {"text_field": "EVENT_NARRATIVE", "label_field": "EVENT_TYPE"}
CITIES = {"text_field": "text", "label_field": "region"}
SCORED, SAMPLES = 500, 10  # records, and samples of as many real ones to train a classifier on
BEGAN = time.monotonic()


def table(given: argparse.Namespace, split: str) -> Path:
    if (path := given.corpus / f"{split}.csv").exists():
        return path
    rows = list(record_rules.cities(given.corpus / f"{split}.jsonl"))
    with (path := given.work / f"{split}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *map(dict.values, rows)])
    return path


def cost() -> dict[str, float]:
    used = resource.getrusage(resource.RUSAGE_SELF)
    minutes = {"minutes": (time.monotonic() - BEGAN) / 60, "CPU minutes": (used.ru_utime + used.ru_stime) / 60}
    return {name: round(value, 2) for name, value in (minutes | {"GB": used.ru_maxrss * 1024 / 1e9}).items()}


def train(given: argparse.Namespace) -> None:
    from ladida import Ladida  # scoring needs no torch

    source, valid = table(given, "train"), table(given, "valid")
    budget = {"steps": given.steps} if given.steps else {"minutes": given.minutes}
    with Progress() as progress:
        model = Ladida.train(source, valid=valid, fields="all", progress=progress, **budget, **given.reading)
    model.save(given.work / "model")
    (given.work / "training.json").write_text(json.dumps(cost()))


def load(given: argparse.Namespace, **settings: object):
    from ladida import Ladida

    return Ladida.load(given.work / "model", settings=dict(change.split("=") for change in given.set) | settings)


def write(given: argparse.Namespace) -> None:
    from ladida.systems.records.row import RecordRow

    drafts, best = [], RecordRow.document

    def counting(row):
        drafts.append(len(row.drafts))
        return best(row)

    with Progress() as progress, patch.object(RecordRow, "document", counting):
        Job(load(given), given.records, seed=given.seed, progress=progress).save(given.out, overwrite=True)
    given.out.with_suffix(".json").write_text(json.dumps({"cost": cost(), "drafts": fmean(drafts)}))


def unchecked(given: argparse.Namespace) -> None:
    """The same rows, with nothing redrawn or withheld."""
    model = load(given, redraws=0, rewrites=0)
    made = model.write([model.plan(seed=given.seed, index=at) for at in range(min(given.records, SCORED))])
    given.first.write_text(json.dumps([{"text": str(d), "fields": d.fields} for d in made]))


def agreement(sets: dict[str, list[Document]], rules) -> None:
    verdicts = {name: [rules(str(d), dict(d.fields)) for d in documents] for name, documents in sets.items()}
    print(f"\n{'Agrees (says anything)':<24}" + "".join(f"{name:>18}" for name in sets))
    for rule in verdicts["people"][0]:
        said = [[v[rule] for v in found if v[rule] is not None] for found in verdicts.values()]
        shares = [
            (fmean(some or [np.nan]), len(some) / len(whole)) for some, whole in zip(said, sets.values(), strict=True)
        ]
        print(f"{rule:<24}" + "".join(f"{f'{agrees:.1%} ({says:.0%})':>18}" for agrees, says in shares))
    whole = {name: fmean(False not in v.values() for v in found) for name, found in verdicts.items()}
    errors = {name: 1.96 * (share * (1 - share) / len(sets[name])) ** 0.5 for name, share in whole.items()}
    print(f"{'every rule':<24}" + "".join(f"{f'{whole[name]:.1%} ± {errors[name]:.1%}':>18}" for name in sets))
    print(f"{'as a share of people':<24}" + "".join(f"{share / whole['people']:>18.1%}" for share in whole.values()))


def utility(made: list[Document], train: list[Document], test: list[Document]) -> None:
    truth, rng, count = labels(test), np.random.default_rng(0), min(len(made), len(train))

    def scores(documents: list[Document]) -> tuple[float, float]:
        right = LabelClassifier(documents, test).predict() == truth
        return float(right.mean()), fmean(right[truth == label].mean() for label in set(truth))

    real = [scores([train[at] for at in rng.permutation(len(train))[:count]]) for _ in range(SAMPLES)]
    print(f"\nA classifier of labels, trained on {count} records")
    for name, ours, theirs in zip(
        ("accuracy", "balanced accuracy"), scores(made[:count]), zip(*real, strict=True), strict=True
    ):
        mean = fmean(theirs)
        print(f"  {name}: synthetic {ours:.3f}, real {mean:.3f} (s.d. {stdev(theirs):.3f}), {ours / mean:.1%}")


def faithfulness(given: argparse.Namespace, made: Sequence[Document] = ()) -> None:
    """Of the records that came out, since withholding can skew them. With none, rows are drawn from a new schema."""
    train, test = (read(table(given, split), ReadOptions(**given.reading)).documents for split in ("train", given.test))
    if not (rows := [document.fields for document in made]):
        schema = Schema.fit(train, "all")
        rows = [schema.draw(given.seed, index, {})[0] for index in range(SCORED)]
    sets = [rows, *([document.fields for document in documents] for documents in (train, test))]
    columns = fidelity.common_columns(*sets[:2])
    print("\n" + ", ".join(f"{count} {kind}" for kind, count in Counter(c.type for c in columns).items()))
    for name, measure in (("Columns", fidelity.single_columns), ("Pairs", fidelity.column_pairs)):
        found = measure(*sets, columns)
        means = f"{fmean(d.synthetic for d in found):.3f} against {fmean(d.held_out for d in found):.3f} held out"
        print(f"{name}: {sum(d.close for d in found)} of {len(found)} within the noise; mean distance {means}")
        for far in (distance for distance in found if not distance.close):
            print(f"  {', '.join(far.columns)}: {far.synthetic:.3f} against {far.held_out:.3f} ± {far.noise:.3f}")
    for name, near in vars(fidelity.closest_records(*sets, columns)).items():
        quantiles = f"least {near.least:.4f}, 5th percentile {near.fifth_percentile:.4f}, median {near.median:.4f}"
        print(f"Closest record, {name}: {quantiles}, identical {near.identical:.1%}, near {near.near.value:.1%}")


def report(given: argparse.Namespace) -> None:
    paths = given.out, table(given, "train"), table(given, given.test)
    made, real, test = (read(path, ReadOptions(**given.reading)).documents for path in paths)
    run = json.loads(given.out.with_suffix(".json").read_text())
    drafts = json.loads(given.first.read_text()) if given.first.exists() else []
    first = {"unchecked": [replace(parse(own["text"]), fields=own["fields"]) for own in drafts]} if drafts else {}
    print(f"Training on {len(real):,} records: {(given.work / 'training.json').read_text()}")
    print(f"Writing {len(made):,} of {given.records:,} records, in {run['drafts']:.2f} drafts each: {run['cost']}")
    ours, theirs = (fmean(len(str(document).split()) for document in some) for some in (made, test))
    print(f"Mean words: {ours:.0f}, and people's {theirs:.0f}")
    rules = record_rules.storm if given.reading is STORMS else record_rules.city
    agreement({"people": test, **first, "records": made[:SCORED]}, rules)
    utility(made[:SCORED], real, test)
    faithfulness(given, made[:SCORED])
    columns = fidelity.common_columns([d.fields for d in made], [d.fields for d in real])
    for stated in fidelity.agreement(made[:SCORED], real, test, columns).stated:
        print(f"States {stated.field}: {stated.synthetic or 0:.0%} against {stated.held_out or 0:.0%} held out")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=20, help="of training")
    parser.add_argument("--steps", type=int, help="of training, in place of --minutes")
    parser.add_argument("--records", type=int, default=SCORED, help=f"to write; the first {SCORED} are scored")
    parser.add_argument("--seed", type=int, default=0, help="of the records")
    parser.add_argument("--test", default="test", help="the split to score on")
    parser.add_argument("--only", choices=("train", "write", "unchecked", "rows"), help="run this step alone")
    parser.add_argument("--unchecked", action="store_true", help="also write the scored rows with no redrawing")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="settings to write with")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    given.reading = STORMS if (given.corpus / "train.csv").exists() else CITIES
    name = "-".join(map(str, [given.records, given.seed, *given.set])).replace("/", "-")
    given.out, given.first = given.work / f"records-{name}.csv", given.work / f"unchecked-{name}.json"
    if given.only:
        return {"train": train, "write": write, "unchecked": unchecked, "rows": faithfulness}[given.only](given)
    steps = {given.work / "model": "train", given.out.with_suffix(".json"): "write"}
    for made, step in (steps | ({given.first: "unchecked"} if given.unchecked else {})).items():
        if not made.exists():
            subprocess.run([sys.executable, *sys.argv, "--only", step], check=True)
    report(given)


if __name__ == "__main__":
    main()
