"""Writes a set of documents for each variant of a model's settings, to be read blind with `ladida rate`.

    python benchmarks/variants.py model sets -n 40 whole: no-notes:draw_notes=false no-check:redraws=0

Each set is saved as NAME.jsonl, and its CPU time is printed. All have the same seed, and so the same layouts.
"""

import argparse
import json
import time
from pathlib import Path

from unplanned import Unplanned

import ladida


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("variants", nargs="+", metavar="NAME:KEY=VALUE,...")
    parser.add_argument("-n", type=int, default=40)
    parser.add_argument("--batch", type=int, default=40, help="documents at a time, the shortest first")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--memory-mb", type=int, default=3072)
    given = parser.parse_intermixed_args()
    ladida.register("unplanned", Unplanned)
    model = ladida.Ladida.load(given.model, settings={"memory_mb": given.memory_mb})
    preset, usual = model.preset, model.preset.settings
    given.out.mkdir(parents=True, exist_ok=True)
    for name, _, changes in (variant.partition(":") for variant in given.variants):
        preset.settings = usual.updated(dict(pair.split("=") for pair in changes.split(",") if pair), trained=True)
        began = time.process_time()
        plans = preset.plan([ladida.Request(given.seed, index) for index in range(given.n)])
        plans.sort(key=lambda plan: plan.lengths.sum())
        documents = []
        with (given.out / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            for some in (plans[at : at + given.batch] for at in range(0, len(plans), given.batch)):
                for plan, document in zip(some, preset.write(some, preset.sampling()), strict=True):
                    notes = [slot.hint for slot in plan.layout if slot.hint]
                    row = {"text": str(document), "label": document.label, "facts": plan.facts, "notes": notes}
                    print(json.dumps(row | {"doubts": document.doubts}), file=file, flush=True)
                    documents.append(document)
        words, doubtful = sum(len(str(each).split()) for each in documents), sum(bool(d.doubts) for d in documents)
        print(f"{name}: {words:,} words, {doubtful} doubtful, {time.process_time() - began:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
