"""Sets a language model up to learn to write one sentence after a memory, such as a context.

The memory goes to the encoder of BART or T5, and stands before the sentence in a causal model. Nothing here knows
about plans.
"""

from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.cache_utils import EncoderDecoderCache

from ladida.engine import matrices
from ladida.engine.cache import KeyValues
from ladida.engine.compiled.linear import round_matrices
from ladida.engine.compiled.simd import BLOCK
from ladida.engine.language_model import LanguageModel, configuration
from ladida.engine.lora import add_lora
from ladida.engine.matrices import Matrix
from ladida.engine.pretrained import Pretrained, loading


class SentenceModel(LanguageModel):
    """Unless `whole`, its embeddings and its encoder stay as they were. Its head is used apart.

    With a `rank`, only LoRA and the norms of its decoder learn. If it `rounds` too, the rest multiplies in eight bits.
    """

    def __init__(
        self,
        source: Pretrained,
        device: torch.device,
        dtype: torch.dtype,
        whole: bool,
        rank: int = 0,
        rounds: bool = False,
    ) -> None:
        self.causal, self.rank, self.rounds = not configuration(source).is_encoder_decoder, rank, rounds
        super().__init__(source, device, dtype, seq2seq=not self.causal)
        with loading(source, "a decoder, such as BART, T5 or a causal model"):
            self._find_tokens()
            self._take_apart(self.model.to(device).requires_grad_(), whole)
            self._try_out()

    def _find_tokens(self) -> None:
        tokenizer = self.tokenizer
        self.positions: int = getattr(self.config, "max_position_embeddings", None) or 1 << 20
        begin = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
        if not self.causal:
            self.before, self.after, self.prefix = begin, [self.end], [self.config.decoder_start_token_id, *begin]
        else:  # a plain token marks where the sentence starts, since after an end token it would forget its context
            self.before, self.after, self.prefix = [self.start], [], self.tokenize_units(["|"])[0][-1:]
        self.newline: int = self.tokenize_units(["a\n"])[0][-1]
        if self.decode([self.newline]) != "\n":  # T5 has no line break, so one of its spare tokens stands in
            self.newline = max(set(tokenizer.all_special_ids) - {self.end, tokenizer.unk_token_id, *self.prefix})

    def _take_apart(self, model: Any, whole: bool) -> None:
        self.head = model.get_output_embeddings()
        if not whole:
            for part in (self.embedding, self.head, *([] if self.causal else [model.get_encoder()])):
                part.requires_grad_(False)
        self.offsets: Tensor = self.head.weight.new_zeros(len(self.head.weight))
        if hasattr(model, "final_logits_bias"):
            self.offsets, model.final_logits_bias = model.final_logits_bias[0], self.offsets.new_zeros(1, 1)
        model.set_output_embeddings(nn.Identity())
        if self.rank:
            self._adapt(model)
        # Each tied tensor is listed once, under its first name, and so survives safetensors.
        self.tuned = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.unwritten = torch.arange(len(self.offsets), device=self.device) >= len(self.tokenizer)
        self.unwritten[sorted(set(self.tokenizer.all_special_ids) - {self.end, self.newline})] = True

    def _adapt(self, model: Any) -> None:
        self._freeze(model)
        for weight in model.parameters():
            weight.requires_grad_(weight.requires_grad and weight.dim() == 1)
        add_lora(decoder := model if self.causal else model.get_decoder(), self.rank)
        decoder.to(self.device)

    def _freeze(self, module: nn.Module) -> None:
        matrices.tune(module, self.dtype)
        if self.rounds:
            round_matrices(module)

    @torch.no_grad()
    def _try_out(self) -> None:
        tokens = self.embedding(torch.tensor([self.prefix], device=self.device))
        mask, (cache, parts) = tokens.new_ones(tokens.shape[:2], dtype=torch.bool), self.caches(2, 2)
        self.read(self.encode(tokens, mask), mask, tokens, cache)
        self.cache_bytes = parts[0].bytes_per_token()

    def encode(self, memory: Tensor, mask: Tensor) -> Tensor:
        """`memory` [B, L, D] is embeddings, and `mask` [B, L] is False on the padding at their right."""
        return memory if self.causal else self.model.get_encoder()(inputs_embeds=memory, attention_mask=mask)[0]

    def read(self, memory: Tensor, mask: Tensor, inputs: Tensor, cache: Any = None) -> Tensor:
        """What the head reads [B, T, D], for the embeddings `inputs` [B, T, D] after an encoded `memory`."""
        if not self.causal:
            given = {"encoder_outputs": (memory,), "decoder_inputs_embeds": inputs, "attention_mask": mask}
            return self.call(self.model, cache, **given)
        cached = 0 if cache is None else cache.get_seq_length()
        new = inputs if cached else torch.cat([memory, inputs], 1)
        mask = F.pad(mask, (0, cached + new.shape[1] - mask.shape[1]), value=True)
        return self.outputs(new, mask, cache)[:, -inputs.shape[1] :]

    def caches(self, memory: int, tokens: int) -> tuple[Any, list[KeyValues]]:
        """A cache to give `read`, and its parts."""
        parts = [self.cache(memory + tokens)] if self.causal else [self.cache(tokens), self.cache(memory)]
        return parts[0] if self.causal else EncoderDecoderCache(*parts), parts

    def _head_parts(self) -> tuple[Tensor, Tensor]:
        """A softmax ignores the rows' common part. Without it, GPT-2's logits lie near 0, not -100, and round less."""
        weight, bias = self.head.weight, self.head.bias
        return weight - weight.mean(0), self.offsets if bias is None else self.offsets + bias

    def logits(self, states: Tensor) -> Tensor:
        learns = self.head.weight.requires_grad
        return (F.linear(states, *self._head_parts()) if learns else self.frozen_head(states)).float()

    def head_of(self, wanted: Tensor) -> tuple[nn.Module, Tensor]:
        """A frozen head for the `wanted` [V] tokens and a few that fill its last block, and each token's column."""
        kept = (~wanted).int().argsort(stable=True)[: -(-int(wanted.sum()) // BLOCK) * BLOCK].to(self.device)
        columns = torch.full((len(wanted),), -1, device=self.device)
        columns[kept] = torch.arange(len(kept), device=self.device)
        weight, bias = (part.detach()[kept] for part in self._head_parts())
        self._freeze(head := nn.Sequential(Matrix(weight, bias)))
        return head, columns

    @cached_property
    def frozen_head(self) -> Matrix:
        """Of the weights as they are when it is first used."""
        weight, bias = (part.detach().to(self.dtype) for part in self._head_parts())
        return Matrix(weight, bias)

    @cached_property
    def decoder(self) -> Self:
        """Likewise. Under LoRA they are frozen already."""
        return self if self.rank else self.frozen()
