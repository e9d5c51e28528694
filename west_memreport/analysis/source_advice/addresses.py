"""What the linked code can do with a variable's address."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ...ledger.references.graph import LTO, SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.elf import EM_ARM
from ...records.report import Item
from ..parts.program import Program
from .initialised import ORDINARY_INPUT

if TYPE_CHECKING:
    from .object_code import Callee, Signature


class AddressUses:
    def __init__(self, program: Program) -> None:
        self._program = program

    def why_writable(self, item: Item) -> str | None:
        """None if no linked code can write to it, or needs it in RAM."""
        from .object_code import can_follow
        from .writes import doubt_about

        linked, node = self._program.references(), self._program.node_of(item)
        if not linked:
            return "that takes the linker's map"
        if unseen := self._unseen_code(linked):
            return unseen
        if not (node and node.member and node.section):
            return "no object file at hand has it"
        if not can_follow(node.member):
            return "only Thumb and 32-bit RISC-V code can be followed"
        if node.section.size != item.size:
            return "it shares its section; compile with -fdata-sections"
        if not ORDINARY_INPUT.match(node.name):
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

    def _unseen_code(self, linked: ImageGraph) -> str | None:
        """Without the linker script it is not known why a section was kept, but its code is."""
        opaque = [node for node in linked.graph.opaque if node.sizes]
        if any(node.root == LTO for node in opaque):
            return "that takes the object files, which LTO does not leave"
        if opaque:
            return f"the object file {opaque[0].object} cannot be read"
        if not linked.complete and self._program.link.script:
            return "the object files may have changed since the link"
        return None

    @cached_property
    def _has_offset_table(self) -> bool:
        """Code then loads addresses from that table, and no relocation shows where they go."""
        if not (link_map := self._program.link.map):
            return False
        rows = (row for section in link_map.sections for row in section.rows)
        is_arm = self._program.binaries[0].elf.machine == EM_ARM
        return any(row.name == ".got" and row.size > (0 if is_arm else 4) for row in rows)

    def _signature_of(self, callee: Callee) -> Signature | None:
        from .object_code import Signature

        program, linked = self._program, self._program.references()
        assert linked
        items = (linked.image.items[index] for index in callee.node.items)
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
