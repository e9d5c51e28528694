"""`memreport stack`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..base.errors import MemreportError, did_you_mean
from ..pipeline.stacks import has_overflowed, stacks_in
from ..records.notice import Notice
from ..records.stacks import Stack, Stacks
from ..render.stacks import render_stacks
from .arguments import add_format, add_input, input_path
from .console import emit, log_notices, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "a build directory, also one whose link overflowed, or an ELF")
    parser.add_argument(
        "--thread", metavar="NAME", help="show one stack in full, by its name, symbol or entry"
    )
    parser.add_argument(
        "--calls", action="store_true", help="list every indirect call, with what it can reach"
    )
    add_format(parser, ("text", "json", "markdown", "csv"))
    parser.add_argument("--image", metavar="NAME", help="only this image of a sysbuild")
    parser.add_argument(
        "--budget",
        "--facts",
        type=Path,
        metavar="FILE",
        help="take the `stacks:` list from this file (default: the application's memreport.yaml)",
    )


def run(args: argparse.Namespace) -> int:
    path = input_path(args)
    if has_overflowed(path, args.image):
        result = _with_room(path, args)
    else:
        result = stacks_in(path, args.image, args.budget, with_calls=args.calls)
    if args.thread is not None:
        result = _only(result, args.thread)
    emit(render_stacks(result, args.format or "text", in_full=args.thread is not None))
    log_notices(result.warnings, name_images=any(n.image != "app" for n in result.warnings))
    return 0


def _with_room(path: Path, args: argparse.Namespace) -> Stacks:
    from ..running.recorded import read_recorded
    from ..running.scratch.roomy import with_room

    with with_room(path, args.image, progress, read_recorded) as (scratch, name):
        result = stacks_in(scratch, name, args.budget, with_calls=args.calls)
    text = "the link overflowed, so these are the stacks of a scratch build with more memory"
    return replace(result, warnings=(Notice("scratch-link", text, name), *result.warnings))


def _only(result: Stacks, wanted: str) -> Stacks:
    def is_wanted(stack: Stack) -> bool:
        names = (stack.name, stack.symbol or stack.name, *stack.entries)
        return wanted in names or any(fnmatchcase(name.lower(), wanted.lower()) for name in names)

    every = [stack for image in result.images for stack in image.stacks]
    chosen = [stack for stack in every if stack.name == wanted] or list(filter(is_wanted, every))
    if not chosen:
        names = list(dict.fromkeys(stack.name for stack in every))
        hint = did_you_mean(wanted, names) or f"; the stacks are {', '.join(names) or 'none'}"
        raise MemreportError(f"there is no stack {wanted!r}{hint}")
    images = (replace(i, stacks=tuple(s for s in i.stacks if s in chosen)) for i in result.images)
    return replace(result, images=tuple(image for image in images if image.stacks))
