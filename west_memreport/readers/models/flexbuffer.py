"""The little of FlexBuffers that custom operators' options need."""

from __future__ import annotations

from .flatbuffer import Flatbuffer, FormatError

_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}
_MAP = 9


def map_integer(data: bytes, key: str) -> int:
    """The whole number that the root map has under `key`."""
    buffer = Flatbuffer(data)

    def number(position: int, width: int) -> int:
        if width not in _CODES:
            raise FormatError("is damaged: a custom operator's options cannot be read")
        return buffer.integers(_CODES[width], position)[0]

    packed_type, root_width = buffer.read(len(data) - 2, 2)
    if packed_type >> 2 == _MAP:
        root, width = len(data) - 2 - root_width, 1 << (packed_type & 3)
        values = root - number(root, root_width)
        keys = values - 3 * width - number(values - 3 * width, width)
        key_width = number(values - 2 * width, width)
        for index in range(number(values - width, width)):
            slot = keys + index * key_width
            if data.startswith(key.encode() + b"\0", slot - number(slot, key_width)):
                return number(values + index * width, width)
    raise FormatError(f"is damaged: a custom operator lacks its option {key}")
