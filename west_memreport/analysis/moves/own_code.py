"""What the text of the user's code says about memory, which no relocation shows."""

from __future__ import annotations

import re
from functools import cached_property

from ...readers.c_source.text import CFile
from ...records.report import Image
from ..levers.usage import headers_under
from ..options.source_tree import SourceTree
from .banks import Bank

_NOT_OWN = re.compile(
    r"zephyr/(?!boards/|samples/|tests/)|build/zephyr/|toolchain/|(.*/)?modules/hal/"
)
_ADDRESS = re.compile(r"\b0[xX]([0-9a-fA-F]{8})[uUlL]*\b")
_BIT_BAND = re.compile(r"(?i:bit_?band)|\bSRAM\d?_BB\w*|\b0[xX]22000000")
_THUMB_BIT = re.compile(
    r"\)\s*\(+\s*(uintptr_t|uint32_t|unsigned[\w ]*)\s*\)[^;,]{1,60}[|+]\s*(0x0*)?1[uUlL]*\s*\)"
)
"""An address that is made odd and cast again, as one has to be for a call."""
_NAMES_OF_COUPLED = r"\bzephyr_(ccm|dtcm)\b|\b__(ccm|dtcm)_\w*end\b|\b\w*(CCM|DTCM)\w*_BASE\b"


class OwnCode:
    def __init__(self, image: Image, tree: SourceTree) -> None:
        self._image, self._tree = image, tree

    @cached_property
    def headers(self) -> dict[str, str]:
        """The application's, without their comments and strings."""
        tree = self._tree
        return {
            header: CFile(tree.read(header)).code
            for header in tree.headers or headers_under(tree.application)
            if header.startswith(f"{tree.application}/") and "/include/generated/" not in header
        }

    @cached_property
    def _files(self) -> dict[str, str]:
        tree, linked = self._tree, {item.source for item in self._image.items}
        own = (name for name in tree.paths if name in linked and not _NOT_OWN.match(name))
        return {name: CFile(tree.read(tree.paths[name])).code for name in own} | self.headers

    @cached_property
    def bit_bander(self) -> str | None:
        """A file that may reach variables through the alias which only the main RAM has."""
        return next((name for name, code in self._files.items() if _BIT_BAND.search(code)), None)

    @cached_property
    def runner(self) -> str | None:
        """A file that may run code which it has put in a variable."""
        return next((name for name, code in self._files.items() if _THUMB_BIT.search(code)), None)

    def user_of(self, bank: Bank) -> str | None:
        """A file that may use the bank by its address, as for a heap or a frame buffer."""
        names = [rf"NODELABEL\s*\(\s*{re.escape(label)}\s*\)" for label in bank.labels]
        names.append(rf"\b{re.escape(bank.name)}_BASE\b")
        names += [_NAMES_OF_COUPLED] * (bank.kind == "coupled")
        named = re.compile("|".join(names))
        for name, code in self._files.items():
            addresses = (int(digits, 16) for digits in _ADDRESS.findall(code))
            if named.search(code) or any(address in bank.span for address in addresses):
                return name
        return None
