"""An audit's findings together: as lines of text, as JSON, and as one self-contained web page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from ladida.evaluation.report.frame import framed, grid
from ladida.evaluation.report.markup import Markup, join, tag
from ladida.privacy import boilerplate
from ladida.privacy.closeness import FEWEST, Comparison
from ladida.privacy.evidence import Evidence
from ladida.privacy.names import KINDS
from ladida.privacy.sources import Finding, Sources

FORMAT = 1
TITLE = "Ladida audit"
LISTED, PAGE_LISTED, LONGEST_QUOTED = 20, 500, 240
CAVEAT = "This finds copied wording and names, not reworded facts. It is no formal privacy guarantee."
COUNTED = {  # each count's name in JSON, the attribute of a finding that it counts, and its row's title
    "copied": ("copied", "Copies, of any kind"),
    "runs": ("spans", "Runs of over {:,} words"),
    "near_copies": ("near_copy", "Near copies"),
    "identifiers": ("leaks", "E-mail addresses, phone numbers or identifiers"),
    "names": ("names", "Rare names, addresses or identifiers, in any column"),
    "boilerplate": ("boilerplate", "Boilerplate"),
}
BARE = Evidence()

Rows = list[tuple[str, ...]]  # the first is the header


def counts(findings: Sequence[Finding]) -> dict[str, int]:
    """How many documents have each kind of finding, and the words of the longest run."""
    found = {name: sum(bool(getattr(finding, own)) for finding in findings) for name, (own, _) in COUNTED.items()}
    return {"documents": len(findings), **found, "longest_words": max((f.longest_words for f in findings), default=0)}


def to_json(sources: Sources, findings: Sequence[Finding], evidence: Evidence = BARE) -> dict[str, Any]:
    held_out = counts(evidence.held_out) | {"unseen": evidence.unseen, "overlap": evidence.overlap}
    return {
        "format": FORMAT,
        "max_copy_words": sources.max_copy_words,
        "boilerplate_sources": sources.boilerplate_sources,
        "sources": {"documents": sources.size, "distinct": sources.distinct, "digest": sources.digest},
        "copied": sum(finding.copied for finding in findings),
        "counts": counts(findings),
        "held_out": held_out if evidence.held_out else None,
        "distance": evidence.distance and asdict(evidence.distance),
        "membership": evidence.membership and asdict(evidence.membership),
        "canaries": [asdict(canary) for canary in evidence.canaries],
        "documents": [finding.to_json() for finding in findings],
    }


def lines(sources: Sources, findings: Sequence[Finding], evidence: Evidence = BARE) -> Iterator[str]:
    yield from verdict(sources, findings, evidence)
    yield from ("", *_aligned(_counts(sources, findings, evidence)), "", *_remarks(sources, evidence))
    flagged = [finding for finding in _worst_first(findings) if finding.copied or finding.names]
    for copied in (True, False):
        listed = [finding for finding in flagged if finding.copied == copied]
        for finding in listed[:LISTED]:
            yield from ("", f"{finding.id}: {finding.reason}")
            yield from (f"    {_short(text)}" for text in _quoted(finding)[:4])
        if len(listed) > LISTED:
            yield from ("", f"And {len(listed) - LISTED:,} more, which --json lists.")
    if common := boilerplate.commonest(findings, evidence.held_out, 5):
        yield from ("", "The commonest boilerplate, which is not counted as copied:")
        for text, count, real in common:
            yield f"{count:>7,} × {_short(text, 100)}" + (f" (held out: {real:,})" if evidence.held_out else "")
    yield from ("", CAVEAT)


def page(sources: Sources, findings: Sequence[Finding], evidence: Evidence = BARE) -> str:
    return framed(
        TITLE,
        figures(sources, findings, evidence) | _quotations(findings, evidence),
        tag("div.verdict", *(tag("p", sentence) for sentence in verdict(sources, findings, evidence))),
        tag(
            "p.note", f"{CAVEAT} This page quotes the sources, so keep it with them. Their digest is {sources.digest}."
        ),
    )


def verdict(sources: Sources, findings: Sequence[Finding], evidence: Evidence) -> list[str]:
    """Sentences that quote no source."""
    ours, real = counts(findings), counts(evidence.held_out)

    def beside(name: str) -> str:
        return f" Of {real['documents']:,} held-out real records, {real[name]:,} do." if evidence.held_out else ""

    sentences = [
        f"{ours['copied']:,} of {len(findings):,} documents copy from the {sources.size:,} sources "
        f"({sources.distinct:,} distinct).{beside('copied')}",
        f"{ours['names']:,} hold a rare name, address or identifier of the sources.{beside('names')}",
    ]
    if near := evidence.distance:
        sentences.append(
            f"The documents are {'' if near.fired else 'no '}nearer to the sources than held-out records are: "
            f"the median distance is {near.tested.median:.2f} against {near.held_out.median:.2f}, "
            f"and the least is {near.tested.least:.2f} against {near.held_out.least:.2f}."
        )
    if test := evidence.membership:
        sentences.append(
            f"The membership test {'fired: it can' if test.fired else 'did not fire: it cannot'} tell sources from "
            f"held-out records (AUC {test.auc:.2f}, where guessing scores 0.50; p = {test.p_value:.2g})."
        )
    if evidence.canaries:
        planted, decoys = ([c for c in evidence.canaries if bool(c.sources) == side] for side in (True, False))
        sentences.append(
            f"{sum(c.documents > 0 for c in planted):,} of {len(planted):,} planted canaries came out."
            + (f" Of {len(decoys):,} in no source, {sum(c.documents > 0 for c in decoys):,} did." if decoys else "")
        )
    return sentences


def figures(sources: Sources, findings: Sequence[Finding], evidence: Evidence) -> dict[str, Markup]:
    """Sections of a page, by title, that quote no source and so can be shown to anyone."""
    remarks = (tag("p.note", remark) for remark in _remarks(sources, evidence))
    sections = {"Counts": join(grid(_counts(sources, findings, evidence)), *remarks)}
    if evidence.distance:
        sections["Distance to the closest source"] = _comparison(evidence.distance, "This set")
    if evidence.membership:
        sections["Membership: distance to the closest document"] = _comparison(evidence.membership, "Sources")
    if evidence.canaries:
        planted = Counter(canary.sources for canary in evidence.canaries)
        out = Counter(canary.sources for canary in evidence.canaries if canary.documents)
        rows = [(f"{times:,}", f"{planted[times]:,}", f"{out[times]:,}") for times in sorted(planted)]
        sections["Canaries"] = grid([("Sources that hold each", "Canaries", "Came out"), *rows])
    limit, sides = sources.max_copy_words, _sides(findings, evidence)
    runs = [Counter(min(finding.longest_words, limit + 1) for finding in side) for side in sides.values()]
    lengths = [
        (f"over {limit}" if words > limit else str(words), *(f"{side[words]:,}" for side in runs))
        for words in sorted({words for side in runs for words in side})
    ]
    return sections | {"Longest shared runs": grid([("Words", *sides), *lengths])}


def _quotations(findings: Sequence[Finding], evidence: Evidence) -> dict[str, Markup]:
    ordered, sides = _worst_first(findings), _sides(findings, evidence)
    rest = [finding for finding in ordered if not (finding.copied or finding.names) and finding.longest_words]
    common = [
        (*(f"{count:,}" for count in held[: len(sides)]), _short(text))
        for text, *held in boilerplate.commonest(findings, evidence.held_out, LISTED)
    ]
    names = [
        (f.id, name.field or "text", _short(name.text), KINDS[name.kind], name.source, name.source_field or "text")
        for f in findings
        for name in f.names
    ]
    header = "Document", "In", "Text", "Kind", "Source", "From"
    sections = {
        "Copies": _cards([finding for finding in ordered if finding.copied], PAGE_LISTED),
        "Names": join(grid([header, *names[:PAGE_LISTED]]), _more(len(names) - PAGE_LISTED)),
        "The closest of the rest": _cards(rest[:6], 6),
        "Boilerplate": grid([(*sides, "Text"), *common]),
    }
    if out := [(_short(c.text), f"{c.sources:,}", f"{c.documents:,}") for c in evidence.canaries if c.documents]:
        sections["Canaries that came out"] = grid([("Canary", "Sources", "Documents"), *out[:PAGE_LISTED]])
    return sections


def _sides(findings: Sequence[Finding], evidence: Evidence) -> dict[str, Sequence[Finding]]:
    return {"This set": findings} | ({"Held-out real": evidence.held_out} if evidence.held_out else {})


def _counts(sources: Sources, findings: Sequence[Finding], evidence: Evidence) -> Rows:
    sides = {name: counts(side) for name, side in _sides(findings, evidence).items()}
    rows = [("", *sides), ("Documents", *(f"{side['documents']:,}" for side in sides.values()))]
    for name, (_, title) in COUNTED.items():
        cells = (f"{side[name]:,} ({side[name] / max(1, side['documents']):.1%})" for side in sides.values())
        rows.append((title.format(sources.max_copy_words), *cells))
    return [*rows, ("Words of the longest run", *(f"{side['longest_words']:,}" for side in sides.values()))]


def _remarks(sources: Sources, evidence: Evidence) -> Iterator[str]:
    common = sources.boilerplate_sources
    yield (
        f"Boilerplate is what {common:,} or more distinct sources share."
        if common
        else "Nothing was exempt as boilerplate."
    )
    if not evidence.held_out:
        yield "There are too few sources to hold some out. Give other real records as --reference."
    elif not evidence.unseen:
        yield (
            "The held-out records are some of the sources, compared with the rest. For the membership test, give "
            "records that the model never saw as --reference."
        )
    if evidence.overlap:
        yield f"{evidence.overlap:,} sources are in --reference too, and are taken to have been left out of training."
    if evidence.held_out and not evidence.distance:
        yield f"Distances need {FEWEST} documents, {FEWEST} sources and {FEWEST} held-out records."


def _comparison(test: Comparison, tested: str) -> Markup:
    rows = [
        (name, f"{side.count:,}", *(f"{value:.3f}" for value in (side.least, side.fifth_percentile, side.median)))
        for name, side in ((tested, test.tested), ("Held-out real", test.held_out))
    ]
    note = (
        f"A distance is 0 between equal texts, and 1 between texts that share no word. Of a random pair, the first "
        f"row's is the shorter in {test.auc:.0%} of cases, against 50% by chance. {test.tail:.0%} of that row lie "
        f"below the other's fifth percentile, against 5% by chance. The p-value is {test.p_value:.2g}."
    )
    return join(grid([("", "Texts", "Least", "Fifth percentile", "Median"), *rows]), tag("p.note", note))


def _worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (not finding.near_copy, -finding.longest_words))


def _quoted(finding: Finding) -> list[str]:
    named = [*(leak.text for leak in finding.leaks), *(name.text for name in finding.names)]
    return list(dict.fromkeys(([finding.passage] if finding.spans or not named else []) + named))


def _short(text: str, most: int = LONGEST_QUOTED) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _aligned(rows: Rows) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for title, *cells in rows:
        yield "  ".join([title.ljust(first), *(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))])


def _more(count: int) -> str:
    return tag("p.note", f"And {count:,} more, which --json lists.") if count > 0 else ""


def _cards(findings: Sequence[Finding], most: int) -> Markup:
    def card(finding: Finding) -> Markup:
        reason = finding.reason or f"{finding.longest_words:,} words in a row of {finding.source}"
        text = tag("div.text", *(tag("p", _short(text, 4000), dir="auto") for text in _quoted(finding)), tabindex=0)
        return tag("article", tag("header", finding.id, tag("small", reason)), text)

    if not findings:
        return tag("p.note", "None.")
    return join(tag("div.panels.wide", *map(card, findings[:most])), _more(len(findings) - most))
