"""A lever: Kconfig values that make an image smaller."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass, field
from .advice import Advice

Harm = Literal["nothing", "diagnostics", "feature"]
HARMS: tuple[Harm, ...] = ("nothing", "diagnostics", "feature")
Loss = Literal["nothing", "unused", "convenience", "detail", "diagnostics", "feature"]
LOSSES: dict[Loss, str] = {
    "nothing": "nothing",
    "unused": "only what this firmware does not use",
    "convenience": "a developer's convenience",
    "detail": "detail in diagnostics",
    "diagnostics": "diagnostics or timing",
    "feature": "a feature",
}
"""From the mildest, each with the words that follow "loses"."""


@dataclass(frozen=True)
class Lever:
    """A set of Kconfig values, with what it saves and what it loses."""

    settings: dict[str, str]
    """By full name, spelt as in a configuration file."""
    saves: dict[str, int] | None
    """Bytes by region, if this lever alone is applied. Negative is growth, and a region with no
    change is left out. Null if only a build can tell."""
    measured: bool
    """`saves` is from a rebuild. Otherwise it is an estimate."""
    loses: str
    harm: Harm
    """What kind of thing it loses, in three steps. `loss` has finer ones."""
    note: str | None = None
    """Why the saving is unknown or rough."""
    automatic: bool = True
    """The search may take it, because all that it loses is known, or because you allowed it. If
    not, only you can tell whether the product works without it, and `loses` says why."""
    also_changes: dict[str, str] = field(default_factory=dict)
    """The other options that Kconfig is estimated to change with it, and their new values."""
    loss: Loss | None = None
    """The step by which it is ranked. Null in a report from before there were six."""
    saves_in_part: dict[str, int] | None = None
    """Where `saves` is null because of some regions only, the estimate for each other region."""

    def saves_in(self, region: str) -> int | None:
        """Null if only a build can tell."""
        if self.saves is None:
            return (self.saves_in_part or {}).get(region)
        return self.saves.get(region, 0)

    @property
    def step(self) -> Loss:
        return self.loss or self.harm

    @property
    def option(self) -> str:
        """The first of `settings`, by which `--allow` names the lever."""
        return next(iter(self.settings))


@dataclass(frozen=True)
class SizedBuffer:
    """The stacks, heaps or pools that one option sizes."""

    option: str
    region: str
    size: int


@dataclass(frozen=True)
class Remedy:
    """What could be done about an image that does not fit."""

    image: str
    levers: tuple[Lever, ...]
    """A few to take together, least harmful first. `memreport shrink --estimate` has them all."""
    advice: tuple[Advice, ...] = ()
    """The changes of source that go furthest."""
    has_options: bool = True
    """False outside Zephyr, where there are no levers."""
    short: dict[str, int] | None = None
    """By region, the bytes that are estimated to be still over with all of `levers`. Empty if
    they look enough, and null if that was not worked out."""
    buffers: tuple[SizedBuffer, ...] = ()
    """The largest in the regions that are over. Only you, or a run, can tell what they need."""
    idle: dict[str, int] = field(default_factory=dict)
    """The free bytes of each other bank of RAM, if it is RAM that is over."""
    movable: int | None = None
    """The bytes that `shrink --moves` could move there. Null if that was not worked out."""
    movable_to: dict[str, int] = field(default_factory=dict)
    """For each of those banks that is left to you, the bytes that `--move-to` could move there."""
