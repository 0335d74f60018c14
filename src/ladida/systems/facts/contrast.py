"""Contrastive decoding (Li et al. 2023; O'Brien and Lewis 2023): away from what a much smaller model would say.

A small model is the likelier to repeat itself and to fill a slot with whatever is nearest. So among the tokens that the
writer finds plausible, those gain which the writer likes more than that amateur does.
"""

import re
import sys
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import torch
from torch import Tensor

from ladida.core.errors import LadidaError
from ladida.documents.stop_words import STOP_WORDS
from ladida.engine import decoding
from ladida.engine.lora import LoraModel
from ladida.engine.pretrained import fetch
from ladida.systems.facts.decoding import TokenRow, decoder_of
from ladida.systems.facts.settings import REVISIONS

PLAUSIBLE = 2.5  # nats below the writer's likeliest token
SET_BACK = 4.0  # nats, for the others. They are not ruled out, since a row may rule out all the plausible ones
INSIDE, CAPITALISED = re.compile("[a-z]+|[0-9]+"), re.compile("[Ġ▁][A-Z][A-Za-z]*")  # as a tokenizer spells them


def contrasted(writer: Tensor, amateur: Tensor, strengths: Tensor) -> Tensor:
    """From logits [B, V] of each. A row's strength is the one among `strengths` [V] of the writer's likeliest token."""
    own = writer.log_softmax(1)
    top, likeliest = own.max(1, keepdim=True)
    gain = strengths[likeliest] * (own - amateur.log_softmax(1))
    return own + torch.where(own >= top - PLAUSIBLE, gain, gain.clamp(max=0) - SET_BACK)


@lru_cache(maxsize=1)
def _copied(tokenizer: Any) -> list[int]:
    """The tokens of names, and those that go on with a word or a number.

    An amateur copies well, so contrast there would misspell, or turn the writer away from a name in its plan.
    """
    return [
        token
        for piece, token in tokenizer.get_vocab().items()
        if INSIDE.fullmatch(piece) or (CAPITALISED.fullmatch(piece) and piece[1:].lower() not in STOP_WORDS)
    ]


class Amateur:
    """An untuned model with the writer's tokens. It loads when first needed."""

    def __init__(self, name: str, writer: LoraModel, precision: str) -> None:
        self.name, self.writer, self.precision = name, writer, precision

    @cached_property
    def model(self) -> LoraModel:
        writer, remedy = self.writer, "To write without it, pass --set contrast=0."
        try:
            source = fetch(self.name, REVISIONS.get(self.name))
            model = LoraModel(source, writer.device, self.precision, writer.context, 1, 0)
        except LadidaError as error:
            raise LadidaError(f"{error} {remedy}") from error
        ours, theirs = ((m.tokenizer.get_vocab(), len(m.embedding.weight), m.context) for m in (writer, model))
        if ours != theirs:
            raise LadidaError(f"amateur={self.name}: it needs the backbone's tokens and context. {remedy}")
        return model


class ContrastiveDecoder(decoding.Decoder[TokenRow]):
    """Two decoders of one kind, in step."""

    def __init__(self, writer: LoraModel, amateur: LoraModel, strength: float) -> None:
        compiled = writer.compiles and amateur.compiles
        self.strengths = torch.full((len(writer.embedding.weight),), strength, device=writer.device)
        self.strengths[_copied(writer.tokenizer)] = 0
        self.writer, self.amateur = (decoder_of(model, compiled) for model in (writer, amateur))
        self.vocabulary, self.context, self.most_rows = self.writer.vocabulary, writer.context, self.writer.most_rows
        self.token_bytes, self.processors = self.writer.token_bytes + self.amateur.token_bytes, self.writer.processors

    def prefix_length(self, row: TokenRow) -> int:
        return len(row.tokens)

    def prefill(self, rows: Sequence[TokenRow], capacity: int) -> Tensor:
        return contrasted(self.writer.prefill(rows, capacity), self.amateur.prefill(rows, capacity), self.strengths)

    def step(self, rows: Sequence[TokenRow]) -> Tensor | None:
        withdrawn, own = [row.withdrawn for row in rows], self.writer.step(rows)
        for row, count in zip(rows, withdrawn, strict=True):
            row.withdrawn = count
        other = self.amateur.step(rows)
        return None if own is None or other is None else contrasted(own, other, self.strengths)

    def admit(self, row: TokenRow, budget: int) -> bool:
        own = budget * self.writer.token_bytes // self.token_bytes
        return self.writer.admit(row, own) and self.amateur.admit(row, sys.maxsize)

    def drop(self, at: int, last: int) -> None:
        self.writer.drop(at, last)
        self.amateur.drop(at, last)
