"""All the advice on an image's source, or that on one thing in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ...readers.debug_info.shapes import Shape
from ...records.advice import Advice
from ...records.report import Item
from ..parts.binaries import Span
from ..parts.copies import InlinedFunction, inlined_in
from ..parts.lookup import Subject
from ..parts.matches import Parts
from ..parts.resizing import Resizer
from ..parts.structures import Identity, label_of
from .constants import Constants
from .doubles import DoubleUse, double_use, is_for_doubles
from .inlining import inlining_advice
from .wording import few
from .zeros import Zeros

_LEAST_PADDING = 16


class Counsel(NamedTuple):
    advice: tuple[Advice, ...]
    notes: tuple[str, ...]
    """Why some advice that might be expected is not given."""


def ranked(advice: Iterable[Advice | None]) -> tuple[Advice, ...]:
    """The largest saving first, and each piece once."""
    unique = {(one.what, one.source): one for one in advice if one}
    return tuple(sorted(unique.values(), key=lambda a: (-sum((a.saves or {}).values()), a.what)))


class Adviser:
    """It advises only on the application's own source."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._program, self._structures = parts, parts.program, parts.structures
        self._zeros = Zeros(parts)
        self._constant = cache(Constants(parts).advice)
        self._repackings: dict[Identity, Advice | None] = {}

    def every(self) -> tuple[Advice, ...]:
        found = [advice for span in self._program.own_spans for advice in self._on_data(span)]
        found += (inlining_advice(self._parts, one) for one in self._inlined)
        return ranked([*found, self._doubles.advice if self._doubles else None])

    def on(self, subject: Subject) -> Counsel:
        if isinstance(subject, Shape):
            return Counsel(ranked(map(self._repacking, self._structures.own_within(subject))), ())
        if isinstance(subject, InlinedFunction):
            is_own = self._program.declares(subject.entry.site)
            return Counsel(ranked([inlining_advice(self._parts, subject)] if is_own else ()), ())
        span = self._program.span_of(subject)
        if not span or subject not in self._own_items:
            return Counsel((), ())
        found = list(self._on_data(span))
        found += (inlining_advice(self._parts, one) for one in self._inlined if span in one.hosts)
        if self._may_use_doubles(subject) and self._doubles and subject in self._doubles.items:
            found.append(self._doubles.advice)
        doubt = self._constant(span)
        return Counsel(ranked(found), (doubt,) if isinstance(doubt, str) else ())

    @cached_property
    def _own_items(self) -> set[Item]:
        return {span.item for span in self._program.own_spans}

    def _on_data(self, span: Span) -> Iterator[Advice | None]:
        if span.item.kind == "code":
            return
        yield self._zeros.advice(span)
        constant = self._constant(span)
        yield constant if isinstance(constant, Advice) else None
        if variable := self._structures.variable(span):
            yield from map(self._repacking, self._structures.own_within(variable.element))

    # Padding.

    def _repacking(self, shape: Shape) -> Advice | None:
        identity = self._structures.identity(shape)
        if identity not in self._repackings:
            self._repackings[identity] = self._work_out_repacking(shape, identity)
        return self._repackings[identity]

    def _work_out_repacking(self, shape: Shape, identity: Identity) -> Advice | None:
        structures = self._structures
        if not structures.packing.padding(shape) or not self._parts.reordering.may_reorder(shape):
            return None
        alone = Resizer(structures.packing, lambda other: structures.identity(other) == identity)
        if (size := alone.extent(shape).size) >= shape.size:
            return None
        saves = Counter[str]()
        for variable in structures.variables_holding(shape):
            item = variable.span.item
            saves.update(self._program.sizes_of(item, item.size - variable.size_after(alone)))
        if max(saves.values(), default=0) < _LEAST_PADDING:
            return None
        order = [label_of(field) for field, _ in alone.arranged(shape)]
        count = sum(holder.count for _, holder in structures.holders(shape))
        return Advice(
            f"{structures.name_of(shape)} could take {size:,} B, not {shape.size:,} B, and the "
            f"image has {count:,} of it",
            f"Order its members: {few(order, len(order))}. This changes any stored or sent "
            "layout. Initialisers that give its members by position need the new order too.",
            dict(+saves),
            self._program.where(shape.site),
            "padding",
            shape.name or structures.name_of(shape),
        )

    # Inlining.

    @cached_property
    def _inlined(self) -> list[InlinedFunction]:
        program = self._program
        hosts = (span for span in program.own_spans if span.item.kind == "code")
        is_own = cache(lambda function: program.declares(function.site))
        return inlined_in(program, self._parts.code, hosts, is_own)

    # Arithmetic.

    @cached_property
    def _doubles(self) -> DoubleUse | None:
        return double_use(self._parts)

    def _may_use_doubles(self, item: Item) -> bool:
        """A look at one object file, where the advice has to read them all."""
        members = self._program.link.objects.open(item.object or "")
        names = (s.name for member in members for s in member.symbols if not s.section)
        return not members or any(map(is_for_doubles, names))
