"""What every kind of processor tells about its interrupts."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ....records.stacks import Assumption
from ..code.routines import Routines
from ..kernel.knowledge import Knowledge
from ..kernel.overheads import Overheads
from ..pointers.pointers import Pointers

_TABLE_ENTRY, _TABLE_HANDLER = 8, 4
"""The size of an entry of `_sw_isr_table`, and where its function is. Its argument comes first."""


class Handler(NamedTuple):
    start: int
    inner: int | None = None
    """The function that Zephyr's wrapper calls for this interrupt."""
    argument: int | None = None


class Level(NamedTuple):
    """Handlers of which at most one is running."""

    handlers: list[Handler]
    is_known: bool
    """Otherwise it is one interrupt of unknown priority, which is taken to nest with any other."""


class Target:
    """Each kind of processor fills in the levels, and what it puts on a stack."""

    most_levels: int | None = None
    """How many priorities the hardware has."""
    wrapper_runs_on_threads = False
    """Whether Zephyr's handler starts, and switches threads, on the interrupted stack."""

    def __init__(
        self,
        routines: Routines,
        pointers: Pointers,
        knowledge: Knowledge,
        overheads: Overheads,
        config: Mapping[str, str],
    ) -> None:
        self._routines, self._program, self._pointers = routines, routines.program, pointers
        self._knowledge, self._overheads, self._config = knowledge, overheads, config
        self._stated = knowledge.by_function("priority")
        self.stated = {fact.origin for fact in self._stated.values() if fact.origin}
        self.wrappers = [routine.start for routine in knowledge.playing("wraps")]
        self.system_calls = self._functions_in("_k_syscall_table")
        self.wrapped = {
            target
            for (routine, _), targets in pointers.targets.items()
            if routine.start in self.wrappers
            for target in targets.functions
        } - self.system_calls
        self.priorities: dict[int, Hashable] = {}
        """By interrupt, where they are known."""
        self.faults: list[Handler] = []
        self.levels: dict[Hashable, Level] = {}
        self.assumptions: list[Assumption] = []

    def find_handlers(self) -> None:
        raise NotImplementedError

    def exception_frame(self, depth: int) -> int:
        """What the hardware pushes at an interrupt, when the stack is this deep."""
        return 0

    def preemption(self, depth: int) -> int:
        """What a thread has on its stack while another runs."""
        raise NotImplementedError

    @property
    def system_call_entry(self) -> int:
        """What lies on the privileged stack when a system call's own function starts."""
        raise NotImplementedError

    def _add(self, level: Hashable, handler: Handler, interrupt: Hashable) -> None:
        """Without a level, it may interrupt any other: even itself, for another `interrupt`."""
        if fact := self._stated.get(handler.start if handler.inner is None else handler.inner):
            level = fact.number
        key = ("own", interrupt) if level is None else level
        handlers = self.levels.setdefault(key, Level([], level is not None)).handlers
        handlers += [handler] * (handler not in handlers)

    def _functions_in(self, name: str) -> set[int]:
        symbols = self._program.symbols.get(name, ())
        words = (at for s in symbols for at in range(s.address, s.address + s.size, 4))
        found = (self._program.pointee(self._program.word(at) or 0) for at in words)
        return {function for function in found if function is not None}

    def _from_table(self, wrapper: int, irq: int) -> Handler | None:
        table = self._program.address_of("_sw_isr_table")
        if table is None or irq < 0:
            return None
        entry = table + irq * _TABLE_ENTRY
        inner = self._program.pointee(self._program.word(entry + _TABLE_HANDLER) or 0)
        argument = self._program.word(entry) if self._program.is_constant(entry) else None
        return None if inner is None else Handler(wrapper, inner, argument)

    def _connected_later(self) -> set[int]:
        """The handlers that are put into `_sw_isr_table` at run time."""
        table, bits = self._program.address_of("_sw_isr_table"), 0
        for write in self._pointers.memory.writes:
            if any(cell.block.start == table and not cell.block.owner for cell in write.cells):
                bits |= write.value.all_bits
        return set(self._pointers.marks.functions_in(bits))

    def _is_fatal(self, start: int) -> bool:
        facts = self._knowledge.all("fatal") + self._knowledge.all("never")
        names = (name for fact in facts if not fact.subject for name in fact.functions)
        return any(start in self._program.named(name) for name in names)
