"""From a path and a name to what is inside the things that have that name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..analysis.parts.lookup import Subject
from ..base import observed
from ..base.dataclasses import replace
from ..base.errors import InputError, MemreportError
from ..readers.debug_info.units import DamagedDebugInfoError
from ..records.notice import Notice
from ..records.owners import is_own
from ..records.parts import Match, Show
from ..records.report import Item
from .image import ImageAnalysis
from .inputs import open_images

_REFUSAL = "has none of its build's files; `show` needs a build directory, an ELF or a map"
_CLONE = re.compile(r"(\.(constprop|isra|lto_priv|llvm))?\.\d+| \[clone [^\]]*\]")


class _Found(NamedTuple):
    analysis: ImageAnalysis
    subject: Subject
    match: Match


def show(
    path: Path,
    name: str,
    only: str | None = None,
    *,
    with_code: bool = False,
    against: Path | None = None,
) -> Show:
    images = _linked(path, only)
    found = _find(images, name, with_code or bool(against))
    older = _find(_linked(against, None), name, True) if against else []
    if not found and not older:
        raise MemreportError(_not_found(images, name))
    matches = [_advised(one) for one in found]
    if against:
        roles = {analysis.files.role for analysis in images}
        older = [one for one in older if one.analysis.files.role in roles] or older
        pairs = [_take_older(one, older) for one in found]
        matches = list(map(_compared, matches, found, pairs))
    sizes = [
        analysis.parts.code_size(one.subject for one in found if one.analysis is analysis)
        for analysis in images
    ]
    asked = [a for a in images if any(one.analysis is a for one in found)]
    return Show(
        matches=tuple(match if with_code else replace(match, code=()) for match in matches),
        code_size=sum(size or 0 for size in sizes) if any(sizes) else None,
        removed=tuple(replace(one.match, code=()) for one in older),
        warnings=tuple(notice for analysis in asked for notice in _notices(analysis)),
    )


def _linked(path: Path, only: str | None) -> list[ImageAnalysis]:
    if images := [analysis for analysis in open_images(path, only, _REFUSAL) if analysis.link]:
        return images
    raise InputError(path, "failed before the linker wrote a map, so it has no symbols")


def _find(images: Sequence[ImageAnalysis], name: str, with_code: bool) -> list[_Found]:
    found = []
    for analysis in images:
        try:
            for subject in analysis.parts.lookup.find(name):
                match = analysis.parts.match(subject, with_code=with_code)
                found.append(_Found(analysis, subject, match))
        except DamagedDebugInfoError as error:
            raise _unreadable(analysis, error) from error
    return sorted(found, key=lambda one: (-one.match.size, one.match.name, one.match.source or ""))


def _unreadable(analysis: ImageAnalysis, error: Exception) -> InputError:
    files = analysis.files
    cause = f"has debug information that is damaged, or in a form that is not supported ({error})"
    return InputError(files.elf or files.map or files.name, cause)


def _advised(found: _Found) -> Match:
    try:
        advice, notes = found.analysis.adviser.on(found.subject)
    except DamagedDebugInfoError as error:
        raise _unreadable(found.analysis, error) from error
    return replace(found.match, advice=advice, notes=(*found.match.notes, *notes))


def _not_found(images: Sequence[ImageAnalysis], name: str) -> str:
    message = f"no symbol, inlined function or structure is called {name!r}"
    if not any(analysis.parts.program.has_debug_info for analysis in images):
        message = (
            f"no symbol is called {name!r}, and without debug information (-g) the types and "
            "inlined functions are not known"
        )
    try:
        near = [found for analysis in images for found in analysis.parts.lookup.near_names(name)]
    except DamagedDebugInfoError:
        near = []
    near = [found for found in dict.fromkeys(near) if found != name]
    return message + (f"; did you mean {', '.join(near)}?" if near else "")


def _notices(analysis: ImageAnalysis) -> Iterator[Notice]:
    program, files = analysis.parts.program, analysis.files
    # What is missing of a symbol's parts is said with the symbol.
    of_link = (n for n in analysis.link_notices() if n.code.startswith(("bad-", "map-", "missing")))
    yield from (replace(notice, image=analysis.name) for notice in of_link)
    if not program.has_debug_info:
        cause = "there is no debug information, so only sizes are known; compile with -g"
        if program.is_link_time_optimised and not files.elf:
            cause = "a link with LTO leaves no debug information if it fails; build without LTO"
        yield Notice("no-debug-info", cause, analysis.name)
    elif analysis.debug_info and analysis.debug_info.damaged:
        yield Notice("bad-dwarf", "some of the debug information is damaged", analysis.name)
    built = files.elf or files.map
    edited = [
        source
        for source, path in sorted(program.named_files)
        if built and is_own(source) and not path.startswith("//") and observed.is_file(path)
        if Path(path).stat().st_mtime > built.stat().st_mtime
    ]
    if edited:
        text = f"{edited[0]} has changed since the build, so its lines may have moved"
        yield Notice("stale-source", text, analysis.name)


def _take_older(new: _Found, older: list[_Found]) -> _Found | None:
    """The likeliest of the same name, which is then no longer in `older`."""

    def likeness(old: _Found) -> tuple[bool, ...]:
        files = [(one.match.source or "").partition(":")[0] for one in (old, new)]
        is_same_image = old.analysis.files.role == new.analysis.files.role
        return is_same_image, files[0] == files[1], old.match.name == new.match.name

    key = (new.match.kind, _CLONE.sub("", new.match.name))
    alike = [old for old in older if (old.match.kind, _CLONE.sub("", old.match.name)) == key]
    if best := max(alike, key=likeness, default=None):
        older[:] = [old for old in older if old is not best]
    return best


def _compared(match: Match, new: _Found, old: _Found | None) -> Match:
    from ..analysis.parts.comparison import compare

    against = compare(old.match if old else None, match, _plain_code(old), _plain_code(new))
    return replace(match, against=against)


def _plain_code(found: _Found | None) -> list[str] | None:
    if not found or not isinstance(found.subject, Item) or found.match.kind != "function":
        return None
    parts = found.analysis.parts
    span = parts.program.span_of(found.subject)
    listing = parts.listings.of(span) if span else None
    if listing is None:
        return None
    # Each constant shows where it is loaded, and a nop only aligns the constants.
    return [line.plain for line in listing if not line.plain.startswith((".word", ".byte", "nop"))]
