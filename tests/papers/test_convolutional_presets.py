"""The three convolutional presets, trained for a moment on ten made-up reports."""

import json
import random

import numpy as np
import pytest
import tiny
import torch

from ladida import Ladida, LadidaError, cli
from ladida.core import hardware
from ladida.core.progress import silent
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions
from ladida.model import recipe
from ladida.papers.convolutional import training
from ladida.papers.convolutional.attention import ProductAttention, SentenceAttention, WordAttention
from ladida.papers.convolutional.words import COPY
from ladida.plans.plan import Plan
from ladida.training.processes import ProcessGroup

PRESETS = ["prompt-conv", "outline-conv", "outline-conv-ha"]
TINY = {"embedding": 32, "encoder_width": 32, "width": 32, "depth": 1, "dropout": 0, "precision": "float32"}
TINY |= {"min_words": 5}


def report(thing, seed):
    rng = random.Random(seed)
    fault, place, fix = rng.choice(tiny.FAULTS[:3]), rng.choice(tiny.PLACES[1:4]), rng.choice(tiny.FIXES[:3])
    text = f"The {thing} {fault}. It was in the {place}.\n\n## Fix\n\nWe {fix} the {thing}. So it is.\n"
    return parse(text, prompt=f"A {thing} report")


TRAIN = [report(thing, seed) for seed, thing in enumerate(tiny.THINGS)]
VALID = [parse("We oiled a zeppelin in 1931. It is.\n\nSo the yard was.\n"), parse("It stalled.")]


def train(preset, steps=2, documents=TRAIN, progress=lambda event: None, **settings):
    own = {} if preset == "prompt-conv" else {"min_sentences": 2}
    settings = TINY | own | settings
    return Ladida.train(documents, steps=steps, valid=VALID, preset=preset, settings=settings, progress=progress)


@pytest.fixture(scope="module")
def fitted():
    """Each preset, with the weights kept that best fit the training documents themselves."""
    stage = training.stage
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "stage", lambda name, net, own, _, *a, **k: stage(name, net, own, own, *a, **k))
        return {preset: train(preset, 110) for preset in PRESETS}


@pytest.fixture
def stages(monkeypatch):
    """The pairs and the options that each stage is given."""
    given, stage = {}, training.stage

    def spy(name, network, pairs, *arguments, **options):
        given[name] = pairs, options
        return stage(name, network, pairs, *arguments, **options)

    monkeypatch.setattr(training, "stage", spy)
    return given


def total(scores):
    return np.array([sum(unit.sum() for unit in document) for document in scores])


@pytest.mark.parametrize("preset", PRESETS)
def test_a_tiny_model_writes_its_documents_back_from_their_prompts(fitted, preset, tmp_path):
    fitted[preset].save(tmp_path / "model")
    model = Ladida.load(tmp_path / "model", settings={"temperature": 0, "precision": "float32"})
    plans = [model.plan(prompt=document.prompt) for document in TRAIN]
    assert [str(document) for document in model.write(plans)] == [str(document) for document in TRAIN]
    assert [plan.layout for plan in plans] == [model.encode(document).layout for document in TRAIN]
    assert model.generate(3, seed=1, temperature=0)[2].units[0].text.startswith("The ")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_document_depends_on_its_seed_and_index_alone(fitted, preset):
    model = fitted[preset]
    documents = model.generate(6, seed=4)
    assert len(set(map(str, documents))) > 1
    assert model.write(model.plan(seed=4, index=5)) == documents[5]


def test_a_typed_outline_is_the_plan_and_is_followed(fitted):
    model, points = fitted["outline-conv"], fitted["outline-conv"].preset.outline(TRAIN[3])
    plan = model.plan(outline=f"1. {points[0]}\r\n\r\n2. {points[1]}", prompt="Anything")
    assert (plan.kind, plan.prompt, [slot.text for slot in plan.layout]) == ("text", "Anything", points)
    assert str(model.write(plan, temperature=0)) == str(TRAIN[3])


def test_a_prompt_beside_an_outline_is_followed_as_its_first_point(fitted):
    model, points = fitted["outline-conv"], fitted["outline-conv"].preset.outline(TRAIN[3])
    for typed in (points[1:], points):
        assert model.generate(prompt=points[0], outline="\n".join(typed), temperature=0)[0].units == TRAIN[3].units


def test_likelihoods_tell_a_documents_own_prompt_and_outline_from_others(fitted):
    flat, system = fitted["prompt-conv"].preset, fitted["outline-conv-ha"].preset
    prompts, own = [document.prompt for document in TRAIN], [system.outline(document) for document in TRAIN]
    assert (total(flat.score(TRAIN)) + 1 < total(flat.score_given_prompts(TRAIN, prompts[::-1]))).all()
    assert (total(system.score(TRAIN)) + 1 < total(system.score_given_outlines(TRAIN, own[::-1]))).all()
    assert system.likeliest_outlines(prompts[:3], candidates=3) == own[:3]
    both = total(system.score_outlines(own, prompts)) + total(system.score(TRAIN))
    assert system.lower_bound(TRAIN, prompts, own) == pytest.approx(both)


@pytest.mark.parametrize("preset", PRESETS)
def test_only_unknown_words_and_numbers_pay_for_spelling(fitted, preset):
    spelled, free = (fitted[preset].preset.score(VALID[:1], flag)[0] for flag in (True, False))
    assert [len(unit) for unit in spelled] == [7, 4, 6]
    extra = np.concatenate(spelled) - np.concatenate(free)
    assert extra[3] > 9 and extra[5] > 5 and not extra[[0, 2, 4, *range(6, 17)]].any()


def test_generated_outlines_replace_their_share_of_the_extracted_ones(stages):
    train("outline-conv")
    extracted = stages["writer"][0]
    train("outline-conv", generated_share=0.3)
    both = list(zip(extracted, stages["writer"][0], strict=True))
    assert [np.array_equal(a.source, b.source) for a, b in both] == [False] * 3 + [True] * 7
    assert all(np.array_equal(a.target, b.target) for a, b in both)


def test_the_other_next_steps_reach_the_writer(stages):
    changes = {"copy_sentences": "yes", "coverage_weight": 2, "hierarchy": "product"}
    system = train("outline-conv-ha", **changes).preset
    assert stages["writer"][1]["coverage"] == 2
    assert type(system.writer.decoder[0].to_source) is ProductAttention
    # A copied sentence costs one decision, whatever its words.
    assert [np.count_nonzero(unit) for unit in system.score(VALID[:1])[0]] == [1, 4, 2]  # the last has the end too
    assert np.count_nonzero(system.score_given_outlines(VALID[:1], [["It was."]])[0][0]) == 7


def test_hierarchical_attention_is_the_writers_alone(fitted):
    plain, hierarchical = fitted["outline-conv"].preset, fitted["outline-conv-ha"].preset
    forms = [type(net.decoder[0].to_source) for net in (plain.writer, hierarchical.planner, hierarchical.writer)]
    assert forms == [WordAttention, WordAttention, SentenceAttention]


def test_the_method_chooses_the_points_and_is_saved_with_its_weights(fitted, tmp_path):
    train("outline-conv", method="tfidf").save(tmp_path / "model")
    text = "Fix it. Fix this. Fix that. A zeppelin."  # every training document has "fix"
    models = fitted["outline-conv"], Ladida.load(tmp_path / "model")
    assert [model.encode(text).layout[0].text for model in models] == ["Fix it.", "A zeppelin."]


def test_long_texts_are_counted_and_every_point_of_a_long_outline_is_written():
    events = []
    model = train("outline-conv", progress=events.append, encoder_window=8, decoder_window=16, copy_sentences=True)
    assert any("10 outlines are longer than encoder_window" in event.message for event in events)
    model.preset.writer.bias.data[COPY] = 50
    points = [f"The pump number {n} leaked." for n in range(30)] + ["It was " + "so " * 40 + "leaked."]
    text = str(model.generate(outline="\n".join(points), seed=0)[0])
    places = [text.index(point) for point in points]
    assert places == sorted(places)
    assert len(model.preset.score_given_outlines(VALID[1:], [points])[0][0]) == 4


def test_bad_input_is_named(fitted):
    flat, model = fitted["prompt-conv"], fitted["outline-conv"]
    for call, message in [
        (lambda: flat.generate(prompt="Zxq wvut!"), "--prompt: the model knows none"),
        (lambda: model.generate(prompt="Zxq wvut!"), "--prompt: the model knows none"),
        (lambda: model.generate(outline="- Zxq."), "--outline: the model knows none"),
        (lambda: model.generate(outline="-\n1."), "no points"),
        (lambda: model.generate(outline="pump " * 9000), "over 8,192"),
        (lambda: model.write(Plan("text")), "no points"),
        (lambda: model.encode(""), "empty document"),
        (lambda: flat.write(model.plan()), "cannot follow"),
        (lambda: flat.generate(outline="The pump."), "takes none"),
    ]:
        with pytest.raises(LadidaError, match=message):
            call()
    assert str(flat.generate(prompt="A zxq pump", seed=0)[0]).startswith("The ")
    assert [slot.text for slot in model.encode("It is. So it was.").layout] == ["It is."]


def test_sizes_shrink_on_a_cpu_unless_chosen_and_are_refused_if_they_cannot_fit(monkeypatch):
    events = []
    model = Ladida.train(
        TRAIN, steps=1, valid=VALID, preset="prompt-conv", settings={"depth": 1}, device="cpu", progress=events.append
    )
    settings, notes = model.preset.settings, " ".join(event.message for event in events)
    assert (settings.depth, settings.width, settings.min_words) == (1, 128, 17)
    assert "width=128, not 512" in notes and "depth=" not in notes
    monkeypatch.setattr(hardware, "memory", lambda device: 1 << 30)
    with pytest.raises(LadidaError, match="would fit with --set width="):
        train("outline-conv", width=8192)


@pytest.mark.parametrize(("rate", "minutes", "width"), [(1e11, 60, 128), (1e11, 180, 256), (3e11, 60, 256)])
def test_the_size_follows_the_work_that_the_machine_can_do_in_the_time(monkeypatch, rate, minutes, width):
    monkeypatch.setattr(hardware, "multiply_rate", lambda: rate)
    run = recipe.begin({"minutes": minutes}, {"preset": "prompt-conv"}, None, None, False, silent, ProcessGroup())
    data = recipe.gather(run, TRAIN, VALID, ReadOptions(), cpu := torch.device("cpu"), None)
    assert recipe.assemble(run, data, None, cpu).settings.width == width


def test_the_commands_train_and_write_the_least_length(tmp_path, capsys):
    corpus, folder = tmp_path / "reports.jsonl", str(tmp_path / "model")
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in tiny.reports(30)))
    flags = [part for name, value in TINY.items() for part in ("--set", f"{name}={value}")]
    assert cli.run(["train", str(corpus), "--out", folder, "--preset", "outline-conv-ha", "--steps", "3", *flags]) == 0
    capsys.readouterr()
    assert cli.run(["generate", folder, "--seed", "1", "--set", "min_words=60"]) == 0
    assert len(capsys.readouterr().out.split()) >= 60


def test_dropout_and_generated_outlines_survive_an_interruption(tmp_path):
    def run(**options):
        settings = TINY | {"dropout": 0.2, "generated_share": 0.5}
        return Ladida.train(TRAIN, steps=4, valid=VALID, preset="outline-conv", settings=settings, **options)

    def interrupt(event):
        if event.stage == "writer" and event.done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "run", progress=interrupt)
    resumed, whole = run(checkpoint=tmp_path / "run", resume=True), run()
    assert resumed.figures == whole.figures
    assert not any(module.training for module in whole.preset.writer.modules())
