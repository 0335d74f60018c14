"""A model on disk: `config.json`, one safetensors file and a card. docs/reference/models.md describes the format."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ladida.core.errors import LadidaError, cause
from ladida.core.files import replacing, write_text
from ladida.storage.migrations import FORMAT

CONFIG, CARD = "config.json", "README.md"
STARTER = Path(__file__).parents[1] / "starter"
NAMED = {"starter": STARTER, "starter-large": STARTER.with_name("starter_large")}
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")


Pieces = Iterable[bytes | memoryview]


def digest(pieces: Pieces) -> str:
    total = hashlib.sha256()
    for piece in pieces:
        total.update(piece)
    return total.hexdigest()[:16]


def _weights_name(pieces: Pieces) -> str:
    """Named by content: damage shows, and new weights can lie beside the old until `config.json` switches over."""
    return f"weights-{digest(pieces)}.safetensors"


def check_destination(path: Path, overwrite: bool) -> None:
    """A model is replaced only when asked, and a folder that holds anything else, never."""
    try:
        names = [entry.name for entry in path.iterdir()] if path.exists() else []
    except OSError as error:
        raise LadidaError(f"{path}: cannot hold a model ({error.strerror}). Choose another folder.") from error
    if CONFIG in names and any(map(_WEIGHTS.fullmatch, names)):
        if not overwrite:
            raise LadidaError(f"{path}: it already holds a model. Choose another folder, or pass --overwrite.")
    elif not all(_WEIGHTS.fullmatch(name) or name.startswith(".") for name in names):
        raise LadidaError(f"{path}: it holds other files than a Ladida model's. Choose a new or empty folder.")


def write(path: Path, config: Mapping[str, Any], weights: Callable[[], Pieces], card: str, overwrite: bool) -> None:
    """Whenever this stops, the folder holds the earlier model or the new one, whole."""
    check_destination(path, overwrite)
    name = _weights_name(weights())
    with replacing(path / name) as scratch, scratch.open("wb") as file:
        file.writelines(weights())
    write_text(path / CONFIG, json.dumps({"format": FORMAT, **config, "weights": name}, indent=1) + "\n")
    write_text(path / CARD, card)
    for entry in path.iterdir():
        if _WEIGHTS.fullmatch(entry.name) and entry.name != name:
            entry.unlink()


def read(path: Path) -> tuple[dict[str, Any], Path]:
    """The configuration and the weights' file, both checked."""
    if not (path / CONFIG).is_file():
        problem = f"not a model, as it has no {CONFIG}" if path.exists() else "no such model"
        raise LadidaError(f"{path}: {problem}. Give a folder made by `ladida train`.")
    try:
        config = json.loads((path / CONFIG).read_text(encoding="utf-8-sig"))
        if "format" not in config:
            raise LadidaError(f"{path}: not a Ladida model. Give a folder made by `ladida train`.")
        if (version := config["format"]) > FORMAT:
            raise LadidaError(f"{path}: its format, {version}, is newer than this Ladida's {FORMAT}. Upgrade Ladida.")
        if not _WEIGHTS.fullmatch(name := config.pop("weights")):
            raise ValueError(f"{CONFIG} names no weights")
        with (path / name).open("rb") as file:
            if _weights_name(iter(lambda: file.read(1 << 20), b"")) != name:
                raise ValueError(f"{name} is truncated or changed")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(path, error) from error
    return config, path / name


def damaged(path: Path, error: Exception) -> LadidaError:
    reason = f"{error} is missing" if isinstance(error, KeyError) else cause(error)
    return LadidaError(f"{path}: the model is damaged ({reason}). Copy it again, or train a new one.")
