"""The experiments of Drissi et al.: their models, the next steps that they propose, and their tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ladida.documents.markdown import parse
from ladida.documents.outlines import extract, prompt_of
from ladida.documents.units import Document
from ladida.evaluation import adherence, ratings
from ladida.evaluation.likelihood import CHOICES, perplexity_score, prompt_hits
from ladida.evaluation.scores import Score, ratio_score, share_score
from ladida.evaluation.words import tokenize
from ladida.model.model import Ladida
from ladida.plans.plan import Plan, Request
from ladida.reproduction import pages, published
from ladida.reproduction.pages import Seeds, cell, marked, table
from ladida.reproduction.study import Study, System
from ladida.systems.interfaces import Scores

BASE = "outline-conv-ha"
SYSTEMS = {
    "prompt-conv": System("prompt-conv"),
    "outline-conv": System("outline-conv"),
    BASE: System(BASE),
    "generated-outlines": System(BASE, 1, {"generated_share": 0.5}),
    "copying": System(BASE, 1, {"copy_sentences": True}),
    "attention-loss": System(BASE, 1, {"coverage_weight": 1.0}),
    "tfidf": System(BASE, 1, {"method": "tfidf"}),
}
WORDS_A_SECOND, MOST_DOCUMENTS = {"cpu": 1000, "mps": 1500, "cuda": 3000}, 1000
MATCHED_UNITS = 20  # of each document, for prompt relevance


def reproduce(study: Study) -> str:
    """The results page. Beside it go the rating sheets."""
    seeds = [measured(study, seed) for seed in range(study.seeds)]
    sources = [("prompt-conv", "texts"), (BASE, "texts"), (BASE, "from outlines")]
    if {name for name, _ in sources} <= seeds[0].keys() and not (study.folder / "ratings").exists():
        texts = ([parse(text) for text in seeds[0][name][key]] for name, key in sources)
        ratings.prepare(dict(zip(published.OUTLINE_RATINGS, texts, strict=True)), study.folder / "ratings")
    sheets = " Blind sheets for `ladida rate score` are in `ratings`." if (study.folder / "ratings").exists() else ""
    theirs = [[f"*{name}, published*", *(f"*{x}*" for x in row)] for name, row in published.OUTLINE_RATINGS.items()]
    parts = [
        *pages.opening("The experiments of Drissi et al.", study, seeds),
        *_perplexities(seeds, len(study.corpus.test[: study.documents])),
        *_from_prompts(seeds),
        *_next_steps(seeds),
        "## Ratings by people (Table 2)",
        table(["", "Global coherence", "Quality"], theirs),
        f"Nobody has rated these documents.{sheets}",
        *pages.samples(
            {
                f"{name}, from {origin}": result[key]
                for name, result in seeds[0].items()
                for key, origin in (("texts", "a prompt"), ("from outlines", "a real outline"))
                if key in result
            }
        ),
        *pages.training(seeds),
    ]
    return "\n\n".join(parts) + "\n"


def measured(study: Study, seed: int) -> dict[str, dict[str, Any]]:
    """Trains and measures each system that the study's folder lacks."""
    real = [replace(document, prompt=prompt_of(document)) for document in study.corpus.test[: study.documents]]

    def measure(name: str, model: Ladida) -> dict[str, Any]:
        return _measure(name, model, real) | _unigram(model.preset, study.corpus.train, real)

    return study.measured(seed, measure)


def _measure(name: str, model: Ladida, real: Sequence[Document]) -> dict[str, Any]:
    """Each list of pairs has one for each document: a negative log-likelihood and a size, or a part and its whole."""
    preset: Any = model.preset
    prompts, spelled = [document.prompt for document in real], preset.score(real)
    sizes = [np.array([len(tokenize(unit.content)) for unit in document.units]) for document in real]
    totals = [np.array([unit.sum() for unit in document]) for document in spelled]
    result = {"token": _by_token(preset.score(real, spelled=False)), "word": _sums(totals, sizes)}
    if outlined := "outline" in preset.takes:
        outlines = [preset.outline(document) for document in real]
        likeliest = dict(zip(prompts, preset.likeliest_outlines(prompts), strict=True))
        bounds = preset.lower_bound(real, prompts, [likeliest[prompt] for prompt in prompts])
        planned = [np.concatenate(units) for units in preset.score_outlines(outlines, prompts)]
        result["outline token"] = _by_token(preset.score_outlines(outlines, prompts, spelled=False))
        result["outline word"] = _sums(planned, [np.array([len(tokenize(" ".join(o)))]) for o in outlines])
        result["bound"] = _sums(bounds, sizes)
        result["attention"] = [[preset.peak_attention(real), 1]]
    points = [[p.unit for p in (preset.points(document) if outlined else extract(document))] for document in real]
    others = ([np.delete(x, at) for x, at in zip(side, points, strict=True)] for side in (totals, sizes))
    result["other"] = _sums(*others)
    if outlined:
        swapped = preset.score_given_outlines(real, [*outlines[1:], outlines[0]])
        losses = (np.delete([unit.sum() for unit in units], at) for units, at in zip(swapped, points, strict=True))
        pairs = zip(losses, result["other"], strict=True)
        result["gain"] = [[float(loss.sum()) - own, size] for loss, (own, size) in pairs]

    def scorer(pairs: Sequence[tuple[str, str]]) -> list[float]:
        asked, texts = [prompt for prompt, _ in pairs], [parse(text) for _, text in pairs]
        if outlined:  # the chance of the outline itself would favour the same prompts for every article
            scores = preset.score_given_outlines(texts, [likeliest[prompt] for prompt in asked])
        else:
            scores = preset.score_given_prompts(texts, asked)
        return [loss for loss, _ in _by_token(scores)]

    openings = [replace(document, units=document.units[:MATCHED_UNITS]) for document in real]
    found: dict[str, Any] = {**result, "hits": []}
    if len(set(prompts)) >= CHOICES:
        found["hits"] = prompt_hits(openings, scorer).tolist()
    if name in ("prompt-conv", BASE):
        known = [prompt if preset.vocabulary.knows(prompt) else None for prompt in prompts]
        found["texts"] = _written(model, preset.plan([Request(0, at, prompt) for at, prompt in enumerate(known)]))
    if outlined:
        found["from outlines"] = _written(model, preset.encode(real))
        counts = [adherence.count(o, parse(text)) for o, text in zip(outlines, found["from outlines"], strict=True)]
        found["covered"] = [[count.in_order, count.points] for count in counts]
    return found


def _unigram(preset: Any, train: Sequence[Document], real: Sequence[Document]) -> dict[str, Any]:
    """A model that knows only how often each token of the preset's vocabulary comes, which is where training starts."""

    def tokens(document: Document) -> tuple[list[int], list[str]]:
        words = preset.words(document)
        return preset.vocabulary.encode(words), words

    counts = np.full(len(preset.vocabulary), 0.5)
    for document in train:
        np.add.at(counts, tokens(document)[0], 1)
    costs, found = np.log(counts.sum() / counts), {"unigram token": list[Any](), "unigram word": []}
    for document in real:
        numbers, words = tokens(document)
        loss, size = float(costs[numbers].sum()), sum(len(tokenize(unit.content)) for unit in document.units)
        found["unigram token"].append([loss, len(numbers)])
        found["unigram word"].append([loss + float(preset.spelling.costs(numbers, words).sum()), size])
    return found


def _written(model: Ladida, plans: Sequence[Plan]) -> list[str]:
    return [str(document) for document in model.write(plans, seed=0)]


def _by_token(scores: Scores) -> list[list[float]]:
    return [[float(sum(unit.sum() for unit in units)), sum(map(len, units))] for units in scores]


def _sums(losses: Any, sizes: Sequence[np.ndarray]) -> list[list[float]]:
    return [[float(loss.sum()), int(size.sum())] for loss, size in zip(losses, sizes, strict=True)]


def _perplexity(seeds: Seeds, name: str, key: str) -> str:
    parts = [found[name].get(key, ()) for found in seeds]
    return cell(perplexity_score(pairs) if math.fsum(size for _, size in pairs) else None for pairs in parts)


def _share(result: Mapping[str, Any], key: str) -> Score | None:
    rng = np.random.default_rng(0)
    return (share_score if key == "hits" else ratio_score)(result[key], rng) if result.get(key) else None


def _perplexities(seeds: Seeds, count: int) -> list[str]:
    rows = []
    for title, name, keys, theirs in (
        ("Prompt to outline", "outline-conv", ("outline token", "outline word"), "outline"),
        ("Outline to article", "outline-conv", ("token", "word", "other"), "outline-conv"),
        ("Outline to article, hierarchical attention", BASE, ("token", "word", "other"), BASE),
        ("Prompt to article", "prompt-conv", ("token", "word", "other"), "prompt-conv"),
    ):
        if name in seeds[0]:
            ours = [_perplexity(seeds, name, key) for key in keys]
            gain = cell(_share(found[name], "gain") for found in seeds) if "other" in keys else ""
            rows.append([marked(seeds, name, title), f"*{published.OUTLINE_PERPLEXITY[theirs]}*", *ours, gain])
    if any(unigram := [_perplexity(seeds, next(iter(seeds[0])), f"unigram {key}") for key in ("token", "word")]):
        rows.append(["A unigram model", "", *unigram])
    return [
        "## Perplexity (Table 1)",
        table(["", "Published, a token", "A token", "A word", "A word, outside the outline", "Gain"], rows),
        f"On {count:,} held-out documents. A token's perplexity leaves unknown words free, so it depends on the "
        "vocabulary and cannot be compared with the published one. A word's also pays for spelling them, and compares "
        "among these rows. An outline quotes its article, so the last two columns leave the quoted sentences out. The "
        "gain is the nats a word by which the rest is likelier under its own outline than under the next article's.",
    ]


def _from_prompts(seeds: Seeds) -> list[str]:
    rows = [
        [
            marked(seeds, name),
            _perplexity(seeds, name, "word" if name == "prompt-conv" else "bound"),
            cell(_share(found[name], "hits") for found in seeds),
        ]
        for name in ("prompt-conv", "outline-conv", BASE)
        if name in seeds[0]
    ]
    return [
        "## From the prompt alone",
        table(["", "Perplexity a word, at most", "Prompt relevance"], rows),
        "The paper publishes neither. For an outline model the first is its lower bound on the likelihood: the chance "
        "of the likeliest generated outline, times that of the article given it. The second is how often a document's "
        f"first {MATCHED_UNITS} sentences are likeliest under its own prompt, or that prompt's outline, among "
        f"{CHOICES}. Chance is {1 / CHOICES:g}, and it needs {CHOICES} documents.",
    ]


def _next_steps(seeds: Seeds) -> list[str]:
    rows = [
        [
            marked(seeds, name),
            *(_perplexity(seeds, name, key) for key in ("word", "other", "bound")),
            *(cell(_share(found[name], key) for found in seeds) for key in ("covered", "attention")),
        ]
        for name, system in SYSTEMS.items()
        if name in seeds[0] and system.preset == BASE
    ]
    header = ["", "Perplexity a word", "Outside the outline", "From the prompt, at most", "Points covered", "Attention"]
    return [
        "## The proposed next steps",
        table(header, rows),
        f"Each changes one setting of `{BASE}`. Points covered are those of a real outline that the article written "
        "from it says, in order. Attention is the most that a point gets, on average. `tfidf` has other outlines.",
    ]
