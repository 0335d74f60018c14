"""The default's writer: it turns each vector of a plan into a unit, all spans of a document side by side.

Training, scoring and writing build their rows from the same spans, contexts and cues.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ladida.documents.units import Document
from ladida.plans import Plan, traits
from ladida.randomness import generator
from ladida.settings import AdapterSettings
from ladida.writers import examples, spans
from ladida.writers.adapters import Adapters
from ladida.writers.decoding import Row, decode, kept_opening
from ladida.writers.examples import Example, Source
from ladida.writers.sampling import Sampling

SCALARS = 7
UNPLANNED = 0.1  # the share of units that train with no vector, so that trust 0 is a plain language model
LENGTH_NOISE = 0.2


def cues(
    vector: np.ndarray, length: float, trust: float, kind: np.ndarray, said: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """[T, 2W + SCALARS] for tokens number `at` [T] of a unit, before which shares `said` [T, W] are written."""
    width = len(vector)
    out = np.zeros((len(at), 2 * width + SCALARS), np.float32)
    out[:, -4:] = kind
    if trust:
        out[:, :width], out[:, width : 2 * width] = vector - math.sqrt(trust) * said, vector
        out[:, -7], out[:, -6], out[:, -5] = trust, np.log((length + 1) / (at + 1)), np.tanh((length - at) / 8)
    return out


class Script:
    """A plan with its spans, and the tokens of those of its units that are known."""

    def __init__(self, network: Adapters, settings: AdapterSettings, plan: Plan, tokens: list[list[int]]) -> None:
        self.network, self.plan, self.tokens, self.traits = network, plan, tokens, traits(plan.layout)
        budget = min(settings.span_tokens, network.backbone.context // 4)
        self.spans = spans.cut(plan.layout, plan.lengths.tolist(), budget)
        self.contexts = spans.contexts(plan.layout, self.spans)

    def known(self, unit: int, tokens: list[int], trust: float, rng: np.random.Generator | None = None) -> Example:
        """One unit and its END. With `rng`, its vector is noised to a random trust."""
        vector, length = self.plan.vectors[unit], float(self.plan.lengths[unit])
        if self.plan.layout[unit].text is not None or (rng and rng.random() < UNPLANNED):
            trust = 0
        elif rng:
            vector = math.sqrt(trust) * vector + math.sqrt(1 - trust) * rng.standard_normal(len(vector))
            length *= math.exp(LENGTH_NOISE * rng.standard_normal())
        ids = np.array([*tokens, self.network.end])
        shares = self.network.shares.numpy()[ids]
        said = shares.cumsum(0) - shares
        return Example(ids, cues(vector, length, trust, self.traits[unit], said, np.arange(len(ids))), 0)

    def context(self, span: int) -> list[Example]:
        """What a span reads first, with no plan: a bounded excerpt, in which the last units have the first claim."""
        room, parts = 2 * kept_opening(self.network.backbone.context), []
        for unit in reversed(self.contexts[span]):
            if room > 1:
                excerpt = self.tokens[unit][: min(room - 1, kept_opening(self.network.backbone.context))]
                parts.append(self.known(unit, excerpt, 0))
                room -= len(excerpt) + 1
        return parts[::-1]

    def example(self, span: int, trust: float, rng: np.random.Generator | None) -> Example:
        if rng:
            trust = min(1.0, rng.uniform(0.4, 1.15))
        context = self.context(span)
        parts = context + [self.known(unit, self.tokens[unit], trust, rng) for unit in self.spans[span]]
        tokens, all_cues = np.concatenate([p.tokens for p in parts]), np.concatenate([p.cues for p in parts])
        fixed = 0  # headings that open the span are placed by the plan, so there is nothing to learn in them
        while fixed < len(self.spans[span]) and self.plan.layout[self.spans[span][fixed]].text is not None:
            fixed += 1
        return Example(tokens, all_cues, sum(len(p.tokens) for p in parts[: len(context) + fixed]))

    def sources(self, trust: float) -> list[Source]:
        sizes = [sum(len(self.tokens[u]) + 1 for u in (*c, *s)) for c, s in zip(self.contexts, self.spans, strict=True)]
        return [Source(size, partial(self.example, span, trust)) for span, size in enumerate(sizes)]


class SpanRow(Row):
    def __init__(self, script: Script, span: int, trust: float, seed: int) -> None:
        context = script.context(span)
        tokens = [script.network.backbone.start, *(token for part in context for token in part.tokens.tolist())]
        rng = generator(seed, "span", script.plan.index, span)
        super().__init__(tokens, [cue for part in context for cue in part.cues], rng)
        self.script, self.trust = script, trust
        self.unit, self.stop, self.end = script.spans[span].start, script.spans[span].stop, script.spans[span].stop
        self._begin_unit()
        while self.unit < self.end - 1 and self.fixed:
            self.push(0)

    def _begin_unit(self) -> None:
        self.written, self.said = 0, np.zeros((1, self.script.plan.vectors.shape[1]), np.float32)
        if self.unit < self.end:
            self.fixed = self.script.plan.layout[self.unit].text is not None
            self._cue()

    def _cue(self) -> None:
        plan, trust = self.script.plan, 0 if self.fixed else self.trust
        kind, at = self.script.traits[self.unit], np.array([self.written])
        self.cues.append(cues(plan.vectors[self.unit], plan.lengths[self.unit], trust, kind, self.said, at)[0])

    @property
    def expected(self) -> int:
        if self.unit >= self.stop:
            return 0
        return max(1, int(self.script.plan.lengths[self.unit : self.stop].sum()) + self.stop - self.unit - self.written)

    @property
    def may_end(self) -> bool:
        return self.written > 0

    def push(self, token: int) -> None:
        network, tokens = self.script.network, self.script.tokens[self.unit]
        if self.fixed:
            token = tokens[self.written] if self.written < len(tokens) else network.end
        elif self.written >= 2 * self.script.plan.lengths[self.unit] + 48:  # it is caught in a loop
            token = network.end
        elif token != network.end:
            tokens.append(token)
        self.tokens.append(token)
        if token == network.end:
            self.unit += 1
            self._begin_unit()
        else:
            self.written += 1
            self.said = self.said + network.shares.numpy()[token]
            self._cue()


def write(network: Adapters, settings: AdapterSettings, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
    """First every opening, then every span. A plan's `seed` and `index` name its generators."""
    scripts, firsts = [], []
    for plan in plans:
        tokens = network.backbone.tokenize_units([slot.text or "" for slot in plan.layout])
        tokens = [[] if slot.text is None else t for slot, t in zip(plan.layout, tokens, strict=True)]
        scripts.append(script := Script(network, settings, plan, tokens))
        firsts.append(row := SpanRow(script, 0, sampling.trust, plan.seed or 0))
        if len(script.spans) > 1:
            row.stop = spans.opening_end(plan.layout, script.spans[0])
    decode(network, firsts, sampling, settings.memory_mb)
    for row in firsts:
        row.stop = row.end
    others = [SpanRow(s, at, sampling.trust, s.plan.seed or 0) for s in scripts for at in range(1, len(s.spans))]
    decode(network, firsts + others, sampling, settings.memory_mb)
    return [_document(script) for script in scripts]


def _document(script: Script) -> Document:
    units = []
    for slot, tokens in zip(script.plan.layout, script.tokens, strict=True):
        written = " ".join(script.network.backbone.decode(tokens).split()) or "…"  # only blanks or broken bytes
        units.append(slot.unit(written if slot.text is None else slot.text))
    return Document(tuple(units), label=script.plan.label, prompt=script.plan.prompt)


def score(scripts: Sequence[Script], trust: float) -> list[list[np.ndarray]]:
    """For each unit of each script, the negative log-likelihood of its tokens and END. Fixed units have none."""
    rows = iter(examples.score(scripts[0].network, [s for script in scripts for s in script.sources(trust)]))
    documents = []
    for script in scripts:
        units = [np.zeros(0, np.float32)] * len(script.tokens)
        for span, row in zip(script.spans, rows, strict=False):
            for unit in reversed(span):
                size = len(script.tokens[unit]) + 1
                if script.plan.layout[unit].text is None:
                    units[unit] = row[-size:]
                row = row[:-size]
        documents.append(units)
    return documents
