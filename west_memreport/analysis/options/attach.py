"""Adding option costs, and on request the reference graph, to an image's report."""

from __future__ import annotations

from pathlib import Path

from ...base.dataclasses import replace
from ...ledger.link import Link
from ...records.notice import Notice
from ...records.report import Image

NO_MAP = Notice(
    "no-references", "references are read with the help of the linker map; there is none"
)


def attach_options(
    image: Image, link: Link, cache_file: Path | None = None
) -> tuple[Image, list[Notice]]:
    linked, notices = None, []
    if link.files.settings.references:
        if link.map:
            from ...ledger.references.image_graph import ImageGraph

            linked = ImageGraph(image, link)
            image, notices = replace(image, references=linked.record()), list(linked.notices())
        else:
            notices = [NO_MAP]
    if link.files.config and link.files.cache:
        from .costs import option_costs
        from .source_tree import SourceTree

        costs = option_costs(image, SourceTree(link.files), linked, cache_file)
        image = replace(image, options=costs)
    return image, notices
