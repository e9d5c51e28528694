"""Choosing the verb, and the one place where errors become messages and exit statuses.

A verb is a module of this package with `add_arguments(parser)` and `run(args) -> status`. One that
sets `PASSES_ON_ARGUMENTS` gets the arguments that it does not know in `args.rest`, `--` included.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from ..base.errors import MemreportError, did_you_mean
from ..base.messages import INFO, log
from ..base.version import __version__
from .console import collect_rarely, configure_logging, emit_path, replace_closed_streams

VERBS = {
    "report": ("report", "report on a build directory, ELF, map, build log or saved report"),
    "diff": ("diff", "show what changed between two inputs"),
    "check": ("check", "hold an input against a budget file"),
    "model": ("model", "weights, layers and arena of an ML model"),
    "options": ("options", "what each Kconfig option costs"),
    "why": ("why", "why a symbol or file is in the image"),
    "show": ("show", "what is inside a variable, a type or a function"),
    "stack": ("stack", "the worst case of every stack, from the machine code"),
    "try": ("try_config", "rebuild aside with other Kconfig values, and diff"),
    "shrink": ("shrink", "find Kconfig values with which the build fits, proved by a rebuild"),
    "history": ("history", "record builds in git, and show what each commit cost"),
    "profile": ("profile", "measure memory and latency at run time"),
    "snapshot": ("snapshot", "real use of stacks, heaps and pools, from a board or a core dump"),
}


def verb_list() -> str:
    return "verbs:\n" + "\n".join(f"  {verb:9}{text}" for verb, (_, text) in VERBS.items())


def main(argv: Sequence[str] | None = None, *, prog: str = "memreport", level: int = INFO) -> int:
    """Run a command line and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    replace_closed_streams()
    configure_logging(level)
    collect_rarely()
    try:
        return _dispatch(arguments, prog)
    except SystemExit as stop:  # argparse, after --help or bad usage
        return stop.code if isinstance(stop.code, int) else 2
    except MemreportError as error:
        log.error("%s", error)
        return 2
    except ModuleNotFoundError as error:
        from ..base.requirements import install_hint

        log.error("%s", install_hint(error.name))
        return 2
    except KeyboardInterrupt:
        if sys.stderr.isatty():
            print(file=sys.stderr)  # The cursor is behind a line of progress.
        return 130
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        log.error("%s: %s", error.filename or "output", error.strerror or error)
        return 2


def _dispatch(arguments: list[str], prog: str) -> int:
    first = arguments[0] if arguments else None
    if first in VERBS:
        module, text = VERBS[first]
        return _run_verb(module, arguments[1:], f"{prog} {first}", text)
    if first == "--version":
        print(f"west-memreport {__version__}")
        return 0
    if first in ("--cmake-file", "--module-dir"):
        from ..builds.module import cmake_file, in_ascii, module_dir

        emit_path(in_ascii(cmake_file() if first == "--cmake-file" else module_dir()))
        return 0
    if prog.startswith("west"):
        return _run_verb("build", arguments, prog, "build with `west build`, then report")
    if first not in (None, "-h", "--help"):
        hint = did_you_mean(str(first), VERBS) or "; to build and report, use `west memreport`"
        raise MemreportError(f"{first!r} is not a verb ({', '.join(VERBS)}){hint}")
    print(
        f"usage: {prog} VERB [ARGUMENTS]\n\n{verb_list()}\n\noptions:\n"
        "  --cmake-file  print the CMake file that defines memreport_add()\n"
        "  --module-dir  print the Zephyr module's folder, for EXTRA_ZEPHYR_MODULES\n"
        f"  --version     print the version\n\n`{prog} VERB --help` describes a verb.",
        file=sys.stdout if first else sys.stderr,
    )
    return 0 if first else 2


def _run_verb(name: str, arguments: list[str], prog: str, description: str) -> int:
    module = import_module(f".{name}", __package__)
    parser = argparse.ArgumentParser(
        prog=prog,
        description=description,
        allow_abbrev=False,
        # Without a width, adding an argument imports shutil, to ask for the terminal's.
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=80),
    )
    module.add_arguments(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    if getattr(module, "PASSES_ON_ARGUMENTS", False):
        # argparse would swallow the `--` that `west build` needs to see.
        cut = arguments.index("--") if "--" in arguments else len(arguments)
        args, rest = parser.parse_known_args(arguments[:cut])
        args.rest = rest + arguments[cut:]
    else:
        args, rest = parser.parse_known_args(arguments)
        if rest:  # Positional arguments stand on both sides of an option. This parser is slower.
            args = parser.parse_intermixed_args(arguments)
    if not (getattr(args, "output_dir", None) or getattr(args, "output", None)):
        return int(module.run(args))
    from .outputs import sparing_the_inputs

    with sparing_the_inputs(args):
        return int(module.run(args))
