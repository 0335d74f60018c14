import pytest
import torch
import torch.nn.functional as F

from ladida.writers.matrices import Matrix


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
