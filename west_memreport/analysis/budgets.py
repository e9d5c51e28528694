"""Holding a report against a budget file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..errors import InputError, did_you_mean
from ..readers.budget_file import BudgetFile, Limit, Rule
from ..report import Image, Region, Report
from .diff import pair_images, pair_regions
from .records import BudgetResult, Outcome


class _NoMatchError(Exception):
    def __init__(self, cause: str, *, elsewhere: bool = False) -> None:
        self.cause = cause
        self.elsewhere = elsewhere
        """The rule may be meant for another build."""


class _Verdict(NamedTuple):
    outcome: Outcome
    message: str
    actual: int | None = None
    limit: int | None = None


def check_budgets(
    report: Report,
    budget: BudgetFile,
    baseline: Report | None = None,
    *,
    in_build: bool = False,
    warn_only: bool = False,
) -> tuple[BudgetResult, ...]:
    """A rule that matches nothing is an InputError. `in_build`, where one file serves many
    builds, a rule for another board or image is not applicable instead."""
    pairs = pair_images(baseline.images, report.images) if baseline else []
    before = {id(new): old for old, new in pairs if new}
    results = []
    for rule in budget.rules:
        try:
            images = _images_for(rule, report.images)
            for limit in rule.limits:
                for image, verdict in _verdicts(rule, limit, images, before, bool(baseline)):
                    outcome = verdict.outcome
                    if outcome == "failed" and (rule.warn or warn_only):
                        outcome = "warned"
                    words = describe(rule, limit)
                    results.append(
                        BudgetResult(
                            words, rule.line, image.name, rule.region, outcome, *verdict[1:]
                        )
                    )
        except _NoMatchError as error:
            if not (in_build and error.elsewhere):
                raise InputError(budget.path, error.cause, rule.line) from None
            results += (
                BudgetResult(
                    describe(rule, limit),
                    rule.line,
                    None,
                    rule.region,
                    "not_applicable",
                    error.cause,
                )
                for limit in rule.limits
            )
    return tuple(results)


def link_results(report: Report) -> Iterator[BudgetResult]:
    """A failed result for each image that did not link, or does not fit its slot."""
    for image in report.images:
        if image.status != "ok":
            over = [
                f"{r.name} is over by {r.overflowed_by:,} B"
                for r in image.regions
                if r.overflowed_by
            ]
            message = ", ".join(over) or "the build failed"
            yield BudgetResult("links", None, image.name, None, "failed", message)
        elif image.slot and image.slot.headroom < 0:
            message = f"{-image.slot.headroom:,} B too large for {image.slot.partition}"
            yield BudgetResult("fits its slot", None, image.name, None, "failed", message)


def describe(rule: Rule, limit: Limit) -> str:
    subject = (
        f"model {rule.model}" if rule.model else " ".join(filter(None, (rule.region, rule.path)))
    )
    scope = "".join(f" {word} {v}" for word, v in (("in", rule.image), ("on", rule.board)) if v)
    return f"{subject} {limit.key} {limit.text}{scope}"


def _image_names(image: Image) -> list[str]:
    return [image.name, image.role, image.name.rpartition(":")[2]]


def _board_names(image: Image) -> list[str]:
    """`nrf5340dk` stands for each of its targets and revisions."""
    names = []
    for board in (image.board, re.sub(r"@[^/]*", "", image.board)) if image.board else ():
        parts = board.split("/")
        names += ["/".join(parts[: n + 1]) for n in range(len(parts))]
    return names


def _images_for(rule: Rule, images: Sequence[Image]) -> Sequence[Image]:
    for what, pattern, names in (
        ("image", rule.image, _image_names),
        ("board", rule.board, _board_names),
    ):
        if pattern:
            known = [name for image in images for name in names(image)]
            images = [i for i in images if any(fnmatchcase(name, pattern) for name in names(i))]
            if not images:
                hint = did_you_mean(pattern, known)
                raise _NoMatchError(f"no {what} matches {pattern!r}{hint}", elsewhere=True)
    return images


def _verdicts(
    rule: Rule,
    limit: Limit,
    images: Sequence[Image],
    before: dict[int, Image | None],
    has_baseline: bool,
) -> list[tuple[Image, _Verdict]]:
    # What a build that failed would have held is not known, so it cannot show a rule to be wrong.
    unknown = [i for i in images if i.status != "ok" and (rule.model or not i.items)]
    verdicts = []
    if rule.model:
        verdicts = [(i, v) for i in images for v in _model_verdicts(rule.model, limit, i)]
        known = [model.name for image in images for model in image.models]
        problem = _NoMatchError(f"no model matches {rule.model!r}{did_you_mean(rule.model, known)}")
    else:
        assert rule.region
        holders = [(i, r) for i in images if (r := i.region(rule.region)) and not r.inferred]
        problem = _region_problem(rule, images, [image for image, _ in holders])
        for image, region in holders:
            if verdict := _region_verdict(
                rule, limit, image, region, before.get(id(image)), has_baseline
            ):
                verdicts.append((image, verdict))
    judged = {id(image) for image, _ in verdicts}
    verdicts += [
        (i, _Verdict("not_checked", "the build failed")) for i in unknown if id(i) not in judged
    ]
    if not verdicts:
        raise problem
    return verdicts


def _region_problem(rule: Rule, images: Sequence[Image], holders: list[Image]) -> _NoMatchError:
    """What to say if the rule turns out to match nothing."""
    known = list(dict.fromkeys(r.name for i in images for r in i.regions if not r.inferred))
    if not known:
        return _NoMatchError(
            "there are no memory regions: the link declares none, or its map is missing",
            elsewhere=True,
        )
    if not holders or not rule.path:
        hint = did_you_mean(rule.region or "", known) or f"; there are {', '.join(known)}"
        return _NoMatchError(f"there is no region {rule.region!r}{hint}")
    depth = rule.path.count("/") + 1
    sources = {item.source for image in holders for item in image.items if item.source}
    wild = "/**" if rule.path.endswith("/**") else ""
    folders = {"/".join(source.split("/")[: depth - bool(wild)]) + wild for source in sources}
    hint = did_you_mean(rule.path, folders) if sources else "; this input has no source files"
    return _NoMatchError(f"nothing in {rule.region} matches {rule.path!r}{hint}")


def path_pattern(glob: str) -> re.Pattern[str]:
    """`*` and `?` stay within a folder and `**` does not; a folder matches everything in it."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    glob = re.sub(r"(\*\*/)+", "**/", glob.replace("\\", "/").removeprefix("./").rstrip("/"))
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", glob))
    return re.compile(
        "".join(wildcards.get(part) or re.escape(part) for part in parts) + "(?:/.*)?"
    )


def _used(image: Image, region: Region, path: str | None) -> int | None:
    if not path:
        return region.used
    if not image.items:
        return None
    sizes: dict[str, int] = {}
    for item in image.items:
        if item.source and item.region == region.name:
            sizes[item.source] = sizes.get(item.source, 0) + item.size
    pattern = path_pattern(path)
    return sum(size for source, size in sizes.items() if pattern.fullmatch(source))


def _region_verdict(
    rule: Rule, limit: Limit, image: Image, region: Region, old: Image | None, has_baseline: bool
) -> _Verdict | None:
    """None if the rule's path matches nothing here."""
    used = _used(image, region, rule.path)
    old_used = None
    if old and limit.key == "max_growth":
        old_region = next((a for a, b in pair_regions(old, image) if b is region), None)
        old_used = _used(old, old_region, rule.path) if old_region else 0 if old.regions else None
    if rule.path and not used and not old_used:
        return None
    if limit.key == "max_growth":
        if old_used is None or used is None:
            reason = "the baseline has no such figure" if has_baseline else "no baseline was given"
            return _Verdict("not_checked", reason)
        return _compare("grew by", used - old_used, limit.bytes_of(old_used))
    if limit.key == "min_free":
        return _compare("has free", region.free, limit.bytes_of(region.size), at_least=True)
    return _compare("uses", used, limit.bytes_of(region.size))


def _model_verdicts(pattern: str, limit: Limit, image: Image) -> Iterator[_Verdict]:
    for model in image.models:
        if fnmatchcase(model.name, pattern):
            if limit.key == "max_flash":
                verb, actual = "takes", model.file_bytes
            elif model.arena.reserved is not None:
                verb, actual = "has an arena of", model.arena.reserved
            else:
                verb, actual = "needs an estimated arena of", model.arena.estimate
            yield _compare(f"{model.name} {verb}", actual, limit.bytes_of(None))


def _compare(
    verb: str, actual: int | None, limit: int | None, *, at_least: bool = False
) -> _Verdict:
    if actual is None or limit is None:
        return _Verdict("not_checked", "the input does not have this figure", actual, limit)
    margin = actual - limit if at_least else limit - actual
    state = (
        f"{margin:,} B to spare"
        if margin >= 0
        else f"{-margin:,} B {'short' if at_least else 'over'}"
    )
    figure = f"has {actual:,} B free" if at_least else f"{verb} {actual:,} B"
    return _Verdict("passed" if margin >= 0 else "failed", f"{figure}, {state}", actual, limit)
