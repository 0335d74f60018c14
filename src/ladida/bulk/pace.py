"""How far a run has come, and how long the rest will take."""

import time

from ladida.core.progress import Event, Report


class Pace:
    """A batch of a large writer takes minutes. So its sentences count too, at the earlier batches' rate a document."""

    def __init__(self, report: Report, stage: str, earlier: int, wanted: int) -> None:
        self.report, self.stage, self.earlier, self.wanted = report, stage, earlier, wanted
        self.began, self.done, self.reached = time.monotonic(), 0, 0.0
        self.sentences, self.of_batch = 0, set[tuple[int, int]]()
        if wanted - earlier > 1:
            self.finish(0)

    def watch(self, index: int, slot: int, content: str) -> None:
        """A sentence that is written again counts once."""
        self.of_batch.add((index, slot))
        under_way = len(self.of_batch) * self.done / self.sentences if self.sentences else 0
        self._tell(f"{self.sentences + len(self.of_batch):,} sentences", self.done + under_way)

    def finish(self, documents: int) -> None:
        self.done += documents
        self.sentences, self.of_batch = self.sentences + len(self.of_batch), set()
        if (count := self.earlier + self.done) < self.wanted:
            self._tell(f"{count:,} of {self.wanted:,}", self.done)

    def _tell(self, message: str, documents: float) -> None:
        own = self.wanted - self.earlier
        self.reached = reached = max(self.reached, min(documents, own - 1))
        seconds = (time.monotonic() - self.began) * (own - reached) / reached if reached else None
        self.report(Event("progress", message, self.stage, (self.earlier + reached) / self.wanted, seconds))
