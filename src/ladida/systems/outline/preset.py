"""The `outline` preset: a plan in words, and a passage for each point, on the default's backbone and adapters.

Likelihoods are in nats, over the full vocabulary, and are the network's own: they leave out the rules that steer
writing. Their methods have the names and shapes of the convolutional presets'.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ladida.core.errors import LadidaError
from ladida.core.randomness import generator
from ladida.core.settings import ranged
from ladida.documents.markdown import parse
from ladida.documents.outlines import Point, prompt_of, read_points
from ladida.documents.units import HEADING, Document
from ladida.engine.sampling import Sampling
from ladida.plans import points
from ladida.plans.plan import Plan, Request
from ladida.plans.points import Passage, Stretch, as_layout, cleaned
from ladida.systems.adapters import examples
from ladida.systems.adapters.backbone import Backbone
from ladida.systems.adapters.examples import Source
from ladida.systems.adapters.settings import AdapterSettings
from ladida.systems.interfaces import Scores
from ladida.systems.outline import outlining, passages
from ladida.systems.outline.transcript import Network
from ladida.systems.preset import Preset, excerpts, perplexity, refuse_empty
from ladida.training.loop import Stage
from ladida.training.run import READING_SHARE, Run
from ladida.training.split import Split

OUTLINE_REPEATS = 2  # in an epoch, or outlines would be under a tenth of what is learnt
POINTLESS = 0.05  # of training's passages lose their point, as under a heading that has none
SHORT, LONG = 0.05, 0.95  # quantiles
MOST_LINES = 5000


@dataclass(frozen=True)
class OutlineSettings(AdapterSettings):
    temperature: float = ranged(0.88, 0, 10)
    top_p: float = ranged(0.96, 1e-6, 1)
    repeat_penalty: float = ranged(1.0, 0, 10)
    min_sentences: int = ranged(5, 1, 10_000)
    point_share: float = ranged(0.75, 0, 1)


@dataclass(frozen=True)
class Lesson:
    """One document, ready for training."""

    outline: list[Source]
    passages: list[Source]
    tokens: np.ndarray  # all that are to be learnt
    lines: int
    sizes: list[int]  # of its passages, in tokens


class Outline(Preset):
    Settings = OutlineSettings
    needs, takes = ("backbone",), ("prompt", "outline")
    sizes: Tensor  # [3, 2]: a short and a long outline in lines, then passage and document in tokens

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.backbone = Backbone.of(self.pretrained("backbone"), self.device, self.settings)
        self.writer = Network(self.backbone, self.settings.adapter_rank)
        self.register_buffer("sizes", torch.zeros(3, 2, dtype=torch.int64))

    def points(self, document: Document) -> list[Point]:
        """Where the lines of the document's own outline lie in it, headings included."""
        refuse_empty([document])
        return points.with_headings(document, self.settings.min_sentences)

    def outline(self, document: Document) -> list[str]:
        return [points.line_of(document.units[point.unit]) for point in self.points(document)]

    def _pairs(self, document: Document, lines: Sequence[str], prompt: str | None) -> list[tuple[Passage, Stretch]]:
        if not document.units:
            raise LadidaError("An empty document cannot be scored. Give one with some text.")
        stretches = points.stretches(document, lines, self.settings.min_sentences)
        return list(zip(points.passages(lines, prompt), stretches, strict=True))

    def _lesson(self, document: Document, rng: np.random.Generator | None) -> Lesson:
        lines, prompt = self.outline(document), prompt_of(document)
        outline, rows, texts = outlining.tokenize(self.writer, lines), [], []
        for passage, stretch in self._pairs(document, lines, prompt):
            shown = replace(passage, point="") if rng and rng.random() < POINTLESS else passage
            texts.append(list(chain(*passages.tokenize(self.writer, document, shown, stretch))))
            rows += passages.sources(self.writer, shown, texts[-1:])
        tokens = np.fromiter(chain(*outline, *texts), np.int32)
        sources = outlining.sources(self.writer, outline, prompt)
        return Lesson(sources, rows, tokens[tokens != self.writer.end], len(lines), [len(text) for text in texts])

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        rngs = (generator(run.seed, "lesson", at) for at in range(len(split.train)))
        train = run.sample("reading", split.train, READING_SHARE, lambda ds: [self._lesson(d, next(rngs)) for d in ds])
        self.writer.lexicon.count([lesson.tokens.tolist() for lesson in train])
        lines, sizes = [lesson.lines for lesson in train], [size for lesson in train for size in lesson.sizes]
        totals = [sum(lesson.sizes) for lesson in train]
        self.sizes = torch.tensor(
            [np.quantile(each, [SHORT, LONG]).round().astype(int).tolist() for each in (lines, sizes, totals)]
        )
        if max(lines) == 1:
            run.note("Every document is one passage, so outlines will have one point. Lower min_sentences for more.")
        seen = [row for lesson in train for row in lesson.passages + lesson.outline * OUTLINE_REPEATS]
        lessons = [self._lesson(document, None) for document in split.valid]
        valid = [row for lesson in lessons for row in lesson.passages + lesson.outline]
        if not self.trained:
            examples.calibrate(self.writer, seen)
        yield examples.stage(self.writer, seen, valid, self.settings, run.seed)

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        typed = {text: _checked(read_points(text)) for text in {r.outline for r in requests} if text is not None}
        blank = [(r.prompt, generator(r.seed, "outline", r.index)) for r in requests if r.outline is None]
        fewest, most = self.sizes[0].tolist()
        drawn = iter(outlining.draw(self.writer, blank, self.sampling(), self.settings.memory_mb, fewest, most))
        layouts = [as_layout(next(drawn) if r.outline is None else typed[r.outline]) for r in requests]
        pairs = zip(requests, layouts, strict=True)
        return [Plan("text", layout, prompt=r.prompt, seed=r.seed, index=r.index) for r, layout in pairs]

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        return [Plan("text", as_layout(self.outline(d)), prompt=prompt_of(d), label=d.label) for d in documents]

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        self.refuse_foreign(plans, "")
        outlines = [points.passages(_lines(plan), plan.prompt) for plan in plans]
        wanted = [
            (passage, generator(plan.seed or 0, "passage", plan.index, passage.number))
            for plan, outline in zip(plans, outlines, strict=True)
            for passage in outline
        ]
        short, long = self.sizes[1].tolist()
        rules = passages.Rules(short, long, int(self.sizes[2, 0]), self.settings.point_share)
        texts = iter(passages.write(self.writer, wanted, sampling, self.settings.memory_mb, rules))
        return [
            parse("\n\n".join(islice(texts, len(outline))), label=plan.label, prompt=plan.prompt)
            for plan, outline in zip(plans, outlines, strict=True)
        ]

    def score(self, documents: Sequence[Document]) -> Scores:
        return self.score_given_outlines(documents, [self.outline(document) for document in documents])

    def score_given_outlines(self, documents: Sequence[Document], outlines: Sequence[Sequence[str]]) -> Scores:
        """-log p(article | outline, prompt), for any outlines.

        It counts one way of dividing the article into passages, so it never overstates p.
        """
        given = zip(documents, outlines, strict=True)
        return [passages.score(self.writer, d, self._pairs(d, cleaned(lines), prompt_of(d))) for d, lines in given]

    def score_outlines(self, outlines: Sequence[Sequence[str]], prompts: Sequence[str | None]) -> Scores:
        """-log p(outline | prompt). Each line is a unit."""
        return [outlining.score(self.writer, cleaned(o), prompt) for o, prompt in zip(outlines, prompts, strict=True)]

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        documents = excerpts(valid, 120)
        outlines = [self.outline(document) for document in documents]
        return {
            "perplexity with its own outline, which quotes it": perplexity(self.score(documents)),
            "perplexity of an outline": perplexity(self.score_outlines(outlines, list(map(prompt_of, documents)))),
        }


def _lines(plan: Plan) -> list[str]:
    if plan.kind != "text":
        raise LadidaError("The plan is not an outline. Make it with this model's plan() or encode().")
    texts = [(slot, slot.text) for slot in plan.layout if slot.text]
    return _checked(cleaned([("#" * slot.depth if slot.kind == HEADING else "") + " " + text for slot, text in texts]))


def _checked(lines: list[str]) -> list[str]:
    if len(lines) > MOST_LINES:
        raise LadidaError(f"The outline has {len(lines):,} lines, and the limit is {MOST_LINES:,}. Write it in parts.")
    return lines
