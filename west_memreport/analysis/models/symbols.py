"""Finding arenas, and models that are not flatbuffers, by their names in the ledger."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ...records.report import Item

TVM_CONSTANTS = (
    "global_const_workspace",
    "__tvm_param__*",
    "tvmgen_*_constants",
    "constant_[0-9]*",
)
TVM_WORKSPACE = ("global_workspace", "g_aot_memory", "tvmgen_*_workspace*", "kheap_tvm_heap")

_ARENA = re.compile(r"arena|activation_?buf|tensor_?(pool|heap)", re.I)
_SURELY_ARENA = re.compile(r"tensor|tflm|tflite|model|activation|inference|persistent", re.I)
_OTHER_ARENA = re.compile(r"malloc|heap_arena|arena_heap|upb|protobuf", re.I)
_MODEL = re.compile(r"model|tflite", re.I)
_COMMON_WORDS = {"arena", "data", "g", "model", "tensor", "tflite", "vela"}
_SMALLEST = 256
"""Anything smaller with such a name is a pointer or a size."""


def short_name(item: Item) -> str:
    """Without namespaces, or the suffixes that compilers give to statics."""
    return re.sub(r"\.(lto_priv\.)?\d+$", "", item.name.rpartition("::")[2])


def _telling_words(name: str) -> list[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W_]", name)
    return [word.lower() for word in words if word.lower() not in _COMMON_WORDS]


def words_of(name: str) -> set[str]:
    """The words that tell one model's name from another's."""
    return set(_telling_words(name))


def is_same_name(name: str, network: str) -> bool:
    """Whether a file or a symbol is named after a network, as `g_kws_model_data` is after `kws`."""
    words = _telling_words(network)
    return _telling_words(name) == words and (bool(words) or network.lower() in name.lower())


def matching(items: Iterable[Item], patterns: Sequence[str]) -> list[Item]:
    """The symbols whose linked, full or short name matches; load images are left out."""
    return [
        item
        for item in items
        if item.symbol
        and item.run_address is None
        and any(
            fnmatchcase(name, pattern)
            for name in (item.symbol, item.name, short_name(item), *item.aliases)
            for pattern in patterns
        )
    ]


def _large_symbols(items: Iterable[Item], kinds: tuple[str, ...]) -> list[Item]:
    return [
        item
        for item in items
        if item.size >= _SMALLEST
        and item.kind in kinds
        and item.symbol
        and item.run_address is None
    ]


def large_variables(items: Iterable[Item]) -> list[Item]:
    return _large_symbols(items, ("bss", "data"))


def likely_arenas(items: Iterable[Item]) -> list[Item]:
    named = [
        item
        for item in large_variables(items)
        if _ARENA.search(short_name(item)) and not _OTHER_ARENA.search(item.name)
    ]
    return [item for item in named if _SURELY_ARENA.search(item.name)] or named


def likely_models(items: Iterable[Item]) -> list[Item]:
    """For when there is no ELF in which to look for their content."""
    return [i for i in _large_symbols(items, ("rodata", "data")) if _MODEL.search(short_name(i))]
