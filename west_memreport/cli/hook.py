"""The steps that `cmake/hook.py` runs inside a build."""

from __future__ import annotations

import logging
import os
from importlib import import_module
from pathlib import Path

from ..build.failure import Failure, clear_failure, mtime, record_failure
from ..build.image_files import STATE, ImageFiles
from ..build.layout import images_of_build
from ..build.outcome import BUDGET_BROKEN
from ..build.zephyr_images import top_of
from ..files import locked, write_atomic
from ..render.document import Heading, to_text
from ..render.summary import budget_table, summary_blocks
from ..report import Report
from ..store import HTML_NAME, part_of, refresh
from .console import collect_rarely, configure_logging, log, log_lines, log_notices, show_page

QUIET = "MEMREPORT_QUIET"
"""Set this environment variable to 1, and a build prints only a broken budget or a fault."""


def log_summary(report: Report, *, budgets: bool = False) -> None:
    blocks = list(summary_blocks(report))
    if budgets and report.budgets:
        blocks += [Heading("Budgets"), budget_table(report.budgets)]
    log_lines(to_text(blocks))
    log_notices(report.warnings, name_images=len(report.images) > 1)


def _start() -> bool:
    quiet = os.environ.get(QUIET, "0") not in ("", "0")
    configure_logging(logging.ERROR if quiet else logging.INFO)
    collect_rarely()
    return quiet


def _refresh(build_dir: Path) -> tuple[Report, Path]:
    """A sysbuild domain refreshes the combined report too, since a failed image or `--domain`
    skips every step at the top."""
    top = top_of(build_dir)
    with locked(top / STATE / "lock"):  # Images can be linked in parallel.
        report = refresh(top)
    return report, top


def _images(build_dir: Path, key: str) -> list[ImageFiles]:
    """The image whose state folder is `key`, and TF-M's that go with it."""
    state_dir = build_dir / STATE / key
    return [f for f in images_of_build(build_dir) if (f.parent or f).state_dir == state_dir]


def after_link(build_dir: Path, key: str, failure: tuple[int, str] | None) -> None:
    """`key` names the image's state folder. `failure` is when the link began, and its errors."""
    quiet = _start()
    state_dir = build_dir / STATE / key
    clear_failure(state_dir)
    if failure:
        started, errors = failure
        maps = [files.map for files in _images(build_dir, key) if not files.parent]
        maps += build_dir.glob("zephyr/zephyr_*.map") if key == "zephyr" else ()
        newest = max(maps, key=mtime, default=None)
        fresh = newest.name if newest and mtime(newest) >= started else None
        record_failure(state_dir, Failure(fresh, errors))
    report, top = _refresh(build_dir)
    if not quiet:
        log_summary(part_of(report, {files.name for files in _images(build_dir, key)}))
        show_page(top / HTML_NAME)


def check_budget(build_dir: Path, key: str) -> tuple[bool, list[Path]]:
    """Whether the build is within its budgets, and the baselines that this depends on."""
    clear_failure(build_dir / STATE / key)
    own = _images(build_dir, key)
    configure_logging(logging.ERROR)  # The step after the link has given the report's warnings.
    results = part_of(_refresh(build_dir)[0], {files.name for files in own}).budgets
    _start()
    if results:
        import_module("yaml")  # If it is missing nothing was checked, and the hook says so.
    log_lines(to_text([Heading("Budgets"), budget_table(results)] if results else []))
    broken = [result for result in results if result.outcome in ("failed", "warned")]
    for result in broken:
        level = logging.ERROR if result.outcome == "failed" else logging.WARNING
        place = f" (line {result.line})" if result.line else ""
        log.log(level, "budget %s%s: %s", result.rule, place, result.message)
    within = all(result.outcome == "warned" for result in broken)
    if not within:
        write_atomic(build_dir / STATE / BUDGET_BROKEN, "")
    baselines = (files.settings.baseline for files in own)
    return within, [path if path.exists() else path.parent for path in baselines if path]
