"""Which budget files are in force for a build's images, and applying them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.diff import board_notices
from ..base.dataclasses import replace
from ..base.errors import InputError
from ..base.requirements import install_hint
from ..base.settings import Settings
from ..builds.image_files import BUDGET_NAME, ImageFiles
from ..records.budgets import BudgetResult, Outcome
from ..records.notice import Notice
from ..records.report import Image, Report
from .image import ImageAnalysis
from .inputs import RevisionReader

# The rest is imported where it is used: it needs PyYAML, and most builds have no budget.
if TYPE_CHECKING:
    from ..analysis.budgets.subjects import Subject
    from ..ledger.definitions import LinkDefinitions
    from ..readers.budget_file import Rule
    from ..records.profile import Profile
    from ..records.stacks import Fact, Stack
    from .baselines import Baselines

_NEAR_NAMES = ("memreport.yml", ".memreport.yaml", "memreport.yaml.txt", "Memreport.yaml")


def _settings(files: ImageFiles) -> Settings:
    return (files.parent or files).settings


def budget_files(images: Sequence[ImageFiles]) -> dict[Path, list[ImageFiles]]:
    """The files with rules that are in force in one build, and the images that each covers. An
    image of a Zephyr build that has none is covered by the main application's."""
    if not any(files.budget_file for files in images):
        return {}
    from ..readers.budget_file import has_only_facts

    def own(files: ImageFiles) -> Path | None:
        path = files.budget_file
        return None if not path or has_only_facts(path) else path

    main = next((files for files in images if files.role == "app" and files.config), None)
    users: dict[Path, list[ImageFiles]] = {}
    for files in images:
        if path := own(files) or (main and own(main)):
            users.setdefault(path, []).append(files)
    return users


def misnamed_files(images: Mapping[str, ImageFiles]) -> Iterator[Notice]:
    """A warning for each file that looks like a budget and is not applied."""
    for name, files in images.items():
        folder = files.settings.application
        if not folder or files.budget_file:
            continue
        for near in _NEAR_NAMES:
            if os.path.isfile(folder / near):
                text = f"{near} is not applied; a budget file is called {BUDGET_NAME}"
                yield Notice("unused-budget", text, name)


class Budgeting:
    """Applies budget files to a report. `files` are those of its images by name, where they are
    known, and of images that have not been linked. `baseline` stands in for each build's own, and
    may be what is wrong with it. `facts` go on top of each build's own."""

    def __init__(
        self,
        report: Report,
        files: Mapping[str, ImageFiles],
        read_revision: RevisionReader,
        *,
        baseline: Report | InputError | None = None,
        facts: Sequence[Fact] = (),
        may_warn_only: bool = False,
    ) -> None:
        self.notices: list[Notice] = []
        self._report, self._files, self._given, self._facts = report, files, baseline, facts
        self._may_warn_only, self._read_revision = may_warn_only, read_revision
        self._analyses = {name: ImageAnalysis(own) for name, own in files.items()}
        self._images = {image.name: image for image in report.images}
        self._unlinked = [
            Image(
                name,
                own.role,
                own.board,
                None,
                "failed",
                build=_place(name, own),
                aliases=own.aliases,
            )
            for name, own in files.items()
            if name not in self._images
        ]

    @property
    def images(self) -> list[Image]:
        return [*self._report.images, *self._unlinked]

    @property
    def baseline(self) -> Report | None:
        """The given baseline, or the first that was used."""
        return self._baselines.first

    @cached_property
    def _baselines(self) -> Baselines:
        from .baselines import Baselines

        return Baselines(
            self._report, self.images, self._files, self._given, self.notices, self._read_revision
        )

    def subjects(self, covers: Callable[[Image], bool]) -> list[Subject]:
        """What a file is held against. A rule that names an image reaches beyond those that the
        file covers, to the rest of their builds."""
        from ..analysis.budgets.rules import Subject, has_map, has_script, is_stripped

        covered = [image for image in self.images if covers(image)]
        builds = {image.build for image in covered}
        images = [image for image in self.images if image.build in builds]
        owners: dict[str | None, Settings] = {}
        for image in sorted(covered, key=lambda image: image.role != "app"):
            owners.setdefault(image.build, self._settings_of(image))

        def setting_of(image: Image) -> Settings:
            """Those of the image whose file this is count for the images that it reaches."""
            own, owner = self._settings_of(image), owners[image.build]
            files = self._files.get(image.name)
            if covers(image) and files and files.budget_file:
                return own
            warn_only = own.budget_warn_only or owner.budget_warn_only
            return replace(own, baseline=own.baseline or owner.baseline, budget_warn_only=warn_only)

        subjects = []
        for image in images:
            files, linked = self._files.get(image.name), image.name in self._images
            baseline = self._baselines.of(image, setting_of(image).baseline)
            subjects.append(
                Subject(
                    image,
                    baseline,
                    full_board=(files.parent or files).config.get("CONFIG_BOARD_TARGET")
                    if files
                    else None,
                    covered=covers(image),
                    linked=linked,
                    has_map=has_map(self._report, image),
                    warn_only=self._may_warn_only and setting_of(image).budget_warn_only,
                    files=files,
                    find_stacks=cache(partial(self._stacks, image)),
                    stripped=is_stripped(self._report, image),
                    has_script=has_script(self._report, image),
                    find_definitions=partial(self._definitions, image.name),
                    find_profile=partial(self._profile, image),
                    in_build=self._may_warn_only,
                )
            )
            if linked and covers(image) and (old := baseline.image):
                self.notices += board_notices(old, image, "the baseline")
        return subjects

    def _stacks(self, image: Image) -> Sequence[Stack] | str | None:
        from ..analysis.budgets.selection import image_names
        from .stack_facts import facts_about
        from .wanted_stacks import stacks_for_budget

        # An application's facts are not about the bootloader that is built with it.
        others = (other for other in self.images if other.build == image.build)
        is_meant = image.role == "app" or not any(other.role == "app" for other in others)
        facts = facts_about(image_names(image), self._facts, is_meant=is_meant)
        return stacks_for_budget(image, self._analyses.get(image.name), facts, self.notices)

    def _profile(self, image: Image) -> Profile | None:
        analysis = self._analyses.get(image.name)
        profile = analysis.measurements[0] if analysis else self._report.profile
        return profile if profile and profile.elf_sha256 == image.elf_sha256 else None

    def _definitions(self, name: str) -> LinkDefinitions | None:
        try:
            return self._analyses[name].definitions if name in self._analyses else None
        except InputError:
            return None

    def _settings_of(self, image: Image) -> Settings:
        return _settings(self._files[image.name]) if image.name in self._files else Settings()


def _place(name: str, files: ImageFiles) -> str | None:
    """In a folder of builds, the part of an image's name that is its build's path."""
    return None if name == files.name else name.removesuffix(f":{files.name}")


def must_keep_a_budget(images: Iterable[ImageFiles]) -> bool:
    """Whether a build has a budget file that does more than warn."""
    strict = [files for files in images if not _settings(files).budget_warn_only]
    try:
        return bool(budget_files(strict))
    except ModuleNotFoundError:
        return True


def stopping_results(
    results: Iterable[BudgetResult], images: Sequence[ImageFiles]
) -> list[BudgetResult]:
    """Those that fail a build: a rule that is broken, or that cannot be applied to an image that
    is linked. A baseline is often only in CI, so no trouble with one stops a build."""
    with_a_file = [files for files in images if files.budget_file]
    strict = {
        files.name
        for files in images
        if files.has_run
        and not _settings(files).budget_warn_only
        and (files.budget_file or not all(_settings(f).budget_warn_only for f in with_a_file))
    }

    def is_unapplied(result: BudgetResult) -> bool:
        return bool(result.file) and result.may_be_broken and not result.baseline_problem

    return [r for r in results if r.outcome == "failed" or (is_unapplied(r) and r.image in strict)]


def budgets_of_build(
    report: Report, images: Sequence[ImageFiles], read_revision: RevisionReader
) -> tuple[list[BudgetResult], list[Notice]]:
    """What a build's own budget files say of it. Every result names an image, because the step
    of that image is the one that fails."""
    by_name = {files.name: files for files in images}
    budgeting = Budgeting(report, by_name, read_revision, may_warn_only=True)
    results: list[BudgetResult] = []
    try:
        for path, users in budget_files(images).items():
            results += _apply_own(budgeting, path, users)
    except ModuleNotFoundError as error:
        hint = install_hint(error.name, portable=True)
        results = [
            BudgetResult(file.name, None, files.name, None, "not_checked", hint, file=file.name)
            for files in images
            if (file := files.budget_file) and files.has_run and not files.parent
        ]
    notices = [*dict.fromkeys(budgeting.notices), *misnamed_files(by_name)]
    return list(dict.fromkeys(results)), notices


def _apply_own(budgeting: Budgeting, path: Path, users: list[ImageFiles]) -> list[BudgetResult]:
    """One rule at a time, because a mistake in one must not hide another image's results."""
    from ..analysis.budgets.fitting import doubtful_results, stored_results
    from ..analysis.budgets.rules import assess
    from ..analysis.budgets.selection import image_names, is_called
    from ..readers.budget_file import BudgetFile, read_budget_file

    by_name = {files.name: files for files in users}
    subjects = budgeting.subjects(lambda image: image.name in by_name)
    linked = [subject for subject in subjects if subject.linked and subject.files]
    # A result about no one image goes to each that has a step, as any of them may be built alone.
    owners = [s for s in linked if s.files and not s.files.parent and s.files.budget_file == path]

    def broken(subject: Subject) -> Outcome:
        return "warned" if subject.warn_only else "failed"

    def mistake(error: InputError, rule: Rule | None = None) -> list[BudgetResult]:
        pattern = rule.image if rule else None
        named = [s for s in linked if pattern and is_called(pattern, image_names(s.image))]
        name, cause = path.name, error.cause
        return [
            BudgetResult(name, error.line, s.image.name, None, broken(s), cause, file=name)
            for s in named or owners
        ]

    try:
        budget = read_budget_file(path)
    except InputError as error:
        return mistake(error)
    results = [
        replace(result, outcome=broken(subject)) if result.outcome == "failed" else result
        for subject in linked
        if subject.covered
        for result in (*stored_results(subject.image), *doubtful_results(subject.image))
    ]
    for rule in budget.rules:
        try:
            for result in assess(BudgetFile(path, (rule,)), subjects, in_build=True):
                names = [result.image] if result.image else [s.image.name for s in owners]
                results += (replace(result, image=name) for name in names)
        except InputError as error:
            results += mistake(error, rule)
    return results


def with_own_budgets(
    report: Report, files: Mapping[str, ImageFiles], read_revision: RevisionReader
) -> Report:
    """The report with the results of its builds' own files, so that it can be saved and checked."""
    if report.budgets or not any(own.budget_file for own in files.values()):
        return report
    results: list[BudgetResult] = []
    for place in dict.fromkeys(image.build for image in report.images):
        images = [image for image in report.images if image.build == place and image.name in files]
        names = {files[image.name].name: image.name for image in images}
        alone = tuple(replace(i, name=files[i.name].name, build=None) for i in images)
        warnings = (
            replace(notice, image=files[notice.image].name)
            for notice in report.warnings
            if notice.image and notice.image in names.values()
        )
        part = Report(images=alone, warnings=tuple(warnings))
        found, _ = budgets_of_build(part, [files[image.name] for image in images], read_revision)
        results += (replace(result, image=names.get(result.image or "")) for result in found)
    return replace(report, budgets=tuple(results))
