"""The parts of every symbol of an image, for its report."""

from __future__ import annotations

from typing import Protocol

from ..analysis.parts.matches import Parts
from ..analysis.source_advice.adviser import Adviser
from ..base.dataclasses import replace
from ..base.requirements import install_hint
from ..builds.image_files import ImageFiles
from ..readers.debug_info.units import DamagedDebugInfoError
from ..records.notice import Notice
from ..records.parts import Details, Match
from ..records.report import Item


class _Analysis(Protocol):
    files: ImageFiles

    @property
    def parts(self) -> Parts: ...

    @property
    def adviser(self) -> Adviser: ...


def _advised(analysis: _Analysis, item: Item) -> Match:
    match = analysis.parts.match(item, with_code=analysis.files.settings.code)
    advice, notes = analysis.adviser.on(item)
    return replace(match, advice=advice, notes=(*match.notes, *notes))


def details_of(analysis: _Analysis) -> Details:
    """What cannot be read costs the report only its details."""
    try:
        program = analysis.parts.program
        if program.has_debug_info and program.symbols:
            return Details(tuple(_advised(analysis, item) for item in program.symbols))
        cause = "there is no debug information; compile with -g"
    except DamagedDebugInfoError:
        cause = "the debug information is damaged"
    except ModuleNotFoundError as error:
        cause = install_hint(error.name, portable=True)
    message = f"the parts of the symbols are not known: {cause}"
    return Details((), (Notice("no-details", message, analysis.files.name),))
