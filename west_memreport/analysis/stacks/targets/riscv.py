"""RISC-V: handlers run with interrupts off, unless the controller nests them."""

from __future__ import annotations

from ....readers.machine_code.operations import RETURN
from .handlers import Handler, Target

_NESTING_OPTIONS = (
    "CONFIG_RISCV_HAS_CLIC",
    "CONFIG_CLIC",
    "CONFIG_RISCV_SOC_HAS_CUSTOM_IRQ_HANDLING",
)


class RiscV(Target):
    wrapper_runs_on_threads = True

    def find_handlers(self) -> None:
        nests = any(self._config.get(option) == "y" for option in _NESTING_OPTIONS)
        level, resumers = None if nests else 0, self._knowledge.playing("resumes")
        for wrapper in self.wrappers:
            table = self._program.symbols.get("_sw_isr_table", ())
            entries = range(max((symbol.size for symbol in table), default=0) // 8)
            listed = {irq: one for irq in entries if (one := self._from_table(wrapper, irq))}
            others = self.wrapped - {handler.inner for handler in listed.values()}
            later = {("later", f): Handler(wrapper, f) for f in others | self._connected_later()}
            for interrupt, handler in (*listed.items(), *sorted(later.items())):
                if not self._is_fatal(handler.inner or 0):
                    self._add(level, handler, interrupt)
        for routine in self._routines:
            if (
                routine.start == routine.function.start
                and routine.start not in self.wrappers
                and routine not in resumers
                and (routine.subprograms or not self.wrappers)
                and any(one.flow == RETURN for one in self._program.code(routine.function))
            ):
                self._add(level, Handler(routine.start), routine.start)

    def preemption(self, depth: int) -> int:
        return self._overheads.saved_registers

    @property
    def system_call_entry(self) -> int:
        return self._overheads.saved_registers + self._program.architecture.alignment
