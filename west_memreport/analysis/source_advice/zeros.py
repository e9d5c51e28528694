"""Initialised variables that are nearly all zero."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...readers.debug_info.shapes import Shape
from ...records.advice import Advice
from ..parts.binaries import Span
from ..parts.matches import Parts
from .initialised import ORDINARY_INPUT, InitialisedData
from .wording import few

_CODE_TO_START, _CODE_FOR_A_WORD = 8, 8
"""The instructions and constants that it takes to find a variable, and to set one word of it."""


class Zeros:
    def __init__(self, parts: Parts) -> None:
        self._program, self._structures = parts.program, parts.structures
        self._data = InitialisedData(parts.program)

    def advice(self, span: Span) -> Advice | None:
        if (
            not (stored := self._data.load_image(span))
            or len(content := span.content) != stored.size
        ):
            return None
        filled = {match.start() for match in re.finditer(rb"[^\0]", content)}
        filled |= {offset + n for offset in span.relocations for n in range(4)}
        code = _CODE_TO_START + _CODE_FOR_A_WORD * len({offset // 4 for offset in filled})
        if not filled or 4 * code > stored.size:
            return None
        if (node := self._program.node_of(span.item)) and not ORDINARY_INPUT.match(node.name):
            return None
        variable = self._structures.variable(span)
        names = []
        if variable and variable.stride:
            if not _is_assignable(shape := variable.declared):
                return None
            ways = ("".join(self._steps_to(shape.plain, offset)) for offset in sorted(filled))
            names = list(dict.fromkeys(ways))
        which = few([name.removeprefix(".") for name in names if name]) or "those values"
        count = "1 byte that is" if len(filled) == 1 else f"{len(filled):,} bytes that are"
        return Advice(
            f"{span.item.name} is stored whole, for {count} not zero",
            f"Remove its initialiser, and set {which} in code before anything uses it.",
            {stored.region: stored.size - code},
            self._data.source_of(span),
            "zeros",
            span.item.name,
        )

    def _steps_to(self, shape: Shape, offset: int) -> Iterator[str]:
        """As in `.channels[2].gain`. It ends at a string, and at a library's structure, which has
        its own function to set it up."""
        if shape.kind == "array":
            element = shape.element
            if element.size > 1 and len(shape.lengths) == 1 and shape.target.plain is element:
                yield f"[{offset // element.size}]"
                yield from self._steps_to(element, offset % element.size)
            return
        for field in shape.fields:
            bit = field.bit or 0
            if bit // 8 <= offset < -(-(bit + (field.bits or 8 * field.shape.size)) // 8):
                yield f".{field.name}" * bool(field.name)
                inner = field.shape.element
                if not (field.name and inner.fields) or self._program.declares(inner.site):
                    yield from self._steps_to(field.shape.plain, offset - bit // 8)
                return


def _is_assignable(shape: Shape) -> bool:
    """Only an initialiser can set a constant member, or the pointer to virtual functions."""
    fields = shape.element.fields
    return not any(
        f.is_artificial or f.shape.is_const or not _is_assignable(f.shape) for f in fields
    )
