"""Layouts: the training documents' shapes, kept without their text, and how a planner sees a slot's place."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ladida.documents.units import HEADING, Document
from ladida.plans import KINDS, SEPARATORS, Layout, Slot, open_slots, sections, traits, waves
from ladida.randomness import generator

RECURRING = 5  # a heading's text is kept only if this many distinct documents have it
MOST_LAYOUTS = 2000
GOLDEN = (5**0.5 - 1) / 2


def recurring_headings(documents: Sequence[Document], groups: Sequence[int]) -> list[str]:
    """The commonest first. Documents of one duplicate group count once."""
    by_group: defaultdict[int, set[str]] = defaultdict(set)
    for document, group in zip(documents, groups, strict=True):
        by_group[group].update(document.headings)
    counts = Counter(heading for headings in by_group.values() for heading in sorted(headings))
    return [heading for heading, count in counts.most_common() if count >= RECURRING]


class Layouts(nn.Module):
    """Stays on the CPU."""

    slots: Tensor  # [all units, 4]: kind, depth, separator, and heading or -1
    ends: Tensor
    heading_vectors: Tensor

    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.headings = list(headings)
        self.register_buffer("slots", torch.zeros(0, 4, dtype=torch.int32))
        self.register_buffer("ends", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("heading_vectors", torch.zeros(0, 0))

    def fit(self, layouts: Sequence[Layout], sizes: Sequence[int], heading_vectors: np.ndarray) -> None:
        ordered = [layouts[at] for at in np.argsort(sizes, kind="stable")]
        symbol: dict[str | None, int] = {None: -1, **{text: at for at, text in enumerate(self.headings)}}
        rows = [
            (KINDS.index(slot.kind), slot.depth, SEPARATORS.index(slot.separator), symbol[slot.text])
            for layout in ordered
            for slot in layout
        ]
        self.slots = torch.tensor(rows, dtype=torch.int32)
        self.ends = torch.tensor([len(layout) for layout in ordered]).cumsum(0)
        self.heading_vectors = torch.from_numpy(heading_vectors)

    def draw(self, seed: int, index: int) -> tuple[Layout, np.ndarray]:
        """A layout, and vectors [U, W] that are zero but for its fixed headings.

        Indices step through the lengths by the golden ratio, so any run of them covers the lengths evenly.
        """
        at = int((generator(seed, "layout").random() + index * GOLDEN) % 1 * len(self.ends))
        rows = self.slots[self.ends[at - 1] if at else 0 : self.ends[at]]
        layout = tuple(
            Slot(KINDS[kind], depth, SEPARATORS[separator], self.headings[symbol] if symbol >= 0 else None)
            for kind, depth, separator, symbol in rows.tolist()
        )
        vectors, fixed = torch.zeros(len(rows), self.heading_vectors.shape[1]), rows[:, 3] >= 0
        vectors[fixed] = self.heading_vectors[rows[fixed, 3]]
        return layout, vectors.numpy()


def place_width(latent_width: int) -> int:
    return 2 * latent_width + 42


def places(layout: Layout, vectors: np.ndarray) -> np.ndarray:
    """[S, F]: where each open slot stands. A fixed heading enters by its vector, so it need not have been seen."""
    topic = np.zeros_like(vectors)
    section, since, until = np.zeros((3, len(layout)))
    for number, units in enumerate(sections(layout)):
        heads = [at for at in units if layout[at].kind == HEADING]
        if heads and layout[heads[-1]].text is not None:
            topic[units] = 2 * vectors[heads[-1]] / (np.linalg.norm(vectors[heads[-1]]) + 1e-6)
        section[units], until[units] = number, np.arange(len(units))[::-1]
        since[units] = np.maximum(np.arange(len(units)) - len(heads), 0)
    at, opens = np.arange(len(layout)), since == 0
    scalars = [
        at * 0 + 1,
        at / len(at),
        at * 0 + np.log(len(at)) / 3,
        np.log1p(since + until) / 3,
        opens,
        opens * (section == 0),
    ]
    columns = [topic, topic * opens[:, None], traits(layout), waves(since, 8), waves(until, 4), waves(section, 4)]
    return np.concatenate([*columns, np.stack(scalars, 1)], 1, dtype=np.float32)[open_slots(layout)]
