"""The `facts` preset: a label, facts and a layout are planned in words, and a model with LoRA writes them out."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch

from ladida.checks import rules
from ladida.checks.proofreader import Proofreader
from ladida.core.errors import LadidaError
from ladida.core.randomness import generator
from ladida.documents.units import HEADING, Document
from ladida.engine.decoding import Decoder
from ladida.engine.lora import LoraModel
from ladida.engine.sampling import Sampling
from ladida.plans import briefs, facts, labels, notes
from ladida.plans.plan import Layout, Plan, Request, layout_of, open_slots
from ladida.systems.default.layouts import MOST_LAYOUTS, Layouts, recurring_headings
from ladida.systems.facts import planner, redrawing, script, training
from ladida.systems.facts.boilerplate import Boilerplate
from ladida.systems.facts.contrast import Amateur, ContrastiveDecoder
from ladida.systems.facts.decoding import TokenRow, decode, decoder_of
from ladida.systems.facts.review import Review
from ladida.systems.facts.settings import NO_AMATEUR, FactsSettings, for_length, sized
from ladida.systems.facts.writer import DocumentRow
from ladida.systems.interfaces import Scores
from ladida.systems.preset import Preset, excerpts, perplexity, refuse_empty
from ladida.training.loop import Stage
from ladida.training.run import READING_SHARE, Run
from ladida.training.split import Split

WITHOUT_FACTS = 0.1  # of the training documents, so that a plan's facts can be deleted
WITH_NAMES, OTHER_WAY = 0.5, 0.25  # the second have notes if plans are to have none, and the reverse
UNIQUE = 0.75  # of the subjects must differ, or they are common names, which need no inventing
FIGURE_UNITS, MOST_PHRASED = 16, 400_000  # the second in tokens
MOST_DOCUMENTS = 5000  # that a CPU prepares for the writer, which takes hours to read so many


class Facts(Preset):
    """Its `symbols` hold the facts' keys, the layouts' words, the notes' clusters, the boilerplate and mean lengths."""

    Settings, Row = FactsSettings, DocumentRow
    needs: ClassVar[tuple[str, ...]] = ("backbone",)
    takes = ("prompt", "outline", "label", "sentences", "facts")
    cluster_words = 16

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = self.settings
        sizes = settings.context_tokens, settings.lora_rank, settings.tuned_share
        self.model = LoraModel(self.pretrained("backbone"), self.device, settings.precision, *sizes)
        self.lora, self.layouts = self.model.lora, Layouts(self.symbols)
        self.amateur = Amateur(settings.amateur, self.model, settings.precision)
        self.reader = Proofreader(self.device)

    @property
    def checks(self) -> bool:
        return bool(self.settings.redraws)

    @classmethod
    def before_download(cls, settings: Any, chosen: Collection[str], run: Run, device: torch.device) -> Any:
        return sized(settings, chosen, run, device)

    @classmethod
    def prepare(
        cls, settings: Any, chosen: Collection[str], split: Split, run: Run, device: torch.device
    ) -> tuple[Any, dict[str, Any]]:
        return for_length(settings, chosen, split.train[:MOST_LAYOUTS]), {}

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        self._fit_planner(split, run)
        luck, taken = generator(run.seed, "what is shown"), split.train
        taken = taken[:MOST_DOCUMENTS] if self.device.type == "cpu" else taken
        train = run.sample("reading", taken, READING_SHARE, lambda some: [self._lesson(d, luck) for d in some])
        self.symbols["unit_tokens"] = self._unit_tokens(taken[:MOST_LAYOUTS], train)
        self.symbols["phrases"] = self._phrases(split)
        train = labels.balanced(train, [document.label for document in taken[: len(train)]])
        yield training.stage(self.model, train, list(map(self._example, split.valid)), self.settings, run.seed)

    def _fit_planner(self, split: Split, run: Run) -> None:
        """It is all counted, and needs no training."""
        some, symbols = split.train[:MOST_LAYOUTS], self.symbols
        symbols["rules"], symbols["headings"] = rules.learn(some), recurring_headings(split.train, split.groups)
        self._fit_facts(split, run)
        self.layouts.fit(some, np.zeros((0, 0), np.float32))
        distinct = dict(zip(split.groups, some, strict=False)).values()
        sources = [(d, self._layout(d), self._traits(self._facts(d), d.fields)) for d in distinct]
        found = notes.learn(sources, self.cluster_words)
        symbols["clusters"], self.clusters = list(map(asdict, found)), notes.Clusters(found)

    def _fit_facts(self, split: Split, run: Run) -> None:
        some, symbols = split.train[:MOST_LAYOUTS], self.symbols
        symbols |= facts.learn(some)
        subjects = [subject for document in some if (subject := self._facts(document).get(facts.SUBJECT))]
        symbols["has_names"] = 2 * len(subjects) > len(some)
        symbols["unique_subjects"] = len(set(subjects)) > UNIQUE * len(subjects)
        symbols["labels"] = labels.count([document.label for document in split.train], symbols.get("labels", {}))
        run.note(f"The facts that these documents repeat: {', '.join(self._keys) or 'none'}.")

    def _lesson(self, document: Document, luck: np.random.Generator) -> script.Example:
        """Each part of the plan is sometimes left out, so that a plan can do without it."""
        for_facts, for_notes, for_names = luck.random(3)
        shown = {k: v for k, v in self._facts(document).items() if k != facts.NAMES or for_names < WITH_NAMES}
        layout = self._layout(document, noted=self.settings.draw_notes != (for_notes < OTHER_WAY))
        return script.example(self.model, document, layout, None if for_facts < WITHOUT_FACTS else shown)

    def _phrases(self, split: Split) -> dict[str, list[list[Any]]]:
        """The boilerplate under each fixed heading, and under all the others together. Duplicates count once."""
        texts, room = defaultdict(list), MOST_PHRASED
        for document in dict(zip(split.groups, split.train, strict=True)).values():
            example = self._example(document)
            places = np.array([*script.under(self._layout(document)), "#"])[example.owners]
            for place in sorted(set(places.tolist()) - {"#"}):
                texts[place].append(example.tokens[places == place].tolist())
            if (room := room - len(example.tokens)) < 0:
                break
        return {place: table for place, some in texts.items() if (table := Boilerplate(self.model).learn(some))}

    @cached_property
    def boilerplate(self) -> dict[str, Boilerplate]:
        return {place: Boilerplate(self.model, table) for place, table in self.symbols.get("phrases", {}).items()}

    @property
    def _keys(self) -> list[str]:
        keys = self.symbols["keys"]
        return [facts.SUBJECT, *keys, facts.NAMES] if self.symbols["has_names"] else keys

    def _facts(self, document: Document) -> dict[str, str]:
        return facts.extract(document, self.symbols["keys"], self.symbols["boilerplate"])

    @cached_property
    def clusters(self) -> notes.Clusters:
        return notes.Clusters([notes.Cluster(**stored) for stored in self.symbols["clusters"]])

    def _traits(self, known: Mapping[str, str], fields: Mapping[str, str]) -> list[str]:
        """What a plan's notes go with: here, which of the corpus's kinds of name its facts have."""
        named = [key for key in self.symbols["keys"] if known.get(key, "").casefold().endswith(f" {key}")]
        return [f"names: {', '.join(named)}"]

    def _noted(self, plan: Plan) -> Plan:
        if not self.settings.draw_notes:
            return plan
        luck, traits = generator(plan.seed or 0, "notes", plan.index), self._traits(plan.facts, plan.fields)
        return replace(plan, layout=self.clusters.drawn(plan.layout, plan.label, traits, luck))

    def _layout(self, document: Document, noted: bool = False) -> Layout:
        refuse_empty([document])
        layout = layout_of(document, self.layouts.headings)
        return self.clusters.of(document, layout) if noted else layout

    def _example(self, document: Document) -> script.Example:
        return script.example(self.model, document, self._layout(document), self._facts(document))

    def _unit_tokens(self, documents: Sequence[Document], examples: Sequence[script.Example]) -> dict[str, float]:
        sizes = defaultdict(list)
        for document, example in zip(documents, examples, strict=False):
            counts = np.bincount(example.owners[example.owners >= 0], minlength=len(document.units))
            for under, count in zip(script.under(self._layout(document)), counts, strict=True):
                sizes[under].append(count)
        return {under: round(float(np.mean(counts)), 1) for under, counts in sizes.items()}

    def _plan(self, layout: Layout, **fields: Any) -> Plan:
        usual = self.symbols["unit_tokens"]
        lengths = [usual.get(under, max(usual.values())) for under in script.under(layout)]
        return Plan("facts", layout, lengths=np.array(lengths, np.float32), **fields)

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        settings = self.settings
        requests = [replace(request, label=labels.choose(request, self.symbols["labels"])) for request in requests]
        plans = [self._arranged(request) for request in requests]
        free = [at for at, plan in enumerate(plans) if may_draw_facts(plan)]
        if settings.draw_facts and self._keys:
            invent = settings.invent_subject and self.symbols["unique_subjects"]
            hot, asked = self.sampling(settings.facts_temperature), [requests[at] for at in free]
            drawn = planner.draw(self.model, asked, self._keys, invent, hot, settings.memory_mb)
            for at, own in zip(free, drawn, strict=True):
                plans[at] = replace(plans[at], facts=own)
        return list(map(self._noted, plans))

    def _arranged(self, request: Request) -> Plan:
        """The writer has never seen a fact under an unfamiliar key stated, so the first open slot has it as a hint."""
        drawn = self.layouts.draw(request.seed, request.index, request.label, request.sentences)
        layout, covered = briefs.arrange(request, drawn)
        given, slots = dict(request.facts or {}), list(layout)
        hints = [f"{key} {value}" for key, value in given.items() if key not in self._keys]
        for at in [at for at in open_slots(layout) if layout[at].kind != HEADING][:1]:
            slots[at] = replace(slots[at], hint=", ".join(filter(None, [slots[at].hint, *hints])))
        origin = {name: getattr(request, name) for name in ("prompt", "label", "seed", "index")}
        return self._plan(tuple(slots), covered=covered, facts=given, exact=request.sentences is not None, **origin)

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        noted = self.settings.draw_notes
        return [self._plan(self._layout(d, noted), label=d.label, facts=self._facts(d)) for d in documents]

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        settings = self.settings
        aids = settings.redraws, self.boilerplate if settings.boilerplate else None, settings.least_length
        rows = [self.Row(self.model, plan, sampling, self.review(), *aids) for plan in self._writable(plans)]
        decode(self.decoder(), rows, sampling, settings.memory_mb)
        return [self._with_unstated(row.document(), row.plan) for row in rows]

    def decoder(self) -> Decoder[TokenRow]:
        if self.settings.contrast and self.settings.amateur != NO_AMATEUR:
            return ContrastiveDecoder(self.model, self.amateur.model, self.settings.contrast)
        return decoder_of(self.model, self.model.compiles)

    def review(self) -> Review | None:
        """A new one, for one document."""
        settings, reader = self.settings, self.reader if self.settings.check else None
        return Review(self.symbols["rules"], reader, settings.tolerance) if settings.redraws else None

    def _writable(self, plans: Sequence[Plan]) -> list[Plan]:
        if any(plan.kind != "facts" or plan.lengths.shape != (len(plan.layout),) for plan in plans):
            raise LadidaError("The plan is not one of facts. Make it with this model's plan() or encode().")
        plans = [replace(plan, facts=facts.checked(plan.facts)) for plan in plans]
        room = self.model.context // 4 + planner.MOST_TOKENS
        if any(len(tokens) >= room for tokens in self.model.tokenize([script.header(p.label, p.facts) for p in plans])):
            raise LadidaError(f"The facts take over {room:,} tokens. Give fewer, or raise the setting context_tokens.")
        return plans

    def _with_unstated(self, document: Document, plan: Plan) -> Document:
        """A document may leave out a drawn figure, but not its subject or a fact that the user added."""
        optional = {*self._keys, facts.NAMES} - {facts.SUBJECT}
        needed = {key: value for key, value in plan.facts.items() if key not in optional}
        if not (needed and document.checked):
            return document
        text = str(document).casefold()
        missing = [f"it never states its {key}: {v}" for key, v in needed.items() if v.casefold() not in text]
        return replace(document, checked=(*document.checked, "facts"), doubts=(*document.doubts, *missing))

    def redraw(
        self, document: Document, targets: Sequence[int], strength: float, count: int, seed: int, sampling: Sampling
    ) -> list[list[str]]:
        layout, places = redrawing.around(document, targets, strength)
        wanted = set(targets)
        rest = replace(document, units=tuple(unit for at, unit in enumerate(document.units) if at not in wanted))
        label = document.label if document.label in self.symbols["labels"] else None
        plan = self._plan(layout, label=label, seed=seed, facts=self._facts(rest), exact=True)
        return redrawing.alternatives(self.model, plan, places, count, sampling, self.settings.memory_mb)

    def score(self, documents: Sequence[Document]) -> Scores:
        """The facts are given, and not scored."""
        scores = []
        for document in documents:
            windows = self._example(document).windows(self.model.context)
            owners = np.concatenate([window.owners[window.learnt] for window in windows])
            losses = np.concatenate(training.score(self.model, windows))
            scores.append(np.split(losses, owners.searchsorted(range(len(document.units))))[1:])
        return scores

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        return {"perplexity with its own facts": perplexity(self.score(excerpts(valid, FIGURE_UNITS)))}


def may_draw_facts(plan: Plan) -> bool:
    """Not beside the user's own sentences, which drawn facts would not know, and would contradict."""
    return not (plan.prompt or any(slot.kind != HEADING and slot.text for slot in plan.layout))
