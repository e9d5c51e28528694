"""The objects of a program, static or in a frame, and the pointers to them."""

from __future__ import annotations

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from math import gcd
from typing import NamedTuple

from ....readers.debug_info.types import Type
from ....readers.elf import STT_NOTYPE
from ..code.program import Program
from ..code.routine import Routine
from . import layout

ANY_LENGTH = 1 << 24
_MOST_UNNAMED, _MOST_CELLS, _MOST_BIAS, _MOST_IN_RUN = 1024, 256, 256, 64
_LIST_START = re.compile(r"(.*(?:_list|_array|^__init|^__device))_start|__start_(\w+)")


class Block:
    """An object. One in a frame has offsets from the stack pointer on entry for addresses."""

    def __init__(
        self, start: int, end: int, kind: Type | None, is_constant: bool, owner: Routine | None
    ) -> None:
        self.start, self.end, self.type, self.is_constant = start, end, kind, is_constant
        self.owner = owner
        """The function whose frame it is in."""
        self.is_open = False
        """Its address has gone where it cannot be followed."""
        self._buffers: dict[int, range | None] = {}

    def __hash__(self) -> int:
        """The same in every run, so that results are too."""
        return self.start

    def _buffer(self, word: int) -> range | None:
        if word not in self._buffers:
            offset = word - self.start
            self._buffers[word] = layout.buffer_around(self.type, offset) if self.type else None
        return self._buffers[word]

    def cell_of(self, address: int) -> int:
        """A cell is a word, or all of a buffer."""
        buffer = self._buffer(address & ~3)
        return (self.start + buffer.start if buffer else address) & ~3

    def cells_in(self, start: int, end: int, stride: int = 4) -> Iterator[int]:
        address, end = start, min(end, self.end)
        while address < end:
            yield self.cell_of(address)
            buffer = self._buffer(address & ~3)
            skipped = self.start + buffer.stop - address if buffer else 0
            address += max(1, skipped // stride) * stride


class Pointer(NamedTuple):
    """To `address` plus any multiple of `stride`."""

    block: Block
    address: int
    stride: int = 0


class Blocks:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._static: dict[int, Block] = {}
        self._frames: dict[Routine, list[Block]] = {}
        self._words: dict[Block, dict[int, int]] = {}
        self._starts = [symbol.address for symbol in program.objects]

    def at(self, address: int) -> Block | None:
        """None for RAM that no symbol covers, as a heap."""
        program = self._program
        symbol = program.object_at(address)
        listed = None if symbol else self.list_at(address)
        start = symbol.address if symbol else listed.start if listed else address & ~3
        if block := self._static.get(start):
            return block
        kind = None
        if symbol:
            end, static = start + symbol.size, program.static_at(start)
            if static and static.variable and static.size == symbol.size:
                kind = static.variable.type
        elif listed:
            end = listed.stop
        elif program.is_constant(address) and (section := program.section_at(address)):
            following = self._starts[bisect_right(self._starts, address) :][:1]
            function = program.function_at(address)
            end = function.end if function else section.address + section.size
            end = min(end, start + _MOST_UNNAMED, *following)
            if function and not program.is_data(address):
                end = start
        else:
            return None
        self._static[start] = Block(start, end, kind, program.is_constant(start), None)
        return self._static[start]

    def in_frame(self, routine: Routine, offset: int) -> Block | None:
        return next((b for b in self.of_frame(routine) if b.start <= offset < b.end), None)

    def of_frame(self, routine: Routine) -> list[Block]:
        """The objects to which the function lets a pointer out."""
        if routine not in self._frames:
            spans: list[range] = []
            for low, high, _ in sorted(set(routine.frame.exposed.values())):
                if spans and low < spans[-1].stop:
                    spans[-1] = range(spans[-1].start, max(high, spans[-1].stop))
                else:
                    spans.append(range(low, max(high, low + 1)))
            self._frames[routine] = [
                Block(span.start, span.stop, _only_variable(routine, span), False, routine)
                for span in spans
            ]
        return self._frames[routine]

    def words(self, block: Block) -> dict[int, int]:
        """The words of a static object that may be addresses, as the program starts."""
        if block not in self._words:
            start = block.start + -block.start % 4
            data = b"" if block.owner else self._program.elf.read(start, block.end - start)
            found = {}
            if not _is_bytes(block.type):
                words = struct.unpack_from(f"<{len(data) // 4}I", data)
                found = {start + 4 * n: word for n, word in enumerate(words) if word > 0x3F}
            if block.type:  # Two halves may look like an address.
                kind, origin = block.type, block.start
                small = (
                    at for at, word in found.items() if word < self._program.lowest_sure_address
                )
                for at in [at for at in small if not layout.has_word_at(kind, at - origin)]:
                    del found[at]
            packed = self._unaligned if data else {}
            self._words[block] = found | {
                at: word for at, word in packed.items() if block.start <= at < block.end
            }
        return self._words[block]

    @cached_property
    def _unaligned(self) -> dict[int, int]:
        """The pointers in packed structures."""
        program, bit = self._program, self._program.architecture.code_bit
        wanted = {start + bit for start in program.functions} | set(self._starts)
        found = {}
        for address, word in program.find_words(wanted, shifts=(1, 2, 3)):
            static = program.static_at(address)
            kind = static.variable.type if static and static.variable else None
            if (static and kind and layout.has_word_at(kind, address - static.start)) or (
                static and not kind and word > 0xFFFF * bool(program.definitions)
            ):
                found[address] = word
        return found

    @cached_property
    def _lists(self) -> list[range]:
        """What the linker lines up between two symbols, for a loop to go over."""
        find, found = self._program.address_of, list[range]()
        names = (name for name in self._program.symbols if "_start" in name)
        for match in filter(None, map(_LIST_START.fullmatch, names)):
            end = find(f"{match[1]}_end" if match[1] else f"__stop_{match[2]}")
            if span := range(find(match[0]) or 0, end or 0):
                found.append(span)
        return sorted(found, key=len, reverse=True)

    @cached_property
    def _labels(self) -> set[int]:
        symbols = (symbol for found in self._program.symbols.values() for symbol in found)
        return {symbol.address for symbol in symbols if symbol.type == STT_NOTYPE}

    def list_at(self, address: int) -> range | None:
        return next((span for span in self._lists if address in span), None)

    def neighbours(self, block: Block) -> list[Block]:
        """The objects of the list that an object is in."""
        span = None if block.owner else self.list_at(block.start)
        if not span:
            return [block]
        first = bisect_right(self._starts, span.start - 1)
        starts = self._starts[first : bisect_right(self._starts, span.stop - 1)]
        return list(dict.fromkeys(filter(None, (block, *map(self.at, starts)))))

    def moved(self, pointer: Pointer, offset: int, stride: int) -> Pointer | None:
        """None if it has left its object so far behind that it must be of another type."""
        block, address, stride = (
            pointer.block,
            pointer.address + offset,
            gcd(pointer.stride, stride),
        )
        if block.start <= address < block.end:
            return Pointer(block, address, stride)
        is_listed = address in (self.list_at(block.start) or ())
        is_unnamed = block.is_constant and not self._program.object_at(block.start)
        other = self.at(address) if not block.owner and (is_listed or is_unnamed) else None
        if other or stride or block.start - _MOST_BIAS <= address <= block.end + _MOST_BIAS:
            return Pointer(other or block, address, stride)
        return None

    def before(self, pointer: Pointer) -> Block | None:
        """A pointer to the end of one object looks like a pointer to the next. This is the first
        one, if the pointer goes backwards from there."""
        block, address, stride = pointer
        if not stride or not block.start - max(stride, 4) <= address < block.start:
            return None
        return self.in_frame(block.owner, address) if block.owner else self.at(address)

    def reach(self, pointer: Pointer, length: int) -> list[tuple[Block, int]] | None:
        """The cells that an access of `length` bytes may touch; None if they are too many."""
        block, address, stride = pointer
        if not stride:
            spans = [(block, range(address & ~3, address + length), 4)]
            if not block.start <= address < block.end:
                return []
            if length >= ANY_LENGTH and block.type:
                end = block.start + layout.copied(block.type, address - block.start).stop
                spans = [(block, range(address & ~3, end), 4)]
        else:
            spans = list(self._indexed(pointer, length))
        cells: dict[tuple[Block, int], None] = {}
        for inside, span, step in spans:
            if inside.is_constant:
                found = (at for at in self.words(inside) if span.start - 4 < at < span.stop)
                aligned = (at for at in found if step == 4 or (at - span.start) % step == 0)
                cells.update(((inside, inside.cell_of(at)), None) for at in aligned)
                continue
            for cell in inside.cells_in(span.start, span.stop, step):
                cells[inside, cell] = None
                if len(cells) > _MOST_CELLS:
                    return None
        return list(cells)

    def _indexed(self, pointer: Pointer, length: int) -> Iterator[tuple[Block, range, int]]:
        block, address, stride = pointer
        is_regular = stride % 4 == 0 and address % 4 == 0
        for inside in self._run(pointer):
            parts = None
            if inside is block and block.type:
                parts = layout.reached(block.type, address - block.start, stride, length)
            for part in parts or [range(inside.end - inside.start)]:
                start, end = inside.start + part.start, min(inside.start + part.stop, inside.end)
                if not is_regular or length >= stride:
                    yield inside, range(start & ~3, end), 4
                if is_regular and length < stride:
                    for word in range(0, length, 4):
                        yield inside, range(start + (address + word - start) % stride, end), stride

    def _run(self, pointer: Pointer) -> list[Block]:
        """The objects that an index may step through."""
        block, address, stride = pointer
        size = block.end - block.start
        if block.owner and stride >= 4 and address + stride >= block.end:
            return [block, *filter(None, [self.in_frame(block.owner, address + stride)])]
        if block.owner or stride < 4:
            return [block]
        is_array = not block.type or block.type.kind == "array"
        if self.list_at(block.start) and (stride >= size or (is_array and size % stride == 0)):
            return self.neighbours(block)
        # With room for one element only, it is a list of the user's own, or it is `table[i - 1]`
        # with the table in the next object.
        run = [block]
        is_last = address + stride >= block.end and (stride >= size or not is_array)
        is_last &= block.is_constant or block.start in self._labels
        while is_last and len(run) < _MOST_IN_RUN:
            symbol = self._program.object_at(run[-1].end)
            if not symbol or symbol.size % stride or not (following := self.at(symbol.address)):
                break
            run.append(following)
            is_last = symbol.size == stride
        return run


def _is_bytes(kind: Type | None) -> bool:
    return bool(kind and kind.kind == "array" and 0 < kind.target.defined.size < 4)


def _only_variable(routine: Routine, span: range) -> Type | None:
    inside = [(at, kind) for at, kind in routine.frame.variables if at in span]
    is_one = len(inside) == 1 and (inside[0][0], inside[0][1].size) == (span.start, len(span))
    return inside[0][1] if is_one else None
