"""What a value may be besides a pointer to known data, as the bits of one integer.

A bit stands for a function, for a stack, or for a guess: a value that was read where it could not
be followed from. A guess becomes functions only when it is called.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

from .places import Place
from .signatures import Shape

ANYTHING = 1  # Any function that has escaped, or a pointer to any open object.
UNSEEN = 2  # Read through a pointer that is not followed. The load may know the member's type.
OPEN = 4  # A pointer to any open object.
OUTSIDE = 8  # An address that the ELF does not hold.
RETURN = 16  # An address to return to, as `setjmp` keeps one.
_FIRST_FREE = 5


class Guess(NamedTuple):
    """The escaped functions that are in a `member` of any structure of some type, or may be
    `copied` from there; that were `written` to such a member through a pointer that is not
    followed; that have a `signature`; or that are in one slot of the `tables` of classes or
    drivers."""

    kind: Literal["member", "copied", "written", "signature", "tables"]
    place: Place | None = None
    shape: Shape | None = None
    functions: int = 0


def positions(bits: int) -> Iterator[int]:
    while bits:
        position = bits.bit_length() - 1
        yield position
        bits ^= 1 << position


class Marks:
    def __init__(self) -> None:
        self.functions = self.stacks = self.guesses = 0
        """All the bits of each kind."""
        self.unknown = ANYTHING | UNSEEN | OPEN | OUTSIDE
        """The bits with which a value may point anywhere."""
        self._bits: dict[Hashable, int] = {}
        self._addresses: dict[int, int] = {}
        self._guesses: dict[int, Guess] = {}

    def _of_address(self, kind: str, address: int) -> int:
        if not (bit := self._bits.get((kind, address))):
            self._addresses[position := _FIRST_FREE + len(self._bits)] = address
            bit = self._bits[kind, address] = 1 << position
        return bit

    def function(self, start: int) -> int:
        self.functions |= (bit := self._of_address("function", start))
        return bit

    def stack(self, address: int) -> int:
        self.stacks |= (bit := self._of_address("stack", address))
        return bit

    def guess(self, guess: Guess) -> int:
        key = (guess.kind, guess.place and guess.place.cell, guess.shape, guess.functions)
        if not (bit := self._bits.get(key)):
            self._guesses[position := _FIRST_FREE + len(self._bits)] = guess
            bit = self._bits[key] = 1 << position
            self.guesses |= bit
            self.unknown |= bit
        return bit

    def functions_in(self, bits: int) -> list[int]:
        return sorted(self._addresses[at] for at in positions(bits & self.functions))

    def stacks_in(self, bits: int) -> list[int]:
        return sorted(self._addresses[at] for at in positions(bits & self.stacks))

    def guesses_in(self, bits: int) -> Iterator[tuple[int, Guess]]:
        return ((1 << at, self._guesses[at]) for at in positions(bits & self.guesses))
