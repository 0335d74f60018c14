"""Frozen matrices, multiplied in the way that is fastest for the device and the batch."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladida.core.errors import LadidaError
from ladida.core.hardware import processor_has, works
from ladida.engine import int8

FEW_ROWS = 256

# Any varied text will do: it shows which channels of the hidden states are large.
TYPICAL = (
    "The report, written in 1987 by Dr. Anna Weiss, says that 42% of the town's roads (about 13.5 km) flood every "
    'spring.\n"Why did nobody tell us?" she asked. They walked home and slept.'
)
TRIAL = "On 3 May the engineers restarted both servers, but we could not explain why the old river bridge had closed."


@cache
def packs() -> bool:
    """The rows of a decoding step are few. For those, oneDNN on weights packed beforehand beats the default BLAS."""

    def product() -> bool:
        packed = torch.ops.mkldnn._reorder_linear_weight(torch.ones(8, 8), 16)
        return torch.ops.mkldnn._linear_pointwise(torch.ones(1, 8), packed, None, "none", [], "").any()

    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and works(product)


class Matrix(nn.Module):
    """A linear layer whose `weight` [out, in] never changes. Given `typical` inputs, it multiplies in int8.

    With a `dtype` wider than the weight's, each product widens the weight anew, which saves memory and costs time.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        typical: Tensor | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.weight, self.bias, self.typical, self.dtype = weight, bias, typical, dtype or weight.dtype
        self.rounded: int8.Product | None = None
        self.packed: Tensor | None = None
        self.packs = packs() and weight.is_cpu
        if self.packs and self.dtype == torch.bfloat16:
            self.packs = works(lambda: torch.ops.mkldnn._is_mkldnn_bf16_supported())

    def forward(self, x: Tensor) -> Tensor:
        x, compact = x.to(self.dtype), self.dtype != self.weight.dtype
        if not (self.packs and x.numel()):
            return _Product.apply(x, self, F.linear) if compact else F.linear(x, self.weight, self.bias)
        if self.typical is not None:
            if self.rounded is None:
                with torch.inference_mode(False), torch.no_grad():
                    self.rounded = int8.Product(self.weight, self.bias, self.typical)
            return _Rounded.apply(x, self.rounded) if x.requires_grad else self.rounded.forward(x)
        if compact or not (torch.is_inference_mode_enabled() and x.numel() <= FEW_ROWS * x.shape[-1]):
            return (
                _Product.apply(x, self, int8.onednn)
                if x.dtype == torch.float32
                else F.linear(x, self.weight, self.bias)
            )
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 16)
        return int8.onednn(x, self.packed, self.bias)


class _Product(torch.autograd.Function):
    """It keeps no widened weight for the backward pass."""

    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Matrix, linear: Callable[..., Tensor]) -> Tensor:
        context.weight, context.linear = matrix.weight, linear
        return linear(x, matrix.weight.to(x.dtype), matrix.bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.linear(gradients[0], context.weight.to(gradients[0].dtype).T, None), None, None


class _Rounded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, product: int8.Product) -> Tensor:
        context.product = product
        return product.forward(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.product.backward(gradients[0]), None


def tune(blocks: nn.Module, dtype: torch.dtype, compact: bool = False) -> None:
    """Swaps each linear layer for a new `Matrix` in `dtype`, and fuses the GELUs.

    `compact` leaves the weights in the precision that they have.
    """
    from transformers.pytorch_utils import Conv1D

    for parent in list(blocks.modules()):
        for name, child in list(parent.named_children()):
            if type(child) in (nn.Linear, Conv1D, Matrix):
                weight, bias = cast(Tensor, child.weight).data, getattr(child.bias, "data", None)
                if type(child) is Conv1D:  # some versions of MPS misread a transposed view
                    weight = weight.T.contiguous() if weight.is_mps else weight.T
                weight, bias = weight if compact else weight.to(dtype), None if bias is None else bias.to(dtype)
                setattr(parent, name, Matrix(weight, bias, dtype=dtype))
    fuse_gelu(blocks)


def fuse_gelu(model: nn.Module) -> None:
    """Swaps GPT-2's spelled-out GELU for the fused one."""
    from transformers.activations import NewGELUActivation

    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is NewGELUActivation:
                setattr(parent, name, nn.GELU(approximate="tanh"))


def int8_tolerance(precision: str, device: torch.device, dtype: torch.dtype, most_kl: float) -> float | None:
    """By how many nats a token int8 may move a model's predictions, or None where it is not to be used.

    `auto` takes int8 where the hardware has it and the model bears it. A CPU with AMX keeps to bfloat16.
    """
    able = device.type == "cpu" and packs() and int8.available()
    if precision == "int8" and not able:
        raise LadidaError("precision=int8 needs --device cpu and an x86 processor with AVX2. Leave it out.")
    gains = able and not (dtype == torch.bfloat16 and processor_has("amx_tile"))
    return {"int8": math.inf, "auto": most_kl if gains else None}.get(precision)


@torch.no_grad()
def round_to_int8(network: nn.Module, predict: Callable[[str], Tensor], most_kl: float) -> bool:
    """Has each `Matrix` multiply in int8, unless that moves the log-probabilities [T, V] of `predict` too far."""
    parts = [module for module in network.modules() if isinstance(module, Matrix)]
    inputs: dict[nn.Module, Tensor] = {}
    with ExitStack() as hooks:
        for part in parts:
            hooks.enter_context(part.register_forward_pre_hook(lambda of, given: inputs.update({of: given[0]})))
        predict(TYPICAL)
    exact = predict(TRIAL)
    for part in parts:  # the first position is always an outlier
        part.typical = inputs[part].flatten(0, -2)[1:] if part in inputs else None
    if F.kl_div(predict(TRIAL), exact, reduction="batchmean", log_target=True) <= most_kl:
        return True
    for part in parts:
        part.typical = part.rounded = None
    return False
