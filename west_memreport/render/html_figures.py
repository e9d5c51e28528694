"""The small parts that the overview's cards share: sizes, bars, badges and rankings."""

from __future__ import annotations

from collections.abc import Sequence

from ..records.report import Image
from .document import byte_count, printable, signed_bytes
from .html_overview import Entry, RegionRow
from .markup import Content, Html, tag


def size(count: int | None) -> Html:
    """The script rewrites it when the reader chooses another unit."""
    return tag("span", byte_count(count), data_bytes=count)


def delta(change: int) -> Html:
    tone = "grown" if change > 0 else "shrunk" if change else "muted"
    return tag(f"span.{tone}", signed_bytes(change), data_bytes=change, data_signed=True)


def region_name(row: RegionRow) -> Content:
    return tag("a", row.region.name, href=row.link) if row.link else row.region.name


def fit_badge(image: Image) -> Html | None:
    if image.status != "ok":
        return tag("span.badge.failed", image.status)
    if image.overruns:
        return tag("span.badge.failed", "does not fit")
    if image.fits is None:
        return tag("span.badge.warned", "may not fit")
    return None if image.fits else tag("span.badge.failed", "too large for its slot")


def bar(row: RegionRow) -> Html | None:
    if row.region.fraction is None:
        return None
    parts = [tag(f"i.k-{kind}", style=f"width:{round(width, 3)}%") for kind, width in row.bar]
    if row.limit:
        parts.append(tag("b.beyond", style=f"left:{round(row.limit, 3)}%"))
    return tag("div.bar", parts, aria_hidden="true")


def ranking(title: str, entries: Sequence[Entry], *, signed: bool = False) -> Html | None:
    if not entries:
        return None
    largest = max(abs(entry.size) for entry in entries) or 1
    lines = []
    for entry in entries:
        note = (" ", tag("small", entry.note)) if entry.note else None
        about = (tag("abbr", "≈", title="An estimate"), " ") if entry.estimated else None
        content = (
            tag("span.name", printable(entry.name), note),
            tag("span.num", about, delta(entry.size) if signed else size(entry.size)),
            tag(f"i.k-{entry.kind}", style=f"width:{round(100 * abs(entry.size) / largest, 1)}%"),
        )
        lines.append(tag("li", tag("a", content, href=entry.link, title=entry.name)))
    return tag("div.ranking", tag("h3", title), tag("ol", lines))
