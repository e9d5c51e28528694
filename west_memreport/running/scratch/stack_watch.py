"""The stacks of the builds of one search, against those of the build without any lever."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from ...analysis.levers.candidate import Candidate
from ...analysis.levers.forecast import Choice
from ...analysis.levers.sizes import unproven
from ...analysis.levers.stack_risks import Excesses, Harmed, excesses, harmed, made_worse
from ...analysis.stacks.precedent import Precedent
from ...pipeline.levers import BudgetedImage, LeverSurvey
from ...records.stacks import HeapNeed, Stack


def _has_lto(candidates: Iterable[Candidate]) -> bool:
    return any("CONFIG_LTO" in candidate.lever.settings for candidate in candidates)


class Unlevered(NamedTuple):
    stacks: Sequence[Stack] | None = None
    heap: HeapNeed | None = None
    precedent: Precedent | None = None


class Findings(NamedTuple):
    dropped: dict[Candidate, str]
    """The levers that have to go, each with the reason."""
    is_mended: bool = False
    """A stack was given more room, so the set has to be built again."""


class StackWatch:
    """`link_with_room` builds an image that does not link as if its chip had more memory."""

    def __init__(
        self,
        survey: LeverSurvey,
        candidates: Iterable[Candidate],
        link_with_room: Callable[[], BudgetedImage | None],
    ) -> None:
        self._survey, self._link_with_room = survey, link_with_room
        self._may_use_lto = _has_lto(candidates)
        self._at_risk: dict[Choice, Excesses] = {}
        self._rooms: dict[tuple[Candidate, str], Candidate] = {}
        """By a lever and the option of a stack, the size that the lever makes it need."""

    @cached_property
    def before(self) -> Unlevered:
        survey = self._survey
        linked = survey.reading if survey.image.status == "ok" else self._link_with_room()
        if not linked or (stacks := linked.stacks()[0]) is None:
            return Unlevered()
        precedent = linked.precedent() if self._may_use_lto else None
        return Unlevered(stacks, linked.heap_need(), precedent)

    @property
    def has_looked(self) -> bool:
        return bool(self._at_risk)

    def rooms_for(self, choice: Choice) -> Choice:
        """The larger stacks that a set is known to need, of those that it still has."""
        rooms = [room for (lever, _), room in self._rooms.items() if lever in choice]
        rooms.sort(key=lambda room: int(room.lever.settings[room.lever.option]))
        largest = {room.lever.option: room for room in rooms}.values()
        together = self._survey.catalogue.together
        return Choice(
            room
            for room in largest
            if not any(map(room.excludes, choice)) and together([*choice, room]) is not None
        )

    def check(self, choice: Choice, reading: BudgetedImage, stacks: Sequence[Stack]) -> Findings:
        """Whether each stack that the set lowers still holds, and it overflows no other."""
        values = reading.files.config
        is_in_doubt = _has_lto(choice) and (excesses(stacks) or unproven(choice, stacks))
        if is_in_doubt and (precedent := self.before.precedent):
            stacks = reading.stacks_by(precedent)
        if doubtful := unproven(choice, stacks):
            reason = "with the other levers, the stack is no longer shown to hold"
            return Findings(dict.fromkeys(doubtful, reason))
        at_risk = excesses(stacks)
        before = excesses(self.before.stacks or ()) if at_risk else {}
        self._at_risk[choice] = at_risk
        found = list(harmed(choice, before, at_risk, self._survey.catalogue.config, values))
        if lasting := [one for one in found if not self._mend(choice, one)]:
            names = ", ".join(sorted(one.stack for one in lasting))
            reason = f"in the set that has it, these stacks can overflow: {names}"
            return Findings({lasting[0].lever: reason})
        return Findings({}, is_mended=bool(found))

    def _mend(self, choice: Choice, harm: Harmed) -> bool:
        """Whether the stack will be larger in the next build of the set."""
        if not harm.room:
            return False
        self._rooms[harm.lever, harm.room.lever.option] = harm.room
        return harm.room in self.rooms_for(choice)

    def made_worse(self, choice: Choice) -> list[str]:
        at_risk = self._at_risk.get(choice)
        return made_worse(excesses(self.before.stacks or ()), at_risk) if at_risk else []
