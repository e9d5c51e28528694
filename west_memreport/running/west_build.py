"""Running `west build`, and reporting on what it left."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base.errors import MemreportError
from ..base.files import read_optional
from ..base.messages import log
from ..base.settings import Settings
from ..builds.state import QUIET
from ..pipeline.last_good import carried_over
from ..pipeline.refresh import refresh
from ..readers.cmake_cache import read_cmake_cache
from ..readers.log import parse_stream
from ..records.report import Report
from .boards import BoardRoots, complete_board
from .outcome import BuildWatch
from .process import LiveRun, run_attached
from .recorded import read_recorded
from .workspace import (
    BuildRequest,
    build_dir_for,
    project_dirs,
    west_command,
    west_config,
    zephyr_base,
)


@dataclass(frozen=True)
class BuildOutcome:
    status: int
    build_dir: Path
    report: Report | None
    is_built: bool = False
    """There is a link to report on. Without a report, the fault is then ours."""


def build_and_report(
    arguments: Sequence[str], *, to_stderr: bool = False, settings: Settings | None = None
) -> BuildOutcome:
    """Run `west build` with its output live, and write the build's reports."""
    # The summary is the caller's to print, once and last, so the hook keeps quiet.
    env = {**os.environ, QUIET: "1", "PYTHONUNBUFFERED": "1"}
    request = BuildRequest.parse(arguments)
    arguments, build_dir = _with_complete_board(list(arguments), request, env)
    command = west_command("build", *arguments)
    watch = BuildWatch(build_dir)
    tables = []
    with carried_over(build_dir):
        if request.links_nothing or request.target not in (None, "all"):
            status = run_attached(command, env, to_stderr=to_stderr)
            if request.links_nothing or not watch.has_linked():
                return BuildOutcome(status, build_dir, None)
        else:
            build = LiveRun(command, env, to_stderr=to_stderr)
            tables = parse_stream(build)
            status = build.status
    try:
        if not watch.settle(status == 0, request.domains):
            return BuildOutcome(status, build_dir, None)
        report = refresh(build_dir, settings, tables=tables, read_revision=read_recorded)
    except Exception as error:  # The build's status stands, whatever goes wrong with its report.
        expected = isinstance(error, (MemreportError, OSError))
        log.warning("no report: %s", error if expected else f"internal error ({error!r})")
        return BuildOutcome(status, build_dir, None, is_built=not status)
    return BuildOutcome(status, build_dir, report, is_built=True)


def _with_complete_board(
    arguments: list[str], request: BuildRequest, env: dict[str, str]
) -> tuple[list[str], Path]:
    """The arguments with the board's full name, and the build directory that they lead to."""
    named = request.board or request.define("BOARD") or west_config("build.board")
    build_dir = build_dir_for(request, named)
    cache = read_cmake_cache(build_dir)
    in_arguments = [
        index
        for index, word in enumerate(arguments)
        if named and _names_board(arguments, index, named)
    ]
    cached = cache.get("CACHED_BOARD")
    # Zephyr compares -b with the cached name as text, so a name that it accepted must stay.
    if not named or (
        cached and (cached == named or not (in_arguments or request.pristine == "always"))
    ):
        return arguments, build_dir
    board = _complete(named, request, cache)
    if board == named:
        return arguments, build_dir
    log.info("-- memreport: board %s is %s", named, board)
    for index in in_arguments:
        arguments[index] = arguments[index].removesuffix(named) + board
    if not in_arguments:
        env["BOARD"] = board
    return arguments, build_dir_for(request, board)


def _names_board(arguments: list[str], index: int, board: str) -> bool:
    word, before = arguments[index], arguments[index - 1] if index else ""
    flag = before if word == board else word.removesuffix(board) if word.endswith(board) else ""
    return bool(re.fullmatch(r"-[cfn]*b=?|--board=?|(--cmake-opt=)?-DBOARD(:\w+)?=", flag))


def _complete(board: str, request: BuildRequest, cache: dict[str, str]) -> str:
    zephyr = zephyr_base()
    if not zephyr or board.count("/") > 1:
        return board
    cached_source = cache.get("APP_DIR") or cache.get("APPLICATION_SOURCE_DIR")
    application = request.source_dir or Path(cached_source or "")

    def folders(*names: str) -> list[Path]:
        values = [request.define(name) or cache.get(name) or "" for name in names]
        return [application / word for value in values for word in value.split(";") if word]

    modules = [
        *project_dirs(),
        *folders("ZEPHYR_MODULES", "EXTRA_ZEPHYR_MODULES", "ZEPHYR_EXTRA_MODULES"),
    ]
    roots = BoardRoots.of(zephyr, modules, [application, *folders("BOARD_ROOT", "SOC_ROOT")])
    renames = [zephyr / "boards" / "deprecated.cmake", *folders("ZEPHYR_BOARD_ALIASES")]
    return complete_board(board, roots, "\n".join(map(read_optional, renames)))
