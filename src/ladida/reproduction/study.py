"""What both reproductions share: the corpus, the budget, and a folder in which finished work is kept."""

import gc
import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ladida.core.errors import LadidaError, cause
from ladida.core.files import write_text
from ladida.core.hardware import choose_device
from ladida.core.progress import Event, Report
from ladida.core.randomness import generator
from ladida.core.settings import choice, plain
from ladida.documents import duplicates
from ladida.documents.readers import ReadOptions, read
from ladida.documents.units import HEADING, Document
from ladida.model.model import Ladida
from ladida.presets import find, settings_for
from ladida.reproduction import pace
from ladida.storage import folder
from ladida.training.run import exclusive
from ladida.training.split import split

FORMAT = 1
RECORD = "study.json"
TRAINING = 0.6  # of the budget. The number of documents is chosen so that writing and scoring take about the rest
TEST_SHARE = 0.2  # of a corpus that comes with no test set


@dataclass(frozen=True)
class System:
    preset: str
    share: float = 1.0  # of the training time, beside the others'. With none it stays untrained.
    settings: Mapping[str, object] = field(default_factory=dict)
    planner_of: str | None = None  # the system whose planner it takes


@dataclass(frozen=True)
class Corpus:
    train: list[Document]
    valid: list[Document] | None
    test: list[Document]

    @property
    def digest(self) -> str:
        texts = [[str(document) for document in side or ()] for side in (self.train, self.valid, self.test)]
        return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def corpus_at(path: Path, reading: ReadOptions) -> Corpus:
    """A folder with `train`, `test` and perhaps `valid`, as files or folders. Anything else is divided at random."""

    def documents(source: Path) -> list[Document]:
        return [d for d in read(source, reading).documents if any(unit.kind != HEADING for unit in d.units)]

    named = {entry.name.lower().split(".")[0]: entry for entry in sorted(path.iterdir())} if path.is_dir() else {}
    if {"train", "test"} <= named.keys():
        valid = documents(named["valid"]) if "valid" in named else None
        corpus = Corpus(documents(named["train"]), valid, documents(named["test"]))
    else:
        found = documents(path)
        groups = duplicates.groups(found)
        distinct = generator(0, "test set").permutation(sorted(set(groups)))
        held = set(distinct[: round(TEST_SHARE * len(distinct))].tolist())
        train = [d for d, group in zip(found, groups, strict=True) if group not in held]
        test = [d for d, group in zip(found, groups, strict=True) if group in held]
        corpus = Corpus(train, None, test)
    if len(corpus.test) < 4:
        raise LadidaError(f"--data {path}: its test set has {len(corpus.test)} documents, and needs 4. Add more.")
    split(corpus.train, corpus.valid, 0)  # which refuses too few
    return corpus


@dataclass
class Study:
    """`changes` are settings: `SYSTEM.KEY`, or `KEY` for every system that has it and is not defined by it."""

    paper: str
    folder: Path
    corpus: Corpus
    minutes: float
    seeds: int
    documents: int  # that each system writes, for each seed
    systems: dict[str, System]
    changes: Mapping[str, object]
    device: str
    progress: Report

    def __post_init__(self) -> None:
        choose_device(self.device)  # refuses a missing one before any work
        owned = {name: {f.name for f in fields(find(system.preset).Settings)} for name, system in self.systems.items()}
        defining = {name: set(system.settings) for name, system in self.systems.items()}
        for key, value in sorted(self.changes.items(), key=lambda item: "." in item[0]):
            name, _, setting = key.rpartition(".")
            takers = [choice("system", name, self.systems)] if name else [n for n in owned if plain(key) in owned[n]]
            if not takers:
                raise LadidaError(f"--set {key}: none of the systems has that setting. Check its name.")
            for taker in takers:
                if name or plain(key) not in defining[taker]:
                    system = self.systems[taker]
                    self.systems[taker] = replace(system, settings={**system.settings, plain(setting): value})
        for system in self.systems.values():
            settings_for({"preset": system.preset, **system.settings})

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Begins in a new folder, or goes on with the same study in its own."""
        asked = {"paper": self.paper, "data": self.corpus.digest, "minutes": self.minutes, "seeds": self.seeds}
        asked |= {"documents": self.documents, "systems": self._learners, "set": dict(self.changes)}
        if (path := self.folder / RECORD).exists():
            before = _stored(path)
            if key := next((key for key in asked if before.get(key) != asked[key]), None):
                raise LadidaError(
                    f"{self.folder}: it was begun with {key} {before.get(key)}, not {asked[key]}. "
                    "Give the same, or change --out."
                )
        elif self.folder.is_file() or any(self.folder.glob("[!.]*")):
            raise LadidaError(f"--out {self.folder}: it holds other files. Choose a new or empty folder.")
        else:
            _store(path, asked)
        with exclusive(path):
            self._forecast()
            yield

    @property
    def _learners(self) -> list[str]:
        return [name for name, system in self.systems.items() if system.share]

    def _minutes(self, name: str) -> float:
        share = self.systems[name].share / sum(other.share for other in self.systems.values())
        return max(0.01, round(TRAINING * share * self.minutes / self.seeds, 2))

    def _forecast(self) -> None:
        """Says how many steps each system that has not begun will get, and which of them will not learn."""
        found = {}
        for name in (name for name in self._learners if not any(self.place(0).glob(f"{name}.*"))):
            self.progress(Event("progress", name, "timing a step"))
            system = self.systems[name]
            settings, alone = {"preset": system.preset, **system.settings}, bool(system.planner_of)
            found[name] = pace.steps(self.corpus.train, settings, self._minutes(name), self.device, alone)
            gc.collect()
        if found:
            counts = ", ".join(f"{name} {count:,}" for name, count in found.items())
            self.progress(Event("note", f"The writers will get at most about this many steps: {counts}."))
        if short := [name for name, count in found.items() if count < pace.FEWEST_STEPS]:
            needed = math.ceil(self.minutes * pace.FEWEST_STEPS / max(1, min(found.values())))
            warning = f"Under {pace.FEWEST_STEPS} steps are too few for {', '.join(short)} to learn"
            self.progress(Event("warning", f"{warning}. Give --minutes {needed} or more, or fewer --systems."))

    def measured(self, seed: int, measure: Callable[[str, Ladida], dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """For each system, what `measure` finds, with its `training` record and its card's `figures`."""
        found = {}
        for name in self.systems:
            if not (path := self.place(seed) / f"{name}.json").exists():
                self.progress(Event("note", f"{name}, seed {seed + 1} of {self.seeds}"))
                model = self._trained(name, seed)
                self.progress(Event("progress", name, "writing and scoring"))
                began, result = time.monotonic(), measure(name, model)
                kept = {"training": model.training, "figures": model.figures, "seconds": time.monotonic() - began}
                _store(path, result | kept)
                del model
                gc.collect()
            found[name] = _stored(path)
        return found

    def place(self, seed: int) -> Path:
        return self.folder / f"seed-{seed}"

    def _trained(self, name: str, seed: int) -> Ladida:
        system, path = self.systems[name], self.place(seed) / name
        checkpoint = path.with_name(f"{name}.checkpoint")
        if (path / folder.CONFIG).exists():
            checkpoint.unlink(missing_ok=True)
            return Ladida.load(path, device=self.device, settings={"precision": system.settings.get("precision")})
        lender = {"planner_from": str(self.place(seed) / system.planner_of)} if system.planner_of else {}
        model = Ladida.train(
            self.corpus.train,
            self._minutes(name) if system.share else None,
            steps=None if system.share else 1,
            valid=self.corpus.valid,
            preset=system.preset,
            settings={**system.settings, **lender},
            checkpoint=checkpoint,
            resume=checkpoint.exists(),
            seed=seed,
            device=self.device,
            progress=self.progress,
        )
        model.save(path)
        checkpoint.unlink()
        return model


def chosen(systems: Mapping[str, System], names: str | None) -> dict[str, System]:
    """Those named, with any whose planner they take, in the order in which they must be trained."""
    wanted = {choice("system", name, systems) for name in names.split(",")} if names else set(systems)
    if not any(systems[name].share for name in wanted):
        raise LadidaError(f"--systems {names}: none of them is trained. Name another as well.")
    wanted |= {lender for name in wanted if (lender := systems[name].planner_of)}
    return {name: system for name, system in systems.items() if name in wanted}


def affordable(minutes: float, documents: Sequence[Document], words_a_second: float, most: int) -> int:
    """How many such documents can be written and scored in what training leaves of `minutes`."""
    words = sum(len(str(document).split()) for document in documents) / len(documents)
    return int(min(most, max(2, (1 - TRAINING) * minutes * 60 * words_a_second / words)))


def _store(path: Path, record: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **record}) + "\n")


def _stored(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record.pop("format") > FORMAT:
            raise LadidaError(f"{path}: a newer Ladida wrote it. Upgrade Ladida.")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise LadidaError(f"{path}: it is damaged ({cause(error)}). Delete it, and it is made again.") from error
    return record
