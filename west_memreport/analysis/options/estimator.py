"""What a set of Kconfig values would save, without building anything."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from ...ledger.lines import Lines
from ...ledger.paths import PathNames
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...ledger.references.removal import Loss, LossCounter, Removal
from ...readers.conditions import holds, names_in
from ...readers.kconfig import config_int
from ...records.options import SizedItem
from . import messages
from .growth import Growth, new_lines
from .guarded import GuardedCode, GuardedLines
from .mentions import OptionMentions
from .printf import VARIANTS, swap_printf
from .resizing import Resizing
from .source_tree import SourceTree
from .switching import OFF, KconfigEvaluator, with_changes
from .wrapped_logs import WrappedLogs

_WHOLE_PROGRAM = re.compile(
    r"CONFIG_(?:LTO\w*|\w+_OPTIMIZATIONS\w*|\w+_LIBC|NEWLIB_LIBC_\w+|PICOLIBC(?:_IO_\w+|_USE_\w+)?"
    r"|FPU|FP_\w+ABI|USERSPACE|STACK_CANARIES\w*|\w*FRAME_POINTER\w*|COMPILER_\w+|COVERAGE\w*|XIP"
    r"|CPP_(?:EXCEPTIONS|RTTI)|LINKER_\w+|FORTIFY_SOURCE_\w+|\w+_OPTIMIZE_FOR_SPEED|UBSAN|ASAN)"
)
"""Options that reach the compiler or the linker as flags, or choose a library."""
_REGENERATED = ("build/zephyr/isr_tables.c", "build/zephyr/misc/generated/configs.c")
"""Zephyr writes these anew to suit what is linked."""
_BEHIND_MACROS = re.compile(r"z_log_|log_(?:const|dynamic)_|assert_(?:print|post_action)")
"""Functions and data that only log calls and asserts use. The compiler may merge the ends of two
such calls, so a reference to one can seem to stay although all of them would go."""
_IN_MACROS = ("CONFIG_ASSERT", "CONFIG_LOG", "CONFIG_PRINTK", *messages.OPTIONS)
_FORMATTER = re.compile(r"vfi?printf|cbvprintf_impl")
_SMALL = 256
"""A saving below this is unknown if the option also acts in a way that is not followed."""
_MAX_GROWTH, _MAX_UNSEEN = 0.4, 2.5
"""As multiples of the saving: the most new code that a change may bring in, and the most code that
may test the option without having a line table. Beyond either, the saving is unknown."""


class Estimate(NamedTuple):
    saves: dict[str, int] | None
    """By region, and negative for growth. None if it is not known."""
    seen: dict[str, int]
    """What was seen to leave, which is not the saving where that is unknown."""
    how: str
    """How it was estimated, or why it could not be."""
    rough_because: str | None
    changed: dict[str, str]
    """The new value of every option that would change."""
    needed_by: tuple[str, ...]
    """The source files that would stay, and refer to code that would go."""


class Outcome(NamedTuple):
    """An estimate, with what it was made from."""

    estimate: Estimate
    loss: Loss
    stretches: list[GuardedCode]
    """Those that would be left out."""


class Estimator:
    """For one image, linked or not."""

    def __init__(self, linked: ImageGraph, tree: SourceTree) -> None:
        self.linked, self._tree = linked, tree
        self.kconfig = tree.kconfig()
        self.evaluator = KconfigEvaluator(self.kconfig, tree.config, tree.assigned)
        self._files_of: dict[str, list[str]] = defaultdict(list)
        for source, condition in tree.conditions.items():
            for name in set(names_in(condition)):
                self._files_of[name].append(source)
        self._nodes_of: dict[str | None, list[SectionNode]] = defaultdict(list)
        for node in linked.graph.nodes:
            self._nodes_of[node.source].append(node)

    @property
    def sized(self) -> dict[str, list[SizedItem]]:
        return self._resizing.sized

    @cached_property
    def _resizing(self) -> Resizing:
        return Resizing(self.linked, self._tree)

    @cached_property
    def _losses(self) -> LossCounter:
        return LossCounter(self.linked)

    @cached_property
    def _growth(self) -> Growth:
        return Growth(self._tree)

    @cached_property
    def guarded(self) -> GuardedLines | None:
        if not self.linked.measures:
            return None
        return GuardedLines(Lines(self.linked.graph.nodes), self._losses.literals, self._tree)

    @cached_property
    def _wrapped_logs(self) -> WrappedLogs | None:
        return WrappedLogs(self.guarded, self._tree) if self.guarded else None

    @cached_property
    def _mentions(self) -> OptionMentions:
        return OptionMentions(self._tree, self.guarded, self._nodes_of)

    @cached_property
    def _names(self) -> PathNames:
        return PathNames.of_build(self._tree.files)

    def switches(self) -> list[str]:
        """The options that are on and have a prompt, and that files or lines depend on."""
        named = {*self._files_of, *messages.OPTIONS, *self._mentions.names}
        named.update(self.guarded.conditions if self.guarded else ())
        evaluator = self.evaluator
        return [
            name
            for name in evaluator.enabled
            if evaluator.can_be_set(name)
            and not evaluator.choice_of(name)
            and (name in named or not named.isdisjoint(evaluator.after({name: OFF}, force=True)))
        ]

    def log_levels(self) -> dict[str, int]:
        """The level of each module that has log calls in the image, by the option that gives it."""
        guarded, config = self.guarded, self._tree.config
        paths = {s.path for s in guarded.compiled("log", config) if s.code} if guarded else ()
        names = sorted({guarded.calls.log_level(path) or "" for path in paths if guarded})
        return {name: level for name in names if (level := config_int(config, name))}

    def estimate(self, settings: Mapping[str, str]) -> Estimate:
        """What the settings would save together. One that Kconfig would not take has no effect."""
        changed = self.evaluator.after(settings)
        asked = [n for n, value in settings.items() if value != self._tree.config.get(n, OFF)]
        if asked and not changed:
            return Estimate(None, {}, f"Kconfig would not take {asked[0]}", None, {}, ())
        return self.outcome(changed).estimate

    def outcome(self, changed: dict[str, str]) -> Outcome:
        """`changed` is all that Kconfig would change."""
        if not self.linked.measures:
            why = "too many of the image's references are not known"
            return Outcome(Estimate(None, {}, why, None, changed, ()), Loss(set(), {}, []), [])
        tree, guarded = self._tree, self.guarded
        values = with_changes(tree.config, changed)
        sources = {source for name in changed for source in self._files_of.get(name, ())}
        dropped = {source for source in sources if holds(tree.conditions[source], values) is False}
        removal = Removal({node for source in dropped for node in self._nodes_of.get(source, ())})
        paths = {tree.paths[source] for source in dropped}
        off, on = guarded.flipped(changed, values) if guarded else ([], [])
        off = [stretch for stretch in off if stretch.path not in paths]
        for stretch in off:
            stretch.take_out(removal)
        trimmed = bool(guarded and messages.trim_messages(guarded, changed, values, removal))
        if self._wrapped_logs and any("_LOG" in name for name in changed):
            trimmed |= self._wrapped_logs.trim(values, removal)
        swapped = not VARIANTS.keys().isdisjoint(changed) and swap_printf(
            self.linked, changed, removal
        )
        loss = self._losses.loss(removal)

        seen: Counter[str] = Counter()
        for region, size in (pair for sizes in loss.sizes.values() for pair in sizes.items()):
            seen[region] += size
        resized = self._resizing.saved(changed, guarded, removal, loss.nodes)
        seen.update(resized)
        added = [*self._growth.new_files(changed, values), *new_lines(on, off, loss.nodes, paths)]
        lost = next((s.path for s in off if s.is_lost), None) if seen.total() < _SMALL else None
        off = [stretch for stretch in off if stretch.has_bytes]
        methods = {
            "the files that would not be built": dropped,
            "the lines that would not be compiled": off,
            "the text and code that messages would lose": trimmed,
            "the size of the other printf in the C library": swapped,
            "the new sizes of buffers": resized,
        }
        how = "from " + ", ".join(name for name, used in methods.items() if used)
        unseen = {n: value for n, value in changed.items() if not (swapped and n in VARIANTS)}
        unknown = self._why_unknown(unseen, loss, seen, added, bool(resized))
        if lost and not unknown:
            unknown = f"it takes rows from a table in {self._names.source(lost)} that is not found"
        saves = Counter(seen)
        saves.subtract({self._code_region: sum(size for _, size in added)})
        referrers = {
            node.source or node.object: target
            for node, _, target in loss.dangling
            if not _BEHIND_MACROS.search(target.name)
        }
        needed_by = tuple(sorted(referrers.keys() - set(_REGENERATED)))
        rough = None
        if needed_by:
            target = referrers[needed_by[0]]
            rough = f"{needed_by[0]} refers to {target.source or target.name}"
        elif mention := self._mentions.first(changed, loss.nodes, followed=True):
            rough = f"{self._names.source(mention[0])} tests {mention[1]}"
        elif not self.linked.complete:
            rough = "some of the image's references are not known"
        estimate = Estimate(
            None if unknown else _listed(saves),
            _listed(seen),
            unknown or (how if any(seen.values()) else "no compiled code depends on it"),
            None if unknown else rough,
            changed,
            needed_by,
        )
        return Outcome(estimate, loss, off)

    def _why_unknown(
        self,
        changed: Mapping[str, str],
        loss: Loss,
        seen: Counter[str],
        added: list[tuple[str, int]],
        is_resized: bool,
    ) -> str | None:
        total = seen.total()
        if self.linked.graph.entry in loss.nodes:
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
        if sum(size for _, size in added) > _MAX_GROWTH * abs(total):
            path = max(added, key=lambda pair: pair[1])[0]
            return f"other code would take its place, as in {self._names.source(path)}"
        blind, path, name = self._mentions.without_lines(changed, loss.nodes)
        if blind > abs(total) * (_MAX_UNSEEN if total > _SMALL else 0):
            return f"{self._names.source(path)} tests {name}, and has no line table"
        if abs(total) < _SMALL and not is_resized:
            if mention := self._mentions.first(changed, loss.nodes, followed=False):
                path, name = mention
                return f"{self._names.source(path)} uses {name} in a way that is not followed"
            if changed and not total and not self._mentions.names & changed.keys():
                return "no source file tests it, so it acts on the build in some other way"
        return None

    @cached_property
    def _has_formatter(self) -> bool:
        """Deferred logging without a backend only packs its arguments."""
        return any(_FORMATTER.search(item.symbol or "") for item in self.linked.image.items)

    @cached_property
    def _code_region(self) -> str:
        sizes: Counter[str] = Counter()
        for item in self.linked.image.items:
            sizes[item.region] += item.size if item.kind == "code" else 0
        return max(sizes, key=sizes.__getitem__, default="")


def _listed(sizes: Counter[str]) -> dict[str, int]:
    return {region: size for region, size in sorted(sizes.items()) if size}
