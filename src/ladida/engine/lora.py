"""A causal model whose own weights stay frozen in low precision, with LoRA (Hu et al. 2021) in its upper layers."""

import math
import zlib
from functools import cached_property, partial
from itertools import chain

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ladida.core import hardware
from ladida.core.errors import LadidaError
from ladida.engine import matrices
from ladida.engine.compiled import network, products
from ladida.engine.compiled.linear import Factors, Linear, round_matrices
from ladida.engine.language_model import LanguageModel, reach
from ladida.engine.pretrained import Pretrained, loading

ACTIVATION_BYTES = 200  # that a layer keeps for the backward pass, for each token and each channel of its width
BACKBONE = "a backbone, which has attention blocks and a key-value cache"
SCALE = 2.0  # LoRA's alpha over its rank


class Lora(nn.Module):
    def __init__(self, base: matrices.Matrix | Linear, rank: int) -> None:
        super().__init__()
        outputs, inputs = base.weight.shape
        self.base = base
        self.down = nn.Parameter(torch.empty(rank, inputs).uniform_(-1, 1) / math.sqrt(inputs))
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    @property
    def weight(self) -> Tensor:
        return self.base.weight

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(self.base, Linear):
            return self.base(x, SCALE * self.up, self.down)
        return torch.add(self.base(x), F.linear(F.linear(x, self.down), self.up), alpha=SCALE)


def in_eight_bits(precision: str, device: torch.device) -> bool:
    """Whether the frozen weights under LoRA are rounded for the compiled products."""
    rounds = device.type == "cpu" and products.NAME is not None and precision in ("auto", "int8")
    if precision == "int8" and not rounds:
        raise LadidaError("precision=int8 needs --device cpu, with AVX2 or ARM's dot products. Leave it out.")
    return rounds


def add_lora(part: nn.Module, rank: int) -> dict[str, Lora]:
    """Beside each frozen matrix of `part`. They are returned by its names for them."""
    frozen = [(name, module) for name, module in part.named_modules() if isinstance(module, matrices.Matrix | Linear)]
    added = {name: Lora(module, rank) for name, module in frozen}
    for name, lora in added.items():
        part.set_submodule(name, lora)
    return added


class LoraModel(LanguageModel):
    """`lora` holds all that learns. It is in the highest `share` of the layers, so gradients never reach the others.

    If it `compiles`, it has a second form for writing. Neither takes memory until it is used.
    """

    def __init__(
        self, source: Pretrained, device: torch.device, precision: str, context: int, rank: int, share: float
    ) -> None:
        rounds = in_eight_bits(precision, device)
        dtype = torch.float32 if rounds else hardware.choose_precision(precision, device)
        super().__init__(source, device, dtype, compact=precision != "float32")
        self.context, self.compiles = min(context, reach(self.config)), rounds and network.supports(self.config)
        self._compiled: dict[int, network.Network] = {}
        with loading(source, BACKBONE):
            self.model.to(device)
            matrices.tune(self.model, dtype, compact=dtype == torch.float32)
            for weight in self.model.parameters():  # the norms, which are small
                if weight is not self.embedding.weight:
                    weight.data = weight.data.float()
            if rounds:
                round_matrices(self.model, self._stored)
            self.tune_attention()
            self.tuned = range(len(self.blocks) - math.ceil(share * len(self.blocks)), len(self.blocks))
            self.lora = self._add_lora(rank).to(device)
            if not self.compiles:
                self.cache_bytes = self.measure_cache()

    @cached_property
    def cache_bytes(self) -> int:
        """Of a token, in transformers' cache."""
        return self.measure_cache()

    def compiled(self) -> network.Network:
        """With LoRA merged into its weights. It is made anew when LoRA has changed."""
        state = 0
        for weight in self.lora.parameters():
            state = zlib.crc32(weight.detach().numpy().data, state)
        if state not in self._compiled:
            self._compiled.clear()
            for layer in (module for module in self.model.modules() if isinstance(module, Linear)):
                layer.release()
            learnt = (name.encode() + weight.numpy().tobytes() for name, weight in self.lora.state_dict().items())
            origin = chain([self.source.revision.encode()], learnt)
            with loading(self.source, BACKBONE), torch.no_grad():
                self._compiled[state] = network.Network(self.model, self.context, self._merging, origin)
        return self._compiled[state]

    def _merging(self, name: str) -> tuple[Tensor, Factors | None]:
        module = self.model.get_submodule(name)
        return self._stored(name), (SCALE * module.up, module.down) if isinstance(module, Lora) else None

    @cached_property
    def _files(self) -> dict[str, str]:
        """Where each of a Llama's weights is. Other architectures may be renamed or transposed as they load."""
        paths = sorted(self.source.folder.glob("model*.safetensors")) if self.compiles else []
        return {name: str(path) for path in paths for name in safe_open(path, "pt").keys()}  # noqa: SIM118

    def _stored(self, name: str) -> Tensor:
        """Through a mapping of its own where it can be, so that the file's pages leave the process along with it."""
        if path := self._files.get(key := f"{name}.weight"):
            return safe_open(path, "pt").get_tensor(key)
        return self.model.get_submodule(name).weight

    def embed(self, tokens: Tensor) -> Tensor:
        return self.embedding(tokens.to(self.device)).float()

    def fit_memory(self, tokens: int) -> None:
        """If a batch's activations would take half the free memory, has each layer compute them again when needed."""
        if 2 * ACTIVATION_BYTES * tokens * self.config.hidden_size * len(self.tuned) > hardware.memory(self.device):
            for block in (self.blocks[layer] for layer in self.tuned):
                block.forward = partial(checkpoint, block.forward, use_reentrant=False)

    def _add_lora(self, rank: int) -> nn.ModuleDict:
        added = nn.ModuleDict()
        for layer in self.tuned:
            for name, lora in add_lora(self.blocks[layer], rank).items():
                added[f"{layer}/{name.replace('.', '/')}"] = lora
        return added
