"""What the model asks of every preset."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ladida.documents.units import Document
from ladida.errors import LadidaError
from ladida.hardware import choose_precision
from ladida.plans import Plan
from ladida.pretrained import Pretrained
from ladida.settings import Settings
from ladida.training.loop import Stage
from ladida.training.run import Run
from ladida.training.split import Split
from ladida.writers.backbone import Backbone
from ladida.writers.sampling import Sampling


class Preset(nn.Module, ABC):
    """Its state dict and its `symbols` are all that a model folder keeps of it."""

    needs: ClassVar[tuple[str, ...]]  # the settings that name its pretrained models

    def __init__(
        self,
        settings: Settings,
        revisions: Mapping[str, str],
        backbone: Pretrained,
        device: torch.device,
        symbols: Mapping[str, Any],
    ) -> None:
        super().__init__()
        self.settings, self.revisions, self.symbols = settings, dict(revisions), dict(symbols)
        self.backbone = Backbone(
            backbone, device, choose_precision(settings.precision, device), settings.context_tokens
        )
        self.trained = False

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for name, buffer in self.named_buffers():
            if not buffer.numel():  # its size comes from the corpus
                buffer.resize_(tensors[name].shape)
        self.load_state_dict(tensors)
        self.trained = True

    def refuse_foreign(self, plans: Sequence[Plan], space: str) -> None:
        for plan in plans:
            if plan.space != space:
                raise LadidaError(
                    f"The plan has {f'vectors of {plan.space}' if plan.space else 'no vectors'}, but this model reads "
                    f"{f'those of {space}' if space else 'none'}. Make the plan with this model's plan() or encode()."
                )

    @abstractmethod
    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        """Fits what has a closed form, and yields what needs training. If `trained`, it builds on what is there."""

    @abstractmethod
    def plan(self, seed: int, indices: Sequence[int]) -> list[Plan]:
        """Each plan depends on the seed and its index alone."""

    @abstractmethod
    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        """The plans of existing documents."""

    @abstractmethod
    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        """In the order of `plans`."""

    @abstractmethod
    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        """What the model card reports, by name."""


def perplexity(scores: Sequence[Sequence[np.ndarray]]) -> float:
    """Of the negative log-likelihoods of documents' units' tokens."""
    return math.exp(np.concatenate([unit for document in scores for unit in document]).mean())


def excerpts(documents: Sequence[Document], units: int = 160) -> list[Document]:
    """The beginnings of the first documents, about `units` units in all, for figures that must be quick."""
    taken: list[Document] = []
    while len(taken) < len(documents) and sum(len(document.units) for document in taken) < units:
        taken.append(Document(documents[len(taken)].units[: units // 4]))
    return taken
