"""A causal model whose own weights stay frozen in low precision, with LoRA (Hu et al. 2021) in its upper layers."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ladida.core import hardware
from ladida.engine import int8, matrices
from ladida.engine.language_model import LanguageModel, reach
from ladida.engine.pretrained import Pretrained, loading

if TYPE_CHECKING:
    from ladida.engine.compiled.network import Factors, Network

MOST_INT8_KL = 0.1  # nats a token. LoRA learns on top of the rounded weights, and so makes up for some of it
OUTLIERS = 48  # channels of each matrix that stay in float32: a few of SmolLM2-1.7B's are a thousand times the others
ACTIVATION_BYTES = 200  # that a layer keeps for the backward pass, for each token and each channel of its width
BACKBONE = "a backbone, which has attention blocks and a key-value cache"
SCALE = 2.0  # LoRA's alpha over its rank


class Lora(nn.Module):
    def __init__(self, base: matrices.Matrix, rank: int) -> None:
        super().__init__()
        outputs, inputs = base.weight.shape
        self.base = base
        self.down = nn.Parameter(torch.empty(rank, inputs).uniform_(-1, 1) / math.sqrt(inputs))
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        linear = _Thin.apply if self.base.typical is not None and x.requires_grad else F.linear
        return torch.add(self.base(x), linear(linear(x, self.down), self.up), alpha=SCALE)


class _Thin(torch.autograd.Function):
    """A linear layer with a few inputs or outputs. Beside an int8 product, MKL's way would take a third of a step."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return int8.onednn(x, weight)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = context.saved_tensors
        x, rows = x.flatten(0, -2), gradients[0].flatten(0, -2)
        return int8.onednn(gradients[0], weight.T), rows.T @ x if rows.shape[1] < x.shape[1] else (x.T @ rows).T


class LoraModel(LanguageModel):
    """`lora` holds all that learns. It is in the highest `share` of the layers, so gradients never reach the others.

    It has two forms, each of which takes memory only once it is used: torch's, and for writing the `compiled` one.
    """

    def __init__(
        self, source: Pretrained, device: torch.device, precision: str, context: int, rank: int, share: float
    ) -> None:
        super().__init__(source, device, torch.float32, compact=precision != "float32")
        self.precision, self.context = precision, min(context, reach(self.config))
        self._prepared, self._compiled = False, dict[int, "Network"]()
        with loading(source, BACKBONE):
            self.model.to(device)
            matrices.tune(self.model, torch.float32, compact=True)
            for weight in self.model.parameters():  # the norms, which are small
                if weight is not self.embedding.weight:
                    weight.data = weight.data.float()
            self.tuned = range(len(self.blocks))[-math.ceil(share * len(self.blocks)) :]
            self.lora = self._add_lora(rank).to(device)

    def prepare(self) -> None:
        """Chooses how torch multiplies. The choice depends on the backbone alone, not on what has been learnt."""
        if self._prepared:
            return
        dtype = hardware.choose_precision(self.precision, self.device)
        most_kl = matrices.int8_tolerance(self.precision, self.device, dtype, MOST_INT8_KL)
        self._prepared = True
        with loading(self.source, BACKBONE), torch.inference_mode(False), self._untuned():
            rounding = partial(int8.VnniProduct if int8.vnni_is_fast() else int8.Product, outliers=OUTLIERS)
            if not (most_kl and matrices.round_to_int8(self.model, self._log_probabilities, most_kl, rounding)):
                self.dtype = dtype
                matrices.tune(self.model, dtype, compact=dtype == torch.float32)
            self.tune_attention()
            self.cache_bytes = self.measure_cache()

    @contextmanager
    def _untuned(self) -> Iterator[None]:
        places = [
            (self.blocks[int(key.partition("/")[0])], key.partition("/")[2].replace("/", ".")) for key in self.lora
        ]
        for (block, name), lora in zip(places, self.lora.values(), strict=True):
            block.set_submodule(name, lora.base)
        try:
            yield
        finally:
            for (block, name), lora in zip(places, self.lora.values(), strict=True):
                lora.base = block.get_submodule(name)
                block.set_submodule(name, lora)

    def outputs(self, *inputs: Any, **options: Any) -> Tensor:
        self.prepare()
        return super().outputs(*inputs, **options)

    @cached_property
    def compiles(self) -> bool:
        if self.device.type != "cpu" or self.precision not in ("auto", "int8") or self.config.model_type != "llama":
            return False
        from ladida.engine.compiled.network import supports

        return supports(self.config)

    @torch.no_grad()
    def compiled(self) -> "Network":
        """With LoRA merged into its weights. It is made anew when LoRA has changed."""
        from ladida.engine.compiled.network import Network

        state = 0
        for weight in self.lora.parameters():
            state = zlib.crc32(weight.detach().numpy().data, state)
        if state not in self._compiled:
            self._compiled.clear()
            with loading(self.source, BACKBONE):
                self._compiled[state] = Network(self.model, self.context, self._matrix)
        return self._compiled[state]

    def _matrix(self, name: str) -> tuple[Tensor, "Factors | None"]:
        """From a mapping of its own where it can be, so that the file's pages leave the process along with it."""
        module = self.model.get_submodule(name)
        base, added = (module.base, (SCALE * module.up, module.down)) if isinstance(module, Lora) else (module, None)
        for path in sorted(self.source.folder.glob("model*.safetensors")):
            with safe_open(path, "pt") as file:
                if f"{name}.weight" in file.keys():  # noqa: SIM118 (it is no mapping)
                    return file.get_tensor(f"{name}.weight"), added
        return base.weight, added

    def embed(self, tokens: Tensor) -> Tensor:
        return self.embedding(tokens.to(self.device)).float()

    def fit_memory(self, tokens: int) -> None:
        """If a batch's activations would take half the free memory, has each layer compute them again when needed."""
        self.prepare()
        if 2 * ACTIVATION_BYTES * tokens * self.config.hidden_size * len(self.tuned) > hardware.memory(self.device):
            for block in (self.blocks[layer] for layer in self.tuned):
                block.forward = partial(checkpoint, block.forward, use_reentrant=False)

    def _log_probabilities(self, text: str) -> Tensor:
        tokens = torch.tensor([[self.start, *self.tokenize([text])[0]][: self.context]])
        return self.outputs(self.embed(tokens))[0, 1:].log_softmax(-1)

    def _add_lora(self, rank: int) -> nn.ModuleDict:
        added, blocks = nn.ModuleDict(), self.blocks
        for layer in self.tuned:
            for name, module in list(blocks[layer].named_modules()):
                if isinstance(module, matrices.Matrix):
                    added[key := f"{layer}/{name.replace('.', '/')}"] = Lora(module, rank)
                    blocks[layer].set_submodule(name, added[key])
        return added
