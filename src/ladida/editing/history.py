"""A text, its pins and its changes, as one value with a stored form. A step holds only what it changed."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any, NamedTuple

from ladida.editing.patches import Patch, Patches, Span, apply, inverse, moved, rebased

FORMAT = 1


class Step(NamedTuple):
    patches: Patches
    lasting: bool = False  # made or built on in another program, so undo passes over it


class Newer(ValueError):
    """The stored form is of a later version."""


@dataclass(frozen=True)
class History:
    text: str
    pins: tuple[Span, ...] = ()
    done: tuple[Step, ...] = ()
    undone: tuple[Patches, ...] = ()  # the last is the next to redo
    offers: tuple[Patches, ...] = ()  # alternatives that wait for a choice

    def changed(self, patches: Patches) -> "History":
        return self._patched(patches, [*self.done, Step(patches)], ())

    def redone(self) -> "History":
        return self._patched(self.undone[-1], [*self.done, Step(self.undone[-1])], self.undone[:-1])

    def followed(self, patches: Patches, pins: Iterable[Span]) -> "History":
        """After an edit in another program."""
        return replace(self._patched(patches, [*self.done, Step(patches, True)], ()), pins=tuple(pins))

    def reverted(self) -> tuple["History", Patches]:
        """Takes back the last step that is not lasting, and leaves the lasting ones after it in force.

        If one of those changed the same text, the step becomes lasting too, and there are no patches.
        """
        last = max(at for at, step in enumerate(self.done) if not step.lasting)
        earlier, step, later = self.done[:last], self.done[last], self.done[last + 1 :]
        back, carried = inverse(step.patches), []
        for outside, _ in later:
            ahead, behind = rebased(back, outside), rebased(outside, back)
            if ahead is None or behind is None:
                return replace(self, done=_trimmed([*earlier, Step(step.patches, True), *later])), ()
            back = ahead
            carried.append(Step(behind, True))
        return self._patched(back, [*earlier, *carried], (*self.undone, inverse(back))), back

    def _patched(self, patches: Patches, done: Sequence[Step], undone: tuple[Patches, ...]) -> "History":
        return History(
            apply(patches, self.text), tuple(filter(None, moved(self.pins, patches))), _trimmed(done), undone
        )

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)}, ensure_ascii=False, separators=(",", ":")) + "\n"

    @classmethod
    def loads(cls, stored: str) -> "History":
        """Raises `ValueError` for anything but a history."""
        try:
            fields = json.loads(stored)
            if fields["format"] > FORMAT:
                raise Newer
            return cls(
                _typed(fields["text"], str),
                tuple((_typed(start, int), _typed(end, int)) for start, end in fields["pins"]),
                _trimmed([Step(_patches(patches), _typed(lasting, bool)) for patches, lasting in fields["done"]]),
                tuple(map(_patches, fields["undone"])),
                tuple(map(_patches, fields["offers"])),
            )
        except (KeyError, TypeError, RecursionError) as error:
            raise ValueError("it is not a history") from error


def _trimmed(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Lasting steps matter only to the steps before them."""
    return tuple(dropwhile(lambda step: step.lasting, steps))


def _patches(rows: Iterable[Any]) -> Patches:
    return tuple(Patch(_typed(at, int), _typed(old, str), _typed(new, str)) for at, old, new in rows)


def _typed(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value
