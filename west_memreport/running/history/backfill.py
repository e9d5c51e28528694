"""Building and recording past commits: all of a range, or those that a bisection needs."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...analysis.history.bisection import find_growth
from ...analysis.history.series import Build, describe
from ...analysis.history.timeline import CommitSummary
from ...base.errors import MemreportError, did_you_mean
from ...base.messages import log
from ...records.diff import FIRST_LINK_REGION
from ...records.history import Record
from ...records.report import Image, Report
from ...render.document import printable
from ..workspace import topdir, west_config
from .faults import NotTheCommitError
from .leftovers import run_folder
from .rebuilding import Rebuilder
from .store import HistoryStore
from .work_tree import WorkTree


@dataclass
class Job:
    """One of the user's builds."""

    build: Build
    folder: Path
    rebuilder: Rebuilder | None = None
    proven: str | None = None
    """The latest commit that its settings have built here."""


class Bisection(NamedTuple):
    span: tuple[CommitSummary, CommitSummary] | None
    """The two commits between which the region grew, with none that has figures between them."""
    unmeasured: Sequence[CommitSummary] = ()
    """If there is no span, the commits without figures, any of which may hide one."""


class Backfill:
    """Each commit is recorded as soon as it is built, so a run that is stopped loses nothing."""

    def __init__(self, store: HistoryStore, scratch: Path, tree: WorkTree, *, retry: bool) -> None:
        self._store, self._scratch, self._tree, self._retry = store, scratch, tree, retry
        self._repository = store.repository
        self._head = self._repository.commit("HEAD")
        self._tried: set[tuple[str, Path]] = set()
        self.builds = 0
        self.unbuilt: list[CommitSummary] = []
        """The commits that got no record, through no fault of their own."""

    @classmethod
    @contextlib.contextmanager
    def opened(cls, store: HistoryStore, *, retry: bool) -> Iterator[Backfill]:
        with run_folder(store.repository) as scratch:
            # A module that does not name itself is called after its folder.
            tree = WorkTree(store.repository, scratch / "source" / store.repository.top.name)
            yield cls(store, scratch, tree, retry=retry)

    def _record(self, step: CommitSummary, job: Job) -> Record | None:
        """The record that makes a build needless."""
        found = self._store.records(step.commit).get(job.build.series, [])
        if not (whole := self._store.first_whole(found)):
            return None
        record = whole[0]
        if (step.commit, job.folder) in self._tried:
            return record
        failed = any(image.status == "failed" for image in record.images)
        doubtful = {"dirty", "stale"}.intersection(record.marks)
        return None if doubtful or (failed and self._retry) else record

    def fill(self, line: Sequence[CommitSummary], jobs: Sequence[Job]) -> None:
        wanted = [(step, job) for step in line for job in jobs if not self._record(step, job)]
        if done := len(line) * len(jobs) - len(wanted):
            log.info("%d of the %d builds are recorded already", done, len(line) * len(jobs))
        for number, (step, job) in enumerate(wanted, 1):
            self._build(step, job, f"{number}/{len(wanted)}")

    def _build(self, step: CommitSummary, job: Job, count: str) -> None:
        series = job.build.series
        log.info(
            "[%s] %s %s: %s",
            count,
            step.commit[:10],
            *map(printable, (describe(series), step.subject)),
        )
        if not job.rebuilder:
            self._tree.check_out(self._head)
            folder = Path(tempfile.mkdtemp(dir=self._scratch), "build")
            job.rebuilder = Rebuilder(job.folder, folder, self._repository, self._tree)
        self.builds += 1
        marks: tuple[str, ...] = ()
        try:
            report, error = self._attempt(step.commit, job, job.rebuilder)
        except NotTheCommitError as fault:
            log.warning(
                "%s could not be built here, and is not marked: %s", step.commit[:10], fault
            )
            self.unbuilt.append(step)
            return
        if report:
            job.proven = step.commit
            marks += ("other-path",) * job.rebuilder.holds_our_paths()
            identity = {
                "application": series.application,
                "variant": job.build.report.images[0].variant,
            }
            report = replace(report, images=tuple(replace(i, **identity) for i in report.images))  # type: ignore[arg-type]
            log.info("  %s", printable("; ".join(map(_figures, report.images))))
        else:
            log.warning("%s does not build, and is marked so: %s", step.commit[:10], error)
            main = job.build.report.images[0]
            report = Report(images=(Image(main.name, main.role, main.board, None, "failed"),))
        if manifest := self._other_manifest(step.commit, series.application):
            marks = ("other-manifest", *marks)
            text = "%s has another %s than HEAD, and was built with today's modules"
            log.warning(text, step.commit[:10], manifest)
        self._store.add(step, [(series, report, marks)])
        self._tried.add((step.commit, job.folder))

    def _attempt(self, commit: str, job: Job, rebuilder: Rebuilder) -> tuple[Report | None, str]:
        """The report, or the error. Unless the compiler names the fault in a source, a commit is
        blamed only if it fails again right after another commit has built."""
        self._tree.check_out(commit)
        if report := rebuilder.build(commit):
            return report, ""
        output = rebuilder.output
        if not (job.proven and output.blames_the_sources):
            self._prove(job, rebuilder)
        if output.blames_the_sources:
            return None, output.first_error
        self._tree.check_out(commit)
        return rebuilder.build(commit, afresh=True), rebuilder.output.first_error

    def _prove(self, job: Job, rebuilder: Rebuilder) -> None:
        """A missing toolchain must not mark every commit as broken."""
        good = job.proven or self._head
        self._tree.check_out(good)
        if not rebuilder.build(good, afresh=True):
            cause = (
                f"{good[:10]} built before and now does not, so no further commit is marked"
                if job.proven
                else f"not even HEAD builds in a separate work tree like {job.folder}, so no "
                "commit is marked; check the toolchain's environment, and that every file of the "
                "build is committed"
            )
            raise MemreportError(f"{cause}: {rebuilder.output.first_error}")
        job.proven = good

    def _other_manifest(self, commit: str, application: str | None) -> str | None:
        names = {"west.yml", "submanifests", Path(application or "", "west.yml").as_posix()}
        if (workspace := topdir()) and (folder := west_config("manifest.path")):
            file = (workspace / folder / (west_config("manifest.file") or "west.yml")).resolve()
            if file.is_relative_to(self._repository.top):
                names.add(file.relative_to(self._repository.top).as_posix())
        compare = ("diff-tree", "-r", "-z", "--name-only", commit, self._head, "--", *sorted(names))
        return next(iter(self._repository.names(*compare)), None)

    def bisect(
        self, line: Sequence[CommitSummary], job: Job, region: str, least: int | None
    ) -> Bisection:
        """`line` starts with the commit before the range."""
        known = {r.name for image in job.build.report.images for r in image.regions}
        if region not in known:
            hint = did_you_mean(region, known) or f"; there are {', '.join(sorted(known))}"
            raise MemreportError(f"{describe(job.build.series)} has no region {region!r}{hint}")

        @cache
        def used(index: int) -> Mapping[str, int]:
            if not self._record(line[index], job):
                self._build(line[index], job, f"build {self.builds + 1}")
            record = self._record(line[index], job)
            images = [i for i in record.images if i.status != "failed"] if record else []
            figures = {i.name: r.used if (r := i.region(region)) else 0 for i in images}
            return {name: size for name, size in figures.items() if size is not None}

        recorded = [n for n, step in enumerate(line) if self._record(step, job)]
        if found := find_growth(len(line), used, least, recorded):
            return Bisection((line[found[0]], line[found[1]]))
        return Bisection(None, [step for n, step in enumerate(line) if not used(n)])


def _figures(image: Image) -> str:
    regions = (r for r in image.regions if r.used and r.name != FIRST_LINK_REGION)
    text = ", ".join(f"{region.name} {region.used:,} B" for region in regions)
    return text + " (does not fit)" * (image.fits is False)
