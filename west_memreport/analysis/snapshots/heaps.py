"""Zephyr's heaps, from a walk over their blocks.

A heap is counted in chunks of 8 bytes. A block starts with the size of its left neighbour, and its
own size with a bit for being in use. A free block goes on with its links in the circular list of
its bucket, which holds the sizes of one power of two. Each of these is checked against the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ...readers.debug_info.types import Type
from ...records.profile import Heap, HeapBlock
from ..profiles.sizing import HEAP_NAMES, only_growth, size_for
from .heap_extent import CHUNK, Extent, extent_of
from .inventory import Inventory, KernelObject
from .memory import AbsentError, InconsistentError, Struct, TargetMemory, UnknownError

_MOST_SMALL_CHUNKS, _MOST_BLOCKS, _MOST_DRAWN = 0x7FFF, 100_000, 1000
_LEFT_SIZE, _SIZE_AND_USED, _PREVIOUS, _NEXT = range(4)
_ALIGNMENT_LOSS = 32
"""A heap loses less than this at the two ends of its memory."""
_LARGEST_SEARCHED = 256 << 10
"""The extent needs all of a heap to be read, and a target stays halted for that."""


class _Block(NamedTuple):
    start: int
    chunks: int
    is_used: bool


def described_heap(one: KernelObject, inventory: Inventory) -> Heap:
    """What the ELF alone says of a heap."""
    try:
        first = Struct(inventory.initial, one.address, one.type)
        size, holder = first["init_bytes"], inventory.object_at(first["init_mem"])
    except UnknownError:
        size, holder = 0, None
    memory = holder.name if holder and size else None
    name = HEAP_NAMES.get(one.name)
    return Heap(one.name, size or None, memory=memory, address=one.address, name=name)


def measured_heap(
    heap: Heap, one: KernelObject, layout: Type | None, inventory: Inventory, memory: TargetMemory
) -> Heap:
    """`layout` is that of `struct z_heap`. Raises UnknownError."""
    if not (address := Struct(memory, one.address, one.type)["heap"]):
        raise UnknownError("it has not been set up")
    if not layout:
        raise UnknownError("the debug information lacks struct z_heap")
    if address % CHUNK or not inventory.is_ram(address, layout.size):
        raise UnknownError("its pointer leads outside the firmware's RAM")
    walk = _Walk(Struct(memory, address, layout), inventory)
    heap = _with_size(heap, address, walk.size, inventory)
    blocks = walk.blocks()
    walk.check_free_lists(blocks)

    taken = [block for block in blocks if block.is_used]
    with_headers = CHUNK * sum(block.chunks for block in taken)
    free = [CHUNK * block.chunks for block in blocks if walk.is_listed(block)]
    used, peak = walk.header.get("allocated_bytes"), walk.header.get("max_allocated_bytes")
    # Zephyr 4.0 leaves the headers out of its figures, and 4.3 counts them.
    if used not in (None, with_headers, with_headers - walk.header_size * len(taken)):
        raise InconsistentError("its blocks do not add up to its statistics")
    used = with_headers if used is None else used
    free_bytes = walk.header.get("free_bytes")
    if free_bytes not in (None, sum(free), sum(free) - walk.header_size * len(free)):
        raise InconsistentError("its blocks do not add up to its statistics")
    if peak is not None and not used <= peak <= walk.size:
        raise InconsistentError("its peak is impossible")
    most_seen = max(used, peak or 0)
    if "sys_heap_runtime_stats_reset_max" in inventory.symbols:
        peak = None  # The firmware can have set it back.

    suggested = alone = extent = None
    if peak:
        if free_bytes == sum(free):
            need = peak
        else:  # The headers at the peak are estimated from those of now, or as a quarter.
            need = peak * with_headers // used if used else peak + peak // 4
        bookkeeping = (heap.size or 0) - CHUNK * sum(block.chunks for block in blocks)
        alone = size_for(max(need, peak), bookkeeping)
        extent = walk.extent(blocks[0].start, max(need, peak))
        if extent and extent.size < peak:  # Something has erased the headers.
            extent = None
        suggested = only_growth(alone, heap.size)
        if extent and not suggested:
            # An aligned block is cut from a free one that is larger by its alignment.
            suggested = min(size_for(extent.size + extent.alignment, bookkeeping), heap.size or 0)
    return replace(
        heap,
        used=used,
        peak=peak,
        largest_free=max(free) - walk.header_size if free else 0,
        free=sum(free) if free_bytes is None else free_bytes,
        fragmentation=round(1 - max(free) / sum(free), 4) if free else 0.0,
        most_seen=most_seen,
        suggested=suggested,
        extent=extent.size if extent else None,
        measured_only=alone,
        blocks=_drawn(blocks),
    )


def _with_size(heap: Heap, address: int, size: int, inventory: Inventory) -> Heap:
    """A heap that is set up at run time tells its size only there."""
    holder = inventory.object_at(address)
    if heap.size is None:
        is_whole = holder and 0 <= holder.size - size < _ALIGNMENT_LOSS
        heap = replace(heap, size=size)
        heap = replace(heap, size=holder.size, memory=holder.name) if holder and is_whole else heap
    elif not 0 <= heap.size - size < _ALIGNMENT_LOSS or (holder and holder.name) != heap.memory:
        raise InconsistentError("its header does not fit its memory")
    if not inventory.is_ram(address, size):
        raise InconsistentError("its header does not fit its memory")
    return heap


class _Walk:
    def __init__(self, header: Struct, inventory: Inventory) -> None:
        self.header, self._end = header, header["end_chunk"]
        is_big = inventory.is_on("SYS_HEAP_BIG_ONLY") or inventory.pointer_size > 4
        is_big = is_big or self._end > _MOST_SMALL_CHUNKS
        self._field_size = 4 if is_big and not inventory.is_on("SYS_HEAP_SMALL_ONLY") else 2
        self.header_size = 2 * self._field_size
        self.size = self._end * CHUNK + self.header_size
        self._least_chunks = self.header_size // CHUNK + 1

    def _field(self, chunk: int, field: int) -> int:
        address = self.header.address + chunk * CHUNK + field * self._field_size
        return self.header.memory.number(address, self._field_size)

    def is_listed(self, block: _Block) -> bool:
        """A free block that is all header has no room for links."""
        return not block.is_used and block.chunks >= self._least_chunks

    def blocks(self) -> list[_Block]:
        """Without the first, which is the heap's own header."""
        blocks, chunk, left = list[_Block](), 0, _Block(0, 0, True)
        while chunk <= self._end:
            chunks, is_used = divmod(self._field(chunk, _SIZE_AND_USED), 2)
            if self._field(chunk, _LEFT_SIZE) != left.chunks or not (is_used or left.is_used):
                break
            if not chunks:
                if chunk == self._end and is_used and blocks[1:] and blocks[0].is_used:
                    return blocks[1:]
                break
            if len(blocks) > _MOST_BLOCKS:
                raise UnknownError(f"it has more than the limit of {_MOST_BLOCKS:,} blocks")
            blocks.append(left := _Block(chunk, chunks, bool(is_used)))
            chunk += chunks
        raise InconsistentError("a block's header is broken")

    def extent(self, first: int, peak: int) -> Extent | None:
        if self.size > _LARGEST_SEARCHED:
            return None
        address, memory = self.header.address, self.header.memory
        try:
            content = memory.read(address, self._end * CHUNK)
        except AbsentError:
            return None
        return extent_of(content, address, first, self._field_size, memory.order, peak)

    def check_free_lists(self, blocks: Sequence[_Block]) -> None:
        def bucket_of(chunks: int) -> int:
            return (chunks - self._least_chunks + 1).bit_length() - 1

        unseen = {block.start: bucket_of(block.chunks) for block in blocks if self.is_listed(block)}
        buckets, memory = self.header.member("buckets"), self.header.memory
        step = buckets.kind.target.size
        for bucket in range(bucket_of(self._end) + 1):
            chunk = first = Struct(memory, buckets.address + bucket * step, buckets.kind)["next"]
            if bool(first) != bool(self.header["avail_buckets"] >> bucket & 1):
                raise InconsistentError("a free list is broken")
            while first:
                if unseen.pop(chunk, None) != bucket:
                    raise InconsistentError("a free list is broken")
                following = self._field(chunk, _NEXT)
                is_free = following == first or following in unseen
                if not is_free or self._field(following, _PREVIOUS) != chunk:
                    raise InconsistentError("a free list is broken")
                if (chunk := following) == first:
                    break
        if unseen:
            raise InconsistentError("a free block is in no list")


def _drawn(blocks: Sequence[_Block]) -> tuple[HeapBlock, ...]:
    drawn = [HeapBlock(CHUNK * block.chunks, block.is_used) for block in blocks]
    if len(drawn) > _MOST_DRAWN:
        runs = groupby(drawn, key=lambda block: block.used)
        drawn = [HeapBlock(sum(block.size for block in run), used) for used, run in runs]
    return tuple(drawn)
