"""`Ladida`, the front door: train, save, load, plan, write."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

from ladida.core import tensors
from ladida.core.hardware import choose_device
from ladida.core.progress import Report, silent
from ladida.core.settings import Settings, number
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions, Source
from ladida.documents.units import Document
from ladida.engine.remote import RemoteWriter
from ladida.fields.columns import joined
from ladida.model import generation, recipe
from ladida.model.saved import Location, Saved
from ladida.model.set_aside import SetAside
from ladida.names import stage as naming
from ladida.plans.plan import Plan
from ladida.storage import folder
from ladida.storage.card import card
from ladida.systems.preset import Preset
from ladida.training import loop, processes
from ladida.training.run import exclusive


class Brief(TypedDict, total=False):
    """What a document is to be."""

    prompt: str | None
    outline: str | None
    label: str | None
    sentences: int | None
    facts: Mapping[str, object] | None
    where: Mapping[str, object] | None


class Style(TypedDict, total=False):
    """How it is written."""

    temperature: float | None
    top_p: float | None
    mode: str | None


class Options(Brief, Style, total=False):
    rows: Source | None  # a document for each of them, in place of `n`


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
        test_out: Location | None = None,
        overwrite: bool = False,
        preset: str | None = None,
        size: str | None = None,
        fields: str | Sequence[str] | None = None,
        settings: Mapping[str, object] | None = None,
        replace_names: bool = False,
        name_model: str | None = None,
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
        `test_out` is a file in which some documents are set aside. With `overwrite` it may replace other ones.
        `replace_names` swaps people, addresses and identifiers for invented ones before anything learns or stores them.
        `reading` takes the reader flags, such as `text_field`, `label_field`, `split` and `language`.
        Under `accelerate launch`, every process must make this call, and each gets the same model.
        """
        began = time.monotonic()
        group, hardware = processes.join(choose_device(device))
        asked = recipe.budget(minutes, steps, seed) | naming.asked(replace_names, name_model)
        options = ReadOptions(**reading)
        if test := None if test_out is None else SetAside(Path(test_out), overwrite):
            test.check(source)
        changes = {**(settings or {}), **{name: value for name, value in (("preset", preset), ("size", size)) if value}}
        changes |= {} if fields is None else {"fields": joined(fields)}
        path, earlier = None if checkpoint is None else Path(checkpoint), None if init is None else Saved(init)
        with exclusive(path if group.is_main else None):
            run = recipe.begin(asked, changes, earlier, path, resume, progress, group)
            run.origin = began - run.record["seconds"]
            data = recipe.gather(run, source, valid, options, hardware, test)
            system = recipe.assemble(run, data, earlier, hardware)
            run.note(f"Read {data.read:,} documents, and held {len(data.valid):,} out for validation.")
            if data.left_out:
                run.note(f"Left out {data.left_out:,} documents that have no sentence or repeat a held-out one.")
            for stage in system.stages(data, run):
                group.require_alike(system)
                loop.train(stage, run)
            run.progress("measuring", 0, "")
            figures = group.broadcast_json(system.figures(data.valid) if group.is_main else {})
        return cls(system, group.broadcast_json(recipe.summary(run, data, hardware)), figures)

    @classmethod
    def load(
        cls,
        model: Location | None = None,
        *,
        device: str = "auto",
        settings: Mapping[str, object] | None = None,
        writer: RemoteWriter | None = None,
        progress: Report = silent,
    ) -> "Ladida":
        """Opens a folder or a hub id, or with no argument the starter model. With `writer`, that server writes."""
        hardware, saved = choose_device(device), Saved(folder.STARTER if model is None else model)
        # What suited the machine that trained it need not suit this one.
        chosen = replace(saved.settings, precision=Settings.precision).updated(settings or {}, trained=True)
        preset = saved.build_remote(chosen, hardware, writer, progress) if writer else saved.build(chosen, hardware)
        return cls(preset, saved.config["training"], saved.config["figures"])

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Writes the model's folder. A model that is there is replaced only with `overwrite`.

        Of several processes that train together, only the first writes.
        """
        if processes.is_worker():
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
    def preset(self) -> Preset:
        """The trained system itself."""
        return self._preset

    @property
    def training(self) -> dict[str, Any]:
        """A summary of the run that made it, as in `config.json`."""
        return dict(self._training)

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that `generate` can be asked for."""
        return tuple(self._preset.symbols.get("labels", ()))

    @property
    def figures(self) -> dict[str, float]:
        """What was measured on held-out documents at the end of training."""
        return dict(self._figures)

    def generate(self, n: int = 1, *, seed: int | None = None, **options: Unpack[Options]) -> list[Document]:
        """Plans and writes `n` documents. Document i depends only on the model, the settings, the seed and i.

        A record that goes against its fields in every draft is left out, and a Python warning gives the shortfall.
        """
        return list(self.stream(n, seed=seed, **options))

    def stream(self, n: int = 1, *, seed: int | None = None, **options: Unpack[Options]) -> Iterator[Document]:
        """`generate`, yielding documents in order as their batches finish. Memory does not grow with `n`."""
        style: dict[str, Any] = {name: value for name, value in options.items() if name in Style.__annotations__}
        brief = {name: value for name, value in options.items() if name not in (*style, "rows")}
        sampling, first = self._preset.sampling(**style), generation.request(self._preset, seed, 0, brief)
        rows = generation.given_rows(self._preset, options.get("rows"))
        indices = range(number("n", n, int, 0, 1e12) if rows is None else len(rows))
        batches = generation.batches(self._preset, (generation.nth(first, at, rows) for at in indices), sampling)
        return generation.keeping_to_fields(self._preset, (document for _, some in batches for document in some))

    def plan(self, *, seed: int | None = None, index: int = 0, **brief: Unpack[Brief]) -> Plan:
        """The plan of document `index` of `generate(seed=seed)`."""
        return self._preset.plan([generation.request(self._preset, seed, index, brief)])[0]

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
                plans[at] = replace(given, seed=generation.seed_or_random(seed), index=at)
        step = generation.batch_size(len(plans), sum(len(given.layout) for given in plans))
        batches = (plans[at : at + step] for at in range(0, len(plans), step))
        documents = [document for batch in batches for document in generation.write(self._preset, batch, sampling)]
        return documents[0] if isinstance(plan, Plan) else documents
