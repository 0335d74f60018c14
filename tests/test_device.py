"""What must hold on any device. `pytest -n0 tests/test_device.py --device cuda` checks a GPU, with no network."""

import numpy as np
import pytest
import tiny
import torch

from ladida import Draft, Ladida
from ladida.core.hardware import choose_device
from ladida.documents.markdown import parse


@pytest.fixture(scope="module")
def device(request):
    return request.config.getoption("device")


@pytest.fixture(scope="module", params=["default", "flat", "facts"])
def trained(request, device, small, facts_settings, tmp_path_factory):
    """On the CPU, the other tests have such a model already."""
    if device == "cpu":
        return request.getfixturevalue({"default": "model"}.get(request.param, request.param) + "_folder")
    settings = (facts_settings if request.param == "facts" else small) | {"precision": "auto"}
    model = Ladida.train(tiny.named_reports(120), steps=150, preset=request.param, settings=settings, device=device)
    model.save(folder := tmp_path_factory.mktemp(request.param))
    return folder


def loss(model, texts):
    return np.concatenate([unit for units in model.preset.score(list(map(parse, texts))) for unit in units]).mean()


def test_it_has_learnt_and_scores_as_the_cpu_does_in_float32(trained, device):
    texts, model = tiny.reports(6, seed=9), Ladida.load(trained, device=device)
    exact = Ladida.load(trained, device="cpu", settings={"precision": "float32"})
    assert model.preset.device.type == device.partition(":")[0]
    assert loss(model, texts) == pytest.approx(loss(exact, texts), rel=0.05)
    assert loss(model, texts) < 0.8 * loss(model, [" ".join(text.replace("#", "").split()[::-1]) for text in texts])


def test_it_writes_the_corpus_shape_and_the_same_text_again(trained, device):
    model = Ladida.load(trained, device=device)
    documents = model.generate(6, seed=1)
    assert sum(document.headings == ("Cause", "Fix") for document in documents) >= 3
    assert model.generate(6, seed=1) == documents


def test_a_reroll_leaves_the_other_sentences(trained, device, tmp_path):
    if (model := Ladida.load(trained, device=device)).preset.settings.preset == "flat":
        pytest.skip("it has no plan to redraw from")
    (path := tmp_path / "report.md").write_text(text := tiny.reports(1)[0])
    Draft(path, model).reroll(2, seed=0)
    assert parse(path.read_text()).units[2:] == parse(text).units[2:]


def test_cuda_does_without_cudnns_attention(monkeypatch, request):
    before = torch.backends.cuda.cudnn_sdp_enabled()
    request.addfinalizer(lambda: torch.backends.cuda.enable_cudnn_sdp(before))
    torch.backends.cuda.enable_cudnn_sdp(True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    choose_device("cpu")
    assert torch.backends.cuda.cudnn_sdp_enabled()
    choose_device("auto")
    assert not torch.backends.cuda.cudnn_sdp_enabled()
