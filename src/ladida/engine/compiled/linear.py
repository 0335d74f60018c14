"""The compiled product as a layer of torch's, through which gradients pass. It serves any architecture."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ladida.engine.compiled import products
from ladida.engine.compiled.simd import BLOCK
from ladida.engine.matrices import Matrix

SHARED_WORK = 1 << 21  # multiplications, below which waking a thread costs more than it saves
Factors = tuple[Tensor, Tensor]  # whose product is added to a matrix


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor()


def together(work: Callable[..., object], shares: Iterable[Any]) -> None:
    """Runs `work` on each share at once. It must hold on to its own memory, since Ctrl-C can end the wait."""
    first, *rest = shares
    others = [_pool(os.getpid()).submit(work, share) for share in rest]
    try:
        work(first)
    finally:
        for other in others:
            other.result()


def aligned(size: int) -> np.ndarray:
    """Bytes that begin at a line of the processor's cache."""
    room = np.empty(size + products.LINE, np.uint8)
    return room[-room.ctypes.data % products.LINE :][:size]


def packed_bytes(weight: Tensor) -> int:
    return len(weight) // BLOCK * (products.SCALES + BLOCK * weight.shape[1])


def pack(weight: Tensor, factors: Factors | None, panels: np.ndarray) -> None:
    """A panel at a time, so that its float32 copy stays in the processor's cache."""
    rows = torch.empty(BLOCK, weight.shape[1], dtype=torch.float32)
    for index, panel in enumerate(panels.reshape(len(weight) // BLOCK, -1)):
        rows.copy_(weight[index * BLOCK : (index + 1) * BLOCK])
        if factors:
            rows.addmm_(factors[0][index * BLOCK : (index + 1) * BLOCK], factors[1])
        products.pack(rows.data_ptr(), weight.shape[1], panel.ctypes.data)


def _product(x: Tensor, panels: np.ndarray, outputs: int) -> Tensor:
    """Threads share the rows if there are many, and else the panels."""
    x, inputs = x.detach().float().contiguous(), x.shape[-1]
    out, rows = x.new_empty(*x.shape[:-1], outputs), x.numel() // inputs
    threads = torch.get_num_threads() if x.numel() * outputs >= SHARED_WORK else 1

    def work(thread: int) -> None:
        def share(count: int) -> tuple[int, int]:
            return count * thread // threads, count * (thread + 1) // threads

        many, scratch = 2 * rows >= threads * products.MOST_ROWS, aligned(2 * products.MOST_ROWS * inputs)
        parts = (*share(rows), 0, outputs // BLOCK) if many else (0, rows, *share(outputs // BLOCK))
        products.linear(x.data_ptr(), inputs, panels.ctypes.data, out.data_ptr(), outputs, scratch.ctypes.data, *parts)

    together(work, range(threads))
    return out


class Linear(nn.Module):
    """Its `weight` [out, in] never changes. `stored` gives it again, for rounding when it is first needed."""

    def __init__(self, weight: Tensor, bias: Tensor | None, stored: Callable[[], Tensor]) -> None:
        super().__init__()
        self.weight, self.bias, self.stored = weight, bias, stored

    @staticmethod
    def _packed(weight: Tensor) -> np.ndarray:
        pack(weight, None, panels := aligned(packed_bytes(weight)))
        return panels

    @cached_property
    def panels(self) -> np.ndarray:
        return self._packed(self.stored())

    @cached_property
    def transposed(self) -> np.ndarray:
        return self._packed(self.stored().T.contiguous())

    def release(self) -> None:
        """Frees the rounded weights, which are made again if they are needed."""
        for name in ("panels", "transposed"):
            vars(self).pop(name, None)

    def forward(self, x: Tensor, up: Tensor | None = None, down: Tensor | None = None) -> Tensor:
        """With `up` [out, R] and `down` [R, in], their product is added to the weight, and they may learn."""
        return _Linear.apply(x, self, up, down)


def round_matrices(model: nn.Module, stored: Callable[[str], Tensor] | None = None) -> None:
    """Puts a `Linear` in place of each `Matrix` of whole blocks. `stored` gives a weight again by its layer's name."""
    for name, old in list(model.named_modules()):
        if isinstance(old, Matrix) and not any(size % BLOCK for size in old.weight.shape):
            again = partial(stored, name) if stored else old.weight.detach
            model.set_submodule(name, Linear(old.weight, old.bias, again))


class _Linear(torch.autograd.Function):
    """The thin products are added in place, since a pass over the wide outputs costs as much as they do."""

    @staticmethod
    def forward(context: Any, x: Tensor, layer: Linear, up: Tensor | None, down: Tensor | None) -> Tensor:
        out, context.layer = _product(x, layer.panels, len(layer.weight)), layer
        if up is not None and down is not None:
            context.save_for_backward(x, up, down, thin := x.flatten(0, -2) @ down.T)
            out.flatten(0, -2).addmm_(thin, up.T)
        return out if layer.bias is None else out.add_(layer.bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, None, Tensor | None, Tensor | None]:
        layer, rows = context.layer, gradients[0].flatten(0, -2)
        back = _product(gradients[0], layer.transposed, layer.weight.shape[1]) if context.needs_input_grad[0] else None
        if not (saved := context.saved_tensors):
            return back, None, None, None
        x, up, down, thin = saved
        narrow = rows @ up
        if back is not None:
            back.flatten(0, -2).addmm_(narrow, down)
        return back, None, (thin.T @ rows).T, narrow.T @ x.flatten(0, -2)
