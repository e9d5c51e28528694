"""A function's instructions, with names for addresses, so that two builds can be compared."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from ...readers.elf import EM_ARM, SHF_MERGE, STT_FUNC, STT_SECTION
from ...readers.machine_code.text import Text, can_disassemble, disassemble
from .binaries import Span
from .program import Program

_STRING = "(string)"
_BRANCH = re.compile(r"(?:c\.)?(?:b(?!ic|f[ci]|kpt|x|clr|set|inv|ext)\w*|cbn?z|j|jal)(?:\.[nw])?")
_LAST_NUMBER = re.compile(r"#?(-?(?:0x[0-9a-f]+|\d+))$")
_PC_RELATIVE = re.compile(r"\[pc(?:, #(-?\w+))?\]")
_WITH_BASE = re.compile(r"(-?\w+)\((\w+)\)$")


class Listed(NamedTuple):
    offset: int
    size: int
    text: str
    plain: str
    """Without anything that changes when code or data only moves."""


class Listings:
    def __init__(self, program: Program) -> None:
        self._program = program
        items = (i for i in program.image.items if i.run_address is None and i.kind != "padding")
        self._items = sorted(items, key=lambda item: item.address)
        self._starts = [item.address for item in self._items]
        elf = program.link.elf
        symbols = [s for s in elf.named_symbols if s.section] if elf else []
        self._functions = {s.address: s.name for s in symbols if s.type == STT_FUNC}
        pointers = (s.address for s in symbols if s.name == "__global_pointer$")
        self.global_pointer = next(pointers, None)

    def of(self, span: Span) -> list[Listed] | None:
        """None for a machine that cannot be disassembled."""
        elf = span.binary.elf
        if not can_disassemble(elf):
            return None
        lines = list(disassemble(elf, span.content, span.address, span.data))
        return list(_Namer(self, span, lines).listed())

    def name_at(self, address: int) -> str | None:
        """Of what the linked image has at an address. Flash can start at 0, so a number that
        falls within a function is taken to be only a number."""
        index = bisect_right(self._starts, address) - 1
        item = self._items[index] if index >= 0 else None
        if not item or not item.address or (offset := address - item.address) >= item.size:
            return None
        if item.kind == "code":
            # A routine in assembly can have several entries.
            inner = self._functions.get(address & ~1)
            return item.name if offset <= 1 else inner and self._program.demangled(inner)
        return _with_offset(item.name, offset) if item.symbol else _STRING

    def relocated(self, span: Span) -> dict[int, str]:
        """What an object's function refers to, by offset."""
        if span.section is None:
            return {}
        elf, names = span.binary.elf, {}
        addends = span.binary.relocations.addends(span.section)
        for offset, index in span.relocations.items():
            symbol = elf.symbols[index]
            # An instruction's own bits are no addend, and are never this small.
            addend = addends.get(offset + span.offset, 0)
            addend = addend if 0 <= addend < 1 << 20 else 0
            name, home = symbol.name, symbol.section
            if home > 0 and elf.sections[home].flags & SHF_MERGE:
                name, addend = _STRING, 0
            elif symbol.type == STT_SECTION or name.startswith(".L"):
                place = symbol.address + addend
                holders = (s for s in elf.named_symbols if s.section == home)
                holder = next((s for s in holders if 0 <= place - s.address < s.size), None)
                name, addend = (holder.name, place - holder.address) if holder else (_STRING, 0)
            names[offset] = _with_offset(self._program.demangled(name), addend)
        return names


def _with_offset(name: str, offset: int) -> str:
    return f"{name}+{offset}" if offset else name


class _Namer:
    """Goes through one function."""

    def __init__(self, listings: Listings, span: Span, lines: list[Text]) -> None:
        self._listings, self._span, self._lines = listings, span, lines
        self._relocated = listings.relocated(span)
        self._words = {line.offset: line.value for line in lines if line.mnemonic == ".word"}
        self._is_thumb = span.binary.elf.machine == EM_ARM
        self._halves: dict[int, str] = {}
        """The names of addresses that two instructions make, by the offset of each."""

    def listed(self) -> Iterator[Listed]:
        if self._span.section is None:
            self._pair_halves()
        for line in self._lines:
            shown, plain = self._operands(line)
            text = f"{line.mnemonic} {shown}".rstrip()
            # Whether a branch needs its wide form depends only on how far it goes.
            mnemonic = line.mnemonic.removesuffix(".w").removeprefix("c.")
            yield Listed(line.offset, line.size, text, f"{mnemonic} {plain}".rstrip())

    def _name(self, offset: int, value: int) -> str | None:
        if self._span.section is None:
            return self._listings.name_at(value)
        return self._relocated.get(offset)

    def _operands(self, line: Text) -> tuple[str, str]:
        """As they are shown, and as they are compared."""
        span, text = self._span, line.operands
        if line.mnemonic == ".word":
            name = self._name(line.offset, line.value)
            return (f"{text} <{name}>", f"<{name}>") if name else (text, text)
        if line.mnemonic == ".byte":  # A table of branches, or alignment.
            return text, ""
        if load := _PC_RELATIVE.search(text):
            start = (span.address + line.offset + 4 & ~3) - span.address + int(load[1] or "0", 0)
            value = self._words.get(start)
            name = None if value is None else self._name(start, value) or f"{value:#x}"
            loaded = f"{text[: load.start()]}={name or '?'}"
            return loaded, loaded
        number = _LAST_NUMBER.search(text)
        if number and line.mnemonic == "adr":
            start = (span.address + line.offset + 4 & ~3) - span.address + int(number[1], 0)
            return f"{text[: number.start()]}+{start:#x}", f"{text[: number.start()]}(here)"
        if number and _BRANCH.fullmatch(line.mnemonic):
            target = self._target(line, number[1])
            before, inside = text[: number.start()], target - span.address
            name = self._name(line.offset, target & 0xFFFFFFFF)
            is_call = line.mnemonic in ("bl", "jal", "c.jal")
            is_local = 0 <= inside < span.size and not is_call
            if is_local and (not name or name.partition("+")[0] == span.item.name):
                return f"{before}+{inside:#x}", f"{before}(here)"
            return (before + name,) * 2 if name else (text, f"{before}(elsewhere)")
        if name := self._halves.get(line.offset) or self._relocated.get(line.offset):
            without = _WITH_BASE.sub(r"(\2)", text) if "(" in text else _LAST_NUMBER.sub("", text)
            return f"{text} <{name}>", f"{without}<{name}>"
        return text, text

    def _pair_halves(self) -> None:
        """Thumb's `movw` and `movt`; RISC-V's `lui`, `auipc` or global pointer and an offset."""
        started: dict[str, tuple[int | None, int]] = {}
        if not self._is_thumb and (pointer := self._listings.global_pointer):
            started["gp"] = None, pointer
        always = dict(started)
        at_targets: dict[int, dict[str, tuple[int | None, int]]] = {}
        for line in self._lines:
            started = at_targets.pop(line.offset, started)
            name, words = line.mnemonic.removeprefix("c."), line.operands.split(", ")
            number, based = _LAST_NUMBER.search(line.operands), _WITH_BASE.search(line.operands)
            register, rest = None, 0
            if number and name == "movt":
                register, rest = words[0], int(number[1], 0) << 16
            elif number and name in ("addi", "jalr") and len(words) > 1:
                register, rest = words[-2], int(number[1], 0)
            elif based:
                register, rest = based[2], int(based[1], 0)
            if register in started:
                first, value = started[register or ""]
                if found := self._listings.name_at(value + rest & 0xFFFFFFFF):
                    self._halves[line.offset] = found
                    if first is not None:
                        self._halves.setdefault(first, found)
            if number and name in ("movw", "lui", "auipc"):
                value = int(number[1], 0) << (0 if name == "movw" else 12)
                here = self._span.address + line.offset
                started[words[0]] = line.offset, value + (here if name == "auipc" else 0)
            elif not name.startswith(("sw", "sh", "sb", "b")):
                started.pop(words[0], None)
            if number and _BRANCH.fullmatch(line.mnemonic) and name not in ("bl", "jal"):
                at_targets.setdefault(
                    self._target(line, number[1]) - self._span.address, dict(started)
                )
            if name.partition(".")[0] in ("j", "jr", "ret", "b", "bx"):
                started = dict(always)

    def _target(self, branch: Text, operand: str) -> int:
        return int(operand, 0) + (0 if self._is_thumb else self._span.address + branch.offset)
