"""Vectors of texts, kept on disk between runs. It stores digests of the texts, never the texts.

SQLite's transactions make it safe against kills and concurrent runs.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ladida.core.errors import LadidaError, cause
from ladida.core.files import VECTORS, cache_folder


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


class VectorCache:
    """`namespace` must name all that a vector depends on besides its text, such as a model's revision."""

    def __init__(self, namespace: str) -> None:
        self.path = cache_folder(VECTORS) / f"{_digest(namespace).hex()}.sqlite"
        with self._explained():
            self.database = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            self.database.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise LadidaError(
                f"{self.path}: the cache failed ({cause(error)}). Run `ladida cache --clear`, or set LADIDA_CACHE."
            ) from error

    def get(self, texts: Sequence[str]) -> list[np.ndarray | None]:
        query = "SELECT vector FROM vectors WHERE digest = ?"
        with self._explained():
            rows = [self.database.execute(query, (_digest(text),)).fetchone() for text in texts]
        return [np.frombuffer(row[0], "<f4").copy() if row else None for row in rows]

    def put(self, texts: Sequence[str], vectors: Sequence[np.ndarray] | np.ndarray) -> None:
        """The first vector stored for a text stays, so that every later run sees the same bits."""
        rows = [(_digest(text), vector.astype("<f4").tobytes()) for text, vector in zip(texts, vectors, strict=True)]
        with self._explained(), self.database:
            self.database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def fill(self, texts: Sequence[str], compute: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        """One float32 row for each of one or more texts. Those that are missing are computed once, and stored."""
        distinct = list(dict.fromkeys(texts))
        known = {text: row for text, row in zip(distinct, self.get(distinct), strict=True) if row is not None}
        if missing := [text for text in distinct if text not in known]:
            self.put(missing, vectors := compute(missing))
            known.update(zip(missing, vectors, strict=True))
        return np.stack([known[text] for text in texts]).astype(np.float32, copy=False)

    def close(self) -> None:
        self.database.close()
