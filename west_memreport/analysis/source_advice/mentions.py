"""Whether the source would still compile if a variable were `const`.

The machine code does not settle that. It lacks whatever the compiler or the linker dropped, and
C++ refuses a constant even to a function that only reads it, unless that function says so.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...readers.debug_info.shapes import Field, Method, Shape
from ..parts.own_source import OwnSource
from ..parts.program import Position, Program

_MEMBER = re.compile(r"\s*\.\s*(\w+)")
_SUBSCRIPT = re.compile(r"\s*\[")
_BRACKET = re.compile(r"[\[\]]")
_ASSIGNS = re.compile(r"[\s)]*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)")
_STEPS = re.compile(r"(?:\+\+|--)[\s(*]*$")
_OF_ANOTHER = re.compile(r"(?:\.|->|\b(?:struct|union|class|enum))\s*$")
_UNEVALUATED = re.compile(r"\b(?:sizeof|ARRAY_SIZE)[\s(*]*$")
_EXTERNAL = re.compile(r"\bextern\b[^;{}()=]*$")
_TAKES_ADDRESS = re.compile(r"(?:[-+*(,={?:]|\)|\breturn)\s*&[\s(]*$")
_ENDS_OPERAND = re.compile(r"\s*[),;:}]")
_CONTEXT = 120


class _Mention(NamedTuple):
    """A variable's name, with the subscripts and members that follow it."""

    path: str
    where: str
    is_cpp: bool
    before: str
    after: str
    shape: Shape | None
    """Of what it selects. None for a method, or if that is not known."""
    method: str | None
    methods: list[Method]


class Mentions:
    def __init__(self, program: Program, source: OwnSource) -> None:
        self._program, self._source = program, source

    def doubt(
        self, name: str, shape: Shape, definition: Position, *, has_unseen_uses: bool
    ) -> str | None:
        """`has_unseen_uses` says that some code which refers to it was not followed."""
        if not self._source.is_at_hand:
            return "a source file cannot be read"
        if self._has_mutable(shape):
            return "it has a `mutable` member, which keeps it in RAM"
        is_cpp = definition.path in self._source.cpp_paths
        for mention in self._find(name, shape, definition):
            is_elsewhere = mention.path != definition.path and self._source.is_unit(mention.path)
            if is_elsewhere and _EXTERNAL.search(mention.before) and is_cpp:
                return f"C++ would hide a constant from the declaration at {mention.where}"
            if _EXTERNAL.search(mention.before) or _UNEVALUATED.search(mention.before):
                continue
            if _ASSIGNS.match(mention.after) or _STEPS.search(mention.before):
                return f"{mention.where} assigns to it"
            if any(method.needs_mutable for method in mention.methods):
                return f"{mention.where} calls {mention.method}, which is not a `const` method"
            if mention.is_cpp and not self._only_reads(mention):
                return f"C++ may refuse a constant at {mention.where}"
            if has_unseen_uses and not self._only_reads(mention):
                return f"code that is not linked uses it, and {mention.where} may write to it"
        return None

    def _has_mutable(self, shape: Shape) -> bool:
        fields = shape.element.fields
        declarations = (d for f in fields for d in self._source.declarations(f.name, f.site))
        is_here = any(re.search(r"\bmutable\b", before) for before, _ in declarations)
        return is_here or any(self._has_mutable(field.shape) for field in fields)

    def _only_reads(self, mention: _Mention) -> bool:
        if mention.methods:
            return True
        shape = mention.shape
        if not shape or shape.plain.kind not in ("number", "pointer"):
            return False
        if _TAKES_ADDRESS.search(mention.before):
            return False
        may_be_bound = mention.is_cpp and _ENDS_OPERAND.match(mention.after)
        return not (may_be_bound and self._has_reference_to(shape))

    def _has_reference_to(self, shape: Shape) -> bool:
        """Whether the source declares a reference to a type that is not `const`."""
        words = {re.escape(one.spelling.split()[-1]) for one in (shape, shape.plain)}
        references = rf"(\bconst\s+)?(?:\b(?:auto|T)|{'|'.join(words)})\s*&(?!&)"
        return not all(re.findall(references, self._source.cpp_code))

    def _find(self, name: str, shape: Shape, definition: Position) -> Iterator[_Mention]:
        """All but its definition."""
        for path in self._source.paths:
            file, is_cpp = self._program.file(path), path in self._source.cpp_paths
            is_defined = path != definition.path
            for found in re.finditer(rf"\b{re.escape(name)}\b", file.code):
                line = file.line_at(found.start())
                before = file.code[max(0, found.start() - _CONTEXT) : found.start()]
                if _OF_ANOTHER.search(before):
                    continue
                if not is_defined and line == definition.line:
                    is_defined = True
                    continue
                where = f"{path.rpartition('/')[2]}:{line}"
                end, selected, method, methods = _selection(file.code, found.end(), shape)
                after = file.code[end : end + _CONTEXT]
                yield _Mention(path, where, is_cpp, before, after, selected, method, methods)


def _selection(
    code: str, at: int, whole: Shape
) -> tuple[int, Shape | None, str | None, list[Method]]:
    """Where the subscripts and members end, and the part or the methods that they select."""
    shape: Shape | None = whole
    dimension = 0
    while True:
        if subscript := _SUBSCRIPT.match(code, at):
            at = _after_bracket(code, subscript.end())
            if not shape or shape.plain.kind not in ("array", "pointer"):
                shape = None
            elif (dimension := dimension + 1) >= len(shape.plain.lengths):
                shape, dimension = shape.plain.target, 0
        elif member := _MEMBER.match(code, at):
            at, name = member.end(), member[1]
            if shape and (methods := [m for m in _methods_of(shape) if m.name == name]):
                # Of two overloads, a constant takes the `const` one.
                return at, None, name, [m for m in methods if not m.needs_mutable] or methods
            shape = next((f.shape for f in _fields_of(shape) if f.name == name), None)
        else:
            return at, shape, None, []


def _after_bracket(code: str, at: int) -> int:
    depth = 1
    for bracket in _BRACKET.finditer(code, at):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    return len(code)


def _fields_of(shape: Shape | None) -> list[Field]:
    """With those of its bases and unnamed members."""
    fields = shape.plain.fields if shape else []
    return fields + [inner for f in fields if not f.name for inner in _fields_of(f.shape)]


def _methods_of(shape: Shape) -> list[Method]:
    bases = (field.shape for field in shape.plain.fields if field.is_base)
    own = shape.plain.methods
    hidden = {method.name for method in own}
    return own + [m for base in bases for m in _methods_of(base) if m.name not in hidden]
