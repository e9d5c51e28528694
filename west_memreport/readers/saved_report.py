"""A `memreport.json` that was saved earlier."""

from __future__ import annotations

from pathlib import Path

from ..base.dataclasses import replace
from ..base.errors import InputError
from ..base.files import read_text
from ..records.report import SCHEMA_VERSION, Report
from ..records.serial import from_data, parse_json


def read_report(path: Path) -> Report:
    data = parse_json(read_text(path), path)
    version = data.get("schema_version") if isinstance(data, dict) else None
    if type(version) is not int or "images" not in data:
        raise InputError(path, "is JSON, but not a memreport report")
    if version != SCHEMA_VERSION:
        cause = f"has schema version {version}, and this release reads {SCHEMA_VERSION}"
        raise InputError(path, f"{cause}; upgrade west-memreport")
    report = from_data(Report, data, path)
    if not report.images and not report.profile:  # Measurements of the host have no image.
        raise InputError(path, "is a report with no image")
    for image in report.images:
        regions = {region.name for region in image.regions}
        for item in image.items:
            if item.region not in regions or item.size < 0:
                raise InputError(path, f"is damaged: item {item.name} has no region or no size")
    return _with_cautions(report)


def _with_cautions(report: Report) -> Report:
    """The earliest reports suggest sizes for stacks without holding them against any bound. Such a
    suggestion gets the caution that it would have today."""
    if not report.profile:
        return report
    usage = tuple(
        replace(one, caution="the bound is unknown, so more may be needed")
        if one.kind == "stack" and one.suggested and one.bound is None and not one.caution
        else one
        for one in report.profile.usage
    )
    return replace(report, profile=replace(report.profile, usage=usage))
