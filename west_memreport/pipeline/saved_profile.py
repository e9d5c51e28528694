"""The results that a build directory keeps, and their tie to its firmware."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..base.dataclasses import dataclass, replace
from ..base.errors import InputError
from ..base.files import locked, read_text, write_atomic
from ..builds.state import LOCK, PROFILE, STATE
from ..records.notice import Notice
from ..records.profile import Profile
from ..records.report import Image
from ..records.serial import from_data, parse_json, to_json

VERSION = 1


@dataclass(frozen=True)
class _Saved:
    """A new profile takes the place of the one before, and snapshots add up. So they lie apart."""

    version: int
    profile: Profile | None
    snapshots: Profile | None = None


def profile_path(build_dir: Path) -> Path:
    return build_dir / STATE / PROFILE


def save_profile(build_dir: Path, profile: Profile) -> None:
    with locked(build_dir / STATE / LOCK):
        saved = _read(build_dir)[0]
        write_atomic(profile_path(build_dir), to_json(replace(saved, profile=profile)))


def saved_snapshots(build_dir: Path, elf_sha256: str | None) -> Profile | None:
    snapshots = _read(build_dir)[0].snapshots
    return snapshots if snapshots and snapshots.elf_sha256 == elf_sha256 else None


def save_snapshots(build_dir: Path, snapshots: Profile, *, fresh: bool) -> Profile:
    """Adds them to the earlier ones of this firmware, unless `fresh`, and returns the result."""
    from ..analysis.profiles.merging import merged

    with locked(build_dir / STATE / LOCK):
        if not fresh and (earlier := saved_snapshots(build_dir, snapshots.elf_sha256)):
            snapshots = merged(earlier, snapshots)
        saved = _read(build_dir)[0]
        write_atomic(profile_path(build_dir), to_json(replace(saved, snapshots=snapshots)))
    return snapshots


def load_profile(build_dir: Path, images: Sequence[Image]) -> tuple[Profile | None, list[Notice]]:
    """The saved profile and snapshots as one record, if they are those of one of `images`.

    Results of other firmware stay on disk without a word: every edit makes them stale, and undoing
    the edit makes them good again.
    """
    saved, notices = _read(build_dir)
    current = {image.elf_sha256 for image in images if image.elf_sha256 and image.status == "ok"}
    parts = [p for p in (saved.profile, saved.snapshots) if p and p.elf_sha256 in current]
    if len(parts) == 2 and parts[0].elf_sha256 == parts[1].elf_sha256:
        from ..analysis.profiles.merging import merged

        return merged(*parts), notices
    return (parts[-1] if parts else None), notices


def _read(build_dir: Path) -> tuple[_Saved, list[Notice]]:
    path, nothing = profile_path(build_dir), _Saved(VERSION, None)
    if not path.is_file():
        return nothing, []
    try:
        data = parse_json(read_text(path), path)
        if isinstance(data, dict) and data.get("version", VERSION) != VERSION:
            raise InputError(path, "was written by another version of memreport")
        saved = from_data(_Saved, data, path)
        if saved.profile and any(usage.address is None for usage in saved.profile.usage):
            raise InputError(path, "does not say where its stacks and heaps are")
    except InputError as error:
        advice = "run `memreport profile` again, or take a snapshot"
        return nothing, [Notice("profile-unreadable", f"{error}; {advice}")]
    return saved, []
