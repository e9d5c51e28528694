"""Reading FlatBuffers tables with every offset checked.

The `flatbuffers` package trusts its input, and firmware is full of bytes that only look like a
model. Checking each offset also tells where a flatbuffer ends, which it does not record itself.
"""

from __future__ import annotations

import struct


class FormatError(Exception):
    """The bytes are not a usable model. The message continues a sentence about the file."""


def check_index(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise FormatError(f"is damaged: it refers to {what} {index}, but has {count}")
    return index


class Flatbuffer:
    """The bytes of a flatbuffer, and perhaps more after it."""

    def __init__(self, data: bytes | memoryview) -> None:
        self.data = data
        self.end = 0
        """The end of the last object that was read."""
        # Objects can be shared, so a small file could describe a graph without end.
        self._allowance = 16 * len(data) + 4096

    def claim(self, position: int, size: int) -> None:
        """Check that an object lies within the buffer."""
        if position < 0:
            raise FormatError("is damaged: an offset points before its start")
        if position + size > len(self.data):
            raise FormatError(
                f"is cut off or damaged: it has {len(self.data):,} bytes, "
                f"but refers to byte {position + size:,}"
            )
        self.end = max(self.end, position + size)

    def spend(self, size: int) -> None:
        """Count work that is done for this many bytes."""
        self._allowance -= size
        if self._allowance < 0:
            raise FormatError("is damaged: it refers to far more objects than it can hold")

    def read(self, position: int, size: int) -> bytes:
        self.claim(position, size)
        self.spend(size)
        return bytes(self.data[position : position + size])

    def integers(self, code: str, position: int, count: int = 1) -> tuple[int, ...]:
        """`count` little-endian integers of a `struct` type code."""
        return struct.unpack(f"<{count}{code}", self.read(position, count * struct.calcsize(code)))

    def follow(self, position: int) -> int:
        return position + self.integers("I", position)[0]

    def root(self) -> FlatTable:
        return FlatTable(self, self.follow(0))


class FlatTable:
    """A table, whose fields are numbered as in the schema."""

    def __init__(self, buffer: Flatbuffer, position: int) -> None:
        self._buffer, self._position = buffer, position
        vtable = position - buffer.integers("i", position)[0]
        vtable_size, size = buffer.integers("H", vtable, 2)
        if vtable_size < 4 or vtable_size % 2 or size < 4:
            raise FormatError("is damaged: a table has an impossible size")
        buffer.claim(position, size)
        self._offsets = buffer.integers("H", vtable + 4, vtable_size // 2 - 2)

    def _field(self, number: int) -> int | None:
        offset = self._offsets[number] if number < len(self._offsets) else 0
        return self._position + offset if offset else None

    def integer(self, number: int, code: str, default: int = 0) -> int:
        position = self._field(number)
        return default if position is None else self._buffer.integers(code, position)[0]

    def table(self, number: int) -> FlatTable | None:
        position = self._field(number)
        return None if position is None else FlatTable(self._buffer, self._buffer.follow(position))

    def vector(self, number: int, element_size: int) -> tuple[int, int]:
        """Where a vector's elements start, and how many there are."""
        position = self._field(number)
        if position is None:
            return 0, 0
        start = self._buffer.follow(position)
        (count,) = self._buffer.integers("I", start)
        self._buffer.claim(start + 4, count * element_size)
        return start + 4, count

    def int32s(self, number: int) -> tuple[int, ...]:
        return self._buffer.integers("i", *self.vector(number, 4))

    def tables(self, number: int) -> list[FlatTable]:
        start, count = self.vector(number, 4)
        return [FlatTable(self._buffer, self._buffer.follow(start + 4 * i)) for i in range(count)]

    def string(self, number: int) -> str:
        start, count = self.vector(number, 1)
        if not start:
            return ""
        return self._buffer.read(start, count + 1)[:-1].decode("utf-8", "replace")
