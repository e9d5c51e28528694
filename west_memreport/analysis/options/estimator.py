"""What a set of Kconfig values would save, without building anything."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from ...ledger.paths import PathNames
from ...ledger.references.image_graph import ImageGraph
from ...ledger.references.removal import Loss
from ...readers.kconfig import config_int
from ...records.options import SizedItem
from . import messages
from .doubts import Doubts
from .effects import Effects, nodes_by_source
from .guarded import GuardedCode, GuardedLines
from .mentions import OptionMentions
from .resizing import Resizing
from .source_tree import SourceTree
from .switching import OFF, KconfigEvaluator

_REGENERATED = ("build/zephyr/isr_tables.c", "build/zephyr/misc/generated/configs.c")
"""Zephyr writes these anew to suit what is linked."""
_BEHIND_MACROS = re.compile(r"z_log_|log_(?:const|dynamic)_|assert_(?:print|post_action)")
"""Functions and data that only log calls and asserts use. The compiler may merge the ends of two
such calls, so a reference to one can seem to stay although all of them would go."""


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
    in_part: dict[str, int] | None = None
    """If `saves` is unknown only for some regions, the figure of each other one."""

    def saves_in(self, region: str) -> int | None:
        return (self.in_part or {}).get(region) if self.saves is None else self.saves.get(region, 0)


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
        self._regions = [
            region.name
            for region in linked.image.regions
            if region.used and region.name != "IDT_LIST"
        ]

    @property
    def sized(self) -> dict[str, list[SizedItem]]:
        return self._resizing.sized

    @cached_property
    def _resizing(self) -> Resizing:
        return Resizing(self.linked, self._tree)

    @property
    def guarded(self) -> GuardedLines | None:
        return self._effects.guarded if self.linked.measures else None

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self.linked, self._tree, self._resizing)

    @cached_property
    def _mentions(self) -> OptionMentions:
        return OptionMentions(self._tree, self.guarded, nodes_by_source(self.linked))

    @cached_property
    def _doubts(self) -> Doubts:
        return Doubts(
            self.linked,
            self._mentions,
            PathNames.of_build(self._tree.files),
            self._effects.code_region,
        )

    def switches(self) -> list[str]:
        """The options that are on and have a prompt, and that files or lines depend on."""
        named = {*self._tree.files_by_option, *messages.OPTIONS, *self._mentions.names}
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
            return Outcome(
                Estimate(None, {}, why, None, changed, ()), Loss(set(), {}, [], {}, {}), []
            )
        effect = self._effects.of(changed)
        doubts, loss = self._doubts, effect.loss
        referrers = {
            node.source or node.object: target
            for node, _, target in loss.dangling
            if not _BEHIND_MACROS.search(target.name)
        }
        needed_by = tuple(sorted(referrers.keys() - set(_REGENERATED)))
        seen, saves = _listed(effect.seen), _listed(effect.saves)
        if unknown := doubts.why_unknown(effect):
            estimate = Estimate(None, seen, unknown, None, changed, needed_by)
        elif unsure := doubts.unknown_regions(effect):
            sure = {r: saves.get(r, 0) for r in self._regions if r not in unsure}
            estimate = Estimate(None, seen, unsure[min(unsure)], None, changed, needed_by, sure)
        else:
            how = "from " + ", ".join(effect.methods) if seen else "no compiled code depends on it"
            rough = doubts.why_rough(effect)
            if needed_by:
                target = referrers[needed_by[0]]
                rough = f"{needed_by[0]} refers to {target.source or target.name}"
            estimate = Estimate(saves, seen, how, rough, changed, needed_by)
        return Outcome(estimate, loss, [stretch for stretch in effect.off if stretch.has_bytes])


def _listed(sizes: Counter[str]) -> dict[str, int]:
    return {region: size for region, size in sorted(sizes.items()) if size}
