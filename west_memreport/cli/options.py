"""`memreport options`."""

from __future__ import annotations

import argparse

from ..pipeline.inspection import options_of
from ..render.options import render_options
from ..running.recorded import read_recorded
from .arguments import add_format, add_input, input_path, top_rows
from .console import emit, log_notices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "a Zephyr build directory, its ELF or map, or a saved report")
    add_format(parser, ("text", "json", "markdown", "csv"))
    parser.add_argument("--flat", action="store_true", help="one list, not a tree")
    parser.add_argument(
        "--top", type=int, metavar="N", help="only the N largest, in text and Markdown"
    )
    parser.add_argument("--image", metavar="NAME", help="only this image of a sysbuild")


def run(args: argparse.Namespace) -> int:
    top = top_rows(args)
    options = options_of(input_path(args), args.image, read_recorded)
    emit(render_options(options, args.format or "text", flat=args.flat, top=top))
    log_notices(options.warnings, name_images=any(n.image != "app" for n in options.warnings))
    return 0
