"""The results that a build directory keeps, and their tie to its firmware."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..base.dataclasses import dataclass
from ..base.errors import InputError
from ..base.files import read_text, write_atomic
from ..builds.state import PROFILE, STATE
from ..records.notice import Notice
from ..records.profile import Profile
from ..records.report import Image
from ..records.serial import from_data, parse_json, to_json

VERSION = 1


@dataclass(frozen=True)
class _Saved:
    version: int
    profile: Profile


def profile_path(build_dir: Path) -> Path:
    return build_dir / STATE / PROFILE


def save_profile(build_dir: Path, profile: Profile) -> None:
    write_atomic(profile_path(build_dir), to_json(_Saved(VERSION, profile)))


def load_profile(build_dir: Path, images: Sequence[Image]) -> tuple[Profile | None, list[Notice]]:
    """The saved results, if they are those of one of `images`.

    Results of other firmware stay on disk without a word: every edit makes them stale, and undoing
    the edit makes them good again.
    """
    path = profile_path(build_dir)
    if not path.is_file():
        return None, []
    try:
        data = parse_json(read_text(path), path)
        if isinstance(data, dict) and data.get("version", VERSION) != VERSION:
            raise InputError(path, "was written by another version of memreport")
        profile = from_data(_Saved, data, path).profile
        if any(usage.address is None for usage in profile.usage):
            raise InputError(path, "does not say where its stacks and heaps are")
    except InputError as error:
        return None, [Notice("profile-unreadable", f"{error}; run `memreport profile` again")]
    if profile.elf_sha256 and any(
        image.elf_sha256 == profile.elf_sha256 and image.status == "ok" for image in images
    ):
        return profile, []
    return None, []
