"""One training run: its budget, its clock, and the checkpoint from which it can go on."""

import glob
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import safetensors
from torch import Tensor

from ladida.core import tensors
from ladida.core.errors import LadidaError, cause
from ladida.core.files import holding, replacing
from ladida.core.progress import Event, Report
from ladida.documents.units import Document
from ladida.training.processes import ProcessGroup
from ladida.training.split import FEWEST

FORMAT = 2
READING_SHARE, ENCODING_SHARE = 0.1, 0.2  # of the budget, the most that `Run.sample` is usually given
CHUNK_UNITS = 512
MOST_UNITS = 500_000  # bounds memory where time does not: with --steps, a GPU or a warm cache

T = TypeVar("T")


@dataclass
class Run:
    """`record` and `tensors` are all that a checkpoint holds. Either `minutes` or `steps` sets the budget.

    Each process of a group has its own clock, so whatever depends on `spent` must go through `group.broadcast_json`.
    """

    record: dict[str, Any]
    report: Report
    path: Path | None = None
    tensors: dict[str, Tensor] = field(default_factory=dict)
    origin: float = field(default_factory=time.monotonic)
    group: ProcessGroup = field(default_factory=ProcessGroup)

    @property
    def seed(self) -> int:
        return self.record["seed"]

    @property
    def steps(self) -> int | None:
        return self.record["steps"]

    @property
    def accumulation(self) -> int:
        """The micro-batches that each process adds to a step."""
        return self.record.get("settings", {}).get("accumulation", 1)

    @property
    def spent(self) -> float:
        """Seconds, those before a resume included."""
        return time.monotonic() - self.origin

    def deadline(self, share: float) -> float:
        """When `share` of the budget will be spent. Never, if steps set the budget."""
        return float("inf") if self.steps else share * 60 * self.record["minutes"]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock, for downloads."""
        start = time.monotonic()
        yield
        self.origin += time.monotonic() - start

    def note(self, message: str) -> None:
        """Tells the user, and keeps it for the model card."""
        if message not in self.record["notes"]:
            self.record["notes"].append(message)
        self.report(Event("note", message))

    def tell(self, message: str) -> None:
        """A note that the model card has no use for."""
        self.report(Event("note", message))

    def warn(self, message: str) -> None:
        self.report(Event("warning", message))

    def progress(self, stage: str, done: float, message: str, stage_seconds_left: float | None = None) -> None:
        left = stage_seconds_left if self.steps else self.deadline(1) - self.spent
        self.report(Event("progress", message, stage, min(done, 1), left))

    def sample(
        self, stage: str, documents: Sequence[Document], share: float, prepare: Callable[[Sequence[Document]], list[T]]
    ) -> list[T]:
        """Prepares as many documents as `share` of the budget allows. A resumed run never takes fewer than before."""
        record, settled = self.record, bool(self.record["stages"])
        wanted, earlier = record["sampled"] if settled else len(documents), record.get("sampled", 0)
        began, allowed = record.setdefault("sampling_began", self.spent), self.deadline(share)
        prepared: list[T] = []
        units, full = 0, False
        while len(prepared) < wanted and not full:
            stop, enough = len(prepared), units + CHUNK_UNITS
            while stop < wanted and units < enough:
                stop, units = stop + 1, units + len(documents[stop].units)
            if self.group.is_main:
                prepared += prepare(documents[len(prepared) : stop])
            over = self.spent - began >= allowed or units >= MOST_UNITS
            full = self.group.broadcast_json(over and stop >= max(FEWEST, earlier))
            if not self.group.is_main:  # a chunk behind, so that they find its embeddings in the cache
                prepared += prepare(documents[len(prepared) : stop])
            if len(prepared) > earlier:
                record["sampled"] = len(prepared)
                self.save()
            done = max(len(prepared) / wanted, 0 if settled else (self.spent - began) / allowed)
            self.progress(stage, done, f"{len(prepared):,} of {wanted:,} documents")
        if len(prepared) < len(documents):
            limit = "The budget" if units < MOST_UNITS else f"The limit of {MOST_UNITS:,} sentences"
            self.note(f"{limit} allows {stage} a random {len(prepared):,} of the {len(documents):,} documents.")
        return prepared

    def rewind(self) -> None:
        """Sets the clock back to the last save, so that a resumed stage does not pay for setting up again."""
        self.origin = time.monotonic() - self.record["seconds"]

    def save(self) -> None:
        self.record["seconds"] = self.spent
        if self.path is not None:
            with replacing(self.path) as scratch, scratch.open("wb") as file:
                file.writelines(tensors.pieces(self.tensors, {"record": json.dumps({"format": FORMAT, **self.record})}))


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not path.exists():
        raise LadidaError(f"{path}: there is no checkpoint to resume. Leave out --resume to start.")
    try:
        stored, metadata = tensors.read(path)
        record = json.loads(metadata["record"])
        if record["format"] > FORMAT:
            raise LadidaError(f"{path}: a newer Ladida wrote this checkpoint. Upgrade Ladida to resume it.")
        return record, {name: tensor.clone() for name, tensor in stored.items()}
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise LadidaError(f"{path}: the checkpoint is damaged ({cause(error)}). Delete it and train again.") from error


@contextmanager
def exclusive(checkpoint: Path | None) -> Iterator[None]:
    """Refuses a second run on one checkpoint."""
    if checkpoint is None:
        yield
        return
    with holding(checkpoint.with_name(checkpoint.name + ".lock"), f"{checkpoint}: another run is using it."):
        for scratch in checkpoint.parent.glob(f".{glob.escape(checkpoint.name)}.{'?' * 8}.tmp"):
            scratch.unlink()  # left by a kill during a save, and as large as a checkpoint
        yield
