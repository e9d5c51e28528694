"""Initialised variables that nothing writes to."""

from __future__ import annotations

from ...base.requirements import install_hint
from ...readers.debug_info.shapes import Shape
from ...readers.elf import STB_LOCAL
from ...records.advice import Advice
from ...records.report import Item
from ..parts.binaries import Span
from ..parts.matches import Parts
from ..parts.names import source_name
from ..parts.structures import Variable
from .addresses import AddressUses
from .initialised import InitialisedData
from .mentions import Mentions


class Constants:
    def __init__(self, parts: Parts) -> None:
        self._program, self._structures = parts.program, parts.structures
        self._data = InitialisedData(parts.program)
        self._addresses = AddressUses(parts.program)
        self._mentions = Mentions(parts.program, parts.source)

    def advice(self, span: Span) -> Advice | str | None:
        """Advice if it is settled that nothing writes to it, and else what leaves that open."""
        if not self._data.load_image(span):
            return None
        variable = self._structures.variable(span)
        if variable and _has_volatile(variable.declared):
            return "It is not shown to be constant: it is volatile."
        try:
            doubt = self._addresses.why_writable(span.item) or self._doubt_in_source(variable)
        except ModuleNotFoundError as error:
            doubt = install_hint(error.name, portable=True)
        if doubt:
            return f"It is not shown to be constant: {doubt}."
        return Advice(
            f"{span.item.name} is never written, and is not `const`",
            f"Make it {_as_constant(variable)} wherever it is declared, and it is no longer "
            "copied to RAM. It is then read from flash, so it must not be needed while flash is "
            "being written.",
            {span.item.region: span.item.size},
            self._data.source_of(span),
            "const",
            span.item.name,
        )

    def _doubt_in_source(self, variable: Variable | None) -> str | None:
        program = self._program
        entry = program.entry_of(variable.span) if variable else None
        if not (variable and entry and (position := program.position(entry.site))):
            return "there is no debug information for it"
        item = variable.span.item
        is_unseen = self._has_discarded_user(item)
        return self._mentions.doubt(
            source_name(item), variable.declared, position, has_unseen_uses=is_unseen
        )

    def _has_discarded_user(self, item: Item) -> bool:
        """Whether a section that the linker left out refers to it."""
        linked, node = self._program.references(), self._program.node_of(item)
        assert linked and node and node.section
        kept = {(n.member, n.section.number) for n in linked.graph.nodes if n.section}
        for member, relocations in linked.graph.relocations.items():
            names = {
                index
                for index, symbol in enumerate(member.symbols)
                if (member is node.member and symbol.section == node.section.number)
                or (symbol.name == item.symbol and symbol.binding != STB_LOCAL)
            }
            left_out = (
                s for s in member.sections if s.allocated and (member, s.number) not in kept
            )
            if names and any(n in names for s in left_out for _, n in relocations.of(s.number)):
                return True
        return False


def _as_constant(variable: Variable | None) -> str:
    """For a pointer, a `const` in front would be about what it points to."""
    shape = variable.declared if variable else None
    while shape and shape.kind == "array":
        shape = shape.target
    if not shape or shape.kind != "pointer":
        return "`const`"
    if shape.target.kind == "function":
        return "`const` after the `*`, as in `(*const name)`,"
    return f"`{shape.spelling}const`"


def _has_volatile(shape: Shape) -> bool:
    return shape.is_volatile or any(_has_volatile(field.shape) for field in shape.element.fields)
