"""From memory at one moment to the figures of one snapshot."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ...records.profile import Heap, Pool, Profile, Usage
from ...records.stacks import Stack
from ..options.definitions import VariableDefinitions
from ..options.sizing import KERNEL_OPTIONS, Reservation, count_option, option_for
from ..options.source_tree import read_source
from ..profiles.sizing import by_peak_alone, distinct_names, size_for
from .heaps import described_heap, measured_heap
from .inventory import Inventory, KernelObject
from .marks import marks_of
from .memory import InconsistentError, TargetMemory, UnknownError
from .pools import KINDS, described_pool, measured_pool
from .threads import Area, areas_of, threads_in


class Sample(NamedTuple):
    profile: Profile
    is_torn: bool
    """Something was inconsistent, which another moment may mend."""


class Sampler:
    """All that the ELF and the sources tell is worked out first, so that a sample only reads."""

    def __init__(self, inventory: Inventory, stacks: Sequence[Stack]) -> None:
        self._inventory, self._stacks = inventory, stacks
        self._definitions = cache(
            lambda path: VariableDefinitions(path, inventory.config, read_source)
        )
        objects = inventory.objects
        self._heap_layout = inventory.struct_named("z_heap", "heap.c")
        self._heaps = [(one, self._heap(one)) for one in objects["sys_heap"]]
        self._pools = [(one, self._pool(one)) for kind in KINDS for one in objects[kind]]

    def _heap(self, one: KernelObject) -> Heap:
        inventory, heap = self._inventory, described_heap(one, self._inventory)
        option = KERNEL_OPTIONS.get(
            "malloc_arena" if one.name == "z_malloc_heap" else heap.memory or ""
        )
        if not option and heap.memory:
            symbol = inventory.symbols[heap.memory]
            named = self._definitions(one.source).of(heap.memory).options
            reservation = Reservation("heap", one.name, symbol, symbol.size, None, named)
            option = option_for(reservation, inventory.config)
        return replace(heap, option=option if option in inventory.config else None)

    def _pool(self, one: KernelObject) -> Pool:
        pool = described_pool(one, self._inventory)
        if not (pool.memory and pool.count):
            return pool
        named = self._definitions(one.source).of(pool.memory[0].partition(".")[0]).length
        return replace(pool, option=count_option(pool.count, named, self._inventory.config))

    def areas(self, memory: TargetMemory) -> list[Area]:
        threads = threads_in(self._inventory, memory)
        areas = list(areas_of(self._stacks, threads, self._inventory))
        names = distinct_names([(area.name, area.symbol, area.usable.start) for area in areas])
        return [area._replace(name=name) for area, name in zip(areas, names, strict=True)]

    def sample(
        self, memory: TargetMemory, reason: int | None = None, seen_in_use: Collection[int] = ()
    ) -> Sample:
        """`reason` is that of a fatal error. `seen_in_use` has the addresses of the stacks that
        earlier snapshots gave a mark."""
        inventory, faults = self._inventory, list[UnknownError]()
        marks = marks_of(self.areas(memory), inventory, memory, reason, seen_in_use)
        usage = list(map(with_margin, marks))
        heaps, pools = [], []
        for one, heap in self._heaps:
            try:
                heaps.append(measured_heap(heap, one, self._heap_layout, inventory, memory))
            except UnknownError as error:
                faults.append(error)
                heaps.append(replace(heap, unknown=str(error)))
        for one, pool in self._pools:
            try:
                pools.append(measured_pool(pool, one, inventory, memory))
            except UnknownError as error:
                faults.append(error)
                pools.append(replace(pool, unknown=str(error)))
        usage += (_usage_of(heap) for heap in heaps if heap.peak is not None)
        profile = Profile(
            "target", usage=tuple(usage), heaps=tuple(heaps), pools=tuple(pools), snapshots=1
        )
        return Sample(profile, any(isinstance(fault, InconsistentError) for fault in faults))


def with_margin(mark: Usage) -> Usage:
    if not mark.used or mark.incomplete or mark.overflowed:
        return mark
    return replace(mark, measured_only=size_for(mark.used, 0))


def _usage_of(heap: Heap) -> Usage:
    usage = Usage(
        *("heap", heap.name or heap.symbol, heap.size or 0, heap.peak, heap.suggested),
        *(heap.option, heap.memory),
        address=heap.address,
        measured_only=heap.measured_only,
    )
    return usage if heap.extent else by_peak_alone(usage)
