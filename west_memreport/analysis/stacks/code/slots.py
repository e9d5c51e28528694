"""The slots of a function's frame: what they hold, and which of them other code can reach."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from ....readers.debug_info.frames import FrameRules
from ....readers.debug_info.scopes import Subprogram
from ....readers.debug_info.types import Type
from ....readers.debug_info.units import FIXED_LOCATION
from ....readers.machine_code.operations import Architecture
from . import values
from .values import EMPTY, LINK, PARAMETER, STACK, Term, Value

Slots = dict[int, Value]
"""By offset from the stack pointer on entry. States share one, so it is replaced, never changed."""


_STACKED_WORDS = 32


class Extent(NamedTuple):
    """The object in a frame that a pointer points into."""

    low: int
    high: int
    is_variable: bool


def key_of(address: Term) -> int:
    """A slot's offset. Those below a dynamic amount, or on another stack, are kept apart."""
    return address.offset - (address.root << 24)


def merged_slots(old: Slots, new: Slots, looping: bool) -> Slots:
    """`old` itself if it holds all that `new` does."""
    if old is new:
        return old
    grown = {}
    for offset, value in new.items():
        kept = old.get(offset, EMPTY)
        if value is not kept and not value <= kept:
            both = values.merged(kept, value, looping) if kept else value
            if both is not kept:
                grown[offset] = both
    return old | grown if grown else old


class FrameSlots:
    """`revisit` is told each block that has read a slot which turns out to be exposed."""

    def __init__(
        self,
        architecture: Architecture,
        subprograms: list[Subprogram],
        rules: FrameRules | None,
        revisit: Callable[[int], None],
    ) -> None:
        self._architecture, self._rules, self._revisit = architecture, rules, revisit
        self._subprogram = subprograms[0] if len(subprograms) == 1 else None
        self.size = 0
        """The most that the function takes of the stack, without any dynamic amount."""
        self.stored: Slots = {}
        """All that is ever stored in each slot."""
        self.readers: dict[int, set[int]] = {}
        """The blocks that load each slot."""
        self.ends: set[int] = set()
        """Where the stack has ended during a call. No object lies across such a place."""
        self.exposed: dict[int, Extent] = {}
        """By the offset of each pointer into the frame that has been let out."""

    def read(self, slots: Slots, offset: int) -> Value:
        """Above the frame lie the arguments that did not fit in registers."""
        stored = slots.get(offset, EMPTY)
        if offset < 0:
            return stored
        return stored | {Term(PARAMETER, len(self._architecture.arguments) + offset // 4)}

    def write(self, offset: int, value: Value) -> None:
        self.stored[offset] = self.stored.get(offset, EMPTY) | value
        if self.exposed and self.is_exposed(offset):
            self.expose(value)

    def expose(self, pointers: Iterable[Term]) -> None:
        for kind, root, offset, stride in pointers:
            is_inside = not stride or offset >= -self.size
            if kind == STACK and not root and offset not in self.exposed and is_inside:
                self._expose(offset, self._extent(offset))

    def expose_words(self, addresses: Iterable[Term]) -> None:
        """If an index seems to start below the frame, much was folded into it, and the array may
        be anywhere."""
        for term in addresses:
            if term.kind == STACK and term.stride and not term.root and term.offset < -self.size:
                self.expose_all()
            self.expose((term,))
            # With `i - 1` folded into the offset, it starts at the end of the object before.
            extent = self.exposed.get(term.offset) if term.kind == STACK and term.stride else None
            if extent and not term.root and extent.high <= term.offset + max(4, term.stride) <= 0:
                self.expose((term._replace(offset=term.offset + max(4, term.stride)),))

    def expose_all(self) -> None:
        if self.exposed.get(-self.size) != (whole := Extent(-self.size, 0, False)):
            self._expose(-self.size, whole)

    def _expose(self, offset: int, extent: Extent) -> None:
        low, high, _ = self.exposed[offset] = extent
        for at in (at for at in self.readers if low - 4 < at < high):
            for block in self.readers[at]:
                self._revisit(block)
        for held in [held for at, held in self.stored.items() if low - 4 < at < high]:
            self.expose(held)

    def is_exposed(self, offset: int) -> bool:
        """Whether other code may have a pointer to the word at an offset."""
        return any(low - 4 < offset < high for low, high, _ in self.exposed.values())

    def _extent(self, offset: int) -> Extent:
        """Outside the variables that the debug information lists, an object reaches up to the
        next thing that is known. Compilers keep spilled registers below such objects."""
        spans = [(at, at + kind.size) for at, kind in self.variables]
        if around := [span for span in spans if span[0] <= offset < span[1]]:
            return Extent(min(low for low, _ in around), max(high for _, high in around), True)
        # A copy of the return address may be a variable. The highest one is the saved register.
        links = [at for at, held in self.stored.items() if any(t.kind == LINK for t in held)]
        known = (*(low for low, _ in spans), *self.ends, max(links, default=0))
        ends = (end for end in known if offset < end < 0)
        reaches_arguments = offset >= -4 * len(self._architecture.arguments) * self.keeps_arguments
        return Extent(offset, min(ends, default=4 * _STACKED_WORDS * reaches_arguments), False)

    def include_unread(self) -> None:
        """A pointer may be to the middle of an object that the debug information does not list.
        What is written just below it, and never read back, is for other code to read."""
        for offset, extent in list(self.exposed.items()):
            low = extent.low & ~3
            unread = (at for at in self.stored if at < low and at not in self.readers)
            floor = max((at for at in self.readers if at < low), default=-self.size - 4)
            start = min((at for at in unread if at > floor), default=low)
            if start < low and not self._subprogram:
                self._expose(offset, extent._replace(low=start))

    @cached_property
    def variables(self) -> list[tuple[int, Type]]:
        """The offset and type of each variable in the frame. Some may share their bytes."""
        found = []
        if self._subprogram:
            for variable in self._subprogram.variables(FIXED_LOCATION):
                if place := variable.place_in_frame:
                    base = self.base if place[0] is None else self._held_in(place[0])
                    found += [] if base is None else [(base + place[1], variable.type)]
        return list(dict.fromkeys(found))

    @cached_property
    def keeps_arguments(self) -> bool:
        """Whether it may push its arguments to have them in memory. Otherwise GCC pushes them
        only because that is the shortest way to make room."""
        if not self._subprogram:
            return True
        _, parameters, variadic = self._subprogram.signature
        return variadic or any(kind.kind == "struct" for kind in parameters or ())

    @cached_property
    def base(self) -> int | None:
        """What the debug information's offsets are from."""
        if not self._subprogram:
            return None
        register = self._subprogram.frame_register
        return 0 if register is None else self._held_in(register)

    def _held_in(self, register: int) -> int | None:
        """Where the stack or frame pointer points once the frame is set up."""
        if register == self._architecture.stack:
            return -self.size
        rows = self._rules.rows if self._rules else []
        return min((-size for _, at, size in rows if at == register), default=None)
