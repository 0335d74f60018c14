"""LADIDA's VEC2SEQ decoders (section 3.4): the likelihood of a sentence given its context, its vector or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ladida.core.hardware import autocast
from ladida.core.randomness import generator
from ladida.core.settings import Settings, named, ranged, switch
from ladida.documents.units import Document
from ladida.papers.ladida.language_model import SentenceModel
from ladida.papers.ladida.warm_start import blending
from ladida.plans.plan import one_line, separator
from ladida.training.batching import batches, in_epochs, padded_table, to_check
from ladida.training.loop import Stage, dropping

CPU_SCORED_TOKENS, SCORED_TOKENS = 1024, 4096  # at once
CPU_GROUP_TOKENS, GROUP_TOKENS = 224, 8192  # of a batch's parts, each of like lengths: a CPU pays for all padding
CHECKED_BATCHES = 3  # in a validation on a CPU
GAIN, LORA_GAIN = 10, 1  # of the projection, in spreads of an embedding. LoRA's learning rate is ten times higher
WARM = {"v": 1.5, "cv": 0.7}  # the spread of a warm start's projected vectors, in the same unit


@dataclass(frozen=True)
class WriterSettings(Settings):
    """docs/papers/ladida.md says what each does."""

    backbone: str = named("facebook/bart-base", shape=True)
    tune: str = named("all", "all", "decoder", "lora", shape=True)
    lora_rank: int = ranged(32, 1, 1024, shape=True)
    warm_start: bool = switch(False, shape=True)
    context_tokens: int = ranged(1024, 8, 32768)
    lead_in: bool = switch(True, shape=True)
    sentence_tokens: int = ranged(256, 8, 4096, shape=True)
    dropout: bool = switch(True)
    writer_learning_rate: float = ranged(5e-5, 0, 1e30)
    writer_batch: int = ranged(16, 1, 1 << 16)


@dataclass(frozen=True, slots=True)
class Sentence:
    """Its context is the first `start` tokens of `document`, which all of a document's sentences share."""

    document: Sequence[int]
    start: int
    vector: np.ndarray | None
    tokens: Sequence[int] = ()  # with the line breaks after it. With none at all, it is the document's end.


class Vec2Seq(nn.Module):
    """`mode` is cv (Eq. 8), c (Eq. 9) or v (Eq. 10). Its parameters are those that learn, and no others."""

    known: Tensor  # [V]: under LoRA, the tokens that it has learnt to choose among, and so the only ones that it writes

    def __init__(self, model: SentenceModel, mode: str, width: int, settings: WriterSettings) -> None:
        super().__init__()
        self.model, self.mode, self.settings = model, mode, settings
        # BART's state at <s> hardly heeds a vector that is added there, so a plain token follows it to be read from.
        self.prefix = model.prefix + [model.newline] * (mode == "cv" and settings.lead_in and not model.causal)
        self.longest = min(settings.sentence_tokens, model.positions // 4)
        room = model.positions - (self.longest + 4 if model.causal else 0)
        self.context = min(settings.context_tokens, room) - len(model.before) - len(model.after)
        self.tuned = nn.ParameterDict({name.replace(".", "/"): weight for name, weight in model.tuned.items()})
        self.register_buffer("known", torch.full((len(model.offsets),), not model.rank), persistent=bool(model.rank))
        if "v" in mode:
            embeddings = model.embedding.weight.detach()
            self.projection = nn.Linear(width, embeddings.shape[1], bias=False, device=model.device)
            self.spreads = LORA_GAIN if model.rank else GAIN
            self.gain = self.spreads * float(embeddings[:4096].std())  # T5's are hundreds of times BART's in size
            start = generator(0, "projection").normal(0, 1 / self.spreads / width**0.5, self.projection.weight.shape)
            # At zero, CV starts as the pretrained model.
            self.projection.weight.data.copy_(torch.from_numpy(start if mode == "v" else np.zeros_like(start)))

    def warm_up(self, sentences: Sequence[Sentence]) -> None:
        vectors = [sentence.vector for sentence in sentences if sentence.vector is not None]
        found = blending(vectors, [sentence.tokens for sentence in sentences], self.model.embedding.weight.detach())
        self.projection.weight.data.copy_(found * WARM[self.mode] / self.spreads)

    def sentences(self, document: Document, vectors: np.ndarray | None) -> list[Sentence]:
        """One for each unit. With no `vectors` nothing plans the document's end, so that is one more."""
        breaks = [separator(unit).count("\n") for unit in document.units[:-1]] + [0]
        whole: list[int] = []
        sentences = []
        for at, tokens in enumerate(self.model.tokenize_units([one_line(unit) for unit in document.units])):
            tokens = tokens + [self.model.newline] * breaks[at]
            sentences.append(Sentence(whole, len(whole), None if vectors is None else vectors[at], tokens))
            whole += tokens
        return sentences + ([Sentence(whole, len(whole), None)] if vectors is None else [])

    def shown(self, sentence: Sentence) -> int:
        """How many tokens of its context it is shown: the latest."""
        return min(sentence.start, self.context) if "c" in self.mode else 0

    def conditions(self, sentences: Sequence[Sentence]) -> tuple[Tensor, Tensor, Tensor]:
        """Figure 4: the memory [B, L, D], its mask [B, L], and what is added to each decoder input [B, 1, D]."""
        model, vectors = self.model, torch.zeros(len(sentences), 1, 1, device=self.model.device)
        if "v" in self.mode:
            given = torch.from_numpy(np.array([sentence.vector for sentence in sentences], np.float32))
            vectors = self.gain * self.projection(given.to(model.device)).float()[:, None]
        if self.mode == "v":
            memory = vectors
            if model.causal or self.settings.warm_start:  # a first position is a place to park attention
                marks = model.embedding(self.padded([[*model.before, *model.after]] * len(sentences)))
                memory = torch.cat([marks[:, : len(model.before)], vectors, marks[:, len(model.before) :]], 1)
            return memory, memory.new_ones(memory.shape[:2], dtype=torch.bool), torch.zeros_like(vectors)
        contexts = (s.document[s.start - self.shown(s) : s.start] for s in sentences)
        tokens = self.padded([[*model.before, *context, *model.after] for context in contexts])
        return model.embedding(tokens.clamp(min=0)), tokens >= 0, vectors

    def padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return torch.from_numpy(padded_table(rows, -1)).to(self.model.device)

    def negative_log_likelihood(
        self, groups: Sequence[Sequence[Sentence]], among: tuple[nn.Module, Tensor] | None = None
    ) -> Tensor:
        """Eq. 6, for each token and end of each sentence, in one row. The softmax may be `among` a `head_of` some."""
        model, states, targets = self.model, [], []
        with autocast(model.device, model.dtype):
            for group in groups:
                memory, mask, added = self.conditions(group)
                inputs = model.embedding(self.padded([[*self.prefix, *s.tokens] for s in group]).clamp(min=0)) + added
                read = model.read(model.encode(memory, mask), mask, inputs)
                wanted = self.padded([[*sentence.tokens, model.end] for sentence in group])
                states.append(read[:, len(self.prefix) - 1 :][wanted >= 0])
                targets.append(wanted[wanted >= 0])
            read, wanted = torch.cat(states), torch.cat(targets)
            logits, wanted = (among[0](read).float(), among[1][wanted]) if among else (model.logits(read), wanted)
            return F.cross_entropy(logits, wanted, reduction="none")

    def _size(self, sentence: Sentence) -> int:
        return len(sentence.tokens) + 2 + self.shown(sentence)

    @torch.no_grad()
    def score(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        scores = [np.zeros(0, np.float32)] * len(sentences)
        most = CPU_SCORED_TOKENS if self.model.device.type == "cpu" else SCORED_TOKENS
        for batch in batches(list(map(self._size, sentences)), most):
            values = self.negative_log_likelihood([[sentences[at] for at in batch]]).cpu()
            for at, part in zip(batch, values.split([len(sentences[at].tokens) + 1 for at in batch]), strict=True):
                scores[at] = part.numpy()
        return scores

    def stage(self, train: Sequence[Sentence], valid: Sequence[Sentence], seed: int) -> Stage:
        """Training sees each sentence once an epoch."""
        model, size, on_cpu = self.model, self.settings.writer_batch, self.model.device.type == "cpu"
        typical = size * (1 + np.mean([len(sentence.tokens) for sentence in train]))
        most = max(CHECKED_BATCHES * size, 32) if on_cpu else len(valid)
        checked, numbered = to_check(valid, lambda _: 1, most), in_epochs(train, seed)
        self.known[list({model.end, *chain.from_iterable(sentence.tokens for sentence in train)})] = True
        among = model.head_of(self.known) if model.rank else None

        def loss(step: int) -> Tensor:
            batch = [numbered(number) for number in range(step * size, (step + 1) * size)]
            groups = batches(list(map(self._size, batch)), CPU_GROUP_TOKENS if on_cpu else GROUP_TOKENS)
            with dropping(model.model, self.settings.dropout):
                return self.negative_log_likelihood([[batch[at] for at in g] for g in groups], among).sum() / typical

        def validate() -> float:
            return float(np.concatenate(self.score(checked)).mean())

        every = max(len(train) // size, 200)
        return Stage("writer", self, loss, validate, self.settings.writer_learning_rate, check_every=every)
