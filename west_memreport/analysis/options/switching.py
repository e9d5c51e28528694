"""What Kconfig does when options are set: which others change with them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...readers.conditions import Condition, holds, needed
from ...readers.kconfig import config_int
from ...readers.kconfig_tree import Definition, KconfigTree

OFF = "n"
_MAX_STEPS = 100_000


class _Assumptions(NamedTuple):
    """What the files do not tell about an option. Those are taken with which it gets the value that
    it has in this build."""

    given: str | None
    """The user's value, or for a choice the user's member. Menuconfig leaves no trace of one."""
    unknown_dependency: bool
    """What a condition that calls a preprocessor function counts as, in a dependency."""
    unknown_default: bool
    """And in the condition of a default or a selection."""


def with_changes(config: Mapping[str, str], changed: Mapping[str, str]) -> dict[str, str]:
    """The options that would be set."""
    values = {**config, **changed}
    for name in (name for name, value in changed.items() if value == OFF):
        del values[name]
    return values


class KconfigEvaluator:
    """The options of one build, and what gives each of them its value. `assigned` has the
    values of the configuration fragments, including those that Kconfig did not take."""

    def __init__(
        self, kconfig: KconfigTree, config: Mapping[str, str], assigned: Mapping[str, str]
    ) -> None:
        self._kconfig, self._config, self._assigned = kconfig, config, assigned
        self.enabled = [name for name, value in config.items() if value == "y"]
        self._assumed: dict[str, _Assumptions | None] = {}
        self._outcomes: dict[tuple[frozenset[tuple[str, str]], bool], dict[str, str]] = {}
        self._pulls: dict[tuple[str, str], list[tuple[bool, Condition, Condition]]] = {}

    def can_be_set(self, option: str) -> bool:
        return self._kconfig.prompt(option) is not None

    def choice_of(self, option: str) -> str | None:
        return next((d.choice for d in self._kconfig.definitions(option) if d.choice), None)

    def selected_by(self, option: str) -> list[str]:
        pulls = self._pulled_by(option, self._config)
        return sorted(
            {name for name, hard, when in pulls if hard and holds(when, self._config) is not False}
        )

    def enclosing(self, option: str) -> list[str]:
        """The options that its definition depends on, innermost first."""
        definitions = sorted(
            self._kconfig.definitions(option),
            key=lambda d: (holds(d.depends, self._config) is False, not d.prompt),
        )
        names = needed(definitions[0].depends, self._config) if definitions else []
        return [name for name in reversed(names) if self._config.get(name) == "y"]

    def after(self, settings: Mapping[str, str], *, force: bool = False) -> dict[str, str]:
        """The new value of each option that would change, which is `n` if it would not be set.
        With `force`, the settings hold whatever Kconfig says."""
        key = frozenset(settings.items()), force
        if key not in self._outcomes:
            self._outcomes[key] = self._settle(settings, force)
        return dict(self._outcomes[key])

    def _settle(self, settings: Mapping[str, str], force: bool) -> dict[str, str]:
        values = dict(self._config)
        changed: dict[str, str] = {}
        pending = deque(settings)
        waiting = set(pending)
        for _ in range(_MAX_STEPS):
            if not pending:
                break
            waiting.remove(name := pending.popleft())
            if self._kconfig.read_definitions_of(name):
                self._pulls.clear()
            forced = force and name in settings
            value = settings[name] if forced else self._new_value(name, values, settings)
            if value == values.get(name, OFF):
                continue
            values[name] = changed[name] = value
            if value == OFF:
                del values[name]
            if self._kconfig.read_affected_by(name, values):
                self._pulls.clear()
            fresh = sorted(set(self._followers(name, values)) - waiting)
            pending += fresh
            waiting.update(fresh)
        return {
            n: value for n, value in sorted(changed.items()) if value != self._config.get(n, OFF)
        }

    def refused(self, settings: Mapping[str, str]) -> dict[str, str]:
        """The settings that Kconfig would not take, each with the value that it would have."""
        changed = self.after(settings)
        got = {name: changed.get(name, self._config.get(name, OFF)) for name in settings}
        return {name: value for name, value in got.items() if value != settings[name]}

    def _followers(self, option: str, values: Mapping[str, str]) -> Iterator[str]:
        """The options whose values can depend on this one's."""
        kconfig = self._kconfig
        for name in (option, *kconfig.mentioning(option)):
            yield from kconfig.members.get(name) or (name,)
            if name == option or name in values:
                for definition in kconfig.definitions(name):
                    yield from (target for target, _ in (*definition.selects, *definition.implies))
                    yield from kconfig.members.get(definition.choice or "", ())

    def _pulled_by(
        self, option: str, values: Mapping[str, str]
    ) -> Iterator[tuple[str, bool, Condition]]:
        """Each option that is on and names this one, whether it selects it, and when."""
        for name in filter(values.__contains__, self._kconfig.mentioning(option)):
            if (name, option) not in self._pulls:
                self._pulls[name, option] = [
                    (pulls is d.selects, d.depends, when)
                    for d in self._kconfig.definitions(name)
                    for pulls in (d.selects, d.implies)
                    for target, when in pulls
                    if target == option
                ]
            for selects, depends, when in self._pulls[name, option]:
                # The option is on, so a dependency that cannot be evaluated is met.
                if holds(depends, values) is not False:
                    yield name, selects, when

    def _new_value(
        self, option: str, values: Mapping[str, str], settings: Mapping[str, str]
    ) -> str:
        old = self._config.get(option, OFF)
        if not (definitions := self._kconfig.definitions(option)):
            return old
        # Most options that follow another are off, and stay so for want of what they depend on.
        if option not in values and not self._is_wanted(option, values):
            return OFF
        assumed = self._assumptions(option)
        if assumed or option in settings:
            return self._value(option, values, settings, assumed or _Assumptions(None, True, True))
        # Its reason to have its value is not understood, so only its dependencies can change it.
        was_allowed, is_allowed = (
            any(holds(d.depends, given) is not False for d in definitions)
            for given in (self._config, values)
        )
        return OFF if was_allowed and not is_allowed else old

    def _is_wanted(self, option: str, values: Mapping[str, str]) -> bool:
        allowed = (holds(d.depends, values) is not False for d in self._kconfig.definitions(option))
        return option in self._config or any(allowed) or any(self._pulled_by(option, values))

    def _assumptions(self, option: str) -> _Assumptions | None:
        """None if there are none that explain its value."""
        if option not in self._assumed:
            choice = self.choice_of(option)
            group = self._kconfig.members[choice] if choice else [option]
            fitting = (
                assumed
                for assumed in self._candidates(group, is_choice=bool(choice))
                if all(
                    self._value(name, self._config, {}, assumed) == self._config.get(name, OFF)
                    for name in group
                )
            )
            self._assumed |= dict.fromkeys(group, next(fitting, None))
        return self._assumed.get(option)

    def _candidates(self, group: Sequence[str], *, is_choice: bool) -> Iterator[_Assumptions]:
        """The likeliest first. Most functions ask for a node that the devicetree does not have."""
        is_listed = any(name in self._config or self._kconfig.is_listed(name) for name in group)
        if is_choice:
            assigned = next((name for name in group if self._assigned.get(name) == "y"), None)
            current = next((name for name in group if name in self._config), None)
        else:
            assigned, current = self._assigned.get(group[0]), self._config.get(group[0], OFF)
        for given in (assigned, current):
            for unknown_dependency in (is_listed, not is_listed):
                for unknown_default in (False, True):
                    yield _Assumptions(given, unknown_dependency, unknown_default)

    def _value(
        self,
        option: str,
        values: Mapping[str, str],
        settings: Mapping[str, str],
        assumed: _Assumptions,
    ) -> str:
        rules = _Rules(self._kconfig, values, assumed)
        if choice := self.choice_of(option):
            if self.can_be_set(choice) and not rules.is_offered(choice):
                return OFF
            return "y" if rules.chosen(choice, settings) == option else OFF
        given = settings.get(option, assumed.given)
        if given is not None and not rules.is_offered(option):
            given = None
        if any(d.type in ("int", "hex", "string") for d in self._kconfig.definitions(option)):
            return rules.text(option, given, self._config.get(option, OFF))
        pulls = [hard for _, hard, when in self._pulled_by(option, values) if rules.applies(when)]
        if any(pulls):
            return "y"
        if given is not None:
            return given
        is_implied = bool(pulls and rules.allowed(option))
        return "y" if is_implied or rules.applies(next(rules.defaults(option), False)) else OFF


class _Rules(NamedTuple):
    """Kconfig's rules for one option, when all the others have these values."""

    kconfig: KconfigTree
    values: Mapping[str, str]
    assumed: _Assumptions

    def is_met(self, dependency: Condition) -> bool:
        truth = holds(dependency, self.values, "")
        return self.assumed.unknown_dependency if truth is None else truth

    def applies(self, condition: Condition) -> bool:
        truth = holds(condition, self.values, "")
        return self.assumed.unknown_default if truth is None else truth

    def allowed(self, name: str) -> list[Definition]:
        return [d for d in self.kconfig.definitions(name) if self.is_met(d.depends)]

    def is_offered(self, name: str) -> bool:
        return any(self.is_met(d.visible) for d in self.allowed(name))

    def defaults(self, name: str) -> Iterator[Condition]:
        return (
            value for d in self.allowed(name) for value, when in d.defaults if self.applies(when)
        )

    def chosen(self, choice: str, settings: Mapping[str, str]) -> Condition:
        members = self.kconfig.members[choice]
        wanted: list[Condition] = [name for name in members if settings.get(name) == "y"]
        if self.assumed.given or not self.kconfig.is_optional(choice):
            wanted += (self.assumed.given, *self.defaults(choice), *members)
        offered = (name for name in wanted if name in members and self.is_offered(str(name)))
        return next(offered, None)

    def text(self, option: str, given: str | None, old: str) -> str:
        """The value of a number or a string. It stays `old` where a function gives it."""
        if given is not None and given != OFF and self._in_range(option, given) == given:
            return given
        default = next(self.defaults(option), False)
        if default is None:
            return old
        if isinstance(default, str):
            return self._in_range(option, self._resolved(default))
        return self._in_range(option, "") if self.is_offered(option) else OFF

    def _resolved(self, word: Condition) -> str:
        return self.values.get(str(word), "") if str(word).startswith("CONFIG_") else str(word)

    def _in_range(self, option: str, value: str) -> str:
        """The value, or the nearest one that the option's range allows."""
        ranges = (found for d in self.allowed(option) for found in d.ranges)
        bounds = next((found[:2] for found in ranges if self.applies(found[2])), None)
        if not bounds or None in bounds:
            return value
        least, most, number = (_number(word) for word in (*map(self._resolved, bounds), value))
        if least <= number <= most:
            return value
        is_hex = any(d.type == "hex" for d in self.kconfig.definitions(option))
        return (hex if is_hex else str)(least if number < least else most)


def _number(text: str) -> int:
    """Kconfig reads what is no number as 0."""
    return config_int({"": text}, "") or 0
