"""The presets `ladida-cv`, `-v` and `-c`: LADIDA as published. docs/papers/ladida.md maps the paper to the code."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ladida.core import tensors
from ladida.core.errors import LadidaError
from ladida.core.hardware import choose_precision
from ladida.core.randomness import generator, shuffle_rows
from ladida.core.settings import Settings
from ladida.diffusion.space import StandardSpace
from ladida.documents.pieces import in_pieces
from ladida.documents.units import Document
from ladida.engine.encoder import Encoder
from ladida.engine.lora import in_eight_bits
from ladida.engine.pretrained import Pretrained, fetch
from ladida.engine.sampling import Sampling
from ladida.papers.ladida import writer
from ladida.papers.ladida.language_model import SentenceModel
from ladida.papers.ladida.planner import LatentPlanner, PlannerSettings, has_end
from ladida.papers.ladida.settings import LadidaSettings, check_memory, scaled
from ladida.papers.ladida.vec2seq import Vec2Seq
from ladida.plans.plan import Plan, Request, layout_of, one_line
from ladida.storage import folder
from ladida.storage.migrations import migrated
from ladida.systems.preset import Preset, Unplanned, excerpts, perplexity, refuse_empty
from ladida.training.batching import leading
from ladida.training.loop import Stage
from ladida.training.run import ENCODING_SHARE, Run
from ladida.training.sizes import depart
from ladida.training.split import VALID_UNITS, Split

CPU_VALID_UNITS, FIGURE_UNITS = 120, 48
COUNTED_PLANS, COUNTING_WORK = 64, 2e11  # for the share with no EOD: so many plans, or on a CPU so many products

Encoded = tuple[Document, np.ndarray | None]  # a document, with a row for each unit if the preset has vectors


class Sequential(Preset):
    """What the three share: documents of at most `max_sentences`, written sentence by sentence."""

    Settings = LadidaSettings
    limits: Tensor  # the most tokens of a training sentence, and the fewest sentences of a document

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings, rounds = self.settings, _rounds(self.settings, self.device)
        dtype, rank = torch.float32 if rounds else self.dtype, settings.lora_rank if settings.tune == "lora" else 0
        model = SentenceModel(self.pretrained("backbone"), self.device, dtype, settings.tune == "all", rank, rounds)
        self.writer = Vec2Seq(model, self.modes[0], self.symbols.get("width", 0), settings)
        self.register_buffer("limits", torch.tensor([1, 1]))

    @classmethod
    def prepare(
        cls, settings: Any, chosen: Collection[str], split: Split, run: Run, device: torch.device
    ) -> tuple[Any, dict[str, Any]]:
        trains_planner = "v" in cls.modes[0] and not settings.planner_from
        if settings.scale:
            settings = scaled(settings, chosen, split.train, run, device, "v" in cls.modes[0])
        backbone = fetch(settings.backbone, run.record["revisions"]["backbone"])
        check_memory(settings, cls.modes[0], backbone, split.train, device, trains_planner)
        return settings, {}

    def _fits(self, contents: Sequence[str]) -> list[bool]:
        """Room is left for a heading's marks and two line breaks."""
        return [len(tokens) + 6 <= self.writer.longest for tokens in self.writer.model.tokenize_units(contents)]

    def _embed(self, documents: Sequence[Document]) -> list[Encoded]:
        return [(document, None) for document in documents]

    def _in_pieces(self, documents: Sequence[Document]) -> list[Document]:
        refuse_empty(documents)
        return [in_pieces(document, self._fits) for document in documents]

    def _corpus(self, split: Split, run: Run) -> tuple[list[Encoded], list[Encoded]]:
        """Both sides in windows, and as much of the training side as there is time to encode."""
        most = self.settings.max_sentences

        def prepare(some: Sequence[Document]) -> list[list[Encoded]]:
            parts = [windows(document, most) for document in self._in_pieces(some)]  # pieces may overfill a window
            encoded = iter(self._embed([window for part in parts for window in part]))
            return [[next(encoded) for _ in part] for part in parts]

        train, valid = ([w for d in side for w in windows(d, most)] for side in (split.train, split.valid))
        if long := sum(len(document.units) > most for document in split.train):
            train = [train[at] for at in generator(run.seed, "windows").permutation(len(train))]
            run.note(
                f"{long:,} documents have more than max_sentences={most} sentences, so they are cut into windows. "
                f"Each window is learned, and counted from here on, as a document: {len(train):,} in all."
            )
        enough = CPU_VALID_UNITS if self.device.type == "cpu" else VALID_UNITS
        held_out = prepare(leading(valid, lambda document: len(document.units), enough))
        parts = run.sample("encoding" if "encoder" in self.needs else "reading", train, ENCODING_SHARE, prepare)
        seen = [window for part in parts for window in part]
        if extra := sum(len(d.units) for d, _ in seen) - sum(len(d.units) for d in train[: len(parts)]):
            run.note(f"Sentences too long for the encoder or the backbone are used in pieces, {extra:,} more in all.")
        return seen, [window for part in held_out for window in part]

    def _writer_stage(self, train: Sequence[Encoded], valid: Sequence[Encoded], run: Run) -> Stage:
        seen, held_out = ([s for pair in side for s in self.writer.sentences(*pair)] for side in (train, valid))
        fewest = np.quantile([len(document.units) for document, _ in train], 0.02, method="lower")
        self.limits = torch.tensor([max(len(sentence.tokens) for sentence in seen), int(fewest)])
        unknown = self.writer.model.tokenizer.unk_token_id
        if unknown != self.writer.model.end and (lost := sum(s.tokens.count(unknown) for s in seen)):
            run.note(f"The backbone has no token for {lost:,} pieces of the text, and will not write their like.")
        if self.settings.warm_start and "v" in self.writer.mode and not self.trained:
            self.writer.warm_up(seen)
        return self.writer.stage(seen, held_out, run.seed)

    def _write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        tokens, fewest = self.limits.tolist()
        return writer.write(self.writer, plans, sampling, writer.Limits(tokens, fewest, self.settings.max_sentences))

    def _score(self, encoded: Iterable[Encoded]) -> list[list[np.ndarray]]:
        documents = [self.writer.sentences(*pair) for pair in encoded]
        scores = iter(self.writer.score([sentence for document in documents for sentence in document]))
        return [[next(scores) for _ in document] for document in documents]


class ContextOnly(Sequential, Unplanned):
    """Eq. 9. It has no plan, and ends a document by writing an empty sentence."""

    needs, figure_units = ("backbone",), FIGURE_UNITS

    @classmethod
    def prepare(cls, settings: Any, *arguments: Any) -> tuple[Any, dict[str, Any]]:
        if settings.planner_from:
            raise LadidaError("planner_from: ladida-c has no planner. Leave it out, or train ladida-cv or ladida-v.")
        return super().prepare(settings, *arguments)

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        yield self._writer_stage(*self._corpus(split, run), run)

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        self.refuse_foreign(plans, "")
        return self._write(plans, sampling)

    def score(self, documents: Sequence[Document]) -> list[list[np.ndarray]]:
        """The last unit has the document's end too."""
        scores = self._score(self._embed(self._in_pieces(documents)))
        return [[*units[:-2], np.concatenate(units[-2:])] for units in scores]


class Planned(Sequential):
    """Eq. 4: the planner and the writer are trained one after the other, on the same frozen embeddings."""

    needs = ("backbone", "encoder")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.space = StandardSpace(self.symbols["encoder"], self.revisions["encoder"], self.symbols["width"])
        self.planner = LatentPlanner(self.settings, self.symbols["width"], self.device, self.dtype)

    @classmethod
    def prepare(
        cls, settings: Any, chosen: Collection[str], split: Split, run: Run, device: torch.device
    ) -> tuple[Any, dict[str, Any]]:
        encoder = fetch(settings.encoder, run.record["revisions"]["encoder"])
        symbols: dict[str, Any] = {}
        run.note(f"Sentences are encoded by {encoder.name}. The paper's encoder is DefSent, with CLS pooling.")
        if settings.planner_from:
            settings, symbols = _inherit(settings, chosen, encoder, run)
        settings, _ = super().prepare(settings, chosen, split, run, device)
        if not symbols:  # only a model that is loaded whole knows its width
            symbols = {"encoder": encoder.name, "width": _encoder(encoder, settings, device).embed(["A"]).shape[1]}
        return settings, symbols

    @cached_property
    def encoder(self) -> Encoder:
        """Loaded on first use, as generating needs none."""
        return _encoder(self.pretrained("encoder"), self.settings, self.device)

    def _fits(self, contents: Sequence[str]) -> list[bool]:
        pairs = zip(super()._fits(contents), contents, strict=True)
        return [fits and self.encoder.fits(f"###### {text}") for fits, text in pairs]

    def _embed(self, documents: Sequence[Document]) -> list[Encoded]:
        embeddings = self.encoder.embed([one_line(unit) for document in documents for unit in document.units])
        return list(zip(documents, np.split(embeddings, np.cumsum([len(d.units) for d in documents])), strict=False))

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        borrowed = self.settings.planner_from and not self.trained
        if borrowed:
            self._borrow()
        train, valid = self._corpus(split, run)
        seen, held_out = ([vectors for _, vectors in side if vectors is not None] for side in (train, valid))
        if fresh := not (borrowed or self.trained):
            self.space.fit(seen)
        for vectors in (*seen, *held_out):
            vectors[:] = self.space.standardise(vectors)  # in place, as they can take gigabytes
        if fresh:
            self.planner.fit(seen)
        if not borrowed:
            yield self.planner.stage(seen, held_out, run.seed)
        yield self._writer_stage(train, valid, run)

    def _borrow(self) -> None:
        path = Path(self.settings.planner_from).expanduser()
        if (weights := folder.read(path)[1]).name != self.symbols["planner_from"]:
            raise LadidaError(f"{path}: the model has changed since the run began. Restore it, or start again.")
        stored = tensors.read(weights)[0]
        for name in ("space", "planner"):
            own = {key.removeprefix(f"{name}."): x for key, x in stored.items() if key.startswith(f"{name}.")}
            self.get_submodule(name).load_state_dict(own)

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        return self.planner.sample(requests, self.space.fingerprint)

    def _encode(self, documents: Sequence[Document]) -> list[tuple[Document, np.ndarray]]:
        encoded = self._embed(self._in_pieces(documents)) if documents else []
        return [(document, self.space.standardise(x)) for document, x in encoded if x is not None]

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        """Section 3.2. A plan may be longer than `max_sentences`, which binds only the planner."""
        space = self.space.fingerprint
        return [
            Plan("vectors", layout_of(d, ()), x, np.zeros(len(x), np.float32), space, d.prompt, d.label)
            for d, x in self._encode(documents)
        ]

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        self.refuse_foreign(plans, self.space.fingerprint)
        for plan in plans:
            if plan.vectors.shape != (shape := (len(plan.layout), self.symbols["width"])):
                raise LadidaError(
                    f"The plan's vectors have the shape {plan.vectors.shape}, but this model reads {shape}: one of its "
                    "width for each slot. Make the plan with this model's plan() or encode()."
                )
        return self._write(plans, sampling)

    def score(self, documents: Sequence[Document]) -> list[list[np.ndarray]]:
        return self._score(self._encode(documents))

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        own, settings = self._encode(excerpts(valid, FIGURE_UNITS)), self.settings
        wrong = zip([document for document, _ in own], shuffle_rows([vectors for _, vectors in own], 0), strict=True)
        count = COUNTED_PLANS
        if self.device.type == "cpu":
            work = settings.sampling_steps * self.planner.slots * sum(map(torch.numel, self.planner.parameters()))
            count = min(count, math.ceil(COUNTING_WORK / work))
        plans = self.plan([Request(0, index) for index in range(count)])
        return {
            "perplexity with its own vectors": perplexity(self._score(own)),
            "perplexity with shuffled vectors": perplexity(self._score(wrong)),
            "percentage of plans with no EOD": 100 * sum(not has_end(plan) for plan in plans) / count,
        }


class ContextAndVector(Planned):
    """Eq. 8."""

    modes = ("cv",)


class VectorOnly(Planned):
    """Eq. 10."""

    modes = ("v",)


def windows(document: Document, most: int) -> list[Document]:
    """The document in as few parts of at most `most` units as can hold it, of nearly equal size."""
    size = len(document.units)
    count = math.ceil(size / most)
    return [Document(document.units[a:b]) for a, b in pairwise(size * at // count for at in range(count + 1))]


def _rounds(settings: LadidaSettings, device: torch.device) -> bool:
    return settings.tune == "lora" and in_eight_bits(settings.precision, device)


def _encoder(source: Pretrained, settings: LadidaSettings, device: torch.device) -> Encoder:
    pooling = None if settings.pooling == "own" else settings.pooling
    rough = _rounds(settings, device)
    dtype = torch.float32 if rough else choose_precision(settings.precision, device)
    return Encoder(source, device, dtype, pooling, rough)


def _inherit(
    settings: LadidaSettings, chosen: Collection[str], encoder: Pretrained, run: Run
) -> tuple[LadidaSettings, dict[str, Any]]:
    """The settings and symbols that come with the planner of `planner_from`."""
    config, weights = folder.read(Path(settings.planner_from).expanduser())
    preset, where = config.get("preset"), f"planner_from={settings.planner_from}"
    if not {"encoder", "width"} <= set(config.get("symbols", ())):
        raise LadidaError(f"{where}: a {preset} model has no such planner. Give a ladida-cv or ladida-v model.")
    theirs = migrated(type(settings), config["settings"], config["format"])
    if (revision := config["revisions"]["encoder"]) != encoder.revision:
        raise LadidaError(
            f"{where}: it plans for the encoder {theirs.encoder} at revision {revision[:12]}, not "
            f"{encoder.name} at {encoder.revision[:12]}. Set `encoder` to that one."
        )
    shared = {item.name for item in fields(Settings)} | {"encoder"}
    inherited = {item.name: getattr(theirs, item.name) for item in fields(PlannerSettings) if item.name not in shared}
    theirs.updated({name: getattr(settings, name) for name in inherited if name in chosen}, trained=True)  # or refuses
    run.note("The planner and its latent space are those of an earlier model, so only the writer is trained.")
    symbols = {name: config["symbols"][name] for name in ("encoder", "width")}
    symbols["planner_from"] = weights.name
    return depart(settings, inherited, chosen, run, "as in that model's planner"), symbols
