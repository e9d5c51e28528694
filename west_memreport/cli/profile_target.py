"""`memreport profile` on a target: under an emulator, over a serial port or from a log."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..analysis.profiles.bounds import MARK_ABOVE_BOUND, with_bounds
from ..analysis.profiles.firmware import Firmware
from ..analysis.profiles.target import target_profile, version_mismatch
from ..base.errors import InputError, MemreportError
from ..base.messages import log
from ..builds.image_files import ImageFiles
from ..builds.layout import build_root, find_images
from ..pipeline.image import ImageAnalysis
from ..pipeline.refresh import refresh
from ..pipeline.report_files import HTML_NAME
from ..pipeline.saved_profile import save_profile
from ..pipeline.wanted_stacks import with_marks
from ..readers.dumps import DumpReader
from ..readers.elf import read_elf
from ..readers.log import clean_lines, read_lines
from ..records.profile import Profile
from ..records.report import Report
from ..render.document import printable
from ..running import capture
from ..running.recorded import read_recorded
from ..running.west_build import build_and_report
from ..running.workspace import existing_build_dir
from .hook import log_summary

_DUMP_HINT = "call memreport_dump(), or set CONFIG_MEMREPORT_PROFILE_AUTO_DUMP_MS"


@dataclass
class _ProfiledBuild:
    """A build directory, and those of its images that have the profiler."""

    path: Path | None = None
    files: list[ImageFiles] = field(default_factory=list)
    firmware: list[Firmware] = field(default_factory=list)


def profile_target(args: argparse.Namespace, mode: str) -> Profile | int:
    """The results, or the exit status of a build that failed."""
    reader = DumpReader()
    timeout = 60 if args.timeout is None else args.timeout
    limits = capture.Limits(args.dumps or 1, timeout, stop_on_crash=mode == "build")
    if mode == "build":
        directory = ["-d", args.build_dir] if args.build_dir else []
        outcome = build_and_report([*directory, *args.rest], to_stderr=True)
        if outcome.report:
            log_summary(outcome.report, budgets=True)
        if outcome.status:
            return outcome.status
        if not outcome.report:
            raise MemreportError("the build left no report, so there is nothing to run")
        build = _profiled(outcome.build_dir, outcome.report)
        command = capture.emulator_command(build.files[0])
        log.info("Running until a dump ends%s", f", for at most {timeout:g} s" if timeout else "")
        with capture.emulator_console(command, build.files[0].build_dir) as read:
            ending = capture.capture(read, reader, limits, _show)
        _explain(ending, reader, limits, "the firmware exited")
    elif mode == "serial":
        build = _existing_build(args.build_dir)
        with capture.serial_console(args.serial, args.baud or 115200) as read:
            log.info("Reading %s; reset the board if it has dumped already", args.serial)
            ending = capture.capture(read, reader, limits, _show)
        _explain(ending, reader, limits, "the port closed")
    else:
        build = _existing_build(args.build_dir)
        for line in _log_lines(args.log):
            reader.feed(line)
        if not reader.boots:
            raise InputError("stdin" if args.log == "-" else args.log, _nothing_read(reader))

    profile = target_profile(reader, build.firmware, emulated=args.emulated or mode == "build")
    profile = _with_bounds(profile, build)
    if build.path and profile.elf_sha256:
        _join(build.path, build.files, profile)
    return profile


def _with_bounds(profile: Profile, build: _ProfiledBuild) -> Profile:
    if not any(usage.kind == "stack" for usage in profile.usage):
        return profile
    for files, firmware in zip(build.files, build.firmware, strict=True):
        if firmware.image.name == profile.image:
            image, notices = ImageAnalysis(files, keep=True).with_stacks(firmware.image)
            image, alarms = with_marks(image, profile)
            profile = with_bounds(profile, image.stacks, [*notices, *alarms])
            break
    else:
        profile = with_bounds(profile, None)
    # The table can scroll away, or go to a file.
    for notice in profile.warnings:
        if notice.code == MARK_ABOVE_BOUND:
            log.warning("%s", notice.message)
    return profile


def _show(line: str) -> None:
    log.info("%s", printable(line.expandtabs()))


def _log_lines(name: str) -> Iterable[str]:
    if name == "-":
        return clean_lines(iter(lambda: sys.stdin.buffer.read(1 << 16), b""))
    return read_lines(Path(name))


def _profiled(path: Path, report: Report) -> _ProfiledBuild:
    build = _ProfiledBuild(path)
    images = {image.name: image for image in report.images if image.status == "ok"}
    for files in find_images(path):
        program = capture.program_of(files)
        if program and files.name in images and files.config.get("CONFIG_MEMREPORT_PROFILE"):
            build.files.append(files)
            build.firmware.append(Firmware(images[files.name], read_elf(program), files.config))
    if not build.files:
        raise InputError(
            path,
            "has no image with the profiler; build with CONFIG_MEMREPORT_PROFILE=y in prj.conf or "
            f"`-- -DCONFIG_MEMREPORT_PROFILE=y`, and {_DUMP_HINT}",
        )
    return build


def _existing_build(given: str | None) -> _ProfiledBuild:
    """The build that was named; else the default one, if it can have printed a dump."""
    try:
        path = Path(given) if given else existing_build_dir()
        if not (root := build_root(path)):
            raise InputError(path, "is not a build directory")
        return _profiled(root, refresh(root, write=False, read_revision=read_recorded))
    except MemreportError:
        if given:
            raise
        return _ProfiledBuild()


def _nothing_read(reader: DumpReader) -> str:
    if reader.other_versions:
        return f"has {version_mismatch(reader)}"
    if reader.damaged_lines:
        return f"has no whole record of the profiler, and {reader.damaged_lines:,} damaged"
    if reader.crash:
        return (
            f"has a crash ({reader.crash}) before any dump; "
            "CONFIG_MEMREPORT_PROFILE_FATAL_DUMP=y dumps then too"
        )
    return f"has no dump of the profiler; {_DUMP_HINT}"


def _explain(
    ending: capture.Ending, reader: DumpReader, limits: capture.Limits, closed: str
) -> None:
    """Say why a run ended early. With nothing to show for it, that is an error."""
    if ending == "dumped":
        return
    if ending == "interrupted" and not reader.boots:
        raise KeyboardInterrupt
    reason = {
        "timeout": f"the time limit of {limits.timeout:g} s passed",
        "closed": closed,
        "crashed": "the firmware stopped",
        "interrupted": "interrupted",
    }[ending]
    if not reader.boots:
        raise MemreportError(f"{reason}, and the console {_nothing_read(reader)}")
    log.warning("%s after %d of %d dumps", reason, reader.finished_dumps, limits.dumps)


def _join(build_dir: Path, images: list[ImageFiles], profile: Profile) -> None:
    try:
        # Under sysbuild, the image's own directory has reports too.
        own = (files.build_dir for files in images if files.name == profile.image)
        for folder in {build_dir.resolve(), *(path.resolve() for path in own if path)}:
            save_profile(folder, profile)
        refresh(build_dir, read_revision=read_recorded)
    except InputError as error:  # The results are still worth printing.
        log.warning("the results did not join the build's report: %s", error)
    else:
        log.info("The results are in %s", build_dir / HTML_NAME)
