"""Which budget files and baselines are in force for a build's images, and applying them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.diff import board_notices
from ..base.errors import InputError
from ..base.requirements import install_hint
from ..base.revisions import PREFIX, NoRecordError
from ..base.settings import Settings
from ..builds.image_files import BUDGET_NAME, ImageFiles
from ..records.budgets import BudgetResult, Outcome
from ..records.diff import RECORD_WARNINGS
from ..records.notice import Notice
from ..records.report import Image, Report
from .analyzer import analyze_baseline

# The rest is imported where it is used: it needs PyYAML, and most builds have no budget.
if TYPE_CHECKING:
    from ..analysis.budgets.limits import Baseline
    from ..analysis.budgets.rules import Assessment
    from ..readers.budget_file import BudgetFile

_NEAR_NAMES = ("memreport.yml", ".memreport.yaml", "memreport.yaml.txt", "Memreport.yaml")


def _settings(files: ImageFiles) -> Settings:
    return (files.parent or files).settings


def budget_files(images: Sequence[ImageFiles]) -> dict[Path, list[ImageFiles]]:
    """The budget files in force, and the images that each covers."""
    users: dict[Path, list[ImageFiles]] = {}
    for files in images:
        if path := files.budget_file:
            users.setdefault(path, []).append(files)
    return users


def misnamed_files(images: Mapping[str, ImageFiles]) -> Iterator[Notice]:
    """A warning for each file that looks like a budget and is not applied."""
    for name, files in images.items():
        folder = files.settings.application
        for near in _NEAR_NAMES if folder and not files.budget_file else ():
            if folder and os.path.isfile(folder / near):
                text = f"{near} is not applied; a budget file is called {BUDGET_NAME}"
                yield Notice("unused-budget", text, name)


class Budgeting:
    """Applies budget files to a report. `files` are those of its images by name, where they are
    known, and of images that have not been linked."""

    def __init__(
        self,
        report: Report,
        files: Mapping[str, ImageFiles],
        *,
        baseline: Report | None = None,
        may_warn_only: bool = False,
        may_lack_record: bool = False,
    ) -> None:
        self.notices: list[Notice] = []
        self._report, self._files, self._given = report, files, baseline
        self._may_warn_only = may_warn_only
        self._may_lack_record = may_lack_record
        self._loaded: dict[Path, Report | InputError] = {}
        self._images = {image.name: image for image in report.images}
        self._unlinked = [
            Image(name, own.role, own.board, None, "failed", build=_place(name, own))
            for name, own in files.items()
            if name not in self._images
        ]

    @property
    def images(self) -> list[Image]:
        return [*self._report.images, *self._unlinked]

    @property
    def baseline(self) -> Report | None:
        """The given baseline, or the first that was used."""
        used = (report for report in self._loaded.values() if isinstance(report, Report))
        return self._given or next(used, None)

    def apply(
        self, budget: BudgetFile, covers: Callable[[Image], bool], *, in_build: bool
    ) -> Assessment:
        """A rule that names an image reaches beyond those covered, to the rest of their builds."""
        from ..analysis.budgets.rules import Subject, assess, has_map, is_stripped
        from .wanted_stacks import stacks_for_budget

        covered = [image for image in self.images if covers(image)]
        builds = {image.build for image in covered}
        images = [image for image in self.images if image.build in builds]
        owner = self._settings_of(covered[0]) if covered else Settings()

        def setting_of(image: Image) -> Settings:
            own = self._settings_of(image)
            return own if covers(image) else replace(owner, baseline=own.baseline or owner.baseline)

        paths = {id(image): setting_of(image).baseline for image in images}
        baselines: dict[int, Baseline] = {}
        # A lone image pairs with a lone baseline whatever their names, so the covered go alone.
        for among in (images, covered):
            for path in dict.fromkeys(None if self._given else paths[id(i)] for i in among):
                group = [i for i in among if self._given or paths[id(i)] == path]
                baselines.update(zip(map(id, group), self._baselines(path, group), strict=True))
        subjects = []
        for image in images:
            files, linked = self._files.get(image.name), image.name in self._images
            subjects.append(
                Subject(
                    image,
                    baselines[id(image)],
                    names=_other_names(files) if files else (),
                    full_board=(files.parent or files).config.get("CONFIG_BOARD_TARGET")
                    if files
                    else None,
                    covered=covers(image),
                    linked=linked,
                    has_map=has_map(self._report, image),
                    warn_only=self._may_warn_only and setting_of(image).budget_warn_only,
                    files=files,
                    find_stacks=partial(stacks_for_budget, image, files, budget, self.notices),
                    stripped=is_stripped(self._report, image),
                )
            )
            if linked and covers(image) and (old := baselines[id(image)].image):
                self.notices += board_notices(old, image, "the baseline")
        return assess(budget, subjects, in_build=in_build)

    def _settings_of(self, image: Image) -> Settings:
        return _settings(self._files[image.name]) if image.name in self._files else Settings()

    def _baselines(self, path: Path | None, images: Sequence[Image]) -> list[Baseline]:
        from ..analysis.budgets.limits import Baseline
        from ..analysis.budgets.rules import baselines_of

        if not path:
            return baselines_of(images, self._given)
        if path not in self._loaded:
            self._loaded[path] = self._load(path)
        report = self._loaded[path]
        if isinstance(report, InputError):
            excused = self._may_lack_record and isinstance(report, NoRecordError)
            return [Baseline(None, baseline_problem(report), unusable=not excused)] * len(images)
        # A build's own baseline knows nothing of the folder of builds that it is checked in.
        if not any(image.build for image in report.images):
            images = [replace(i, name=self._own_name(i), build=None) for i in images]
        return baselines_of(images, report)

    def _own_name(self, image: Image) -> str:
        return self._files[image.name].name if image.name in self._files else image.name

    def _load(self, path: Path) -> Report | InputError:
        """The baseline, or what is wrong with it."""
        try:
            if is_part_of(path, self._files.values()):
                raise InputError(path, "is this build's own, and changes with it; use a copy")
            report = analyze_baseline(path, self._report, self._files.values())
        except InputError as error:
            self.notices.append(Notice("bad-baseline", baseline_problem(error)))
            return error
        self.notices += (notice for notice in report.warnings if notice.code in RECORD_WARNINGS)
        return report


def baseline_problem(error: InputError) -> str:
    name = error.path if error.path.startswith(PREFIX) else Path(error.path).name
    return f"the baseline {name} {error.cause}"


def _place(name: str, files: ImageFiles) -> str | None:
    """In a folder of builds, the part of an image's name that is its build's path."""
    return None if name == files.name else name.removesuffix(f":{files.name}")


def is_part_of(path: Path, images: Iterable[ImageFiles]) -> bool:
    """Whether a baseline is the build that these images are of, or a file that it rewrites."""
    own: set[Path | None] = set()
    for files in images:
        folders = [files.build_dir, files.output_dir]
        if files.build_dir and (files.build_dir.parent / "domains.yaml").is_file():
            folders.append(files.build_dir.parent)
        own |= {files.elf, files.map}
        for folder in filter(None, folders) if files.state_dir else ():
            own |= {folder, folder / "memreport.json", folder / f"{files.target}.memreport.json"}
    return path.resolve() in {place.resolve() for place in own if place}


def _other_names(files: ImageFiles) -> tuple[str, ...]:
    """Alone in its build an image is `app`. People call it what it would be among others."""
    if files.parent:
        return ()
    application = files.settings.application
    if files.config:
        names = [application and application.name, files.config.get("CONFIG_KERNEL_BIN_NAME")]
    else:
        names = [files.target, files.elf and files.elf.stem]
    return tuple(name for name in (*names, files.elf and files.elf.name) if name)


def budgets_of_build(
    report: Report, images: Sequence[ImageFiles]
) -> tuple[list[BudgetResult], list[Notice]]:
    """What a build's own budget files say of it. Every result names an image, because the step
    of that image is the one that fails."""
    by_name = {files.name: files for files in images}
    budgeting = Budgeting(report, by_name, may_warn_only=True)
    results: list[BudgetResult] = []
    for path, users in budget_files(images).items():
        results += _apply_own(budgeting, path, users)
    return list(dict.fromkeys(results)), [
        *dict.fromkeys(budgeting.notices),
        *misnamed_files(by_name),
    ]


def _apply_own(budgeting: Budgeting, path: Path, users: list[ImageFiles]) -> list[BudgetResult]:
    # A result about no one image goes to each that has a step, as any of them may be built alone.
    owners = [files for files in users if files.has_run and not files.parent]

    def broken(files: ImageFiles) -> Outcome:
        return "warned" if _settings(files).budget_warn_only else "failed"

    try:
        from ..analysis.budgets.fitting import stored_results
        from ..readers.budget_file import read_budget_file
    except ModuleNotFoundError as error:
        hint = install_hint(error.name, portable=True)
        return [BudgetResult(path.name, None, f.name, None, "not_checked", hint) for f in owners]
    by_name = {files.name: files for files in users}
    try:
        budget = read_budget_file(path)
        if not budget.rules:  # It has only facts about stacks.
            return []
        applied = budgeting.apply(budget, lambda image: image.name in by_name, in_build=True)
    except InputError as error:
        return [
            BudgetResult(path.name, error.line, files.name, None, broken(files), error.cause)
            for files in owners
        ]
    results = [
        replace(result, outcome=broken(by_name[image.name]))
        for image in budgeting.images
        if image.name in by_name
        for result in stored_results(image)
    ]
    for result in applied.results:
        results += [result] if result.image else [replace(result, image=f.name) for f in owners]
    return results
