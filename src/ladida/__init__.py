"""Ladida learns a kind of document from examples, then plans and writes new ones."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ladida.core.errors import LadidaError
    from ladida.core.progress import Event
    from ladida.documents.units import Document, Unit
    from ladida.editing.draft import Draft
    from ladida.engine.remote import RemoteWriter
    from ladida.model.model import Ladida
    from ladida.plans.plan import Plan, Request, Slot
    from ladida.presets import register
    from ladida.systems.preset import Preset

__all__ = [
    "Document",
    "Draft",
    "Event",
    "Ladida",
    "LadidaError",
    "Plan",
    "Preset",
    "RemoteWriter",
    "Request",
    "Slot",
    "Unit",
    "register",
]

# torch reads this as it loads. Without huge pages, a quarter of a training step goes on faulting in fresh memory.
if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# And this. Its idle threads would spin for milliseconds after each operation, on the cores that our own kernels need.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# Imported when first used, so that `ladida --help` does not wait for torch, and the command catches an early Ctrl-C.
_LAZY = {
    "Draft": "ladida.editing.draft",
    "Event": "ladida.core.progress",
    "Ladida": "ladida.model.model",
    "LadidaError": "ladida.core.errors",
    "RemoteWriter": "ladida.engine.remote",
    **dict.fromkeys(("Document", "Unit"), "ladida.documents.units"),
    **dict.fromkeys(("Plan", "Request", "Slot"), "ladida.plans.plan"),
    **dict.fromkeys(("Preset", "register"), "ladida.presets"),
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'ladida' has no attribute {name!r}")
