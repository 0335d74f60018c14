"""The presets ladida-cv, ladida-v and ladida-c, on tiny random models."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers

from ladida import Ladida, LadidaError
from ladida.core import hardware
from ladida.core.settings import read_settings
from ladida.documents.markdown import parse
from ladida.engine import decoding
from ladida.engine.compiled import products
from ladida.engine.compiled.linear import Linear
from ladida.engine.encoder import Encoder
from ladida.engine.pretrained import fetch
from ladida.engine.sampling import Sampling
from ladida.papers.ladida import writer as sequential
from ladida.papers.ladida.language_model import SentenceModel
from ladida.papers.ladida.planner import has_end
from ladida.papers.ladida.preset import Sequential, windows
from ladida.papers.ladida.settings import LadidaSettings
from ladida.papers.ladida.vec2seq import Vec2Seq
from ladida.papers.ladida.warm_start import CHUNK, blending
from ladida.plans.plan import Plan, Slot
from ladida.presets import settings_for
from ladida.storage import folder
from ladida.training import loop

CPU = torch.device("cpu")
REPORTS = tiny.reports(8)
EXACT = {"precision": "float32"}


@pytest.fixture(scope="module")
def backbones(tmp_path_factory, tiny_backbone):
    return {"gpt2": tiny_backbone} | {
        name: tiny.seq2seq(tmp_path_factory.mktemp(name), name, layers=2) for name in ("bart", "t5")
    }


@pytest.fixture(scope="module")
def little(tmp_path_factory, tiny_encoder):
    """The paper's recipe, but for its sizes and rates."""
    return EXACT | {
        "backbone": tiny.seq2seq(tmp_path_factory.mktemp("little"), "bart"),
        "encoder": tiny_encoder,
        "scale": False,
        "max_sentences": 8,
        "planner_width": 64,
        "planner_depth": 1,
        "planner_learning_rate": 0.01,
        "writer_learning_rate": 0.01,
        "diffusion_steps": 20,
        "dropout": False,
    }


def longer_planning(stage, run, steps, train=loop.train):
    run.record["steps"] = 2500 if stage.name == "planner" else steps
    train(stage, run)


@pytest.fixture(scope="module")
def folders(tmp_path_factory, little):
    """Validated on their training documents, so that the weights that are kept are those that overfit."""
    paths, corpus = {mode: tmp_path_factory.mktemp(mode) for mode in ("cv", "v", "c")}, Sequential._corpus
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sequential, "_corpus", lambda self, s, run: corpus(self, replace(s, valid=s.train), run))
        patch.setattr(loop, "train", lambda stage, run: longer_planning(stage, run, steps))
        for mode, steps in (("cv", 200), ("v", 120), ("c", 200)):
            settings = little | ({"planner_from": paths["cv"]} if mode == "v" else {})
            trained = Ladida.train(
                REPORTS, steps=steps, valid=["It rained."], preset=f"ladida-{mode}", settings=settings
            )
            trained.save(paths[mode])
    return paths


@pytest.fixture(scope="module")
def models(folders):
    return {mode: Ladida.load(path, settings=EXACT) for mode, path in folders.items()}


def train(settings, preset="ladida-cv", documents=None, steps=2, **options):
    return Ladida.train(documents or tiny.reports(14), steps=steps, preset=preset, settings=settings, **options)


@pytest.mark.parametrize("mode", ["cv", "v"])
def test_an_overfit_writer_gives_documents_back_from_their_plans(models, mode):
    written = models[mode].write([models[mode].encode(report) for report in REPORTS], temperature=0, seed=0)
    assert [str(document) for document in written] == REPORTS


def test_an_overfit_planner_plans_its_training_documents(models):
    model = models["cv"]
    known = [model.encode(report).vectors for report in REPORTS]
    plans = [model.plan(seed=0, index=index) for index in range(20)]
    errors = [
        min((np.square(p.vectors - x).mean() for x in known if len(x) == len(p.vectors)), default=9) for p in plans
    ]
    assert np.median(errors) < 0.1  # two unrelated plans differ by about 1.3
    assert np.mean([has_end(plan) for plan in plans]) > 0.8
    assert model.figures["percentage of plans with no EOD"] < 20
    assert sum(str(document) in REPORTS for document in model.write(plans, temperature=0)) > 10


def test_an_overfit_context_only_model_writes_its_training_documents(models):
    written = [str(document) for document in models["c"].generate(20, seed=0, temperature=0.5)]
    assert sum(text in REPORTS for text in written) > 15
    assert len(set(written)) > 2
    (scores,) = models["c"].preset.score([document := parse(REPORTS[0])])
    assert len(scores) == len(document.units)
    assert np.concatenate(scores).mean() < 0.2


@pytest.mark.parametrize("mode", ["cv", "v", "c"])
def test_a_document_does_not_depend_on_its_batch(models, folders, mode):
    together = models[mode].generate(5, seed=3, temperature=2)
    assert together[3] == models[mode].write(models[mode].plan(seed=3, index=3), temperature=2)
    cramped = Ladida.load(folders[mode], settings=EXACT | {"memory_mb": 1})
    assert cramped.generate(5, seed=3, temperature=2) == together
    assert all(parse(str(document)).headings == document.headings for document in together)


def writer(backbone, mode, whole=True, **changes):
    made = Vec2Seq(SentenceModel(fetch(backbone), CPU, torch.float32, whole), mode, 12, LadidaSettings(**changes))
    if "v" in mode:
        torch.nn.init.normal_(made.projection.weight, std=0.1, generator=torch.Generator().manual_seed(0))
    return made


def sentences(made):
    document = parse(REPORTS[1])
    return made.sentences(document, np.random.default_rng(0).standard_normal((len(document.units), 12), np.float32))


@pytest.mark.parametrize(("mode", "lead_in", "added"), [("cv", True, 1), ("cv", False, 0), ("v", True, 0)])
def test_cv_reads_its_first_word_from_a_plain_token(backbones, mode, lead_in, added):
    made = writer(backbones["bart"], mode, lead_in=lead_in)
    assert made.prefix == made.model.prefix + [made.model.newline] * added
    assert [len(losses) for losses in made.score(sentences(made))] == [len(s.tokens) + 1 for s in sentences(made)]


@pytest.mark.parametrize("mode", ["cv", "v", "c"])
@pytest.mark.parametrize("architecture", ["bart", "t5", "gpt2"])
def test_cached_decoding_of_a_shrinking_batch_equals_the_full_pass(backbones, monkeypatch, architecture, mode):
    made = writer(backbones[architecture], mode, context_tokens=16)
    known, model = sentences(made), made.model
    model.unwritten[:] = False
    rows = [sequential.SentenceRow(model, sentence, np.random.default_rng(0), True, 30) for sentence in known]
    found = {id(row): [] for row in rows}
    live = list(rows)

    def dictate(logits, offsets, sampling):
        tokens = [[*row.given.tokens, model.end][len(row.tokens)] for row in live]
        for row, token, p in zip(live, tokens, logits.softmax(1), strict=True):
            found[id(row)].append(-float(p[token].log()))
        return torch.tensor(tokens)

    monkeypatch.setattr(decoding, "choose", dictate)
    with torch.inference_mode():
        decoding._run(sequential.SentenceDecoder(made), live, 30, Sampling(1, 1))
    for row, sentence in zip(rows, known, strict=True):
        assert row.tokens == sentence.tokens
        (alone,) = made.score([sentence])
        assert np.allclose(found[id(row)][1:], alone[1 : len(found[id(row)])], atol=1e-3)  # no line break comes first
        assert found[id(row)][0] == pytest.approx(alone[0], abs=0.05)
    assert sequential._unit(made, known[0].tokens) == parse(REPORTS[1]).units[0]


@pytest.mark.parametrize("architecture", ["bart", "t5"])
def test_the_likelihood_is_that_of_the_whole_model_of_transformers(backbones, architecture):
    made = writer(backbones[architecture], "c", context_tokens=8)
    sentence, model = sentences(made)[3], made.model
    context = [*model.before, *sentence.document[: sentence.start], *model.after]
    assert len(context) > 8
    whole = transformers.AutoModelForSeq2SeqLM.from_pretrained(backbones[architecture])
    given = torch.tensor([context[:1] + context[-7:]]), torch.tensor([[*model.prefix, *sentence.tokens]])
    logits = whole(input_ids=given[0], decoder_input_ids=given[1]).logits[0, len(model.prefix) - 1 :]
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor([*sentence.tokens, model.end]), reduction="none")
    assert np.allclose(made.score([sentence])[0], expected.detach(), atol=1e-4)


@pytest.mark.parametrize(("mode", "reads"), [("cv", [True, True]), ("c", [True, False]), ("v", [False, True])])
def test_each_variant_reads_what_its_equation_says_and_never_the_sentence_itself(backbones, mode, reads):
    made = writer(backbones["bart"], mode)
    given = sentences(made)[2]
    others = [
        replace(given, document=[5, *given.document[1:]]),
        replace(given, vector=-given.vector),
        replace(given, document=given.document[: given.start]),
    ]
    own = made.score([given])[0]
    assert [not np.array_equal(own, made.score([other])[0]) for other in others] == [*reads, False]


def test_the_full_size_writer_has_the_papers_settings_and_takes_a_step(tmp_path):
    settings = settings_for({"preset": "ladida-cv", "writer_batch": 1})
    assert (settings.backbone, settings.context_tokens, settings.top_p) == ("facebook/bart-base", 1024, 0.96)
    backbone = fetch(tiny.seq2seq(tmp_path, "bart", width=768, layers=6, heads=12, positions=1024, spread=0.02))
    made = Vec2Seq(SentenceModel(backbone, CPU, torch.float32, whole=True), "cv", 768, settings)
    assert made.context + 2 == 1024
    assert made.projection.weight.shape == (768, 768)
    assert not made.projection.weight.any()
    known = made.sentences(parse("It rained."), np.ones((1, 768), np.float32))
    stage = made.stage(known, known, 0)
    (before := stage.loss(0)).backward()
    assert 100e6 < sum(weight.grad.numel() for weight in stage.network.parameters()) < 102e6  # without the vocabulary
    torch.optim.SGD(stage.network.parameters(), 1e-3).step()
    assert stage.loss(0) < before
    shutil.rmtree(tmp_path)


def test_one_set_of_plans_goes_through_both_writers_and_a_foreign_one_is_refused(models, little, tmp_path):
    plan = models["cv"].plan(seed=1)
    assert np.array_equal(plan.vectors, models["v"].plan(seed=1).vectors)
    assert len(models["v"].write(plan).units) == len(plan.layout)
    assert list(models["v"].training["stages"]) == ["writer"]
    foreign = replace(plan, space="another/encoder/384/0123")
    with pytest.raises(LadidaError, match=f"another/encoder/384.*{little['encoder']}/48"):
        models["v"].write(foreign)
    with pytest.raises(LadidaError, match=r"shape \(\d, 5\).*reads \(\d, 48\)"):
        models["v"].write(replace(plan, vectors=plan.vectors[:, :5]))
    with pytest.raises(LadidaError, match="this model reads none"):
        models["c"].write(plan)
    with pytest.raises(LadidaError, match="has no vectors"):
        models["cv"].write(Plan("none"))


def test_a_slot_with_text_is_kept(models):
    plan = models["cv"].encode(REPORTS[0])
    layout = (Slot("heading", 1, "\n\n", "Kept"), *plan.layout[1:])
    assert str(models["cv"].write(replace(plan, layout=layout), seed=0)).startswith("# Kept\n\n")


def test_planner_from_is_checked_and_is_not_needed_afterwards(folders, little, tmp_path):
    lender = shutil.copytree(folders["cv"], tmp_path / "lender")
    borrowing = {name: little[name] for name in ("backbone", "encoder", "precision")} | {"planner_from": lender}
    for changes, message in [
        ({"planner_depth": 3}, "trained with planner_depth=1"),
        ({"encoder": tiny.encoder(tmp_path / "other", seed=1)}, "plans for the encoder"),
        ({"planner_from": folders["c"]}, "ladida-c model has no such planner"),
        ({"planner_from": tmp_path / "nowhere"}, "no such model"),
    ]:
        with pytest.raises(LadidaError, match=message):
            train(borrowing | changes)
    with pytest.raises(LadidaError, match="ladida-c has no planner"):
        train(borrowing, "ladida-c")
    train(borrowing, "ladida-v").save(tmp_path / "model")
    expected = Ladida.load(lender, settings=EXACT).plan(seed=0)
    shutil.rmtree(lender)
    found = Ladida.load(tmp_path / "model", settings=EXACT).plan(seed=0)
    assert (found.space, found.vectors.tolist()) == (expected.space, expected.vectors.tolist())
    again = train({}, None, tiny.reports(14, seed=1), init=tmp_path / "model")
    assert list(again.training["stages"]) == ["planner", "writer"]
    assert again.plan(seed=0).space == expected.space


@pytest.mark.parametrize(
    ("architecture", "tune"),
    [("bart", "all"), ("t5", "decoder"), ("gpt2", "all"), ("bart", "lora"), ("t5", "lora"), ("gpt2", "lora")],
)
def test_tied_weights_survive_saving(backbones, little, tmp_path, architecture, tune):
    trained = train(little | {"backbone": backbones[architecture], "tune": tune, "diffusion_steps": 2})
    trained.save(tmp_path)
    loaded, document = Ladida.load(tmp_path, settings=EXACT), parse(REPORTS[0])
    before, after = (np.concatenate(model.preset.score([document])[0]) for model in (trained, loaded))
    assert np.array_equal(before, after)
    assert loaded.generate(2, seed=0) == trained.generate(2, seed=0)
    model = loaded.preset.writer.model
    original = SentenceModel(fetch(backbones[architecture]), CPU, torch.float32, True)
    assert model.head.weight is model.embedding.weight
    assert torch.equal(model.head.weight, original.head.weight) == (tune != "all")


def test_a_warm_start_takes_a_vector_to_its_own_sentences_tokens():
    rng = np.random.default_rng(0)
    embeddings, shares = torch.from_numpy(rng.standard_normal((40, 64))), rng.standard_normal((40, 48))
    bags = [rng.choice(40, 3, replace=False).tolist() for _ in range(CHUNK + 100)]
    vectors = np.array([shares[bag].sum(0) for bag in bags], np.float32)
    vectors = (vectors - vectors.mean(0)) / vectors.std(0)
    blends = torch.from_numpy(vectors) @ blending(list(vectors[50:]), bags[50:], embeddings).T
    nearest = (blends[:50] @ (embeddings - embeddings.mean(0)).float().T).topk(3).indices.tolist()
    assert np.mean([len({*found} & {*bag}) for found, bag in zip(nearest, bags, strict=False)]) > 2.7
    assert float(blends.std()) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("architecture", ["bart", "t5", "gpt2"])
def test_a_warm_start_sets_the_vector_between_the_backbones_own_marks(backbones, architecture):
    made = writer(backbones[architecture], "v", warm_start=True)
    model, given = made.model, sentences(made)[:1]
    memory, at = made.conditions(given)[0][0], len(model.before)
    assert torch.equal(memory[at], made.gain * made.projection(torch.from_numpy(given[0].vector)))
    marks = model.embedding(torch.tensor([*model.before, *model.after]))
    assert torch.equal(torch.cat([memory[:at], memory[at + 1 :]]), marks)


def test_a_model_that_is_trained_further_keeps_its_projection(little, tmp_path):
    settings = little | {"warm_start": True, "writer_learning_rate": 0, "diffusion_steps": 2}
    (first := train(settings)).save(tmp_path)
    again = train({}, None, tiny.reports(14, seed=1), init=tmp_path)
    assert first.preset.writer.projection.weight.any()
    assert torch.equal(again.preset.writer.projection.weight, first.preset.writer.projection.weight)


def test_under_lora_a_writer_learns_in_eight_bits_and_keeps_to_its_corpuss_tokens(little, tmp_path):
    backbone = tiny.seq2seq(tmp_path / "wide", "bart", width=64)
    settings = little | {"backbone": backbone, "tune": "lora", "lora_rank": 8, "precision": "auto"}
    model = train(settings | {"diffusion_steps": 2}, steps=30, valid=tiny.reports(4, seed=1))
    made, curve = model.preset.writer, model.training["stages"]["writer"]["validations"]
    assert curve[-1][1] < 0.9 * curve[0][1]
    assert any(isinstance(part, Linear) for part in made.model.model.modules()) == bool(products.NAME)
    assert all("/decoder/" in name and (weight.dim() == 1 or 8 in weight.shape) for name, weight in made.tuned.items())
    model.save(tmp_path / "model")
    made = Ladida.load(tmp_path / "model").preset.writer
    given = made.sentences(parse("It rained."), np.ones((1, 48), np.float32))[0]
    rows = [sequential.SentenceRow(made.model, given, np.random.default_rng(seed), False, 20) for seed in range(20)]
    sequential.decode(made, rows, Sampling(10, 1))
    seen = {token for text in tiny.reports(14) for s in made.sentences(parse(text), None) for token in s.tokens}
    assert len(seen) < 0.5 * len(made.known)
    assert {token for row in rows for token in row.tokens} <= seen


@pytest.mark.parametrize("changes", [{}, {"tune": "lora", "warm_start": True}])
def test_a_resumed_run_reaches_the_same_weights_with_dropout(little, tmp_path, changes):
    settings = little | changes | {"dropout": True, "planner_components": 8, "diffusion_steps": 2}

    def interrupt(event):
        if event.stage == "writer" and event.done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(settings, steps=4, checkpoint=tmp_path / "run", progress=interrupt)
    torch.rand(3)
    train(settings, steps=4, checkpoint=tmp_path / "run", resume=True).save(tmp_path / "resumed")
    train(settings, steps=4).save(tmp_path / "straight")
    assert folder.read(tmp_path / "resumed")[1].name == folder.read(tmp_path / "straight")[1].name


def test_a_cpu_scales_down_what_was_not_chosen_and_the_card_says_so(little, tmp_path):
    chosen = {name: little[name] for name in ("backbone", "encoder", "precision")}
    long = "The pump " + "and the valve " * 30 + "leaked. " + "We oiled the crane. " * 20
    documents = [*tiny.reports(12), long]
    trained = train(chosen | {"planner_width": 16, "max_sentences": 8}, documents=documents, valid=["It rained."])
    trained.save(tmp_path)
    settings, card = trained.preset.settings, (tmp_path / "README.md").read_text()
    assert (settings.planner_width, settings.max_sentences, settings.planner_components) == (16, 8, 6)
    full = LadidaSettings(preset="ladida-cv", **chosen, planner_width=16, max_sentences=8)
    changed = {name: value for name, value in vars(settings).items() if value != getattr(full, name)}
    assert {"planner_depth", "tune", "warm_start", "context_tokens"} < set(changed)
    assert all(f"{name}={value}, not {getattr(full, name)}" in card for name, value in changed.items())
    assert "1 documents have more than max_sentences=8" in card
    assert "used in pieces" in card
    assert all(1 <= len(document.units) <= 8 for document in trained.generate(3, seed=0))


def test_an_untrained_context_only_model_stays_within_the_training_documents_sizes(little):
    model = train(little | {"writer_learning_rate": 0}, "ladida-c")
    tokens, fewest = model.preset.limits.tolist()
    for document in model.generate(4, seed=0):
        assert 4 == fewest <= len(document.units) <= 8
        assert max(len(unit.text.split()) for unit in document.units) <= tokens < 20


def test_windows_lose_nothing():
    rng = np.random.default_rng(0)
    for size, most in rng.integers(1, 40, (30, 2)).tolist():
        document = parse(" ".join(f"Pump {at} leaked." for at in range(size)))
        parts = windows(document, most)
        assert "".join(map(str, parts)) == str(document)
        assert len(parts) == -(-size // most)
        assert all(0 < len(part.units) <= most for part in parts)


def test_a_size_that_cannot_fit_is_refused_with_one_that_does(little, monkeypatch):
    monkeypatch.setattr(hardware, "memory", lambda device: 40 << 20)
    settings = little | {"planner_width": 4096, "diffusion_steps": 2}
    with pytest.raises(LadidaError, match=r"needs about \d.* It would fit with .*planner_width=") as refusal:
        train(settings)
    remedy = dict(part.strip(" .").split("=") for part in str(refusal.value).split("--set")[1:])
    assert train(settings | remedy, steps=1).preset.settings.planner_width == int(remedy["planner_width"]) < 4096


def test_bad_input_is_named(models, little, tmp_path):
    with pytest.raises(LadidaError, match=r"--mode v: this ladida-cv model was not trained for it"):
        models["cv"].generate(mode="v")
    with pytest.raises(LadidaError, match="An empty document"):
        models["cv"].encode("")
    broken = shutil.copytree(little["backbone"], tmp_path / "broken")
    (broken / "config.json").write_text("{}")
    with pytest.raises(LadidaError, match="broken: cannot be used as a language model"):
        train(little | {"backbone": broken})


def test_a_plain_encoder_is_pooled_as_asked(tiny_encoder):
    tokens = transformers.AutoTokenizer.from_pretrained(tiny_encoder)("The pump leaked.", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(tiny_encoder)(**tokens)[0][0].detach()
    for pooling, expected in {"cls": states[0], "mean": states.mean(0), "max": states.amax(0)}.items():
        found = Encoder(fetch(tiny_encoder), CPU, pooling=pooling).embed(["The pump leaked."])
        assert np.allclose(found[0], expected, atol=1e-5)


@pytest.mark.parametrize(("name", "most"), [("rocstories", 5), ("wikisection", 64), ("arxiv", 256)])
def test_the_papers_configurations_suit_all_three_presets(name, most):
    changes = read_settings(Path(__file__).parents[2] / "configs" / f"ladida-{name}.toml")
    assert {settings_for(changes | {"preset": f"ladida-{m}"}).max_sentences for m in ("cv", "v", "c")} == {most}
