"""Which partitions a Zephyr image uses, as far as its configuration and devicetree say."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...readers.devicetree import DevicetreeNode
from ...records.flash import Partition
from .layout import FlashLayout


class PartitionUse(NamedTuple):
    partition: Partition
    by: str
    """What uses it; or, if the use is not `sure`, why that cannot be told and what settles it."""
    sure: bool = True
    exclusive: bool = False
    """It holds something else even if the image starts in it. Code that only names the partition
    where its image starts is taken to be reading that image."""


_SLOTS = r"slot\d+(_n?s)?_partition"
_SETTINGS = ("SETTINGS_NVS", "SETTINGS_ZMS", "SETTINGS_FCB")
# Each option, with the node labels that its code names.
_DATA_BY_OPTION = {
    "DEBUG_COREDUMP_BACKEND_FLASH_PARTITION": "coredump_partition",
    "MCUMGR_GRP_ZBASIC_STORAGE_ERASE": "storage_partition",
    "BUILD_WITH_TFM": r"tfm_(ps|its|otp)_partition",
}
_IMAGES_BY_OPTION = {
    "MCUBOOT": _SLOTS,
    "BOOTLOADER_MCUBOOT": f"boot_partition|{_SLOTS}",
    "BOOT_SWAP_USING_SCRATCH": "scratch_partition",
    "MCUBOOT_BOOTLOADER_MODE_SWAP_SCRATCH": "scratch_partition",
    "MCUMGR_GRP_IMG": _SLOTS,
    "USB_DFU_CLASS": _SLOTS,
    "USBD_DFU_FLASH": _SLOTS,
    "MCUBOOT_IMG_MANAGER": _SLOTS,
    "LORAWAN_FRAG_TRANSPORT": "slot1_partition",
    "SOC_ENABLE_APPCPU": r"slot0_appcpu_partition",
    "ULP_COPROC_ENABLED": r"slot0_lpcore_partition",
}
# Boards declare these chosen nodes and devices for every application, and an option turns them on.
_OPTIONS_BY_CHOSEN = {
    "zephyr,flash": (),
    "zephyr,code-partition": (),
    "zephyr,settings-partition": _SETTINGS,
    "secure_storage_its_partition": ("SECURE_STORAGE_ITS_STORE_IMPLEMENTATION_ZMS",),
    "zephyr,code-cpu1-partition": ("SECOND_CORE_MCUX",),
    "zephyr,code-m7-partition": ("SECOND_CORE_MCUX",),
    "nxp,m4-partition": ("SECOND_CORE_MCUX",),
    "nxp,m7-partition": ("SECOND_CORE_MCUX",),
}
_OPTION_BY_COMPATIBLE = {
    "zephyr,fstab": "FILE_SYSTEM",
    "zephyr,flash-disk": "DISK_DRIVER_FLASH",
    "zephyr,emu-eeprom": "EEPROM_EMULATOR",
}
_REFERENCE = re.compile(r"&(\w+)|&\{([^}]+)\}|\"(/[^\"]+)\"")


def declared_uses(flash: FlashLayout, config: Mapping[str, str]) -> Iterator[PartitionUse]:
    def labelled(pattern: str) -> list[Partition]:
        return [p for p in flash.nodes if flash.has_label(p, pattern)]

    if flash.managed:  # It lays out only what the build asks for, and calls the gaps EMPTY_n.
        wanted = (p for p in flash.partitions if not p.name.startswith("EMPTY_"))
        yield from (
            PartitionUse(partition, "the partition manager's layout") for partition in wanted
        )
        return
    data = dict(_DATA_BY_OPTION)
    if "zephyr,settings-partition" not in flash.chosen.properties:
        data = dict.fromkeys(_SETTINGS, "storage_partition") | data
    for table in (data, _IMAGES_BY_OPTION):
        for name, pattern in table.items():
            if f"CONFIG_{name}" in config:
                for partition in labelled(pattern):
                    yield PartitionUse(partition, f"CONFIG_{name}", exclusive=table is data)
    yield from _chosen_uses(flash, config)
    yield from _device_uses(flash, config)


def referred_to(flash: FlashLayout, value: str) -> Iterator[Partition]:
    """The partitions that a property points at or into, by label or by path."""
    for label, *paths in _REFERENCE.findall(value):
        for partition, node in flash.nodes.items():
            inner = (n for child in node.children if not flash.lists(child) for n in child.walk())
            if any(label in n.labels or n.path in paths for n in (node, *inner)):
                yield partition


def _chosen_uses(flash: FlashLayout, config: Mapping[str, str]) -> Iterator[PartitionUse]:
    for name, value in flash.chosen.properties.items():
        for partition in referred_to(flash, value):
            if name not in _OPTIONS_BY_CHOSEN:
                yield PartitionUse(partition, f"the chosen node {name}")
            for option in _OPTIONS_BY_CHOSEN.get(name, ()):
                if f"CONFIG_{option}" in config:
                    yield PartitionUse(
                        partition, f"CONFIG_{option}", exclusive=option != "SECOND_CORE_MCUX"
                    )


def _device_uses(flash: FlashLayout, config: Mapping[str, str]) -> Iterator[PartitionUse]:
    labels = {label for node in flash.nodes.values() for n in node.walk() for label in n.labels}
    for node in flash.root.walk():
        if node.name in ("chosen", "aliases", "__symbols__"):
            continue
        for value in node.properties.values():
            if "&" in value and ("&{" in value or labels & {*re.findall(r"&(\w+)", value)}):
                option = _option_of(node)
                if node.enabled and (not option or option in config):
                    for partition in referred_to(flash, value):
                        yield PartitionUse(
                            partition, f"the node {node.path}", exclusive=bool(option)
                        )


def _option_of(node: DevicetreeNode) -> str | None:
    compatibles = node.strings("compatible")
    for start, option in _OPTION_BY_COMPATIBLE.items():
        if any(compatible.startswith(start) for compatible in compatibles):
            return f"CONFIG_{option}"
    return None
