"""From any input to a report."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ..analysis.flash.partitions import share_partitions
from ..base.dataclasses import replace
from ..base.errors import InputError
from ..base.revisions import revision_in
from ..base.settings import Settings
from ..builds.identity import application_in
from ..builds.image_files import ImageFiles
from ..builds.layout import (
    build_root,
    failed_to_configure,
    find_builds,
    find_images,
    images_of_build,
    is_elf,
    programs_in,
)
from ..readers.cmake_cache import read_cmake_cache
from ..records.notice import Notice
from ..records.report import Report
from .folders import empty_members, in_folder, joined, name_in_folder, saved_reports_in
from .image import ImageAnalysis
from .inputs import RevisionReader, open_input, refuse_revision
from .linker_tables import tables_in_build_log, with_tables

Progress = Callable[[int, int, str], None]
_STOPPED = ("ninja: build stopped", "Configuring incomplete", "make: ***", "FATAL ERROR")


def analyze(
    path: str | os.PathLike[str],
    settings: Settings | None = None,
    progress: Progress | None = None,
    *,
    read_revision: RevisionReader = refuse_revision,
) -> Report:
    """The report of any input. Nothing is written."""
    source = open_input(Path(path), read_revision)
    if not source.images:
        return source.report or _analyze_folder(Path(path), settings, progress)
    report = combine(ImageAnalysis(files, settings).report for files in source.images)
    if source.build_dir:
        report = replace(report, warnings=(*report.warnings, *not_built(source.set_up)))
        report = with_tables(report, tables_in_build_log(source.build_dir, source.images))
    return report


def analyze_baseline(
    path: Path, like: Report, files: Iterable[ImageFiles], read_revision: RevisionReader
) -> Report:
    """`analyze`, but of `git:REV` only the builds that stand for those of `like`, whose files are
    `files`."""
    if (revision := revision_in(path)) is None:
        return analyze(path)
    return read_revision(revision, like, applications_of(files))


def applications_of(files: Iterable[ImageFiles], *, main_only: bool = False) -> list[Path]:
    """The images' source folders that exist on this machine, the main application's first. A
    bootloader's is usually in another repository, and `main_only` leaves it out."""
    every = [image for image in files if not image.parent]
    main = [image for image in every if image.role == "app" or not image.config]
    chosen = (main or every) if main_only else main + every
    folders = (application_in(image.cache) for image in chosen)
    return [folder for folder in dict.fromkeys(folders) if folder and folder.is_dir()]


def not_built(images: Iterable[ImageFiles]) -> list[Notice]:
    """A warning for each image that a build is set up for, but that its report lacks."""
    return [
        Notice("not-built", f"{files.name} has not been linked, and is left out", files.name)
        for files in images
        if not files.has_run
    ]


def combine(reports: Iterable[Report]) -> Report:
    """One report of a build's images."""
    parts = list(reports)
    return Report(
        images=share_partitions([image for part in parts for image in part.images]),
        warnings=tuple(notice for part in parts for notice in part.warnings),
    )


def _analyze_folder(folder: Path, settings: Settings | None, progress: Progress | None) -> Report:
    builds = find_builds(folder)
    if not builds:
        if saved := saved_reports_in(folder):
            return replace(saved, warnings=(*saved.warnings, *empty_members(folder)))
        raise InputError(folder, "is not a build directory, and holds none, nor any saved report")
    from concurrent.futures import ProcessPoolExecutor, as_completed

    reports = {}
    with ProcessPoolExecutor(min(len(builds), os.cpu_count() or 1, 60)) as pool:
        jobs = {pool.submit(_analyze_member, folder, build, settings): build for build in builds}
        try:
            for done, job in enumerate(as_completed(jobs), 1):
                reports[jobs[job]] = job.result()
                if progress:
                    progress(done, len(builds), jobs[job].relative_to(folder).as_posix())
        finally:
            pool.shutdown(cancel_futures=True)
    saved = saved_reports_in(folder, beside=builds)
    report = joined([*(reports[build] for build in builds), *filter(None, [saved])])
    report = replace(report, warnings=(*report.warnings, *empty_members(folder)))
    if not report.images:
        raise InputError(folder, f"holds {len(builds)} builds, and none has been linked")
    return report


def _analyze_member(folder: Path, build: Path, settings: Settings | None) -> Report:
    """One build of a folder, with its path in front of each name."""
    place = build.relative_to(folder).as_posix()
    try:
        report = analyze(build, settings)
    except InputError as error:
        if _has_output(build):
            notice = Notice("unreadable-build", f"{place}: {error.cause}")
            return Report(images=(), warnings=(notice,))
        # Twister leaves the folders of builds that it filtered out, and logs why others stopped.
        log = build / "build.log"
        if not (_says_that_it_stopped(log) or (failed_to_configure(build) and not log.is_file())):
            is_filtered = log.is_file() and not (build / ".ninja_log").exists()
            code = "skipped-build" if is_filtered else "not-built"
            return Report(images=(), warnings=(Notice(code, f"{place}: {error.cause}"),))
        cache = read_cmake_cache(build)
        board = cache.get("CACHED_BOARD") or cache.get("BOARD")
        report = ImageAnalysis(ImageFiles(board=board, build_dir=build)).report
    return in_folder(report, place)


def _says_that_it_stopped(log: Path) -> bool:
    from ..readers.log import read_lines

    return log.is_file() and any(words in line for line in read_lines(log) for words in _STOPPED)


def _has_output(build: Path) -> bool:
    try:
        return any(files.has_run for files in images_of_build(build))
    except InputError:
        return True


def files_of(path: Path, report: Report) -> dict[str, ImageFiles]:
    """The files behind the report of `path`, by image, with the images that are not linked yet.
    A log or a saved report has none."""
    if not path.is_dir():
        is_link = path.is_file() and (is_elf(path) or path.suffix.lower() == ".map")
        return {files.name: files for files in find_images(path)} if is_link else {}
    if root := build_root(path):
        return {files.name: files for files in images_of_build(root)}
    if programs_in(path):
        return {files.name: files for files in find_images(path)}
    places = dict.fromkeys(image.build for image in report.images if image.build)
    return {
        name_in_folder(place, files.name): files
        for place in places
        if build_root(path / place)
        for files in images_of_build(path / place)
    }
