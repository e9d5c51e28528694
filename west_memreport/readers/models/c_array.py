"""The arrays of bytes in C source, as `xxd -i` and the converters write a model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .flatbuffer import FormatError

SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inc")

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
# A string that is not closed ends with its line. If it did not match, each quote in it would start
# another search to that end.
_COMMENT = re.compile(rf"('\\?\"'|{_STRING}?)|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_DEFINITION = re.compile(r"\b(\w+)\s*\[[^\[\]]{0,200}\][^\[\]{};=]{0,200}(?:=\s*(?=[{\"])|(?=\{))")
_STRINGS = re.compile(rf'\{{?\s*(?=")((?:{_STRING}\s*)*)', re.S)
_NOT_PLAIN_DATA = re.compile(r"\b(const|constexpr|section)\b|CONST")
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.M)
_CAST = re.compile(r"\([\w ]{1,30}\)")
_NUMBER = re.compile(r"([-+]?)(?:0[xX]([\da-fA-F]+)|(0[0-7]*)|([1-9]\d{0,9}))[uUlL]*")
_MAX_ARRAYS = 20_000


class Array(NamedTuple):
    name: str | None
    """None in a file that is only the list of values, made to be included between braces."""
    data: bytes
    fault: str | None = None
    """Why `data` stops before the array's end, as the rest of a sentence about the array."""
    lacks_const: bool = False


def read_arrays(text: str) -> Iterator[Array]:
    """Every array with a value. Of one that holds anything but bytes, the bytes up to that."""
    text = _COMMENT.sub(lambda match: match[1] or " ", text.replace("\\\n", ""))
    position = 0
    count = 0
    while definition := _DEFINITION.search(text, position):
        if (count := count + 1) > _MAX_ARRAYS:
            raise FormatError(f"has more than the limit of {_MAX_ARRAYS:,} arrays")
        name, start = definition[1], definition.end()
        lacks_const = _lacks_const(text[position:start])
        if strings := _STRINGS.match(text, start):
            position = strings.end()
            data = b"".join(map(_unescaped, re.findall(_STRING, strings[1], re.S)))
            if text.startswith('"', position):
                yield Array(name, data, "is cut off inside a string")
                return
            is_cut = position == len(text)
            yield Array(name, data, "is cut off after a string" if is_cut else None, lacks_const)
        elif (position := text.find("}", start)) >= 0:
            yield _values(name, text[start + 1 : position])._replace(lacks_const=lacks_const)
        else:
            yield Array(name, _values(name, text[start + 1 :]).data, "has no closing brace")
            return
    if not position:
        yield _values(None, text)


def _lacks_const(before: str) -> bool:
    """Of the declaration that ends some source. One with a section is where the script puts it."""
    declaration = re.split("[;{}]", _DIRECTIVE.sub("", before))[-1]
    return not _NOT_PLAIN_DATA.search(declaration)


def _unescaped(literal: str) -> bytes:
    try:
        return literal[1:-1].replace("\\?", "?").encode().decode("unicode_escape").encode("latin-1")
    except UnicodeError as error:
        raise FormatError("has a string with an escape that is not a byte") from error


def _byte(word: str) -> int | None:
    if not (match := _NUMBER.fullmatch(word)):
        return None
    digits, base = next((d, b) for d, b in zip(match.groups()[1:], (16, 8, 10), strict=True) if d)
    value = int(match[1] + digits, base)
    return value & 0xFF if -128 <= value <= 255 else None


def _values(name: str | None, body: str) -> Array:
    words = _CAST.sub("", body).replace(",", " ").split()
    known = {word: value for word in set(words) if (value := _byte(word)) is not None}
    count = next((index for index, word in enumerate(words) if word not in known), len(words))
    data = bytes([known[word] for word in words[:count]])
    if count == len(words):
        return Array(name, data)
    if words[count].startswith("#"):
        return Array(name, data, "is filled by the preprocessor; name the file that it includes")
    return Array(name, data, f"has {words[count][:40]!r} where byte {count:,} should be")
