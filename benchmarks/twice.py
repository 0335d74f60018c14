"""Of the city articles that state a figure twice, how many give the same value both times?

The patterns know wikisection's wording, and share no code with Ladida's checks.
"""

import argparse
import re
from pathlib import Path

from ladida.documents.readers import read

N = r"(\d[\d,]*\d)"


def households(text: str) -> list[bool]:
    """A census counts them in its first sentence, and again where it describes them."""
    censuses = re.split(r"(?=As of the (?:\d{4} )?(?:\w+ ){0,2}[Cc]ensus)", text)
    pairs = (re.search(rf"{N} households,? and .*?There were {N} households", each, re.DOTALL) for each in censuses)
    return [pair[1].replace(",", "") == pair[2].replace(",", "") for pair in pairs if pair]


def population(text: str) -> list[bool]:
    """The opening gives one census's count, and that census's own paragraph gives it again."""
    opening = re.search(rf"population was {N} (?:at|as of|in) the (\d{{4}}) (?:\w+ )?[Cc]ensus", text)
    again = re.findall(rf"census of {opening[2]}, there were {N} people", text) if opening else []
    return [figure.replace(",", "") == opening[1].replace(",", "") for figure in again]


def share(verdicts: list[list[bool]]) -> str:
    stated = [all(own) for own in verdicts if own]
    return f"{sum(stated)} of {len(stated)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    print("| Set | Households | Population | Both |\n|---|---|---|---|")
    for path in parser.parse_args().sets:
        texts = list(map(str, read(path).documents))
        first, second = (list(map(rule, texts)) for rule in (households, population))
        both = [a + b for a, b in zip(first, second, strict=True)]
        print(f"| {path.stem} | {share(first)} | {share(second)} | {share(both)} |")


if __name__ == "__main__":
    main()
