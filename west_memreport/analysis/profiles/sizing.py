"""Reserved against used: a suggested size, and the Kconfig option that sets it."""

from __future__ import annotations

from ...base.sizes import round_up
from ...readers.dumps import DumpRecord
from ...readers.elf import Symbol
from ...readers.kconfig import config_int
from ...records.profile import Usage, UsageKind
from ..options.sizing import KERNEL_OPTIONS, Reservation, option_for, plain_name
from .firmware import Firmware

MARGIN_NOTE = (
    "Suggested sizes are estimates: a stack's use plus a quarter (at least 128 B) but never less "
    "than its bound, a heap's plus a quarter and its bookkeeping, an arena's plus 16 B for "
    "alignment (at least what its models need to start)."
)

_HEAP_NAMES = {"_system_heap": "k_malloc", "z_malloc_heap": "malloc"}


def usage_of(kind: UsageKind, record: DumpRecord, firmware: Firmware | None) -> Usage:
    """One stack, heap or arena of a dump, with what the build says about it."""
    address, size, used = record.numbers["at"], record.numbers["size"], record.numbers.get("used")
    symbol = firmware.symbol_at(address) if firmware else None
    name, reserved = record.name, size
    if kind == "heap" and firmware:
        owner = firmware.symbol_at(record.numbers.get("owner"))
        name = _HEAP_NAMES.get(plain_name(owner), plain_name(owner)) if owner else None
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
    return Usage(kind, name, reserved, used, suggested, option, holder, address=address)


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
