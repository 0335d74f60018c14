"""Reading a set that is to be judged. The reader flags describe people's documents, and it may lack their fields."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ladida.core.errors import LadidaError
from ladida.documents.output import MANIFEST
from ladida.documents.readers import Corpus, ReadOptions, Source, read


def read_judged(source: Source, reading: ReadOptions) -> Corpus:
    source = list(source) if isinstance(source, Iterator) else source  # it may be read more than once
    folder = Path(source) if isinstance(source, str | PathLike) and Path(source).is_dir() else None
    if folder and (folder / MANIFEST).is_file():  # written by `generate`, a document to a file
        return read(source, ReadOptions(split="file", language=reading.language))
    if reading.label_field and (reading.label_field != "folder" or folder):
        with suppress(LadidaError):
            return read(source, reading)
    try:
        return read(source, replace(reading, label_field=None))
    except LadidaError:
        if reading.text_field is None and reading.prompt_field is None:
            raise
        return read(source, replace(reading, text_field=None, label_field=None, prompt_field=None))
