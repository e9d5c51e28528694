"""Own cost: each source file belongs to one option, and the options nest."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...base.dataclasses import dataclass, field
from ...readers.conditions import Condition, names_in, needed
from ...records.options import OptionCost, SizedItem
from ...records.report import Item


@dataclass
class Ownership:
    owner: dict[str, str] = field(default_factory=dict)
    """Each source file's option: the innermost without which it would not be built."""
    parent: dict[str, str | None] = field(default_factory=dict)
    """Every option that is listed, and the one that it nests under."""

    def nest(self, option: str, candidates: Iterable[str]) -> None:
        """List an option under the first candidate that is not itself below it."""
        self.parent.setdefault(option, None)
        for candidate in candidates:
            if option not in self.lineage(candidate):
                self.parent[option] = candidate
                self.parent.setdefault(candidate, None)
                return

    def lineage(self, option: str | None) -> list[str]:
        """The option, its parent, and so on."""
        line = []
        while option:
            line.append(option)
            option = self.parent.get(option)
        return line


def charge_files(
    sources: Iterable[str], conditions: Mapping[str, Condition], config: Mapping[str, str]
) -> Ownership:
    """Owners and nesting as the CMake files have them."""
    ownership = Ownership()
    around: dict[str, list[str]] = {}  # the options that enclose every use of an option
    folders: dict[str, str] = {}
    for source in sorted(sources):
        condition = conditions.get(source)
        chain = list(dict.fromkeys(reversed(needed(condition, config))))
        # Where any one of several options would do, the first of them is charged.
        chain = chain or [n for n in names_in(condition, wanted=True) if n in config][:1]
        if chain:
            ownership.owner[source] = chain[0]
        for position, option in enumerate(chain, 1):
            outer = chain[position:]
            around[option] = [name for name in around.get(option, outer) if name in outer]
            folder = posixpath.dirname(source)
            folders[option] = posixpath.commonpath([folders.get(option, folder), folder])
    for option, outer in around.items():
        # LOG_CMDS is not inside a condition on LOG, but it is named after it and lies beside it.
        stems = (option[:at] for at in range(len(option) - 1, 6, -1) if option[at] == "_")
        beside = [s for s in stems if f"{folders[option]}/".startswith(f"{folders.get(s)}/")]
        ownership.nest(option, [*outer, *beside])
    return ownership


def own_costs(
    items: Sequence[Item],
    ownership: Ownership,
    sized: Mapping[str, Sequence[SizedItem]],
    config: Mapping[str, str],
) -> list[OptionCost]:
    own: dict[str, Counter[str]] = defaultdict(Counter)
    total: dict[str, Counter[str]] = defaultdict(Counter)
    sources: dict[str, list[str]] = defaultdict(list)
    for item in items:
        if option := ownership.owner.get(item.source or ""):
            own[option][item.region] += item.size
    for source, option in ownership.owner.items():
        sources[option].append(source)
    for option, sizes in own.items():
        for member in ownership.lineage(option):
            total[member].update(sizes)
    return [
        OptionCost(
            name=option,
            value=config.get(option, ""),
            own=dict(sorted(own[option].items())),
            total=dict(sorted(total[option].items())),
            parent=parent,
            sources=tuple(sources[option]),
            sizes=tuple(sized.get(option, ())),
        )
        for option, parent in ownership.parent.items()
    ]
