"""Flash partitions, and each image in its slot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...base.dataclasses import replace
from ...base.errors import InputError
from ...builds.image_files import ImageFiles
from ...readers.devicetree import read_devicetree
from ...records.flash import Partition, Slot
from ...records.notice import Notice
from ...records.report import Image
from .layout import FlashLayout, holds, partition_manager_file

_MEGABYTE = 1 << 20


def attach_partitions(image: Image, files: ImageFiles) -> tuple[Image, list[Notice]]:
    """The image with its build's partitions, the limits that they set, and its own slot if it is
    linked for one."""
    zephyr = files.parent or files
    root = read_devicetree(zephyr.zephyr_file("zephyr.dts"))
    if not root or not zephyr.build_dir:
        return _without_devicetree(image, files)
    flash = FlashLayout(root, zephyr.config)
    if path := partition_manager_file(zephyr):
        try:
            flash.read_partition_manager(path)
        except InputError as error:
            # The devicetree's partitions are not those that the image was linked for.
            place = f" at line {error.line}" if error.line else ""
            return _without_layout(image, f"{path.name}{place} {error.cause}")
    elif "CONFIG_PARTITION_MANAGER_ENABLED" in zephyr.config:
        return _without_layout(image, "the partition manager's partitions.yml is missing")
    partitions = sorted(
        flash.partitions, key=lambda p: (p not in flash.mapped, p.device, p.address, -p.size)
    )
    if slot := _slot(image, files, flash):
        partitions = [_filled(partition, slot, image.name) for partition in partitions]
    image = replace(image, partitions=tuple(partitions), slot=slot, doubts=_doubts(slot))
    if files.parent or not partitions:  # TF-M's own images are laid out by TF-M.
        return image, [*_notices(image)]
    from .faults import layout_faults
    from .limits import with_limits

    image = with_limits(image, files, flash)
    return image, [*_notices(image), *layout_faults(flash)]


def _without_layout(image: Image, cause: str) -> tuple[Image, list[Notice]]:
    doubt = f"{cause}, so the partitions are not known; build again, or copy that file too"
    return replace(image, doubts=(doubt,)), [Notice("bad-partitions", doubt)]


def _without_devicetree(image: Image, files: ImageFiles) -> tuple[Image, list[Notice]]:
    """Only some files were kept. That matters if the linker did not know the image's limit."""
    config, flash = files.config, image.region("FLASH")
    if files.parent or not flash or not flash.size or flash.origin is None:
        return image, []
    if config:
        confined = "CONFIG_USE_DT_CODE_PARTITION" in config
        matters = "CONFIG_BOOTLOADER_MCUBOOT" in config or (
            "CONFIG_FLASH_MAP" in config and not confined
        )
    else:  # An image at the start of its flash has the whole of it, unless it is MCUboot.
        symbols = {item.symbol for item in image.items} if flash.origin % _MEGABYTE == 0 else set()
        matters = "default_flash_map" in symbols and "boot_go" not in symbols
    if matters:
        return _without_layout(image, "the build's zephyr/zephyr.dts is missing or damaged")
    return image, []


def _doubts(slot: Slot | None) -> tuple[str, ...]:
    if not slot or slot.sure_headroom is None or not slot.sure_headroom < 0 <= slot.headroom:
        return ()
    amount = f"up to {-slot.sure_headroom:,} B too large for {slot.partition}"
    return (f"the image may be {amount}: {slot.estimate}",)


def _filled(partition: Partition, slot: Slot, image: str) -> Partition:
    if (partition.name, partition.address) == (slot.partition, slot.address):
        return replace(partition, image=image, used=slot.header + slot.payload + slot.tlvs)
    # Behind TF-M, the image has a subpartition of its own.
    starts = (slot.address + slot.secure, slot.address + slot.secure + slot.header)
    if slot.secure and partition.parent == slot.partition and partition.address in starts:
        end = slot.address + slot.header + slot.payload
        return replace(partition, image=image, used=end - partition.address)
    return partition


def _notices(image: Image) -> Iterator[Notice]:
    for region in image.regions:
        if region.overflowed_by and image.status == "ok":
            message = f"{region.name} runs {region.overflowed_by:,} B into {image.limit_of(region)}"
            yield Notice("partition-overflow", f"the image does not fit: {message}")
    if image.fits is None:
        yield from (Notice("may-not-fit", doubt) for doubt in image.doubts)
    if not (slot := image.slot):
        return
    if slot.headroom < 0 and image.status != "overflow":
        state = "with its header, TLVs and trailer " if slot.signed else ""
        message = f"{state}the image is {-slot.headroom:,} B too large for {slot.partition}"
        doubt = f" (an estimate: {slot.estimate})" if slot.estimate else ""
        yield Notice("slot-overflow", message + doubt)
    elif slot.estimate and not _doubts(slot):
        yield Notice("estimated-headroom", f"the headroom is an estimate: {slot.estimate}")


def _slot(image: Image, files: ImageFiles, flash: FlashLayout) -> Slot | None:
    signed = "CONFIG_BOOTLOADER_MCUBOOT" in files.config
    ends = {
        item.region: item.address + item.size
        for item in image.items
        if item.section and item.kind not in ("bss", "reserved")
    }
    # An image that MCUboot loads into RAM has nothing in FLASH.
    name = "FLASH" if "FLASH" in ends or not signed else next(iter(ends), "")
    region = image.region(name)
    if not region or region.origin is None or name not in ends:
        return None
    origin, end = region.origin, ends[name]
    around = flash.at(origin) if name == "FLASH" else []
    if around and _is_started_by_b0(files, flash, around[0]):
        from .signed_slots import b0_slot

        start = around[0].address
        return b0_slot(files, flash, around[0], origin - start, end - start)
    if not signed:
        # An image that is linked for the whole flash ignores the partitions.
        last = origin + (region.size or 1) - 1
        own = next((p for p in reversed(around) if holds(p, last)), None)
        return _plain_slot(own, end, files, flash) if own else None
    if around and (slot := flash.slot_at(origin)):
        start = slot.address
    else:  # Linked for another address: RAM, or on ESP32 an offset behind regions for the header.
        slot, start = flash.first_slot, origin
        before = {
            r.origin + r.size: r.origin for r in image.regions if r.size and r.origin is not None
        }
        while name == "FLASH" and start in before:
            start = before[start]
    if not slot:
        return None
    from .signed_slots import mcuboot_slot

    return mcuboot_slot(files, flash, slot, origin - start, end - start)


def _is_started_by_b0(files: ImageFiles, flash: FlashLayout, partition: Partition) -> bool:
    if not flash.managed or files.parent or "CONFIG_IS_SECURE_BOOTLOADER" in files.config:
        return False
    return partition.name in ("s0", "s1") or "b0n" in flash.managed


def _plain_slot(partition: Partition, end: int, files: ImageFiles, flash: FlashLayout) -> Slot:
    payload = end - partition.address
    place = (partition.name, partition.address, partition.size)
    slot = Slot(*place, 0, payload, 0, 0, partition.size - payload)
    if "CONFIG_TFM_BL2" in (files.parent or files).config and files.role != "bootloader":
        from .signed_slots import signed_by_tfm

        return signed_by_tfm(slot, flash.geometry)
    return slot


def share_partitions(images: Sequence[Image]) -> tuple[Image, ...]:
    """The images of one build, each seeing the others in their partitions."""
    if len(images) < 2:
        return tuple(images)
    taken = {(p.name, p.address): p for image in images for p in image.partitions if p.image}

    def occupied(partition: Partition) -> Partition:
        other = taken.get((partition.name, partition.address), partition)
        return (
            partition if partition.image else replace(partition, image=other.image, used=other.used)
        )

    return tuple(replace(i, partitions=tuple(map(occupied, i.partitions))) for i in images)
