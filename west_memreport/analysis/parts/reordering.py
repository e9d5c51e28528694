"""Which structures may have their members in another order, and the smallest such order."""

from __future__ import annotations

import re
from functools import cached_property

from ...readers.debug_info.shapes import Field, Shape
from .construction import Construction
from .measuring import Measuring
from .own_source import OwnSource
from .program import Program
from .resizing import Resizer
from .structures import Identity, Structures

_FILLER = re.compile(r"_*(reserved|rsvd|rfu|pad|padding|unused|spare)_*\d*", re.I)


class Reordering:
    def __init__(
        self, program: Program, structures: Structures, source: OwnSource, measuring: Measuring
    ) -> None:
        self._program, self._structures, self._source = program, structures, source
        self._measuring, self._construction = measuring, Construction(source)
        self.repacked = Resizer(structures.packing, self.may_reorder)
        """With every structure in its smallest order, if it may be reordered."""
        self._objections: dict[Identity, str | None] = {}

    def better_order(self, shape: Shape) -> list[Field]:
        """A structure's own members in their smallest order; none if they are in that."""
        if shape.kind != "struct" or not self.may_reorder(shape):
            return []
        order = [field for field, _ in self.repacked.arranged(shape)]
        return order if order != [field for field in shape.fields if field in order] else []

    def may_reorder(self, shape: Shape) -> bool:
        return not self.objection(shape)

    def objection(self, shape: Shape) -> str | None:
        """Why no other order is proposed for a structure."""
        if not self._program.declares(shape.site):
            return "it is not the application's"
        identity = self._structures.identity(shape)
        if identity not in self._objections:
            self._objections[identity] = self._structures.packing.obstacle(shape) or self._meaning(
                shape
            )
        return self._objections[identity]

    def _meaning(self, shape: Shape) -> str | None:
        """Evidence that something depends on where the members are."""
        if any(not field.shape.size for field in shape.fields[:-1]):
            return "a member without a size marks a place in it"
        if all(field.shape.is_volatile for field in shape.fields):
            return "all its members are volatile, as those of registers are"
        if any(_FILLER.fullmatch(field.name or "") for field in shape.fields[1:]):
            return "it has reserved members, as a fixed format has"
        if overlay := self._overlaid.get(self._structures.identity(shape)):
            return overlay
        if not self._source.is_at_hand:
            return "what depends on its layout is not known, because a source file cannot be read"
        return self._construction.objection(shape) or self._measuring.objection(shape)

    @cached_property
    def _overlaid(self) -> dict[Identity, str]:
        """The structures that lie in one of the application's unions or packed structures."""
        program, found = self._program, {}
        for unit in program.own_units:
            for position in program.outline(unit).contents.types:
                outer = program.shapes.at(unit, position)
                if outer.kind == "alias" or not program.declares(outer.site):
                    continue
                if outer.kind == "union" and len(outer.fields) > 1:
                    kind = "a union, whose other members may overlay it"
                elif self._structures.packing.is_packed(outer):
                    kind = "a packed structure"
                else:
                    continue
                for inner in self._structures.own_within(outer):
                    found[self._structures.identity(inner)] = (
                        f"it lies in {kind} ({program.where(outer.site)})"
                    )
        return found
