"""An entailment model, used twice: for its verdict on two sentences, and for its hidden states over a passage.

It is an encoder, so it is of no writer's family. If it `remembers`, its results are cached on disk by text.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ladida.checks.attention import quicken
from ladida.core.errors import LadidaError
from ladida.engine import matrices
from ladida.engine.compiled import products
from ladida.engine.compiled.linear import round_matrices
from ladida.engine.pretrained import Pretrained, loading
from ladida.engine.vector_cache import VectorCache

VERDICTS = ("contradiction", "entailment", "neutral")
LAYER = -3  # whose states are read. The last two know little but entailment.
MOST_TOKENS = 512
BATCH_CHARACTERS = 2000


@dataclass(frozen=True)
class Passage:
    text: str
    spans: tuple[tuple[int, int], ...]  # of characters


class Judge:
    def __init__(self, source: Pretrained, device: torch.device, remembers: bool = True) -> None:
        self.source, self.device, self.remembers = source, device, remembers

    def compare(self, pairs: Sequence[tuple[str, str]], probes: np.ndarray | None = None) -> list[np.ndarray]:
        """For each premise and hypothesis, the log probabilities of `VERDICTS`, and then the state they come from.

        That state is multiplied by `probes` [width + 1, count] if they are given, whose last row is added.
        """

        def compute(batch: list[Any]) -> list[np.ndarray]:
            verdicts, states = self._compare(batch)
            states = states if probes is None else self._probed(states, probes[:-1]) + probes[-1]
            return list(np.hstack([verdicts, states]))

        return self._cached(f"pairs {_name(probes)}", [json.dumps(pair) for pair in pairs], compute)

    def read(self, passages: Sequence[Passage], probes: np.ndarray | None = None) -> list[np.ndarray]:
        """For each passage, the mean state of each span [spans, width], times `probes` [width, count] if given."""

        def compute(batch: list[Any]) -> list[np.ndarray]:
            return [self._probed(states, probes).ravel() for states in self._read(batch)]

        rows = self._cached(f"spans {_name(probes)}", [json.dumps(astuple(passage)) for passage in passages], compute)
        return [row.reshape(len(passage.spans), -1) for row, passage in zip(rows, passages, strict=True)]

    def _probed(self, states: np.ndarray, probes: np.ndarray | None) -> np.ndarray:
        if probes is not None and len(probes) != states.shape[1]:
            raise LadidaError(f"{self.source.name}: the checks' weights were fitted on another judge. Use that.")
        return states if probes is None else states @ probes

    def _cached(self, name: str, keys: list[str], compute: Callable[[list[Any]], list[np.ndarray]]) -> list[np.ndarray]:
        if not self.remembers:
            with torch.inference_mode():
                return [compute([json.loads(key)])[0] for key in keys]
        distinct = list(dict.fromkeys(keys))
        with closing(VectorCache(f"judge {self.source.revision} {self.device.type} {name}")) as cache:
            known = {key: row for key, row in zip(distinct, cache.get(distinct), strict=True) if row is not None}
            for batch in _batches([key for key in distinct if key not in known]):
                with torch.inference_mode():
                    rows = compute([json.loads(key) for key in batch])
                cache.put(batch, rows)
                known.update(zip(batch, rows, strict=True))
        return [known[key] for key in keys]

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[int]]:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        with loading(self.source, "an entailment model"):
            model = AutoModelForSequenceClassification.from_pretrained(
                self.source.folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(self.source.folder, trust_remote_code=False)
            labels = [model.config.id2label[at].lower() for at in range(model.config.num_labels)]
            order = [labels.index(verdict) for verdict in VERDICTS]
        model.eval().requires_grad_(False).to(self.device)
        quicken(model.base_model, MOST_TOKENS)
        if self.device.type == "cpu":
            _round(model.base_model)
        return model, tokenizer, order

    def _tokenize(self, *columns: list[str], **options: bool) -> Any:
        tokenizer = self._loaded[1]
        most = min(MOST_TOKENS, tokenizer.model_max_length)
        tokens = tokenizer(*columns, padding=True, truncation=True, max_length=most, return_tensors="pt", **options)
        return tokens.to(self.device)

    def _compare(self, pairs: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        model, _, order = self._loaded
        output = model(**self._tokenize([a for a, _ in pairs], [b for _, b in pairs]), output_hidden_states=True)
        verdicts = output.logits[:, order].log_softmax(-1)
        return verdicts.cpu().numpy(), output.hidden_states[-1][:, 0].cpu().numpy()

    def _read(self, passages: list[Any]) -> list[np.ndarray]:
        tokens = self._tokenize([text for text, _ in passages], return_offsets_mapping=True)
        ends = tokens.pop("offset_mapping")[..., 1]
        states = self._loaded[0].base_model(**tokens, output_hidden_states=True).hidden_states[LAYER]
        means = []
        for (_, spans), end, state in zip(passages, ends, states, strict=True):
            bounds = torch.tensor(spans, device=self.device)
            inside = ((end > bounds[:, :1]) & (end <= bounds[:, 1:])).float()
            means.append((inside @ state / inside.sum(1, keepdim=True).clamp(min=1)).cpu().numpy())
        return means


def _name(probes: np.ndarray | None) -> str:
    return "states" if probes is None else hashlib.sha256(probes.tobytes()).hexdigest()


def _batches(keys: list[str]) -> Iterator[list[str]]:
    """Texts of like length go together, so that little is padding."""
    batch: list[str] = []
    for key in sorted(keys, key=len):
        if batch and (len(batch) + 1) * len(key) > BATCH_CHARACTERS:
            yield batch
            batch = []
        batch.append(key)
    if batch:
        yield batch


def _round(model: torch.nn.Module) -> None:
    """Makes the linear layers multiply in eight bits, where the processor can."""
    matrices.tune(model, torch.float32)
    if products.NAME:
        round_matrices(model)
