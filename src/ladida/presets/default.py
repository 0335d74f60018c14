"""The `default` preset: layouts, a diffusion planner over narrow sentence vectors, and the adapter writer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from ladida.documents.units import Document
from ladida.errors import LadidaError
from ladida.latents.space import Space
from ladida.planners.layouts import MOST_LAYOUTS, Layouts, recurring_headings
from ladida.planners.planner import Planner
from ladida.plans import Plan, Request, layout_of, open_slots
from ladida.presets.preset import Preset, excerpts, perplexity
from ladida.randomness import generator
from ladida.settings import AdapterSettings
from ladida.training.loop import Stage
from ladida.training.run import Run
from ladida.training.split import Split
from ladida.writers import examples, planned, spans
from ladida.writers.adapters import Adapters
from ladida.writers.backbone import Backbone
from ladida.writers.planned import Script
from ladida.writers.sampling import Sampling

ENCODING_SHARE = 0.2  # of the budget, at most


class Default(Preset):
    Settings = AdapterSettings
    needs, modes = ("backbone", "encoder"), ("cv", "c")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = self.settings
        self.backbone = backbone = Backbone(
            self.pretrained("backbone"), self.device, self.dtype, settings.context_tokens
        )
        self.space = Space(settings.encoder, self.revisions["encoder"], backbone.device, backbone.dtype)
        self.layouts = Layouts(self.symbols.get("headings", []))
        self.planner = Planner(settings, backbone.device)
        self.writer = Adapters(
            backbone, settings.latent_width, planned.SCALARS, settings.adapter_rank, backbone.newline
        )

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        super().restore(tensors)
        if [type(heading) for heading in self.layouts.headings] != [str] * len(self.layouts.heading_vectors):
            raise ValueError("its headings do not match its weights")

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        seen, held_out = self._encode_corpus(split, run)
        if long := sum(len(open_slots(script.plan.layout)) > self.settings.planner_window for script in seen):
            run.note(f"{long} documents are longer than the planner's window, so they are used in windows.")
        units = [unit for script in seen for unit in script.tokens]
        self.writer.lexicon.count(units)
        if not self.trained:
            vectors = np.concatenate([script.plan.vectors for script in seen])
            self.writer.lexicon.fit_shares(units, vectors, self.backbone.head)
        rows = [[row for script in side for row in script.sources(self.settings.trust)] for side in (seen, held_out)]
        if not self.trained:
            examples.calibrate(self.writer, rows[0])
        yield self.planner.stage([s.plan for s in seen], [s.plan for s in held_out], run.seed)
        yield examples.stage(self.writer, rows[0], rows[1], self.settings, run.seed)

    def _encode_corpus(self, split: Split, run: Run) -> tuple[list[Script], list[Script]]:
        """Also fits the space and the layouts. The wide embeddings are freed on return."""
        valid = self._embed(split.valid)
        train = run.sample("encoding", split.train, ENCODING_SHARE, self._embed)
        if extra := sum(len(fitted.units) - len(d.units) for (fitted, _), d in zip(train, split.train, strict=False)):
            run.note(f"Sentences too long for the encoder or the backbone are used in pieces, {extra} more in all.")
        if not self.trained:
            embeddings = np.concatenate([embedding for _, embedding in train])
            if (filled := self.space.fit(embeddings, self.settings.latent_width)) < self.settings.latent_width:
                run.note(f"The sentences vary in only {filled} of {self.settings.latent_width} dimensions.")
        self._fit_layouts(split)
        return [self._script(*pair) for pair in train], [self._script(*pair) for pair in valid]

    def _fit_layouts(self, split: Split) -> None:
        headings = list(dict.fromkeys([*self.layouts.headings, *recurring_headings(split.train, split.groups)]))
        self.layouts.headings = self.symbols["headings"] = headings
        documents, symbols = [self._in_pieces(document) for document in split.train[:MOST_LAYOUTS]], set(headings)
        vectors = np.zeros((0, self.settings.latent_width), np.float32)
        if headings:
            vectors = self.space.whiten(self.space.encoder.embed(headings))
        self.layouts.fit([layout_of(d, symbols) for d in documents], [len(str(d)) for d in documents], vectors)

    def _in_pieces(self, document: Document) -> Document:
        def fits(texts: Sequence[str]) -> list[bool]:
            pairs = zip(texts, self.backbone.tokenize_units(texts), strict=True)
            return [len(t) <= self.backbone.longest_unit and self.space.encoder.fits(text) for text, t in pairs]

        return spans.in_pieces(document, fits)

    def _embed(self, documents: Sequence[Document]) -> list[tuple[Document, np.ndarray]]:
        fitted = [self._in_pieces(document) for document in documents]
        embeddings = self.space.encoder.embed([unit.content for document in fitted for unit in document.units])
        return list(zip(fitted, np.split(embeddings, np.cumsum([len(d.units) for d in fitted])), strict=False))

    def _script(self, document: Document, embeddings: np.ndarray) -> Script:
        tokens = self.backbone.tokenize_units([unit.content for unit in document.units])
        layout, lengths = layout_of(document, self.layouts.headings), np.array([len(t) for t in tokens], np.float32)
        vectors = self.space.whiten(embeddings)
        plan = Plan("vectors", layout, vectors, lengths, self.space.fingerprint, document.prompt, document.label)
        return Script(self.writer, self.settings, plan, tokens)

    def scripts(self, documents: Sequence[Document]) -> list[Script]:
        """Existing documents with their plans, ready for `planned.score`."""
        if not all(document.units for document in documents):
            raise LadidaError("An empty document has no plan. Give one with some text.")
        return [self._script(*pair) for pair in self._embed(documents)]

    def plan(self, requests: Sequence[Request], network: bool = True) -> list[Plan]:
        """Without the `network`, plans come from the Gaussian prior alone."""
        blanks = []
        for seed, index in ((request.seed, request.index) for request in requests):
            layout, vectors = self.layouts.draw(seed, index)
            lengths = np.zeros(len(layout), np.float32)
            fixed = {at: slot.text for at, slot in enumerate(layout) if slot.text is not None}
            lengths[list(fixed)] = [len(tokens) for tokens in self.backbone.tokenize_units(list(fixed.values()))]
            blanks.append(Plan("vectors", layout, vectors, lengths, self.space.fingerprint, seed=seed, index=index))
        return self.planner.sample(blanks, self.backbone.longest_unit, network)

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        return [script.plan for script in self.scripts(documents)]

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        self.refuse_foreign(plans, self.space.fingerprint)
        return planned.write(self.writer, self.settings, plans, sampling)

    def score(self, documents: Sequence[Document]) -> list[list[np.ndarray]]:
        return planned.score(self.scripts(documents), self.settings.trust)

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        own = self.scripts(excerpts(valid))
        mixed = zip(shuffled([script.plan for script in own], 0), own, strict=True)
        wrong = [Script(self.writer, self.settings, plan, script.tokens) for plan, script in mixed]
        return {
            "perplexity with its own vectors": perplexity(planned.score(own, self.settings.trust)),
            "perplexity with shuffled vectors": perplexity(planned.score(wrong, self.settings.trust)),
            "perplexity with no vectors": perplexity(planned.score(own, 0)),
        }


def shuffled(plans: Sequence[Plan], seed: int) -> list[Plan]:
    """The same layouts and lengths, with the vectors dealt at random among all the plans' open slots."""
    pool = generator(seed, "shuffle").permutation(np.concatenate([p.vectors[open_slots(p.layout)] for p in plans]))
    dealt = []
    for plan in plans:
        vectors, slots = plan.vectors.copy(), open_slots(plan.layout)
        vectors[slots], pool = pool[: len(slots)], pool[len(slots) :]
        dealt.append(replace(plan, vectors=vectors))
    return dealt
