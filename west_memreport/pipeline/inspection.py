"""From a path that the user names to the graphs and option costs of its images."""

from __future__ import annotations

from pathlib import Path

from ..analysis.options.own import charge_files
from ..analysis.options.source_options import SourceOptions
from ..analysis.options.why import Inquiry
from ..base.dataclasses import replace
from ..base.errors import InputError, MemreportError
from ..ledger.references.image_graph import ImageGraph
from ..readers.debug_info.units import DamagedDebugInfoError
from ..records.notice import Notice
from ..records.options import ImageOptions, Options
from ..records.why import Answer, Why
from .image import ImageAnalysis
from .inputs import Input, RevisionReader, check_name, open_input, refuse_revision

_NO_TREE = (
    "option costs need a Zephyr build directory, with its .config and compile_commands.json, and "
    "the sources where they were when it was built"
)


def _linked(path: Path, source: Input, only: str | None) -> list[ImageAnalysis]:
    if not source.images:
        raise InputError(path, "is not a build directory, and holds no ELF")
    return source.analyses(only)


def _notices_of(analysis: ImageAnalysis) -> list[Notice]:
    """Those of the link, its ledger and its references."""
    of_references = analysis.reference_notices()  # First, because it can add to the link's.
    return [replace(n, image=analysis.name) for n in (*analysis.link_notices(), *of_references)]


def options_of(
    path: Path, only: str | None = None, read_revision: RevisionReader = refuse_revision
) -> Options:
    """The options of a build's images, or those that a saved report has."""
    notices: list[Notice] = []
    source = open_input(path, read_revision)
    if source.report:
        saved = source.report.images
        check_name(only, [image.name for image in saved])
        found = [(image, image.options) for image in saved if only in (None, image.name)]
    else:
        found = []
        for analysis in _linked(path, source, only):
            if not analysis.files.parent and analysis.link:  # TF-M's images have no options.
                notices += _notices_of(analysis)
                found.append((analysis.ledger, analysis.option_costs(retained=True)))
    if not any(costs for _, costs in found):
        raise InputError(path, f"has no Kconfig options: {_NO_TREE}")
    images = []
    for image, costs in found:
        if not costs:
            notices.append(Notice("no-options", _NO_TREE, image.name))
            continue
        rest = {
            region.name: region.used - sum(cost.own.get(region.name, 0) for cost in costs)
            for region in image.regions
            if region.used
        }
        images.append(ImageOptions(image.name, tuple(rest), costs, rest))
    return Options(images=tuple(images), warnings=tuple(notices))


def _inlining(analyses: list[ImageAnalysis], name: str) -> list[str]:
    """The functions that have a copy of one with that name."""
    try:
        found = [one for a in analyses if a.link for one in a.parts.lookup.inlined(name)]
    except DamagedDebugInfoError:
        return []
    return sorted({host.item.name for function in found for host in function.hosts})


def why(path: Path, name: str, only: str | None = None) -> Why:
    source = open_input(path)
    if source.report:
        is_log = any(notice.code == "log-only" for notice in source.report.warnings)
        what = "a build log" if is_log else "a saved report"
        raise InputError(path, f"is {what}; `why` needs the build's object files")
    notices: list[Notice] = []
    answers: list[Answer] = []
    unset: set[str] = set()
    inquiries: list[tuple[Inquiry, ImageGraph]] = []
    analyses = _linked(path, source, only)
    for analysis in analyses:
        if analysis.link:
            notices += _notices_of(analysis)
        if linked := analysis.references:
            tree = analysis.sources
            sources = {item.source for item in analysis.ledger.items if item.source}
            conditions = tree.conditions if tree.at_hand else {}
            owner = charge_files(sources, conditions, tree.config).owner
            inquiry = Inquiry(linked, owner, SourceOptions(linked, tree) if tree.at_hand else None)
            answers += inquiry.answers(name)
            unset |= tree.offered.keys() - tree.config.keys()
            inquiries.append((inquiry, linked))
    if answers:
        asked = {answer.image for answer in answers}
        return Why(answers=tuple(answers), warnings=tuple(n for n in notices if n.image in asked))
    if not inquiries:
        raise InputError(path, "has no linker map, which `why` needs to find the object files")
    message = f"{name!r} is not in the image"
    if name in unset:
        message += ": it is not set in this build"
    elif hosts := _inlining(analyses, name):
        message = (
            f"{name!r} has no symbol of its own: it is inlined into {hosts[0]}"
            f"{' and others' * bool(hosts[1:])}; `memreport show` gives every copy"
        )
    elif any(linked.graph.defines(name) for _, linked in inquiries):
        message += ": it was compiled, and the linker dropped it because nothing refers to it"
    elif near := [found for inquiry, _ in inquiries for found in inquiry.suggestions(name)]:
        message += f"; did you mean {', '.join(dict.fromkeys(near))}?"
    if any(notice.code == "lto-references" for notice in notices):
        message += " (under LTO, many functions are inlined and lose their names)"
    raise MemreportError(message)
