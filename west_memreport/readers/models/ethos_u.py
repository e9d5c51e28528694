"""What Vela compiles for an Ethos-U: command streams, and ExecuTorch's wrapping of one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .flatbuffer import Flatbuffer, FormatError

_CONFIGURATION = 1
_PRODUCTS = ("u55", "u65", "u85")
_FIRST_BLOCK, _LAST_BLOCK = b"vela_bin_stream", b"vela_end_stream"
_KNOWN_BLOCKS = {
    *(_FIRST_BLOCK, b"cmd_data", b"weight_data", b"scratch_data", b"scratch_size"),
    *(b"inputs", b"outputs", _LAST_BLOCK),
}
_INLINE, _BY_KEY = 0, 1
"""Byte 20 of a block's header. A key names data that is kept apart from the block."""

Span = tuple[int, int]
"""A position in the file, and a size."""


class Blob(NamedTuple):
    """The data of one of ExecuTorch's Ethos-U delegates. A size is None if its block is absent."""

    command_bytes: int | None
    weight_bytes: int | None
    scratch_bytes: int | None
    holds_scratch: bool
    """Older programs store the scratch memory itself, and must be in RAM."""
    outputs: int
    accelerator: str | None
    stored: frozenset[Span]
    """Its command stream and weights, as far as they are in the file."""
    absent: tuple[str, ...]
    """The blocks whose data is in another file."""
    unknown: tuple[str, ...]
    """The blocks whose meaning is not known, and which may ask for memory."""


def accelerator_of(buffer: Flatbuffer, position: int, size: int) -> str | None:
    """The NPU that a command stream is for, named as Vela and Zephyr name it. The stream starts
    with the value of the NPU's CONFIG register, and the driver refuses it on any other."""
    if size < 12 or buffer.read(position, 4) != b"COP1":
        return None
    action, register = buffer.integers("I", position + 4, 2)
    if action & 0xFF != _CONFIGURATION or register >> 28 >= len(_PRODUCTS):
        return None
    return f"ethos-{_PRODUCTS[register >> 28]}-{1 << (register & 0xF)}"


def read_blob(
    buffer: Flatbuffer, position: int, size: int, named: Mapping[str, Span]
) -> Blob | None:
    """None if the data is another backend's. A block is a name, a length and padded data. `named`
    is the data that the program holds by key."""
    if size < 16 or not buffer.read(position, 16).startswith(_FIRST_BLOCK):
        return None
    end = position + size
    blocks: dict[bytes, Span | None] = {}
    while _LAST_BLOCK not in blocks:
        length = buffer.integers("I", position + 16)[0] if position + 32 <= end else size
        if position + 32 + length > end:
            raise FormatError("is damaged: the data of its Ethos-U delegate is cut off")
        header = buffer.read(position, 32)
        span: Span | None = (position + 32, length)
        if header[20] != _INLINE:
            key = buffer.read(position + 32, length).decode("utf-8", "replace")
            span = named.get(key) if header[20] == _BY_KEY else None
        blocks[header[:16].partition(b"\0")[0]] = span
        position += 32 + length + -length % 16

    def word(name: bytes) -> int | None:
        start, length = blocks.get(name) or (0, 0)
        return buffer.integers("I", start)[0] if length >= 4 else None

    def length_of(name: bytes) -> int | None:
        span = blocks.get(name, (0, 0))
        return span[1] if span else None

    def spelt(names: Iterable[bytes]) -> tuple[str, ...]:
        return tuple(sorted(name.decode("utf-8", "replace") for name in names))

    holds_scratch = b"scratch_data" in blocks
    scratch = length_of(b"scratch_data") if holds_scratch else word(b"scratch_size")
    absent = spelt(name for name, span in blocks.items() if span is None)
    if b"cmd_data" not in blocks or (scratch is None and not absent):
        raise FormatError("is damaged: its Ethos-U delegate lacks a command stream or scratch size")
    commands = blocks[b"cmd_data"]
    return Blob(
        command_bytes=length_of(b"cmd_data"),
        weight_bytes=length_of(b"weight_data"),
        scratch_bytes=scratch,
        holds_scratch=holds_scratch,
        outputs=word(b"outputs") or 0,
        accelerator=commands and accelerator_of(buffer, *commands),
        stored=frozenset(filter(None, (commands, blocks.get(b"weight_data")))),
        absent=absent,
        unknown=spelt(blocks.keys() - _KNOWN_BLOCKS),
    )
