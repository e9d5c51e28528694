"""Holding a report against a budget file: which images each rule is about.

Every limit of every rule gives at least one result, and so does every image that a rule is about
but cannot be applied to.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...base.errors import InputError, did_you_mean
from ...readers.budget_file import BudgetFile, Limit, Rule
from ...records.budgets import MEASURED_MARGIN, BudgetResult
from ...records.report import Image, Region, Report
from ..diff import pair_images
from .bans import NEEDS_THE_BUILD, OFTEN_BANNED, how_to_vouch, is_vouched_for
from .limits import Baseline, Verdict, model_verdicts, region_verdict, sources_of, undecided
from .options import option_rows
from .paths import fixed_folders, matches_any, mistake_in_ban, nearest_path
from .paths import path_pattern as path_pattern
from .selection import has_board, is_called, selected_by
from .stacks import stack_rows
from .subjects import Found, NoMatchError, Row
from .subjects import Subject as Subject
from .symbols import is_defined, symbol_rows

_WITHOUT_MAP = ("no-map", "bad-map", "unsupported-map", "map-mismatch")


def baselines_of(images: Sequence[Image], baseline: Report | None) -> list[Baseline]:
    if not baseline:
        return [Baseline()] * len(images)
    pairs = pair_images(baseline.images, images)
    lacking = Baseline(None, "the baseline has no such image")
    if left_over := [old.name for old, new in pairs if old and not new]:
        # This is no new image, but one that goes by another name.
        lacking = Baseline(None, f"{lacking.why_not}, but has {left_over[0]}", "unusable")
    doubt = next((n.message for n in baseline.warnings if n.code == "rival-records"), None)
    return [Baseline(old, doubt=doubt) if old else lacking for old, _ in pairs[: len(images)]]


def has_map(report: Report, image: Image) -> bool:
    return not any(n.code in _WITHOUT_MAP and n.image == image.name for n in report.warnings)


def has_script(report: Report, image: Image) -> bool:
    codes = ("no-script", "bad-script")
    return not any(n.code in codes and n.image == image.name for n in report.warnings)


def is_stripped(report: Report, image: Image) -> bool:
    return any(n.code == "stripped" and n.image == image.name for n in report.warnings)


def assess(
    budget: BudgetFile, subjects: Sequence[Subject], *, in_build: bool
) -> Iterator[BudgetResult]:
    """A rule that matches nothing is an InputError. `in_build`, where one file serves many
    builds, a rule for another board or image is not applicable instead."""
    for rule in budget.rules:
        for limit in rule.limits:
            try:
                rows = _rows(rule, limit, subjects)
            except NoMatchError as error:
                if not (in_build and error.elsewhere):
                    raise InputError(budget.path, error.cause, rule.line) from None
                outcome = Verdict("not_checked" if error.unknown else "not_applicable", error.cause)
                rows = [(None, outcome)]
            for subject, verdict in rows:
                lenient = rule.warn or bool(subject and subject.warn_only)
                yield BudgetResult(
                    describe(rule, limit),
                    rule.line,
                    subject.image.name if subject else None,
                    rule.region,
                    "warned" if lenient and verdict.outcome == "failed" else verdict.outcome,
                    verdict.message,
                    verdict.actual,
                    verdict.limit,
                    budget.path.name,
                    rule.definition(limit) if limit.key == "max_growth" else None,
                    rule.warn,
                    verdict.baseline_problem,
                    key=limit.key,
                    path=rule.path,
                    option=rule.option,
                    symbol=rule.symbol,
                )


def describe(rule: Rule, limit: Limit) -> str:
    named = {"model": rule.model, "stack": rule.stack, "symbol": rule.symbol}
    named |= {"heap": rule.heap, "pool": rule.pool}
    words = [rule.region, rule.path, rule.option, *(f"{k} {v}" for k, v in named.items() if v)]
    subject = " ".join(filter(None, words))
    scope = "".join(f" {word} {v}" for word, v in (("in", rule.image), ("on", rule.board)) if v)
    return f"{subject} {limit.key} {limit.text}{scope}"


def _rows(rule: Rule, limit: Limit, subjects: Sequence[Subject]) -> list[Row]:
    chosen = selected_by(rule, subjects)
    rows: list[Row] = []
    if rule.board:
        rows += [(s, undecided("its board is not known")) for s in chosen if not has_board(s)]
        chosen = [s for s in chosen if has_board(s)]
    linked = [s for s in chosen if s.linked]
    found, problem = _rows_of_linked(rule, limit, linked)
    # What a build that failed would have held is not known, so it cannot show a rule to be wrong.
    judged = set() if problem else {id(s) for s, v in found if v.outcome in ("passed", "failed")}
    needs_elf = rule.model or rule.stack or rule.symbol or rule.heap or rule.pool
    failed = [
        s
        for s in linked
        if s.image.status != "ok" and id(s) not in judged and (needs_elf or not s.image.items)
    ]
    unlinked = [s for s in chosen if not s.linked]
    is_named = bool(rule.image or rule.board)
    if problem and not (failed or (unlinked and (is_named or not linked))):
        raise problem
    if not problem:
        rows += [row for row in found if not any(row[0] is s for s in failed)]
    rows += [(s, undecided("the build failed")) for s in failed]
    return rows + [(s, undecided("it has not been linked")) for s in unlinked]


def _rows_of_linked(rule: Rule, limit: Limit, subjects: Sequence[Subject]) -> Found:
    if rule.model:
        return _model_rows(rule, limit, subjects)
    if limit.key == MEASURED_MARGIN:
        from .measured import measured_rows

        return measured_rows(rule, limit, subjects)
    if rule.stack:
        return stack_rows(rule.stack, limit, subjects)
    if not (rule.symbol or rule.option):
        return _region_rows(rule, limit, subjects)
    find = symbol_rows if rule.symbol else option_rows
    if not rule.region:
        return find(rule, limit, subjects)
    if not (holders := [subject for subject, _ in _holders(rule.region, subjects)]):
        return [], _region_problem(rule.region, subjects)
    rows, problem = find(rule, limit, holders)
    return [*rows, *_without_region(rule.region, holders, subjects)], problem


def _model_rows(rule: Rule, limit: Limit, subjects: Sequence[Subject]) -> Found:
    assert rule.model
    rows: list[Row] = [(s, v) for s in subjects for v in model_verdicts(rule.model, limit, s.image)]
    searched = [s for s in subjects if s.image.elf_sha256]
    known = [model.name for s in subjects for model in s.image.models]
    # While no model is linked, a mistyped ban hides nothing. A model is named after its symbol.
    is_kept = limit.is_ban and not is_called(rule.model, known)
    if not rows and is_kept and (not known or is_defined(rule.model, subjects)):
        rows = [(s, Verdict("passed", "no such model is linked", 0, 0)) for s in searched]
    if not rows:
        hint = did_you_mean(rule.model, known) if searched else "; finding one needs the ELF"
        hint += f" ({how_to_vouch(rule.model)})" if is_kept and searched else ""
        return [], NoMatchError(f"no model matches {rule.model!r}{hint}")
    blind = [s for s in subjects if not (s.image.elf_sha256 or s.image.models)]
    return rows + [(s, undecided("finding its models needs the ELF")) for s in blind], None


def _region_rows(rule: Rule, limit: Limit, subjects: Sequence[Subject]) -> Found:
    assert rule.region
    holders = _holders(rule.region, subjects)
    if not holders:
        return [], _region_problem(rule.region, subjects)
    rows: list[Row] = [(s, _region_verdict(rule, limit, s, region)) for s, region in holders]
    if rule.path:
        sources = set().union(*(sources_of(s.image) for s, _ in holders))
        if not sources:
            return [], _path_problem(rule, "; this input has no source files")
        if selected := [row for row in rows if row[0] and _has_path(rule.path, limit, row[0])]:
            rows = [row for row in rows if row in selected or row[1].outcome == "not_checked"]
        elif not limit.is_ban:
            return [], _path_problem(rule, nearest_path(rule.path, sources))
        elif advice := mistake_in_ban(rule.path, sources):
            return [], _path_problem(rule, advice)
        else:
            kept = _path_ban_verdict(rule.path, [subject for subject, _ in holders])
            if not kept:
                advice = f", nor does any file that could be linked; {how_to_vouch(rule.path)}"
                return [], _path_problem(rule, advice)
            rows = [(s, kept if verdict.outcome == "passed" else verdict) for s, verdict in rows]
    return [*rows, *_without_region(rule.region, [s for s, _ in holders], subjects)], None


def _region_verdict(rule: Rule, limit: Limit, subject: Subject, region: Region) -> Verdict:
    """Where two regions share addresses, only the script says which of them a section is in."""
    verdict = region_verdict(limit, rule.path, subject.image, region, subject.baseline)
    rivals = (
        r for r in subject.image.regions if r is not region and r.used and _overlap(r, region)
    )
    if verdict.outcome == "passed" and not subject.has_script and (rival := next(rivals, None)):
        doubt = f"without the linker script, the bytes of {rival.name} may be its own"
        return undecided(f"{verdict.message}, but {doubt}")
    return verdict


def _overlap(one: Region, other: Region) -> bool:
    starts = [region.origin or 0 for region in (one, other)]
    ends = [(region.origin or 0) + (region.size or 0) for region in (one, other)]
    return max(starts) < min(ends)


def _path_ban_verdict(path: str, subjects: Sequence[Subject]) -> Verdict | None:
    """For a ban that no linked file matches. None if it matches no other file either."""
    kept = Verdict("passed", "no such file is linked", 0, 0)
    usual = [f"toolchain/libc.a/{name}.o" for name in OFTEN_BANNED]
    if is_vouched_for(path) or matches_any(path, usual):
        return kept
    links, matches = [subject.find_definitions() for subject in subjects], path_pattern(path)
    for link in filter(None, links):
        if any(map(matches.fullmatch, link.source_paths(fixed_folders(path)))):
            return kept
    if all(link and link.has_source_tree for link in links):
        return None
    cause = "no such file is linked, but only the build and its sources show if it is mistyped"
    return undecided(f"{cause}; {NEEDS_THE_BUILD}; or, {how_to_vouch(path)}")


def _holders(name: str, subjects: Sequence[Subject]) -> list[tuple[Subject, Region]]:
    return [(s, r) for s in subjects if (r := s.image.region(name)) and not r.inferred]


def _without_region(
    name: str, holders: Sequence[Subject], subjects: Sequence[Subject]
) -> Iterator[Row]:
    served = {holder.image.build for holder in holders}
    for subject in subjects:
        if not subject.has_map and not any(subject is holder for holder in holders):
            yield subject, undecided("it has no usable map, so its regions are not known")
        elif subject.image.build not in served:
            yield subject, Verdict("not_applicable", f"it has no region {name}")


def _has_path(path: str, limit: Limit, subject: Subject) -> bool:
    old = subject.baseline.image if limit.key == "max_growth" else None
    return any(matches_any(path, sources_of(image)) for image in (subject.image, old) if image)


def _path_problem(rule: Rule, hint: str) -> NoMatchError:
    return NoMatchError(f"nothing in {rule.region} matches {rule.path!r}{hint}")


def _region_problem(name: str, subjects: Sequence[Subject]) -> NoMatchError:
    known = list(dict.fromkeys(r.name for s in subjects for r in s.image.regions if not r.inferred))
    if known:
        hint = did_you_mean(name, known) or f"; there are {', '.join(known)}"
        return NoMatchError(f"there is no region {name!r}{hint}")
    unknown = not all(subject.has_map for subject in subjects)
    cause = "the linker's map is missing or unusable" if unknown else "the link declares none"
    return NoMatchError(f"there are no memory regions: {cause}", elsewhere=True, unknown=unknown)
