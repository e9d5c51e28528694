"""From a path that the user names to the worst case of its stacks."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

from ..analysis.stacks.code.program import UnsupportedError
from ..analysis.stacks.image import analyse
from ..analysis.stacks.measured import with_measured
from ..base.errors import InputError
from ..builds.image_files import ImageFiles
from ..ledger.link import Link, load_link
from ..records.notice import Notice
from ..records.profile import Profile
from ..records.report import Image
from ..records.stacks import ImageStacks, Stacks
from .analyzer import ledger_of
from .image_stacks import facts_of
from .inputs import check_name, open_input
from .saved_profile import load_profile


def stacks_in(
    path: Path, only: str | None = None, facts_file: Path | None = None, *, with_calls: bool = False
) -> Stacks:
    """`facts_file` stands in for each image's own `memreport.yaml`."""
    source = open_input(path)
    if source.report:
        raise InputError(path, "has no machine code; `stack` needs a build directory or an ELF")
    if not source.images:
        raise InputError(path, "is not a build directory, and holds no ELF")
    check_name(only, [files.name for files in source.images])
    chosen = [files for files in source.images if only in (None, files.name)]
    images, notices, refusals = [], list[Notice](), list[InputError]()
    for files in chosen:
        try:
            link = _link(files, path)
            stacks, found, calls = analyse(link, facts_of(files, facts_file), with_calls=with_calls)
            if profile := _profile(source.build_dir, link, notices):
                stacks, alarms = with_measured(stacks, profile.usage, crashed=profile.crashed)
                found += alarms
        except UnsupportedError as error:
            refusals.append(error)
            found = [Notice("no-stacks", f"{Path(error.path).name} {error.cause}")]
        else:
            images.append(ImageStacks(files.name, stacks, calls))
        notices += (replace(notice, image=files.name) for notice in found)
    if not images:
        raise refusals[0]
    return Stacks(images=tuple(images), warnings=tuple(notices))


def has_overflowed(path: Path, only: str | None) -> bool:
    """Whether it is a Zephyr build of an image that was too large to link."""
    images = open_input(path).images if path.is_dir() else ()
    failed = (
        f for f in images if only in (None, f.name) and f.failed and f.config and not f.parent
    )
    ledgers = filter(None, map(ledger_of, failed))
    return any(region.overflowed_by for image, _ in ledgers for region in image.regions)


def _link(files: ImageFiles, path: Path) -> Link:
    if files.failed or not files.elf:
        cause = "its last build failed" if files.failed else "it has no ELF"
        raise UnsupportedError(path, f"has no machine code for {files.name}: {cause}")
    return load_link(replace(files, map=None))


def _profile(build_dir: Path | None, link: Link, notices: list[Notice]) -> Profile | None:
    """The saved profile of this very firmware."""
    if not build_dir or not link.elf:
        return None
    files, digest = link.files, hashlib.sha256(link.elf.data).hexdigest()
    profile, found = load_profile(build_dir, [Image(files.name, files.role, None, digest, "ok")])
    notices += (notice for notice in found if notice not in notices)
    return profile
