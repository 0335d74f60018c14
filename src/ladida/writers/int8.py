"""A frozen matrix's product in 8-bit integers, through oneDNN. Each row has its own scale, whatever its batch."""

import torch
from torch import Tensor

# Without VNNI, oneDNN adds pairs of products in 16 bits, and full-range weights would overflow that.
LEVELS = 127 if torch.cpu._is_vnni_supported() else 63
TINY = 1e-12


class Product:
    """`typical` [T, in] are some inputs. A language model's have a few huge channels, which would drown the others.

    So each channel's mean moves into the bias, and half its scale into the weights (SmoothQuant, Xiao et al. 2023).
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, typical: Tensor) -> None:
        centre, spread = typical.mean(0), typical.std(0)
        self.shrink = spread.clamp(min=float(spread.median()) + TINY).rsqrt()
        self.shift = -centre * self.shrink
        self.bias = weight @ centre if bias is None else weight @ centre + bias
        weight = weight / self.shrink
        self.scales = weight.abs().amax(1).clamp(min=TINY) / LEVELS
        whole = weight.div_(self.scales[:, None]).round_().to(torch.int8).contiguous()
        self.packed = torch.ops.onednn.qlinear_prepack(whole, [16, whole.shape[1]])
        self.zero, self.middle = torch.zeros(1, dtype=torch.int64), torch.tensor(128.5)

    def __call__(self, x: Tensor) -> Tensor:
        x = torch.addcmul(self.shift, x, self.shrink)
        unit = x.abs().amax(-1, keepdim=True).clamp_(min=TINY)
        # Unsigned, because for signed inputs oneDNN has only a kernel that is a hundred times slower.
        whole = torch.addcdiv(self.middle, x, unit, value=127).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            whole, 1 / 127, 128, self.packed, self.scales, self.zero, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, product, unit, out=product)
