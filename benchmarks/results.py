"""Makes one corpus's table for docs/results.md: `default`, its controls and `flat`, beside people.

CORPUS is a folder with train.jsonl and test.jsonl. Models and text that are already in WORK are used as they are,
and the report is left there.
"""

import argparse
from pathlib import Path

from ladida import Ladida
from ladida.bulk import Job
from ladida.cli.console import Progress
from ladida.documents.readers import read
from ladida.evaluation.controls import controls
from ladida.evaluation.metrics import Settings
from ladida.evaluation.report import page
from ladida.evaluation.table import Table, evaluate, format_score, halve
from ladida.evaluation.verdict import SAMPLED


def markdown(table: Table) -> str:
    """A row per metric. Bold differs from people by more than the noise."""

    def cell(row: str, metric: str) -> str:
        if metric not in table.sets[row]:
            return ""
        value, _, interval = format_score(table.sets[row][metric]).partition(" ")
        value = f"**{value}**" if table.differs(row, "people", metric) else value
        return f"{value}<br><sub>{interval.strip('[]').replace(', ', ' to ')}</sub>" if interval else value

    metrics = [
        metric
        for metric in table.metrics
        if any(s[metric].value is not None for s in table.sets.values() if metric in s)
    ]
    lines = [
        ["", *(f"`default`: {row}" if row == SAMPLED else row for row in table.sets)],
        ["---"] * (len(table.sets) + 1),
    ]
    lines.append(["documents", *(str(len(table.documents[row])) for row in table.sets)])
    lines += [[f"`{metric}`", *(cell(row, metric) for row in table.sets)] for metric in metrics]
    duel = [
        f"`{name}` is nearer to people than `{other}` in: "
        f"{', '.join(m for m in metrics if table.nearer(a, b, m)) or 'nothing'}."
        for name, other, a, b in (("default", "flat", SAMPLED, "flat"), ("flat", "default", "flat", SAMPLED))
    ]
    remarks = [f"- {line}" for line in [*duel, *table.verdict, *table.notes()[1:]]]
    return "\n".join([*("| " + " | ".join(line) + " |" for line in lines), "", *remarks])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--documents", type=int, help="in each column; half the test set by default")
    parser.add_argument("--metrics", default="quick")
    parser.add_argument("--feature-model", default="openai-community/gpt2")
    given = parser.parse_args()

    train, flat = given.corpus / "train.jsonl", given.work / "flat.jsonl"
    test = read(given.corpus / "test.jsonl").documents
    people = halve(test)[0][: given.documents]
    with Progress() as progress:
        for preset in ("default", "flat"):
            if not (given.work / preset).exists():
                Ladida.train(train, given.minutes, preset=preset, progress=progress).save(given.work / preset)
        if not flat.exists():
            Job(Ladida.load(given.work / "flat"), len(people), seed=0).save(flat)
        written = controls(Ladida.load(given.work / "default"), people, report=progress)
        sets = {SAMPLED: written.sets[SAMPLED], "flat": read(flat).documents[: len(people)], **written.sets}
        settings, seen = Settings(feature_model=given.feature_model), read(train).documents
        table = evaluate(sets, test, train=seen, metrics=given.metrics, settings=settings, report=progress)
    written.add_to(table)
    print(markdown(table))
    page.write(given.work / "report.html", table, written)


if __name__ == "__main__":
    main()
