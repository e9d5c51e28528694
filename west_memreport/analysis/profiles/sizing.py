"""Reserved against used: a suggested size, and the Kconfig option that sets it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...base.sizes import round_up
from ...readers.dumps import Record
from ...readers.elf import Symbol
from ...readers.kconfig import config_int
from ...records.profile import Usage, UsageKind
from .firmware import Firmware

MARGIN_NOTE = (
    "Suggested sizes are estimates from this run alone: a stack's use plus a quarter (at least "
    "128 B), a heap's plus a quarter and its bookkeeping, an arena's plus 16 B for alignment "
    "(at least what its models need to start)."
)

_KERNEL_OPTIONS = {
    "z_main_stack": "CONFIG_MAIN_STACK_SIZE",
    "z_idle_stacks": "CONFIG_IDLE_STACK_SIZE",
    "z_interrupt_stacks": "CONFIG_ISR_STACK_SIZE",
    "sys_work_q_stack": "CONFIG_SYSTEM_WORKQUEUE_STACK_SIZE",
    "logging_stack": "CONFIG_LOG_PROCESS_THREAD_STACK_SIZE",
    "kheap__system_heap": "CONFIG_HEAP_MEM_POOL_SIZE",
    "malloc_arena": "CONFIG_COMMON_LIBC_MALLOC_ARENA_SIZE",
}
_HEAP_NAMES = {"_system_heap": "k_malloc", "z_malloc_heap": "malloc"}
_OPTION_WORDS = {"stack": {"stack"}, "heap": {"heap", "pool"}, "arena": {"arena"}}
_FILLER = {
    *("config", "app", "k", "z", "size", "sz", "stack", "stacks", "area", "thread", "tid", "id"),
    *("heap", "kheap", "pool", "mem", "arena", "buf", "buffer"),
}
_ALIGNMENT = 32
"""A stack or arena may be rounded up from its option's value by less than this."""


def usage_of(kind: UsageKind, record: Record, firmware: Firmware | None) -> Usage:
    """One stack, heap or arena of a dump, with what the build says about it."""
    address, size, used = record.numbers["at"], record.numbers["size"], record.numbers.get("used")
    symbol = firmware.symbol_at(address) if firmware else None
    name, reserved = record.name, size
    if kind == "heap" and firmware:
        owner = firmware.symbol_at(record.numbers.get("owner"))
        name = _HEAP_NAMES.get(_plain(owner), _plain(owner)) if owner else None
        # The dump has what can be allocated. The rest of a heap's own buffer is bookkeeping.
        if symbol and 0 <= symbol.size - size <= 512:
            reserved = symbol.size
    name = name or (_plain(symbol) if symbol else f"{address:#x}")
    option = None
    if firmware and symbol:
        source = firmware.source_of(symbol)
        option = option_for(kind, name, symbol, reserved, firmware.config, source)
    elif firmware and name == "malloc":
        option = _KERNEL_OPTIONS["malloc_arena"]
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
    return round_up(used + max(used // 4, 128) + bookkeeping, 64)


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
    own = [part for part in parts if symbol and part.symbol == _plain(symbol)]
    needs = [part.most for part in own or parts]
    return None if None in needs else sum(filter(None, needs))


def _plain(symbol: Symbol) -> str:
    """Without the suffix of a function's static or of LTO, or the prefix of a C++ static."""
    name = symbol.name.partition(".")[0]
    mangled = re.fullmatch(r"_Z(?:L|N12_GLOBAL__N_1L?)\d+(\w+?)E?", name)
    return mangled[1] if mangled else name


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def option_for(
    kind: UsageKind,
    name: str,
    symbol: Symbol,
    size: int,
    config: Mapping[str, str],
    source: str | None,
) -> str | None:
    """The one option whose value is this size and whose name fits; else None."""

    def has_size(option: str) -> bool:
        value = config_int(config, option)
        return value is not None and (0 <= size - value < _ALIGNMENT or value == symbol.size)

    if option := _KERNEL_OPTIONS.get(_plain(symbol)):
        return option if has_size(option) else None

    source = source or "app/"
    own = (_words(_plain(symbol)) | _words(name)) - _FILLER
    scores: dict[str, int] = {}
    for option in config.keys() - _KERNEL_OPTIONS.values():
        if not has_size(option) or not _words(option) & _OPTION_WORDS[kind]:
            continue
        words = _words(option) - _FILLER
        if source.startswith("app/"):
            # An application's `shell_helper` stack is not CONFIG_SHELL_STACK_SIZE's.
            fits = words in (_words(_plain(symbol)) - _FILLER, _words(name) - _FILLER)
        else:
            fits = words <= own | _words(source)
        if fits and words:
            scores[option] = len(words) + len(words & own)
    best = [option for option, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None
