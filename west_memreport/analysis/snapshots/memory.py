"""A target's memory at one moment, and the structures in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from ...readers.debug_info.types import Type
from ...readers.memory_dumps import Part

ByteOrder = Literal["little", "big"]
_PAGE = 128
"""Small fields are fetched with their neighbours, since each request to a probe is slow."""


class UnknownError(Exception):
    """A figure cannot be had. The message says why, and never quotes the memory."""


class AbsentError(UnknownError):
    """The bytes were not copied, or may not be read."""


class InconsistentError(UnknownError):
    """A structure is damaged, or the target was halted while it changed it."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"{fault}: it is damaged, or was being changed")


def joined(spans: Iterable[range]) -> list[range]:
    """In order, with those that touch made one."""
    result: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if result and span.start <= result[-1].stop:
            result[-1] = range(result[-1].start, max(result[-1].stop, span.stop))
        else:
            result.append(span)
    return result


class TargetMemory:
    """Nothing outside `spans` is fetched, wherever a damaged pointer leads. `lack` says why other
    bytes cannot be had."""

    def __init__(
        self,
        spans: Iterable[range],
        fetch: Callable[[int, int], bytes | None],
        order: ByteOrder,
        lack: str,
    ) -> None:
        self.spans, self.order = joined(spans), order
        self._fetch, self._lack = fetch, lack
        self._pages: dict[int, bytes | None] = {}

    def read(self, address: int, size: int) -> bytes:
        span = next((s for s in self.spans if s.start <= address <= s.stop - size), None)
        if span is None:
            raise AbsentError(self._lack)
        start = max(span.start, address - address % _PAGE)
        stop = min(span.stop, address - address % _PAGE + _PAGE)
        if address + size > stop:
            start, content = address, self._fetch(address, size)
        else:
            if start not in self._pages:
                self._pages[start] = self._fetch(start, stop - start)
            content = self._pages[start]
        if content is None:
            raise AbsentError("the debug server could not read its memory")
        return content[address - start : address - start + size]

    def number(self, address: int, size: int) -> int:
        return int.from_bytes(self.read(address, size), self.order)


def memory_of(parts: Sequence[Part], order: ByteOrder) -> TargetMemory:
    def fetch(address: int, size: int) -> bytes:
        content = bytearray(size)
        for start, data in parts:
            low, high = max(address, start), min(address + size, start + len(data))
            if low < high:
                content[low - address : high - address] = data[low - start : high - start]
        return bytes(content)

    spans = (range(part.address, part.address + len(part.content)) for part in parts)
    return TargetMemory(spans, fetch, order, "its memory is not in the dump")


def member_of(kind: Type, path: str) -> tuple[int, Type] | None:
    """The offset and type of `a.b.c`. An array stands for its first element."""
    name, _, rest = path.partition(".")
    while kind.kind == "array":
        kind = kind.target
    if kind.kind != "struct":
        return None
    for member in kind.members:
        if member.name == name and not rest:
            return member.offset, member.type
        if member.name in (name, None):
            inner = member_of(member.type, rest if member.name else path)
            if inner:
                return member.offset + inner[0], inner[1]
    return None


class Struct:
    """A structure in memory, laid out as the debug information says."""

    def __init__(self, memory: TargetMemory, address: int, kind: Type) -> None:
        self.memory, self.address, self.kind = memory, address, kind

    def has(self, path: str) -> bool:
        return member_of(self.kind, path) is not None

    def member(self, path: str) -> Struct:
        if not (found := member_of(self.kind, path)):
            raise UnknownError(f"this Zephyr's struct {self.kind.name} has no {path}")
        return Struct(self.memory, self.address + found[0], found[1])

    def __getitem__(self, path: str) -> int:
        member = self.member(path)
        return self.memory.number(member.address, member.kind.size)

    def get(self, path: str) -> int | None:
        """For a member that only some configurations have."""
        return self[path] if self.has(path) else None
