"""The one wrapper of transformers' language models: their tokens, their forward pass and their cache."""

import copy
import inspect
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn

from ladida.core.errors import LadidaError
from ladida.core.hardware import autocast
from ladida.engine import attention, matrices
from ladida.engine.cache import KeyValues
from ladida.engine.pretrained import Pretrained, load_causal, loading


def configuration(source: Pretrained) -> Any:
    """A model's sizes, with no weight loaded."""
    from transformers import AutoConfig

    with loading(source, "a language model"):
        return AutoConfig.from_pretrained(source.folder, trust_remote_code=False)


def reach(config: Any) -> int:
    """The most tokens that a model can attend to."""
    return min(getattr(config, name, None) or sys.maxsize for name in ("max_position_embeddings", "sliding_window"))


class LanguageModel:
    """Frozen, on the CPU and in float32, until its owner changes that. Products are in `dtype`.

    It is not a module, so that its owner can keep the weights that learn, and no others.
    """

    def __init__(
        self, source: Pretrained, device: torch.device, dtype: torch.dtype, seq2seq: bool = False, compact: bool = False
    ) -> None:
        self.source, self.device, self.dtype = source, device, dtype
        self.model, self.tokenizer = load_causal(source, seq2seq, compact)
        self.config, self.embedding = self.model.config, self.model.get_input_embeddings()
        marks = [token for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id) if token is not None]
        if not marks:
            raise LadidaError(f"{source.name}: its tokenizer has no start or end token. Choose another model.")
        self.start, self.end = marks[0], marks[-1]
        self.cache_dtype: torch.dtype | None = None
        # transformers renamed this argument within the range of versions that we support.
        self._cache = "cache" if "cache" in inspect.signature(self.model.forward).parameters else "past_key_values"

    @cached_property
    def blocks(self) -> nn.ModuleList:
        lists = (module for module in self.model.base_model.modules() if isinstance(module, nn.ModuleList))
        return next(blocks for blocks in lists if len(blocks) == self.config.num_hidden_layers)

    @torch.no_grad()
    def measure_cache(self) -> int:
        """The bytes of a token. It fails now, and not after training, if the model cannot decode through our cache."""
        start = self.embedding(torch.tensor([[self.start]], device=self.device)).float()
        self.outputs(start, cache=(cache := self.cache(1)), logits_to_keep=1)
        return cache.bytes_per_token()

    def tune_attention(self) -> None:
        self.cache_dtype = attention.tune(self.model, self.device, self.dtype)

    def frozen(self) -> Self:
        """A twin for decoding. Its matrices are cast and packed once, as they are now, and not at every token."""
        twin = copy.copy(self)
        twin.model = copy.deepcopy(self.model, {id(weight): weight for weight in self.model.parameters()})
        matrices.tune(twin.model, self.dtype)
        return twin

    def cache(self, capacity: int) -> KeyValues:
        names = "decoder_layers", "num_decoder_layers", "num_hidden_layers"
        layers = next(count for name in names if (count := getattr(self.config, name, 0)))
        return KeyValues(layers, capacity, self.cache_dtype)

    def call(self, module: Any, cache: Any, **inputs: Any) -> Tensor:
        """The first output of the model, or of a part of it."""
        with autocast(self.device, self.dtype):
            return module(**inputs, use_cache=cache is not None, **{self._cache: cache})[0].float()

    def states(self, embeddings: Tensor, mask: Tensor | None = None, cache: KeyValues | None = None) -> Tensor:
        """What the head reads [B, T, D]. `mask` [B, cached + T] is False on padding, unless that is at the right."""
        return self.call(self.model.base_model, cache, **_inputs(embeddings, mask))

    def outputs(
        self, embeddings: Tensor, mask: Tensor | None = None, cache: KeyValues | None = None, **options: Any
    ) -> Tensor:
        """As `states`, but through the head."""
        return self.call(self.model, cache, **_inputs(embeddings, mask), **options)

    def encodings(self, texts: Sequence[str], **options: Any) -> Any:
        """The tokenizer's whole answer. A special token's name in a text stays text."""
        options |= {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self.tokenizer(list(texts), **options)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return self.encodings(texts)["input_ids"] if texts else []

    def before_a_word(self, text: str) -> list[int]:
        """Alone, a closing blank line can be a token that no word ever follows, so the next word would be skipped."""
        return self.tokenize([text + "A"])[0][:-1] if text.endswith("\n") else self.tokenize([text])[0]

    def tokenize_units(self, texts: Sequence[str]) -> list[list[int]]:
        """After a space, so that a name has the same tokens at the start of a unit as inside one."""
        return self.tokenize([" " + text for text in texts])

    def decode(self, tokens: Sequence[int], **options: Any) -> str:
        """Bytes that make no character are dropped."""
        return self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False, **options).replace("\ufffd", "")


def _inputs(embeddings: Tensor, mask: Tensor | None) -> dict[str, Any]:
    positions = None if mask is None else (mask.cumsum(1)[:, -embeddings.shape[1] :] - 1).clamp(min=0)
    return {"inputs_embeds": embeddings, "attention_mask": mask, "position_ids": positions}
