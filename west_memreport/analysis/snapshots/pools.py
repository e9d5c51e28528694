"""`net_buf` pools, memory slabs and message queues."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...records.profile import Pool, PoolKind
from ..profiles.sizing import count_for
from .inventory import Inventory, KernelObject
from .memory import InconsistentError, Struct, TargetMemory, UnknownError

KINDS: dict[str, PoolKind] = {"net_buf_pool": "net_buf", "k_mem_slab": "slab", "k_msgq": "msgq"}
"""By the name of the struct."""
_COUNT = {"net_buf": "buf_count", "slab": "info.num_blocks", "msgq": "max_msgs"}
_ELEMENTS = {"net_buf": "__bufs", "slab": "buffer", "msgq": "buffer_start"}
_LINK_FLAGS, _MOST_ELEMENTS = 3, 1 << 16


def described_pool(one: KernelObject, inventory: Inventory) -> Pool:
    """What the ELF alone says of a pool. That is nothing if it is set up at run time."""
    kind = KINDS[one.type.name or ""]
    try:
        first = Struct(inventory.initial, one.address, one.type)
        count, holder = first[_COUNT[kind]], inventory.object_at(first[_ELEMENTS[kind]])
    except UnknownError:
        count, holder = 0, None
    memory = [holder.name] if holder and count else []
    if kind == "net_buf" and (data := f"net_buf_data_{one.name}") in inventory.symbols:
        memory.append(data)
    return Pool(one.name, kind, count or None, memory=tuple(memory), address=one.address)


def measured_pool(
    pool: Pool, one: KernelObject, inventory: Inventory, memory: TargetMemory
) -> Pool:
    """Raises UnknownError."""
    struct = Struct(memory, one.address, one.type)
    count, start = struct[_COUNT[pool.kind]], struct[_ELEMENTS[pool.kind]]
    if not (count or start or pool.count):
        raise UnknownError("it has not been set up")
    if count != (pool.count or count) or not 0 < count <= _MOST_ELEMENTS:
        raise InconsistentError("its count is not the one that it was built with")
    measure = {"net_buf": _net_bufs, "slab": _slab, "msgq": _queue}[pool.kind]
    used, most_seen, peak = measure(struct, start, count, inventory)
    if not used <= most_seen <= count:
        raise InconsistentError("its figures are impossible")
    suggested = count_for(peak) if peak else None
    return replace(
        pool, count=count, used=used, peak=peak, most_seen=most_seen, suggested=suggested
    )


def _free_list(first: int, elements: range, following: Callable[[int], int]) -> list[int]:
    listed: dict[int, None] = {}
    while first:
        if first not in elements or first in listed:
            raise InconsistentError("its free list is broken")
        listed[first] = None
        first = following(first)
    return list(listed)


def _net_bufs(pool: Struct, start: int, count: int, inventory: Inventory) -> tuple[int, int, int]:
    """A pool takes a buffer that it has never used only if none is free. So those that it has used
    are its peak, whatever the options."""
    memory, holder = pool.memory, inventory.object_at(start)
    peak = count - pool["uninit_count"]
    if not holder or holder.address != start or holder.size % count or peak < 0:
        raise InconsistentError("its header is broken")
    step, kind = holder.size // count, pool.member("__bufs").kind.target
    buffers = range(start, start + peak * step, step)
    free = _free_list(
        pool["free._queue.data_q.head"],
        buffers,
        lambda buffer: memory.number(buffer, inventory.pointer_size) & ~_LINK_FLAGS,
    )
    if pool["free._queue.data_q.tail"] != (free[-1] if free else 0):
        raise InconsistentError("its free list is broken")
    idle = {buffer for buffer in buffers if not Struct(memory, buffer, kind)["ref"]}
    # A pool's own `destroy` may hold a buffer back for a while.
    if not idle.issuperset(free) or (len(idle) > len(free) and not pool["destroy"]):
        raise InconsistentError("its free list does not agree with its buffers")
    return peak - len(free), peak, peak


def _slab(
    slab: Struct, start: int, count: int, inventory: Inventory
) -> tuple[int, int, int | None]:
    used, step = slab["info.num_used"], slab["info.block_size"]
    if step < inventory.pointer_size or not inventory.is_ram(start, count * step):
        raise InconsistentError("its header is broken")
    blocks = range(start, start + count * step, step)
    free = _free_list(
        slab["free_list"], blocks, lambda block: slab.memory.number(block, inventory.pointer_size)
    )
    if used + len(free) != count:
        raise InconsistentError("its free list does not agree with its count")
    if (peak := slab.get("info.max_used")) is not None:
        can_be_reset = "k_mem_slab_runtime_stats_reset_max" in inventory.symbols
        return used, peak, None if can_be_reset else peak
    # Blocks that were never used are still at the end of the list, in their first order. Blocks
    # that were freed in that same order look no different, so this is not the peak.
    untouched = max(_common_start(free[::-1], order) for order in (blocks, blocks[::-1]))
    return used, count - untouched, None


def _common_start(some: list[int], others: range) -> int:
    return next((n for n, block in enumerate(some) if block != others[n]), len(some))


def _queue(queue: Struct, start: int, count: int, inventory: Inventory) -> tuple[int, int, None]:
    used, step = queue["used_msgs"], queue["msg_size"]
    reading, writing = queue["read_ptr"], queue["write_ptr"]
    slots = range(start, queue["buffer_end"], step or 1)
    if step and not (len(slots) == count and reading in slots and writing in slots):
        raise InconsistentError("its header is broken")
    if step and (writing - reading) // step % count != used % count:
        raise InconsistentError("its pointers do not agree with its count")
    return used, used, None
