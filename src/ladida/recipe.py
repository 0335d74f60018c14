"""What a training run was asked to do, and the check that a resumed run is asked the same."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ladida.errors import LadidaError
from ladida.settings import Settings, number
from ladida.training.split import Split

MINUTES = 20


def budget(minutes: float | None, steps: int | None, seed: int | None) -> dict[str, Any]:
    """Those of the three that were given, checked."""
    if minutes is not None and steps is not None:
        raise LadidaError("--minutes and --steps are two ways to set the budget. Give one of them.")
    limits = {"minutes": (minutes, float, 0.01, 1e6), "steps": (steps, int, 1, 1e9), "seed": (seed, int, 0, 2**63)}
    return {name: number(f"--{name}", *limit) for name, limit in limits.items() if limit[0] is not None}


def fresh(asked: Mapping[str, Any], settings: Settings, init: bytes | None) -> dict[str, Any]:
    """The record of a run that has not begun."""
    return {
        "minutes": None if "steps" in asked else MINUTES,
        "steps": None,
        "seed": 0,
        **asked,
        "settings": asdict(settings),
        "init": init and hashlib.sha256(init).hexdigest(),
        "revisions": {},
        "stages": {},
        "notes": [],
        "seconds": 0.0,
    }


def require_same(record: Mapping[str, Any], wanted: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    """A resumed run inherits what it is not told, but may not be told otherwise."""
    before = {**record, **record["settings"]}
    for name, value in {**asked, **wanted["settings"]}.items():
        if before.get(name, value) != value:
            raise LadidaError(
                f"--resume: the run began with {name}={before[name]}, not {value}. Leave that out, or start again."
            )
    if record["init"] != wanted["init"]:
        raise LadidaError("--resume: the run began with another --init. Give the same one, or start again.")


def note_data(record: dict[str, Any], split: Split) -> None:
    """Records the corpus and its split, or on a resume refuses a changed one."""
    data = {
        "digest": split.digest,
        "documents": split.read,
        "words": split.words,
        "valid": len(split.valid),
    }
    if record.setdefault("data", data) != data or record.setdefault("held_out", split.held_out) != split.held_out:
        raise LadidaError("--resume: the documents have changed since the run began. Restore them, or start again.")
