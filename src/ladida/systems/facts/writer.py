"""Writing a plan from left to right, so that every sentence has read the facts and all the text before it.

The plan places the headings and any fixed text. Within a band around a passage's planned size, the writer decides when
it has said enough. A sentence that fails its review is redrawn, and a writer that finds no better one ends its passage.
"""

import math
import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ladida.core.randomness import generator
from ladida.documents.markdown import parse
from ladida.documents.units import HEADING, Document, Unit
from ladida.engine.lora import LoraModel
from ladida.engine.sampling import Sampling
from ladida.plans.assembly import assemble
from ladida.plans.briefs import starting_with
from ladida.plans.plan import Plan
from ladida.systems.facts import script
from ladida.systems.facts.boilerplate import Boilerplate
from ladida.systems.facts.decoding import TokenRow
from ladida.systems.facts.review import Review, Verdict
from ladida.systems.facts.script import Part

FEWEST, MOST = 2 / 3, 5 / 4  # of a passage's planned units
ENOUGH = 10  # units, after which any passage may end rather than keep a doubtful one
LONGEST_HEADING = 24  # tokens
ALIKE = 3  # the first tokens of a repeat: no later try may begin with all of them
FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})", re.MULTILINE)
SPACED_STOPS = (".", "!", "?")  # not all of `briefs.STOPS`, since no space follows "。"
SPACES = ("Ġ", "Ċ", "▁", " ", "\n", "<0x0A>")  # as tokenizers spell a space and a line break


@lru_cache(maxsize=1)
def _glued(tokenizer: Any) -> Tensor:
    """The tokens that begin with no white space."""
    return torch.tensor([token for piece, token in tokenizer.get_vocab().items() if not piece.startswith(SPACES)])


class DocumentRow(TokenRow):
    """It works through the plan's `parts`. With no `review`, it keeps whatever it writes."""

    def __init__(
        self,
        model: LoraModel,
        plan: Plan,
        sampling: Sampling,
        review: Review | None = None,
        redraws: int = 0,
        boilerplate: Mapping[str, Boilerplate] | None = None,
        least: float = FEWEST,
    ) -> None:
        super().__init__([model.start], generator(plan.seed or 0, "text", plan.index))
        self.model, self.plan, self.watch, self.review, self.redraws = model, plan, sampling.watch, review, redraws
        self.least, self.growing = least, sampling.growing
        self.boilerplates = [(boilerplate or {}).get(place) for place in script.under(plan.layout)]
        self.marks = sorted({tokens[0] for tokens in model.tokenize(["#" * depth + " A" for depth in range(1, 7)])})
        self.parts = deque(script.parts_of(plan))
        self.finished: list[tuple[Part, str]] = []  # with its Markdown
        self.units: list[Unit] = []  # all that are whole
        self.contents: dict[int, str] = {}  # of the open slots
        self.doubts: list[str] = []
        self.forced: deque[int] = deque()
        self._begin(script.header(plan.label, plan.facts))
        self.tokens += self.forced
        self.head = len(self.tokens)
        self.forced.clear()

    def hurry(self) -> None:
        if self.parts:
            self.tokens += self.forced
            self.forced.clear()

    @property
    def boilerplate(self) -> Boilerplate | None:
        return self.boilerplates[self.parts[0].slots.start] if self.parts else None

    def guess(self, most: int) -> list[int]:
        return (self.boilerplate and self.boilerplate.likely_next(self.tokens, most)) or super().guess(most)

    def document(self) -> Document:
        return document_of(self.plan, self.finished, self.review, self.doubts)

    def _begin(self, text: str) -> None:
        """Queues `text`, and the fixed text that leads up to the next part that is the writer's own."""
        layout = self.plan.layout
        while self.parts and layout[(part := self.parts[0]).slots.start].text is not None:
            slots = layout[part.slots.start : part.slots.stop]
            self.units += (units := assemble(slots, [slot.text or "" for slot in slots]))
            self.finished.append((part, markdown(units).strip()))
            text += part.cue + self.finished[-1][1] + part.gap
            self.parts.popleft()
        self.opening = ""  # what the current part must begin with
        if self.parts:
            first = layout[self.parts[0].slots.start]
            text += self.parts[0].cue + ("#" * first.depth if first.kind == HEADING else "")
            self.opening = f"{first.mark} {first.start}".strip()
        self.text = self.opening  # of the current part
        self.written = self.model.tokenize([" " + self.text if text.endswith(" ") and self.text else self.text])[0]
        self.begun = self.kept = 0  # how many units it has begun, and how many of them are whole
        self.tries: list[Verdict] = []  # at the next one
        self.shunned: list[list[int]] = []  # what `written` may not become
        self.forced += [*self.model.before_a_word(text.rstrip(" ")), *self.written]

    @property
    def expected(self) -> int:
        if not self.parts:
            return 0
        planned = int(self.plan.lengths[self.parts[0].slots.start :].sum())
        return max(planned + 8 * len(self.parts) - len(self.written), 16)

    def _band(self) -> tuple[int, int]:
        return band(self.plan, self.parts[0], self.least)

    def adjust(self, logits: Tensor) -> None:
        """A part may not end while it is empty, or far short of its plan."""
        if self.forced:
            return
        if self.boilerplate:
            self.boilerplate.steer(self.tokens, logits)
        logits[[shunned[-1] for shunned in self.shunned if shunned[:-1] == self.written]] = -torch.inf
        if self.text.strip() == self.opening or not (self._in_heading or self.begun >= self._band()[0]):
            if logits.argmax() == self.model.end and self.text[-1:] in SPACED_STOPS:
                # What is left is mostly the start of another document, which would be glued to this one.
                logits[_glued(self.model.tokenizer)] = -torch.inf
            logits[[self.model.end, *(self.marks if _at_margin(self.text) else ())]] = -torch.inf

    @property
    def _in_heading(self) -> bool:
        return self.plan.layout[self.parts[0].slots.start].kind == HEADING

    def push(self, token: int) -> None:
        if self.forced:
            self.tokens.append(self.forced.popleft())
            return
        grown = self.text if token == self.model.end else self.model.decode([*self.written, token])
        if not (self._ends_heading if self._in_heading else self._turns)(token, grown):
            self.text = grown
            self.tokens.append(token)
            self.written.append(token)

    def _ends_heading(self, token: int, grown: str) -> bool:
        if token != self.model.end and "\n" not in grown.lstrip() and len(self.written) < LONGEST_HEADING:
            return False
        line = grown.lstrip().partition("\n")[0].strip() or "…"
        self._keep(Verdict(unit := self.plan.layout[self.parts[0].slots.start].unit(line)))
        return self._close(" " + line, unit.text)

    def _turns(self, token: int, grown: str) -> bool:
        """Reviews the units that `token` shows to be whole. True if the row then goes another way than `token`."""
        slots, new = self.parts[0].slots, grown[len(self.text) :]
        if cue := script.CUE.search(grown):  # it has begun a passage of its own
            if not grown[: cue.start()].strip():
                self.shunned.append(self.written[:1] or [token])
                return self._retype(self.opening)
            self.text, token = grown[: cue.start()], self.model.end
        over = token == self.model.end or (new.startswith("#") and _at_margin(self.text))
        over = over or len(self.written) > 3 * self.plan.lengths[slots.start : slots.stop].sum() + 64  # a loop
        if not over and self.begun and re.fullmatch(r"[\w ,]*", self.text[-3:] + new):  # no unit can have ended
            return False
        passage, (fewest, most) = parse(self.text if over else grown, whole=True), self._band()
        self.begun = len(passage.units)
        for at, unit in list(enumerate(passage.units if over else passage.units[:-1]))[self.kept :]:
            before = passage.lead + markdown(passage.units[:at])
            users = not at and self.plan.layout[slots.start].start
            self.tries.append(self.review(self.units, unit) if self.review and not users else Verdict(unit))
            if self.tries[-1].doubt and len(self.tries) <= self.redraws:
                return self._try_again(before, "" if at else self.opening)
            best = min(self.tries, key=lambda verdict: verdict.doubt)
            needless = best.repeats or best.sound is not None
            if best.doubt and at >= (fewest if self.plan.exact else 1 if needless else min(fewest, ENOUGH)):
                return self._close(before, _body(before))
            self._keep(best)
            text = before + best.unit.text + best.unit.after
            if self.kept >= most:
                return self._close(text, _body(text))
            if best.unit != unit:
                return self._retype(text)
        return over and self._close(self.text, _body(self.text))

    def _try_again(self, before: str, opening: str) -> bool:
        failed, verdict = list(self.written), self.tries[-1]
        self._retype(before + max(opening, verdict.unit.text[: verdict.sound or 0], key=len))
        if verdict.repeats or verdict.sound is not None:
            self.shunned.append(failed[: len(self.written) + (ALIKE if verdict.repeats else 1)])
        return True

    def _keep(self, verdict: Verdict) -> None:
        if verdict.doubt:
            self.doubts.append(f"{verdict.reason}: {verdict.unit.content}")
        for slot in self.parts[0].slots[self.kept : self.kept + 1]:
            self.contents[slot] = verdict.unit.content
            if self.watch:
                self.watch(self.plan.index, slot, verdict.unit.content)
        self.units.append(verdict.unit)
        self.kept, self.tries, self.shunned = self.kept + 1, [], []
        if self.growing:
            begun = self.parts[0], markdown(self.units[-self.kept :]).strip()
            self.growing(str(document_of(self.plan, [*self.finished, begun], None, ())))

    def _retype(self, text: str) -> bool:
        """Makes `text` the part's text. It withdraws the tokens that differ, and queues the new ones."""
        text, same = text.rstrip(" "), len(self.written)
        while not text.startswith(stays := self.model.decode(self.written[:same])):
            same -= 1
        self.withdraw(min(len(self.written) - same, len(self.tokens) - 1))
        self.forced += self.model.before_a_word(text[len(stays) :])
        self.written[same:], self.text, self.begun = self.forced, text, self.kept
        return True

    def _close(self, text: str, body: str) -> bool:
        self._retype(text.rstrip())
        self.finished.append((part := self.parts.popleft(), body))
        self._begin(part.gap)
        return True


def band(plan: Plan, part: Part, least: float = FEWEST) -> tuple[int, int]:
    """The fewest and the most units of a part."""
    count = len(part.slots)
    return (count, count) if plan.exact else (max(1, math.ceil(least * count)), int(MOST * count))


def document_of(
    plan: Plan, finished: Sequence[tuple[Part, str]], review: Review | None, doubts: Sequence[str]
) -> Document:
    """Joins the parts' Markdown, with the plan's prompt in place of what it stands for."""
    text = "".join(written + part.gap for part, written in finished if not part.prompted)
    if plan.covered and (start := plan.layout[plan.covered - 1].start):
        text = text.partition(start)[2]
        text = (plan.prompt or "") + (text.lstrip(" ") if (plan.prompt or "")[-1:].isspace() else text)
    elif plan.covered:
        text = str(starting_with(plan.prompt or "", "", plan.layout[plan.covered - 1].separator)) + text
    written = parse(text.rstrip(), label=plan.label, prompt=plan.prompt)
    return replace(written, checked=review.checked if review else (), doubts=tuple(doubts))


def markdown(units: Sequence[Unit]) -> str:
    return "".join(unit.text + unit.after for unit in units)


def _at_margin(text: str) -> bool:
    """Whether a heading could begin here."""
    return text[-1:] in ("", "\n") and not len(FENCE.findall(text)) % 2


def _body(text: str) -> str:
    """Markdown that can neither add a heading nor hide the next one in a code block."""
    if len(fences := FENCE.findall(text := text.strip())) % 2:
        text += "\n" + fences[-1]
    while (document := parse(text)).headings:
        text = "".join((unit.content if unit.kind == HEADING else unit.text) + unit.after for unit in document.units)
    return text.strip() or "…"
