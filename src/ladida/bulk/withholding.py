"""Which of a run's documents are left out, and what the user is told of them."""

from collections import Counter
from collections.abc import Iterator

from ladida.bulk.guard import DRAFTS
from ladida.core.progress import Event, Report
from ladida.documents.units import Document
from ladida.fields.schema import Schema
from ladida.privacy import Finding

NAMED = 10  # documents of each kind that are named one by one


class Withholding:
    """`counts` has the documents that were `copied`, `wrong` about their fields, or `doubtful`."""

    def __init__(self, schema: Schema | None, strict: bool, report: Report) -> None:
        self.schema, self.strict, self.report, self.counts = schema, strict, report, Counter[str]()

    def give_up(self, finding: Finding) -> None:
        """The guard found a copy in every draft."""
        self._tell("copied", Event("warning", f"Gave up {finding.id} after {DRAFTS} drafts: {finding.reason}."))

    def withholds(self, name: str, document: Document) -> bool:
        if document.doubts and not document.units:
            self.report(Event("warning", f"Gave up {name}: {document.doubts[0]}."))
            return True
        # The guard may have changed the text since its writer checked it.
        if self.schema and (faults := self.schema.faults(document)):
            self._tell("wrong", Event("note", f"{name} is withheld: {faults[0]:.200}."))
            return True
        if document.doubts:
            first, *others = document.doubts
            state, more = "withheld" if self.strict else "doubtful", f" ({len(others)} more)" if others else ""
            self._tell("doubtful", Event("note", f"{name} is {state}{more}: {first:.200}"))
        return self.strict and bool(document.doubts)

    def totals(self, done: int) -> Iterator[str]:
        if (wrong := self.counts["wrong"]) > 1:
            yield f"{wrong:,} of {done:,} records were withheld, since no draft kept to their fields."
        if (doubtful := self.counts["doubtful"]) > 1:
            yield f"{doubtful:,} of {done:,} documents failed a check that no redraw mended."

    def _tell(self, kind: str, event: Event) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= NAMED:
            self.report(event)
