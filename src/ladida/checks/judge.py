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
from torch import Tensor

from ladida.core.errors import LadidaError
from ladida.engine.compiled import deberta
from ladida.engine.pretrained import Pretrained, loading
from ladida.engine.vector_cache import VectorCache

VERDICTS = ("contradiction", "entailment", "neutral")
UNREAD_LAYERS = 2  # the last, whose states know little but entailment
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
        compiled = self.device.type == "cpu" and deberta.suits(model.config)
        return (_Compiled if compiled else _Stock)(model), tokenizer, order

    def _tokenize(self, *columns: list[str], **options: bool) -> Any:
        tokenizer = self._loaded[1]
        most = min(MOST_TOKENS, tokenizer.model_max_length)
        options |= {"padding": True, "truncation": True}
        return tokenizer(*columns, padding_side="right", max_length=most, return_tensors="pt", **options).to(
            self.device
        )

    def _compare(self, pairs: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        model, _, order = self._loaded
        logits, states = model.classify(self._tokenize([a for a, _ in pairs], [b for _, b in pairs]))
        return logits[:, order].log_softmax(-1).cpu().numpy(), states.cpu().numpy()

    def _read(self, passages: list[Any]) -> list[np.ndarray]:
        tokens = self._tokenize([text for text, _ in passages], return_offsets_mapping=True)
        ends, means = tokens.pop("offset_mapping")[..., 1], []
        for (_, spans), end, state in zip(passages, ends, self._loaded[0].states(tokens), strict=True):
            bounds, end = torch.tensor(spans, device=self.device), end[: len(state)]
            inside = ((end > bounds[:, :1]) & (end <= bounds[:, 1:])).float()
            means.append((inside @ state / inside.sum(1, keepdim=True).clamp(min=1)).cpu().numpy())
        return means


class _Stock:
    """Any entailment model, on any device."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def classify(self, tokens: Any) -> tuple[Tensor, Tensor]:
        """The logits, and the state that they come from."""
        output = self.model(**tokens, output_hidden_states=True)
        return output.logits, output.hidden_states[-1][:, 0]

    def states(self, tokens: Any) -> Sequence[Tensor]:
        return self.model.base_model(**tokens, output_hidden_states=True).hidden_states[-1 - UNREAD_LAYERS]


class _Compiled:
    def __init__(self, model: Any) -> None:
        self.embeddings, self.pooler, self.classifier = model.base_model.embeddings, model.pooler, model.classifier
        self.layers = deberta.Layers(model.base_model.encoder, MOST_TOKENS)

    def _embedded(self, tokens: Any) -> list[Tensor]:
        padded = self.embeddings(tokens["input_ids"], tokens.get("token_type_ids"))
        return [row[:length] for row, length in zip(padded, tokens["attention_mask"].sum(1).tolist(), strict=True)]

    def classify(self, tokens: Any) -> tuple[Tensor, Tensor]:
        states = self.layers.firsts(self._embedded(tokens))
        return self.classifier(self.pooler(states[:, None])), states

    def states(self, tokens: Any) -> Sequence[Tensor]:
        return self.layers.states(self._embedded(tokens), len(self.layers.layers) - UNREAD_LAYERS)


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
