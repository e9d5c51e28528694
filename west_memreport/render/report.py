"""A report in each format."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.dataclasses import replace
from ..records.report import Image, Report
from ..records.serial import to_json
from .document import (
    MARKDOWN_LIMIT,
    Block,
    Cell,
    Heading,
    Table,
    percent,
    to_csv,
    to_markdown,
    to_text,
)
from .summary import budget_table, changes_of, image_blocks, owner_blocks, remedy_of

_FITS = {True: "ok", False: "does not fit", None: "may not fit"}


def render_report(report: Report, format: str) -> str:
    if format == "json":
        return to_json(report)
    if format == "html":
        from .html import render_html

        return render_html(report)
    if format == "csv":
        return to_csv(_csv_table(report))
    if format == "markdown":
        notes = [
            f"Warning: {n.image + ': ' if n.image else ''}{n.message}" for n in report.warnings
        ]
        return to_markdown([*_blocks(report, 5), *notes[:20]], MARKDOWN_LIMIT)
    return to_text(_blocks(report, 10))


def _is_folder(report: Report) -> bool:
    return any(image.build for image in report.images)


def _blocks(report: Report, count: int) -> Iterator[Block]:
    if _is_folder(report):
        yield from _folder_blocks(report)
        return
    for image in report.images:
        yield from image_blocks(image, changes_of(report, image), remedy_of(report, image))
        for region in image.regions:
            if image.items and region.used and not region.overflowed_by:
                yield Heading(
                    f"{region.name} of {image.name}" if len(report.images) > 1 else region.name
                )
                yield from owner_blocks(image, region.name, count)
    yield from _partition_blocks(report)
    if report.budgets:
        yield from (Heading("Budgets"), budget_table(report.budgets))
    if report.profile:
        from .profile import profile_blocks

        yield from profile_blocks(report.profile)


def _partition_blocks(report: Report) -> Iterator[Block]:
    every = [partition for image in report.images for partition in image.partitions]
    users = {(p.device, p.address, p.name): p.used_by for p in reversed(every) if p.used_by}
    partitions = dict.fromkeys(replace(p, in_use=None, used_by=None) for p in every)
    limited = any(region.limited_by for image in report.images for region in image.regions)
    if limited or any(partition.image for partition in partitions):
        rows = [
            (
                p.device,
                "  " * bool(p.parent) + p.name,
                f"{p.address:#010x}",
                p.size,
                p.used,
                p.image or "",
                "" if p.image else users.get((p.device, p.address, p.name), ""),
            )
            for p in partitions
        ]
        yield Heading("Partitions")
        columns = ("Device", "Partition", "Address", "Size (B)", "Used (B)", "Image", "Used by")
        yield Table(columns, rows, "lllrr")


def _folder_blocks(report: Report) -> Iterator[Block]:
    def row(image: Image) -> list[Cell]:
        flash, ram = (
            image.region(a) or image.region(b) for a, b in (("FLASH", "ROM"), ("RAM", "SRAM"))
        )
        cells: list[Cell] = [
            image.name,
            _FITS[image.fits] if image.status == "ok" else image.status,
        ]
        for region in (flash, ram):
            cells += [region.used, percent(region.fraction)] if region else [None, None]
        others = (r for r in image.regions if r.used and r not in (flash, ram))
        return [*cells, ", ".join(f"{r.name} {r.used:,} B" for r in others)]

    yield Heading(f"{len({image.build for image in report.images})} builds")
    columns = ("Build", "Status", "Flash (B)", "Full", "RAM (B)", "Full", "Other regions")
    yield Table(columns, [row(image) for image in report.images], "llrrrr")


def _csv_table(report: Report) -> Table:
    """The ledger; for a log or a folder of builds, the regions."""
    if _is_folder(report) or not any(image.items for image in report.images):
        fields = ("origin", "size", "used", "free", "overflowed_by", "stored_beyond", "limit")
        return Table(
            ("image", "board", "status", "region", *fields),
            [
                (i.name, i.board, i.status, *(getattr(r, f, None) for f in ("name", *fields)))
                for i in report.images
                for r in i.regions or (None,)
            ],
        )
    columns = ["region", "address", "size", "name", "symbol", "kind", "section", "source", "object"]
    columns += ["text"] * any(item.text for image in report.images for item in image.items)
    return Table(
        ("image", *columns, "estimated"),
        [
            (
                image.name,
                *(getattr(item, column) for column in columns),
                str(item.estimated).lower(),
            )
            for image in report.images
            for item in image.items
        ],
    )
