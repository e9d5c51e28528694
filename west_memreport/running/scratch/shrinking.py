"""One run of `shrink`: the builds that a search asks for, and the plan that comes of them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...analysis.levers.candidate import Candidate, in_order, lasting, settings_of
from ...analysis.levers.forecast import Choice
from ...analysis.levers.search import Result, Search
from ...base.messages import log
from ...pipeline.levers import BudgetedImage, LeverSurvey
from ...records.notice import Notice
from ...records.report import Image
from ...records.shrink import Dropped, ImageShrink, Plan, PlannedRegion
from ...records.stacks import HeapNeed, Stack
from ...render.document import printable
from ...render.shrink import sizes_in_words
from .bench import Bench
from .roomy import more_memory
from .stack_watch import Findings, StackWatch
from .trial import BuildError

USUAL_BUILDS = 8
MOST_BUILDS = 16
"""The search goes on past the usual number only while it has found nothing that fits."""


def _say(text: str) -> None:
    log.info("-- memreport: %s", printable(text))


class Shrinking:
    def __init__(self, survey: LeverSurvey, bench: Bench, builds: int | None = None) -> None:
        self._survey, self._bench, self._most = survey, bench, builds
        self._catalogue = survey.catalogue
        self.candidates = survey.candidates()
        self._record = survey.record(())
        paths = [key for key in survey.shortfall.short if " " in key]
        self._search = Search(
            survey.image,
            survey.shortfall,
            self.candidates,
            lambda choice: self._catalogue.together(choice, paths),
            survey.wished_margin,
        )
        self._has_stacks = survey.stacks is not None or not survey.wants_ram
        self._watch = StackWatch(survey, self.candidates, self._link_with_room)
        self._rooms = {Choice(): Choice()}
        """The larger stacks that each set was built with."""
        self._unchecked = {Choice(): survey.reading.unchecked}
        self._is_sound = False
        self._finished = False

    def _may_build(self) -> bool:
        usual = USUAL_BUILDS if self._search.best.shortfall.fits else MOST_BUILDS
        return self._bench.builds < (self._most or usual)

    def search(self) -> None:
        if not self._has_stacks:
            self._learn_stacks()  # Smaller stacks and heaps may spare every other loss.
        while True:
            self._finished = False
            while (choice := self._search.next_choice()) is not None:
                if not self._may_build():
                    return
                self._attempt(choice)
            self._finished = True
            if not self._may_build() or (choice := self._search.next_alternative()) is None:
                return
            self._attempt(choice)

    def measure_each(self) -> None:
        """The levers that promise most, one to a build."""
        known = (c for c in self.candidates if c.lever.automatic)
        for candidate in sorted(known, key=lambda c: -sum(c.expected.values())):
            if not self._may_build():
                break
            self._attempt(frozenset([candidate]), is_alone=True)
        self._finished = True

    def _attempt(self, choice: Choice, *, is_alone: bool = False) -> None:
        """A lever that `is_alone` is offered as it is, so no stack is made larger for it."""
        search, bench = self._search, self._bench
        if any(candidate.deepens for candidate in choice):
            self._learn_stacks()
        rooms = self._rooms[choice] = self._watch.rooms_for(choice)
        names = [c.name.replace("CONFIG_", "") for c in in_order(choice | rooms)]
        _say(f"build {bench.builds + 1}: {', '.join(names)}")
        try:
            if not self._configure(choice):
                return
            reading = bench.measure()
        except BuildError:
            self._blame(choice)
            return
        self._is_sound = True
        shortfall = reading.shortfall(self._survey.limits)
        used = lasting({region.name: region.used or 0 for region in reading.image.regions})
        _say(f"{sizes_in_words(used)}: {'; '.join(shortfall.unmet) or 'fits'}")
        self._note_saving(choice | rooms, reading.image)
        self._unchecked[choice] = reading.unchecked
        if blinded := self._no_longer_checked(reading):
            self._failed(choice, f"with it, {blinded}")
            return
        findings = self._check_stacks(choice, reading, fits=shortfall.fits)
        for candidate, reason in findings.dropped.items():
            self._drop(candidate, reason)
        if findings.is_mended and is_alone:
            self._drop(next(iter(choice)), "a stack would have to be larger with it")
        elif findings.is_mended and self._may_build():
            _say("a stack needs more room with this set")
            return self._attempt(choice)
        # The rest of an image is large, and of no more use.
        image = replace(reading.image, items=(), sections=())
        search.built(choice, image, shortfall, valid=not (findings.dropped or findings.is_mended))

    def _configure(self, choice: Choice) -> bool:
        """Whether Kconfig took the set, and left alone what has to stay."""
        whole = choice | self._rooms[choice]
        refused = self._bench.set(settings_of(whole))
        if culprits := [c for c in choice if not refused.keys().isdisjoint(c.lever.settings)]:
            for candidate in culprits:
                self._drop(
                    candidate, next(refused[n] for n in candidate.lever.settings if n in refused)
                )
            return False
        after = self._bench.settings
        if not self._catalogue.forbidden(_changes(self._survey.settings, after), whole):
            return True
        # What differs in the scratch build without any lever is not the levers' doing.
        if name := self._catalogue.forbidden(_changes(self._plain_settings, after), whole):
            self._failed(choice, f"Kconfig changes {name} with it, and no lever accounts for that")
            return False
        self._bench.set(settings_of(whole))
        return True

    @cached_property
    def _plain_settings(self) -> dict[str, str]:
        self._bench.set({})
        return self._bench.settings

    def _no_longer_checked(self, reading: BudgetedImage) -> str | None:
        """A budget that could be checked without the levers, as LTO can hide a symbol."""
        before = {b.rule for b in self._survey.reading.budgets if b.outcome in ("passed", "failed")}
        return next((words for rule, words in reading.unchecked.items() if rule in before), None)

    def _drop(self, candidate: Candidate, reason: str) -> None:
        _say(f"dropped {candidate.name}: {reason}")
        self._search.drop(candidate, reason)

    def _blame(self, choice: Choice) -> None:
        errors = self._bench.errors
        reason = f"it does not build: {' '.join(errors[:1])[-300:]}"
        if not self._is_sound:
            self._bench.set({})  # If this fails too, no lever is at fault, and the run ends.
            self._is_sound = True
        named = set(re.findall(r"\b(?:CONFIG_)?([A-Z][A-Z0-9]*_\w+)", "\n".join(errors)))
        culprits = [
            candidate
            for candidate in self._search.suspects(choice)
            if any(name.removeprefix("CONFIG_") in named for name in candidate.lever.settings)
        ]
        self._failed(choice, reason, culprits)

    def _failed(self, choice: Choice, reason: str, suspects: Sequence[Candidate] = ()) -> None:
        self._search.failed(choice, reason)
        if len(suspects := suspects or list(self._search.suspects(choice))) == 1:
            self._drop(suspects[0], reason)
        else:
            _say(f"looking for the lever at fault: {reason}")

    def _note_saving(self, choice: Choice, image: Image) -> None:
        """A lever that was built alone has been measured."""
        if len(choice) == 1:
            (candidate,) = choice
            before = {region.name: region.used or 0 for region in self._survey.image.regions}
            saves = {r.name: before.get(r.name, 0) - (r.used or 0) for r in image.regions}
            candidate.measured = lasting(saves)

    def _check_stacks(self, choice: Choice, reading: BudgetedImage, *, fits: bool) -> Findings:
        """Other levers change what runs on a stack, so the bounds are worked out again."""
        changes_them = any(candidate.stack or candidate.deepens for candidate in choice)
        is_plan = fits and not self._survey.shortfall.fits
        matters = changes_them or is_plan or not self._has_stacks
        if reading.image.status != "ok" or not matters:
            return Findings({})
        stacks = reading.stacks()[0]
        self._offer_bounded(stacks, None)  # No heap: a lever may have taken an allocation away.
        return self._watch.check(choice, reading, stacks or ())

    def _link_with_room(self) -> BudgetedImage | None:
        if not ((larger := more_memory(self._survey.reading)) and self._may_build()):
            return None
        _say(f"build {self._bench.builds + 1}: with more memory, only to learn the stacks' bounds")
        try:
            self._bench.set(larger)
            return self._bench.measure()
        except BuildError:
            return None

    def _learn_stacks(self) -> None:
        """For an image that does not link this takes a build, but never the last one."""
        if self._bench.builds + 1 < (self._most or MOST_BUILDS):
            self._offer_bounded(self._watch.before.stacks, self._watch.before.heap)

    def _offer_bounded(self, stacks: Sequence[Stack] | None, heap: HeapNeed | None) -> None:
        if stacks is not None and not self._has_stacks:
            self._has_stacks = True
            self.candidates = self._catalogue.with_bounded(self.candidates, stacks, heap)
            self._search.offer(self.candidates)

    def _plan(self, result: Result) -> Plan:
        whole = result.choice | self._rooms[result.choice]
        return Plan(
            settings_of(whole),
            result.shortfall.fits,
            self._bench.builds,
            _regions(self._survey.image, result.image, result.shortfall.short),
            tuple(candidate.record for candidate in in_order(whole)),
            result.shortfall.unmet,
            finished=self._finished,
            unchecked=tuple(self._unchecked[result.choice].values()),
        )

    def result(self) -> tuple[ImageShrink, list[Notice]]:
        """What has been found so far."""
        survey, search = self._survey, self._search
        best = search.best
        dropped = tuple(
            Dropped(candidate.lever.settings, reason)
            for candidate, reason in search.dropped.items()
            if candidate not in best.choice
        )
        plan = replace(self._plan(best), dropped=dropped)
        worse = self._watch.made_worse(best.choice)
        # The warning on stacks is the plan's, so no alternative may need more of one.
        others = (
            r for r in search.alternatives if set(self._watch.made_worse(r.choice)) <= set(worse)
        )
        levers = tuple(candidate.record for candidate in in_order(self.candidates))
        notices = [n for n in survey.notices if n.code != "no-stacks" or not self._watch.has_looked]
        notices += (
            Notice("budget-not-checked", t, best.image.name) for t in best.shortfall.unchecked
        )
        if worse:
            text = (
                f"with this plan the worst case is above the size of these stacks: "
                f"{', '.join(worse)}; see `memreport stack` after you apply it"
            )
            text += " (it may have been before, too)" * (self._watch.before.stacks is None)
            notices.append(Notice("stack-at-risk", text, survey.image.name))
        alternatives = tuple(map(self._plan, others))
        record = replace(self._record, levers=levers, plan=plan, alternatives=alternatives)
        return replace(record, worth_allowing=search.worth_allowing()), notices


def _changes(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    values = {name: after.get(name, "n") for name in (*before, *after)}
    return {name: value for name, value in values.items() if value != before.get(name, "n")}


def _regions(before: Image, after: Image, short: Mapping[str, int]) -> tuple[PlannedRegion, ...]:
    return tuple(
        PlannedRegion(
            region.name,
            region.size,
            old.used if (old := before.region(region.name)) else None,
            region.used,
            region.free,
            region.used - short[region.name] if region.name in short else None,
        )
        for region in after.regions
        if region.used and lasting({region.name: region.used})
    )
