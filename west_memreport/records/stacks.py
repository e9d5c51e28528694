"""The records of the stack analysis."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .notice import Notice

Verdict = Literal["holds", "holds on these assumptions", "can overflow", "unknown"]
Reached = Literal["call", "pointer", "member", "signature", "any", "stated", "added"]
AssumptionKind = Literal[
    "recursion",
    "dynamic",
    "fatal",
    "entry",
    "outside",
    "unreadable",
    "size",
    "measured",
    "narrowed",
    "priority",
    "escaped",
    "kernel",
    "limit",
]


@dataclass(frozen=True)
class Frame:
    """One step of a path. The frames of a path add up to its depth."""

    function: str
    """In parentheses, something that the hardware or the kernel adds."""
    frame: int
    """The bytes that it holds while the next step runs: usually 0 before a tail call."""
    source: str | None = None
    """`file:line` of its call of the next step, or of the function if it is the last."""
    reached: Reached = "call"
    """How the step before leads here: by a direct `call`; through a `pointer` that its address
    was followed to; or as `stated` in memreport.yaml. Where the pointer was not followed, it is
    guessed: it is kept in that `member` of some structure, has that `signature`, or is `any`
    function whose address has escaped. It is `added` if it is no call."""


@dataclass(frozen=True)
class Assumption:
    """Something that the machine code does not tell."""

    kind: AssumptionKind
    text: str
    settle: str | None = None
    """The line for the `stacks:` list of memreport.yaml that would settle it, with capitals for
    what only you know."""


@dataclass(frozen=True)
class NextStep:
    """What to do about a stack."""

    text: str
    lines: tuple[str, ...] = ()
    """For the `stacks:` list of memreport.yaml, with capitals for what only you know."""


@dataclass(frozen=True)
class Stack:
    """One stack, with the worst case of all that runs on it."""

    name: str
    """The thread's name where the program sets a constant one, else the symbol's."""
    symbol: str | None
    """The symbol that holds its memory."""
    size: int | None
    """Its memory, with any guard."""
    option: str | None
    """The Kconfig option that sets the size."""
    bound: int | None
    """The most of `size` that can be needed, on `assumptions`, short of a fatal error."""
    measured: int | None
    """The most that a profile or snapshot of this firmware saw in use, without `guard`."""
    suggested: int | None
    """The smallest size to declare that covers the bound, with no margin."""
    verdict: Verdict
    path: tuple[Frame, ...] = ()
    """The deepest path. If the bound is unknown, the deepest that is known."""
    assumptions: tuple[Assumption, ...] = ()
    """What the bound rests on, or why there is none."""
    address: int | None = None
    entries: tuple[str, ...] = ()
    """The functions that run on it."""
    guard: int = 0
    """The bytes of `size` that the thread cannot use. The bound counts them."""
    fatal_bound: int | None = None
    """The bound with the paths that only a panic, a failed assertion or a fault takes."""
    stated: tuple[str, ...] = ()
    """The lines of memreport.yaml that the bound relies on, as `file:line`."""
    sentinel: int = 0
    """The bytes of `guard` that Zephyr's own figures of a stack's use count as used."""
    firm: int | None = None
    """The depth of the deepest path that has no guessed call and no repeated function."""
    firm_path: tuple[Frame, ...] = ()
    """That path, if it is too deep for the stack and is not `path`."""
    next_step: NextStep | None = None
    threads: tuple[int, ...] = ()
    """The addresses of the `struct k_thread`s that are known to be started on it."""
    may_restart: bool = False
    """A thread may be started on it more than once."""
    overflowed: bool = False
    """A snapshot shows that it ran out."""

    @property
    def spare(self) -> int | None:
        """Negative if the bound does not fit."""
        return None if self.size is None or self.bound is None else self.size - self.bound

    @property
    def known_depth(self) -> int:
        """The depth of `path`, which is the bound if there is one."""
        return sum(step.frame for step in self.path)


Evidence = Literal["pointer", "member", "signature", "any", "outside", "switch", "none"]


@dataclass(frozen=True)
class IndirectCall:
    """A call or a jump through a register or a table."""

    address: int
    """Of the instruction."""
    function: str
    targets: tuple[int, ...]
    """The addresses that it can reach, without the Thumb bit."""
    evidence: Evidence
    """The loosest that any target rests on, as for a frame. With `outside`, it may also reach
    code that the ELF does not hold. A `switch` stays in its function. With `none`, no function
    is ever stored where it is read from, or the instruction cannot be reached."""
    source: str | None = None
    names: tuple[str, ...] = ()
    """Of the functions among the targets."""


@dataclass(frozen=True)
class ImageStacks:
    """The stacks of one image."""

    name: str
    stacks: tuple[Stack, ...]
    calls: tuple[IndirectCall, ...] | None = None
    """Only if they are asked for."""


@dataclass(frozen=True, kw_only=True)
class Stacks:
    """What `memreport stack` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    images: tuple[ImageStacks, ...]


FactKind = Literal["entry", "calls", "depth", "dynamic", "outside", "never", "fatal", "priority"]


@dataclass(frozen=True)
class Fact:
    """Something stated about a program, in memreport.yaml or in our own data file."""

    kind: FactKind
    subject: str | None
    """A function, or for an entry, a stack. None if a path is excluded wherever it starts."""
    functions: tuple[str, ...] = ()
    number: int | None = None
    origin: str | None = None
    """`file:line`; None for one of our own."""
    under: str | None = None
    """For an excluded path: only while this function is running."""
    reason: str | None = None
    condition: str | None = None
    """A Kconfig option that must be on, or after `!` off."""
    unless: str | None = None
    """A function that must not be in the program, or an iterable section that must be empty."""
    file: str | None = None
    """The name of the source file that the function must be in."""
    image: str | None = None


@dataclass(frozen=True)
class HeapNeed:
    """What the code can take from the system heap."""

    size: int | None
    """A heap of this size serves every allocation, however the blocks come to lie."""
    most_held: int | None = None
    """The bytes that can be allocated at once."""
    functions: tuple[str, ...] = ()
    """Those that allocate."""
    unknown_because: str | None = None
