"""The images of a Zephyr build directory, and which of its files are current."""

from __future__ import annotations

import re
from pathlib import Path

from ..base.dataclasses import replace
from ..base.files import read_optional
from ..base.settings import Settings
from ..records.report import ROLES
from .failure import mtime, read_failure
from .finished import ONE_LINK, compiled_since, unfinished_stage
from .image_files import ImageFiles, read_values
from .state import CONFIGURED, image_state
from .zephyr_folders import enclosing_builds, read_domains

_STAGES = ("zephyr_pre0", "zephyr_pre1", "zephyr_prebuilt", "zephyr_final")


def zephyr_images(build_dir: Path) -> list[ImageFiles]:
    """The Zephyr image of one domain, child image or plain build, and TF-M's if it has them."""
    probe = ImageFiles(build_dir=build_dir)
    config, cache = probe.config, probe.cache
    is_part = len(enclosing_builds(build_dir)) > 1
    name = build_dir.name if is_part else "app"
    board = (
        cache.get("CACHED_BOARD") or config.get("CONFIG_BOARD_TARGET") or config.get("CONFIG_BOARD")
    )
    role = "app"
    if config.get("CONFIG_MCUBOOT") or config.get("CONFIG_IS_SECURE_BOOTLOADER"):
        role = "bootloader"
    elif is_part and [name] != read_domains(build_dir.parent)[:1]:
        role = "network" if re.search(r"[/_]cpu(net|rad)\b", board or "") else ROLES.get(name, name)
    application = Path(cache.get("APPLICATION_SOURCE_DIR", build_dir))
    prefix = "CONFIG_MEMREPORT_"
    values = {key[len(prefix) :]: value for key, value in config.items() if key.startswith(prefix)}
    values |= read_values(build_dir / CONFIGURED / "settings.txt")
    settings = Settings.from_values(values, application)
    image = ImageFiles(
        name=name,
        role=role,
        board=board,
        build_dir=build_dir,
        link_dir=build_dir,
        output_dir=build_dir / "zephyr",
        state_dir=image_state(build_dir, "zephyr"),
        settings=settings,
    )
    image = _with_latest_link(image, config.get("CONFIG_KERNEL_BIN_NAME") or "zephyr", cache)
    return [image, *(_tfm_images(image) if config.get("CONFIG_BUILD_WITH_TFM") else ())]


def _is_in_place(build_dir: Path, cache: dict[str, str]) -> bool:
    """Copying a build scrambles its times, so they count only where it was made."""
    made_in = cache.get("CMAKE_CACHEFILE_DIR")
    return bool(made_in) and Path(made_in or "").resolve() == build_dir.resolve()


def _with_latest_link(image: ImageFiles, kernel: str, cache: dict[str, str]) -> ImageFiles:
    """Zephyr links up to three times, and a failure leaves the later stages' old files behind."""
    assert image.output_dir and image.build_dir and image.state_dir
    folder = image.output_dir
    elf, final_map = folder / f"{kernel}.elf", folder / f"{kernel}.map"
    maps = {stage: path for stage in _STAGES if (path := folder / f"{stage}.map").is_file()}
    in_place = _is_in_place(image.build_dir, cache)

    def at(stage: str | None, **found: Path | bool | str | None) -> ImageFiles:
        scripts = (folder / f"linker_{stage}.cmd", folder / "linker.cmd")
        script = next((path for path in scripts if path.is_file()), None)
        return replace(image, target=stage, script=script, **found)  # type: ignore[arg-type]

    newest = max(maps, key=lambda stage: mtime(maps[stage]), default=None)
    latest_link = max(mtime(elf), mtime(maps[newest]) if newest else 0) if in_place else 0
    if failure := read_failure(image.state_dir, latest_link):
        stage = (failure.map_name or "").removesuffix(".map")
        return at(stage or newest, map=maps.get(stage), failed=True, errors=failure.errors)

    last = list(maps)[-1] if maps else None
    if not elf.is_file() and final_map.is_file():  # Deleted, or removed by a failed link.
        kept = [(folder / f"{stage}.elf").is_file() for stage in maps]
        # An ELF that is missing before one that is there was removed by the linker.
        removed = (s for n, s in enumerate(maps) if not kept[n] and any(kept[n:]))
        if stopped := next(removed, None) or unfinished_stage(maps, final_map, timed=in_place):
            return at(stopped, map=maps[stopped], failed=True)
        if not in_place and compiled_since(image.build_dir, elf.name, final_map):
            return at(next(iter(maps), None), failed=True)  # No map is of the latest sources.
        return at(last, map=final_map)
    if not elf.is_file() and not cache:  # Only some files kept from a build that stopped.
        return at(last, map=maps.get(last or ""), failed=bool(maps))
    for stage, path in maps.items():
        # A failed GNU ld removes its output. The last stage's output is the kernel's ELF.
        has_output = (folder / f"{stage}.elf").is_file() or (stage == last and elf.is_file())
        is_newer = (
            mtime(path) >= mtime(elf) if in_place else (image.build_dir / "CMakeFiles").is_dir()
        )
        if not has_output and is_newer:
            return at(stage, map=path, failed=True)
    if not elf.is_file() or (in_place and newest and mtime(maps[newest]) > mtime(elf) + ONE_LINK):
        return at(newest, map=maps.get(newest or ""), failed=bool(newest))
    if final_map.is_file():
        size = final_map.stat().st_size
        last = next((s for s in reversed(maps) if maps[s].stat().st_size == size), last)
        return at(last, elf=elf, map=final_map)
    return at(last, elf=elf, map=maps.get(last or ""))


def _tfm_images(parent: ImageFiles) -> list[ImageFiles]:
    assert parent.build_dir
    build_dir = parent.build_dir / "tfm"
    folder = build_dir / "bin"
    images = []
    for stem in ("tfm_s", "bl2", "bl1_1", "bl1_2"):
        elf, link_map = folder / f"{stem}.axf", folder / f"{stem}.map"
        if elf.is_file() or read_optional(link_map):
            images.append(
                ImageFiles(
                    name=stem if parent.role == "app" else f"{parent.name}/{stem}",
                    role=ROLES.get(stem, stem),
                    board=parent.board,
                    elf=elf if elf.is_file() else None,
                    map=link_map if link_map.is_file() else None,
                    failed=not elf.is_file() and not _outlived_its_elf(link_map, parent),
                    build_dir=build_dir,
                    link_dir=build_dir,
                    output_dir=folder,
                    state_dir=image_state(parent.build_dir, stem),
                    target=stem,
                    parent=parent,
                    settings=Settings(parent.settings.strings),
                )
            )
    return images


def _outlived_its_elf(link_map: Path, parent: ImageFiles) -> bool:
    """Whether a TF-M link succeeded although its ELF is gone. Zephyr is linked after TF-M."""
    assert parent.build_dir
    if parent.failed or not parent.map:
        return False
    if _is_in_place(parent.build_dir, parent.cache) and (
        mtime(link_map) > mtime(parent.map) + ONE_LINK
    ):
        return False
    # TF-M installs a copy of each map that it has linked.
    installed = link_map.parent.parent / "api_ns" / "bin" / link_map.name
    if installed.is_file():
        return read_optional(installed) == read_optional(link_map)
    return not parent.elf
