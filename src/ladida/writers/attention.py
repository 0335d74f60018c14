"""Attention in float32 inside a bfloat16 model. On a CPU, torch's bfloat16 attention is up to three times slower."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "ladida_float32"


def _attend(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *arguments: Any, **options: Any) -> Any:
    with torch.autocast("cpu", enabled=False):
        return sdpa_attention_forward(module, query.float(), key.float(), value.float(), *arguments, **options)


def tune(model: Any, device: torch.device, dtype: torch.dtype) -> torch.dtype:
    """Switches `model` to it where that gains, and returns the precision in which to cache its keys and values."""
    if device.type == "cpu" and dtype != torch.float32 and model.config._attn_implementation == "sdpa":
        AttentionInterface.register(NAME, _attend)
        AttentionMaskInterface.register(NAME, sdpa_mask)
        model.set_attn_implementation(NAME)
    return torch.float32 if model.config._attn_implementation == NAME else dtype
