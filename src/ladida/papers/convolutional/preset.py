"""The three presets of Drissi et al. (2018), trained from nothing on lower-cased words.

Likelihoods are in nats. With `spelled`, unknown words and numbers also pay for their letters, so a total is that of the
lower-cased text, and two of these models compare per word whatever their vocabularies. Without it they are free, as
in the paper. Neither compares with a model that also predicts capitals.
"""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, islice
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ladida.core import hardware
from ladida.core.errors import LadidaError
from ladida.core.randomness import generator
from ladida.documents import outlines
from ladida.documents.markdown import parse
from ladida.documents.outlines import prompt_of
from ladida.documents.units import Document
from ladida.engine.decoding import MOST_ROWS
from ladida.engine.sampling import Sampling
from ladida.papers.convolutional import training
from ladida.papers.convolutional.decoding import WordRow, decode
from ladida.papers.convolutional.network import Network
from ladida.papers.convolutional.pairs import Pair, Source, outline_text, pairs, sources
from ladida.papers.convolutional.settings import ConvSettings, HierarchicalSettings, OutlineConvSettings
from ladida.papers.convolutional.spelling import Spelling
from ladida.papers.convolutional.words import NEWLINE, SYMBOLS, Census, Vocabulary, split_units
from ladida.plans.plan import Plan, Request, one_line
from ladida.plans.points import as_layout, cleaned
from ladida.systems.interfaces import Scores
from ladida.systems.preset import Preset, blank_plans, perplexity, refuse_empty
from ladida.training.batching import leading
from ladida.training.loop import Stage
from ladida.training.run import READING_SHARE, Run
from ladida.training.sizes import LEARNING_BYTES, depart, require_fit
from ladida.training.split import FEWEST, Split

COUNTING_SHARE, PLANNER_SHARE, MIXING_SHARE = 0.05, 0.2, 0.1  # of the budget, at most
UNPROMPTED = 0.1  # of training's windows, so that a document can be written with no prompt
SPELLING_DOCUMENTS, RARITY_DOCUMENTS, FIGURE_UNITS = 200, 2000, 400
LONGEST_LINE = 8192  # tokens of a prompt or a point that is asked for
HOUR = 3600
MEDIUM_WORK = 5000 * 1.5e11  # multiplications: 5,000 steps of the medium size

_REDUCED = {"tied_embeddings": True, "dropout": 0.1}
SMALL = {"vocabulary": 4096, "embedding": 128, "encoder_width": 64, "width": 128, "depth": 3, **_REDUCED}
SMALL |= {"decoder_window": 256, "encoder_window": 160, "batch_tokens": 1024}
MEDIUM = {"vocabulary": 16384, "width": 256, "depth": 4, **_REDUCED, "decoder_window": 512, "encoder_window": 320}
LEAST = {"width": 64, "embedding": 64, "depth": 2, "vocabulary": 2048, "batch_tokens": 256, "decoder_window": 128}


class Convolutional(Preset):
    """What the three share. `symbols` hold the word list, the common numbers and the limits on length."""

    networks = 1

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.vocabulary, self.spelling = Vocabulary(self.symbols["words"], self.symbols["numbers"]), Spelling()
        self.writer = self._network(getattr(self.settings, "hierarchy", "words"))

    def _network(self, form: str) -> Network:
        return Network(self.settings, len(self.vocabulary), form, self.dtype).to(self.device).eval()

    @classmethod
    def prepare(
        cls, settings: Any, chosen: Collection[str], split: Split, run: Run, device: torch.device
    ) -> tuple[Any, dict[str, Any]]:
        def scaled(changes: Mapping[str, object], reason: str) -> Any:
            return depart(settings, {k: v for k, v in changes.items() if hasattr(settings, k)}, chosen, run, reason)

        if device.type == "cpu":
            ample = not run.steps and run.deadline(1) * hardware.multiply_rate() >= MEDIUM_WORK
            settings = scaled(MEDIUM if ample else SMALL, "to suit a CPU")
        elif run.deadline(1) < HOUR:
            settings = scaled(MEDIUM, "to suit a budget of under an hour")
        settings = scaled({"layer_norm": True}, "to keep training stable")
        rate = float(f"{ConvSettings.writer_learning_rate * ConvSettings.width / max(settings.width, 64):.2g}")
        settings = scaled({"planner_learning_rate": rate, "writer_learning_rate": rate}, "to suit the width")
        shortest = int(np.quantile([len(str(document).split()) for document in split.train], 0.1))
        settings = scaled({"min_words": max(1, min(settings.min_words, shortest))}, "to suit these documents' length")
        words, numbers = _census(split.train, run).choose(settings.vocabulary)
        if not any(word[0].isalnum() for word in words):
            raise LadidaError("No word comes twice in the documents, so there is no vocabulary. Add more text.")
        require_fit(settings, lambda trial: _footprint(trial, len(words), cls.networks), LEAST, device)
        return settings, {"words": words, "numbers": numbers, "limits": {}}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        super().restore(tensors)
        if len([int(limit) for limit in dict(self.symbols["limits"]).values()]) != self.networks:
            raise ValueError("its limits on length are missing")

    def _fit(self, name: str, train: Sequence[Pair], run: Run) -> None:
        """Readies the network `name` for these pairs: its limit for each line of a source, and the words' chances."""
        network = getattr(self, name)
        lengths = [len(pair.target) / np.count_nonzero(pair.source == NEWLINE) for pair in train]
        self.symbols["limits"] = {**self.symbols["limits"], name: math.ceil(np.quantile(lengths, 0.95))}
        if long := sum(len(pair.target) > self.settings.decoder_window for pair in train):
            run.note(f"{long:,} of the {name}'s texts are longer than decoder_window, so they are used in windows.")
        if not self.trained:
            counts = np.bincount(np.concatenate([p.target[~p.copied] for p in train]), minlength=len(self.vocabulary))
            network.bias.data.copy_(torch.from_numpy(np.log((counts + 0.5) / counts.sum())))

    def _stage(self, name: str, train: Sequence[Pair], valid: Sequence[Pair], run: Run, **options: float) -> Stage:
        rate = getattr(self.settings, f"{name}_learning_rate")
        return training.stage(name, getattr(self, name), train, valid, run.seed, rate=rate, **options)

    @staticmethod
    def words(document: Document) -> list[str]:
        """As the vocabulary reads them."""
        return list(chain(*split_units(document)))

    def _fit_spelling(self, documents: Sequence[Document]) -> None:
        words = [word for document in documents[:SPELLING_DOCUMENTS] for word in self.words(document)]
        self.spelling.fit(self.vocabulary.encode(words), words)

    def _prompted(self, prompt: str | None) -> Source:
        return sources(self.vocabulary, [" ".join((prompt or "").split())], 0)[0]

    def _check(self, flag: str, lines: Sequence[str]) -> None:
        """Refuses what would be ignored, or would not fit in memory."""
        if not any(map(self.vocabulary.knows, lines)):
            raise LadidaError(
                f"{flag}: the model knows none of its words. Use words from its training documents, or leave it out."
            )
        if any(len(source.sentences[0]) > LONGEST_LINE for source in sources(self.vocabulary, lines, 0)):
            raise LadidaError(f"{flag}: over {LONGEST_LINE:,} words and marks would be read at once. Shorten it.")

    def _write(self, plans: Sequence[Plan], given: Sequence[Sequence[Source]], sampling: Sampling) -> list[Document]:
        copy, limit = getattr(self.settings, "copy_sentences", False), self.symbols["limits"]["writer"]
        rows: list[list[WordRow]] = []
        for plan, parts in zip(plans, given, strict=True):
            rows.append([])
            each = self.settings.min_words / sum(len(source.lines) for source in parts)
            for at, source in enumerate(parts):
                rng, count = generator(plan.seed or 0, "text", plan.index, at), len(source.lines)
                rows[-1].append(WordRow(self.vocabulary, source, rng, math.ceil(each * count), limit * count, copy))
        decode(self.writer, list(chain(*rows)), sampling)
        texts = ["\n\n".join(line for row in parts for line in row.lines()) for parts in rows]
        return [parse(text, prompt=plan.prompt) for text, plan in zip(texts, plans, strict=True)]

    def _losses(
        self, network: Network, documents: Sequence[Document], paired: Sequence[Sequence[Pair]], spelled: bool
    ) -> Scores:
        parts = [training.windows(network, own) for own in paired]
        values = iter(training.score(network, list(chain(*parts)))[0])
        scores = []
        for document, own, windows in zip(documents, paired, parts, strict=True):
            if not (units := split_units(document)):
                raise LadidaError("An empty document or outline cannot be scored. Give one with some text.")
            words = list(chain(*units))
            losses = self.spelling.costs(self.vocabulary.encode(words), words) if spelled else np.zeros(len(words))
            for pair in own:
                losses[pair.owners[pair.copied]] = 0
            owners = np.concatenate([pair.owners for pair in own])
            np.add.at(losses, owners, np.concatenate(list(islice(values, len(windows)))))
            scores.append(np.split(losses, list(accumulate(map(len, units[:-1])))))
        return scores

    def _given_prompts(
        self, network: Network, texts: Sequence[Document], prompts: Sequence[str | None], spelled: bool
    ) -> Scores:
        paired = [pairs(self.vocabulary, d, [self._prompted(p)]) for d, p in zip(texts, prompts, strict=True)]
        return self._losses(network, texts, paired, spelled)

    @abstractmethod
    def score(self, documents: Sequence[Document], spelled: bool = True) -> Scores:
        """A unit has an entry for each word, mark and line break, whatever the vocabulary and the other settings."""

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        documents = _first(valid)
        total = sum(float(unit.sum()) for document in self.score(documents) for unit in document)
        words = sum(len(str(document).split()) for document in documents)
        return {
            "perplexity of a token, with unknown words free (not comparable)": perplexity(self.score(documents, False)),
            "nats for each word, with unknown words spelled": total / words,
        }


class PromptConv(Convolutional):
    """Prompt to article: the paper's baseline."""

    Settings, takes = ConvSettings, ("prompt",)

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        def paired(documents: Sequence[Document]) -> list[Pair]:
            return [pairs(self.vocabulary, d, [self._prompted(prompt_of(d))])[0] for d in documents]

        train = run.sample("reading", split.train, READING_SHARE, paired)
        self._fit_spelling(split.train)
        self._fit("writer", train, run)
        yield self._stage("writer", train, paired(split.valid), run, share=1, unprompted=UNPROMPTED)

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        for prompt in {request.prompt for request in requests if request.prompt}:
            self._check("--prompt", [prompt])
        return blank_plans(requests)

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        return [Plan("none", prompt=prompt_of(document), label=document.label) for document in documents]

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        self.refuse_foreign(plans, "")
        if any(plan.kind == "text" for plan in plans):
            raise LadidaError("The plan is an outline, which a prompt-conv model cannot follow. Use outline-conv.")
        return self._write(plans, [[self._prompted(plan.prompt)] for plan in plans], sampling)

    def score_given_prompts(
        self, documents: Sequence[Document], prompts: Sequence[str | None], spelled: bool = True
    ) -> Scores:
        """-log p(article | prompt), for any prompts."""
        return self._given_prompts(self.writer, documents, prompts, spelled)

    def score(self, documents: Sequence[Document], spelled: bool = True) -> Scores:
        return self.score_given_prompts(documents, [prompt_of(document) for document in documents], spelled)


class OutlineConv(Convolutional):
    """Prompt to outline (the planner), then outline to article (the writer), trained apart."""

    Settings: ClassVar[Any] = OutlineConvSettings
    takes, networks = ("prompt", "outline"), 2

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.planner = self._network("words")

    def points(self, document: Document) -> list[outlines.Point]:
        """Where the document's own outline lies in it, by this model's method."""
        settings = self.settings
        return outlines.extract(document, settings.method, settings.min_sentences, self.symbols.get("rarities"))

    def outline(self, document: Document) -> list[str]:
        return [one_line(document.units[point.unit]) for point in self.points(document)]

    def _sources(self, points: Sequence[str]) -> list[Source]:
        return sources(self.vocabulary, cleaned(points), self.settings.encoder_window)

    def _pairs(self, document: Document, points: Sequence[str]) -> list[Pair]:
        settings = self.settings
        return pairs(self.vocabulary, document, self._sources(points), settings.min_sentences, settings.copy_sentences)

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        def both(document: Document) -> tuple[Pair, list[Pair]]:
            points = self.outline(document)
            plan = pairs(self.vocabulary, outline_text(points), [self._prompted(prompt_of(document))])[0]
            return plan, self._pairs(document, points)

        settings = self.settings
        if settings.method == "tfidf":
            self.symbols["rarities"] = outlines.rarities(split.train[:RARITY_DOCUMENTS])
        train = run.sample("reading", split.train, READING_SHARE, lambda documents: list(map(both, documents)))
        plans, articles = map(list, zip(*train, strict=True))
        valid_plans, valid_articles = zip(*map(both, split.valid), strict=True)
        if long := sum(len(parts) > 1 for parts in articles):
            run.note(f"{long:,} outlines are longer than encoder_window, so their articles are used in parts.")
        self._fit_spelling(split.train)
        self._fit("planner", plans, run)
        self._fit("writer", list(chain(*articles)), run)
        yield self._stage("planner", plans, valid_plans, run, share=PLANNER_SHARE, unprompted=UNPROMPTED)
        mixed = self._generated(split.train[: round(settings.generated_share * len(articles))], run)
        seen, held_out = list(chain(*mixed, *articles[len(mixed) :])), list(chain(*valid_articles))
        yield self._stage("writer", seen, held_out, run, share=1, coverage=settings.coverage_weight)

    def _generated(self, documents: Sequence[Document], run: Run) -> list[list[Pair]]:
        """The documents paired with outlines that the planner writes from their prompts, as many as time allows."""
        settled = run.record.get("mixed") if "writer" in run.record["stages"] else None
        wanted, end = documents[:settled], run.spent + run.deadline(MIXING_SHARE)
        mixed: list[list[Pair]] = []
        while (chunk := wanted[len(mixed) : len(mixed) + MOST_ROWS]) and (settled or run.spent < end):
            rngs = [generator(run.seed, "mixed outline", len(mixed) + at) for at in range(len(chunk))]
            drawn = self._draw([prompt_of(document) for document in chunk], rngs, self.sampling())
            mixed += map(self._pairs, chunk, drawn)
            run.progress("outlining", len(mixed) / len(wanted), f"{len(mixed):,} of {len(wanted):,} documents")
        run.record["mixed"] = len(mixed)
        if documents:
            short = f", not {len(documents):,}, for lack of time" if len(mixed) < len(documents) else ""
            run.note(f"The writer learns {len(mixed):,} documents from generated outlines{short}.")
        return mixed

    def _draw(
        self, prompts: Sequence[str | None], rngs: Sequence[np.random.Generator], sampling: Sampling
    ) -> list[list[str]]:
        limit, given = self.symbols["limits"]["planner"], zip(prompts, rngs, strict=True)
        rows = [WordRow(self.vocabulary, self._prompted(prompt), rng, 1, limit, copy=False) for prompt, rng in given]
        decode(self.planner, rows, sampling)
        return [row.lines() for row in rows]

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        typed = {text: outlines.read_points(text) for text in {r.outline for r in requests} if text is not None}
        for points in typed.values():
            self._check("--outline", points)
        blank = [request for request in requests if request.outline is None]
        for prompt in {request.prompt for request in blank if request.prompt}:
            self._check("--prompt", [prompt])
        rngs = [generator(request.seed, "outline", request.index) for request in blank]
        drawn = iter(self._draw([request.prompt for request in blank], rngs, self.sampling()))
        chosen = (next(drawn) if r.outline is None else self._led_by(r.prompt, typed[r.outline]) for r in requests)
        return [
            replace(plan, kind="text", layout=as_layout(points))
            for points, plan in zip(chosen, blank_plans(requests), strict=True)
        ]

    def _led_by(self, prompt: str | None, points: list[str]) -> list[str]:
        """The writer reads only an outline, so a prompt beside a given one becomes its first point."""
        if not self.vocabulary.knows(first := " ".join((prompt or "").split())) or first in points:
            return points
        self._check("--prompt", [first])
        return [first, *points]

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        refuse_empty(documents)
        return [Plan("text", as_layout(self.outline(d)), prompt=prompt_of(d), label=d.label) for d in documents]

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        self.refuse_foreign(plans, "")
        points = [[one_line(slot.unit(slot.text)) for slot in plan.layout if slot.text] for plan in plans]
        return self._write(plans, list(map(self._sources, points)), sampling)

    def score_given_outlines(
        self, documents: Sequence[Document], outlines: Sequence[Sequence[str]], spelled: bool = True
    ) -> Scores:
        """-log p(article | outline), for any outlines. `points` says which units a document's own outline holds.

        It counts one way of writing the article, the one that copies all it can, so it never overstates p.
        """
        paired = [self._pairs(document, points) for document, points in zip(documents, outlines, strict=True)]
        return self._losses(self.writer, documents, paired, spelled)

    def score_outlines(
        self, outlines: Sequence[Sequence[str]], prompts: Sequence[str | None], spelled: bool = True
    ) -> Scores:
        """-log p(outline | prompt). Each point is a unit."""
        return self._given_prompts(self.planner, [outline_text(points) for points in outlines], prompts, spelled)

    def likeliest_outlines(self, prompts: Sequence[str | None], candidates: int = 10, seed: int = 0) -> list[list[str]]:
        """For each prompt, the likeliest of the greedy outline and `candidates - 1` sampled ones."""
        sampling, best = self.sampling(), []
        greedy = self._draw(prompts, [generator(seed, "greedy") for _ in prompts], replace(sampling, temperature=0))
        rngs = [generator(seed, "candidate", n) for _ in prompts for n in range(1, candidates)]
        sampled = iter(self._draw([prompt for prompt in prompts for _ in range(1, candidates)], rngs, sampling))
        for prompt, first in zip(prompts, greedy, strict=True):
            drawn = [first, *islice(sampled, candidates - 1)]
            best.append(drawn[np.argmin(_totals(self.score_outlines(drawn, [prompt] * len(drawn))))])
        return best

    def lower_bound(
        self,
        documents: Sequence[Document],
        prompts: Sequence[str | None],
        outlines: Sequence[Sequence[str]],
        spelled: bool = True,
    ) -> np.ndarray:
        """-log p(outline | prompt) p(article | outline) for each document: at least its -log p(article | prompt).

        That holds for any outlines. The paper's bound takes `likeliest_outlines(prompts)`.
        """
        planning = _totals(self.score_outlines(outlines, prompts, spelled))
        return planning + _totals(self.score_given_outlines(documents, outlines, spelled))

    def score(self, documents: Sequence[Document], spelled: bool = True) -> Scores:
        return self.score_given_outlines(documents, [self.outline(document) for document in documents], spelled)

    def peak_attention(self, documents: Sequence[Document]) -> float:
        """The most attention that a point gets in the window where its sentence stands, averaged over points."""
        paired = [pair for document in documents for pair in self._pairs(document, self.outline(document))]
        return float(training.score(self.writer, training.windows(self.writer, paired))[1].mean())

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        documents = _first(valid)
        planned = self.score_outlines(list(map(self.outline, documents)), list(map(prompt_of, documents)), False)
        return super().figures(documents) | {
            "perplexity of an outline's token, with unknown words free (not comparable)": perplexity(planned),
            "peak attention on a point": self.peak_attention(documents),
        }


class OutlineConvHierarchical(OutlineConv):
    """The writer attends to the outline by sentence."""

    Settings = HierarchicalSettings


def _totals(scores: Scores) -> np.ndarray:
    return np.array([sum(unit.sum() for unit in document) for document in scores])


def _first(documents: Sequence[Document]) -> Sequence[Document]:
    """Whole documents, of about `FIGURE_UNITS` units in all: an excerpt would have another outline, and a false end."""
    return leading(documents, lambda document: len(document.units), FIGURE_UNITS)


def _census(documents: Sequence[Document], run: Run) -> Census:
    census, end = Census(), run.spent + run.deadline(COUNTING_SHARE)
    for count, document in enumerate(documents):
        if count >= FEWEST and run.spent > end:
            run.note(f"The budget allows counting the words of a random {count:,} of the {len(documents):,} documents.")
            break
        census.add([document.prompt or "", *map(one_line, document.units)])
    return census


def _footprint(settings: ConvSettings, words: int, networks: int) -> float:
    """Roughly the bytes that training takes."""
    size, tokens, widths = settings.embedding, min(words, settings.vocabulary) + len(SYMBOLS), settings.decoder_widths
    blocks = sum(8 * width**2 + 20 * width * size + 20 * size**2 for width in widths)
    blocks += 6 * settings.encoder_width * (2 * settings.encoder_width + settings.width)
    weights = blocks + tokens * size * (1 if settings.tied_embeddings else 3)
    activations = 3 * tokens + sum(16 * width + 40 * size + 4 * settings.decoder_window for width in widths)
    batch = max(settings.batch_tokens, settings.decoder_window)
    return weights * (LEARNING_BYTES + 8 * (networks - 1)) + 4 * activations * batch
