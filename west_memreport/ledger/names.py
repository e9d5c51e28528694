"""Names for people: demangled, and with devicetree nodes spelt out."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import cached_property

from ..base.requirements import install_hint
from ..readers.devicetree import read_ordinals
from .demangle import LIBRARIES, MANGLED, legacy_rust_name, load_demangler
from .link import Link
from .pieces import Piece

_ORDINAL = re.compile(r"dts_ord_(\d+)")
MAX_NAME = 1024
"""A symbol's name is cut to this many characters. `Item.symbol` stays whole."""


class Names:
    def __init__(self, link: Link) -> None:
        self._link = link

    def of(self, piece: Piece) -> str:
        if piece.symbol:
            return self.symbol(piece.symbol)
        if piece.of:
            word = "at" if piece.kind == "reserved" else "of"
            return f"({piece.what} {word} {self.symbol(piece.of)})"
        return f"({piece.what})"

    def symbol(self, symbol: str) -> str:
        if ("17h" in symbol or "::h" in symbol) and (rust := legacy_rust_name(symbol)):
            return _capped(rust)
        if symbol.startswith(MANGLED):
            return _capped(self._demangle(symbol))
        if "dts_ord_" in symbol and (ordinal := _ORDINAL.search(symbol)):
            path = self._nodes.get(ordinal[1])
            return f"{symbol} ({path})" if path else symbol
        return _capped(symbol)  # A map can hold names that the linker demangled.

    @cached_property
    def _nodes(self) -> dict[str, str]:
        return read_ordinals(self._link.files.devicetree_header)

    @cached_property
    def _demangle(self) -> Callable[[str], str]:
        if demangle := load_demangler():
            return demangle
        # pycxxfilt has no release for Python 3.10.
        hint = install_hint(LIBRARIES[sys.version_info < (3, 11)], portable=True)
        self._link.warn("missing-package", f"C++ and Rust names stay mangled, because {hint}")
        return str


def _capped(name: str) -> str:
    return name if len(name) <= MAX_NAME else name[: MAX_NAME - 3] + "..."
