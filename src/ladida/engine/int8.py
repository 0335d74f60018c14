"""Products in 8-bit integers. Each row has its own scale, whatever its batch."""

import warnings
from functools import cache, cached_property

import torch
from torch import Tensor

from ladida.core.hardware import processor_has, works

STEP = 1 / 127  # of an input
TINY = 1e-12
BLOCK = 1 << 17  # weights that are rounded at a time, so that they stay in the processor's cache


@cache
def available() -> bool:
    """torch has deprecated its quantized tensors. Its other int8 kernels take over twice as long on a few rows."""
    return works(
        lambda: (
            "fbgemm" in torch.backends.quantized.supported_engines and Rounded(torch.ones(8, 8))(torch.ones(1, 8)).any()
        )
    )


class Rounded:
    """`weight` [out, in], rounded. It multiplies inputs from -1 to 1."""

    def __init__(self, weight: Tensor) -> None:
        levels = 127 if processor_has("vnni") else 63  # without VNNI, pairs of products are added in 16 bits
        scales, zeros = _largest(weight)[:, 0] / levels, torch.zeros(len(weight), dtype=torch.int64)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            whole = torch.quantize_per_channel(weight.contiguous(), scales, zeros, 0, torch.qint8)
        self.packed = torch.ops.quantized.linear_prepack(whole, None)
        operator = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
        self.multiply = getattr(operator, "_op", operator)  # its Python wrapper is for tracing, and costs time

    def __call__(self, x: Tensor) -> Tensor:
        return self.multiply(x, STEP, 128, self.packed)


def _largest(x: Tensor) -> Tensor:
    if x.numel() <= BLOCK:
        return x.abs().amax(-1, keepdim=True).clamp_(min=TINY)
    return torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_(min=TINY)  # which copies nothing


class Product:
    """`typical` [T, in] are some inputs. A language model's have a few huge channels, which would drown the others.

    So each channel's mean moves into the bias, and half its scale into the weights (SmoothQuant, Xiao et al. 2023).
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, typical: Tensor) -> None:
        self.weight = weight
        centre, spread = typical.mean(0), typical.std(0)
        shrink = spread.clamp(min=float(spread.median()) + TINY).rsqrt()
        self.shrink, self.shift = shrink, -centre * shrink
        weight = weight.float()
        self.rounded = Rounded(weight / shrink)
        self.bias = weight @ centre if bias is None else weight @ centre + bias

    @cached_property
    def transposed(self) -> Rounded:
        return Rounded(self.weight.T.float())

    def forward(self, x: Tensor) -> Tensor:
        small = torch.addcmul(self.shift, x, self.shrink)
        product = self.rounded(small.div_(unit := _largest(small)))
        return torch.addcmul(self.bias, product, unit, out=product)

    def backward(self, gradient: Tensor) -> Tensor:
        """Rounds up or down at random. A softmax's gradient is mostly small numbers, which would all round to zero."""
        jitter, unit = STEP * (torch.rand(gradient.shape[-1]) - 0.5), _largest(gradient)
        return self.transposed(torch.addcdiv(jitter, gradient, unit)).mul_(unit)


def onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """In float32 torch would call MKL, which is half as fast as oneDNN on AMD's processors."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
