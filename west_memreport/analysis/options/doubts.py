"""When what was seen to leave is no estimate of the saving, and why."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property

from ...ledger.paths import PathNames
from ...ledger.references.image_graph import ImageGraph
from . import messages
from .effects import Effect
from .mentions import OptionMentions
from .printf import VARIANTS
from .switching import OFF

_WHOLE_PROGRAM = re.compile(
    r"CONFIG_(?:LTO\w*|\w+_OPTIMIZATIONS\w*|\w+_LIBC|NEWLIB_LIBC_\w+|PICOLIBC(?:_IO_\w+|_USE_\w+)?"
    r"|FPU|FP_\w+ABI|USERSPACE|STACK_CANARIES\w*|\w*FRAME_POINTER\w*|COMPILER_\w+|COVERAGE\w*|XIP"
    r"|CPP_(?:EXCEPTIONS|RTTI)|LINKER_\w+|FORTIFY_SOURCE_\w+|\w+_OPTIMIZE_FOR_SPEED|UBSAN|ASAN)"
)
"""Options that reach the compiler or the linker as flags, or choose a library."""
_IN_MACROS = ("CONFIG_ASSERT", "CONFIG_LOG", "CONFIG_PRINTK", *messages.OPTIONS)
_FORMATTER = re.compile(r"vfi?printf|cbvprintf_impl")
_SMALL = 256
"""A saving below this is unknown if the option also acts in a way that is not followed."""
_MAX_GROWTH, _MAX_UNSEEN = 0.25, 2.5
"""As multiples of the saving: the most new code that a change may bring in, and the most code that
may test the option without having a line table. Beyond either, the saving is unknown."""
_TRIFLE, _MAX_UNSIZED = 64, 1.25
"""A region's figure stands although variables change by an unknown amount, if they are a trifle or
at most this many times as large as the figure. If they lose a third, it is still within 30%."""


class Doubts:
    def __init__(
        self, linked: ImageGraph, mentions: OptionMentions, names: PathNames, code_region: str
    ) -> None:
        self._code_region = code_region
        self._linked, self._mentions, self._names = linked, mentions, names

    def why_unknown(self, effect: Effect) -> str | None:
        """In every region."""
        swapped = VARIANTS if effect.swaps_printf else ()
        changed = {name: value for name, value in effect.changed.items() if name not in swapped}
        total, gone = effect.seen.total(), effect.loss.nodes
        if self._linked.graph.entry in gone:
            return "the image would have no entry point"
        if name := next(filter(_WHOLE_PROGRAM.fullmatch, changed), None):
            return f"{name} changes how the program is compiled or linked"
        frees_printk = changed.get("CONFIG_LOG_PRINTK") == OFF
        prints_itself = frees_printk or changed.get("CONFIG_LOG_MODE_MINIMAL") == "y"
        if prints_itself and not self._has_formatter:
            return "it would link a printf, which the image does not have yet"
        if not self._mentions.has_lines:
            for name, value in changed.items():
                if name in _IN_MACROS or (name.endswith("_LEVEL") and value != OFF):
                    return f"{name} acts through macros, and the code has no line tables"
        if sum(code.size for code in effect.added) > _MAX_GROWTH * abs(total):
            path = max(effect.added, key=lambda code: code.size).path
            return f"other code would take its place, as in {self._names.source(path)}"
        blind, path, name = self._mentions.without_lines(changed, gone)
        if blind > abs(total) * (_MAX_UNSEEN if total > _SMALL else 0):
            return f"{self._names.source(path)} tests {name}, and has no line table"
        has_variables = effect.resizes or total - effect.seen[self._code_region] > _TRIFLE
        if abs(total) < _SMALL and not has_variables:
            if loose := self._loose_use(changed, effect):
                return loose
            if changed and not total and not self._mentions.names & changed.keys():
                return "no source file tests it, so it acts on the build in some other way"
        if total < _SMALL and (lost := next((s.path for s in effect.off if s.is_lost), None)):
            return f"it takes rows from a table in {self._names.source(lost)} that is not found"
        return None

    def unknown_regions(self, effect: Effect) -> dict[str, str]:
        """Each with the reason."""
        unsized: Counter[str] = Counter()
        largest = {}
        for variable in sorted(effect.unsized, key=lambda variable: variable.size):
            for region in variable.node.sizes:
                unsized[region] += variable.size
                largest[region] = variable.name
        unknown = {
            region: f"it changes the size of {largest[region]} by an amount that is not known"
            for region, size in unsized.items()
            if size > max(_TRIFLE, _MAX_UNSIZED * abs(effect.saves[region]))
        }
        if path := next((code.path for code in effect.added if code.has_buffer), None):
            why = f"other variables would come with it, in {self._names.source(path)}"
            unknown |= dict.fromkeys(self._regions_of_variables, why)
        # A number that only sizes buffers leaves the code much as it is, and a switch may not.
        switched = [name for name, value in effect.changed.items() if value in ("y", OFF)]
        is_small = abs(effect.seen[self._code_region]) < _SMALL
        if is_small and (loose := self._loose_use(switched, effect)):
            unknown.setdefault(self._code_region, loose)
        return unknown

    def _loose_use(self, options: Collection[str], effect: Effect) -> str | None:
        if not (mention := self._mentions.first(options, effect.loss.nodes, followed=False)):
            return None
        path, name = mention
        return f"{self._names.source(path)} uses {name} in a way that is not followed"

    def why_rough(self, effect: Effect) -> str | None:
        if effect.unsized:
            return f"it also changes the size of {effect.unsized[0].name}"
        if mention := self._mentions.first(effect.changed, effect.loss.nodes, followed=True):
            return f"{self._names.source(mention[0])} tests {mention[1]}"
        return None if self._linked.complete else "some of the image's references are not known"

    @cached_property
    def _regions_of_variables(self) -> set[str]:
        return {item.region for item in self._linked.image.items if item.kind == "bss"}

    @cached_property
    def _has_formatter(self) -> bool:
        """Deferred logging without a backend only packs its arguments."""
        return any(_FORMATTER.search(item.symbol or "") for item in self._linked.image.items)
