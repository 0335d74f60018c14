"""The settings of the LADIDA presets, and how they are fitted to a corpus, a budget and a machine."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors
import torch

from ladida.core.settings import named, ranged, switch
from ladida.documents.units import Document
from ladida.engine.language_model import configuration
from ladida.engine.pretrained import Pretrained
from ladida.papers.ladida.planner import PlannerSettings
from ladida.papers.ladida.vec2seq import WriterSettings
from ladida.training.run import ENCODING_SHARE, Run
from ladida.training.sizes import LEARNING_BYTES, depart, require_fit
from ladida.training.split import FEWEST

ENCODED_WORDS = 500  # a second, by an encoder of BERT's size on one core
SHORT_MINUTES = 120  # too few for the full-size planner, even on a GPU
NARROW_WIDTH, BATCH_SLOTS = 128, 768


@dataclass(frozen=True)
class LadidaSettings(PlannerSettings, WriterSettings):
    """The defaults are the paper's full size."""

    temperature: float = ranged(1.0, 0, 10)
    scale: bool = switch(True)
    planner_from: str = named("", shape=True)


def scaled(
    settings: LadidaSettings,
    chosen: Collection[str],
    documents: Sequence[Document],
    run: Run,
    device: torch.device,
    planned: bool,
) -> LadidaSettings:
    lengths, on_cpu = [len(document.units) for document in documents], device.type == "cpu"
    if not settings.planner_from:
        most = min(settings.max_sentences, max(lengths), math.ceil(1.25 * np.quantile(lengths, 0.95)))
        reason = "to suit the documents' lengths"
        if on_cpu and not run.steps:  # a run encodes at least this many windows, with the held-out ones
            words = sum(len(str(document).split()) for document in documents[:100]) / sum(lengths[:100])
            affordable = max(16, int(run.deadline(ENCODING_SHARE) * ENCODED_WORDS / (FEWEST + 2) / words))
            most, reason = min((most, reason), (affordable, "to suit a CPU and this budget"))
        settings = depart(settings, {"max_sentences": most}, chosen, run, reason)
    short = on_cpu or run.deadline(1) < 60 * SHORT_MINUTES
    if short and planned:
        settings = depart(settings, {"warm_start": True}, chosen, run, "so that the writer soon reads its vectors")
    if short and planned and not settings.planner_from:
        width = settings.planner_width if "planner_width" in chosen else NARROW_WIDTH
        planner = {
            "planner_width": width,
            "planner_depth": 3,
            "planner_components": 3 * width // 8,
            "prediction": "v",
            "padding": "eod",
            "correlated_noise": True,
            "planner_learning_rate": min(round(0.25 / width, 4) or 1e-4, 0.005),
            "planner_batch": max(4, BATCH_SLOTS // (settings.max_sentences + 2)),
            "planner_share": 0.15,
            "diffusion_steps": 50,
        }
        settings = depart(settings, planner, chosen, run, "so that the planner learns in minutes")
    if on_cpu:
        tune = settings.tune if "tune" in chosen else "lora"
        rate = 1e-3 if tune == "lora" else 1e-4
        writer = {"tune": tune, "context_tokens": 64, "dropout": False, "writer_learning_rate": rate}
        settings = depart(settings, writer, chosen, run, "to suit a CPU")
    return settings


def check_memory(
    settings: LadidaSettings,
    mode: str,
    backbone: Pretrained,
    documents: Sequence[Document],
    device: torch.device,
    trains_planner: bool,
) -> None:
    """The estimate is on the low side, so that only what cannot fit is refused."""
    config, weights = configuration(backbone), 0
    for path in backbone.folder.glob("*.safetensors"):
        with safetensors.safe_open(path, "pt") as file:
            weights += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    words = [len(str(document).split()) for document in documents[:1000]]
    sentence = 2 * sum(words) / sum(len(document.units) for document in documents[:1000])  # tokens, with padding
    token_bytes = 34 * config.hidden_size * config.num_hidden_layers  # the activations kept for the backward pass

    def footprint(s: LadidaSettings) -> float:
        learning = {"all": weights, "decoder": weights // 3, "lora": 0}[s.tune]
        context = min(s.context_tokens, max(words)) if "c" in mode else 0
        rows = s.writer_batch * ((context + sentence) * token_bytes + 12 * sentence * config.vocab_size)
        network = 12 * s.planner_width**2 * s.planner_depth if "v" in mode else 0
        slots = s.planner_batch * (s.max_sentences + 2) * 34 * s.planner_width * s.planner_depth
        planner = LEARNING_BYTES * network + slots if trains_planner else 0
        return 4 * (weights + network) + max(planner, (LEARNING_BYTES - 4) * learning + rows)

    least = {"writer_batch": 1} | ({"context_tokens": 64} if "c" in mode else {})
    if trains_planner:
        least |= {"planner_batch": 1, "planner_depth": 2, "planner_width": NARROW_WIDTH}
    require_fit(settings, footprint, least, device)
