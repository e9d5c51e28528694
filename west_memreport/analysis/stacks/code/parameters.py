"""Which word of a function's arguments each of its parameters is."""

from __future__ import annotations

from ....readers.debug_info.scopes import Subprogram, Variable
from ....readers.debug_info.types import Type
from .program import Program
from .routine import Routine


class Parameters:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._words: dict[int, dict[int, Variable]] = {}
        self._types: dict[int, dict[int, Type]] = {}

    def types(self, routine: Routine) -> dict[int, Type]:
        """The type of each word that is known to be of a parameter."""
        if routine.start not in self._types:
            words = self.words(routine).items()
            self._types[routine.start] = {index: variable.type for index, variable in words}
        return self._types[routine.start]

    def words(self, routine: Routine) -> dict[int, Variable]:
        if routine.start not in self._words:
            found: dict[int, Variable] = {}
            # Functions that the linker folded into one may disagree about their types.
            if len(routine.subprograms) == 1:
                for subprogram in routine.subprograms:
                    found = (
                        self._by_convention(subprogram)
                        if self.is_as_declared(routine)
                        else self._by_entry(subprogram)
                    )
            self._words[routine.start] = found
        return self._words[routine.start]

    @staticmethod
    def is_as_declared(routine: Routine) -> bool:
        """False for an optimiser's copy, which may have lost or reordered its parameters."""
        suffixes = routine.function.name.split(".")[1:]
        copied = any(not part.isdigit() and part not in ("lto_priv", "llvm") for part in suffixes)
        return not copied and all(one.follows_abi for one in routine.subprograms)

    def _by_convention(self, subprogram: Subprogram) -> dict[int, Variable]:
        """As far as the convention is plain. What comes after is found by where it is."""
        arm = bool(self._program.architecture.code_bit)
        result = subprogram.result
        found: dict[int, Variable] = {}
        index = 0
        if result.kind == "struct":
            return self._by_entry(subprogram)
        for parameter in subprogram.parameters:
            kind = parameter.type
            if kind.is_float or (kind.kind == "struct" and not _is_whole_number(kind)):
                return self._by_entry(subprogram) | found
            if kind.size > 4 and (arm or index >= 8):
                index += index % 2
            for _ in range(0, kind.size, 4):
                found[index], index = parameter, index + 1
        return found

    def _by_entry(self, subprogram: Subprogram) -> dict[int, Variable]:
        registers, found = self._program.architecture.arguments, {}
        for parameter in subprogram.parameters:
            if parameter.type.size <= 4:
                for at in parameter.locations:
                    if not at.low <= subprogram.start < at.high:
                        continue
                    if at.kind == "register" and at.register in registers and not at.offset:
                        found[registers.index(at.register)] = parameter
                    elif (
                        at.kind == "frame" and at.offset >= 0 and subprogram.frame_register is None
                    ):
                        found[len(registers) + at.offset // 4] = parameter
        return found


def _is_whole_number(kind: Type) -> bool:
    """A struct that only wraps one, as `k_timeout_t` does, and is passed as it would be."""
    members = kind.members
    return len(members) == 1 and members[0].type.kind == "number" and not members[0].type.is_float
