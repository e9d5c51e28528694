"""The initialised variables whose definitions a user can edit."""

from __future__ import annotations

import re

from ...records.report import Item
from ..parts.binaries import Span
from ..parts.names import source_name
from ..parts.program import Program

_SMALLEST = 64
ORDINARY_INPUT = re.compile(r"\.s?data(\.|$)")
_ORDINARY_SECTION = re.compile(r"\.?s?datas?")


class InitialisedData:
    """Only a variable in the ordinary section, since another may have been chosen for a reason."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def load_image(self, span: Span) -> Item | None:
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

    def source_of(self, span: Span) -> str | None:
        entry = self._program.entry_of(span)
        return (self._program.where(entry.site) if entry else None) or span.item.source
