"""What `zephyr.yaml` and `stakes.yaml` say about Zephyr's options."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...readers.conditions import Condition, all_of, holds, parse_kconfig
from ...readers.yaml_nodes import read_yaml
from ...records.levers import Harm, Loss


class KnownLever(NamedTuple):
    settings: dict[str, str]
    also: dict[str, str]
    condition: Condition
    harm: Harm
    weight: int
    group: str | None
    guess: dict[str, str]
    lines: dict[str, str]
    blind: str | None
    loses: str
    takes: list[str]
    yours: bool
    deepens: bool
    idle: list[str]
    loss: Loss
    bus: str | None
    unless_linked: list[str]
    if_empty: str | None
    formats: str | None

    def applies(self, config: Mapping[str, str]) -> bool:
        return bool(holds(self.condition, config))


class KnownPool(NamedTuple):
    option: str
    least: int
    unit: str | None
    """The option that gives the bytes of each, if `least` is in bytes."""
    harm: Harm
    loses: str
    loss: Loss


class Stake(NamedTuple):
    """A reason to leave the change of some options to the user."""

    options: re.Pattern[str]
    """Matches `NAME=value`."""
    users: list[str]
    code: str | None
    because: str

    @property
    def is_a_guess(self) -> bool:
        """It goes by name alone, so what `zephyr.yaml` knows of an option counts for more."""
        return not (self.users or self.code)


class LeverKnowledge(NamedTuple):
    levers: list[KnownLever]
    pools: list[KnownPool]
    stakes: list[Stake]
    libraries: frozenset[str]
    safeguards: re.Pattern[str]
    foundations: re.Pattern[str]
    harmless: re.Pattern[str]


def _pairs(text: str, prefix: str = "CONFIG_") -> dict[str, str]:
    return {prefix + name: value for name, _, value in (w.partition("=") for w in text.split())}


def _any_of(globs: str, prefix: str = "CONFIG_") -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(prefix + glob) for glob in globs.split()))


def _names(text: str) -> list[str]:
    return [f"CONFIG_{name}" for name in text.split()]


def _lever(entry: Mapping[str, Any], shared: Mapping[str, str]) -> KnownLever:
    takes = (shared[w[1:]] if w.startswith("$") else w for w in entry.get("takes", "").split())
    return KnownLever(
        _pairs(entry["set"]),
        _pairs(entry.get("also", "")),
        all_of(map(parse_kconfig, entry.get("if", "").split())),
        entry["harm"],
        int(entry["weight"]),
        entry.get("group"),
        _pairs(entry.get("guess", ""), ""),
        _pairs(entry.get("lines", ""), ""),
        entry.get("blind"),
        " ".join(filter(None, (entry["loses"], entry.get("yours")))),
        " ".join(takes).split(),
        "yours" in entry,
        entry.get("deepens") == "true",
        entry.get("idle", "").split(),
        entry.get("loss", entry["harm"]),
        entry.get("bus"),
        entry.get("unless_linked", "").split(),
        entry.get("if_empty"),
        entry.get("formats"),
    )


def _pool(entry: Mapping[str, Any]) -> KnownPool:
    unit = entry.get("unit") and f"CONFIG_{entry['unit']}"
    least = int(entry["least"])
    option, loss = f"CONFIG_{entry['option']}", entry.get("loss", entry["harm"])
    return KnownPool(option, least, unit, entry["harm"], entry["loses"], loss)


def _stake(entry: Mapping[str, str]) -> Stake:
    globs = (glob if "=" in glob else f"{glob}=*" for glob in entry["options"].split())
    users = _names(entry.get("with", ""))
    return Stake(_any_of(" ".join(globs)), users, entry.get("code"), entry["because"])


@cache
def knowledge() -> LeverKnowledge:
    data = read_yaml(Path(__file__).with_name("zephyr.yaml"))
    risks = read_yaml(Path(__file__).with_name("stakes.yaml"))
    return LeverKnowledge(
        [_lever(entry, data["shared"]) for entry in data["levers"]],
        [_pool(entry) for entry in data["pools"]],
        [_stake(entry) for entry in risks["stakes"]],
        frozenset(_names(data["libraries"])),
        _any_of(risks["safeguards"]),
        _any_of(risks["foundations"]),
        _any_of(risks["harmless"], ""),
    )
