"""Copies of a target's memory: Zephyr's core dumps, ELF cores and raw images."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..base.errors import InputError
from ..base.files import read_bytes
from .elf import MAGIC, Elf
from .log import clean_lines

STACK_CHECK_FAILED = 2
REASONS = {
    0: "a CPU exception",
    1: "a spurious interrupt",
    STACK_CHECK_FAILED: "a failed stack check",
    3: "a kernel oops",
    4: "a kernel panic",
}
"""Zephyr's `k_fatal_error_reason`. The architectures number their own from 16."""

_HEADER = struct.Struct("<2sHHBBI")
_BLOCK = struct.Struct("<cHH")
_NEWEST_VERSION, _ET_CORE, _PT_LOAD, _LINE_BYTES = 2, 4, 1, 32
_RECORD = re.compile(r"#CD:(BEGIN#|END#|ERROR|[0-9a-fA-F]*)")
_LOST = "has a core dump with lines lost or repeated, so its bytes would be at wrong addresses"


class Part(NamedTuple):
    address: int
    content: bytes


class Dump(NamedTuple):
    parts: Sequence[Part]
    reason: int | None = None
    """Why Zephyr stopped, if it made the dump."""
    is_cut_off: bool = False


def read_core(path: Path) -> list[Dump]:
    """A console's log can have several."""
    data = read_bytes(path)
    if not data:
        raise InputError(path, "is empty")
    if data.startswith(MAGIC):
        return [_elf_core(Elf(data, path))]
    if data.startswith(b"ZE") and data[3:4] == b"\0":
        return [_zephyr_dump(data, path)]
    if not (dumps := list(_logged_dumps(clean_lines([data]), path))):
        raise InputError(
            path,
            "is no ELF core and no Zephyr core dump, and has no #CD:BEGIN# line; "
            "give a raw image as --ram ADDRESS=FILE",
        )
    return dumps


def read_images(images: Iterable[tuple[int, Path]]) -> Dump:
    parts = sorted((Part(address, read_bytes(path)), path) for address, path in images)
    for part, path in parts:
        if not part.content:
            raise InputError(path, "is empty")
    for (low, low_path), (high, path) in pairwise(parts):
        if low.address + len(low.content) > high.address:
            raise InputError(path, f"at {high.address:#x} overlaps {low_path}")
    return Dump([part for part, _ in parts])


def _elf_core(elf: Elf) -> Dump:
    if next(elf.table("H", 16, 1, "header"))[0] != _ET_CORE:
        raise InputError(elf.path, "is an ELF, but no core; the firmware's ELF goes before --core")
    loads = [segment for segment in elf.segments if segment.type == _PT_LOAD]
    # A dump of physical memory leaves the virtual addresses at 0.
    parts = [
        Part(load.address or load.load_address, elf.data[load.offset :][: load.file_size])
        for load in loads
    ]
    is_cut_off = any(load.offset + load.file_size > len(elf.data) for load in loads)
    return Dump(parts, is_cut_off=is_cut_off)


def _logged_dumps(lines: Iterable[str], path: Path) -> Iterator[Dump]:
    records: list[str] | None = None
    for line in lines:
        for record in _RECORD.findall(line):
            if record == "ERROR":
                raise InputError(path, "has a core dump that Zephyr says it could not write")
            if record in ("BEGIN#", "END#"):
                if records:
                    yield _logged_dump(records, path, has_end=record == "END#")
                records = [] if record == "BEGIN#" else None
            elif records is not None:
                records.append(record)
    if records:
        yield _logged_dump(records, path, has_end=False)


def _logged_dump(records: Sequence[str], path: Path, *, has_end: bool) -> Dump:
    """The lines have no addresses, so only the lengths can show that one is missing."""
    records = records if has_end else records[:-1]  # The last may be half a line.
    if any(len(record) % 2 or len(record) > 2 * _LINE_BYTES for record in records):
        raise InputError(path, "has a core dump with a damaged line")
    dump = _zephyr_dump(bytes.fromhex("".join(records)), path, is_logged=True)
    if dump.is_cut_off and has_end:
        raise InputError(path, _LOST)
    if dump.is_cut_off and dump.parts:
        # Only a block's last line is short, and that of the last block was not reached.
        whole_lines = len(dump.parts[-1].content) / _LINE_BYTES
        last = records[len(records) - int(whole_lines) :]
        if not whole_lines.is_integer() or any(len(line) != 2 * _LINE_BYTES for line in last):
            raise InputError(path, _LOST)
    return dump._replace(is_cut_off=not has_end)


def _zephyr_dump(data: bytes, path: Path, *, is_logged: bool = False) -> Dump:
    if len(data) < _HEADER.size or not data.startswith(b"ZE"):
        raise InputError(path, "has a core dump whose header is cut off or damaged")
    _, version, _, pointer_bits, _, reason = _HEADER.unpack_from(data)
    if version > _NEWEST_VERSION or pointer_bits not in (5, 6):
        raise InputError(path, f"has a core dump of version {version}, which is not known here")
    memory = struct.Struct("<cHII" if pointer_bits == 5 else "<cHQQ")
    parts, position = list[Part](), _HEADER.size
    while position < len(data):
        kind = data[position : position + 1]
        if kind not in (b"A", b"T", b"M"):
            if not is_logged and not data[position:].strip(kind) and kind in b"\0\xff":
                break  # The rest of the flash partition that held it.
            cause = f"has a core dump that is damaged at byte {position:,}"
            raise InputError(path, _LOST if is_logged else cause)
        header = memory if kind == b"M" else _BLOCK
        if position + header.size > len(data):
            return Dump(parts, reason, is_cut_off=True)
        _, _, *numbers = header.unpack_from(data, position)
        size = numbers[1] - numbers[0] if kind == b"M" else numbers[0]
        if size < 0:
            raise InputError(path, f"has a core dump that is damaged at byte {position:,}")
        position += header.size
        if kind == b"M":
            parts.append(Part(numbers[0], data[position : position + size]))
        position += size
    return Dump(parts, reason, is_cut_off=position > len(data))
