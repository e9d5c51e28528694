"""Which option, or which line, sets a stack's size."""

from __future__ import annotations

from collections.abc import Callable

from ...ledger.paths import normalise
from ...readers.elf import Symbol
from ...readers.kconfig import config_int
from ..options.definitions import VariableDefinitions
from ..options.sizing import Reservation, option_for
from ..options.source_tree import read_source
from .advice import Sizing
from .kernel.memories import StackMemory
from .naming import Naming


class Sizings:
    """`has_prompt` tells whether an option can be set."""

    def __init__(self, naming: Naming, has_prompt: Callable[[str], bool]) -> None:
        self._naming, self._bounds, self._has_prompt = naming, naming.bounds, has_prompt

    def of(self, name: str, memory: StackMemory, is_to_be_set: bool) -> Sizing:
        """Kconfig's files are read only for a size that `is_to_be_set`."""
        option = declaration = None
        if memory is self._bounds.privileged:
            option = "CONFIG_PRIVILEGED_STACK_SIZE"
        elif memory.symbol and memory.size:
            static = self._bounds.program.static_at(memory.symbol.address)
            variable = static.variable if static else None
            place = self._bounds.routines.sources.declaration(variable) if variable else None
            declaration = self._naming.line(place)
            option = self._option(name, memory.symbol, memory.size, place)
        value = config_int(self._bounds.config, option) if option else None
        return Sizing(
            option, value, not option or not is_to_be_set or self._has_prompt(option), declaration
        )

    def _option(
        self, name: str, symbol: Symbol, size: int, place: tuple[str, str, int] | None
    ) -> str | None:
        """`place` is that of the declaration: the compile directory, the file and the line."""
        config, source, options = self._bounds.config, None, []
        static = self._bounds.program.static_at(symbol.address)
        if static and static.variable:
            folder, file = static.variable.declaration[0].path
            source = self._naming.file(file, folder)
        if place and config:
            folder, file, line = place
            options = VariableDefinitions(normalise(file, folder), config, read_source).at_line(
                line
            )
        overhead = self._bounds.overheads.reserved
        return option_for(
            Reservation("stack", name, symbol, size, source, options, overhead), config
        )
