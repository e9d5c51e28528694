"""C++ and Rust symbols as their authors wrote them, at a bounded cost."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from ..base.patterns import lazy_pattern

LIBRARIES = ("pycxxfilt", "pydemumble")
"""Both wrap LLVM's demanglers, and either will do."""
MANGLED = ("_Z", "_R")
_MAX_MANGLED = 4096
_MAX_EXPANDED = 1 << 20
# An identifier's length, a back-reference, or what opens a list that `E` closes. The unnamed
# choices pass over digits and letters that mean something else.
_CXX_TOKEN = lazy_pattern(
    r"L[a-z]n?\d+E|A\d+_|[CD]\d|T[A-Z]|(?P<length>\d+)|(?P<back>S[0-9A-Z]*_|T\d*_)"
    r"|(?P<opens>[FIJNX]|D[tT]|Ul)|."
)
_RUST_TOKEN = lazy_pattern(
    r"Cs[0-9a-zA-Z]*_|(?P<length>\d+)_?|(?P<back>B[0-9a-zA-Z]*_)|(?P<opens>[FIT])|."
)
# Rust's legacy mangling is a C++ name that ends in a hash, which changes with every compiler
# release. LLVM may add a suffix. A linker that took it for C++ has joined its parts with `::`.
_LEGACY = lazy_pattern(r"_ZN(\d[\w$.]*)17h[0-9a-f]{16}E(?:\.[\w.$]+)?", re.A)
_HALF_DEMANGLED = lazy_pattern(r"(.+)::h[0-9a-f]{16}(?: ?\(?\.[\w.$]+\)?)?", re.A)
_LENGTH = lazy_pattern(r"\d{1,4}")
_ESCAPE = lazy_pattern(r"(?:^|(?<=::))_(?=\$)|\.\.|\$(?:u([0-9a-f]{2,5})|[A-Z]{1,2})\$")
_ESCAPED = {
    "_": "", "..": "::", "$SP$": "@", "$BP$": "*", "$RF$": "&", "$C$": ",",
    "$LT$": "<", "$GT$": ">", "$LP$": "(", "$RP$": ")",
}  # fmt: skip


def legacy_rust_name(symbol: str) -> str | None:
    """None for any other symbol. The libraries leave such a name's punctuation escaped."""
    if mangled := _LEGACY.fullmatch(symbol):
        text, position, parts = mangled[1], 0, []
        while length := _LENGTH.match(text, position):
            position = length.end() + int(length[0])
            parts.append(text[length.end() : position])
        if position != len(text):
            return None
        path = "::".join(parts)
    elif joined := _HALF_DEMANGLED.fullmatch(symbol):
        path = joined[1]
    else:
        return None
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else _ESCAPED.get(m[0], m[0]), path)


def load_demangler() -> Callable[[str], str] | None:
    """A function that gives a symbol's name, or the symbol itself. None without a library."""
    for name in LIBRARIES:
        with suppress(ImportError):
            library = import_module(name)
            break
    else:
        return None

    def demangle(symbol: str) -> str:
        if len(symbol) >= _MAX_MANGLED or _expanded_length(symbol) > _MAX_EXPANDED:
            return symbol
        try:
            return str(library.demangle(symbol) or symbol)
        except ValueError:
            return symbol

    return demangle


def _expanded_length(symbol: str) -> int:
    """Roughly the symbol's length with its back-references written out.

    Each level of nested templates can double a name, so that 300 characters stand for gigabytes,
    and the libraries cannot be stopped. A reference names something that ended before its first
    use, so it is taken to be as long as the longest list of arguments that had ended by then.
    """
    if symbol.count("_") < 8:
        return len(symbol)
    tokens = _RUST_TOKEN if symbol.startswith("_R") else _CXX_TOKEN
    position, total, longest = 2, 0, 16
    starts: list[int] = []
    lengths: dict[str, int] = {}
    while token := tokens.match(symbol, position):
        end = token.end() + int(token["length"] or 0)
        total += lengths.setdefault(token[0], longest) if token["back"] else end - position
        position = end
        if token["opens"]:
            starts.append(total)
        elif token[0] == "E":
            longest = max(longest, total - (starts.pop() if starts else 0))
    return total
