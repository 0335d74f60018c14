import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch

from ladida import Ladida
from ladida.cli import run
from ladida.engine.compiled import linear, network, prepared, products
from ladida.engine.lora import LoraModel
from ladida.engine.pretrained import fetch
from ladida.engine.sampling import Sampling
from ladida.systems.facts import decoding

pytestmark = pytest.mark.skipif(products.NAME is None, reason="the kernels do not know this processor")


def opened(path, precision="auto"):
    model = LoraModel(fetch(path), torch.device("cpu"), precision, 256, 4, 0.5)
    for name, weight in model.lora.named_parameters():
        weight.data.normal_(0, 0.05, generator=torch.Generator().manual_seed(len(name)))
    return model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.wide_llama(tmp_path_factory.mktemp("wide"))


@pytest.fixture(scope="module")
def model(folder):
    return opened(folder)


def tokens(count, seed=0):
    return np.random.default_rng(seed).integers(1, 400, count).tolist()


def whole(model, known):
    return model.compiled().read([(model.compiled().text(1), known, len(known))])


def error(found, exact):
    return ((found - exact).norm(dim=1) / exact.norm(dim=1)).max().item()


@pytest.mark.parametrize(("kept_heads", "tied"), [(4, True), (2, False), (1, True)])
def test_it_equals_float32_within_rounding(tmp_path, kept_heads, tied):
    path, known = tiny.wide_llama(tmp_path, kept_heads, tied), tokens(200)
    fast, plain = opened(path), opened(path, "float32")
    assert (fast.compiles, plain.compiles) == (True, False)
    with torch.no_grad():
        exact = plain.outputs(plain.embed(torch.tensor([known])))[0]
        assert error(whole(fast, known), exact) < 0.12
        for weight in fast.lora.parameters():
            weight.zero_()
    assert error(whole(fast, known), exact) > 0.3  # so LoRA was in it, and has been taken out


@pytest.mark.parametrize("seed", range(6))
def test_logits_are_exactly_the_same_in_any_batch_order_and_threads(model, seed, monkeypatch):
    rng, compiled = np.random.default_rng(seed), model.compiled()
    knowns = [tokens(int(rng.integers(1, 150)), seed + at) for at in range(int(rng.integers(1, 16)))]
    exact, texts = [whole(model, known) for known in knowns], [compiled.text(1) for _ in knowns]
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1 + seed % 3)
    for _ in range(8):
        stops = [int(rng.integers(len(known))) + 1 for known in knowns]
        for text in texts:
            compiled.read([(text, tokens(3), 0)])
        found = compiled.read([(t, t.rewind(k[:stop]), 1) for t, k, stop in zip(texts, knowns, stops, strict=True)])
        assert torch.equal(found, torch.stack([own[stop - 1] for own, stop in zip(exact, stops, strict=True)]))


def test_it_reads_nothing_that_it_has_not_written(model, monkeypatch):
    exact, aligned = whole(model, tokens(70)), network.aligned

    def soiled(size):
        room = aligned(size)
        room[:] = 255  # as floats, not a number
        return room

    monkeypatch.setattr(network, "aligned", soiled)
    assert torch.equal(whole(model, tokens(70)), exact)


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """The cache's folder of weights, which here keeps those of any size."""
    monkeypatch.setattr(prepared, "LEAST_BYTES", 0)
    monkeypatch.setenv("LADIDA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "weights-1"


def test_cached_weights_are_not_rounded_again_and_give_the_same_logits(folder, model, kept, monkeypatch):
    exact = whole(opened(folder), tokens(30))
    monkeypatch.setattr(network, "pack", None)
    assert torch.equal(whole(opened(folder), tokens(30)), exact)
    assert run(["cache", "--clear"]) == 0
    assert not list(kept.iterdir())


def test_other_weights_never_get_a_cached_file_and_few_files_stay(folder, kept, tmp_path):
    model, logits = opened(folder), [whole(opened(tiny.wide_llama(tmp_path / "other", tied=False)), tokens(9))]
    for weight in list(model.lora.parameters())[:5]:
        weight.data += 0.1
        logits.append(whole(model, tokens(9)))
    assert len({found.numpy().tobytes() for found in logits}) == 6
    assert len(list(kept.iterdir())) == prepared.MOST_FILES


def test_a_cut_file_or_a_cache_that_cannot_be_written_changes_nothing(folder, kept, monkeypatch):
    exact, (path,) = whole(opened(folder), tokens(30)), kept.iterdir()
    path.write_bytes((saved := path.read_bytes())[:-1])
    assert torch.equal(whole(opened(folder), tokens(30)), exact)
    assert path.read_bytes() == saved
    monkeypatch.setenv("LADIDA_CACHE", str(path))
    assert torch.equal(whole(opened(folder), tokens(30)), exact)


def test_a_shared_beginning_is_read_only_where_it_is_new(model, monkeypatch):
    compiled, first, second = model.compiled(), tokens(150), tokens(100) + tokens(20, 1)
    exact, texts, counts, read = whole(model, [*second, 7])[-1], [compiled.text(1), compiled.text(1)], [], compiled.read
    compiled.begin(texts, first)
    monkeypatch.setattr(network.Network, "read", lambda _, some: counts.append(len(some[0][1])) or read(some))
    compiled.begin(texts, second)
    assert counts == [20]
    assert torch.equal(read([(text, [7], 1) for text in texts]), torch.stack([exact, exact]))


def test_torchs_default_type_does_not_reach_the_kernels(model):
    exact = whole(model, tokens(9))
    torch.set_default_dtype(torch.bfloat16)
    try:
        assert torch.equal(whole(model, tokens(9)), exact)
    finally:
        torch.set_default_dtype(torch.float32)


def test_it_refuses_to_read_past_its_context(model):
    with pytest.raises(ValueError, match="257 tokens do not fit"):
        whole(model, tokens(257))


def test_other_shapes_of_model_go_through_transformers(tmp_path):
    assert not opened(tiny.backbone(tmp_path, "llama")).compiles


class Free(decoding.TokenRow):
    """It takes back two tokens now and then."""

    def __init__(self, prefix, length, seed):
        super().__init__(list(prefix), np.random.default_rng(seed))
        self.expected_more, self.written = length, []

    expected = property(lambda self: self.expected_more)

    def adjust(self, logits):
        logits[4:] -= 8  # with few likely tokens, guesses often hold

    def push(self, token):
        self.expected_more -= 1
        self.written.append(token)
        self.withdraw(2) if self.expected_more % 11 == 5 and len(self.written) > 3 else self.tokens.append(token)


def written(model, lengths, memory_mb=64):
    rows = [Free(tokens(40, at // 3), length, at) for at, length in enumerate(lengths)]
    decoding.decode(model, rows, Sampling(1, 0.95), memory_mb)
    return [row.written for row in rows]


def counting_passes(monkeypatch):
    sizes, read = [], network.Network.read
    monkeypatch.setattr(network.Network, "read", lambda self, some: sizes.append(len(some)) or read(self, some))
    return sizes


def test_guessing_ahead_saves_passes_and_changes_no_token(model, monkeypatch):
    passes = counting_passes(monkeypatch)
    guessed, fewer = written(model, [400]), len(passes)
    monkeypatch.setattr(decoding, "GUESSED", 0)
    assert written(model, [400]) == guessed
    assert fewer < 0.9 * (len(passes) - fewer)


def test_a_row_that_ends_is_replaced_at_once_and_no_text_changes(model, monkeypatch):
    lengths, passes = [120, *[20] * 12], counting_passes(monkeypatch)
    together = written(model, lengths)
    monkeypatch.setattr(decoding.CompiledDecoder, "most_rows", 3)
    passes.clear()
    assert written(model, lengths) == together
    assert passes.count(3) == 120


def test_a_trained_model_writes_its_corpus_shape_through_the_kernels(folder, facts_settings, monkeypatch):
    settings = facts_settings | {"backbone": folder, "precision": "auto"}
    trained = Ladida.train(tiny.named_reports(60), steps=40, size="small", settings=settings, device="cpu")
    passes = counting_passes(monkeypatch)
    documents = trained.generate(3, seed=1)
    assert passes
    assert {document.headings for document in documents} == {("Cause", "Fix")}
    assert trained.write(trained.plan(seed=1, index=2)) == documents[2]


@pytest.mark.skipif(platform.machine() != "x86_64" or products.NAME == "avx2", reason="there is no lesser processor")
def test_the_kernels_of_a_processor_without_vnni(tmp_path):
    lesser = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-n0", "-q", __file__, "-k", "within_rounding or any_batch"]
    done = subprocess.run(command, env=os.environ | lesser, capture_output=True, text=True, check=False)
    assert "21 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("seed", range(4))
def test_no_sum_overflows_within_rounding_where_inputs_and_weights_agree(seed):
    """Such products are the largest, above all where one channel is huge, which the rotation makes flat."""
    torch.manual_seed(seed)
    weight = torch.randn(128, 64) * (1 + 1000 * (seed % 2) * torch.eye(64).repeat(2, 1))
    for x in (weight, -weight):
        found = linear.Linear(weight, None, lambda: weight)(x)
        torch.testing.assert_close(found.diagonal(), (x * weight).sum(1), atol=0, rtol=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_a_linear_layer_and_its_gradients_equal_float32_within_rounding(seed, monkeypatch):
    torch.manual_seed(seed)
    rows, inputs, outputs = [1, 7, 97, 300][seed % 4], *(64 * int(size) for size in torch.randint(1, 6, (2,)))
    weight, bias, gradient = torch.randn(outputs, inputs), torch.randn(outputs), torch.randn(1, rows, outputs)
    x, up, down = (torch.randn(shape, requires_grad=True) for shape in [(1, rows, inputs), (outputs, 2), (2, inputs)])
    x.data[..., 5] *= 300
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1 + seed % 3)
    monkeypatch.setattr(linear, "SHARED_WORK", 0)
    found = linear.Linear(weight, bias, lambda: weight)(x, up / 9, down)
    exact = x @ (weight + up / 9 @ down).T + bias
    assert error(found[0], exact[0]) < 0.06
    for ours, theirs in zip(*(torch.autograd.grad(y, (x, up, down), gradient) for y in (found, exact)), strict=True):
        assert (ours - theirs).norm() < 0.02 * theirs.norm()
