"""Faults of a devicetree's partition table, which Zephyr builds without a word."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from ...records.flash import Partition
from ...records.notice import Notice
from .layout import FlashLayout


def layout_faults(flash: FlashLayout) -> Iterator[Notice]:
    if flash.managed:  # The partition manager checks its own layout.
        return
    for one, other in combinations(flash.partitions, 2):
        shared = min(_end(one), _end(other)) - max(one.address, other.address)
        if one.device != other.device or shared <= 0 or flash.is_within(other, one):
            continue
        # A region of the linker is part of the image in the partition around it.
        if not any(flash.is_region(p) and p.size == shared for p in (one, other)):
            message = f"the partitions {one.name} and {other.name} overlap by {shared:,} B"
            yield Notice("partitions-overlap", message)
    for partition in flash.partitions:
        start, size = flash.bounds_of(partition)
        if size and (beyond := _end(partition) - start - size) > 0:
            message = f"the partition {partition.name} ends {beyond:,} B past {partition.device}"
            yield Notice("partition-past-end", message)
        if cuts := _cuts(partition, flash):
            yield Notice(
                "partition-cuts-sector",
                f"the partition {partition.name} {' and '.join(cuts)} inside an erase sector of "
                f"{flash.geometry_of(partition).erase:,} B, so it cannot be erased on its own",
            )


def _end(partition: Partition) -> int:
    return partition.address + partition.size


def _cuts(partition: Partition, flash: FlashLayout) -> list[str]:
    if not (sector := flash.sector_of(partition)):
        return []
    into = flash.into_sector(partition)
    edges = {"starts": into, "ends": (into + partition.size) % sector}
    return [edge for edge, offset in edges.items() if offset]
