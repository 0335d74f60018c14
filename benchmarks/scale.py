"""Whether ten times the work takes about ten times as long: reading a corpus, and writing documents to disk.

Each figure is the better of two runs, but for the larger generation, which runs once.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from ladida import Ladida
from ladida.bulk import Job
from ladida.documents.readers import read


def seconds(work: Callable[[], object], runs: int = 2) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def show(name: str, small: float, large: float) -> None:
    print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="its documents are repeated as often as needed")
    parser.add_argument("model", nargs="?", help="the starter by default")
    parser.add_argument("--read", type=int, default=500, help="documents in the smaller corpus")
    parser.add_argument("--write", type=int, default=100, help="documents in the smaller run")
    given = parser.parse_args()

    texts = [str(document) for document in read(given.corpus).documents]
    print("| Work | Seconds | Ten times as much | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:

        def reading(name: str, count: int) -> float:
            some, path = [texts[at % len(texts)] for at in range(count)], Path(folder, name)
            path.write_text("\n".join(map(json.dumps, some)) if name.endswith("jsonl") else "\n\n".join(some), "utf-8")
            return seconds(lambda: read(path))

        show(f"Reading {given.read:,} documents", *(reading("a.jsonl", k * given.read) for k in (1, 10)))
        show(f"Reading {given.read // 10:,} as one text", *(reading("a.md", k * given.read // 10) for k in (1, 10)))
        model, times, held = Ladida.load(given.model), [], []
        for count, runs in ((given.write, 2), (10 * given.write, 1)):
            job = Job(model, count, seed=0)
            times.append(seconds(lambda job=job: job.save(Path(folder, "new.jsonl"), overwrite=True), runs))
            held.append(psutil.Process().memory_info().rss // 10**6)
        show(f"Writing {given.write:,} documents", *times)
    print(f"\nAfter the two sizes of writing, the process held {held[0]:,} and {held[1]:,} MB.")


if __name__ == "__main__":
    main()
