"""The two halves of every system. Code outside `systems/` and `papers/` knows a system through these alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import numpy as np

from ladida.core.errors import LadidaError
from ladida.documents.units import Document
from ladida.engine.sampling import Sampling
from ladida.fields.schema import Schema
from ladida.plans.plan import Plan, Request

Scores = list[list[np.ndarray]]  # the negative log-likelihood of each token, of each unit, of each document


class Planner(ABC):
    takes: ClassVar[tuple[str, ...]] = ()  # which of a request's prompt, outline, label, sentences and facts it follows
    schema: Schema | None = None  # of the records' fields, if it draws any. It then takes `where` too

    @abstractmethod
    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        """Each plan depends on its own request alone."""

    @abstractmethod
    def encode(self, documents: Sequence[Document]) -> list[Plan]:
        """The plans of existing documents."""

    def segment(self, document: Document) -> Document:
        """The document with a unit for each slot of its plan. A unit that is too long is cut into pieces."""
        return document

    def plan_from_prior(self, requests: Sequence[Request]) -> list[Plan] | None:
        """Plans drawn without the trained network, as a control. Its writer must then have `score_given`."""
        return None


class Writer(ABC):
    writes: ClassVar[bool] = True  # False for a preset that only plans

    @property
    def provenance(self) -> dict[str, str | None]:
        """What decides its text, beside the model's weights and settings. An output records it with those."""
        return {}

    @property
    def checks(self) -> bool:
        """Whether its documents say what was `checked`, and what `doubts` are left."""
        return False

    @abstractmethod
    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        """In the order of `plans`."""

    def stream(self, plans: Iterable[Plan], sampling: Sampling) -> Iterator[tuple[Plan, Document]] | None:
        """`write`, for a writer that needs no batches. A document that it gives up has no units, and a doubt."""
        return None

    @abstractmethod
    def score(self, documents: Sequence[Document]) -> Scores:
        """Given each document's own plan."""

    def score_given(self, documents: Sequence[Document], plans: Sequence[Plan], trust: float) -> Scores:
        """Given any plans that have the documents' layouts. At a `trust` of 0 their vectors are ignored."""
        raise LadidaError("This model can score a document only with its own plan. Use a default model.")

    def redraw(
        self, document: Document, targets: Sequence[int], strength: float, count: int, seed: int, sampling: Sampling
    ) -> list[list[str]]:
        """`count` alternatives, the best first, each with a new content for every one of the `targets`.

        `strength` runs from 0, the same idea reworded, to 1, a new one. A target with no content is a new unit.
        """
        raise LadidaError("This model cannot redraw a part of a document. Use a default model, or one of a --size.")
