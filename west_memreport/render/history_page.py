"""The history as one HTML file. The charts are drawn here, so that they show without a script."""

from __future__ import annotations

import base64
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from ..records.history import History
from .document import byte_count, percent, printable, signed_bytes
from .history_words import (
    Rows,
    by_image,
    cause_of,
    legend,
    notes_of,
    regions_in_use,
    sentences,
    stars,
)
from .templating import template

_HERE = Path(__file__).parent
_NEAR_THE_LIMIT = 0.5


@dataclass(frozen=True)
class _Chart:
    """Heights are percentages from the top. A row's column is 1 wide, and starts at its index."""

    region: str
    caption: str
    line: str
    limit: str
    top: int
    bottom: int
    limit_label: str
    gauge: float | None


def _chart(rows: Rows, name: str) -> _Chart:
    regions = [next((r for r in image.regions if r.name == name), None) for _, image in rows]
    used = {n: r.used for n, r in enumerate(regions) if r and r.used is not None}
    sizes = {n: r.size for n, r in enumerate(regions) if r and r.size}
    latest = max(used)
    size = sizes.get(latest)
    # Against a distant limit every commit would look alike, so there the gauge shows it instead.
    near = bool(size and max(used.values()) >= size * _NEAR_THE_LIMIT)
    values = [*used.values(), *(sizes.values() if near else ())]
    bottom, top = min(values), max(values)

    def steps(points: dict[int, int]) -> str:
        parts = []
        for n, value in points.items():
            height = 92 - 84 * (value - bottom) / (top - bottom) if top > bottom else 50
            parts.append(f"V{height:.2f}h1" if n - 1 in points else f"M{n} {height:.2f}h1")
        return "".join(parts)

    of = f" of {byte_count(size)} ({percent(used[latest] / size)})" if size else ""
    return _Chart(
        region=name,
        caption=byte_count(used[latest]) + of,
        line=steps(used),
        limit=steps(sizes) if near else "",
        top=top,
        bottom=bottom,
        limit_label=f"limit {byte_count(size)}" if size else "no limit is known",
        gauge=min(100, round(100 * used[latest] / size, 1)) if size else None,
    )


def _details(rows: Rows) -> list[dict[str, object]]:
    """What the script shows for each commit, as finished text."""
    return [
        {
            "commit": commit.commit,
            "title": printable(f"{commit.commit[:10]} {commit.subject}"),
            "about": printable(
                "; ".join(
                    (
                        commit.date[:10],
                        f"against {image.previous[:10]}" if image.previous else "no earlier record",
                        *notes_of(image),
                        *(f"{r.name} {signed_bytes(r.delta)}" for r in image.regions if r.delta),
                    )
                )
            ),
            "changes": [
                [
                    printable(c.region),
                    signed_bytes(c.delta),
                    printable(c.name),
                    printable(c.source or ""),
                    c.change + " (estimate)" * c.estimated,
                ]
                for c in image.changes
            ],
            "more": image.more_changes,
        }
        for commit, image in rows
    ]


def render_page(history: History) -> str:
    images = by_image(history)
    script, theme, style = (
        (_HERE / "static" / name).read_text(encoding="utf-8")
        for name in ("history.js", "theme.css", "history.css")
    )
    data = json.dumps([_details(rows) for rows in images.values()], separators=(",", ":"))
    page = template("history.html", cause=cause_of, notes=notes_of).render(
        history=history,
        part=history.path or history.symbol,
        images=[
            (label, rows, [_chart(rows, name) for name in regions_in_use(rows)])
            for label, rows in images.items()
        ],
        sentences=sentences,
        star=stars(history),
        legend=list(legend(history)),
        style=Markup(theme + style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(data.replace("<", "\\u003c")),
    )
    return page.encode("utf-8", "replace").decode()  # A file name can hold lone surrogates.
