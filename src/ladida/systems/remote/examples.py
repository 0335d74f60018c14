"""Choosing which of the user's examples a prompt shows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from ladida.core.randomness import generator
from ladida.documents.units import HEADING, Document
from ladida.plans.plan import Layout, Plan, layout_of, sections
from ladida.systems.remote.prompts import tokens

MOST = 3
POOL, ALIKE = 32, 256  # examples, and the neighbouring documents that choose among them: the server's cache helps


def chosen(examples: Sequence[Document], plan: Plan, room: int, guide: Document | None = None) -> list[Document]:
    """Those most like the plan in shape, since a model follows its examples' lengths more than any that it is told.

    The `guide` is left out if there are others. Given its sentences' first words, a model would copy the rest.
    """
    pool = drawn(examples, plan.label, POOL, generator(plan.seed or 0, "examples", plan.index // ALIKE))
    pool = [example for example in pool if example is not guide] or pool
    return fitting(sorted(pool, key=lambda example: unlikeness(layout_of(example, ()), plan.layout)), room)


def drawn(examples: Sequence[Document], label: str | None, count: int, rng: np.random.Generator) -> list[Document]:
    """With that label, if any has it."""
    among = [example for example in examples if example.label == label] or examples
    return [among[at] for at in rng.choice(len(among), min(count, len(among)), replace=False)] if among else []


def fitting(examples: Sequence[Document], room: int) -> list[Document]:
    """As many of the first as fit in `room` tokens. The very first is shortened to fit."""
    taken = list[Document]()
    for example in examples[:MOST]:
        if (size := tokens(str(example))) > room:
            return taken or [_shortened(example, room / size)]
        taken.append(example)
        room -= size
    return taken


def unlikeness(one: Layout, other: Layout) -> float:
    sizes = ([len(section) for section in sections(layout)] for layout in (one, other))
    return sum(math.log(a / b) ** 2 for a, b in zip_longest(*sizes, fillvalue=1))


def _shortened(document: Document, share: float) -> Document:
    """That share of each section, so that it still shows them all."""
    units = []
    for section in sections(layout_of(document, ())):
        own = document.units[section.start : section.stop]
        headings = sum(unit.kind == HEADING for unit in own)
        *first, last = own[: headings + math.ceil(share * (len(own) - headings))]
        units += [*first, replace(last, after="\n\n")]
    return replace(document, units=tuple(units))
