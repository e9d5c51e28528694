"""Holding the ledger's totals against what the linker itself printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..records.notice import Notice
from ..records.report import Image


def check_against_tables(images: Sequence[Image], tables: Sequence[Image]) -> Iterator[Notice]:
    """`tables` are a log's images. Where one image was linked twice, the last table counts."""
    latest = {image.name: (image, t) for t in tables if (image := _image_of(t, images))}
    for image, table in latest.values():
        for printed in table.regions:
            region = image.region(printed.name)
            if region is None or region.inferred:
                continue
            figures = [("uses", region.used, printed.used)]
            if printed.used is None:
                over = region.overflowed_by
                if region.limit is not None:  # The linker knows only the size.
                    over = max(0, (region.used or 0) - (region.size or 0))
                figures = [("is over by", over, printed.overflowed_by)]
            for verb, ours, theirs in figures:
                if ours is not None and theirs is not None and ours != theirs:
                    message = f"by the map {region.name} {verb} {ours:,} B"
                    yield Notice(
                        "table-mismatch", f"{message}; the linker says {theirs:,} B", image.name
                    )


def _image_of(table: Image, images: Sequence[Image]) -> Image | None:
    # The output of one domain, built alone, does not say which it is.
    sizes = {(region.name, region.size) for region in table.regions}
    matches = [image for image in images if image.name == table.name] or [
        image for image in images if sizes == {(r.name, r.size) for r in image.regions}
    ]
    return matches[0] if len(matches) == 1 else None
