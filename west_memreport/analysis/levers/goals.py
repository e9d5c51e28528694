"""What an image has to reach, and how far it is from that."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import yaml

from ...base.errors import InputError, MemreportError
from ...ledger.shared_memory import taken_by_others, whole_capacity
from ...readers.yaml_nodes import NodeReader
from ...records.budgets import BudgetResult
from ...records.report import Image, Region
from ..budgets.fitting import FIT_RULES

_LIMITS_ON_BYTES = ("max", "min_free", "max_growth")


class RegionTarget(NamedTuple):
    region: str
    amount: Fraction
    is_percent: bool


def parse_target(text: str) -> RegionTarget:
    region, equals, size = text.partition("=")
    if not (region.strip() and equals):
        raise MemreportError(
            f"--target {text!r} is not of the form REGION=SIZE, such as FLASH=200K"
        )
    return RegionTarget(region.strip(), *_size(f"--target {region.strip()}", size))


class Margin(NamedTuple):
    """Room to leave below every limit. A percentage is of that limit."""

    amount: Fraction
    is_percent: bool

    def below(self, limit: int) -> int:
        return math.ceil(self.amount * limit / 100 if self.is_percent else self.amount)


def parse_margin(text: str) -> Margin:
    margin = Margin(*_size("--margin", text))
    if margin.is_percent and margin.amount >= 100:
        raise MemreportError(f"--margin {text} leaves no room; it must be below 100%")
    return margin


def with_margin(limits: Mapping[str, int], margin: Margin) -> dict[str, int]:
    lowered = {name: limit - margin.below(limit) for name, limit in limits.items()}
    for name, left in lowered.items():
        if left <= 0:
            raise MemreportError(
                f"--margin leaves no room in {name}, whose limit is {limits[name]:,} B"
            )
    return lowered


def _size(what: str, text: str) -> tuple[Fraction, bool]:
    """It is spelt as in a budget file."""
    node = yaml.ScalarNode("", text, yaml.Mark("", 0, 0, 0, None, 0))
    try:
        return NodeReader(Path()).size(what, node)
    except InputError as error:
        raise MemreportError(error.cause) from None


def _held(region: Region, image: Image) -> int:
    """All that lies in its memory, under any name."""
    return (region.used or 0) + taken_by_others(region, image.regions)


def tightest_limits(image: Image, shortfall: Shortfall) -> dict[str, int]:
    """The most that each region in use may hold."""
    return {
        region.name: _held(region, image) - shortfall.short[region.name]
        for region in image.regions
        if region.used and region.name in shortfall.short and region.name != "IDT_LIST"
    }


def usual_margin(image: Image, shortfall: Shortfall) -> dict[str, int]:
    """For each region that misses its limit, a two-hundredth of that, up to 1 KiB."""
    limits = tightest_limits(image, shortfall).items()
    return {name: min(1024, limit // 200) for name, limit in limits if shortfall.short[name] > 0}


def limits_of(targets: Iterable[RegionTarget], image: Image) -> dict[str, int]:
    """The most that each named region may hold. A percentage is of the region's capacity."""
    limits: dict[str, int] = {}
    for name, amount, is_percent in targets:
        alike = (region for region in image.regions if region.name.lower() == name.lower())
        if not (region := image.region(name) or next(alike, None)):
            known = ", ".join(region.name for region in image.regions)
            raise MemreportError(f"--target: {image.name} has no region {name!r}; it has {known}")
        if is_percent and region.size is None:
            raise MemreportError(f"--target: {region.name} has no size to take a percentage of")
        if not region.used and _held(region, image):
            users = (r.name for r in image.regions if r.used and r.name in region.shares_with)
            raise MemreportError(
                f"--target: what lies in {region.name} is counted under another name for the same "
                f"memory; set the target on {' or '.join(users)}"
            )
        capacity = whole_capacity(region, image.regions) or 0
        limit = int(amount * capacity / 100 if is_percent else amount)
        limits[region.name] = min(limit, limits.get(region.name, limit))
    return limits


class Shortfall(NamedTuple):
    """How far one build is from its targets."""

    short: dict[str, int]
    """The bytes that have yet to go, negative where there is room. A key is a region, or for a
    budget on a part of one, the region and the path, option or symbol with a space between."""
    unmet: tuple[str, ...]
    """Each target that is missed, in words, with those that no lever is aimed at."""
    unchecked: tuple[str, ...] = ()
    """Each budget that could not be applied, in words."""

    @property
    def fits(self) -> bool:
        return not self.unmet


def shortfall_of(
    image: Image, budgets: Iterable[BudgetResult] = (), targets: Mapping[str, int] | None = None
) -> Shortfall:
    short: dict[str, int] = {}
    unmet, unchecked = [], []

    def limit(key: str, over: int, words: str) -> None:
        short[key] = max(over, short.get(key, over))
        if over > 0 and words:
            unmet.append(words)

    for region in image.regions:
        name = region.name
        is_anothers = region.shares_with and not region.overflowed_by and (region.free or 0) < 0
        if region.free is not None and (region.used or region.overflowed_by) and not is_anothers:
            over = region.overflowed_by or region.stored_beyond or -region.free
            cause = f" at {image.limit_of(region)}" if region.limit is not None else ""
            limit(name, over, f"{name} is over by {over:,} B{cause}")
        if region.sure_limit is not None and region.used is not None:
            over = region.used - region.sure_limit
            limit(name, over, f"{name} runs {over:,} B into a partition that may be in use")
        if targets and name in targets and region.used is not None:
            over = _held(region, image) - targets[name]
            limit(name, over, f"{name} is {over:,} B above the target of {targets[name]:,} B")
    if (slot := image.slot) and (stored := _stored_in(image)):
        limit(stored, -slot.headroom, f"it is {-slot.headroom:,} B too large for {slot.partition}")
        if slot.sure_headroom is not None:
            over = -slot.sure_headroom
            words = f"it may be {over:,} B too large for {slot.partition}"
            limit(stored, over, words if slot.headroom >= 0 else "")
    if not unmet:
        unmet += (f"it may not fit: {doubt}" for doubt in image.doubts)
    for result in budgets:
        if result.rule in FIT_RULES:
            continue
        if result.outcome == "not_checked":
            unchecked.append(f"the budget {result.rule} was not checked: {result.message}")
        if result.outcome not in ("passed", "failed"):
            continue
        words = f"the budget {result.rule} is broken: {result.message}"
        is_on_a_region = result.region and result.key in _LIMITS_ON_BYTES
        if is_on_a_region and result.actual is not None and result.limit is not None:
            over = (result.actual - result.limit) * (-1 if result.key == "min_free" else 1)
            limit(_subject_of(result), over, words)
        elif result.outcome == "failed":
            unmet.append(words)
    if image.status != "ok" and not unmet:
        unmet.append("it does not link")
    return Shortfall(short, tuple(unmet), tuple(unchecked))


def _subject_of(result: BudgetResult) -> str:
    """Its key in `Shortfall.short`."""
    symbol = result.symbol and f"symbol {result.symbol}"
    return " ".join(filter(None, (result.region, result.path, result.option, symbol)))


def _stored_in(image: Image) -> str | None:
    """The region whose bytes go into the image's slot."""
    if image.region("FLASH"):
        return "FLASH"
    return next((item.region for item in image.items if item.kind == "code"), None)
