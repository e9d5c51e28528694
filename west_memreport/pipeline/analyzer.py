"""From any input to a report."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..analysis.flash.partitions import attach_partitions, share_partitions
from ..analysis.models.attach import attach_models
from ..analysis.options.attach import attach_options
from ..analysis.table_check import check_against_tables
from ..base.dataclasses import replace
from ..base.errors import InputError
from ..base.revisions import revision_in
from ..base.settings import Settings
from ..builds.failure import mtime
from ..builds.identity import application_in, identity_of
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
from ..ledger.ledger import build_ledger
from ..ledger.link import Link, load_link
from ..readers.cmake_cache import read_cmake_cache
from ..records.notice import Notice
from ..records.report import Image, Report
from .folders import empty_members, in_folder, joined, name_in_folder, saved_reports_in
from .inputs import open_input

Progress = Callable[[int, int, str], None]
_STOPPED = ("ninja: build stopped", "Configuring incomplete", "make: ***", "FATAL ERROR")


def analyze(
    path: str | os.PathLike[str],
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Report:
    """The report of a build directory, a folder of builds, an ELF, a map, a build log, a saved
    report or `git:REV`. Nothing is written. Raises MemreportError if the input cannot be used."""
    source = open_input(Path(path))
    if not source.images:
        return source.report or _analyze_folder(Path(path), settings, progress)
    report = combine(analyze_image(files, settings) for files in source.images)
    if source.build_dir:
        report = replace(report, warnings=(*report.warnings, *not_built(source.set_up)))
        report = with_tables(report, tables_in_log(source.build_dir, source.images))
    return report


def analyze_baseline(path: Path, like: Report, files: Iterable[ImageFiles]) -> Report:
    """`analyze`, but of `git:REV` only the builds that stand for those of `like`, whose files are
    `files`."""
    recorded = revision_in(path) is not None and open_input(path, like, applications_of(files))
    return (recorded and recorded.report) or analyze(path)


def applications_of(files: Iterable[ImageFiles], *, main_only: bool = False) -> list[Path]:
    """The source folders that exist here. A bootloader's is in a repository of its own, so it
    comes last, or with `main_only` not at all."""
    every = [image for image in files if not image.parent]
    main = [image for image in every if image.role == "app" or not image.config]
    folders = (
        application_in(image.cache) for image in (main or every if main_only else main + every)
    )
    return [folder for folder in dict.fromkeys(folders) if folder and folder.is_dir()]


def not_built(images: Iterable[ImageFiles]) -> list[Notice]:
    """A warning for each image that a build is set up for, but that its report lacks."""
    return [
        Notice("not-built", f"{files.name} has not been linked, and is left out", files.name)
        for files in images
        if not files.has_run
    ]


def ledger_of(files: ImageFiles) -> tuple[Image, Link] | None:
    """An image's ledger and the link behind it; None if the build failed and left nothing."""
    try:
        link = load_link(files) if files.elf or files.map else None
    except InputError:
        if not files.failed:
            raise
        link = None  # A link can fail before its map is whole.
    return (build_ledger(link), link) if link else None


def analyze_image(
    files: ImageFiles, settings: Settings | None = None, cache_file: Path | None = None
) -> Report:
    """The report of one image. `settings` go on top of the build's own. `cache_file` keeps what
    the source tree says from one build to the next."""
    if settings:
        files = replace(files, settings=files.settings.overridden_by(settings))
    if not (found := ledger_of(files)):
        return _without_figures(files)
    image, link = found
    image = _identified(image, files)
    image, partition_notices = attach_partitions(image, files)
    image, model_notices = attach_models(image, link.elf, files.settings, link)
    image, option_notices = attach_options(image, link, cache_file)
    stack_notices: list[Notice] = []
    if files.settings.stacks and not files.failed:
        from .image_stacks import attach_stacks

        image, stack_notices = attach_stacks(image, files, link)
    notices = (*link.notices, *partition_notices, *model_notices, *option_notices, *stack_notices)
    report = Report(images=(image,), warnings=tuple(replace(n, image=image.name) for n in notices))
    return with_tables(report, [replace(t, name=image.name) for t in _tables(files.errors)])


def _tables(log: Iterable[str] | str) -> list[Image]:
    if not log:  # Most builds have none, and need not load its reader.
        return []
    from ..readers.log import parse_memory_usage

    return parse_memory_usage(log)


def _lines_of(log: Path) -> Iterable[str]:
    from ..readers.log import read_lines

    return read_lines(log)


def _identified(image: Image, files: ImageFiles) -> Image:
    application, variant = identity_of(files)
    aliases = files.aliases if files.build_dir else None  # A lone file lacks its build's names.
    return replace(image, application=application, variant=variant, aliases=aliases)


def _without_figures(files: ImageFiles) -> Report:
    """A build that failed and left no map: only what the linker's errors say."""
    image = _identified(Image(files.name, files.role, files.board, None, "failed"), files)
    for table in _tables(files.errors):
        if table.status == "overflow":
            image = replace(image, status="overflow", regions=table.regions)
    notice = Notice("not-linked", "the build failed before the linker wrote a map", image.name)
    return Report(images=(image,), warnings=(notice,))


def combine(reports: Iterable[Report]) -> Report:
    """One report of a build's images."""
    parts = list(reports)
    return Report(
        images=share_partitions([image for part in parts for image in part.images]),
        warnings=tuple(notice for part in parts for notice in part.warnings),
    )


def with_tables(report: Report, tables: Sequence[Image]) -> Report:
    """The report, with a warning wherever it differs from what the linker printed."""
    notices = (*report.warnings, *check_against_tables(report.images, tables))
    return replace(report, warnings=tuple(dict.fromkeys(notices)))


def tables_in_log(build_dir: Path, images: Sequence[ImageFiles]) -> list[Image]:
    """Twister keeps the build's output. One that is older than a link is another build's."""
    log = build_dir / "build.log"
    if not log.is_file() or mtime(log) < max(mtime(files.map) for files in images):
        return []
    return _tables(_lines_of(log))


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
        stopped = log.is_file() and any(w in line for line in _lines_of(log) for w in _STOPPED)
        if not (stopped or (failed_to_configure(build) and not log.is_file())):
            is_filtered = log.is_file() and not (build / ".ninja_log").exists()
            code = "skipped-build" if is_filtered else "not-built"
            return Report(images=(), warnings=(Notice(code, f"{place}: {error.cause}"),))
        cache = read_cmake_cache(build)
        board = cache.get("CACHED_BOARD") or cache.get("BOARD")
        report = _without_figures(ImageFiles(board=board, build_dir=build))
    return in_folder(report, place)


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
