"""The steps of a trial: the baseline, Kconfig with other values, and the build."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from ...base.errors import MemreportError
from ...base.messages import log
from ...pipeline.analyzer import analyze
from ...records.notice import Notice
from ...records.report import Report
from ..outcome import BuildWatch
from ..process import LiveRun
from ..workspace import west_command
from .folders import Assignment, Original, Scratch, settings_in
from .refusal import is_taken, why_not_taken, why_rejected


class BuildError(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class Trial:
    def __init__(self, original: Original, scratch: Scratch) -> None:
        self._original, self._scratch = original, scratch
        self.environment: Mapping[str, str] = os.environ
        self.edits: list[Assignment] = []
        """What menuconfig changed in the original, once `adopt_edits` has looked."""
        self.cmake: dict[str, str] = {}
        """By an image's folder, lines that every build runs as if its CMakeLists.txt had them."""
        self._before: dict[str, dict[str, str]] = {}
        self.changes: dict[tuple[str, str], str] = {}
        """The options whose value differs from the baseline's, by folder and name."""

    def _west(self, *arguments: str) -> int:
        env = self._scratch.isolation.environment(self.environment)
        env["ZEPHYR_BASE"] = self._original.cache["ZEPHYR_BASE"]
        self._scratch.isolation.prepare()
        if "--cmake-only" in arguments:
            self._scratch.isolation.check_configuring(arguments, env)
        place = ("--build-dir", str(self._scratch.path), "--pristine", "never")
        command = west_command("build", *place, *arguments, python=self._original.python)
        return self._run(command, env)

    def _run(self, command: list[str], env: Mapping[str, str]) -> int:
        # The build's output goes to stderr, so that stdout has the diff alone.
        run = LiveRun(command, env, to_stderr=True)
        for _ in run:
            pass
        return run.status

    def _run_cmake(self, assignments: Sequence[Assignment]) -> None:
        self._scratch.assign([*self.edits, *assignments], self.cmake)
        if status := self._west("--cmake-only", *self._scratch.west_arguments()):
            raise BuildError(status)
        self._scratch.isolation.check()

    def adopt_edits(self) -> None:
        """Carry what menuconfig changed in the original into every build from now on."""
        if edited := self._original.maybe_edited():
            log.info("-- memreport: looking for changes that menuconfig made")
            self._run_cmake(())
            self.edits = [edit for folder in edited for edit in self._scratch.differences(folder)]

    def baseline(self, *, rebuild: bool) -> Report:
        original = self._original
        self.adopt_edits()
        reason = "as asked" if rebuild else original.out_of_date()
        if not reason and original.written_among_sources:
            reason = "the build writes among its sources, so a copy of them is built"
        place = self._scratch.path if reason else original.build_dir
        if reason:
            log.info("-- memreport: building without the changes first: %s", reason)
            self._run_cmake(())
        self._before = {folder: settings_in(place / folder) for folder in original.folders}
        return self.build()[1] if reason else analyze(place)

    def configure(self, wanted: Sequence[Assignment]) -> list[Notice]:
        """Run Kconfig. Returns a warning for each value that it did not take."""
        scratch = self._scratch.path
        try:
            self._run_cmake(wanted)
        except BuildError:
            if causes := [c for a in wanted if (c := why_rejected(a, self._original.build_dir))]:
                raise MemreportError("; ".join(causes)) from None
            raise
        refused = [why_not_taken(a, scratch) for a in wanted if not is_taken(a, scratch)]
        for folder, before in self._before.items():
            after = settings_in(scratch / folder)
            for name in {**before, **after}:
                value = after.get(name, "n")
                # A number that left with its subsystem is not worth naming.
                if before.get(name, "n") != value and (name in after or before[name] == "y"):
                    self.changes[folder, name] = f"{name}={value}"
        if len(refused) == len(wanted):
            raise MemreportError("; ".join(refused))
        notices = [Notice("value-not-taken", message) for message in refused]
        if not self.changes:
            notices.append(Notice("same-configuration", "the build already has these values"))
        return notices

    def build(self) -> tuple[int, Report]:
        """An image that overflows still has figures."""
        watch = BuildWatch(self._scratch.path)
        status = self._west()
        if status and not watch.has_linked():
            raise BuildError(status)
        watch.settle(status == 0, ())
        report = analyze(self._scratch.path)
        if status and any(image.status == "failed" for image in report.images):
            raise BuildError(status)
        return status, report
