"""Snapshots of a running target, which is halted only while it is read."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from ..analysis.snapshots.identity import ForeignMemoryError, has_code
from ..analysis.snapshots.marks import NOT_PAINTED, PAINT
from ..analysis.snapshots.memory import TargetMemory
from ..analysis.snapshots.notices import PAINT_NOTE
from ..analysis.snapshots.painting import free_spans, stack_pointer_register
from ..base.errors import MemreportError
from ..base.messages import log
from ..pipeline.snapshots import Snapshots
from ..records.notice import Notice
from ..records.profile import Profile
from .debug_target import DebugTarget

_TRIES_IF_TORN, _TRIES_TO_PAINT, _MOMENT = 3, 30, 0.02
_JUST_PAINTED = "it has just been painted; take a snapshot after the firmware has worked"


class Sampling:
    """Checks the target's code first, and lets it run while the ELF is analysed."""

    def __init__(self, target: DebugTarget, snapshots: Snapshots) -> None:
        self._target, self._snapshots = target, snapshots
        self._source = f"the target of {target.name}"
        self._has_torn_part = False
        spans = (range(p.address, p.address + len(p.content)) for p in snapshots.code)
        with snapshots.refusing(self._source), target.halted():
            snapshots.is_proved = has_code(self._memory(spans), snapshots.code)
        if not snapshots.is_proved:
            text = "the target's code cannot be read, so it is not proved to be this firmware"
            snapshots.notices.append(Notice("snapshot-unproved", text))
        self._inventory, self._sampler = snapshots.inventory, snapshots.sampler

    def _memory(self, spans: Iterable[range]) -> TargetMemory:
        lack = "it lies outside the firmware's RAM"
        return TargetMemory(spans, self._target.read, self._snapshots.order, lack)

    def first_sample(self) -> Profile:
        with self._snapshots.refusing(self._source):
            return self.sample(thorough=True)

    def sample(self, *, thorough: bool) -> Profile:
        """What is inconsistent at one moment after another is damaged, and is not tried again."""
        seen_in_use = self._snapshots.stacks_seen_in_use
        tries = 1 if self._has_torn_part else _TRIES_IF_TORN
        for _ in range(tries):
            with self._target.halted():
                memory = self._memory(self._inventory.ram)
                self._snapshots.identity.agreeing_pointers(memory, thorough=thorough)
                self._snapshots.identity.require_start(memory)
                profile, is_torn = self._sampler.sample(memory, seen_in_use=seen_in_use)
            if not is_torn or self._target.wait(_MOMENT):
                break
        self._has_torn_part = is_torn
        return profile

    def paint(self) -> Profile:
        """A sample from just before, with no marks for the stacks that were then painted."""
        profile, snapshots = self.first_sample(), self._snapshots
        if self._inventory.is_on("INIT_STACKS"):
            log.info("Nothing was painted: with CONFIG_INIT_STACKS the kernel does that itself.")
            return profile
        register = stack_pointer_register(self._inventory)
        if not snapshots.is_proved:
            raise MemreportError("--paint writes only to a target whose code is proved to match")
        for _ in range(_TRIES_TO_PAINT):
            with self._target.halted():
                spans = self._paint_now(register)
            if spans is not None or self._target.wait(_MOMENT):
                break
        if spans is None:
            raise MemreportError(
                "nothing was painted: the target was not halted in a thread, but in an interrupt "
                "handler, a system call or its start, where live data cannot be told from free"
            )
        log.info("Painted %s B of %d stacks.", f"{sum(map(len, spans.values())):,}", len(spans))
        usage = []
        for one in profile.usage:
            if one.kind == "stack" and one.name in spans and not one.overflowed:
                one = replace(
                    one, used=None, measured_only=None, painted=False, unknown=_JUST_PAINTED
                )
            elif one.unknown == NOT_PAINTED:
                one = replace(one, unknown="it was not safe to paint, as during a system call")
            usage.append(one)
        return replace(profile, usage=tuple(usage), notes=(PAINT_NOTE,))

    def _paint_now(self, register: int) -> dict[str, range] | None:
        inventory, memory = self._inventory, self._memory(self._inventory.ram)
        with self._snapshots.refusing(self._source):
            self._snapshots.identity.agreeing_pointers(memory, thorough=False)
        if not (content := self._target.register(register, inventory.pointer_size)):
            raise MemreportError(f"nothing was painted: {self._target.name} gives no registers")
        pointer, areas = int.from_bytes(content, inventory.order), self._sampler.areas(memory)
        spans = free_spans(areas, pointer, inventory, memory, anew=not self._snapshots.was_painted)
        for span in (spans or {}).values():
            self._target.write(span.start, PAINT * len(span))
        return spans

    def watch(self, seconds: float, interval: float, show: Callable[[], None]) -> None:
        """Adds samples until the time is up or the target stays halted."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            show()
            is_halted = self._target.wait(min(interval, left))
            try:
                self._snapshots.add(self.sample(thorough=False))
            except ForeignMemoryError as error:  # It may be starting again.
                self._snapshots.notices.append(
                    Notice("snapshot-skipped", f"a sample was left out: {error}")
                )
            if is_halted:
                text = "the watch ended early, because the target is halted"
                self._snapshots.notices.append(Notice("snapshot-halted", text))
                return
