import json
import random

import pytest
import tiny

from ladida import Ladida
from ladida.cli import run
from ladida.documents.markdown import parse
from ladida.evaluation.controls import controls
from ladida.evaluation.table import evaluate
from ladida.evaluation.verdict import CONTROLS, NO_PLAN, REAL, SAMPLED, SHUFFLED, verdict


def documents(count, seed):
    return [parse(text) for text in tiny.reports(count, seed)]


def test_controls_are_matched_and_real_plans_reconstruct_best(model):
    found = controls(model, [*documents(30, 1), parse("")], seed=2)
    assert {row: len(written) for row, written in found.sets.items()} == dict.fromkeys(CONTROLS, 30)
    assert found.sets[SAMPLED] == model.generate(30, seed=2)
    assert len({str(written) for written in found.sets.values()}) == 5
    real, mixed = found.scores[REAL], found.scores[SHUFFLED]
    assert real["s_ppl"].high < found.scores[NO_PLAN]["s_ppl"].low
    assert real["s_ppl"].high < mixed["s_ppl"].low
    assert real["rouge1"].low > mixed["rouge1"].high
    assert real["bleu"].value > mixed["bleu"].value


def scrambled(seed):
    rng = random.Random(seed)
    return [
        parse(" ".join(rng.sample(words := text.split(), len(words))).replace("#", ""))
        for text in tiny.reports(60, seed)
    ]


@pytest.mark.parametrize(
    ("real", "sampled", "opening"),
    [
        (documents(60, 3), scrambled(4), "The planner is the weak part"),
        (scrambled(4), scrambled(4), "The writer is the weak part"),
        (documents(60, 3), documents(60, 3), "The data cannot tell"),
    ],
)
def test_the_verdict_names_the_stage_that_was_damaged(real, sampled, opening):
    sets = dict.fromkeys(CONTROLS, scrambled(5)) | {REAL: real, SAMPLED: sampled}
    sentences = verdict(evaluate(sets, documents(60, 1), second=documents(60, 2), metrics="div,reverse_lm"))
    assert sentences[0].startswith(opening)
    assert ("win in" in sentences[1]) == (opening == "The data cannot tell")


@pytest.mark.parametrize(("folder", "rows"), [("model_folder", CONTROLS), ("flat_folder", [NO_PLAN])])
def test_evaluate_with_a_model(folder, rows, request, tmp_path, capsys):
    path = tmp_path / "test.jsonl"
    path.write_text("\n".join(json.dumps({"text": text}) for text in tiny.reports(24, 1)))
    model = str(request.getfixturevalue(folder))
    assert run(["evaluate", "--model", model, "--reference", str(path), "--metrics", "lmm", "--json"]) == 0
    table = json.loads(capsys.readouterr().out)
    assert table["sizes"] == {row: {"documents": 12, "empty": 0} for row in ["people", *rows]}
    assert len(table["verdict"]) == (3 if len(rows) > 1 else 1)


def test_a_preset_with_plans_of_its_own_is_not_filed_under_no_plan(small):
    model = Ladida.train(tiny.reports(20), steps=1, preset="outline", settings=small | {"min_sentences": 1})
    assert list(controls(model, documents(2, 1)).sets) == [SAMPLED]


@pytest.mark.parametrize("out", ["new.jsonl", "new/"])
def test_the_reader_flags_do_not_spoil_a_generated_set(out, model_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [json.dumps({"body": text, "type": "a"}) for text in tiny.reports(8, 1)]
    (tmp_path / "test.jsonl").write_text("\n".join(lines))
    assert run(["generate", str(model_folder), "-n", "2", "--out", out]) == 0
    flags = ["--text-field", "body", "--label-field", "type", "--split", "line", "--metrics", "lmm", "--json"]
    assert run(["evaluate", out, "--reference", "test.jsonl", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["sizes"]["new"]["documents"] == 2
