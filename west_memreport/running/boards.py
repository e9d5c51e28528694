"""Completing a board name that Zephyr would reject, from Zephyr's own board data.

`scripts/list_boards.py` validates every SoC on each call, which takes seconds; here only the files
that mention the name are parsed.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base.errors import InputError, MemreportError
from ..base.files import read_optional
from ..readers.yaml_nodes import read_yaml

_TARGET = re.compile(r"([^@/]+)(@[^@/]+)?(?:/([^@]*))?")
_APPLICATION_CORE = "cpuapp"


@dataclass(frozen=True)
class BoardRoots:
    boards: Sequence[Path]
    socs: Sequence[Path]

    @classmethod
    def of(cls, zephyr: Path, modules: Iterable[Path], extra: Iterable[Path]) -> BoardRoots:
        """Zephyr's, each module's, and folders that may hold both boards and SoCs."""
        roots: dict[str, list[Path]] = {key: [zephyr] for key in ("board_root", "soc_root")}
        for folder in extra:
            for paths in roots.values():
                paths.append(folder)
        for module in modules:
            for name in ("module.yml", "module.yaml"):
                settings = _get(_get(_load(module / "zephyr" / name), "build"), "settings")
                for key, paths in roots.items():
                    if isinstance(root := _get(settings, key), str):
                        paths.append(module / root)
        return cls(*(list(dict.fromkeys(p.resolve() for p in paths)) for paths in roots.values()))


def _load(path: Path, mentioning: Sequence[str] = ("",)) -> Any:
    text = read_optional(path)
    try:
        return read_yaml(path) if any(word in text for word in mentioning) else None
    except InputError:
        return None  # Zephyr will say what is wrong with it.


def _get(node: Any, key: str) -> Any:
    return node.get(key) if isinstance(node, dict) else None


def _entries(node: Any, key: str) -> list[dict[str, Any]]:
    value = _get(node, key)
    entries = value if isinstance(value, list) else [value]
    return [entry for entry in entries if isinstance(entry, dict)]


def _files(roots: Sequence[Path], folder: str, name: str) -> Iterator[Path]:
    for root in roots:
        for parent, _, names in os.walk(root / folder):
            if name in names:
                yield Path(parent, name)


def _cores(socs: Sequence[str], roots: BoardRoots) -> dict[str, list[str]]:
    cores: dict[str, list[str]] = {soc: [] for soc in socs}
    for file in _files(roots.socs, "soc", "soc.yml"):
        groups = [_load(file, socs)]
        for level in ("family", "series"):
            groups += [entry for group in groups for entry in _entries(group, level)]
        for soc in (entry for group in groups for entry in _entries(group, "socs")):
            if (name := str(soc.get("name", soc.get("extend")))) in cores:
                cores[name] += [str(core.get("name")) for core in _entries(soc, "cpuclusters")]
    return cores


def _variants(node: Any, below: str, core: str = "") -> Iterator[str]:
    for variant in _entries(node, "variants"):
        if not core or variant.get("cpucluster") == core:
            qualifier = f"{variant.get('qualifier', below)}/{variant.get('name')}"
            yield qualifier
            yield from _variants(variant, qualifier)


def board_targets(name: str, roots: BoardRoots) -> tuple[dict[str, list[str]], list[str]]:
    """A board's SoCs with their cores, and every qualifier that it accepts."""
    entries = [
        entry
        for file in _files(roots.boards, "boards", "board.yml")
        if (data := _load(file, [name]))
        for entry in (*_entries(data, "board"), *_entries(data, "boards"))
        if name in (str(entry.get("name")), str(entry.get("extend")))
    ]
    socs = [soc for entry in entries for soc in _entries(entry, "socs")]
    cores = _cores([str(soc.get("name")) for soc in socs], roots) if socs else {}
    qualifiers: list[str] = []
    for soc in socs:
        soc_name = str(soc.get("name"))
        for core in cores[soc_name] or [""]:
            base = f"{soc_name}/{core}" if core else soc_name
            qualifiers += [base, *_variants(soc, base, core)]
    qualifiers += [qualifier for entry in entries for qualifier in _variants(entry, "")]
    return cores, qualifiers


def complete_board(board: str, roots: BoardRoots, renamed: str = "") -> str:
    """`board` itself unless Zephyr would reject it for lacking a SoC or core.

    `renamed` is the CMake text that defines aliases and deprecated names, which are Zephyr's to
    resolve. Raises MemreportError with the choices if there is no obvious one.
    """
    match = _TARGET.fullmatch(board)
    if not match:
        return board
    name, revision, given = match[1], match[2] or "", match[3] or ""
    known = (
        rf"\b{re.escape(name)}(_BOARD_ALIAS|{re.escape('/' + given if given else '')}_DEPRECATED)\b"
    )
    if re.search(known, renamed):
        return board
    cores, qualifiers = board_targets(name, roots)
    only = next(iter(cores)) if len(cores) == 1 else None
    if (given and given not in cores) or (given or only) in qualifiers or not cores:
        return board
    named_after = max((soc for soc in cores if soc in name), key=len, default=None)
    soc = given or only or named_after
    if soc and (len(cores[soc]) < 2 or _APPLICATION_CORE in cores[soc]):
        core = [_APPLICATION_CORE] if len(cores[soc]) > 1 else cores[soc]
        return "/".join([name + revision, soc, *core])
    choices = ", ".join(f"{name}{revision}/{q}" for q in qualifiers if q.startswith(given))
    raise MemreportError(f"board {board} has several targets; choose one of: {choices}")
