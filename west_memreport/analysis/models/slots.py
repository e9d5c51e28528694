"""Slots: symbols and sections that have room for a larger model than the one that they hold."""

from __future__ import annotations

from typing import NamedTuple

from ...readers.elf import Elf
from ...records.models import Model
from ...records.report import Image
from .symbols import short_name

_LEAST_SPARE = 256
"""Less than this is a header or alignment."""


class ModelSlot(NamedTuple):
    name: str
    size: int
    room: int
    """From the model's start to the end of the slot, or to the next model in it."""


def slot_of(model: Model, image: Image) -> ModelSlot | None:
    if model.address is None or not model.file_bytes or model.format == "microtvm":
        return None
    address = model.address
    items = [item for item in image.items if item.run_address is None and item.size]
    holder = next((item for item in items if 0 <= address - item.address < item.size), None)
    if holder is None or not (holder.symbol or holder.object):
        return None
    places = [(short_name(holder), holder.address, holder.size)] if holder.symbol else []
    beside = (item for item in items if item.section == holder.section and item is not holder)
    if all(item.kind == "padding" for item in beside):
        sections = (s for s in image.sections if s.name == holder.section)
        places += [(section.name, section.address, section.size) for section in sections]
    elif not holder.symbol:
        places.append((holder.name, holder.address, holder.size))
    for name, start, size in sorted(places, key=lambda place: -place[2])[:1]:
        held = {
            other.address: other.file_bytes or 0
            for other in image.models
            if other.address is not None and 0 <= other.address - start < size
        }
        if size - sum(held.values()) >= _LEAST_SPARE:
            end = min((other for other in held if other > address), default=start + size)
            return ModelSlot(name, size, end - address)
    return None


def in_blank_slots(image: Image, elf: Elf) -> frozenset[str]:
    """The models that are followed, to the end of their room, by nothing but zeros or erased
    flash. Anything else there may be data that has to stay."""
    names = set()
    for model in image.models:
        slot, address = slot_of(model, image), model.address or 0
        if not slot:
            continue
        for section in elf.sections:
            start = address - section.address
            if section.allocated and section.has_content and 0 <= start < section.size:
                rest = elf.content(section)[start + (model.file_bytes or 0) : start + slot.room]
                if not rest.strip(b"\0\xff"):
                    names.add(model.name)
    return frozenset(names)
