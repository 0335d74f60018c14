"""A model's weights as the kernels take them, and the cache of each text that it reads."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ladida.engine.compiled import products
from ladida.engine.compiled.attention import PAGE
from ladida.engine.compiled.forward import COUNTERS, PHASES, Weights, Work, forward
from ladida.engine.compiled.linear import Factors, aligned, pack, packed_bytes, together
from ladida.engine.compiled.prepared import prepared
from ladida.engine.compiled.simd import BLOCK

PRODUCTS = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)


def supports(config: Any) -> bool:
    """Llama's own architecture with heads of 64 channels, which SmolLM2, TinyLlama and Llama 3.2 1B have."""
    return (
        (config.model_type, getattr(config, "hidden_act", None)) == ("llama", "silu")
        and config.head_dim == BLOCK
        and not (config.attention_bias or config.mlp_bias or getattr(config, "quantization_config", None))
        and not any(size % BLOCK for size in (config.hidden_size, config.intermediate_size, config.vocab_size))
    )


class Text:
    """The tokens that have been read of one text, with their keys and values."""

    def __init__(self, heads: int, capacity: int) -> None:
        self.tokens: list[int] = []
        self.cache = self._allocate(heads, capacity)

    @staticmethod
    def _allocate(heads: int, capacity: int) -> np.ndarray:
        return aligned(heads * -(-capacity // BLOCK) * PAGE).reshape(heads, -1, PAGE)

    def reserve(self, length: int) -> None:
        heads, pages, _ = (old := self.cache).shape
        if length > pages * BLOCK:
            self.cache = self._allocate(heads, length * 9 // 8)
            self.cache[:, :pages] = old

    def rewind(self, tokens: list[int]) -> list[int]:
        """Forgets whatever `tokens` do not begin with, and returns the rest of them, which is at least their last."""
        same = min(len(self.tokens), len(tokens) - 1)
        if self.tokens[:same] != tokens[:same]:
            same = next(at for at in range(same) if self.tokens[at] != tokens[at])
        del self.tokens[same:]
        return tokens[same:]

    def copy_from(self, other: "Text") -> None:
        self.reserve(len(other.tokens))
        self.tokens, pages = list(other.tokens), -(-len(other.tokens) // BLOCK)
        self.cache[:, :pages] = other.cache[:, :pages]


class Network:
    """`matrix` gives a weight by its name in `model`, and what has been learnt on top of it, if anything.

    `origin` must differ wherever those do.
    """

    def __init__(
        self, model: Any, context: int, matrix: Callable[[str], tuple[Tensor, Factors | None]], origin: Iterable[bytes]
    ) -> None:
        config, body = model.config, model.model
        self.embedding, self.context, self.lock = model.get_input_embeddings().weight, context, threading.Lock()
        self.cached_heads = config.num_hidden_layers * config.num_key_value_heads
        self.token_bytes, self._latest = self.cached_heads * PAGE // BLOCK, list[Text]()

        groups = [[f"model.layers.{at}.{n}" for n in names] for at in range(len(body.layers)) for names in PRODUCTS]
        names = [name for group in (*groups, ["lm_head"]) for name in group]
        ends = np.cumsum([packed_bytes(model.get_submodule(name).weight) for name in names])

        def fill(room: np.ndarray) -> None:
            for name, panels in zip(names, np.split(room, ends[:-1]), strict=True):
                pack(*matrix(name), panels)

        places = dict(zip(names, np.split(prepared(origin, int(ends[-1]), fill), ends[:-1]), strict=True))
        self.panels = [places[group[0]] for group in (*groups, ["lm_head"])]  # the rest of a group follows its first
        self.matrices = np.array([panels.ctypes.data for panels in self.panels], np.int64)

        norms = [norm for layer in body.layers for norm in (layer.input_layernorm, layer.post_attention_layernorm)]
        self.norms = torch.stack([norm.weight.float() for norm in (*norms, body.norm)])
        self.angles = torch.cat(body.rotary_emb(self.norms, torch.arange(context)[None]), -1).contiguous()
        self.weights = w = Weights(
            *(len(body.layers), config.hidden_size, config.intermediate_size, config.num_attention_heads),
            *(config.num_key_value_heads, len(self.embedding), float(config.rms_norm_eps)),
            *(self.matrices.ctypes.data, self.norms.data_ptr(), self.angles.data_ptr()),
        )
        widest = max(2 * w.inner, BLOCK * (w.heads + 2 * w.kept_heads), w.width)
        self.scratch = aligned(4 * products.MOST_ROWS * widest), aligned(2 * products.MOST_ROWS * widest)

    def text(self, capacity: int) -> Text:
        return Text(self.cached_heads, capacity)

    def begin(self, texts: Sequence[Text], tokens: list[int]) -> None:
        """Has each text hold `tokens`. They are read once, and only from where they leave those of the last call."""
        with self.lock:
            shared = self._latest.pop() if self._latest else self.text(len(tokens))
        self.read([(shared, shared.rewind(tokens), 0)])
        for text in texts:
            text.copy_from(shared)
        self._latest = [shared]

    def read(self, readings: Sequence[tuple[Text, Sequence[int], int]]) -> Tensor:
        """Adds some tokens to each text, and returns the logits [N, V] that follow so many of the last of them."""
        queue = []
        for text, tokens, wanted in readings:
            start = len(text.tokens)
            if (stop := start + len(tokens)) > self.context:
                raise ValueError(f"{stop} tokens do not fit in a context of {self.context}")
            text.reserve(stop)
            text.tokens += tokens
            cache = text.cache.ctypes.data, text.cache.shape[1]
            queue += [(at < stop - wanted, text.tokens[at], at, *cache) for at in range(start, stop)]
        table, done = np.array(queue, np.int64), 0
        logits = torch.empty(int((table[:, 0] == 0).sum()), self.weights.vocabulary, dtype=torch.float32, device="cpu")
        with self.lock:
            for part in np.array_split(table, -(-len(table) // products.MOST_ROWS)):
                unwanted, *columns = np.ascontiguousarray(part[part[:, 0].argsort(kind="stable")].T)
                self._pass(*columns, logits=logits[done : (done := done + int((unwanted == 0).sum()))], held=readings)
        return logits

    def _pass(self, tokens: np.ndarray, *where: np.ndarray, logits: Tensor, held: object) -> None:
        states, threads = self.embedding[torch.from_numpy(tokens)].float(), torch.get_num_threads()
        changes, counters = torch.zeros_like(states), np.zeros((self.weights.layers + 1, PHASES, COUNTERS), np.uint8)
        addresses = [array.ctypes.data for array in (counters, *where, states.numpy(), changes.numpy(), *self.scratch)]
        work = Work._make([len(tokens), len(logits), threads, *addresses, logits.data_ptr()])
        held = held, self, counters, where, states, changes, logits
        together(lambda _: forward(self.weights, work), [held] * threads)
