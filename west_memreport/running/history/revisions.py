"""`git:REV`: the report that was recorded for a revision."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...analysis.history.changed_files import may_change_an_image
from ...analysis.history.series import Build, builds_in, candidates, describe, labels
from ...base.errors import InputError, MemreportError
from ...base.revisions import PREFIX, NoRecordError
from ...builds.identity import application_in
from ...pipeline.folders import in_folder
from ...readers.cmake_cache import read_cmake_cache
from ...records.history import MARKS, Record, Series
from ...records.notice import Notice
from ...records.report import Report
from .git import DEEPEN, GitError, Repository
from .store import FETCHED, HOW_TO_START, REF, Found, HistoryStore

MAX_ANCESTORS = 10_000
_PREVIOUS = ("HEAD~", "HEAD~1", "HEAD^")
"""These ask for the build before this one, which a push of several commits leaves further back."""


def repository_near(applications: Sequence[Path]) -> Repository:
    """The first that has records among those of these applications, of the current directory, and
    of the application of the build that a verb takes by default."""

    def folders() -> Iterator[Path]:
        yield from dict.fromkeys((*applications, Path()))
        from ..workspace import existing_build_dir

        try:
            yield from filter(None, [application_in(read_cmake_cache(existing_build_dir()))])
        except MemreportError:
            return

    found, errors = [], []
    for folder in folders():
        try:
            found.append(Repository(folder))
        except GitError as error:
            errors.append(error)
        else:
            if found[-1].run("for-each-ref", "--count=1", REF, FETCHED):
                return found[-1]
    if not found:
        raise errors[0]
    return found[0]


def read_revision(
    revision: str,
    like: Report | None = None,
    applications: Sequence[Path] = (),
    *,
    to_judge: bool = True,
) -> Report:
    """With `like`, the builds that stand for that report's, under the same names. Each comes from
    the nearest commit that has it. Unless `to_judge` is off, a budget's verdict will rest on the
    comparison, so a record that may differ from the revision's own build does not stand in."""
    name = PREFIX + revision
    if not revision:
        raise InputError(name, "needs a revision, as in git:HEAD or git:main...")
    try:
        repository = repository_near(applications)
        if _is_before_the_first_commit(repository, revision):
            raise NoRecordError(name, "has no record, because it is before the first commit")
        commit = repository.commit(revision)
        with repository.blobs() as blobs:
            search = _Search(name, commit, HistoryStore(repository, blobs), to_judge and bool(like))
            return search.report(like)
    except GitError as error:
        raise InputError(name, f"cannot be read: {error}") from error


def _is_before_the_first_commit(repository: Repository, revision: str) -> bool:
    if revision not in _PREVIOUS or repository.is_shallow:
        return False
    return repository.ask("rev-list", "--count", "--max-count=2", "HEAD") == "1"


class _Search:
    def __init__(self, name: str, commit: str, store: HistoryStore, to_judge: bool) -> None:
        self._name, self._commit, self._store, self._to_judge = name, commit, store, to_judge
        self._notices: list[Notice] = []
        self._seen: dict[Series, None] = {}
        self._ambiguous: dict[str | None, list[Series]] = {}
        self._ancestors: list[str] | None = None
        self._records: dict[str, dict[Series, list[Found]]] = {}

    def _recorded(self) -> Iterator[tuple[str, dict[Series, list[Found]]]]:
        """The commits that have figures, the nearest first."""

        def commits() -> Iterator[str]:
            yield self._commit
            if self._ancestors is None and self._store.commits:
                order = ("--date-order", f"--max-count={MAX_ANCESTORS}", self._commit, "--")
                self._ancestors = self._store.repository.run("rev-list", *order).split()[1:]
            yield from self._ancestors or ()

        for commit in commits():
            if commit not in self._records:
                self._records[commit] = {
                    series: usable
                    for series, found in self._store.records(commit).items()
                    if (usable := [f for f in found if _is_built(f[1])])
                }
            if records := self._records[commit]:
                self._seen |= dict.fromkeys(records)
                yield commit, records

    def report(self, like: Report | None) -> Report:
        parts = self._like(builds_in(like)) if like else self._all()
        if not parts:
            kind = InputError if self._may_have_missed_one() else NoRecordError
            raise kind(self._name, self._why_not(like))
        own = (notice for part in parts for notice in part.warnings)
        return Report(
            images=tuple(image for part in parts for image in part.images),
            warnings=tuple(dict.fromkeys((*self._notices, *self._store.notices, *own))),
        )

    def _may_have_missed_one(self) -> bool:
        """Only where no record can exist is this a first run."""
        store = self._store
        is_cut_off = store.commits and not self._seen and store.repository.is_shallow
        is_damaged = any(notice.code == "bad-record" for notice in store.notices)
        return bool(self._ambiguous or is_cut_off or is_damaged)

    def _all(self) -> list[Report]:
        for commit, records in self._recorded():
            found = {s: r for s in records if (r := self._load(commit, records[s]))}
            if len(found) == 1:
                return list(found.values())
            if found:
                places = labels(found)
                named = sorted(found, key=places.__getitem__)
                return [in_folder(found[series], places[series] or "app") for series in named]
        return []

    def _like(self, builds: Sequence[Build]) -> list[Report]:
        parts, missing = [], []
        for build in builds:
            # A record of this very variant, however old, is better than one of another.
            report = self._nearest(build, exact=True)
            # Beside its siblings, a variant without a record is new, and none of theirs will do.
            is_alone = sum(bool(candidates(b, [build.series])) for b in builds) == 1
            if not report and is_alone and not self._to_judge:
                report = self._nearest(build, exact=False)
            if report:
                parts.append(in_folder(report, build.place) if build.place else report)
            else:
                missing.append(build)
        if not parts:
            return []
        for build in missing:
            text = f"{self._name} has no record of {describe(build.series)}"
            self._notices.append(Notice("no-record", text, build.place))
        return parts

    def _nearest(self, build: Build, *, exact: bool) -> Report | None:
        for commit, records in self._recorded():
            fitting = candidates(build, records)
            if exact:
                own = (build.series.variant, build.place or build.series.variant)
                fitting = [series for series in fitting if series.variant in own]
            if len(fitting) > 1:
                self._ambiguous[build.place] = fitting
                return None
            if fitting and (report := self._load(commit, records[fitting[0]])):
                if not exact:
                    text = (
                        f"{self._name} has no record of {describe(build.series)}, so that of "
                        f"{describe(fitting[0])} is used"
                    )
                    self._notices.append(Notice("other-variant", text))
                return report
        return None

    def _load(self, commit: str, found: list[Found]) -> Report | None:
        if not (whole := self._store.first_whole(found)):
            return None
        record, report = whole
        what = describe(record.series)
        if self._to_judge and (doubt := self._doubt(commit, record)):
            short = self._commit[:10]
            advice = f"run `memreport history build {short}~..{short}`, or record a clean build"
            raise InputError(self._name, f"cannot show how much {what} grew: {doubt}; {advice}")
        if commit != self._commit:
            count = self._store.repository.run("rev-list", "--count", f"{commit}..{self._commit}")
            text = (
                f"{self._name} ({self._commit[:10]}) has no record of {what}, so its nearest "
                f"recorded ancestor is used: {commit[:10]}, {count} commit{'s' * (count != '1')} "
                "earlier"
            )
            self._notices.append(Notice("nearest-record", text))
        for mark in record.marks:
            if mark != "unverified":
                text = f"the record of {what} at {commit[:10]} was {MARKS.get(mark, mark)}"
                self._notices.append(Notice("marked-record", text))
        return report

    def _doubt(self, commit: str, record: Record) -> str | None:
        """Why the record of `commit` may not have the revision's figures."""
        for mark in record.marks:
            if mark != "unverified":
                return f"the record of {commit[:10]} was {MARKS.get(mark, mark)}"
        # A commit that does not build has no figures but those of the last one that did.
        is_broken = any(
            not _is_built(own)
            for _, own in self._store.records(self._commit).get(record.series, ())
        )
        if commit == self._commit or is_broken or self._name.removeprefix(PREFIX) in _PREVIOUS:
            return None
        compare = ("diff-tree", "-r", "-z", "--name-only", commit, self._commit)
        for name in self._store.repository.names(*compare):
            if may_change_an_image(name, record.series.application):
                return f"it has no record, and {name} has changed since that of {commit[:10]}"
        return None

    def _why_not(self, like: Report | None) -> str:
        store = self._store
        skipped = "".join(f"; {n.message}" for n in store.notices[:3] if n.code == "bad-record")
        if self._ambiguous:
            names = ", ".join(sorted(map(describe, next(iter(self._ambiguous.values())))))
            advice = "compare it with a build directory, or a report, that says which it is"
            return f"has several records that could be meant ({names}); {advice}"
        if not store.commits:
            return (
                f"has no record, as nothing is recorded in {store.repository.top}; {HOW_TO_START}"
            )
        if like and self._seen:
            wanted = ", ".join(describe(build.series) for build in builds_in(like)[:5])
            others = ", ".join(sorted(map(describe, self._seen))[:5])
            return f"has no record of {wanted}, only of {others}{skipped}"
        advice = (
            DEEPEN
            if store.repository.is_shallow
            else "if it was rebased or amended, record it again with `memreport history build`"
        )
        return (
            f"has no record, and neither has an ancestor of {self._commit[:10]}{skipped}; {advice}"
        )


def _is_built(record: Record) -> bool:
    return all(image.status != "failed" for image in record.images)
