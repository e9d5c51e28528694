"""A folder of builds, or of saved reports, as one report."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from ..base.dataclasses import replace
from ..base.errors import InputError
from ..base.files import read_optional
from ..readers.saved_report import read_report
from ..records.notice import Notice
from ..records.report import Report

_OWN_NAME = "memreport.json"


def name_in_folder(place: str, image: str | None) -> str:
    return place if image in ("app", None) else f"{place}:{image}"


def in_folder(report: Report, place: str) -> Report:
    """The report of one member, with its path in front of each name."""
    nested = any(image.build for image in report.images)

    def name(image: str | None) -> str:
        return f"{place}/{image}" if nested and image else name_in_folder(place, image)

    return Report(
        images=tuple(
            replace(i, name=name(i.name), build=f"{place}/{i.build}" if i.build else place)
            for i in report.images
        ),
        warnings=tuple(replace(n, image=name(n.image)) for n in report.warnings),
        budgets=tuple(replace(result, image=name(result.image)) for result in report.budgets),
    )


def joined(reports: list[Report]) -> Report:
    return Report(
        images=tuple(image for report in reports for image in report.images),
        warnings=tuple(notice for report in reports for notice in report.warnings),
        budgets=tuple(result for report in reports for result in report.budgets),
    )


def empty_members(folder: Path) -> list[Notice]:
    """A job that stops early can leave a folder with nothing in it."""
    members = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [
        Notice("not-built", f"{path.name}: is empty, so its build never started")
        for path in members
        if path.is_dir() and not any(path.iterdir())
    ]


def saved_reports_in(folder: Path, beside: Collection[Path] = ()) -> Report | None:
    """All of them as one; None if there is none. `beside` are the folder's build directories.
    Among those, only a `memreport.json` in a folder of its own stands for a build: any other report
    is a baseline, or what a command wrote about the folder itself."""
    files = _find_reports(folder, beside)
    if beside:
        files = {place: file for place, file in files.items() if file.parent != folder}
    if list(files.values()) == [folder / _OWN_NAME]:
        return read_report(folder / _OWN_NAME)
    parts = []
    for place, file in files.items():
        try:
            report = read_report(file)
            if not (beside and any(image.build for image in report.images)):
                parts.append(in_folder(report, place))
        except InputError as error:
            if len(files) == 1 and not beside:
                raise
            notice = Notice("unreadable-build", f"{place}: {file.name} {error.cause}")
            parts.append(Report(images=(), warnings=(notice,)))
    report = joined(parts)
    if files and not (report.images or beside):
        raise InputError(folder, f"holds {len(files)} reports, and none has an image to read")
    return report if files else None


def _find_reports(folder: Path, builds: Collection[Path]) -> dict[str, Path]:
    """By place: a `memreport.json` is known by its folder, and any other by its name."""
    found = {}
    for parent, children, names in os.walk(folder):
        here = Path(parent)
        children[:] = sorted(n for n in children if n[0] != "." and here / n not in builds)
        if _OWN_NAME in names:
            # A build keeps copies of its report, and of its parts, beside each ELF.
            children[:] = [n for n in children if here == folder and n != "zephyr"]
            place = here.relative_to(folder).as_posix() if here != folder else "memreport"
            found[place] = here / _OWN_NAME
        for file in (here / name for name in sorted(names) if name != _OWN_NAME):
            is_copy = _OWN_NAME in names and "memreport" in file.name
            is_other = file.suffix.lower() == ".json" and not (is_copy or builds)
            if is_other and _may_be_report(file):
                place = file.relative_to(folder).as_posix()
                found[place if place[:-5] in found else place[:-5]] = file
    return found


def _may_be_report(file: Path) -> bool:
    """An empty file may be one that a job failed to write, so it must not pass unseen."""
    text = read_optional(file)
    return not text.strip() or ('"schema_version"' in text and '"tool_version"' in text)
