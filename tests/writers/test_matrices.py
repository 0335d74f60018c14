import pytest
import tiny
import torch
import torch.nn.functional as F

from ladida import Ladida
from ladida.documents.markdown import parse
from ladida.presets.preset import perplexity
from ladida.writers.matrices import PACKS, Matrix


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


needs_x86 = pytest.mark.skipif(not PACKS, reason="int8 needs oneDNN on x86")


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
    torch.testing.assert_close(matrix(x), F.linear(x, weight, bias), atol=1e-3, rtol=1e-4)  # training is exact


@needs_x86
def test_a_model_writes_in_int8_at_nearly_its_own_perplexity(model, model_folder):
    rounded, real = (
        Ladida.load(model_folder, device="cpu", settings={"precision": "int8"}),
        [parse(text) for text in tiny.reports(8)],
    )
    with torch.inference_mode():
        exact, near = (perplexity(m._preset.score(real)) for m in (model, rounded))
    assert near != exact
    assert near == pytest.approx(exact, rel=0.02)
    assert str(rounded.generate(prompt="Zqx failed.", seed=0)[0]).startswith("Zqx failed.")
