"""Times `ladida audit`, reading included, on made-up documents of 500 words, and checks that it finds planted copies.

Each size runs as its own process. The kinds of source: `prose` has a natural spread of words, `template` is three
quarters the same in every document, and `repetitive` says a few phrases over and over. It exits 1 on a missed copy.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

WORDS, LIMIT, VOCABULARY, PLANTED = 500, 12, 30_000, 0.02
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def made_up(kind: str, size: int, rng: np.random.Generator) -> list[list[str]]:
    shared = np.random.default_rng(0)  # the same vocabulary and template for the sources and the set
    lexicon = np.array(["".join(shared.choice(SYLLABLES, 1 + len(str(n)) // 2)) for n in range(VOCABULARY)], object)
    chances = 1 / np.arange(3, VOCABULARY + 3)
    words = rng.choice(VOCABULARY, (size, WORDS), p=chances / chances.sum())
    form = shared.choice(VOCABULARY, WORDS, p=chances / chances.sum())
    if kind == "template":
        words = np.where(np.arange(WORDS) % 250 < 188, form, words)
    elif kind == "repetitive":
        periods = rng.integers(1, 5, (size, 1))
        words = np.where(np.arange(WORDS) % 250 < 188, form[np.arange(WORDS) % periods], words)
    return lexicon[words].tolist()


def plant(sources: list[list[str]], documents: list[list[str]], rng: np.random.Generator) -> dict[int, int]:
    """Runs just over the limit, runs in other case and quotes, near copies and addresses. Returns their sources."""
    count = max(4, int(PLANTED * len(documents)))
    pairs = dict(zip(*(rng.choice(len(sources), count, replace=False).tolist() for _ in range(2)), strict=True))
    for number, (at, source) in enumerate(pairs.items()):
        if number % 4 == 0:
            documents[at][450 : 451 + LIMIT] = sources[source][200 : 201 + LIMIT]
        elif number % 4 == 1:
            documents[at][195:240] = [f"“{word.upper()}” " for word in sources[source][445:490]]
        elif number % 4 == 2:
            documents[at] = [word if place % 9 else "other" for place, word in enumerate(sources[source])]
        else:
            sources[source][210] = documents[at][470] = f"user{source}@example.org"
    return pairs


def save(documents: list[list[str]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for at, words in enumerate(documents):
            sentences = [" ".join([words[n].title(), *words[n + 1 : n + 20]]) + "." for n in range(0, WORDS, 20)]
            text = "\n\n".join(" ".join(sentences[n : n + 5]) for n in range(0, len(sentences), 5))
            file.write(json.dumps({"id": str(at), "text": text}) + "\n")


def measure(kind: str, size: int, folder: Path) -> bool:
    rng = np.random.default_rng(size)
    sources, documents = made_up(kind, size, rng), made_up(kind, size, rng)
    planted = plant(sources, documents, rng)
    save(sources, folder / "sources.jsonl")
    save(documents, folder / "set.jsonl")
    del sources, documents
    command = ["audit", "set.jsonl", "--sources", "sources.jsonl", "--max-copy-words", str(LIMIT), "--json"]
    with (folder / "found.json").open("wb") as found:
        began = time.perf_counter()
        program = [sys.executable, "-c", "from ladida.cli import main; main()", *command]
        child = subprocess.Popen(program, cwd=folder, stdout=found, stderr=subprocess.DEVNULL)
        usage, seconds = os.wait4(child.pid, 0)[2], time.perf_counter() - began
    results = json.loads((folder / "found.json").read_bytes())["documents"]
    caught = sum(results[at]["copied"] and results[at]["source"] == str(source) for at, source in planted.items())
    others = sum(result["copied"] for at, result in enumerate(results) if at not in planted)
    megabytes = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    cells = kind, f"{size:,}", f"{seconds:.1f}", f"{usage.ru_utime + usage.ru_stime:.1f}", f"{megabytes:,.0f}"
    print("|", " | ".join([*cells, f"{caught} of {len(planted)}", str(others)]), "|", flush=True)
    return caught == len(planted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000], help="documents on each side")
    kinds = ["prose", "template", "repetitive"]
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    given = parser.parse_args()
    print(
        "| Sources | Documents on each side | Seconds | CPU seconds | Peak MB | Planted copies found | Others flagged |"
    )
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        complete = [measure(kind, size, Path(folder)) for kind in given.kinds for size in given.sizes]
    sys.exit(not all(complete))


if __name__ == "__main__":
    main()
