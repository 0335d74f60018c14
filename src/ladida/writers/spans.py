"""Cutting a document into what a writer can hold: units into pieces, and runs of units into spans."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ladida.documents.units import HEADING, SENTENCE, Document, Unit
from ladida.plans import Layout, sections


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


def cut(layout: Layout, lengths: Sequence[float], budget: int) -> list[range]:
    """Spans of about `budget` tokens at most, that cover every unit once. They part at sections where they can."""
    spans: list[range] = []
    room = 0.0
    for section in sections(layout):
        total = sum(lengths[at] + 1 for at in section)
        if total <= room:
            spans[-1], room = range(spans[-1].start, section.stop), room - total
            continue
        size, starts, before = total / math.ceil(total / budget), [section.start], 0.0
        for at in section:
            follows_heading = layout[at - 1].kind == HEADING and layout[at].kind != HEADING
            if before + lengths[at] / 2 >= size * len(starts) and at > starts[-1] and not follows_heading:
                starts.append(at)
            before += lengths[at] + 1
        spans += map(range, starts, [*starts[1:], section.stop])
        room = budget - sum(lengths[at] + 1 for at in spans[-1])
    return spans


def opening_end(layout: Layout, first: range) -> int:
    """The opening is the first sentence and the headings before it, as far as the first span holds them."""
    return next((at + 1 for at in first if layout[at].kind != HEADING), first.stop)


def contexts(layout: Layout, spans: Sequence[range]) -> list[list[int]]:
    """The units that each span is shown: the opening, and the fixed heading that it stands under."""
    opening, heading = list(range(opening_end(layout, spans[0]))), 0
    shown = []
    for span in spans:
        under = heading >= len(opening) and layout[heading].text is not None and layout[span.start].kind != HEADING
        shown.append(opening + [heading] * under if span.start else [])
        heading = max((at for at in span if layout[at].kind == HEADING), default=heading)
    return shown
