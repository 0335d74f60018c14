"""What every report shares: one self-contained page with its sections, and plain tables."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from ladida.evaluation.report.markup import Markup, tag

HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def framed(title: str, sections: Mapping[str, Markup], *lead: Markup) -> str:
    """`lead` stands between the list of the sections and the first of them."""
    body = tag(
        "body",
        tag("h1", title),
        tag("nav", *(tag("a", name, href=f"#part{at}") for at, name in enumerate(sections))),
        *lead,
        *(tag("section", tag("h2", name), part, id=f"part{at}") for at, (name, part) in enumerate(sections.items())),
    )
    style = Markup(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", HEAD, tag("title", title), tag("style", style))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def grid(rows: Sequence[Sequence[str]]) -> Markup:
    """A table whose first row is its header."""
    if len(rows) == 1:
        return tag("p.note", "None.")
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in rows[0])))
    body = tag("tbody", *(tag("tr", *(tag("td", cell, dir="auto") for cell in row)) for row in rows[1:]))
    return tag("div.scroll", tag("table.plain", head, body), tabindex=0)
