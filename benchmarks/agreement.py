"""Do the checks rank documents as blind readers do? It also reports their time and peak memory.

READINGS has one JSON object a line: `text`, `system`, optionally `corpus`, and `contradictions`, `nonsense` and
`repeats`, each a list with one count for each reader. People's documents have the system `people`.
A text counts once, though two variants with one seed may both have written it.
To time the models, set LADIDA_CACHE to an empty folder.
"""

import argparse
import json
import re
import resource
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from ladida.checks.findings import MEASURES, Checked
from ladida.documents.markdown import parse

COUNTS = dict(zip(MEASURES, ("contradictions", "nonsense", "repeats"), strict=True))
PEOPLE, RESAMPLES = "people", 1000


def distinct(rows: Sequence[dict]) -> list[dict]:
    """The first row of each text, with the counts of all who read it."""
    found: dict[str, dict] = {}
    for row in rows:
        first = found.setdefault(row["text"], row | dict.fromkeys(COUNTS.values(), ()))
        first |= {count: [*first[count], *row[count]] for count in COUNTS.values()}
    return list(found.values())


def interval(statistic, count: int) -> str:
    """A statistic of some documents' indices, with its 95% bootstrap interval."""
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    low, high = np.nanpercentile([statistic(draw) for draw in draws], [2.5, 97.5])
    return f"{statistic(np.arange(count)):.2f} ({low:.2f} to {high:.2f})"


def spearman(found: np.ndarray, read: np.ndarray) -> str:
    def statistic(at: np.ndarray) -> float:
        return spearmanr(found[at], read[at]).statistic if np.ptp(found[at]) and np.ptp(read[at]) else np.nan

    return interval(statistic, len(found)) if len(found) > 3 and np.ptp(found) and np.ptp(read) else "not defined"


def favour(found: np.ndarray, read: np.ndarray, member: np.ndarray) -> str:
    """How many more faults the checks give a family's documents than others that the readers found as faulty."""
    design = np.column_stack([member, read, np.ones(len(read))])
    return interval(lambda at: np.linalg.lstsq(design[at], found[at], rcond=None)[0][0], len(found))


def summary(rows: Sequence[dict], checked: Sequence[Checked], families: Sequence[str] = ()) -> list[str]:
    words = np.array([[max(1, each.words)] for each in checked]) / 1000
    read = np.array([[np.mean(row[count]) for count in COUNTS.values()] for row in rows]) / words
    found = [[sum(f.probability for f in each.faults if f.measure == name) for name in MEASURES] for each in checked]
    found = np.array(found) / words
    systems, corpora = (np.array([row.get(key, "") for row in rows]) for key in ("system", "corpus"))
    generated = systems != PEOPLE
    groups = {"All": np.full(len(rows), True), "Generated": generated}
    for corpus in sorted(set(corpora) - {""}):
        groups |= {f"{corpus}, all": corpora == corpus, f"{corpus}, generated": (corpora == corpus) & generated}

    lines = [f"| Spearman | Documents | Together | {' | '.join(MEASURES)} |", "|---" * 6 + "|"]
    for name, kept in groups.items():
        if generated[kept].any():
            pairs = [(found[kept].sum(1), read[kept].sum(1)), *zip(found[kept].T, read[kept].T, strict=True)]
            lines.append(f"| {name} | {kept.sum()} | {' | '.join(spearman(*pair) for pair in pairs)} |")

    lines += ["", "Faults per 1,000 words, by the checks (and by the readers):", ""]
    lines += [f"| System | Documents | Together | {' | '.join(MEASURES)} |", "|---" * 6 + "|"]
    table = []
    for corpus, system in set(zip(corpora, systems, strict=True)):
        kept = (corpora == corpus) & (systems == system)
        ours, theirs = ([each.sum(), *each] for each in (found[kept].mean(0), read[kept].mean(0)))
        cells = " | ".join(f"{a:.1f} ({b:.1f})" for a, b in zip(ours, theirs, strict=True))
        table.append((ours[0], f"| {system} {corpus} | {kept.sum()} | {cells} |"))
    lines += [line for _, line in sorted(table)]

    for family in families:
        member = np.array([bool(re.search(family, system)) for system in systems[generated]])
        mixed = member.any() and not member.all()
        gap = favour(found[generated].sum(1), read[generated].sum(1), member) if mixed else "not defined"
        lines += ["", f"Faults given to /{family}/ beyond other generated text that was read as equally faulty: {gap}"]
    return lines


def main() -> None:
    from ladida.checks.checker import Checker
    from ladida.cli.console import Progress

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("readings", type=Path)
    parser.add_argument(
        "--family", nargs="*", default=["starter|flat$"], help="expressions that match the systems of one model family"
    )
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    rows = distinct([json.loads(line) for line in given.readings.read_text("utf-8").splitlines() if line.strip()])
    start = time.perf_counter()
    with Progress() as progress:
        checked = Checker(given.device).check([parse(row["text"]) for row in rows], report=progress)
    seconds, processor = time.perf_counter() - start, time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(*summary(rows, checked, given.family), sep="\n")
    words = sum(each.words for each in checked)
    print(f"\n{len(rows)} documents, {words:,} words: {seconds:.0f} s, {processor:.0f} CPU s, at most {peak:.1f} GB.")


if __name__ == "__main__":
    main()
