"""The records of `memreport shrink`."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .advice import Advice
from .levers import Lever, SizedBuffer
from .notice import Notice

BankKind = Literal["coupled", "internal", "external", "flash"]


@dataclass(frozen=True)
class PlannedRegion:
    """One region, as the linker counted it with the plan's settings."""

    name: str
    size: int | None
    before: int | None
    """What was used without them."""
    used: int | None
    free: int | None
    """Up to `size`, or to a partition that is in use; negative if it does not fit."""
    target: int | None
    """The most that may be used: the tightest of its size, its slot, its budgets and `--target`."""


@dataclass(frozen=True)
class Dropped:
    """A lever that the search gave up."""

    settings: dict[str, str]
    reason: str


@dataclass(frozen=True)
class Plan:
    """The best configuration that was built."""

    settings: dict[str, str]
    fits: bool
    """A build with `settings` linked, and was shown to reach every target."""
    builds: int
    regions: tuple[PlannedRegion, ...]
    levers: tuple[Lever, ...] = ()
    """Those that `settings` is made of."""
    unmet: tuple[str, ...] = ()
    """Each target that was missed, and by how much."""
    dropped: tuple[Dropped, ...] = ()
    finished: bool = True
    """False if Ctrl-C or the limit on builds ended the search, so that a better plan may exist."""
    fragment: str | None = None
    """The file that was written."""
    cmake_arguments: tuple[str, ...] = ()
    """What to give `west build` after `--` to apply the plan."""
    unchecked: tuple[str, ...] = ()
    """Those of `unmet` that are budgets which could not be checked, and so may well be met."""
    snippet: str | None = None
    """The CMake file with the plan's moves, if it has any."""


@dataclass(frozen=True)
class Outlook:
    """Whether the targets look reachable, by estimates alone."""

    reachable: bool | None
    """Null if that rests on a saving which only a build can tell."""
    levers: tuple[Lever, ...]
    """The mildest set that looks enough, or else the one that comes nearest."""
    short: dict[str, int]
    """For each target, the bytes that the estimated savings leave to go; negative for room."""
    buffers: tuple[SizedBuffer, ...] = ()
    """The largest stacks, heaps and pools of the regions that miss their target."""
    moved: dict[str, int] | None = None
    """The bytes that `short` counts as moved into each idle bank. Null without `--moves`."""


@dataclass(frozen=True)
class Move:
    """Bytes that could lie in another region, and that no DMA is seen to reach."""

    what: str
    from_: str
    to: str
    bytes: int
    how: str
    """The lines to add to CMakeLists.txt."""
    risks: tuple[str, ...]
    measured: bool = False
    """It is in the plan, whose build has it in its new place."""
    automatic: bool = True
    """A plan may take it. If not, its bank has to be given to `--move-to`."""


@dataclass(frozen=True)
class IdleBank:
    """A memory that some of the moves could go to."""

    name: str
    kind: BankKind
    free: int
    movable: int
    """The bytes of the moves that fit in it together, if no other bank is used."""
    automatic: bool
    """A plan may use it."""
    doubt: str | None
    """Why it is used only with `--move-to`, if it is."""


@dataclass(frozen=True)
class Unmoved:
    """Something large that is not proposed for a move."""

    what: str
    bytes: int
    reason: str


@dataclass(frozen=True)
class ImageShrink:
    """What `shrink` found for one image."""

    name: str
    levers: tuple[Lever, ...]
    """Least harmful first, and then largest first."""
    plan: Plan | None
    """Null with `--estimate`."""
    advice: tuple[Advice, ...] = ()
    regions: tuple[str, ...] = ()
    """Those that hold anything, in the linker script's order."""
    unmet: tuple[str, ...] = ()
    """Each target that the build misses as it is, and by how much."""
    alternatives: tuple[Plan, ...] = ()
    """Up to two more plans that were built and fit, and that lose other things than `plan`."""
    outlook: Outlook | None = None
    """Only with `--estimate`, for a build that misses a limit on bytes."""
    moves: tuple[Move, ...] = ()
    """For the regions that miss a target or are nearly full, largest first."""
    unmoved: tuple[Unmoved, ...] = ()
    banks: tuple[IdleBank, ...] = ()
    """How much of `moves` each bank can hold."""
    worth_allowing: tuple[Lever, ...] = ()
    """Levers that are left to you, and take only what may well be unused. By estimate, a plan with
    them loses a whole step less, or fits where none does now."""


@dataclass(frozen=True, kw_only=True)
class Shrink:
    """What `memreport shrink` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    images: tuple[ImageShrink, ...]
