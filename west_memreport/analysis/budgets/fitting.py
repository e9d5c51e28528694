"""The rules that need no budget file: an image links, and fits where it is stored."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...records.budgets import BudgetResult
from ...records.report import Image, Report

_MEMORY, _PARTITIONS, _SLOT = "fits its memory", "stays out of used partitions", "fits its slot"
_KNOWN = "is known to fit"
FIT_RULES = (_MEMORY, _PARTITIONS, _SLOT, _KNOWN)


def link_results(report: Report) -> Iterator[BudgetResult]:
    """A failed result for each image that did not link or does not fit, and one that is not
    checked for each reason why it may not fit."""
    for image in report.images:
        if image.status != "ok":
            over = [
                f"{r.name} is over by {r.overflowed_by:,} B"
                for r in image.regions
                if r.overflowed_by
            ]
            message = ", ".join(over) or "the build failed"
            yield BudgetResult("links", None, image.name, None, "failed", message)
        yield from stored_results(image)
        yield from doubtful_results(image)
        yield from _of_a_report_without_limits(image)


def stored_results(image: Image) -> Iterator[BudgetResult]:
    """A failed result for each way in which an image that linked does not fit."""
    if image.status != "ok":
        return
    for region in image.regions:
        if region.overflowed_by:
            message = f"{region.name} runs {region.overflowed_by:,} B into {image.limit_of(region)}"
            yield BudgetResult(_PARTITIONS, None, image.name, region.name, "failed", message)
        if region.stored_beyond:
            message = f"its stored data ends {region.stored_beyond:,} B past {region.name}"
            yield BudgetResult(_MEMORY, None, image.name, region.name, "failed", message)
    if image.slot and image.slot.headroom < 0:
        message = f"{-image.slot.headroom:,} B too large for {image.slot.partition}"
        message += f" (an estimate: {image.slot.estimate})" if image.slot.estimate else ""
        yield BudgetResult(_SLOT, None, image.name, None, "failed", message)


def doubtful_results(image: Image) -> Iterator[BudgetResult]:
    """A result that is not checked for each reason why an image may not fit."""
    if image.fits is not None:
        return
    for doubt in image.doubts:
        yield BudgetResult(_KNOWN, None, image.name, None, "not_checked", doubt)


def _of_a_report_without_limits(image: Image) -> Iterator[BudgetResult]:
    """The first release listed an image's partitions, but not which of them are in use."""
    flash = image.region("FLASH")
    if image.aliases is not None or image.slot or not (flash and flash.origin is not None):
        return
    start, end = flash.origin, flash.origin + (flash.used or 0)
    devices = {p.device for p in image.partitions if 0 <= start - p.address < p.size}
    for partition in image.partitions:
        is_reached = partition.device in devices and start < partition.address < end
        if is_reached and not re.match(r"mcuboot$|boot|image-0|slot0|code", partition.name):
            message = f"it reaches the partition {partition.name}, which may be in use"
            yield BudgetResult(
                _KNOWN, None, image.name, None, "not_checked", f"{message}; make the report again"
            )
