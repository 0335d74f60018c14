"""The `records` preset. A plan has a whole row as its `fields`, and as its `facts` what the text is to state of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ladida.documents.units import Document
from ladida.engine.sampling import Sampling
from ladida.fields import columns
from ladida.fields.schema import Schema
from ladida.plans import labels
from ladida.plans.plan import Plan, Request
from ladida.systems.facts import script
from ladida.systems.facts.decoding import decode
from ladida.systems.facts.preset import OTHER_WAY, Facts
from ladida.systems.records import header
from ladida.systems.records.row import Aids, RecordRow
from ladida.systems.records.settings import RecordsSettings
from ladida.training.run import Run
from ladida.training.split import Split


class Records(Facts):
    """Its `symbols` hold the schema."""

    Settings = RecordsSettings
    takes = ("prompt", "outline", "label", "sentences", "where")

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        return Schema.from_json(self.symbols["schema"])

    @property
    def checks(self) -> bool:
        return True

    @classmethod
    def refuse_unfit(cls, settings: Any, split: Split) -> None:
        shape = columns.shape_of(documents := _sources(split))
        columns.choose(settings.fields, shape, columns.rows_of(documents, shape))

    def _fit_facts(self, split: Split, run: Run) -> None:
        run.progress("fields", 0, "")
        self.schema = Schema.fit(_sources(split), self.settings.fields)
        for note in self.schema.notes():
            run.note(note)
        self.symbols["schema"] = self.schema.to_json()
        self.symbols["labels"] = labels.count([document.label for document in _sources(split)], {})

    @property
    def _keys(self) -> list[str]:
        return [header.ABOUT, *header.keys(self.schema)]

    def _facts(self, document: Document) -> dict[str, str]:
        """The header of an existing document."""
        return header.lines(self.schema, document.fields, self._stated(document))

    def _stated(self, document: Document) -> dict[str, str]:
        text = str(document)
        return header.facts(self.schema, [(s.wording, text[s.start : s.end]) for s in self.schema.statements(document)])

    def _traits(self, known: Mapping[str, str], fields: Mapping[str, str]) -> list[str]:
        return self.schema.traits(fields)

    def _lesson(self, document: Document, luck: np.random.Generator) -> script.Example:
        return self._example(document, noted=self.settings.draw_notes != (luck.random() < OTHER_WAY))

    def _example(self, document: Document, noted: bool = False) -> script.Example:
        """The header is given, so none of it is learnt."""
        example = script.example(self.model, document, self._layout(document, noted), self._facts(document))
        return replace(example, learnt=example.learnt & (example.owners >= 0))

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        schema, plans = self.schema, []
        for request in requests:
            fixed, labelled = dict(request.where or {}), schema.shape.label
            if labelled and request.label is not None:
                fixed[labelled] = request.label
            row, stated = schema.draw(request.seed, request.index, fixed)
            label = (row[labelled] or None) if labelled else None
            plan = self._arranged(replace(request, label=label if label in self.symbols["labels"] else None))
            plans.append(self._noted(replace(plan, label=label, fields=row, facts=header.facts(schema, stated))))
        return plans

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        def plan(document: Document) -> Plan:
            row = {name: document.fields[name] for name in self.schema.columns if name in document.fields}
            layout = self._layout(document, self.settings.draw_notes)
            return self._plan(layout, label=document.label, fields=row, facts=self._stated(document))

        return list(map(plan, documents))

    @property
    def aids(self) -> Aids:
        boilerplate = self.boilerplate if self.settings.boilerplate else None
        return Aids(self.schema, self.settings, self.review, boilerplate)

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        aids = self.aids
        rows = [RecordRow(self.model, self._completed(plan), sampling, aids) for plan in self._writable(plans)]
        self._writable([row.plan for row in rows])  # whose facts are now whole headers
        decode(self.decoder(), rows, sampling, self.settings.memory_mb)
        return [self._with_unstated(row.document(), row.plan) for row in rows]

    def _completed(self, plan: Plan) -> Plan:
        """A plan may have been edited. Its label is its label's field, and any field that it lacks is drawn."""
        row, labelled = dict(plan.fields), self.schema.shape.label
        if labelled and plan.label is not None:
            row.setdefault(labelled, plan.label)
        if not row.keys() >= self.schema.columns.keys():
            row, _ = self.schema.draw(plan.seed or 0, plan.index, row)
        label = (row[labelled] or None) if labelled else plan.label
        return replace(plan, label=label, fields=row, facts=header.current(self.schema, row, plan.facts))

    def redraw(
        self, document: Document, targets: Sequence[int], strength: float, count: int, seed: int, sampling: Sampling
    ) -> list[list[str]]:
        """Those that keep to the document's fields come first."""

        def faults(contents: Sequence[str]) -> int:
            units = list(document.units)
            for at, content in zip(targets, contents, strict=True):
                units[at] = units[at].reworded(content)
            return len(self.schema.faults(replace(document, units=tuple(units))))

        return sorted(super().redraw(document, targets, strength, count, seed, sampling), key=faults)


def _sources(split: Split) -> list[Document]:
    """With those that were held out of the source, whose identifiers and rare categories count too."""
    return [*split.train, *(d for d, at in zip(split.valid, split.held_out, strict=True) if at < split.read)]
