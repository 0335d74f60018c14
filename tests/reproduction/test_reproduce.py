"""Both reproductions, end to end on tiny random models."""

import json

import pytest
import tiny

from ladida import Ladida
from ladida.cli import run
from ladida.documents.readers import ReadOptions
from ladida.reproduction import ladida, outline, pace, pages, study
from ladida.reproduction.pace import steps as foretold_steps


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A corpus, and training by steps, so that nothing depends on the clock."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for seed, (name, count) in enumerate({"train": 24, "test": 12}.items()):
        lines = [json.dumps({"text": text}) for text in tiny.reports(count, seed)]
        (tmp_path / "data" / f"{name}.jsonl").write_text("\n".join(lines))
    return tmp_path


@pytest.fixture
def trained(monkeypatch):
    """The preset and the minutes of each training run."""
    runs, train = [], Ladida.train

    def by_steps(source, minutes, **options):
        runs.append((options["preset"], minutes or 0))
        return train(source, **options | {"steps": 2})

    monkeypatch.setattr(Ladida, "train", by_steps)
    monkeypatch.setattr(pace, "steps", lambda *_: pace.FEWEST_STEPS)
    return runs


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def section(page, title):
    return next(part for part in page.split("\n## ") if part.startswith(title))


def row(text, name):
    return next(line for line in text.splitlines() if line.replace(" †", "").startswith(f"| {name} |"))


def test_ladida_writes_every_table_and_resumes(here, trained, tiny_backbone, tiny_encoder, monkeypatch):
    monkeypatch.setattr(pace, "steps", foretold_steps)
    bart, t5 = tiny.seq2seq(here / "bart", "bart"), tiny.seq2seq(here / "t5", "t5")
    settings = {"backbone": tiny_backbone, "encoder": tiny_encoder, "diffusion_steps": 2, "precision": "float32"}
    settings |= {f"{name}.backbone": bart for name in ("ladida-v", "ladida-cv", "ladida-c", "v-minilm")}
    settings |= {"cv-gpt2.backbone": tiny_backbone, "v-minilm.encoder": tiny_encoder}
    settings |= {"cv-t5.backbone": t5, "planner_width": 16, "planner_depth": 1}
    command = ["reproduce", "ladida", "--data", "data", "--out", "out", "--minutes", "20", "--documents", "3"]
    command += ["--published", "wikisection", "--feature-model", tiny_backbone, *flags(settings)]
    assert run(command) == 0
    page = (here / "out/results.md").read_text()
    quality = section(page, "Quality")
    for name in ladida.SYSTEMS:
        mark = "" if name == pages.UNTRAINED else " †"
        assert (f"| `{name}`{mark} |" in quality) == (name not in ladida.ANALYSED)
    assert "- `gpt2`: its writer made only 2 steps." in page
    assert "| *5.72* |" in row(quality, "*ladida-cv on wikisection, published*")
    assert "rocstories" not in quality
    assert all(row(section(page, "The decoder"), f"`{name}`") for name in ladida.DECODERS)
    assert "writer 2" in row(section(page, "Training"), "`ladida-cv`")
    assert "planner" not in row(section(page, "Training"), "`ladida-cv`")
    assert "| 3.47 |" in row(section(page, "Time Control"), "`time-control`")  # one middle among 32
    assert "Exactly" in quality
    assert "| planner | " in row(section(page, "Learning curves"), "`ladida-v`")
    first = json.loads((here / "out/seed-0/gpt2.json").read_text())["texts"][0]
    assert f"gpt2:\n\n{pages.quoted(first)}" in section(page, "Samples")
    assert sum(minutes for _, minutes in trained) == pytest.approx(study.TRAINING * 20, abs=0.1)
    assert "<svg" in (here / "out/report.html").read_text()
    assert list((here / "out/ratings").rglob("*.csv"))

    trained.clear()
    assert run(command) == 0
    assert (trained, (here / "out/results.md").read_text()) == ([], page)
    (here / "out/seed-0/flat.json").unlink()
    precisions, measure = [], ladida._measure
    monkeypatch.setattr(
        ladida,
        "_measure",
        lambda name, m, *rest: precisions.append(m.preset.settings.precision) or measure(name, m, *rest),
    )
    assert run(command) == 0
    assert (trained, precisions) == ([], ["float32"])  # its model was kept, and is measured as it was asked to be
    assert row(section((here / "out/results.md").read_text(), "Quality"), "`flat`") == row(quality, "`flat`")


SMALL = flags({"embedding": 16, "encoder_width": 16, "width": 16, "depth": 1, "min_words": 5, "precision": "float32"})
OUTLINE = ["reproduce", "outline", "--data", "data", "--out", "out", *SMALL]


def test_outline_writes_every_table(here, trained):
    assert run([*OUTLINE, "--documents", "12"]) == 0
    page = (here / "out/results.md").read_text()
    cells = row(section(page, "Perplexity"), "Prompt to article").split(" | ")
    assert cells[1] == "*30.96*"
    assert float(cells[2].split()[0].replace(",", "")) > 1
    unigram = float(row(section(page, "Perplexity"), "A unigram model").split(" | ")[2].split()[0])
    assert unigram == pytest.approx(float(cells[2].split()[0]), rel=0.3)  # which two steps have hardly left
    assert "<sub>" in row(section(page, "Perplexity"), "Outline to article").split(" | ")[5]
    assert len(row(section(page, "From the prompt"), "`outline-conv`").split(" | ")) == 3
    assert all(row(section(page, "The proposed"), f"`{name}`") for name in list(outline.SYSTEMS)[2:])
    assert list((here / "out/ratings").rglob("*.csv"))


def test_seeds_share_the_budget_and_another_study_is_refused(here, trained, capsys):
    command = [*OUTLINE, "--documents", "2", "--systems", "Prompt-Conv", "--minutes", "10"]
    assert run([*command, "--seeds", "2"]) == 0
    assert trained == [("prompt-conv", 3.0)] * 2
    assert "±" in row((here / "out/results.md").read_text(), "Prompt to article")
    assert run(command) == 2
    assert "begun with seeds 2, not 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--systems", "prompt-con"], "prompt-conv"),
        (["--set", "colour=red"], "none of the systems"),
        (["--set", "copying.width=wide"], "width"),
        (["--out", "data"], "holds other files"),
        (["--data", "missing"], "missing"),
        (["--chunk", "9"], "reproduce ladida"),
    ],
)
def test_bad_input_is_refused_before_training(here, trained, capsys, more, cause):
    given = {"--data": "data", "--out": "out"} | dict([more])
    assert run(["reproduce", "outline", *SMALL, *(word for pair in given.items() for word in pair)]) == 2
    assert cause in capsys.readouterr().err
    assert trained == []


def test_a_corpus_with_no_test_set_keeps_duplicates_on_one_side(tmp_path):
    (tmp_path / "all.jsonl").write_text("\n".join(json.dumps(text) for text in tiny.reports(40) * 2))
    corpus = study.corpus_at(tmp_path / "all.jsonl", ReadOptions())
    assert len(corpus.train) + len(corpus.test) == 80
    assert not set(map(str, corpus.train)) & set(map(str, corpus.test))


def test_too_few_steps_are_foretold_before_any_training_and_only_once(here, trained, monkeypatch, capsys):
    monkeypatch.setattr(pace, "steps", foretold_steps)
    monkeypatch.setattr(pace, "_seconds", lambda _: 2.0 if not trained else pytest.fail("timed too late"))
    command = [*OUTLINE, "--documents", "2", "--systems", "prompt-conv,outline-conv", "--minutes", "36"]
    assert run(command) == 0
    said = " ".join(capsys.readouterr().err.split())
    assert "prompt-conv 324, outline-conv 259." in said
    assert "too few for outline-conv to learn. Give --minutes 42" in said
    assert run(command) == 0


@pytest.mark.parametrize(
    ("steps", "shuffled", "loss", "reason"),
    [(9, 9, 1, "only 9 steps"), (900, 2.1, 1, "own is 1.05"), (900, 9, 4.9, "134, is near"), (900, 9, 4, None)],
)
def test_a_writer_that_has_not_learnt_is_told_from_one_that_has(steps, shuffled, loss, reason):
    figures = {"perplexity with its own vectors": 2, "perplexity with shuffled vectors": shuffled}
    result = {"figures": figures, "training": {"stages": {"writer": {"step": steps}}}}
    found = pages.unlearnt(result | {"token": [[10 * loss, 10]], "unigram token": [[50, 10]]})
    assert reason in found if reason else found is None


def test_a_learning_curve_keeps_its_ends_and_tells_the_minutes_of_a_stage_that_ended_early():
    stage = {"seconds": 660, "validations": [[at / 22, 12 - at] for at in range(1, 12)]}
    assert pages.curve(stage) == "11.00 (1.0), 9.00 (3.0), 7.00 (5.0), 5.00 (7.0), 3.00 (9.0), 1.00 (11.0)"
    assert pages.curve({"seconds": 660}) == ""  # as the first release stored it


def test_several_seeds_give_a_mean_and_a_deviation():
    assert pages.cell([1.0, 3.0]).split() == [pages.cell([2.0]), "±", "1.4"]


def test_a_setting_for_all_spares_the_systems_that_it_defines(tmp_path):
    systems = {name: ladida.SYSTEMS[name] for name in ("ladida-cv", "cv-t5", "cv-gpt2")}
    changes = {"backbone": "all", "cv-gpt2.backbone": "own"}
    study.Study("ladida", tmp_path, None, 1, 1, 1, systems, changes, "cpu", print)
    assert [system.settings["backbone"] for system in systems.values()] == ["all", "google-t5/t5-small", "own"]
