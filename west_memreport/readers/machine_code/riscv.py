"""RISC-V 32, with compressed instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

import capstone

from . import operations as op
from .operations import Architecture, Instruction, Operation, Test

RA, SP, _TEMPORARY, _SPARE = 1, 2, 32, 33
_NAMES = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11"
_REGISTERS = {name: number for number, name in enumerate(f"{_NAMES} t3 t4 t5 t6".split())}
_TOKEN = re.compile(r"[\w.-]+")
_NARROW = {"lbu": op.LOAD_BYTE, "lhu": op.LOAD_HALF, "lb": op.LOAD_SIGNED, "lh": op.LOAD_SIGNED}
_RELATIONS = {
    "beq": "eq", "bne": "ne", "blt": "lt", "bge": "ge", "bltu": "lo", "bgeu": "hs",
    "beqz": "eq", "bnez": "ne", "bltz": "lt", "bgez": "ge", "blez": "le", "bgtz": "gt",
}  # fmt: skip
_BINARY = {"add": op.SUM, "sub": op.DIFFERENCE, "mul": op.PRODUCT}
_NO_RESULT = ("csrw", "csrs", "csrc", "csrwi", "csrsi", "csrci", "sfence.vma")
_COMPARISONS = ("slt", "sltu", "slti", "sltiu", "seqz", "snez", "sltz", "sgtz")
_RESULTS_ONLY = (0x13, 0x33, 0x2F, 0x53, 0x73)
"""Major opcodes whose instructions do no more to our registers than write one."""
_Effect = tuple[tuple[Operation, ...], int, int, bool]


@cache
def _disassembler() -> capstone.Cs:
    return capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)


def decode(code: bytes, address: int) -> Iterator[Instruction]:
    start, end = address, address + len(code) - 1
    upper = (-1, 0)
    while address < end:
        for _, size, mnemonic, text in _disassembler().disasm_lite(
            code[address - start :], address
        ):
            operations, flow, target, conditional = _effect(mnemonic.removeprefix("c."), text)
            if flow in (op.JUMP, op.CALL):
                target = address + target & 0xFFFFFFFF
            elif flow in (op.JUMP_REGISTER, op.CALL_REGISTER) and operations[0][2] == upper[0]:
                # A far call is `auipc` and `jalr`.
                target, operations = upper[1] + operations[0][3] & 0xFFFFFFFF, ()
                flow = op.JUMP if flow == op.JUMP_REGISTER else op.CALL
            upper = (-1, 0)
            if mnemonic == "auipc":
                upper = (operations[0][1], address + operations[0][2] & 0xFFFFFFFF)
                operations = ((op.UPPER, *upper, 0),)
            test = _test(mnemonic.removeprefix("c."), text, address) if conditional else None
            yield Instruction(address, size, operations, flow, target, conditional, False, test)
            address += size
        if address < end:
            found = _newer(code[address - start : address - start + 4], address)
            yield found
            address += found.size


def _test(name: str, text: str, address: int) -> Test | None:
    left, *right = (_REGISTERS[word] for word in _TOKEN.findall(text) if word in _REGISTERS)
    relation = _RELATIONS.get(name)
    return Test(relation, left, right[0] if right else None, 0, address) if relation else None


def _newer(code: bytes, address: int) -> Instruction:
    """What capstone 5 lacks: the bit-manipulation and conditional extensions, and Zcb."""
    word = int.from_bytes(code, "little")
    if word & 3 != 3:
        register = 8 + (word >> (2 if word & 3 == 0 else 7) & 7)
        if word & 0xF003 == 0x8000:  # A load or store of a byte or a half.
            offset = word >> 4 & 2 | (0 if word & 0x400 else word >> 6 & 1)
            code_of_access = op.STORE_PART if word & 0x800 else op.LOAD_SIGNED
            return Instruction(
                address, 2, ((code_of_access, register, 8 + (word >> 7 & 7), offset),)
            )
        if word & 0xFC43 == 0x9C41:
            return Instruction(address, 2, ((op.LOSE, register, 0, 0), (op.SMALL, register, 0, 0)))
        return Instruction(address, 2, (), op.UNKNOWN if word & 0xFFFF else op.STOP)
    result, first, second = word >> 7 & 31, word >> 15 & 31, word >> 20 & 31
    if word & 0xFE00107F == 0x20000033 and result:  # sh1add, sh2add, sh3add
        scale = (op.SCALE, _SPARE, first, 1 << (word >> 13 & 3))
        return Instruction(address, 4, (scale, (op.SUM, result, second, _SPARE)))
    if word & 0x7F in _RESULTS_ONLY:
        sources = (first, second) if word & 0x7F == 0x33 else (first,)
        lost = tuple((op.LOSE, source, 0, 0) for source in sources)
        return Instruction(address, 4, (*lost, (op.OPAQUE, result, 0, 0)) if result else ())
    return Instruction(address, 4, (), op.NEXT if word & 0x7F == 0x0F else op.UNKNOWN)


@cache
def _effect(name: str, text: str) -> _Effect:
    """A branch's target is relative to the instruction."""
    words = _TOKEN.findall(text)
    registers = [_REGISTERS[word] for word in words if word in _REGISTERS]
    numbers = [int(word, 0) for word in words if word[0] in "-0123456789"]
    number = (numbers[-1] + (1 << 31)) % (1 << 32) - (1 << 31) if numbers else 0
    if name in ("j", "jal") or (name[0] == "b" and numbers):
        calls = name == "jal" and registers != [0]
        return (), op.CALL if calls else op.JUMP, number, name[0] == "b"
    if name in ("ret", "jr", "jalr"):
        calls = name == "jalr" and registers[:-1] != [0]
        target = ((op.ADD, _TEMPORARY, registers[-1] if registers else RA, number),)
        if not number and registers[-1:] in ([], [RA]) and not calls:
            return target, op.JUMP_REGISTER, RA, False
        return target, op.CALL_REGISTER if calls else op.JUMP_REGISTER, _TEMPORARY, False
    if name in ("mret", "sret", "uret"):
        return (), op.RETURN, 0, False
    if name == "unimp":
        return (), op.STOP, 0, False
    if name == "ecall":
        return tuple((op.TRAP, register, 0, 0) for register in range(10, 18)), op.NEXT, 0, False
    operations = _operations(name.removesuffix("sp"), words, registers, number)
    return tuple(o for o in operations if o[1] or o[0] in op.WITHOUT_RESULT), op.NEXT, 0, False


def _operations(
    name: str, words: list[str], registers: list[int], number: int
) -> Iterator[Operation]:
    if name in ("fsw", "fsd"):
        yield op.OPAQUE, _SPARE, 0, 0
        for offset in range(0, 4 if name == "fsw" else 8, 4):
            yield op.STORE, _SPARE, registers[0], number + offset
    if name in ("flw", "fld"):
        for offset in range(0, 4 if name == "flw" else 8, 4):
            yield op.LOAD, _SPARE, registers[0], number + offset
            yield op.LOSE, _SPARE, 0, 0
    elif name.startswith(("fmv", "csrw")) and words[0] not in _REGISTERS:
        yield from ((op.LOSE, register, 0, 0) for register in registers)
    if not words or words[0] not in _REGISTERS or name in _NO_RESULT:
        return
    result, last = registers[0], registers[-1]
    if name in ("lw", "sw"):
        yield op.LOAD if name == "lw" else op.STORE, result, last, number
    elif name in ("sb", "sh"):
        yield op.STORE_PART, result, last, number
    elif name in _NARROW:
        yield _NARROW[name], result, last, number
    elif name in ("addi", "addi16", "addi4spn", "mv"):
        yield (op.ADD, result, last, number) if last else (op.NUMBER, result, number, 0)
    elif name == "li":
        yield op.NUMBER, result, number, 0
    elif name in ("lui", "auipc"):
        yield op.UPPER, result, number << 12 & 0xFFFFFFFF, 0
    elif name in _BINARY:
        yield _BINARY[name], result, registers[-2], last
    elif name == "neg":
        yield op.DIFFERENCE, result, 0, last
    elif name == "slli":
        yield op.SCALE, result, last, 1 << number
    elif name in ("andi", "srli"):
        yield op.MASK if name == "andi" else op.SHIFT, result, last, number
    elif name.startswith(("amo", "sc.", "lr.")):
        if name[0] != "l":
            yield op.STORE, registers[1], last, 0
        yield (op.SMALL, result, 1, 0) if name[0] == "s" else (op.LOAD, result, last, 0)
    else:
        # A compressed instruction names its first source and its result once.
        sources = (
            registers[1:] if len(words) > 2 or name[:3] in ("csr", "fmv", "not") else registers
        )
        yield from ((op.LOSE, source, 0, 0) for source in sources if name not in _COMPARISONS)
        mixes = name.startswith(("csr", "and", "or", "xor", "fmv"))
        yield op.OPAQUE if mixes else op.SMALL, result, 0, 0


RISCV = Architecture(
    "RISC-V",
    decode,
    34,
    SP,
    RA,
    tuple(range(10, 18)),
    frozenset((RA, 5, 6, 7, *range(10, 18), 28, 29, 30, 31)),
    0,
    16,
    7,
)
