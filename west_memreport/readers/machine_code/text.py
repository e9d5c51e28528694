"""Machine code as an assembler's text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import capstone

from ..elf import EM_ARM, Elf
from .mapping import code_between

EM_RISCV = 243


class Text(NamedTuple):
    offset: int
    size: int
    mnemonic: str
    """`.word` or `.byte` for data, and `.inst` for an instruction that capstone does not know."""
    operands: str
    value: int = 0
    """Of a `.word`."""


def can_disassemble(elf: Elf) -> bool:
    return elf.machine in (EM_ARM, EM_RISCV) and elf.byte_order == "<"


def disassemble(
    elf: Elf, content: bytes, address: int, data: Sequence[tuple[int, int]]
) -> list[Text]:
    """The lines cover `content`, in order."""
    lines = [line for start, end in data for line in _data(content, address, start, end)]
    for start, end in code_between(data, len(content)):
        lines += _code(elf, content[:end], address, start)
    return sorted(lines)


def _data(content: bytes, address: int, at: int, end: int) -> Iterator[Text]:
    while at < end:
        size = min(end - at, 4 - (address + at) % 4)
        part = content[at : at + size]
        if size == 4:
            value = int.from_bytes(part, "little")
            yield Text(at, size, ".word", f"{value:#010x}", value)
        else:
            yield Text(at, size, ".byte", ", ".join(f"{byte:#04x}" for byte in part))
        at += size


def _code(elf: Elf, content: bytes, address: int, at: int) -> Iterator[Text]:
    if elf.machine == EM_ARM:
        mode = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
        decoder = capstone.Cs(capstone.CS_ARCH_ARM, mode)
    else:
        width = capstone.CS_MODE_RISCV64 if elf.is_64_bit else capstone.CS_MODE_RISCV32
        decoder = capstone.Cs(capstone.CS_ARCH_RISCV, width | capstone.CS_MODE_RISCVC)
    while at < len(content):
        for _, size, mnemonic, operands in decoder.disasm_lite(content[at:], address + at):
            yield Text(at, size, mnemonic, operands)
            at += size
        if half := int.from_bytes(content[at : at + 2], "little") or at < len(content):
            is_wide = half >= 0xE800 if elf.machine == EM_ARM else half & 3 == 3
            part = content[at : at + (4 if is_wide else 2)]
            yield Text(at, len(part), ".inst", part.hex(" "))
            at += len(part)
