"""Which member of which structure an address points to.

All objects of one structure are taken together: a cell is a member of the structure, not of one
object. Types come from the parameters, variables and results that an address was derived from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ....readers.debug_info.types import VOID, Type
from ..code.parameters import Parameters
from ..code.program import Program
from ..code.routine import Routine
from ..code.values import (
    ADDRESS,
    LOADED,
    NUMBER,
    OPAQUE,
    PARAMETER,
    RESULT,
    SLOT,
    STACK,
    SYMBOLIC,
    UPPER,
    Term,
    Value,
    is_null,
    single,
)

Cell = tuple[str | int, int]
"""A structure's name, or the address of a variable that is none, and an offset in it."""
View = tuple[Type, int, int, str | int]
"""An object's type, an offset and a stride within it, and the object's name as a cell's owner."""

_MOST_STEPS = 32


class Place(NamedTuple):
    """A word of memory."""

    cell: Cell
    name: str | None
    type: Type
    owner: Type | None
    """The innermost structure around it."""


class Places:
    def __init__(
        self, program: Program, parameters: Parameters, routine_at: Callable[[int], Routine | None]
    ) -> None:
        self._program, self._parameters, self._routine_at = program, parameters, routine_at
        self._words: dict[tuple[Type, int, int, str | int], tuple[Place, ...]] = {}
        self._found: dict[tuple[int, Term], tuple[Place, ...] | None] = {}
        self._depth = 0
        self._located: dict[int, dict[tuple[int, int], set[tuple[Type, int]]]] = {}

    def at(
        self, routine: Routine, address: Value, thorough: bool = True
    ) -> tuple[Place, ...] | None:
        """The words that an address may point to; None if that is not known for sure. To be
        `thorough`, the function's variables are asked too, which takes time."""
        places: tuple[Place, ...] = ()
        for term in address:
            if not is_null(term):
                found = self.of_term(routine, term, thorough)
                if found is None:
                    return None
                places += found
        return places or None

    def of_term(
        self, routine: Routine, term: Term, thorough: bool = True
    ) -> tuple[Place, ...] | None:
        key = (2 * routine.start + thorough, term)
        if key not in self._found:
            self._found[key] = ()  # A list's next element has the type of the first.
            found = None
            if self._depth < _MOST_STEPS:
                self._depth += 1
                found = self._in_views(self._derived(routine, term, thorough))
                self._depth -= 1
            if found is None and thorough and term.kind not in (NUMBER, STACK):
                found = self._in_views(self._declared(routine, term), every=False)
            self._found[key] = found
        return self._found[key]

    def of_static(self, address: Term) -> tuple[Place, ...]:
        key = (-1, address)
        if key not in self._found:
            views = self._static_views(address.root + address.offset, address.stride)
            self._found[key] = self._in_views(views)
        return self._found[key] or ()

    def objects(self, routine: Routine, term: Term, beyond: tuple[str, ...] = ()) -> list[View]:
        """The objects that a pointer is known to point into. If its type is one of `beyond`, the
        function's variables may know of a larger one."""
        views = self._derived(routine, term) or []
        inside = [view for view in views if 0 <= view[1] < view[0].size]
        enough = inside and (
            term.kind in (ADDRESS, STACK) or any(view[0].name not in beyond for view in inside)
        )
        return inside if enough else inside + self._declared(routine, term)

    def _in_views(self, views: list[View] | None, every: bool = True) -> tuple[Place, ...] | None:
        found = [self.words(*view) for view in views or ()]
        if not any(found) or (every and not all(found)):
            return None
        return found[0] if len(found) == 1 else tuple(dict.fromkeys(p for f in found for p in f))

    def _derived(self, routine: Routine, term: Term, thorough: bool = True) -> list[View] | None:
        kind, root, offset, stride = term
        if kind in (ADDRESS, UPPER):
            return self._static_views(self._program.anchor(root, offset, stride), stride)
        if kind == STACK:
            variables = routine.frame.variables if not root else ()
            inside = [(t, offset - at) for at, t in variables if 0 <= offset - at < t.size]
            # Variables of different blocks share bytes, and a buffer among them says nothing.
            views: list[View] = [(t, at, stride, f"frame {routine.start}") for t, at in inside]
            return [view for view in views if self.words(*view)]
        pointers = self.types(routine, term, thorough)
        if not pointers or any(pointer.kind != "pointer" for pointer in pointers):
            return None
        return [(pointer.target.defined, offset, stride, "") for pointer in pointers]

    def types(self, routine: Routine, term: Term, thorough: bool = True) -> list[Type] | None:
        """The declared types of a term's root."""
        kind, root, _, _ = term
        if kind == PARAMETER:
            found = self._parameters.types(routine).get(root)
            return [found] if found else None
        if kind == RESULT and root in routine.calls:
            target = routine.calls[root].target
            callee = self._routine_at(target) if target is not None else None
            return [callee.subprograms[0].result] if callee and callee.subprograms else None
        if kind in (LOADED, SLOT):
            address = routine.loads[root] if kind == LOADED else single(STACK, 0, root)
            places = self.at(routine, address, thorough)
            pointers = [place.type for place in places or () if place.type.kind == "pointer"]
            return list(dict.fromkeys(pointers or (place.type for place in places or ())))
        return None

    def _static_views(self, address: int, stride: int) -> list[View] | None:
        static = self._program.static_at(address)
        if not static or not static.variable:
            return None
        kind = static.variable.type
        if stride and kind.is_function_pointer:
            return None  # It walks over variables that the linker has lined up.
        return [(kind, address - static.start, stride, static.start)]

    def _declared(self, routine: Routine, term: Term) -> list[View]:
        """What the function's variables say, which is all there is after a cast."""
        if routine.start not in self._located:
            self._located[routine.start] = _variable_types(routine)
        kind, root, offset, stride = term
        found = self._located[routine.start].get((kind, root), ())
        ordered = sorted(found, key=lambda one: (one[0].name or "", one[1]))
        return [(target, offset - start, stride, "") for target, start in ordered]

    def function_types(self, routine: Routine, term: Term, ask_variables: bool) -> list[Type]:
        """The types of function that a term is declared to point to."""
        found = [
            kind.target for kind in self.types(routine, term) or () if kind.is_function_pointer
        ]
        views = self._declared(routine, term) if ask_variables and not found else ()
        return found or [
            kind for kind, offset, _, _ in views if kind.kind == "function" and not offset
        ]

    def words(self, kind: Type, offset: int, stride: int, owner: str | int) -> tuple[Place, ...]:
        """The words of an object at an offset plus any multiple of a stride."""
        key = (kind, offset, stride, owner if kind.kind != "struct" else "")
        if key not in self._words:
            found = _words(kind, offset, stride, Place((owner, 0), None, VOID, None), 0)
            self._words[key] = tuple(dict.fromkeys(found))
        return self._words[key]


def _words(kind: Type, offset: int, stride: int, place: Place, depth: int) -> Iterator[Place]:
    """An index steps either from one whole object to the next, or within an array. In the second
    case the compiler may have folded the array's offset into the index."""
    if depth > 32:
        return
    if kind.kind == "array":
        element = kind.target.defined
        if element.size >= 4 and (stride or offset >= 0):
            yield from _words(element, offset % element.size, stride, place, depth + 1)
        return
    if stride and kind.size:
        offset %= kind.size
    if kind.kind != "struct":
        if kind.size >= 4 and 0 <= offset < kind.size and offset % 4 == 0:
            yield place._replace(type=kind)
        return
    for member in kind.members:
        at, inner = offset - member.offset, member.type
        here = Place((kind.label, member.offset), member.name, inner, kind)
        if (
            member.offset >= 0
            and at >= 0
            and (at < inner.size or (inner.kind == "array" and not inner.size))
        ):
            yield from _words(inner, at, stride, here, depth + 1)
        elif stride % (kind.size or 1):
            yield from _in_arrays(inner, at, stride, here, depth + 1)


def _in_arrays(kind: Type, offset: int, stride: int, place: Place, depth: int) -> Iterator[Place]:
    if kind.kind == "array":
        size = kind.target.defined.size
        if size >= 4 and (size % stride == 0 or stride % size == 0):
            for at in range(offset % min(size, stride), size, max(stride, 4)):
                yield from _words(kind, at, stride, place, depth)
    elif kind.kind == "struct" and depth < 32:
        for member in kind.members:
            here = Place((kind.label, member.offset), member.name, member.type, kind)
            yield from _in_arrays(member.type, offset - member.offset, stride, here, depth + 1)


def _variable_types(routine: Routine) -> dict[tuple[int, int], set[tuple[Type, int]]]:
    """For each root, the types that variables point to at some offset from it."""
    found: dict[tuple[int, int], set[tuple[Type, int]]] = {}
    for subprogram in routine.subprograms[:1]:
        for variable in subprogram.variables():
            if variable.type.kind != "pointer" or variable.type.target.kind not in (
                "struct",
                "pointer",
                "function",
            ):
                continue
            target = variable.type.target.defined
            for location in variable.locations:
                for kind, root, offset, _ in routine.value_at(location):
                    if kind in (*SYMBOLIC, ADDRESS) or (kind == OPAQUE and root):
                        found.setdefault((kind, root), set()).add((target, offset))
    return found
