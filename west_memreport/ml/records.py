"""The records that ML models add to a report."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Model:
    """An ML model."""

    name: str


@dataclass(frozen=True)
class Inference:
    """The firmware split into model, inference runtime and the rest."""
