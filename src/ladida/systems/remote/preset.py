"""A model of `facts`, or of any preset that extends it, with a server in place of its writer."""

import hashlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any, TypeVar

import numpy as np

from ladida.core.errors import LadidaError
from ladida.documents.units import Document
from ladida.engine.client import Client
from ladida.engine.remote import CHAT, COMPLETIONS
from ladida.engine.sampling import Sampling
from ladida.plans import facts
from ladida.plans.plan import Plan, Request
from ladida.systems.facts import redrawing
from ladida.systems.facts.preset import Facts
from ladida.systems.facts.review import Review
from ladida.systems.interfaces import Scores
from ladida.systems.preset import Preset
from ladida.systems.remote import examples, starts
from ladida.systems.remote.prompts import Prompts
from ladida.systems.remote.writer import Manuscript, Turn, Unwritten
from ladida.training.loop import Stage
from ladida.training.run import Run
from ladida.training.split import Split

AHEAD = 4  # documents that wait for each open request, so that neither a long one nor planning leaves the server idle
MOST_UNWRITTEN = 10  # in a row, after which the fault is taken to be the server's
EXAMPLES_SHARE = 0.4  # of the context

T = TypeVar("T")


class Remote(Preset):
    """`planner` plans, encodes and is saved as it would be alone."""

    def __init__(self, planner: Facts, client: Client) -> None:
        super().__init__(planner.settings, planner.revisions, planner.device, planner.symbols)
        vars(self).update({name: getattr(planner, name) for name in ("Settings", "needs", "takes", "modes")})
        self.planner, self.client, self.trained = planner, client, True
        # A tuned writer has learnt the script, and nothing of chat.
        self.api = client.writer.api or (COMPLETIONS if planner.writes else CHAT)
        self.lock = threading.Lock()  # the judge's tokenizer and a caller's watcher serve one thread at a time

    @classmethod
    def accepts(cls, kind: type[Preset]) -> bool:
        """Not records: a server's text would not be checked against its row."""
        return issubclass(kind, Facts) and "where" not in kind.takes

    @property
    def checks(self) -> bool:
        return self.planner.checks

    @property
    def provenance(self) -> dict[str, str | None]:
        writer = self.client.writer
        texts = {"writer_about": [writer.about] if writer.about else [], "writer_examples": writer.examples}
        digests = {name: _digest(map(str, given)) if given else None for name, given in texts.items()}
        return {"writer_model": self.client.name, "writer_api": self.api, **digests}

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        return self.planner.state_dict(*arguments, **options)

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        return self.planner.stages(split, run)

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        return self.planner.figures(valid)

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        return self.planner.plan(requests)

    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        return self.planner.encode(documents)

    def score(self, documents: Sequence[Document]) -> Scores:
        raise LadidaError("A remote writer gives no likelihoods. Load the model without it.")

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        documents = []
        for _, document in self.stream(plans, sampling):
            if not document.units:
                raise LadidaError(f"--writer: {document.doubts[0]}. Try another seed, or another model.")
            documents.append(document)
        return documents

    def stream(self, plans: Iterable[Plan], sampling: Sampling) -> Iterator[tuple[Plan, Document]]:
        unwritten = 0

        def write(plan: Plan, turn: Turn) -> Document:
            try:
                written = self._manuscript(plan, sampling, self.planner.review(), turn, whole=True).write(turn)
            except Unwritten as error:
                return Document((), doubts=(str(error),))
            return self.planner._with_unstated(written, plan)

        for plan, document in self._side_by_side(write, map(_checked, plans)):
            if (unwritten := 0 if document.units else unwritten + 1) >= MOST_UNWRITTEN:
                raise LadidaError(
                    f"--writer: {unwritten} documents in a row could not be written ({document.doubts[0]}). "
                    "Try the other --writer-api, or another model."
                )
            yield plan, document

    def redraw(
        self, document: Document, targets: Sequence[int], strength: float, count: int, seed: int, sampling: Sampling
    ) -> list[list[str]]:
        """A target for which the server gives nothing usable keeps its content."""
        layout, places = redrawing.around(document, targets, strength)
        wanted = set(targets)
        rest = tuple(unit for at, unit in enumerate(document.units) if at not in wanted and unit.content)
        known = self.encode([replace(document, units=rest)])[0].facts if rest else {}
        label = document.label if document.label in self.symbols["labels"] else None
        lengths = np.full(len(layout), max(self.symbols["unit_tokens"].values()), np.float32)
        plan = Plan("facts", layout, lengths=lengths, label=label, seed=seed, facts=known, exact=True)
        old = [document.units[at].content for at in targets]

        def write(plan: Plan, turn: Turn) -> list[str]:
            manuscript = self._manuscript(plan, sampling, Review(None, None, 1), turn)
            try:
                manuscript.write(turn)
            except Unwritten:
                return old
            return [manuscript.contents.get(at, content) for at, content in zip(places, old, strict=True)]

        written = [new for _, new in self._side_by_side(write, (replace(plan, index=at) for at in range(count)))]
        return sorted(written, key=lambda new: new == old)

    @cached_property
    def _starts(self) -> starts.Starts:
        some = self.client.writer.examples[: starts.MOST_EXAMPLES]
        return starts.Starts(list(zip(self.encode(some), some, strict=True)))

    def _manuscript(
        self, plan: Plan, sampling: Sampling, review: Review | None, turn: Turn, whole: bool = False
    ) -> Manuscript:
        """Of a `whole` document, or of an excerpt."""
        writer, context = self.client.writer, self.settings.context_tokens
        room = int(EXAMPLES_SHARE * context)
        led = whole and writer.examples and self.api != CHAT and not self.planner.writes and facts.SUBJECT in plan.facts
        with turn():
            guide = self._starts.guide(plan) if led else None
        shown = examples.chosen(writer.examples, plan, room, guide.document if guide else None)
        with turn():
            planned = list(zip(self.encode(shown), shown, strict=True))
        prompts = Prompts(self.api == CHAT, context, writer.about, planned, self.symbols.get("usual", {}))
        lent = starts.lent(guide, plan) if guide else {}
        return Manuscript(self.client, prompts, plan, sampling, review, self.settings.redraws, lent)

    def _side_by_side(self, work: Callable[[Plan, Turn], T], plans: Iterable[Plan]) -> Iterator[tuple[Plan, T]]:
        """In order. Once it is left, no thread computes again, and none that waits for the server holds the exit up."""
        parallel, left = self.client.writer.parallel, threading.Event()

        @contextmanager
        def turn() -> Iterator[None]:
            with self.lock:
                if left.is_set():
                    raise LadidaError("The writing was stopped.")
                yield

        waiting: deque[tuple[Plan, AsyncResult[T]]] = deque()
        with ThreadPool(parallel) as pool:  # of daemon threads, unlike an executor's
            try:
                for plan in plans:
                    waiting.append((plan, pool.apply_async(work, (plan, turn))))
                    while waiting and (len(waiting) > (1 + AHEAD) * parallel or waiting[0][1].ready()):
                        plan, result = waiting.popleft()
                        yield plan, result.get()
                for plan, result in waiting:
                    yield plan, result.get()
            finally:
                left.set()
                with self.lock:
                    waiting.clear()


def _checked(plan: Plan) -> Plan:
    if plan.kind != "facts" or not plan.layout or plan.lengths.shape != (len(plan.layout),):
        raise LadidaError("The plan is not one of facts. Make it with this model's plan() or encode().")
    return replace(plan, facts=facts.checked(plan.facts))


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]
