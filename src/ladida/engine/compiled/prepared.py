"""Rounded weights, kept in the cache between runs. Mapping such a file is far quicker than rounding them again."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from ladida.core.errors import LadidaError
from ladida.core.files import WEIGHTS, cache_folder, replacing
from ladida.engine.compiled import products, simd
from ladida.engine.compiled.linear import aligned

MOST_FILES = 4  # of which the most recently used stay
LEAST_BYTES = 1 << 25  # fewer are rounded in a moment


def prepared(origin: Iterable[bytes], size: int, fill: Callable[[np.ndarray], None]) -> np.ndarray:
    """The bytes that `fill` writes, which depend only on `origin` and the kernels. A cache that fails is no error."""
    if size < LEAST_BYTES:
        fill(panels := aligned(size))
        return panels
    digest = hashlib.sha256(f"{products.NAME} {simd.VERSION} {size}".encode())
    for part in origin:
        digest.update(part)
    with suppress(LadidaError, OSError, ValueError):
        mapped = np.memmap(path := cache_folder(WEIGHTS) / digest.hexdigest(), np.uint8, "r", shape=size)
        path.touch()
        return mapped
    fill(panels := aligned(size))
    with suppress(LadidaError, OSError):
        for old in sorted(cache_folder(WEIGHTS).iterdir(), key=lambda file: -file.stat().st_mtime)[MOST_FILES - 1 :]:
            old.unlink()
        with replacing(cache_folder(WEIGHTS) / digest.hexdigest()) as scratch:
            scratch.write_bytes(panels.data)
    return panels
