"""The settings of `facts`, and what each size takes. docs/guides/sizes.md explains them."""

import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch

from ladida.checks.weights import FITTED, Weights
from ladida.core import hardware
from ladida.core.errors import LadidaError
from ladida.core.settings import Settings, named, ranged, switch
from ladida.documents.units import Document
from ladida.engine.pretrained import cached
from ladida.training.run import Run
from ladida.training.sizes import GIGABYTE

AMATEUR, NO_AMATEUR = "HuggingFaceTB/SmolLM2-135M", "none"
REVISIONS = {AMATEUR: "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"}  # since no model records that of its amateur
LONG_WORDS, FIXED_SHARE = 350, 0.9
FOR_LONG = {"batch_tokens": 1280, "tuned_share": 0.5, "lora_rank": 8, "temperature": 0.5, "least_length": 0.33}


@dataclass(frozen=True)
class Size:
    backbone: str
    download: float  # GB
    memory: float  # GB in training
    minutes: int  # on a CPU, in fewer than which it hardly learns
    amateur: str = NO_AMATEUR


SIZES = {
    "small": Size(AMATEUR, 0.3, 3.0, 3),
    "medium": Size("HuggingFaceTB/SmolLM2-360M", 0.7, 4.0, 5, AMATEUR),
    "large": Size("HuggingFaceTB/SmolLM2-1.7B", 3.4, 6.0, 10, AMATEUR),
}


@dataclass(frozen=True)
class FactsSettings(Settings):
    temperature: float = ranged(0.7, 0, 10)
    top_p: float = ranged(0.95, 1e-6, 1)
    precision: str = named("auto", "auto", "float32", "bfloat16", "int8")
    memory_mb: int = ranged(1536, 1, 1 << 20)
    size: str = named("large", *SIZES, shape=True)
    backbone: str = named(SIZES["large"].backbone, shape=True)
    tuned_share: float = ranged(1.0, 0.01, 1, shape=True)
    lora_rank: int = ranged(4, 1, 1024, shape=True)
    writer_learning_rate: float = ranged(2e-3, 0, 1e30)
    batch_tokens: int = ranged(512, 16, 1 << 20)
    context_tokens: int = ranged(2048, 64, 32768)
    facts_temperature: float = ranged(0.85, 0, 10)
    amateur: str = named(NO_AMATEUR)
    contrast: float = ranged(0.5, 0, 10)
    least_length: float = ranged(0.66, 0, 1)
    redraws: int = ranged(2, 0, 100)
    draw_facts: bool = switch(True)
    invent_subject: bool = switch(True)
    draw_notes: bool = switch(False)
    boilerplate: bool = switch(True)
    check: bool = switch(True)
    tolerance: float = ranged(0.5, 0, 1)


def sized(settings: FactsSettings, chosen: Collection[str], run: Run, device: torch.device) -> FactsSettings:
    """Takes the size's backbone. Before anything is downloaded, it refuses a size that cannot fit."""
    size = SIZES[settings.size]
    if "backbone" not in chosen:
        settings = settings.updated({"backbone": size.backbone})
    if settings.backbone != size.backbone:
        return settings
    if "amateur" not in chosen:
        settings = settings.updated({"amateur": size.amateur})
    if (free := hardware.memory(device) / GIGABYTE) < size.memory:
        fitting = [name for name, other in SIZES.items() if other.memory <= free]
        raise LadidaError(
            f"--size {settings.size}: training needs about {size.memory:g} GB, and {device} has {free:.1f} GB "
            f"free. {f'Use --size {fitting[-1]}' if fitting else 'Leave --size out'}, or close other programs."
        )
    if device.type == "cpu" and run.deadline(1) < 60 * size.minutes:
        run.warn(f"On a CPU, the {settings.size} size needs {size.minutes} minutes or more. Give it more --minutes.")
    if settings.check and not cached(judge := Weights.load(FITTED).judge):
        run.tell(f"Writing will download {judge}, which is 0.4 GB, to check each sentence.")
    if settings.contrast and settings.amateur == AMATEUR and not cached(AMATEUR, REVISIONS[AMATEUR]):
        run.tell(f"Writing will download {AMATEUR}, which is {SIZES['small'].download:g} GB, to contrast with.")
    if not cached(size.backbone):
        run.tell(f"Downloading {size.backbone}, which is {size.download:g} GB.")
    return settings


def for_length(settings: FactsSettings, chosen: Collection[str], documents: Sequence[Document]) -> FactsSettings:
    """Long documents are learnt whole, so that the writer heeds its earlier text. Tuning fewer layers pays for that.

    They also have more room for a fault, so they are written more carefully, and their sections may end sooner. Where
    nearly all documents have one number of sentences, that number is part of their kind, and none may end sooner.
    """
    changes = dict(FOR_LONG) if statistics.median(len(str(each).split()) for each in documents) > LONG_WORDS else {}
    if max(Counter(len(each.units) for each in documents).values()) >= FIXED_SHARE * len(documents):
        changes["least_length"] = 1
    return settings.updated({name: value for name, value in changes.items() if name not in chosen})
