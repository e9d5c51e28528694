"""What a rule is held against, and what comes of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...builds.image_files import ImageFiles
from ...ledger.definitions import LinkDefinitions
from ...records.report import Image
from ...records.stacks import Stack
from .limits import Baseline, Verdict

if TYPE_CHECKING:
    from ...records.profile import Profile


@dataclass(frozen=True)
class Subject:
    """An image, with what its build knows beyond the report."""

    image: Image
    baseline: Baseline = field(default_factory=Baseline)
    full_board: str | None = None
    covered: bool = True
    """The budget file is its own. Otherwise only a rule that names it is about it."""
    linked: bool = True
    has_map: bool = True
    warn_only: bool = False
    files: ImageFiles | None = None
    """None for a log or a saved report."""
    find_stacks: Callable[[], Sequence[Stack] | str | None] | None = None
    """Works out its stacks, or says why they are not known."""
    stripped: bool = False
    has_script: bool = True
    find_definitions: Callable[[], LinkDefinitions | None] = lambda: None
    """Opens its link, if its files are at hand."""
    find_profile: Callable[[], Profile | None] = lambda: None
    """What was measured of this very firmware."""
    in_build: bool = False
    """The rules are applied by its build, and not by `check`."""


class NoMatchError(Exception):
    def __init__(self, cause: str, *, elsewhere: bool = False, unknown: bool = False) -> None:
        self.cause = cause
        self.elsewhere = elsewhere
        """The rule may be meant for another build."""
        self.unknown = unknown
        """It may as well be meant for this one."""


Row = tuple[Subject | None, Verdict]
Found = tuple[list[Row], NoMatchError | None]
"""A limit's rows, and what is wrong with its rule if that matches nothing."""
