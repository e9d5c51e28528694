"""The ref that holds the records. CONTRIBUTING.md describes its layout.

A record's folder is named after its content and is never changed, so two histories merge by taking
every file of both, and no writer can replace what another wrote.
"""

from __future__ import annotations

import hashlib
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, field
from datetime import datetime, timezone
from functools import cached_property

from ...analysis.history.series import describe
from ...analysis.history.timeline import CommitSummary
from ...base.errors import InputError
from ...readers.stored_build import RECORD, read_build, read_record, record_of, write_build
from ...records.history import MARKS, Record, Series
from ...records.notice import Notice
from ...records.report import Report
from .git import Blobs, GitError, Repository

REF = "refs/memreport/history"
FETCHED = "refs/memreport-remotes"
FETCH = f"git fetch origin '+refs/memreport/*:{FETCHED}/origin/*'"
HOW_TO_START = f"run `memreport history record` after a build, or fetch the records with `{FETCH}`"

_PATH = re.compile(r"([0-9a-f]{2})/([0-9a-f]{38,62})/([\w-]+)/([^/]+)")
_MAX_FILE = 512 << 20
_ATTEMPTS = 40


@dataclass
class Stored:
    """One record of one commit."""

    commit: str
    name: str
    files: dict[str, str] = field(default_factory=dict)
    """Object names."""


Found = tuple[Stored, Record]


def _digest(parts: Iterable[bytes], length: int) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:length]


def folder_of(commit: str, series: Series, files: Mapping[str, bytes]) -> str:
    of_series = _digest((ascii(part).encode() for part in astuple(series)), 8)
    return f"{commit[:2]}/{commit[2:]}/{of_series}-{_digest(files.values(), 12)}"


def _rank(found: Found) -> tuple[object, ...]:
    """A record that has figures goes first, then one that can be trusted, then the newest."""
    stored, record = found
    doubts = (mark not in record.marks for mark in MARKS)
    built = all(image.status != "failed" for image in record.images)
    return (built, *doubts, record.recorded, stored.name)


class HistoryStore:
    """What the repository has recorded itself, together with what it has fetched."""

    def __init__(self, repository: Repository, blobs: Blobs) -> None:
        self.repository, self._blobs = repository, blobs
        self.notices: list[Notice] = []

    def _tips(self) -> dict[str, str]:
        listing = self.repository.run(
            "for-each-ref", "--format=%(refname) %(objectname)", REF, f"{FETCHED}/**/history"
        )
        return {ref: tip for ref, _, tip in (line.partition(" ") for line in listing.splitlines())}

    def _files(self, tip: str) -> dict[str, str]:
        rows = (row.partition("\t") for row in self.repository.names("ls-tree", "-rz", tip))
        return {path: about.split()[2] for about, _, path in rows if " blob " in about}

    @cached_property
    def commits(self) -> dict[str, dict[str, Stored]]:
        """The records of each commit, by name."""
        commits: dict[str, dict[str, Stored]] = {}
        for tip in dict.fromkeys(self._tips().values()):
            for path, blob in self._files(tip).items():
                if match := _PATH.fullmatch(path):
                    commit, name = match[1] + match[2], match[3]
                    stored = commits.setdefault(commit, {}).setdefault(name, Stored(commit, name))
                    stored.files.setdefault(match[4], blob)
        return commits

    def read(self, stored: Stored, file: str) -> bytes:
        if file not in stored.files:
            raise InputError(file, "is missing")
        return self._blobs.read(stored.files[file], file, _MAX_FILE)

    def skip(self, stored: Stored, error: InputError) -> None:
        text = f"the record {stored.name} of {stored.commit[:10]} is skipped: {error.path}"
        self.notices.append(Notice("bad-record", f"{text} {error.cause}"))

    def records(self, commit: str) -> dict[Series, list[Found]]:
        """Each series' records of a commit, the best first."""
        found, damaged = [], []
        for stored in self.commits.get(commit, {}).values():
            try:
                found.append((stored, read_record(self.read(stored, RECORD))))
            except InputError as error:
                damaged.append((stored, error))
        replaced = {stored.name.partition("-")[0] for stored, _ in found}
        for stored, problem in damaged:
            if stored.name.partition("-")[0] not in replaced:
                self.skip(stored, problem)
        by_series: dict[Series, list[Found]] = {}
        for pair in sorted(found, key=_rank, reverse=True):
            by_series.setdefault(pair[1].series, []).append(pair)
        for series, (best, *others) in by_series.items():
            if any(_rank(o)[:-2] == _rank(best)[:-2] and _differ(o[1], best[1]) for o in others):
                text = (
                    f"{commit[:10]} has records of {describe(series)} that differ, and the newest "
                    "is used; to keep builds apart, configure each with -DMEMREPORT_VARIANT=NAME"
                )
                self.notices.append(Notice("rival-records", text))
        return by_series

    def first_whole(self, found: Iterable[Found]) -> tuple[Record, Report] | None:
        for stored, record in found:
            try:
                return record, read_build({f: self.read(stored, f) for f in stored.files})
            except InputError as error:
                self.skip(stored, error)
        return None

    def add(
        self, step: CommitSummary, builds: Iterable[tuple[Series, Report, tuple[str, ...]]]
    ) -> int:
        """Record builds, each with its marks. Returns how many were not recorded already."""
        new: dict[str, bytes] = {}
        count = 0
        for series, report, marks in builds:
            now = datetime.now(timezone.utc).isoformat(timespec="microseconds")
            files = write_build(record_of(report, series, now, step.authored, marks), report)
            images = read_build(files).images  # What could not be read back must not be stored.
            earlier = self.first_whole(self.records(step.commit).get(series, [])[:1])
            if not (earlier and (earlier[0].marks, earlier[1].images) == (marks, images)):
                folder = folder_of(step.commit, series, files)
                new |= {f"{folder}/{file}": content for file, content in files.items()}
                count += 1
        if new:
            self._retrying(lambda: self._commit(f"Record {step.commit}", self._tips(), [], new))
        return count

    def merge(self) -> int:
        """Take what was fetched into our own ref, so that a push is a fast-forward. Returns the
        number of records that came in."""
        before = self._files(tip) if (tip := self._tips().get(REF)) else {}
        for ref in self._tips():
            if ref != REF:
                self._retrying(lambda ref=ref: self._merge(ref))  # type: ignore[misc]
        after = self._files(tip) if (tip := self._tips().get(REF)) else {}
        return sum(path.endswith(f"/{RECORD}") for path in after.keys() - before.keys())

    def _merge(self, ref: str) -> None:
        tips = self._tips()
        ours, theirs = tips.get(REF), tips[ref]
        base = ours and self.repository.ask("merge-base", ours, theirs)
        if not ours or base == ours:
            self.repository.run("update-ref", REF, theirs, ours or "")
        elif base != theirs:
            own = self._files(ours)
            new = {
                path: blob for path, blob in self._files(theirs).items() if own.get(path) != blob
            }
            self._commit("Merge records", tips, [theirs], new)

    def _retrying(self, change: Callable[[], None]) -> None:
        """Git refuses to move the ref if another process has moved it meanwhile."""
        self.__dict__.pop("commits", None)
        failures = 0
        for attempt in range(_ATTEMPTS):
            tip = self._tips().get(REF)
            try:
                return change()
            except GitError:
                time.sleep(random.uniform(0.02, 0.2))
                failures += self._tips().get(REF) == tip
                if failures > 5 or attempt == _ATTEMPTS - 1:
                    raise

    def _commit(
        self,
        subject: str,
        tips: Mapping[str, str],
        merged: list[str],
        files: Mapping[str, bytes | str],
    ) -> None:
        """Each file is its content or its object's name. fast-import needs neither an index nor a
        configured user, and moves the ref only forwards."""

        def commands() -> Iterator[bytes]:
            yield f"commit {REF}\ncommitter memreport <> {int(time.time())} +0000\n".encode()
            yield f"data {len(subject)}\n{subject}\n".encode()
            if REF in tips:
                yield f"from {tips[REF]}\n".encode()
            yield from (f"merge {parent}\n".encode() for parent in merged)
            for path, file in files.items():
                quoted = "".join(
                    chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}"
                    for byte in path.encode("utf-8", "surrogateescape")
                )
                if isinstance(file, str):
                    yield f'M 100644 {file} "{quoted}"\n'.encode()
                else:
                    yield f'M 100644 inline "{quoted}"\ndata {len(file)}\n'.encode() + file + b"\n"
            yield b"done\n"

        self.repository.run("fast-import", "--quiet", "--done", stdin=b"".join(commands()))


def _differ(one: Record, other: Record) -> bool:
    return [i.regions for i in one.images] != [i.regions for i in other.images]
