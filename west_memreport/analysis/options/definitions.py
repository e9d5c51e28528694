"""The options that a variable's definition takes its size from.

The evidence is the variable's own source file: an array's bounds, or the arguments of one of
Zephyr's macros, followed through `#define`s in the file and its own headers.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...readers.c_source.macros import Macros
from ...readers.c_source.text import arguments_at, occurrences
from ...readers.kconfig import config_int

_HEAP, _HEAP_SHARE = "CONFIG_HEAP_MEM_POOL_SIZE", "CONFIG_HEAP_MEM_POOL_ADD_SIZE_"
_HEAP_AS_SET = "CONFIG_HEAP_MEM_POOL_IGNORE_MIN"


class Dimensions(NamedTuple):
    """The options in a definition."""

    length: list[str]
    """Those that give the number of elements: an array's first bound, or a pool's count."""
    size: list[str]
    """Those that give the size of each element, or of a whole stack or heap."""

    @property
    def options(self) -> list[str]:
        return list(dict.fromkeys((*self.length, *self.size)))


class _DefiningMacro(NamedTuple):
    prefix: str
    """What it puts before its first argument to name the memory."""
    pattern: str
    length: int | None
    """The position of that argument, as for `size`."""
    size: int | None


_DEFINING_MACROS = (
    _DefiningMacro("", r"K_\w*STACK_ARRAY_DEFINE", 1, 2),
    _DefiningMacro("", r"K_(?:THREAD|KERNEL)_\w*STACK_DEFINE", None, 1),
    _DefiningMacro("_k_thread_stack_", r"K_(?:KERNEL_)?THREAD_DEFINE", None, 1),
    _DefiningMacro("kheap_", r"K_HEAP_DEFINE\w*", None, 1),
    _DefiningMacro("_k_mem_slab_buf_", r"K_MEM_SLAB_DEFINE(?:_STATIC)?", 2, 1),
    _DefiningMacro("_k_mem_slab_buf_", r"NET_PKT_\w*SLAB_DEFINE", 1, None),
    _DefiningMacro("_k_fifo_buf_", r"K_MSGQ_DEFINE", 2, 1),
    _DefiningMacro("_k_stack_buf_", r"K_STACK_DEFINE", 1, None),
    _DefiningMacro("_k_pipe_buf_", r"K_PIPE_DEFINE", None, 1),
    _DefiningMacro("_ring_buffer_data_", r"RING_BUF_\w*DECLARE\w*", None, 1),
    _DefiningMacro("net_buf_data_", r"NET_BUF_POOL_(?:FIXED_)?DEFINE", 1, 2),
    _DefiningMacro("net_buf_data_", r"NET_BUF_SIMPLE_DEFINE\w*", None, 1),
    _DefiningMacro("kheap_net_buf_mem_pool_", r"NET_BUF_POOL_VAR_\w*DEFINE", None, 2),
    _DefiningMacro("_net_buf_", r"NET_BUF_POOL_\w*DEFINE", 1, 3),
)
_SHELL = {
    "_stack": "CONFIG_SHELL_STACK_SIZE",
    "_history_heap": "CONFIG_SHELL_HISTORY_BUFFER",
}
"""What SHELL_DEFINE appends to a shell's name. Its sizes are in its body, not in its arguments."""
_CALL = re.compile(r"\b([A-Z_]+(?:DEFINE|DECLARE)\w*)\s*\(\s*$")
_BOUNDS = re.compile(r"\s*(\[[^\[\];]*\])((?:\s*\[[^\[\];]*\])*)")
_DECLARED = re.compile(r"(?:\bstatic\b|^\w)[^;(){}=]*(?:\([^;{}=]*\)[^;(){}=]*)?[\s*]$", re.M)
_MACRO_NAME = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")
_SIZEOF = re.compile(r"\bsizeof\s*\(\s*([\w\s:]+?)\s*\)")
_OTHER_CALL = re.compile(r"\b(?!sizeof\b)\w+\s*\(")
_INCLUDE = re.compile(r'#\s*include\s*([<"])([^>"\n]+)')
_NOT_SIZES = {"MAX", "MIN", "ROUND_UP", "DIV_ROUND_UP", "NULL", "KB"}
_MAX_DEPTH, _STATEMENT_LINES, _INCLUDES_END = 5, 4, 6000


class VariableDefinitions:
    """Those of the source file at `path`. `zephyr` is the folder of Zephyr, if that is known."""

    def __init__(
        self, path: str, config: Mapping[str, str], read: Callable[[str], str], zephyr: str = ""
    ) -> None:
        self._path, self._config, self._read, self._zephyr = path, config, read, zephyr
        self._macros = Macros((), read, config)
        self._file = self._macros.file(path)
        self._behind_macro: dict[str, list[str]] = {}

    def of(self, symbol: str) -> Dimensions:
        """`symbol` names the memory itself, such as `kheap_NAME` or `_net_buf_NAME`."""
        text = self._file.text
        for suffix, option in _SHELL.items():
            stem = symbol.removeprefix("kheap_").removesuffix(suffix)
            if symbol.endswith(suffix) and f"SHELL_DEFINE({stem}," in text:
                return Dimensions([], [option])
        found = self._compiled(symbol)
        return Dimensions(
            self._in_all([one.length for one in found]), self._in_all([one.size for one in found])
        )

    def _compiled(self, symbol: str) -> list[_Expressions]:
        text, is_compiled = self._file.text, self._macros.is_compiled
        found = [*_arrays(symbol, text), *_macro_calls(symbol, text)]
        if len(found) == 1:
            return found
        return [one for one in found if is_compiled(self._path, one.position) is not False]

    def of_member(self, name: str, line: int) -> list[str]:
        """The options in the bounds of an array that a structure declares on a line."""
        bounds = re.search(rf"\b{re.escape(name)}{_BOUNDS.pattern}", self._file.line(line))
        return self._options_in(bounds[1] + bounds[2], 0) if bounds else []

    def element_type(self, symbol: str) -> str | None:
        """The type for which a buffer of bytes has room, if its size is a multiple of a `sizeof`,
        as in `K_MSGQ_DEFINE(queue, sizeof(struct record), 8, 4)`."""
        found = self._compiled(symbol)
        if len(found) != 1:
            return None
        size = found[0].size or found[0].length
        for _ in range(_MAX_DEPTH):
            size = _MACRO_NAME.sub(self._body_with_sizeof, size)
        types = _SIZEOF.findall(size)
        is_product = re.fullmatch(r"[\w\s*()\[\]]*", size) and not _OTHER_CALL.search(size)
        return " ".join(types[0].split()) if is_product and len(types) == 1 else None

    def _body_with_sizeof(self, macro: re.Match[str]) -> str:
        bodies = self._bodies(macro[0])
        return bodies[0] if len(bodies) == 1 and "sizeof" in bodies[0] else macro[0]

    def at_line(self, line: int) -> list[str]:
        """The options in the statement that starts on a line, whichever macro it calls."""
        lines = (self._file.line(number) for number in range(line, line + _STATEMENT_LINES))
        return self._options_in("".join(lines).partition(";")[0], 0)

    def _in_all(self, alternatives: Sequence[str], depth: int = 0) -> list[str]:
        """The options that every one of several expressions has."""
        if not alternatives:
            return []
        first, *others = (self._options_in(expression, depth) for expression in alternatives)
        return [name for name in first if all(name in other for other in others)]

    def _options_in(self, expression: str, depth: int) -> list[str]:
        options: list[str] = []
        for name in _MACRO_NAME.findall(expression):
            if name.startswith("CONFIG_"):
                options.append(name)
            elif name == "K_HEAP_MEM_POOL_SIZE":
                options += self._heap_options()
            elif depth < _MAX_DEPTH and name not in _NOT_SIZES:
                if name not in self._behind_macro:
                    self._behind_macro[name] = self._in_all(self._bodies(name), depth + 1)
                options += self._behind_macro[name]
        return list(dict.fromkeys(options))

    def _heap_options(self) -> list[str]:
        """The kernel's CMake file raises the heap to the sum of what subsystems ask for."""
        config = self._config
        shares = [name for name in config if name.startswith(_HEAP_SHARE)]
        asked = sum(config_int(config, name) or 0 for name in shares)
        is_raised = (config_int(config, _HEAP) or 0) < asked and _HEAP_AS_SET not in config
        return [_HEAP, *shares] if is_raised else [_HEAP]

    def _bodies(self, macro: str) -> list[str]:
        """Those that can have been compiled, from the nearest file that defines the macro."""
        for path in self._nearby_files(macro):
            if macro in self._read(path) and (found := self._macros.compiled(macro, path)):
                return [definition.body for definition in found]
        return []

    def _nearby_files(self, macro: str) -> Iterator[str]:
        """The file, its own headers, and the Zephyr headers of the macro's subsystem."""
        yield self._path
        area = macro.partition("_")[0]
        subsystem = "bluetooth" if area == "BT" else area.lower()
        for quote, name in _INCLUDE.findall(self._file.text, 0, _INCLUDES_END):
            if quote == '"':
                yield posixpath.normpath(posixpath.join(posixpath.dirname(self._path), name))
            elif self._zephyr and name.startswith(f"zephyr/{subsystem}/"):
                yield f"{self._zephyr}/include/{name}"


class _Expressions(NamedTuple):
    """The text of the dimensions in one definition."""

    position: int
    length: str
    size: str


def _arrays(symbol: str, text: str) -> Iterator[_Expressions]:
    for at in occurrences(symbol, text):
        if bounds := _BOUNDS.match(text, at + len(symbol)):
            before = text[max(0, at - 200) : at]
            statement = before[max(map(before.rfind, ";{}")) + 1 :]
            declared = _DECLARED.search(statement)
            if declared and declared.end() == len(statement) and "extern" not in statement:
                yield _Expressions(at, bounds[1], bounds[2])


def _macro_calls(symbol: str, text: str) -> Iterator[_Expressions]:
    prefixes = (macro.prefix for macro in _DEFINING_MACROS if symbol.startswith(macro.prefix))
    for prefix in dict.fromkeys(prefixes):
        name = symbol.removeprefix(prefix)
        for at in occurrences(name, text):
            call = text.startswith(",", at + len(name)) and _CALL.search(text, max(0, at - 60), at)
            if call and (macro := _defining_macro(call[1], prefix)):
                arguments: dict[int | None, str] = dict(enumerate(arguments_at(text, at)))
                yield _Expressions(
                    at, arguments.get(macro.length, ""), arguments.get(macro.size, "")
                )


def _defining_macro(name: str, prefix: str) -> _DefiningMacro | None:
    fitting = (m for m in _DEFINING_MACROS if m.prefix == prefix and re.fullmatch(m.pattern, name))
    return next(fitting, None)
