"""What an instruction does, in terms that no architecture owns.

An operation is `(code, register, first, second)`. The comments give each one's effect, with `r` for
the register. Registers have their DWARF numbers. No value vanishes: an instruction that makes
something else of a register says with LOSE that the register is not followed further.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

ADD = 0  # r = first + the number `second`
LOAD = 1  # r = the word at first + the number `second`
STORE = 2  # the word at first + the number `second` = r
NUMBER = 3  # r = the number `first`, which is no address
SMALL = 4  # r = no pointer, and at most `first` unless that is 0
CONSTANT = 5  # r = `first`, which may be an address
SUM = 6  # r = first + second
DIFFERENCE = 7  # r = first - second
SCALE = 8  # r = first * the number `second`
PRODUCT = 9  # r = first * second
MASK = 10  # r = first & the number `second`
SHIFT = 11  # r = first >> the number `second`
UPPER = 12  # r = `first`, the upper part of a constant
TOP = 13  # the upper half of r = `first`
EITHER = 14  # r = first or second
OPAQUE = 15  # r = anything
LITERAL = 16  # r = the word at address `first`
LOAD_BYTE = 17  # As LOAD, for an unsigned byte.
LOAD_HALF = 18  # As LOAD, for an unsigned half of a word.
LOAD_SIGNED = 19  # As LOAD, for a signed byte or half.
STORE_PART = 20  # As STORE, for a byte or a half.
LOSE = 21  # r goes where it cannot be followed.
TRAP = 22  # r is passed to the handler of a system call.
SWITCH = 23  # r becomes the stack pointer of other code.
SET_BIT = 24  # r = first | 1, which leaves a pointer to Thumb code as it is.

WITHOUT_RESULT = frozenset((STORE, STORE_PART, LOSE, TRAP, SWITCH))

Operation = tuple[int, int, int, int]

NEXT, JUMP, CALL, JUMP_REGISTER, CALL_REGISTER, RETURN, TABLE, STOP, UNKNOWN = range(9)
"""Where control goes. TABLE is a jump through the offsets that follow the instruction."""


class Test(NamedTuple):
    """The comparison that decides a branch."""

    relation: str
    """As in Thumb's mnemonics: `eq`, `lo`, `ge` and so on. The branch is taken if it holds."""
    left: int
    right: int | None
    """A register; None if `left` is compared with `number`."""
    number: int
    since: int
    """The address of the comparison. Neither register changes from there to the branch."""


class Instruction(NamedTuple):
    address: int
    size: int
    operations: tuple[Operation, ...]
    flow: int = NEXT
    target: int = 0
    """An address, a register, or the width of a table's entries."""
    conditional: bool = False
    floating: bool = False
    """It uses Arm's floating-point or vector registers."""
    test: Test | None = None
    sense: int = 0
    """In a run of conditional instructions, those with 1 are carried out together, or else those
    with -1. With 0, the condition is its own."""


@dataclass(frozen=True)
class Architecture:
    name: str
    decode: Callable[[bytes, int], Iterator[Instruction]]
    registers: int
    """How many there are, with two more for values in the middle of an instruction."""
    stack: int
    link: int
    arguments: tuple[int, ...]
    scratch: frozenset[int]
    """The registers that a call may change."""
    code_bit: int
    """What a function's address has added to it as a pointer."""
    alignment: int
    """Of the stack pointer."""
    static_chain: int
    """The register in which a nested function gets its parent's frame."""
