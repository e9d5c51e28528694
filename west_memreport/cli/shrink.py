"""`memreport shrink`."""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

from ..analysis.levers.goals import Margin, RegionTarget, limits_of, parse_margin, parse_target
from ..base.errors import InputError, MemreportError
from ..base.messages import log
from ..pipeline.levers import (
    BudgetedImage,
    LeverSurvey,
    check_banks,
    check_options,
    estimate,
    idle_allowances,
    read_build,
)
from ..records.notice import Notice
from ..records.shrink import Shrink
from ..render.shrink import render_shrink
from ..running.recorded import read_recorded
from .arguments import add_format, add_input, input_path, top_rows
from .console import emit, log_lines, log_notices, progress

_LAST_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "a Zephyr build directory, also one whose link overflowed")
    parser.add_argument("--estimate", action="store_true", help="list the levers; build nothing")
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="REGION=SIZE",
        help="also use at most this much of a region: FLASH=200K, or RAM=90%% of its size",
    )
    parser.add_argument(
        "--margin",
        metavar="SIZE",
        help="leave this much room below every limit: 2K, 5%% or 0 (default: a little, if cheap)",
    )
    parser.add_argument(
        "--moves", action="store_true", help="let the plan move data to memory that lies idle"
    )
    parser.add_argument(
        "--move-to",
        action="append",
        default=[],
        metavar="BANK",
        help="as --moves, and also use this bank, which is otherwise left to you",
    )
    parser.add_argument(
        "--keep", action="append", default=[], metavar="CONFIG_X", help="leave this option as it is"
    )
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="CONFIG_X",
        help="let the search take this lever, which is otherwise left to you",
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="the fragment to write (default: BUILD-shrink.conf, beside the build directory)",
    )
    parser.add_argument("--image", metavar="NAME", help="this image of a sysbuild")
    parser.add_argument(
        "--builds",
        type=int,
        metavar="N",
        help="stop after N builds (default: 8, or 16 while nothing fits)",
    )
    parser.add_argument(
        "--scratch", type=Path, metavar="DIR", help="build there, and keep it for the next run"
    )
    add_format(parser, ("text", "json", "markdown", "csv"))
    parser.add_argument(
        "--top", type=int, metavar="N", help="levers of each step in text and Markdown; 0 for all"
    )


def _options(given: list[str]) -> list[str]:
    """Each is `CONFIG_X` or `X`, also as a line of a configuration file, or several with commas."""
    words = (word.strip().partition("=")[0] for words in given for word in words.split(","))
    return ["CONFIG_" + word.removeprefix("CONFIG_") for word in words]


def run(args: argparse.Namespace) -> int:
    top, path = top_rows(args), input_path(args)
    targets = [parse_target(text) for text in args.target]
    margin = None if args.margin is None else parse_margin(args.margin)
    keep, allow = _options(args.keep), _options(args.allow)
    if args.builds is not None and args.builds < 1:
        raise MemreportError("--builds takes a number above 0; --estimate builds nothing")
    if args.estimate and args.output:
        raise MemreportError("--estimate makes no plan, so there is nothing for --output")
    status = 0
    if args.estimate:
        shrink = estimate(
            *(path, args.image, targets, keep, allow, read_recorded, margin),
            with_moves=args.moves or bool(args.move_to),
            banks=args.move_to,
        )
    else:
        with contextlib.ExitStack() as stack:
            shrink, status = _search(path, targets, margin, keep, allow, args, stack)
    emit(render_shrink(shrink, args.format or "text", top))
    log_notices(shrink.warnings, name_images=len(shrink.images) > 1)
    return status


def _in_most_need(
    readings: list[BudgetedImage], targets: list[RegionTarget]
) -> tuple[BudgetedImage, list[Notice]]:
    """The image to work on, and a warning for each other that does not fit."""
    troubled = [reading for reading in readings if not reading.shortfall({}).fits]
    chosen = readings[0] if targets or not troubled else troubled[0]
    others = [reading.image.name for reading in troubled if reading is not chosen]
    text = "{0} does not meet its targets either; run shrink with --image {0}"
    return chosen, [Notice("other-image", text.format(name), name) for name in others]


def _search(
    path: Path,
    targets: list[RegionTarget],
    margin: Margin | None,
    keep: list[str],
    allow: list[str],
    args: argparse.Namespace,
    stack: contextlib.ExitStack,
) -> tuple[Shrink, int]:
    from ..running.scratch.bench import Bench
    from ..running.scratch.folders import Original, Scratch
    from ..running.scratch.fragment import Fragment
    from ..running.scratch.moving import Snippet, make_moves
    from ..running.scratch.shrinking import Shrinking
    from ..running.scratch.trial import BuildError

    def temporary() -> Scratch:
        folder = tempfile.TemporaryDirectory(prefix="memreport-shrink-", ignore_cleanup_errors=True)
        return Scratch(Path(stack.enter_context(folder)), original)

    original = Original(path)
    readings = read_build(original.build_dir, args.image or original.named_image, read_recorded)
    reading, notices = _in_most_need(readings, targets)
    check_options(keep, allow, [reading])
    check_banks(args.move_to, [reading])
    limits_of(targets, reading.image)
    users, build_dir = reading.files, original.build_dir
    folder = users.name if original.domains else ""
    if not users.build_dir or users.build_dir.resolve() != (build_dir / folder).resolve():
        raise InputError(path, f"{users.name} is a child image, for which only --estimate works")
    stem = "-".join(filter(None, (build_dir.name, folder, "shrink.conf")))
    fragment = Fragment(args.output or build_dir.parent / stem, users, folder and f"{folder}_")
    snippet = None
    if args.moves or args.move_to:
        snippet = Snippet(fragment.path.with_suffix(".moves.cmake"), original, folder)
    scratch = Scratch(args.scratch, original) if args.scratch else temporary()
    bench = Bench(original, scratch, folder, progress, read_recorded)
    interrupted = False
    try:
        bench.adopt_edits()
        if reason := original.out_of_date(users.name):
            log.info("-- memreport: building without any lever first: %s", reason)
            # Its object files are read throughout, so the search must not build over them.
            bench.move_to(temporary())
            bench.set({})
            reading = bench.measure()
            bench.move_to(scratch)
        survey = LeverSurvey(reading, targets, keep, users, allow, margin, args.move_to)
        has_goal = not survey.shortfall.fits or bool(targets or margin)
        moved = make_moves(survey, bench, folder, keep, args.builds) if snippet else None
        if moved and moved.reading:
            # The levers are those of the build that has the moves, whose files must stay as well.
            # Moves name object files, which LTO does away with.
            kept = [*keep, *bench.base, "CONFIG_LTO"]
            survey = LeverSurvey(moved.reading, targets, kept, users, allow, margin)
            bench.move_to(temporary())
        shrinking = Shrinking(survey, bench, args.builds)
        try:
            if has_goal:
                shrinking.search()
            else:
                shrinking.measure_each()
        except KeyboardInterrupt:
            interrupted = True
    except BuildError:
        log_lines("\n".join(bench.output[-_LAST_LINES:]))
        raise MemreportError(
            "the scratch build fails without any lever; yours is untouched"
        ) from None
    image, found = shrinking.result()
    found += idle_allowances(allow, [image])
    image = moved.added_to(image) if moved else image
    assert image.plan
    plan = image.plan
    for_moves: tuple[str, ...] = ()
    if snippet and moved and moved.taken:
        for_moves = (snippet.write(moved.taken),)
        plan = replace(plan, snippet=str(snippet.path))
        log.info("-- memreport: wrote %s", snippet.path)
    if plan.settings or for_moves or args.output or (plan.fits and plan.builds):
        pinned = {name: value for name, value in plan.settings.items() if name in survey.pinned}
        arguments = fragment.cmake_arguments(pinned) if plan.settings else ()
        plan = replace(plan, fragment=str(fragment.path), cmake_arguments=(*arguments, *for_moves))
        dropped = [entry.settings for entry in plan.dropped]
        offered = [v for v in image.levers if v.measured and v.settings not in dropped]
        fragment.write(plan, [] if image.unmet else offered)
        log.info("-- memreport: wrote %s", fragment.path)
        for name, value in pinned.items():
            text = (
                f"{name} is set on the command line, which beats a fragment: give -D{name}={value}"
            )
            found.append(Notice("set-on-command-line", text, image.name))
    others = (
        replace(p, cmake_arguments=(*fragment.defines(p.settings), *for_moves))
        for p in image.alternatives
    )
    image = replace(image, plan=plan, alternatives=tuple(others))
    shrink = Shrink(images=(image,), warnings=(*notices, *found))
    return shrink, 130 if interrupted else int(not plan.fits or bool(notices))
