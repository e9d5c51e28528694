"""What could move to an idle bank, and which of those moves would make the image fit."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...records.report import Image, Item
from ...records.shrink import Move, Unmoved
from ..options.source_tree import SourceTree
from ..source_advice.wording import few
from . import recipes
from .banks import Bank
from .dma import why_dma_may_run

_SECTION = re.compile(r"\.(bss|data|noinit|rodata)\.")
_STAYS = re.compile(r"zephyr/(kernel|arch|soc|drivers)/|build/|toolchain/|.*segger", re.I)
"""The variables of these are needed before memory is set up, or are looked for by a debugger."""
_SMALLEST, _SLACK = 256, 64
_RISKS = {
    "coupled": "On most chips DMA cannot reach {0}, and no code can run from it.",
    "internal": "{0} must be powered and clocked from reset, and unused by any other image or "
    "core. Some DMA engines may not reach it, and a sleep mode may not keep it.",
    "external": "{0} is slower, and is not ready until its controller has started. Nothing clears "
    "it, so set the variable before its first use.",
    "flash": "{0} must be mapped before the first read, and be programmed with the image. A signed "
    "image or an update does not cover it.",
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


class _Group(NamedTuple):
    """The variables that can only move together."""

    kind: str
    source: str
    items: list[Item]
    nodes: list[SectionNode]

    @property
    def what(self) -> str:
        largest_first = sorted(self.items, key=lambda item: -item.size)
        return f"{few([item.name for item in largest_first])} ({self.source})"

    @property
    def size(self) -> int:
        return sum(item.size for item in self.items)


class Moves:
    """For the `full` regions. `why_exposed` tells how a variable's address gets out of sight."""

    def __init__(
        self,
        linked: ImageGraph,
        tree: SourceTree,
        banks: Sequence[Bank],
        full: Collection[str],
        why_exposed: Callable[[SectionNode], str | None],
    ) -> None:
        self._linked, self._tree, self._full = linked, tree, full
        self._banks = [bank for bank in banks if bank.name not in full]
        self._why_exposed = why_exposed
        self.unmoved: list[Unmoved] = []
        self._ways: list[list[Movable]] = []
        """For each group, its move to each bank that has room for it."""
        for group in sorted(self._groups() if self._banks else (), key=lambda g: -g.size):
            self._consider(group)

    @cached_property
    def _dma(self) -> str | None:
        if not self._linked.complete:
            return "not all of the image's code is known"
        return why_dma_may_run(self._linked.image, self._tree)

    @cached_property
    def _can_filter(self) -> bool:
        """Before Zephyr 4.1, only a whole file's variables can be relocated."""
        return (
            "FILTER"
            in self._tree.read(f"{self._tree.zephyr}/scripts/build/gen_relocate_app.py").upper()
        )

    def _groups(self) -> Iterator[_Group]:
        members: dict[tuple[str, ...], list[tuple[Item, SectionNode]]] = defaultdict(list)
        for item, node in zip(self._linked.image.items, self._linked.node_of, strict=True):
            section = _SECTION.match(node.name) if node and not node.merged else None
            if not (node and section and item.source in self._tree.paths and item.source):
                continue
            if item.region not in self._full or item.run_address is not None:
                continue
            kind = section[1]
            if kind == "noinit" or not _STAYS.match(item.source):
                # A stack's section is named by a counter, which any edit of its file can change.
                alone = node.name if kind != "noinit" and self._can_filter else ""
                members[kind, item.source, item.region, alone].append((item, node))
        for (kind, source, _, _), pairs in members.items():
            nodes = list(dict.fromkeys(node for _, node in pairs))
            group = _Group(kind, source, [item for item, _ in pairs], nodes)
            if group.size >= _SMALLEST:
                yield group

    def _consider(self, group: _Group) -> None:
        if not (banks := [bank for bank in self._banks if _can_hold(bank, group)]):
            return
        config = self._tree.config
        # What lies on a stack is reached through the stack pointer, without the stack's address.
        exposed: str | None = "a stack, heap or pool can hold any buffer"
        if group.kind != "noinit":
            exposed = next(filter(None, map(self._why_exposed, group.nodes)), None)
        reason = None
        if config.get("CONFIG_USERSPACE") == "y" or config.get("CONFIG_MMU") == "y":
            reason = "memory protection ties it to its place"
        elif group.kind != "noinit" and config.get(recipes.CAN_RELOCATE) != "y":
            reason = "Zephyr cannot relocate on this architecture"
        elif exposed and self._dma:
            reason = f"DMA may reach it: {exposed}, and {self._dma}"
        elif not (banks := [bank for bank in banks if group.size + _SLACK <= bank.free]):
            reason = "no idle bank has room for it"
        if reason:
            self.unmoved.append(Unmoved(group.what, group.size, reason))
        else:
            self._ways.append([self._movable(group, bank, bool(exposed)) for bank in banks])

    def _movable(self, group: _Group, bank: Bank, is_exposed: bool) -> Movable:
        settings: Mapping[str, str] = {}
        if bank.kind == "external":
            how = recipes.attribute(group.items[0].name, bank.name)
        elif group.kind == "noinit":
            how = recipes.linker_snippet(group.nodes[0].object, bank.name)
        else:
            section = group.nodes[0].name if self._can_filter else None
            how = recipes.relocation(self._file(group.source), group.kind, section, bank.name)
            settings = {recipes.RELOCATION: "y"}
        risks = (_RISKS[bank.kind].format(bank.name), _BY_ABSENCE if is_exposed else _BY_ADDRESS)
        region, automatic = group.items[0].region, bank.kind in ("coupled", "internal")
        move = Move(group.what, region, bank.name, group.size, how, risks, automatic=automatic)
        return Movable(move, tuple(group.items), settings, is_exposed)

    def _file(self, source: str) -> str:
        path, tree = self._tree.paths[source], self._tree
        for variable, top in (
            ("APPLICATION_SOURCE_DIR", tree.application),
            ("ZEPHYR_BASE", tree.zephyr),
        ):
            if path.startswith(f"{top}/"):
                return f"${{{variable}}}/{recipes.quoted(posixpath.relpath(path, top))}"
        return recipes.quoted(path)

    def listed(self, taken: Collection[Movable] = ()) -> tuple[Move, ...]:
        """Each thing once: where a plan has put it, or else in the first bank that can take it."""
        return tuple(next((m for m in ways if m in taken), ways[0]).move for ways in self._ways)

    def most_bytes(self) -> int:
        """How much a plan could move, if it took all that there is room for."""
        everything = sum(ways[0].move.bytes for ways in self._ways)
        return sum(m.move.bytes for m in self.choose(dict.fromkeys(self._full, everything)))

    def choose(self, short: Mapping[str, int], refused: Collection[Movable] = ()) -> list[Movable]:
        """Few moves that take so many bytes from each region, or else all that there is room for.
        Those that rest on the image having no DMA code come last."""
        room, left = {bank.name: bank.free for bank in self._banks}, dict(short)
        chosen: list[Movable] = []
        for ways in sorted(self._ways, key=lambda ways: ways[0].rests_on_no_dma):
            for movable in ways:
                move = movable.move
                is_wanted = (
                    move.automatic and left.get(move.from_, 0) > 0 and movable not in refused
                )
                if is_wanted and move.bytes + _SLACK <= room[move.to]:
                    room[move.to] -= move.bytes + _SLACK
                    left[move.from_] -= move.bytes
                    chosen.append(movable)
                    break
        for movable in chosen[::-1]:
            if left[movable.move.from_] + movable.move.bytes <= 0:
                left[movable.move.from_] += movable.move.bytes
                chosen.remove(movable)
        return chosen


def _can_hold(bank: Bank, group: _Group) -> bool:
    if bank.kind == "external":  # It takes an attribute in the source, and is not cleared.
        return group.kind == "bss" and group.source.startswith("app/") and not group.items[1:]
    return (bank.kind == "flash") == (group.kind == "rodata")


def _names(items: Iterable[Item]) -> set[tuple[str | None, str | None]]:
    """Without the number that the compiler gives to a function's static variable."""
    return {(re.sub(r"\.\d+$", "", item.symbol), item.source) for item in items if item.symbol}


def misplaced(chosen: Sequence[Movable], before: Image, after: Image) -> list[Movable]:
    """The moves that a build did not make, and all those to a bank that got something else too."""
    wrong = []
    for bank in {movable.move.to for movable in chosen}:
        own = [movable for movable in chosen if movable.move.to == bank]
        earlier, now = (
            _names(i for i in image.items if i.region == bank and i.source)
            for image in (before, after)
        )
        has_strays = bool(now - earlier - _names(item for m in own for item in m.items))
        wrong += [movable for movable in own if has_strays or not _names(movable.items) <= now]
    return wrong
