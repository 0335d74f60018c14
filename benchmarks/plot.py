"""Draws docs/speed.svg from the speed table of docs/results.md. Of several rates in a cell, it takes the best."""

import re
from itertools import dropwhile, takewhile
from pathlib import Path

from ladida.evaluation.report.markup import tag

DOCS = Path(__file__).parents[1] / "docs"
WIDTH, LEFT, LONGEST, LINE = 560, 120, 380, 22


def main() -> None:
    page = (DOCS / "results.md").read_text(encoding="utf-8").splitlines()
    table = takewhile(bool, dropwhile(lambda line: not line.startswith("| Tokens a second"), page))
    (title, _, *engines), _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    groups = {
        work: {
            engine: max(int(rate.replace(",", "")) for rate in re.findall(r"(?:^|, )([\d,]*\d)", cell))
            for engine, cell in zip(engines, cells, strict=True)
            if cell
        }
        for work, _, *cells in rows
    }
    scale, parts, y = LONGEST / max(max(rates.values()) for rates in groups.values()), [], 0
    for work, rates in groups.items():
        parts.append(tag("text", f"{work}: {title.lower()}", x=12, y=(y := y + LINE + 8), font_weight="bold"))
        for engine, rate in rates.items():
            colour, y = "#0072b2" if engine == engines[0] else "#aaa", y + LINE
            parts.append(tag("text", engine, x=LEFT - 8, y=y, text_anchor="end"))
            parts.append(tag("rect", x=LEFT, y=y - 13, width=rate * scale, height=16, fill=colour))
            parts.append(tag("text", f"{rate:,}", x=LEFT + rate * scale + 6, y=y))
    paper = tag("rect", width="100%", height="100%", fill="white")
    style = {"xmlns": "http://www.w3.org/2000/svg", "font_family": "sans-serif", "font_size": 13}
    (DOCS / "speed.svg").write_text(tag("svg", paper, *parts, width=WIDTH, height=y + LINE, **style), encoding="utf-8")


if __name__ == "__main__":
    main()
