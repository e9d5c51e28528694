"""The records of why something is in an image."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .notice import Notice

Subject = Literal["symbol", "file", "option"]


@dataclass(frozen=True)
class Step:
    """A symbol, or a section that has none."""

    name: str
    source: str | None
    option: str | None
    """The option that brings its file into the build."""
    shares_section: str | None = None
    """Its input section, if that holds other symbols: the linker keeps or drops them together."""
    under: str | None = None
    """The option of the `#if`, `IS_ENABLED()` or macro that its definition stands under, or else
    the line that refers to it from the step before."""


@dataclass(frozen=True)
class Kept:
    """The bytes of one file that the subject alone keeps in the image."""

    source: str | None
    sizes: dict[str, int]


@dataclass(frozen=True)
class Guarded:
    """Lines that stand under an option."""

    source: str
    first_line: int
    last_line: int
    code: int
    """The bytes of their instructions, wherever they were inlined."""


@dataclass(frozen=True)
class Answer:
    """Why one symbol or file is in an image."""

    image: str
    name: str
    subject: Subject
    source: str | None
    sizes: dict[str, int]
    root: str | None
    """Why the linker keeps the chain's first step."""
    reaches_root: bool
    """False if LTO or a missing object file cuts the chain short."""
    chain: tuple[Step, ...]
    """A shortest chain of references, from a root to the subject."""
    other_referrers: tuple[Step, ...]
    retained: dict[str, int] | None
    """What would leave the image with it, itself included. For an option, as in `options`."""
    retained_files: tuple[Kept, ...]
    option: str | None
    """The option that it stands under or that of its file, or else the nearest up the chain."""
    option_through: str | None
    """The step whose file has that option, if it is not the subject's own."""
    rough_because: str | None = None
    unknown_because: str | None = None
    """For an option, as in `options`."""
    lines: tuple[Guarded, ...] = ()
    """For an option, the largest stretches that stand under it in files that would stay."""


@dataclass(frozen=True, kw_only=True)
class Why:
    """What `memreport why` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    answers: tuple[Answer, ...]
