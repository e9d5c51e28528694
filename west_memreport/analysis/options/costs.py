"""The list of an image's options, with what each costs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ...base.dataclasses import replace
from ...builds.result_cache import NO_CACHE, ResultCache
from ...records.options import OptionCost, SizedItem
from ...records.report import Image
from .own import Ownership, charge_files, own_costs
from .sizing import sized_items
from .source_tree import SourceTree

if TYPE_CHECKING:
    from ...ledger.references.image_graph import ImageGraph
    from .estimator import Estimate


def option_costs(
    image: Image, tree: SourceTree, linked: ImageGraph | None, results: ResultCache = NO_CACHE
) -> tuple[OptionCost, ...]:
    """Largest first. The graph brings retained costs, and with them the Kconfig files are read for
    prompts and nesting, and the line tables, which would take too long in every build. What the
    source tree says is kept in `results`."""
    if not tree.at_hand:
        return ()
    sources = {item.source for item in image.items if item.source}
    remembered = results.open("options", (tree.config, tree.files.cache, tree.modules))

    def charged() -> list[Any]:
        found = charge_files(sources, tree.conditions, tree.config)
        return [found.owner, found.parent]

    ownership = Ownership(*map(dict, remembered.answer((sorted(sources), tree.paths), charged)))
    sized = sized_items(image.items, tree, remembered)
    remembered.save()
    # A count of one cannot be lowered.
    sized = {option: items for option, items in sized.items() if tree.config.get(option) != "1"}
    for option, items in sized.items():
        owners = {ownership.owner.get(item.source or "") for item in items}
        if option not in ownership.parent:
            ownership.nest(option, filter(None, owners) if len(owners) == 1 else ())
    if linked:
        costs = _with_kconfig(linked, tree, ownership, sized)
    else:
        costs = own_costs(image.items, ownership, sized, tree.config)
    return tuple(sorted(costs, key=lambda cost: (-_weight(cost), cost.name)))


def _weight(cost: OptionCost) -> int:
    """What options are ranked by: retained bytes where they are known, in all regions."""
    sizes = (cost.retained_in_part or cost.total) if cost.retained is None else cost.retained
    return sum(sizes.values()) or sum(item.size for item in cost.sizes)


def _unlikeness(option: str, other: str) -> int:
    """Minus the number of words that two names start with alike."""
    words = zip(option.split("_"), other.split("_"), strict=False)
    return -len(list(takewhile(lambda pair: pair[0] == pair[1], words)))


def _with_kconfig(
    linked: ImageGraph, tree: SourceTree, by_cmake: Ownership, sized: Mapping[str, list[SizedItem]]
) -> list[OptionCost]:
    from .estimator import Estimator
    from .retained import level_of, lowered, why_unknown, without

    estimator, config = Estimator(linked, tree), tree.config
    kconfig, evaluator = estimator.kconfig, estimator.evaluator
    sized = {
        name: items
        for name, items in sized.items()
        if kconfig.prompt(name) or not kconfig.definitions(name)
    }
    listed = [*by_cmake.owner.values(), *sized]
    # An option with no files of its own still counts if anything goes when it is turned off.
    tested = estimator.guarded.conditions if estimator.guarded else ()
    levels = [name for name in tested if level_of(name, config)]
    outcome_of = cache(partial(without, estimator, config=config))
    if linked.measures:
        for name in (*estimator.switches(), *levels):
            if (outcome := outcome_of(name)) and _is_worth_a_row(outcome.estimate, name in levels):
                listed.append(name)
    ownership = Ownership(by_cmake.owner)
    pending = list(dict.fromkeys(listed))
    for option in pending:
        # A hidden option is a capability or a helper, which users do not think of as a parent.
        around = [name for name in evaluator.enclosing(option) if kconfig.prompt(name)]
        around += by_cmake.lineage(option)[1:]
        # LOG_CMDS depends on both LOG and SHELL, and is looked for under the one it is named after.
        ownership.nest(option, sorted(around, key=partial(_unlikeness, option)))
        if (parent := ownership.parent[option]) and parent not in pending:
            pending.append(parent)
    costs = []
    for cost in own_costs(linked.image.items, ownership, sized, tree.config):
        name = cost.name
        cost = replace(
            cost, prompt=kconfig.prompt(name), selected_by=tuple(evaluator.selected_by(name))
        )
        if outcome := outcome_of(name):
            estimate = outcome.estimate
            saves, doubt = estimate.saves, estimate.rough_because
            steps = range(level_of(name, config) - 1, -1, -1)
            by_level = {str(n): lowered(estimator, name, n).estimate.saves for n in steps}
            cost = replace(
                cost,
                retained=saves,
                rough=None if saves is None else bool(doubt),
                rough_because=doubt,
                unknown_because=why_unknown(estimate),
                retained_in_part=estimate.in_part,
                lowered=by_level,
            )
        costs.append(cost)
    return costs


def _is_worth_a_row(estimate: Estimate, is_level: bool) -> bool:
    if estimate.saves is None:
        return not is_level
    return sum(estimate.saves.values()) > 0
