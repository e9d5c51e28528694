"""Which models a firmware gives to TFLite Micro's interpreter, from its machine code."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from ...base.errors import InputError
from ...readers.debug_info.scopes import Location
from ...readers.elf import STB_LOCAL, Elf
from ...readers.machine_code import operations
from ...records.models import Model
from ...records.report import Image, Item
from ..stacks.code import values
from ..stacks.code.blocks import Code
from ..stacks.code.program import Program
from ..stacks.code.routine import Call, Routine
from ..stacks.code.values import Term, Value

_MODEL_ARGUMENT = 1
"""Of each constructor; the first is `this`."""
_ROOT_OF = re.compile(r"(tflite::GetModel|flatbuffers::Get(Mutable)?Root<tflite::Model>)\(")
_NOT_CPP = re.compile(r"\.(c|s|S)$")
_LONGEST_CHAIN, _MOST_STEPS = 12, 2000


def foreign_model(
    image: Image, elf: Elf, models: Sequence[Model], constructors: Sequence[Item]
) -> str | None:
    """A clause, unless every interpreter is surely made for one of `models`."""
    try:
        tracer = _Tracer(image, Program(elf, None), models)
    except InputError:
        return "its machine code cannot be followed to see which models it loads"
    starts = {item.address for item in constructors}
    calls = [pair for start in starts for pair in tracer.calls_of(start)]
    # One constructor may pass its model on to another.
    calls = [(routine, call) for routine, call in calls if routine.start not in starts]
    for routine, call in calls:
        if not tracer.is_found(routine, routine.argument(call, _MODEL_ARGUMENT)):
            name = tracer.names[routine.start]
            return f"the model that {name} gives to the interpreter is not known to be one of them"
    return None if calls else "no call that gives the interpreter its model was found"


def _may_make_interpreter(item: Item) -> bool:
    """Only C++ can, and TFLite Micro's own functions do not."""
    if item.kind != "code" or item.run_address is not None or _NOT_CPP.search(item.source or ""):
        return False
    return not item.name.startswith("tflite::") or "/lite/" not in (item.source or "")


class _Tracer:
    """Follows a pointer back to where it comes from. Whatever it cannot follow is not a model."""

    def __init__(self, image: Image, program: Program, models: Sequence[Model]) -> None:
        self._program = program
        self._spans = [(model.address or 0, model.file_bytes or 0) for model in models]
        self.names = {item.address: item.name for item in image.items if item.kind == "code"}
        code = Code(program, ())
        self._routine = cache(lambda function: Routine(code, function, function.start))
        starts = {item.address for item in image.items if _may_make_interpreter(item)}
        self._routines = [self._routine(f) for f in program.functions.values() if f.start in starts]
        self._steps = 0

    def calls_of(self, start: int) -> list[tuple[Routine, Call]]:
        return [
            (r, call) for r in self._routines for call in r.calls.values() if call.target == start
        ]

    def is_found(self, routine: Routine, value: Value, depth: int = 0) -> bool:
        """Whether a value surely points into one of the models, or is null."""
        self._steps += 1
        if not value or depth > _LONGEST_CHAIN or self._steps > _MOST_STEPS or routine.unreadable:
            return False
        return all(self._is_found(routine, term, depth + 1) for term in value)

    def _is_found(self, routine: Routine, term: Term, depth: int) -> bool:
        kind, root, offset, stride = term
        if (address := values.exact(term)) is not None:
            return not address or self._is_in_model(address)
        # GetModel() adds the model's first word to its address.
        if kind in (values.ADDRESS, values.UPPER):
            first_words = (self._program.word(start) for start, _ in self._spans)
            return self._is_in_model(root + offset) or root in first_words
        if kind == values.LOADED and stride and self.is_found(routine, routine.loads[root], depth):
            return True
        if kind == values.OPAQUE:
            return any(
                values.only(operand) != 0 and self.is_found(routine, operand, depth)
                for operand in self._summands(routine, root)
            )
        sources = None
        if kind == values.RESULT:
            call = routine.calls.get(root)
            if call and _ROOT_OF.search(self.names.get(call.target or -1, "")):
                sources = [(routine, routine.argument(call, 0))]
        elif kind == values.PARAMETER:
            sources = self._arguments(routine, root)
        elif kind == values.LOADED:
            sources = self._stored(routine, values.only(routine.loads[root]))
        return bool(sources) and all(self.is_found(r, value, depth) for r, value in sources or ())

    def _summands(self, routine: Routine, address: int) -> Iterator[Value]:
        """What the instruction at an address adds up, if it is an addition."""
        for instruction in self._program.code(routine.function):
            if instruction.address == address and len(instruction.operations) == 1:
                code, _, *registers = instruction.operations[0]
                if code != operations.SUM:
                    continue
                for register in registers:
                    yield routine.value_at(Location(address, address, "register", register, 0))

    def _arguments(self, routine: Routine, index: int) -> list[tuple[Routine, Value]] | None:
        """None if the function may have other callers, in C or through a pointer."""
        pointer = routine.start + self._program.architecture.code_bit
        is_taken = any(pointer in other.constants for other in self._routines)
        if is_taken or not routine.function.name.startswith("_Z") or self._is_in_data(pointer):
            return None
        return [(r, r.argument(call, index)) for r, call in self.calls_of(routine.start)]

    def _stored(self, routine: Routine, address: int | None) -> list[tuple[Routine, Value]] | None:
        """All that a variable can hold. None unless it is a static pointer whose own address goes
        nowhere."""
        symbol = None if address is None else self._program.object_at(address)
        if not symbol or symbol.binding != STB_LOCAL or symbol.size != 4:
            return None

        def names_it(value: Value) -> bool:
            return any(values.exact(term._replace(stride=0)) == symbol.address for term in value)

        sources = [(routine, values.number(self._program.word(symbol.address) or 0))]
        for other in self._routines:
            if self._gives_away(other, names_it, 0):
                return None
            sources += [
                (other, value) for place, value, _ in other.stores.values() if names_it(place)
            ]
        return None if self._is_in_data(symbol.address) else sources

    def _gives_away(self, routine: Routine, is_it: Callable[[Value], bool], depth: int) -> bool:
        """Whether a function stores a pointer, returns it, or hands it to one that may use it."""
        kept = (routine.results[0], *(store.value for store in routine.stores.values()))
        in_frame = (value for call in routine.calls.values() for value in call.slots.values())
        return any(map(is_it, (*kept, *in_frame))) or any(
            is_it(value) and self._may_use(call.target, index, depth + 1)
            for call in routine.calls.values()
            for index, value in enumerate(call.arguments)
        )

    def _may_use(self, start: int | None, index: int, depth: int) -> bool:
        """An address is often left in a register that the callee does not take as an argument."""
        self._steps += 1
        function = self._program.functions.get(start or -1)
        if not function or depth > _LONGEST_CHAIN or self._steps > _MOST_STEPS:
            return True
        callee = self._routine(function)

        def is_it(value: Value) -> bool:
            return any(term[:2] == (values.PARAMETER, index) for term in value)

        writes = any(is_it(store.address) for store in callee.stores.values())
        return writes or bool(callee.unreadable) or self._gives_away(callee, is_it, depth)

    def _is_in_data(self, word: int) -> bool:
        return not all(self._is_in_model(at) for at, _ in self._program.find_words({word}))

    def _is_in_model(self, address: int) -> bool:
        return any(0 <= address - start < size for start, size in self._spans)
