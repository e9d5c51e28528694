"""How far an image may grow before it reaches a partition that something else uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...base.dataclasses import replace
from ...builds.image_files import ImageFiles
from ...records.flash import Partition
from ...records.report import Image, Region
from .layout import FlashLayout
from .neighbours import neighbours
from .uses import PartitionUse, declared_uses

_MAIN_REGIONS = ("FLASH", "ROM")
_FOR_DATA = r"\w*(storage|settings|nvs|zms|fcb|fs|coredump)_partition"
_NOT_STORED = ("bss", "reserved", "padding")


class _Claim(NamedTuple):
    use: PartitionUse
    start: int
    """As the CPU sees it."""
    sector: int
    """Where its first erase sector starts, which is erased with it."""


class _StoredRegion(NamedTuple):
    """A region that is stored in flash."""

    region: Region
    start: int
    """Where its origin is stored, as the CPU sees it."""
    size: int

    def meets(self, start: int | None, size: int) -> bool:
        return start is not None and start < self.start + self.size and self.start < start + size


def with_limits(image: Image, files: ImageFiles, flash: FlashLayout) -> Image:
    """The image with each region's limit, each partition's use, and what is in doubt."""
    spans = list(_spans(image, files, flash))
    claims = _claims(flash, list(declared_uses(flash, files.config)))
    examined: list[Partition] = []
    if spans and not flash.managed:
        examined = _open(flash, spans, claims)
        claims += _claims_in_sources(files, flash, examined, image)
        for other in neighbours(files, flash):
            claims += _claims(other.flash, list(other.uses()))
            wanted = _open(other.flash, spans, claims)
            claims += _claims_in_sources(other.files, other.flash, wanted, None)

    regions, doubts = {region.name: region for region in image.regions}, list(image.doubts)
    for span in spans:
        regions[span.region.name], doubt = _limited(image, span, flash, claims)
        doubts += filter(None, [doubt])

    def marked(partition: Partition) -> Partition:
        plain = replace(partition, image=None, used=None)
        place = (flash.cpu_address(plain), plain.size)
        uses = [c.use for c in claims if (c.start, c.use.partition.size) == place]
        if sure := next((use for use in uses if use.sure), None):
            return replace(partition, in_use=True, used_by=sure.by)
        return replace(partition, in_use=False if plain in examined and not uses else None)

    return replace(
        image,
        regions=tuple(regions[region.name] for region in image.regions),
        partitions=tuple(map(marked, image.partitions)),
        doubts=tuple(doubts),
    )


def _spans(image: Image, files: ImageFiles, flash: FlashLayout) -> Iterator[_StoredRegion]:
    stored = {item.region for item in image.items if item.kind not in _NOT_STORED}
    for region in image.regions:
        if region.origin is None or not region.size or region.name not in stored:
            continue
        if region.name in _MAIN_REGIONS:
            yield _StoredRegion(region, _stored_at(region.origin, image, files, flash), region.size)
        elif "CONFIG_XIP" in files.config:  # Else RAM can have the addresses of an unmapped flash.
            yield _StoredRegion(region, region.origin, region.size)


def _stored_at(origin: int, image: Image, files: ImageFiles, flash: FlashLayout) -> int:
    """An ESP32 image is linked at offsets from its own start, wherever it is flashed."""
    if "CONFIG_ESP_SIMPLE_BOOT" in files.config:
        boot = (p.address for p in flash.nodes if flash.has_label(p, "boot_partition"))
        return origin + next(boot, 0)
    if (slot := image.slot) and slot.signed and flash.base == flash.cpu_base:
        ends = [
            item.address + item.size
            for item in image.items
            if item.region == "FLASH" and item.section and item.kind not in ("bss", "reserved")
        ]
        return slot.address + slot.header + slot.payload - ends[-1] + origin if ends else origin
    return origin


def _claims(flash: FlashLayout, uses: Sequence[PartitionUse]) -> list[_Claim]:
    claims = []
    for use in uses:
        if (start := flash.cpu_address(use.partition)) is not None:
            claims.append(_Claim(use, start, start - flash.into_sector(use.partition)))
    return claims


def _open(
    flash: FlashLayout, spans: Sequence[_StoredRegion], claims: Sequence[_Claim]
) -> list[Partition]:
    """The partitions that the image can grow into, and that nothing is known to use."""
    taken = {(claim.start, claim.use.partition.size) for claim in claims if claim.use.sure}
    return [
        partition
        for partition in flash.partitions
        if (start := flash.cpu_address(partition), partition.size) not in taken
        and any(
            span.meets(start, partition.size) and not _is_home(partition, start, span, flash)
            for span in spans
        )
    ]


def _claims_in_sources(
    files: ImageFiles, flash: FlashLayout, wanted: Sequence[Partition], image: Image | None
) -> list[_Claim]:
    if not wanted:
        return []
    from .source_uses import source_uses

    return _claims(flash, list(source_uses(files, flash, wanted, image)))


def _is_home(
    partition: Partition, start: int | None, span: _StoredRegion, flash: FlashLayout
) -> bool:
    """Whether the region starts in the partition and is meant to, or in the slot that it is the
    secure or the non-secure half of."""
    if partition.parent not in (None, partition.name) and flash.has_label(
        partition, r"slot\d+_n?s_partition"
    ):
        slot = next((p for p in flash.partitions if p.name == partition.parent), None)
        if slot and _is_home(slot, flash.cpu_address(slot), span, flash):
            return True
    if start is None or not start <= span.start < start + partition.size:
        return False
    if flash.managed or partition.name in flash.code_partition_names:
        return True
    if start == span.start:
        return not flash.has_label(partition, _FOR_DATA)
    return flash.has_label(partition, r"(boot|slot\d+\w*)_partition")


def _is_in_the_way(claim: _Claim, span: _StoredRegion, image: Image, flash: FlashLayout) -> bool:
    use, region = claim.use, span.region
    size = use.partition.size
    if not span.meets(claim.sector, size + claim.start - claim.sector):
        return False
    if region.name not in _MAIN_REGIONS and (claim.start, size) == (span.start, span.size):
        return False  # A region that is declared for the partition, to give it its content.
    if _is_home(use.partition, claim.start, span, flash) and not use.exclusive:
        return False
    # The linker script can leave a hole for the partition, and go on behind it.
    start = (region.origin or 0) + claim.start - span.start
    if (region.origin or 0) + (region.used or 0) < start + size:
        return True
    return any(
        item.address < start + size and start < item.address + item.size
        for item in image.items
        if item.region == region.name and item.kind not in _NOT_STORED
    )


def _limited(
    image: Image, span: _StoredRegion, flash: FlashLayout, claims: Sequence[_Claim]
) -> tuple[Region, str | None]:
    """The region with its limit, and the doubt if the image reaches what may be in use."""

    def room(claim: _Claim) -> int:
        # Signing appends to the image. Behind its slot, the slot's headroom counts that.
        slot, appended = image.slot, 0
        if slot and region.name == "FLASH" and claim.start < slot.address + slot.size:
            appended = slot.tlvs
        return max(0, claim.sector - span.start - appended)

    region = span.region
    ahead = [claim for claim in claims if _is_in_the_way(claim, span, image, flash)]
    reach = _reach(image, region)
    if first := min((claim for claim in ahead if claim.use.sure), key=room, default=None):
        limit = room(first)
        free = limit - (reach if reach > limit else region.used or 0)
        region = replace(
            region,
            limit=limit,
            limited_by=first.use.partition.name,
            free=free,
            overflowed_by=max(0, -free),
        )
    unsure = min((claim for claim in ahead if not claim.use.sure), key=room, default=None)
    if not unsure or (first and room(first) <= room(unsure)):
        return region, None
    region = replace(region, sure_limit=room(unsure))
    if reach <= room(unsure):
        return region, None
    return region, (
        f"{region.name} runs {reach - room(unsure):,} B into the partition "
        f"{unsure.use.partition.name}, which may be in use: {unsure.use.by}"
    )


def _reach(image: Image, region: Region) -> int:
    """`used`, or more where a load image lies in the region that the linker does not count."""
    origin, size = region.origin or 0, region.size or 0
    ends = (
        section.load_address + section.size - origin
        for section in image.sections
        if section.load_address not in (None, section.address)
        and section.load_address is not None
        and not section.load_region
        and 0 <= section.load_address - origin < size
    )
    return max((region.used or 0, *ends))
