"""The cells of a program's objects, and the loads and stores that reach them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from ....readers.elf import SHF_WRITE
from ..code.program import Program
from ..code.routine import Routine
from ..code.values import ADDRESS, EMPTY, LINK, SLOT, STACK, Term, Value
from ..work import Work
from . import marks
from .blocks import ANY_LENGTH, Block, Blocks, Pointer
from .flow import NOTHING, Flow, Holder, Operand
from .marks import Marks
from .members import Members, Narrowing, Site
from .places import Place

_MOST_IN_CELL = 12
_OUTSIDE, _DEVICES = Operand(marks.OUTSIDE), 0x4000_0000
_VECTOR_TABLE_REGISTER = 0xE000_ED08


class Cell(Holder):
    """A word of an object, or all of a buffer."""

    __slots__ = ("address", "block", "own", "written")

    def __init__(self, block: Block, address: int) -> None:
        super().__init__(_MOST_IN_CELL)
        self.block, self.address = block, address
        self.own: Value = EMPTY
        """In a frame, what the function itself stores."""
        self.written: Holder = self
        """All the rest."""


class Write:
    """A store, or a part of a copy."""

    __slots__ = ("cells", "is_lost", "noted", "site", "value")

    def __init__(self, value: Operand, site: Site | None) -> None:
        self.value, self.site = value, site
        self.cells: dict[Cell, None] = {}
        self.is_lost = False
        """It may go through a pointer that is not followed."""
        self.noted = (0, 0, False)
        """How much of it the escapes know of."""


class CellMemory:
    """`stacks` are the ranges of the threads' stacks. `operand` evaluates a value of a routine."""

    def __init__(
        self,
        program: Program,
        work: Work,
        members: Members,
        stacks: Sequence[range],
        operand: Callable[[Routine, Value], Operand],
    ) -> None:
        self._program, self._members, self._operand = program, members, operand
        self._stacks, self._work = stacks, work
        self.marks: Marks = members.marks
        self.blocks = Blocks(program)
        self.flow = Flow(self.blocks, work, self._opened)
        self.lost = Holder(room=0)
        """All that goes into arithmetic, or out of the program."""
        self._opening = Holder(room=0)
        self.disguised: list[Operand] = []
        """What goes into arithmetic, or is passed as a number or a pointer to data."""
        self.writes: list[Write] = []
        self.first_values: list[tuple[Cell, Operand]] = []
        """Of the open objects: what they start with, or what their own function stores."""
        self.vector_register = Block(
            _VECTOR_TABLE_REGISTER, _VECTOR_TABLE_REGISTER + 4, None, False, None
        )
        self._elsewhere = Block(0, 0, None, False, None)
        """It stands for any open memory."""
        self._elsewhere.is_open = True
        self._cells: dict[Block, dict[int, Cell]] = {}
        self._first: dict[Block, list[tuple[Cell, Operand]]] = {}
        self._reached: dict[tuple[Pointer, int], list[Cell] | None] = {}
        self._constants: dict[tuple[int, int], Operand] = {}
        self._has_addresses: dict[Block, bool] = {}
        written = (s for s in program.elf.sections if s.allocated and s.flags & SHF_WRITE)
        self._ram = {s.address >> 24 for s in written if s.address >> 24}

    def constant(self, address: int, stride: int = 0) -> Operand:
        """What a number is as a pointer."""
        if (found := self._constants.get((address, stride))) is None:
            found = self._constants[address, stride] = self._constant(address, stride)
        return found

    def _constant(self, address: int, stride: int) -> Operand:
        program = self._program
        if (function := program.pointee(address)) is not None:
            return Operand(self.marks.function(function))
        if address == _VECTOR_TABLE_REGISTER and not stride:
            return Operand(0, (Pointer(self.vector_register, address),))
        if not program.section_at(address):
            if address < 0x1_0000 or address >= 0xFFFF_0000:
                return NOTHING
            if (running := program.run_address(address)) and program.section_at(running):
                return self._constant(running, stride)  # The image that start-up copies to RAM.
            is_data = address >= _DEVICES or address >> 24 in self._ram
            return Operand(marks.OPEN if is_data else marks.OUTSIDE)
        if own := next((stack for stack in self._stacks if address in stack), None):
            symbol, bits = program.object_at(address), marks.OPEN
            for stack in self._stacks if stride else (own,):
                if program.object_at(stack.start) == symbol:
                    bits |= self.marks.stack(stack.start)
            return Operand(bits)
        block = self.blocks.at(address)
        if not block:
            return Operand(marks.OPEN)
        if block.is_constant and not stride and not self._holds_addresses(block):
            return NOTHING
        return Operand(0, (Pointer(block, address, stride),))

    def _holds_addresses(self, block: Block) -> bool:
        """Most constants are strings, and a pointer to one leads nowhere."""
        if block not in self._has_addresses:
            program, words = self._program, self.blocks.words(block).values()
            is_named = program.object_at(block.start)
            self._has_addresses[block] = bool(self.blocks.list_at(block.start)) or any(
                program.pointee(word) is not None
                or program.object_at(word)
                or (is_named and word > 0xFFFF and block.type and block.type.kind != "array")
                for word in words
            )
        return self._has_addresses[block]

    def cell(self, block: Block, address: int) -> Cell:
        if (cells := self._cells.get(block)) is None:
            cells = self._cells[block] = {}
            self._fill(block)
        if not (cell := cells.get(address)):
            cell = cells[address] = Cell(block, address)
            if block.owner:
                cell.written = Holder(_MOST_IN_CELL)
                self.flow.connect(cell.written, cell)
            elif block.is_constant:
                cell.room = ANY_LENGTH
            if block.is_open:
                self._open_cell(cell)
        return cell

    def _fill(self, block: Block) -> None:
        first = self._first[block] = []
        if owner := block.owner:
            for offset, value in _own_values(owner, block):
                cell = self.cell(block, block.cell_of(max(offset, block.start)))
                # What it writes back after reading, it may have moved on any number of times.
                value = frozenset(
                    t._replace(stride=abs(t.offset)) if t.kind == SLOT and not t.stride else t
                    for t in value
                )
                cell.own |= value
                first.append((cell, self._operand(owner, value)))
        for address, word in self.blocks.words(block).items():
            if (operand := self.constant(word)) is not NOTHING:
                may_be_number = word < self._program.lowest_sure_address and operand.pointers
                if operand.bits == marks.OUTSIDE or may_be_number:
                    kinds = {place.type.kind for place in self.places_at(address)}
                    if "pointer" not in kinds and (kinds or not may_be_number):
                        continue
                for at in {block.cell_of(address), block.cell_of(address + 3)}:
                    first.append((self.cell(block, at), operand))
        self._work.spend(len(first), "following pointers")
        for cell, operand in first:
            self.flow.feed(operand, cell)

    def _opened(self, block: Block) -> None:
        if block not in self._cells:
            self._cells[block] = {}
            self._fill(block)
        for cell in tuple(self._cells[block].values()):
            self._open_cell(cell)
        self.first_values += self._first[block]

    def _open_cell(self, cell: Cell) -> None:
        if cell.block.is_constant:
            self.flow.connect(cell, self._opening)
            return
        self.flow.stop_following(cell)
        self.flow.stop_following(cell.written)
        places = self.places(cell)
        bits = marks.ANYTHING if places else marks.UNSEEN
        if tracked := self._members.tracked(places):
            bits = sum(set(map(self._members.put_unseen, tracked)))
        self.flow.add(cell.written, bits)
        if not tracked:
            # What is written to it has escaped, and comes back as a guess like any other.
            cell.written.narrow = _unfollowed

    def places(self, cell: Cell) -> tuple[Place, ...]:
        """What a cell is by the type of its object."""
        if cell.block is self._elsewhere:
            return ()
        if owner := cell.block.owner:
            return self._members.places.of_term(owner, Term(STACK, 0, cell.address)) or ()
        return self.places_at(cell.address)

    def places_at(self, address: int) -> tuple[Place, ...]:
        return self._members.places.of_static(Term(ADDRESS, address))

    def reach(self, pointer: Pointer, length: int) -> list[Cell] | None:
        """None if the cells are too many to follow. The object is then open."""
        if (key := (pointer, length)) not in self._reached:
            found = self.blocks.reach(pointer, length)
            if found is None:
                self.flow.open(pointer.block)
            self._work.spend(1 + len(found or ()), "following pointers")
            if found is not None and (before := self.blocks.before(pointer)):
                self.flow.open(before)
                found.append((self._elsewhere, 0))
            self._reached[key] = None if found is None else [self.cell(*one) for one in found]
        return self._reached[key]

    def narrowed(self, narrowing: Narrowing, bits: int) -> int:
        result = bits & ~(marks.UNSEEN | marks.ANYTHING)
        if narrowing.is_data and (named := bits & (self.marks.functions | self.marks.guesses)):
            self.flow.add(self.lost, named)
            result = result & ~named | marks.ANYTHING
        result |= narrowing.unseen if bits & marks.UNSEEN else 0
        return result | (narrowing.anything if bits & marks.ANYTHING else 0)

    def is_misread(self, cell: Cell, site: Site | None) -> bool:
        """Whether a member for data is read from, or written to, one for functions. The
        pointer is then most likely one that only other callers pass."""
        if not site or not (places := self.places(cell)):
            return False
        return all(p.type.is_function_pointer for p in places) and self._members.reads_data(site)

    def read(self, address: Operand, length: int, into: Holder, site: Site | None) -> None:
        """`into` gets all that lies at an address."""
        flow, seen = self.flow, set[Cell]()

        def connect(pointers: Iterable[Pointer]) -> None:
            for pointer in pointers:
                cells = self.reach(pointer, length)
                if cells is None:
                    flow.add(into, marks.UNSEEN)
                for cell in cells or ():
                    if cell not in seen:
                        seen.add(cell)
                        if self.is_misread(cell, site):
                            flow.connect(cell, self.lost)
                            flow.add(into, marks.ANYTHING)
                        else:
                            flow.connect(cell, into)

        def watcher(bits: int, pointers: Collection[Pointer]) -> None:
            if bits & self.marks.unknown:
                flow.add(into, marks.OUTSIDE if address == _OUTSIDE else marks.UNSEEN)
            if pointers:
                flow.later(partial(connect, pointers))

        flow.watch(address, watcher)

    def write(self, address: Operand, length: int, value: Operand, site: Site | None) -> None:
        if value == NOTHING:
            return
        flow, write = self.flow, Write(value, site)
        self.writes.append(write)

        def lose() -> None:
            if not write.is_lost:
                write.is_lost = True
                flow.feed(value, self._opening)

        def watcher(bits: int, pointers: Collection[Pointer]) -> None:
            if bits & self.marks.unknown:
                lose()
            for pointer in pointers:
                cells = [] if pointer.block.is_constant else self.reach(pointer, length)
                if cells is None:
                    lose()
                for cell in cells or ():
                    if self.is_misread(cell, site):
                        flow.feed(value, self.lost)
                        flow.add(cell.written, marks.ANYTHING)
                    elif cell not in write.cells and not cell.block.is_constant:
                        write.cells[cell] = None
                        flow.feed(value, cell.written)

        flow.watch(address, watcher)

    def functions_in(self, block: Block) -> int:
        """The marks of all that an object ever holds."""
        self.cell(block, block.cell_of(block.start))
        bits = 0
        for cell in self._cells[block].values():
            bits |= cell.bits
        return bits


def _unfollowed(bits: int) -> int:
    return bits & (marks.ANYTHING | marks.OPEN | marks.RETURN)


def _own_values(routine: Routine, block: Block) -> Iterable[tuple[int, Value]]:
    """What a function stores in an object of its frame. Above the frame lie its arguments."""
    frame = routine.frame
    for offset, value in frame.stored.items():
        if block.start - 4 < offset < block.end and not any(t.kind == LINK for t in value):
            yield offset, value
    if block.start >= 0 or routine.is_variadic:
        for offset in range(max(0, block.start & ~3), block.end, 4):
            yield offset, frame.read({}, offset)
