"""`Ladida`, the front door: train, save, load, plan, write."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

from ladida import folder, recipe, tensors
from ladida.card import card
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions, Source
from ladida.documents.units import Document
from ladida.errors import LadidaError
from ladida.hardware import choose_device
from ladida.labels import known_label
from ladida.plans import Plan, Request
from ladida.presets import Preset
from ladida.progress import Report, silent
from ladida.saved import Location, Saved
from ladida.settings import Settings, number
from ladida.training import loop, team
from ladida.training.run import exclusive
from ladida.writers.sampling import Sampling

CHUNK_DOCUMENTS, CHUNK_UNITS = 256, 4096
LONGEST_BRIEF, MOST_SENTENCES = 1_000_000, 20_000


class Brief(TypedDict, total=False):
    """What a document is to be."""

    prompt: str | None
    outline: str | None
    label: str | None
    sentences: int | None


class Style(TypedDict, total=False):
    """How it is written."""

    temperature: float | None
    top_p: float | None
    mode: str | None


class Options(Brief, Style, total=False):
    pass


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
        `reading` takes the reader flags, such as `text_field`, `label_field`, `split` and `language`.
        Under `accelerate launch`, every process must make this call, and each gets the same model.
        """
        began = time.monotonic()
        processes, hardware = team.join(choose_device(device))
        budget, options = recipe.budget(minutes, steps, seed), ReadOptions(**reading)
        changes = {**(settings or {}), **({"preset": preset} if preset else {})}
        path, earlier = None if checkpoint is None else Path(checkpoint), None if init is None else Saved(init)
        with exclusive(path if processes.first else None):
            run = recipe.begin(budget, changes, earlier, path, resume, progress, processes)
            run.origin = began - run.record["seconds"]
            data = recipe.gather(run, source, valid, options)
            system = recipe.assemble(run, data, earlier, hardware)
            run.note(f"Read {data.read:,} documents, and held {len(data.valid):,} out for validation.")
            if data.left_out:
                run.note(f"Left out {data.left_out:,} documents that have no sentence or repeat a held-out one.")
            for stage in system.stages(data, run):
                processes.require_alike(system)
                loop.train(stage, run)
            run.progress("measuring", 0, "")
            figures = processes.agree(system.figures(data.valid) if processes.first else {})
        return cls(system, processes.agree(recipe.summary(run, data, hardware)), figures)

    @classmethod
    def load(
        cls, model: Location | None = None, *, device: str = "auto", settings: Mapping[str, object] | None = None
    ) -> "Ladida":
        """Opens a folder or a hub id, or with no argument the starter model."""
        hardware, saved = choose_device(device), Saved(folder.STARTER if model is None else model)
        # What suited the machine that trained it need not suit this one.
        chosen = replace(saved.settings, precision=Settings.precision).updated(settings or {}, trained=True)
        return cls(saved.build(chosen, hardware), saved.config["training"], saved.config["figures"])

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Writes the model's folder. A model that is there is replaced only with `overwrite`.

        Of several processes that train together, only the first writes.
        """
        if team.following():
            return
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
        folder.write(Path(path), config, lambda: tensors.pieces(preset.state_dict()), card(config), overwrite)

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that `generate` can be asked for."""
        return tuple(self._preset.symbols.get("labels", ()))

    @property
    def figures(self) -> dict[str, float]:
        """What was measured on held-out documents at the end of training."""
        return dict(self._figures)

    def generate(self, n: int = 1, *, seed: int | None = None, **options: Unpack[Options]) -> list[Document]:
        """Plans and writes `n` documents. Document i depends only on the model, the settings, the seed and i."""
        return list(self.stream(n, seed=seed, **options))

    def stream(self, n: int = 1, *, seed: int | None = None, **options: Unpack[Options]) -> Iterator[Document]:
        """`generate`, yielding documents in order as their batches finish. Memory does not grow with `n`."""
        style: dict[str, Any] = {name: value for name, value in options.items() if name in Style.__annotations__}
        brief = {name: value for name, value in options.items() if name not in style}
        sampling, first = self._preset.sampling(**style), self._request(seed, 0, brief)
        indices = range(number("n", n, int, 0, 1e12))
        return self._documents((replace(first, index=index) for index in indices), sampling)

    def plan(self, *, seed: int | None = None, index: int = 0, **brief: Unpack[Brief]) -> Plan:
        """The plan of document `index` of `generate(seed=seed)`."""
        return self._preset.plan([self._request(seed, index, brief)])[0]

    def encode(self, document: Document | str) -> Plan:
        """The plan of an existing document, or of Markdown text."""
        return self._preset.encode([parse(document) if isinstance(document, str) else document])[0]

    @overload
    def write(self, plan: Plan, *, seed: int | None = ..., **style: Unpack[Style]) -> Document: ...

    @overload
    def write(self, plan: Sequence[Plan], *, seed: int | None = ..., **style: Unpack[Style]) -> list[Document]: ...

    def write(
        self, plan: Plan | Sequence[Plan], *, seed: int | None = None, **style: Unpack[Style]
    ) -> Document | list[Document]:
        """Writes a plan, or several side by side. Without `seed`, a drawn plan is written as `generate` would."""
        sampling, plans = self._preset.sampling(**style), [plan] if isinstance(plan, Plan) else list(plan)
        for at, given in enumerate(plans):
            if seed is not None or given.seed is None:
                plans[at] = replace(given, seed=_seed(seed), index=at)
        step = _chunk(len(plans), sum(len(given.layout) for given in plans))
        documents = [d for at in range(0, len(plans), step) for d in self._write(plans[at : at + step], sampling)]
        return documents[0] if isinstance(plan, Plan) else documents

    def _request(self, seed: int | None, index: int, brief: Mapping[str, Any]) -> Request:
        """Refuses what the preset cannot follow, before any work."""
        request = Request(_seed(seed), number("index", index, int, 0, 1e12), **brief)
        for name, value in brief.items():
            if value is not None and name not in self._preset.takes:
                raise LadidaError(f"--{name}: this {self._preset.settings.preset} model takes none. Leave it out.")
        for name in ("prompt", "outline"):
            if (text := brief.get(name)) is None:
                continue
            if isinstance(text, str) and len(text) > LONGEST_BRIEF:
                raise LadidaError(f"--{name}: it has over {LONGEST_BRIEF:,} characters. Shorten it.")
            if not (isinstance(text, str) and _has_units(text)):
                raise LadidaError(f"--{name}: it is empty. Give some text, or leave it out.")
        if request.sentences is not None:
            request = replace(request, sentences=number("--sentences", request.sentences, int, 1, MOST_SENTENCES))
        if request.label is not None:
            request = replace(request, label=known_label(str(request.label), self.labels))
        return request

    def _documents(self, requests: Iterable[Request], sampling: Sampling) -> Iterator[Document]:
        return (document for _, documents in self._batches(requests, sampling) for document in documents)

    def _batches(
        self, wanted: Iterable[Request | Plan], sampling: Sampling | None
    ) -> Iterator[tuple[list[Plan], list[Document]]]:
        """Plans all requests or takes all plans, a batch at a time. Without `sampling`, nothing is written."""
        waiting, step = iter(wanted), 16
        while chunk := list(islice(waiting, step)):
            requests = [item for item in chunk if isinstance(item, Request)]
            plans = self._preset.plan(requests) if requests else [item for item in chunk if isinstance(item, Plan)]
            yield plans, (documents := self._write(plans, sampling) if sampling else [])
            units = max(sum(len(plan.layout) for plan in plans), sum(len(document.units) for document in documents))
            step = _chunk(len(plans), units)

    def _digest(self) -> str:
        """That of the weights, as in the name of their file."""
        return folder.digest(tensors.pieces(self._preset.state_dict()))

    def _write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        documents = []
        for plan, document in zip(plans, self._preset.write(plans, sampling), strict=True):
            units = (*document.units[:-1], *(replace(unit, after="\n") for unit in document.units[-1:]))
            documents.append(replace(document, units=units, id=f"{plan.seed}-{plan.index:06}"))
        return documents


@lru_cache(maxsize=2)  # a job asks about one prompt and one outline for each of its documents
def _has_units(text: str) -> bool:
    return bool(parse(text).units)


def _seed(seed: int | None) -> int:
    return secrets.randbelow(10**9) if seed is None else number("seed", seed, int, 0, 2**63)


def _chunk(documents: int, units: int) -> int:
    """How many documents like these to write at a time, so that memory does not grow with their number."""
    return min(CHUNK_DOCUMENTS, 1 + CHUNK_UNITS * documents // (1 + units))
