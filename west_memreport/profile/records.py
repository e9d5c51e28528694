"""The records that run-time measurement adds to a report."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """Run-time measurements."""
