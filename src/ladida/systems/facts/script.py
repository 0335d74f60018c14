"""A plan and its document as the one text that the writer reads. Training and writing build it from the same pieces.

label: Hail
subject: Marion County

## History

[4 sentences about railroad, flood]
The text of that section…
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ladida.documents.units import HEADING, SENTENCE, Document, Unit
from ladida.engine.language_model import LanguageModel
from ladida.plans.plan import Layout, Plan, sections, separator

BREAK = "\n\n"
CUE = re.compile(r"^\[\d+ sentences", re.MULTILINE)


@dataclass(frozen=True)
class Section:
    headings: range  # of the layout's slots
    body: range
    notes: str  # what it is to be about

    @property
    def cue(self) -> str:
        return f"[{len(self.body)} sentences{self.notes and f' about {self.notes}'}]\n" if self.body else ""


def sections_of(layout: Layout) -> list[Section]:
    found = []
    for slots in sections(layout):
        start = next((at for at in slots if layout[at].kind != HEADING), slots.stop)
        notes = ", ".join(" ".join(layout[at].hint.split()) for at in range(start, slots.stop) if layout[at].hint)
        found.append(Section(range(slots.start, start), range(start, slots.stop), notes))
    return found


@dataclass(frozen=True)
class Part:
    """A heading, or a run of a section's slots that are all fixed or all open."""

    slots: range
    cue: str  # read before it
    gap: str  # the white space after it
    prompted: bool  # the plan's prompt stands for it


def parts_of(plan: Plan) -> list[Part]:
    layout, parts = plan.layout, []

    def nature(at: int) -> tuple[bool, bool]:
        return layout[at].text is None, at < plan.covered and layout[at].text is not None

    for section in sections_of(layout):
        parts += [Part(range(at, at + 1), "", BREAK, nature(at)[1]) for at in section.headings]
        for (_, prompted), run in groupby(section.body, nature):
            slots = range((some := list(run))[0], some[-1] + 1)
            gap = BREAK if slots.stop == section.body.stop else layout[slots[-1]].separator or " "
            parts.append(Part(slots, section.cue if slots.start == section.body.start else "", gap, prompted))
    return parts


def under(layout: Layout) -> list[str]:
    """For each slot, `#` if it is a heading, and else the fixed heading that it stands under, if any."""
    found, heading = [], ""
    for slot in layout:
        heading = (slot.text or "") if slot.kind == HEADING else heading
        found.append("#" if slot.kind == HEADING else heading)
    return found


def label_line(label: str | None) -> str:
    return "" if label is None else f"label: {' '.join(label.split())}\n"


def fact_lines(facts: Mapping[str, str]) -> str:
    return "".join(f"{key}: {value}\n" for key, value in facts.items())


def read_facts(text: str) -> dict[str, str]:
    """The inverse of `fact_lines`. A key keeps its first value, and an unfinished line is dropped."""
    found: dict[str, str] = {}
    for key, value in re.findall(r"^([^:\n]+): *(\S.*)\n", text, re.MULTILINE):
        found.setdefault(key, " ".join(value.split()))
    return found


def header(label: str | None, facts: Mapping[str, str]) -> str:
    return label_line(label) + fact_lines(facts) + "\n"


@dataclass(frozen=True)
class Example:
    tokens: np.ndarray  # [T], from the start token to the end token
    learnt: np.ndarray  # [T]: whether the writer is to predict it
    owners: np.ndarray  # [T]: its unit, or -1 in the header

    def windows(self, context: int) -> list["Example"]:
        """Each reads the header, and learns its own stretch after reading a little of the one before."""
        head = min(int((self.owners < 0).sum()), context // 4)
        at, overlap = np.arange(len(self.tokens)), context // 8
        found = [self._part(at[:context], 0)]
        for start in range(context, len(at), context - head - overlap):
            shown = np.append(at[:head], at[start - overlap : start + context - head - overlap])
            found.append(self._part(shown, head + overlap))
        return found

    def _part(self, shown: np.ndarray, read: int) -> "Example":
        return Example(self.tokens[shown], self.learnt[shown] & (np.arange(len(shown)) >= read), self.owners[shown])


def example(model: LanguageModel, document: Document, layout: Layout, facts: Mapping[str, str] | None) -> Example:
    """With no `facts` it shows none, and does not learn that there are none."""
    label, units = label_line(document.label), document.units
    pieces = [(label, False, -1), (fact_lines(facts or {}) + "\n", facts is not None, -1)]  # text, learnt, owner
    for section in sections_of(layout):
        pieces += [(f"{'#' * units[at].depth} {units[at].content}{BREAK}", True, at) for at in section.headings]
        pieces += [(section.cue, False, at) for at in section.body[:1]]
        pieces += [(text, True, at) for at, text in zip(section.body, _body(units, section.body), strict=True)]
    texts, learnt, owners = zip(*pieces, strict=True)
    found = model.encodings(["".join(texts)], return_offsets_mapping=True)
    lasts = [max(start, stop - 1) for start, stop in found["offset_mapping"][0]]
    piece = np.searchsorted(np.cumsum([len(text) for text in texts]), lasts, side="right").clip(max=len(texts) - 1)
    return Example(
        np.array([model.start, *found["input_ids"][0], model.end]),
        np.array([False, *np.array(learnt)[piece], True]),
        np.array([-1, *np.array(owners)[piece], len(units) - 1]),
    )


def _body(units: Sequence[Unit], body: range) -> list[str]:
    """Prose on one line, and other units as they were typed. Each has the white space that follows it."""
    texts = []
    for at, unit in ((at, units[at]) for at in body):
        gap = separator(unit) + (unit.after.rpartition("\n")[2] if "\n" in unit.after else "")
        if at == body[-1]:
            gap = BREAK if at + 1 < len(units) else ""
        texts.append((unit.content if unit.kind == SENTENCE else "\n".join(unit.text.splitlines())) + gap)
    return texts
