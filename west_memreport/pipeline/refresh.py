"""A build directory's reports: the ledger, with what changed, budgets and run-time results."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.diff import diff_images, without_first_link_artefacts
from ..analysis.table_check import check_against_tables
from ..base.dataclasses import dataclass, replace
from ..base.settings import Settings
from ..builds.image_files import ImageFiles
from ..builds.result_cache import ResultCache
from ..builds.state import CACHE, PROFILE, STATE
from ..records.diff import Diff, ImageDiff
from ..records.notice import Notice
from ..records.report import Image, Report, part_of
from .analyzer import combine, not_built
from .budgeting import budgets_of_build
from .image import ImageAnalysis
from .inputs import RevisionReader, open_build, refuse_revision
from .last_good import LastGood
from .linker_tables import tables_in_build_log
from .report_files import own_stem, write_files

if TYPE_CHECKING:
    from ..records.levers import Remedy


@dataclass(frozen=True)
class _ImageUpdate:
    analysis: ImageAnalysis
    changes: ImageDiff | None
    remedy: Remedy | None

    @property
    def files(self) -> ImageFiles:
        return self.analysis.files


def refresh(
    build_dir: Path,
    settings: Settings | None = None,
    *,
    tables: Sequence[Image] = (),
    reuse: bool = True,
    write: bool = True,
    read_revision: RevisionReader = refuse_revision,
) -> Report:
    """The report of a build, written beside each ELF and at the top of the build directory.

    `tables` are the linker's own, to check against. With `reuse`, an image whose files have not
    changed is not analysed again. `read_revision` is for a baseline that is `git:REV`.
    """
    top = Path(os.path.abspath(build_dir))
    build = open_build(build_dir)
    every, linked = build.set_up, build.images
    analyses = [ImageAnalysis(files, settings, reuse=reuse, keep=write) for files in linked]
    parts = [_update(analysis, write) for analysis in analyses]
    # Tables are matched against all the images at once. Matched domain by domain, one image's
    # table could be taken for another's.
    images = [part.analysis.report.images[0] for part in parts]
    mismatches = list(check_against_tables(images, tables or tables_in_build_log(top, linked)))

    # A sysbuild domain is a build directory too, with its own reports.
    domains: dict[Path, list[_ImageUpdate]] = {}
    for part in parts:
        domains.setdefault((part.files.parent or part.files).build_dir or top, []).append(part)
    reports = {folder: _assemble(folder, group, mismatches) for folder, group in domains.items()}
    whole = reports[top] if list(reports) == [top] else _assemble(top, parts, mismatches)
    results, notices = budgets_of_build(whole, every, read_revision)
    warnings = (*whole.warnings, *(n for r in reports.values() for n in r.warnings), *notices)
    whole = replace(
        whole, warnings=(*dict.fromkeys(warnings), *not_built(every)), budgets=tuple(results)
    )
    for folder, report in reports.items():
        names = {None, *(image.name for image in report.images)}
        reports[folder] = replace(
            report,
            warnings=(*report.warnings, *(n for n in notices if n.image in names)),
            budgets=tuple(result for result in results if result.image in names),
        )
    reports[top] = whole
    if write:
        for folder, report in reports.items():
            stems = [folder / "memreport"]
            pages = ResultCache(folder / STATE / CACHE, reuse, may_write=True).open("pages")
            for part in domains.get(folder, ()):
                stem = own_stem(part.files, every)
                if len(report.images) == 1:
                    stems.append(stem)
                else:
                    write_files(part_of(report, [part.files.name]), [stem], pages)
            write_files(report, list(dict.fromkeys(stems)), pages)
            pages.save()
    return reports[top]


def _update(analysis: ImageAnalysis, write: bool) -> _ImageUpdate:
    files, image = analysis.files, analysis.report.images[0]
    last_good = LastGood(files)
    baseline = last_good.baseline(image) if image.items else None
    if write and image.fits is not False and image.elf_sha256:
        last_good.record(image.elf_sha256, analysis.baseline_json)
    changes = diff_images(baseline, image) if baseline else None
    if changes and files.failed and files.config:
        changes = without_first_link_artefacts(changes)
    is_too_large = image.status == "overflow" or (image.status == "ok" and image.fits is False)
    return _ImageUpdate(analysis, changes, analysis.remedy if is_too_large else None)


def _assemble(folder: Path, parts: list[_ImageUpdate], mismatches: list[Notice]) -> Report:
    report = combine(part.analysis.report for part in parts)
    own = [n for n in mismatches if any(n.image == image.name for image in report.images)]
    changes = tuple(part.changes for part in parts if part.changes)
    profile = None
    if (folder / STATE / PROFILE).is_file():
        from .saved_profile import load_profile

        profile, notices = load_profile(folder, report.images)
        own += notices
    if profile or any(part.files.budget_file for part in parts):
        from .wanted_stacks import with_wanted_stacks

        report = with_wanted_stacks(report, [part.analysis for part in parts], profile)
    return replace(
        report,
        warnings=tuple(dict.fromkeys((*report.warnings, *own))),
        changes=Diff(images=changes) if changes else None,
        remedies=tuple(part.remedy for part in parts if part.remedy),
    )
