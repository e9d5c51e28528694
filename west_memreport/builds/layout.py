"""From a path that the user names to the files of its images."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..base.dataclasses import replace
from ..base.errors import InputError
from ..readers.elf import MAGIC
from .cmake_images import cmake_images, target_folders
from .image_files import ImageFiles
from .zephyr_folders import image_folders, is_sysbuild, is_zephyr_build, read_domains, top_of
from .zephyr_images import zephyr_images

_ELF_SUFFIXES = (".elf", ".axf", ".out", ".exe", "")


def is_elf(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) == MAGIC
    except OSError:
        return False


def build_root(path: Path) -> Path | None:
    """The build directory that `path` is, or whose `zephyr` folder it is."""
    if is_zephyr_build(path) or target_folders(path):
        return path
    if (path / "domains.yaml").is_file() and (is_sysbuild(path) or read_domains(path)):
        return path
    whole = path.absolute()
    return whole.parent if whole.name == "zephyr" and is_zephyr_build(whole.parent) else None


def images_of_build(build_dir: Path) -> list[ImageFiles]:
    """Every image that the build is set up for, linked or not."""
    build_dir = Path(os.path.abspath(build_dir))
    if folders := image_folders(build_dir):
        return [image for folder in folders for image in zephyr_images(folder)]
    return cmake_images(build_dir)


def images_beside(files: ImageFiles) -> list[ImageFiles]:
    """Every image of the build that this one is part of, itself included."""
    folder = (files.parent or files).build_dir
    if not (folder and files.state_dir):
        return [files]
    return images_of_build(top_of(folder) if is_zephyr_build(folder) else folder)


def linked_among(images: list[ImageFiles], build_dir: Path) -> list[ImageFiles]:
    if linked := [image for image in images if image.has_run]:
        return linked
    raise InputError(build_dir, "has not been linked yet; build it first")


def find_images(path: Path) -> list[ImageFiles]:
    """The images of a build directory, a folder with ELFs in it, an ELF or a map."""
    if not path.is_dir():
        return [_image_of_file(path)]
    if root := build_root(path):
        return linked_among(images_of_build(root), path)
    programs = programs_in(path)
    if not programs:
        raise InputError(path, "is not a build directory, and holds no ELF")
    images = [_image_of_file(program) for program in programs]
    if len(images) == 1:
        return images
    return [replace(i, name=p.stem, role=p.stem) for i, p in zip(images, programs, strict=True)]


def programs_in(folder: Path) -> list[Path]:
    """The linked programs right in a folder: ELFs named so, or with a map beside them."""
    return [
        path
        for path in sorted(folder.iterdir())
        if (path.suffix in (".elf", ".axf") or (not path.suffix and _map_beside(path)))
        and is_elf(path)
    ]


def find_builds(folder: Path) -> list[Path]:
    """The build directories below a folder such as `twister-out`, with those where CMake failed."""
    builds = []
    for parent, children, _ in os.walk(folder):
        here = Path(parent)
        if here != folder and (build_root(here) == here or failed_to_configure(here)):
            builds.append(here)
            children.clear()
        children[:] = sorted(name for name in children if not name.startswith("."))
    return builds


def failed_to_configure(path: Path) -> bool:
    """CMake writes its cache even then, but generates nothing."""
    return (path / "CMakeCache.txt").is_file() and not (path / "cmake_install.cmake").is_file()


def _map_beside(elf: Path) -> Path | None:
    candidates = (elf.with_suffix(".map"), elf.with_name(elf.name + ".map"))
    return next((path for path in candidates if path != elf and path.is_file()), None)


def _image_of_file(path: Path) -> ImageFiles:
    whole = Path(os.path.abspath(path))
    elf: Path | None
    link_map: Path | None
    if is_elf(path):
        elf, link_map = path, _map_beside(path)
    else:
        names = (path.stem + suffix for suffix in _ELF_SUFFIXES)
        elf, link_map = next((p for n in names if is_elf(p := path.with_name(n))), None), path
    build_dir = next((d for d in whole.parents[:6] if (d / "CMakeCache.txt").is_file()), None)
    outer = build_dir.parent if build_dir and build_dir.name == "tfm" else build_dir
    images = images_of_build(outer) if outer and build_root(outer) else []
    for image in images:
        if whole in (image.elf, image.map):
            # The user's spelling is kept, because messages repeat it.
            if whole == image.elf:
                return replace(image, elf=path, given=path)
            return replace(image, map=path, given=path)
        if image.output_dir == whole.parent and whole.parent.name == "zephyr":
            # An earlier stage, or an ELF from before a failed link.
            script = _script_beside(whole)
            found = replace(image, elf=elf, map=link_map, script=script, given=path)
            return replace(found, failed=False, errors="")
    target = whole.name.partition(".")[0]
    return ImageFiles(
        elf=elf,
        map=link_map,
        given=path,
        script=_script_beside(whole),
        build_dir=build_dir,
        link_dir=build_dir or whole.parent,
        output_dir=whole.parent,
        target=target if build_dir else None,
    )


def _script_beside(path: Path) -> Path | None:
    stem = re.sub(r"\.elf$", "", path.stem)
    for name in (f"linker_{stem}.cmd", "linker.cmd", f"{stem}.ld", f"{stem}.lds", f"{stem}.cmd"):
        if path.with_name(name).is_file():
            return path.with_name(name)
    scripts = [*path.parent.glob("*.ld"), *path.parent.glob("*.lds")]
    return scripts[0] if len(scripts) == 1 else None
