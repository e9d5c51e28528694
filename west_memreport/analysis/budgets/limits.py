"""One limit of a budget rule, held against one image."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from ...ledger.shared_memory import lies_in, taken_by_others, whole_capacity
from ...readers.budget_file import Limit
from ...records.budgets import BaselineProblem, Outcome
from ...records.report import OWNERLESS, Image, Item, Region
from ..diff import other_board, pair_regions
from .paths import path_pattern

if TYPE_CHECKING:
    from ...records.models import Model


class Verdict(NamedTuple):
    outcome: Outcome
    message: str
    actual: int | None = None
    limit: int | None = None
    baseline_problem: BaselineProblem | None = None


def undecided(message: str) -> Verdict:
    return Verdict("not_checked", message)


@dataclass(frozen=True)
class Baseline:
    """What an image's growth is measured from, or why there is nothing."""

    image: Image | None = None
    why_not: str = "no baseline was given"
    problem: BaselineProblem = "missing"
    doubt: str | None = None
    """Why `image` may not be the baseline, so that it can fail a rule but not pass one."""


def sources_of(image: Image) -> set[str]:
    return {item.source for item in image.items if item.source}


def _filled(image: Image, region: Region) -> int | None:
    """The linker's figure, or more where sections are stored in the region with `AT(address)`,
    which it does not count."""
    if region.used is None or region.origin is None or region.size is None:
        return region.used
    ends = [region.used, region.size + region.stored_beyond if region.stored_beyond else 0]
    for section in image.sections:
        if section.load_address not in (None, section.address) and not section.load_region:
            offset = (section.load_address or 0) - region.origin
            ends += [offset + section.size] if 0 <= offset < region.size else []
    return max(ends)


def _used(image: Image, region: Region, path: str | None) -> int | None:
    if not path:
        filled = _filled(image, region)
        return None if filled is None else filled + taken_by_others(region, image.regions)
    if not (sources := sources_of(image)):
        return None
    chosen = set(filter(path_pattern(path).fullmatch, sources))
    return sum(i.size for i in image.items if i.source in chosen and lies_in(i, region))


def region_verdict(
    limit: Limit, path: str | None, image: Image, region: Region, baseline: Baseline
) -> Verdict:
    used, lacking = _used(image, region, path), "source files" if path else "such figure"
    if used is None:
        return undecided(f"the input has no {lacking}")
    if limit.key == "max_growth":

        def before(old: Image) -> int | None:
            old_region = _earlier(old, image, region)
            return _used(old, old_region, path) if old_region else 0

        verdict = _growth(limit, image, used, baseline, before, lacking)
        if verdict.outcome != "failed" and baseline.image and not path:
            verdict = _growth_into_reserved_space(limit, image, region, baseline) or verdict
    else:
        verdict = _room_verdict(limit, used, whole_capacity(region, image.regions))
        if region.limited_by and (limit.is_percent or limit.key == "min_free"):
            verdict = verdict._replace(message=f"{verdict.message}, up to {region.limited_by}")
        at_worst = _room_verdict(limit, used, region.sure_limit)
        if (verdict.outcome, at_worst.outcome) == ("passed", "failed"):
            doubt = f"a partition that may be in use starts after {region.sure_limit:,} B"
            verdict = undecided(f"{verdict.message}, but {doubt}; `memreport report` has more")
    if path:
        return allowing_for_unowned(verdict, image, region.name)
    if verdict.actual is not None and (taken := taken_by_others(region, image.regions)):
        note = (
            f"; this counts {taken:,} B of {' and '.join(region.shares_with)}, in the same memory"
        )
        verdict, used = verdict._replace(message=verdict.message + note), used - taken
    if verdict.actual is not None and (uncounted := used - (region.used or 0)):
        note = f"; this counts {uncounted:,} B of stored data that the linker's figure leaves out"
        return verdict._replace(message=verdict.message + note)
    return verdict


def _room_verdict(limit: Limit, used: int, capacity: int | None) -> Verdict:
    if limit.key == "min_free":
        free = None if capacity is None else capacity - used
        return compare("has", free, limit.bytes_of(capacity), at_least=True)
    return compare("uses", used, limit.bytes_of(capacity))


def _growth_into_reserved_space(
    limit: Limit, image: Image, region: Region, baseline: Baseline
) -> Verdict | None:
    """A heap or a stack that the script stretches to a fixed address gives way to what grows, and
    the region's total stays the same. None if that hides nothing."""
    old = baseline.image
    old_region = old and _earlier(old, image, region)
    if not (old and old_region):
        return None
    reserved, old_reserved = _reserved(image, region), _reserved(old, old_region)
    if reserved is None or old_reserved is None:
        is_stretched = bool(reserved or old_reserved) or region.used == region.size
        if is_stretched and region.used == old_region.used:
            return undecided("reserved space could hide its growth, and a log has only totals")
        return None
    if reserved >= old_reserved:
        return None
    now = (_filled(image, region) or 0) - reserved
    before = (_filled(old, old_region) or 0) - old_reserved
    verdict = _growth(limit, image, now, baseline, lambda _: before, "such figure")
    note = f"; this counts {old_reserved - reserved:,} B taken from the space that is reserved"
    return verdict._replace(message=verdict.message + note * (verdict.actual is not None))


def _reserved(image: Image, region: Region) -> int | None:
    """The bytes that the script sets aside or skips. None if the input has only totals."""
    if not image.items:
        return None
    return sum(i.size for i in image.items if i.region == region.name and i.kind == "reserved")


def part_verdict(
    limit: Limit,
    region_name: str | None,
    image: Image,
    baseline: Baseline,
    select: Callable[[Image], Sequence[Item] | None],
    lacking: str,
) -> Verdict:
    """The limit on the items that `select` gives, in one region or in all together. It gives None
    for an image that has no `lacking`."""
    region = image.region(region_name) if region_name else None
    items = select(image)
    if items is None:
        return undecided(f"the input has no {lacking}")
    sizes: Counter[str] = Counter()
    for item in items:
        sizes[item.region] += item.size
    used = sum(item.size for item in items if not region or lies_in(item, region))

    def before(old: Image) -> int | None:
        if (old_items := select(old)) is None:
            return None
        old_region = region and _earlier(old, image, region)
        return sum(
            i.size for i in old_items if not region or (old_region and lies_in(i, old_region))
        )

    if limit.key == "max_growth":
        return _growth(limit, image, used, baseline, before, lacking)
    verdict = compare("uses", used, limit.bytes_of(region.capacity if region else None))
    if (sizes and not used) or (not region and len(sizes) > 1):
        places = " and ".join(f"{size:,} B in {name}" for name, size in sizes.items())
        return verdict._replace(message=f"{verdict.message}; it has {places}")
    return verdict


def _earlier(old: Image, image: Image, region: Region) -> Region | None:
    earlier = next((a for a, b in pair_regions(old, image) if b is region), None)
    # A report of the first release does not say which regions share memory.
    return earlier and replace(earlier, shares_with=earlier.shares_with or region.shares_with)


def _growth(
    limit: Limit,
    image: Image,
    used: int,
    baseline: Baseline,
    measure: Callable[[Image], int | None],
    lacking: str,
) -> Verdict:
    old = baseline.image
    if not old:
        return Verdict("not_checked", baseline.why_not, baseline_problem=baseline.problem)
    if old.status == "failed" or not old.regions:
        cause = "the baseline is of a build that failed"
        return Verdict("not_checked", cause, baseline_problem="unusable")
    old_used = measure(old)
    if old_used is None:
        return Verdict("not_checked", f"the baseline has no {lacking}", baseline_problem="unusable")
    verdict = compare("grew by", used - old_used, limit.bytes_of(old_used))
    if used < old_used:
        verdict = verdict._replace(message=verdict.message.replace("grew by -", "shrank by "))
    doubt, problem = baseline.doubt, baseline.problem
    if other_board(old, image):
        doubt, problem = f"the baseline is for {old.board}, not {image.board}", "unusable"
    elif old.status == "overflow":
        doubt = "the baseline is of a build that overflowed"
    if not doubt:
        return verdict
    if verdict.outcome == "passed":
        return Verdict("not_checked", doubt, baseline_problem=problem)
    return verdict._replace(message=f"{verdict.message}; but {doubt}")


def allowing_for_unowned(verdict: Verdict, image: Image, region: str | None) -> Verdict:
    """Bytes whose source file is not known may belong to the rule's files."""
    if verdict.outcome != "passed":
        return verdict
    assert verdict.actual is not None and verdict.limit is not None
    unowned = sum(
        item.size
        for item in image.items
        if region in (None, item.region) and not item.source and item.kind not in OWNERLESS
    )
    if verdict.actual + unowned <= verdict.limit:
        return verdict
    message = f"{verdict.message}, but {unowned:,} B have no source file and may belong to it"
    return verdict._replace(outcome="not_checked", message=message)


def model_verdicts(pattern: str, limit: Limit, image: Image) -> Iterator[Verdict]:
    return (_model_verdict(m, limit) for m in image.models if fnmatchcase(m.name, pattern))


def _model_verdict(model: Model, limit: Limit) -> Verdict:
    """What is known to be there can break the rule. Only a figure for the whole can keep it."""
    arena = model.arena
    if limit.key == "max_flash":
        verb, known, whole = "takes", model.file_bytes, model.whole_bytes
        doubt = "some of its constants are in another file"
    elif arena.reserved is not None:
        verb, known, whole = "has an arena of", arena.reserved, arena.whole_reserved
        doubt = "that may not be all of its arena; name the arena with --arena"
    else:
        verb, known, whole = "needs an estimated arena of", arena.estimate, arena.most
        doubt = "; ".join(arena.doubts) or "it may need more"
    if known is None:
        what = "size" if limit.key == "max_flash" else "arena"
        return undecided(f"the {what} of {model.name} is not known")
    most = limit.bytes_of(None) or 0
    verdict = compare(f"{model.name} {verb}", known, most)
    if verdict.outcome == "passed" and (whole is None or whole > most):
        return undecided(f"{verdict.message}, but {doubt}")
    return verdict


def compare(verb: str, actual: int | None, limit: int | None, *, at_least: bool = False) -> Verdict:
    if actual is None or limit is None:
        return undecided("the input does not have the region's size")
    margin = actual - limit if at_least else limit - actual
    state = (
        f"{margin:,} B to spare"
        if margin >= 0
        else f"{-margin:,} B {'short' if at_least else 'over'}"
    )
    figure = f"{verb} {actual:,} B" + " free" * at_least
    return Verdict("passed" if margin >= 0 else "failed", f"{figure}, {state}", actual, limit)
