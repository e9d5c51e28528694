"""A lever, with what the search needs to know about it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...records.levers import LOSSES, Harm, Lever, Loss

_STEPS = list(LOSSES)
MIN_BYTES = 32
"""A lever that saves less in every region is not worth a line."""
LAST_RESORT = 100
"""The weight of a lever that is taken only when no other will do."""


@dataclass(eq=False)
class Candidate:
    lever: Lever
    weight: float
    """How much is lost, among the levers of its step."""
    group: str | None = None
    guess: dict[str, int] = field(default_factory=dict)
    """What the search expects of a lever whose saving is unknown."""
    growth: dict[str, int] = field(default_factory=dict)
    """The code that would come in its place, which its saving already allows for."""
    additive: bool = False
    """Its saving is not the estimator's, and is added to that of the others."""
    rough: bool = False
    stack: bool = False
    """It lowers a stack, whose bound has to be checked again in the result."""
    is_understood: bool = True
    """Its text says what its own values lose. If not, it is an option that we do not know."""
    deepens: bool = False
    """It can make threads need more stack."""
    takes: Sequence[str] = ()
    """What may change with it, as `zephyr.yaml` spells that."""
    accepted: frozenset[str] = frozenset()
    """The options and files whose change needs no account: it is proved, or the user allowed it."""
    doubts: frozenset[str] = frozenset()
    """The options and files for whose change it is left to the user."""
    may_be_spare: bool = False
    """It is left to the user only because we cannot show that what it takes is unused."""
    measured: dict[str, int] | None = None
    """What a build with it alone saved."""

    @property
    def record(self) -> Lever:
        if self.measured is None:
            return self.lever
        return replace(
            self.lever, saves=self.measured, measured=True, note=None, saves_in_part=None
        )

    @property
    def expected(self) -> dict[str, int]:
        return self.guess if self.lever.saves is None else self.lever.saves

    @property
    def tier(self) -> int:
        return _STEPS.index(self.lever.step) + len(_STEPS) * (self.weight >= LAST_RESORT)

    @property
    def is_harmful(self) -> bool:
        """Whether it loses anything that this firmware has a use for."""
        return self.tier > _STEPS.index("unused")

    @property
    def is_serious(self) -> bool:
        """Whether it loses more than a margin is worth."""
        return self.tier > _STEPS.index("convenience")

    @property
    def turn(self) -> tuple[int, bool]:
        """When it is tried. LTO loses nothing, but dead weight goes before code is made anew."""
        is_late = self.deepens and not self.is_harmful
        return (_STEPS.index("unused") if is_late else self.tier), is_late

    @property
    def cost(self) -> int:
        """Any number of levers of one tier cost less than one of the next."""
        return int(round(self.weight) * 1000**self.tier)

    @property
    def name(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.lever.settings.items())

    def excludes(self, other: Candidate) -> bool:
        ours, theirs = self.lever.settings, other.lever.settings
        disagree = any(theirs.get(name, value) != value for name, value in ours.items())
        return disagree or bool(self.group and self.group == other.group)

    def overlaps(self, other: Candidate) -> bool:
        """Whether a set has no use for both: they exclude each other, or one includes the other."""
        ours, theirs = self.lever, other.lever
        return (
            self.excludes(other)
            or ours.settings.items() <= theirs.also_changes.items()
            or theirs.settings.items() <= ours.also_changes.items()
        )


def lasting(sizes: Mapping[str, int]) -> dict[str, int]:
    """Without IDT_LIST, where Zephyr's first link keeps a table that is in no image."""
    return {region: size for region, size in sizes.items() if size and region != "IDT_LIST"}


def proposal(
    settings: dict[str, str],
    harm: Harm,
    loses: str,
    weight: float,
    *,
    automatic: bool = True,
    loss: Loss | None = None,
) -> Candidate:
    """One whose saving has yet to be estimated."""
    lever = Lever(settings, None, False, loses, harm, automatic=automatic, loss=loss or harm)
    return Candidate(lever, weight)


def in_order(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Least harmful first, and then largest first."""

    def place(candidate: Candidate) -> tuple[int, int, str]:
        saves = candidate.expected if candidate.measured is None else candidate.measured
        return _STEPS.index(candidate.lever.step), -sum(saves.values()), candidate.name

    return sorted(candidates, key=place)


def settings_of(candidates: Iterable[Candidate]) -> dict[str, str]:
    return {name: v for c in in_order(candidates) for name, v in c.lever.settings.items()}
