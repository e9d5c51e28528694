"""The records that option costs and the reference graph add to a report."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class OptionCost:
    """What one Kconfig option costs."""

    name: str


@dataclass(frozen=True)
class References:
    """Why each item is linked."""
