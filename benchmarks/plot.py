"""Draws docs/speed.svg from the speed table of docs/results.md. Each row has a scale of its own."""

from itertools import dropwhile, takewhile
from pathlib import Path

from ladida.evaluation.report.markup import tag

DOCS = Path(__file__).parents[1] / "docs"
WIDTH, LEFT, LONGEST, LINE = 560, 140, 360, 18


def main() -> None:
    page = (DOCS / "results.md").read_text(encoding="utf-8").splitlines()
    table = takewhile(bool, dropwhile(lambda line: not line.startswith("| Tokens a second"), page))
    (title, *engines), _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    parts, y = [], 0
    for work, *cells in rows:
        rates = {engine: float(cell) for engine, cell in zip(engines, cells, strict=True) if cell}
        scale = LONGEST / max(rates.values())
        parts.append(tag("text", f"{work}: {title.lower()}", x=12, y=(y := y + LINE + 8), font_weight="bold"))
        for engine, rate in rates.items():
            colour, y = "#0072b2" if engine.startswith("Ladida") else "#aaa", y + LINE
            parts.append(tag("text", engine, x=LEFT - 8, y=y, text_anchor="end"))
            parts.append(tag("rect", x=LEFT, y=y - 13, width=round(rate * scale), height=16, fill=colour))
            parts.append(tag("text", f"{rate:g}", x=LEFT + round(rate * scale) + 6, y=y))
    paper = tag("rect", width="100%", height="100%", fill="white")
    style = {"xmlns": "http://www.w3.org/2000/svg", "font_family": "sans-serif", "font_size": 13}
    (DOCS / "speed.svg").write_text(tag("svg", paper, *parts, width=WIDTH, height=y + LINE, **style), encoding="utf-8")


if __name__ == "__main__":
    main()
