"""Lets marks and pointers flow from holder to holder until nothing changes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from ..work import Work
from .blocks import Block, Blocks, Pointer
from .marks import OPEN

MOST_POINTERS = 24
"""What a holder keeps. The objects of any further pointers become open."""
Watcher = Callable[[int, Collection[Pointer]], None]
"""It is told each new mark and pointer once."""


class Holder:
    """A parameter, a result, a loaded word or a cell: all that it can ever hold."""

    __slots__ = (
        "bits",
        "edges",
        "fresh",
        "is_queued",
        "narrow",
        "pointers",
        "room",
        "sent",
        "watchers",
    )

    def __init__(self, room: int = MOST_POINTERS) -> None:
        self.bits = self.sent = 0
        self.pointers: set[Pointer] = set()
        self.fresh: list[Pointer] = []
        self.room, self.is_queued = room, False
        self.narrow: Callable[[int], int] | None = None
        """For a load, what its type makes of the marks that it gets."""
        self.edges: list[Moved] = []
        self.watchers: list[tuple[Watcher, int, int]] = []


class Moved(NamedTuple):
    """A holder's content, with its pointers moved by an offset and any multiple of a stride."""

    holder: Holder
    offset: int = 0
    stride: int = 0


class Operand(NamedTuple):
    """A value: what is constant in it, and what comes from holders."""

    bits: int = 0
    pointers: tuple[Pointer, ...] = ()
    sources: tuple[Moved, ...] = ()

    @property
    def all_bits(self) -> int:
        bits = self.bits
        for source in self.sources:
            bits |= source.holder.bits
        return bits


NOTHING = Operand()


class Flow:
    """`opened` is told each object that becomes open."""

    def __init__(self, blocks: Blocks, work: Work, opened: Callable[[Block], None]) -> None:
        self._blocks, self._work, self._opened = blocks, work, opened
        self._queue: deque[Holder] = deque()
        self._soon: deque[Callable[[], None]] = deque()
        self._later: deque[Callable[[], None]] = deque()

    def soon(self, job: Callable[[], None]) -> None:
        self._soon.append(job)

    def later(self, job: Callable[[], None]) -> None:
        """Loads wait until all else is done: by then it is mostly known which objects are open."""
        self._later.append(job)

    def open(self, block: Block) -> None:
        for one in () if block.is_open else self._blocks.neighbours(block):
            if not one.is_open:
                one.is_open = True
                self._soon.append(lambda one=one: self._opened(one))  # type: ignore[misc]

    def add(self, holder: Holder, bits: int, pointers: Collection[Pointer] = ()) -> None:
        changed = False
        for pointer in pointers:
            if pointer in holder.pointers:
                continue
            if len(holder.pointers) < holder.room:
                holder.pointers.add(pointer)
                holder.fresh.append(pointer)
                changed = True
            else:
                bits |= OPEN
                if not pointer.block.is_open:
                    self.open(pointer.block)
        if holder.narrow and bits & ~holder.bits:
            bits = holder.narrow(bits)
        if bits & ~holder.bits:
            holder.bits |= bits
            changed = True
        if changed and not holder.is_queued:
            holder.is_queued = True
            self._queue.append(holder)

    def stop_following(self, holder: Holder) -> None:
        """From now on, the objects that it points to are open."""
        pointers, holder.pointers, holder.room = holder.pointers, set(), 0
        holder.fresh = []
        self.add(holder, 0, pointers)

    def moved(self, pointers: Collection[Pointer], offset: int, stride: int) -> Collection[Pointer]:
        if not pointers or not (offset or stride):
            return pointers
        move = self._blocks.moved
        return [found for pointer in pointers if (found := move(pointer, offset, stride))]

    def pointers_of(self, operand: Operand) -> tuple[Pointer, ...]:
        moved = (self.moved(s.holder.pointers, s.offset, s.stride) for s in operand.sources)
        return (*operand.pointers, *(pointer for some in moved for pointer in some))

    def connect(self, source: Holder, target: Holder, offset: int = 0, stride: int = 0) -> None:
        source.edges.append(Moved(target, offset, stride))
        if source.bits or source.pointers:
            self.add(target, source.bits, self.moved(tuple(source.pointers), offset, stride))

    def feed(self, operand: Operand, target: Holder) -> None:
        if operand.bits or operand.pointers:
            self.add(target, operand.bits, operand.pointers)
        for holder, offset, stride in operand.sources:
            self.connect(holder, target, offset, stride)

    def watch(self, operand: Operand, watcher: Watcher) -> None:
        if operand.bits or operand.pointers:
            watcher(operand.bits, operand.pointers)
        for holder, offset, stride in operand.sources:
            holder.watchers.append((watcher, offset, stride))
            if holder.bits or holder.pointers:
                watcher(holder.bits, self.moved(tuple(holder.pointers), offset, stride))

    @property
    def is_busy(self) -> bool:
        return bool(self._queue or self._soon or self._later)

    def run(self) -> None:
        while self.is_busy:
            while self._queue or self._soon:
                while self._soon:
                    self._soon.popleft()()
                if self._queue:
                    self._send(self._queue.popleft())
            for _ in range(len(self._later)):
                self._later.popleft()()

    def _send(self, holder: Holder) -> None:
        bits, fresh = holder.bits & ~holder.sent, holder.fresh
        holder.sent, holder.fresh, holder.is_queued = holder.bits, [], False
        steps = (len(holder.edges) + len(holder.watchers)) * (1 + len(fresh))
        self._work.spend(1 + steps, "following pointers")
        for target, offset, stride in tuple(holder.edges):
            if fresh or bits & ~target.bits:
                self.add(target, bits, self.moved(fresh, offset, stride))
        for watcher, offset, stride in tuple(holder.watchers):
            watcher(bits, self.moved(fresh, offset, stride))
