"""What the types say of a load or a store whose address is not followed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from ....readers.debug_info.types import Type, is_c
from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..code.values import ADDRESS, LOADED, Term, Value, is_null
from . import marks
from .marks import Guess, Marks
from .places import Place, Places
from .signatures import shape_of
from .virtual import VirtualTables
from .ways import ways_from

STACK_ELEMENTS = ("z_thread_stack_element", "_k_thread_stack_element")


class Site(NamedTuple):
    """A load or a store, by the address that it uses."""

    routine: Routine
    address: Value


class Narrowing(NamedTuple):
    """What a holder's declared type makes of the marks of a value that is not followed."""

    unseen: int
    anything: int
    is_data: bool = False
    """It is not meant for a function. One that gets there all the same has escaped."""


UNTYPED = Narrowing(marks.ANYTHING, marks.ANYTHING)
DATA = Narrowing(marks.ANYTHING, marks.ANYTHING, is_data=True)


def is_plain_data(kind: Type) -> bool:
    """Whether firmware would keep no function in something of this type."""
    if kind.kind == "pointer":
        return kind.target.kind not in ("function", "void") and not holds_stack(kind)
    return kind.kind == "number"


def _is_small_members(kind: Type, depth: int = 0) -> bool:
    if kind.kind == "struct" and depth < 8:
        return bool(kind.members) and all(
            _is_small_members(m.type, depth + 1) for m in kind.members
        )
    element = kind.target if kind.kind == "array" else kind
    return depth > 0 and 0 < element.size < 4


def holds_stack(kind: Type) -> bool:
    return kind.kind == "pointer" and kind.target.name in STACK_ELEMENTS


class Members:
    def __init__(self, routines: Routines, uncopied: Collection[str]) -> None:
        self._uncopied = uncopied
        self._routines, self._program = routines, routines.program
        self.marks, self.virtual = Marks(), VirtualTables(self._program)
        self._device_addresses: dict[int, list[int]] = {}
        self.places = Places(self._program, routines.parameters, routines.by_start.get)

    @staticmethod
    def tracked(places: Iterable[Place]) -> list[Place]:
        """The members and variables that are meant for a function or a stack. Through a bare
        pointer to a pointer, it could be any of them."""
        return [
            place
            for place in places
            if (place.type.is_function_pointer or holds_stack(place.type)) and place.cell[0] != ""
        ]

    def put_unseen(self, place: Place) -> int:
        """The guess for what gets into a member of an open object without being followed. A copy
        may bring whatever that member holds in another structure of the kind."""
        is_copied = place.owner is not None and place.owner.name not in self._uncopied
        return self.marks.guess(Guess("copied" if is_copied else "written", place))

    def reads_data(self, site: Site) -> bool:
        """Whether a load is of a structure's member that is not meant for a function."""
        places = self.places.at(site.routine, site.address) or ()
        if not places:  # Its members may all be smaller than a word.
            kinds = [self.places.types(site.routine, term) for term in site.address]
            pointees = [kind.target.defined for some in kinds for kind in some or ()]
            return all(kinds) and all(_is_small_members(kind) for kind in pointees)
        return all(p.owner and not p.type.is_function_pointer for p in places)

    def of_store(self, site: Site, thorough: bool) -> tuple[Place, ...]:
        """One function that stands for several with the same code has the types of one only."""
        if site.routine.start in self._shared:
            return ()
        return self.places.at(site.routine, site.address, thorough) or ()

    @cached_property
    def _shared(self) -> set[int]:
        seen, shared = set[int](), set[int]()
        for name in self._program.symbols:
            for start in self._program.named(name):
                (shared if start in seen else seen).add(start)
        return shared

    def of_load(self, routine: Routine, load: int, call: int | None) -> Narrowing:
        """`call` is the address of the instruction that calls what is loaded, if one does."""
        address = routine.loads[load]
        if call is not None and (slot := self._virtual(routine, call, address)):
            return Narrowing(slot, slot)
        places = self.places.at(routine, address, call is not None) or ()
        tracked = self.tracked(places)
        if call is not None and not tracked:
            tracked = self._named_in_source(routine, call, address)
            if not tracked and (slot := self._driver(routine, address)):
                return Narrowing(slot, slot)
        if not tracked:
            is_data = places and all(place.owner and is_plain_data(place.type) for place in places)
            return DATA if is_data else UNTYPED
        member = sum({self.marks.guess(Guess("member", place)) for place in tracked})
        shapes = {shape_of(p.type.target.signature) for p in tracked if p.type.is_function_pointer}
        signature = sum(
            self.marks.guess(Guess("signature", None, shape)) for shape in shapes if shape
        )
        return Narrowing(member, member | signature)

    def _tables(self, functions: Iterable[int]) -> int:
        bits = sum({self.marks.function(function) for function in functions})
        return self.marks.guess(Guess("tables", functions=bits))

    def _holders(self, routine: Routine, address: Value) -> list[Place] | None:
        """The members from which the base of an address was loaded."""
        found: list[Place] = []
        for term in (term for term in address if not is_null(term) and term.kind != ADDRESS):
            loaded = term.kind == LOADED and self.places.at(routine, routine.loads[term.root])
            if not loaded:
                return None
            found += loaded
        return found or None

    def _virtual(self, routine: Routine, call: int, address: Value) -> int:
        """The guess for a load from an object's table of virtual functions."""
        if not routine.subprograms or is_c(routine.subprograms[0].unit):
            return 0
        holders = self._holders(routine, address)
        if not holders:
            return self._method(routine, routine.calls[call])
        if not all((place.name or "").startswith("_vptr") for place in holders):
            return 0
        classes = [place.owner for place in holders if place.owner]
        found = (self.virtual.targets(classes, term.offset, term.stride) for term in address)
        return self._tables(set[int]().union(*found))

    def _method(self, routine: Routine, call: Call) -> int:
        """The guess for what looks like a virtual call on an object whose class a cast hides."""
        ways = ways_from(routine, call.arguments[0], call.pointer)
        if not ways or any(len(way) != 2 or way[0] for way in ways):
            return 0
        program, offsets = self._program, {way[1] for way in ways}
        methods = {f for offset in offsets for f in self.virtual.targets([], offset, 0)}
        names = self._routines.sources.called_members(routine, call.address).members
        if named := self.virtual.named(methods, names):
            return self._tables(named)
        tables = (s for s in program.objects if not self.virtual.holds(s.address))
        slots = (s.address + offset for s in tables for offset in offsets if 0 <= offset < s.size)
        others = (program.pointee(program.word(slot) or 0) for slot in slots)
        return self._tables(methods.union(f for f in others if f is not None)) if methods else 0

    def _driver(self, routine: Routine, address: Value) -> int:
        """The guess for a load from the `api` or the `config` of a device of Zephyr's."""
        holders, program = self._holders(routine, address), self._program
        if not holders or len({place.cell for place in holders}) > 1:
            return 0
        owner, name = holders[0].owner, holders[0].name or ""
        if not owner or owner.name != "device" or not name.endswith(("api", "config")):
            return 0
        words = (program.word(device + holders[0].cell[1]) for device in self._devices(owner.size))
        tables = {word: found for word in words if word and (found := program.object_at(word))}
        if not tables:
            return 0
        slots = (
            slot
            for start, table in tables.items()
            for term in address
            if term.kind == LOADED
            for slot in range(
                start + term.offset, table.address + table.size, term.stride or table.size
            )
        )
        words = (program.word(slot) or 0 for slot in self._of_known_types(routine, list(slots)))
        return self._tables(f for f in map(program.pointee, words) if f is not None)

    def _of_known_types(self, routine: Routine, slots: list[int]) -> list[int]:
        """A file can cast a driver's table only to a structure that it knows. If it knows none of
        them, its debug information has left the cast out."""
        definitions = self._program.definitions
        if not definitions or not routine.subprograms:
            return slots
        units = routine.subprograms[0].source_units
        known = {kind.label for unit in units for kind in definitions.types.structs(unit)}
        owners = {
            slot: {p.owner.label for p in self.places.of_static(Term(ADDRESS, slot)) if p.owner}
            for slot in slots
        }
        if not any(labels & known for labels in owners.values()):
            return slots
        return [slot for slot, labels in owners.items() if labels & known or not labels]

    def _devices(self, size: int) -> list[int]:
        if size not in self._device_addresses:
            sized = (symbol for symbol in self._program.objects if symbol.size == size)
            statics = (self._program.static_at(symbol.address) for symbol in sized)
            self._device_addresses[size] = [
                one.start
                for one in statics
                if one and one.variable and one.variable.type.name == "device"
            ]
        return self._device_addresses[size]

    def _named_in_source(self, routine: Routine, call: int, address: Value) -> list[Place]:
        """After a cast, the source says which member is called. The offset must confirm it if
        the statement could hold another call."""
        definitions, words = self._program.definitions, self.places.words
        offsets = {term.offset for term in address if term.kind != ADDRESS and not is_null(term)}
        if not definitions or not routine.subprograms or not is_c(routine.subprograms[0].unit):
            return []
        if len(offsets) != 1:
            return []
        offset = offsets.pop()
        members, casts, pointers, calls_once = self._routines.sources.called_members(routine, call)

        def places_in(structs: list[Type]) -> list[Place]:
            places = [p for kind in structs for p in words(kind, offset, 0, "")]
            if calls_once and not any(place.name in members for place in places):
                named = ((k, m.offset) for k in structs for m in k.members if m.name in members)
                places = [p for kind, at in named for p in words(kind, at, 0, "")]
            found = self.tracked(place for place in places if place.name in members)
            return list({place.cell: place for place in found}.values())

        units = routine.subprograms[0].source_units if members else ()
        every = [kind for unit in units for kind in definitions.types.structs(unit)]
        if len(places := places_in(every)) == 1 and not casts:
            return places
        variables = routine.subprograms[0].variables(None) if pointers else ()
        types = (variable.type for variable in variables if variable.name in pointers)
        labels = casts | {kind.target.defined.label for kind in types if kind.kind == "pointer"}
        return places_in([kind for kind in every if kind.label in labels]) or places
