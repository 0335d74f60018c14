import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import tiny
import torch
import transformers

from ladida import Ladida, LadidaError
from ladida.core.settings import read_settings
from ladida.documents.markdown import parse
from ladida.engine.pretrained import Pretrained
from ladida.model import recipe
from ladida.papers.time_control.preset import TimeControl
from ladida.papers.tuned.decoding import decode
from ladida.papers.tuned.network import shape_of
from ladida.papers.tuned.preset import footprint
from ladida.papers.tuned.text import read
from ladida.papers.tuned.writer import even_windows
from ladida.presets import settings_for

PRESETS, REPORTS = ["gpt2", "opt-lora", "time-control"], tiny.reports(10)
EXACT = {"precision": "float32"}


@pytest.fixture(scope="module")
def asked(tiny_backbone, tmp_path_factory):
    """Each preset's arguments for `Ladida.train`."""
    opt = tiny.backbone(tmp_path_factory.mktemp("opt"), "opt")
    # LoRA cannot change the output layer, so it must be wide enough to be sure, with an end row that is not zero.
    config = transformers.AutoConfig.from_pretrained(opt, init_std=0.15, pad_token_id=1)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(opt)
    common = {"backbone": tiny_backbone, "writer_learning_rate": 0.01, "batch_tokens": 256, **EXACT}
    own = {"opt-lora": {"backbone": opt, "writer_learning_rate": 0.005, "lora_rank": 32, "lora_alpha": 64}}
    return {name: {"preset": name, "device": "cpu", "settings": common | own.get(name, {})} for name in PRESETS}


@pytest.fixture(scope="module")
def folders(asked, tmp_path_factory):
    """Validation would stop a model short of overfitting, so here it is on the training documents."""
    real, saved = recipe.split, {name: tmp_path_factory.mktemp(name) for name in PRESETS}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe, "split", lambda *given: replace(sides := real(*given), valid=sides.train))
        for name, folder in saved.items():
            Ladida.train(REPORTS[:8], valid=REPORTS[8:], steps=120 if name == "gpt2" else 260, **asked[name]).save(
                folder
            )
    return saved


@pytest.fixture(scope="module")
def models(folders):
    return {name: Ladida.load(folder, settings=EXACT) for name, folder in folders.items()}


def stored(folder):
    return safetensors.torch.load_file(next(folder.glob("*.safetensors")))


@pytest.mark.parametrize("preset", ["gpt2", "opt-lora"])
def test_a_tiny_language_model_overfits_and_ends_its_documents(models, preset):
    assert models[preset].figures["perplexity"] < 1.2
    texts = [str(document) for document in models[preset].generate(16, seed=0, temperature=0.7)]
    assert sum(text in REPORTS for text in texts) >= 12
    assert len(set(texts)) >= 4


def test_a_tiny_time_control_writes_documents_back_from_their_plans(models):
    model = models["time-control"]
    plans = [model.encode(report) for report in REPORTS[:8]]
    assert [plan.vectors.shape for plan in plans] == [(len(parse(report).units), 16) for report in REPORTS[:8]]
    assert sum(str(d) == report for d, report in zip(model.write(plans, temperature=0), REPORTS, strict=False)) >= 7
    assert model.figures["perplexity with its own vectors"] < 1.1 < model.figures["perplexity with shuffled vectors"]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_loaded_model_scores_as_the_trained_one_and_writes_a_document_alone_as_in_a_batch(models, preset):
    model = models[preset]
    assert model.write(model.plan(seed=3, index=2)) == model.generate(4, seed=3)[2]
    held = recipe.split([parse(text) for text in REPORTS[:8]], [parse(text) for text in REPORTS[8:]], 0).train
    assert model.preset.figures(held) == pytest.approx(model.figures, rel=1e-4)
    document = parse(REPORTS[0])
    assert len(model.preset.score([document])[0]) == len(document.units)


def test_folders_keep_tied_weights_once_and_of_lora_nothing_else(folders, models):
    network = models["gpt2"].preset.network.model
    assert network.lm_head.weight is network.transformer.wte.weight
    weights = stored(folders["gpt2"])
    assert torch.equal(weights["writer.learned.transformer:wte:weight"], network.lm_head.weight.cpu())
    assert sum(x.numel() for name, x in weights.items() if name != "lengths") == network.num_parameters()
    assert {name for name in stored(folders["opt-lora"]) if ":lora_" not in name} == {"lengths"}


def test_the_card_states_each_departure_and_chosen_settings_stay(folders, asked, tmp_path):
    card = (folders["opt-lora"] / "README.md").read_text()
    for words in ("context_tokens=512, not 2048", "context_tokens=128, not 512", "dropout=False", "not opt-1.3b"):
        assert words in card
    assert "batch_tokens=" not in card
    Ladida.train(REPORTS, steps=1, preset="gpt2", settings={**asked["gpt2"]["settings"], "scale": False}).save(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["settings"]["dropout"] is True


@pytest.mark.parametrize(
    ("preset", "stage"), [("opt-lora", "writer"), *(("time-control", s) for s in ("encoder", "writer"))]
)
def test_resumed_training_equals_uninterrupted_training_with_dropout(asked, tmp_path, preset, stage):
    def interrupt(event):
        if event.stage == stage and event.message.startswith("step 2,"):
            raise KeyboardInterrupt

    given = asked[preset] | {"steps": 3, "settings": asked[preset]["settings"] | {"dropout": True}}
    state = torch.get_rng_state()
    with pytest.raises(KeyboardInterrupt):
        Ladida.train(REPORTS, checkpoint=tmp_path / "run", progress=interrupt, **given)
    resumed = Ladida.train(REPORTS, checkpoint=tmp_path / "run", resume=True, **given).preset.state_dict()
    straight = Ladida.train(REPORTS, **given).preset.state_dict()
    assert all(torch.equal(resumed[name], weight) for name, weight in straight.items())
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("preset", PRESETS)
def test_init_goes_on_from_the_tuned_weights_in_the_same_space(folders, models, preset):
    model = Ladida.train(tiny.reports(12, seed=1), steps=1, init=folders[preset], settings={"writer_learning_rate": 0})
    before, after = (m.preset.writer.state_dict() for m in (models[preset], model))
    assert all(torch.equal(after[name].cpu(), weight.cpu()) for name, weight in before.items())
    assert model.plan(seed=0).space == models[preset].plan(seed=0).space


def test_an_untrained_model_ends_and_long_documents_are_counted(asked):
    events, settings = [], asked["gpt2"]["settings"] | {"writer_learning_rate": 0, "context_tokens": 16}
    preset = Ladida.train(REPORTS, steps=1, preset="gpt2", settings=settings, progress=events.append).preset
    assert any("8 documents are longer than 16 tokens" in event.message for event in events)
    sizes = [len(text.tokens) for text in preset.texts([parse(report) for report in REPORTS])]
    (row,) = preset.rows(preset.encode([parse("Any.")]))
    assert min(sizes) - 1 <= row.fewest < row.most <= 1.5 * max(sizes)


def test_forcing_bans_the_end_token_until_the_plan_is_spent(folders, models):
    forced = Ladida.load(folders["time-control"], settings={"forced_tokens": 120, **EXACT})
    plan = forced.plan(seed=0)
    assert plan.lengths.sum() == pytest.approx(120, abs=5)
    (row,) = forced.preset.rows([plan])
    decode(forced.preset.writer, [row], forced.preset.sampling(temperature=0), 64)
    assert row.slots[-1] >= len(plan.vectors) - 1 or len(row.tokens) >= 2 * plan.lengths.sum() - 1
    assert len(row.tokens) > max(models["time-control"].encode(report).lengths.sum() for report in REPORTS)
    own = models["time-control"].encode(REPORTS[0])
    twice = replace(own, layout=own.layout * 2, vectors=np.tile(own.vectors, (2, 1)), lengths=np.tile(own.lengths, 2))
    assert str(models["time-control"].write(twice, temperature=0)) == REPORTS[0]
    assert len(forced.write(twice, temperature=0).units) > len(own.layout)


def test_wrong_plans_and_modes_are_refused_by_name(models):
    control, plain = models["time-control"], models["gpt2"]
    plan = control.plan(seed=0)
    for attempt, message in [
        (lambda: plain.write(plan), "vectors of time-control/16/"),
        (lambda: control.write(plain.plan(seed=0)), "no vectors"),
        (lambda: control.write(replace(plan, space="time-control/8/other")), "time-control/8/other"),
        (lambda: control.write(replace(plan, vectors=plan.vectors[:, :8])), "16 finite numbers"),
        (lambda: control.write(replace(plan, vectors=plan.vectors * np.nan)), "16 finite numbers"),
        (lambda: control.encode(""), "empty document"),
        (lambda: control.generate(mode="v"), "not trained for it"),
        (lambda: plain.generate(mode="cv"), "not trained for it"),
    ]:
        with pytest.raises(LadidaError, match=message):
            attempt()


def test_what_cannot_be_trained_is_refused(asked, monkeypatch):
    with pytest.raises(LadidaError, match="3 or more sentences"):
        Ladida.train([f"The {thing} broke." for thing in tiny.THINGS], steps=1, **asked["time-control"])
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(LadidaError, match=r"ladida\[lora\]"):
        Ladida.train(REPORTS, steps=1, **asked["opt-lora"])
    monkeypatch.setattr("ladida.core.hardware.memory", lambda device: 4_400_000)
    with monkeypatch.context() as patch, pytest.raises(LadidaError, match="would fit with --set batch_tokens=128\\."):
        patch.delattr("ladida.engine.language_model.load_causal")
        Ladida.train(REPORTS, steps=1, **asked["gpt2"])


def test_the_full_size_has_the_papers_dimensions_and_takes_a_step(monkeypatch, tiny_backbone):
    with torch.device("meta"):
        gpt2 = transformers.GPT2LMHeadModel(transformers.GPT2Config())
    gpt2.to_empty(device="cpu").eval().tie_weights()
    noise = 0.02 * torch.randn(3072, generator=torch.Generator().manual_seed(0))
    for weight in gpt2.parameters():  # drawing every weight would take seconds
        weight.data.copy_(noise[: weight.shape[-1]])
    gpt2.lm_head.weight.data[:460, :5] = noise[:2300].view(460, 5)
    monkeypatch.setattr("ladida.engine.language_model.load_causal", lambda *_: (gpt2, tiny.tokenizer()))
    settings = settings_for({"preset": "time-control", "backbone": tiny_backbone, **EXACT})
    preset = TimeControl(settings, {"backbone": None}, torch.device("cpu"), {})
    assert (settings.top_p, preset.network.context, preset.writer.projection.shape) == (0.96, 1024, (768, 16))
    assert sum(weight.numel() for weight in preset.writer.learned.values()) == 124_439_808
    vectors = preset.encoder.vectors(np.ones((1, 768), np.float32))
    windows = even_windows(read(preset.network, parse("Go."), vectors), 1024)
    (before := preset.writer.negative_log_likelihood(windows).sum()).backward()
    torch.optim.SGD(preset.writer.parameters(), 0.01).step()
    assert preset.writer.projection.any()
    assert preset.writer.negative_log_likelihood(windows).sum() < before


def test_opt_at_full_size_fits_one_gpu_only_with_lora(tmp_path):
    sizes = {"hidden_size": 2048, "num_hidden_layers": 24, "num_attention_heads": 32, "ffn_dim": 8192}
    transformers.OPTConfig(**sizes).save_pretrained(tmp_path)
    shape, lora = shape_of(Pretrained("opt", "", tmp_path)), settings_for({"preset": "opt-lora"})
    assert (round(shape.weights / 1e9, 1), shape.reach, lora.context_tokens) == (1.3, 2048, 2048)
    assert footprint(lora, shape, False) < 16 << 30 < footprint(settings_for({"preset": "gpt2"}), shape, False)


def test_only_wikisection_is_forced():
    folder = Path(__file__).parents[2] / "configs"
    found = {p.stem: settings_for(read_settings(p)) for name in PRESETS for p in folder.glob(f"{name}-*.toml")}
    assert len(found) == 9
    assert all(stem.startswith(settings.preset) for stem, settings in found.items())
    assert [stem for stem, s in found.items() if getattr(s, "forced_tokens", 0)] == ["time-control-wikisection"]
