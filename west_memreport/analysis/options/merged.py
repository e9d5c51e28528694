"""References that seem to go with a line, although another line needs them.

Where two branches end in the same call, the compiler keeps one copy, and the line table gives it to
only one of them. The source still has both.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from ...ledger.references.graph import SectionNode
from ...ledger.references.removal import Loss, Removal, bits
from ...readers.c_source.text import occurrences
from ...readers.conditions import holds
from ...readers.elf import SHF_EXECINSTR
from .guarded import GuardedCode, GuardedLines

_CALL = re.compile(r"(\w+)\s*\(")


class MergedReferences:
    def __init__(self, guarded: GuardedLines, names: Mapping[SectionNode, str]) -> None:
        self._guarded, self._names = guarded, names
        self._in_file: dict[str, list[GuardedCode]] = defaultdict(list)
        for stretches in guarded.stretches.values():
            for stretch in stretches:
                self._in_file[stretch.path].append(stretch)

    def keep(
        self, off: Iterable[GuardedCode], values: Mapping[str, str], loss: Loss, removal: Removal
    ) -> bool:
        """Adds to a removal those that stay. Whether there were any."""
        cut = {(s.path, node) for s in off for node in s.code if node not in loss.nodes}
        for path, node in cut:
            for target in (node.edges.keys() & loss.nodes) - removal.nodes:
                if not (target.section and target.section.flags & SHF_EXECINSTR):
                    continue
                places = occurrences(
                    self._names.get(target, ""), self._guarded.macros.file(path).code
                )
                if any(self._stays(path, at, node, values, removal) for at in places):
                    removal.kept.add((node, target))
        return bool(removal.kept)

    def _stays(
        self, path: str, at: int, node: SectionNode, values: Mapping[str, str], removal: Removal
    ) -> bool:
        """Whether a place is in a function of which code stays in the section, and is compiled."""
        file = self._guarded.macros.file(path)
        if not file.line(file.line_at(at))[:1].isspace() or file.directive_at(at):
            return False
        for guard in (stretch.guard for stretch in self._in_file[path]):
            if guard.start <= at < guard.end and holds(guard.condition, values) is False:
                return False
        statement = max(file.code.rfind(sign, 0, at) for sign in ";{}") + 1
        for call in _CALL.finditer(file.code, statement, at):
            effect = self._guarded.calls.effect(call[1], path)
            if effect and holds(effect.condition, values) is False:
                return False
        around = (file.code.rfind("\n}", 0, at) + 1, file.code.find("\n}", at))
        first, last = ((file.line_at(position) + 1, 0) for position in around)
        gone = removal.parts.get(node, 0)
        return any(
            holder is node and bits(start, end) & ~gone
            for holder, start, end in self._guarded.lines.files[path].code_between(first, last)
        )
