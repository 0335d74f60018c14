"""Writing one plan through a server, a passage at a time.

The plan places the headings and any fixed text, and the server is asked only for what lies between. Of an answer, only
whole units that pass their review are kept. After one that fails, the server is asked again from that place.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from ladida.core.errors import LadidaError
from ladida.core.randomness import generator
from ladida.documents.markdown import parse
from ladida.documents.units import CODE, FIELD, HEADING, SENTENCE, Document, Unit
from ladida.engine.client import Answer, Client
from ladida.engine.sampling import Sampling
from ladida.plans.assembly import assemble
from ladida.plans.briefs import CLOSERS, STOPS
from ladida.plans.facts import SUBJECT
from ladida.plans.plan import Plan
from ladida.systems.facts import script
from ladida.systems.facts.review import Review, Verdict
from ladida.systems.facts.script import Part
from ladida.systems.facts.writer import FENCE, LONGEST_HEADING, band, document_of, markdown
from ladida.systems.remote import answers
from ladida.systems.remote.prompts import Gap, Prompts

TRIES = 4  # answers that give nothing, before a passage is given up. They must be in a row if its length is exact
AT_ONCE = 8  # units that an answer has room for, since all that follows a failed one is written in vain
SENTENCE_ROOM = 3  # times the usual length, for one that is asked for alone
REASONING = 4096  # further tokens for a model that has been seen to reason
_CUE = re.compile(r"^ *\[\d+ sentences?\b.*\n?", re.MULTILINE)

Turn = Callable[[], AbstractContextManager[object]]  # held for all that is not waiting. It raises to stop the writing


class Unwritten(LadidaError):
    """The server works, but gave nothing usable for this document."""


class Manuscript:
    """With no `review`, it keeps every whole unit but those that are echoes of its prompt.

    The slots of `starts` are written one at a time, each from those words.
    """

    def __init__(
        self,
        client: Client,
        prompts: Prompts,
        plan: Plan,
        sampling: Sampling,
        review: Review | None,
        redraws: int,
        starts: Mapping[int, str],
    ) -> None:
        self.client, self.prompts, self.plan, self.sampling = client, prompts, plan, sampling
        self.review, self.redraws, self.starts = review, redraws, starts
        self.rng, self.reasoning = generator(plan.seed or 0, "text", plan.index), 0
        self.finished: list[tuple[Part, str]] = []  # with its Markdown
        self.units: list[Unit] = []
        self.contents: dict[int, str] = {}  # of the open slots
        self.doubts: list[str] = []

    def write(self, turn: Turn) -> Document:
        plan = self.plan
        for part in script.parts_of(plan):
            slots = plan.layout[part.slots.start : part.slots.stop]
            if slots[0].text is not None:
                self.units += (units := assemble(slots, [slot.text or "" for slot in slots]))
            else:
                units = self._fill(part, turn)
            self.finished.append((part, markdown(units).strip()))
        return document_of(plan, self.finished, self.review, self.doubts)

    def _fill(self, part: Part, turn: Turn) -> tuple[Unit, ...]:
        count, first = len(part.slots), len(self.units)
        fewest, most = band(self.plan, part)
        if all(at in self.starts and not self.plan.layout[at].start for at in part.slots):
            self._follow(part, first, turn)
            if len(self.units) > first and not self.plan.exact:
                return tuple(self.units[first:])
        tries: list[Verdict] = []  # at the next unit
        barren, stretch, stalled, problem = 0, 1, False, ""
        while barren < TRIES and (kept := len(self.units) - first) < most:
            gap = self._gap(part, self.units[first:], stalled)
            answer = self._ask(gap, stretch * self._room(part, kept, most))
            offered, problem = self._units(gap, answer)
            with turn():
                failed = self._take(part, first, most, offered, tries)
            grown = len(self.units) - first
            ended = len(tries) > self.redraws if failed else grown >= count or not answer.cut
            if ended and grown and not (failed or self.plan.exact):
                fewest = 1  # a model that is pressed to go on after its own ending pads with repeats and contradictions
            if grown >= fewest and ended:
                break
            barren = 0 if grown > kept and self.plan.exact else barren + (grown == kept and not failed)
            stalled = not (offered or answer.cut) or (stalled and grown == kept)
            stretch *= 2 if answer.cut and not offered else 1
        if (kept := len(self.units) - first) < fewest and tries:
            with turn():
                self._keep(part, kept, min(tries, key=lambda verdict: verdict.doubt))
        if not (kept := len(self.units) - first):
            raise Unwritten(f"{TRIES} times over, the writer's answer {problem or 'only repeated the document'}")
        if kept < fewest and self.plan.exact:
            self.doubts.append(f"a passage has {kept} of its {count} units: {self.units[-1].content}")
        return tuple(self.units[first:])

    def _follow(self, part: Part, first: int, turn: Turn) -> None:
        """A sentence for each start. One that repeats, or that fails every time, is left out."""
        for at in part.slots:
            gap = self._gap(part, self.units[first:], stalled=False)
            room = int(SENTENCE_ROOM * self.plan.lengths[at]) + 32
            for _ in range(1 + self.redraws):
                if not (unit := self._sentence(gap, self.starts[at], room)):
                    break
                with turn():
                    verdict = self.review(self.units, unit) if self.review else Verdict(unit)
                    if verdict.repeats or any(unit.content == earlier.content for earlier in self.units):
                        break
                    if not verdict.doubt:
                        spaced = replace(verdict.unit, after=self.plan.layout[at].separator or " ")
                        self._keep(part, len(self.units) - first, Verdict(spaced))
                        break

    def _sentence(self, gap: Gap, start: str, room: int) -> Unit | None:
        """The server stops at a full stop, which it leaves out. After one that ends no sentence it is asked again."""
        text, lead = start, gap.script
        if not start and lead.endswith(script.BREAK):  # a line break would stop it at once
            lead = lead.rstrip()
        lead += "" if lead.endswith("\n") else " "
        for _ in range(TRIES):
            answer = self._ask(replace(gap, script=(lead + text).rstrip(" ")), room, [". ", "\n"])
            if answer.cut or answer.refused or answers.reasons(answer.text) or not answer.text.strip():
                return None
            if (text := (text + answer.text).strip()).endswith((":", ",", ";")):  # a line break stopped it
                return None
            if text.rstrip(CLOSERS)[-1:] not in STOPS:
                text += "."
                if len(parse(f"{text} Smith left.").units) == 1:  # as after an initial
                    continue
            units = _section(parse(_CUE.sub("", answers.passage(text, code=False))).units, gap)
            return units[0] if units and units[0].kind == SENTENCE and not answers.refuses(text) else None
        return None

    def _room(self, part: Part, kept: int, most: int) -> int:
        """The tokens that an answer may take. A chat model cannot go on mid-passage as well, so it has room for all."""
        if self.plan.layout[part.slots.start].kind == HEADING:
            return LONGEST_HEADING
        usual = float(self.plan.lengths[part.slots.start : part.slots.stop].mean())
        return int(1.25 * usual * min(most - kept, 4 * AT_ONCE if self.prompts.chat else AT_ONCE)) + 32

    def _gap(self, part: Part, kept: Sequence[Unit], stalled: bool) -> Gap:
        layout, at = self.plan.layout, min(part.slots.start + len(kept), part.slots[-1])
        section = next(found for found in script.sections_of(layout) if at in (*found.headings, *found.body))
        own, slot = markdown(kept), layout[at]
        start = "" if kept else f"{slot.mark} {slot.start}".strip()
        scripted = "".join(done.cue + text + done.gap for done, text in self.finished) + part.cue + own
        if stalled and kept:  # a model that has ended its passage would only end it again
            rest = script.Section(range(0), range(at, part.slots.stop), section.notes)
            scripted = scripted.rstrip() + script.BREAK + rest.cue
        after = layout[part.slots.stop : part.slots.stop + 1]
        return Gap(
            self.plan,
            "".join(text + done.gap for done, text in self.finished) + own,
            (scripted + ("#" * slot.depth if slot.kind == HEADING else start)).rstrip(" "),
            layout[at : part.slots.stop],
            next((unit.content for unit in reversed(self.units) if unit.kind == HEADING), ""),
            section.notes,
            start,
            "".join(slot.text or "" for slot in after if slot.kind != HEADING),
        )

    def _ask(self, gap: Gap, room: int, stops: Sequence[str] = ()) -> Answer:
        sampling, seed = self.sampling, int(self.rng.integers(2**31))
        style: dict[str, object] = {"temperature": sampling.temperature, "top_p": sampling.top_p, "seed": seed}
        style |= {"top_k": sampling.top_k} if sampling.top_k else {}  # which is not among OpenAI's own fields
        style |= {"max_tokens": room + self.reasoning, **({"stop": stops} if stops else {})}
        answer = self.client.answer(self.prompts.request(gap, room) | style)
        if answer.reasoned or answers.reasons(answer.text):
            self.reasoning = REASONING
        return answer

    def _units(self, gap: Gap, answer: Answer) -> tuple[list[Unit], str]:
        """The whole units of an answer, and what is wrong with it if there are none."""
        text, first = answers.without_reasoning(answer.text), gap.slots[0]
        if answer.refused or answers.refuses(text):
            return [], "was a refusal"
        problem = "was cut off" if answer.cut else "was empty"
        text = answers.passage(text, code=any(slot.kind == CODE for slot in gap.slots))
        if first.kind == HEADING:
            line, ended, _ = text.strip().partition("\n")
            title = line.strip('#*_": ')
            return [first.unit(title)] if title and (ended or not answer.cut) else [], problem
        if gap.start and not self.prompts.chat:
            text = gap.start + text if text.strip() else ""
        elif first.start and gap.start:
            _, begun, rest = text.partition(first.start)
            if not (begun or text.lstrip()[:1].islower()):
                return [], "did not go on from the prompt"
            text = gap.start + (rest if begun else " " + text.lstrip())
        units = list(parse(_CUE.sub("", text).strip(), whole=True).units)
        if units and (answer.cut or len(FENCE.findall(units[-1].text)) % 2 or _broken_off(units)):
            units.pop()
        return _section(units, gap), problem

    def _take(self, part: Part, first: int, most: int, offered: Sequence[Unit], tries: list[Verdict]) -> Verdict | None:
        """Keeps units until one fails, and returns its verdict. A repeat is merely left out."""
        said = {unit.content for unit in self.units if unit.kind == SENTENCE}
        for at, unit in enumerate(offered):
            if (kept := len(self.units) - first) >= most:
                break
            spared = unit.kind == HEADING or (not kept and self.plan.layout[part.slots.start].start)
            verdict = self.review(self.units, unit) if self.review and not spared else Verdict(unit)
            if verdict.repeats or (unit.content in said and not spared):
                continue
            tries.append(verdict)
            if verdict.doubt and (len(tries) <= self.redraws or self._may_end(part, kept)):
                return verdict
            best = min(tries, key=lambda tried: tried.doubt)
            self._keep(part, kept, replace(best, unit=replace(best.unit, after=_after(offered, at))))
            said.add(best.unit.content)
            tries.clear()
            if best is not verdict:  # what follows was written after another sentence
                return verdict
        return None

    def _may_end(self, part: Part, kept: int) -> bool:
        return not self.plan.exact and kept >= band(self.plan, part)[0]

    def _keep(self, part: Part, kept: int, verdict: Verdict) -> None:
        if verdict.doubt:
            self.doubts.append(f"{verdict.reason}: {verdict.unit.content}")
        self.units.append(verdict.unit)
        for slot in part.slots[kept : kept + 1]:
            self.contents[slot] = verdict.unit.content
            if self.sampling.watch:
                self.sampling.watch(self.plan.index, slot, verdict.unit.content)


def _after(units: Sequence[Unit], at: int) -> str:
    """The white space after a unit. An answer's last has none, but more may be written after it."""
    if units[at].after or at + 1 < len(units):
        return units[at].after
    return {SENTENCE: " ", CODE: script.BREAK}.get(units[at].kind, "\n")


def _broken_off(units: Sequence[Unit]) -> bool:
    """Whether the last sentence lacks the stop that the one before it has."""
    stops = [unit.text.rstrip(CLOSERS)[-1:] in STOPS for unit in units[-2:] if unit.kind == SENTENCE]
    return stops == [True, False]


def _section(units: Sequence[Unit], gap: Gap) -> list[Unit]:
    """One section's units. An answer may begin with the document so far, and may run on into another's plan."""
    fields, heading = any(slot.kind == FIELD for slot in gap.slots), gap.heading
    keys = tuple(f"{key}:" for key in ("label", SUBJECT, *gap.plan.facts) if not fields)
    named = [at for at, unit in enumerate(units) if unit.content.strip("*_: ").casefold() == heading.casefold()]
    body: list[Unit] = []
    for unit in units[named[-1] + 1 :] if named else units:
        if unit.kind != HEADING and not unit.text.startswith(keys):
            body.append(unit)
        elif body:
            break
    return body
