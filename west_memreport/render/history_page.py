"""The history as one HTML file. The charts are drawn here, so that they show without a script."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..base.dataclasses import dataclass
from ..records.history import History, ImageAt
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
from .markup import Html, json_element, page_parts, static, tag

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
    part = history.path or history.symbol
    title = f"Memory history of {printable(part)}" if part else "Memory history"
    sections = [_section(history, n, label, rows) for n, (label, rows) in enumerate(images.items())]
    main = tag(
        "main",
        tag("h1", title),
        (tag("p.warning", "Warning: ", printable(notice.message)) for notice in history.warnings),
        (tag("p.muted", printable(line)) for line in legend(history)),
        sections or tag("p", "There is no commit in this range."),
    )
    data = json.dumps([_details(rows) for rows in images.values()], separators=(",", ":"))
    parts = page_parts(
        title=title,
        icon="data:,",
        style=static("theme.css") + static("history.css"),
        script=static("history.js"),
        body=main,
        data=[json_element("data", data)],
    )
    return "".join(parts)


def _section(history: History, number: int, label: str, rows: Rows) -> Html:
    charts = [_chart(rows, name) for name in regions_in_use(rows)]
    return tag(
        "section",
        tag("h2", printable(label)),
        (tag("p", printable(sentence)) for sentence in sentences(history, label)),
        tag("div.charts", (_figure(chart, rows) for chart in charts)),
        tag("div.details", aria_live="polite", tabindex=0, hidden=True),
        tag(
            "div.scroll.commits",
            _commit_table(history, number, rows, [chart.region for chart in charts]),
            tabindex=0,
            role="region",
            aria_label=f"Commits of {printable(label)}",
        ),
    )


def _figure(chart: _Chart, rows: Rows) -> Html:
    region = printable(chart.region)
    filled = None if chart.gauge is None else tag("div", tag("i", style=f"width: {chart.gauge}%"))
    ends = [chart.top, chart.bottom] if chart.top > chart.bottom else [chart.bottom]
    broken = [n for n, (_, image) in enumerate(rows) if image.status != "ok"]
    drawing = tag(
        "svg",
        tag("rect.chosen", width=0, height=100),
        (tag("rect.broken", x=n, width=1, height=100) for n in broken),
        tag("path.limit", d=chart.limit) if chart.limit else None,
        tag("path.line", d=chart.line),
        viewBox=f"0 0 {len(rows)} 100",
        preserveAspectRatio="none",
        role="img",
        aria_label=f"{region} at each commit; the table below has the figures",
    )
    axis = tag("div.axis", (tag("span", byte_count(end)) for end in ends))
    dates = tag("div.dates", (tag("span", commit.date[:10]) for commit, _ in (rows[0], rows[-1])))
    return tag(
        "figure",
        tag("figcaption", tag("b", region), " ", tag("span", chart.caption)),
        tag("div.gauge", filled, tag("span", chart.limit_label)),
        tag("div.plot", axis, drawing, dates),
        data_region=region,
    )


def _commit_table(history: History, number: int, rows: Rows, regions: Sequence[str]) -> Html:
    head = tag(
        "tr",
        (tag("th", "Commit"), tag("th.date", "Date"), tag("th.subject", "Subject")),
        (
            (tag("th.num", printable(name)), tag("th.num", "Change", data_sorts=printable(name)))
            for name in regions
        ),
        tag("th.cause", "Largest cause"),
    )
    star = stars(history)
    lines = []
    for index, (commit, image) in enumerate(rows):
        notes = tag("span.bad", printable("; ".join(notes_of(image))))
        cells = (
            tag("td", tag("a", commit.commit[:10], href=f"#{number}-{commit.commit}"), star(image)),
            tag("td.date", commit.date[:10]),
            tag("td.words.subject", printable(commit.subject)),
            (_region_cells(image, region) for region in regions),
            tag("td.words.cause", printable(cause_of(image)), " ", notes),
        )
        lines.append(tag("tr", cells, data_index=index))
    return tag("table", tag("thead", head), tag("tbody", reversed(lines)))


def _region_cells(image: ImageAt, name: str) -> tuple[Html, Html]:
    region = next((region for region in image.regions if region.name == name), None)
    delta = region.delta if region else None
    tone = "muted" if not delta else "grown" if delta > 0 else "shrunk"
    return (
        tag("td.num", byte_count(region.used) if region else "-"),
        tag(f"td.num.{tone}", None if delta is None else signed_bytes(delta), data_delta=delta),
    )
