"""Adding option costs, and on request the reference graph, to an image's report."""

from __future__ import annotations

from ..ledger.link import Link
from ..notice import Notice
from ..report import Image


def attach_options(image: Image, link: Link) -> tuple[Image, list[Notice]]:
    return image, []
