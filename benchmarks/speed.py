"""Times Ladida beside transformers and CTranslate2 on the same backbone, in tokens a second of finished text.

It needs an x86 CPU and `pip install ctranslate2`. Ladida's time includes planning. The peers write as many tokens as
Ladida did, but never more than their context holds, so they do not pay for sliding a window. All take turns, so that a
change in the machine's load touches each.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import ctranslate2
import torch

from ladida import Ladida
from ladida.documents.readers import read
from ladida.presets.preset import perplexity
from ladida.pretrained import load_causal
from ladida.writers.matrices import Matrix

Peer = Callable[[int, int], int]  # writes so many rows of so many tokens, and returns how many it wrote


def peers(model: Ladida) -> dict[str, Peer]:
    backbone, settings = model._preset.backbone, model._preset.settings
    plain = load_causal(backbone.source)[0].to(backbone.dtype)
    with tempfile.TemporaryDirectory() as folder:
        converter = ctranslate2.converters.TransformersConverter(str(backbone.source.folder))
        converted = converter.convert(folder, quantization="int8", force=True)
        engine = ctranslate2.Generator(converted, compute_type="int8", intra_threads=torch.get_num_threads())

    def transformers(rows: int, tokens: int) -> int:
        start = torch.full((rows, 1), backbone.start)
        limits = {"min_new_tokens": tokens, "max_new_tokens": tokens, "pad_token_id": backbone.stop}
        return plain.generate(start, attention_mask=torch.ones_like(start), do_sample=False, **limits)[:, 1:].numel()

    def compiled(rows: int, tokens: int) -> int:
        start = [backbone.tokenizer.convert_ids_to_tokens([backbone.start])] * rows
        sampling = {"sampling_topk": 0, "sampling_temperature": settings.temperature}
        written = engine.generate_batch(start, min_length=tokens, max_length=tokens, **sampling)
        return sum(len(row.sequences_ids[0]) for row in written)

    return {"transformers, greedy": transformers, "CTranslate2, int8": compiled}


def limits(dtype: torch.dtype) -> str:
    def best(work: Callable[[], object]) -> float:
        marks = [time.perf_counter()] + [(work(), time.perf_counter())[1] for _ in range(5)]
        return float(torch.tensor(marks, dtype=torch.float64).diff().min())

    square, long = torch.randn(2048, 2048).to(dtype), torch.ones(1 << 28)
    flops, rate = 2 * len(square) ** 3 / best(partial(Matrix(square), square)), long.nbytes / best(long.sum)
    return (
        f"This machine multiplies at {flops / 1e9:.0f} GFLOP/s in {dtype}, and reads memory at {rate / 1e9:.0f} GB/s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="a model's folder; the starter by default")
    parser.add_argument("--documents", type=int, default=3, help="written one at a time")
    parser.add_argument("--bulk", type=int, default=32, help="written together; 0 to skip")
    parser.add_argument("--sentences", type=int, nargs="*", default=[300], help="in each long document")
    parser.add_argument("--held-out", help="documents on which to measure what int8 costs in perplexity")
    given = parser.parse_args()

    models = {
        name: Ladida.load(given.model, device="cpu", settings={"precision": precision})
        for name, precision in (("Ladida", "auto"), ("Ladida, int8", "int8"))
    }
    backbone, others = models["Ladida"]._preset.backbone, peers(models["Ladida"])
    totals: defaultdict[str, defaultdict[str, torch.Tensor]] = defaultdict(lambda: defaultdict(lambda: torch.zeros(2)))

    def ours(model: Ladida, count: int, **brief: int) -> int:
        return sum(map(len, backbone.tokenize([str(document) for document in model.generate(count, **brief)])))

    def race(work: str, count: int, rivals: dict[str, Peer], **brief: int) -> None:
        def timed(name: str, write: Callable[[], int]) -> int:
            began, tokens = time.perf_counter(), write()
            totals[work][name] += torch.tensor([tokens, time.perf_counter() - began])
            return tokens

        tokens, _ = (timed(name, partial(ours, model, count, **brief)) for name, model in models.items())
        for name, write in rivals.items():
            timed(name, partial(write, count, min(tokens // count, backbone.context - 1)))

    for model in models.values():  # the first call of each packs weights and allocates
        ours(model, 1, seed=0, sentences=4)
    for write in others.values():
        write(1, 16)
    for seed in range(1, given.documents + 1):
        race(f"{given.documents} documents, one at a time", 1, others, seed=seed)
    for at, sentences in enumerate(given.sentences):
        race(f"One of {sentences:,} sentences", 1, {} if at else others, seed=0, sentences=sentences)
    if given.bulk:
        race(f"{given.bulk} together", given.bulk, others, seed=0)

    print(f"{backbone.source.name}, {torch.get_num_threads()} threads. {limits(backbone.dtype)}\n")
    print("| Tokens a second | Ladida's tokens |", " | ".join(names := [*models, *others]), "|")
    print("|---" * (2 + len(names)) + "|")
    for work, found in totals.items():
        cells = [f"{found[name][0] / found[name][1]:,.0f}" if name in found else "" for name in names]
        print(f"| {work} | {found['Ladida'][0]:,.0f} |", " | ".join(cells), "|")
    if given.held_out:
        real = read(given.held_out).documents[:10]
        for name, model in models.items():
            with torch.inference_mode():  # as in writing
                print(f"\n{name}: perplexity {perplexity(model._preset.score(real)):.2f} on {len(real)} documents.")


if __name__ == "__main__":
    main()
