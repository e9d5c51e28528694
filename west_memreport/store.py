"""A build directory's reports: the ledger, with what changed, budgets and run-time results."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .analysis.diff import diff_images, without_first_link_artefacts
from .analysis.records import BudgetResult, Diff, ImageDiff, Outcome
from .analysis.table_check import check_against_tables
from .analyzer import analyze, analyze_image, combine, not_built, tables_in_log
from .build.image_files import ImageFiles
from .build.layout import images_of_build
from .errors import InputError
from .files import read_optional, write_atomic
from .history import History
from .notice import Notice
from .profile.saved import load_profile
from .report import Image, Report
from .requirements import install_hint
from .serial import to_json
from .settings import Settings

log = logging.getLogger("west_memreport")

HTML_NAME, BUDGET_NAME = "memreport.html", "memreport.yaml"


@dataclass(frozen=True)
class _Part:
    files: ImageFiles
    report: Report
    changes: ImageDiff | None


def refresh(
    build_dir: Path,
    settings: Settings | None = None,
    *,
    tables: Sequence[Image] = (),
    reuse: bool = True,
    write: bool = True,
) -> Report:
    """The report of a build, written beside each ELF and at the top of the build directory.

    `tables` are the linker's own, to check against. With `reuse`, an image whose files have not
    changed is not analysed again.
    """
    top = Path(os.path.abspath(build_dir))
    every = images_of_build(top)
    linked = [files for files in every if files.has_run]
    if not linked:
        raise InputError(build_dir, "has not been linked yet; build it first")
    parts = [_part(files, settings or Settings(), reuse, write) for files in linked]
    # Among all the images at once: within one domain, another's table could pass for its own.
    images = [part.report.images[0] for part in parts]
    mismatches = list(check_against_tables(images, tables or tables_in_log(top, linked)))

    # A sysbuild domain is a build directory too, with its own budget and its own reports.
    domains: dict[Path, list[_Part]] = {}
    for part in parts:
        domains.setdefault((part.files.parent or part.files).build_dir or top, []).append(part)
    reports = {folder: _assemble(folder, group, mismatches) for folder, group in domains.items()}
    if top not in reports:
        whole = _assemble(top, parts, mismatches, budgets=False)
        warnings = (*whole.warnings, *(n for r in reports.values() for n in r.warnings))
        reports[top] = replace(
            whole,
            warnings=tuple(dict.fromkeys(warnings)),
            budgets=tuple(result for report in reports.values() for result in report.budgets),
        )
    reports[top] = replace(reports[top], warnings=(*reports[top].warnings, *not_built(every)))
    if write:
        for folder, report in reports.items():
            stems = [folder / "memreport"]
            for part in domains.get(folder, ()):
                stem = _own_stem(part.files, every)
                if len(report.images) == 1:
                    stems.append(stem)
                else:
                    _write(part_of(report, [part.files.name]), [stem], reuse)
            _write(report, list(dict.fromkeys(stems)), reuse)
    return reports[top]


def _part(files: ImageFiles, settings: Settings, reuse: bool, write: bool) -> _Part:
    history = History(files, settings)
    cached = history.cached() if reuse else None
    report = cached or analyze_image(files, settings)
    image = report.images[0]
    baseline = history.baseline(image) if image.items else None
    if write and not cached:
        history.record(report)
    changes = diff_images(baseline, image) if baseline else None
    if changes and files.failed and files.config:
        changes = without_first_link_artefacts(changes)
    return _Part(files, report, changes)


def _assemble(
    folder: Path, parts: list[_Part], mismatches: list[Notice], *, budgets: bool = True
) -> Report:
    report = combine(part.report for part in parts)
    own = [n for n in mismatches if any(n.image == image.name for image in report.images)]
    changes = tuple(part.changes for part in parts if part.changes)
    profile, notices = load_profile(folder, report.images)
    results: list[BudgetResult] = []
    for path, users in budget_files([part.files for part in parts]).items() if budgets else ():
        names = {files.name for files in users}
        images = tuple(image for image in report.images if image.name in names)
        applied = _apply_budget(path, users[0].settings, Report(images=images), notices)
        # A result that is about no image goes with the one whose budget file it came from.
        results += (replace(result, image=result.image or users[0].name) for result in applied)
    return replace(
        report,
        warnings=(*dict.fromkeys((*report.warnings, *own)), *notices),
        changes=Diff(images=changes) if changes else None,
        budgets=tuple(results),
        profile=profile,
    )


def budget_files(images: Sequence[ImageFiles]) -> dict[Path, list[ImageFiles]]:
    """The budget files in force, and the images that each covers."""
    users: dict[Path, list[ImageFiles]] = {}
    for files in images:
        settings = (files.parent or files).settings
        path = settings.budget or (settings.application and settings.application / BUDGET_NAME)
        if path and (settings.budget or path.is_file()):
            users.setdefault(path, []).append(files)
    return users


def _apply_budget(
    path: Path, settings: Settings, report: Report, notices: list[Notice]
) -> tuple[BudgetResult, ...]:
    try:
        from .analysis.budgets import check_budgets
        from .readers.budget_file import read_budget_file
    except ModuleNotFoundError as error:
        hint = install_hint(error.name, portable=True)
        return (BudgetResult(path.name, None, None, None, "not_checked", hint),)
    baseline = None
    try:
        baseline = analyze(settings.baseline) if settings.baseline else None
    except InputError as error:
        notices.append(
            Notice("bad-baseline", f"the baseline {Path(error.path).name} {error.cause}")
        )
    warn_only = settings.budget_warn_only
    try:
        return check_budgets(
            report, read_budget_file(path), baseline, in_build=True, warn_only=warn_only
        )
    except InputError as error:
        outcome: Outcome = "warned" if warn_only else "failed"
        return (BudgetResult(path.name, error.line, None, None, outcome, error.cause),)


def _own_stem(files: ImageFiles, every: Sequence[ImageFiles]) -> Path:
    """`memreport` beside the ELF, with the target's name in front where that would be taken."""
    assert files.output_dir
    shared = sum(other.output_dir == files.output_dir for other in every) > 1
    if shared or files.parent or (len(every) > 1 and files.output_dir == files.build_dir):
        return files.output_dir / f"{files.target}.memreport"
    return files.output_dir / "memreport"


def part_of(report: Report, names: Collection[str]) -> Report:
    """What a report says about some of its images."""
    images = tuple(image for image in report.images if image.name in names)
    changes = tuple(d for d in report.changes.images if d.name in names) if report.changes else ()
    profile = report.profile
    measured = profile and any(image.elf_sha256 == profile.elf_sha256 for image in images)
    return Report(
        images=images,
        warnings=tuple(n for n in report.warnings if n.image is None or n.image in names),
        changes=Diff(images=changes) if changes else None,
        budgets=tuple(result for result in report.budgets if result.image in names),
        profile=profile if measured else None,
    )


def write_reports(report: Report, folder: Path) -> None:
    """`memreport.json` and `memreport.html` in a folder."""
    _write(report, [folder / "memreport"], reuse=False)


def _write(report: Report, stems: list[Path], reuse: bool) -> None:
    text = to_json(report)
    places = [(s.with_name(s.name + ".json"), s.with_name(s.name + ".html")) for s in stems]
    if reuse:
        places = [(j, h) for j, h in places if not h.is_file() or read_optional(j) != text]
    for json_path, html_path in places:
        # A page from an earlier build must not outlive its JSON, whatever goes wrong next.
        with contextlib.suppress(OSError):
            html_path.unlink()
        write_atomic(json_path, text)
    if not places:
        return
    try:
        from .render.html import render_html
    except ModuleNotFoundError as error:
        log.warning("%s is not written: %s", HTML_NAME, install_hint(error.name))
        return
    page = render_html(report)
    for _, html_path in places:
        write_atomic(html_path, page)
