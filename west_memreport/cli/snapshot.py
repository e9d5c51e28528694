"""`memreport snapshot`."""

from __future__ import annotations

import argparse
import contextlib
import re
import shutil
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from ..base.errors import MemreportError
from ..base.messages import INFO, log
from ..pipeline.report_files import HTML_NAME
from ..pipeline.snapshots import Snapshots
from ..readers.log import clean_lines, read_lines
from ..readers.memory_dumps import read_core, read_images
from ..readers.stack_logs import parse_stack_log
from ..render.snapshot import render_live, render_snapshot
from ..running.recorded import read_recorded
from .arguments import add_format, add_input, input_path, seconds
from .console import emit, log_notices, show_page

_EXAMPLES = """\
examples:
  %(prog)s --gdb localhost:3333              a running board, or QEMU
  %(prog)s --gdb localhost:3333 --watch 60   the highest figures of a minute
  %(prog)s --core console.log                a core dump
  %(prog)s --ram 0x20000000=ram.bin
"""
_TIMEOUT, _INTERVAL = 10, 0.5
_ENDINGS = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


def _server(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:tcp:(?=.*:))?(?:\[(.+)\]|([^:\s]*)):(\d{1,5})", text, re.ASCII)
    if not match or not 0 < int(match[3]) < 1 << 16:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT, such as localhost:3333")
    return match[1] or match[2] or "localhost", int(match[3])


def _image(text: str) -> tuple[int, Path]:
    address, _, name = text.partition("=")
    if not (name and re.fullmatch(r"0[xX][0-9a-fA-F]+|0|[1-9][0-9]*", address)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not ADDRESS=FILE, such as 0x20000000=ram.bin"
        )
    return int(address, 0), Path(name).expanduser()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_input(parser, "the build directory or the ELF of the firmware that ran")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--gdb", type=_server, metavar="HOST:PORT", help="read a target through a GDB server")
    add("--core", type=Path, metavar="FILE", help="a Zephyr core dump, also in a log; an ELF core")
    add(
        "--ram",
        type=_image,
        action="extend",
        nargs="+",
        metavar="ADDRESS=FILE",
        help="raw images of memory",
    )
    add("--log", metavar="FILE", help="`kernel thread stacks` or the thread analyzer; - for stdin")
    add = parser.add_argument
    add("--fresh", action="store_true", help="forget the build's earlier snapshots")
    add("--image", metavar="NAME", help="this image of a sysbuild (default: the application)")
    add_format(parser, ("text", "json", "markdown", "csv"))
    add = parser.add_argument_group("with --gdb").add_argument
    add("--paint", action="store_true", help="fill the stacks' unused parts, for later marks")
    add("--watch", type=seconds, metavar="SECONDS", help="sample for so long; keep the highest")
    add(
        "--interval",
        type=seconds,
        metavar="SECONDS",
        help=f"between samples (default: {_INTERVAL})",
    )
    add("--timeout", type=seconds, metavar="SECONDS", help=f"for each answer (default: {_TIMEOUT})")
    add("--leave", choices=("running", "halted"), help="the target's state (default: as it was)")


def run(args: argparse.Namespace) -> int:
    _check_usage(args)
    snapshots = Snapshots(input_path(args), args.image, fresh=args.fresh)
    ending: BaseException | None = None
    if args.gdb:
        try:
            with _endings_as_ctrl_c():
                _read_target(args, snapshots)
        except (KeyboardInterrupt, MemreportError) as error:
            if not snapshots.taken:
                raise
            ending = error  # What a watch has seen so far is kept.
    elif args.core:
        for dump in read_core(args.core):
            snapshots.add_dump(dump, args.core)
    elif args.ram:
        snapshots.add_images(read_images(args.ram), ", ".join(str(path) for _, path in args.ram))
    elif args.log == "-":
        snapshots.add_log(parse_stack_log(clean_lines([sys.stdin.buffer.read()])), "standard input")
    else:
        snapshots.add_log(parse_stack_log(read_lines(Path(args.log))), args.log)
    result = snapshots.finish(read_recorded)
    emit(render_snapshot(result, args.format or "text"))
    log_notices(result.warnings)
    if snapshots.build_dir:
        show_page(snapshots.build_dir / HTML_NAME)
    if ending:
        raise ending
    return 0


@contextlib.contextmanager
def _endings_as_ctrl_c() -> Iterator[None]:
    """Being ended from outside must not leave the target halted. `nohup` keeps its effect."""
    known = (number for number in signal.Signals if number.name in _ENDINGS)
    endings = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]

    def interrupt(*_: object) -> None:
        # A terminal that closes can send a second one, while the target is being resumed.
        for number in endings:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in endings:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in endings:
            signal.signal(number, signal.SIG_DFL)


def _check_usage(args: argparse.Namespace) -> None:
    for name in ("paint", "watch", "interval", "timeout", "leave"):
        value = getattr(args, name)
        if value is not None and value is not False and not args.gdb:
            raise MemreportError(f"--{name} needs a running target; it goes with --gdb")
        if name in ("watch", "timeout") and value == 0:
            raise MemreportError(f"--{name} takes a number of seconds above 0")
    if args.interval is not None and not args.watch:
        raise MemreportError("--interval goes with --watch")


def _read_target(args: argparse.Namespace, snapshots: Snapshots) -> None:
    from ..running.debug_target import debug_target
    from ..running.sampling import Sampling

    should_run = args.leave == "running" if args.leave else None
    host, port = args.gdb
    with debug_target(host, port, args.timeout or _TIMEOUT, should_run) as target:
        if target.was_running is None and not args.leave:
            log.info("The server does not tell whether the target was running; it will be left so.")
        sampling = Sampling(target, snapshots)
        snapshots.add(sampling.paint() if args.paint else sampling.first_sample())
        if args.watch:
            table = _LiveTable(snapshots)
            try:
                interval = _INTERVAL if args.interval is None else args.interval
                sampling.watch(args.watch, interval, table.draw)
            finally:
                table.erase()
        if not target.should_run:
            log.info("The target is left halted.")


class _LiveTable:
    """On a terminal it is redrawn in place. Elsewhere it is printed whenever a figure has risen."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._height, self._last = snapshots, 0, ""

    def draw(self) -> None:
        if log.least_level > INFO or not (profile := self._snapshots.taken):
            return
        if not sys.stderr.isatty():
            if (text := render_live(profile, with_present=False)) != self._last:
                print(text, file=sys.stderr, flush=True)
            self._last = text
            return
        width, height = shutil.get_terminal_size()
        lines = [f"Sample {profile.snapshots}; Ctrl-C ends the watch"]
        lines += render_live(profile, with_present=True).splitlines()
        self.erase()
        self._height = len(shown := lines[: height - 1])
        print("\n".join(line[: width - 1] for line in shown), file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._height:
            with contextlib.suppress(OSError):  # The terminal may have been closed.
                print(f"\x1b[{self._height}F\x1b[J", end="", file=sys.stderr, flush=True)
        self._height = 0
