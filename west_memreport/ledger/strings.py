"""The owners of merged string literals and constants.

The linker keeps one copy of each, and it belongs to the first input section that brought it. GNU
ld up to 2.40 shows just that. Later versions show the whole pool under its first contributor, and
lld shows it under no object at all.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from ..base.dataclasses import replace
from ..base.sizes import round_up
from ..readers.maps.link_map import Row
from .kinds import LINKER_OBJECTS, MERGED, symbol_in
from .link import Link
from .pieces import Piece
from .placed import Placed

_Offer = tuple[Row, bytes]


def share_pools(link: Link, section: Placed, pieces: list[Piece]) -> list[Piece]:
    """The pieces, with each pool cut up among the rows that contributed to it."""
    by_class: dict[str, list[Row]] = defaultdict(list)
    for row in section.rows:
        if row.name[-1:].isdigit() and (merged := MERGED.search(row.name)):
            by_class[merged[1]].append(row)
    if not by_class:
        return pieces
    result: list[Piece] = []
    for piece in pieces:
        row_of_piece = piece.row
        merged = MERGED.search(row_of_piece.name) if row_of_piece else None
        # A section that the map does not itemise has a stand-in row, which no object fills.
        if row_of_piece and merged and row_of_piece.object:
            result += _share(link, section, piece, row_of_piece, by_class[merged[1]]) or [piece]
        else:
            result.append(piece)
    return result


def _share(
    link: Link, section: Placed, pool: Piece, row: Row, peers: list[Row]
) -> list[Piece] | None:
    if row.object in LINKER_OBJECTS:
        offers = list(_offers_of_all_objects(link, row))
        anonymous = replace(pool, row=None, of=None)
        return _by_content(link, section, anonymous, row, offers) or [anonymous]
    grew = row.size > row.input_size
    if not grew and (len(peers) == 1 or any(p.size for p in peers if p is not row)):
        return None
    # The pool's contributors follow it, up to the next pool of its class.
    contributors = [row]
    for peer in peers[peers.index(row) + 1 :]:
        if peer.size > peer.input_size:
            break
        if not peer.size:
            contributors.append(peer)
    found = [(peer, link.input_section(peer)) for peer in contributors]
    offers = [(peer, source[0].content(source[1])) for peer, source in found if source]
    missing = [peer for peer, source in found if not source]
    if offers and (pieces := _by_content(link, section, pool, row, offers, missing)):
        return pieces
    if not grew:
        return None
    link.warn(
        "estimated-strings",
        "the linker merged literals into one pool, and the object files or the ELF that would "
        "tell their owners are missing; the shares are estimates",
    )
    return _by_share(pool, {peer: peer.input_size for peer in contributors})


def _offers_of_all_objects(link: Link, pool: Row) -> Iterator[_Offer]:
    """Every like section of the link's objects; those of linked functions come first."""
    assert link.map
    rows = [row for section in link.map.sections for row in section.rows if row.object]
    linked = {(row.object, symbol_in(row.name)) for row in rows}
    suffix = pool.name[pool.name.rindex(".str" if ".str" in pool.name else ".cst") :][:5]
    offers = []
    for name in dict.fromkeys(row.object for row in rows):
        if not name or name in LINKER_OBJECTS:
            continue
        for member in link.objects.open(name):
            for section in member.sections:
                if section.allocated and MERGED.search(section.name) and suffix in section.name:
                    function = symbol_in(section.name)
                    row = Row("input", section.name, pool.address, 0, name, section.size)
                    link.remember_input_section(row, member, section)
                    dead = function is not None and (name, function) not in linked
                    offers.append((dead, row, member.content(section)))
    return ((row, data) for _, row, data in sorted(offers, key=lambda offer: offer[0]))


def _entries(data: bytes, section_name: str) -> Iterator[tuple[int, bytes]]:
    """The offset and bytes of each literal, without the zeros that end and align a string."""
    merged = MERGED.search(section_name)
    width = int(re.findall(r"\d+", merged[1])[0]) or 1 if merged else 1
    if merged and merged[1].startswith("cst"):
        return ((at, data[at : at + width]) for at in range(0, len(data), width))
    if width == 1:
        return ((match.start(), match[0]) for match in re.finditer(rb"[^\0]+", data))
    wide = re.compile(rb"(?:(?!\0{%d}).{%d})+|\0{%d}" % (width, width, width), re.S)
    return ((m.start(), m[0]) for m in wide.finditer(data) if m[0].strip(b"\0"))


def _content(link: Link, section: Placed, piece: Piece) -> bytes:
    if not link.elf or not section.elf or not section.stored:
        return b""
    start = section.elf.offset + piece.address - section.address
    return link.elf.data[start : start + piece.size]


def _by_content(
    link: Link,
    section: Placed,
    pool: Piece,
    row: Row,
    offers: list[_Offer],
    missing: list[Row] | None = None,
) -> list[Piece] | None:
    owners: dict[bytes, Row] = {}
    for offer, data in offers:
        for _, literal in _entries(data, offer.name):
            owners.setdefault(literal, offer)
    content = _content(link, section, pool)
    if not content:
        return _by_simulation(pool, row, owners) if owners and not missing else None
    entries = list(_entries(content, row.name))
    if not entries:
        return None
    pieces: list[Piece] = []
    starts = [0, *(at for at, _ in entries[1:]), pool.size]
    for (_, literal), start, end in zip(entries, starts, starts[1:], strict=False):
        # What no object at hand has came from one that is missing, such as an LTO temporary.
        owner = owners.get(literal) or (missing[0] if missing else None)
        if pieces and pieces[-1].row is owner and literal in owners:
            pieces[-1].size += end - start
        else:
            function = symbol_in(owner.name) if owner and literal in owners else None
            piece = replace(pool, address=pool.address + start, size=end - start)
            piece.row, piece.of = owner, function
            piece.estimated = literal not in owners and len({r.object for r in missing or ()}) > 1
            pieces.append(piece)
    return pieces


def _by_simulation(pool: Piece, row: Row, owners: dict[bytes, Row]) -> list[Piece]:
    """Without the ELF, merge as the linker does: a string that ends another takes no room."""
    weights = dict.fromkeys(owners.values(), 0)
    is_string = pool.kind == "string"
    alignment = int(row.name.rpartition(".")[2]) or 1 if is_string else 1
    backwards = sorted(literal[::-1] for literal in owners)
    for literal, following in zip(backwards, [*backwards[1:], b""], strict=True):
        if not (is_string and following.startswith(literal)):
            size = len(literal) + is_string
            weights[owners[literal[::-1]]] += round_up(size, alignment)
    return _by_share(pool, weights, exact=sum(weights.values()) == pool.size)


def _by_share(pool: Piece, weights: dict[Row, int], *, exact: bool = False) -> list[Piece]:
    total = sum(weights.values())
    if not total:
        return [pool]
    pieces = []
    brought = start = 0
    for row, weight in weights.items():
        brought += weight
        end = pool.size * brought // total
        if end > start:
            piece = replace(pool, address=pool.address + start, size=end - start, row=row)
            piece.of, piece.estimated = symbol_in(row.name), not exact
            pieces.append(piece)
        start = end
    return pieces


def split_literals(link: Link, section: Placed, piece: Piece, *, keep_text: bool) -> list[Piece]:
    """One piece for each literal of a run of strings."""
    if piece.kind != "string" or piece.estimated:
        return [piece]
    name = piece.row.name if piece.row else ""
    entries = list(_entries(_content(link, section, piece), name))
    starts = [0, *(at for at, _ in entries[1:]), piece.size]
    return [
        replace(
            piece,
            address=piece.address + start,
            size=end - start,
            text=literal.decode("utf-8", "replace") if keep_text else None,
        )
        for (_, literal), start, end in zip(entries, starts, starts[1:], strict=False)
    ] or [piece]
