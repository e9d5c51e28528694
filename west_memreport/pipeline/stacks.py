"""From a path that the user names to the worst case of its stacks."""

from __future__ import annotations

from pathlib import Path

from ..analysis.stacks.code.program import UnsupportedError
from ..analysis.stacks.measured import with_measured
from ..base.dataclasses import replace
from ..base.errors import InputError
from ..records.notice import Notice
from ..records.stacks import ImageStacks, Stacks
from .image import ImageAnalysis
from .inputs import open_images
from .stack_facts import facts_of

_NEEDS = "has no machine code; `stack` needs a build directory or an ELF"


def stacks_in(
    path: Path, only: str | None = None, facts_file: Path | None = None, *, with_calls: bool = False
) -> Stacks:
    """`facts_file` stands in for each image's own `memreport.yaml`."""
    images, notices, refusals = [], list[Notice](), list[InputError]()
    for analysis in open_images(path, only, _NEEDS):
        try:
            if cause := analysis.lacks_code:
                raise UnsupportedError(path, f"has no machine code for {analysis.name}: {cause}")
            found = analysis.stacks(facts_of(analysis.files, facts_file), with_calls=with_calls)
        except UnsupportedError as error:
            refusals.append(error)
            text = f"{Path(error.path).name} {error.cause}"
            notices.append(Notice("no-stacks", text, analysis.name))
            continue
        stacks, alarms = found.stacks, list[Notice]()
        profile, of_profile = analysis.measurements
        if profile:
            stacks, alarms = with_measured(stacks, profile.usage, crashed=profile.crashed)
        images.append(ImageStacks(analysis.name, stacks, found.calls))
        notices += (notice for notice in of_profile if notice not in notices)
        notices += (replace(notice, image=analysis.name) for notice in (*found.warnings, *alarms))
    if not images:
        raise refusals[0]
    return Stacks(images=tuple(images), warnings=tuple(notices))


def has_overflowed(path: Path, only: str | None) -> bool:
    """Whether it is a Zephyr build of an image that was too large to link."""
    return path.is_dir() and any(map(_has_overflowed, open_images(path, only, _NEEDS)))


def _has_overflowed(analysis: ImageAnalysis) -> bool:
    files = analysis.files
    if files.parent or not (files.failed and files.config and analysis.link):
        return False
    return any(region.overflowed_by for region in analysis.ledger.regions)
