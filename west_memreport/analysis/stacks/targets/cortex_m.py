"""Cortex-M: the vector table, the priorities, and what the hardware pushes."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import cached_property

from ....readers.kconfig import config_int
from ....records.stacks import Assumption
from ..code.program import Program, plain_name
from ..code.values import NUMBER
from ..kernel.knowledge import kernel
from ..kernel.tracing import Tracer, constant_of
from .handlers import Handler, Target

_NMI, _FAULTS, _SYS_TICK, _FIRST_IRQ, _MOST_VECTORS = 2, range(3, 8), 15, 16, 512
_BASIC_FRAME, _FPU_FRAME, _SECURE_FRAME, _SECURE_FPU_FRAME = 32, 72, 40, 64
_SWITCH_FRAME, _FPU_SWITCH_FRAME = 72, 208
"""The most that a preempted thread keeps on its stack with CONFIG_USE_SWITCH."""
_SYSTEM_CALL_ENTRY = 24
_PRIORITY_REGISTERS = range(0xE000_E400, 0xE000_E5F0)
_TABLES = ("_vector_table", "__vectors")
_BASELINE = re.compile(rb"\x05[^\0]*\0\x06[\x0b\x0c\x10]\x07M")
"""In Arm's build attributes: a processor's name, then v6-M or v8-M Baseline."""
_BASELINE_PRIORITY_BITS = 2


def vector_tables(program: Program) -> list[range]:
    """Cortex-M's table, which starts with the first stack pointer and the reset handler."""
    if not program.architecture.code_bit:
        return []
    sections = (s.address for s in program.elf.sections if s.allocated and s.has_content and s.size)
    named = next((at for at in map(program.address_of, _TABLES) if at is not None), None)
    for start in (
        *([] if named is None else [named]),
        *sections,
        *(s.address for s in program.objects),
    ):
        reset, top = program.word(start + 4), program.word(start)
        if reset and top and top % 4 == 0 and (reset == program.elf.entry | 1 or start == named):
            irqs = program.address_of("_irq_vector_table")
            if irqs is None:
                return [_vectors_from(program, start, _limit(program, start))]
            first = _vectors_from(
                program, start, min(start + 4 * _FIRST_IRQ, _limit(program, start))
            )
            size = max(symbol.size for symbol in program.symbols["_irq_vector_table"])
            end = (
                irqs + size if size else program.address_of("_vector_end") or _limit(program, irqs)
            )
            return [first, range(irqs, end, 4)]
    return []


def _limit(program: Program, start: int) -> int:
    symbol, section = program.object_at(start), program.section_at(start)
    if section and re.search("vector|isr", section.name):  # The table may be in several parts.
        return section.address + section.size
    return symbol.address + symbol.size if symbol else start + 4 * _MOST_VECTORS


def _vectors_from(program: Program, start: int, limit: int) -> range:
    end = start + 8
    while end < limit and not program.function_at(end) and (word := program.word(end)) is not None:
        if word and program.pointee(word) is None and end >= start + 4 * _FIRST_IRQ:
            break
        end += 4
    return range(start, end, 4)


class CortexM(Target):
    def find_handlers(self) -> None:
        program, tables = self._program, vector_tables(self._program)
        words = [program.word(at) or 0 for table in tables[:1] for at in table]
        for table in tables[1:]:
            words = (words + [0] * _FIRST_IRQ)[:_FIRST_IRQ]
            words += (program.word(at) or 0 for at in table)
        self.priorities |= self._priorities()
        priorities, listed = self.priorities, set[int | None]()
        for number, word in enumerate(words):
            start, irq = program.pointee(word), number - _FIRST_IRQ
            if start is None or number < _NMI:
                continue
            if self._is_fault(number, start):
                self.faults.append(Handler(start))
            elif start not in self.wrappers:
                level = priorities.get(irq) if irq >= 0 else self._system_level(number)
                self._add(level, Handler(start), number)
            elif handler := self._from_table(start, irq):
                listed.add(handler.inner)
                if not self._is_fatal(handler.inner or 0):
                    self._add(priorities.get(irq), handler, number)
            listed.add(start)
        for wrapper in self.wrappers:
            for inner in sorted(self.wrapped - listed | self._connected_later()):
                if not self._is_fatal(inner):
                    self._add(None, Handler(wrapper, inner), ("later", inner))
        self._add_installed(listed)
        if bits := self._priority_bits():
            self.most_levels = (1 << bits) + (("own", _NMI) in self.levels)

    def _add_installed(self, listed: set[int | None]) -> None:
        """The handlers of a table that is set up in RAM."""
        entry = self._program.elf.entry & ~1
        for start in self._pointers.installed():
            if start not in listed and start != entry:
                self._add(None, Handler(start), ("later", start))

    @cached_property
    def _is_zephyr(self) -> bool:
        return any(part.stack in self._program.symbols for part in kernel("boots"))

    def _is_fault(self, number: int, start: int) -> bool:
        """So is a handler that never returns, as the one that vendors put in every spare vector."""
        is_idle_nmi = number == _NMI and self._config.get("CONFIG_RUNTIME_NMI") != "y"
        return (
            number in _FAULTS
            or self._is_fatal(start)
            or (self._is_zephyr and (is_idle_nmi or Handler(start) in self.faults))
            or not self._routines.code.outline(start).returns
        )

    def _system_level(self, number: int) -> Hashable:
        if not self._is_zephyr or number == _NMI:
            return None
        if number == _SYS_TICK:
            return config_int(self._config, "CONFIG_CORTEX_M_SYSTICK_INTERRUPT_PRIORITY") or 0
        return "system", number

    def _priority_bits(self) -> int | None:
        if bits := config_int(self._config, "NUM_IRQ_PRIO_BITS"):
            return bits
        section = self._program.elf.section(".ARM.attributes")
        is_baseline = section and _BASELINE.search(self._program.elf.content(section))
        return _BASELINE_PRIORITY_BITS if is_baseline else None

    def _priorities(self) -> dict[int, Hashable]:
        """By interrupt, for those that are only ever given one."""
        given: dict[int | None, set[Hashable]] = {}
        has_zero_latency = self._config.get("CONFIG_ZERO_LATENCY_IRQS") == "y"
        for part in kernel("prioritises"):
            for use in Tracer(self._routines, self._pointers).uses(part):
                irq, priority, flags = map(constant_of, use.arguments)
                level: Hashable = priority
                if has_zero_latency and flags != 0 and priority is not None:
                    level = None if flags is None else ("zero latency", priority)
                given.setdefault(irq, set()).add(level)
        anywhere = given.pop(None, set())
        if given:
            self._note_other_setters()
        return {irq or 0: found.pop() for irq, found in given.items() if len(found | anywhere) == 1}

    def _note_other_setters(self) -> None:
        """Code that writes the controller's registers itself may undo what IRQ_CONNECT() set."""
        own = self._knowledge.playing("prioritises") + self._knowledge.playing("resets")
        for routine in self._routines:
            addresses = (term for store in routine.stores.values() for term in store.address)
            offsets = (term.offset & 0xFFFFFFFF for term in addresses if term.kind == NUMBER)
            if any(at in _PRIORITY_REGISTERS for at in offsets) and routine not in own:
                name = plain_name(routine.function.name)
                text = f"{name} sets priorities itself, but none that IRQ_CONNECT() has set"
                settle = "- {interrupt: HANDLER, priority: PRIORITY}"
                self.assumptions.append(Assumption("priority", text, settle))

    def exception_frame(self, depth: int) -> int:
        """With the padding that aligns it."""
        has_fpu = self._overheads.has_fpu
        size = -depth % 8 + _BASIC_FRAME + _FPU_FRAME * has_fpu
        if self._config.get("CONFIG_ARM_SECURE_FIRMWARE") == "y":
            size += _SECURE_FRAME + _SECURE_FPU_FRAME * has_fpu
        return size

    def preemption(self, depth: int) -> int:
        if self._config.get("CONFIG_USE_SWITCH") != "y":
            return self.exception_frame(depth)
        saved = _FPU_SWITCH_FRAME if self._overheads.has_fpu else _SWITCH_FRAME
        return max(self.exception_frame(depth), -depth % 8 + saved)

    @property
    def system_call_entry(self) -> int:
        return _SYSTEM_CALL_ENTRY
