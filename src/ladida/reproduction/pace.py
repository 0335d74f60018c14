"""How many steps a system's writer will get, found by timing a few before the long work begins."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ladida.core.hardware import choose_device
from ladida.core.progress import silent
from ladida.documents.readers import ReadOptions
from ladida.documents.units import Document
from ladida.model import recipe
from ladida.training.loop import Stage
from ladida.training.processes import ProcessGroup
from ladida.training.weights import Weights

FEWEST_STEPS = 300  # a rule of thumb: in fewer, a writer hardly learns
DOCUMENTS, UNITS, TIMED = 8, 30, 2  # that the trial prepares, of each of them, and its steps after the first


def steps(
    documents: Sequence[Document], settings: Mapping[str, object], minutes: float, device: str, alone: bool
) -> int:
    """At most: reading the corpus and validating take time too. A writer that is `alone` trains no earlier stage."""
    hardware = choose_device(device)
    run = recipe.begin({"minutes": minutes}, settings, None, None, False, silent, ProcessGroup())
    data = recipe.gather(run, documents, None, ReadOptions(), hardware, None)
    preset, share = recipe.assemble(run, data, None, hardware), 1.0
    few = [replace(document, units=document.units[:UNITS]) for document in data.train[:DOCUMENTS]]
    many = few * DOCUMENTS  # to fill whole batches, while each sentence is encoded once
    stages = preset.stages(replace(data, train=many, groups=list(range(len(few))) * DOCUMENTS, valid=few[:2]), run)
    while (stage := next(stages)).name != "writer":
        share -= 0 if alone else stage.share
    return int(60 * minutes * share / (_seconds(stage) * run.accumulation))


def _seconds(stage: Stage) -> float:
    weights, began = Weights(stage.network.train(), stage.weight_decay, 0), 0.0
    for step in range(1 + TIMED):
        began = time.monotonic() if step == 1 else began
        stage.loss(step).backward()
        weights.update(0, step + 1)
        next(iter(weights.live.values())).sum().item()  # which waits for a GPU
    return (time.monotonic() - began) / TIMED
