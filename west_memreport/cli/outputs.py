"""Keeping `--output` and `--output-dir` off the inputs of the same command, for every verb."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ..base.errors import InputError, MemreportError
from ..base.files import Inputs, keeping, refuse_to_replace
from ..builds.image_files import BUDGET_NAME, ImageFiles
from ..builds.layout import (
    build_root,
    find_builds,
    find_images,
    images_of_build,
    is_elf,
    programs_in,
)
from ..pipeline.report_files import reports_due_in

_PATHS = ("input", "build_dir", "old", "new", "baseline", "budget", "fit", "log", "model", "vela")
"""The arguments that name inputs. One that is not listed is still spared once it has been read."""


@contextlib.contextmanager
def sparing_the_inputs(args: argparse.Namespace) -> Iterator[None]:
    """Refuse at once what is known to clash. What only the work shows is refused at the write."""
    folder, file = getattr(args, "output_dir", None), getattr(args, "output", None)
    outputs = [*(reports_due_in(folder) if folder else ()), *([file] if file else [])]
    paths = list(_named(args))
    # Looking into the builds takes time, and a new file replaces nothing.
    if any(map(os.path.lexists, filter(None, (folder, file)))):
        paths += [own for path in paths for files in _images(path) for own in _inputs_of(files)]
    for path in dict.fromkeys(paths):
        if any(_is_among_reports(output, path) for output in outputs):
            cause = "is an input, and the output would change the reports in it"
            raise InputError(path, f"{cause}; choose another place for the output")
    with keeping(Inputs(paths)):
        refuse_to_replace(*outputs)
        yield


def _named(args: argparse.Namespace) -> Iterator[Path]:
    yield Path(BUDGET_NAME)
    for name in _PATHS:
        value = getattr(args, name, None) or []
        words = value if isinstance(value, list) else [value]
        for word in words:
            yield Path("/dev/stdin" if str(word) == "-" else word)
    if hasattr(args, "build_dir") and (args.build_dir or getattr(args, "input", None)):
        return
    if not hasattr(args, "old"):
        from ..running.workspace import BuildRequest, build_dir_for, existing_build_dir

        if words := [word for word in getattr(args, "words", ())[:1] if os.path.isdir(word)]:
            yield Path(words[0])
        elif getattr(args, "rest", None):
            request = BuildRequest.parse(args.rest)
            yield build_dir_for(request, request.board)
        else:
            with contextlib.suppress(MemreportError):
                yield existing_build_dir()


def _images(path: Path) -> list[ImageFiles]:
    with contextlib.suppress(InputError, OSError):  # The verb says what is wrong with it.
        if not path.is_dir():
            return list(find_images(path)) if path.is_file() and is_elf(path) else []
        builds = [root] if (root := build_root(path)) else find_builds(path)
        return [files for build in builds for files in images_of_build(build)]
    return []


def _inputs_of(files: ImageFiles) -> list[Path]:
    settings, state = files.settings, files.build_dir
    paths = [files.elf, files.map, files.script, files.budget_file, *settings.vela]
    paths += [files.zephyr_file(".config"), state and state / "CMakeCache.txt"]
    paths += map(Path, filter(None, files.cache.get("CACHED_CONF_FILE", "").split(";")))
    # A baseline that is the build's own report is never read, and the budget says so.
    if settings.baseline and settings.baseline.parent not in (state, files.output_dir):
        paths.append(settings.baseline)
    return [path for path in paths if path]


def _is_among_reports(output: Path, folder: Path) -> bool:
    """Whether `folder` is read as saved reports, and `output` would replace or hide one of them."""
    if output.suffix != ".json" or not folder.is_dir():
        return False
    place, top = output.parent.resolve(), folder.resolve()
    if not place.is_relative_to(top) or build_root(folder) or programs_in(folder):
        return False
    if any(name.startswith(".") for name in place.relative_to(top).parts) or find_builds(folder):
        return False
    from ..pipeline.folders import saved_reports_in

    return saved_reports_in(place) is not None
