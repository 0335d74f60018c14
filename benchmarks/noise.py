"""How often is noise marked as a difference? Compares disjoint samples of one corpus, which differ only by chance.

usage: python benchmarks/noise.py PATH [--size N] [--trials N] [--metrics A,B]

A trial takes two sets of `size` documents and a reference of twice that.
"""

import argparse
import random
from collections import Counter

from ladida.documents.readers import read
from ladida.evaluation.table import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path")
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--metrics", default="quick")
    arguments = parser.parse_args()
    documents, size = read(arguments.path).documents, arguments.size
    if len(documents) < (needed := 5 * size + 4 * size * arguments.trials):
        parser.error(f"these trials need {needed} documents. Lower --size or --trials.")
    random.Random(0).shuffle(documents)
    train, differed, won = documents[-5 * size :], Counter(), Counter()
    for trial in range(arguments.trials):
        drawn = documents[4 * size * trial : 4 * size * (trial + 1)]
        sets = {"a": drawn[:size], "b": drawn[size : 2 * size]}
        table = evaluate(sets, drawn[2 * size :], train=train, metrics=arguments.metrics, seed=trial)
        for metric, score in table.sets["a"].items():
            if score.value is not None:
                differed[metric] += table.differs("a", "b", metric)
                won[metric] += table.winner(metric) is not None
    for metric in differed:
        print(f"{metric}: differed in {differed[metric]} and won in {won[metric]} of {arguments.trials} trials")


if __name__ == "__main__":
    main()
