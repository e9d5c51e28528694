"""The linker's own memory tables, against which a report is checked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..analysis.table_check import check_against_tables
from ..base.dataclasses import replace
from ..builds.failure import mtime
from ..builds.image_files import ImageFiles
from ..records.report import Image, Report


def tables_in(log: Iterable[str] | str) -> list[Image]:
    if not log:  # Most builds have none, and need not load its reader.
        return []
    from ..readers.log import parse_memory_usage

    return parse_memory_usage(log)


def tables_in_build_log(build_dir: Path, images: Sequence[ImageFiles]) -> list[Image]:
    """Twister keeps the build's output. One that is older than a link is another build's."""
    log = build_dir / "build.log"
    if not log.is_file() or mtime(log) < max(mtime(files.map) for files in images):
        return []
    from ..readers.log import read_lines

    return tables_in(read_lines(log))


def with_tables(report: Report, tables: Sequence[Image]) -> Report:
    """The report, with a warning wherever it differs from what the linker printed."""
    notices = (*report.warnings, *check_against_tables(report.images, tables))
    return replace(report, warnings=tuple(dict.fromkeys(notices)))
