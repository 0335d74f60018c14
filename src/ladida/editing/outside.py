"""Works out what another program did to a file, from its text before and after, and where the pins went."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from os.path import commonprefix

from ladida.editing.patches import Patch, Patches, Span, moved
from ladida.editing.reading import Reading

ALIKE = 0.6  # the share of words in common at which a unit is an edited form of a pinned one
NEAR = 20  # so many units after the last unchanged one are looked at for that

Pair = tuple[int, int]  # an old unit and the new one that it became


def follow(old: Reading, new: Reading, pins: Sequence[Span]) -> tuple[Patches, list[Span], list[str]]:
    """The patches from `old` to `new`, the pins in `new`, and the texts of those that are gone."""
    before, after = ([unit.content for unit in side.units] for side in (old, new))
    pairs = _align(before, after)
    patches, became = tuple(_patches(old, new, pairs)), dict(pairs)
    free = set(range(len(after))) - set(became.values())
    twins = defaultdict(list)
    for at in sorted(free, reverse=True):
        twins[after[at]].append(at)

    pieces, kept, strays, lost = list(old.pieces(pins)), [], [], []
    for (unit, piece), span in zip(pieces, moved((piece for _, piece in pieces), patches), strict=True):
        if not span and unit not in became and twins[before[unit]]:  # it was moved
            became[unit] = twins[before[unit]].pop()
            free.remove(became[unit])
        if span or unit in became:
            kept.append(span or new.spans[became[unit]])
        else:
            strays.append((unit, old.text[slice(*piece)]))
    for unit, text in strays:
        previous = bisect_left(pairs, (unit, 0))
        first = pairs[previous - 1][1] + 1 if previous else 0
        stop = min(pairs[previous][1] if previous < len(pairs) else len(after), first + NEAR)
        if span := _edited(text, new, [at for at in range(first, stop) if at in free]):
            kept.append(span)
        else:
            lost.append(text)
    return patches, sorted(set(kept)), lost


def _edited(text: str, new: Reading, candidates: Sequence[int]) -> Span | None:
    """Where a pinned text now is, if it was joined to a neighbour or retouched."""
    for at in candidates:
        if (found := new.text.find(text, *new.spans[at])) >= 0:
            return found, found + len(text)
    likeness = {at: SequenceMatcher(None, _words(text), _words(new.units[at].text)).ratio() for at in candidates}
    best = max(candidates, key=likeness.__getitem__, default=None)
    return new.spans[best] if best is not None and likeness[best] >= ALIKE else None


def _words(text: str) -> list[str]:
    words = [word.strip(".,;:!?") for word in text.casefold().split()]
    return words if len(words) > 1 else list(text)  # some scripts have no spaces


def _align(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Equal units, in order. Those that occur once anchor the rest, so that a repeated one is told by its place."""
    pairs = []
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *_anchors(old, new), (len(old), len(new))]):
        if i >= 0:
            pairs.append((i, j))
        if next_i - i > 1 and next_j - j > 1:
            blocks = SequenceMatcher(None, old[i + 1 : next_i], new[j + 1 : next_j]).get_matching_blocks()
            pairs += [(i + 1 + a + step, j + 1 + b + step) for a, b, size in blocks for step in range(size)]
    return pairs


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """The most units that occur once on each side and keep their order. difflib alone can take quadratic time."""
    in_old, in_new, place = Counter(old), Counter(new), {text: j for j, text in enumerate(new)}
    tails: list[Pair] = []  # tails[k] ends the run of k + 1 that ends earliest in `new`
    previous: dict[Pair, Pair | None] = {}
    for i, text in enumerate(old):
        if in_old[text] == in_new[text] == 1:
            k = bisect_left(tails, place[text], key=lambda pair: pair[1])
            previous[i, place[text]] = tails[k - 1] if k else None
            tails[k : k + 1] = [(i, place[text])]
    run = tails[-1:]
    while run and (pair := previous[run[-1]]):
        run.append(pair)
    return run[::-1]


def _patches(old: Reading, new: Reading, pairs: Sequence[Pair]) -> Iterator[Patch]:
    """One for each stretch that differs between two unchanged units, less the white space that it kept."""
    same = [(old.spans[i], new.spans[j]) for i, j in pairs if old.units[i].text == new.units[j].text]
    ends = (len(old.text),) * 2, (len(new.text),) * 2
    for (left, new_left), (right, new_right) in pairwise([((0, 0), (0, 0)), *same, ends]):
        was, now = old.text[left[1] : right[0]], new.text[new_left[1] : new_right[0]]
        if was != now:
            head = _shared_space(was, now)
            tail = _shared_space(was[head:][::-1], now[head:][::-1])
            yield Patch(left[1] + head, was[head : len(was) - tail], now[head : len(now) - tail])


def _shared_space(one: str, other: str) -> int:
    shared = commonprefix([one, other])  # noqa: RUF071
    return len(shared) - len(shared.lstrip())
