"""Where `memreport.json` and `memreport.html` go, and writing them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..base import observed
from ..base.dataclasses import replace
from ..base.errors import InputError, WriteError
from ..base.files import read_bytes, refuse_to_replace, sha256_of, write_atomic
from ..base.messages import log
from ..builds.image_files import ImageFiles
from ..builds.layout import build_root, images_of_build
from ..builds.result_cache import NO_CACHE, CacheFile
from ..readers.saved_report import read_report
from ..records.report import Report
from ..records.serial import json_parts

HTML_NAME = "memreport.html"


def own_stem(files: ImageFiles, every: Sequence[ImageFiles]) -> Path:
    """`memreport` beside the ELF, with the target's name in front where that would be taken."""
    assert files.output_dir
    shared = sum(other.output_dir == files.output_dir for other in every) > 1
    if shared or files.parent or (len(every) > 1 and files.output_dir == files.build_dir):
        return files.output_dir / f"{files.target}.memreport"
    return files.output_dir / "memreport"


def write_reports(report: Report, folder: Path, verb: str = "output") -> Path:
    """Write `memreport.json` and `memreport.html` in a folder, and give the page's path.

    Where a build keeps its own, a report of anything else is `memreport-VERB.json` and `.html`.
    """
    stem, is_refresh = folder / "memreport", False
    if own := _images_reported_in(folder):
        if _identities(report) != [(f.name, _sha256(f.elf)) for f in own if f.has_run]:
            stem = folder / f"memreport-{verb}"
            log.warning("%s holds a build's own report, so this one is %s.json", folder, stem.name)
        else:
            report, is_refresh = _with_the_rest(report, folder / "memreport.json"), True
    refuse_to_replace(*_files_at(stem), is_refresh=is_refresh)
    write_files(report, [stem], NO_CACHE.open("pages"))
    return stem.with_name(stem.name + ".html")


def reports_due_in(folder: Path) -> Sequence[Path]:
    """The files that `write_reports` will write, where that is known without the report."""
    return () if _images_reported_in(folder) else _files_at(folder / "memreport")


def _files_at(stem: Path) -> tuple[Path, Path]:
    return stem.with_name(stem.name + ".json"), stem.with_name(stem.name + ".html")


def _images_reported_in(folder: Path) -> list[ImageFiles]:
    """The images of the build, if any, that writes `memreport.json` in this folder."""
    folder = folder.resolve()
    with contextlib.suppress(InputError, OSError):
        for place in (folder, *folder.parents):
            if build_root(place) == place:
                images = images_of_build(place)
                beside = [f for f in images if f.output_dir and f.output_dir.resolve() == folder]
                if own := images if place == folder else beside:
                    return own
    return []


def _identities(report: Report) -> list[tuple[str, str | None]]:
    """An image with no link behind it, such as a model file's, equals none of a build's."""
    return [
        (image.name if image.regions or image.status != "ok" else "", image.elf_sha256)
        for image in report.images
    ]


def _sha256(elf: Path | None) -> str | None:
    return sha256_of(elf) if elf else None


def _with_the_rest(report: Report, saved_path: Path) -> Report:
    """The report, with the parts that only the build's saved one has."""
    try:
        saved = read_report(saved_path)
    except InputError:
        return report
    if _identities(saved) != _identities(report):
        return report
    return replace(
        report,
        changes=report.changes or saved.changes,
        budgets=report.budgets or saved.budgets,
        profile=report.profile or saved.profile,
    )


def _holds(path: Path, report: Report) -> bool:
    try:
        with path.open("rb") as file:
            parts = map(str.encode, json_parts(report))
            return all(file.read(len(part)) == part for part in parts) and not file.read(1)
    except OSError:
        return False


def write_files(report: Report, stems: list[Path], pages: CacheFile) -> None:
    """A pair is left alone if its JSON is this report's, and `pages` says that our present code
    drew its page."""
    pairs = list(map(_files_at, stems))
    behind = [
        (json_path, html_path)
        for json_path, html_path in pairs
        if not (pages.has(_as_it_is(html_path)) and _holds(json_path, report))
    ]
    if behind:
        _write_with_page(report, behind)
    for _, html_path in pairs:
        pages.answer(_as_it_is(html_path), lambda: "drawn")


def _as_it_is(page: Path) -> object:
    return page, observed.size_and_time(page)


def _write_with_page(report: Report, places: Sequence[tuple[Path, Path]]) -> None:
    try:
        page = _page(report)
    except Exception:
        # The figures are worth having even if a bug keeps their page from being drawn.
        _write_pairs(report, places, None)
        raise
    _write_pairs(report, places, page)


def _page(report: Report) -> Iterable[str]:
    from ..render.html import html_parts

    return html_parts(report)


def _write_pairs(
    report: Report, places: Sequence[tuple[Path, Path]], page: Iterable[str] | None
) -> None:
    """Both files of a pair are written in full before either takes the place of an earlier one."""
    for number, (json_path, html_path) in enumerate(places):
        new_json, new_page = _beside(json_path, "new"), _beside(html_path, "new")
        old_page = _beside(html_path, "old")
        at_work = json_path
        try:
            write_atomic(new_json, read_bytes(places[0][0]) if number else json_parts(report))
            at_work = html_path
            if page is not None:
                write_atomic(new_page, page)
            # A page must not outlive its JSON, even if the process is killed between these steps.
            if html_path.is_file():
                html_path.replace(old_page)
            at_work = json_path
            new_json.replace(json_path)
            at_work = html_path
            if page is not None:
                new_page.replace(html_path)
        except (OSError, WriteError) as error:
            if at_work == json_path and os.path.isfile(json_path):
                with contextlib.suppress(OSError):
                    old_page.replace(html_path)
            reason = error.__cause__ or error
            cause = getattr(reason, "strerror", None) or reason
            raise WriteError(at_work, f"cannot be written: {cause}") from error
        finally:
            for path in (new_json, new_page, old_page):
                with contextlib.suppress(OSError):
                    path.unlink()


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.{ending}")
