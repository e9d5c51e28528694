"""The records that option costs and the reference graph add to a report."""

from __future__ import annotations

from ..base.dataclasses import dataclass, field
from .notice import Notice

ROOT = -1
"""In `References.parent`: the linker keeps this item whatever refers to it."""
UNKNOWN = -2
"""In `References.parent`: the item is outside the graph, as padding is."""


@dataclass(frozen=True)
class SizedItem:
    """A stack, heap or buffer pool whose definition names the option."""

    symbol: str
    source: str | None
    region: str
    size: int


@dataclass(frozen=True)
class OptionCost:
    """What one Kconfig option costs. Costs are bytes by region, and a region with none is left
    out. Code under `#ifdef` in a file that is built anyway counts in `retained` only."""

    name: str
    """With its prefix: `CONFIG_SHELL`."""
    value: str
    own: dict[str, int]
    """The items whose source is in `sources`. No item is the own cost of two options."""
    total: dict[str, int]
    """`own`, with that of every option below this one."""
    retained: dict[str, int] | None = None
    """An estimate of what would leave the image with the option, or with its level at 0. Null
    without the graph, for an option that only sizes something, and where it is unknown."""
    rough: bool | None = None
    """Code that would stay depends on the option, so `retained` is less certain."""
    rough_because: str | None = None
    selected_by: tuple[str, ...] = ()
    """The options that hold this one on, if the Kconfig files were read."""
    parent: str | None = None
    """The option that this one nests under, which is also in the list."""
    prompt: str | None = None
    """Null if the option has none, or if the Kconfig files were not read."""
    sources: tuple[str, ...] = ()
    """The files that it brings into the build, spelt as the items' `source`."""
    sizes: tuple[SizedItem, ...] = ()
    """What its value sizes. These bytes are also the own cost of the option of their file."""
    unknown_because: str | None = None
    """Why `retained` could not be estimated."""
    lowered: dict[str, dict[str, int] | None] = field(default_factory=dict)
    """For a level, such as a module's log level: the estimated saving at each lower value."""
    retained_in_part: dict[str, int] | None = None
    """Where `retained` is null because of some regions only, the estimate for each other region."""

    def retained_in(self, region: str) -> int | None:
        if self.retained is None:
            return (self.retained_in_part or {}).get(region)
        return self.retained.get(region, 0)


@dataclass(frozen=True)
class References:
    """Why each item is linked. The lists run parallel to the image's `items`, and name other
    items by their index there."""

    parent: tuple[int, ...]
    """The next item on a shortest chain to a root; -1 for a root, -2 if it is not known."""
    referrers: tuple[tuple[int, ...], ...]
    """The items that refer to this one."""
    retained: tuple[int, ...]
    """The bytes of this item's region that would leave the image with it; empty if too much of
    the graph is hidden to say."""
    roots: dict[str, tuple[int, ...]]
    """The roots, by the reason for which the linker keeps them: `entry point`, `KEEP in ...`."""
    complete: bool = True
    """False if LTO or missing object files hide some references."""
    retained_by_region: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """As `retained`, for every region: a function can be all that keeps a buffer in RAM."""


@dataclass(frozen=True)
class ImageOptions:
    """What the options of one image cost."""

    name: str
    regions: tuple[str, ...]
    """Those that hold anything, in the linker script's order."""
    options: tuple[OptionCost, ...]
    """Largest first."""
    not_charged: dict[str, int]
    """The bytes that are no option's own: files that are always built, libraries and padding."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """What `memreport options` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    images: tuple[ImageOptions, ...]
