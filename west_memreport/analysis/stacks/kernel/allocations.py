"""How large the system heap has to be, where the code alone tells.

That is so if every allocation has a constant size, and is either made a known number of times
between two resets, or freed before its function returns or makes it again.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ....base.sizes import round_up
from ....records.stacks import HeapNeed
from ..code import values
from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..pointers.pointers import Pointers
from .knowledge import Knowledge, kernel
from .memories import StackMemory
from .tracing import Tracer, Use

_PER_BLOCK, _PER_HEAP = 32, 160
"""More than any Zephyr adds: headers, rounding and canaries, and the lists of free blocks."""
_STEP = 64


class _UnknownError(Exception):
    """Its text is the cause."""


class _Site(NamedTuple):
    """A call of an allocator."""

    function: str
    size: int
    blocks: int
    """How many of its blocks can exist at once."""
    repeats: bool


class Allocations:
    """`uncounted` are the interrupts' handlers, and the entries of threads with no known stack."""

    def __init__(
        self,
        routines: Routines,
        pointers: Pointers,
        knowledge: Knowledge,
        stacks: Iterable[StackMemory],
        uncounted: Iterable[int | None],
        name_of: Callable[[Routine], str],
    ) -> None:
        self._name = name_of
        self._routines, self._pointers, self._knowledge = routines, pointers, knowledge
        self._allocators = knowledge.playing("allocates")
        self._boots = knowledge.playing("boots")
        threads = [thread for memory in stacks for thread in memory.threads]
        self._threads = Counter(thread.entry for thread in threads)
        restarted = (thread.entry for thread in threads if thread.may_repeat)
        self._uncounted = {*restarted, *uncounted, *pointers.unaccounted}
        """Entered any number of times. A restarted thread may have been aborted anywhere."""
        self._times: dict[Routine, int | None] = {}

    def need(self) -> HeapNeed:
        try:
            self._check_all_are_seen()
            sites = self._sites()
        except _UnknownError as error:
            return HeapNeed(None, unknown_because=str(error))
        if not sites:
            return HeapNeed(0, 0)
        blocks = [round_up(site.size + _PER_BLOCK, 8) for site in sites for _ in range(site.blocks)]
        # A free block is sure to be found only if it is twice as large as the request. Once blocks
        # are freed and taken again, those that stay can cut the free room into that many pieces.
        pieces = len(blocks) if any(site.repeats for site in sites) else 1
        return HeapNeed(
            round_up(_PER_HEAP + sum(blocks) + 2 * max(blocks) * pieces, _STEP),
            sum(site.size * site.blocks for site in sites),
            tuple(sorted({site.function for site in sites})),
        )

    def _check_all_are_seen(self) -> None:
        playing = self._knowledge.playing
        if unseen := playing("allocates unseen"):
            raise _UnknownError(f"the image has {self._name(unseen[0])}()")
        for routine in (*self._allocators, *playing("allocates for a thread")):
            if routine.start in self._pointers.taken:
                raise _UnknownError(f"{self._name(routine)}() may be called through a pointer")
        for routine in playing("allocates for a thread"):
            for caller, _ in self._pointers.callers(routine.start):
                if caller not in playing("only asks"):
                    raise _UnknownError(f"{self._name(caller)}() allocates from a thread's pool")
        if None in self._threads:
            raise _UnknownError("it is not known what one of the threads runs")

    def _sites(self) -> list[_Site]:
        sizes: dict[tuple[Routine, Call], list[int]] = defaultdict(list)
        tracer = Tracer(self._routines, self._pointers)
        for part in kernel("allocates"):
            for use in tracer.uses(part, ignored=self._allocators.__contains__):
                size = _size_of(use, part.arguments)
                if size is None or not self._has_every_argument(use):
                    raise _UnknownError(
                        f"{self._name(use.routine)}() asks for a size that may vary"
                    )
                sizes[use.routine, use.call].append(size)
        sites = []
        for (routine, call), given in sizes.items():
            times = self._times_made(routine, call)
            if not (times or self._is_freed(routine, call)):
                cause = "may allocate any number of times, and is not seen to free each block"
                raise _UnknownError(f"{self._name(routine)}() {cause}")
            count = times or self._threads_in(routine)
            sites.append(_Site(self._name(routine), max(given), count, not times))
        return sites

    def _has_every_argument(self, use: Use) -> bool:
        """A size is followed up through calls, and a thread or a handler is entered by none. In a
        recursion it is followed only once around."""
        routines = [routine for routine, _ in use.chain]
        entered = self._uncounted.union(self._threads)
        is_entered = any(routine.start in entered for routine in routines[:-1])
        return not is_entered and len(set(routines)) == len(routines)

    def _times_made(self, routine: Routine, call: Call) -> int | None:
        """Between two resets. None if there is no limit, or none is known."""
        if routine.returns_twice or routine.branches.is_in_loop(call.block):
            return None
        if routine not in self._times:
            self._times[routine] = None  # What a recursion finds.
            self._times[routine] = self._times_entered(routine)
        return self._times[routine]

    def _times_entered(self, routine: Routine) -> int | None:
        if routine in self._boots:
            return 1
        if routine.start in self._uncounted:
            return None
        callers = self._pointers.callers(routine.start)
        total = self._threads[routine.start]
        if listed := self._init_entries(routine):
            kernels = [*self._boots, *self._knowledge.playing("main")]
            kernels += self._knowledge.playing("dispatches")
            callers = [(one, call) for one, call in callers if call.target or one not in kernels]
        for caller, call in callers:
            if (times := self._times_made(caller, call)) is None:
                return None
            total += times
        return total + listed or None

    def _init_entries(self, routine: Routine) -> int:
        """How often SYS_INIT names it."""
        program = self._routines.program
        start, end = program.address_of("__init_EARLY_start"), program.address_of("__init_end")
        words = (program.word(address) or 0 for address in range(start or 0, end or 0, 4))
        return sum(program.pointee(word) == routine.start for word in words)

    def _is_freed(self, routine: Routine, allocation: Call) -> bool:
        block = values.single(values.RESULT, allocation.address)
        frees = {one.start for one in self._knowledge.playing("releases")}
        freeing = [
            call
            for call in routine.calls.values()
            if call.target in frees and call.arguments[0] == block
        ]
        leaving = {c.block for c in routine.calls.values() if c.tail and c not in freeing}
        may_be_left = routine.unreadable or self._knowledge.playing("unwinds")
        return not may_be_left and routine.branches.always_passes(
            allocation.block, {call.block for call in freeing if not call.tail}, leaving, block
        )

    def _threads_in(self, routine: Routine) -> int:
        """How many can be inside it at once."""
        above = [routine]
        for one in above:
            if one in self._boots:
                continue
            callers = dict.fromkeys(caller for caller, _ in self._pointers.callers(one.start))
            if routine in callers:
                raise _UnknownError(f"{self._name(routine)}() may be entered again before it frees")
            if one.start in self._uncounted or not (callers or self._threads[one.start]):
                cause = f"may run under {self._name(one)}(), whose starts cannot be counted"
                raise _UnknownError(f"{self._name(routine)}() {cause}")
            above += [caller for caller in callers if caller not in above]
        return sum(self._threads[one.start] for one in above) or 1


def _size_of(use: Use, names: tuple[str, ...]) -> int | None:
    """The most that it asks for."""
    most = {}
    for name, origins in zip(names, use.arguments, strict=True):
        constants = [origin.constant for origin in origins]
        if not constants or any(constant is None or constant < 0 for constant in constants):
            return None
        most[name] = max(constant or 0 for constant in constants)
    return most["size"] * most.get("nmemb", 1) + most.get("align", 0)
