"""The account of the functions that have escaped, and which of them a guess stands for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..code.program import Program
from . import marks
from .members import Members
from .memory import Cell, CellMemory, Write
from .places import Cell as Key
from .places import Place
from .signatures import Shape, differ_only_in_pointers, fits, shape_of


@dataclass
class _Member:
    """What is in one member of all the open structures of a type."""

    place: Place
    shape: Shape | None
    """None if it is meant for a stack."""
    held: int = 0
    written: int = 0
    """What is stored through pointers that are not followed, and so may be in any of them."""
    in_frames: int = 0
    """The part of `held` that is in local variables."""
    is_read: bool = False


class Expanded(NamedTuple):
    bits: int
    """The marks of all that is in the members."""
    shapes: set[Shape]
    """The members' signatures, by which strays are matched."""


class Escapes:
    """`tables` hold functions that only the hardware or the kernel calls."""

    def __init__(
        self, program: Program, members: Members, memory: CellMemory, tables: Sequence[range]
    ) -> None:
        self._program, self._members, self._memory = program, members, memory
        self._marks, self._tables = members.marks, tables
        self._by_cell: dict[Key, _Member] = {}
        self._first_bits: list[int] = []
        self._strays = self._virtual = self._in_data = 0
        self.unmatched = 0
        """Stray functions that fit no call, and so are taken to fit all."""
        self.strays = self.escaped = self.in_members = 0
        self.stacks = self.stray_stacks = 0
        """The stacks that have escaped, and those of them that are in no member for stacks."""
        self._fitting: dict[tuple[Shape, bool], tuple[int, int]] = {}
        self._expanded: dict[int, Expanded] = {}
        self._alike: dict[int, list[_Member]] = {}
        self._by_shape: dict[Shape, int] = {}
        self._shapes: dict[int, list[Shape]] = {}

    def _member(self, place: Place) -> _Member:
        if place.cell not in self._by_cell:
            is_function = place.type.is_function_pointer
            shape = shape_of(place.type.target.signature) if is_function else None
            self._by_cell[place.cell] = _Member(place, shape)
        return self._by_cell[place.cell]

    def add_strays(self, bits: int) -> None:
        self._strays |= bits

    def update(self) -> None:
        """Takes in all that has escaped since the last time."""
        every, memory = self._marks, self._memory
        named = every.functions | every.stacks | every.guesses
        self._first_bits += [0] * (len(memory.first_values) - len(self._first_bits))
        for index, (cell, operand) in enumerate(memory.first_values):
            if (bits := operand.all_bits & (named | marks.ANYTHING)) != self._first_bits[index]:
                self._first_bits[index] = bits
                self._hold(cell, bits, ())
        for write in memory.writes:
            if bits := write.value.all_bits & (named | marks.ANYTHING | marks.OUTSIDE):
                self._note(write, bits, bool(bits & named))
        for _, guess in every.guesses_in(every.guesses):
            if guess.place:
                self._member(guess.place).is_read |= guess.kind == "member"
        self._alike, self._expanded = {}, {}
        self.in_members = self._virtual
        for member in self._by_cell.values():
            self._alike.setdefault(member.place.cell[1], []).append(member)
            self.in_members |= (inside := (member.held | member.written) & every.functions)
            if member.shape:
                self._by_shape[member.shape] = self._by_shape.get(member.shape, 0) | inside
        # What is disguised as data may be stored anywhere later. So may all that is lost, but most
        # of that only seems to be, so a function that is in a member is taken to be just there.
        for operand in memory.disguised:
            if not (bits := operand.all_bits) & (marks.ANYTHING | marks.UNSEEN):
                self._strays |= bits
        lost = (memory.lost.bits | self._in_data) & ~self.in_members
        # A local structure is filled for a reason. If it is not read by its type, it is by another.
        unread = 0
        for member in self._by_cell.values():
            unread |= 0 if member.is_read else member.in_frames
        self.strays = (self._closure(self._strays | unread) | lost) & every.functions
        self.escaped = self.strays | self.in_members
        kept = 0
        for member in self._by_cell.values():
            kept |= member.held | member.written
        loose = self._closure(self._strays) | (memory.lost.bits | self._in_data) & ~kept
        self.stray_stacks = loose & every.stacks
        self.stacks = (loose | kept) & every.stacks

    def _note(self, write: Write, bits: int, is_named: bool) -> None:
        cells = [cell for cell in write.cells if cell.block.is_open]
        if not is_named:  # Of what is not known, only a whole word can matter.
            cells = cells if write.site else []
        if write.noted == (state := (bits, len(cells), write.is_lost)) or state[1:] == (0, False):
            return
        write.noted = state
        places = self._members.of_store(write.site, is_named) if write.site else ()
        tracked = self._members.tracked(places)
        if write.is_lost:
            for place in tracked:
                self._member(place).written |= bits
            self._note_untracked(places, bits)
        if not write.site and len(write.cells) > 1 and cells:  # A copy that may land anywhere.
            self._strays |= bits
            return
        for cell in cells:
            self._hold(cell, bits, tracked)

    def _hold(self, cell: Cell, bits: int, as_stored: Iterable[Place]) -> None:
        if not cell.block.owner:
            if any(cell.address in table for table in self._tables):
                return
            section = self._program.section_at(cell.address)
            if self._members.virtual.holds(cell.address) or (section and "_array" in section.name):
                self._virtual |= bits & self._marks.functions
                return
        places = [*self._memory.places(cell), *as_stored]
        for place in self._members.tracked(places):
            self._member(place).held |= bits
            self._member(place).in_frames |= bits if cell.block.owner else 0
        self._note_untracked(places, bits)

    def _note_untracked(self, places: Sequence[Place], bits: int) -> None:
        """What is kept as data comes back as anything. What goes to memory of no known type may
        come back as any member."""
        if not self._members.tracked(places):
            if places and all(place.cell[0] != "" for place in places) and bits & marks.ANYTHING:
                self._in_data |= bits
            else:
                self._strays |= bits

    def _kin(self, place: Place) -> list[_Member]:
        """A member, and those that may be read as it: structures that start alike are handled
        through the shortest of them."""
        own = self._member(place)
        if own.shape is None or not place.owner:
            return [own]
        return [own] + [
            other
            for other in self._alike.get(place.cell[1], ())
            if other is not own
            and other.shape is not None
            and other.place.owner
            and (other.place.name == place.name or not other.is_read)
            and differ_only_in_pointers(other.shape, own.shape)
            and _start_alike(place, other.place)
        ]

    def expand(self, bits: int) -> Expanded:
        """What the guesses among some marks stand for."""
        bits &= self._marks.guesses
        if bits not in self._expanded:
            shapes = set()
            for _, guess in self._marks.guesses_in(bits):
                shape = self._member(guess.place).shape if guess.place else guess.shape
                shapes.update([] if shape is None else [shape])
            self._expanded[bits] = Expanded(self._closure(bits) & ~self._marks.guesses, shapes)
        return self._expanded[bits]

    def _closure(self, bits: int) -> int:
        """A member may hold what was read from another."""
        done = 0
        while fresh := bits & self._marks.guesses & ~done:
            done |= fresh
            for _, guess in self._marks.guesses_in(fresh):
                bits |= guess.functions | marks.ANYTHING * (guess.kind == "signature")
                if guess.place:
                    for member in self._kin(guess.place):
                        inside = member.written | (0 if guess.kind == "written" else member.held)
                        bits |= inside & ~marks.ANYTHING if member.shape == () else inside
        return bits

    def fitting(self, shape: Shape, among: int) -> int:
        """Those of some functions that a pointer of a signature may hold. One that is kept in a
        member for functions must have that very signature, or the member must."""
        kept = among & self.in_members
        found = self._fit(shape, kept, False) | self._fit(shape, among & ~kept, True)
        return found | kept & self._by_shape.get(shape, 0)

    def _fit(self, shape: Shape, among: int, loosely: bool) -> int:
        tried, found = self._fitting.get((shape, loosely), (0, 0))
        for function in self._marks.functions_in(among & ~tried):
            if function not in self._shapes:
                described = self._program.subprograms(function)
                self._shapes[function] = [shape_of(one.signature) for one in described] or [()]
            if any(fits(own, shape, loosely) for own in self._shapes[function] if own or loosely):
                found |= self._marks.function(function)
        self._fitting[shape, loosely] = tried | among, found
        return found & among

    def at_offsets(self, offsets: Iterable[int]) -> int:
        """The functions in the members that lie at these offsets of their structures."""
        bits = 0
        for member in (one for offset in offsets for one in self._alike.get(offset, ())):
            bits |= member.held | member.written
        return bits & self._marks.functions

    def in_member(self, struct: str, name: str) -> int:
        found = (m for key, m in self._by_cell.items() if key[0] == struct and m.place.name == name)
        bits = 0
        for member in found:
            bits |= member.held | member.written
        return bits


def _start_alike(one: Place, other: Place) -> bool:
    """Whether two members have members of the same sizes before them, and are not both the first
    of tables of functions, which would make all drivers' tables alike."""
    assert one.owner and other.owner
    before = [
        [(m.offset, m.type.kind, m.type.size) for m in owner.members if m.offset < one.cell[1]]
        for owner in (one.owner, other.owner)
    ]
    only_functions = all(
        m.type.is_function_pointer for owner in (one.owner, other.owner) for m in owner.members
    )
    names = [
        [m.name for m in o.members if m.offset <= one.cell[1]] for o in (one.owner, other.owner)
    ]
    return before[0] == before[1] and (not only_functions or names[0] == names[1])
