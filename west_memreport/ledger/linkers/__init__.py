"""One module for each linker's rules. A map's reader names the linker in `LinkMap.linker`."""

from __future__ import annotations

from ..link import Link
from .rules import Linker


def linker_of(link: Link) -> type[Linker]:
    assert link.map
    if link.map.linker == "lld":
        from .lld import Lld

        return Lld
    from .gnu import Gnu

    return Gnu
