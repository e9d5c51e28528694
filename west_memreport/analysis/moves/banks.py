"""The memories of the devicetree that have room, and that nothing else has a claim on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...readers.devicetree import DevicetreeNode
from ...records.report import Image

BankKind = Literal["coupled", "internal", "external", "flash"]

_COUPLED = {"st,stm32-ccm", "arm,dtcm", "nxp,imx-dtcm"}
_PLAIN = {"zephyr,memory-region", "mmio-sram"}
_EXTERNAL = re.compile(r"sdram|psram|spiram|hyperram|ext_?(s?ram|mem)|fmc|semc|memc", re.I)
_FLASH = re.compile(r"flash|[qox]spi|\bnor\b", re.I)
_SET_ASIDE = re.compile(
    r"itcm|backup|bkp|retain|retention|nocache|shared|shm|ipc|mailbox|usb|eth|can|dma|rtc|secure"
    r"|boot|otp|uicr|cpu[0-9a-z]",
    re.I,
)
_OWN_CHOICES = ("zephyr,ccm", "zephyr,dtcm")
_LEAST_ROOM = 256


class Bank(NamedTuple):
    name: str
    kind: BankKind
    free: int


def idle_banks(image: Image, root: DevicetreeNode | None) -> list[Bank]:
    """Tightly coupled memory comes first, because it is sure to work from reset."""
    banks = _banks(image, root) if root else ()
    return sorted(banks, key=lambda bank: (bank.kind != "coupled", -bank.free))


def _banks(image: Image, root: DevicetreeNode) -> Iterator[Bank]:
    references = " ".join(
        value
        for node in root.walk()
        for name, value in node.properties.items()
        if name not in _OWN_CHOICES
    )
    referred = set(re.findall(r"&(\w+)", references))
    for node in root.walk():
        region = image.region("".join(node.strings("zephyr,memory-region")))
        if not (region and node.enabled) or region.shares_with or node.children:
            continue
        # Another node, such as a radio's or another core's, may use it without the linker knowing.
        is_claimed = "phandle" in node.properties or not referred.isdisjoint(node.labels)
        if is_claimed or ("zephyr,memory-attr" in node.properties and not _is_external(node)):
            continue
        if (region.free or 0) >= _LEAST_ROOM and (kind := _kind(node, region.name)):
            yield Bank(region.name, kind, region.free or 0)


def _is_external(node: DevicetreeNode) -> bool:
    return bool(_EXTERNAL.search(" ".join((node.path, *node.labels))))


def _kind(node: DevicetreeNode, name: str) -> BankKind | None:
    compatible, names = set(node.strings("compatible")), " ".join((name, node.name, *node.labels))
    if _SET_ASIDE.search(names):
        return None
    if compatible & _COUPLED:
        return "coupled"
    if _FLASH.search(names):
        return "flash"
    if _is_external(node) or _EXTERNAL.search(name):
        return "external"
    return "internal" if "mmio-sram" in compatible and compatible <= _PLAIN else None
