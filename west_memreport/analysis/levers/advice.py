"""Savings that need a change of source."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.elf import SHF_EXECINSTR, SHF_WRITE
from ...records.advice import Advice
from ...records.owners import is_own
from ...records.report import Image

_DOUBLE = re.compile(r"__aeabi_(c?d[a-z2]+|u?[ilf]2d)|__[a-z]+df(sf|si|di)?\d?")
_MIN_TABLE = 128
_MIN_COPY = 32
_MOST = 5


def advice_for(linked: ImageGraph, image: Image) -> tuple[Advice, ...]:
    found = [*_soft_float(linked), *_writable_tables(linked), *_copies(linked), *_models(image)]
    return tuple(sorted(found, key=lambda advice: -sum((advice.saves or {}).values())))


def _name(linked: ImageGraph, node: SectionNode) -> str:
    index = linked.item_at(node)
    return node.name if index is None else linked.image.items[index].name


def _few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _soft_float(linked: ImageGraph) -> Iterator[Advice]:
    routines = {
        node
        for item, node in zip(linked.image.items, linked.node_of, strict=True)
        if node and any(_DOUBLE.fullmatch(name or "") for name in (item.symbol, *item.aliases))
    }
    callers = [n for n in linked.graph.nodes if n not in routines and routines & n.edges.keys()]
    if not (own := [node for node in callers if is_own(node.source)]):
        return
    staying = [target for node in callers if node not in own for target in node.edges]
    held = {node for node in staying if node in routines}
    waiting = list(held)
    for node in waiting:
        waiting += (more := routines & node.edges.keys() - held)
        held |= more
    saves = sum((Counter(node.sizes) for node in routines - held), Counter[str]())
    if saves:
        yield Advice(
            f"`double` arithmetic in {_few([_name(linked, node) for node in own])}",
            "It is done in software. Use `float`, with an `f` after each constant, or integers.",
            dict(saves),
        )


def _is_filled(node: SectionNode) -> bool:
    """A variable that starts as mostly zeros is state, and no table."""
    content = node.member.content(node.section) if node.member and node.section else b""
    return 8 * (len(content) - content.count(0) + 4 * len(node.edges)) >= len(content) > 0


def _writable_tables(linked: ImageGraph) -> Iterator[Advice]:
    items = linked.image.items
    copied = {item.run_address for item in items}
    tables = [
        item
        for item, node in zip(items, linked.node_of, strict=True)
        if item.kind == "data" and item.address in copied and item.run_address is None
        if item.size >= _MIN_TABLE and item.symbol and is_own(item.source)
        if (item.section or "").strip(".") in ("data", "datas")  # Kernel objects lie elsewhere.
        if node and _is_filled(node)
    ]
    for item in sorted(tables, key=lambda item: -item.size)[:_MOST]:
        yield Advice(
            f"{item.name} in {item.source} is not `const`",
            "If nothing writes to it, make it `const`, and it is no longer copied to RAM.",
            {item.region: item.size},
        )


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
            f"{len(group)} identical {'functions' if is_code else 'constants'}: {_few(names)}",
            "Keep one, and use it everywhere. A `static` definition in a header does this.",
            dict(sum((Counter(node.sizes) for node in group[1:]), Counter[str]())),
        )


def _models(image: Image) -> Iterator[Advice]:
    if image.inference or image.models:
        from ..models.advice import savings

        for saving in savings(image):
            yield Advice(saving.what, saving.how, saving.regions or None)
