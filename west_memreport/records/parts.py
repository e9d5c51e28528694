"""What is inside a variable, a type or a function: the records of `memreport show`."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass, field
from .advice import Advice
from .notice import Notice


@dataclass(frozen=True)
class Member:
    """In a structure, the members' sizes and holes add up to it. In a union they overlap."""

    name: str | None
    """Null for a structure or union that has none. A base class has that of its type."""
    offset: int | None
    """From the start of the whole variable or type, and within an array of its first element.
    Null for virtual bases whose places are not settled, which then share one entry."""
    size: int
    """For a bit field, the bytes that no bit field before it reaches into."""
    type: str
    hole: int = 0
    """The unused bytes that follow it."""
    count: int | None = None
    """The elements of an array, in all its dimensions."""
    bits: int | None = None
    """The width of a bit field."""
    first_bit: int | None = None
    """Where a bit field starts within the byte at `offset`."""
    options: tuple[str, ...] = ()
    """The Kconfig options in an array's length."""
    members: tuple[Member, ...] = ()
    """Its own, or those of an array's first element."""


@dataclass(frozen=True)
class Holder:
    """A place in the image that holds a type."""

    name: str
    """A variable with the way to the member, as in `logger.records[]`."""
    kind: Literal["variable", "array", "member", "queue", "slab", "buffer"]
    source: str | None
    region: str
    count: int
    size: int
    padding: int


@dataclass(frozen=True)
class Inlined:
    """A function's code within another."""

    function: str
    size: int
    """With what is inlined into it, so these overlap."""
    own: int
    """Without that. These add up to the whole, with the `own` of the function that holds them."""
    copies: int


@dataclass(frozen=True)
class Line:
    """Code from a library's header counts for the line that uses it."""

    source: str | None
    """The file and line. Null for bytes that have none."""
    size: int
    """Negative only where `source` is null, for what a failed link cut from an object's code."""
    literals: int = 0
    """How much of `size` is the function's constants, which the compiler puts after a line."""
    call: Literal["log", "assert"] | None = None


@dataclass(frozen=True)
class InlinedCopy:
    """One place where a function was inlined."""

    within: str
    """The linked function."""
    source: str | None
    """The line of the call."""
    size: int


@dataclass(frozen=True)
class CodeLine:
    """An instruction, or a constant among the instructions."""

    offset: int
    size: int
    text: str
    """With names for addresses."""
    source: str | None = None
    source_text: str | None = None
    """The text of that line, where it is not that of the instruction before."""


@dataclass(frozen=True)
class PartChange:
    """A part whose size differs. A size is null where the part is absent."""

    kind: Literal["member", "inlined", "line"]
    """The changes of each kind add up to that of the whole."""
    name: str
    old_size: int | None
    new_size: int | None
    delta: int


@dataclass(frozen=True)
class Comparison:
    """A match against the same thing in an older build."""

    old_size: int | None
    """Null if the older build lacks it."""
    delta: int
    changes: tuple[PartChange, ...] = ()
    code: tuple[str, ...] | None = None
    """A unified diff of the instructions, without their addresses."""


@dataclass(frozen=True)
class Match:
    """One thing that has the name. What does not apply to its kind is null or empty."""

    name: str
    kind: Literal["variable", "type", "function", "inlined"]
    source: str | None
    """The file and line that define it."""
    size: int
    """The ledger's figure for a symbol, one instance of a type, or all the inlined copies."""
    image: str = "app"
    sizes: dict[str, int] = field(default_factory=dict)
    """By region. For a type, what its holders take."""
    address: int | None = None
    type: str | None = None
    count: int | None = None
    """The elements of an array, a queue or a slab. `members` are then those of the first."""
    options: tuple[str, ...] = ()
    """The Kconfig options in its length or size."""
    members: tuple[Member, ...] = ()
    padding: int | None = None
    """The bytes of `size` that no member uses, in all its members and elements."""
    repacked_size: int | None = None
    """An estimate of `size` with the application's own structures in their smallest order. Null
    if it holds none that may be reordered."""
    order: tuple[str, ...] = ()
    """That order of its members, if it is smaller than the present one."""
    holders: tuple[Holder, ...] = ()
    own: int | None = None
    """The bytes that come from no inlined function."""
    inlined: tuple[Inlined, ...] = ()
    lines: tuple[Line, ...] = ()
    """They add up to `size`."""
    logging: int | None = None
    """The code of log calls, without their strings. Null if a source file cannot be read."""
    asserts: int | None = None
    frame: int | None = None
    """The bytes of stack that it takes itself; null if the debug information does not fix them."""
    copies: tuple[InlinedCopy, ...] = ()
    code: tuple[CodeLine, ...] = ()
    """Only if it was asked for."""
    advice: tuple[Advice, ...] = ()
    notes: tuple[str, ...] = ()
    """What is not known, and why there is no advice."""
    against: Comparison | None = None


@dataclass(frozen=True)
class Details:
    """The parts of every symbol of an image."""

    matches: tuple[Match, ...]
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Show:
    """What `memreport show` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    matches: tuple[Match, ...]
    """The largest first."""
    code_size: int | None = None
    """All the matching code, linked or inlined, with no byte counted twice. Null without any."""
    removed: tuple[Match, ...] = ()
    """With `--against`, the matches that only the older build has."""
