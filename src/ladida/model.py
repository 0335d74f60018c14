"""`Ladida`, the front door: train, save, load, plan, write."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, overload

import safetensors.torch
import torch

from ladida import folder, recipe
from ladida.card import card
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions, Source, read
from ladida.documents.units import Document
from ladida.errors import LadidaError
from ladida.hardware import choose_device
from ladida.plans import Plan
from ladida.presets import PRESETS, Preset
from ladida.pretrained import download, fetch
from ladida.progress import Event, Report, silent
from ladida.randomness import initialising
from ladida.settings import Settings, number
from ladida.training import loop
from ladida.training.run import Run, exclusive, read_checkpoint
from ladida.training.split import split
from ladida.writers.sampling import Sampling

Location = str | PathLike[str]

# Documents are written this many at a time, or fewer if they are long, so that memory does not grow with their number.
CHUNK_DOCUMENTS, CHUNK_UNITS = 256, 4096


class Ladida:
    """A trained model. Get one from `Ladida.train` or `Ladida.load`."""

    def __init__(self, preset: Preset, training: Mapping[str, Any], figures: Mapping[str, float]) -> None:
        self._preset, self._training, self._figures = preset, training, figures

    @classmethod
    def train(
        cls,
        source: Source,
        minutes: float | None = None,
        *,
        steps: int | None = None,
        valid: Source | None = None,
        preset: str | None = None,
        settings: Mapping[str, object] | None = None,
        init: Location | None = None,
        checkpoint: Location | None = None,
        resume: bool = False,
        seed: int | None = None,
        device: str = "auto",
        progress: Report = silent,
        **reading: Any,
    ) -> "Ladida":
        """Learns from a path, or from an iterable of strings, dicts or documents, in 20 minutes by default.

        With `checkpoint`, a file's path, the run saves itself as it goes and `resume=True` spends what was left.
        `reading` takes the reader flags: `text_field`, `label_field`, `prompt_field`, `split` and `language`.
        """
        began, hardware = time.monotonic(), choose_device(device)
        asked, path = recipe.budget(minutes, steps, seed), None if checkpoint is None else Path(checkpoint)
        if resume and path is None:
            raise LadidaError("There is no checkpoint to resume. Give its path as `checkpoint`.")
        if not resume and path is not None and path.exists():
            raise LadidaError(f"{path}: an unfinished run lies here. Pass --resume, or delete it to start again.")
        with exclusive(path):
            earlier = None if init is None else _Saved(init)
            record, tensors = read_checkpoint(path) if resume and path else ({}, {})
            chosen = Settings().updated(record.get("settings") or (earlier.config["settings"] if earlier else {}))
            chosen = chosen.updated({**(settings or {}), **({"preset": preset} if preset else {})}, bool(earlier))
            wanted = recipe.fresh(asked, chosen, earlier and earlier.weights)
            if record:
                recipe.require_same(record, wanted, asked)
            run = Run(record or wanted, progress, path, tensors, began - record.get("seconds", 0))

            options = ReadOptions(**reading)
            documents = _documents(source, options, progress)
            data = split(documents, None if valid is None else _documents(valid, options, progress), run.seed)
            recipe.note_data(run.record, data)
            progress(Event("note", f"Read {data.read:,} documents, and held {len(data.valid):,} out for validation."))
            if data.left_out:
                run.note(f"Left out {data.left_out:,} documents that have no sentence or repeat a held-out one.")

            revisions = run.record["revisions"] or (earlier.config["revisions"] if earlier else {})
            with run.paused():
                found = {
                    role: fetch(getattr(chosen, role), revisions.get(role)) for role in PRESETS[chosen.preset].needs
                }
            chosen = chosen.updated({role: model.name for role, model in found.items()})
            run.record["revisions"] = {role: model.revision for role, model in found.items()}
            if earlier:
                system = earlier.build(chosen, hardware)
            else:
                with initialising(run.seed):
                    system = PRESETS[chosen.preset](chosen, run.record["revisions"], found["backbone"], hardware, {})

            for stage in system.stages(data, run):
                loop.train(stage, run)
            run.progress("measuring", 0, "")
            figures = system.figures(data.valid)
        training = {
            name: run.record[name]
            for name in ("minutes", "steps", "seed", "init", "data", "sampled", "stages", "notes")
        }
        threads = f", {torch.get_num_threads()} threads" * (hardware.type == "cpu")
        return cls(system, {**training, "seconds": run.spent, "hardware": hardware.type + threads}, figures)

    @classmethod
    def load(
        cls, model: Location | None = None, *, device: str = "auto", settings: Mapping[str, object] | None = None
    ) -> "Ladida":
        """Opens a folder or a hub id, or with no argument the starter model."""
        hardware, saved = choose_device(device), _Saved(folder.STARTER if model is None else model)
        # What suited the machine that trained it need not suit this one.
        chosen = replace(saved.settings, precision=Settings.precision).updated(settings or {}, trained=True)
        return cls(saved.build(chosen, hardware), saved.config["training"], saved.config["figures"])

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Writes the model's folder. A model that is there is replaced only with `overwrite`."""
        preset = self._preset
        config = {
            "preset": preset.settings.preset,
            **{role: getattr(preset.settings, role) for role in preset.needs},
            "revisions": preset.revisions,
            "settings": asdict(preset.settings),
            "symbols": preset.symbols,
            "training": self._training,
            "figures": self._figures,
        }
        weights = safetensors.torch.save({name: x.cpu().contiguous() for name, x in preset.state_dict().items()})
        folder.write(Path(path), config, weights, card(config), overwrite)

    @property
    def figures(self) -> dict[str, float]:
        """What was measured on held-out documents at the end of training."""
        return dict(self._figures)

    def generate(
        self, n: int = 1, *, seed: int | None = None, temperature: float | None = None, top_p: float | None = None
    ) -> list[Document]:
        """Plans and writes `n` documents. Document i depends only on the model, the settings, the seed and i."""
        return list(self.stream(n, seed=seed, temperature=temperature, top_p=top_p))

    def stream(
        self, n: int = 1, *, seed: int | None = None, temperature: float | None = None, top_p: float | None = None
    ) -> Iterator[Document]:
        """`generate`, yielding documents in order as their batches finish. Memory does not grow with `n`."""
        n, seed, sampling = number("n", n, int, 0, 1e12), _seed(seed), self._sampling(temperature, top_p)
        done, step = 0, 16
        while done < n:
            plans = self._preset.plan(seed, range(done, min(n, done + step)))
            yield from (documents := self._write(plans, sampling))
            done += len(plans)
            step = min(CHUNK_DOCUMENTS, 1 + CHUNK_UNITS * len(plans) // (1 + sum(len(d.units) for d in documents)))

    def plan(self, *, seed: int | None = None, index: int = 0) -> Plan:
        """The plan of document `index` of `generate(seed=seed)`."""
        return self._preset.plan(_seed(seed), [number("index", index, int, 0, 1e12)])[0]

    def encode(self, document: Document | str) -> Plan:
        """The plan of an existing document, or of Markdown text."""
        return self._preset.encode([parse(document) if isinstance(document, str) else document])[0]

    @overload
    def write(
        self, plan: Plan, *, seed: int | None = ..., temperature: float | None = ..., top_p: float | None = ...
    ) -> Document: ...

    @overload
    def write(
        self,
        plan: Sequence[Plan],
        *,
        seed: int | None = ...,
        temperature: float | None = ...,
        top_p: float | None = ...,
    ) -> list[Document]: ...

    def write(
        self,
        plan: Plan | Sequence[Plan],
        *,
        seed: int | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
    ) -> Document | list[Document]:
        """Writes a plan, or several side by side. Without `seed`, a drawn plan is written as `generate` would."""
        plans = [plan] if isinstance(plan, Plan) else plan
        plans = [
            p
            if seed is None and p.seed is not None
            else replace(p, seed=_seed(seed), index=p.index + at * (p.seed is None))
            for at, p in enumerate(plans)
        ]
        sampling = self._sampling(temperature, top_p)
        documents = [
            d
            for at in range(0, len(plans), CHUNK_DOCUMENTS)
            for d in self._write(plans[at : at + CHUNK_DOCUMENTS], sampling)
        ]
        return documents[0] if isinstance(plan, Plan) else documents

    def _sampling(self, temperature: float | None, top_p: float | None) -> Sampling:
        settings = self._preset.settings.updated({"temperature": temperature, "top_p": top_p})
        return Sampling(settings.temperature, settings.top_p, settings.trust)

    def _write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        documents = []
        for plan, document in zip(plans, self._preset.write(plans, sampling), strict=True):
            units = (*document.units[:-1], *(replace(unit, after="\n") for unit in document.units[-1:]))
            documents.append(replace(document, units=units, id=f"{plan.seed}-{plan.index:06}"))
        return documents


class _Saved:
    """A model folder, read and checked, before its backbone is loaded."""

    def __init__(self, location: Location) -> None:
        self.path = Path(location).expanduser()
        if not self.path.exists():
            if not isinstance(location, str) or location.count("/") != 1 or Path(location).parent.is_dir():
                raise LadidaError(f"{location}: no such model. Give a folder made by `ladida train`, or a hub id.")
            self.path = download(location)
        self.config, self.weights = folder.read(self.path)
        try:
            self.settings = Settings().updated(self.config["settings"])
            self.revisions = {role: self.config["revisions"][role] for role in PRESETS[self.settings.preset].needs}
            card(self.config)
        except (LadidaError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise folder.damaged(self.path, error) from error

    def build(self, settings: Settings, device: torch.device) -> Preset:
        backbone = fetch(settings.backbone, self.revisions["backbone"])
        try:
            with initialising(0):
                preset = PRESETS[settings.preset](settings, self.revisions, backbone, device, self.config["symbols"])
            preset.restore(safetensors.torch.load(self.weights))
        except (KeyError, RuntimeError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise folder.damaged(self.path, error) from error
        return preset


def _seed(seed: int | None) -> int:
    return secrets.randbelow(10**9) if seed is None else number("seed", seed, int, 0, 2**63)


def _documents(source: Source, options: ReadOptions, progress: Report) -> list[Document]:
    corpus = read(source, options)
    if corpus.skipped:
        progress(Event("warning", f"Skipped {len(corpus.skipped):,} files. `ladida inspect` lists them."))
    return corpus.documents
