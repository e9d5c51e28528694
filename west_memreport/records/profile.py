"""The records that run-time measurement adds to a report."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .notice import Notice
from .stacks import Frame

UsageKind = Literal["stack", "heap", "arena"]
PoolKind = Literal["net_buf", "slab", "msgq"]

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
    """An estimate of a sufficient size. For a stack it covers the bound, and for a heap the extent.
    Without those it is null, unless the stack or heap has to grow."""
    option: str | None = None
    """The Kconfig option that sets the size."""
    symbol: str | None = None
    """The symbol that holds the memory."""
    bound: int | None = None
    """For a stack, the most that any path of the code can need; null if that is not known."""
    path: tuple[Frame, ...] = ()
    """If `measured_only` is too small for it, the deepest path, which the run did not take."""
    caution: str | None = None
    """Why the suggested size may not be enough, or why there is none."""
    address: int | None = None
    """Where the part that can be used starts."""
    measured_only: int | None = None
    """The size that `used` plus a margin would allow. For a stack it holds only for the paths that
    the run took, and for a heap it leaves out fragmentation and alignment."""
    unknown: str | None = None
    """Why `used` is null."""
    overflowed: bool = False
    """A snapshot shows that the stack ran out, so `used` is only the least that it needed."""
    painted: bool = False
    """`used` counts only from the time of `snapshot --paint`."""
    incomplete: str | None = None
    """Why `used` is only a lower bound of what the run used."""

    @property
    def fraction(self) -> float | None:
        return self.used / self.reserved if self.reserved and self.used is not None else None


@dataclass(frozen=True)
class HeapBlock:
    """A stretch of a heap, in bytes with its header."""

    size: int
    used: bool


@dataclass(frozen=True)
class Heap:
    """One of Zephyr's heaps, as snapshots found it. Sizes are in bytes."""

    symbol: str
    """The variable that manages it."""
    size: int | None
    """Its memory, with its bookkeeping."""
    used: int | None = None
    """In the latest snapshot. It is Zephyr's own figure if there is one, and otherwise counts the
    blocks with their headers."""
    peak: int | None = None
    """The most that was ever used. Only `CONFIG_SYS_HEAP_RUNTIME_STATS` records that."""
    largest_free: int | None = None
    """The largest request that one free block can hold, in the latest snapshot."""
    option: str | None = None
    """The Kconfig option that sets the size."""
    free: int | None = None
    fragmentation: float | None = None
    """The share of `free` that lies outside the largest free block."""
    most_seen: int | None = None
    """The most use that any snapshot showed. The peak may be higher."""
    suggested: int | None = None
    """An estimate of a sufficient size for what was measured. It is below `size` only if `extent`
    is known."""
    memory: str | None = None
    """The symbol that holds its memory."""
    address: int | None = None
    """Of the variable that manages it."""
    blocks: tuple[HeapBlock, ...] = ()
    """In address order. In a heap with very many, neighbours in use are joined."""
    unknown: str | None = None
    """Why the latest snapshot gave no figures."""
    extent: int | None = None
    """How far into the heap blocks have ever reached, with the holes between them."""
    measured_only: int | None = None
    """The size that `peak` plus a margin would allow, without fragmentation and alignment."""
    name: str | None = None
    """What tables call it, if that is not `symbol`."""


@dataclass(frozen=True)
class Pool:
    """A `net_buf` pool, a memory slab or a message queue. Figures count its elements."""

    symbol: str
    kind: PoolKind
    count: int | None
    used: int | None = None
    """In the latest snapshot."""
    peak: int | None = None
    """The most that were ever in use at once. A `net_buf` pool always shows that, a slab does with
    `CONFIG_MEM_SLAB_TRACE_MAX_UTILIZATION`, and a message queue never does."""
    option: str | None = None
    """The Kconfig option that sets the count."""
    most_seen: int | None = None
    """The most use that any snapshot showed. The peak may be higher."""
    suggested: int | None = None
    """An estimate of a sufficient count, if the peak is known. It holds for what was measured."""
    memory: tuple[str, ...] = ()
    """The symbols that hold its elements."""
    address: int | None = None
    unknown: str | None = None
    """Why the latest snapshot gave no figures."""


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
    heaps: tuple[Heap, ...] = ()
    """From snapshots. One whose peak is known is in `usage` too."""
    pools: tuple[Pool, ...] = ()
    snapshots: int = 0
    """How many snapshots the figures are the highest of."""

    @property
    def crashed(self) -> bool:
        return any(notice.code == "profile-crash" for notice in self.warnings)
