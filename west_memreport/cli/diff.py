"""`memreport diff`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from ..analysis.diff import diff_reports
from ..errors import MemreportError
from ..render.diff import render_diff
from ..store import HTML_NAME, write_reports
from .arguments import ANY_INPUT, add_format, add_output_dir
from .console import emit, log_notices, show_page
from .inputs import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=Path, help=ANY_INPUT)
    parser.add_argument("new", metavar="NEW", type=Path, help="likewise")
    add_format(parser)
    add_output_dir(parser)
    parser.add_argument(
        "--top", type=int, metavar="N", help="rows in each list of text and Markdown; 0 for all"
    )


def run(args: argparse.Namespace) -> int:
    if str(args.old) == str(args.new) == "-":
        raise MemreportError("only one of OLD and NEW can be standard input")
    if args.top is not None and args.top < 0:
        raise MemreportError("--top takes a number of rows, or 0 for all")
    old, new = load(args.old), load(args.new)
    diff = diff_reports(old, new)
    if args.format or not args.output_dir:
        emit(render_diff(diff, args.format or "text", report=new, top=args.top))
    log_notices(diff.warnings, name_images=len(diff.images) > 1)
    if args.output_dir:
        write_reports(replace(new, changes=diff), args.output_dir)
        show_page(args.output_dir / HTML_NAME)
    return 0
