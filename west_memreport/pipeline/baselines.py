"""What each image's growth is measured from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..analysis.budgets.limits import Baseline
from ..analysis.budgets.rules import baselines_of
from ..base.errors import InputError
from ..base.revisions import PREFIX, NoRecordError
from ..builds.image_files import ImageFiles
from ..records.diff import RECORD_WARNINGS
from ..records.notice import Notice
from ..records.report import Image, Report
from .analyzer import analyze_baseline
from .inputs import RevisionReader


class Baselines:
    """`images` are those of `report`, and those that are not linked. `given` stands in for each
    build's own baseline, and may be what is wrong with it. Warnings are added to `notices`."""

    def __init__(
        self,
        report: Report,
        images: Sequence[Image],
        files: Mapping[str, ImageFiles],
        given: Report | InputError | None,
        notices: list[Notice],
        read_revision: RevisionReader,
    ) -> None:
        self._report, self._images, self._files, self._given = report, images, files, given
        self._notices, self._read_revision = notices, read_revision
        self._loaded: dict[Path, Report | InputError] = {}

    @property
    def first(self) -> Report | None:
        """The given baseline, or the first that was used."""
        used = (self._given, *self._loaded.values())
        return next((report for report in used if isinstance(report, Report)), None)

    def of(self, image: Image, own: Path | None) -> Baseline:
        """`own` is the baseline that its build is configured with."""
        baseline = self._given or (own and self._load(own))
        if isinstance(baseline, InputError):
            is_first_run = isinstance(baseline, NoRecordError)
            cause = baseline_problem(baseline)
            return Baseline(None, cause, "missing" if is_first_run else "unusable")
        if not baseline:
            return Baseline()
        images = compared = self._images
        if not (self._given or any(old.build for old in baseline.images)):
            # A build's own baseline knows nothing of the folder of builds that it is checked in.
            images = [other for other in self._images if other.build == image.build]
            compared = [replace(i, name=self._own_name(i), build=None) for i in images]
        found = dict(zip((i.name for i in images), baselines_of(compared, baseline), strict=True))
        if not self._given and not any(each.image for each in found.values()):
            # The baseline of one CMake target among several is a lone image, called `app`.
            return baselines_of([replace(image, build=None)], baseline)[0]
        return found[image.name]

    def _own_name(self, image: Image) -> str:
        return self._files[image.name].name if image.name in self._files else image.name

    def _load(self, path: Path) -> Report | InputError:
        if path not in self._loaded:
            try:
                refuse_own_baseline(path, self._files.values())
                report = analyze_baseline(
                    path, self._report, self._files.values(), self._read_revision
                )
            except InputError as error:
                self._notices.append(Notice("bad-baseline", baseline_problem(error)))
                self._loaded[path] = error
            else:
                self._notices += (n for n in report.warnings if n.code in RECORD_WARNINGS)
                self._loaded[path] = report
        return self._loaded[path]


def baseline_problem(error: InputError) -> str:
    name = error.path if error.path.startswith(PREFIX) else Path(error.path).name
    return f"the baseline {name} {error.cause}"


def refuse_own_baseline(path: Path, images: Iterable[ImageFiles]) -> None:
    """Nothing can grow against the build that these images are of, or a file that it rewrites."""
    own: set[Path | None] = set()
    for files in images:
        folders = [files.build_dir, files.output_dir]
        if files.build_dir and (files.build_dir.parent / "domains.yaml").is_file():
            folders.append(files.build_dir.parent)
        own |= {files.elf, files.map}
        if not files.state_dir:  # A lone file, for which no report is written.
            continue
        for folder in filter(None, folders):
            own |= {folder, folder / "memreport.json", folder / f"{files.target}.memreport.json"}
    if path.resolve() in {place.resolve() for place in own if place}:
        raise InputError(path, "is this build's own, and changes with it; use a copy")
