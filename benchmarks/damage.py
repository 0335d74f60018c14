"""Which metric catches which damage? Scores held-out text beside four damaged versions of itself.

usage: python benchmarks/damage.py CORPUS [--metrics A,B]

CORPUS is a folder with train.jsonl and test.jsonl.
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

from ladida.cli.console import Progress
from ladida.documents.readers import read
from ladida.documents.units import HEADING, Document
from ladida.evaluation.table import evaluate, halve


def shuffle_words(document: Document, rng: random.Random) -> Document:
    """Within each sentence."""
    units = list(document.units)
    for i, unit in enumerate(units):
        if unit.kind != HEADING:
            words = unit.text.split()
            units[i] = replace(unit, text=" ".join(rng.sample(words, len(words))))
    return replace(document, units=tuple(units))


def shuffle_sentences(document: Document, rng: random.Random) -> Document:
    """Within each section, which leaves every length and nearly every n-gram as it was."""
    units, places = list(document.units), []
    for i, unit in enumerate([*document.units, None]):
        if unit is not None and unit.kind != HEADING:
            places.append(i)
            continue
        for place, source in zip(places, rng.sample(places, len(places)), strict=True):
            units[place] = replace(units[place], text=document.units[source].text)
        places = []
    return replace(document, units=tuple(units))


def drop_section(document: Document, rng: random.Random) -> Document:
    starts = [i for i, unit in enumerate(document.units) if unit.kind == HEADING]
    if not starts:
        return document
    start, end = rng.choice(list(zip(starts, [*starts[1:], len(document.units)], strict=True)))
    return replace(document, units=document.units[:start] + document.units[end:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--metrics", default="quick")
    arguments = parser.parse_args()
    train = read(arguments.corpus / "train.jsonl").documents
    people, reference = halve(read(arguments.corpus / "test.jsonl").documents)
    rng = random.Random(0)
    sets = {
        "shuffled words": [shuffle_words(document, rng) for document in people],
        "shuffled sentences": [shuffle_sentences(document, rng) for document in people],
        "copied": rng.sample(train, min(len(train), len(people))),
        "dropped section": [drop_section(document, rng) for document in people],
    }
    with Progress() as progress:
        table = evaluate(sets, reference, train=train, second=people, metrics=arguments.metrics, report=progress)
    print(table.render(width=200))


if __name__ == "__main__":
    main()
