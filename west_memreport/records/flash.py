"""The records that partitions and slots add to a report."""

from __future__ import annotations

from ..base.dataclasses import dataclass


@dataclass(frozen=True)
class Partition:
    """A fixed flash partition."""

    name: str
    device: str
    """The memory that it is part of."""
    address: int
    """As the CPU sees it; an offset on a device that is not memory-mapped."""
    size: int
    image: str | None = None
    """The image that is linked to start in it."""
    used: int | None = None
    """That image's bytes, with its header and TLVs if it is signed."""
    parent: str | None = None
    """For a subpartition, the partition that it lies in, which is listed too."""
    in_use: bool | None = None
    """Whether the firmware or another image uses it. Null if that is not known, or was not looked
    into because the image cannot grow into it."""
    used_by: str | None = None
    """What uses it: an option, a devicetree node, a source file or another image."""


@dataclass(frozen=True)
class Slot:
    """An image in its partition: `header + payload + tlvs + trailer + headroom = size`."""

    partition: str
    address: int
    size: int
    """The partition's size, or that of a smaller slot that an update passes through."""
    header: int
    payload: int
    tlvs: int
    """What signing appends: MCUboot's TLVs, and the validation record of Nordic's b0."""
    trailer: int
    """All that the image must leave free: MCUboot's trailer, and the sectors that a swap needs."""
    headroom: int
    """How much the image can grow; negative if it does not fit."""
    signed: bool = False
    mode: str | None = None
    """MCUboot's mode: `swap-move`, `swap-offset`, `swap-scratch`, `overwrite`, `direct-xip`,
    `ram-load` or `single-slot`."""
    secure: int = 0
    """The part of `payload` that is the partition of TF-M's secure image, signed with this one."""
    signed_size: int | None = None
    """The size of the signed update file; null if the image is not signed, or is compressed."""
    estimate: str | None = None
    """Why the headroom is only an estimate; null if it is exact."""
    sure_headroom: int | None = None
    """The headroom at worst, where something that is not known can make it less than `headroom`.
    If only this is negative, it is not known whether the image fits."""
