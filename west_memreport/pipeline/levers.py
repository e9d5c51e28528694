"""From a build to its levers, and to how it stands against its targets."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.levers.advice import advice_for
from ..analysis.levers.candidate import Candidate, in_order, lasting
from ..analysis.levers.goals import (
    Margin,
    RegionTarget,
    Shortfall,
    limits_of,
    shortfall_of,
    tightest_limits,
    usual_margin,
    with_margin,
)
from ..analysis.levers.known import knowledge
from ..analysis.levers.measured import above_measured_use, measured_levers
from ..analysis.levers.outlook import outlook_of
from ..analysis.moves.movables import Moves
from ..base.errors import InputError, MemreportError, did_you_mean
from ..builds.image_files import ImageFiles
from ..builds.overrides import pinned_in
from ..readers.kconfig import read_as_spelt
from ..records.budgets import BudgetResult
from ..records.notice import Notice
from ..records.report import Image, Report
from ..records.shrink import ImageShrink, Shrink
from ..records.stacks import HeapNeed, Stack
from .budgeting import budgets_of_build
from .image import ImageAnalysis
from .inputs import RevisionReader, open_input, refuse_revision
from .saved_profile import load_profile
from .stack_facts import facts_of
from .wanted_stacks import with_marks, with_wanted_stacks

if TYPE_CHECKING:
    from ..analysis.stacks.precedent import Precedent

_NEEDS = (
    "levers need a Zephyr build directory, with its .config, its map and compile_commands.json, "
    "and the sources where they were when it was built"
)
_NEARLY_FULL = 0.9
_FOR_ALIGNMENT = 64
_QUICK_CODE = 64 << 10
"""With more code than this, analysing the stacks takes longer than all the rest."""


@dataclass
class BudgetedImage:
    """One image of one build, with the results of the budgets that apply to it."""

    analysis: ImageAnalysis
    image: Image
    budgets: Sequence[BudgetResult]

    @property
    def files(self) -> ImageFiles:
        return self.analysis.files

    def shortfall(self, limits: Mapping[str, int]) -> Shortfall:
        """A budget that could not be checked is a target that the image is not shown to reach."""
        found = shortfall_of(self.image, self.budgets, limits)
        return found._replace(unmet=(*found.unmet, *self.unchecked.values()))

    @property
    def unchecked(self) -> dict[str, str]:
        """A sentence for each rule that could not be checked. Two kinds are left out: any rule of
        an image that does not link, which is reported already, and a growth rule with no baseline,
        which sets no limit."""
        return {
            result.rule: f"the budget {result.rule} was not checked: {result.message}"
            for result in self.budgets
            if result.outcome == "not_checked" and self.image.status == "ok"
            if not result.awaits_baseline
        }

    def stacks(self) -> tuple[Sequence[Stack] | None, list[Notice]]:
        """With what a saved profile measured. If there are none, a warning says why."""
        image = self.image
        notices: Sequence[Notice] = []
        if image.stacks is None:
            image, notices = self.analysis.with_stacks(image)
        image, _ = with_marks(image, self.analysis.measurements[0])
        return image.stacks, [notice for notice in notices if notice.code == "no-stacks"]

    def heap_need(self) -> HeapNeed | None:
        """Only for an image whose `stacks` are known."""
        return self.analysis.stacks().heap

    def precedent(self) -> Precedent | None:
        """For `stacks_by` of another build. Only for an image whose `stacks` are known."""
        from ..analysis.stacks.image import analyse

        link = self.analysis.link_with_code()
        return analyse(link, facts_of(self.files), with_precedent=True).precedent

    def stacks_by(self, precedent: Precedent) -> Sequence[Stack]:
        """Tighter than `stacks` under LTO, and only for comparing the two builds."""
        from ..analysis.stacks.image import analyse

        link = self.analysis.link_with_code()
        return analyse(link, facts_of(self.files), precedent=precedent).stacks


def read_image(
    analysis: ImageAnalysis, set_up: Sequence[ImageFiles], read_revision: RevisionReader
) -> BudgetedImage | None:
    """None if the build left no figures."""
    if not analysis.link:
        return None
    image = analysis.placed.image
    report = Report(images=(image,))
    if analysis.files.budget_file:  # A rule can be about an option or a stack.
        costs = analysis.option_costs(retained=analysis.files.settings.references)
        report = Report(images=(replace(image, options=costs),))
        report = with_wanted_stacks(report, [analysis], None)
    budgets, _ = budgets_of_build(report, set_up or [analysis.files], read_revision)
    return BudgetedImage(analysis, report.images[0], [b for b in budgets if b.image == image.name])


def read_build(
    path: Path, only: str | None, read_revision: RevisionReader = refuse_revision
) -> list[BudgetedImage]:
    """The images that have Kconfig options of their own, the main application first."""
    source = open_input(path)
    if not source.images:
        what = "a saved report or a log" if source.report else "not a build directory"
        raise InputError(path, f"is {what}; {_NEEDS}")
    chosen = [a for a in source.analyses(only) if not a.files.parent and a.sources.at_hand]
    if not chosen:
        raise InputError(path, f"has no Kconfig options: {_NEEDS}")
    readings = (read_image(analysis, source.set_up, read_revision) for analysis in chosen)
    if not (usable := [r for r in readings if r and r.image.status != "failed"]):
        raise InputError(path, "failed for a reason other than its size; mend that first")
    return usable


class LeverSurvey:
    """The levers of one image. `users` is the user's own build of it, if this is a copy.
    `banks` are those that the user admits for moves."""

    def __init__(
        self,
        reading: BudgetedImage,
        targets: Sequence[RegionTarget] = (),
        keep: Collection[str] = (),
        users: ImageFiles | None = None,
        allow: Collection[str] = (),
        margin: Margin | None = None,
        banks: Collection[str] = (),
    ) -> None:
        self._banks = banks
        self.reading, self.image = reading, reading.image
        self._users = users = users or reading.files
        if not (references := reading.analysis.references):
            raise InputError(reading.files.build_dir or reading.image.name, f"has no map: {_NEEDS}")
        self.limits = limits_of(targets, self.image)
        self.shortfall = reading.shortfall(self.limits)
        self.wished_margin = {} if margin else usual_margin(self.image, self.shortfall)
        """The room that is left if it comes cheaply. A margin that the user gives is a target."""
        if margin and margin.amount:
            self.limits |= with_margin(tightest_limits(self.image, self.shortfall), margin)
            self.shortfall = reading.shortfall(self.limits)
        self._references = references
        self.notices = [replace(n, image=self.image.name) for n in references.notices()]
        self.settings = read_as_spelt(reading.files.zephyr_file(".config"))
        self.pinned = pinned_in(users)
        self.catalogue = reading.analysis.levers(keep, allow, users)
        self.stacks: Sequence[Stack] | None = None
        self._targets = targets

    @property
    def wants_ram(self) -> bool:
        """Whether a smaller stack could help."""
        variables = {item.region for item in self.image.items if item.kind == "bss"}
        short = [key.partition(" ")[0] for key, over in self.shortfall.short.items() if over > 0]
        return not variables.isdisjoint(short) or (self.shortfall.fits and not self._targets)

    def candidates(self, *, quick: bool = False) -> list[Candidate]:
        """With `quick`, the stacks of a large image are analysed only if it is short of RAM."""
        found, config = self.catalogue.every(), self.catalogue.config
        profile = None
        if self._users.build_dir:
            profile, _ = load_profile(self._users.build_dir, [self.image])
        if profile:
            measured = measured_levers(profile, config, self.catalogue.estimator.sized)
            # Of two levers with the same values, the one that tells what was measured stays.
            by_name = {c.name: c for c in (*found, *self.catalogue.assess(measured))}
            found = above_measured_use(by_name.values(), profile, config)
        code = sum(item.size for item in self.image.items if item.kind == "code")
        is_slow = code > _QUICK_CODE and self.image.stacks is None and not profile
        if self.wants_ram and self.image.status != "ok":
            text = "the bounds of the stacks are not known until a build links"
            self.notices.append(Notice("no-stacks", text, self.image.name))
        elif self.wants_ram and quick and self.shortfall.fits and is_slow:
            text = "the stacks were not analysed, to save time; --target RAM=SIZE includes them"
            self.notices.append(Notice("no-stacks", text, self.image.name))
        elif self.wants_ram:
            self.stacks, notices = self.reading.stacks()
            self.notices += notices
            if self.stacks is not None:
                found = self.catalogue.with_bounded(found, self.stacks, self.reading.heap_need())
        return in_order(found)

    @cached_property
    def moves(self) -> Moves:
        """Out of the regions that miss a target or are nearly full."""
        short = self.shortfall.short
        return self.reading.analysis.moves(
            [
                region.name
                for region in self.image.regions
                if short.get(region.name, 0) > 0 or (region.fraction or 0) >= _NEARLY_FULL
            ],
            {name: -over for name, over in short.items()},
            self._banks,
        )

    def record(self, candidates: Sequence[Candidate]) -> ImageShrink:
        return ImageShrink(
            self.image.name,
            tuple(candidate.lever for candidate in in_order(candidates)),
            None,
            advice_for(self._references, self.image, self.reading.analysis.source_advice),
            tuple(lasting({region.name: region.used or 0 for region in self.image.regions})),
            self.shortfall.unmet,
            moves=self.moves.listed(),
            banks=self.moves.banks(),
            unmoved=tuple(self.moves.unmoved),
        )

    @property
    def to_move(self) -> dict[str, int]:
        """The bytes that moves should take out of each region."""
        return {
            name: over + self.wished_margin.get(name, 0) + _FOR_ALIGNMENT
            for name, over in self.shortfall.short.items()
            if over > 0
        }

    def estimated(self, *, with_moves: bool = False) -> ImageShrink:
        """All that can be said without a build."""
        candidates, short = self.candidates(quick=True), dict(self.shortfall.short)
        record = self.record(candidates)
        if not any(size > 0 for size in short.values()):
            return record
        taken = self.moves.choose(self.to_move) if with_moves else []
        moved: dict[str, int] = {}
        for move in (movable.move for movable in taken):
            moved[move.to] = moved.get(move.to, 0) + move.bytes
            short[move.from_] -= move.bytes
            if move.to in short:
                short[move.to] += move.bytes
        if taken:  # Moves name object files, which LTO does away with.
            candidates = [c for c in candidates if "CONFIG_LTO" not in c.lever.settings]
        outlook, worth = outlook_of(short, candidates, self.catalogue)
        outlook = replace(outlook, moved=moved if with_moves else None)
        moves = self.moves.listed(taken)
        return replace(record, outlook=outlook, moves=moves, worth_allowing=worth)


def check_options(
    keep: Collection[str], allow: Collection[str], readings: Sequence[BudgetedImage]
) -> None:
    """Refuse a name that the build does not have, since a mistyped one would have no effect."""
    paths = filter(None, (reading.files.zephyr_file(".config") for reading in readings))
    known = {name for path in paths for name in read_as_spelt(path)}
    # A lever can set an option that has no line in the configuration yet.
    settable = known.union(*(lever.settings for lever in knowledge().levers))
    for flag, names in (("--keep", keep), ("--allow", allow)):
        for name in names:
            if name not in settable:
                hint = did_you_mean(name, settable)
                raise MemreportError(f"{flag}: the build has no {name}{hint}")
    if both := sorted(set(keep) & set(allow)):
        raise MemreportError(f"{both[0]} is given to both --keep and --allow")


def check_banks(names: Collection[str], readings: Sequence[BudgetedImage]) -> None:
    for name in names:
        idle = list(dict.fromkeys(b.name for reading in readings for b in reading.analysis.banks))
        if name not in idle:
            others = f"the idle ones are {', '.join(idle)}" if idle else "it has none"
            raise MemreportError(f"--move-to: {name} is not an idle bank of the build; {others}")


def idle_allowances(allow: Collection[str], images: Sequence[ImageShrink]) -> list[Notice]:
    """A warning for each allowed option that no lever of the search changes."""
    levers = [lever for image in images for lever in image.levers if lever.automatic]
    changed = {name for lever in levers for name in (*lever.settings, *lever.also_changes)}
    text = (
        "--allow {} has no effect: no lever changes it, because it is a safeguard, is in use, is "
        "held by Kconfig or saves too little; `memreport try` measures any value"
    )
    return [Notice("no-lever", text.format(name)) for name in allow if name not in changed]


def estimate(
    path: Path,
    only: str | None,
    targets: Sequence[RegionTarget],
    keep: Collection[str],
    allow: Collection[str] = (),
    read_revision: RevisionReader = refuse_revision,
    margin: Margin | None = None,
    *,
    with_moves: bool = False,
    banks: Collection[str] = (),
) -> Shrink:
    """The levers of each image. The targets are those of the first."""
    readings = read_build(path, only, read_revision)
    check_options(keep, allow, readings)
    check_banks(banks, readings)
    surveys = [
        LeverSurvey(r, targets if r is readings[0] else (), keep, None, allow, margin, banks)
        for r in readings
    ]
    images = tuple(survey.estimated(with_moves=with_moves) for survey in surveys)
    notices = [notice for survey in surveys for notice in survey.notices]
    return Shrink(images=images, warnings=(*notices, *idle_allowances(allow, images)))
