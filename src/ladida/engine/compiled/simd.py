"""What the kernels are written in: raw pointers, atomic counters, and vectors of 64 floats.

LLVM splits a vector into whatever registers the processor has. Nothing here checks a bound.
"""

import hashlib
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

BLOCK = 64
FLOAT, BYTE, INT, LONG = ir.FloatType(), ir.IntType(8), ir.IntType(32), ir.IntType(64)
FLOATS, INTS = ir.VectorType(FLOAT, BLOCK), ir.VectorType(INT, BLOCK)
FUSED = ("contract",)

kernel = partial(njit, nogil=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined = kernel(forceinline=True)
_FILES = (Path(__file__).with_name(f"{name}.py") for name in ("simd", "products", "attention", "forward", "encoding"))
VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, _FILES))).hexdigest()[:16]


def entry(function: Any) -> Any:
    """A kernel that Python calls. numba caches it by its name and its own file, so the name carries the others."""
    function.__qualname__ += VERSION
    compiled = njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # there is no folder to write to
        compiled.enable_caching()
    return compiled


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="ladida_vector")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


VECTOR = VectorType()


def call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    """Calls one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


def shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(INT, len(lanes)), lanes))


def broadcast(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), ir.Undefined), value, INT(0))
    return shuffle(builder, one, [0] * count)


def place(builder: Any, pointer: Any, offset: Any, kind: Any) -> Any:
    """A pointer to a `kind`, so many of `pointer`'s own elements further on."""
    offset = LONG(offset) if isinstance(offset, int) else offset
    return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())


def _on_vectors(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation whose scalar arguments are first spread over all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            return broadcast(builder, context.cast(builder, value, kind, types.float32), BLOCK)

        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(value if kind == VECTOR else spread(value, kind) for value, kind in pairs))

    return result(*kinds), generate


def _unary(result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: _on_vectors(result, emit, x))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x, y: _on_vectors(VECTOR, emit, x, y))


def _overload(symbol: Any, name: str) -> None:
    """numba's own `inline="always"` would take writes through a pointer for dead code, so LLVM does the inlining."""
    operation = _binary(lambda builder, x, y: getattr(builder, name)(x, y, flags=FUSED))
    implementation = overload(symbol, jit_options={"forceinline": True})
    implementation(lambda x, y: (lambda x, y: operation(x, y)) if VECTOR in (x, y) else None)


for _symbol, _name in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload(getattr(operator, _symbol), _name)


def _constant(value: float) -> Any:
    return ir.Constant(FLOATS, [value] * BLOCK)


def _nearest(builder: Any, x: Any) -> Any:
    return call(builder, "llvm.rint.v64f32", FLOATS, x)


def _largest(builder: Any, x: Any) -> Any:
    return call(builder, "llvm.vector.reduce.fmax.v64f32", FLOAT, x, fastmath=("nnan", "nsz"))


def _exp(builder: Any, x: Any) -> Any:
    """A power of two, times a Taylor series for what is left. It is right to five digits."""
    for sign, bound in (("<", -87.0), (">", 87.0)):
        x = builder.select(builder.fcmp_ordered(sign, x, _constant(bound)), _constant(bound), x)
    twos = _nearest(builder, builder.fmul(x, _constant(1.44269504)))
    rest, series = (
        builder.fsub(x, builder.fmul(twos, _constant(0.69314718), flags=FUSED), flags=FUSED),
        _constant(1 / 120),
    )
    for term in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = builder.fadd(builder.fmul(series, rest, flags=FUSED), _constant(term), flags=FUSED)
    exponent = builder.shl(builder.fptosi(builder.fadd(twos, _constant(127.0)), INTS), ir.Constant(INTS, [23] * BLOCK))
    return builder.fmul(series, builder.bitcast(exponent, FLOATS))


def _rotate(builder: Any, x: Any) -> Any:
    """A Hadamard transform, after some changes of sign that keep it from gathering a constant into one lane."""
    x = builder.fmul(x, ir.Constant(FLOATS, [1 / 8 if pow(lane + 1, 33, 67) == 1 else -1 / 8 for lane in range(BLOCK)]))
    for bit in (1, 2, 4, 8, 16, 32):
        signed = builder.fmul(
            x, ir.Constant(FLOATS, [-1.0 if lane & bit else 1.0 for lane in range(BLOCK)]), flags=FUSED
        )
        x = builder.fadd(signed, shuffle(builder, x, [lane ^ bit for lane in range(BLOCK)]), flags=FUSED)
    return x


full = _unary(VECTOR, lambda builder, x: x)
nearest = _unary(VECTOR, _nearest)
exp = _unary(VECTOR, _exp)
rotate = _unary(VECTOR, _rotate)
swap_halves = _unary(VECTOR, lambda builder, x: shuffle(builder, x, [lane ^ BLOCK // 2 for lane in range(BLOCK)]))
even_pairs = _unary(VECTOR, lambda b, x: b.fmul(x, ir.Constant(FLOATS, [1.0, 1.0, 0.0, 0.0] * (BLOCK // 4))))
largest = _unary(types.float32, _largest)
magnitude = _unary(types.float32, lambda builder, x: _largest(builder, call(builder, "llvm.fabs.v64f32", FLOATS, x)))
total = _unary(
    types.float32, lambda b, x: call(b, "llvm.vector.reduce.fadd.v64f32", FLOAT, FLOAT(0), x, fastmath=("reassoc",))
)
lanes = intrinsic(lambda _: _on_vectors(VECTOR, lambda builder: ir.Constant(FLOATS, list(map(float, range(BLOCK))))))


@intrinsic
def where_below(_: Any, x: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    return _on_vectors(
        VECTOR, lambda b, x, y, *both: b.select(b.fcmp_ordered("<", x, y), *both), x, bound, then, otherwise
    )


@intrinsic
def load(_: Any, pointer: Any, offset: Any) -> Any:
    """From floats or from signed bytes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(pointer.dtype), BLOCK)
        vector = builder.load(place(builder, values[0], values[1], kind), align=1)
        return vector if pointer.dtype == types.float32 else builder.sitofp(vector, FLOATS)

    return VECTOR(pointer, types.int64), generate


@intrinsic
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    """As floats, or as the lowest bytes of whole numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start, step, x = values
        if pointer.dtype != types.float32:
            x = builder.trunc(builder.fptosi(x, INTS), ir.VectorType(BYTE, BLOCK))
        builder.store(x, place(builder, start, step, x.type), align=1)

    return types.void(pointer, types.int64, VECTOR), generate


def _pointer_to(element: Any) -> Any:
    """Makes a function from an address, which is in bytes, to a pointer."""
    kind = types.CPointer(element)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(kind))

    return intrinsic(lambda _, address: (kind(types.int64), generate))


floats, int8s, int32s, int64s = map(_pointer_to, (types.float32, types.int8, types.int32, types.int64))


@intrinsic
def scratch(_: Any) -> Any:
    """The address of room for two vectors on the stack."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, FLOATS, size=2), LONG)

    return types.int64(), generate


def emit_prefetch(builder: Any, pointer: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT(0), INT(2), INT(1))


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Asks for a line of memory that will soon be read. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_prefetch(builder, builder.inttoptr(values[0], BYTE.as_pointer()))

    return types.void(types.int64), generate


@intrinsic
def increment(_: Any, address: Any) -> Any:
    """Adds one to a counter that threads share, and returns what it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", builder.inttoptr(values[0], LONG.as_pointer()), LONG(1), "acq_rel")

    return types.int64(types.int64), generate


@intrinsic
def peek(_: Any, address: Any) -> Any:
    """Reads a counter that threads share."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(values[0], LONG.as_pointer()), "acquire", 8)

    return types.int64(types.int64), generate
