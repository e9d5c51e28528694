"""The largest image that MCUboot accepts, as its `bootutil_max_image_size` works it out.

imgtool does not know the mode, and signs images that a swap has no room for.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from ...base.sizes import round_up
from ...readers.kconfig import config_int
from ...records.flash import Partition
from .layout import Geometry
from .signing import DEFAULT_SECTORS, MAGIC, Signing

# The bootloader's options, then the application's. A bootloader may have several: the first wins.
_MODES = {
    "single-slot": (
        ("SINGLE_APPLICATION_SLOT", "SINGLE_APPLICATION_SLOT_RAM_LOAD", "BOOT_FIRMWARE_LOADER"),
        ("SINGLE_APP", "SINGLE_APP_RAM_LOAD", "FIRMWARE_UPDATER"),
    ),
    "overwrite": (("BOOT_UPGRADE_ONLY",), ("OVERWRITE_ONLY",)),
    "direct-xip": (("BOOT_DIRECT_XIP",), ("DIRECT_XIP", "DIRECT_XIP_WITH_REVERT")),
    "ram-load": (("BOOT_RAM_LOAD",), ("RAM_LOAD", "RAM_LOAD_WITH_REVERT")),
    "swap-offset": (("BOOT_SWAP_USING_OFFSET",), ("SWAP_USING_OFFSET",)),
    "swap-move": (("BOOT_SWAP_USING_MOVE",), ("SWAP_USING_MOVE", "SWAP_WITHOUT_SCRATCH")),
    "swap-scratch": (("BOOT_SWAP_USING_SCRATCH",), ("SWAP_SCRATCH",)),
}
SWAPS = ("swap-move", "swap-offset", "swap-scratch")
_LARGEST_SECTOR = 256 << 10


class SlotLimit(NamedTuple):
    size: int
    """Of header, payload and TLVs together."""
    doubts: tuple[str, ...] = ()


def mode_of(application: Mapping[str, str], bootloader: Mapping[str, str]) -> str | None:
    """The bootloader's own mode if it is in the build, else the one that the image is built for."""
    own = (m for m, (names, _) in _MODES.items() if any(f"CONFIG_{n}" in bootloader for n in names))
    assumed = (
        mode
        for mode, (_, names) in _MODES.items()
        if any(f"CONFIG_MCUBOOT_BOOTLOADER_MODE_{name}" in application for name in names)
    )
    return next(own, None) or next(assumed, None)


def largest_image(
    mode: str,
    primary: Partition,
    secondary: Partition | None,
    geometry: Geometry,
    bootloader: Mapping[str, str],
    signing: Signing,
) -> SlotLimit:
    """`secondary` is None if no update passes through another slot. `bootloader` is MCUboot's
    configuration, and empty if the build has none.

    A mode that does not swap keeps only the trailer's magic number and three flags free. A swap by
    move or by offset rounds its trailer up to a sector, and needs one more sector to shift the
    image into: in the primary slot for a move, and in the secondary for an offset. So two slots of
    483,328 B, in sectors of 4,096 B, take an image of 475,136 B.
    """
    first, second = primary.size, (secondary or primary).size
    write = geometry.write or 4
    field = max(8, config_int(bootloader, "CONFIG_MCUBOOT_BOOT_MAX_ALIGN") or write)
    flags = round_up(MAGIC, field) + 3 * field
    if mode in ("overwrite", "direct-xip", "ram-load"):
        return SlotLimit(min(first, second) - flags)
    keeps_tlv = "CONFIG_BOOT_SWAP_SAVE_ENCTLV" in bootloader
    key = signing.wrapped_key if keeps_tlv else signing.aes_key
    info = flags + field * (2 if mode == "swap-offset" else 1) + 2 * round_up(key, field)
    if mode == "single-slot":
        return SlotLimit(first - info)

    doubts = []
    sector = geometry.erase or _sector_bound(primary, secondary)
    if not geometry.erase:
        doubts.append(f"the devicetree gives no erase-block-size, so {sector:,} B is assumed")
    if not geometry.write:
        doubts.append(f"the devicetree gives no write-block-size, so {write} B is assumed")
    entry = write * (2 if mode == "swap-offset" else 3)

    def limit(entries: int) -> int:
        trailer = info + entries * entry
        if mode == "swap-scratch":
            # The scratch area's own trailer must fit behind the image in the last sector copied.
            in_first_sector = (trailer - 1) % sector + 1
            return min(first, second) - trailer - max(0, info + entry - in_first_sector)
        spare = (sector, 0) if mode == "swap-move" else (0, sector)
        usable = min(first - first % sector - spare[0], second - second % sector - spare[1])
        return usable - round_up(trailer, sector)

    automatic = max(first, second) // sector
    if "CONFIG_BOOT_MAX_IMG_SECTORS_AUTO" in bootloader:
        counts = [automatic if geometry.erase else DEFAULT_SECTORS]
    elif bootloader:
        counts = [config_int(bootloader, "CONFIG_BOOT_MAX_IMG_SECTORS") or DEFAULT_SECTORS]
    else:
        counts = [automatic, max(automatic, DEFAULT_SECTORS)]
    limits = {limit(count) for count in counts}
    if len(limits) > 1:
        doubts.append("MCUboot is not in this build, so its BOOT_MAX_IMG_SECTORS is not known")
    return SlotLimit(min(limits), tuple(doubts))


def _sector_bound(primary: Partition, secondary: Partition | None) -> int:
    """The largest sector that the slots' bounds allow. A swap needs at least three in a slot."""
    bounds = [n for p in (primary, secondary or primary) for n in (p.address, p.size)]
    sector = math.gcd(_LARGEST_SECTOR, *bounds)
    while sector > 1 and 3 * sector > primary.size:
        sector //= 2
    return sector
