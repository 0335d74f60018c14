"""Makes one corpus's tables for docs/results.md: `default` and `flat` beside people, then `default`'s controls.

CORPUS is a folder with train.jsonl and test.jsonl. Models and text that are already in WORK are used as they are,
and the reports are left there.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np

from ladida import Document, Ladida
from ladida.bulk import Job
from ladida.cli.console import Progress
from ladida.documents.readers import read
from ladida.documents.units import SENTENCE
from ladida.evaluation.coherence import unit_length
from ladida.evaluation.controls import controls
from ladida.evaluation.metrics import Settings
from ladida.evaluation.report import page
from ladida.evaluation.scores import format_score, interval
from ladida.evaluation.table import Table, evaluate, halve
from ladida.plans.plan import Plan
from ladida.storage.migrations import DEFAULTS
from ladida.systems.adapters.settings import AdapterSettings
from ladida.systems.default.writer import Script

PRESETS = ("default", "flat")
NUDGES = {name: DEFAULTS["1"]["AdapterSettings"][name] for name in DEFAULTS["2"]["AdapterSettings"]}  # as they were on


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
        ["", *table.sets],
        ["---"] * (len(table.sets) + 1),
    ]
    lines.append(["documents", *(str(len(table.documents[row])) for row in table.sets)])
    lines += [[f"`{metric}`", *(cell(row, metric) for row in table.sets)] for metric in metrics]
    duel = [
        f"`{a}` is nearer to people than `{b}` in: "
        f"{', '.join(m for m in metrics if table.nearer(a, b, m)) or 'nothing'}."
        for a, b in (PRESETS, PRESETS[::-1])
        if a in table.sets and b in table.sets
    ]
    remarks = [f"- {line}" for line in [*duel, *table.verdict, *table.notes()[1:]]]
    return "\n".join([*("| " + " | ".join(line) + " |" for line in lines), "", *remarks])


def seams(model: Ladida, documents: list[Document], plans: list[Plan]) -> str:
    """Of neighbouring sentences under one heading. Paragraph breaks are left out, since seams do not favour them."""
    preset, sums = model.preset, []
    for document, plan in zip(documents, plans, strict=True):
        if len(plan.layout) == len(units := document.units):  # or a long unit is planned in pieces
            starts = {span.start for span in Script(preset.writer, preset.settings, plan, [[]] * len(units)).spans}
            vectors = unit_length(preset.space.encoder.embed([unit.content for unit in units]))
            sums.append(own := np.zeros((2, 2)))
            for at, (before, after) in enumerate(pairwise(units), 1):
                if before.kind == after.kind == SENTENCE and "\n" not in before.after:
                    own[int(at in starts)] += vectors[at - 1] @ vectors[at], 1
    if not sums or not (total := np.sum(sums, 0))[1, 1]:
        return "no seam inside a paragraph could be matched to its plan."
    draws = np.random.default_rng(0).choice(np.array(sums), (2000, len(sums))).sum(1)
    low, high = interval(np.diff(draws[..., 0] / draws[..., 1].clip(1))[:, 0])
    inside, across = total[:, 0] / total[:, 1]
    return (
        f"neighbouring sentences have a cosine of {across:.3f} at {total[1, 1]:.0f} seams, and {inside:.3f} elsewhere. "
        f"The difference is {low:.3f} to {high:.3f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--documents", type=int, default=200, help="of each system")
    parser.add_argument("--controls", type=int, default=40, help="documents in each; 0 to skip")
    parser.add_argument("--seams", type=int, default=200, help="documents in which to measure them; 0 to skip")
    parser.add_argument("--nudged", action="store_true", help="default has its nudges, and a control lacks each")
    parser.add_argument("--flat", nargs="*", default=[], metavar="KEY=VALUE", help="flat's own sampling")
    parser.add_argument("--flat-documents", type=int, help="if fewer, since it is slow on long documents")
    parser.add_argument("--flat-tokens", type=int, help="stop a document of flat's that has not ended by then")
    parser.add_argument("--metrics", default="quick")
    parser.add_argument("--feature-model", default="openai-community/gpt2")
    parser.add_argument("--max-documents", type=int, help="of each row, for the slow metrics")
    given = parser.parse_args()

    train, test = (read(given.corpus / name).documents for name in ("train.jsonl", "test.jsonl"))
    slow = Settings(feature_model=given.feature_model, max_documents=given.max_documents)
    options = {"train": train, "metrics": given.metrics, "settings": slow}
    nudges, sets = NUDGES if given.nudged else {}, {}
    sampling = {"default": nudges, "flat": dict(pair.split("=") for pair in given.flat)}
    with Progress() as progress:
        for preset in PRESETS:
            folder, text = given.work / preset, given.work / f"{preset}.jsonl"
            if not folder.exists():
                Ladida.train(train, given.minutes, preset=preset, progress=progress).save(folder)
            if not text.exists():
                model, flat = Ladida.load(folder, settings=sampling[preset]), preset == "flat"
                if flat and given.flat_tokens:
                    model.preset.sizes.clamp_(max=given.flat_tokens * 2 // 3)  # it stops at 1.5 times the longest
                Job(model, (flat and given.flat_documents) or given.documents, seed=0).save(text)
            sets[preset] = read(text).documents
        table = evaluate(sets, test, report=progress, **options)
        model = Ladida.load(given.work / "default", settings=nudges)
        page.write(given.work / "report.html", table)
        print(markdown(table), flush=True)
        if given.seams:  # written again, since saved text may be read as other sentences than were planned
            plans, real = [model.plan(seed=0, index=at) for at in range(given.seams)], test[: given.seams]
            print("- In `default`'s text,", seams(model, model.write(plans), plans))
            print("- In people's, cut by the same rule,", seams(model, real, model.preset.encode(real)), flush=True)
        if given.controls:
            written = controls(model, halve(test)[0][: given.controls], report=progress)
            sets = dict(written.sets)
            for nudge in nudges:
                without = Ladida.load(
                    given.work / "default", settings=nudges | {nudge: getattr(AdapterSettings, nudge)}
                )
                sets[f"no {nudge.replace('_', ' ')}"] = without.generate(given.controls, seed=0)
            written.add_to(table := evaluate(sets, test, report=progress, **options))
            page.write(given.work / "controls.html", table, written)
            print("\n" + markdown(table))


if __name__ == "__main__":
    main()
