"""Cutting units that are too long for a model into pieces."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ladida.documents.units import HEADING, SENTENCE, Document, Unit


def in_pieces(document: Document, fits: Callable[[Sequence[str]], Sequence[bool]]) -> Document:
    """Halves each unit that does not fit, at a space where there is one, until all do. No text is lost."""
    units = list(document.units)
    while not all(
        fitting := [ok or len(u.content) < 2 for u, ok in zip(units, fits([u.content for u in units]), strict=True)]
    ):
        units = [piece for u, ok in zip(units, fitting, strict=True) for piece in ([u] if ok else _halves(u))]
    return replace(document, units=tuple(units))


def _halves(unit: Unit) -> tuple[Unit, Unit]:
    text = unit.content
    space = text.rfind(" ", len(text) // 4, len(text) // 2 + 1)
    left, right = (text[:space], text[space:]) if space > 0 else (text[: len(text) // 2], text[len(text) // 2 :])
    rest = Unit(SENTENCE, right.lstrip(), unit.after)
    if unit.kind == HEADING:
        return Unit(HEADING, "#" * unit.depth + " " + left, "\n", unit.depth), rest
    return Unit(unit.kind, left, " " * (right != rest.text)), rest
