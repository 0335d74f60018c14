"""The encoder and the decoder, of gated convolutions. They see tokens, never text."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladida.core.hardware import autocast
from ladida.papers.convolutional.attention import FORMS, HEADS, Encoded, SelfAttention, linear, visible
from ladida.papers.convolutional.settings import ConvSettings
from ladida.papers.convolutional.words import NEWLINE, PAD

ENCODER_KERNEL, DECODER_KERNEL = 3, 4
HALF = math.sqrt(0.5)  # keeps the variance of a sum of two
WAVES = 12


class Convolution(nn.Module):
    """A convolution and a GLU, as one product: it serves a whole text and a single step alike."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.inputs, self.kernel = inputs, kernel
        self.filters = linear(kernel * inputs, 2 * outputs, 1.5)
        self.shortcut = nn.Identity() if inputs == outputs else linear(inputs, outputs)

    def forward(self, padded: Tensor) -> Tensor:
        """From [B, T + kernel - 1, inputs] to [B, T, outputs]."""
        length = padded.shape[1] - self.kernel + 1
        return F.glu(self.filters(torch.cat([padded[:, at : at + length] for at in range(self.kernel)], 2)))


class Place(nn.Module):
    """A position's embedding, from waves of its logarithm. Unlike a table, it has no last position."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.mix = linear(2 * WAVES, size, 0.5)

    def forward(self, positions: Tensor) -> Tensor:
        angles = positions.float().log1p()[..., None] * 1.4 ** torch.arange(-3, WAVES - 3, device=positions.device)
        return self.mix(torch.cat([angles.sin(), angles.cos()], -1))


@dataclass
class Cache:
    """What one decoder block remembers. Every tensor's first dimension is the batch."""

    source: list[Tensor]
    recent: Tensor  # the convolution's last inputs
    past: Tensor  # the keys and values of self-attention

    def without(self, at: int, last: int) -> "Cache":
        """The `last` row takes the place of row `at`."""
        for tensor in (*self.source, self.recent, self.past):
            tensor[at] = tensor[last]
        return Cache([tensor[:last] for tensor in self.source], self.recent[:last], self.past[:last])


@dataclass
class State:
    caches: list[Cache]
    filled: int = 0  # tokens read in this window

    def forget(self) -> None:
        """Begins a new window on the same source."""
        self.filled = 0
        for cache in self.caches:
            cache.recent = torch.zeros_like(cache.recent)


def _norm(settings: ConvSettings, width: int) -> nn.Module:
    """Without it, what attention reads grows a thousandfold in a few hundred steps, and then overflows."""
    return nn.LayerNorm(width, elementwise_affine=False) if settings.layer_norm else nn.Identity()


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, settings: ConvSettings, form: str) -> None:
        super().__init__()
        self.convolution, self.dropout = Convolution(inputs, width, DECODER_KERNEL), nn.Dropout(settings.dropout)
        self.to_source = FORMS[form](width, settings.embedding)
        self.to_self, self.norm = SelfAttention(width, settings.embedding), _norm(settings, width)

    def forward(self, x: Tensor, embedded: Tensor, cache: Cache, mask: Tensor) -> tuple[Tensor, Tensor]:
        padded = torch.cat([cache.recent, self.dropout(x).to(cache.recent.dtype)], 1)
        cache.recent = padded[:, x.shape[1] :]
        y = self.convolution(padded)
        read, shares = self.to_source(y, embedded, cache.source)
        return (self.to_self(self.norm(y + read), cache.past, mask) + self.convolution.shortcut(x)) * HALF, shares


class Network(nn.Module):
    """`form` names the attention to the source. Call it under `precision()`."""

    def __init__(self, settings: ConvSettings, tokens: int, form: str, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.settings, self.dtype, size = settings, dtype, settings.embedding
        # The source's, the target's and the softmax's, or one for all three.
        self.tables: Any = nn.ModuleList(
            nn.Embedding(tokens, size) for _ in range(1 if settings.tied_embeddings else 3)
        )
        for weight in self.tables.parameters():
            nn.init.normal_(weight, std=1 / math.sqrt(size))
        self.bias = nn.Parameter(torch.zeros(tokens))
        self.dropout = nn.Dropout(settings.dropout)

        widths = settings.encoder_widths
        self.source_place, self.into_encoder = Place(size), linear(size, widths[0])
        self.encoder: Any = nn.ModuleList(Convolution(a, b, ENCODER_KERNEL) for a, b in pairwise([widths[0], *widths]))
        self.out_of_encoder, self.norm = linear(widths[-1], size), _norm(settings, size)

        widths = settings.decoder_widths
        self.target_place, self.into_decoder = Place(size), linear(size, widths[0])
        self.decoder: Any = nn.ModuleList(Block(a, b, settings, form) for a, b in pairwise([widths[0], *widths]))
        self.out_of_decoder = linear(widths[-1], size, 0.3)

    @property
    def device(self) -> torch.device:
        return self.bias.device

    def precision(self) -> torch.autocast:
        return autocast(self.device, self.dtype)

    def encode(self, source: Tensor) -> Encoded:
        """`source` [B, N] is padded at the right, and each of its sentences ends with NEWLINE."""
        present, ends = (source != PAD)[..., None], source == NEWLINE
        embedded = self._embed(source, 0, self.source_place(torch.arange(source.shape[1], device=self.device)))
        x = self.into_encoder(embedded)
        for block in self.encoder:
            x = (block(F.pad(self.dropout(x) * present, (0, 0, 1, 1))) + block.shortcut(x)) * HALF
        keys = self.norm(self.out_of_encoder(x))
        members = (ends.cumsum(1) - ends.long())[..., None] == torch.arange(int(ends.sum(1).max()), device=self.device)
        return Encoded(keys, (keys + embedded) * HALF, (members & present).to(keys.dtype))

    def start(self, source: Tensor, capacity: int) -> State:
        """The decoder's state before its first token, with room for a window of `capacity` tokens."""
        encoded, rows = self.encode(source), len(source)
        caches = []
        for block in self.decoder:
            recent = encoded.keys.new_zeros(rows, DECODER_KERNEL - 1, block.convolution.inputs)
            past = encoded.keys.new_zeros(rows, 2 * HEADS, 1 + capacity, block.to_self.size)
            caches.append(Cache(block.to_source.read(encoded), recent, past))
        return State(caches)

    def forward(self, tokens: Tensor, positions: Tensor, state: State) -> tuple[Tensor, Tensor]:
        """Reads `tokens` [B, T] after those that `state` holds. `positions` count from the text's start.

        Gives states [B, T, E] for `logits`, and each source sentence's share of attention [B, T, P], over all blocks.
        """
        embedded = self._embed(tokens, 1, self.target_place(positions))
        mask = visible(state.filled, state.filled + tokens.shape[1], self.device)
        state.filled += tokens.shape[1]
        x, shares = self.into_decoder(embedded), []
        for block, cache in zip(self.decoder, state.caches, strict=True):
            x, share = block(x, embedded, cache, mask)
            shares.append(share)
        return self.dropout(self.out_of_decoder(x)), torch.stack(shares).float().mean(0)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.tables[-1].weight, self.bias)

    def _embed(self, tokens: Tensor, table: int, places: Tensor) -> Tensor:
        words = self.tables[table % len(self.tables)](tokens) * math.sqrt(self.settings.embedding)
        return self.dropout(words + places)
