"""`memreport history`, and its actions `record`, `build` and `merge`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.diff import same_board
from ..analysis.history.series import builds_in, describe
from ..analysis.history.timeline import CommitSummary, Timeline
from ..base.errors import InputError, MemreportError, did_you_mean
from ..base.messages import log
from ..base.revisions import revision_in
from ..builds.identity import application_in
from ..builds.layout import build_root
from ..builds.zephyr_folders import top_of
from ..pipeline.analyzer import files_of
from ..readers.cmake_cache import read_cmake_cache
from ..records.history import Series
from ..render.document import printable
from ..render.history import render_history
from ..running.history.git import DEEPEN, Repository
from ..running.history.listing import list_history
from ..running.history.recording import record, repository_of
from ..running.history.revisions import repository_near
from ..running.history.store import REF, HistoryStore
from .arguments import add_format, input_path, top_rows
from .console import emit, log_notices
from .inputs import load

if TYPE_CHECKING:
    from ..running.history.backfill import Bisection

_USAGE = """%(prog)s [--since REV] [--until REV] [--path GLOB | --symbol NAME] [--format FORMAT]
       %(prog)s record [INPUT] [--force] [--variant NAME]
       %(prog)s build RANGE [INPUT] [--bisect REGION[=SIZE]] [--retry]
       %(prog)s merge"""
_LISTING = ("path", "symbol", "board", "top", "format")
_OPTIONS = {
    None: ("since", "until", *_LISTING),
    "record": ("force", "variant"),
    "build": ("bisect", "retry", *_LISTING),
    "merge": (),
}
_MOST_WORDS = {None: 0, "record": 1, "build": 2, "merge": 0}
_GROWTH = re.compile(r"([^=]+)(?:=\+?(0x[0-9a-f]{1,16}|\d{1,18}) ?(?:([km])i?)?b?)?", re.I)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("-d", "--build-dir", metavar="DIR", help="the build directory, or a folder of builds")
    add("--repo", type=Path, metavar="DIR", help="the repository (default: the application's)")

    group = parser.add_argument_group("listing, which `build` does too when it has finished")
    add = group.add_argument
    add("--since", metavar="REV", help="only the commits after this one; main... is the merge base")
    add("--until", metavar="REV", help="the last commit (default: HEAD)")
    add("--path", metavar="GLOB", help="follow the bytes of these source files")
    add("--symbol", metavar="NAME", help="follow this symbol, or those that match a glob")
    add("--board", metavar="NAME", help="only this board, or those that match a glob")
    add("--top", type=int, metavar="N", help="changes for each commit (default: 20); 0 for all")
    add_format(parser)

    add = parser.add_argument_group("record: store a build's report for HEAD").add_argument
    add("--force", action="store_true", help="record a dirty tree or a stale build, marked as such")
    add("--variant", metavar="NAME", help="keep this build apart from others of its board")

    add = parser.add_argument_group("build: build and record past commits").add_argument
    add("--bisect", metavar="REGION[=SIZE]", help="build only what is needed to find one growth")
    add("--retry", action="store_true", help="try again the commits that are marked as broken")
    parser.add_argument_group(f"merge: take the records that were fetched into {REF}")


def run(args: argparse.Namespace) -> int:
    action, *words = args.words or [None]
    if action not in _OPTIONS:
        hint = did_you_mean(action, filter(None, _OPTIONS)) or "; see --since and -d"
        raise MemreportError(f"{action!r} is not record, build or merge{hint}")
    command = f"`history {action}`" if action else "`history`"
    for name in sorted({n for names in _OPTIONS.values() for n in names} - {*_OPTIONS[action]}):
        if getattr(args, name) is not None and getattr(args, name) is not False:
            raise MemreportError(f"{command} does not take --{name}")
    if extra := words[_MOST_WORDS[action] :]:
        raise MemreportError(f"{command} does not take {extra[0]!r}")
    if args.path is not None and args.symbol is not None:
        raise MemreportError("give either --path or --symbol, not both")
    for name in ("path", "symbol", "board", "variant", "since", "until", "bisect"):
        if (value := getattr(args, name)) is not None:
            setattr(args, name, value.strip())
            if not value.strip():
                raise MemreportError(f"--{name} is empty")
    top_rows(args)
    if action == "record":
        return _record(args, words)
    if action == "build":
        return _build(args, words)
    repository = _repository(args)
    with repository.blobs() as blobs:
        store = HistoryStore(repository, blobs)
        if action == "merge":
            log.info("Records merged into %s: %d", REF, store.merge())
        else:
            tip = repository.commit(args.until or "HEAD")
            _show(store, args, tip, repository.commit(args.since) if args.since else None)
    return 0


def _repository(args: argparse.Namespace) -> Repository:
    if args.repo:
        return Repository(args.repo)
    if not args.build_dir:
        return repository_near(())
    path = Path(args.build_dir)
    application = application_in(read_cmake_cache(path))
    return Repository(application) if application else repository_of(files_of(path, load(path)))


def _show(store: HistoryStore, args: argparse.Namespace, tip: str, since: str | None) -> None:
    timeline = Timeline(args.path, args.symbol, 20 if args.top is None else args.top)
    history = list_history(store, timeline, tip, since, _on_board(args.board))
    emit(render_history(history, args.format or "text"))
    log_notices(history.warnings)


def _on_board(pattern: str | None) -> Callable[[Series], bool]:
    def matches(series: Series) -> bool:
        board = series.board or ""
        names = (board, re.split(r"[/@]", board)[0])
        return (
            not pattern or same_board(board, pattern) or any(fnmatchcase(n, pattern) for n in names)
        )

    return matches


def _input(args: argparse.Namespace, words: list[str]) -> Path:
    args.input = words[0] if words else None
    path = input_path(args)
    if revision_in(path) is not None:
        raise InputError(path, "is a record already; name a build")
    return path


def _record(args: argparse.Namespace, words: list[str]) -> int:
    path = _input(args, words)
    report = load(path)
    if unread := [notice for notice in report.warnings if notice.code == "unreadable-build"]:
        log_notices(unread)
    files = files_of(path, report)
    repository = Repository(args.repo) if args.repo else repository_of(files)
    record(repository, path, report, files, variant=args.variant, force=args.force)
    return 0


def _range(repository: Repository, text: str) -> tuple[str | None, str]:
    """The commit before the range, if it has one, and its last."""
    if "..." in text:
        return repository.commit(text), repository.commit(text.split("...", 1)[1] or "HEAD")
    since, dots, tip = text.rpartition("..")
    last = repository.commit(tip or "HEAD")
    return repository.commit(since or "HEAD") if dots else None, last


def _growth(text: str) -> tuple[str, int | None]:
    if not (match := _GROWTH.fullmatch(text)):
        raise MemreportError(f"--bisect takes a region and a size, as in FLASH=4K, not {text!r}")
    if not match[2]:
        return match[1], None
    number = int(match[2], 16 if "x" in match[2].lower() else 10)
    return match[1], number << 10 * " km".index((match[3] or " ").lower())


def _build(args: argparse.Namespace, words: list[str]) -> int:
    from ..running.history.backfill import Backfill, Job

    if not words:
        raise MemreportError("`history build` needs a RANGE, such as v1.0..main or HEAD~20..")
    growth = _growth(args.bisect) if args.bisect else None
    path = _input(args, words[1:])
    if root := build_root(path) if path.is_dir() else None:
        path = top_of(root.absolute())
    report = load(path)
    on_board = _on_board(args.board)
    jobs = [
        Job(b, path.absolute() / (b.place or "")) for b in builds_in(report) if on_board(b.series)
    ]
    if not jobs:
        raise InputError(path, f"has no build for {args.board}")
    for job in jobs:
        if not application_in(read_cmake_cache(job.folder)):
            raise InputError(job.folder, "is no configured build, so it has no settings to copy")
    repository = Repository(args.repo) if args.repo else repository_of(files_of(path, report))
    since, tip = _range(repository, words[0])
    line = repository.line(tip, *([f"^{since}"] if since else []))
    if not line:
        raise MemreportError(f"{words[0]} holds no commit; a range is OLD..NEW")
    if repository.is_shallow and not repository.ask(
        "rev-parse", "-q", "--verify", f"{line[0].commit}~"
    ):
        log.warning("the range stops at %s: %s", line[0].commit[:10], DEEPEN)
    with repository.blobs() as blobs:
        store = HistoryStore(repository, blobs)
        try:
            with Backfill.opened(store, retry=args.retry) as backfill:
                if not growth:
                    backfill.fill(line, jobs)
                else:
                    line = repository.line(f"--max-count={len(line) + 1}", tip)
                    results = [(job, backfill.bisect(line, job, *growth)) for job in jobs]
        except KeyboardInterrupt:
            log.info("Stopped. What was built is recorded, and the same command goes on from here.")
            raise
        if growth:
            for job, result in results:
                said = _outcome(result, line, args.bisect)
                log.info("%s: %s", printable(describe(job.build.series)), printable(said))
            if not (found := [line.index(s) for _, result in results for s in result.span or ()]):
                return 2 if any(result.unmeasured for _, result in results) else 1
            since, tip = line[min(found)].commit, line[max(found)].commit
        if len(backfill.unbuilt) < len(line) * len(jobs):
            _show(HistoryStore(repository, blobs), args, tip, since)
    if backfill.unbuilt and not growth:
        raise MemreportError(
            f"{len(backfill.unbuilt)} of the builds could not be made here; remove the cause, and "
            "run the command again"
        )
    return 0


def _outcome(result: Bisection, line: list[CommitSummary], wanted: str) -> str:
    amount = wanted.replace("=", " by ")
    if result.unmeasured:
        names = ", ".join(step.commit[:10] for step in result.unmeasured[:5])
        return f"it is unknown whether a commit grew {amount}: there are no figures for {names}"
    if not result.span:
        return f"no one commit grew {amount}"
    old, new = result.span
    said = f'{wanted.partition("=")[0]} grew at {new.commit[:10]} "{new.subject}"'
    if between := line.index(new) - line.index(old) - 1:
        said += f", or at one of the {between} before it that do not build"
    return said
