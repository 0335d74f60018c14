"""Blocking work off the event loop, in a queue of bounded length, stopped when its client hangs up."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from starlette.requests import Request

from ladida.web.guard import Refusal

T = TypeVar("T")
Check = Callable[[], None]  # raises once the work is no longer wanted


class Lane:
    """Used from the event loop only. `room` counts the jobs that are running as well as those that wait."""

    def __init__(self, threads: int, room: int) -> None:
        self.pool, self.room = ThreadPoolExecutor(threads), threading.Semaphore(room)

    def start(self, work: Callable[[Check], T]) -> "Job[T]":
        if not self.room.acquire(blocking=False):
            raise Refusal(503, "The server is busy. Try again in a moment.")
        return Job(self, work)

    async def run(self, request: Request, work: Callable[[Check], T]) -> T:
        await request.body()  # after this, the only message left to come is the client's hanging up
        job, gone = self.start(work), asyncio.ensure_future(request.receive())
        try:
            either: list[asyncio.Future[Any]] = [job.result, gone]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not job.result.done():
                raise _cancelled()
            return job.result.result()
        finally:
            gone.cancel()
            job.cancel()


class Job(Generic[T]):
    def __init__(self, lane: Lane, work: Callable[[Check], T]) -> None:
        self._unwanted = threading.Event()
        running = lane.pool.submit(work, self._check)
        running.add_done_callback(lambda _: lane.room.release())
        self.result = asyncio.wrap_future(running)

    def cancel(self) -> None:
        """A job that waits leaves the queue. One that runs stops at its next check."""
        self._unwanted.set()
        self.result.cancel()

    def _check(self) -> None:
        if self._unwanted.is_set():
            raise _cancelled()


def _cancelled() -> Refusal:
    return Refusal(499, "The request was cancelled.")
