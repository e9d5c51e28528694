"""What each indirect call can reach, and the check that no function is left out of account."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from ....readers.debug_info.types import Type
from ....readers.elf import SHF_WRITE
from ....records.stacks import Reached
from ..code import values
from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..code.values import ADDRESS, LOADED, NUMBER, PART, UPPER, Term, Value
from ..precedent import Precedent
from . import marks
from .account import Account
from .escapes import Escapes
from .flow import Holder, Operand
from .members import Members
from .network import Network
from .signatures import ABSENT, OWNER, UNKNOWN, Shape, is_prototype, shape_of, shape_of_call
from .ways import ways_from

_MOST_LOADS, _ENTRY_SHAPE = 3, ("void", "*", "*", "*")
_SVC_VECTOR = 4 * 11
_BY_MEMBER: Reached = "member"


class ThreadInterface(NamedTuple):
    """What the flow of pointers must know of threads and interrupts."""

    entries: Mapping[int, int]
    """For each function that starts a thread, which of its parameters is the entry."""
    kept: Mapping[int, Collection[int]]
    """Its parameters that are for the new thread's stack alone."""
    starters: Collection[int]
    """The functions that call a new thread's entry, which is their first parameter."""
    entered: Collection[int]
    """Those that only the hardware or a switch of threads enters."""
    switchers: Collection[int]
    """Hand-written functions whose last jump goes on with a thread, and is no call."""
    vectors: Sequence[range]
    """The words that hold such functions."""
    static_entries: Sequence[range]
    """The words that hold the entries of threads that are defined statically."""
    stacks: Sequence[range]
    uncopied: Collection[str]
    """Structures that are never copied as a whole."""


class Targets(NamedTuple):
    functions: Mapping[int, Reached]
    is_guess: bool
    """Some of what it calls was not followed, even if no function fits."""
    is_outside: bool
    """It may also call code that the ELF does not hold."""


class Pointers:
    def __init__(
        self, routines: Routines, kernel: ThreadInterface, precedent: Precedent | None = None
    ) -> None:
        self._precedent = precedent
        self._routines, self._program, self._kernel = routines, routines.program, kernel
        self._entries = Holder()
        handed: dict[int, dict[int, Holder | None]] = {
            start: dict.fromkeys(kernel.kept[start]) | {entry: self._entries}
            for start, entry in kernel.entries.items()
        }
        members = Members(routines, kernel.uncopied)
        self.network = network = Network(routines, members, kernel.stacks, handed, kernel.entered)
        self.memory, self.marks = network.memory, network.members.marks
        self.places = network.members.places
        self._tables = [*kernel.vectors, *kernel.static_entries]
        self._started: set[int] = set()
        self.escapes = Escapes(self._program, network.members, self.memory, self._tables)
        self._sites = {
            (routine, call.address): network.operand(routine, call.pointer)
            for routine in routines
            for call in routine.calls.values()
            if call.target is None and not (call.tail and routine.start in kernel.switchers)
        }
        self.targets: dict[tuple[Routine, int], Targets] = {}
        """By routine and address, for every indirect call."""
        self._widened: set[tuple[Routine, int]] = set()
        self._shapes: dict[tuple[Routine, int], list[Shape]] = {}
        self._resolved: dict[tuple[Routine, int, int], Targets] = {}
        self._stored: dict[int, list[int]] = {}
        """Where each function's address is in the data."""
        self.taken = self._find_taken()
        self._guessable = sum(map(self.marks.function, self.taken.difference(kernel.entered)))
        self._private = sum(map(self.marks.function, self._find_private()))
        self._start()
        self._solve()
        self.unaccounted = self._account()
        """Functions whose address gets away, and which no call in the program can reach."""

    def callers(self, start: int) -> Sequence[tuple[Routine, Call]]:
        """Direct or not."""
        return self.network.callers.get(start, ())

    def content(self, routine: Routine, value: Value) -> Operand:
        """All that a value can be, in any context."""
        operand, flow = self.network.operand(routine, value), self.network.flow
        flow.run()
        return Operand(operand.all_bits, flow.pointers_of(operand))

    def functions(self, routine: Routine, value: Value) -> list[int]:
        """Those that a value may be, as far as its type allows."""
        bits = self.content(routine, value).bits
        kinds = [k for term in value for k in self.places.function_types(routine, term, True)]
        return sorted(self._functions(bits, [shape_of(kind.signature) for kind in kinds]))

    def is_followed(self, routine: Routine, value: Value) -> bool:
        """Whether all the functions or stacks that a value may be were followed to it."""
        return not self.content(routine, value).bits & self.marks.unknown & ~marks.OPEN

    def is_from_members(self, routine: Routine, value: Value) -> bool:
        """Whether all that was not followed to a value is read from members of known types."""
        bits = self.content(routine, value).bits
        return not (bits | self.escapes.expand(bits).bits) & (marks.ANYTHING | marks.UNSEEN)

    def functions_held_by(self, address: int) -> set[int]:
        """All that the variable at an address may ever hold."""
        block = self.memory.blocks.at(address)
        bits = self.memory.functions_in(block) if block else 0
        self.network.flow.run()
        return self._functions(bits & (self.marks.functions | self.marks.guesses), [])

    def stacks(self, routine: Routine, value: Value) -> list[int]:
        """The stacks that a value may point to. One that was not followed may be any that has
        escaped."""
        bits = self.content(routine, value).bits
        held = bits | self.escapes.expand(bits).bits
        if held & (marks.ANYTHING | marks.UNSEEN):
            held |= self.escapes.stacks
        elif bits & self.marks.guesses:
            held |= self.escapes.stray_stacks
        return self.marks.stacks_in(held)

    def _find_taken(self) -> set[int]:
        program, taken = self._program, set[int]()
        for routine in self._routines:
            taken.update(f for f in map(program.pointee, routine.constants) if f is not None)
        bit, blocks = program.architecture.code_bit, self.memory.blocks
        for address, word in program.find_words({start + bit for start in program.functions}):
            block = blocks.at(address)
            is_word = address in blocks.words(block) if block else address % 4 == 0
            if is_word and not any(address in table for table in self._tables):
                self._stored.setdefault(word - bit, []).append(address)
        return taken | set(self._stored)

    def _find_private(self) -> set[int]:
        """Functions of a library without debug information, whose address only that takes."""
        program = self._program
        found = {f for f in self.taken if program.definitions and not program.subprograms(f)}
        if found:
            for routine in self._routines:
                if routine.subprograms:
                    found.difference_update(map(program.pointee, routine.constants))
        return {f for f in found if not any(map(self._is_described, self._stored.get(f, ())))}

    def _is_described(self, address: int) -> bool:
        static = self._program.static_at(address)
        return bool(static and static.variable)

    def _reads_trapped(self) -> bool:
        """Whether a handler may look at the registers of a system call. In Zephyr, each such call
        stands beside a direct one that takes the same arguments."""
        if self._kernel.starters:
            return False
        tables = self._kernel.vectors
        word = self._program.word(tables[0].start + _SVC_VECTOR) if tables else None
        handler = self._routines.by_start.get(self._program.pointee(word or 0) or -1)
        return not tables or bool(handler and (handler.loads or handler.calls))

    def _start(self) -> None:
        network, program, flow = self.network, self._program, self.network.flow
        network.add_routines(self.taken, follows_traps=self._reads_trapped())
        for table in self._kernel.static_entries:
            flow.feed(self.memory.constant(program.word(table.start) or 0), self._entries)
        for start in self._kernel.starters:
            for routine, call in self.callers(start):
                flow.feed(network.operand(routine, call.arguments[0]), self._entries)
                for value in call.arguments[1:4]:
                    network.lose(routine, value)
        # Data that has no symbol cannot be followed.
        for section in program.elf.sections:
            if section.allocated and section.has_content and section.flags & SHF_WRITE:
                for address in range(section.address, section.address + section.size - 3, 4):
                    if not program.object_at(address) and not self.memory.blocks.at(address):
                        flow.feed(
                            self.memory.constant(program.word(address) or 0), self.memory.lost
                        )

    def _solve(self) -> None:
        network, by_start = self.network, self._routines.by_start
        changed = True
        while changed:
            network.flow.run()
            while network.receivers.pass_on() or network.flow.is_busy:
                network.flow.run()
            self.escapes.update()
            changed = self._start_threads()
            self._resolved.clear()
            self._routines.work.spend(len(self.memory.writes), "following pointers")
            for (routine, address), operand in self._sites.items():
                call, known = routine.calls[address], self.targets.get((routine, address))
                found = self.resolve(routine, call, operand.all_bits)
                found = found._replace(functions=self._trampolines(operand) | dict(found.functions))
                if known:
                    found = found._replace(functions={**known.functions, **found.functions})
                self.targets[routine, address] = found
                if found.is_outside and not (known and known.is_outside):
                    network.leave(routine, call)
                    changed = True
                if routine.start in self._kernel.starters:
                    continue
                for target in sorted(found.functions.keys() - (known.functions if known else ())):
                    is_guess = found.functions[target] != "pointer"
                    network.add_target(routine, call, by_start[target], is_guess)
                    changed = True
            changed |= network.flow.is_busy

    def _start_threads(self) -> bool:
        """A thread gets its arguments by way of its new stack, where they are not followed."""
        self._started = self._functions(self._entries.bits, [_ENTRY_SHAPE])
        fresh = self._started - self.network.entered
        for start in fresh:
            self.network.enter(self._routines.by_start[start])
        return bool(fresh)

    def _trampolines(self, operand: Operand) -> dict[int, Reached]:
        """GCC calls a nested function through a few instructions in its parent's frame."""
        pointers = self.network.flow.pointers_of(operand)
        owners = {pointer.block.owner for pointer in pointers if pointer.block.owner}
        formed = (self._program.pointee(word) for owner in owners for word in owner.constants)
        return {f: "pointer" for f in formed if f is not None and self._program.is_nested(f)}

    def _split(
        self, bits: int, called: Callable[[], Sequence[Shape]], among: int
    ) -> dict[Reached, int]:
        """The marks of the functions that a value may be, by evidence, the loosest first.
        `called` gives the signatures that it is called with, and a guess is `among` some marks."""
        escapes = self.escapes
        in_members, shapes = escapes.expand(bits)
        is_anything = (bits | in_members) & (marks.ANYTHING | marks.UNSEEN)
        found: dict[Reached, int] = {"any": 0, "signature": 0}
        if is_anything or shapes:
            is_declared = shapes and () not in shapes and not bits & marks.ANYTHING
            own = [s for s in called() if is_prototype(s) or not is_declared]
            for shape in {*own, *filter(None, shapes)} or {()}:
                fitting = escapes.fitting(shape, escapes.strays & among) | escapes.unmatched
                fitting |= escapes.fitting(shape, among) if is_anything else 0
                if is_prototype(shape):
                    found["signature"] |= (
                        fitting & self._guessable & (~self._private | escapes.unmatched)
                    )
                else:
                    found["any"] |= fitting & self._guessable
        return found | {"member": in_members, "pointer": bits}

    def resolve(self, routine: Routine, call: Call, bits: int) -> Targets:
        """What a call reaches if it calls a value with these marks."""
        key = (routine, call.address, bits)
        if key not in self._resolved:
            if routine.start in self._kernel.starters and bits & self.marks.unknown:
                return Targets(dict.fromkeys(self._started, _BY_MEMBER), True, False)
            if key[:2] in self._widened:
                bits |= marks.ANYTHING
            parts, found = (
                self._split(
                    bits, lambda: self._shapes_of(routine, call), self._visible(routine, call)
                ),
                {},
            )
            for kind, part in parts.items():
                found.update(dict.fromkeys(self.marks.functions_in(part), kind))
            self._routines.work.spend(len(found), "following pointers")
            if self._precedent:
                guessed = [start for start, kind in found.items() if kind != "pointer"]
                for start in self._precedent.ruled_out(
                    self._routines, routine, call.address, guessed
                ):
                    del found[start]
            held = (bits | parts["member"]) & (marks.OUTSIDE | marks.ANYTHING)
            is_outside = held == marks.OUTSIDE or any(
                self._is_outside(routine, term, 0) for term in call.pointer
            )
            is_guess = bool(bits & self.marks.unknown & ~marks.OPEN)
            self._resolved[key] = Targets(found, is_guess, is_outside)
        return self._resolved[key]

    def _functions(self, bits: int, shapes: Sequence[Shape]) -> set[int]:
        parts = self._split(bits, lambda: shapes, self.escapes.escaped).values()
        return {function for part in parts for function in self.marks.functions_in(part)}

    def _shapes_of(self, routine: Routine, call: Call) -> list[Shape]:
        """The declared signatures of what is called, or else one made from its arguments."""
        if (key := (routine, call.address)) not in self._shapes:
            terms = [t for t in call.pointer if t.kind != ADDRESS and not values.is_null(t)]
            kinds = [self.places.function_types(routine, term, True) for term in terms]
            shapes = [shape_of(kind.signature) for some in kinds for kind in some]
            if shapes and all(shapes):
                self._shapes[key] = shapes
            else:
                arguments = [self._type(routine, call, value) for value in call.arguments]
                is_library = not routine.subprograms and self._program.definitions
                least = 2 if is_library and arguments[1] == OWNER else 0
                has_stacked = routine.has_stacked_arguments(call)
                least = max(least, routine.arguments_set_up(call))
                self._shapes[key] = [shape_of_call(arguments, least, has_stacked)]
        return self._shapes[key]

    def _type(self, routine: Routine, call: Call, value: Value) -> Type | str:
        if len(value) == 1 and not (term := next(iter(value))).offset and not term.stride:
            kinds = self.places.types(routine, term) or ()
            if len(kinds) == 1:
                return kinds[0]
        if any(len(way) == 1 for way in ways_from(routine, value, call.pointer) or ()):
            return OWNER
        return UNKNOWN if value else ABSENT

    def _visible(self, routine: Routine, call: Call) -> int:
        """The escaped functions that a call can know of. A library without debug information
        knows none of the program's structures, but may share one with it."""
        escapes = self.escapes
        if routine.subprograms or not self._program.definitions:
            return escapes.escaped
        loads = (routine.loads[term.root] for term in call.pointer if term.kind == LOADED)
        addresses = [address for some in loads for address in some]
        visible = escapes.strays | escapes.at_offsets({address.offset for address in addresses})
        return self._like_followed(routine, call, visible)

    def _like_followed(self, routine: Routine, call: Call, among: int) -> int:
        """Where a library's call was followed to functions of the program, they tell its
        signature. That says nothing of the library's own functions."""
        described = self._program.subprograms
        followed = self.marks.functions_in(self._sites[routine, call.address].all_bits)
        shapes = {shape_of(one.signature) for start in followed for one in described(start)}
        if not shapes or not all(map(is_prototype, shapes)):
            return among
        unknown = (f for f in self.marks.functions_in(among) if not described(f))
        found = sum(map(self.marks.function, unknown))
        for shape in shapes:
            found |= self.escapes.fitting(shape, among)
        return found

    def _is_outside(self, routine: Routine, term: Term, loads: int) -> bool:
        """Whether the function itself forms an address that the ELF does not hold, as that of a
        ROM's table, or calls instructions that are kept as data."""
        if term.kind == NUMBER and not loads and not term.stride:
            return not values.is_null(term)
        if term.kind == NUMBER:
            return not term.stride and 0 < term.offset < 0x1_0000
        if term.kind in (ADDRESS, UPPER) and not loads and not term.stride:
            is_formed = term.kind == UPPER or term.root in routine.constants
            return is_formed and self._program.pointee(term.root + term.offset) is None
        if term.kind not in (LOADED, PART) or loads >= _MOST_LOADS:
            return False
        sources = routine.loads[term.root]
        if self.network.operand(routine, sources).all_bits & self.marks.unknown == marks.OUTSIDE:
            return True
        return bool(sources) and all(self._is_outside(routine, at, loads + 1) for at in sources)

    def installed(self) -> list[int]:
        """The functions of a vector table that is set up in RAM. If the table is open, that is
        any escaped function that takes and returns nothing."""
        register = self.memory.vector_register
        cell, bits = self.memory.cell(register, register.start), 0
        is_open = bool(cell.bits & self.marks.unknown)
        for pointer in cell.pointers:
            if not pointer.block.is_constant:
                bits |= self.memory.functions_in(pointer.block)
                is_open |= pointer.block.is_open or bool(bits & self.marks.unknown)
        if self._kernel.starters:  # Zephyr only moves the table that it was linked with.
            is_open = False
        return self.marks.functions_in(
            bits | self.escapes.fitting(("void",), self.escapes.escaped * is_open)
        )

    def _account(self) -> list[int]:
        """Every function whose address is taken is reached by a call, is a thread's entry, or
        lies in a member that nothing calls. Where that is not so, we have lost track of it: it
        counts as a stray, and if it then fits no call, as fitting all."""
        account = Account(self._routines, self.network, self.escapes, self._stored)
        for is_last in (False, True):
            lost, blind = account.check(self._missing(), self._empty())
            bits = sum(map(self.marks.function, lost))
            if is_last:
                self.escapes.unmatched = bits
            if bits & ~self.escapes.strays or (is_last and bits) or blind - self._widened:
                self._widened |= blind
                self.escapes.add_strays(bits)
                self._solve()
        return sorted(account.check(self._missing(), {})[0])

    def _missing(self) -> set[int]:
        reached = {f for targets in self.targets.values() for f in targets.functions}
        return self.taken.difference(reached, self.network.entered, self.installed())

    def _empty(self) -> dict[tuple[Routine, int], int]:
        """The marks of each call that reaches nothing."""
        keys = (
            key for key, one in self.targets.items() if not one.functions and not one.is_outside
        )
        return {key: self._sites[key].all_bits for key in keys}
