"""Building one image again and again in a scratch directory, without showing the build's output."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from ...base.text import decode
from ...builds.layout import images_of_build
from ...pipeline.image import ImageAnalysis
from ...pipeline.inputs import RevisionReader, refuse_revision
from ...pipeline.levers import BudgetedImage, read_image
from ..outcome import BuildWatch
from ..process import HiddenRun
from .folders import Assignment, Original, Scratch, settings_in
from .refusal import is_taken, why_not_taken
from .trial import BuildError, Trial

Progress = Callable[[int, int, str], None]
_STEP = re.compile(r"\[(\d+)/(\d+)\] ")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ERROR = re.compile(
    r"\berror\b:|^CMake Error|warning: .*(undefined symbol|outside the|invalid for)"
    r"|undefined reference|multiple definition",
    re.I,
)
_NOT_OF_SIZE = re.compile(r"undefined (reference|symbol)|multiple definition|duplicate symbol")


class Bench(Trial):
    """`folder` is the image's within a sysbuild, and else empty. `read_revision` is for the
    baselines of the budgets that `measure` applies."""

    def __init__(
        self,
        original: Original,
        scratch: Scratch,
        folder: str,
        progress: Progress,
        read_revision: RevisionReader = refuse_revision,
    ) -> None:
        super().__init__(original, scratch)
        self._folder, self._progress, self._read_revision = folder, progress, read_revision
        self._lines: list[str] = []
        self.builds = 0
        self.base: Mapping[str, str] = {}
        """Values that every build has, below those that `set` is given."""

    def _run(self, command: list[str], env: Mapping[str, str]) -> int:
        self._lines = []
        run = HiddenRun(command, env)
        for raw in run:
            line = _COLOUR.sub("", decode(raw)).strip()
            if step := _STEP.match(line):
                self._progress(int(step[1]), int(step[2]), f"build {self.builds}")
            elif line:
                self._lines.append(line)
        return run.status

    @property
    def errors(self) -> list[str]:
        """What the last command said was wrong."""
        return [line for line in self._lines if _ERROR.search(line)] or self._lines[-1:]

    @property
    def output(self) -> list[str]:
        return self._lines

    def move_to(self, scratch: Scratch) -> None:
        self._scratch = scratch

    def set(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Run Kconfig. Returns, for each option that it did not take, why. Raises BuildError."""
        values = {**self.base, **settings}
        wanted = [Assignment(self._folder, name, value) for name, value in values.items()]
        self._run_cmake(wanted)
        path = self._scratch.path
        return {a.name: why_not_taken(a, path) for a in wanted if not is_taken(a, path)}

    @property
    def settings(self) -> dict[str, str]:
        return settings_in(self._scratch.path / self._folder)

    def measure(self) -> BudgetedImage:
        """Build as configured. An image that is too large has figures; any other failure raises
        BuildError."""
        self.builds += 1
        path, domains = self._scratch.path, (self._folder,) if self._folder else ()
        watch = BuildWatch(path)
        status = self._west(*(word for domain in domains for word in ("--domain", domain)))
        if status and (not watch.has_linked() or any(map(_NOT_OF_SIZE.search, self._lines))):
            raise BuildError(status)
        watch.settle(status == 0, domains)
        set_up = images_of_build(path)
        own = [f for f in set_up if not f.parent and f.build_dir == path / self._folder]
        reading = read_image(ImageAnalysis(own[0]), set_up, self._read_revision) if own else None
        if not reading or reading.image.status == "failed":
            raise BuildError(status or 1)
        if status and reading.shortfall({}).fits:  # Its size does not explain the failure.
            raise BuildError(status)
        return reading
