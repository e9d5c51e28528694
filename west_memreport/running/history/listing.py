"""The history of a line of commits, from the records that the repository has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...analysis.history.series import describe
from ...analysis.history.timeline import CommitSummary, Timeline
from ...base.errors import InputError, MemreportError
from ...records.history import History, Series
from ...records.notice import Notice
from .git import DEEPEN
from .store import HOW_TO_START, Found, HistoryStore


def list_history(
    store: HistoryStore,
    timeline: Timeline,
    tip: str,
    since: str | None = None,
    wanted: Callable[[Series], bool] = lambda series: True,
) -> History:
    """The commits after `since` up to `tip`, both resolved. The first is compared with the nearest
    record before it."""
    repository = store.repository
    if not store.commits:
        raise MemreportError(f"nothing is recorded in {repository.top}; {HOW_TO_START}")
    line = repository.line(tip)
    start = len(line) - len(repository.line(tip, f"^{since}")) if since else 0
    listed = {n: store.records(line[n].commit) for n in range(start, len(line))}
    recorded = {series for records in listed.values() for series in records}
    chosen = set(filter(wanted, recorded))
    if recorded and not chosen:
        names = ", ".join(sorted(map(describe, recorded)))
        raise MemreportError(f"no recorded build matches; there are {names}")

    def feed(index: int, found: Sequence[Found]) -> None:
        for stored, record in found:
            try:
                read = partial(store.read, stored)
                return timeline.add(index, line[index], record, read, listed=index >= start)
            except InputError as error:
                store.skip(stored, error)

    for index, found in _latest_before(store, line[:start], chosen):
        feed(index, found)
    for index, records in listed.items():
        for series in chosen.intersection(records):
            feed(index, records[series])
    history = timeline.history()
    notices = [*dict.fromkeys(store.notices), *_gaps(store, line, start)]
    if not history.commits and start < len(line):
        said = "".join(f"; {notice.message}" for notice in notices[:3])
        advice = said or "; `memreport history build RANGE` builds and records them"
        raise MemreportError(f"none of the {len(line) - start} commits has a usable record{advice}")
    return replace(history, warnings=tuple(notices))


def _latest_before(
    store: HistoryStore, line: Sequence[CommitSummary], wanted: set[Series]
) -> Iterator[tuple[int, list[Found]]]:
    waiting = set(wanted)
    for index in reversed(range(len(line))):
        if not waiting:
            return
        for series, found in store.records(line[index].commit).items():
            if series in waiting and any(i.status != "failed" for i in found[0][1].images):
                waiting.remove(series)
                yield index, found


def _gaps(store: HistoryStore, line: Sequence[CommitSummary], start: int) -> Iterator[Notice]:
    """Why recorded commits are not on the line."""
    repository = store.repository
    elsewhere = store.commits.keys() - {step.commit for step in line}
    if repository.is_shallow:
        if not start and elsewhere:
            yield Notice("shallow-clone", f"earlier commits are not listed: {DEEPEN}")
        return
    bare = [step for step in line[start:] if step.commit not in store.commits]
    if not (bare and elsewhere):
        return
    # A rebase keeps a commit's author date, and leaves the old commit on no branch.
    dates = {step.authored for step in bare}
    twins = {
        commit: record.authored
        for commit in elsewhere
        for (_, record), *_ in store.records(commit).values()
        if record.authored in dates
    }
    kept = set(repository.run("rev-list", "--branches", "HEAD", "--").split()) if twins else set()
    rewritten = {date for commit, date in twins.items() if commit not in kept}
    if lost := [step for step in bare if step.authored in rewritten]:
        first = "" if lost[0] is line[0] else f"{lost[0].commit[:10]}~.."
        text = (
            f"{len(lost)} of the commits were rewritten after they were recorded, as by a rebase, "
            f"and their records no longer apply; run `memreport history build {first}"
            f"{line[-1].commit[:10]}`"
        )
        yield Notice("rewritten", text)
