import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import tiny

import ladida
from ladida import Ladida, LadidaError
from ladida.documents.markdown import parse
from ladida.storage import folder
from ladida.systems.adapters.settings import AdapterSettings
from ladida.systems.preset import excerpts


def test_the_public_names():
    names = ["Document", "Draft", "Event", "Ladida", "LadidaError", "Plan", "Preset", "RemoteWriter", "Request"]
    assert [getattr(ladida, name).__name__ for name in ladida.__all__] == [*names, "Slot", "Unit", "register"]


def test_documents_follow_the_corpus_and_the_seed(model):
    documents = model.generate(10, seed=1)
    assert all(document.headings == ("Cause", "Fix") for document in documents)
    assert len({str(document) for document in documents}) == len({document.id for document in documents}) == 10
    assert model.generate(3, seed=1) == documents[:3]
    assert str(model.generate(seed=2)[0]) != str(documents[0])


def test_plans_written_under_one_seed_each_get_their_own_id_and_words(model):
    documents = model.write([model.plan(seed=1)] * 3, seed=5)
    assert [document.id for document in documents] == ["5-000000", "5-000001", "5-000002"]
    assert len({str(document) for document in documents}) == 3


def test_a_local_backbone_may_move(model, model_folder, tiny_backbone, tmp_path):
    settings = {"backbone": shutil.copytree(tiny_backbone, tmp_path / "moved"), "precision": "float32"}
    assert Ladida.load(model_folder, settings=settings).generate(seed=1) == model.generate(seed=1)


def test_flat_learns_the_headings_and_when_to_stop(flat):
    assert sum(document.headings == ("Cause", "Fix") for document in flat.generate(20, seed=1, temperature=0.3)) >= 8


def test_a_saved_model_writes_what_it_wrote_before(small, tmp_path):
    trained = Ladida.train([{"text": text} for text in tiny.reports(20)], steps=3, settings=small)
    trained.save(tmp_path / "model")
    loaded = Ladida.load(tmp_path / "model", settings={"precision": "float32"})
    assert loaded.generate(3, seed=1) == trained.generate(3, seed=1)
    assert np.array_equal(loaded.encode("It leaked.").vectors, trained.encode("It leaked.").vectors)


def test_a_folder_names_its_models_and_holds_no_text_but_recurring_headings(small, tmp_path):
    texts = [f"# Zebra{at % 5}x{at // 20}\n\n{text}" for at, text in enumerate(tiny.reports(40))]
    model = Ladida.train(texts, steps=2, settings=small)
    model.save(tmp_path)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".md", ".safetensors"]
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(word.encode() in stored for word in ["Zebra", *tiny.FAULTS])
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["format"], config["backbone"], config["symbols"]) == (
        2,
        small["backbone"],
        {"headings": ["Cause", "Fix"], "labels": {}, "marks": [""]},
    )
    assert config["revisions"]["backbone"] in (tmp_path / "README.md").read_text()
    assert not any("backbone" in name for name in safetensors.torch.load_file(tmp_path / config["weights"]))
    title = model.generate(seed=0)[0].units[0]
    assert (title.kind, title.depth, title.text[:2]) == ("heading", 1, "# ")


def test_a_plan_from_another_space_is_refused_by_name(model, flat):
    with pytest.raises(LadidaError, match=r"has no vectors, but this model reads those of .*encoder"):
        model.write(flat.plan())
    with pytest.raises(LadidaError, match="reads none"):
        flat.write(model.plan())
    with pytest.raises(LadidaError, match="empty document"):
        model.encode(" ")


def test_saving_replaces_a_model_only_when_asked_and_other_files_never(model, flat, model_folder, tmp_path):
    target = shutil.copytree(model_folder, tmp_path / "model")
    (target / "notes.txt").write_text("mine")
    with pytest.raises(LadidaError, match="already holds a model"):
        flat.save(target)
    flat.save(target, overwrite=True)
    assert Ladida.load(target).plan().kind == "none"
    assert len(list(target.glob("*.safetensors"))) == 1
    assert (target / "notes.txt").read_text() == "mine"
    with pytest.raises(LadidaError, match="other files"):
        model.save(tmp_path, overwrite=True)


def test_a_failed_save_leaves_the_earlier_model_whole(model, flat, model_folder, tmp_path, monkeypatch):
    target = shutil.copytree(model_folder, tmp_path / "model")

    def full_disk(*given, **options):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(LadidaError, match="No space left"):
        patch.setattr("pathlib.Path.write_text", full_disk)
        flat.save(target, overwrite=True)
    assert Ladida.load(target, settings={"precision": "float32"}).generate(seed=1) == model.generate(seed=1)


def edit(**changes):
    def apply(path):
        config = json.loads((path / "config.json").read_text()) | changes
        (path / "config.json").write_text(json.dumps({k: v for k, v in config.items() if v is not None}))

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit(format=3), "newer than this Ladida"),
        (edit(format="one"), "damaged"),
        (edit(format=None), "not a Ladida model"),
        (edit(settings=None), "'settings' is missing"),
        (edit(settings={"preset": "future"}), "newer Ladida"),
        (edit(symbols=None), "damaged"),
        (edit(symbols={"headings": []}), "damaged"),
        (edit(weights="../elsewhere.safetensors"), "names no weights"),
        (lambda path: (path / "config.json").write_text("{"), "damaged"),
        (lambda path: (path / "config.json").unlink(), "has no config.json"),
        (lambda path: next(path.glob("*.safetensors")).write_bytes(b"cut"), "truncated or changed"),
        (lambda path: next(path.glob("*.safetensors")).unlink(), "damaged"),
        (shutil.rmtree, "no such model"),
    ],
)
def test_a_damaged_or_newer_folder_is_named(model_folder, tmp_path, damage, message):
    damage(path := shutil.copytree(model_folder, tmp_path / "model"))
    with pytest.raises(LadidaError, match=message) as raised:
        Ladida.load(path)
    assert str(raised.value).startswith(str(path))


def test_a_hub_id_is_loaded_from_its_download(model_folder, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: asked.append(name) or model_folder)
    assert Ladida.load("someone/reports").plan().kind == "vectors"
    assert asked == ["someone/reports"]


def test_the_starter_is_small_whole_and_credited():
    config, _ = folder.read(folder.STARTER)
    assert AdapterSettings().updated(config["settings"]).backbone == AdapterSettings().backbone
    assert config["symbols"]["headings"] == ["Abstract", "Demographics", "Geography", "History"]
    assert sum(path.stat().st_size for path in folder.STARTER.iterdir()) <= 15e6
    assert "CC BY-SA" in (folder.STARTER / "NOTICE.md").read_text()


def test_the_large_starter_is_small_and_credited():
    assert sum(path.stat().st_size for path in folder.NAMED["starter-large"].iterdir()) <= 15e6
    assert "CC BY-SA" in (folder.NAMED["starter-large"] / "NOTICE.md").read_text()


def test_the_excerpts_for_a_card_keep_their_labels_and_prompts():
    (part,) = excerpts([parse("It ran. It sat. It fell.", label="fire", prompt="Why?")], 8)
    assert (len(part.units), part.label, part.prompt) == (2, "fire", "Why?")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"span_tokens": 8}, (0.8, 0.62)),
        ({"span_tokens": 192}, (0.65, 0.55)),
        ({"span_tokens": 192, "trust": 0.8}, (0.8, 0.55)),
    ],
)
def test_short_documents_lower_the_trust_and_temperature_that_were_not_chosen(small, tmp_path, given, expected):
    Ladida.train(tiny.reports(12), steps=1, settings=small | given).save(tmp_path / "model")
    sampling = Ladida.load(tmp_path / "model").preset.sampling()
    assert (sampling.trust, sampling.temperature) == expected
    assert ("fit in one span" in (tmp_path / "model/README.md").read_text()) == (given["span_tokens"] == 192)


def test_plans_outlive_a_move_of_the_encoder(model, model_folder, tiny_encoder, tmp_path):
    moved = Ladida.load(
        model_folder, settings={"encoder": shutil.copytree(tiny_encoder, tmp_path / "e"), "precision": "float32"}
    )
    plan = model.plan(seed=0)
    assert moved.plan(seed=0).space != plan.space
    assert moved.write(plan) == model.write(plan)
