"""A build like the user's, of whichever commit a work tree holds."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...analysis.history.changed_files import PROSE, SOURCE
from ...base.errors import InputError
from ...base.files import read_optional
from ...builds.failure import mtime
from ...builds.identity import application_in, is_usual_file
from ...builds.image_files import ImageFiles
from ...builds.layout import images_of_build
from ...builds.state import BUDGET_BROKEN, STATE
from ...builds.zephyr_folders import image_folders
from ...ledger.paths import PathNames
from ...pipeline.analyzer import analyze
from ...readers.cmake_cache import names_given, read_cmake_cache
from ...records.report import Report
from ..process import Child
from ..scratch import path_strings
from ..scratch.bench import Bench
from ..scratch.folders import Assignment, Original, Scratch
from ..scratch.isolation import Isolation, TrespassError
from ..scratch.trial import BuildError
from ..scratch.writes import Writes, real
from ..workspace import west_command
from .faults import NotTheCommitError, Output
from .git import Repository, environment
from .work_tree import WorkTree

_FOUND_BY_ZEPHYR = ("CONF_FILE", "SB_CONF_FILE", "DTC_OVERLAY_FILE")
_SETTING = re.compile(r"^([\w.+-]+):(BOOL|STRING|PATH|FILEPATH|UNINITIALIZED)=(.*)$", re.M)
_UNDEFINED = re.compile(r"to the undefined symbol (\w+)")
_TOOLS = re.compile(r"CMAKE_(TOOLCHAIN_FILE|BUILD_TYPE|MAKE_PROGRAM)|MEMREPORT_\w+")


class Rebuilder:
    """`theirs` is the user's build directory, which is only read. The work tree holds HEAD at
    first. `folder` is for the build, and its parent is ours too."""

    def __init__(self, theirs: Path, folder: Path, repository: Repository, tree: WorkTree) -> None:
        self._theirs, self._folder, self._repository, self._tree = theirs, folder, repository, tree
        self._cache = read_cmake_cache(theirs)
        self._built: str | None = None
        self._log = folder.with_suffix(".log")
        application = str(application_in(self._cache))
        if (source := tree.twin(application)) == application:
            cause = f"was built from {application}, which {repository.top} does not track"
            raise InputError(theirs, f"{cause}; commit the application")
        self._source = source
        self._original = original = Original(theirs) if image_folders(theirs) else None
        sources = [repository.top, *(original.sources if original else ())]
        self._isolation = Isolation(
            theirs, folder, sources, tree.twin, folder.with_name("_deps"), Writes(theirs)
        )
        hooks = (tree.path / ".git" / "hooks").as_posix()  # A build may install some.
        self._env = _in_english(self._isolation.environment(environment(hooks)))
        self._copies = {tree.path: repository.top, folder: theirs}
        self._edits: list[Assignment] = []
        if original:
            self._env["ZEPHYR_BASE"] = tree.twin(original.cache["ZEPHYR_BASE"])
            place = ("--build-dir", str(folder), "--pristine", "never")
            self._make = west_command("build", *place, python=original.python)
            self._configure = [*self._make, "--cmake-only", *self._west_arguments(original)]
            self._edits = self._edits_of_menuconfig(original)
        else:
            self._configure = self._cmake_arguments()
            self._make = [self._configure[0], "--build", str(folder)]

    @property
    def output(self) -> Output:
        """Of the latest build."""
        return Output(read_optional(self._log))

    def _west_arguments(self, original: Original) -> list[str]:
        arguments = []
        for word in original.west_arguments():
            name, _, value = word.removeprefix("-D").partition("=")
            if not word.startswith("-D"):
                arguments.append(self._tree.twin(word))
            elif not (name in _FOUND_BY_ZEPHYR and self._was_found(value)):
                arguments.append(self._isolation.define(word))
        # The repository may be a module too, and west would name the user's copy of it.
        if original.modules:
            arguments.append(f"-DZEPHYR_MODULES={';'.join(map(self._tree.twin, original.modules))}")
        arguments += path_strings.for_zephyr(self._theirs, self._copies, arguments)
        return [*arguments, "-DMEMREPORT=OFF"]

    def _edits_of_menuconfig(self, original: Original) -> list[Assignment]:
        """They show against the user's own sources. Against HEAD, uncommitted changes would too."""
        scratch = Scratch(self._folder.with_name("menuconfig"), original)
        bench = Bench(original, scratch, "", lambda *_: None)
        bench.environment = environment()
        try:
            bench.adopt_edits()
        except BuildError:
            cause = "may have changes from menuconfig, and your sources do not configure"
            raise InputError(self._theirs, f"{cause}: {' '.join(bench.errors[:1])}") from None
        return bench.edits

    def _was_found(self, files: str) -> bool:
        """Zephyr caches the files that it picked by itself. Each commit has to pick its own."""
        board = re.split(r"[/@]", self._cache["CACHED_BOARD"])[0]
        return all(
            os.path.isabs(file)
            and (
                is_usual_file(file, self._cache.get("FILE_SUFFIX", ""))
                or re.fullmatch(rf"{re.escape(board)}\w*\.overlay", Path(file).name)
            )
            for file in files.split(";")
        )

    def _cmake_arguments(self) -> list[str]:
        """CMake does not remember which settings the user chose. They are those that come out
        otherwise when the present commit, which the work tree holds, is configured afresh."""
        theirs, given = _settings(self._theirs), names_given(self._theirs)
        chosen = {name for name in theirs if name in given or _TOOLS.fullmatch(name)}
        # Left to its default, a place for output would be written in the very first run.
        chosen |= {
            name
            for name, value in theirs.items()
            if self._isolation.is_written_while_configuring(value)
            and not real(value).is_relative_to(self._repository.top)
        }

        def command() -> list[str]:
            return [
                *(self._cache.get("CMAKE_COMMAND", "cmake"), "-G", self._cache["CMAKE_GENERATOR"]),
                *("-S", self._source, "-B", str(self._folder)),
                *(f"-D{name}={moved(name)}" for name in sorted(chosen)),
            ]

        def moved(name: str) -> str:
            return self._isolation.value(name, theirs[name])

        for _ in range(5):
            self._configure_afresh(command())
            ours = _settings(self._folder)
            differing = {
                name
                for name in ours.keys() & theirs.keys() - chosen
                if ours[name] != theirs[name]
                and self._folder.as_posix() not in ours[name]
                and ours[name] != moved(name)
            }
            if not differing:
                break
            chosen |= differing
        own = moved("CMAKE_PROJECT_INCLUDE") if "CMAKE_PROJECT_INCLUDE" in chosen else None
        script = self._folder.with_suffix(".cmake")
        return [*command(), path_strings.for_cmake(self._theirs, self._copies, script, own)]

    def _run(self, command: Sequence[str]) -> bool:
        with self._log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": subprocess.STDOUT}
            with Child(command, env=self._env, **streams) as child:
                status = child.process.wait()
        if status < 0:
            raise NotTheCommitError(f"{Path(command[0]).name} was ended by signal {-status}")
        return status == 0

    def _configure_afresh(self, command: Sequence[str], edits: Sequence[Assignment] = ()) -> bool:
        self._log.write_bytes(b"")
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._original:
            Scratch(self._folder, self._original).assign(edits)
        self._isolation.prepare()
        self._isolation.check_configuring(command, self._env, self._tree.path.parent)
        if self._run(command):
            return True
        # An option that was set in menuconfig may not exist yet at this commit.
        unknown = {f"CONFIG_{name}" for name in _UNDEFINED.findall(read_optional(self._log))}
        known = [edit for edit in edits if edit.name not in unknown]
        return len(known) < len(edits) and self._configure_afresh(command, known)

    def build(self, commit: str, *, afresh: bool = False) -> Report | None:
        """The report of the commit that is checked out, which may overflow. None if it does not
        build. Raises NotTheCommitError if something else is the cause.

        Only a commit that just edits sources is built incrementally, because a configured directory
        would miss a new overlay or a changed default.
        """
        before, self._built = self._built, None
        self._log.write_bytes(b"")
        if afresh or not (before and self._only_sources_differ(before, commit)):
            try:
                if not self._configure_afresh(self._configure, self._edits):
                    self._raise_unless_it_is_the_commit()
                    return None
                self._isolation.check(self._tree.path)
            except TrespassError as error:
                raise NotTheCommitError(str(error)) from None
        report = self._make_and_read()
        self._built = commit
        return report

    def _raise_unless_it_is_the_commit(self) -> None:
        self.output.raise_for_the_machine(self._folder.parent)
        if self._tree.absent:
            raise NotTheCommitError(
                f"you have no copy of its submodule {self._tree.absent[0]}, which may be why: "
                + self.output.first_error
            )

    def holds_our_paths(self) -> bool:
        """Whether the latest build has strings that would have another length in the user's."""
        return any(path_strings.is_in_an_image(copy, self._folder) for copy in self._copies)

    def _make_and_read(self) -> Report | None:
        before = dict(self._outputs())
        self._log.write_bytes(b"")
        succeeded = self._run(self._make)
        if not succeeded:
            self.output.raise_for_the_machine(self._folder.parent)
        report = self._read(succeeded, before)
        if not report:
            self._raise_unless_it_is_the_commit()
        return report

    def _read(self, succeeded: bool, before: Mapping[Path, int]) -> Report | None:
        written = {path for path, time in self._outputs() if time != before.get(path, 0)}
        if not (succeeded or written):
            return None
        try:
            report = analyze(self._folder)
        except InputError as error:
            if succeeded:
                raise NotTheCommitError(f"it builds, and the build {error.cause}") from error
            return None
        maps = {files.name: files.map for files in images_of_build(self._folder)}
        statuses = {image.status for image in report.images}
        overflowed = any(i.status == "overflow" and maps[i.name] in written for i in report.images)
        over_budget = any(path.name == BUDGET_BROKEN for path in written)
        if "failed" in statuses or not (succeeded or overflowed or over_budget):
            return None
        return self._as_at_home(report)

    def _outputs(self) -> Iterator[tuple[Path, int]]:
        if not self._folder.is_dir():
            return
        for files in images_of_build(self._folder):
            budget = files.build_dir / STATE / BUDGET_BROKEN if files.build_dir else None
            stages = files.output_dir.glob("*.map") if files.output_dir else ()
            yield from ((path, mtime(path)) for path in (files.map, budget, *stages) if path)

    def _only_sources_differ(self, one: str, other: str) -> bool:
        """A build directory misses a new overlay or a changed default, so after anything but an
        edit of the sources only a new one is sure to be right."""
        rows = self._repository.names("diff-tree", "-r", "-z", "--name-status", one, other)
        return all(
            PROSE.search(name) or (status == "M" and SOURCE.search(name))
            for status, name in zip(rows[::2], rows[1::2], strict=True)
        )

    def _as_at_home(self, report: Report) -> Report:
        """A file outside the application is named after its place in the workspace, and the work
        tree is in none. So it gets the name that it has in the user's build."""
        tracked = Repository(self._tree.path).names("ls-files", "-z", "--recurse-submodules")
        ours, theirs = (_by_name(folder) for folder in (self._folder, self._theirs))
        images = []
        for image in report.images:
            here, there = (PathNames.of_build(f.get(image.name) or f[""]) for f in (ours, theirs))
            names = {
                here.source(f"{self._tree.path}/{n}"): there.source(f"{self._repository.top}/{n}")
                for n in tracked
                if SOURCE.search(n)
            }
            items = (replace(i, source=names.get(i.source or "", i.source)) for i in image.items)
            images.append(replace(image, items=tuple(items)))
        return replace(report, images=tuple(images))


def _in_english(env: dict[str, str]) -> dict[str, str]:
    """The tools' messages tell a fault of the machine from one of the commit."""
    if every := env.pop("LC_ALL", None):
        env |= {"LANG": every, "LC_CTYPE": every}
    return {**env, "LC_MESSAGES": "C", "LANGUAGE": ""}


def _by_name(build_dir: Path) -> dict[str, ImageFiles]:
    images = images_of_build(build_dir)
    return {"": images[0], **{files.name: files for files in images}}


def _settings(build_dir: Path) -> dict[str, str]:
    text = read_optional(build_dir / "CMakeCache.txt")
    return {name: value for name, _, value in _SETTING.findall(text)}
