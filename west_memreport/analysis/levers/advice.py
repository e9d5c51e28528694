"""The advice that `shrink` gives: that on the source, on identical copies and on models."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.elf import SHF_EXECINSTR, SHF_WRITE
from ...records.advice import Advice
from ...records.owners import is_own
from ...records.report import Image
from ..source_advice.adviser import ranked
from ..source_advice.wording import few

_MIN_COPY = 32
_MOST = 5


def advice_for(linked: ImageGraph, image: Image, on_source: Iterable[Advice]) -> tuple[Advice, ...]:
    return ranked((*on_source, *_copies(linked), *_models(image)))


def _name(linked: ImageGraph, node: SectionNode) -> str:
    index = linked.item_at(node)
    return node.name if index is None else linked.image.items[index].name


def _copies(linked: ImageGraph) -> Iterator[Advice]:
    """Read-only sections with the same bytes that refer to the same things from the same places."""
    alike: dict[object, list[SectionNode]] = defaultdict(list)
    for node in linked.graph.nodes:
        section = node.section
        if not (node.member and section and node.row) or node.root or node.merged:
            continue
        if section.size >= _MIN_COPY and section.has_content and not section.flags & SHF_WRITE:
            targets = tuple((t, at) for t, at in node.edges.items() if "exidx" not in t.name)
            alike[node.member.content(section), targets].append(node)
    groups = [g for g in alike.values() if g[1:] and any(is_own(node.source) for node in g)]
    groups.sort(key=lambda group: -sum(sum(node.sizes.values()) for node in group[1:]))
    for group in groups[:_MOST]:
        is_code = group[0].section and group[0].section.flags & SHF_EXECINSTR
        names = [f"{_name(linked, node)} ({node.source})" for node in group]
        yield Advice(
            f"{len(group)} identical {'functions' if is_code else 'constants'}: {few(names)}",
            "Keep one, and use it everywhere. A `static` definition in a header does this.",
            dict(sum((Counter(node.sizes) for node in group[1:]), Counter[str]())),
            kind="copies",
        )


def _models(image: Image) -> Iterator[Advice]:
    if image.inference or image.models:
        from ..models.advice import savings

        for saving in savings(image):
            yield Advice(saving.what, saving.how, saving.regions or None, kind="model")
