"""Writing documents to a JSON Lines file or a folder of Markdown files."""

import json
from collections.abc import Iterable
from pathlib import Path

from ladida.documents.units import Document
from ladida.errors import LadidaError
from ladida.files import replacing, write_text

MANIFEST = "manifest.jsonl"


def _is_lines(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl" and not path.is_dir()


def check_destination(name: str, overwrite: bool) -> Path:
    """Refuses to replace a file unasked, and ever to write into a folder that has files."""
    path = Path(name)
    if _is_lines(path):
        if path.exists() and not overwrite:
            raise LadidaError(f"{path}: it exists. Choose another name, or pass --overwrite.")
    elif path.is_file() or (path.suffix and not path.is_dir() and not name.endswith(("/", "\\"))):
        raise LadidaError(f"--out {name}: give a file that ends in .jsonl, or a folder (end its name with /).")
    elif path.is_dir() and any(path.iterdir()):
        raise LadidaError(f"{path}: the folder is not empty. Choose a new or empty one.")
    return path


def write(documents: Iterable[Document], path: Path) -> None:
    """Streams to disk. On Ctrl-C, the documents so far are kept."""
    lines, interrupted, count = _is_lines(path), False, 0
    with replacing(path if lines else path / MANIFEST) as scratch, scratch.open("w", encoding="utf-8") as file:
        try:
            for document in documents:
                record = {"id": document.id, "text": str(document), "label": document.label}
                if not lines:
                    write_text(path / f"{document.id}.md", str(document))
                    record = {"id": document.id, "file": f"{document.id}.md", "label": document.label}
                file.write(json.dumps(record, ensure_ascii=False) + "\n")
                count += 1
        except KeyboardInterrupt:
            if not count:
                raise
            interrupted = True
    if interrupted:
        raise KeyboardInterrupt
