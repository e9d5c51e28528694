"""The register that a function gets back when it no longer packs a log message on its stack.

Zephyr takes the room for a message with `alloca`, so the whole function needs a frame pointer. On
Thumb that is one of the eight registers that short instructions can reach.
"""

from __future__ import annotations

from collections.abc import Iterable

from ...ledger.references.graph import SectionNode
from ...ledger.references.removal import Removal
from ...readers.elf import EM_ARM

_SENDS = "log_msg_static_create"
_RESTORES_STACK = b"\xbd\x46"  # mov sp, r7
_PROLOGUE, _SHARE = 6, 0.06
"""What it costs: bytes to set it up, and a share of the function's other code."""


class FramePointers:
    def __init__(self, nodes: Iterable[SectionNode]) -> None:
        self._calls: dict[SectionNode, list[int]] = {}
        for node in nodes:
            if any(_SENDS in target.name for target in node.edges) and _has_one(node):
                self._calls[node] = [at for at, target, _ in node.uses if _SENDS in target.name]

    def free(self, removal: Removal) -> None:
        """Adds to a removal that already has the log calls that go."""
        for node in self._calls.keys() & (removal.parts.keys() | removal.trimmed.keys()):
            gone = removal.parts.get(node, 0)
            is_freed = all(gone >> at & 1 or (node, at) in removal.uses for at in self._calls[node])
            if is_freed and node.section:
                left = node.section.size - gone.bit_count() - removal.trimmed[node]
                removal.trimmed[node] += _PROLOGUE + round(_SHARE * left)


def _has_one(node: SectionNode) -> bool:
    member, section = node.member, node.section
    return bool(
        member
        and section
        and member.machine == EM_ARM
        and _RESTORES_STACK in member.content(section)
    )
