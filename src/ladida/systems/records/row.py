"""Writing one record. A draft that fails begins again in its place in the running batch, on the header it has read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ladida.core.randomness import generator
from ladida.documents.units import Document, Unit
from ladida.engine.lora import LoraModel
from ladida.engine.sampling import Sampling
from ladida.fields.schema import Schema
from ladida.plans.plan import Plan
from ladida.systems.facts.boilerplate import Boilerplate
from ladida.systems.facts.review import Review, Verdict
from ladida.systems.facts.writer import DocumentRow, markdown
from ladida.systems.records import header
from ladida.systems.records.settings import RecordsSettings

CHECK, SUSPECT = "fields", "it gives another value than its row's"

Score = tuple[int, int, int]  # a draft's faults, its suspect values, and the facts that it leaves out


class FieldReview(Review):
    """Adds to another review: a sentence is redrawn if it fills an empty cell, or has a suspect value."""

    def __init__(self, other: Review, schema: Schema, plan: Plan) -> None:
        super().__init__(other.rules, other.reader, other.tolerance)
        self.schema, self.row = schema, plan.fields

    def __call__(self, before: Sequence[Unit], unit: Unit) -> Verdict:
        if (verdict := super().__call__(before, unit)).doubt:
            return verdict
        start = len(earlier := " ".join(markdown(before).split()) + " ")
        text = earlier + verdict.unit.text
        suspect, sound = self.schema.suspects(text, self.row, start)
        # Left to itself, a writer fills an empty cell in every try, if nearly all of the corpus's texts state it.
        if sound is not None:
            return Verdict(verdict.unit, 1.0, SUSPECT, sound=sound - start)
        return Verdict(verdict.unit, self.tolerance or 1.0, SUSPECT) if suspect else verdict


@dataclass(frozen=True)
class Aids:
    """What all the records of a model are written with."""

    schema: Schema
    settings: RecordsSettings
    review: Callable[[], Review | None]  # a new one, for one draft
    boilerplate: Mapping[str, Boilerplate] | None


class RecordRow(DocumentRow):
    """`record` is the plan of the whole row, and `plan` is what the writer reads for the current draft."""

    def __init__(self, model: LoraModel, record: Plan, sampling: Sampling, aids: Aids) -> None:
        self.model, self.record, self.sampling, self.aids = model, record, sampling, aids
        self.drafts: list[tuple[Score, Document]] = []
        self._start()
        if not self.parts:
            self.drafts.append(self._judged())

    def _start(self) -> None:
        record, aids, attempt = self.record, self.aids, len(self.drafts)
        seed = int(generator(record.seed or 0, "rewrite", attempt).integers(2**63)) if attempt else record.seed
        plan = replace(record, seed=seed, facts=header.lines(aids.schema, record.fields, record.facts))
        review = FieldReview(other, aids.schema, record) if (other := aids.review()) else None
        redraws, least = aids.settings.redraws, aids.settings.least_length
        super().__init__(self.model, plan, self.sampling, review, redraws, aids.boilerplate, least)

    def push(self, token: int) -> None:
        read = len(self.tokens)
        super().push(token)
        if self.parts:
            return
        self.drafts.append(self._judged())
        faults, *others = min(score for score, _ in self.drafts)
        if len(self.drafts) <= self.aids.settings.rewrites and (faults or (any(others) and len(self.drafts) == 1)):
            self._begin_again(read)

    def _begin_again(self, read: int) -> None:
        """The decoder has `read` tokens. A row that outgrew its context may have lost some of its header."""
        old = self.tokens
        self._start()
        pairs = list(zip(old, self.tokens, strict=False))
        kept = next((at for at, (was, now) in enumerate(pairs) if was != now), len(pairs))
        self.forced += self.tokens[kept:]
        del self.tokens[kept:]
        self.withdrawn = read - kept + 1

    def _judged(self) -> tuple[Score, Document]:
        draft, schema, plan = super().document(), self.aids.schema, self.record
        document = replace(draft, fields=plan.fields, columns=schema.shape, checked=(*draft.checked, CHECK))
        text, wordings = str(document), header.keys(schema)
        faults, suspects = schema.faults(document), schema.suspects(text, plan.fields)[0]
        unstated = sum(not wordings[key].places(text, plan.fields) for key in plan.facts if key in wordings)
        # People's texts have suspect values too, so one that outlasts its redraws is no doubt.
        others = (doubt for doubt in draft.doubts if not doubt.startswith(SUSPECT))
        return (len(faults), len(suspects), unstated), replace(document, doubts=(*faults, *others))

    def document(self) -> Document:
        """The best of its drafts, or the first of equals."""
        return min(self.drafts, key=lambda pair: pair[0])[1]
