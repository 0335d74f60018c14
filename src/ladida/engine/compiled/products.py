"""Products of 8-bit inputs and 8-bit weights.

Both are rotated in blocks of 64 channels before they are rounded, which spreads a language model's few huge channels
over their blocks and leaves the product as it was (QuaRot, Ashkboos et al. 2024). Each block of an input has its own
scale, so no calibration is needed, and a row's result does not depend on its batch.

An input's block is 64 signed bytes, its scale as a float, and -128 times its sum. A matrix is in panels of 64 outputs.
A panel has a float's scale for each output, and then its weights plus 128, as [inputs / 4, outputs, 4].

AVX2 has no sum of four products, and widening its sums of two takes as long as making them. So there each half of a
block is summed in 16 bits, and the block has one such offset for each half. The sums may wrap on the way. The result
cannot, by the Cauchy-Schwarz inequality, since the scales bound the norm of each half of an input and of the weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ladida.engine.compiled import simd
from ladida.engine.compiled.simd import BLOCK, BYTE, FLOAT, FUSED, INT, LONG, call, floats, int8s, int32s, load, place

ROUNDED_BLOCK, SCALES, LINE = BLOCK + 8, 4 * BLOCK, 64  # bytes
MOST_ROWS = 96  # at once, so that a product's inputs stay in the processor's cache
TINY = np.float32(1e-20)
WEIGHT_NORM, INPUT_NORM = np.float32(150), np.float32(211)  # rounding adds up to 2.83 to each: 152.83 * 213.83 < 2**15
SHORTS = ir.VectorType(ir.IntType(16), 16)


@dataclass(frozen=True)
class Instructions:
    """How a processor adds up four products of bytes in each of its `lanes`, and a tile that fits its registers."""

    dot: Callable[[Any, Any, Any, Any], Any]
    lanes: int
    registers: int  # of weights, in a tile
    rows: int
    levels: int = 127  # of an input, on each side of zero
    unsigned: bool = True  # whether it takes the weights as they are stored
    halves: bool = False  # whether a lane is two sums of 16 bits


def _bytes(builder: Any, x: Any) -> Any:
    return builder.bitcast(x, ir.VectorType(BYTE, 4 * x.type.count))


def _vnni(builder: Any, sums: Any, weights: Any, x: Any) -> Any:
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}", sums.type, sums, weights, x)


def _avx2(builder: Any, sums: Any, weights: Any, x: Any) -> Any:
    """A pair's sum saturates, so the inputs may have only seven bits."""
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", SHORTS, _bytes(builder, weights), _bytes(builder, x))
    return builder.bitcast(builder.add(builder.bitcast(sums, SHORTS), pairs), sums.type)


def _joined(builder: Any, sums: Any) -> Any:
    ones = ir.Constant(SHORTS, [1] * SHORTS.count)
    return call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, builder.bitcast(sums, SHORTS), ones)


def _sdot(builder: Any, sums: Any, weights: Any, x: Any) -> Any:
    signed = builder.xor(_bytes(builder, weights), ir.Constant(ir.VectorType(BYTE, 16), [-128] * 16))
    return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, signed, _bytes(builder, x))


_BY_FEATURE = {
    "avx512vnni": Instructions(_vnni, 16, 4, 6),
    "avxvnni": Instructions(_vnni, 8, 2, 6),
    "avx2": Instructions(_avx2, 8, 2, 5, levels=63, halves=True),
    "dotprod": Instructions(_sdot, 4, 4, 5, unsigned=False),
}
_, _PROCESSOR, _LISTED = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = [*_LISTED.split(","), *(["+dotprod"] if _PROCESSOR.startswith("apple-m") else [])]  # macOS may list none
NAME = next((name for name in _BY_FEATURE if f"+{name}" in _FEATURES), None)  # with none, the kernels are not used
CHOSEN = _BY_FEATURE[NAME or "avx2"]
ROWS, LEVELS, HALVES, COLUMNS = CHOSEN.rows, CHOSEN.levels, CHOSEN.halves, CHOSEN.lanes * CHOSEN.registers


def _emit_tile(builder: Any, rows: int, panel: Any, column: Any, x: Any, out: Any, *sizes: Any) -> None:
    blocks, stride, ahead, pace = sizes
    lanes, registers = CHOSEN.lanes, range(CHOSEN.registers)
    whole, real = ir.VectorType(INT, lanes), ir.VectorType(FLOAT, lanes)
    cells = [(row, register) for row in range(rows) for register in registers]
    panel, x, out, ahead = (builder.inttoptr(address, BYTE.as_pointer()) for address in (panel, x, out, ahead))
    panel = builder.gep(panel, [builder.mul(column, LONG(4))])

    def on(pointer: Any, count: Any, size: Any) -> Any:
        return builder.gep(pointer, [builder.mul(*(LONG(n) if isinstance(n, int) else n for n in (count, size)))])

    def read(pointer: Any, offset: int, kind: Any) -> Any:
        return builder.load(place(builder, pointer, offset, kind), align=4)

    def spread(pointer: Any, offset: int, kind: Any) -> Any:
        return simd.broadcast(builder, read(pointer, offset, kind), lanes)

    totals = {cell: cgutils.alloca_once_value(builder, ir.Constant(real, None)) for cell in cells}
    running = {cell: cgutils.alloca_once(builder, whole) for cell in cells}
    with cgutils.for_range(builder, blocks) as block:
        first = on(x, block.index, ROUNDED_BLOCK)
        inputs = [on(first, blocks, row * ROUNDED_BLOCK) for row in range(rows)]
        for row, register in cells:
            offset = spread(inputs[row], BLOCK + 4, INT) if CHOSEN.unsigned else ir.Constant(whole, None)
            builder.store(offset, running[row, register])
        with cgutils.for_range(builder, LONG(BLOCK // 4)) as quad:
            at = builder.add(builder.mul(block.index, LONG(BLOCK // 4)), quad.index)
            weights = [read(on(panel, at, SCALES), SCALES + 4 * lanes * register, whole) for register in registers]
            for line in range(count := COLUMNS * 4 // LINE):
                simd.emit_prefetch(builder, on(ahead, builder.add(builder.mul(at, LONG(count)), LONG(line)), pace))
            for row, register in cells:
                four, sums = spread(on(inputs[row], quad.index, 4), 0, INT), running[row, register]
                builder.store(CHOSEN.dot(builder, builder.load(sums), weights[register], four), sums)
        for row, register in cells:
            sums, kept = builder.load(running[row, register]), totals[row, register]
            sums = builder.sitofp(_joined(builder, sums) if HALVES else sums, real)
            scaled = builder.fmul(sums, spread(inputs[row], BLOCK, FLOAT), flags=FUSED)
            builder.store(builder.fadd(builder.load(kept), scaled, flags=FUSED), kept)
    for row, register in cells:
        result = builder.fmul(builder.load(totals[row, register]), read(panel, 4 * lanes * register, real))
        builder.store(result, place(builder, on(out, row, stride), 4 * lanes * register, real), align=4)


@intrinsic
def _tile(
    _: Any, rows: Any, panel: Any, column: Any, x: Any, out: Any, blocks: Any, stride: Any, ahead: Any, pace: Any
) -> Any:
    """Multiplies up to ROWS rows by COLUMNS outputs, and meanwhile fetches memory from `ahead`, `pace` bytes a line."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for count in range(1, ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", values[0], LONG(count))):
                _emit_tile(builder, count, *values[1:])

    return types.void(*[types.int64] * 9), generate


@simd.inlined
def panel_bytes(inputs: int) -> int:
    return SCALES + BLOCK * inputs


@simd.kernel
def multiply(matrix: int, first: int, last: int, inputs: int, x: int, rows: int, out: int, stride: int) -> None:
    """The outputs of some panels. Each panel's tiles share the work of fetching the next."""
    blocks, tiles = inputs // BLOCK, -(-rows // ROWS)
    pace = -(-LINE // tiles)
    for index in range(first, last):
        panel = matrix + index * panel_bytes(inputs)
        ahead = panel + panel_bytes(inputs) + SCALES
        for column in range(0, BLOCK, COLUMNS):
            for tile in range(tiles):
                row, end = rows * tile // tiles, rows * (tile + 1) // tiles
                source, target = x + row * blocks * ROUNDED_BLOCK, out + row * stride + 4 * (index * BLOCK + column)
                _tile(end - row, panel, column, source, target, blocks, stride, ahead, pace)
                ahead += pace * inputs * COLUMNS // LINE


@simd.inlined
def _unit(rotated: Any, levels: int, norm: np.float32) -> np.float32:
    """The least scale by which a block may be rounded."""
    unit = max(simd.magnitude(rotated), TINY) / np.float32(levels)
    if HALVES:
        scaled = rotated * (np.float32(1) / unit)
        first, both = simd.total(simd.even_pairs(scaled * scaled)), simd.total(scaled * scaled)
        unit *= max(np.float32(1), np.sqrt(max(first, both - first)) / norm)
    return unit


@simd.inlined
def round_block(block: int, rotated: Any) -> None:
    unit = _unit(rotated, LEVELS, INPUT_NORM)
    whole = simd.nearest(rotated * (np.float32(1) / unit))
    simd.store(int8s(block), 0, whole)
    floats(block + BLOCK)[0] = unit
    offset = -128 * np.int32(simd.total(whole))
    if HALVES:
        first = -128 * np.int32(simd.total(simd.even_pairs(whole)))
        offset = (first & 0xFFFF) | (offset - first) << 16
    int32s(block + BLOCK)[1] = offset


@simd.entry
def linear(
    x: int, inputs: int, matrix: int, out: int, outputs: int, scratch: int, start: int, stop: int, first: int, last: int
) -> None:
    """Some rows of floats [rows, inputs], by some panels."""
    parts = -(-(stop - start) // MOST_ROWS)
    for part in range(parts):
        row, end = start + (stop - start) * part // parts, start + (stop - start) * (part + 1) // parts
        for block in range((end - row) * inputs // BLOCK):
            round_block(scratch + block * ROUNDED_BLOCK, simd.rotate(load(floats(x), row * inputs + block * BLOCK)))
        multiply(matrix, first, last, inputs, scratch, end - row, out + 4 * row * outputs, 4 * outputs)


@simd.entry
def pack(weight: int, inputs: int, panel: int) -> None:
    """Rounds a float32 `weight` [64, inputs], which it overwrites."""
    quads = simd.scratch()
    for output in range(BLOCK):
        row, unit = floats(weight + 4 * output * inputs), np.float32(0)
        for at in range(0, inputs, BLOCK):
            rotated = simd.rotate(load(row, at))
            simd.store(row, at, rotated)
            unit = max(unit, _unit(rotated, 127, WEIGHT_NORM))
        floats(panel)[output] = unit
        for at in range(0, inputs, BLOCK):
            simd.store(int8s(quads), 0, simd.nearest(load(row, at) * (1 / unit)) + 128)
            for quad in range(BLOCK // 4):
                int32s(panel + SCALES + BLOCK * at)[quad * BLOCK + output] = int32s(quads)[quad]
