"""One typed configuration: the defaults, then a file, then flags. docs/training.md says what each setting does."""

import difflib
import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ladida.errors import LadidaError, cause


def _number(default: float, low: float, high: float, shape: bool = False) -> Any:
    return field(default=default, metadata={"range": (low, high), "shape": shape})


def _text(default: str, *choices: str, shape: bool = False) -> Any:
    return field(default=default, metadata={"choices": choices, "shape": shape})


@dataclass(frozen=True)
class Settings:
    """Those marked `shape` fix what the weights mean, so they cannot change once a model is trained."""

    preset: str = _text("default", "default", "flat", shape=True)
    backbone: str = _text("distilbert/distilgpt2", shape=True)
    encoder: str = _text("sentence-transformers/all-MiniLM-L6-v2", shape=True)
    latent_width: int = _number(48, 2, 1024, shape=True)
    planner_width: int = _number(128, 8, 2048, shape=True)
    planner_depth: int = _number(4, 1, 48, shape=True)
    planner_window: int = _number(96, 8, 1024)
    planner_learning_rate: float = _number(3e-3, 0, 1e30)
    adapter_rank: int = _number(64, 1, 1024, shape=True)
    writer_learning_rate: float = _number(3e-3, 0, 1e30)
    batch_tokens: int = _number(1024, 16, 1 << 20)
    span_tokens: int = _number(192, 8, 4096)
    context_tokens: int = _number(1024, 64, 32768)
    diffusion_steps: int = _number(24, 2, 1000)
    temperature: float = _number(0.9, 0, 10)
    top_p: float = _number(0.96, 1e-6, 1)
    trust: float = _number(0.8, 0, 1)
    precision: str = _text("auto", "auto", "float32", "bfloat16")
    memory_mb: int = _number(1024, 1, 1 << 20)

    def updated(self, changes: Mapping[str, object], trained: bool = False) -> "Settings":
        """A copy with `changes`, which may be given as typed on a command line. None changes nothing."""
        known = {item.name: item for item in fields(self)}
        checked: dict[str, Any] = {}
        for key, value in changes.items():
            if (item := known.get(name := key.strip().lower().replace("-", "_"))) is None:
                raise LadidaError(f"Unknown setting {key!r}. {_suggestion(name, known)}")
            if value is None:
                continue
            if isinstance(item.default, str):
                checked[name] = _choice(name, value, item.metadata["choices"])
            else:
                checked[name] = number(name, value, type(item.default), *item.metadata["range"])
            moved = name in ("backbone", "encoder") and Path(checked[name]).expanduser().is_dir()  # `fetch` checks it
            if trained and item.metadata["shape"] and checked[name] != getattr(self, name) and not moved:
                raise LadidaError(
                    f"The model was trained with {name}={getattr(self, name)}, and that cannot change to {value}. "
                    "Leave it out, or train a new model."
                )
        return replace(self, **checked)


def _suggestion(given: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(given, known, n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(known)}."


def _choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str | Path) or not (text := str(value).strip()):
        raise LadidaError(f"{name} must be a name, not {value!r}.")
    if choices and (text := text.lower()) not in choices:
        raise LadidaError(f"Unknown {name} {text!r}. {_suggestion(text, choices)}")
    return text


def number(name: str, value: object, kind: type, low: float, high: float) -> Any:
    """`value` as an int or a float from `low` to `high`, or an error that names it."""
    try:
        if low <= (parsed := kind(str(value))) <= high:
            return parsed
    except ValueError:
        pass
    raise LadidaError(f"{name} must be a {'whole ' * (kind is int)}number from {low:g} to {high:g}, not {value!r}.")


def read_settings(path: Path) -> dict[str, object]:
    """The settings in a TOML file, or in a JSON file if it is named so."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        values = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise LadidaError(f"{path}: cannot be read ({cause(error)}). Give a TOML or JSON file of settings.") from error
    if not isinstance(values, dict):
        raise LadidaError(f"{path}: it holds no settings. Give one object of names and values.")
    return values
