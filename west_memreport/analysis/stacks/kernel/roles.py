"""Which work handlers and init functions each thread is spared."""

from __future__ import annotations

from collections.abc import Hashable

from ....readers.debug_info.types import Type
from ..code.program import Program
from ..code.routines import Routines
from ..code.values import ADDRESS, PARAMETER, Term, is_null
from ..pointers.pointers import Pointers
from .knowledge import Knowledge, kernel
from .memories import ANY_ROLE, Role
from .tracing import TracedTerm, Tracer, constant_of

_WORK_TYPES = ("k_work", "k_work_delayable", "k_work_poll")
_HANDLER_OFFSET, _INIT_ENTRY_SIZE = 4, 8


def init_functions(program: Program, first: str, after: str) -> set[int]:
    """Those of the levels from `first` up to `after`. An entry holds one, or a device that does."""
    start, end = program.address_of(f"__init_{first}"), program.address_of(f"__init_{after}")
    found: set[int | None] = set()
    if start and end:
        for address in range(start, end, 4):
            word = program.word(address) or 0
            device = program.object_at(word) if word else None
            inside = range(device.address, device.address + device.size, 4) if device else ()
            found |= {
                program.pointee(word),
                *(program.pointee(program.word(at) or 0) for at in inside),
            }
    return {function for function in found if function is not None}


def init_roles(program: Program) -> tuple[Role, Role]:
    """For the start of the kernel, and for the main thread. A device may also be initialised
    later, by whoever calls `device_init()`."""
    inlined = program.definitions.inlined if program.definitions else {}
    is_on_demand = any(program.named(p.function) or p.function in inlined for p in kernel("defers"))
    early = init_functions(program, "EARLY_start", "POST_KERNEL_start")
    late = init_functions(program, "POST_KERNEL_start", "end")
    devices = (symbol for symbol in program.objects if symbol.name.startswith("__device_"))
    words = (at for s in devices for at in range(s.address, s.address + s.size, 4))
    either = {program.pointee(program.word(at) or 0) for at in words} if is_on_demand else set()
    boot = Role(spared=frozenset(late - early - either), seen=frozenset(early))
    return boot, Role(spared=frozenset(early - late - either), seen=frozenset(late))


class WorkQueues:
    """A work item is known by the variable that it is, or the member of the structure that holds
    it. A queue is spared a handler only if no item with that handler can be submitted to it."""

    def __init__(self, routines: Routines, pointers: Pointers, knowledge: Knowledge) -> None:
        self._routines, self._program, self._pointers = routines, routines.program, pointers
        self._places = pointers.places
        self._handlers = set(
            pointers.marks.functions_in(pointers.escapes.in_member("k_work", "handler"))
        )
        self._handlers.update(
            target
            for (routine, _), targets in pointers.targets.items()
            if routine in knowledge.playing("queue")
            for target in targets.functions
        )
        self._items: dict[int, set[Hashable]] = {}
        """Of each handler. None stands for one that could not be told."""
        self._submitted: dict[int | None, set[Hashable]] = {}
        """By the queue's address."""
        parts = kernel("prepares") + kernel("submits")
        self._api = {
            *knowledge.playing("prepares"),
            *knowledge.playing("submits"),
            *knowledge.playing("triggers"),
        }
        self._can_tell = not knowledge.is_inlined(parts, besides=self._api)
        if self._can_tell:
            self._trace(Tracer(routines, pointers))

    def _trace(self, tracer: Tracer) -> None:
        def suffices(origin: TracedTerm) -> bool:
            return (self._item(origin) or self._own_item(origin)) is not None

        bit = self._program.architecture.code_bit
        for address, word in self._program.find_words({h + bit for h in self._handlers}):
            static = self._program.static_at(address)
            item, places = None, self._places.of_static(Term(ADDRESS, address))
            is_item = any(p.cell[0] == "k_work" for p in places) and not self._program.is_constant(
                address
            )
            if static and static.variable and is_item:
                offset = address - _HANDLER_OFFSET - static.start
                item = _holder(static.variable.type, offset, static.start)
            self._items.setdefault(word - bit, set()).add(item)
        self._add_stored()
        for part in kernel("prepares"):
            for use in tracer.uses(part, self._api.__contains__, suffices):
                for origin in use.arguments[1]:
                    for handler in self._pointers.functions(
                        origin.routine, frozenset((origin.term,))
                    ):
                        self._items.setdefault(handler, set()).update(
                            map(self._item, _pointers(use.arguments[0]))
                        )
        system = self._program.address_of("k_sys_work_q")
        for part in kernel("submits"):
            for use in tracer.uses(part, self._api.__contains__, suffices):
                queue = constant_of(use.arguments[0]) if len(use.arguments) > 1 else system
                items = (
                    self._item(origin) or self._own_item(origin)
                    for origin in _pointers(use.arguments[-1])
                )
                self._submitted.setdefault(queue or None, set()).update(items)

    def _add_stored(self) -> None:
        """A handler that is put into an item in any other way than by the kernel's functions may
        be in any item."""
        for write in self._pointers.memory.writes:
            if write.site and write.site.routine not in self._api:
                for handler in self._pointers.marks.functions_in(write.value.all_bits):
                    if handler in self._handlers:
                        self._items.setdefault(handler, set()).add(None)
        for routine in self._routines:
            for offset, value in routine.frame.stored.items():
                if routine.frame.is_exposed(offset):
                    for term in value:
                        stored = self._program.pointee(term.root) if term.kind == ADDRESS else None
                        if stored is not None and stored in self._handlers:
                            self._items.setdefault(stored, set()).add(None)

    def _item(self, origin: TracedTerm) -> Hashable:
        views = self._places.objects(origin.routine, origin.term, beyond=_WORK_TYPES)
        found = {_holder(kind, offset, owner) for kind, offset, _, owner in views} - {None}
        return found.pop() if len(found) == 1 else None

    def _own_item(self, origin: TracedTerm) -> Hashable:
        """A handler that submits the item that it was called for."""
        own = origin.routine.start in self._handlers and origin.term == Term(PARAMETER, 0)
        only = not self._routines.callers.get(origin.routine.start)
        return ("handler", origin.routine.start) if own and only else None

    def role(self, queue: int | None) -> Role:
        if not self._can_tell or not queue:
            return ANY_ROLE
        return Role(self._spared(queue), self._seen(queue))

    def _seen(self, queue: int) -> frozenset[int]:
        submitted = self._submitted.get(queue, set()) - {None}
        return frozenset(handler for handler, items in self._items.items() if items & submitted)

    def _spared(self, queue: int) -> frozenset[int]:
        submitted = self._submitted.get(queue, set()) | self._submitted.get(None, set())
        for handler, items in self._items.items():
            if ("handler", handler) in submitted:
                submitted = submitted | items
        # An item that was never seen to get its handler may be a copy of any other.
        prepared = set[Hashable]().union(*self._items.values())
        if None in submitted or any(map(self._may_exist, submitted - prepared)):
            return frozenset()
        anywhere = set().union(*self._submitted.values())
        # An item that is never seen to be submitted gets there in a way that we do not know.
        return frozenset(
            handler
            for handler, items in self._items.items()
            if items and None not in items and items <= anywhere and not items & submitted
        )

    def _may_exist(self, item: Hashable) -> bool:
        """No item does if it is a member of a structure whose iterable section is empty."""
        if not isinstance(item, tuple):
            return True
        owner = item[0]
        is_iterable = self._program.address_of(f"_{owner}_list_start") is not None
        return owner != "handler" and (not is_iterable or self._program.has(owner))


def _pointers(origins: frozenset[TracedTerm]) -> list[TracedTerm]:
    return [origin for origin in origins if not is_null(origin.term)]


def _holder(kind: Type, offset: int, holder: Hashable, depth: int = 0) -> Hashable:
    """The innermost structure around a work item, and the item's place there; or its variable."""
    if depth > 32:
        return None
    if kind.kind == "array" and kind.target.size:
        return _holder(kind.target.defined, offset % kind.target.size, holder, depth + 1)
    if kind.name in _WORK_TYPES:
        return holder if offset == 0 and isinstance(holder, int | tuple) else None
    if kind.kind == "struct":
        for member in kind.members:
            at, here = offset - member.offset, (kind.label, member.offset)
            if 0 <= at < member.type.size and (found := _holder(member.type, at, here, depth + 1)):
                return found
    return None
