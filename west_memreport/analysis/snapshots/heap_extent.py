"""How far into a heap a run went, from the headers that the allocator left behind.

A block that is cut from the free end of a heap leaves a header after it, whose size reaches to the
heap's end. Freeing does not erase that header, and only a block that goes further covers it:

    | live | freed, with stale headers |H|         never handed out         |end
    <------------- extent ------------->

Memory that only looks like such a header makes the extent too large, and never too small.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from .memory import ByteOrder

CHUNK = 8


class Extent(NamedTuple):
    size: int
    """The bytes from the first block to the highest that was ever handed out."""
    alignment: int
    """The largest that a block can have asked for, of those whose header is left."""


def extent_of(
    content: bytes, address: int, first: int, field_size: int, order: ByteOrder, peak: int
) -> Extent | None:
    """`content` is all the chunks of the heap at `address`, and `first` that of its first block.
    None if the memory proves no extent."""
    fields = ("<" if order == "little" else ">") + ("HH4x" if field_size == 2 else "II")
    headers = list(struct.iter_unpack(fields, content))
    end = len(headers)
    free_ends = (chunk for chunk in range(first, end) if headers[chunk][1] == 2 * (end - chunk))
    if (highest := max(free_ends, default=None)) is None:
        return None
    # With large headers, the links of a free block lie on the next chunk, and cover its header.
    has_large_headers = 2 * field_size == CHUNK
    while has_large_headers and highest + 1 < end and _are_links(headers[highest + 1], end):
        highest += 1
    size = CHUNK * (highest - first)
    # A block that takes all of the free end leaves no header after it. Only the peak rules it out.
    if CHUNK * (end - highest - 1) <= peak:
        return None

    alignment = CHUNK
    for chunk in range(first, highest):
        left, chunks = headers[chunk][0], headers[chunk][1] // 2
        if 0 < left <= chunk and 0 < chunks <= end - chunk:
            # `k_aligned_alloc` puts a pointer first, which after a large header takes a chunk.
            for following in range(1, 2 + has_large_headers):
                start = address + CHUNK * (chunk + following)
                alignment = max(alignment, start & -start)
    return Extent(size, alignment)


def _are_links(fields: tuple[int, ...], end: int) -> bool:
    return all(0 < field < end for field in fields)
