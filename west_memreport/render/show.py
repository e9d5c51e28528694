"""What is inside a symbol, as text, Markdown and JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..records.parts import Comparison, Line, Match, Member, Show
from ..records.serial import to_json
from .advice import advice_blocks
from .document import Block, Cell, Heading, Table, byte_count, signed_bytes, to_markdown, to_text
from .summary import shortened

_ROWS, _MEMBER_ROWS, _MATCHES = 15, 60, 5
_KINDS = {"variable": "a variable", "type": "a type", "function": "a function"}
_PARTS = {"member": "Member", "inlined": "Own bytes of", "line": "Line"}


def render_show(show: Show, format: str, top: int | None = None) -> str:
    """`top` is the number of rows in each table, and 0 all of them."""
    if format == "json":
        return to_json(show)
    writer = _Writer(top, indent="  " if format == "text" else "\u2003")
    blocks = list(writer.document(show))
    return to_text(blocks) if format == "text" else to_markdown(blocks)


def _by_region(match: Match) -> str:
    return " and ".join(f"{size:,} B of {region}" for region, size in match.sizes.items())


def _more(count: int, what: str) -> Iterator[Block]:
    if count > 0:
        yield f"  and {count:,} more {what}; --top 0 lists them"


class _Writer:
    def __init__(self, top: int | None, indent: str) -> None:
        self._top, self._indent = top, indent

    def _limit(self, usual: int) -> int:
        return usual if self._top is None else self._top or 1 << 30

    def document(self, show: Show) -> Iterator[Block]:
        matches = show.matches
        names_images = len({match.image for match in matches}) > 1
        if matches[1:]:
            code = sum(match.kind in ("function", "inlined") for match in matches)
            total = f", with {byte_count(show.code_size)} of code in all" if code > 1 else ""
            yield Heading(f"{len(matches):,} matches{total}")
            rows = [
                (m.size, m.kind, shortened(m.name, 80), m.source or "", m.image * names_images)
                for m in matches
            ]
            yield Table(("Bytes", "Kind", "Name", "Source", "Image" * names_images), rows, "r")
        for match in matches[: self._limit(_MATCHES)]:
            yield from self._match(match, f" in {match.image}" * names_images)
        if left := matches[self._limit(_MATCHES) :]:
            yield ""
            yield f"The parts of the {len(left):,} smallest are left out; --top 0 shows them."
        for match in show.removed:
            kind = _KINDS.get(match.kind, "inlined")
            yield Heading(f"{match.name} was {kind} in the older build, with {match.size:,} B")

    def _match(self, match: Match, place: str) -> Iterator[Block]:
        if match.kind == "type":
            title = f"a type of {byte_count(match.size)}"
        elif match.kind == "inlined":
            times = "once" if len(match.copies) == 1 else f"{len(match.copies):,} times"
            title = f"inlined {times}, {_by_region(match)}"
        else:
            title = f"{_KINDS[match.kind]}, {_by_region(match)}"
        yield Heading(f"{match.name}{place}: {title}")
        if match.source:
            yield f"  {match.source}"
        is_data = match.kind in ("variable", "type")
        yield from self._data_facts(match) if is_data else _code_facts(match)
        yield from (f"  {note}" for note in match.notes)
        if match.against:
            yield from self._comparison(match.against)
        else:
            yield from self._data_tables(match) if is_data else self._code_tables(match)
        if match.code:
            yield Heading("Code")
            yield Table(("", "", ""), list(_code_rows(match)), "r")
        yield from advice_blocks(match.advice)

    # Data.

    def _data_facts(self, match: Match) -> Iterator[Block]:
        if match.kind == "variable" and match.type:
            count = match.count
            elements = f", {count:,} of {match.size // count:,} B each" if count else ""
            options = f", sized by {' and '.join(match.options)}" if match.options else ""
            yield f"  {match.type}{elements}{options}"
        if match.members and match.padding is not None:
            smaller = match.repacked_size is not None and match.repacked_size < match.size
            repacked = f" Reordered, it would take about {byte_count(match.repacked_size)}."
            padding = (
                f"{match.padding:,} B of it is padding." if match.padding else "It has no padding."
            )
            yield f"  {padding}{repacked * smaller}"
        if match.order and not any(advice.kind == "padding" for advice in match.advice):
            yield (
                f"  The smallest order is {', '.join(match.order)}. It changes any stored or "
                "sent layout. Initialisers that give its members by position need the new "
                "order too."
            )

    def _data_tables(self, match: Match) -> Iterator[Block]:
        if match.members:
            limit, depth = self._limit(_MEMBER_ROWS), 0
            every = list(self._member_rows(match.members, 0, 1 << 30))
            while depth < 16 and len(list(self._member_rows(match.members, 0, depth + 1))) <= limit:
                depth += 1
            rows = list(self._member_rows(match.members, 0, depth))
            title = "Member of each element" if match.count else "Member"
            yield ""
            yield Table(("Offset", "Bytes", title, "Type"), rows, "rr")
            yield from _more(len(every) - len(rows), "rows within these")
        if match.kind == "type":
            yield from self._holders(match)

    def _member_rows(
        self, members: Sequence[Member], depth: int, deepest: int
    ) -> Iterator[list[Cell]]:
        indent = self._indent * depth
        for member in members:
            kind = member.type + (
                f" : {member.bits}, from bit {member.first_bit}" if member.bits else ""
            )
            kind += f", sized by {' and '.join(member.options)}" if member.options else ""
            yield [member.offset, member.size, indent + (member.name or "(unnamed)"), kind]
            if depth < deepest:
                yield from self._member_rows(member.members, depth + 1, deepest)
            if member.hole and member.offset is not None:
                bits = (member.first_bit or 0) + member.bits if member.bits else 8 * member.size
                yield [member.offset + -(-bits // 8), member.hole, f"{indent}(padding)", ""]

    def _holders(self, match: Match) -> Iterator[Block]:
        holders, limit = match.holders, self._limit(_ROWS)
        if not holders:
            yield ""
            yield "  No variable holds it. Stacks and heaps are not counted."
            return
        count, padding = sum(h.count for h in holders), sum(h.padding for h in holders)
        yield Heading(
            f"The image has {count:,} of it: {_by_region(match)}, with {padding:,} B of padding"
        )
        rows = [(h.size, h.padding, h.count, h.name, h.kind, h.source or "") for h in holders]
        yield Table(("Bytes", "Padding", "Count", "Held in", "As", "Source"), rows[:limit], "rrr")
        yield from _more(len(rows) - limit, "places")

    # Code.

    def _code_tables(self, match: Match) -> Iterator[Block]:
        limit = self._limit(_ROWS)
        if match.copies:
            yield ""
            copies = [
                (copy.size, shortened(copy.within, 80), copy.source or "") for copy in match.copies
            ]
            yield Table(("Bytes", "Inlined into", "Called at"), copies[:limit], "r")
            yield from _more(len(copies) - limit, "copies")
        if match.inlined:
            rows: list[tuple[Cell, ...]] = [(match.size, match.own, "", f"{match.name} itself")]
            rows += [(one.size, one.own, one.copies, one.function) for one in match.inlined[:limit]]
            if rest := match.inlined[limit:]:
                own = sum(one.own for one in rest)
                rows.append(("", own, "", f"{len(rest):,} more; --top 0 lists them"))
            yield ""
            yield Table(("With inlined (B)", "Own (B)", "Copies", "Function"), rows, "rrr")
        if any(line.source for line in match.lines):
            lines = sorted(match.lines, key=lambda line: -line.size)
            by_line = [
                (line.size, line.source or "(no line)", _about(line)) for line in lines[:limit]
            ]
            if smaller := lines[limit:]:
                size = sum(line.size for line in smaller)
                by_line.append((size, f"{len(smaller):,} more; --top 0 lists them", ""))
            yield ""
            yield Table(("Bytes", "Line", ""), by_line, "r")

    def _comparison(self, against: Comparison) -> Iterator[Block]:
        if against.old_size is None:
            yield Heading("The older build does not have it")
            return
        yield Heading(
            f"Against the older build: {signed_bytes(against.delta)}, from {against.old_size:,} B"
        )
        for kind, title in _PARTS.items():
            changes, limit = [c for c in against.changes if c.kind == kind], self._limit(_ROWS)
            if changes:
                rows = [(signed_bytes(c.delta), c.old_size, c.new_size, c.name) for c in changes]
                yield Table(("Change", "Before", "After", title), rows[:limit], "rrr")
                yield from _more(len(rows) - limit, "changes")
        if against.code:
            yield Heading("The code, without its addresses")
            signs = [("...", "") if line == "@@" else (line[0], line[1:]) for line in against.code]
            yield Table(("", ""), signs)
        elif against.code is not None:
            yield "  The code is the same, apart from its addresses."


def _code_facts(match: Match) -> Iterator[Block]:
    if match.logging == match.asserts == 0:
        yield "  It has no code for log calls or asserts."
    elif match.logging is not None:
        yield (
            f"  Log calls take {byte_count(match.logging)} and asserts "
            f"{byte_count(match.asserts)}, without their strings."
        )
    if match.kind == "function" and match.frame is not None:
        yield f"  Its frame takes {byte_count(match.frame)} of stack."
    elif match.kind == "function" and match.own is not None:
        yield "  The debug information does not fix its frame; `memreport stack` reads the code."


def _about(line: Line) -> str:
    literals = f"{line.literals:,} B of it is the function's constants" if line.literals else None
    return "; ".join(filter(None, (line.call, literals)))


def _code_rows(match: Match) -> Iterator[tuple[Cell, ...]]:
    last = None
    for line in match.code:
        if line.source and line.source != last:
            yield "", line.source.rpartition("/")[2], line.source_text or ""
        last = line.source
        yield f"{line.offset:#x}", "", f"  {line.text}"
