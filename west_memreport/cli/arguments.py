"""Arguments that several verbs share."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..base.errors import MemreportError
from ..base.settings import Settings

FORMATS = ("text", "json", "html", "markdown", "csv")
ANY_INPUT = (
    "a build directory, a folder of builds or of saved reports, an ELF, a map, a build log, "
    "a saved report, git:REV or -"
)


def add_input(parser: argparse.ArgumentParser, what: str = ANY_INPUT) -> None:
    """`[INPUT]` and `-d DIR`; `input_path` resolves them."""
    parser.add_argument("input", nargs="?", metavar="INPUT", help=what)
    parser.add_argument(
        "-d",
        "--build-dir",
        metavar="DIR",
        help="the build directory (default: the one that `west build` would use)",
    )


def input_path(args: argparse.Namespace) -> Path:
    if args.input and args.build_dir:
        raise MemreportError("give either INPUT or -d DIR, not both")
    if args.input or args.build_dir:
        return Path(args.input or args.build_dir)
    from ..running.workspace import existing_build_dir

    return existing_build_dir()


def add_format(parser: argparse.ArgumentParser, formats: Sequence[str] = FORMATS) -> None:
    """`--format`, which is None unless it is given."""
    parser.add_argument("--format", choices=formats, help="put this format alone on stdout")


def add_output_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output-dir",
        type=Path,
        metavar="DIR",
        help="write memreport.json and memreport.html there",
    )


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = -1
    if not 0 <= value <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds up to a million")
    return value


def top_rows(args: argparse.Namespace) -> int | None:
    if args.top is not None and args.top < 0:
        raise MemreportError("--top takes a number of rows, or 0 for all")
    top: int | None = args.top
    return top


def add_open(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--open", action="store_true", help="open the page in a browser")


def add_settings(parser: argparse.ArgumentParser, *, models_only: bool = False) -> None:
    """The flags behind `Settings`; `settings_from` collects them."""
    group = parser.add_argument_group("what goes into the report")
    if not models_only:
        group.add_argument(
            "--strings",
            action="store_true",
            help="include the text of string literals, which can hold secrets",
        )
        group.add_argument(
            "--references",
            action="store_true",
            help="include why each symbol is linked, and what each option retains",
        )
        group.add_argument(
            "--stacks", action="store_true", help="include the worst case of each stack"
        )
        group.add_argument(
            "--details",
            action="store_true",
            help="include what is inside each function and variable",
        )
        group.add_argument(
            "--code",
            action="store_true",
            help="include those details, and each function's source text and disassembly",
        )
    for flag, metavar, text in (
        ("--vela", "PATH", "a Vela CSV or output folder for a model in the image"),
        ("--arena", "GLOB", "the symbol of a tensor arena"),
        ("--model-constants", "GLOB", "symbols that hold the constants of a microTVM model"),
        ("--model-workspace", "GLOB", "symbols that hold the workspace of a microTVM model"),
    ):
        group.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings(
        strings=getattr(args, "strings", False),
        references=getattr(args, "references", False),
        stacks=getattr(args, "stacks", False),
        details=getattr(args, "details", False),
        code=getattr(args, "code", False),
        vela=tuple(map(Path, args.vela)),
        arena=tuple(args.arena),
        model_constants=tuple(args.model_constants),
        model_workspace=tuple(args.model_workspace),
    )
