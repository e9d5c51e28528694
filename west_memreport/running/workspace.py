"""The west workspace: its configuration, its Zephyr, and where `west build` builds."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..base.errors import MemreportError
from ..builds.layout import build_root
from ..readers.cmake_cache import read_cmake_cache

WEST_OPTIONS: list[str] = []
"""What stood before the command's name (`-v`, `-q`), to be passed on. The extension sets it."""


def west_command(*arguments: str, python: str | None = None) -> list[str]:
    return [python or sys.executable, "-m", "west", *WEST_OPTIONS, *arguments]


@cache
def topdir() -> Path | None:
    try:
        from west.util import WestNotFound, west_topdir
    except ImportError:
        return None
    try:
        return Path(west_topdir())
    except WestNotFound:
        return None


def west_config(option: str) -> str | None:
    try:
        from west.configuration import Configuration, MalformedConfig
    except ImportError:
        return None
    try:
        value: str | None = Configuration(topdir=topdir()).get(option)
    except MalformedConfig:
        return None  # west says so itself.
    return value


def project_dirs() -> list[Path]:
    """The folders of the manifest's projects."""
    from west.manifest import Manifest

    try:
        return [Path(p.abspath) for p in Manifest.from_topdir(topdir()).projects if p.abspath]
    except Exception:  # A manifest has many ways to be wrong, and `west build` will say which.
        return []


def zephyr_base() -> Path | None:
    if base := os.environ.get("ZEPHYR_BASE"):  # west sets it for its extensions.
        return Path(base)
    top = topdir()
    return top / (west_config("zephyr.base") or "zephyr") if top else None


@dataclass(frozen=True)
class BuildRequest:
    """What a `west build` command line asks for, as far as the report depends on it."""

    board: str | None
    source_dir: Path | None
    build_dir: Path | None
    target: str | None
    domains: tuple[str, ...]
    pristine: str | None
    links_nothing: bool
    cmake_arguments: tuple[str, ...]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> BuildRequest:
        arguments = list(arguments)
        cut = arguments.index("--") if "--" in arguments else len(arguments)
        own, cmake_options = _without_cmake_options(arguments[:cut])
        parser = argparse.ArgumentParser("west memreport", add_help=False, allow_abbrev=False)
        for flags in (
            "-b --board", "-d --build-dir", "-s --source-dir", "-t --target", "-T --test-item",
            "-o --build-opt", "-S --snippet", "--shield", "--extra-conf", "--extra-dtc-overlay",
        ):  # fmt: skip
            parser.add_argument(*flags.split())
        for flags in (
            "-n --just-print --dry-run --recon",
            "--cmake-only",
            "-c --cmake",
            "-f --force",
        ):
            parser.add_argument(*flags.split(), action="store_true")
        parser.add_argument("--domain", action="append", default=[])
        parser.add_argument("-p", "--pristine", nargs="?", const="always")
        args, rest = parser.parse_known_args(own)
        rest = [word for word in rest if word not in ("--sysbuild", "--no-sysbuild")]
        source = args.source_dir or _application_among(rest)
        if not source and args.test_item:
            source = os.path.dirname(args.test_item)
        configured: list[str] = []
        with contextlib.suppress(ValueError):
            configured = shlex.split(west_config("build.cmake-args") or "")
        return cls(
            board=args.board,
            source_dir=Path(source) if source else None,
            build_dir=Path(args.build_dir) if args.build_dir else None,
            target=args.target,
            domains=tuple(args.domain),
            pristine=args.pristine or west_config("build.pristine"),
            links_nothing=args.just_print or args.cmake_only,
            cmake_arguments=(*rest, *cmake_options, *arguments[cut + 1 :], *configured),
        )

    def define(self, name: str) -> str | None:
        """A CMake variable from `-DNAME=` or `-DNAME:TYPE=`, else from the environment."""
        for word in reversed(self.cmake_arguments):
            key, found, value = word.removeprefix("-D").partition("=")
            if found and key.partition(":")[0] == name:
                return value
        return os.environ.get(name)


def _without_cmake_options(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The other arguments, and the words in the values of `--cmake-opt`."""
    others: list[str] = []
    options: list[str] = []
    words = iter(arguments)
    for word in words:
        flag, has_value, value = word.partition("=")
        if flag == "--cmake-opt":
            options += re.split(r" +(?=-)", value if has_value else next(words, ""))
        else:
            others.append(word)
    return others, options


def _application_among(words: Sequence[str]) -> str | None:
    """A newer `west build` has flags that are not known here, and a word after one may be its
    value. Such a word is the application only if it is a CMake project and no other word is."""
    free: list[str] = []
    doubtful: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        if not word.startswith("-"):
            after_flag = before.startswith("-") and "=" not in before
            (doubtful if after_flag else free).append(word)
    projects = (word for word in doubtful if os.path.isfile(os.path.join(word, "CMakeLists.txt")))
    return next(iter(free), None) or next(projects, None)


def _is_configured(path: Path) -> bool:
    return "ZEPHYR_BASE" in read_cmake_cache(path)


def _format_dir(board: str | None, source_dir: Path) -> Path | None:
    """`build.dir-fmt` filled in. A value that is not known becomes a glob's `*`."""
    pattern = west_config("build.dir-fmt")
    if not pattern:
        return None
    source, here, top = Path(os.path.abspath(source_dir)), Path.cwd(), topdir() or Path.cwd()
    values = {
        "board": board or "*",
        "app": source.name,
        "source_dir": "" if here.is_relative_to(source) else os.path.relpath(source, here),
        "west_topdir": top,
        "source_dir_workspace": source.relative_to(
            top if source.is_relative_to(top) else source.anchor
        ),
    }
    try:
        return Path(pattern.format_map(values))
    except (LookupError, ValueError, AttributeError):
        return None


def build_dir_for(request: BuildRequest, board: str | None) -> Path:
    """The directory that `west build` will use."""
    if request.build_dir:
        return Path(os.path.abspath(request.build_dir))
    formatted = _format_dir(board, request.source_dir or Path.cwd())
    if not (formatted and _is_configured(formatted)) and _is_configured(Path.cwd()):
        return Path.cwd()
    return Path(os.path.abspath(formatted or "build"))


def existing_build_dir() -> Path:
    """For a verb without INPUT: `build.dir-fmt`, this directory, or `build`."""
    import glob

    candidates = [Path(), Path("build")]
    if pattern := west_config("build.dir-fmt"):
        board = os.environ.get("BOARD") or west_config("build.board")
        exact = _format_dir(board, Path.cwd())
        if exact and build_root(exact):
            return exact
        # As `west flash` does, accept the only build that fits the pattern.
        prefix = pattern.replace("{west_topdir}", str(topdir() or ".")).partition("{")[0]
        found = [
            Path(p).parent
            for p in glob.glob(glob.escape(prefix) + "*/**/CMakeCache.txt", recursive=True)
        ]
        found = [p for p in found if build_root(p) and not any(q in p.parents for q in found)]
        if len(found) > 1 and not build_root(Path()):
            names = ", ".join(map(str, sorted(found)[:8]))
            raise MemreportError(f"several builds fit build.dir-fmt; name one: {names}")
        candidates[1:1] = found
    for candidate in candidates:
        if build_root(candidate):
            return candidate
    raise MemreportError("there is no build directory here; name an INPUT, or use -d DIR")
