"""The largest owners of a region."""

from __future__ import annotations

from collections import Counter

from .report import OWNERLESS, Image, Item

NO_OWNER = "(linker, padding and reserved)"


def is_own(source: str | None) -> bool:
    """Whether a file is the application's."""
    return bool(source and source.startswith("app/"))


def owner_of(item: Item) -> str:
    """The best name for the file that brought an item."""
    unknown = NO_OWNER if item.kind in OWNERLESS else "(unknown)"
    return item.source or item.object or unknown


def largest_files(image: Image, region: str, count: int) -> list[tuple[str, int]]:
    sizes: Counter[str] = Counter()
    for item in image.items:
        if item.region == region:
            sizes[owner_of(item)] += item.size
    return sizes.most_common(count)


def largest_items(image: Image, region: str, count: int) -> list[Item]:
    items = (item for item in image.items if item.region == region)
    return sorted(items, key=lambda item: -item.size)[:count]


def subsystem_of(item: Item) -> str:
    """A folder such as `zephyr/subsys/net`, `zephyr/kernel`, a module's, or `app`."""
    if not item.source:
        return owner_of(item).partition("(")[0] or owner_of(item)
    folders = item.source.split("/")[:-1]
    top = folders[0] if folders else ""
    if top == "zephyr":
        depth = 3 if folders[1:2] in (["subsys"], ["drivers"], ["lib"], ["modules"]) else 2
    else:
        depth = {"app": 1, "build": 1, "toolchain": 2}.get(top, 3)
    return "/".join(folders[:depth]) or item.source


def largest_subsystems(image: Image, region: str, count: int) -> list[tuple[str, int]]:
    """None are listed if all that has an owner is in one."""
    sizes: Counter[str] = Counter()
    for item in image.items:
        if item.region == region:
            sizes[subsystem_of(item)] += item.size
    owned = [name for name in sizes if not name.startswith("(")]
    return sizes.most_common(count) if owned[1:] else []
