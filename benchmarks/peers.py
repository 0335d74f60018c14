"""Other engines on Ladida's backbone. Each is a function that writes `new` tokens after `given` ones in so many rows.

It returns the seconds. Each takes its fastest way to choose a token: the likeliest, or for llama.cpp none at all.
"""

import json
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from ladida.core.hardware import choose_precision
from ladida.engine import gguf_file
from ladida.engine.export import Tuned
from ladida.engine.pretrained import Pretrained, load_causal

Peer = Callable[[int, int, int], float]  # of rows, given and new
CPU = torch.device("cpu")


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def stock(source: Pretrained) -> Any:
    """In bfloat16 where the processor has it."""
    return load_causal(source, compact=True)[0].to(choose_precision("auto", CPU))


def transformers(source: Pretrained, folder: Path) -> Peer:
    model = stock(source)

    def write(rows: int, given: int, new: int) -> float:
        start = torch.ones(rows, given, dtype=torch.int64)
        limits = {"min_new_tokens": new, "max_new_tokens": new, "pad_token_id": 0}
        return timed(lambda: model.generate(start, attention_mask=start, do_sample=False, **limits))

    return write


@cache
def _engine(source: Path, folder: Path, threads: int) -> Any:
    import ctranslate2

    if not folder.exists():
        converter = ctranslate2.converters.TransformersConverter(str(source), load_as_float16=True)
        converter.convert(str(folder), quantization="int8")
    return ctranslate2.Generator(str(folder), compute_type="int8", intra_threads=threads)


def _ctranslate(recipe: tuple[Path, Path, int], rows: int, given: int, new: int) -> float:
    engine, limits = _engine(*recipe), {"min_length": new, "max_length": new, "include_prompt_in_result": False}
    return timed(lambda: engine.generate_batch([["a"] * given] * rows, **limits))


def _apart(write: Callable[..., float], *recipe: Path) -> Peer:
    """In a process of its own. With more threads than cores in one, OpenMP's sleep between calls, which slows all."""
    process = ProcessPoolExecutor(1, get_context("spawn"), torch.set_num_threads, (1,))
    return lambda *work: process.submit(write, (*recipe, torch.get_num_threads()), *work).result()


def ctranslate(source: Pretrained, folder: Path) -> Peer:
    return _apart(_ctranslate, source.folder, folder / "ctranslate")


def _gguf(source: Pretrained, folder: Path) -> Path:
    """At eight bits."""
    if not (path := folder / "model.gguf").exists():
        gguf_file.save(Tuned(source, {}), path)
    return path


@cache
def _pipeline(path: Path, threads: int) -> Any:
    import openvino_genai

    return openvino_genai.LLMPipeline(str(path), "CPU", INFERENCE_NUM_THREADS=threads)


def _openvino(recipe: tuple[Path, int], rows: int, given: int, new: int) -> float:
    import openvino
    import openvino_genai

    pipeline, start = _pipeline(*recipe), torch.randint(100, 1000, (rows, given))  # which no prefix cache has seen
    inputs = openvino_genai.TokenizedInputs(*(openvino.Tensor(part.numpy()) for part in (start, start.sign())))
    return timed(lambda: pipeline.generate(inputs, max_new_tokens=new, ignore_eos=True))


def openvino(source: Pretrained, folder: Path) -> Peer:
    return _apart(_openvino, _gguf(source, folder))


def llama(source: Pretrained, folder: Path) -> Peer:
    """With `llama-batched-bench` on the path. The faster of its two kinds of attention counts."""
    path = _gguf(source, folder)

    def write(rows: int, given: int, new: int, flash: str) -> float:
        flags = {"-m": path, "-t": torch.get_num_threads(), "-c": rows * (given + new + 256), "-fa": flash}
        flags |= {"-npp": given, "-ntg": new, "--output-format": "jsonl"}
        flags["-npl"] = f"{rows},1"  # it can exit before it prints its last run
        command = ["llama-batched-bench", *(str(part) for flag in flags.items() for part in flag)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            seconds = next(json.loads(line)["t"] for line in process.stdout if line.startswith("{"))
            process.kill()
        return seconds

    return lambda *work: min(write(*work, flash) for flash in ("on", "off"))


def peft(source: Pretrained, rank: int, layers: list[int]) -> Callable[[torch.Tensor], object]:
    """A training step's two passes, with LoRA on the same matrices."""
    from peft import LoraConfig, get_peft_model

    targets = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]
    model = get_peft_model(stock(source), LoraConfig(r=rank, target_modules=targets, layers_to_transform=layers))
    return lambda tokens: model(tokens, labels=tokens, use_cache=False).loss.backward()


PEERS = {"llama.cpp": llama, "CTranslate2": ctranslate, "OpenVINO": openvino, "transformers": transformers}
