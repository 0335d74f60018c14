"""Drawing facts with no language model. A profile is one training document's facts, without what is its own.

Names that several documents share stay, so that a profile's places agree. Each other name is a blank, which is filled
with a word that the corpus never had. All figures are scaled by one factor, so that they keep their proportions.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ladida.documents.units import Document
from ladida.plans import facts

BLANK = "_"
INVENTED, SHORTEST, LONGEST = 4000, 5, 8  # words that are kept, and their letters
SPREAD = 0.2  # of the logarithm of a profile's factor
_FIGURE = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?")


def common_names(documents: Sequence[Document], groups: Sequence[int]) -> list[str]:
    """Those that tell of no one source, and patterns such as `_ County`. A group of duplicates counts once."""
    found = {(m.value, g) for d, g in zip(documents, groups, strict=False) for m in facts.mentions(d) if m.is_name}
    found |= {(pattern(name), group) for name, group in found if " " in name}
    return sorted(name for name, count in Counter(name for name, _ in found).items() if count >= facts.FEWEST_DOCUMENTS)


def pattern(name: str) -> str:
    return f"{BLANK} {name.split()[-1]}" if " " in name else BLANK


def profile(own: Mapping[str, str], common: Collection[str], invent: bool, rng: np.random.Generator) -> dict[str, str]:
    """With `invent`, even a common subject is a blank."""
    factor = float(np.exp(rng.choice([-1, 1]) * (0.05 + abs(rng.normal(0, SPREAD)))))

    def masked(key: str, value: str) -> str:
        if value[:1].isdigit():
            return _scaled(value, factor)
        if value in common and not (invent and key == facts.SUBJECT):
            return value
        return pattern(value) if pattern(value) in common else BLANK

    kept = {}
    for key, value in own.items():
        values = [masked(key, one) for one in value.split(", ")]
        # Among other names, a blank would not say what it is the name of.
        if usable := [one for one in values if one and (one != BLANK or key == facts.SUBJECT)]:
            kept[key] = ", ".join(usable)
    return kept


def _scaled(figure: str, factor: float) -> str:
    """In the same format. One that is no plain number, such as a time, is left out."""
    if not (found := _FIGURE.fullmatch(figure)):
        return ""
    value, places = factor * float(figure.replace(",", "")), max(len(found[2] or "") - 1, 0)
    return f"{value:{',' if ',' in figure else ''}.{places}f}"


def invented(documents: Sequence[Document], rng: np.random.Generator) -> list[str]:
    """Words that are spelt like the corpus's names, by a Markov chain of letters, but are in none of its documents."""
    known = {word for document in documents for word in re.findall(r"\w+", str(document).lower())}
    names = (m.value.lower() for document in documents for m in facts.mentions(document) if m.is_name)
    words = sorted({word for name in names for word in name.split() if word.isalpha()})
    found: dict[str, None] = {}
    for order in (3, 2, 1):  # a few names allow few new words of a high order
        following = defaultdict(list)
        for word in words:
            for at, letter in enumerate(word + "$"):
                following[("^" * order + word)[at : at + order]].append(letter)
        for _ in range(5 * INVENTED if words and len(found) < INVENTED // 10 else 0):
            new = "^" * order
            for luck in rng.random(LONGEST + 1):
                if not new.endswith("$"):
                    new += (letters := following[new[-order:]])[int(luck * len(letters))]
            if new.endswith("$") and len(word := new.strip("^$")) >= SHORTEST and word not in known:
                found[word.capitalize()] = None
    return list(found)[:INVENTED]


def draw(symbols: Mapping[str, Any], label: str | None, rng: np.random.Generator) -> dict[str, str]:
    """The facts of a profile with that label, with its blanks filled."""
    among = [own for of, own in symbols["profiles"] if of == label] or [own for _, own in symbols["profiles"]]
    own, words = among[rng.integers(len(among))], symbols["invented"]
    blanks = dict.fromkeys(name for value in own.values() for name in value.split(", ") if name.startswith(BLANK))
    new = {name: words[rng.integers(len(words))] + name.removeprefix(BLANK) if words else "" for name in blanks}
    filled = {key: [new.get(name, name) for name in value.split(", ")] for key, value in own.items()}
    return {key: ", ".join(filter(None, dict.fromkeys(names))) for key, names in filled.items() if any(names)}
