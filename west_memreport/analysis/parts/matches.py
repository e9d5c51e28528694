"""The record of a variable, a type, a function or its inlined copies."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ...base.dataclasses import replace
from ...readers.debug_info.shapes import Shape
from ...records.parts import CodeLine, Line, Match
from ...records.report import Item
from .binaries import Span
from .code import Code, Run
from .copies import InlinedFunction, places_of, runs_of
from .lookup import Lookup, Subject
from .measuring import Measuring
from .members import Members
from .own_source import OwnSource
from .program import Position, Program
from .reordering import Reordering
from .structures import Structures, label_of

if TYPE_CHECKING:
    from .listing import Listings

_NO_SOURCES = "Log calls and asserts are not summed, because a source file cannot be read."
_MADE_BY_COMPILER = ("_ZTV", "_ZTT", "_ZTC", "_ZTI", "_ZTS", "_ZGV")
"""C++'s virtual tables, type information and guards."""
_NO_LISTING = "Only Thumb and RISC-V code can be disassembled."


class Parts:
    """What is inside the symbols of one image."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.code, self.structures = Code(program), Structures(program)
        self._members = Members(program, self.structures.packing)
        self.source = OwnSource(program)
        self.measuring = Measuring(program, self.structures, self.source)
        self.reordering = Reordering(program, self.structures, self.source, self.measuring)
        self.lookup = Lookup(program, self.code, self.structures)

    @cached_property
    def listings(self) -> Listings:
        from .listing import Listings

        return Listings(self.program)

    def match(self, subject: Subject, *, with_code: bool = False) -> Match:
        if isinstance(subject, Shape):
            return self._type(subject)
        if isinstance(subject, InlinedFunction):
            return self._inlined(subject, with_code)
        program, item = self.program, subject
        span = program.span_of(item)
        entry = program.entry_of(span) if span else None
        bare = Match(
            item.name,
            "function" if item.kind == "code" else "variable",
            (program.where(entry.site) if entry else None) or item.source,
            item.size,
            program.image.name,
            program.sizes_of(item, item.size),
            item.address,
        )
        if not span:
            return replace(bare, notes=(self._why_undescribed(item),))
        if item.kind == "code":
            return self._function(bare, span, with_code)
        return self._variable(bare, span)

    def _why_undescribed(self, item: Item) -> str:
        if not self.program.link.elf and not self.program.span_of(item):
            return "Its parts are not known: there is no ELF, and no object file has it."
        if (item.source or "").startswith("toolchain/"):
            return "Its parts are not known: its library has no debug information for it."
        if (item.symbol or "").startswith(_MADE_BY_COMPILER):
            return "The compiler made it, and describes no parts of it."
        if self.program.describes_file_of(item):
            return "Its parts are not known: the debug information of its file leaves it out."
        return "Its parts are not known: there is no debug information for it. Compile with -g."

    # Data.

    def _variable(self, bare: Match, span: Span) -> Match:
        structures = self.structures
        if not (variable := structures.variable(span)):
            return replace(bare, notes=(self._why_undescribed(span.item),))
        element, declared, notes = variable.element, variable.declared, []
        members, padding = self._members.of_variable(variable)
        count = variable.count
        taken = count * variable.stride
        if taken != bare.size and not (members and variable.is_extended):
            notes.append(f"Its type has {taken:,} B, and the image has {bare.size:,} B for it.")
        is_array = declared.plain.kind == "array"
        spelling = declared.spelling
        if variable.pool:
            spelling = f"a {variable.pool} of {structures.name_of(element)}"
        reorders = any(map(self.reordering.may_reorder, structures.own_within(element)))
        reorders &= not variable.is_extended
        return replace(
            bare,
            type=spelling,
            count=count if is_array else None,
            options=self._members.options_of(variable),
            members=members,
            padding=padding,
            repacked_size=variable.size_after(self.reordering.repacked) if reorders else None,
            order=self._order(element) if reorders else (),
            notes=(*notes, *self._objections(element)),
        )

    def _type(self, shape: Shape) -> Match:
        structures, plain = self.structures, shape.plain
        holders, sizes = structures.holders(plain), Counter[str]()
        for variable, holder in holders:
            sizes.update(self.program.sizes_of(variable.span.item, holder.size))
        reorders = any(map(self.reordering.may_reorder, structures.own_within(plain)))
        return Match(
            shape.spelling,
            "type",
            self.program.where(plain.site),
            plain.size,
            self.program.image.name,
            dict(sizes),
            type=plain.spelling,
            members=self._members.of_type(plain),
            padding=structures.packing.padding(plain),
            repacked_size=self.reordering.repacked.extent(plain).size if reorders else None,
            order=self._order(plain),
            holders=tuple(holder for _, holder in holders),
            notes=tuple(self._objections(plain)),
        )

    def _order(self, shape: Shape) -> tuple[str, ...]:
        order = self.reordering.better_order(shape)
        return tuple(map(label_of, order))

    def _objections(self, shape: Shape) -> Iterator[str]:
        structures = self.structures
        for own in structures.own_within(shape):
            if structures.packing.padding(own) and (objection := self.reordering.objection(own)):
                yield f"No other order is proposed for {structures.name_of(own)}: {objection}."

    # Code.

    def _function(self, bare: Match, span: Span, with_code: bool) -> Match:
        program, code = self.program, self.code
        runs, entry = code.runs(span), program.entry_of(span)
        position = program.position(entry.site) if entry else None
        home = position.source if position else span.item.source
        match = self._with_parts(replace(bare, frame=code.frame(span)), [(span, runs)], home)
        if with_code:
            match = self._with_code(match, [(span, runs)], home)
        if not any(run.site for run in runs):
            notes = (
                self._why_undescribed(span.item),
                *[_NO_LISTING] * (_NO_LISTING in match.notes),
            )
            return replace(match, own=None, lines=(Line(None, bare.size),), notes=notes)
        if cut := span.size - bare.size:
            note = (
                f"The linker shortened its code by {cut:,} B. The link failed, so it is not known "
                "where, and the parts are those of the object file."
            )
            lines, own = (*match.lines, Line(None, -cut)), (match.own or 0) - cut
            return replace(match, lines=lines, own=own, notes=(*match.notes, note))
        return match

    def _inlined(self, function: InlinedFunction, with_code: bool) -> Match:
        parts, sizes = runs_of(self.code, function), Counter[str]()
        for host, runs in parts:
            sizes.update(self.program.sizes_of(host.item, sum(run.size for run in runs)))
        places, position = places_of(self.program, function, parts), function.position
        bare = Match(
            function.name,
            "inlined",
            position and str(position),
            sum(place.size for place in places),
            self.program.image.name,
            dict(sizes),
            copies=tuple(places),
        )
        home = position.source if position else None
        match = self._with_parts(bare, parts, home, function)
        if not with_code:
            return match
        largest = max(parts, key=lambda part: sum(run.size for run in part[1]))
        note = f"The code is that within {largest[0].item.name}."
        return self._with_code(replace(match, notes=(*match.notes, note)), [largest], home)

    def _with_parts(
        self,
        match: Match,
        parts: Sequence[tuple[Span, Sequence[Run]]],
        home: str | None,
        function: InlinedFunction | None = None,
    ) -> Match:
        hosts = function.hosts if function else {}
        within = [copy for copies in hosts.values() for copy in copies]
        own, inlined = self.code.inlined((run for _, runs in parts for run in runs), within)
        logging, asserts = self.code.calls(parts)
        return replace(
            match,
            own=own,
            inlined=tuple(inlined),
            lines=tuple(self.code.lines(parts, home)),
            logging=logging,
            asserts=asserts,
            notes=(_NO_SOURCES,) * (logging is None),
        )

    def _with_code(
        self, match: Match, parts: Sequence[tuple[Span, Sequence[Run]]], home: str | None
    ) -> Match:
        lines: list[CodeLine] = []
        last: Position | None = None
        for span, runs in parts:
            if (listing := self.listings.of(span)) is None:
                return replace(match, notes=(*match.notes, _NO_LISTING))
            starts = [run.start for run in runs]
            for offset, size, text, _ in listing:
                run = runs[max(0, bisect_right(starts, offset) - 1)]
                if run.start <= offset < run.end:
                    position = None if text[0] == "." else self.code.position_of(run, home)
                    shown = self._text_at(position) if position and position != last else None
                    lines.append(CodeLine(offset, size, text, position and str(position), shown))
                    last = position
        return replace(match, code=tuple(lines))

    def _text_at(self, position: Position) -> str | None:
        file, line = self.program.file(position.path), position.line
        if line + 1 >= len(file.line_starts) or file.text == "\n":
            return None
        return " ".join(file.text[file.line_starts[line] : file.line_starts[line + 1]].split())

    def code_size(self, subjects: Iterable[Subject]) -> int | None:
        """All the bytes of some functions and inlined copies, which can lie within each other."""
        subjects = list(subjects)
        linked = {s for s in subjects if isinstance(s, Item) and s.kind == "code"}
        inlined = [s for s in subjects if isinstance(s, InlinedFunction)]
        runs = {
            (host.item, run.start, run.size)
            for function in inlined
            for host, found in runs_of(self.code, function, with_lines=False)
            if host.item not in linked
            for run in found
        }
        total = sum(item.size for item in linked) + sum(size for _, _, size in runs)
        return total if linked or inlined else None
