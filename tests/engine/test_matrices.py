import pytest
import tiny
import torch
import torch.nn.functional as F

from ladida import Ladida
from ladida.documents.markdown import parse
from ladida.engine import int8, matrices
from ladida.engine.matrices import Matrix, packs
from ladida.systems.preset import perplexity


@pytest.mark.parametrize("rows", [0, 3, 300])
@pytest.mark.parametrize("transposed", [False, True])
def test_every_path_gives_torchs_product_and_gradient(rows, transposed):
    torch.manual_seed(0)
    weight, bias = torch.randn(24, 40).T if transposed else torch.randn(40, 24), torch.randn(40)
    x, upstream = torch.randn(2, rows, 24, requires_grad=True), torch.randn(2, rows, 40)
    found, expected = Matrix(weight, bias)(x), F.linear(x, weight, bias)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, upstream) for y in (found, expected)))
    with torch.inference_mode():
        torch.testing.assert_close(Matrix(weight, bias)(x.detach()), expected)


needs_x86 = pytest.mark.skipif(not packs(), reason="int8 needs an x86 processor")


@needs_x86
def test_int8_keeps_small_channels_beside_a_huge_one_and_rows_apart():
    torch.manual_seed(0)
    weight, bias, inputs = torch.randn(40, 64), torch.randn(40), torch.randn(50, 64)
    inputs[:, 3] += 300
    matrix, x = Matrix(weight, bias, typical=inputs[:30]), inputs[30:]
    with torch.inference_mode():
        found, alone = matrix(x), matrix(x[:1])
        beside_a_giant = matrix(torch.stack([x[0], 1000 * x[1]]))
    error = (found - F.linear(x, weight, bias)).std() / found.std(0).mean()
    assert 0.001 < error < 0.03
    torch.testing.assert_close(alone[0], found[0])
    torch.testing.assert_close(beside_a_giant[0], found[0])


@needs_x86
def test_int8_gradients_keep_the_many_small_numbers_of_a_softmax():
    torch.manual_seed(0)
    weight, x = torch.randn(4000, 16), torch.randn(40, 16, requires_grad=True)
    weight[:, 0] = 1
    upstream = torch.full((40, 4000), 0.001).index_fill(1, torch.tensor([7]), -1)
    (found,) = torch.autograd.grad(Matrix(weight, typical=x.detach())(x), x, upstream)
    assert found[:, 0].tolist() == pytest.approx([3.0] * 40, abs=0.5)  # rounding to the nearest would give -1
    assert (found - upstream @ weight).abs().mean() < 0.3


@needs_x86
@pytest.mark.parametrize(("wide", "most_kl", "rounds"), [(1, 1.0, True), (1, -1.0, False), (1 << 20, 1.0, False)])
def test_auto_rounds_only_a_wide_model_that_bears_it(model_folder, monkeypatch, wide, most_kl, rounds):
    monkeypatch.setattr("ladida.core.hardware._processor_gains", lambda: False)
    monkeypatch.setattr("ladida.systems.adapters.backbone.WIDE", wide)
    monkeypatch.setattr("ladida.systems.adapters.backbone.MOST_INT8_KL", most_kl)
    real = [parse(text) for text in tiny.reports(2)]
    auto, exact = (Ladida.load(model_folder, device="cpu", settings={"precision": p}) for p in ("auto", "float32"))
    assert (perplexity(auto.preset.score(real)) != perplexity(exact.preset.score(real))) == rounds


@needs_x86
@pytest.mark.parametrize(("amx", "most_kl", "rounds"), [(False, 1.0, True), (False, -1.0, False), (True, 1.0, False)])
def test_auto_prefers_int8_to_bfloat16_without_amx_and_falls_back(model_folder, monkeypatch, amx, most_kl, rounds):
    monkeypatch.setattr("ladida.core.hardware._processor_gains", lambda: True)
    monkeypatch.setattr("torch.cpu._is_amx_tile_supported", lambda: amx)
    monkeypatch.setattr("ladida.systems.adapters.backbone.WIDE", 1)
    monkeypatch.setattr("ladida.systems.adapters.backbone.MOST_INT8_KL", most_kl)
    preset = Ladida.load(model_folder, device="cpu").preset
    kinds = {(m.weight.dtype, m.typical is not None) for m in preset.backbone.blocks.modules() if isinstance(m, Matrix)}
    assert kinds == {(torch.float32 if rounds else torch.bfloat16, rounds)}
    assert preset.space.dtype == torch.bfloat16


@needs_x86
def test_a_model_writes_in_int8_at_nearly_its_own_perplexity(model, model_folder):
    rounded, real = (
        Ladida.load(model_folder, device="cpu", settings={"precision": "int8"}),
        [parse(text) for text in tiny.reports(8)],
    )
    exact, near = (perplexity(m.preset.score(real)) for m in (model, rounded))
    assert near != exact
    assert near == pytest.approx(exact, rel=0.02)
    assert str(rounded.generate(prompt="Zqx failed.", seed=0)[0]).startswith("Zqx failed.")


@needs_x86
@pytest.mark.parametrize("rows", [1, 7, 300])
def test_the_largest_int8_products_do_not_overflow(rows):
    found = int8.Rounded(torch.ones(40, 768))(torch.ones(rows, 768))
    torch.testing.assert_close(found, torch.full((rows, 40), 768.0), rtol=0.01, atol=0)


@pytest.mark.parametrize(
    "missing", ["_is_vnni_supported", "_is_avx512_bf16_supported", "_is_amx_tile_supported", "ops"]
)
def test_a_fast_path_that_torch_has_dropped_is_only_slower(model, model_folder, monkeypatch, missing):
    monkeypatch.setattr("ladida.systems.adapters.backbone.WIDE", 1)
    if missing == "ops":
        monkeypatch.setattr(torch.ops, "mkldnn", object())
        monkeypatch.setattr(torch.ops, "quantized", object())
    else:
        monkeypatch.delattr(torch.cpu, missing)
    for module, name in ((matrices, "packs"), (int8, "available")):
        monkeypatch.setattr(module, name, getattr(module, name).__wrapped__)
    real = [parse(text) for text in tiny.reports(2)]
    found = perplexity(Ladida.load(model_folder, device="cpu").preset.score(real))
    monkeypatch.undo()
    assert found == pytest.approx(perplexity(model.preset.score(real)), rel=0.05)


@needs_x86
@pytest.mark.parametrize("rows", [1, 7, 150])
def test_an_int8_product_and_its_gradient_are_near_the_exact_ones_despite_huge_channels(rows):
    torch.manual_seed(rows)
    weight, bias = torch.randn(900, 192) * torch.rand(900, 1), torch.randn(900)
    x, typical = (torch.randn(1, count, 192) + 3 for count in (rows, 40))
    x[..., 5], typical[..., 5] = x[..., 5] * 20, typical[..., 5] * 20
    product, gradient = int8.Product(weight.bfloat16(), bias, typical[0]), torch.randn(1, rows, 900)
    first = product.forward(x)
    with torch.inference_mode():
        torch.testing.assert_close(product.forward(x.transpose(0, 1)), first.transpose(0, 1), atol=1e-3, rtol=1e-4)
    for found, exact in ((first, x @ weight.T + bias), (product.backward(gradient), gradient @ weight)):
        assert found.shape == exact.shape
        assert 0 < (found - exact).norm() / exact.norm() < 0.04
