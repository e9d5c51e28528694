"""What a linker map says, whichever linker wrote it."""

from __future__ import annotations

import re
from collections import Counter
from typing import Literal

from ...base.dataclasses import dataclass, field
from ...base.patterns import lazy_pattern

_DISCARDED = lazy_pattern(r"\n (\S[^\n]*?)\s+0x0+ +0x[0-9a-f]+\Z")
NOT_IN_MEMORY = re.compile(
    r"\.(z?debug|stab|comment$|line$|xt\.|xtensa\.info|note\.GNU-stack|gnu\.build\.attr|gnu\.lto"
    r"|symtab$|strtab$|shstrtab$|mdebug|pdr$|\w+\.attributes$|gnu_debuglink)"
)
"""Output sections that never take memory. They sit at address 0, and so may flash."""


@dataclass(frozen=True)
class MemoryRegion:
    name: str
    origin: int
    size: int | None
    attributes: str = ""

    @property
    def writable(self) -> bool | None:
        return "w" in self.attributes.lower().partition("!")[0] if self.attributes else None

    @property
    def end(self) -> int:
        return self.origin + (self.size if self.size is not None else 1 << 64)

    def holds(self, address: int) -> bool:
        return self.origin <= address < self.end


@dataclass(slots=True, eq=False)
class Row:
    """One input section, or bytes that the linker put between them."""

    role: Literal["input", "fill", "reserved", "word"]
    name: str
    address: int
    size: int
    """Clipped at the next row, so 0 for a section that was merged away."""
    object: str | None = None
    input_size: int = 0
    """The size in the object file, before merging and relaxing."""
    named_from: int = 0
    """Where the name of a symbol that is shown at the row's start begins in the row's own name.
    Most rows have just that one, and a list for each would double a map's memory."""
    others: list[tuple[int, str]] | None = None

    @property
    def symbols(self) -> list[tuple[int, str]]:
        """The symbols that the map shows in it: only global ones, under GNU ld."""
        own = [(self.address, self.name[self.named_from :])] if self.named_from else []
        return own + self.others if self.others else own

    def add_symbol(self, address: int, name: str) -> None:
        if self.others:
            self.others.append((address, name))
        elif address == self.address and not self.named_from and self.name[1:].endswith(name):
            self.named_from = len(self.name) - len(name)
        else:
            self.others = [(address, name)]

    def move(self, by: int) -> None:
        self.address += by
        self.others = [(address + by, name) for address, name in self.others or ()]


@dataclass
class MapSection:
    name: str
    address: int
    size: int
    load_address: int
    rows: list[Row] = field(default_factory=list)
    alignment: int = 1
    """Only lld's map has it."""
    moves_dot: bool = False
    """The script assigns to `.` in it, which keeps it even if it is empty."""
    defines_symbol: bool = False
    dot_before: int | None = None
    """In lld's map, where an assignment since the section before left `.`."""
    namesakes_before: int = 0
    """How many headings of this name precede it in GNU ld's map."""

    def clip_rows(self) -> None:
        """Make the rows disjoint. A section that was merged away still shows its old size."""
        limit = self.address + self.size
        for row in reversed(self.rows):
            if self.address <= row.address <= limit:
                if row.size > limit - row.address:
                    row.size = limit - row.address
                limit = row.address if row.size else limit
            else:
                row.size = 0


@dataclass
class LinkMap:
    linker: str
    """Whose rules the ledger follows."""
    sections: list[MapSection]
    """In the script's order."""
    regions: list[MemoryRegion] = field(default_factory=list)
    """Always empty for lld, whose map does not list them."""
    script_symbols: set[str] = field(default_factory=set)
    """Symbols that the script defines. They mark places, and own no bytes."""
    inputs: list[str] = field(default_factory=list)
    """The files given to GNU ld, in order."""
    headings: Counter[str] = field(default_factory=Counter)
    """How often GNU ld's map names each output section, with figures or without."""
    only_globals: bool = False
    """The rows list no local symbols, so a name stands for one address."""
    output: str | None = None
    preamble: str = ""
    """What precedes the regions. It is long and seldom needed, so it stays text."""

    def discarded(self, object_name: str) -> list[str]:
        """The sections of an object that GNU ld collected, in the object's own order."""
        names = []
        end = self.preamble.find(ending := f" {object_name}\n")
        while end >= 0:
            # A long name has its figures on the next line, so look at the last two.
            line = max(0, self.preamble.rfind("\n", 0, end))
            if row := _DISCARDED.search(self.preamble, self.preamble.rfind("\n", 0, line), end):
                names.append(row[1])
            end = self.preamble.find(ending, end + 1)
        return names
