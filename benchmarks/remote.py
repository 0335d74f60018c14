"""Ladida through a server that you have started, beside the same server without it.

    python benchmarks/remote.py gguf HuggingFaceTB/SmolLM2-360M base.gguf
    python benchmarks/remote.py compare MODEL train.jsonl test.jsonl --writer http://127.0.0.1:8080/v1 --out results/
    python benchmarks/remote.py load MODEL --writer http://127.0.0.1:8080/v1 --pid PID
    python benchmarks/remote.py export MODEL EXPORTED --writer http://127.0.0.1:8080/v1

`compare` writes `planned.jsonl`, and `prompted.jsonl` with random examples and no plan. Both have the same sampling,
room for examples, check and --about. It scores their structure and coverage; faults need a blind reading.
The sets are written one after the other, so that each document can keep its slot's cache.
`load` records a run's requests, and sends them again from a bare loop. The second pass may find its prompts cached,
so its tokens a second flatter it. `export` compares greedy text.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import psutil
import torch
import urllib3

from ladida import Ladida, RemoteWriter
from ladida.bulk import Job
from ladida.cli.console import Progress
from ladida.core.errors import LadidaError
from ladida.core.randomness import generator
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions, read
from ladida.documents.units import HEADING
from ladida.engine import gguf_file
from ladida.engine.export import Tuned
from ladida.engine.pretrained import fetch
from ladida.evaluation.table import evaluate
from ladida.systems.facts import script
from ladida.systems.facts.review import Verdict
from ladida.systems.facts.writer import markdown
from ladida.systems.remote import answers, examples, prompts
from ladida.systems.remote.preset import EXAMPLES_SHARE
from ladida.systems.remote.writer import TRIES

METRICS = ["strict_ord", "ord", "lmm", "coverage", "mem"]
PIECE = 256  # tokens that the peer is asked for at once through completions


def connected(arguments, train=()):
    options = {name: getattr(arguments, name) for name in ("api", "parallel", "timeout", "about")}
    writer = RemoteWriter(arguments.writer, arguments.writer_model, examples=train, **options)
    return Ladida.load(arguments.model, writer=writer, settings=dict(pair.split("=", 1) for pair in arguments.set))


def prompted(remote, train, seed, index):
    """The peer. Each document has a label at the corpus's rates, and examples of its own with that label.

    It has the same review: a repeat is left out, and through completions it is asked again from a doubtful sentence.
    There it is also asked for a piece at a time, as ours is, so that a loop is soon left behind. It ends before
    a heading that it has already written, since it may write that one hundreds of times.
    """
    rng, settings, about = generator(seed, "peer", index), remote.settings, remote.client.writer.about
    label = train[rng.integers(len(train))].label
    some = examples.drawn(train, label, examples.MOST, rng)
    shown = [str(d).strip() for d in examples.fitting(some, int(EXAMPLES_SHARE * settings.context_tokens))]
    header, opening = script.label_line(label), ""
    if remote.api == "chat":
        task = f"Write one new document like these{f' ({about})' if about else ''}. Reply with the document alone."
        request = {"messages": [{"role": "user", "content": prompts.BETWEEN.join([*shown, task])}]}
    else:
        # A base model is given its example's first heading, or it may not begin a document at all.
        opening = shown[0].splitlines()[0] + script.BREAK if shown[0].startswith("#") else ""
        lead = "".join(text + prompts.BETWEEN for text in [about, *(header + text for text in shown)] if text)
        request = {"prompt": lead + header, "stop": [prompts.BETWEEN.rstrip(), "\nlabel:"]}
    room = int(1.25 * np.quantile([prompts.tokens(str(document)) for document in train[:200]], 0.9))
    style = {"temperature": settings.temperature, "top_p": settings.top_p}
    review, kept, failures, barren = remote.planner.review(), list(parse(opening).units), 0, 0

    def finished():
        return {"id": str(index), "text": markdown(kept).strip() or "…", "label": label}

    while True:
        so_far, had = markdown(kept).rstrip(" "), len(kept)
        left = max(room - prompts.tokens(so_far), 1)
        piece = left if remote.api == "chat" else min(left, PIECE)
        asked = request | style | {"seed": int(rng.integers(2**31)), "max_tokens": piece}
        asked |= {} if remote.api == "chat" else {"prompt": prompts.open_ended(request["prompt"] + so_far)}
        answer = remote.client.answer(asked)
        text = answers.passage(answers.without_reasoning(answer.text), code=False)
        if prompts.tokens(so_far + text) < room / 20 and (barren := barren + 1) < TRIES:
            continue
        units = parse(so_far + (text.lstrip("\n") if so_far[-1:] in ("", "\n") else text)).units
        for unit in units[len(kept) : len(units) - answer.cut]:
            if unit.kind == HEADING and any(unit.text == earlier.text for earlier in kept):
                return finished()
            with remote.lock:
                verdict = review(kept, unit) if review else Verdict(unit)
            if not verdict.doubt:
                kept, failures = [*kept, verdict.unit], 0
            elif not verdict.repeats and remote.api != "chat" and (failures := failures + 1) <= settings.redraws:
                break
            elif kept and "\n" in unit.after:
                kept[-1] = replace(kept[-1], after=unit.after)
        else:
            barren = 0 if len(kept) > had else barren + 1
            if not (answer.cut and piece < left and barren < TRIES):
                return finished()


def compare(arguments):
    reading = ReadOptions(text_field=arguments.text_field, label_field=arguments.label_field)
    train, test = (read(path, reading).documents for path in (arguments.train, arguments.test))
    model, out = connected(arguments, () if arguments.no_examples else train), arguments.out
    job, peer = Job(model, arguments.n, seed=arguments.seed, progress=Progress()), out / "prompted.jsonl"
    out.mkdir(parents=True, exist_ok=True)
    done = {int(json.loads(line)["id"]) for line in peer.read_text().splitlines()} if peer.exists() else set()
    job.save(out / "planned.jsonl", resume=True)

    def attempt(index):
        try:
            return prompted(model.preset, train, arguments.seed, index)
        except LadidaError as error:
            print(error, file=sys.stderr)

    wanted = [at for at in range(arguments.n) if at not in done]
    # Each is saved as it finishes. The threads are daemons, so Ctrl-C waits for none of them.
    with ThreadPool(arguments.parallel) as pool, peer.open("a") as file:
        for record in filter(None, pool.imap_unordered(attempt, tuple(wanted))):
            print(json.dumps(record), file=file, flush=True)
            wanted.remove(int(record["id"]))
    if wanted:
        sys.exit(f"{len(wanted)} of the peer's documents failed. The same command writes only those.")
    sets = {name: read(out / f"{name}.jsonl").documents for name in ("planned", "prompted")}
    table = evaluate(sets, test, train=train, metrics=METRICS)
    for name, scores in table.sets.items():
        print(
            name, *(f"{m} {'n/a' if s.value is None else format(s.value, '.2f')}" for m, s in scores.items()), sep="  "
        )


def load(arguments):
    """Busy is the share of the time in which a request is open, and slots the mean number that are."""
    model, server = connected(arguments), psutil.Process(arguments.pid)
    client, pool, spans = model.preset.client, urllib3.PoolManager(maxsize=arguments.parallel), []

    def timed(send):
        def request(method, url, **options):
            began, response = time.monotonic(), send(method, url, **options)
            spans.append((began, time.monotonic(), url, options["body"], response.json()["usage"]["completion_tokens"]))
            return response

        return request

    def measure(name, work):
        spans.clear()
        began, used = time.monotonic(), sum(server.cpu_times()[:2])
        work()
        seconds, used = time.monotonic() - began, sum(server.cpu_times()[:2]) - used
        times = np.arange(began, began + seconds, 0.001)
        open_now = sum((start <= times) & (times < stop) for start, stop, *_ in spans)
        tokens = sum(span[-1] for span in spans)
        print(
            f"{name}: {len(spans)} requests, {tokens} tokens, {seconds:.1f} s, busy {(open_now > 0).mean():.1%}, "
            f"slots {open_now.mean():.2f}, {tokens / seconds:.1f} tokens a second, {tokens / used:.1f} a CPU second"
        )

    model.generate(seed=0, sentences=1)  # which loads the judge
    client.pool.request, bare = timed(client.pool.request), timed(pool.request)
    measure("ladida", lambda: model.generate(arguments.n, seed=arguments.seed, sentences=arguments.sentences))
    sent, headers = sorted(spans), {"Content-Type": "application/json"}
    with ThreadPool(arguments.parallel) as threads:
        measure("bare", lambda: threads.map(lambda s: bare("POST", s[2], body=s[3], headers=headers), sent, 1))


def export(arguments):
    """Greedy text after each plan's opening, from Ladida's own network in float32 and from the exported one."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = Ladida.load(arguments.model, settings={"precision": "float32"})
    own, client = model.preset.model, connected(arguments).preset.client if arguments.writer else None
    stock, tokenizer = (kind.from_pretrained(arguments.exported) for kind in (AutoModelForCausalLM, AutoTokenizer))
    for index in range(arguments.n):
        plan = model.plan(seed=arguments.seed, index=index)
        text = script.header(plan.label, plan.facts) + script.parts_of(plan)[0].cue
        tokens, cache = [own.start, *own.tokenize([text])[0]], own.cache(1024)
        new, reading = [], tokens
        with torch.inference_mode():
            while len(new) < arguments.tokens and new[-1:] != [own.end]:
                reading = [int(own.outputs(own.embed(torch.tensor([reading])), cache=cache)[0, -1].argmax())]
                new += reading
            inputs = tokenizer(text, return_tensors="pt")
            theirs = stock.generate(**inputs, max_new_tokens=arguments.tokens, do_sample=False)[0].tolist()
        line = f"{index}: {len(new)} tokens, transformers {'the same' if theirs == tokens + new else 'DIFFERENT'}"
        if client:
            served = client.answer({"prompt": text, "temperature": 0, "max_tokens": arguments.tokens}).text
            agree = [a == b for a, b in zip(new, [*own.tokenize([served])[0], own.end], strict=False)]
            line += f", the server the same for {[*agree, False].index(False)}"
        print(line)


def gguf(arguments):
    gguf_file.save(Tuned(fetch(arguments.backbone), {}), arguments.out)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {run: commands.add_parser(run.__name__) for run in (compare, load, export, gguf)}
    for run, own in parsers.items():
        own.set_defaults(run=run)
        if run is gguf:
            continue
        own.add_argument("model")
        own.add_argument("--writer", required=run is not export, metavar="URL")
        own.add_argument("--writer-model")
        own.add_argument("--api", choices=("chat", "completions"))
        own.add_argument("--about")
        own.add_argument("--parallel", type=int, default=4)
        own.add_argument("--timeout", type=float, default=3600, help="seconds: the peer's one answer is a document")
        own.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
        own.add_argument("-n", type=int, default=40)
        own.add_argument("--seed", type=int, default=1)
    for name in ("train", "test"):
        parsers[compare].add_argument(name, type=Path)
    parsers[compare].add_argument("--out", type=Path, required=True, help="a folder; a run that stopped goes on")
    parsers[compare].add_argument("--text-field")
    parsers[compare].add_argument("--label-field")
    parsers[compare].add_argument("--no-examples", action="store_true", help="only the peer is shown any")
    parsers[load].add_argument("--sentences", type=int, help="of each document")
    parsers[load].add_argument("--pid", type=int, required=True, help="the server's process")
    parsers[export].add_argument("exported", help="the folder of `ladida export`")
    parsers[export].add_argument("--tokens", type=int, default=48)
    parsers[gguf].add_argument("backbone", help="an untuned SmolLM2")
    parsers[gguf].add_argument("out", type=Path)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
