"""The images of a plain CMake build, as `memreport_add()` describes them."""

from __future__ import annotations

from pathlib import Path

from ..readers.cmake_cache import read_cmake_cache
from ..readers.objects import ObjectFiles
from ..settings import Settings
from .failure import mtime, read_failure
from .image_files import STATE, ImageFiles, read_values


def target_descriptions(build_dir: Path) -> list[Path]:
    return sorted((build_dir / STATE / "targets").glob("*.txt"))


def cmake_images(build_dir: Path) -> list[ImageFiles]:
    recorded = read_cmake_cache(build_dir).get("CMAKE_CACHEFILE_DIR")
    locate = ObjectFiles(build_dir, build_dir, recorded).path
    in_place = Path(recorded or "").resolve() == build_dir.resolve()
    described = {path.stem: read_values(path) for path in target_descriptions(build_dir)}
    targets = [values.get("TARGET") for values in described.values()]
    images = []
    for key, values in described.items():
        elf, link_map = locate(values.get("ELF", "")), locate(values.get("MAP", ""))
        assert elf and link_map
        state_dir = build_dir / STATE / key
        failure = read_failure(state_dir, max(mtime(elf), mtime(link_map)) if in_place else 0)
        has_map = link_map.is_file() and (not failure or failure.map_name)
        target = values.get("TARGET", key)
        name = "app" if len(set(targets)) == 1 else target
        images.append(
            ImageFiles(
                # A multi-configuration generator has each target once for each configuration.
                name=name if targets.count(target) == 1 else key,
                role=name,
                elf=elf if elf.is_file() and not failure else None,
                map=link_map if has_map else None,
                failed=bool(failure or (has_map and not elf.is_file())),
                errors=failure.errors if failure else "",
                build_dir=build_dir,
                link_dir=locate(values.get("LINK_DIR", "")),
                output_dir=elf.parent,
                state_dir=state_dir,
                target=target,
                settings=Settings.from_values(values, Path(values.get("SOURCE_DIR", ""))),
            )
        )
    return images
