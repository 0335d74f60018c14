"""Times a model of a `--size` beside other engines on the same backbone and threads, in tokens a second.

Ladida's tokens are those of finished text, and its time includes planning, checking and redraws. A peer only writes: it
reads as long a header, and writes as many tokens, up to --tokens. That cap flatters it, since later tokens cost more.
The peers need `pip install ctranslate2`, and a llama.cpp that was built for the processor.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import peers
import psutil
import torch

from ladida import Ladida
from ladida.documents.readers import read
from ladida.engine.compiled import linear
from ladida.systems.facts import script, training
from ladida.systems.preset import perplexity


def limits(model: Ladida) -> str:
    """A step reads every weight once, and a token multiplies by each."""
    weights = sum(part.weight.numel() for part in model.preset.model.model.modules() if isinstance(part, linear.Linear))
    square, long = torch.randn(2048, 2048), torch.ones(1 << 27)
    layer = linear.Linear(square, None, lambda: square)
    product, reading = (min(peers.timed(work) for _ in range(6)) for work in (partial(layer, square), long.sum))
    rate, bandwidth = len(square) ** 3 / product, long.nbytes / reading
    return (
        f"The CPU does {rate / 1e9:.0f} billion 8-bit multiplications a second, which allows {rate / weights:,.0f} "
        f"tokens. It reads {bandwidth / 1e9:.0f} GB a second, which allows {bandwidth / weights:,.0f} steps."
    )


def ours(model: Ladida, count: int, seeds: range) -> tuple[float, int, int]:
    """Tokens a second, and the tokens of a document's header and of its text."""
    began, preset = time.perf_counter(), model.preset
    documents = [document for seed in seeds for document in model.generate(count, seed=seed)]
    seconds, headers = time.perf_counter() - began, [script.header(d.label, preset._facts(d)) for d in documents]
    given, new = (sum(map(len, preset.model.tokenize(texts))) for texts in (headers, list(map(str, documents))))
    return new / seconds, given // len(documents), new // len(documents)


def learning(model: Ladida, length: int) -> str:
    own, at = model.preset.model, np.arange(length)
    theirs = peers.peft(own.source, model.preset.settings.lora_rank, list(own.tuned))
    steps = (
        lambda: training.negative_log_likelihood(own, [script.Example(at, at > 0, at)]).sum().backward(),
        lambda: theirs(torch.from_numpy(at)[None]),
    )
    rates = (length / min(peers.timed(step) for _ in range(2)) for step in steps)
    return "Training reads {:.0f} tokens a second, and transformers with peft {:.0f}.".format(*rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("work", type=Path, help="a folder that keeps the peers' copies of this backbone")
    parser.add_argument("--peers", nargs="*", default=list(peers.PEERS), choices=peers.PEERS)
    parser.add_argument("--documents", type=int, default=3, help="written one at a time; 0 to skip")
    parser.add_argument("--bulk", type=int, default=500, help="written together; 0 to skip")
    parser.add_argument("--batches", type=int, nargs="*", default=[16, 48], help="of which a peer's best counts")
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--training", type=int, default=512, help="tokens in a timed step; 0 to skip")
    parser.add_argument("--held-out", help="documents on which to measure what rounding costs in perplexity")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()

    model = Ladida.load(given.model, device="cpu", settings=dict(pair.split("=", 1) for pair in given.set))
    source, works = model.preset.model.source, {}
    model.generate(seed=0, sentences=2)  # which rounds the weights, and loads the judge
    if given.documents:
        works["One document"] = ours(model, 1, range(1, given.documents + 1)), [1]
    if given.bulk:
        works[f"{given.bulk} documents"] = ours(model, given.bulk, range(1)), given.batches
    print(f"{source.name}, {torch.get_num_threads()} threads, {psutil.Process().memory_info().rss / 1e9:.1f} GB.\n")

    rates = {work: [new, rate] for work, ((rate, _, new), _) in works.items()}
    given.work.mkdir(parents=True, exist_ok=True)
    for name in given.peers:
        (peer := peers.PEERS[name](source, given.work))(1, 2, 2)
        for work, ((_, header, new), batches) in works.items():
            new = min(new, given.tokens)
            rates[work].append(max(rows * new / peer(rows, header, new) for rows in batches))
    print(f"| Tokens a second | Tokens each | Ladida | {' | '.join(given.peers)} |")
    print("|---" * (3 + len(given.peers)) + "|")
    for work, cells in rates.items():
        print(f"| {work} | {' | '.join(f'{cell:,.1f}' for cell in cells)} |")
    print("\n" + limits(model), flush=True)
    if given.training:
        print(learning(model, given.training), flush=True)
    if given.held_out:
        exact = Ladida.load(given.model, device="cpu", settings={"precision": "float32"})
        found = (perplexity(m.preset.score(read(given.held_out).documents[:2])) for m in (model, exact))
        print("Two held-out documents have a perplexity of {:.3f}, and {:.3f} in float32.".format(*found))


if __name__ == "__main__":
    main()
