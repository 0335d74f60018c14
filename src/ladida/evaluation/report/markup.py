"""HTML and SVG elements in which every plain string stays text."""

import html
import re

# Control characters, and the lone surrogates of undecodable file names, which UTF-8 cannot hold.
UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f\ud800-\udfff]")


class Markup(str):
    """Finished markup: the only kind of string that `tag` does not escape."""


def join(*parts: str) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else _escape(part) for part in parts))


def tag(name: str, *children: str, **attributes: str | float) -> Markup:
    """`name` may carry classes, as in `p.note`."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    values = {key: f"{value:.1f}" if isinstance(value, float) else str(value) for key, value in attributes.items()}
    written = "".join(f' {key.replace("_", "-")}="{_escape(value)}"' for key, value in values.items())
    return Markup(f"<{name}{written}>{join(*children)}</{name}>")


def _escape(text: str) -> str:
    return html.escape(UNWRITABLE.sub("\ufffd", text))
