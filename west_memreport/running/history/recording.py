"""Recording the builds of an input for a commit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...analysis.history.series import builds_in, describe
from ...base.errors import InputError, MemreportError
from ...base.messages import log
from ...builds.image_files import ImageFiles
from ...pipeline.analyzer import applications_of
from ...records.history import MARKS
from ...records.report import Report
from .freshness import Freshness
from .git import Repository
from .store import HistoryStore

_ADVICE = {
    "dirty": "commit or stash that and build again",
    "stale": "build again (from scratch, if that changes nothing)",
}


def repository_of(files: Mapping[str, ImageFiles]) -> Repository:
    """That of the application, or of the current directory for an input that names none."""
    found = {r.top: r for r in map(Repository, applications_of(files.values(), main_only=True))}
    if len(found) > 1:
        names = " and ".join(map(str, sorted(found)))
        raise MemreportError(f"the applications are in {names}; choose one with --repo DIR")
    return next(iter(found.values()), None) or Repository(Path())


def record(
    repository: Repository,
    path: Path,
    report: Report,
    files: Mapping[str, ImageFiles],
    *,
    variant: str | None = None,
    force: bool = False,
) -> None:
    """For HEAD, and all the builds of `path` or none."""
    (head,) = repository.line("--max-count=1", repository.commit("HEAD"))
    freshness, entries = Freshness(repository), []
    builds = builds_in(report)
    if variant and len(builds) > 1:
        raise InputError(path, "holds several builds, and --variant names one")
    for build in builds:
        if not any(image.regions or image.status != "ok" for image in build.report.images):
            raise InputError(path, "has no figures of a link to record")
        names = [image.name for image in report.images if image.build == build.place]
        doubts = freshness.doubts([files[name] for name in names if name in files])
        for mark, advice in _ADVICE.items():
            if mark in doubts and not force:
                cause = f"is not recorded for {head.commit[:10]}, because {doubts[mark]}"
                advice += f", or use --force to record it marked as {mark}"
                raise InputError(path / (build.place or ""), f"{cause}; {advice}")
        series = replace(build.series, variant=variant) if variant else build.series
        entries.append((series, build.report, tuple(mark for mark in MARKS if mark in doubts)))
    with repository.blobs() as blobs:
        store = HistoryStore(repository, blobs)
        added = store.add(head, entries)
        store.notices.clear()
        store.records(head.commit)
    for series, _, marks in entries:
        verb = "Recorded" if added else "Already recorded"
        marked = f", marked as {' and '.join(marks)}" if marks else ""
        log.info("%s %s for %s%s", verb, ascii(describe(series))[1:-1], head.commit[:10], marked)
    for notice in store.notices:
        log.warning("%s", notice.message)
