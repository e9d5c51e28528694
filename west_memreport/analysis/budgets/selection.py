"""Which images a rule's `image` and `board` select."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ...base.errors import did_you_mean, nearest
from ...base.files import read_optional
from ...builds.image_files import ImageFiles
from ...readers.budget_file import Rule
from ...records.report import Image
from ..diff import same_board
from .bans import how_to_vouch, is_slip, is_vouched_for
from .subjects import NoMatchError, Subject


def is_called(pattern: str, names: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)


def image_names(image: Image) -> list[str]:
    return [image.name, image.role, image.name.rpartition(":")[2], *(image.aliases or ())]


def subject_names(subject: Subject) -> list[str]:
    return [*image_names(subject.image), *(subject.files.aliases if subject.files else ())]


def board_names(*targets: str | None) -> list[str]:
    """`nrf5340dk` stands for each of its targets and revisions."""
    names = []
    for target in filter(None, targets):
        for board in (target, re.sub(r"@[^/]*", "", target)):
            parts = board.split("/")
            names += ["/".join(parts[: n + 1]) for n in range(len(parts))]
    return names


def is_on(pattern: str, board: str | None, full_board: str | None = None) -> bool:
    if is_called(pattern, board_names(board, full_board)):
        return True
    target = full_board or board
    # A rule that names a revision is for that one alone.
    return bool(target and "@" not in pattern and same_board(pattern, target))


def has_board(subject: Subject) -> bool:
    return bool(subject.image.board or subject.full_board)


def selected_by(rule: Rule, subjects: Sequence[Subject]) -> list[Subject]:
    """The images that a rule is about, with those whose board is not known."""
    chosen = _named(rule.image, subjects) if rule.image else [s for s in subjects if s.covered]
    if not rule.board:
        return chosen
    unknown = [s for s in chosen if not has_board(s)]
    # Under sysbuild, the application's file can name the board of another core.
    places_to_look = [chosen] if rule.image else [chosen, subjects]
    for candidates in places_to_look:
        if found := [s for s in candidates if is_on(rule.board, s.image.board, s.full_board)]:
            return found + unknown
    cause = f"no board matches {rule.board!r}"
    if unknown:
        cause += "; this input does not say which board it is for"
        raise NoMatchError(cause, elsewhere=True, unknown=True)
    names = [name for s in chosen for name in board_names(s.image.board, s.full_board)]
    hint = did_you_mean(rule.board, names)
    if mistake := _mistake_in_board(rule.board, chosen):
        raise NoMatchError(f"{cause}: {mistake}{hint or '; ' + how_to_vouch(rule.board)}")
    raise NoMatchError(cause + hint, elsewhere=True)


def _named(pattern: str, subjects: Sequence[Subject]) -> list[Subject]:
    if found := [s for s in subjects if is_called(pattern, subject_names(s))]:
        return found
    names = [name for subject in subjects for name in subject_names(subject)]
    cause = f"no image matches {pattern!r}{did_you_mean(pattern, names)}"
    if any(is_slip(pattern.lower(), name.lower()) for name in names if len(name) > 3):
        raise NoMatchError(f"{cause} Or, {how_to_vouch(pattern)}")
    unknown = any(subject.image.aliases is None for subject in subjects)
    cause += "; this input does not have every name of its images" * unknown
    raise NoMatchError(cause, elsewhere=True, unknown=unknown)


def _mistake_in_board(pattern: str, subjects: Sequence[Subject]) -> str | None:
    """A rule for a mistyped board would be for another build for ever."""
    builds = [s.files.parent or s.files for s in subjects if s.files]
    if is_vouched_for(pattern) or not builds:
        return None
    roots = dict.fromkeys(root for files in builds for root in _board_roots(files))
    if not roots or not all(os.path.isdir(files.cache.get("ZEPHYR_BASE", "")) for files in builds):
        return None
    board, _, qualifiers = pattern.lower().partition("/")
    board, soc = board.partition("@")[0], qualifiers.partition("/")[0]
    mistake, known = None, []
    for names in _boards_in(roots):
        known += names[:1]
        # Before Zephyr 3.7, a target's parts were joined with `_`.
        if is_called(board, names) or any(board.startswith(f"{name}_") for name in names):
            if not soc or is_called(soc, names):
                return None
            mistake = f"that board has no SoC {soc}"
    # A name that is like no board's can be of one that only another workspace has.
    if not mistake and (meant := nearest(board, known, cutoff=0.8)):
        return f"there is no such board, but there is {meant[0]}"
    return mistake


def _board_roots(files: ImageFiles) -> list[Path]:
    if not (files.build_dir and "ZEPHYR_BASE" in files.cache):
        return []
    application = Path(files.cache.get("APPLICATION_SOURCE_DIR", ""))
    settings = read_optional(files.build_dir / "zephyr_settings.txt")
    roots = [files.cache["ZEPHYR_BASE"], *files.cache.get("BOARD_ROOT", "").split(";")]
    roots += re.findall(r'^"BOARD_ROOT":"(.*)"', settings, re.M)
    # The application's CMakeLists.txt can add a root that the cache does not show.
    own_root = files.cache.get("BOARD_DIR", "").rpartition("/boards/")[0]
    return [application / root for root in (*roots, own_root, "")]


def _boards_in(roots: Iterable[Path]) -> Iterator[list[str]]:
    """The names in each board's file: its own, and those of its SoCs and variants."""
    for root in roots:
        for parent, children, names in os.walk(root / "boards"):
            if "board.yml" in names:
                children.clear()
                text = read_optional(Path(parent, "board.yml")).lower()
                yield re.findall(r"\b(?:name|extend): *[\"']?([\w.-]+)", text)
