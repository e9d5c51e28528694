"""`memreport try`."""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

from ..analysis.diff import diff_reports
from ..base.errors import MemreportError
from ..base.messages import log
from ..render.document import printable
from ..render.summary import fit_in_words
from ..running.scratch.folders import Original, Scratch
from ..running.scratch.trial import BuildError, Trial
from .arguments import add_format, add_output_dir, input_path, top_rows
from .diff import show_diff

_MAX_NAMED = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="+",
        metavar="CONFIG_X=VALUE",
        help="under sysbuild also IMAGE_CONFIG_X=VALUE and SB_CONFIG_X=VALUE",
    )
    parser.add_argument(
        "-d",
        "--build-dir",
        metavar="DIR",
        help="the build to compare with (default: the one that `west build` would use)",
    )
    parser.add_argument(
        "--scratch", type=Path, metavar="DIR", help="build there, and keep it for the next try"
    )
    parser.add_argument(
        "--rebuild-baseline",
        action="store_true",
        help="compare with a fresh build; done anyway if sources are newer than the build",
    )
    add_format(parser)
    add_output_dir(parser)
    parser.add_argument(
        "--top", type=int, metavar="N", help="rows in each list of text and Markdown; 0 for all"
    )


def run(args: argparse.Namespace) -> int:
    words, top = list(args.words), top_rows(args)
    args.input = words.pop(0) if words[1:] and Path(words[0]).is_dir() else None
    if bad := [word for word in words if "=" not in word]:
        raise MemreportError(f"{bad[0]!r} is not of the form CONFIG_NAME=VALUE")
    original = Original(input_path(args))
    wanted = list({a[:2]: a for a in map(original.assignment, words)}.values())
    with contextlib.ExitStack() as stack:
        folder = args.scratch or stack.enter_context(
            tempfile.TemporaryDirectory(prefix="memreport-try-", ignore_cleanup_errors=True)
        )
        trial = Trial(original, Scratch(Path(folder), original))
        try:
            old = trial.baseline(rebuild=args.rebuild_baseline)
            notices = trial.configure(wanted)
            status, new = trial.build() if trial.changes else (0, old)
        except BuildError as error:
            log.error("the scratch build failed; your own build is untouched")
            return error.status
    diff = diff_reports(old, new)
    if others := [
        text for key, text in trial.changes.items() if key not in [a[:2] for a in wanted]
    ]:
        more = f" and {len(others) - _MAX_NAMED} more" if others[_MAX_NAMED:] else ""
        log.info("Kconfig also changed %s%s", ", ".join(others[:_MAX_NAMED]), more)
    show_diff(replace(diff, warnings=(*notices, *diff.warnings)), new, args, top)
    for image in new.images:
        log.info("%s", printable(fit_in_words(image, named=len(new.images) > 1)))
    return status
