"""`memreport show`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..base.errors import MemreportError
from ..pipeline.show import show
from ..render.show import render_show
from .arguments import add_format, add_input, input_path, top_rows
from .console import emit, log_notices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "a build directory, an ELF, or a map whose object files are in place")
    parser.add_argument(
        "name", metavar="NAME", help="a variable, a structure, or a function, even an inlined one"
    )
    parser.add_argument(
        "--code", action="store_true", help="print the disassembly between the source lines"
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="OLD",
        help="show which parts changed since this build directory or ELF",
    )
    parser.add_argument("--top", type=int, metavar="N", help="rows in each table, or 0 for all")
    add_format(parser, ("text", "json", "markdown"))
    parser.add_argument("--image", metavar="NAME", help="only this image of a sysbuild")


def run(args: argparse.Namespace) -> int:
    if args.input in ("struct", "union", "class") and not Path(args.input).exists():
        args.input, args.name = None, f"{args.input} {args.name}"
    if not (name := " ".join(args.name.split())):
        raise MemreportError("NAME is empty")
    top = top_rows(args)
    result = show(input_path(args), name, args.image, with_code=args.code, against=args.against)
    emit(render_show(result, args.format or "text", top))
    log_notices(result.warnings, name_images=any(n.image != "app" for n in result.warnings))
    return 0
