"""The code that TFLite Micro's interpreter and kernels add to a firmware, from a measured table.

`benchmarks/kernel_sizes.py` writes the table. Kernels share code, so it lists parts, each with the
kernels that bring it in.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...records.models import Kernels

TABLE = Path(__file__).with_name("kernel_sizes.json")
INTERPRETER = "(interpreter)"
"""Stands among the operators for all that runs a model apart from its kernels."""


class Size(NamedTuple):
    flash: int
    ram: int


class _CodePart(NamedTuple):
    users: frozenset[str]
    size: Size
    symbol: str | None
    """Set for a piece of the C library or of Zephyr, which a firmware may have for other ends."""


@cache
def _parts(kernels: Kernels) -> list[_CodePart]:
    rows = json.loads(TABLE.read_bytes())[kernels.removesuffix("-mve")]
    return [
        _CodePart(frozenset(row["for"].split()), Size(row["flash"], row["ram"]), row.get("symbol"))
        for row in rows
    ]


def measured(kernels: Kernels) -> set[str]:
    """The operators that the table has."""
    return {user for part in _parts(kernels) for user in part.users}


def added_by(
    kernels: Kernels, operators: Collection[str], linked: Collection[str], symbols: Collection[str]
) -> Size:
    """What some operators add to a firmware that has the `linked` ones and these symbols."""
    sizes = [
        part.size
        for part in _parts(kernels)
        if not part.users.isdisjoint(operators)
        and part.users.isdisjoint(linked)
        and part.symbol not in symbols
    ]
    return Size(sum(size.flash for size in sizes), sum(size.ram for size in sizes))
