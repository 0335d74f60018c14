"""Nucleus sampling without a sort, in which a row's token depends on its own generator alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from ladida.core.randomness import generator

OFFSETS = 1 << 20


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float
    trust: float = 0.0
    top_k: int = 0  # 0 is no limit
    repeat_penalty: float = 0.0
    rarity_bonus: float = 0.0
    # Told a plan's index, a slot's number and its content as each is written. What it raises stops the writing.
    watch: Callable[[int, int, str], None] | None = None
    # Told a document's text so far, by a writer that works from left to right.
    growing: Callable[[str], None] | None = None


@lru_cache(maxsize=4)
def _clocks(size: int, device: torch.device) -> Tensor:
    """[OFFSETS, size] windows on one run of exponential noise: a row draws an offset, not `size` numbers."""
    noise = generator(0, "clocks").standard_exponential(OFFSETS + size - 1)
    return torch.from_numpy(noise).float().clamp(min=1e-12).to(device).unfold(0, size, 1)


def choose(logits: Tensor, offsets: Tensor, sampling: Sampling) -> Tensor:
    """A column of each row of `logits` [B, V].

    Tokens race, at speeds set by their probabilities. Unlike a search of cumulative sums, that rarely changes when the
    probabilities round differently. A winner outside the nucleus is struck out with all less likely tokens.
    """
    if sampling.temperature == 0:
        return logits.argmax(1)
    if 0 < sampling.top_k < logits.shape[1]:
        logits = logits.masked_fill(logits < logits.topk(sampling.top_k).values[:, -1:], -torch.inf)
    weights = (logits / max(sampling.temperature, 1e-4)).softmax(1)
    speeds = weights / _clocks(weights.shape[1], weights.device)[offsets]
    chosen = speeds.argmax(1)
    rows = torch.arange(len(chosen), device=chosen.device)
    while sampling.top_p < 1:
        likelier = weights > weights.gather(1, chosen[rows, None])
        outside = (weights * likelier).sum(1) >= sampling.top_p
        if not outside.any():
            break
        rows, weights, speeds = rows[outside], weights[outside], speeds[outside] * likelier[outside]
        chosen[rows] = speeds.argmax(1)
    return chosen
