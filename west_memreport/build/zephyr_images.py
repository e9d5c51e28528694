"""The images of a Zephyr build directory, and which of its files are current."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..files import read_optional, read_text
from ..readers.log import role_of
from ..settings import Settings
from .failure import mtime, read_failure
from .image_files import CONFIGURED, STATE, ImageFiles, read_values

_STAGES = ("zephyr_pre0", "zephyr_pre1", "zephyr_prebuilt", "zephyr_final")
_ONE_LINK = 2 * 10**9  # A link's ELF and map are written within this many nanoseconds.


def is_zephyr_build(path: Path) -> bool:
    names = (".config", "zephyr.elf", "zephyr.map", "zephyr_pre0.map", "zephyr.dts")
    return any((path / "zephyr" / name).is_file() for name in names) or (
        (path / "zephyr_modules.txt").is_file() and not (path / "_sysbuild").is_dir()
    )


def read_domains(path: Path) -> list[str]:
    """The names of a sysbuild's images, the main application first; none for another folder."""
    file = path / "domains.yaml"
    if not file.is_file():
        return []
    import yaml

    try:
        data = yaml.safe_load(read_text(file, 1 << 20))
        names = [Path(str(domain["name"])).name for domain in data["domains"]]
        return sorted(names, key=lambda name: name != str(data["default"]))
    except (yaml.YAMLError, LookupError, TypeError, RecursionError) as error:
        raise InputError(file, "is not sysbuild's list of domains") from error


def top_of(build_dir: Path) -> Path:
    """The sysbuild that a build directory is a domain of, or else that directory."""
    return build_dir.parent if build_dir.name in read_domains(build_dir.parent) else build_dir


def zephyr_images(build_dir: Path) -> list[ImageFiles]:
    """The Zephyr image of one domain or plain build, and TF-M's if it has them."""
    probe = ImageFiles(build_dir=build_dir)
    config, cache = probe.config, probe.cache
    domains = read_domains(build_dir.parent)
    name = build_dir.name if build_dir.name in domains else "app"
    board = (
        cache.get("CACHED_BOARD") or config.get("CONFIG_BOARD_TARGET") or config.get("CONFIG_BOARD")
    )
    role = "app"
    if config.get("CONFIG_MCUBOOT"):
        role = "bootloader"
    elif name in domains[1:]:
        role = "network" if re.search(r"/cpu(net|rad)\b", board or "") else role_of(name)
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
        state_dir=build_dir / STATE / "zephyr",
        settings=settings,
    )
    image = _with_latest_link(image, config.get("CONFIG_KERNEL_BIN_NAME") or "zephyr", cache)
    return [image, *(_tfm_images(image) if config.get("CONFIG_BUILD_WITH_TFM") else ())]


def _with_latest_link(image: ImageFiles, kernel: str, cache: dict[str, str]) -> ImageFiles:
    """Zephyr links up to three times, and a failure leaves the later stages' old files behind."""
    assert image.output_dir and image.build_dir and image.state_dir
    folder = image.output_dir
    elf, final_map = folder / f"{kernel}.elf", folder / f"{kernel}.map"
    maps = {stage: path for stage in _STAGES if (path := folder / f"{stage}.map").is_file()}
    # Copying a build scrambles its times, so they count only where it was made.
    in_place = Path(cache.get("CMAKE_CACHEFILE_DIR", "")).resolve() == image.build_dir.resolve()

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
    if not elf.is_file() and not cache:  # Not a build directory, only some files kept from one.
        return at(last, map=final_map if final_map.is_file() else maps.get(last or ""))
    for stage, path in maps.items():
        # A failed GNU ld removes its output. The last stage's output is the kernel's ELF.
        has_output = (folder / f"{stage}.elf").is_file() or (stage == last and elf.is_file())
        is_newer = (
            mtime(path) >= mtime(elf) if in_place else (image.build_dir / "CMakeFiles").is_dir()
        )
        if not has_output and is_newer:
            return at(stage, map=path, failed=True)
    if not elf.is_file() or (in_place and newest and mtime(maps[newest]) > mtime(elf) + _ONE_LINK):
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
                    role=role_of(stem),
                    board=parent.board,
                    elf=elf if elf.is_file() else None,
                    map=link_map if link_map.is_file() else None,
                    failed=not elf.is_file(),
                    build_dir=build_dir,
                    link_dir=build_dir,
                    output_dir=folder,
                    state_dir=parent.build_dir / STATE / stem,
                    target=stem,
                    parent=parent,
                    settings=Settings(parent.settings.strings),
                )
            )
    return images
