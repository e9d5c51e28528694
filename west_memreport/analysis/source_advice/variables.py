"""Initialised variables that could be zeroed, or could be constant."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...base.requirements import install_hint
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.debug_info.shapes import Shape
from ...readers.elf import EM_ARM
from ...records.advice import Advice
from ...records.report import Item
from ..parts.matches import Parts
from ..parts.program import Span, source_name
from .wording import few

if TYPE_CHECKING:
    from .object_code import Callee, Signature

_SMALLEST = 64
_CODE_TO_START, _CODE_FOR_A_WORD = 8, 8
"""The instructions and constants that it takes to find a variable, and to set one word of it."""
_ORDINARY_INPUT = re.compile(r"\.s?data(\.|$)")
_ORDINARY_SECTION = re.compile(r"\.?s?datas?")


class InitialisedData:
    """Only a variable in the ordinary section, since another may have been chosen for a reason."""

    def __init__(self, parts: Parts) -> None:
        self._program, self._structures = parts.program, parts.structures

    def _load_image(self, span: Span) -> Item | None:
        item, stored = span.item, self._program.load_image_of(span.item)
        is_ordinary = item.kind == "data" and _ORDINARY_SECTION.fullmatch(item.section or "")
        is_worth_it = is_ordinary and item.size >= _SMALLEST
        is_copied = stored and stored.region != item.region
        return stored if is_worth_it and is_copied and not self._is_generated(span) else None

    def _is_generated(self, span: Span) -> bool:
        """Whether a macro or the compiler defines it, so that there is no definition to edit."""
        program, name = self._program, source_name(span.item)
        entry = program.entry_of(span)
        position = program.position(entry.site) if entry else None
        if not position or not program.tree.read(position.path):
            return name.startswith(("__compound_literal", "."))
        line = program.file(position.path).line(position.line)
        return not re.search(rf"\b{re.escape(name)}\b(?!\s*[,)])", line)

    def _source(self, span: Span) -> str | None:
        entry = self._program.entry_of(span)
        return (self._program.where(entry.site) if entry else None) or span.item.source

    # Nearly all zero.

    def zeros(self, span: Span) -> Advice | None:
        if not (stored := self._load_image(span)) or len(content := span.content) != stored.size:
            return None
        filled = {match.start() for match in re.finditer(rb"[^\0]", content)}
        filled |= {offset + n for offset in span.relocations for n in range(4)}
        code = _CODE_TO_START + _CODE_FOR_A_WORD * len({offset // 4 for offset in filled})
        if not filled or 4 * code > stored.size:
            return None
        if (node := self._program.node_of(span.item)) and not _ORDINARY_INPUT.match(node.name):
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
            self._source(span),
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

    # Never written.

    def constant(self, span: Span) -> Advice | str | None:
        """Advice if it is settled that nothing writes to it, and else what leaves that open."""
        if not self._load_image(span):
            return None
        variable = self._structures.variable(span)
        if variable and _has_volatile(variable.declared):
            return "It is not shown to be constant: it is volatile."
        try:
            doubt = self._doubt(span.item)
        except ModuleNotFoundError as error:
            doubt = install_hint(error.name, portable=True)
        if doubt:
            return f"It is not shown to be constant: {doubt}."
        return Advice(
            f"{span.item.name} is never written, and is not `const`",
            "Make it `const`, and it is no longer copied to RAM. It is then read from flash, so "
            "it must not be needed while flash is being written.",
            {span.item.region: span.item.size},
            self._source(span),
            "const",
            span.item.name,
        )

    def _doubt(self, item: Item) -> str | None:
        from .object_code import can_follow
        from .writes import doubt_about

        linked, node = self._program.references(), self._program.node_of(item)
        if not (linked and linked.complete and node and node.member and node.section):
            return "that takes the map and all the object files, which LTO does not leave"
        if not can_follow(node.member):
            return "only Thumb and 32-bit RISC-V code can be followed"
        if node.section.size != item.size:
            return "it shares its section; compile with -fdata-sections"
        if not _ORDINARY_INPUT.match(node.name):
            return f"it was put in the section {node.name}"
        if self._has_offset_table:
            return "the code is position-independent"
        for user in linked.collector.referrers.get(node, ()):
            if item.region in user.sizes and _kind_of(linked, user) == "code":
                return f"{_name_of(linked, user)} runs from RAM, and may need it there"
        doubt = doubt_about(node, linked, self._signature_of)
        return doubt.words.replace("{}", _name_of(linked, doubt.node)) if doubt else None

    def why_exposed(self, node: SectionNode, linked: ImageGraph) -> str | None:
        """None if its address is used for nothing but the CPU's own loads and stores."""
        from .writes import doubt_about

        if not linked.complete or not node.member or self._has_offset_table:
            return "not all of the image's references are known"
        doubt = doubt_about(node, linked, self._signature_of, may_store=True)
        return doubt.words.replace("{}", _name_of(linked, doubt.node)) if doubt else None

    @property
    def _has_offset_table(self) -> bool:
        """Code then loads addresses from that table, and no relocation shows where they go."""
        link_map = self._program.link.map
        rows = (row for section in link_map.sections for row in section.rows) if link_map else ()
        is_arm = self._program.binaries[0].elf.machine == EM_ARM
        return any(row.name == ".got" and row.size > (0 if is_arm else 4) for row in rows)

    def _signature_of(self, callee: Callee) -> Signature | None:
        from .object_code import Signature

        program, linked = self._program, self._program.references()
        items = (linked.image.items[index] for index in callee.node.items) if linked else ()
        item = next((i for i in items if callee.name in (i.symbol, *i.aliases)), None)
        span = program.span_of(item) if item else None
        # A name such as `f.isra.0` is that of a copy whose parameters the compiler has changed.
        if not span or "." in callee.name or not (entry := program.entry_of(span)):
            return None
        if not (prototype := program.shapes.prototype(entry.unit, entry.position)):
            return None
        result, parameters, is_variadic = prototype
        words = sum(-(-shape.size // 4) + (shape.size > 4) for shape in parameters)
        words += bool(result.plain.fields) or result.size > 8
        # A constructor on Arm returns `this`, though it is declared without a result.
        is_method = callee.name.startswith("_Z") and result.plain.kind == "void"
        result_words = 1 if is_method else 0 if result.plain.is_float else min(2, result.size // 4)
        return Signature(None if is_variadic else words, result_words)


def _item_of(linked: ImageGraph, node: SectionNode) -> Item | None:
    index = linked.item_at(node)
    return None if index is None else linked.image.items[index]


def _name_of(linked: ImageGraph, node: SectionNode) -> str:
    item = _item_of(linked, node)
    return item.name if item else f"the section {node.name}"


def _kind_of(linked: ImageGraph, node: SectionNode) -> str | None:
    item = _item_of(linked, node)
    return item.kind if item else None


def _has_volatile(shape: Shape) -> bool:
    return shape.is_volatile or any(_has_volatile(field.shape) for field in shape.element.fields)


def _is_assignable(shape: Shape) -> bool:
    """Only an initialiser can set a constant member, or the pointer to virtual functions."""
    fields = shape.element.fields
    return not any(
        f.is_artificial or f.shape.is_const or not _is_assignable(f.shape) for f in fields
    )
