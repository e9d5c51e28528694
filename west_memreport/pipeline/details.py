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
from ..records.parts import Details


class _Analysis(Protocol):
    files: ImageFiles

    @property
    def parts(self) -> Parts: ...

    @property
    def adviser(self) -> Adviser: ...


def details_of(analysis: _Analysis) -> Details:
    """What cannot be read costs the report only its details."""
    with_code, matches = analysis.files.settings.code, []
    try:
        parts = analysis.parts
        for item in parts.program.symbols if parts.program.has_debug_info else ():
            match = parts.match(item, with_code=with_code)
            advice, notes = analysis.adviser.on(item)
            matches.append(replace(match, advice=advice, notes=(*match.notes, *notes)))
        if matches:
            return Details(tuple(matches))
        cause = "there is no debug information; compile with -g"
    except DamagedDebugInfoError:
        cause = "the debug information is damaged"
    except ModuleNotFoundError as error:
        cause = install_hint(error.name, portable=True)
    message = f"the parts of the symbols are not known: {cause}"
    return Details((), (Notice("no-details", message, analysis.files.name),))
