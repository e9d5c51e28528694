"""A signed image in its slot: what is added to it, and what it must leave free."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...base import observed
from ...base.sizes import round_up
from ...builds.image_files import ImageFiles
from ...builds.zephyr_folders import image_folders, top_of
from ...readers.kconfig import config_int, read_config
from ...records.flash import Partition, Slot
from .layout import FlashLayout, Geometry, is_sdk_build
from .mcuboot import SWAPS, largest_image, mode_of
from .signing import DEFAULT_SECTORS, Signing, signing_of, validation_record

_SDK_HEADER = 0x200
_WIDEST_WRITE = 32  # MCUboot supports none that is wider.
_TFM_TLVS = 2048  # Above an RSA-3072 key and signature, a boot record and an encryption key.
_USUAL_SECTOR = 4096


def _bootloader_config(files: ImageFiles) -> dict[str, str]:
    """MCUboot's configuration if it is one of the build's images. It need not be linked yet."""
    assert files.build_dir
    folders = image_folders(top_of(files.build_dir))
    configs = (read_config(folder / "zephyr" / ".config") for folder in folders)
    return next((config for config in configs if "CONFIG_MCUBOOT" in config), {})


def mcuboot_slot(
    files: ImageFiles, flash: FlashLayout, slot: Partition, offset: int, length: int
) -> Slot:
    """An image that MCUboot starts. Its link covers `offset` to `length` in the slot."""
    config, bootloader = files.config, _bootloader_config(files)
    sdk = is_sdk_build(files) or bool(flash.managed)
    signing = signing_of(config, files, bootloader, flash.geometry.write or 4, sdk=sdk)
    mode, doubts = mode_of(config, bootloader), [*signing.doubts]
    primary, secondary = flash.pair_of(slot)

    # imgtool is given the primary slot's size by the partition manager, and the secondary's by
    # Zephyr.
    given = slot if mode == "single-slot" else primary if flash.managed else secondary or primary
    # The slot that a compressed update has to pass through, if that can be the tighter limit.
    narrow = (
        secondary if signing.compressed and secondary and secondary.size < primary.size else None
    )
    if mode in ("single-slot", "direct-xip") or signing.compressed:
        primary, secondary = slot, None
    size = min(primary.size, (secondary or primary).size, signing.slot_size or primary.size)
    limit = min(size, (signing.slot_size or given.size) - signing.trailer)
    geometry = flash.geometry_of(primary)
    if mode:
        own = largest_image(mode, primary, secondary, geometry, bootloader, signing)
        limit = min(limit, own.size)
        doubts += own.doubts
    else:
        limit = min(limit, size - signing.trailer)
        doubts.append(
            "MCUboot's mode is not known, so only imgtool's limit is applied; "
            "set CONFIG_MCUBOOT_BOOTLOADER_MODE_*, or build MCUboot with the image"
        )

    def headroom_at_worst(modes: tuple[str, ...]) -> int:
        widest = Geometry(geometry.write or _WIDEST_WRITE, geometry.erase)
        limits = (largest_image(m, primary, secondary, widest, bootloader, signing) for m in modes)
        least = min((limit, *(each.size for each in limits)))
        return _trailer_and_headroom(size, least, length, signing)[1]

    trailer, headroom = _trailer_and_headroom(size, limit, length, signing)
    sure = headroom_at_worst((mode,) if mode else SWAPS) if doubts else headroom
    if mode in SWAPS and not bootloader and not _is_mode_stated(files):
        in_any_swap = headroom_at_worst(SWAPS)
        if in_any_swap < 0 <= headroom:
            doubts.append(
                f"{mode} is only Zephyr's default mode, and another needs more room; set the "
                "bootloader's CONFIG_MCUBOOT_BOOTLOADER_MODE_*, or build MCUboot with the image"
            )
        sure = min(sure, in_any_swap)

    header = config_int(config, "CONFIG_ROM_START_OFFSET") or 0
    has_tfm = "CONFIG_BUILD_WITH_TFM" in config
    if has_tfm and flash.managed:  # The SDK signs both halves as one, behind one header.
        header = _pad_of(flash, bootloader)
        secure, apart = max(0, offset - header), 0
    else:  # Zephyr signs its own half.
        secure = apart = offset if has_tfm else 0
        header = header or offset - secure
    signed_size = round_up(length - apart, signing.block) + signing.tlvs
    if narrow:
        packed = _signed_file_size(files)
        room = narrow.size - signing.trailer - (signed_size if packed is None else packed)
        sure = min(sure, room)
        if packed is None:
            doubts.append(
                f"the compressed update must fit {narrow.name}, and its size is not known "
                "until the signed file is there"
            )
        elif room < headroom:
            doubts.append(f"the compressed update must fit {narrow.name}, so packed bytes count")
            trailer, headroom = trailer + headroom - room, room
    return Slot(
        slot.name,
        slot.address,
        size,
        header,
        length - header,
        signing.tlvs,
        trailer,
        headroom,
        signed=True,
        mode=mode,
        secure=secure,
        signed_size=None if signing.compressed else signed_size,
        estimate="; ".join(doubts) or None,
        sure_headroom=sure if sure < headroom else None,
    )


def _is_mode_stated(files: ImageFiles) -> bool:
    """Whether the user has said which mode the bootloader has. Kconfig always picks one."""
    from ..options.source_tree import SourceTree

    prefix = "CONFIG_MCUBOOT_BOOTLOADER_MODE_SWAP_"
    assigned = SourceTree(files).assigned
    return any(name.startswith(prefix) and assigned[name] != "n" for name in assigned)


def _signed_file_size(files: ImageFiles) -> int | None:
    """None unless the file is there and was made from this link."""
    if not files.elf:
        return None
    elf = observed.size_and_time(files.elf)
    signed = observed.size_and_time(files.elf.with_suffix(".signed.bin"))
    return signed.size if elf and signed and signed.time >= elf.time > 0 else None


def _left_for_a_swap(geometry: Geometry) -> int:
    """The most that any of MCUboot's swaps keeps free: its trailer's sectors, and one more."""
    sector = geometry.erase or _USUAL_SECTOR
    write = geometry.write or _WIDEST_WRITE
    return round_up(3 * write * DEFAULT_SECTORS + 8 * _WIDEST_WRITE, sector) + sector


def signed_by_tfm(slot: Slot, geometry: Geometry) -> Slot:
    """An image that TF-M signs for its own bootloader, with settings that Zephyr does not know."""
    most = _TFM_TLVS + _left_for_a_swap(geometry)
    estimate = f"TF-M signs the image for its own bootloader, which can need {most:,} B more"
    return replace(slot, estimate=estimate, sure_headroom=slot.headroom - most)


def _trailer_and_headroom(size: int, limit: int, length: int, signing: Signing) -> tuple[int, int]:
    longest = limit - signing.tlvs
    longest -= longest % signing.block
    return size - signing.tlvs - longest, longest - length


def _pad_of(flash: FlashLayout, bootloader: Mapping[str, str]) -> int:
    if pad := flash.managed.get("mcuboot_pad"):
        return pad.size
    return config_int(bootloader, "CONFIG_PM_PARTITION_SIZE_MCUBOOT_PAD") or _SDK_HEADER


def b0_slot(
    files: ImageFiles, flash: FlashLayout, slot: Partition, offset: int, length: int
) -> Slot:
    """An image that the SDK's b0 or b0n starts. If the build has MCUboot, it is signed for that
    as well, because MCUboot installs its updates."""
    assert files.build_dir
    bootloader = _bootloader_config(files)
    pad = flash.managed.get(f"{slot.name}_pad")
    start = pad.size if pad else 0
    payload, secure = length - start, max(0, offset - start)
    record = -payload % 4 + validation_record(files.config)
    header, tlvs, trailer, estimate = start, record, 0, None
    unknown = 0
    if bootloader:
        top = read_config(top_of(files.build_dir) / "zephyr" / ".config")
        counter = "CONFIG_MCUBOOT_HARDWARE_DOWNGRADE_PREVENTION"
        options = {counter: "y"} if counter in top or f"SB_{counter}" in top else {}
        signing = signing_of(options, files, bootloader, 4, sdk=True)
        header, tlvs = start or _pad_of(flash, bootloader), record + signing.tlvs
        # imgtool is given the size behind the pad, and counts the header in it once more.
        trailer = signing.trailer + start
        estimate = "MCUboot's own limit for an image of b0 is not known, so imgtool's is applied"
        unknown = max(0, _left_for_a_swap(flash.geometry) - trailer)
    headroom = slot.size - header - payload - tlvs - trailer
    return Slot(
        slot.name,
        slot.address,
        slot.size,
        header,
        payload,
        tlvs,
        trailer,
        headroom,
        signed=True,
        secure=secure,
        signed_size=(header if bootloader else 0) + payload + tlvs,
        estimate=estimate,
        sure_headroom=headroom - unknown if unknown else None,
    )
