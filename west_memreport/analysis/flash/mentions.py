"""The partitions that C sources name, directly or through macros.

A partition's offset and ID are plain numbers once they are compiled, so only the sources tell.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ...readers.c_source.macros import Macros
from ...records.flash import Partition
from .layout import FlashLayout
from .uses import referred_to

_ACCESSOR = re.compile(r"PARTITION|NODELABEL|FLASH_AREA|DT_CHOSEN|DT_ALIAS|DT_PATH|MAPPED")
_EXISTS = re.compile(
    r"\b(?:(?:FIXED_PARTITION|PARTITION|FLASH_AREA_LABEL)_EXISTS|DT_HAS_CHOSEN)\(\s*(\w+)\s*\)"
    r"|\bDT_(?:NODE|FIXED_PARTITION)_EXISTS\(\s*DT_(?:NODELABEL|CHOSEN|ALIAS)\(\s*(\w+)\s*\)\s*\)"
)
_OPEN_CALL = re.compile(r"(\w+)\s*\([^()]*$")


class Mention(NamedTuple):
    partition: Partition
    path: str
    sure: bool
    """False if it is under an `#if` that the configuration does not decide."""


class _Name(NamedTuple):
    """A word that stands for a partition."""

    word: str
    partition: Partition
    home: str | None = None
    """The source file that defines it; None if every file can see it."""
    sure: bool = True
    ordinary: bool = False
    """A word such as `storage`, which counts only as the argument of a devicetree macro."""


def _token(name: str) -> str:
    return re.sub(r"\W", "_", name).lower()


def _names_in(flash: FlashLayout) -> Iterator[_Name]:
    words = [
        (word, partition)
        for partition, node in flash.nodes.items()
        for word in (*node.labels, node.name, *node.strings("label"))
    ]
    for holder in (flash.chosen, flash.root.child("aliases")):
        for name, value in holder.properties.items():
            if name not in ("zephyr,flash", "zephyr,code-partition"):  # These mean "this image".
                words += ((name, partition) for partition in referred_to(flash, value))
    for word, partition in words:
        if word := _token(word):
            yield _Name(word, partition, ordinary="partition" not in word or word == "partition")


class PartitionMentions:
    """`defines` are the macros that the compiler's command line gives, with their bodies."""

    def __init__(
        self,
        flash: FlashLayout,
        config: Mapping[str, str],
        sources: Sequence[str],
        headers: Sequence[str],
        defines: Mapping[str, str],
        read: Callable[[str], str],
    ) -> None:
        self._flash, self._config, self._read = flash, config, read
        self._sources, self._headers = sources, dict.fromkeys(headers)
        self._defines = defines

    def find(self, wanted: Collection[Partition]) -> list[Mention]:
        waiting = [
            name for name in dict.fromkeys(_names_in(self._flash)) if name.partition in wanted
        ]
        waiting += [
            name._replace(word=macro)
            for macro, body in self._defines.items()
            for name in waiting
            if name.word in re.findall(r"\w+", body)
        ]
        seen, found = set(waiting), []
        while waiting:
            name = waiting.pop()
            seeing = [name.home] if name.home else [*self._sources, *self._headers]
            for path in seeing:
                if name.word not in self._text(path, name):
                    continue
                for result in self._follow(name, path):
                    if isinstance(result, Mention):
                        found.append(result)
                    elif result not in seen:
                        seen.add(result)
                        waiting.append(result)
        return sorted(set(found), key=lambda m: (not m.sure, m.path, m.partition.address))

    def calls(self, pattern: re.Pattern[str], path: str) -> str | None:
        """The first match in the code of a file that this build can have compiled."""
        if not pattern.search(self._read(path)):
            return None
        matches = pattern.finditer(self._macros.file(path).code)
        return next(
            (m[1] for m in matches if self._macros.is_compiled(path, m.start()) is not False), None
        )

    def _text(self, path: str, name: _Name) -> str:
        """Empty for most files where the word is an ordinary one, which spares parsing them."""
        text = self._read(path)
        if name.ordinary and name.word in text:
            alone = rf"{name.word}(?<=[(,\s]{name.word})[ \t]*(?:[),]|/[/*]|\r?$)"
            return text if re.search(alone, text, re.M) else ""
        return text

    def _follow(self, name: _Name, path: str) -> Iterator[Mention | _Name]:
        """Each use of a name in a file, and each macro there that stands for it."""
        file = self._macros.file(path)
        code = file.code
        for match in re.finditer(rf"{name.word}\b(?<!\w{name.word})", code):
            start = match.start()
            macro = file.directive_at(start)
            if macro and not (macro.keyword == "define" and macro.word):
                continue  # A test, or the name of the macro that is being defined.
            is_argument = self._is_argument(code, start, path)
            is_body = bool(macro and not code[macro.end : start].strip())
            if name.ordinary and not (is_argument or is_body):
                continue
            if (compiled := self._macros.is_compiled(path, start)) is False:
                continue
            sure = name.sure and bool(compiled)
            if macro:
                home = name.home or (None if path in self._headers else path)
                yield _Name(
                    macro.word, name.partition, home, sure, name.ordinary and not is_argument
                )
            else:
                yield Mention(name.partition, path, sure)

    def _is_argument(self, code: str, position: int, path: str) -> bool:
        """Whether a word is given to a devicetree macro, or to a macro that wraps one."""
        call = _OPEN_CALL.search(code, max(0, position - 120), position)
        if not call or not call[1].isupper():
            return False
        if _ACCESSOR.search(call[1]):
            return True
        return any(_ACCESSOR.search(m.body) for m in self._macros.compiled(call[1], path))

    @cached_property
    def _macros(self) -> Macros:
        return Macros(self._headers, self._answered, self._config)

    def _answered(self, path: str) -> str:
        text = self._read(path)
        asks = "_EXISTS" in text or "DT_HAS_CHOSEN" in text
        return _EXISTS.sub(self._answer, text) if asks else text

    def _answer(self, question: re.Match[str]) -> str:
        """`1` or `0` for a question of whether a node exists. Asking is no use of it."""
        word = question[1] or question[2]
        if word in self._known_words:
            return "1"
        return "0" if word.islower() else "UNDECIDED"  # A macro, which stands for some label.

    @cached_property
    def _known_words(self) -> set[str]:
        root = self._flash.root
        names = [label for node in root.walk() for label in node.labels]
        names += (*self._flash.chosen.properties, *root.child("aliases").properties)
        names += (label for node in self._flash.nodes.values() for label in node.strings("label"))
        return set(map(_token, names))
