"""One image's reference graph, joined to its items."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from ...records.notice import Notice
from ...records.options import ROOT, UNKNOWN, References
from ...records.report import Image
from ..link import Link
from .footprint import weigh
from .graph import LTO, ReferenceGraph, SectionNode
from .retention import Collector, retained_by_each

_MAX_HIDDEN = 0.1
"""With more of the code than this out of sight, retained sizes are unknown."""


class ImageGraph:
    def __init__(self, image: Image, link: Link) -> None:
        self.image, self.graph = image, ReferenceGraph(link)
        self.node_of = weigh(self.graph, link, image.items)
        self.objects = link.objects
        self.map_preamble = link.map.preamble if link.map else ""
        sections = link.map.sections if link.map else ()
        self.empty_sections = {section.name for section in sections if not section.size}
        self._has_script = link.script is not None

    @cached_property
    def collector(self) -> Collector:
        return Collector(self.graph)

    @cached_property
    def complete(self) -> bool:
        return not any(node.sizes for node in (*self.graph.opaque, *self.graph.unexplained))

    @cached_property
    def measures(self) -> bool:
        """Whether enough is known to say what something retains."""
        hidden = {*self.graph.opaque, *self.graph.unexplained}
        sizes = [(node in hidden, node.row.size) for node in self.graph.nodes if node.row]
        return sum(size for out, size in sizes if out) <= _MAX_HIDDEN * sum(s for _, s in sizes)

    def notices(self) -> Iterator[Notice]:
        graph = self.graph
        effect = "rough" if self.measures else "unknown"
        effect = f"so chains of references stop short and retained sizes are {effect}"
        missing = sorted({node.object for node in graph.opaque if node.root != LTO})
        if any(node.root == LTO for node in graph.opaque):
            yield Notice(
                "lto-references",
                f"link-time optimisation leaves no object files to read, {effect}; "
                "a build without LTO has the answer",
            )
        elif missing:
            name = missing[0].replace("\\", "/").rpartition("/")[2]
            others = f" and {len(missing) - 1} more object files" if missing[1:] else ""
            yield Notice("missing-objects", f"{name}{others} cannot be read, {effect}")
        elif not self.complete:
            size = sum(node.row.size for node in graph.unexplained if node.row)
            cause = (
                "the object files may have changed since the link"
                if self._has_script
                else "the linker script is not at hand"
            )
            message = f"no reason was found for {size:,} B to be linked ({cause}), {effect}"
            yield Notice("unexplained-sections", message)

    def item_at(self, node: SectionNode, offset: int = 0) -> int | None:
        """The item at an offset in a node, as it runs."""
        items = self.image.items
        running = [i for i in node.items if items[i].run_address is None] or node.items
        address = (node.row.address if node.row else 0) + offset
        inside = (
            i for i in running if items[i].address <= address < items[i].address + items[i].size
        )
        return next(inside, running[0] if running else None)

    def record(self) -> References:
        referrers = self.collector.referrers
        retained = retained_by_each(self.graph) if self.measures else {}
        parents, lists, sizes = [], [], []
        roots: dict[str, list[int]] = defaultdict(list)
        for index, (item, node) in enumerate(zip(self.image.items, self.node_of, strict=True)):
            parent = UNKNOWN
            step = node
            while step and step.parent and not step.parent.items:  # It takes no room.
                step = step.parent
            if step and step.parent:
                parent = self.item_at(step.parent, step.parent.edges[step]) or 0
            elif step and step.root:
                parent = ROOT
                roots[step.root].append(index)
            direct = (self.item_at(r, r.edges[node]) for r in referrers[node]) if node else ()
            parents.append(parent)
            lists.append(tuple(sorted({i for i in direct if i is not None})))
            size = retained[node][item.region] if node in retained and node else 0
            sizes.append(max(size, item.size))
        by_reason = {reason: tuple(indices) for reason, indices in sorted(roots.items())}
        of_items = [retained[n] if n and n in retained else Counter[str]() for n in self.node_of]
        by_region = {
            region.name: tuple(
                size if item.region == region.name else kept.get(region.name, 0)
                for item, kept, size in zip(self.image.items, of_items, sizes, strict=True)
            )
            for region in self.image.regions
            if region.used and retained
        }
        own = tuple(sizes) if retained else ()
        return References(tuple(parents), tuple(lists), own, by_reason, self.complete, by_region)
