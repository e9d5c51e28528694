"""Reserved against used: a suggested size, and the Kconfig option that sets it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...base.sizes import round_up
from ...readers.dumps import DumpRecord
from ...readers.elf import Symbol
from ...readers.kconfig import config_int
from ...records.profile import Usage, UsageKind
from ..options.sizing import KERNEL_OPTIONS, Reservation, option_for, plain_name
from .firmware import Firmware

MARGIN_NOTE = (
    "Suggested sizes are estimates: a stack's bound plus a margin, and an arena's use plus 16 B "
    "for alignment (at least what its models need to start). By mark alone, a stack or a heap gets "
    "its use plus a quarter (at least 128 B), and a heap its bookkeeping too."
)
NO_EXTENT = (
    "a peak does not show how far fragmentation and alignment took the run into the heap; "
    "a snapshot can, if the run stayed well clear of the heap's end"
)

HEAP_NAMES = {"_system_heap": "k_malloc", "z_malloc_heap": "malloc"}


def usage_of(kind: UsageKind, record: DumpRecord, firmware: Firmware | None) -> Usage:
    """One stack, heap or arena of a dump, with what the build says about it."""
    address, size, used = record.numbers["at"], record.numbers["size"], record.numbers.get("used")
    symbol = firmware.symbol_at(address) if firmware else None
    name, reserved = record.name, size
    if kind == "heap" and firmware:
        owner = firmware.symbol_at(record.numbers.get("owner"))
        name = HEAP_NAMES.get(plain_name(owner), plain_name(owner)) if owner else None
        # The dump has what can be allocated. The rest of a heap's own buffer is bookkeeping.
        if symbol and 0 <= symbol.size - size <= 512:
            reserved = symbol.size
    name = name or (plain_name(symbol) if symbol else f"{address:#x}")
    option = None
    if firmware and symbol:
        source, options = firmware.source_of(symbol), firmware.options_of(symbol)
        reservation = Reservation(kind, name, symbol, reserved, source, options)
        option = option_for(reservation, firmware.config)
    elif firmware and name == "malloc":
        option = KERNEL_OPTIONS["malloc_arena"]
        option = option if config_int(firmware.config, option) == -1 else None
        name += " (the RAM left over)" if option else ""
    # With user mode or a large guard, a thread gets less than the option's value.
    configured = config_int(firmware.config, option) if firmware and option else None
    suggested = _suggested(kind, used, max(reserved, configured or 0) - size)
    if kind == "arena" and suggested:
        to_start = _needed_to_start(symbol, firmware)
        suggested = None if to_start is None else max(suggested, to_start)
    holder = symbol.name if symbol else None
    usage = Usage(kind, name, reserved, used, suggested, option, holder, address=address)
    return by_peak_alone(usage) if kind == "heap" else usage


def by_peak_alone(heap: Usage) -> Usage:
    """Without its extent, nothing shows that a smaller heap would do."""
    alone = heap.measured_only or heap.suggested
    if not alone:
        return heap
    suggested = only_growth(alone, heap.reserved)
    return replace(heap, suggested=suggested, measured_only=alone, caution=NO_EXTENT)


def only_growth(size: int | None, present: int | None) -> int | None:
    return size if size and present and size > present else None


def distinct_names(stacks: Sequence[tuple[str, str | None, int | None]]) -> Iterator[str]:
    """From each one's name, symbol and address. Threads can share a name."""
    names = Counter(name for name, _, _ in stacks)
    pairs = Counter((name, symbol) for name, symbol, _ in stacks)
    for name, symbol, address in stacks:
        if names[name] == 1:
            yield name
        elif symbol and pairs[name, symbol] == 1:
            yield f"{name} ({symbol})"
        else:
            yield name if address is None else f"{name} ({address:#x})"


def _suggested(kind: UsageKind, used: int | None, bookkeeping: int) -> int | None:
    if not used:
        return None
    if kind == "arena":
        return round_up(used + 16, 16)
    if kind == "heap" and not bookkeeping:
        bookkeeping = 128  # Not known without the heap's symbol; it is about 100 B.
    return size_for(used, bookkeeping)


def size_for(used: int, bookkeeping: int) -> int:
    """A stack's or a heap's size, with a margin above what was used."""
    return round_up(used + max(used // 4, 128) + bookkeeping, 64)


def count_for(peak: int) -> int:
    """A pool's elements are taken in bursts, so its margin is a half, and at least two."""
    return peak + max(2, (peak + 1) // 2)


def _needed_to_start(symbol: Symbol | None, firmware: Firmware | None) -> int | None:
    """TFLite Micro needs more while it allocates than `arena_used_bytes()` reports afterwards.
    None if that may be so here, and how much is not known."""
    if firmware is None:
        return None
    image = firmware.image
    runtimes = {runtime.name for runtime in image.inference.runtimes} if image.inference else ()
    graphs = [model for model in image.models if model.format == "tflite"]
    if not graphs:
        return None if "TFLite Micro" in runtimes else 0
    parts = [part for model in graphs for part in model.arena.pools or (model.arena,)]
    own = [part for part in parts if symbol and part.symbol == plain_name(symbol)]
    needs = [part.most for part in own or parts]
    return None if None in needs else sum(filter(None, needs))
