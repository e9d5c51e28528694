"""`ar` archives: GNU, BSD and thin."""

from __future__ import annotations

from pathlib import Path

from ..base.errors import InputError
from ..base.files import read_bytes

_HEADER = 60


def read_archive(path: Path) -> list[tuple[str, memoryview]]:
    """Each member's name and content, in order. Two members can have one name."""
    data = read_bytes(path)
    thin = data.startswith(b"!<thin>\n")
    if not thin and not data.startswith(b"!<arch>\n"):
        raise InputError(path, "is not an archive")
    view = memoryview(data)
    members = []
    long_names = b""
    position = 8
    try:
        while position + _HEADER <= len(data):
            name = data[position : position + 16].rstrip()
            size = abs(int(data[position + 48 : position + 58]))
            start = position + _HEADER
            is_index = name in (b"/", b"//", b"/SYM64/")
            position = start if thin and not is_index else start + size + size % 2
            if name == b"//":
                long_names = data[start : start + size]
            if is_index:
                continue
            if name.startswith(b"#1/"):
                length = int(name[3:])
                name = data[start : start + length].rstrip(b"\0")
                start, size = start + length, size - length
            elif name.startswith(b"/"):
                at = int(name[1:].split()[0])
                name = long_names[at : long_names.index(b"\n", at)]
            text = name.removesuffix(b"/").decode("utf-8", "replace")
            content = memoryview(read_bytes(path.parent / text)) if thin else None
            members.append((text, view[start : start + size] if content is None else content))
    except (ValueError, IndexError) as error:
        raise InputError(path, "is a damaged archive") from error
    return members


class Library:
    """The members of a GNU archive, by the symbols that its index says they define."""

    def __init__(self, path: Path) -> None:
        self._data = data = read_bytes(path)
        self._starts: dict[bytes, int] = {}
        if data.startswith(b"!<arch>\n/ "):
            index = self._content_at(8)
            count = int.from_bytes(index[:4], "big")
            starts = (int.from_bytes(index[4 + 4 * n : 8 + 4 * n], "big") for n in range(count))
            for name, start in zip(index[4 + 4 * count :].split(b"\0"), starts, strict=False):
                self._starts.setdefault(name, start)

    def member_with(self, symbol: str) -> bytes | None:
        start = self._starts.get(symbol.encode())
        return self._content_at(start) if start else None

    def _content_at(self, header: int) -> bytes:
        size = self._data[header + 48 : header + 58].strip()
        return (
            self._data[header + _HEADER : header + _HEADER + int(size)] if size.isdigit() else b""
        )
