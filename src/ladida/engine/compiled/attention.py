"""Attention over a cache of 8-bit keys and values, which are rotated as a product's inputs are.

A head's cache is a run of pages of 64 tokens. A page has its keys' scales, its keys as [channels, tokens], its values'
scales, and its values as [tokens, channels].
"""

import numpy as np

from ladida.engine.compiled import simd
from ladida.engine.compiled.products import SCALES, TINY, round_block
from ladida.engine.compiled.simd import BLOCK, floats, int8s, load, store

HALF_PAGE = SCALES + BLOCK * BLOCK
PAGE = 2 * HALF_PAGE
NEVER = np.float32(-1e30)


@simd.inlined
def turn(head: int, angles: int) -> None:
    """Gives a query or a key its position, in place. `angles` are 64 cosines and then 64 sines."""
    x = load(floats(head), 0)
    swapped = simd.swap_halves(x)
    signed = simd.where_below(simd.lanes(), BLOCK // 2, 0 - swapped, swapped)
    store(floats(head), 0, x * load(floats(angles), 0) + signed * load(floats(angles), BLOCK))


@simd.inlined
def _round(head: int, target: int) -> np.float32:
    rotated = simd.rotate(load(floats(head), 0))
    unit = max(simd.magnitude(rotated), TINY) / np.float32(127)
    store(int8s(target), 0, simd.nearest(rotated * (np.float32(1) / unit)))
    return unit


@simd.kernel
def remember(key: int, value: int, pages: int, position: int) -> None:
    page, own, column = pages + position // BLOCK * PAGE, position % BLOCK, simd.scratch()
    floats(page)[own] = _round(key, column)
    for channel in range(BLOCK):
        int8s(page + SCALES)[channel * BLOCK + own] = int8s(column)[channel]
    floats(page + HALF_PAGE)[own] = _round(value, page + HALF_PAGE + SCALES + own * BLOCK)


@simd.kernel
def attend(head: int, pages: int, length: int, block: int) -> None:
    """Writes what a query finds in the first `length` tokens as a `block` of a product's input."""
    query, shares = floats(simd.scratch()), floats(simd.scratch())
    store(query, 0, simd.rotate(load(floats(head), 0)) * (BLOCK**-0.5))
    top, weight, found = NEVER, simd.full(0), simd.full(0)
    for start in range(0, length, BLOCK):
        page, count, scores = pages + start // BLOCK * PAGE, min(BLOCK, length - start), simd.full(0)
        for channel in range(BLOCK):
            simd.prefetch(page + PAGE + SCALES + channel * BLOCK)
            scores = scores + load(int8s(page + SCALES), channel * BLOCK) * query[channel]
        scores = simd.where_below(simd.lanes(), count, scores * load(floats(page), 0), NEVER)
        earlier, top = top, max(top, simd.largest(scores))
        fade, chances = simd.exp(earlier - top), simd.exp(scores - top)
        weight, found = weight * fade + chances, found * fade
        store(shares, 0, chances * load(floats(page + HALF_PAGE), 0))
        for token in range(count):
            simd.prefetch(page + PAGE + HALF_PAGE + SCALES + token * BLOCK)
            found = found + load(int8s(page + HALF_PAGE + SCALES), token * BLOCK) * shares[token]
    round_block(block, found * (1 / simd.total(weight)))
