"""Whether a variable can be used before the drivers have started.

Code learns an address only through a chain of references from one of the linker's roots. If every
such chain passes through `main()` or the definition of a static thread, nothing touches the
variable until the last init level has run.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph

_ORDINARY = re.compile(r"\.(text|data|bss|rodata)(\.|$)")
"""Any other section may be found by a loop over the linker's symbols, which no reference shows."""
_STATIC_THREAD = ".__static_thread_data."


def why_used_early(variables: Iterable[SectionNode], linked: ImageGraph) -> str | None:
    """None if only `main()` and static threads lead to them."""
    if not linked.complete:
        return "not all of the image's references are known"
    waiting = list(variables)
    seen = set(waiting)
    while waiting:
        node = waiting.pop(0)
        items = [linked.image.items[index] for index in node.items]
        is_main = [item.symbol for item in items if item.symbol] == ["main"]
        if is_main or node.name.startswith((_STATIC_THREAD, ".ARM.exidx")):
            continue
        if node.root or not _ORDINARY.match(node.name):
            name = next((item.name for item in items if item.symbol), f"the section {node.name}")
            return f"{name} leads to it without main() or a static thread"
        users = [user for user in linked.collector.referrers.get(node, ()) if user not in seen]
        seen.update(users)
        waiting += sorted(users, key=lambda user: (user.object, user.name))
    return None
