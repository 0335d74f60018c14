"""A study's results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ladida.evaluation.scores import Score, format_score
from ladida.reproduction.pace import FEWEST_STEPS
from ladida.reproduction.study import Study

Seeds = Sequence[Mapping[str, Mapping[str, Any]]]  # for each seed, what was measured of each system
UNTRAINED, CURVE_POINTS = "untrained", 6
USING_VECTORS, BEYOND_UNIGRAM = 1.5, 0.75  # the least of shuffled ÷ own, and the most of a unigram model's perplexity


def unlearnt(result: Mapping[str, Any]) -> str | None:
    """Why a system's figures say nothing of its design, if they do not."""
    own, mixed = (result["figures"].get(f"perplexity with {which} vectors") for which in ("its own", "shuffled"))
    if (steps := result["training"]["stages"]["writer"]["step"]) < FEWEST_STEPS:
        return f"its writer made only {steps:,} step{'s' if steps != 1 else ''}"
    if own and mixed and mixed / own < USING_VECTORS:
        return f"its writer hardly uses its vectors: shuffled ÷ own is {mixed / own:.2f}"
    if "unigram token" in result:
        ours, theirs = (np.exp(np.divide(*np.sum(result[key], 0))) for key in ("token", "unigram token"))
        if ours > BEYOND_UNIGRAM * theirs:
            return f"its perplexity, {ours:,.0f}, is near a unigram model's {theirs:,.0f}"
    return None


def _reason(seeds: Seeds, name: str) -> str | None:
    results = (found[name] for found in seeds if name in found and name != UNTRAINED)
    return next(filter(None, map(unlearnt, results)), None)


def marked(seeds: Seeds, name: str, title: str | None = None) -> str:
    """The first cell of a system's row."""
    return (title or f"`{name}`") + (" †" if _reason(seeds, name) else "")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns that are empty in every row are left out."""
    cells = [[str(cell).replace("|", r"\|") for cell in row] + [""] * (len(header) - len(row)) for row in rows]
    kept = [at for at in range(len(header)) if not at or any(row[at] for row in cells)]
    lines = [header, ["---"] * len(header), *cells]
    return "\n".join("| " + " | ".join(line[at] for at in kept) + " |" for line in lines) if cells else "Not run."


def cell(values: Iterable[Score | float | None]) -> str:
    """One seed's value with any interval, or several seeds' mean and standard deviation."""
    scores = [value if isinstance(value, Score) else Score(value) for value in values]
    if not (known := [score.value for score in scores if score.value is not None]):
        return ""
    if len(scores) > 1:
        spread = f" ± {np.std(known, ddof=1):.2g}" if len(known) > 1 else ""
        return format_score(Score(float(np.mean(known)))) + spread
    value, _, interval = format_score(scores[0]).partition(" ")
    return f"{value} <sub>{interval.strip('[]').replace(', ', ' to ')}</sub>" if interval else value


def quoted(text: str, longest: int = 1500) -> str:
    """As a code block, so that it stays text."""
    shown = text[:longest].strip() + ("…" if len(text) > longest else "")
    return "\n".join(f"    {line}" for line in shown.splitlines())


def opening(title: str, study: Study, seeds: Seeds) -> list[str]:
    results = [result for systems in seeds for result in systems.values()]
    trained, scored = sum(r["training"]["seconds"] for r in results), sum(r["seconds"] for r in results)
    spread = "Intervals are 95%, over documents." if len(seeds) == 1 else "± is the standard deviation over seeds."
    reasons = [f"- `{name}`: {reason}." for name in seeds[0] if (reason := _reason(seeds, name))]
    caution = "**A row marked † has not learnt, so it says nothing of its design or of the paper.** It needs more time."
    return [
        f"# {title}",
        *([caution, "\n".join(reasons)] if reasons else []),
        f"Budget: {study.minutes:g} minutes for {len(seeds)} seed{'s' if len(seeds) > 1 else ''}, on "
        f"{results[0]['training']['hardware']}. Training took {trained / 60:.1f}, and writing and scoring by the "
        f"models {scored / 60:.1f}. Each system wrote up to {study.documents:,} documents. {spread}",
        "Rows in italics are the paper's. Its data, splits, sizes and budgets differ, so compare the order of "
        "systems, not the values. Generated documents are invented, not facts.",
    ]


def samples(texts: Mapping[str, Sequence[str]]) -> list[str]:
    shown = [part for name, own in texts.items() for part in (f"{name}:", quoted(own[0]))]
    return ["## Samples", "The first document of each system, not picked.", *shown] if shown else []


def curve(stage: Mapping[str, Any]) -> str:
    """Validation losses, each with the minute of its stage. Of many, an even choice that keeps the last."""
    points = stage.get("validations", [])
    kept = np.unique(np.linspace(0, len(points) - 1, min(len(points), CURVE_POINTS)).round().astype(int))
    end = points[-1][0] if points else 1  # short of 1 if it ended early
    return ", ".join(f"{points[at][1]:.2f} ({points[at][0] / end * stage['seconds'] / 60:.1f})" for at in kept)


def training(seeds: Seeds) -> list[str]:
    rows, curves = [], []
    for name, result in seeds[0].items():
        run = result["training"]
        steps = ", ".join(f"{stage} {state['step']:,}" for stage, state in run["stages"].items())
        rows.append([f"`{name}`", f"{run['seconds'] / 60:.1f}", f"{run['sampled']:,}", steps])
        curves += [[f"`{name}`", stage, curve(state)] for stage, state in run["stages"].items()]
    return [
        "## Learning curves",
        table(["", "Stage", "Validation loss (and the minute)"], curves),
        "A loss that still falls at the end was stopped by the clock. A writer's is in nats a token.",
        "## Training",
        table(["", "Minutes", "Documents", "Steps"], rows),
        "Of the first seed. Each model's card, in `seed-0`, lists its departures from the full size.",
    ]
