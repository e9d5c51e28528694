"""Stacks, heaps and buffer pools, tied to the options that size them.

The evidence is the definition in the item's own source file: an array's bounds, or the size
arguments of one of Zephyr's macros, followed through `#define`s in the file and its own headers.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from ...builds.result_cache import NO_CACHE, CacheFile
from ...readers.conditions import Condition, all_of, holds, parse
from ...readers.kconfig import config_int
from ...records.options import SizedItem
from ...records.report import Item
from .source_tree import SourceTree

MIN_BYTES = 128
"""Smaller items are not looked up."""
_MACROS: tuple[tuple[str, str, tuple[int, ...]], ...] = (
    # What the macro puts before its first argument to name the item, the macro, the size arguments.
    ("", r"K_\w*STACK_ARRAY_DEFINE", (1, 2)),
    ("", r"K_(?:THREAD|KERNEL)_\w*STACK_DEFINE", (1,)),
    ("_k_thread_stack_", r"K_(?:KERNEL_)?THREAD_DEFINE", (1,)),
    ("kheap_", r"K_HEAP_DEFINE\w*", (1,)),
    ("_k_mem_slab_buf_", r"K_MEM_SLAB_DEFINE(?:_STATIC)?", (1, 2)),
    ("_k_mem_slab_buf_", r"NET_PKT_\w*SLAB_DEFINE", (1,)),
    ("_k_fifo_buf_", r"K_MSGQ_DEFINE", (1, 2)),
    ("_k_stack_buf_", r"K_STACK_DEFINE", (1,)),
    ("_k_pipe_buf_", r"K_PIPE_DEFINE", (1,)),
    ("_ring_buffer_data_", r"RING_BUF_\w*DECLARE\w*", (1,)),
    ("net_buf_data_", r"NET_BUF_POOL_(?:FIXED_)?DEFINE", (1, 2)),
    ("net_buf_data_", r"NET_BUF_SIMPLE_DEFINE\w*", (1,)),
    ("kheap_net_buf_mem_pool_", r"NET_BUF_POOL_VAR_\w*DEFINE", (2,)),
    ("_net_buf_", r"NET_BUF_POOL_\w*DEFINE", (1, 3)),
)
_SHELL = {
    "_stack": "CONFIG_SHELL_STACK_SIZE",
    "_history_heap": "CONFIG_SHELL_HISTORY_BUFFER",
}
"""What SHELL_DEFINE appends to a shell's name. Its sizes are in its body, not in its arguments."""
_HEAP, _HEAP_SHARE = "CONFIG_HEAP_MEM_POOL_SIZE", "CONFIG_HEAP_MEM_POOL_ADD_SIZE_"
_HEAP_AS_SET = "CONFIG_HEAP_MEM_POOL_IGNORE_MIN"
_CALL = re.compile(r"\b([A-Z_]+(?:DEFINE|DECLARE)\w*)\s*\(\s*$")
_BOUNDS = re.compile(r"(?:\s*\[[^\[\];]*\])+")
_DECLARED = re.compile(r"(?:\bstatic\b|^\w)[^;(){}=]*(?:\([^;{}=]*\)[^;(){}=]*)?[\s*]$", re.M)
_MACRO_NAME = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")
_INCLUDE = re.compile(r'#\s*include\s*([<"])([^>"\n]+)')
_DIRECTIVE = re.compile(r"\n#\s*(ifdef|ifndef|if|elif|else|endif)\b((?:.*\\\n)*.*)")
_TOKEN = re.compile(r"&&|\|\||[!<>=]=|\w+|\S")
_LOGICAL_LINE = re.compile(r"(?:.*\\\n)*.*")
_NOT_SIZES = {"MAX", "MIN", "ROUND_UP", "DIV_ROUND_UP", "NULL", "KB"}
_MAX_DEPTH, _MAX_USES = 5, 40


def sized_items(
    items: Iterable[Item], tree: SourceTree, remembered: CacheFile | None = None
) -> dict[str, list[SizedItem]]:
    """By option, the items in whose size it has a part."""
    remembered = remembered or NO_CACHE.open("options")
    sized: dict[str, list[SizedItem]] = defaultdict(list)
    for item in items:
        if item.size < MIN_BYTES or item.kind not in ("bss", "data") or item.run_address:
            continue
        if item.symbol and (path := tree.paths.get(item.source or "")):
            name = item.name.partition(".")[0].rpartition("::")[2]
            look_up = partial(_Definitions(tree).options_of, name, path)
            for option in remembered.answer((name, path), look_up):
                # A size that is larger than the item is from a definition that was not compiled.
                if option == _HEAP or 0 < (config_int(tree.config, option) or 0) <= item.size:
                    sized[option].append(
                        SizedItem(item.symbol, item.source, item.region, item.size)
                    )
    return sized


class _Definitions:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._macros: dict[tuple[str, str], list[str]] = {}

    def options_of(self, symbol: str, path: str) -> list[str]:
        text = self._tree.read(path)
        for suffix, option in _SHELL.items():
            stem = symbol.removeprefix("kheap_").removesuffix(suffix)
            if symbol.endswith(suffix) and f"SHELL_DEFINE({stem}," in text:
                return [option]
        return self._agreed(list(_size_expressions(symbol, text)), text, path, 0)

    def _agreed(self, found: list[tuple[int, str]], text: str, path: str, depth: int) -> list[str]:
        """The options in every one of the alternative definitions that can have been compiled."""
        if len(found) > 1:
            found = [(at, e) for at, e in found if _is_live(text, at, self._tree) is not False]
        lists = [self._options_in(expression, path, depth) for _, expression in found]
        return [name for name in lists[0] if all(name in other for other in lists)] if lists else []

    def _options_in(self, expression: str, path: str, depth: int) -> list[str]:
        options: list[str] = []
        for name in _MACRO_NAME.findall(expression):
            if name.startswith("CONFIG_"):
                options.append(name)
            elif name == "K_HEAP_MEM_POOL_SIZE":
                options += self._heap_options()
            elif depth < _MAX_DEPTH and name not in _NOT_SIZES:
                if (name, path) not in self._macros:
                    self._macros[name, path] = self._through_macro(name, path, depth + 1)
                options += self._macros[name, path]
        return list(dict.fromkeys(options))

    def _heap_options(self) -> list[str]:
        """The kernel's CMake file raises the heap to the sum of what subsystems ask for."""
        config = self._tree.config
        shares = [name for name in config if name.startswith(_HEAP_SHARE)]
        asked = sum(config_int(config, name) or 0 for name in shares)
        raised = (config_int(config, _HEAP) or 0) < asked
        return [_HEAP, *(shares if raised and _HEAP_AS_SET not in config else ())]

    def _through_macro(self, name: str, path: str, depth: int) -> list[str]:
        for text in self._texts(path, name):
            found = [
                (at, line[0])
                for at in _occurrences(name, text, after="define ")
                if (line := _LOGICAL_LINE.match(text, at + len(name)))
            ]
            if found:
                return self._agreed(found, text, path, depth)
        return []

    def _texts(self, path: str, macro: str) -> Iterator[str]:
        """The file, its own headers, and the Zephyr headers of the macro's subsystem."""
        yield (text := self._tree.read(path))
        subsystem = {"BT": "bluetooth"}.get(area := macro.partition("_")[0], area.lower())
        for quote, name in _INCLUDE.findall(text, 0, 6000):
            if quote == '"':
                yield self._tree.read(posixpath.normpath(f"{posixpath.dirname(path)}/{name}"))
            elif name.startswith(f"zephyr/{subsystem}/"):
                yield self._tree.read(f"{self._tree.zephyr}/include/{name}")


def _occurrences(name: str, text: str, after: str = "") -> Iterator[int]:
    """Where a whole identifier stands. Compiling a pattern for each name would take too long."""
    at = text.find(after + name)
    for _ in range(_MAX_USES):
        if at < 0:
            return
        edges = text[at - 1 : at] + text[(end := at + len(after + name)) : end + 1]
        if not any(edge.isalnum() or edge == "_" for edge in edges):
            yield at + len(after)
        at = text.find(after + name, at + 1)


def _size_expressions(symbol: str, text: str) -> Iterator[tuple[int, str]]:
    """The place and the text of the sizes in each definition of a symbol."""
    for prefix in dict.fromkeys(row[0] for row in _MACROS if symbol.startswith(row[0])):
        name = symbol[len(prefix) :]
        for at in _occurrences(name, text) if name else ():
            end = at + len(name)
            if text.startswith(",", end):
                call = _CALL.search(text, max(0, at - 60), at)
                rows = (row for row in _MACROS if call and row[0] == prefix)
                if call and (row := next((r for r in rows if re.fullmatch(r[1], call[1])), None)):
                    arguments = _arguments(text[at : at + 1000])
                    yield at, " ".join(arguments[n] for n in row[2] if n < len(arguments))
            elif not prefix and (bounds := _BOUNDS.match(text, end)):
                before = text[max(0, at - 200) : at]
                statement = before[max(map(before.rfind, ";{}")) + 1 :]
                declared = _DECLARED.search(statement)
                if declared and declared.end() == len(statement) and "extern" not in statement:
                    yield at, bounds[0]


def _arguments(text: str) -> list[str]:
    arguments, depth, start = [], 0, 0
    for match in re.finditer(r"[(),]", text):
        if depth == 0 and match[0] != "(":
            arguments.append(text[start : match.start()])
            start = match.end()
        depth += (match[0] == "(") - (match[0] == ")")
        if depth < 0:
            break
    return arguments


def _is_live(text: str, position: int, tree: SourceTree) -> bool | None:
    """Whether the preprocessor reaches a place, as far as the options decide it."""
    blocks: list[list[tuple[str, str]]] = []
    for keyword, rest in _DIRECTIVE.findall(text, 0, position):
        if keyword.startswith("if"):
            blocks.append([(keyword, rest)])
        elif blocks and keyword == "endif":
            blocks.pop()
        elif blocks:
            blocks[-1].append((keyword, rest))
    terms: list[Condition] = []
    for *earlier, branch in blocks:
        terms += [*(("not", _test(*directive)) for directive in earlier), _test(*branch)]
    return holds(all_of(terms), tree.config)


def _test(keyword: str, text: str) -> Condition:
    if keyword == "else":
        return True
    tokens = _TOKEN.findall(text.partition("/")[0])
    test = parse(
        [token for token in tokens if token not in ("defined", "IS_ENABLED", "\\")],
        lambda word: word if word.startswith("CONFIG_") or word.isdigit() else None,
    )
    return ("not", test) if keyword == "ifndef" else test
