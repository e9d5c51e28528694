"""`memreport profile`: measure at run time, on a target or on the host."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..base.errors import MemreportError
from ..base.files import refuse_to_replace, write_atomic
from ..base.messages import log
from ..records.profile import Profile
from ..records.report import Report
from ..render.profile import render_profile, usage_csv
from .arguments import add_format, add_output_dir, seconds
from .console import emit, log_notices, progress

PASSES_ON_ARGUMENTS = True

_EXAMPLES = """\
examples:
  %(prog)s -b qemu_cortex_m3 APP      build, run and measure; takes `west build`'s arguments
  %(prog)s --serial /dev/ttyACM0      read a board's console
  %(prog)s --log console.log          read a saved console
  %(prog)s --model A.tflite --backend litert,tflm

GPU and NPU memory is not measured.
"""
_SUFFIXES = {".json": "json", ".csv": "csv", ".html": "html", ".txt": "text"}
_ONLY_WITH = {
    "backend": ("model",),
    "runs": ("model",),
    "baud": ("serial",),
    "dumps": ("build", "serial"),
    "timeout": ("build", "serial", "model"),
    "emulated": ("build", "serial", "log"),
    "build_dir": ("build", "serial", "log"),
}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--serial", metavar="PORT", help="read a serial port instead of building")
    source.add_argument("--log", metavar="FILE", help="read a saved console log, or - for stdin")
    source.add_argument(
        "--model",
        action="extend",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="measure TFLite models on the host",
    )
    add = parser.add_argument
    add("-d", "--build-dir", metavar="DIR", help="the build that the results join")
    add("--baud", type=_count, help="the serial port's speed (default: 115200)")
    add("--dumps", type=_count, metavar="N", help="stop after N dumps (default: 1)")
    add("--emulated", action="store_true", help="mark the times as an emulator's")
    add(
        "--backend",
        action="append",
        metavar="NAMES",
        help="litert, tflm or both, with a comma (default: those installed)",
    )
    add("--runs", type=_count, metavar="N", help="inferences for each model (default: 10)")
    add(
        "--timeout",
        type=seconds,
        metavar="SECONDS",
        help="the limit of a run (default: 60) or a model's case (default: 300); 0 is none",
    )
    add_format(parser)
    add_output_dir(parser)
    add("--table", choices=("cases", "usage"), help="the table that CSV holds (default: cases)")
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="write there too: Markdown, unless --format or the name's ending says otherwise",
    )
    add("--strict", action="store_true", help="exit with 1 on a warning or a failed case")


def run(args: argparse.Namespace) -> int:
    sources = (name for name in ("model", "log", "serial") if getattr(args, name) is not None)
    mode = next(sources, "build")
    file_format = args.format or _SUFFIXES.get(args.output.suffix.lower() if args.output else "")
    _check_usage(args, mode, file_format)
    if mode == "model":
        result: Profile | int = _profile_models(args)
    else:
        from .profile_target import profile_target

        result = profile_target(args, mode)
    if isinstance(result, int):
        return result

    report = Report(images=(), profile=result)

    def rendered(format: str | None) -> str:
        if format == "html":
            from ..render.html import render_html

            return render_html(report)
        if format == "csv" and args.table == "usage":
            return usage_csv(result)
        return render_profile(result, format or "markdown")

    if args.format in ("json", "csv", "html"):  # Text and Markdown spell them out.
        log_notices(result.warnings)
    for case in result.cases:
        if mode == "model" and case.error:
            log.warning("%s on %s, %s: %s", case.model, case.backend, case.function, case.error)
    emit(rendered(args.format))
    if args.output:
        refuse_to_replace(args.output)
        write_atomic(args.output, rendered(file_format))
        log.info("Wrote %s", args.output)
    if args.output_dir:
        from ..pipeline.report_files import write_reports

        write_reports(report, args.output_dir, "profile")
    if mode == "model" and not any(case.calls for case in result.cases):
        raise MemreportError("no model could be measured")
    return int(args.strict and (bool(result.warnings) or not result.complete))


def _check_usage(args: argparse.Namespace, mode: str, file_format: str | None) -> None:
    doing = "a build" if mode == "build" else f"--{mode}"
    if args.rest and mode != "build":
        raise MemreportError(f"{doing} builds nothing, and has no use for {' '.join(args.rest)}")
    for name, modes in _ONLY_WITH.items():
        value = getattr(args, name)
        if mode not in modes and value is not None and value is not False:
            hint = f"; it goes with --{modes[0]}" if len(modes) == 1 else ""
            raise MemreportError(f"--{name.replace('_', '-')} does not go with {doing}{hint}")
    if args.output_dir and (args.output_dir / "CMakeCache.txt").is_file():
        raise MemreportError("--output-dir would overwrite a build's reports; name another folder")
    if args.table and file_format != "csv":
        raise MemreportError("--table goes with CSV; the other formats hold every table")


def _profile_models(args: argparse.Namespace) -> Profile:
    from ..running.host.backends import choose_backends, profile_models

    names = [name.strip().lower() for name in ",".join(args.backend or ()).split(",")]
    return profile_models(
        args.model,
        choose_backends([name for name in names if name]),
        runs=args.runs or 10,
        timeout=300 if args.timeout is None else args.timeout,
        progress=progress,
    )
