"""The ledger of one link: fix each region's total first, then label it."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from functools import cache

from ..base.dataclasses import replace
from ..readers.objects import is_lto_object
from ..records.report import OWNERLESS, Image, Item, Region, Section, Status
from .kinds import LINKER_OBJECTS, without_path
from .link import Link
from .names import Names
from .pieces import Cutter, Piece
from .placed import Placed, Placement
from .placement import declared_regions, place
from .shared_memory import with_shared_memory
from .sources import SourceFinder, needs_owner
from .stored import stored_beyond, warn_of_strays
from .strings import share_pools, split_literals
from .tiling import tile

LTO_OBJECT = "(link-time optimised)"


def build_ledger(link: Link) -> Image:
    """The image with its regions, sections and items. Warnings are added to `link.notices`."""
    placement = _placement(link)
    sources, names = SourceFinder(link), Names(link)
    cut = _cut(link, placement)
    sources.assign([piece for _, pieces in cut for piece in pieces])
    cut = _finish_strings(link, cut)

    @cache
    def object_name(name: str | None) -> str | None:
        if not name or name in LINKER_OBJECTS:
            return None
        # The temporary's name is random, and the same build has to give the same report.
        return LTO_OBJECT if is_lto_object(name) else sources.names.object(name)

    def make(
        region: str, address: int, size: int, piece: Piece, section: str | None, run: int | None
    ) -> Item:
        owner = object_name(piece.row.object) if piece.row else None
        return Item(
            region, address, size, names.of(piece), piece.symbol, section, owner or piece.file,
            piece.estimated, piece.source, piece.kind, piece.aliases, run, piece.text,
        )  # fmt: skip

    items = tuple(tile(link, placement, cut, make))
    beyond = stored_beyond(link, placement)
    regions = tuple(
        replace(
            Region.of(
                r.name, r.origin, r.size, placement.used[r.name], inferred=placement.inferred
            ),
            stored_beyond=beyond.get(r.name),
        )
        for r in placement.regions
    )
    sections = tuple(map(_section, placement.sections))
    regions = with_shared_memory(regions, sections)
    warn_of_strays(link, placement)
    _check_sums(link, regions, items)
    _say_what_is_missing(link, items)
    status: Status = "failed" if link.files.failed else "ok"
    return Image(
        name=link.files.name,
        role=link.files.role,
        board=link.files.board,
        elf_sha256=hashlib.sha256(link.elf.data).hexdigest() if link.elf else None,
        status="overflow" if any(region.overflowed_by for region in regions) else status,
        regions=regions,
        sections=sections,
        items=items,
    )


def _placement(link: Link) -> Placement:
    placement = place(link, declared_regions(link)) if link.map else None
    if placement and placement.regions:
        return placement
    from .inferred import infer_regions, lay_out, sections_of

    if placement:
        sections = placement.sections
    else:
        assert link.elf
        sections = sections_of(link.elf)
    if link.elf and link.elf.relocatable:
        lay_out(sections)
    return infer_regions(sections)


def _cut(link: Link, placement: Placement) -> list[tuple[Placed, list[Piece]]]:
    cutter = Cutter(link)
    return [(s, share_pools(link, s, cutter.cut(s))) for s in placement.sections]


def _finish_strings(
    link: Link, cut: list[tuple[Placed, list[Piece]]]
) -> list[tuple[Placed, list[Piece]]]:
    """Follow pointers literal by literal, then join the literals of one owner again."""
    keep_text = link.files.settings.strings
    if not link.elf or not (keep_text or any(needs_owner(p) for _, ps in cut for p in ps)):
        return cut
    from .pointers import follow_pointers

    split: list[tuple[Placed, list[Piece]]] = []
    for section, pieces in cut:
        split.append((section, []))
        for piece in pieces:
            if piece.kind == "string" and (keep_text or needs_owner(piece)):
                split[-1][1].extend(split_literals(link, section, piece, keep_text=keep_text))
            else:
                split[-1][1].append(piece)
    follow_pointers(link.elf, split)
    return split if keep_text else [(section, _joined(pieces)) for section, pieces in split]


def _joined(pieces: list[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for piece in pieces:
        last = joined[-1] if joined else None
        if last and piece.kind == "string" and not piece.symbol and _owner(last) == _owner(piece):
            last.size += piece.size
        else:
            joined.append(piece)
    return joined


def _owner(piece: Piece) -> tuple[object, ...]:
    return piece.kind, piece.symbol, piece.row, piece.source, piece.of


def _section(section: Placed) -> Section:
    has_load_image = section.stored or section.load_region
    return Section(
        without_path(section.name),
        section.address,
        section.load_address if has_load_image else section.address,
        section.size,
        section.region.name if section.region else None,
        section.load_region.name if section.load_region else None,
    )


def _check_sums(link: Link, regions: tuple[Region, ...], items: tuple[Item, ...]) -> None:
    sums: dict[str, int] = defaultdict(int)
    for item in items:
        sums[item.region] += item.size
    for region in regions:
        if sums[region.name] != region.used:
            link.warn(
                "sum-mismatch",
                f"the items of {region.name} add up to {sums[region.name]:,} B, not "
                f"{region.used:,} B; please report this",
            )


def _say_what_is_missing(link: Link, items: tuple[Item, ...]) -> None:
    if not link.map and not link.files.map:
        inferred = "the regions are inferred from addresses and have no size"
        if linker := link.elf and link.elf.foreign_linker:
            message = f"the ELF is from {linker}, whose map is unsupported, so {inferred}"
        else:
            advice = "link with -Wl,-Map=FILE and keep that file beside the ELF"
            message = f"there is no linker map, so {inferred}; {advice}"
        link.warn("no-map", message)
    if link.elf and not link.elf.named_symbols:
        link.warn(
            "stripped", "the ELF is stripped, so symbols have names only where a map has them"
        )
    if not link.elf and not link.files.failed and not link.files.elf:
        link.warn("no-elf", "there is no ELF, so static symbols are named only by their sections")
    owned = [item for item in items if item.kind not in OWNERLESS]
    missing = sum(item.size for item in owned if item.source is None)
    if missing * 20 > sum(item.size for item in owned):
        link.warn(
            "no-sources",
            f"{missing:,} B have no source file; that takes the build directory's "
            "compile_commands.json, or an ELF with debug information (under LTO, the latter)",
        )
