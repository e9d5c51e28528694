"""What Kconfig does when options are set: which others change with them."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ...readers.conditions import Condition, all_of, holds, needed
from ...readers.kconfig_tree import KconfigTree

OFF = "n"
_MAX_STEPS = 100_000


class _Reading(NamedTuple):
    """A way to work out an option, which gives the value that it has in this build."""

    unknown: bool
    """What a condition counts as if it cannot be evaluated."""
    chosen: bool
    """Whether the user gave the value, as menuconfig does without leaving a trace."""


def with_changes(config: Mapping[str, str], changed: Mapping[str, str]) -> dict[str, str]:
    """The options that would be set."""
    values = {**config, **changed}
    for name in (name for name, value in changed.items() if value == OFF):
        del values[name]
    return values


class KconfigEvaluator:
    """The options of one build, and what gives each of them its value."""

    def __init__(
        self, kconfig: KconfigTree, config: Mapping[str, str], assigned: Collection[str]
    ) -> None:
        self._kconfig, self._config, self._assigned = kconfig, config, assigned
        self.enabled = [name for name, value in config.items() if value == "y"]
        self._readings: dict[str, _Reading | None] = {}
        self._outcomes: dict[tuple[frozenset[tuple[str, str]], bool], dict[str, str]] = {}
        self._pulls: dict[tuple[str, str], list[tuple[bool, Condition]]] = {}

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
            forced = force and name in settings
            value = settings[name] if forced else self._new_value(name, values, settings)
            if value == values.get(name, OFF):
                continue
            values[name] = changed[name] = value
            if value == OFF:
                del values[name]
            fresh = sorted(set(self._followers(name)) - waiting)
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

    def without(self, option: str) -> tuple[list[str], dict[str, str]]:
        """The options that go when this one is forced off, itself first, and the values left."""
        changed = self.after({option: OFF}, force=True)
        gone = [option, *(n for n, value in changed.items() if value == OFF and n != option)]
        return gone, with_changes(self._config, changed)

    def _followers(self, option: str) -> Iterator[str]:
        """The options whose values can depend on this one's."""
        kconfig = self._kconfig
        for name in (option, *kconfig.mentions.get(option, ())):
            yield from kconfig.members.get(name) or (name,)
            if name == option or name in self._config:
                for definition in kconfig.definitions(name):
                    yield from (target for target, _ in (*definition.selects, *definition.implies))
                    yield from kconfig.members.get(definition.choice or "", ())

    def _pulled_by(
        self, option: str, values: Mapping[str, str]
    ) -> Iterator[tuple[str, bool, Condition]]:
        """Each option that is on and names this one, whether it selects it, and when."""
        for name in filter(values.__contains__, self._kconfig.mentions.get(option, ())):
            if (name, option) not in self._pulls:
                self._pulls[name, option] = [
                    (pulls is d.selects, all_of((d.depends, when)))
                    for d in self._kconfig.definitions(name)
                    for pulls in (d.selects, d.implies)
                    for target, when in pulls
                    if target == option
                ]
            yield from ((name, *pull) for pull in self._pulls[name, option])

    def _new_value(
        self, option: str, values: Mapping[str, str], settings: Mapping[str, str]
    ) -> str:
        old = self._config.get(option, OFF)
        if not (definitions := self._kconfig.definitions(option)):
            return old
        # Most options that follow another are off, and stay so for want of what they depend on.
        if option not in values and not self._is_wanted(option, values):
            return OFF
        reading = self._reading(option)
        if reading or option in settings:
            return self._value(option, values, settings, reading or _Reading(True, False))
        # Its reason to have its value is not understood, so only its dependencies can change it.
        was_allowed, is_allowed = (
            any(holds(d.depends, given) is not False for d in definitions)
            for given in (self._config, values)
        )
        return OFF if was_allowed and not is_allowed else old

    def _is_wanted(self, option: str, values: Mapping[str, str]) -> bool:
        allowed = (holds(d.depends, values) is not False for d in self._kconfig.definitions(option))
        return option in self._config or any(allowed) or any(self._pulled_by(option, values))

    def _reading(self, option: str) -> _Reading | None:
        if option not in self._readings:
            choice = self.choice_of(option)
            group = self._kconfig.members[choice] if choice else [option]
            chosen = any(name in self._assigned for name in group)
            is_set = any(name in self._config for name in group)
            readings = (_Reading(u, c) for c in (chosen, True) for u in (is_set, not is_set))
            fitting = (
                reading
                for reading in readings
                if all(
                    self._value(name, self._config, {}, reading) == self._config.get(name, OFF)
                    for name in group
                )
            )
            self._readings |= dict.fromkeys(group, next(fitting, None))
        return self._readings.get(option)

    def _value(
        self, option: str, values: Mapping[str, str], settings: Mapping[str, str], reading: _Reading
    ) -> str:
        def true(condition: Condition) -> bool:
            return reading.unknown if (truth := holds(condition, values)) is None else truth

        def is_offered(name: str) -> bool:
            return any(true(d.depends) and true(d.visible) for d in self._kconfig.definitions(name))

        def defaults(name: str) -> Iterator[Condition]:
            allowed = (d for d in self._kconfig.definitions(name) if true(d.depends))
            return (value for d in allowed for value, when in d.defaults if true(when))

        definitions = self._kconfig.definitions(option)
        if choice := self.choice_of(option):
            members = self._kconfig.members[choice]
            wanted: list[Condition] = [name for name in members if settings.get(name) == "y"]
            old = [name for name in members if name in self._config]
            wanted += old if reading.chosen else []
            if old or not reading.chosen:  # Else the choice is optional, and was left so.
                wanted += (*defaults(choice), *members)
            if self.can_be_set(choice) and not is_offered(choice):
                return OFF
            taken = next((name for name in wanted if name in members and is_offered(name)), None)
            return "y" if taken == option else OFF
        given = settings.get(option, self._config.get(option, OFF) if reading.chosen else None)
        is_number = any(d.type in ("int", "hex", "string") for d in definitions)
        pulls = [] if is_number else [h for _, h, w in self._pulled_by(option, values) if true(w)]
        if any(pulls):
            return "y"
        if given is not None and not (is_number and given == OFF) and is_offered(option):
            return given
        default = next(defaults(option), False)
        if is_number:
            if not isinstance(default, str):
                return self._config.get(option, OFF) if default is None else OFF
            return values.get(default, OFF) if default.startswith("CONFIG_") else default
        is_implied = bool(pulls) and any(true(d.depends) for d in definitions)
        return "y" if is_implied or true(default) else OFF
