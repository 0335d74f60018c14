"""The kernels of a DeBERTa-v3 layer, in which every token of a text attends to every other."""

from typing import Any, NamedTuple

import numpy as np

from ladida.engine.compiled import simd
from ladida.engine.compiled.attention import NEVER
from ladida.engine.compiled.products import MOST_ROWS, ROUNDED_BLOCK, multiply, round_block
from ladida.engine.compiled.simd import BLOCK, floats, load, store

SWEPT = 16  # channels at once, so that their keys and positions stay in the processor's first cache
SCALE = np.float32((3 * BLOCK) ** -0.5)  # of a score, which is a sum of three products


class Layer(NamedTuple):
    """All but the first five are addresses: of rounded matrices, and else of floats."""

    width: int
    inner: int
    middle: int  # the column of `positions` for a key that is its own query. A later key's lies further on.
    reach: int
    epsilon: float
    positions: int  # [2, width, reach], as keys and then as queries
    projection: int  # to queries, keys and values
    projection_bias: int
    output: int
    output_floats: int  # [3, width]: its bias, and the next norm's gain and bias
    up: int
    up_bias: int
    down: int
    down_floats: int


@simd.inlined
def _projected(w: Any, text: int, token: int, channel: int) -> Any:
    return load(floats(text), 3 * w.width * token + channel) + load(floats(w.projection_bias), channel)


@simd.kernel
def _score(w: Any, text: int, length: int, wanted: int, channel: int, scores: int, room: int) -> None:
    """Adds content by content, content by position and position by content in one loop, for 64 keys at a time."""
    keys, key, padded = floats(room), floats(simd.scratch()), -(-length // BLOCK) * BLOCK
    for start in range(0, length, BLOCK):
        count = min(BLOCK, length - start)
        for token in range(BLOCK):
            store(key, 0, _projected(w, text, start + min(token, count - 1), w.width + channel))
            for at in range(BLOCK):
                keys[at * BLOCK + token] = key[at]
        for first in range(0, BLOCK, SWEPT):
            for query in range(wanted):
                own, bias = floats(text + 4 * (3 * w.width * query + channel)), floats(w.projection_bias + 4 * channel)
                as_keys = w.positions + 4 * (channel * w.reach + w.middle + start - query)
                as_queries, place = as_keys + 4 * w.width * w.reach, query * padded + start
                found = load(floats(scores), place) if first else simd.where_below(simd.lanes(), count, 0, NEVER)
                for at in range(first, first + SWEPT):
                    asked = own[at] + bias[at]
                    found = found + (load(floats(as_queries), at * w.reach) + asked) * load(keys, at * BLOCK)
                    found = found + load(floats(as_keys), at * w.reach) * asked
                store(floats(scores), place, found)


@simd.kernel
def _softmax(row: int, padded: int) -> None:
    top, weight = NEVER, simd.full(0)
    for at in range(0, padded, BLOCK):
        top = max(top, simd.largest(load(floats(row), at)))
    for at in range(0, padded, BLOCK):
        # A chance of nearly nothing would give denormal products, which are slow.
        lag = (load(floats(row), at) - top) * SCALE
        chances = simd.where_below(lag, -30, 0, simd.exp(lag))
        store(floats(row), at, chances)
        weight = weight + chances
    share = np.float32(1) / simd.total(weight)
    for at in range(0, padded, BLOCK):
        store(floats(row), at, load(floats(row), at) * share)


@simd.entry
def attend(w: Any, text: int, length: int, wanted: int, first: int, last: int, out: int, scratch: int) -> None:
    """Some heads of the first `wanted` tokens of a `text` [length, 3 * width], into `out` [wanted, width]."""
    padded, values, scores = -(-length // BLOCK) * BLOCK, floats(scratch), scratch + 4 * BLOCK * BLOCK
    for channel in range(first * BLOCK, last * BLOCK, BLOCK):
        _score(w, text, length, wanted, channel, scores, scratch)
        for query in range(wanted):
            _softmax(scores + 4 * query * padded, padded)
            store(floats(out), query * w.width + channel, simd.full(0))
        for start in range(0, length, BLOCK):
            count = min(BLOCK, length - start)
            for token in range(count):
                store(values, token * BLOCK, _projected(w, text, start + token, 2 * w.width + channel))
            for query in range(wanted):
                chances = floats(scores + 4 * (query * padded + start))
                found = load(floats(out), query * w.width + channel)
                for token in range(count):
                    found = found + load(values, token * BLOCK) * chances[token]
                store(floats(out), query * w.width + channel, found)


@simd.kernel
def _round(x: int, count: int, rounded: int) -> None:
    for block in range(count // BLOCK):
        round_block(rounded + block * ROUNDED_BLOCK, simd.rotate(load(floats(x), block * BLOCK)))


@simd.kernel
def _normalise(w: Any, states: int, changes: int, rows: int, numbers: int) -> None:
    """Adds a product and its bias to the states, and leaves their layer norm."""
    fixed, share = floats(numbers), np.float32(1 / w.width)
    for row in range(rows):
        state, change = floats(states + 4 * row * w.width), floats(changes + 4 * row * w.width)
        sums, squares = simd.full(0), simd.full(0)
        for at in range(0, w.width, BLOCK):
            store(state, at, load(state, at) + load(change, at) + load(fixed, at))
            sums = sums + load(state, at)
        mean = simd.total(sums) * share
        for at in range(0, w.width, BLOCK):
            centred = load(state, at) - mean
            squares = squares + centred * centred
        shrink = 1 / np.sqrt(simd.total(squares) * share + w.epsilon)
        for at in range(0, w.width, BLOCK):
            gain, bias = load(fixed, w.width + at), load(fixed, 2 * w.width + at)
            store(state, at, (load(state, at) - mean) * shrink * gain + bias)


@simd.kernel
def _activate(w: Any, wide: int, rows: int, rounded: int) -> None:
    """GELU in its tanh form, which is within 0.001 of the exact one."""
    for row in range(rows):
        for at in range(0, w.inner, BLOCK):
            x = load(floats(wide), row * w.inner + at) + load(floats(w.up_bias), at)
            bent = x * (x * x * -0.07135482 - 1.5957691)
            opened = x / (1 + simd.exp(simd.where_below(bent, 30, bent, 30)))
            round_block(rounded + (row * w.inner + at) // BLOCK * ROUNDED_BLOCK, simd.rotate(opened))


@simd.entry
def finish(w: Any, states: int, attended: int, start: int, stop: int, scratch: int) -> None:
    """The rest of the layer, for some rows of `states`, which it overwrites."""
    parts, wide, rounded = -(-(stop - start) // MOST_ROWS), scratch, scratch + 4 * MOST_ROWS * w.inner
    for part in range(parts):
        row, end = start + (stop - start) * part // parts, start + (stop - start) * (part + 1) // parts
        rows, own = end - row, states + 4 * row * w.width
        _round(attended + 4 * row * w.width, rows * w.width, rounded)
        multiply(w.output, 0, w.width // BLOCK, w.width, rounded, rows, wide, 4 * w.width)
        _normalise(w, own, wide, rows, w.output_floats)
        _round(own, rows * w.width, rounded)
        multiply(w.up, 0, w.inner // BLOCK, w.width, rounded, rows, wide, 4 * w.inner)
        _activate(w, wide, rows, rounded)
        multiply(w.down, 0, w.width // BLOCK, w.inner, rounded, rows, wide, 4 * w.width)
        _normalise(w, own, wide, rows, w.down_floats)
