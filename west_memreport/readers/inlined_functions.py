"""The functions that an ELF's debug information names, and which of them are inlined where."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from .debug_info.lists import ranges_of
from .debug_info.units import (
    BLOCK,
    DAMAGE,
    LINKAGE_NAME,
    MODULE,
    NAME,
    NAMESPACE,
    ORIGIN,
    SPECIFICATION,
    SUBPROGRAM,
    DebugInfo,
    Unit,
    Values,
)
from .elf import STT_FUNC, Elf

_INLINED_SUBROUTINE, _CLASS, _STRUCTURE, _UNION = 0x1D, 0x02, 0x13, 0x17
_LANGUAGE, _C_LANGUAGES = 0x13, (0x01, 0x02, 0x0C, 0x1D, 0x2C)
_CODE = frozenset((SUBPROGRAM, _INLINED_SUBROUTINE))
_NAMED_SCOPES = frozenset((NAMESPACE, _CLASS, _STRUCTURE, _UNION))
_LONGEST_CHAIN = 8


class InlinedCopy(NamedTuple):
    symbol: str
    """What the function would be linked as, or else its name with its namespaces and classes."""
    caller: int
    """The address of the linked function that holds the copy."""


class DescribedFunctions(NamedTuple):
    symbols: set[str]
    """Of every function that the sources define or call, linked or not."""
    inlined: list[InlinedCopy]


def read_functions(elf: Elf) -> DescribedFunctions | None:
    """None without whole debug information for the application."""
    debug = DebugInfo(elf)
    try:
        return _Reader(elf, debug).read() if debug.units and not debug.damaged else None
    except DAMAGE:
        return None


class _Reader:
    def __init__(self, elf: Elf, debug: DebugInfo) -> None:
        self._debug = debug
        self._linked: dict[int, set[str]] = {}
        for symbol in elf.named_symbols:
            if symbol.type == STT_FUNC:
                self._linked.setdefault(symbol.address, set()).add(symbol.name.partition(".")[0])
        self._symbol_at = cache(self._find_symbol)
        self._scopes_in = cache(_enclosing_scopes)

    def read(self) -> DescribedFunctions | None:
        symbols, copies, described = set(), set(), set()
        for unit in self._debug.units:
            caller = None
            entries = unit.walk(unit.first_child, _CODE, _CODE | {BLOCK, NAMESPACE, MODULE})
            for _, position, row in entries:
                if row.tag == SUBPROGRAM:
                    symbols.add(symbol := self._symbol_at(position))
                    values = unit.entry(position)[1]
                    # A declaration within a function says nothing of the copies that follow it.
                    if ranges_of(unit, values):
                        described.add(caller := self._address(unit, values, symbol))
                elif caller is not None:
                    copies.add(InlinedCopy(self._symbol_at(position), caller))
        # The libraries can have debug information where the application has none.
        if any("main" in names and at not in described for at, names in self._linked.items()):
            return None
        return DescribedFunctions(symbols, sorted(copies))

    def _address(self, unit: Unit, values: Values, symbol: str) -> int | None:
        """The linker leaves the functions that it discards at address 0, where flash can start."""
        starts = (low & self._debug.code_mask for low, _ in ranges_of(unit, values))
        start = next((address for address in starts if address in self._linked), None)
        return None if start == 0 and symbol not in self._linked[0] else start

    def _find_symbol(self, position: int) -> str:
        for _ in range(_LONGEST_CHAIN):
            unit = self._debug.unit_of(position)
            values = unit.entry(position)[1]
            if symbol := unit.string(values, LINKAGE_NAME):
                return symbol
            if not (link := values.get(ORIGIN) or values.get(SPECIFICATION)):
                break
            position = unit.reference(link)
        is_c = unit.top.get(_LANGUAGE, (0, 0))[1] in _C_LANGUAGES
        scopes = "" if is_c else self._scopes_in(unit).get(position, "")
        return scopes + (unit.string(values, NAME) or "")


def _enclosing_scopes(unit: Unit) -> dict[int, str]:
    """`dsp::Filter::` for each function of a unit, by its position."""
    found, prefixes = {}, [""]
    for depth, position, row in unit.walk(
        unit.first_child, _NAMED_SCOPES | {SUBPROGRAM}, _NAMED_SCOPES
    ):
        del prefixes[depth + 1 :]
        if row.tag == SUBPROGRAM:
            found[position] = prefixes[-1]
        else:
            name = unit.string(unit.entry(position)[1], NAME)
            prefixes.append(prefixes[-1] + (f"{name}::" if name else ""))
    return found
