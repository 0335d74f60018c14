"""A Llama model's forward pass over the new tokens of any rows, which several threads run at once.

The pass is a series of phases. Threads claim a phase's tasks one by one, and none goes on until all are finished.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ladida.engine.compiled import attention, simd
from ladida.engine.compiled.attention import PAGE
from ladida.engine.compiled.products import ROUNDED_BLOCK, multiply, round_block
from ladida.engine.compiled.simd import BLOCK, floats, int64s, load, store

PHASES, COUNTERS = 9, 16  # in a layer; bytes of a phase's two counters
MATRICES = 4  # in a layer: queries with keys and values, attention's output, gates with their inputs, and the way down


class Weights(NamedTuple):
    layers: int
    width: int
    inner: int
    heads: int
    kept_heads: int  # of keys and values
    vocabulary: int
    epsilon: float
    matrices: int  # the address of their addresses, the head's last
    norms: int  # of floats [2 * layers + 1, width]
    angles: int  # of floats [context, 2, 64]


class Work(NamedTuple):
    """The addresses are of arrays with a row for each token."""

    tokens: int
    wanted: int  # the first tokens, whose logits are computed
    threads: int
    counters: int
    positions: int
    caches: int  # each [layers, kept heads, pages]
    pages: int
    states: int  # floats [width], which begin as the embeddings
    changes: int  # floats [width], which begin as zeros
    wide: int  # floats, as many as any product gives
    rounded: int  # the blocks of any product's input
    logits: int


@simd.inlined
def _tasks(phase: int, count: int) -> Iterator[int]:
    """Those of a phase that fall to this thread. It ends when every thread has finished its own."""
    task = simd.increment(phase)
    while task < count:
        yield task
        simd.increment(phase + 8)
        task = simd.increment(phase)
    while simd.peek(phase + 8) < count:
        pass


@simd.kernel
def _normalise(phase: int, w: Any, work: Any, count: int, norm: int) -> None:
    """Adds the last block's output to the states, and rounds their RMS norm."""
    gains = floats(w.norms + 4 * norm * w.width)
    for token in _tasks(phase, count):
        state, change = floats(work.states + 4 * token * w.width), floats(work.changes + 4 * token * w.width)
        squares = simd.full(0)
        for at in range(0, w.width, BLOCK):
            x = load(state, at) + load(change, at)
            store(state, at, x)
            squares = squares + x * x
        shrink = 1 / np.sqrt(simd.total(squares) / w.width + w.epsilon)
        for at in range(0, w.width, BLOCK):
            block = work.rounded + (token * w.width + at) // BLOCK * ROUNDED_BLOCK
            round_block(block, simd.rotate(load(state, at) * load(gains, at) * shrink))


@simd.kernel
def _product(phase: int, work: Any, count: int, matrix: int, inputs: int, outputs: int, out: int) -> None:
    panels = outputs // BLOCK
    tasks = 1 if work.threads == 1 else min(panels, 2 * work.threads)
    for task in _tasks(phase, tasks):
        first, last = panels * task // tasks, panels * (task + 1) // tasks
        multiply(matrix, first, last, inputs, work.rounded, count, out, 4 * outputs)


@simd.inlined
def _pages(w: Any, work: Any, token: int, layer: int, head: int) -> int:
    return int64s(work.caches)[token] + (layer * w.kept_heads + head) * int64s(work.pages)[token] * PAGE


@simd.inlined
def _head(w: Any, work: Any, token: int, head: int) -> int:
    """Queries come first, then keys, then values."""
    return work.wide + 4 * BLOCK * (token * (w.heads + 2 * w.kept_heads) + head)


@simd.kernel
def _remember(phase: int, w: Any, work: Any, layer: int) -> None:
    for head in _tasks(phase, w.kept_heads):
        for token in range(work.tokens):
            position, key = int64s(work.positions)[token], _head(w, work, token, w.heads + head)
            attention.turn(key, w.angles + 8 * BLOCK * position)
            attention.remember(key, key + 4 * BLOCK * w.kept_heads, _pages(w, work, token, layer, head), position)


@simd.kernel
def _attend(phase: int, w: Any, work: Any, count: int, layer: int) -> None:
    group = w.heads // w.kept_heads
    for task in _tasks(phase, w.kept_heads * count):
        kept, token = divmod(task, count)
        position, pages = int64s(work.positions)[token], _pages(w, work, token, layer, kept)
        for head in range(kept * group, (kept + 1) * group):
            query = _head(w, work, token, head)
            attention.turn(query, w.angles + 8 * BLOCK * position)
            attention.attend(query, pages, position + 1, work.rounded + (token * w.heads + head) * ROUNDED_BLOCK)


@simd.kernel
def _gate(phase: int, w: Any, work: Any, count: int) -> None:
    for token in _tasks(phase, count):
        both = floats(work.wide + 8 * token * w.inner)
        for at in range(0, w.inner, BLOCK):
            gate, block = load(both, at), work.rounded + (token * w.inner + at) // BLOCK * ROUNDED_BLOCK
            round_block(block, simd.rotate(gate / (1 + simd.exp(0 - gate)) * load(both, w.inner + at)))


@simd.entry
def forward(w: Any, work: Any) -> None:
    matrices, count, attended = int64s(w.matrices), work.tokens, BLOCK * w.heads
    for layer in range(w.layers):
        phase, at = work.counters + COUNTERS * PHASES * layer, MATRICES * layer
        _normalise(phase, w, work, count, 2 * layer)
        _product(phase + COUNTERS, work, count, matrices[at], w.width, attended + 2 * BLOCK * w.kept_heads, work.wide)
        _remember(phase + 2 * COUNTERS, w, work, layer)
        if layer == w.layers - 1:  # the others were needed only for their keys and values
            count = work.wanted
            if not count:
                return
        _attend(phase + 3 * COUNTERS, w, work, count, layer)
        _product(phase + 4 * COUNTERS, work, count, matrices[at + 1], attended, w.width, work.changes)
        _normalise(phase + 5 * COUNTERS, w, work, count, 2 * layer + 1)
        _product(phase + 6 * COUNTERS, work, count, matrices[at + 2], w.width, 2 * w.inner, work.wide)
        _gate(phase + 7 * COUNTERS, w, work, count)
        _product(phase + 8 * COUNTERS, work, count, matrices[at + 3], w.inner, w.width, work.changes)
    phase = work.counters + COUNTERS * PHASES * w.layers
    _normalise(phase, w, work, count, 2 * w.layers)
    _product(phase + COUNTERS, work, count, matrices[MATRICES * w.layers], w.width, w.vocabulary, work.logits)
