"""How far a run has come, and how long the rest will take."""

import time
from collections.abc import Collection

from ladida.core.progress import Event, Report


class Pace:
    """A batch of a large writer takes minutes. So its sentences count too, at the earlier batches' rate a document."""

    def __init__(self, report: Report, stage: str, earlier: int, wanted: int) -> None:
        self.report, self.stage, self.earlier, self.wanted = report, stage, earlier, wanted
        self.began, self.done, self.reached = time.monotonic(), 0, 0.0
        self.sentences, self.open = 0, set[tuple[int, int]]()  # of finished documents, and of the others
        if wanted - earlier > 1:
            self.finish(())

    def watch(self, index: int, slot: int, content: str) -> None:
        """A sentence that is written again counts once."""
        self.open.add((index, slot))
        under_way = len(self.open) * self.done / self.sentences if self.sentences else 0
        self._tell(f"{self.sentences + len(self.open):,} sentences", self.done + under_way)

    def finish(self, indices: Collection[int]) -> None:
        """Through a server, other documents are under way meanwhile."""
        ended = {place for place in self.open if place[0] in indices}
        self.done, self.sentences, self.open = self.done + len(indices), self.sentences + len(ended), self.open - ended
        if (count := self.earlier + self.done) < self.wanted:
            self._tell(f"{count:,} of {self.wanted:,}", self.done)

    def _tell(self, message: str, documents: float) -> None:
        own = self.wanted - self.earlier
        self.reached = reached = max(self.reached, min(documents, own - 1))
        seconds = (time.monotonic() - self.began) * (own - reached) / reached if reached else None
        self.report(Event("progress", message, self.stage, (self.earlier + reached) / self.wanted, seconds))
