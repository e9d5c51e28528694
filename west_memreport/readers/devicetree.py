"""The devicetree of a Zephyr build, from its text files. `edt.pickle` is never opened."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ..base.dataclasses import dataclass, field
from ..base.files import read_optional

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|/\*.*?\*/|//[^\n]*|[{};]|[^"{};/]+|/', re.S)
_MAX_DEPTH = 100


def read_ordinals(header: Path | None) -> dict[str, str]:
    """Each node's path by its ordinal, from the comment that opens `devicetree_generated.h`."""
    comment = read_optional(header).partition("\n#")[0]
    return dict(re.findall(r"^ \* +(\d+) +(/\S*)", comment, re.M))


@dataclass
class DevicetreeNode:
    name: str
    parent: DevicetreeNode | None = None
    labels: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    children: list[DevicetreeNode] = field(default_factory=list)

    def walk(self) -> Iterator[DevicetreeNode]:
        yield self
        for child in self.children:
            yield from child.walk()

    def child(self, name: str) -> DevicetreeNode:
        """An empty node if there is none of that name."""
        return next((node for node in self.children if node.name == name), DevicetreeNode(name))

    @property
    def path(self) -> str:
        return f"{self.parent.path.rstrip('/')}/{self.name}" if self.parent else "/"

    @property
    def enabled(self) -> bool:
        return self.strings("status") in ([], ["okay"], ["ok"])

    def strings(self, name: str) -> list[str]:
        return re.findall(r'"([^"]*)"', self.properties.get(name, ""))

    def cells(self, name: str) -> list[int]:
        words = re.findall(r"\b(0x[0-9a-fA-F]{1,16}|\d{1,20})\b", self.properties.get(name, ""))
        return [int(word, 16 if word.startswith("0x") else 10) for word in words]

    def cell_count(self, what: str) -> int:
        """`#address-cells` or `#size-cells`, for this node's children."""
        return min([*self.cells(f"#{what}-cells"), 2 if what == "address" else 1][0], 4)

    def reg(self) -> tuple[int, int] | None:
        """The first address and size, in the parent's address space."""
        return next(iter(self.regs()), None)

    def regs(self) -> list[tuple[int, int]]:
        if not self.parent:
            return []
        widths = (self.parent.cell_count("address"), self.parent.cell_count("size"))
        return [(address, size) for address, size in _records(self.cells("reg"), widths)]

    def to_parent(self, address: int) -> int:
        """A child's address, through this node's `ranges`."""
        if not self.parent:
            return address
        widths = (
            self.cell_count("address"),
            self.parent.cell_count("address"),
            self.cell_count("size"),
        )
        for child, parent, size in _records(self.cells("ranges"), widths):
            if child <= address < child + size:
                return address + parent - child
        return address

    def translate(self, address: int) -> int:
        """An address of this node's `reg`, as the CPU sees it."""
        bus = self.parent
        while bus and "ranges" in bus.properties:
            address, bus = bus.to_parent(address), bus.parent
        return address


def _records(cells: list[int], widths: tuple[int, ...]) -> Iterator[list[int]]:
    position = 0
    while sum(widths) and position + sum(widths) <= len(cells):
        record = []
        for width in widths:
            part = cells[position : position + width]
            record.append(sum(cell << 32 * n for n, cell in enumerate(reversed(part))))
            position += width
        yield record


def read_devicetree(path: Path | None) -> DevicetreeNode | None:
    """The root of a merged `zephyr.dts`; None if it is missing or cut short."""
    top = node = DevicetreeNode("")
    statement, depth = "", 0
    for token in _TOKEN.findall(read_optional(path)):
        if token not in ("{", "}", ";"):
            statement += "" if token.startswith(("/*", "//")) else token
            continue
        if token == "{":
            depth += 1
            if depth > _MAX_DEPTH:
                return None
            *labels, name = (word.strip() for word in statement.split(":"))
            node.children.append(DevicetreeNode(name, None if node is top else node, labels))
            node = node.children[-1]
        elif token == "}":
            node, depth = node.parent or top, max(0, depth - 1)
        else:
            name, _, value = statement.partition("=")
            node.properties[name.strip()] = value.strip()
        statement = ""
    return top.children[0] if top.children and not depth else None
