"""Proving moves in the scratch build, and the CMake file that they are written to."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...analysis.moves.movables import Movable, misplaced
from ...base.errors import InputError
from ...base.files import read_optional
from ...base.messages import log
from ...pipeline.levers import BudgetedImage, LeverSurvey
from ...records.shrink import ImageShrink, Plan, Unmoved
from ...render.document import printable
from .bench import Bench
from .folders import Original
from .inclusion import Inclusion
from .trial import BuildError

_MARK = "# Written by `memreport shrink --moves`. Include it after project()."
_TRIES = 3


class Moved(NamedTuple):
    """What came of the moves. `reading` is of the build that has them, if any were made."""

    survey: LeverSurvey
    taken: Sequence[Movable]
    refused: Sequence[Unmoved]
    reading: BudgetedImage | None

    def added_to(self, image: ImageShrink) -> ImageShrink:
        """`image` is the result of a search that began with the moves made."""
        made = [movable.move for movable in self.taken]
        refused = {entry.what for entry in self.refused}
        moves = tuple(
            replace(move, measured=move in made)
            for move in self.survey.moves.listed(self.taken)
            if move in made or move.what not in refused
        )
        assert image.plan
        return replace(
            image,
            plan=self._with_moves(image.plan),
            alternatives=tuple(map(self._with_moves, image.alternatives)),
            unmet=self.survey.shortfall.unmet,
            moves=moves,
            banks=self.survey.moves.banks(),
            unmoved=(*self.refused, *self.survey.moves.unmoved),
        )

    def _with_moves(self, plan: Plan) -> Plan:
        before = {region.name: region.used for region in self.survey.image.regions}
        regions = tuple(replace(region, before=before.get(region.name)) for region in plan.regions)
        return replace(plan, settings=_settings(self.taken) | plan.settings, regions=regions)


def _settings(taken: Sequence[Movable]) -> dict[str, str]:
    return {name: value for movable in taken for name, value in movable.settings.items()}


def make_moves(
    survey: LeverSurvey, bench: Bench, folder: str, keep: Collection[str], most_builds: int | None
) -> Moved:
    """Leaves the bench with the moves that a build showed to work. `folder` is the image's."""
    refused: list[Movable] = []
    reasons: list[Unmoved] = []
    for movable in survey.moves.every():
        changed = (
            n for n, value in movable.settings.items() if survey.settings.get(n, "n") != value
        )
        if movable.move.automatic and (kept := next((n for n in changed if n in keep), None)):
            refused.append(movable)
            reasons.append(Unmoved(movable.move.what, movable.move.bytes, f"it changes {kept}"))
    for _ in range(_TRIES):
        chosen = survey.moves.choose(survey.to_move, refused)
        if not chosen or (most_builds and bench.builds >= most_builds):
            break
        names = ", ".join(f"{m.move.what} to {m.move.to}" for m in chosen)
        log.info("-- memreport: build %d: %s", bench.builds + 1, printable(names))
        bench.base = _settings(chosen)
        bench.cmake = {folder: "".join(f"{movable.move.how}\n" for movable in chosen)}
        try:
            if not_taken := bench.set({}):
                wrong, reason = [m for m in chosen if m.settings], next(iter(not_taken.values()))
            else:
                reading = bench.measure()
                if not (wrong := misplaced(chosen, survey.image, reading.image)):
                    return Moved(survey, chosen, reasons, reading)
                reason = "the build did not move it and set it up, or moved something else with it"
        except BuildError:
            wrong, reason = chosen, f"it does not build: {' '.join(bench.errors[:1])[-300:]}"
        refused += wrong
        reasons += (Unmoved(m.move.what, m.move.bytes, reason) for m in wrong)
    bench.base, bench.cmake = {}, {}
    return Moved(survey, (), reasons, None)


class Snippet:
    """Checked before any build, as the fragment is."""

    def __init__(self, path: Path, original: Original, folder: str) -> None:
        self.path, self._inclusion = Path(os.path.abspath(path)), Inclusion(original.cache, folder)
        earlier = read_optional(self.path)
        if self.path.exists() and not earlier.startswith(_MARK):
            raise InputError(path, "exists, and was not written by shrink; choose another --output")
        # The build stands on the file that it includes now, so that has to stay.
        given = self._inclusion.displaced()
        self._earlier = [f"include([==[{given}]==])"] if given else []
        rules = read_optional(original.build_dir / folder / "build.ninja")
        if (given and Path(given).resolve() == self.path.resolve()) or self.path.name in rules:
            self._earlier = earlier.splitlines()[1:]

    def write(self, taken: Sequence[Movable]) -> str:
        """Returns the CMake argument that applies it."""
        lines = [_MARK, *self._earlier]
        for move in (movable.move for movable in taken):
            words = f"{move.what}: {move.bytes:,} B from {move.from_} to {move.to}."
            text = printable(" ".join((words, *move.risks)))
            lines += ["", *textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")]
            lines.append(move.how)
        self._inclusion.write(self.path, "\n".join(lines) + "\n")
        return self._inclusion.argument(self.path)
