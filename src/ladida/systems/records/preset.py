"""The `records` preset. A plan has a whole row as its `fields`, and as its `facts` what the text is to state of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ladida.checks import rules
from ladida.documents.units import Document
from ladida.engine.sampling import Sampling
from ladida.fields import columns
from ladida.fields.schema import Schema
from ladida.plans import labels
from ladida.plans.plan import Plan, Request
from ladida.systems.default.layouts import MOST_LAYOUTS, recurring_headings
from ladida.systems.facts import script, training
from ladida.systems.facts.decoding import decode
from ladida.systems.facts.preset import Facts
from ladida.systems.records import header
from ladida.systems.records.row import Aids, RecordRow
from ladida.systems.records.settings import RecordsSettings
from ladida.training.loop import Stage
from ladida.training.run import READING_SHARE, Run
from ladida.training.split import Split


class Records(Facts):
    """Its `symbols` hold the schema. It draws no notes, since they would not know the row."""

    Settings = RecordsSettings
    needs = ("backbone",)  # type: ignore[assignment]
    takes = ("prompt", "outline", "label", "sentences", "where")

    def __init__(self, settings: Any, revisions: Mapping[str, str], *arguments: Any) -> None:
        super().__init__(settings, {**revisions, "encoder": ""}, *arguments)  # which only the topics would load
        self.revisions, self.topics = dict(revisions), None  # type: ignore[assignment]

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

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        some, symbols = split.train[:MOST_LAYOUTS], self.symbols
        run.progress("fields", 0, "")
        self.schema = Schema.fit(_sources(split), self.settings.fields)
        for note in self.schema.notes():
            run.note(note)
        symbols["schema"], symbols["rules"] = self.schema.to_json(), rules.learn(some)
        symbols["headings"] = recurring_headings(split.train, split.groups)
        symbols["labels"] = labels.count([document.label for document in _sources(split)], {})
        self.layouts.fit(some, self.layouts.heading_vectors.numpy())
        train = run.sample("reading", split.train, READING_SHARE, lambda chunk: list(map(self._example, chunk)))
        symbols["unit_tokens"] = self._unit_tokens(some, train)
        symbols["phrases"] = self._phrases(split)
        train = labels.balanced(train, [document.label for document in split.train[: len(train)]])
        yield training.stage(self.model, train, list(map(self._example, split.valid)), self.settings, run.seed)

    @property
    def _keys(self) -> list[str]:
        return [header.ABOUT, *header.keys(self.schema)]

    def _facts(self, document: Document) -> dict[str, str]:
        """The header of an existing document."""
        return header.lines(self.schema, document.fields, self._stated(document))

    def _stated(self, document: Document) -> dict[str, str]:
        text = str(document)
        return header.facts(self.schema, [(s.wording, text[s.start : s.end]) for s in self.schema.statements(document)])

    def _example(self, document: Document) -> script.Example:
        """The header is given, so none of it is learnt."""
        example = super()._example(document)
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
            plans.append(replace(plan, label=label, fields=row, facts=header.facts(schema, stated)))
        return plans

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        def row(document: Document) -> dict[str, str]:
            return {name: document.fields[name] for name in self.schema.columns if name in document.fields}

        return [self._plan(self._layout(d), label=d.label, fields=row(d), facts=self._stated(d)) for d in documents]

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
