"""What could move to an idle bank, and which of those moves would make the image fit."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...records.report import Image, Item
from ...records.shrink import IdleBank, Move, Unmoved
from ..options.source_tree import SourceTree
from . import recipes
from .banks import Bank
from .groups import Group, can_filter, groups_in
from .hazards import Hazards

_SLACK = 64
_RISKS = {
    "coupled": "On most chips DMA cannot reach {0}, and no code can run from it.",
    "internal": "{0} must be powered and clocked from reset, be unused by any other image or core, "
    "and not be the main RAM at another address. Some DMA engines may not reach it, and a sleep "
    "mode may not keep it.",
    "external": "{0} is slower, may not take atomic operations, and may be lost in a sleep mode. "
    "Its controller must start before the APPLICATION level ends, which is when the moved "
    "variables are cleared. Use them only from main() and static threads.",
    "flash": "{0} must be mapped before main() starts, and stay mapped. Program it from zephyr.hex "
    "with a tool that can write there, since no zephyr.bin is made. Read the moved constants only "
    "from main() and static threads.",
}
_BY_ADDRESS = "Only the CPU's own loads and stores reach it today. Do not hand it to DMA later."
_BY_ABSENCE = (
    "Its address is passed on, but this image has no DMA code. Undo the move if you add any."
)


class Movable(NamedTuple):
    """One move, with what a build needs to make it and to check it."""

    move: Move
    items: tuple[Item, ...]
    settings: Mapping[str, str]
    rests_on_no_dma: bool
    set_up_by: str | None
    """The function that clears or fills it, which the image must then have."""


class Moves:
    """For the `full` regions. `why_exposed` tells how a variable's address gets out of sight.
    `admitted` are the banks that the user vouches for."""

    def __init__(
        self,
        linked: ImageGraph,
        tree: SourceTree,
        banks: Sequence[Bank],
        full: Collection[str],
        why_exposed: Callable[[SectionNode], str | None],
        admitted: Collection[str] = (),
    ) -> None:
        self._tree, self._full, self._admitted = tree, full, admitted
        self._hazards = Hazards(linked, tree, why_exposed)
        others = (bank for bank in banks if bank.name not in full)
        self._banks = sorted(
            (bank._replace(doubt=self._hazards.doubt_about(bank)) for bank in others),
            key=lambda bank: not self._may_take(bank),
        )
        self.unmoved: list[Unmoved] = []
        self._ways: list[list[Movable]] = []
        """For each group, its move to each bank that can take it."""
        groups = groups_in(full, linked, tree) if self._banks else ()
        for group in sorted(groups, key=lambda group: -group.size):
            self._consider(group)

    def _may_take(self, bank: Bank) -> bool:
        return not bank.doubt or bank.name in self._admitted

    def _consider(self, group: Group) -> None:
        hazards, is_constant = self._hazards, group.kind == "rodata"
        if not (banks := [b for b in self._banks if (b.kind == "flash") == is_constant]):
            return
        anywhere = hazards.anywhere(group)
        reasons = {
            bank: anywhere or hazards.in_bank(group, bank) or _lack_of_room(group, bank)
            for bank in banks
        }
        if not (fit := [bank for bank in banks if not reasons[bank]]):
            reason = "; ".join(dict.fromkeys(filter(None, reasons.values())))
            self.unmoved.append(Unmoved(group.what, group.size, reason))
        elif (exposed := hazards.exposure(group)) and hazards.dma:
            reason = f"DMA may reach it: {exposed}, and {hazards.dma}"
            self.unmoved.append(Unmoved(group.what, group.size, reason))
        else:
            self._ways.append([self._movable(group, bank, bool(exposed)) for bank in fit])

    def _movable(self, group: Group, bank: Bank, is_exposed: bool) -> Movable:
        owner, sections = group.nodes[0].object, [node.name for node in group.nodes]
        if bank.kind == "flash":
            recipe = recipes.second_flash(owner, sections, bank.name, self._tree.config)
        elif bank.kind == "external":
            recipe = recipes.external_ram(owner, sections, bank.name)
        elif group.kind == "noinit":
            recipe = recipes.buffers(owner, bank.name)
        else:
            section = sections[0] if can_filter(self._tree) else None
            recipe = recipes.relocation(self._file(group.source), group.kind, section, bank.name)
        risks = (_RISKS[bank.kind].format(bank.name), _BY_ABSENCE if is_exposed else _BY_ADDRESS)
        move = Move(
            group.what,
            group.items[0].region,
            bank.name,
            group.size,
            recipe.lines,
            risks,
            automatic=self._may_take(bank),
        )
        return Movable(move, tuple(group.items), recipe.settings, is_exposed, recipe.set_up_by)

    def _file(self, source: str) -> str:
        path, tree = self._tree.paths[source], self._tree
        for variable, top in (
            ("APPLICATION_SOURCE_DIR", tree.application),
            ("ZEPHYR_BASE", tree.zephyr),
        ):
            if path.startswith(f"{top}/"):
                return f"${{{variable}}}/{recipes.quoted(posixpath.relpath(path, top))}"
        return recipes.quoted(path)

    def every(self) -> list[Movable]:
        return [movable for ways in self._ways for movable in ways]

    def listed(self, taken: Collection[Movable] = ()) -> tuple[Move, ...]:
        """Each thing once: where a plan has put it, or else in the first bank that can take it."""
        return tuple(next((m for m in ways if m in taken), ways[0]).move for ways in self._ways)

    def banks(self) -> tuple[IdleBank, ...]:
        """Those that anything could move to."""
        return tuple(
            IdleBank(bank.name, bank.kind, bank.free, most, self._may_take(bank), bank.doubt)
            for bank in self._banks
            if (most := self.most_bytes([bank.name]))
        )

    def most_bytes(self, banks: Collection[str] | None = None) -> int:
        """How much fits in these banks at once, or in those that a plan may take."""
        room = {b.name: b.free for b in self._banks if banks is None or b.name in banks}
        everything = dict.fromkeys(self._full, sum(room.values()))
        ways = [
            [m for m in ways if (m.move.automatic if banks is None else m.move.to in banks)]
            for ways in self._ways
        ]
        return sum(movable.move.bytes for movable in _packed(ways, room, everything))

    def choose(self, short: Mapping[str, int], refused: Collection[Movable] = ()) -> list[Movable]:
        """Few moves that take so many bytes from each region, or else all that there is room for.
        Those that rest on the image having no DMA code come last, if that moves enough."""
        room = {bank.name: bank.free for bank in self._banks}
        largest_first = [
            [movable for movable in ways if movable.move.automatic and movable not in refused]
            for ways in self._ways
        ]
        safest_first = sorted(largest_first, key=lambda ways: any(m.rests_on_no_dma for m in ways))
        packings = (_packed(ways, room, short) for ways in (safest_first, largest_first))
        chosen = min(packings, key=lambda moves: _still_short(moves, short))
        for movable in chosen[::-1]:
            fewer = [other for other in chosen if other is not movable]
            if _still_short(fewer, short) == _still_short(chosen, short):
                chosen = fewer
        return chosen


def _lack_of_room(group: Group, bank: Bank) -> str | None:
    return None if group.size + _SLACK <= bank.free else f"{bank.name} has no room for it"


def _packed(
    candidates: Iterable[Sequence[Movable]], room: Mapping[str, int], short: Mapping[str, int]
) -> list[Movable]:
    """In their order, each by the first of its ways that has room, while its region is short."""
    room, left, chosen = dict(room), dict(short), []
    for ways in candidates:
        for movable in ways:
            move = movable.move
            if left.get(move.from_, 0) > 0 and move.bytes + _SLACK <= room[move.to]:
                room[move.to] -= move.bytes + _SLACK
                left[move.from_] -= move.bytes
                chosen.append(movable)
                break
    return chosen


def _still_short(chosen: Sequence[Movable], short: Mapping[str, int]) -> int:
    return sum(
        max(0, size - sum(m.move.bytes for m in chosen if m.move.from_ == region))
        for region, size in short.items()
    )


def _names(items: Iterable[Item]) -> set[tuple[str | None, str | None]]:
    """Without the number that the compiler gives to a function's static variable."""
    return {(re.sub(r"\.\d+$", "", item.symbol), item.source) for item in items if item.symbol}


def misplaced(chosen: Sequence[Movable], before: Image, after: Image) -> list[Movable]:
    """The moves that a build did not make or does not set up, and all those to a bank that got
    something else too."""
    linked = {None, *(name for item in after.items for name in (item.symbol, *item.aliases))}
    wrong = []
    for bank in dict.fromkeys(movable.move.to for movable in chosen):
        own = [movable for movable in chosen if movable.move.to == bank]
        earlier, now = (
            _names(i for i in image.items if i.region == bank and i.source)
            for image in (before, after)
        )
        has_strays = bool(now - earlier - _names(item for m in own for item in m.items))
        wrong += [
            movable
            for movable in own
            if has_strays or not _names(movable.items) <= now or movable.set_up_by not in linked
        ]
    return wrong
