"""Documents on standard output, and progress, notes and warnings on standard error."""

import shutil
import sys
import time

from ladida.core.progress import Event

CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """`text` on one line, without the control characters by which a document could drive a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def say(message: str) -> None:
    sys.stderr.write(CLEAR_LINE * sys.stderr.isatty() + printable(message) + "\n")


class Progress:
    """A `Report` that keeps one live line on a terminal, and writes a line now and then to a log."""

    def __init__(self) -> None:
        self.live = sys.stderr.isatty()
        self.stage, self.shown = "", 0.0
        self.paused, self.held = False, list[Event]()  # while a document is in the middle of a line

    def __call__(self, event: Event) -> None:
        if self.paused:
            self.held += [event] * (event.kind != "progress")
            return
        if event.kind != "progress":
            say(f"warning: {event.message}" if event.kind == "warning" else event.message)
            return
        now = time.monotonic()
        if event.stage == self.stage and now - self.shown < (0.2 if self.live else 20):
            return
        self.stage, self.shown = event.stage, now
        parts = [f"{event.stage} {event.done:.0%}", event.message]
        if event.seconds_left is not None:
            parts.append("{}:{:02} left".format(*divmod(max(0, round(event.seconds_left)), 60)))
        line = printable(" | ".join(filter(None, parts)))
        sys.stderr.write(CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1] if self.live else line + "\n")
        sys.stderr.flush()

    def clear(self) -> None:
        """Removes the live line, before results are printed."""
        sys.stderr.write(CLEAR_LINE * (self.live and not self.paused))
        sys.stderr.flush()

    def resume(self) -> None:
        self.paused = False
        while self.held:
            self(self.held.pop(0))

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.paused:
            show("\n")
        self.resume()
        self.clear()


def show(text: str) -> None:
    """A document on standard output. Only a terminal is spared its control characters."""
    sys.stdout.write("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text)
    sys.stdout.flush()


class Growing:
    """Shows a document as it is written, in place of the live line."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.shown = progress, ""

    def __call__(self, text: str) -> None:
        if text.startswith(self.shown):
            self.progress.clear()
            show(text.rstrip()[len(self.shown) :])
            self.shown, self.progress.paused = text.rstrip(), True

    def finish(self, text: str) -> None:
        if not text.startswith(self.shown):
            show("\n\n")
            say("The writer changed its earlier text. This is the whole document:")
            self.shown = ""
        show(text[len(self.shown) :])
        self.shown = ""
        self.progress.resume()
