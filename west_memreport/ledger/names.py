"""Names for people: demangled, and with devicetree nodes spelt out."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import cached_property
from importlib import import_module

from ..readers.devicetree import read_ordinals
from ..requirements import install_hint
from .link import Link
from .pieces import Piece

_ORDINAL = re.compile(r"dts_ord_(\d+)")
# Both wrap LLVM's demanglers. pycxxfilt has no release for Python 3.10.
_DEMANGLER = "pycxxfilt" if sys.version_info >= (3, 11) else "pydemumble"
_MANGLED = ("_Z", "_R")
_MAX_MANGLED = 4096  # Nested templates can expand exponentially.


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
        if symbol.startswith(_MANGLED) and len(symbol) < _MAX_MANGLED:
            return self._demangle(symbol)
        if "dts_ord_" in symbol and (ordinal := _ORDINAL.search(symbol)):
            path = self._nodes.get(ordinal[1])
            return f"{symbol} ({path})" if path else symbol
        return symbol

    @cached_property
    def _nodes(self) -> dict[str, str]:
        find = self._link.files.zephyr_file
        return read_ordinals(
            find("include/generated/zephyr/devicetree_generated.h")
            or find("include/generated/devicetree_generated.h")
        )

    @cached_property
    def _demangle(self) -> Callable[[str], str]:
        try:
            library = import_module(_DEMANGLER)
        except ImportError:
            hint = install_hint(_DEMANGLER, portable=True)
            self._link.warn("missing-package", f"C++ and Rust names stay mangled, because {hint}")
            return str

        def demangle(symbol: str) -> str:
            try:
                name: str = library.demangle(symbol) or symbol
            except ValueError:
                return symbol
            # Rust's older mangling ends in a hash that changes with every compiler release.
            return re.sub(r"::h[0-9a-f]{16}$", "", name)

        return demangle
