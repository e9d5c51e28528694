"""Whether we know all that a lever loses, with everything that Kconfig changes because of it.

A change is known only if `zephyr.yaml` accounts for it. A name can count against an option, and
never for it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache

from ..options.estimator import Estimator
from ..options.source_tree import SourceTree
from ..source_advice.wording import few
from .candidate import Candidate
from .known import Stake, knowledge
from .side_effects import SideEffects
from .usage import SourceUsage

_LOG_LEVEL = re.compile(r"(CONFIG_\w+_LOG_LEVEL)(_(OFF|ERR|WRN|INF|DBG|DEFAULT|INHERIT))?")
_DEFINITION = re.compile(r"^\s*(?:menu)?config\s+(\w+)\s*$", re.M)
_NAMED = 4

Doubts = dict[str, str | None]
"""By option, source file or side effect, why its change is the user's; None if just unknown."""


class Vetting:
    """`allow` are the options that the user lets the search change, whatever that loses."""

    def __init__(
        self, tree: SourceTree, estimator: Estimator, usage: SourceUsage, allow: Collection[str]
    ) -> None:
        self._tree, self._usage, self._allow = tree, usage, allow
        self._kconfig, self._evaluator = estimator.kconfig, estimator.evaluator
        self._known = knowledge()
        self._side_effects = SideEffects(tree, estimator, usage)
        self.is_log_level = cache(self._is_log_level)
        self._objection = cache(self._objection_to)
        self._guess = cache(self._guess_at)
        self._defined_in = cache(self._read_definitions)

    def vet(self, candidate: Candidate) -> None:
        """Settles whether the search may take the lever, and completes its values and its text."""
        lever = candidate.lever
        held = self._holds(candidate) if lever.automatic else {}
        settings = lever.settings | held
        changed = self._evaluator.after(settings)
        doubts = self._doubts(changed, [candidate])
        # A known lever that is always the user's has said why.
        explained = candidate.is_understood and not lever.automatic
        reasons = (
            doubts[n] for n in sorted(doubts, key=lambda n: n not in settings) if not explained
        )
        sentences = [lever.loses, *dict.fromkeys(filter(None, reasons))]
        if others := [name for name in doubts if name in changed and name not in settings]:
            # Those with something at stake come first, so that they are the ones that are named.
            others.sort(key=lambda name: (not doubts[name], self._tree.config.get(name) != "y"))
            sentences.append(f"Kconfig changes {few(others, _NAMED)} with it.")
        if held:
            sentences.append(f"It keeps {few(list(held), _NAMED)} as before.")
        is_known = lever.automatic and all(name in self._allow for name in doubts)
        candidate.doubts = frozenset(doubts)
        if automatic := is_known or lever.option in self._allow:
            candidate.accepted |= candidate.doubts
        candidate.lever = replace(
            lever,
            settings=settings,
            loses=" ".join(sentences),
            automatic=automatic,
            loss="unused" if automatic and candidate.may_be_spare else lever.loss,
            also_changes={n: value for n, value in changed.items() if n not in settings},
        )

    def unaccounted(
        self, changed: Mapping[str, str], candidates: Collection[Candidate]
    ) -> list[str]:
        """What a set of levers changes beyond what is known or allowed."""
        return [name for name in self._doubts(changed, candidates) if name not in self._allow]

    def _doubts(self, changed: Mapping[str, str], candidates: Collection[Candidate]) -> Doubts:
        accepted = {name for candidate in candidates for name in candidate.accepted}
        covered = self._known.libraries.union(*map(self._covered_by, candidates))
        doubts: Doubts = {}
        for name, value in changed.items():
            if name in accepted or self.is_log_level(name):
                continue
            objection = self._objection(name, value)
            if name not in covered:
                doubts[name] = self._guess(name, value) or objection
            elif objection:
                doubts[name] = objection
        lost = [act for act in self._side_effects.lost(changed) if act not in accepted]
        acts = few(lost, _NAMED)
        because = f"It also removes code in the arguments of a log call or assertion: {acts}."
        doubts |= dict.fromkeys(lost, because)
        foreign = sorted(self._usage.leaving(changed) & self._usage.foreign - accepted)
        return doubts | dict.fromkeys(foreign, f"It takes {few(foreign, _NAMED)} out of the build.")

    def _covered_by(self, candidate: Candidate) -> Iterable[str]:
        """The options whose change the lever's text accounts for."""
        if candidate.is_understood:
            for name in candidate.lever.settings:
                choice = self._evaluator.choice_of(name)
                yield from self._kconfig.members[choice] if choice else [name]
        for entry in candidate.takes:
            yield from self._defined_in(entry) if "/" in entry else [f"CONFIG_{entry}"]

    def _read_definitions(self, path: str) -> list[str]:
        text = self._tree.read(f"{self._tree.zephyr}/{path}")
        return [f"CONFIG_{name}" for name in _DEFINITION.findall(text)]

    def _is_log_level(self, name: str) -> bool:
        """Whether Zephyr's template for a module's level made it, along with its fellows."""
        if not (match := _LOG_LEVEL.fullmatch(name)):
            return name in ("CONFIG_LOG_DEFAULT_LEVEL", "CONFIG_LOG_MAX_LEVEL")
        fellows = (f"{match[1]}_{level}" for level in ("ERR", "WRN", "INF", "DBG"))
        return all(f in self._tree.offered or self._kconfig.definitions(f) for f in fellows)

    def _objection_to(self, name: str, value: str) -> str | None:
        """Why even a change that is accounted for is the user's to decide, in this build."""
        for stake in self._stakes_of(name, value):
            if any(self._tree.config.get(user) == "y" for user in stake.users):
                return stake.because
            if stake.code and self._usage.has_code(stake.code):
                return stake.because
        if source := self._usage.tested.get(name):
            return f"What {source} does with {name} is not known."
        return None

    def _stakes_of(self, name: str, value: str) -> list[Stake]:
        return [stake for stake in self._known.stakes if stake.options.match(f"{name}={value}")]

    def _guess_at(self, name: str, value: str) -> str | None:
        return next((s.because for s in self._stakes_of(name, value) if s.is_a_guess), None)

    def _holds(self, candidate: Candidate) -> dict[str, str]:
        """The fewest values that keep Kconfig from changing what the lever does not account for."""
        settings = candidate.lever.settings

        def left_with(held: Mapping[str, str]) -> set[str]:
            return set(self.unaccounted(self._evaluator.after(settings | dict(held)), [candidate]))

        loose = left_with({})
        if not loose or not loose.isdisjoint(settings):
            return {}
        held = {name: value for name in sorted(loose) if (value := self._holding_value(name))}
        while refused := self._evaluator.refused(settings | held).keys() & held.keys():
            held = {name: value for name, value in held.items() if name not in refused}
        if self._evaluator.refused(settings | held):
            return {}
        left = left_with(held)
        for name in reversed(list(held)):
            fewer = {other: value for other, value in held.items() if other != name}
            if left_with(fewer) <= left:
                held = fewer
        return held

    def _holding_value(self, name: str) -> str | None:
        """What a fragment would say to keep the option as it is, if it can."""
        value = self._tree.offered.get(name, "n")
        is_passed_over = value == "n" and self._evaluator.choice_of(name)
        return value if self._evaluator.can_be_set(name) and not is_passed_over else None
