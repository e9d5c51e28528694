"""Which option, or which line, sets a stack's size."""

from __future__ import annotations

from collections.abc import Callable

from ...readers.elf import Symbol
from ...readers.kconfig import config_int
from ..profiles.sizing import option_for
from .advice import Sizing
from .kernel.memories import Memory
from .naming import Naming

_ROUNDING = 64


class Sizings:
    """`has_prompt` tells whether an option can be set."""

    def __init__(self, naming: Naming, has_prompt: Callable[[str], bool]) -> None:
        self._naming, self._bounds, self._has_prompt = naming, naming.bounds, has_prompt

    def of(self, name: str, memory: Memory, is_to_be_set: bool) -> Sizing:
        """Kconfig's files are read only for a size that `is_to_be_set`."""
        option = declaration = None
        if memory is self._bounds.privileged:
            option = "CONFIG_PRIVILEGED_STACK_SIZE"
        elif memory.symbol and memory.size:
            static = self._bounds.program.static_at(memory.symbol.address)
            variable = static.variable if static else None
            place = self._bounds.routines.sources.declaration(variable) if variable else None
            declaration = self._naming.line(place)
            option = self._option(name, memory.symbol, memory.size)
        value = config_int(self._bounds.config, option) if option else None
        return Sizing(
            option, value, not option or not is_to_be_set or self._has_prompt(option), declaration
        )

    def _option(self, name: str, symbol: Symbol, size: int) -> str | None:
        """The one that the declaration names, else one whose name fits. Its value must agree."""
        bounds, config = self._bounds, self._bounds.config
        static, source = bounds.program.static_at(symbol.address), None
        reserved = bounds.overheads.reserved
        if static and static.variable and config:
            named = bounds.routines.sources.options_in(static.variable)
            sizes = {option: config_int(config, option) or 0 for option in named}
            room = 2 * reserved + _ROUNDING
            fitting = [o for o, value in sizes.items() if value and 0 <= size - value < room]
            if len(fitting) == 1:
                return fitting[0]
            folder, file = static.variable.declaration[0].path
            source = self._naming.file(file, folder)
        declared = (size - reserved, size)
        found = (option_for("stack", name, symbol, one, config, source) for one in declared)
        return next(filter(None, found), None)
