"""The memories of the devicetree that have room, and that nothing else has a claim on.

The devicetree does not say whether a bank is clocked at reset, or whether it is another core's or a
radio's. So a bank is taken unasked only if Zephyr, the kind of chip or the application's own
overlay vouches for it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ...base.files import read_optional
from ...readers.devicetree import DevicetreeNode
from ...readers.kconfig import config_int
from ...records.report import Image, Region
from ...records.shrink import BankKind

_CCM = "st,stm32-ccm"
_COUPLED = {_CCM, "arm,dtcm", "nxp,imx-dtcm"}
_PLAIN = {"zephyr,memory-region", "mmio-sram"}
_EXTERNAL = re.compile(
    r"sdram|psram|spiram|hyperram|\bddr|\bdram|ext_?(s?ram|mem)|fmc|semc|memc", re.I
)
_FLASH = re.compile(r"flash|[qox]spi|\bnor\b", re.I)
_SET_ASIDE = re.compile(
    r"itcm|backup|bkp|retain|retention|retram|s2ram|no_?cache|shared|shm|ipc|mailbox|usb|eth|can"
    r"|dma|rtc|secure|boot|otp|uicr|ccfg|reserved|rsc_table|placeholder|cpu[0-9a-z]",
    re.I,
)
_OWN_CHOICES = ("zephyr,ccm", "zephyr,dtcm")
_OVERLAYS = ("DTC_OVERLAY_FILE", "EXTRA_DTC_OVERLAY_FILE")
_DECLARED = re.compile(r'zephyr,memory-region\s*=\s*"(\w+)"')
_LEAST_ROOM = 256
_AS_RAM, _AS_FLASH = (1 << 20, 1 << 21), 1 << 22
"""The values of `zephyr,memory-attr` that ask Arm's MPU for ordinary memory, and for no more."""
_DEVICE_SPACE = (range(0x4000_0000, 0x6000_0000), range(0xA000_0000, 1 << 32))
"""In the default memory map of a Cortex-M."""
_STARTS_RAM = re.compile(r"CONFIG_(MEMC|DEVICE_CONFIGURATION_DATA)")
_MAPS_FLASH = re.compile(r"CONFIG_\w+_(MEMMAP|XIP)")


class Bank(NamedTuple):
    name: str
    kind: BankKind
    free: int
    span: range
    labels: tuple[str, ...]
    doubt: str | None
    """What only the user can vouch for. None if the bank may be taken unasked."""
    fault: str | None
    """Why nothing may go there, even if the user asks."""
    holds_boot_stacks: bool
    """It works at the first instruction, and nothing wipes it before C starts."""

    @property
    def starts_late(self) -> bool:
        return self.kind in ("external", "flash")


def regions_of_overlays(cache: Mapping[str, str]) -> set[str]:
    """The names of the linker's regions that the application's own overlays declare."""
    names = (name for variable in _OVERLAYS for name in cache.get(variable, "").split(";") if name)
    paths = (Path(cache.get("APPLICATION_SOURCE_DIR", ""), name) for name in names)
    return {name for path in paths for name in _DECLARED.findall(read_optional(path))}


def idle_banks(
    image: Image,
    root: DevicetreeNode | None,
    config: Mapping[str, str],
    declared: Collection[str] = (),
) -> list[Bank]:
    """Those that need no word from the user come first, and those off the chip last. The
    application itself has `declared` some."""
    banks = _banks(image, root, config, declared) if root else ()
    return sorted(banks, key=lambda bank: (bool(bank.doubt), bank.starts_late, -bank.free))


def _banks(
    image: Image, root: DevicetreeNode, config: Mapping[str, str], declared: Collection[str]
) -> Iterator[Bank]:
    properties = [pair for node in root.walk() for pair in node.properties.items()]
    chosen = _labels_in(value for name, value in properties if name in _OWN_CHOICES)
    referred = _labels_in(value for name, value in properties if name not in _OWN_CHOICES)
    for node in root.walk():
        region = image.region("".join(node.strings("zephyr,memory-region")))
        if not (region and node.enabled) or region.shares_with or node.children:
            continue
        # Another node, such as a radio's or another core's, may use it without the linker knowing.
        if "phandle" in node.properties or not referred.isdisjoint(node.labels):
            continue
        kind, span = _kind(node, region.name), _span_of(region)
        if not kind or (region.free or 0) < _LEAST_ROOM or _is_overlaid(node, span, root):
            continue
        # The reset hook wipes the DTCM of an STM32H7, and lays out that of an i.MX RT.
        is_simple = _CCM in node.strings("compatible") or (
            kind == "coupled" and "CONFIG_SOC_SERIES_STM32F7X" in config
        )
        is_known = is_simple or (kind == "coupled" and not chosen.isdisjoint(node.labels))
        yield Bank(
            region.name,
            kind,
            region.free or 0,
            span,
            tuple(node.labels),
            _doubt(kind, config, is_known=is_known or region.name in declared),
            _fault(node, kind, span, root, config),
            is_simple or kind == "internal",
        )


def _labels_in(values: Iterator[str]) -> set[str]:
    return set(re.findall(r"&(\w+)", " ".join(values)))


def _span_of(region: Region) -> range:
    return range(region.origin or 0, (region.origin or 0) + (region.size or 0))


def _kind(node: DevicetreeNode, name: str) -> BankKind | None:
    compatible, names = set(node.strings("compatible")), " ".join((name, node.name, *node.labels))
    attributes = node.cells("zephyr,memory-attr")
    if _SET_ASIDE.search(names):
        return None
    if attributes == [_AS_FLASH] or (_FLASH.search(names) and not attributes):
        return "flash"
    if _EXTERNAL.search(f"{node.path} {names}"):
        return "external" if all(value in _AS_RAM for value in attributes) else None
    # On the chip, attributes mark a bank that is meant for something, such as buffers for DMA.
    if "zephyr,memory-attr" in node.properties:
        return None
    if compatible & _COUPLED:
        return "coupled"
    return "internal" if "mmio-sram" in compatible and compatible <= _PLAIN else None


def _is_overlaid(bank: DevicetreeNode, span: range, root: DevicetreeNode) -> bool:
    """Whether a part of it is set aside by a node that the linker knows nothing of."""
    for node in root.walk():
        is_reserved = node.parent and node.parent.name == "reserved-memory"
        is_memory = is_reserved or "mmio-sram" in node.strings("compatible")
        if not (is_memory and node.enabled) or f"{bank.path}/".startswith(f"{node.path}/"):
            continue
        for address, size in node.regs():
            if span.start - size < node.translate(address) < span.stop:
                return True
    return False


def _doubt(kind: BankKind, config: Mapping[str, str], *, is_known: bool) -> str | None:
    if kind in ("external", "flash"):
        return "it is not ready at reset"
    if "CONFIG_TRUSTED_EXECUTION_NONSECURE" in config:
        return "the secure image may keep it for itself"
    return None if is_known else "nothing shows that it works from reset and is this image's alone"


def _fault(
    node: DevicetreeNode,
    kind: BankKind,
    span: range,
    root: DevicetreeNode,
    config: Mapping[str, str],
) -> str | None:
    has_mpu_region = "zephyr,memory-attr" in node.properties and "CONFIG_ARM_MPU" in config
    if "CONFIG_CPU_CORTEX_M" in config and not has_mpu_region:
        if "CONFIG_MPU_DISABLE_BACKGROUND_MAP" in config:
            return "the MPU has no region for it"
        if any(span.start in space for space in _DEVICE_SPACE):
            return (
                "it is device memory, where an unaligned access faults, until it has a "
                "zephyr,memory-attr and CONFIG_ARM_MPU is on"
            )
    if kind not in ("external", "flash"):
        return None
    starts = _MAPS_FLASH if kind == "flash" else _STARTS_RAM
    if not any(value == "y" and starts.fullmatch(name) for name, value in config.items()):
        example = "CONFIG_STM32_MEMMAP" if kind == "flash" else "CONFIG_MEMC"
        return f"no option that starts it is on, such as {example}"
    for other in root.walk():
        if "zephyr,deferred-init" in other.properties and (
            _EXTERNAL.search(other.path) or _FLASH.search(other.path)
        ):
            return f"{other.path} is not started at boot"
    return _flash_fault(root, config) if kind == "flash" else None


def _flash_fault(root: DevicetreeNode, config: Mapping[str, str]) -> str | None:
    if is_chain_loaded(config):
        return "a bootloader neither checks nor updates what lies there"
    main = _labels_in(iter([root.child("chosen").properties.get("zephyr,flash", "")]))
    for node in root.walk():
        has_partitions = any("fixed-partitions" in c.strings("compatible") for c in node.children)
        is_simulated = node.parent and "zephyr,sim-flash" in node.parent.strings("compatible")
        if has_partitions and node.enabled and not is_simulated and main.isdisjoint(node.labels):
            return f"the partitions of {node.path} may lie over it"
    return None


def is_chain_loaded(config: Mapping[str, str]) -> bool:
    return "CONFIG_BOOTLOADER_MCUBOOT" in config or bool(
        config_int(config, "CONFIG_FLASH_LOAD_OFFSET")
    )
