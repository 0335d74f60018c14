"""What is wrong on a sentence's face: a loop, an impossible figure or a misspelt name. No model is used."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ladida.checks.sentences import Sentence

LOOP = 4  # words that must come again together
SHORTEST_NAME = 6  # letters. Shorter names are often alike by chance.

_TOKEN = re.compile(r"\w+(?:[-.,:/']\w+)*")
_ITEM = re.compile(r",? (?:and|or) |[,;] ")
_TWICE = re.compile(r"\b((?:[A-Z]\w+ ){0,3}[A-Z]\w+),? (?:and|or) \1(?=[.,;]|$| [a-z])")
_FIGURE = r"(\d+(?:,\d{3})*(?:\.\d+)?)"
_RANGE = re.compile(
    rf"\b(?:[Bb]etween|rang\w+ (?:from|of)) {_FIGURE} (?:and|to) {_FIGURE} (?![ap]\.?m|(?:degrees )?below|o'clock)[a-z]"
)
_CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d) ?(?i:[ap]\.?m)\b")
_MONTHS = {"January": 31, "February": 29, "March": 31, "April": 30, "May": 31, "June": 30, "July": 31}
_MONTHS |= {"August": 31, "September": 30, "October": 31, "November": 30, "December": 31}
_DAY = re.compile(rf"\b({'|'.join(_MONTHS)}) (\d\d)(?:st|nd|rd|th|(?=[.,](?!\d)))")
_SHARE = re.compile(rf"(?<![\d.,]){_FIGURE}% (?:of (?:all|those|its residents|the population)|were)\b")


def _value(figure: str) -> float:
    return float(figure.replace(",", ""))


def impossible(text: str) -> str | None:
    """The first time, date, range or share that cannot be."""
    found = [match for match in _CLOCK.finditer(text) if int(match[1]) > 23 or int(match[2]) > 59]
    found += [match for match in _DAY.finditer(text) if int(match[2]) > _MONTHS[match[1]]]
    found += [match for match in _SHARE.finditer(text) if _value(match[1]) > 100]
    backwards = [f"{m[1]} to {m[2]}" for m in _RANGE.finditer(text) if 100 > _value(m[1]) >= _value(m[2])]
    return next(iter([match[0] for match in found] + backwards), None)


def looping(text: str) -> float:
    """The share of its runs of words that it has had before. Parallel clauses differ in their names and figures."""
    words = _TOKEN.findall(text.lower())
    runs = [tuple(words[at : at + LOOP]) for at in range(len(words) - LOOP + 1)]
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def doubled(text: str) -> str | None:
    """An item that stands twice in a list, as in "a hall, a gym and a hall"."""
    if match := _TWICE.search(text):
        return match[1]
    first, *items = _ITEM.split(text.rstrip(".!?"))
    for at, item in enumerate(items):
        if " " in item and not item[0].isdigit() and (item in items[:at] or first.endswith(f" {item}")):
            return item
    return None


def _shortened(word: str) -> set[str]:
    """Two words that differ by one letter, not their first or last, have one of these in common."""
    return {word, *(word[:at] + word[at + 1 :] for at in range(1, len(word) - 1))}


def respelt(sentences: Sequence[Sentence]) -> Iterator[tuple[str, str] | None]:
    """For each sentence, a new name that is one letter from a name that has come at least twice, and that name."""
    counts, index = Counter[str](), defaultdict[str, set[str]](set)
    for sentence in sentences:
        new = (word for start, end in sentence.introduced for word in sentence.text[start:end].split())
        long = [word for word in new if len(word) >= SHORTEST_NAME and not counts[word]]
        pairs = ((word, old) for word in long for key in _shortened(word) for old in index.get(key, ()))
        yield min(((word, old) for word, old in pairs if counts[old] > 1 and old not in sentence.names), default=None)
        counts.update(sentence.names)
        for word in long:
            for key in _shortened(word):
                index[key].add(word)
