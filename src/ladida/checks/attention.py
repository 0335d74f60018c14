"""A faster form of DeBERTa's attention, for a frozen model.

transformers projects every relative position anew for each batch, and scores each token against all of them. On short
texts that is most of the work. Here they are projected once, and only those that a text can reach are scored.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Attention(nn.Module):
    """`positions` [2 * longest - 1, width] embed how far a key lies after its query, from 1 - longest on."""

    def __init__(self, original: Any, positions: Tensor) -> None:
        super().__init__()
        self.query, self.key, self.value = original.query_proj, original.key_proj, original.value_proj
        self.heads, self.middle = original.num_attention_heads, len(positions) // 2
        self.scale = (3 * positions.shape[1] // self.heads) ** -0.5
        self.as_keys, self.as_queries = (
            nn.Buffer(self._split(projected).mul(self.scale).contiguous().mT)
            for projected in (self.key(positions), self.query(positions.flip(0)))
        )

    def _split(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(-2, -3)

    def _scores(self, states: Tensor, positions: Tensor) -> Tensor:
        """[batch, heads, from, to]. Each row of the product starts one position earlier, which a stride does."""
        batch, heads, length, _ = states.shape
        reached = positions[..., self.middle - length + 1 : self.middle + length]
        product, width = states.transpose(0, 1).flatten(1, 2) @ reached, 2 * length - 1
        strides = length * width, batch * length * width, width - 1, 1
        return product.as_strided((batch, heads, length, length), strides, length - 1)

    def forward(self, states: Tensor, mask: Tensor, *_: Any, **__: Any) -> tuple[Tensor, None]:
        query, key, value = (self._split(project(states)) for project in (self.query, self.key, self.value))
        bias = self._scores(query, self.as_keys) + self._scores(key, self.as_queries).mT
        bias.masked_fill_(mask[:, :, :1] == 0, torch.finfo(bias.dtype).min)
        mixed = F.scaled_dot_product_attention(query, key, value, bias, scale=self.scale)
        return mixed.transpose(1, 2).flatten(2), None


@torch.no_grad()
def quicken(model: Any, longest: int) -> None:
    """For texts of up to `longest` tokens, padded on the right. Any model but a DeBERTa-v3 is left as it is."""
    config = model.config
    if not getattr(config, "share_att_key", False) or set(config.pos_att_type) != {"c2p", "p2c"}:
        return
    encoder = model.encoder
    embeddings = encoder.get_rel_embedding()
    buckets = encoder.get_rel_pos(embeddings.new_empty(1, longest, 1))[0]
    order = torch.cat([buckets[1:, 0].flip(0), buckets[0]]) + len(embeddings) // 2
    positions = embeddings[order.clamp(0, len(embeddings) - 1)]
    for layer in encoder.layer:
        layer.attention.self = Attention(layer.attention.self, positions)
