"""The stacks that a budget or a profile needs, in a build that did not ask for them."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.dataclasses import replace
from ..base.errors import InputError
from ..builds.image_files import ImageFiles
from ..records.notice import Notice
from ..records.profile import Profile
from ..records.report import Image, Report
from ..records.stacks import Fact, Stack
from .image import ImageAnalysis
from .stack_facts import digests_of


def with_marks(image: Image, profile: Profile | None) -> tuple[Image, list[Notice]]:
    """The image with what `profile` measured of its stacks, if that is a run of this image."""
    if not (image.stacks and profile and profile.elf_sha256 == image.elf_sha256):
        return image, []
    from ..analysis.stacks.measured import with_measured

    stacks, notices = with_measured(image.stacks, profile.usage, crashed=profile.crashed)
    return replace(image, stacks=stacks), [replace(n, image=image.name) for n in notices]


def with_wanted_stacks(
    report: Report, analyses: Sequence[ImageAnalysis], profile: Profile | None
) -> Report:
    """The report, with the stacks of the images that were measured or have such a budget, and with
    `profile` held against their bounds."""
    found, warnings = [], list(report.warnings)
    for image, analysis in zip(report.images, analyses, strict=True):
        files = analysis.files
        is_wanted = _was_measured(image, profile) or _has_stack_rule(files)
        notices: Sequence[Notice] = report.warnings
        if is_wanted and image.status == "ok" and not files.settings.stacks:
            image, notices = analysis.with_stacks(image)
            # If there are no stacks, the budget's result and the profile's rows say why already.
            warnings += (notice for notice in notices if notice.code != "no-stacks")
        image, alarms = with_marks(image, profile)
        if profile and _was_measured(image, profile):
            from ..analysis.profiles.bounds import with_bounds

            profile = with_bounds(profile, image.stacks, [*notices, *alarms])
        found.append(image)
        warnings += alarms
    warnings = list(dict.fromkeys(warnings))
    return replace(report, images=tuple(found), warnings=tuple(warnings), profile=profile)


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
    image: Image, analysis: ImageAnalysis | None, more_facts: Sequence[Fact], warnings: list[Notice]
) -> Sequence[Stack] | str | None:
    """An image's stacks with a saved profile's marks, or why they are not known. `more_facts` go
    on top of the build's own. None if the input is a saved report without stacks, or a log."""
    unused = [fact for fact in more_facts if digests_of([fact])[0] not in image.stack_facts]
    if not analysis:
        if unused and image.stacks is not None:
            advice = "check the build directory, or put the fact in the build's own budget file"
            return f"its saved stacks were worked out without {unused[0].origin}; {advice}"
        return image.stacks
    notices: Sequence[Notice] = []
    if image.stacks is None or unused:
        image, notices = analysis.with_stacks(image, more_facts)
    if image.stacks is None:
        return notices[0].message
    if all(stack.measured is None for stack in image.stacks):
        image, alarms = with_marks(image, analysis.measurements[0])
        notices = [*notices, *alarms]
    warnings += (notice for notice in notices if notice not in warnings)
    return image.stacks or ()
