"""`memreport report`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..base.errors import WriteError
from ..base.messages import log
from ..builds.layout import build_root
from ..pipeline.analyzer import files_of
from ..pipeline.budgeting import with_own_budgets
from ..pipeline.refresh import refresh
from ..pipeline.report_files import HTML_NAME, write_reports
from ..render.report import render_report
from ..running.recorded import read_recorded
from .arguments import (
    add_format,
    add_input,
    add_open,
    add_output_dir,
    add_settings,
    input_path,
    settings_from,
)
from .console import emit, log_notices, show_page
from .inputs import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    add_format(parser)
    add_output_dir(parser)
    add_open(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    path, settings = input_path(args), settings_from(args)
    build_dir = build_root(path) if path.is_dir() else None
    folder = args.output_dir
    in_place = bool(build_dir) and not (args.format or folder)
    if not build_dir:
        report = load(path, settings)
        report = with_own_budgets(report, files_of(path, report), read_recorded)
    else:
        try:
            report = refresh(
                build_dir, settings, reuse=False, write=in_place, read_revision=read_recorded
            )
        except WriteError as error:  # Someone else's build can still be read.
            log.warning("%s", error)
            report = refresh(build_dir, settings, write=False, read_revision=read_recorded)
            in_place = False
    if args.open and not (folder or in_place):
        import tempfile

        folder = Path(tempfile.mkdtemp(prefix="memreport-"))
    page = build_dir / HTML_NAME if build_dir and in_place else None
    if folder:
        page = write_reports(report, folder, "report")
    if args.format or not args.output_dir:
        emit(render_report(report, args.format or "text"))
    log_notices(report.warnings, name_images=len(report.images) > 1)
    if page:
        show_page(page, open_it=args.open)
    return 0
