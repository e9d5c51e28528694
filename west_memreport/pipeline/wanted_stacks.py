"""The stacks that a budget or a profile needs, in a build that did not ask for them.

One build applies its budgets more than once, so the result is kept in the image's state folder.
"""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Sequence

from ..base.dataclasses import dataclass, replace
from ..base.errors import InputError
from ..base.files import read_text, write_atomic
from ..base.version import __version__
from ..builds.image_files import ImageFiles
from ..records.notice import Notice
from ..records.profile import Profile
from ..records.report import Image, Report
from ..records.serial import from_data, parse_json, to_json
from ..records.stacks import Fact, Stack
from .image_stacks import attach_stacks, digests_of, facts_of, merged_facts
from .saved_profile import load_profile

_KEPT = "stacks.json"
_PASSING = ("no-sources", "missing-package")
"""The warnings whose causes can go away while the firmware stays the same."""


@dataclass(frozen=True)
class _Kept:
    inputs: str
    stacks: tuple[Stack, ...]
    warnings: tuple[Notice, ...]


def with_stacks(
    image: Image, files: ImageFiles, more_facts: Sequence[Fact] = (), *, keep: bool = False
) -> tuple[Image, list[Notice]]:
    """As `attach_stacks`, with no marks. Only with `keep` is anything written."""
    if not (files.state_dir and image.elf_sha256) or files.failed:
        return attach_stacks(image, files, more_facts=more_facts)
    try:
        facts = merged_facts(facts_of(files), more_facts)
    except (InputError, ModuleNotFoundError):  # attach_stacks words the warning.
        return attach_stacks(replace(image, stacks=None), files, more_facts=more_facts)
    known = (__version__, image.name, image.elf_sha256, facts, files.config)
    inputs, path = hashlib.sha256(ascii(known).encode()).hexdigest(), files.state_dir / _KEPT
    with contextlib.suppress(InputError):
        kept = from_data(_Kept, parse_json(read_text(path), path), path)
        if kept.inputs == inputs:
            image = replace(image, stacks=kept.stacks, stack_facts=digests_of(facts))
            return image, list(kept.warnings)
    image, notices = attach_stacks(replace(image, stacks=None), files, more_facts=more_facts)
    if keep and image.stacks is not None and not any(n.code in _PASSING for n in notices):
        with contextlib.suppress(InputError):
            write_atomic(path, to_json(_Kept(inputs, image.stacks, tuple(notices))))
    return image, notices


def with_marks(image: Image, profile: Profile | None) -> tuple[Image, list[Notice]]:
    """The image with what `profile` measured of its stacks, if that is a run of this image."""
    if not (image.stacks and profile and profile.elf_sha256 == image.elf_sha256):
        return image, []
    from ..analysis.stacks.measured import with_measured

    stacks, notices = with_measured(image.stacks, profile.usage, crashed=profile.crashed)
    return replace(image, stacks=stacks), [replace(n, image=image.name) for n in notices]


def with_wanted_stacks(
    report: Report, images: Sequence[ImageFiles], profile: Profile | None, *, keep: bool
) -> Report:
    """The report of `images`, with the stacks of those that were profiled or have such a budget."""
    found, warnings = [], list(report.warnings)
    for image, files in zip(report.images, images, strict=True):
        is_wanted = _was_measured(image, profile) or _has_stack_rule(files)
        if is_wanted and image.status == "ok" and not files.settings.stacks:
            image, notices = with_stacks(image, files, keep=keep)
            # The budget's result and the profile's rows say why there are none.
            warnings += (notice for notice in notices if notice.code != "no-stacks")
        image, alarms = with_marks(image, profile)
        found.append(image)
        warnings += alarms
    return replace(report, images=tuple(found), warnings=tuple(dict.fromkeys(warnings)))


def _was_measured(image: Image, profile: Profile | None) -> bool:
    if not profile or profile.elf_sha256 != image.elf_sha256:
        return False
    return any(usage.kind == "stack" for usage in profile.usage)


def _has_stack_rule(files: ImageFiles) -> bool:
    if files.parent or not files.budget_file:
        return False
    try:
        from ..readers.budget_file import read_budget_file

        return any(rule.stack for rule in read_budget_file(files.budget_file).rules)
    except (InputError, ModuleNotFoundError):  # Applying the budget reports either.
        return False


def stacks_for_budget(
    image: Image, files: ImageFiles | None, more_facts: Sequence[Fact], warnings: list[Notice]
) -> Sequence[Stack] | str | None:
    """An image's stacks with a saved profile's marks, or why they are not known. `more_facts` go
    on top of the build's own. None if the input is a saved report without stacks, or a log."""
    unused = [fact for fact in more_facts if digests_of([fact])[0] not in image.stack_facts]
    if not files:
        if unused and image.stacks is not None:
            advice = "check the build directory, or put the fact in the build's own budget file"
            return f"its saved stacks were worked out without {unused[0].origin}; {advice}"
        return image.stacks
    notices: list[Notice] = []
    if image.stacks is None or unused:
        image, notices = with_stacks(image, files, more_facts)
    if image.stacks is None:
        return notices[0].message
    if files.build_dir and all(stack.measured is None for stack in image.stacks):
        image, alarms = with_marks(image, load_profile(files.build_dir, [image])[0])
        notices += alarms
    warnings += (notice for notice in notices if notice not in warnings)
    return image.stacks or ()
