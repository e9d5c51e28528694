"""`memreport diff`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from ..analysis.diff import diff_reports
from ..base.errors import MemreportError
from ..pipeline.analyzer import files_of
from ..pipeline.budgeting import with_own_budgets
from ..pipeline.report_files import write_reports
from ..records.diff import Diff
from ..records.report import Report
from ..render.diff import render_diff
from ..running.recorded import read_recorded
from . import model_diff
from .arguments import ANY_INPUT, add_format, add_output_dir, top_rows
from .console import emit, log_notices, show_page
from .inputs import load_both


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = f"{ANY_INPUT}; or a model, to compare with another"
    parser.add_argument("old", metavar="OLD", type=Path, help=what)
    parser.add_argument("new", metavar="NEW", type=Path, help="likewise")
    add_format(parser)
    add_output_dir(parser)
    parser.add_argument(
        "--top", type=int, metavar="N", help="rows in each list of text and Markdown; 0 for all"
    )


def run(args: argparse.Namespace) -> int:
    if str(args.old) == str(args.new) == "-":
        raise MemreportError("only one of OLD and NEW can be standard input")
    top = top_rows(args)
    if model_diff.compares_models(args.old, args.new):
        return model_diff.run(args)
    old, new = load_both(args.old, args.new)
    if args.output_dir:
        new = with_own_budgets(new, files_of(args.new, new), read_recorded)
    show_diff(diff_reports(old, new), new, args, top)
    return 0


def show_diff(diff: Diff, new: Report, args: argparse.Namespace, top: int | None = None) -> None:
    """Print or write a diff, as `--format` and `--output-dir` ask."""
    if args.format or not args.output_dir:
        emit(render_diff(diff, args.format or "text", report=new, top=top))
    log_notices(diff.warnings, name_images=len(diff.images) > 1)
    if args.output_dir:
        show_page(write_reports(replace(new, changes=diff), args.output_dir, "diff"))
