"""The limit on the work that one image may take. It counts steps, so it is the same everywhere."""

from __future__ import annotations

MOST_STEPS = 9_000_000


class TooMuchWorkError(Exception):
    """Its text says what was being done."""


class Work:
    def __init__(self) -> None:
        self.left = MOST_STEPS

    def spend(self, steps: int, doing: str) -> None:
        self.left -= steps
        if self.left < 0:
            raise TooMuchWorkError(doing)
