"""What a path is. Every verb that reads firmware starts here, so all accept the same files."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Protocol

from ..base.dataclasses import dataclass, replace
from ..base.errors import InputError, MemreportError
from ..base.revisions import PREFIX, revision_in
from ..builds.image_files import ImageFiles
from ..builds.layout import (
    build_root,
    find_images,
    images_of_build,
    is_elf,
    linked_among,
    programs_in,
)
from ..readers.maps.formats import is_only_in_a_map, starts_a_map
from ..readers.saved_report import read_report
from ..records.notice import Notice, without_home
from ..records.report import Report
from .image import ImageAnalysis


class RevisionReader(Protocol):
    """Gives what was recorded for `git:REV`. That starts git, so it comes from `running/`.

    `like` is what the result will be compared with, which selects among the recorded builds.
    `applications` are folders in whose repository to look.
    """

    def __call__(
        self, revision: str, like: Report | None, applications: Sequence[Path]
    ) -> Report: ...


def refuse_revision(revision: str, like: Report | None, applications: Sequence[Path]) -> Report:
    """The reader for a caller that needs a build's own files."""
    raise InputError(PREFIX + revision, "is a recorded report, and has none of its build's files")


@dataclass(frozen=True)
class Input:
    """With neither `images` nor `report`, it is a folder that may have builds below it."""

    images: Sequence[ImageFiles] = ()
    """The links that there are to analyse."""
    report: Report | None = None
    """What a saved report, a revision or a build log says. There are no files behind it."""
    build_dir: Path | None = None
    set_up: Sequence[ImageFiles] = ()
    """Every image of `build_dir`, linked or not."""

    def analyses(self, only: str | None = None) -> list[ImageAnalysis]:
        """One for each of `images`, or for the one that is called `only`."""
        check_name(only, [files.name for files in self.images])
        return [ImageAnalysis(files) for files in self.images if only in (None, files.name)]


def open_input(path: Path, read_revision: RevisionReader = refuse_revision) -> Input:
    if (revision := revision_in(path)) is not None:
        return Input(report=read_revision(revision, None, ()))
    try:
        if path.is_dir():
            if root := build_root(path):
                return open_build(root, named=path)
            if not programs_in(path):
                return Input()
        elif not path.exists():
            raise InputError(path, "does not exist")
        elif not is_elf(path) and (report := _read_log_or_report(path)):
            return Input(report=report)
        return Input(find_images(path))
    except OSError as error:
        raise InputError(error.filename or path, error.strerror or str(error)) from error


def open_images(path: Path, only: str | None, refusal: str) -> list[ImageAnalysis]:
    """For a verb that needs a link's files. `refusal` says so of a saved report, a log or a
    revision, which have none."""
    if revision_in(path) is not None or (source := open_input(path)).report:
        raise InputError(path, refusal)
    if not source.images:
        raise InputError(path, "is not a build directory, and holds no ELF")
    return source.analyses(only)


def open_build(build_dir: Path, named: Path | None = None) -> Input:
    """`named` is how the user spelt it."""
    set_up = images_of_build(build_dir)
    return Input(linked_among(set_up, named or build_dir), build_dir=build_dir, set_up=set_up)


def check_name(only: str | None, names: list[str]) -> None:
    if only is not None and only not in names:
        raise MemreportError(f"there is no image {only!r}; the images are {', '.join(names)}")


def _read_log_or_report(path: Path) -> Report | None:
    """None for a map."""
    if path.suffix.lower() == ".map":
        return None
    from ..readers.log import LogParser, read_lines

    lines = read_lines(path)
    head = list(islice(lines, 40))
    if not head:
        raise InputError(path, "is empty")
    start = "".join(head[:2]).strip()
    if path.suffix.lower() == ".json" or (start[:1] == "{" and '"schema_version"' in "".join(head)):
        return read_report(path)
    if starts_a_map(head):
        return None
    parser = LogParser()
    for part in (head, lines):
        for line in part:
            if is_only_in_a_map(line):
                return None
            parser.feed(line)
    if images := parser.images():
        notice = Notice("log-only", "a log has totals only; name the build directory to see owners")
        if parser.trouble and all(image.status == "ok" for image in images):
            doubt = f"the log says {parser.trouble!r}; name the build directory"
            images[-1] = replace(images[-1], doubts=(without_home(doubt),))
        return Report(images=tuple(images), warnings=(notice,))
    raise InputError(path, "is not an ELF, a linker map, a report or a log with a memory table")
