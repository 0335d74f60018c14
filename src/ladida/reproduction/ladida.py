"""LADIDA's experiments: its systems, what is measured of each, and its tables."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ladida.documents.markdown import parse
from ladida.documents.units import HEADING, Document
from ladida.evaluation import ratings
from ladida.evaluation.controls import Controls
from ladida.evaluation.likelihood import perplexity_score
from ladida.evaluation.metrics import PEOPLE, Settings
from ladida.evaluation.reconstruction import bleu, rouge1
from ladida.evaluation.report import page
from ladida.evaluation.scores import Score, ratio_score, share_score
from ladida.evaluation.table import Table, evaluate, halve
from ladida.evaluation.words import tokenize, words
from ladida.model.model import Ladida
from ladida.reproduction import pages, published
from ladida.reproduction.pages import Seeds, cell, marked, table
from ladida.reproduction.study import Study, System

SYSTEMS = {
    "ladida-v": System("ladida-v", 1.5),  # which also encodes the corpus and trains the planner
    "ladida-cv": System("ladida-cv", planner_of="ladida-v"),
    "ladida-c": System("ladida-c"),
    "time-control": System("time-control"),
    "gpt2": System("gpt2"),
    pages.UNTRAINED: System("gpt2", 0, {"writer_learning_rate": 0}),
    "opt-lora": System("opt-lora"),
    "default": System("default"),
    "flat": System("flat"),
    "cv-t5": System("ladida-cv", 1, {"backbone": "google-t5/t5-small"}, "ladida-v"),
    "cv-gpt2": System("ladida-cv", 1, {"backbone": "openai-community/gpt2"}, "ladida-v"),
    "v-minilm": System("ladida-v", 1.5, {"encoder": "sentence-transformers/all-MiniLM-L6-v2"}),
}
DECODERS, ENCODERS = ("ladida-cv", "cv-t5", "cv-gpt2"), ("ladida-v", "v-minilm")
ANALYSED = {*DECODERS[1:], *ENCODERS[1:]}  # they only reconstruct
RECONSTRUCTING = ("ladida-v", "ladida-cv", "default")
RATED = ("time-control", "gpt2", "ladida-cv")
METRICS = {"mauve_c2": "MAUVE", "lmm": "LMM", "smm": "SMM", "ord": "Ord", "uniq": "Uniq", "div": "Div", "mem": "Mem"}
METRICS |= {"mauve": "MAUVE, c = 5"}
WORDS_A_SECOND, MOST_DOCUMENTS = {"cpu": 80, "mps": 200, "cuda": 1000}, 1000
SCORED_SHARE, SCORED_UNITS = 0.25, 64  # as many real documents as that share of the written ones, cut to so many units


def reproduce(study: Study, settings: Settings, data_set: str | None) -> str:
    """The results page. Beside it go `report.html`, with the figures, and the rating sheets."""
    seeds, tables, real = [], [], _scored(study)
    for seed in range(study.seeds):
        seeds.append(found := measured(study, seed))
        sets = {name: list(map(parse, result["texts"])) for name, result in found.items() if "texts" in result}
        train, test = study.corpus.train, study.corpus.test
        tables.append(evaluate(sets, test, train=train, metrics=METRICS, settings=settings, report=study.progress))
    first = tables[0]
    losses = {
        name: [np.array(d)[:, :2] for d in seeds[0][name]["losses"] if d] for name in first.sets if name != PEOPLE
    }
    page.write(study.folder / "report.html", first, Controls(losses=losses, scored=real))
    rated = {name: first.documents[name] for name in RATED if name in first.documents}
    if len(rated) > 1 and not (study.folder / "ratings").exists():
        ratings.prepare(rated, study.folder / "ratings", study="ladida", reference=first.reference)
    sheets = (study.folder / "ratings").exists()
    parts = [
        *pages.opening("LADIDA's experiments", study, seeds),
        *_statistics(study, data_set),
        *_generation(seeds, tables, data_set, len(real)),
        *_reconstruction(seeds, data_set),
        *_time_control(seeds),
        *_timing(seeds, data_set),
        "## Ratings by people (Table 4)",
        table(["", "Story-like", "Style similarity"], published.rows(published.RATINGS, None)),
        "Nobody has rated these documents."
        + (" Blind sheets for `ladida rate score` are in `ratings`." if sheets else ""),
        *_one_plan(seeds[0]),
        *pages.samples({name: result["texts"] for name, result in seeds[0].items() if "texts" in result}),
        *pages.training(seeds),
    ]
    return "\n\n".join(parts) + "\n"


def measured(study: Study, seed: int) -> dict[str, dict[str, Any]]:
    """Trains and measures each system that the study's folder lacks."""
    real = _scored(study)
    return study.measured(seed, lambda name, model: _measure(name, model, real, study.documents))


def _scored(study: Study) -> list[Document]:
    people = halve(study.corpus.test)[0][: max(2, round(SCORED_SHARE * study.documents))]
    return [replace(document, units=document.units[:SCORED_UNITS]) for document in people]


def _measure(name: str, model: Ladida, real: Sequence[Document], count: int) -> dict[str, Any]:
    """`losses` has each real sentence's negative log-likelihood, tokens and words."""
    result: dict[str, Any] = {"losses": [], "pairs": [], "preset": model.preset.settings.preset}
    for document, units in zip(real, model.preset.score(real), strict=True):
        own = document.units if len(units) == len(document.units) else ()  # or some were cut into pieces
        scored = zip(units, own, strict=False)
        rows = [(float(x.sum()), len(x), len(tokenize(u.text))) for x, u in scored if u.kind != HEADING]
        whole = float(sum(x.sum() for x in units)), sum(map(len, units)), len(words(document))
        result["losses"].append(rows or [whole])
    if result["preset"] == "time-control":
        result["chance"] = math.log(model.preset.settings.encoder_batch)
    if result["preset"] in RECONSTRUCTING:
        for document, decoded in zip(real, model.write(model.preset.encode(real), seed=0), strict=True):
            aligned = zip(decoded.units, document.units, strict=False)
            pairs = [(ours.text, theirs.text) for ours, theirs in aligned if theirs.kind != HEADING]
            result["pairs"] += pairs if len(decoded.units) == len(document.units) else [(str(decoded), str(document))]
    if name not in ANALYSED:
        began, alone = time.monotonic(), model.generate(seed=0)
        between, rest = time.monotonic(), model.generate(count - 1, seed=1)
        result |= {"one": between - began, "hundred": (time.monotonic() - between) * 100 / len(rest)}
        result["texts"] = [str(document) for document in (*alone, *rest)]
    return result


def _perplexity(result: Mapping[str, Any], per: int = 1) -> Score:
    return perplexity_score([np.array(document).sum(0)[[0, per]] for document in result["losses"]])


def _sentences(document: Document) -> int:
    return sum(unit.kind != HEADING for unit in document.units)


def _shuffling(results: Sequence[Mapping[str, Any]]) -> str:
    own, mixed = ([r["figures"][f"perplexity with {x} vectors"] for r in results] for x in ("its own", "shuffled"))
    return cell(b / a for a, b in zip(own, mixed, strict=True))


def _statistics(study: Study, data_set: str | None) -> list[str]:
    train, test = study.corpus.train, study.corpus.test
    texts, sentences = list(map(words, train)), sum(map(_sentences, train))
    total, vocabulary = sum(map(len, texts)), len({word for text in texts for word in text})
    means = (f"{x:,.1f}" for x in (sentences / len(train), total / sentences, total / len(train)))
    header = ["", "Train / test", "Vocabulary", "Sentences a document", "Words a sentence", "Words a document"]
    ours = ["This corpus", f"{len(train):,} / {len(test):,}", f"{vocabulary:,}", *means]
    return ["## Data (Table 1)", table(header, [ours, *published.rows(published.STATISTICS, data_set)])]


def _generation(seeds: Seeds, tables: Sequence[Table], data_set: str | None, scored: int) -> list[str]:
    rows, first = [], tables[0]
    usual = Counter(map(_sentences, first.reference)).most_common(1)[0][0]
    for name in first.sets:
        own = cell(_perplexity(found[name]) for found in seeds if name in found)
        scores = (cell(t.sets[name].get(metric) for t in tables) for metric in METRICS)
        hits = ([_sentences(document) == usual for document in t.documents[name]] for t in tables)
        rows.append([marked(seeds, name), own, *scores, cell(share_score(x, np.random.default_rng(0)) for x in hits)])
        rows += published.rows(published.GENERATION, data_set, name)
    reasons = {f"{METRICS[m]}: {s.reason}." for scores in first.sets.values() for m, s in scores.items() if s.reason}
    unended = [
        found["ladida-v"]["figures"]["percentage of plans with no EOD"] for found in seeds if "ladida-v" in found
    ]
    features = (
        f"The paper's MAUVE has c = 2. Both have features from {first.settings.feature_model} in chunks of "
        f"{first.settings.chunk:,} tokens. `report.html` has it and S-PPL by position (Figures 2 and 3)."
    )
    notes = [
        f"S-PPL is per token, on the first {SCORED_UNITS} sentences of {scored:,} held-out documents. A system with a "
        "plan has seen each sentence's own vector, so never rank it against one without.",
        *([features] if any(first.curves.values()) else []),
        *first.notes()[1:],
        *sorted(reasons),
        *([f"{np.mean(unended):.0f}% of LADIDA's plans had no EOD."] if unended else []),
    ]
    body = table(["", "S-PPL", *METRICS.values(), f"Exactly {usual:,} sentences"], rows)
    return ["## Quality and structure (Tables 2 and 3)", body, "\n".join(f"- {note}" for note in notes)]


def _rouge(result: Mapping[str, Any]) -> Score:
    """Its interval is over sentences."""
    each = [(rouge1([ours], [theirs]), 1) for ours, theirs in result["pairs"] if tokenize(theirs)]
    return ratio_score(each, np.random.default_rng(0))


def _reconstruction(seeds: Seeds, data_set: str | None) -> list[str]:
    def row(name: str) -> list[str]:
        results = [found[name] for found in seeds]
        overlap = cell(bleu(*zip(*r["pairs"], strict=True)) for r in results), cell(map(_rouge, results))
        per_word = cell(_perplexity(result, per=2) for result in results)
        return [marked(seeds, name), *overlap, per_word, _shuffling(results)]

    def part(title: str, names: Sequence[str], more: Sequence[list[str]] = ()) -> list[str]:
        header = ["", "BLEU", "ROUGE-1", "S-PPL a word", "Shuffled ÷ own"]
        return [f"## {title}", table(header, [*(row(name) for name in names if name in seeds[0]), *more])]

    return [
        *part("Reconstruction (Table 6)", RECONSTRUCTING, published.rows(published.RECONSTRUCTION, data_set)),
        "Held-out sentences are sampled again from their own vectors. The last column, from validation excerpts, is "
        "how many times higher the perplexity is with shuffled vectors: at 1 the writer ignores them.",
        *part("The decoder: BART, T5 or GPT-2 (Appendix C)", DECODERS),
        "They share one planner and have equal minutes. The paper found BART best, and gives no figures.",
        *part("The encoder (footnote 2)", ENCODERS),
        "The paper found that DefSent recovers sentences best, and gives no figures.",
    ]


def _time_control(seeds: Seeds) -> list[str]:
    if not (results := [found["time-control"] for found in seeds if "time-control" in found]):
        return []
    loss = cell(result["training"]["stages"]["encoder"]["best"] for result in results)
    row = [marked(seeds, "time-control"), loss, cell([results[0].get("chance")]), _shuffling(results)]
    return [
        "## Time Control's latents",
        table(["", "Contrastive loss", "By chance", "Shuffled ÷ own"], [row]),
        "Both are measured on the validation documents.",
    ]


def _timing(seeds: Seeds, data_set: str | None) -> list[str]:
    rows = []
    for name in (name for name, result in seeds[0].items() if "texts" in result):
        results = [found[name] for found in seeds]
        one, hundred = (cell(result[key] for result in results) for key in ("one", "hundred"))
        alone, rest = (
            f"{np.mean([len(text.split()) for result in results for text in result['texts'][part]]):,.0f}"
            for part in (slice(1), slice(1, None))
        )
        rows += [[marked(seeds, name), one, alone, hundred, rest], *published.rows(published.SECONDS, data_set, name)]
    return [
        "## Seconds to write (Tables 5 and 7)",
        table(["", "One document", "Its words", "100 documents", "Their mean words"], rows),
        "Planning is included. The time for 100 is scaled from the others, which were written side by side.",
    ]


def _one_plan(found: Mapping[str, Mapping[str, Any]]) -> list[str]:
    if not {"ladida-v", "ladida-cv"} <= found.keys():
        return []
    parts = ["## V and CV on one plan (Table 8)", "The first two plans, not picked."]
    for at in range(2):
        for name in ("ladida-v", "ladida-cv"):
            parts += [f"Plan {at + 1}, `{name}`:", pages.quoted(found[name]["texts"][at])]
    return parts
