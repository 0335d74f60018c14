"""Times Ladida beside transformers' `generate` on the same backbone, in tokens a second of finished text.

Ladida's time includes planning. The peer writes as many tokens as each document has, or as its context holds, and
the two take turns so that a change in the machine's load touches both.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable

import torch

from ladida import Ladida
from ladida.pretrained import load_causal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="a model's folder; the starter by default")
    parser.add_argument("--documents", type=int, default=5, help="written one at a time")
    parser.add_argument("--bulk", type=int, default=32, help="written together; 0 to skip")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    given = parser.parse_args()

    model = Ladida.load(given.model, device=given.device, settings={"precision": given.precision})
    backbone, settings = model._preset.backbone, model._preset.settings
    peer = load_causal(backbone.source)[0].to(backbone.device, backbone.dtype)
    sampled = {"do_sample": True, "temperature": settings.temperature, "top_p": settings.top_p, "top_k": 0}

    def ours(count: int, seed: int) -> int:
        return sum(map(len, backbone.tokenize([str(document) for document in model.generate(count, seed=seed)])))

    def theirs(count: int, tokens: int, options: dict[str, object]) -> int:
        start, tokens = (
            torch.full((count, 1), backbone.start, device=backbone.device),
            min(tokens, backbone.context - 1),
        )
        limits = {"min_new_tokens": tokens, "max_new_tokens": tokens, "pad_token_id": backbone.stop}
        return peer.generate(start, attention_mask=torch.ones_like(start), **limits, **options)[:, 1:].cpu().numel()

    totals: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])

    def timed(name: str, write: Callable[..., int], *arguments: object) -> int:
        began = time.perf_counter()
        tokens = write(*arguments)
        totals[name][0] += tokens
        totals[name][1] += time.perf_counter() - began
        return tokens

    ours(1, 0), theirs(1, 16, sampled)  # the first call of each packs weights and allocates
    for seed in range(1, given.documents + 1):
        tokens = timed("Ladida, one at a time", ours, 1, seed)
        timed("transformers, the same sampling", theirs, 1, tokens, sampled)
        timed("transformers, greedy", theirs, 1, tokens, {"do_sample": False})
    if given.bulk:
        tokens = timed(f"Ladida, {given.bulk} together", ours, given.bulk, 0)
        timed(
            f"transformers, greedy, {given.bulk} together",
            theirs,
            given.bulk,
            tokens // given.bulk,
            {"do_sample": False},
        )

    print(f"{backbone.source.name} on {backbone.device}, {backbone.dtype}, {torch.get_num_threads()} threads\n")
    print("| | Tokens | Seconds | Tokens a second |\n|---|---|---|---|")
    for name, (tokens, seconds) in totals.items():
        print(f"| {name} | {tokens:,} | {seconds:.1f} | {tokens / seconds:,.0f} |")


if __name__ == "__main__":
    main()
