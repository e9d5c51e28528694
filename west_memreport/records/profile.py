"""The records that run-time measurement adds to a report."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .notice import Notice
from .stacks import Frame

UsageKind = Literal["stack", "heap", "arena"]

ACCELERATOR_NOTE = "GPU and NPU memory is not measured."


@dataclass(frozen=True)
class Case:
    """All the calls of one named span with one set of labels."""

    function: str
    """The span's name."""
    backend: str | None = None
    device: str | None = None
    model: str | None = None
    calls: int = 0
    """Calls that finished."""
    latency_min_ms: float | None = None
    latency_mean_ms: float | None = None
    """The total time divided by the calls."""
    latency_max_ms: float | None = None
    memory_used: int | None = None
    """Bytes. On a target, `memory_peak` plus `stack_used`. On the host, `memory_peak` plus, for a
    stage of a model, what the earlier stages kept."""
    memory_peak: int | None = None
    """The most bytes that one call held above its start: heap on a target, resident memory on the
    host."""
    memory_change: int | None = None
    """Bytes held at the stop less those at the start, summed over the calls."""
    stack_used: int | None = None
    """The most bytes of stack that one call used below its caller."""
    stack_high_water: int | None = None
    """The most bytes that the calling thread had ever used of its stack, at a stop."""
    error: str | None = None
    """Why the case did not finish."""


@dataclass(frozen=True)
class Usage:
    """What was reserved for a stack, heap or arena, against the most that the run used."""

    kind: UsageKind
    name: str
    reserved: int
    used: int | None
    suggested: int | None = None
    """An estimate of a sufficient size: `used` plus a margin. It holds for what the run did."""
    option: str | None = None
    """The Kconfig option that sets the size."""
    symbol: str | None = None
    """The symbol that holds the memory."""
    bound: int | None = None
    """For a stack, the most that any path of the code can need; null if that is not known."""
    path: tuple[Frame, ...] = ()
    """If `suggested` is too small for it, the deepest path, which the run did not take."""
    caution: str | None = None
    """Why a stack's suggested size may not be enough."""
    address: int | None = None
    """Where the part that can be used starts."""

    @property
    def fraction(self) -> float | None:
        return self.used / self.reserved if self.reserved and self.used is not None else None


@dataclass(frozen=True)
class Figure:
    """A number that the application reported, in a unit of its own."""

    name: str
    value: int


@dataclass(frozen=True)
class Profile:
    """Run-time measurements."""

    source: Literal["target", "host"]
    cases: tuple[Case, ...] = ()
    usage: tuple[Usage, ...] = ()
    figures: tuple[Figure, ...] = ()
    board: str | None = None
    image: str | None = None
    """The name of the image that ran, if the results are tied to a build."""
    elf_sha256: str | None = None
    emulated: bool | None = False
    """The times are an emulator's, not the hardware's; null if the log does not say."""
    complete: bool = True
    """The last dump reached its end and the firmware did not crash; on the host, no case failed."""
    damaged_lines: int = 0
    """Records that were damaged or lost, and skipped."""
    notes: tuple[str, ...] = ()
    """How to read the figures, and what they leave out."""
    warnings: tuple[Notice, ...] = ()

    @property
    def crashed(self) -> bool:
        return any(notice.code == "profile-crash" for notice in self.warnings)
