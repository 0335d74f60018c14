"""Ladida learns a kind of document from examples, then plans and writes new ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ladida.documents.units import Document, Unit
from ladida.errors import LadidaError
from ladida.progress import Event

if TYPE_CHECKING:
    from ladida.model import Ladida
    from ladida.plans import Plan

__all__ = ["Document", "Event", "Ladida", "LadidaError", "Plan", "Unit"]

_LAZY = {"Ladida": "ladida.model", "Plan": "ladida.plans"}  # so that `ladida --help` does not wait for torch


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'ladida' has no attribute {name!r}")
