"""Which option sizes an object. Its definition is asked first, and then the options' names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...builds.result_cache import NO_CACHE, CacheFile
from ...readers.kconfig import config_int
from ...records.options import SizedItem
from ...records.report import Item
from .source_tree import SourceTree

if TYPE_CHECKING:
    from ...readers.elf import Symbol

MIN_BYTES = 128
"""Smaller items are not looked up."""
KERNEL_OPTIONS = {
    "z_main_stack": "CONFIG_MAIN_STACK_SIZE",
    "z_idle_stacks": "CONFIG_IDLE_STACK_SIZE",
    "z_interrupt_stacks": "CONFIG_ISR_STACK_SIZE",
    "sys_work_q_stack": "CONFIG_SYSTEM_WORKQUEUE_STACK_SIZE",
    "logging_stack": "CONFIG_LOG_PROCESS_THREAD_STACK_SIZE",
    "kheap__system_heap": "CONFIG_HEAP_MEM_POOL_SIZE",
    "malloc_arena": "CONFIG_COMMON_LIBC_MALLOC_ARENA_SIZE",
}
_OPTION_WORDS = {"stack": {"stack"}, "heap": {"heap", "pool"}, "arena": {"arena"}}
_FILLER = {
    *("config", "app", "k", "z", "size", "sz", "stack", "stacks", "area", "thread", "tid", "id"),
    *("heap", "kheap", "pool", "mem", "arena", "buf", "buffer"),
}
_ROUNDING, _ROUNDING_BY_NAME = 64, 32
"""An object is rounded up from its option's value by less than this. A name is weaker evidence than
a definition, so its value has to agree more closely."""


def sized_items(
    items: Iterable[Item], tree: SourceTree, remembered: CacheFile | None = None
) -> dict[str, list[SizedItem]]:
    """By option, the variables in whose size it has a part."""
    variables = [
        item
        for item in items
        if item.size >= MIN_BYTES and item.kind in ("bss", "data") and not item.run_address
        if item.symbol and item.source in tree.paths
    ]
    names_in: dict[str, list[str]] = defaultdict(list)
    for item in variables:
        names_in[item.source or ""].append(_as_defined(item))
    remembered = remembered or NO_CACHE.open("options")
    options_in = {}
    for source, names in names_in.items():
        path = tree.paths[source]
        options_in[source] = remembered.answer((path, names), partial(_look_up, tree, path, names))

    sized: dict[str, list[SizedItem]] = defaultdict(list)
    for item in variables:
        for option in options_in[item.source or ""][_as_defined(item)]:
            # A size that is larger than the item is from a definition that was not compiled. The
            # system heap's own option may be 0, where subsystems ask for a heap.
            value = config_int(tree.config, option) or 0
            if 0 < value <= item.size or option == KERNEL_OPTIONS["kheap__system_heap"]:
                sized[option].append(
                    SizedItem(item.symbol or "", item.source, item.region, item.size)
                )
    return sized


def _as_defined(item: Item) -> str:
    return item.name.partition(".")[0].rpartition("::")[2]


def _look_up(tree: SourceTree, path: str, names: Sequence[str]) -> dict[str, list[str]]:
    from .definitions import VariableDefinitions

    definitions = VariableDefinitions(path, tree.config, tree.read, tree.zephyr)
    return {name: definitions.of(name).options for name in names}


class Reservation(NamedTuple):
    """A stack, a heap or an arena."""

    kind: Literal["stack", "heap", "arena"]
    name: str
    """What the firmware calls it, such as its thread's name."""
    symbol: Symbol
    size: int
    source: str | None
    defined_with: Sequence[str] = ()
    """The options in its definition, if that was read."""
    overhead: int = 0
    """What the kernel adds to the size that is asked for."""


def option_for(reservation: Reservation, config: Mapping[str, str]) -> str | None:
    """The one option whose value is the reservation's size; else None."""
    size, overhead = reservation.size, reservation.overhead
    own = KERNEL_OPTIONS.get(plain_name(reservation.symbol))
    fitting = [
        option
        for option in reservation.defined_with
        if own in (None, option)
        and (value := config_int(config, option))
        and 0 <= size - value < 2 * overhead + _ROUNDING
    ]
    if len(fitting) == 1:
        return fitting[0]
    return _by_name(reservation, size - overhead, config) or _by_name(reservation, size, config)


def count_option(count: int, defined_with: Sequence[str], config: Mapping[str, str]) -> str | None:
    """Of the options in a pool's number of elements, the one that sets it; else None."""
    numbers = [option for option in defined_with if config_int(config, option) is not None]
    fitting = [option for option in numbers if config_int(config, option) == count] or numbers
    return fitting[0] if len(fitting) == 1 else None


def _by_name(reservation: Reservation, size: int, config: Mapping[str, str]) -> str | None:
    """The one option that has this value, and whose name fits best."""
    symbol = reservation.symbol

    def has_size(option: str) -> bool:
        value = config_int(config, option)
        return value is not None and (0 <= size - value < _ROUNDING_BY_NAME or value == symbol.size)

    if option := KERNEL_OPTIONS.get(plain_name(symbol)):
        return option if has_size(option) else None

    source = reservation.source or "app/"
    of_symbol, of_name = _words(plain_name(symbol)) - _FILLER, _words(reservation.name) - _FILLER
    scores: dict[str, int] = {}
    for option in config.keys() - KERNEL_OPTIONS.values():
        if not has_size(option) or not _words(option) & _OPTION_WORDS[reservation.kind]:
            continue
        words = _words(option) - _FILLER
        if source.startswith("app/"):
            # An application's `shell_helper` stack is not CONFIG_SHELL_STACK_SIZE's.
            fits = words in (of_symbol, of_name)
        else:
            fits = words <= of_symbol | of_name | _words(source)
        if fits and words:
            scores[option] = len(words) + len(words & (of_symbol | of_name))
    best = [option for option, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def plain_name(symbol: Symbol) -> str:
    """Without the suffix of a function's static or of LTO, or the prefix of a C++ static."""
    name = symbol.name.partition(".")[0]
    mangled = re.fullmatch(r"_Z(?:L|N12_GLOBAL__N_1L?)\d+(\w+?)E?", name)
    return mangled[1] if mangled else name


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))
