"""Which partitions an image's own code uses, and those of which that cannot be told."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...base import observed
from ...base.errors import InputError
from ...base.files import read_bytes, read_optional
from ...builds.image_files import ImageFiles
from ...ledger.paths import PathNames, normalise
from ...readers.compile_commands import read_compile_commands
from ...readers.saved_report import read_report
from ...records.flash import Partition
from ...records.report import Image
from ..options.source_tree import SourceTree
from .layout import FlashLayout
from .mentions import PartitionMentions
from .uses import PartitionUse

# Zephyr's ways to change flash, and those of the vendors' libraries.
_WRITERS = (
    r"(flash_(?:erase|write|flatten|fill|area_open|area_foreach|range_erase|range_program)"
    r"|nvs_mount|zms_mount|fcb_init|stream_flash_init|HAL_FLASHEx_Erase|HAL_FLASH_Program"
    r"|nrf[xy]?_(?:nvmc|rramc)_\w*(?:erase|write)\w*|esp_(?:flash|partition)_(?:erase|write)\w*"
    r"|FLASH_(?:Erase|PageErase|Program)\w*|MSC_(?:ErasePage|WriteWord)\w*)"
)
_REGISTERS = r"(NRF_NVMC\w*|NRF_RRAMC\w*|FLASH|NVMCTRL|MSC|FTF[AEL])\s*->"
# A function's name counts wherever it stands, since its address can be called too.
_WRITES = re.compile(rf"(?:\b|z_impl_)((?:{_WRITERS})\b|{_REGISTERS})")
_LIBRARY_WRITES = re.compile(rf"(?:\0|z_impl_){_WRITERS}\0".encode())
_DEFINE = re.compile(r"-D(\w+)=([^\s\"]+)")
# It names the first slot to find its own image, wherever that is.
_ESP32_LOADER = re.compile(r"/soc/espressif/.*loader\.c$")
_FIRST_IMAGES = r"(boot|slot0(_n?s)?)_partition"


def source_uses(
    files: ImageFiles, flash: FlashLayout, wanted: Sequence[Partition], image: Image | None
) -> Iterator[PartitionUse]:
    """The uses of the `wanted` partitions. `image` tells which of the compiled files are linked."""
    tree, has_driver = SourceTree(files), "CONFIG_FLASH" in files.config
    names = PathNames.of_build(files)
    passed_over = _vendor_folders(tree)
    sources = [p for p in _linked(tree, image) if not p.startswith(passed_over)]
    own = [path for path in sources if not _is_zephyrs(path, tree)]
    sources = [p for p in sources if not _ESP32_LOADER.search(p)]
    at_hand = bool(tree.paths) and all(tree.read(p) or observed.is_file(p) for p in sources)
    at_hand = at_hand and any(map(tree.read, tree.paths.values()))
    if not at_hand and image and (saved := _as_built(files, image, wanted)) is not None:
        yield from saved
        return

    def matters(path: str) -> bool:
        """Without a driver, none of Zephyr's own code gets at a partition."""
        return not _is_zephyrs(path, tree) or (has_driver and "PARTITION" in tree.read(path))

    headers = [
        path
        for path in _headers(tree)
        if not path.startswith((*passed_over, f"{tree.zephyr}/include/"))
        and "/include/generated/" not in path
        and matters(path)
    ]
    commands = read_optional(files.build_dir / "compile_commands.json") if files.build_dir else ""
    defines = dict(_DEFINE.findall(commands))
    sources = list(filter(matters, sources))
    mentions = PartitionMentions(flash, files.config, sources, headers, defines, tree.read)
    for partition, path, sure in mentions.find(wanted):
        if flash.has_label(partition, _FIRST_IMAGES) and not _is_zephyrs(path, tree):
            # An image without a bootloader lies there, and code may name it only to read itself.
            if any(mentions.calls(_WRITES, source) for source in own):
                why = f"{names.source(path)} names it, and the application changes flash"
                yield PartitionUse(
                    partition, f"{why}; take the image's bounds from the linker", sure=False
                )
        elif sure:
            yield PartitionUse(partition, names.source(path))
        else:
            why = f"{names.source(path)} names it under an #if that no option decides"
            yield PartitionUse(partition, f"{why}; make that #if depend on an option", sure=False)

    remove = "or delete the partition from the devicetree if nothing uses it"
    if has_driver and not at_hand:
        why = f"the build's sources are not here; check it where it was built, {remove}"
    elif has_driver and "CONFIG_RUST" in files.config:
        why = f"Rust sources are not read; name it in a chosen node if it is used, {remove}"
    elif writer := _blind_writer(own, mentions, flash, tree):
        why = (
            f"{names.source(writer[0])} calls {writer[1]} and names no partition; "
            f"name the partition there by its label, {remove}"
        )
    elif image and (library := _blind_library(image, tree, names, passed_over, has_driver)):
        why = f"{library}; name the partition in a chosen node if it is used, {remove}"
    else:
        return
    # Any image without a bootloader lies in the first two, so nobody keeps data there.
    for partition in wanted:
        if not flash.has_label(partition, _FIRST_IMAGES) and partition != flash.code_partition:
            yield PartitionUse(partition, why, sure=False)


def _blind_writer(
    paths: Sequence[str], mentions: PartitionMentions, flash: FlashLayout, tree: SourceTree
) -> tuple[str, str] | None:
    """A file that changes flash without saying where, and the function that it calls."""
    # MCUboot's library is given its slots by the code that calls it.
    mcuboot = tuple(f"{top}/" for name, top, _ in tree.modules if name == "MCUBOOT")
    writers = [
        (path, function)
        for path in paths
        if not path.startswith(mcuboot) and (function := mentions.calls(_WRITES, path))
    ]
    naming = {mention.path for mention in mentions.find(flash.nodes)} if writers else set()
    return next((writer for writer in writers if writer[0] not in naming), None)


def _blind_library(
    image: Image, tree: SourceTree, names: PathNames, passed_over: tuple[str, ...], has_driver: bool
) -> str | None:
    """A prebuilt library that may change flash, in words. It has no sources to tell where."""
    members = {item.source for item in image.items if item.source and item.source not in tree.paths}
    archives = {found[0] for member in members if (found := re.match(r".*\.a(?=/)", member))}
    for archive in sorted(name for name in archives if not name.startswith("toolchain/")):
        folder, _, name = archive.rpartition("/")
        paths = [normalise(name, place) for place in names.folders(f"{folder}/")]
        if any(path.startswith(passed_over) for path in paths):
            continue
        if not (path := next(filter(observed.is_file, paths), None)):
            if has_driver:
                return f"the library {archive} is not here to be read"
            continue
        content = read_bytes(Path(path))
        if found_call := _LIBRARY_WRITES.search(content):
            return f"the library {archive} calls {found_call[1].decode()}"
        # The flash API's calls go through the driver's table, so only the device gives them away.
        if has_driver and any(b"\0%b\0" % device.encode() in content for device in _drivers(image)):
            return f"the library {archive} uses the flash driver"
    return None


def _drivers(image: Image) -> Iterator[str]:
    """The symbols of the flash drivers' devices."""
    for item in image.items:
        if "/drivers/flash/" in (item.source or "") and "__device_" in (item.symbol or ""):
            yield item.symbol or ""


def _is_zephyrs(path: str, tree: SourceTree) -> bool:
    """A sample is inside Zephyr's tree, and Zephyr can be inside an application's."""
    inside = [top for top in (tree.zephyr, tree.application) if top and path.startswith(f"{top}/")]
    return bool(inside) and max(inside, key=len) == tree.zephyr


def _vendor_folders(tree: SourceTree) -> tuple[str, ...]:
    """They are large, know nothing of partitions, and define the functions that write flash."""
    return tuple(f"{top}/" for name, top, _ in tree.modules if name.startswith(("HAL_", "CMSIS")))


def _linked(tree: SourceTree, image: Image | None) -> list[str]:
    """Under LTO a file's code can be in the image without a byte to its name."""
    linked = {item.source for item in image.items} if image else set()
    known = image is not None and "CONFIG_LTO" not in tree.config
    return [
        path
        for name, path in tree.paths.items()
        if name in linked or not (known or _is_zephyrs(path, tree))
    ]


def _headers(tree: SourceTree) -> list[str]:
    """From Ninja's log, or from the dependency files that Make keeps beside the objects."""
    if tree.headers:
        return tree.headers
    headers: dict[str, None] = {}
    for entry in read_compile_commands(tree.files.build_dir):
        rule = tree.read(normalise(f"{entry.object}.d", entry.directory))
        for word in re.findall(r"(?:\\ |\S)+", rule):
            if word.endswith((".h", ".hpp", ".inc")):
                headers[normalise(word.replace("\\ ", " "), entry.directory)] = None
    return list(headers)


def _as_built(
    files: ImageFiles, image: Image, wanted: Sequence[Partition]
) -> list[PartitionUse] | None:
    """What the build's own report of this very ELF found, when the sources were at hand."""
    assert files.build_dir
    try:
        images = read_report(files.build_dir / "memreport.json").images
    except InputError:
        return None
    same = [i for i in images if i.elf_sha256 and i.elf_sha256 == image.elf_sha256]
    saved = {(p.name, p.address): p for earlier in same for p in earlier.partitions}
    pairs = [(partition, saved.get((partition.name, partition.address))) for partition in wanted]
    if any(earlier is None or earlier.in_use is None for _, earlier in pairs):
        return None
    return [PartitionUse(p, earlier.used_by) for p, earlier in pairs if earlier and earlier.used_by]
