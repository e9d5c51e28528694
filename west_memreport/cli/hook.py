"""The steps that `cmake/hook.py` runs inside a build."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base.dataclasses import dataclass
from ..base.errors import WriteError
from ..base.files import locked, read_optional, write_atomic
from ..base.messages import ERROR, INFO, WARNING
from ..base.revisions import revision_in
from ..base.text import decode
from ..builds.failure import Failure, clear_failure, mtime, record_failure
from ..builds.image_files import BUDGET_NAME, ImageFiles
from ..builds.layout import images_beside, images_of_build
from ..builds.result_cache import package_folders
from ..builds.state import ANNOUNCED, BUDGET_BROKEN, LOCK, QUIET, STATE, image_state
from ..builds.zephyr_folders import is_zephyr_build, top_of
from ..pipeline.budgeting import stopping_results
from ..pipeline.refresh import refresh
from ..pipeline.report_files import HTML_NAME
from ..records.budgets import BudgetResult
from ..records.diff import BASELINE_WARNINGS
from ..records.report import Report, part_of
from ..render.brief import brief_blocks, is_routine
from ..render.document import Heading, to_text
from ..render.summary import budget_table, summary_blocks
from ..running.recorded import read_recorded
from .console import collect_rarely, configure_logging, log_lines, log_notices, show_page
from .verdicts import log_budget_results

_OF_BUDGETS = ("bad-baseline", "unused-budget", *BASELINE_WARNINGS)
"""The warnings that the budget step repeats, because it can run without a link."""


def log_summary(report: Report, build_dir: Path | None = None, *, budgets: bool = False) -> None:
    blocks = list(summary_blocks(report, build_dir))
    if budgets and report.budgets:
        blocks += [Heading("Budgets"), budget_table(report.budgets)]
    log_lines(to_text(blocks))
    log_notices(report.warnings, name_images=len(report.images) > 1)


def _start() -> bool:
    quiet = os.environ.get(QUIET, "0") not in ("", "0")
    configure_logging(ERROR if quiet else INFO)
    collect_rarely()
    return quiet


def _refresh(build_dir: Path) -> tuple[Report, Path]:
    """A sysbuild domain refreshes the combined report too, since a failed image or `--domain`
    skips every step at the top."""
    top = top_of(build_dir) if is_zephyr_build(build_dir) else build_dir
    with locked(top / STATE / LOCK):  # Images can be linked in parallel.
        report = refresh(top, read_revision=read_recorded)
    return report, top


def _images(build_dir: Path, key: str) -> list[ImageFiles]:
    """The image whose state folder is `key`, and TF-M's that go with it."""
    state_dir = image_state(build_dir, key)
    return [f for f in images_of_build(build_dir) if (f.parent or f).state_dir == state_dir]


def after_link(build_dir: Path, key: str, failure: tuple[int, bytes] | None) -> bool:
    """`key` names the image's state folder. `failure` is when the link began, and its errors.
    Returns whether the budget step would let the build pass."""
    quiet = _start()
    state_dir = image_state(build_dir, key)
    clear_failure(state_dir)
    if failure:
        started, errors = failure
        maps = [files.map for files in _images(build_dir, key) if not files.parent]
        maps += build_dir.glob("zephyr/zephyr_*.map") if key == "zephyr" else ()
        newest = max(maps, key=mtime, default=None)
        fresh = newest.name if newest and mtime(newest) >= started else None
        record_failure(state_dir, Failure(fresh, decode(errors)))
    report, top = _refresh(build_dir)
    own = _images(build_dir, key)
    report = part_of(report, {files.name for files in own})
    unchanged = _announce(report, own)
    if not quiet:
        _log_link(report, unchanged, top)
    return not (report.budgets and stopping_results(report.budgets, images_beside(own[0])))


def _log_link(report: Report, unchanged: set[str], top: Path) -> None:
    if is_routine(report):
        log_lines(to_text(brief_blocks(report, unchanged)))
        log_notices(report.warnings, name_images=len(report.images) > 1)
    else:
        log_summary(report, top)
    show_page(top / HTML_NAME)


def _announce(report: Report, own: list[ImageFiles]) -> set[str]:
    """Note each good ELF, and name the images whose ELF was noted before. The last good report
    cannot tell this, because another image's step may have refreshed it a moment ago."""
    notes = {files.name: files.state_dir / ANNOUNCED for files in own if files.state_dir}
    unchanged = set()
    for image in report.images:
        if image.status != "ok" or not image.elf_sha256:
            continue
        if read_optional(notes[image.name]) == image.elf_sha256:
            unchanged.add(image.name)
        else:
            write_atomic(notes[image.name], image.elf_sha256)
    return unchanged


@dataclass(frozen=True)
class Applied:
    within: bool
    """No rule fails the build."""
    settled: bool
    """Every rule was applied, so that there is nothing to say until one of `watched` changes."""
    watched: list[Path]


def apply_budget(build_dir: Path, key: str) -> Applied:
    """Hold the image against the budgets of its build."""
    clear_failure(image_state(build_dir, key))
    own = _images(build_dir, key)
    configure_logging(ERROR)  # The step after the link has given the report's warnings.
    report = part_of(_refresh(build_dir)[0], {files.name for files in own})
    results = report.budgets
    _start()
    if results:
        _log_budgets(results)
    configure_logging(WARNING)  # Even a quiet build says what it could not check.
    is_first = any(result.awaits_baseline for result in results)
    codes = ("unused-budget",) if is_first else _OF_BUDGETS  # One line has said it.
    log_notices(notice for notice in report.warnings if notice.code in codes)
    log_budget_results(results)
    every = images_beside(own[0]) if own else []
    within = not stopping_results(results, every)
    if not within:
        with contextlib.suppress(WriteError):
            write_atomic(build_dir / STATE / BUDGET_BROKEN, "")
    if any(f.settings.baseline and revision_in(f.settings.baseline) is not None for f in every):
        return Applied(within, settled=False, watched=[])  # No file tells when a revision moves.
    settled = not any(r.outcome == "not_checked" and not r.awaits_baseline for r in results)
    watched = [path for path in _watched(every) if path.exists()]
    watched += package_folders()  # A verdict must not outlive the code that gave it.
    if any(files.budget_file for files in every):  # The next link has to be held against it too.
        programs = [files.elf for files in own if files.elf]
        watched, settled = watched + programs, settled and bool(programs)
    return Applied(within, settled, watched)


def _log_budgets(results: Sequence[BudgetResult]) -> None:
    """One line, unless something needs attention."""
    from ..render.check import budget_headline, routine_line

    if line := routine_line(results):
        log_lines(to_text([Heading(line)]))
    else:
        log_lines(to_text([Heading(budget_headline(results)), budget_table(results)]))


def _watched(images: Sequence[ImageFiles]) -> Iterator[Path]:
    """The time of its folder tells when a file appears. A baseline that is a build directory
    changes with its report."""
    for settings in (files.settings for files in images):
        budget = settings.budget or (settings.application and settings.application / BUDGET_NAME)
        if budget:
            yield from (budget.parent, budget)
        if baseline := settings.baseline:
            yield from (baseline.parent, baseline, baseline / "memreport.json")
