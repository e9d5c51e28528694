"""Thumb, from v6-M to v8.1-M."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from functools import cache

import capstone

from . import operations as op
from .operations import Architecture, Instruction, Operation, Test

SP, LR, PC, _TEMPORARY, _SPARE = 13, 14, 15, 16, 17
_REGISTERS = {f"r{n}": n for n in range(13)} | {
    "sb": 9, "sl": 10, "fp": 11, "ip": 12, "sp": SP, "lr": LR, "pc": PC,
}  # fmt: skip
_CONDITIONS = frozenset((
    "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le",
))  # fmt: skip
_TOKEN = re.compile(r"[\w.#-]+|[\]!]")
_NO_EFFECT = frozenset((
    "cmp", "cmn", "tst", "teq", "nop", "cpsid", "cpsie", "dmb", "dsb", "isb", "wfi", "wfe",
    "sev", "yield", "bkpt", "pld", "pli", "pldw", "clrex", "csdb", "hint", "dbg", "sg",
    "vmsr", "vlstm", "vlldm", "mcr", "mcr2", "mcrr", "mcrr2",
))  # fmt: skip
_NARROW = {"b": op.LOAD_BYTE, "h": op.LOAD_HALF, "sb": op.LOAD_SIGNED, "sh": op.LOAD_SIGNED}
_SET_FLAGS = ("cmp", "cmn", "tst", "teq", "msr")
_KEEP_FLAGS = frozenset((
    "ldr", "ldrb", "ldrh", "ldrd", "str", "strb", "strh", "strd", "mov", "movw", "add", "sub",
))  # fmt: skip
_TWO_RESULTS = re.compile(r"[su]m(ull|lal|aal|lsld)|mrrc")
_Effect = tuple[tuple[Operation, ...], int, int]


@cache
def _disassembler() -> capstone.Cs:
    mode = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
    return capstone.Cs(capstone.CS_ARCH_ARM, mode)


def decode(code: bytes, address: int) -> Iterator[Instruction]:
    start, end, in_block = address, address + len(code) - 1, 0
    compared: Test | None = None
    senses: list[int] = []
    """Of the instructions of an IT block, last first."""
    while address < end:
        for _, size, mnemonic, text in _disassembler().disasm_lite(
            code[address - start :], address
        ):
            if size == 4 and (newer := _newer(code, address - start, address, True)):
                yield newer._replace(conditional=newer.conditional or in_block > 0)
                in_block, compared, senses = in_block - (in_block > 0), None, [0] * in_block
            else:
                name, conditional = mnemonic.partition(".")[0], in_block > 0
                sense = senses[in_block - 1] if conditional else 0
                if conditional:
                    name, in_block = name[:-2], in_block - 1
                    if name in _SET_FLAGS or (name[-1] == "s" and name != "mls"):
                        senses = [0] * in_block
                if name[:2] == "it":
                    in_block, compared = len(name) - 1, None
                    senses = [1 if letter == "t" else -1 for letter in reversed(name[1:])]
                    yield Instruction(address, size, ())
                elif (name[0] == "b" and text[:1] == "#" and name != "bkpt") or name[:2] == "cb":
                    target = int(text.rpartition("#")[2], 0)
                    flow = op.UNKNOWN if name == "blx" else op.CALL if name == "bl" else op.JUMP
                    test = None if conditional else _test(name, text, address, compared)
                    conditional = conditional or name[1:] in _CONDITIONS or name[0] == "c"
                    yield Instruction(
                        address, size, (), flow, target, conditional, False, test, sense
                    )
                    compared = None
                else:
                    relative = "pc" in text or name == "adr"
                    effect = _effect(name, text, address if relative and name != "pop" else 0)
                    yield Instruction(
                        address, size, *effect, conditional, name[0] == "v", None, sense
                    )
                    if name == "cmp" and not conditional:
                        compared = _comparison(text, address)
                    elif name == "subs" and text.endswith(", #0") and not conditional:
                        # How Armv6-M copies a register and compares it with 0.
                        compared = Test("", _REGISTERS[text.partition(",")[0]], None, 0, address)
                    elif compared and not (name in _KEEP_FLAGS and _spares(effect[0], compared)):
                        compared = None
            address += size
        if address < end:
            compared = None
            found = _newer(code, address - start, address, False)
            size = 4 if code[address - start + 1] >= 0xE8 else 2
            yield found or Instruction(address, size, (), op.UNKNOWN)
            address += size


def _comparison(text: str, address: int) -> Test | None:
    left, right, *shift = _TOKEN.findall(text)
    if shift:
        return None
    number = _number(right) if right[0] == "#" else 0
    return Test("", _REGISTERS[left], _REGISTERS.get(right), number, address)


def _spares(operations: tuple[Operation, ...], test: Test) -> bool:
    return all(register not in (test.left, test.right) for _, register, _, _ in operations)


def _test(name: str, text: str, address: int, compared: Test | None) -> Test | None:
    if name[0] == "c":
        register = _REGISTERS[text.partition(",")[0]]
        return Test("eq" if name == "cbz" else "ne", register, None, 0, address)
    return compared._replace(relation=name[1:]) if compared and name[1:] in _CONDITIONS else None


def _newer(code: bytes, at: int, address: int, decoded: bool) -> Instruction | None:
    """What capstone 5 lacks or takes for something else: v8.1-M's loops, conditional selects,
    long shifts and vectors, and the coprocessor space in which they lie."""
    high = code[at + 1]
    if high not in (0xEA, 0xF0, 0xEC, 0xED, 0xEE, 0xEF, 0xFC, 0xFD, 0xFE, 0xFF) and decoded:
        return None
    if at + 4 > len(code):
        return None
    first, second = high << 8 | code[at], code[at + 3] << 8 | code[at + 2]
    low, upper = first & 15, second >> 8 & 15
    if first & 0xFF80 == 0xF000 and second & 0xD001 == 0xC001:
        count = ((op.SMALL, LR, 0, 0),)
        if second & 0x2000:
            return Instruction(address, 4, count)
        distance = (second & 0x7FE) << 1 | second >> 10 & 2
        backwards = low == 15 and not first & 0x40
        target = address + 4 + (-distance if backwards else distance)
        return Instruction(address, 4, () if first == 0xF02F else count, op.JUMP, target, True)
    if first & 0xFFF0 == 0xEA50 and second & 0x8000 and second & 15 != 13:
        sources = [_SPARE if n == 15 else n for n in (low, second & 15)]
        select = [(op.NUMBER, _SPARE, 0, 0), (op.EITHER, upper, sources[0], sources[1])]
        if second & 0x3000:  # The second source is incremented, inverted or negated.
            select += [(op.SMALL, _SPARE, 0, 0), (op.EITHER, upper, upper, _SPARE)]
        return Instruction(address, 4, tuple(select))
    if first & 0xFFF0 == 0xEA50 and second & 15 in (13, 15):
        halves = [low] if upper == 15 else [low & 14, upper | 1]
        return Instruction(
            address, 4, tuple((c, n, 0, 0) for n in halves for c in (op.LOSE, op.SMALL))
        )
    if first & 0xEC00 == 0xEC00 and not (decoded and upper in (10, 11) and high < 0xEF):
        return Instruction(address, 4, tuple(_vector(first, second)), floating=upper >= 8)
    if not decoded and first in (0xE89F, 0xF3AF):  # clrm; pointer authentication
        return Instruction(address, 4, ())
    return None


def _vector(first: int, second: int) -> Iterator[Operation]:
    """The core registers that a vector or coprocessor instruction can change."""
    base, named = first & 15, second >> 12
    if first & 0x0E00 == 0x0C00 and first & 0x0120:  # A load or store.
        wide = second & 0x1000
        base = base if wide else base & 7
        size = (second & 0x7F) << (second >> 7 & 3) if wide else 0
        size = size if first & 0x80 else -size
        if not first & 0x10 and first & 0x100 and wide:
            yield op.OPAQUE, _SPARE, 0, 0
            yield from ((op.STORE, _SPARE, base, size + 4 * n) for n in range(4))
        elif base != PC:  # Whatever else it moves, the memory is no longer followed.
            yield op.LOSE, base, 0, 0
        if first & 0x20 and base != PC:
            yield (op.ADD, base, base, size) if wide else (op.OPAQUE, base, 0, 0)
    elif first & 0x0FE0 == 0x0C00 or first & 0x0FF0 == 0x0C50:  # Two lanes to two registers.
        lanes = [n for n in (base, second & 15, named) if n < SP]
        yield from ((code, n, 0, 0) for n in lanes for code in (op.LOSE, op.OPAQUE))
    elif first & 0x0FF0 == 0x0C40 or first & 0x0FE0 == 0x0C10:  # And the other way.
        yield from ((op.LOSE, n, 0, 0) for n in (base, second & 15, named) if n < SP)
    elif first & 0x0F10 == 0x0E00 and second & 0x10 and named < SP:  # A register to lanes.
        yield op.LOSE, named, 0, 0
    elif first & 0x0F10 == 0x0E10 and second & 0x10 and named < SP:  # One lane or a flag.
        yield op.OPAQUE, named, 0, 0


@cache
def _effect(name: str, text: str, address: int) -> _Effect:
    """`address` is given only for an instruction that may depend on it."""
    words = _TOKEN.findall(text)
    first = _REGISTERS.get(words[0], -1) if words else -1
    if name in _NO_EFFECT:
        return (), op.NEXT, 0
    if name == "svc":
        return tuple((op.TRAP, register, 0, 0) for register in range(4)), op.NEXT, 0
    if name == "msr":
        code = op.SWITCH if words[0] == "psp" else op.LOSE
        return ((code, _REGISTERS[words[-1]], 0, 0),), op.NEXT, 0
    if name in ("bx", "bxns", "blx", "blxns"):
        return (), op.CALL_REGISTER if name[1] == "l" else op.JUMP_REGISTER, first
    if name in ("tbb", "tbh"):
        return (), op.TABLE if first == PC else op.UNKNOWN, 1 if name == "tbb" else 2
    if name in ("udf", "trap"):
        return (), op.STOP, 0
    if name in ("push", "pop", "vpush", "vpop") or name.lstrip("v")[:3] in ("ldm", "stm"):
        operations = list(_multiple(name, words))
        if name[0] in "pl" and "pc" in words and (name == "pop" or first == SP):
            return tuple(operations[-1:]), op.RETURN, 0
    elif ("]" in words and name[0] in "ls") or name in ("vldr", "vstr"):
        operations = list(_memory(name, words, address))
        if first == PC and words[1] == "sp":
            return tuple(operations), op.RETURN, 0
    elif first < 0:
        operations = [(op.LOSE, _REGISTERS[w], 0, 0) for w in words if w in _REGISTERS]
    elif name[0] == "v":
        operations = [(op.OPAQUE, _REGISTERS[w], 0, 0) for w in words[:2] if w in _REGISTERS]
    else:
        operations = list(_arithmetic(name, first, words[1:], address))
    if address and "pc" in words[1:] and operations and operations[0][0] != op.LITERAL:
        operations.insert(0, (op.CONSTANT, PC, address + 4, 0))
        writes = operations[1:]
    else:
        writes = operations
    jumps = any(code not in op.WITHOUT_RESULT and register == PC for code, register, _, _ in writes)
    return tuple(operations), op.JUMP_REGISTER if jumps else op.NEXT, PC


def _number(word: str) -> int:
    return (int(word[1:], 0) + (1 << 31)) % (1 << 32) - (1 << 31)


def _multiple(name: str, words: list[str]) -> Iterator[Operation]:
    stacked = "push" in name or "pop" in name
    base = SP if stacked else _REGISTERS[words[0]]
    listed = [word for word in words[not stacked :] if word != "!"]
    slots = [_REGISTERS.get(word, _SPARE) for word in listed for _ in range(1 + (word[0] == "d"))]
    stores, down = "push" in name or "stm" in name, "push" in name or name.endswith("db")
    start = -4 * len(slots) if down else 0
    if name[0] == "v" and stores and not stacked:
        yield op.OPAQUE, _SPARE, 0, 0
    if name[0] != "v" or (stores and not stacked):
        yield op.ADD, _TEMPORARY, base, 0
        for index, register in enumerate(slots):
            yield op.STORE if stores else op.LOAD, register, _TEMPORARY, start + 4 * index
    elif not stacked:
        yield from _lost_words(base, start, len(slots))
    if stacked or "!" in words:
        yield op.ADD, base, base, start or 4 * len(slots)


def _lost_words(base: int, offset: int, count: int) -> Iterator[Operation]:
    """What is loaded into floating-point registers is not followed."""
    for index in range(min(count, 16) if base != PC else 0):
        yield op.LOAD, _SPARE, base, offset + 4 * index
        yield op.LOSE, _SPARE, 0, 0


def _memory(name: str, words: list[str], address: int) -> Iterator[Operation]:
    close = words.index("]")
    form = re.sub(r"^v?(ld|st)[ral](ex)?|t$", "", name)
    count = 1 + (form == "d") + (name[0] == "s" and "ex" in name)
    moved, inside, after = words[:count], words[count:close], words[close + 1 :]
    base, offset = _REGISTERS[inside[0]], 0
    if inside[1:] and inside[1][0] == "#":
        offset = _number(inside[1])
    pointer = base
    if inside[1:] and inside[1][0] != "#":
        pointer = _TEMPORARY
        index = yield from _shifted(inside[1:])
        yield op.SUM, pointer, base, index
    elif form == "d" and base != PC:
        pointer = _TEMPORARY
        yield op.ADD, pointer, base, 0
    if name[0] == "s" and "ex" in name:
        yield op.SMALL, _REGISTERS[moved.pop(0)], 1, 0
    if name == "vldr":
        yield from _lost_words(pointer, offset, 1 + (moved[0][0] == "d"))
    if name == "vstr":
        yield op.OPAQUE, _SPARE, 0, 0
        for index in range(1 + (moved[0][0] == "d")):
            yield op.STORE, _SPARE, pointer, offset + 4 * index
    for index, word in enumerate(moved if name[0] != "v" else ()):
        register, at = _REGISTERS[word], offset + 4 * index
        if form in _NARROW and pointer == PC:
            yield op.SMALL, register, 0, 0
        elif form in _NARROW:
            yield _NARROW[form] if name[0] == "l" else op.STORE_PART, register, pointer, at
        elif pointer == PC and name[0] == "l":
            yield op.LITERAL, register, (address + 4 & ~3) + at, 0
        else:
            yield op.LOAD if name[0] == "l" else op.STORE, register, pointer, at
    if after:
        yield op.ADD, base, base, offset if after == ["!"] else _number(after[0])


def _shifted(words: list[str]) -> Generator[Operation, None, int]:
    """Brings an operand into a register, which it returns."""
    if words[0][0] == "#":
        yield op.NUMBER, _SPARE, _number(words[0]), 0
    elif len(words) == 1:
        return _REGISTERS[words[0]]
    elif words[1] == "lsl" and words[2][0] == "#":
        yield op.SCALE, _SPARE, _REGISTERS[words[0]], 1 << _number(words[2])
    else:
        yield op.LOSE, _REGISTERS[words[0]], 0, 0
        yield op.SMALL, _SPARE, 0, 0
    return _SPARE


def _lost(words: list[str]) -> Iterator[Operation]:
    return ((op.LOSE, _REGISTERS[word], 0, 0) for word in words if word in _REGISTERS)


def _arithmetic(name: str, result: int, words: list[str], address: int) -> Iterator[Operation]:
    name = name[:3] if name[3:] in ("s", "w") else name
    number = _number(words[-1]) if words and words[-1][0] == "#" and len(words) < 3 else None
    if name == "adr" or (name in ("add", "sub") and words[0] == "pc" and number is not None):
        yield op.CONSTANT, result, (address + 4 & ~3) + (number or 0) * (1 - 2 * (name == "sub")), 0
    elif name in ("mov", "mvn") and number is not None and len(words) == 1:
        yield op.NUMBER, result, number if name == "mov" else ~number, 0
    elif name == "mov":
        yield op.ADD, result, (yield from _shifted(words)), 0
    elif name == "movt":
        yield op.TOP, result, number or 0, 0
    elif name in ("add", "sub", "rsb", "and", "bic", "orr", "lsl", "lsr", "mul"):
        source, rest = (_REGISTERS[words[0]], words[1:]) if words[1:] else (result, words)
        yield from _binary(name, result, source, rest, number)
    elif name == "mla":
        yield op.PRODUCT, _SPARE, _REGISTERS[words[0]], _REGISTERS[words[1]]
        yield op.SUM, result, _REGISTERS[words[2]], _SPARE
    elif name in ("uxtb", "uxth") and len(words) == 1:
        yield op.MASK, result, _REGISTERS[words[0]], 0xFF if name == "uxtb" else 0xFFFF
    elif name == "bfc":
        yield op.MASK, result, result, ~((1 << _number(words[1])) - 1 << _number(words[0]))
    elif name == "ubfx":
        yield from _lost(words)
        yield op.SMALL, result, (1 << _number(words[2])) - 1, 0
    elif _TWO_RESULTS.match(name):
        yield from _lost(words[1:])
        yield from ((op.SMALL, n, 0, 0) for n in (result, _REGISTERS.get(words[0], result)))
    else:
        yield from _lost(words)
        in_place = name in ("eor", "adc", "sbc", "asr", "ror") and len(words) == 1
        if in_place or name == "bfi":
            yield op.LOSE, result, 0, 0
        mixes = name in ("mrs", "eor", "bfi", "sel", "mls") or name[2:4] == "xa"
        yield op.OPAQUE if mixes or name[1:4] in ("mla", "xta") else op.SMALL, result, 0, 0


def _binary(
    name: str, result: int, source: int, words: list[str], number: int | None
) -> Iterator[Operation]:
    if number is not None and name != "rsb":
        if name in ("add", "sub"):
            yield op.ADD, result, source, number if name == "add" else -number
        elif name in ("and", "bic"):
            yield op.MASK, result, source, number if name == "and" else ~number
        elif name == "lsl":
            yield op.SCALE, result, source, 1 << number
        elif name == "lsr":
            yield op.SHIFT, result, source, number
        elif number == 1 and name == "orr":
            yield op.SET_BIT, result, source, 0
        else:
            yield op.LOSE, source, 0, 0
            yield op.OPAQUE, result, 0, 0
    elif name in ("add", "rsb") and words[1:2] == ["lsl"] and _REGISTERS[words[0]] == source:
        yield op.SCALE, result, source, (1 << _number(words[2])) + (1 if name == "add" else -1)
    elif name in ("add", "sub", "rsb", "mul"):
        other = yield from _shifted(words)
        code = op.SUM if name == "add" else op.PRODUCT if name == "mul" else op.DIFFERENCE
        yield (code, result, other, source) if name == "rsb" else (code, result, source, other)
    else:
        yield op.LOSE, source, 0, 0
        yield from _lost(words)
        yield op.SMALL if name[0] == "l" else op.OPAQUE, result, 0, 0


THUMB = Architecture(
    "Thumb", decode, 18, SP, LR, (0, 1, 2, 3), frozenset((0, 1, 2, 3, 12, LR)), 1, 8, 12
)
