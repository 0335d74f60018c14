"""What is asked of the stored files. `make.py` asked the release's code, and the tests ask today's."""

import io
import json
import re
from contextlib import redirect_stdout
from pathlib import Path

import pytest
import tiny

from ladida import Draft, Ladida
from ladida.cli import run
from ladida.documents.markdown import parse
from ladida.plan_files import load_plans

STORED = Path(__file__).parent / "stored"
EXACT = {"precision": "float32"}
SHORT, LONG = tiny.reports(1, seed=7)[0], "\n".join(tiny.reports(5, seed=8))  # LONG overflows every backbone's window
BRIEFS = {"prompt": "The pump in the", "outline": "## Fix\n- We oiled the lift.", "label": "night", "sentences": 2}
CORPUS = [{"text": text, "label": "night" if "night" in text else "day"} for text in tiny.reports(60)]
BULK = ["generate", "models/default", "--counts", "day=3,night=3", "--set", "precision=float32", "--device", "cpu"]
STUDY = ["reproduce", "outline", "--data", "corpus", "--out", "study", "--systems", "prompt-conv", "--seeds", "2"]
STUDY += ["--minutes", "0.1", "--documents", "3", "--device", "cpu", "--set=precision=float32", "--set=min_words=5"]
STUDY += ["--set=embedding=8", "--set=encoder_width=8", "--set=width=8", "--set=depth=1"]


def load(name):
    return Ladida.load(Path("models", name), device="cpu", settings=EXACT)


def command(*arguments, status=0):
    with redirect_stdout(io.StringIO()) as shown:
        assert run(arguments) == status
    return shown.getvalue()


def scores(model):
    return [[unit.tolist() for unit in units] for units in model.preset.score([parse(SHORT), parse(LONG)])]


def of_plan(plan):
    slots = [[slot.kind, slot.depth, slot.separator, slot.text] for slot in plan.layout]
    return {"kind": plan.kind, "slots": slots, "vectors": plan.vectors.tolist(), "lengths": plan.lengths.tolist()}


def of_model(model):
    plans, preset = [model.encode(text) for text in (SHORT, LONG)], model.preset
    briefs = {name: BRIEFS[name] for name in preset.takes if name in BRIEFS}
    return {
        "scores": scores(model),
        "drawn plan": of_plan(model.plan(seed=1)),
        "encoded plan": of_plan(plans[0]),
        "generated": [str(document) for document in model.generate(3, seed=1)],
        "greedy": str(model.write(plans[0], seed=2, temperature=0)),
        "long": str(model.write(plans[1], seed=2)),
        "steered": {name: str(model.generate(seed=3, **{name: brief})[0]) for name, brief in briefs.items()},
        "modes": {mode: str(model.write(plans[0], seed=4, mode=mode, top_p=0.7)) for mode in preset.modes},
    }


def of_checkpoint():
    model = Ladida.train(CORPUS, checkpoint="default.checkpoint", resume=True, device="cpu")
    return {"scores": scores(model), "drawn plan": of_plan(model.plan(seed=1))}


def of_plans():
    names = sorted(path.stem for path in Path("plans").iterdir())
    return {name: [str(d) for d in load(name).write(load_plans(f"plans/{name}.jsonl"), seed=6)] for name in names}


def of_history():
    """Takes the alternative that was left waiting, then undoes and redoes all that it can."""
    draft = Draft("edited/report.md")
    found = {"pinned": list(draft.pinned), "offered": [list(map(list, offer)) for offer in draft.offered]}
    found |= {"can redo": draft.can_redo, "texts": [str(draft)]}
    draft.choose(2)
    for possible, step in (("can_undo", draft.undo), ("can_redo", draft.redo)):
        while getattr(draft, possible):
            step()
            found["texts"].append(str(draft))
    return found


def of_bulk():
    for out in ("bulk/lines.jsonl", "bulk/folder/"):
        command(*BULK, "--out", out, "--resume")
    lists = [Path("bulk", name).read_text(encoding="utf-8") for name in ("lines.jsonl", "folder/manifest.jsonl")]
    files = {path.name: path.read_text(encoding="utf-8") for path in sorted(Path("bulk/folder").glob("*.md"))}
    return {"records": [json.loads(line) for text in lists for line in text.splitlines()], "files": files}


def of_audit():
    return json.loads(command("audit", "corpus/test.jsonl", "--sources", "corpus/train.jsonl", "--json", status=1))


def of_ratings():
    return json.loads(command("rate", "score", "ratings", "--json"))


def of_study():
    page, result = command(*STUDY), json.loads(Path("study/seed-1/prompt-conv.json").read_bytes())
    del result["seconds"]
    row = next(line for line in page.splitlines() if line.startswith("| Prompt to article"))
    # The release's figures, without the mark of a writer that has not learnt, or any later column.
    return result | {"row": "|".join([*row.replace(" †", "").split("|")[:6], ""])}


WORK = {
    "checkpoint": of_checkpoint,
    "plans": of_plans,
    "history": of_history,
    "bulk": of_bulk,
    "audit": of_audit,
    "ratings": of_ratings,
    "study": of_study,
}


def known_then(now, then):
    """`now` without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_then(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_then, now, then))
    return now


def close_to(value, tolerance=1e-3):
    """Equal to what has the same structure and text, and the same numbers but for another processor's rounding."""
    if isinstance(value, dict):
        return {key: close_to(item, tolerance) for key, item in value.items()}
    if isinstance(value, list):
        return [close_to(item, tolerance) for item in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


def expected(name):
    return json.loads((STORED / "expected" / f"{name}.json").read_text(encoding="utf-8"))


def compact(value):
    """JSON with each innermost list of numbers or words on one line."""
    return re.sub(r"\[\n[^][{}\\]*\]", lambda items: re.sub(r"\n *", "", items[0]), json.dumps(value, indent=1)) + "\n"


def record(name, value):
    rounded = json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 5))
    (STORED / "expected").mkdir(exist_ok=True)
    (STORED / "expected" / f"{name}.json").write_text(compact(rounded), encoding="utf-8")
