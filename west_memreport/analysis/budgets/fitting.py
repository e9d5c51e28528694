"""The rules that need no budget file: an image links, and fits where it is stored."""

from __future__ import annotations

from collections.abc import Iterator

from ...records.budgets import BudgetResult
from ...records.report import Image, Report


def link_results(report: Report) -> Iterator[BudgetResult]:
    """A failed result for each image that did not link, or does not fit its memory or its slot."""
    for image in report.images:
        if image.status != "ok":
            over = [
                f"{r.name} is over by {r.overflowed_by:,} B"
                for r in image.regions
                if r.overflowed_by
            ]
            message = ", ".join(over) or "the build failed"
            yield BudgetResult("links", None, image.name, None, "failed", message)
            continue
        yield from stored_results(image)
        if image.slot and image.slot.headroom < 0:
            message = f"{-image.slot.headroom:,} B too large for {image.slot.partition}"
            message += f" (an estimate: {image.slot.estimate})" if image.slot.estimate else ""
            yield BudgetResult("fits its slot", None, image.name, None, "failed", message)


def stored_results(image: Image) -> Iterator[BudgetResult]:
    """A failed result for each region that the linker let an image pass the end of."""
    for region in image.regions if image.status == "ok" else ():
        if region.stored_beyond:
            message = f"its stored data ends {region.stored_beyond:,} B past {region.name}"
            yield BudgetResult("fits its memory", None, image.name, region.name, "failed", message)
