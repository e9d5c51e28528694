"""A build's flash partitions, from the devicetree or the nRF Connect SDK's partition manager."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...base import observed
from ...base.errors import InputError
from ...builds.image_files import ImageFiles
from ...builds.zephyr_folders import enclosing_builds
from ...readers.devicetree import DevicetreeNode
from ...readers.kconfig import config_int
from ...records.flash import Partition

_TABLES = {"fixed-partitions", "fixed-subpartitions", "nordic,owned-partitions"}
_MAPPED = {"soc-nv-flash", "nordic,mram"}
_WITHOUT_ERASE = re.compile(r"[rm]ram")
_LEAST_WINDOW = 1 << 20
_SLOT_LABEL = re.compile(r"slot(\d{1,3})(_n?s)?_partition")
_MANAGED_SLOT = re.compile(r"mcuboot_(primary|secondary)(?:_(\d{1,3}))?")


class Geometry(NamedTuple):
    """A memory's units in bytes; None where the devicetree does not give one."""

    write: int | None = None
    erase: int | None = None


class FlashLayout:
    """The partitions that a build knows. A partition comes before its subpartitions."""

    def __init__(self, root: DevicetreeNode, config: Mapping[str, str]) -> None:
        self.root, self.chosen = root, root.child("chosen")
        self.partitions: list[Partition] = []
        self.mapped: list[Partition] = []
        """Those at addresses that the CPU can run from."""
        self.managed: dict[str, Partition] = {}
        """All of the partition manager's, by name; empty if the devicetree's layout holds."""
        self.geometry = Geometry()
        """That of the flash that the image runs from."""
        self.nodes: dict[Partition, DevicetreeNode] = {}
        """The devicetree's partitions."""
        self.own_memory: tuple[str, int] | None = None
        """The name and the address of the flash that the image runs from."""
        self._memories: dict[str, DevicetreeNode] = {}
        self._geometries: dict[str, Geometry] = {}
        # By number and half (`_ns`, `_s` or none). Slot 2n is updated from slot 2n + 1.
        self._slots: dict[tuple[int, str], Partition] = {}
        flash_label = self.chosen.properties.get("zephyr,flash", "").lstrip("&")
        for node in root.walk():
            if flash_label in node.labels:
                self.geometry = _geometry_of(node)
                if not _is_partition(node) and (place := node.reg()):
                    self.own_memory = (node.labels[0], node.translate(place[0]))
            if _is_partition(node):
                self._add(node, flash_label)
        self.base = self.own_memory[1] if self.own_memory else 0
        self.cpu_base = config_int(config, "CONFIG_FLASH_BASE_ADDRESS") or self.base
        """Where the image sees that flash, which can be through an alias or a controller."""
        code = self.chosen.properties.get("zephyr,code-partition", "").lstrip("&")
        self.code_partition = next((p for p, n in self.nodes.items() if code in n.labels), None)

    def _add(self, node: DevicetreeNode, flash_label: str) -> None:
        place, device, parent = node.reg(), node.parent, None
        if not place:
            return
        address, size = place
        while device and (_is_partition(device) or _is_table(device)):
            if _is_partition(device) and (outer := device.reg()):
                parent = parent or _name_of(device)
                if "ranges" in device.properties:
                    address = device.to_parent(address)
                elif not _has_absolute_children(device, *outer):
                    address += outer[0]
            device = device.parent
        if not device or not device.enabled:
            return
        is_mapped = flash_label in device.labels or _MAPPED & {*device.strings("compatible")}
        if is_mapped and (base := device.reg()):
            is_absolute = base[1] <= base[0] <= address < base[0] + base[1]
            address += device.translate(base[0]) - base[0] * is_absolute
        memory = [*device.labels, device.name][0]
        partition = Partition(_name_of(node), memory, address, size, parent=parent)
        self.partitions.append(partition)
        self.nodes[partition], self._memories[memory] = node, device
        self._geometries[memory] = _geometry_of(device)
        if is_mapped:
            self.mapped.append(partition)
        for match in filter(None, map(_SLOT_LABEL.fullmatch, node.labels)):
            self._slots[int(match[1]), match[2] or ""] = partition

    def read_partition_manager(self, path: Path) -> None:
        """Replace the devicetree's layout by that of a `partitions.yml`."""
        found, spans = _read_managed(path)
        self.managed, self._slots, self.nodes, self.code_partition = found, {}, {}, None
        for name, partition in found.items():
            if match := _MANAGED_SLOT.fullmatch(name):
                self._slots[2 * int(match[2] or 0) + (match[1] == "secondary"), ""] = partition
        if "firmware_loader" in found:
            self._slots.setdefault((1, ""), found["firmware_loader"])
        slots = [*self._slots.values(), *(found[name] for name in ("s0", "s1") if name in found)]
        leaves = [partition for name, partition in found.items() if name not in spans]
        self.partitions = []
        for slot in slots:
            # A slot spans its header's pad and its image, and is shown in place of both.
            inner = [leaf for leaf in leaves if holds(slot, leaf.address, leaf.device)]
            leaves = [leaf for leaf in leaves if leaf not in inner]
            images = [leaf for leaf in inner if not leaf.name.endswith("_pad")]
            self.partitions.append(slot)
            if len(images) > 1:
                self.partitions += [
                    Partition(p.name, p.device, p.address, p.size, parent=slot.name) for p in images
                ]
        self.partitions += leaves
        self.mapped = [p for p in self.partitions if "external" not in p.device]
        self._geometries = {p.device: self.geometry for p in self.mapped}

    def at(self, address: int) -> list[Partition]:
        """The partitions that hold one of the CPU's addresses, the largest first."""
        return sorted((p for p in self.mapped if holds(p, address)), key=lambda p: -p.size)

    def slot_at(self, address: int) -> Partition | None:
        """The bootloader's slot that holds an address."""
        return next((p for p in self.at(address) if p in self._slots.values()), None)

    @property
    def first_slot(self) -> Partition | None:
        return self._slots.get((0, ""))

    def pair_of(self, slot: Partition) -> tuple[Partition, Partition | None]:
        """The primary and the secondary slot of the pair that `slot` is one of."""
        number, half = next(key for key, partition in self._slots.items() if partition == slot)
        primary = self._slots.get((number & ~1, half))
        return (primary, self._slots.get((number | 1, half))) if primary else (slot, None)

    def geometry_of(self, partition: Partition) -> Geometry:
        return self._geometries.get(partition.device, Geometry())

    def has_label(self, partition: Partition, pattern: str) -> bool:
        node = self.nodes.get(partition)
        return node is not None and any(re.fullmatch(pattern, label) for label in node.labels)

    def lists(self, node: DevicetreeNode) -> bool:
        """Whether a node is a partition or a table of them."""
        return _is_partition(node) or _is_table(node)

    def is_within(self, inner: Partition, outer: Partition) -> bool:
        """Whether one is declared as a subpartition of the other."""
        return any(node is self.nodes[inner] for node in self.nodes[outer].walk())

    @property
    def code_partition_names(self) -> tuple[str | None, ...]:
        """That of the partition that is chosen for the code, and of the one around it."""
        return (own.name, own.parent) if (own := self.code_partition) else ()

    def cpu_address(self, partition: Partition) -> int | None:
        """Where this image's CPU sees a partition; None if it is not memory-mapped."""
        if self.managed:
            return partition.address if partition in self.mapped else None
        if self.own_memory and partition.device == self.own_memory[0]:
            return partition.address - self.base + self.cpu_base
        memory = self._memories[partition.device]
        start, _ = self.bounds_of(partition)
        if start or (partition in self.mapped and not self.own_memory):
            return partition.address
        window = _window_of(memory)
        return None if window is None else window + partition.address

    def bounds_of(self, partition: Partition) -> tuple[int, int | None]:
        """The start of a partition's memory, as its address counts, and the size if it is known."""
        memory = self._memories[partition.device]
        address, size = memory.reg() or (0, 0)
        start = memory.translate(address) if partition in self.mapped else 0
        in_bits = [*memory.cells("size"), 0][0] // 8
        return start, size or [*memory.cells("size-in-bytes"), 0][0] or in_bits or None

    def sector_of(self, partition: Partition) -> int | None:
        """The size of the sectors that firmware erases it in; None if unknown, or if none does."""
        node, memory = self.nodes.get(partition), self._memories.get(partition.device)
        if not node or not memory or _WITHOUT_ERASE.search(memory.path):
            return None
        only_flashed = "read-only" in node.properties or "boot_partition" in node.labels
        return (
            None if only_flashed or self.is_region(partition) else self.geometry_of(partition).erase
        )

    def is_region(self, partition: Partition) -> bool:
        """Whether the linker fills it, as it does a chip's configuration words."""
        return "zephyr,memory-region" in self.nodes[partition].properties

    def into_sector(self, partition: Partition) -> int:
        """How far into an erase sector a partition starts."""
        sector = self.sector_of(partition)
        return (partition.address - self.bounds_of(partition)[0]) % sector if sector else 0


def _window_of(memory: DevicetreeNode) -> int | None:
    """Where an external flash is mapped: at its own address, or in its controller's window."""
    address, size = memory.reg() or (0, 0)
    if size and address >= _LEAST_WINDOW:
        return address
    controller = memory.parent
    if address or not controller:
        return None
    windows = (start for start, length in controller.regs()[1:] if length >= _LEAST_WINDOW)
    return next(map(controller.translate, windows), None)


def holds(partition: Partition, address: int, device: str | None = None) -> bool:
    inside = partition.address <= address < partition.address + partition.size
    return inside and device in (None, partition.device)


def _is_table(node: DevicetreeNode) -> bool:
    return bool(_TABLES & {*node.strings("compatible")}) or node.name.startswith("partitions")


def _is_partition(node: DevicetreeNode) -> bool:
    in_table = node.parent and _TABLES & {*node.parent.strings("compatible")}
    return bool(in_table) or "zephyr,mapped-partition" in node.strings("compatible")


def _has_absolute_children(node: DevicetreeNode, start: int, size: int) -> bool:
    """Without `ranges`, some trees give subpartitions as offsets and some as addresses."""
    places = [place for child in node.children if (place := child.reg())]
    return all(a >= start for a, _ in places) and any(a + length > size for a, length in places)


def _name_of(node: DevicetreeNode) -> str:
    return [*node.strings("label"), *node.labels, node.name][0]


def _geometry_of(node: DevicetreeNode) -> Geometry:
    write, erase = ([*node.cells(f"{unit}-block-size"), 0][0] for unit in ("write", "erase"))
    return Geometry(write or None, erase or None)


def _read_managed(path: Path) -> tuple[dict[str, Partition], set[str]]:
    """The partitions that are not in RAM, and the names of those that only span others."""
    from ...readers.yaml_nodes import read_yaml

    problem = "is not the partition manager's list of partitions"
    entries = read_yaml(path)
    if not isinstance(entries, dict):
        raise InputError(path, f"{problem}: it names none")
    found, spans = {}, set()
    for name, entry in entries.items():
        try:
            region = str(entry["region"])
            address, size = int(entry["address"], 0), int(entry["size"], 0)
        except (LookupError, TypeError, ValueError) as error:
            cause = f"{name} needs a region, and an address and a size that are numbers"
            raise InputError(path, f"{problem}: {cause}") from error
        if not re.search(r"(?<![rm])ram", region):
            found[name] = Partition(name, region, address, size)
        if "span" in entry:
            spans.add(name)
    return found, spans


def is_sdk_build(files: ImageFiles) -> bool:
    """Whether the nRF Connect SDK builds the image."""
    prefixes = ("CONFIG_NCS_", "CONFIG_PARTITION_MANAGER_ENABLED")
    return any(name.startswith(prefixes) for name in files.config)


def partition_manager_file(files: ImageFiles) -> Path | None:
    """The `partitions.yml` of an image's core, from its own build or one around it."""
    assert files.build_dir
    if is_sdk_build(files) and "CONFIG_PARTITION_MANAGER_ENABLED" not in files.config:
        return None  # Switching the manager off leaves its file behind.
    core = re.search(r"[/_]cpu([a-z]+)", files.board or "")
    names = [f"partitions_CPU{core[1].upper()}.yml"] if core else []
    if not core or core[1] != "net":
        names.append("partitions.yml")
    folders = enclosing_builds(files.build_dir)
    return next((d / name for name in names for d in folders if observed.is_file(d / name)), None)
