"""The `flat` preset: the default's backbone and adapters with no plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ladida.core.settings import ranged
from ladida.documents.units import Document
from ladida.engine.sampling import Sampling
from ladida.plans import labels
from ladida.plans.plan import Plan, Request
from ladida.systems.adapters import examples
from ladida.systems.adapters.backbone import Backbone
from ladida.systems.adapters.network import Adapters
from ladida.systems.adapters.settings import AdapterSettings
from ladida.systems.flat import writer as flat
from ladida.systems.preset import Unplanned, blank_plans
from ladida.training.loop import Stage
from ladida.training.run import READING_SHARE, Run
from ladida.training.split import Split


@dataclass(frozen=True)
class FlatSettings(AdapterSettings):
    temperature: float = ranged(0.85, 0, 10)  # with no plan, its variety has no other source
    repeat_penalty: float = ranged(1.0, 0, 10)
    rarity_bonus: float = ranged(1.0, 0, 2)


class Flat(Unplanned):
    Settings = FlatSettings
    needs, takes = ("backbone",), ("prompt", "label")
    sizes: Tensor  # a usual and the longest training document, in tokens

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.backbone = Backbone.of(self.pretrained("backbone"), self.device, self.settings)
        self.writer = Adapters(self.backbone, 0, flat.SCALARS, self.settings.adapter_rank, self.backbone.end)
        self.register_buffer("sizes", torch.zeros(2, dtype=torch.int64))

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        train = run.sample(
            "reading", split.train, READING_SHARE, lambda ds: [flat.tokenize(self.backbone, d) for d in ds]
        )
        self.writer.lexicon.count([unit for units in train for unit in units])
        sizes = [sum(map(len, units)) for units in train]
        self.sizes = torch.tensor([int(np.quantile(sizes, 0.9)), max(sizes)])
        names = [document.label for document in split.train]
        self.symbols["labels"] = labels.count(names, self.symbols.get("labels", {}))
        pairs = labels.balanced(list(zip(train, names, strict=False)), names[: len(train)])
        held_out = [(flat.tokenize(self.backbone, document), document.label) for document in split.valid]
        seen, valid = ([s for pair in side for s in flat.sources(self.writer, *pair)] for side in (pairs, held_out))
        if not self.trained:
            examples.calibrate(self.writer, seen)
        yield examples.stage(self.writer, seen, valid, self.settings, run.seed)

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        return blank_plans([replace(r, label=labels.choose(r, self.symbols["labels"])) for r in requests])

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        self.refuse_foreign(plans, "")
        return flat.write(self.writer, plans, sampling, self.settings.memory_mb, *self.sizes.tolist())

    def score(self, documents: Sequence[Document]) -> list[list[np.ndarray]]:
        return [flat.score(self.writer, document) for document in documents]
