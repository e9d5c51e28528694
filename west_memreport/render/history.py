"""A history in each format."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..records.history import History, ImageAt
from ..records.serial import to_json
from .document import (
    Block,
    Cell,
    Heading,
    Table,
    signed_bytes,
    to_csv,
    to_markdown,
    to_text,
)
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
from .summary import shortened

_CSV = (
    *("commit", "date", "subject", "application", "board", "variant", "image", "status", "marks"),
    *("skipped", "region", "used", "size", "delta", "cause", "cause_source", "cause_delta"),
)


def render_history(history: History, format: str) -> str:
    if format == "json":
        return to_json(history)
    if format == "html":
        from .history_page import render_page

        return render_page(history)
    if format == "csv":
        return to_csv(Table(_CSV, list(_csv_rows(history))))
    blocks = list(_blocks(history)) or ["There is no commit in this range."]
    if format == "markdown":  # It is posted where stderr is not seen.
        return to_markdown([*blocks, *(f"Warning: {n.message}" for n in history.warnings[:20])])
    return to_text(blocks)


def _csv_rows(history: History) -> Iterator[list[Cell]]:
    for commit in history.commits:
        for image in commit.images:
            start: list[Cell] = [commit.commit, commit.date, commit.subject, image.application]
            start += [image.board, image.variant, image.name, image.status]
            start += [" ".join(image.marks), image.skipped]
            for region in image.regions or (None,):
                own = (c for c in image.changes if region and c.region == region.name and c.delta)
                cause = min(own, key=lambda change: change.kind == "padding", default=None)
                yield [
                    *start,
                    *(getattr(region, field, None) for field in ("name", "used", "size", "delta")),
                    *(getattr(cause, field, None) for field in ("name", "source", "delta")),
                ]


def _blocks(history: History) -> Iterator[Block]:
    part = history.path or history.symbol
    star = stars(history)
    for label, rows in by_image(history).items():
        yield Heading(f"{part} in {label}" if part else label)
        regions = regions_in_use(rows)
        if regions or not part:
            if part:  # Only where something happened to it.
                rows = [row for n, row in enumerate(rows) if not n or row[1].changes]
            yield _table(rows, regions, star)
        yield from sentences(history, label)
    yield from legend(history)


def _table(rows: Rows, regions: list[str], star: Callable[[ImageAt], str]) -> Table:
    table = []
    for commit, image in rows:
        cells: list[Cell] = [
            commit.commit[:10] + star(image),
            commit.date[:10],
            shortened(commit.subject, 40),
        ]
        by_name = {region.name: region for region in image.regions}
        for region in map(by_name.get, regions):
            delta = region.delta if region else None
            cells += [region.used if region else None, "" if delta is None else signed_bytes(delta)]
        notes = "; ".join(notes_of(image))
        table.append([*cells, f"{cause_of(image)} {f'[{notes}]' * bool(notes)}".strip()])
    columns = [title for name in regions for title in (f"{name} (B)", "Change")]
    align = "lll" + "r" * len(columns)
    return Table(("Commit", "Date", "Subject", *columns, "Largest cause"), table, align)
