"""Writing documents sentence by sentence with a VEC2SEQ decoder (section 3.5), many at a time."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ladida.core.hardware import autocast
from ladida.core.randomness import generator
from ladida.documents.markdown import parse
from ladida.documents.units import HEADING, SENTENCE, Document, Unit
from ladida.engine import decoding
from ladida.engine.sampling import Sampling
from ladida.papers.ladida.language_model import SentenceModel
from ladida.papers.ladida.vec2seq import Sentence, Vec2Seq
from ladida.plans.plan import Plan


@dataclass(frozen=True)
class Limits:
    """What keeps an undertrained decoder within the training documents' sizes. Only C uses those on sentences."""

    tokens: int
    fewest: int
    most: int


@dataclass
class SentenceRow(decoding.Row):
    model: SentenceModel
    given: Sentence
    rng: np.random.Generator
    may_be_empty: bool  # which ends the document
    most: int
    tokens: list[int] = field(default_factory=list)
    done: bool = False

    @property
    def expected(self) -> int:
        return 0 if self.done else self.most - len(self.tokens)

    def push(self, token: int) -> None:
        """After a line break, only a second one may come."""
        newline = self.model.newline
        self.done = token == self.model.end or (self.tokens[-1:] == [newline] and token != newline)
        if not self.done:
            self.tokens.append(token)
            self.done = self.tokens[-2:] == [newline] * 2


def write(writer: Vec2Seq, plans: Sequence[Plan], sampling: Sampling, limits: Limits) -> list[Document]:
    """A unit for each slot. V writes them all as one batch; C and CV write sentence j of every document together."""
    planned = "v" in writer.mode
    counts = [len(plan.layout) if planned else limits.most for plan in plans]
    histories: list[list[int]] = [[] for _ in plans]
    units: list[list[Unit]] = [[] for _ in plans]

    def write_round(places: list[tuple[int, int]]) -> None:
        rows = {}
        for document, at in places:
            plan, history = plans[document], histories[document]
            if not planned or plan.layout[at].text is None:
                given = Sentence(history, len(history), plan.vectors[at] if planned else None)
                rng = generator(plan.seed or 0, "sentence", plan.index, at)
                may_be_empty = not planned and at >= limits.fewest
                rows[document, at] = SentenceRow(writer.model, given, rng, may_be_empty, limits.tokens)
        decode(writer, list(rows.values()), sampling)
        for document, at in places:
            if (document, at) not in rows:
                slot = plans[document].layout[at]
                unit = slot.unit(slot.text or "")
                tokens = writer.model.tokenize_units([unit.text])[0] + [writer.model.newline] * unit.after.count("\n")
            elif tokens := rows[document, at].tokens:
                unit = _unit(writer, tokens)
            else:
                counts[document] = at
                continue
            histories[document] += tokens
            units[document].append(unit)
            if sampling.watch:
                sampling.watch(plans[document].index, at, unit.content)

    if writer.mode == "v":
        write_round([(document, at) for document, count in enumerate(counts) for at in range(count)])
    else:
        for at in range(max(counts, default=0)):
            write_round([(document, at) for document, count in enumerate(counts) if at < count])
    return [Document(_spaced(u), label=plan.label, prompt=plan.prompt) for u, plan in zip(units, plans, strict=True)]


def _unit(writer: Vec2Seq, tokens: list[int]) -> Unit:
    words = [token for token in tokens if token != writer.model.newline]
    text = " ".join(writer.model.decode(words).split()) or "…"  # only blanks or broken bytes
    if text.startswith("#") and (found := parse(text).units) and found[0].kind == HEADING:
        return Unit(HEADING, text, "\n\n", found[0].depth)
    return Unit(SENTENCE, text, "\n" * (len(tokens) - len(words)) or " ")


def _spaced(units: list[Unit]) -> tuple[Unit, ...]:
    """A heading is one only on a line of its own, whether or not the sentence before it foresaw that."""
    heads = [unit.kind == HEADING for unit in units[1:]] + [False]
    return tuple(replace(unit, after="\n\n") if head else unit for unit, head in zip(units, heads, strict=False))


@torch.inference_mode()
def decode(writer: Vec2Seq, rows: Sequence[SentenceRow], sampling: Sampling) -> None:
    with autocast(writer.model.device, writer.model.dtype):
        decoding.decode(SentenceDecoder(writer), rows, sampling, writer.settings.memory_mb)


class SentenceDecoder(decoding.Decoder[SentenceRow]):
    def __init__(self, writer: Vec2Seq) -> None:
        self.writer, model = writer, writer.model
        self.vocabulary, self.context = len(model.offsets), sys.maxsize
        self.token_bytes = model.cache_bytes + 48 * model.embedding.weight.shape[1]  # with the encoder's scratch
        self.unwritten = model.unwritten | ~writer.known.to(model.device)
        self.processors = (
            decoding.ban(model.newline, lambda row: not row.tokens),
            decoding.ban(model.end, lambda row: not (row.tokens or row.may_be_empty)),
        )

    def prefix_length(self, row: SentenceRow) -> int:
        return self.writer.shown(row.given) + 2

    def prefill(self, rows: Sequence[SentenceRow], capacity: int) -> Tensor:
        model = self.writer.model.decoder
        memory, self.mask, self.added = self.writer.conditions([row.given for row in rows])
        self.memory = model.encode(memory, self.mask)
        self.cache, self.parts = model.caches(self.mask.shape[1], len(self.writer.prefix) + rows[0].expected)
        return self._read([self.writer.prefix] * len(rows))

    def step(self, rows: Sequence[SentenceRow]) -> Tensor:
        self.parts[-1].batch_select_indices(slice(len(rows)))  # cross-attention reads its keys without updating them
        return self._read([row.tokens[-1:] for row in rows])

    def drop(self, at: int, last: int) -> None:
        self.mask[at], self.added[at] = self.mask[last], self.added[last]
        for part in self.parts:
            part.move(last, at)

    def _read(self, tokens: list[list[int]]) -> Tensor:
        model, count = self.writer.model, len(tokens)
        inputs = model.embedding(torch.tensor(tokens, device=model.device)) + self.added[:count]
        states = model.decoder.read(self.memory[:count], self.mask[:count], inputs, self.cache)
        return model.frozen_head(states[:, -1]).float().masked_fill_(self.unwritten, -torch.inf)
