"""C++ virtual calls: the functions in one slot of the tables of a class and its relatives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from ....readers.debug_info.types import Type
from ..code.program import Program

_THUNK = re.compile(r"_ZThn(\d+)_(\w+)")
_TABLES = ("_ZTV", "_ZTC")


class VirtualTables:
    def __init__(self, program: Program) -> None:
        self._program = program

    def holds(self, address: int) -> bool:
        symbol = self._program.object_at(address)
        return bool(symbol and symbol.name.startswith(_TABLES))

    @cached_property
    def _slots(self) -> dict[int, set[int]]:
        """By offset from where an object's pointer may point, which is after any word that is no
        function: a table has an offset and type information before each run of them."""
        program = self._program
        slots: dict[int, set[int]] = {}
        for table in (symbol for symbol in program.objects if symbol.name.startswith(_TABLES)):
            starts: list[int] = []
            for address in range(table.address + 4, table.address + table.size, 4):
                function = program.pointee(program.word(address) or 0)
                if function is None:
                    starts.append(address + 4)
                if function is not None:
                    for start in starts:
                        slots.setdefault(address - start, set()).add(function or 0)
        return slots

    def targets(self, classes: list[Type], offset: int, stride: int) -> set[int]:
        """`classes` are what the object is known to be."""
        found = (
            f for at, functions in self._slots.items() if stride or at == offset for f in functions
        )
        return {function for function in found if self._may_be_method(function, classes)}

    def named(self, methods: set[int], names: set[str]) -> set[int]:
        """Those of some methods that have one of these names under any of their symbols."""
        parts = [f"{len(name)}{name}E" for name in names]
        symbols = (name for name in self._program.symbols if any(part in name for part in parts))
        return methods.intersection(f for name in symbols for f in self._program.named(name))

    def _may_be_method(self, function: int, classes: list[Type]) -> bool:
        if thunk := _THUNK.fullmatch(self._program.functions[function].name):
            return self._may_be_thunk(int(thunk[1]), f"_Z{thunk[2]}", classes)
        owners = []
        for subprogram in self._program.subprograms(function):
            parameters = subprogram.signature.parameters
            if not parameters or parameters[0].kind != "pointer":
                return True
            owners.append(parameters[0].target.defined)
        # GCC gives methods with the same code one address, and describes only one of them.
        if not owners or not classes or self._aliased.get(function, 0) > 2:
            return True
        return any(
            _derives(owner, known) or _derives(known, owner)
            for owner in owners
            for known in classes
        )

    def _may_be_thunk(self, offset: int, method: str, classes: list[Type]) -> bool:
        """A thunk serves the base class that lies at its offset in the method's class."""
        described = (
            one for start in self._program.named(method) for one in self._program.subprograms(start)
        )
        parameters = next((one.signature.parameters for one in described), None)
        if (
            not parameters
            or not classes
            or self._aliased.get(self._program.named(method)[0], 0) > 2
        ):
            return True
        bases = set(_bases_at(parameters[0].target.defined, offset))
        return not bases or any(known.name in bases for known in classes)

    @cached_property
    def _aliased(self) -> dict[int, int]:
        """How many methods have each address. A destructor's variants count for half."""
        counts: dict[int, int] = {}
        for name, symbols in self._program.symbols.items():
            if name[:2] == "_Z":
                for address in {symbol.address for symbol in symbols}:
                    counts[address] = counts.get(address, 0) + (1 if name[-4:-3] == "D" else 2)
        return counts


def _bases_at(kind: Type, offset: int, depth: int = 0) -> Iterator[str | None]:
    if depth < 32:
        for member in kind.members:
            if member.is_base and 0 <= member.offset <= offset:
                if member.offset == offset:
                    yield member.type.name
                yield from _bases_at(member.type, offset - member.offset, depth + 1)


def _derives(derived: Type, base: Type, depth: int = 0) -> bool:
    if derived.name == base.name or derived.declared_only or depth > 32:
        return True
    return any(_derives(m.type, base, depth + 1) for m in derived.members if m.is_base)
