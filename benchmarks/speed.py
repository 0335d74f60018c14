"""Times a model of a `--size` beside other engines on the same backbone and threads, in tokens a second.

Ladida's tokens are those of finished text, and its time includes planning, checking and redraws. A peer only writes: it
reads as long a header, and writes as many tokens, up to --tokens. That cap flatters it, since later tokens cost more.
The peers need `pip install ctranslate2 openvino-genai`, and a llama.cpp that was built for the processor.
"""

import argparse
import gc
import json
import resource
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import peers
import torch
import waiting

from ladida import Ladida
from ladida.bulk import Job
from ladida.documents.readers import read
from ladida.engine.compiled import linear
from ladida.engine.compiled.network import Network
from ladida.systems.facts import script, training
from ladida.systems.facts.review import Review
from ladida.systems.preset import perplexity

PARTS = ("Writer", "Amateur", "Check")


@dataclass(frozen=True)
class Measured:
    rate: float
    header: int  # tokens, in the mean
    new: int
    profile: str  # cells of a table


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


def profiled(model: Ladida, spent: Counter) -> ExitStack:
    """Adds up the seconds of each of the PARTS, and the writer's passes and the tokens that they read."""
    writer, reads, reviews = model.preset.model.compiled(), Network.read, Review.__call__

    def timed(part, work, *arguments):
        began, result = time.perf_counter(), work(*arguments)
        spent[part] += time.perf_counter() - began
        return result

    def reading(network, readings):
        if network is writer:
            spent.update(passes=1, tokens=sum(len(tokens) for _, tokens, _ in readings))
        return timed("Writer" if network is writer else "Amateur", reads, network, readings)

    patches = ExitStack()
    patches.enter_context(patch.object(Network, "read", reading))
    patches.enter_context(patch.object(Review, "__call__", lambda *given: timed("Check", reviews, *given)))
    return patches


def ours(model: Ladida, out: Path, count: int, seeds: range, **options) -> Measured:
    """It keeps the documents in `out`, to be read."""
    began, preset = time.perf_counter(), model.preset
    with profiled(model, spent := Counter()):
        documents = [document for seed in seeds for document in Job(model, count, seed=seed, **options)]
    seconds, headers = time.perf_counter() - began, [script.header(d.label, preset._facts(d)) for d in documents]
    lines = (json.dumps({"text": str(d), "label": d.label, "fields": d.fields}) + "\n" for d in documents)
    out.write_text("".join(lines), encoding="utf-8")
    given, new = (sum(map(len, preset.model.tokenize(texts))) for texts in (headers, list(map(str, documents))))
    words, shares = sum(len(str(d).split()) for d in documents), [spent[part] / seconds for part in PARTS]
    cells = [f"{words / len(documents):,.0f}", f"{seconds / len(seeds):,.0f}"]
    cells += [f"{share:.0%}" for share in (*shares, 1 - sum(shares))]
    cells += [f"{spent[name] / new:.2f}" for name in ("tokens", "passes")]
    return Measured(new / seconds, given // len(documents), new // len(documents), " | ".join(cells))


def theirs(peer: peers.Peer, works: dict[str, tuple[Measured, list[int]]], most: int) -> dict[str, float]:
    """Where the cap shortens the text, the header is shortened in proportion."""
    (seconds := cache(peer))(1, 2, 2)
    rates = {}
    for work, (own, batches) in works.items():
        header = max(1, own.header * (new := min(own.new, most)) // own.new)
        rates[work] = max(rows * new / seconds(rows, header, new) for rows in batches)
    return rates


def learning(model: Ladida, length: int) -> str:
    own = model.preset.model
    stock = peers.peft(own.source, model.preset.settings.lora_rank, list(own.tuned))
    steps = (
        lambda at: training.negative_log_likelihood(own, [script.Example(at, at > 0, at)]).sum().backward(),
        lambda at: stock(torch.from_numpy(at)[None]),
    )
    seconds = [[peers.timed(partial(step, np.arange(count))) for count in (8, length)][-1] for step in steps]
    return "Training reads {:.1f} tokens a second, and transformers with peft {:.1f}.".format(
        *length / np.array(seconds)
    )


def table(header: list[str], rows: dict[str, str]) -> None:
    lines = [f"| {' | '.join(header)} |", "|---" * len(header) + "|", *(f"| {k} | {v} |" for k, v in rows.items())]
    print(*lines, "", sep="\n", flush=True)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("work", type=Path, help="a folder for the peers' copies of this backbone, and what is written")
    parser.add_argument("--peers", nargs="*", default=list(peers.PEERS), choices=peers.PEERS)
    parser.add_argument("--documents", type=int, default=0, help="written one at a time")
    parser.add_argument("--sentences", type=int, default=0, help="of one long document")
    parser.add_argument("--bulk", type=int, default=0, help="documents written together")
    parser.add_argument("--batches", type=int, nargs="*", default=[16, 48], help="of which a peer's best counts")
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--training", type=int, default=0, help="tokens in a timed step")
    parser.add_argument("--waiting", action="store_true", help="time the first sentence, and rerolls")
    parser.add_argument("--held-out", help="documents on which to measure what rounding costs in perplexity")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser.parse_args()


def main() -> None:
    given = arguments()
    given.work.mkdir(parents=True, exist_ok=True)
    model = Ladida.load(given.model, device="cpu", settings=dict(pair.split("=", 1) for pair in given.set))
    source, works = model.preset.model.source, {}
    model.generate(seed=0, sentences=2)  # which rounds the weights, and loads the judge
    if given.documents:
        works["One document"] = ours(model, given.work / "lone.jsonl", 1, range(1, given.documents + 1)), [1]
    if given.sentences:
        long = ours(model, given.work / "long.jsonl", 1, range(1), sentences=given.sentences)
        works["One long document"] = long, [1]
    if given.bulk:
        works[f"{given.bulk} documents"] = ours(model, given.work / "bulk.jsonl", given.bulk, range(1)), given.batches
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{source.name}, {torch.get_num_threads()} threads, at most {peak:.1f} GB.\n")
    header = ["Work", "Words each", "Seconds", *PARTS, "The rest", "Tokens read", "Passes"]
    table(header, {work: own.profile for work, (own, _) in works.items()})

    rates = {work: [own.rate] for work, (own, _) in works.items()}
    for name in given.peers if works else ():
        for work, rate in theirs(peers.PEERS[name](source, given.work), works, given.tokens).items():
            rates[work].append(rate)
        gc.collect()
    cells = {work: " | ".join(f"{rate:.1f}" for rate in row) for work, row in rates.items()}
    table(["Tokens a second", "Ladida", *given.peers], cells)
    print(limits(model), flush=True)
    if given.waiting:
        print(waiting.first_sentence(given.model, given.set), waiting.rerolls(model, given.work), sep="\n", flush=True)
    if given.training:
        print(learning(model, given.training), flush=True)
    if given.held_out:
        gc.collect()
        exact = Ladida.load(given.model, device="cpu", settings={"precision": "float32"})
        found = (perplexity(m.preset.score(read(given.held_out).documents[:1])) for m in (model, exact))
        print("A held-out document has a perplexity of {:.3f}, and {:.3f} in float32.".format(*found))


if __name__ == "__main__":
    main()
