"""Options that keep asserts and log calls, but take their text or make them simpler.

The line table cannot tell the parts of one macro's code apart. So the strings that a call loses are
counted, and its instructions are reckoned from what a call with such arguments takes.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ...ledger.references.graph import SectionNode
from ...ledger.references.literals import Use
from ...ledger.references.removal import Removal, bits
from ...readers.c_source.text import split_outside
from .guarded import GuardedCode, GuardedLines

_CALL, _ARGUMENT, _ADDRESS = 4, 2, 8
"""Bytes of code for a call, for passing a value, and for making an address without a pool."""
_LINE_NUMBER = 4
"""Bytes of code for the number that goes with each use of a file's name."""
_FILE_NAME = re.compile(rb"\S+\.(?:c|h|cc|cpp|cxx|hpp)")
_VERBOSE, _MINIMAL = "CONFIG_ASSERT_VERBOSE", "CONFIG_LOG_MODE_MINIMAL"
_NO_MESSAGE, _NO_TEST, _NO_FILE = (f"CONFIG_ASSERT_NO_{x}_INFO" for x in ("MSG", "COND", "FILE"))
_STRIPPED = "CONFIG_LOG_FMT_SECTION_STRIP"
_FILTERING, _FILTER_TEST = "CONFIG_LOG_RUNTIME_FILTERING", 10
"""The bytes with which each log call loads, masks and compares its module's present level."""
_FAILURE_TO_TEST = 2
"""How many times as long as its test and its trap the calls of a failed assert are."""
_MINIMAL_TEXT = len("%c: \n")
OPTIONS = (_VERBOSE, _MINIMAL, _NO_MESSAGE, _NO_TEST, _NO_FILE, _STRIPPED)


def trim_messages(
    guarded: GuardedLines,
    failing: Iterable[Use],
    changed: Mapping[str, str],
    values: Mapping[str, str],
    removal: Removal,
) -> bool:
    """Adds to a removal that already has what goes whole. Whether there was anything to add.
    `failing` are the calls that a failed assert makes."""
    before = len(removal.uses), removal.trimmed.total()
    roles = {
        "format": changed.get(_VERBOSE) == "n",
        "message": changed.get(_VERBOSE) == "n" or changed.get(_NO_MESSAGE) == "y",
        "test": changed.get(_VERBOSE) == "n" or changed.get(_NO_TEST) == "y",
        "file": changed.get(_NO_FILE) == "y",
    }
    if changed.get("CONFIG_ASSERT") == "n":
        for node, mask in _failures(failing, removal.parts).items():
            unseen = mask & ~removal.parts[node]
            removal.parts[node] |= unseen
            removal.trimmed[node] += unseen.bit_count() // _FAILURE_TO_TEST
    elif any(roles.values()):
        masks = _joined(guarded.compiled("assert", values), removal)
        for node, mask in _failures(failing, masks).items():
            masks[node] = masks.get(node, 0) | mask & ~removal.parts.get(node, 0)
        for node, mask in masks.items():
            _trim_asserts(guarded, node, mask, roles, removal)
    if changed.get(_MINIMAL) == "y":
        for stretch in guarded.compiled("log", values):
            _print_instead(guarded, stretch, removal)
    elif changed.get(_STRIPPED) == "y":
        for node, mask in _joined(guarded.compiled("log", values), removal).items():
            removal.uses.update((node, at) for at, _, _ in strings_of(guarded, node, mask))
    if changed.get(_FILTERING) == "n" and changed.get(_MINIMAL) != "y":
        for stretch in guarded.compiled("log", values):
            for node, mask in stretch.code.items():
                removal.trimmed[node] += min(
                    _FILTER_TEST, (mask & ~removal.parts.get(node, 0)).bit_count() // 3
                )
    return before != (len(removal.uses), removal.trimmed.total())


def _failures(calls: Iterable[Use], known: Mapping[SectionNode, int]) -> dict[SectionNode, int]:
    """The code of the asserts that no line leads to, such as the one in the head of Zephyr's loops
    over a section. It is taken to be their calls, and the arguments before each."""
    masks: dict[SectionNode, int] = {}
    for node, at in calls:
        if not known.get(node, 0) >> at & 1:
            masks[node] = masks.get(node, 0) | bits(max(0, at - 5 * _ARGUMENT), at + _CALL)
    return masks


def _joined(stretches: Iterator[GuardedCode], removal: Removal) -> dict[SectionNode, int]:
    masks: dict[SectionNode, int] = {}
    for stretch in stretches:
        for node, mask in stretch.code.items():
            masks[node] = masks.get(node, 0) | mask & ~removal.parts.get(node, 0)
    return masks


def strings_of(
    guarded: GuardedLines, node: SectionNode, mask: int
) -> Iterator[tuple[int, bytes, int]]:
    """The strings that this code uses: the relocation, the text, and the bytes that load it."""
    pool = guarded.literals.pool_of(node)
    seen: set[object] = set()
    for at, literal in guarded.literals.used_by.get(node, {}).items():
        if at in pool and all(mask >> load & 1 for load in pool[at]):
            yield at, literal.content, 4 + _ARGUMENT * len(pool[at])
        elif at not in pool and mask >> at & 1:
            # An address can take two instructions, each with its relocation.
            yield at, literal.content, 0 if literal in seen else _ADDRESS
            seen ^= {literal}


def _trim_asserts(
    guarded: GuardedLines, node: SectionNode, mask: int, roles: Mapping[str, bool], removal: Removal
) -> None:
    loads: dict[str, list[int]] = defaultdict(list)
    for at, text, size in strings_of(guarded, node, mask):
        role = "file" if _FILE_NAME.fullmatch(text) else "test"
        if text.startswith((b"\t", b"ASSERTION FAIL")):
            role = "message" if text.startswith(b"\t") else "format"
        if size:
            loads[role].append(len(guarded.literals.pool_of(node).get(at, [at])))
        if roles[role]:
            removal.uses.add((node, at))
            removal.trimmed[node] += size
            if role == "message" and size and not roles["format"]:
                removal.trimmed[node] += _CALL + _ARGUMENT * text.count(b"%")
    if roles["file"]:
        removal.trimmed[node] += _places(sum(loads["file"]), [] if roles["test"] else loads["test"])
    if not roles["format"]:
        return
    for at, target, _ in node.uses:
        if mask >> at & 1 and target.name.endswith(".assert_print"):
            removal.uses.add((node, at))
            removal.trimmed[node] += _CALL + 2 * _ARGUMENT


def _places(file_loads: int, tests: list[int]) -> int:
    """What a function's asserts lose with their places, besides the loads of the file's name.
    `tests` has the number of asserts with each text."""
    # An assert passes its place twice, and the name may wait in a register in between.
    passed = max(file_loads, 2 * sum(tests))
    # Without their lines, the failures of one test are alike, and the compiler keeps one.
    # Those of different tests at least share their last call.
    merged = (sum(tests) - len(tests)) * (2 * _ARGUMENT + _CALL) + _CALL * len(tests[1:])
    return _LINE_NUMBER * passed + _ARGUMENT * (passed - file_loads) + merged


def _print_instead(guarded: GuardedLines, stretch: GuardedCode, removal: Removal) -> None:
    """A minimal log call passes its level, its format and its arguments to one function."""
    arguments = len(split_outside(stretch.text.partition("(")[2], ",")) + 1
    for node, mask in stretch.code.items():
        mask &= ~removal.parts.get(node, 0)
        pool = guarded.literals.pool_of(node)
        for word in pool:
            mask &= ~bits(word, word + 4)
        stays = _ARGUMENT * arguments + _CALL + _MINIMAL_TEXT
        for at, target, _ in node.uses:
            if mask >> at & 1 or (at in pool and mask >> pool[at][0] & 1):
                if target in removal.nodes:
                    removal.uses.add((node, at))
                    stays -= 4 * (at in pool)
                elif at not in pool and not target.merged:
                    stays += _CALL + _ARGUMENT  # An argument calls a function.
        if mask:
            removal.trimmed[node] += mask.bit_count() - stays
