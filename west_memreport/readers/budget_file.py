"""`memreport.yaml`: its budget rules, and its facts about stacks."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import yaml

from ..base.errors import InputError
from ..records.budgets import MEASURED_MARGIN
from ..records.stacks import Fact
from .stack_facts import read_facts
from .yaml_nodes import NodeReader, parse_nodes, read_nodes

REGION_LIMITS = ("max", "min_free", "max_growth")
MODEL_LIMITS = ("max_flash", "max_arena")
_PART_LIMITS = ("max", "max_growth")
_SUBJECTS = {
    "model": MODEL_LIMITS,
    "stack": ("min_margin", MEASURED_MARGIN),
    "heap": (MEASURED_MARGIN,),
    "pool": (MEASURED_MARGIN,),
    "path": _PART_LIMITS,
    "symbol": _PART_LIMITS,
    "option": _PART_LIMITS,
    "region": REGION_LIMITS,
}
"""What a rule can be about, with the limits that go with it."""
_PARTS = ("path", "symbol", "option")
"""These can go with a region."""
_LIMITS = (*REGION_LIMITS, *MODEL_LIMITS, "min_margin", MEASURED_MARGIN)
_SELECTORS = (
    "region",
    "path",
    "model",
    "image",
    "board",
    "stack",
    "symbol",
    "option",
    "heap",
    "pool",
)
_KEYS = (*_SELECTORS, *_LIMITS, "warn")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Limit:
    key: str
    text: str
    amount: Fraction
    is_percent: bool

    def bytes_of(self, whole: int | None) -> int | None:
        """In bytes; None for a percentage of something unknown."""
        if not self.is_percent:
            return int(self.amount)
        if whole is None:
            return None
        share = self.amount * whole / 100
        return -int(-share // 1) if self.key.startswith("min_") else int(share // 1)

    @property
    def is_ban(self) -> bool:
        return self.key != "max_growth" and not self.amount


@dataclass(frozen=True)
class Rule:
    line: int
    limits: tuple[Limit, ...]
    warn: bool = False
    region: str | None = None
    path: str | None = None
    model: str | None = None
    image: str | None = None
    board: str | None = None
    stack: str | None = None
    symbol: str | None = None
    option: str | None = None
    heap: str | None = None
    pool: str | None = None

    def definition(self, limit: Limit) -> str:
        """One of its limits as a rule of its own, which `read_definition` reads back."""
        values = {key: getattr(self, key) for key in _SELECTORS if getattr(self, key)}
        values |= {limit.key: limit.text, **({"warn": "true"} if self.warn else {})}
        return json.dumps(values, ensure_ascii=False)


@dataclass(frozen=True)
class BudgetFile:
    path: Path
    rules: tuple[Rule, ...]
    """Empty only in a file that has facts."""
    facts: tuple[Fact, ...] = ()


def read_budget_file(path: Path) -> BudgetFile:
    root, reader = read_nodes(path), _RuleReader(path)
    if root is None:
        raise InputError(path, "is empty; it needs a `budgets:` list")
    lists = reader.mapping(root, ("budgets", "stacks"), "the file needs a `budgets:` list")
    facts = read_facts(reader, lists["stacks"]) if "stacks" in lists else ()
    entries = lists.get("budgets")
    if entries is None and facts:
        return BudgetFile(path, (), facts)
    if not isinstance(entries, yaml.SequenceNode) or not entries.value:
        raise reader.error(entries or root, "`budgets:` needs a list of rules, each after a `-`")
    return BudgetFile(path, tuple(map(reader.rule, entries.value)), facts)


def read_definition(text: str, path: Path) -> Rule:
    """A rule that a saved report brings with it. `path` is the file that it came from."""
    try:
        node = parse_nodes(text, path)
    except InputError:
        node = None
    if node is None:
        raise InputError(path, "has a rule that is damaged in the saved report")
    return _RuleReader(path).rule(node)


def has_only_facts(path: Path) -> bool:
    """Such a file is no budget. One that cannot be read may be."""
    try:
        return not read_budget_file(path).rules
    except InputError:
        return False


class _RuleReader(NodeReader):
    def rule(self, node: yaml.Node) -> Rule:
        values = self.mapping(node, _KEYS, "a rule looks like `- {region: FLASH, max: 90%}`")
        texts = {key: self.text(key, value) for key, value in values.items()}
        subject = self.subject(node, values)
        allowed = _SUBJECTS[subject]
        limits = [key for key in values if key in _LIMITS]
        for key in limits:
            if key not in allowed:
                advice = f"use {' or '.join(allowed)}"
                raise self.error(values[key], f"{key!r} does not go with {subject!r}; {advice}")
            if key == "max" and texts[key].endswith("%") and "region" not in values:
                raise self.error(values[key], "a percentage is of a region's size; add `region`")
        if subject == "option":
            texts["option"] = self.option(texts["option"], values["option"])
        elif subject == "symbol":
            texts["symbol"] = self.symbol(texts["symbol"], values["symbol"])
        if not limits:
            raise self.error(node, f"the rule sets no limit; add {' or '.join(allowed)}")
        warn = _BOOLEANS.get(texts.get("warn", "no").lower())
        if warn is None:
            raise self.error(values["warn"], "'warn' is true or false")
        return Rule(
            node.start_mark.line + 1,
            tuple(self.limit(key, texts[key], values[key]) for key in limits),
            warn,
            *(texts.get(key) for key in _SELECTORS),
        )

    def subject(self, node: yaml.Node, values: dict[str, yaml.Node]) -> str:
        named = [key for key in _SUBJECTS if key in values]
        if not named or named == ["path"]:
            others = "`model`, `stack`, `heap`, `pool`, `symbol` or `option`"
            raise self.error(node, "a rule needs `region`" + f", or else {others}" * (not named))
        first, *rest = named
        if rest and not (first in _PARTS and rest == ["region"]):
            raise self.error(node, f"{rest[0]!r} does not go with {first!r}; write two rules")
        return first

    def option(self, text: str, node: yaml.Node) -> str:
        if not re.fullmatch(r"[\w*?]+", text, re.ASCII):
            raise self.error(node, f"option: {text!r} is not one name, such as CONFIG_SHELL")
        return "CONFIG_" + re.sub("(?i)^CONFIG_", "", text)

    def symbol(self, text: str, node: yaml.Node) -> str:
        if re.search(r"(^|\w)\.[*+]$|^\.[*+]|^\^|\\|[*)]\$$", text):
            glob = re.sub(r"\.[*+]", "*", text).strip("^$")
            advice = f"write {glob!r}" if re.fullmatch(r"[\w*]+", glob) else "use * and ?"
            raise self.error(node, f"symbol: {text!r} is a regular expression; {advice}")
        # Only a C++ name has such characters, and a ban on anything else could never fail.
        plain = re.fullmatch(r"[\w.$@*?\[\]!-]+", text, re.ASCII)
        if not (plain or re.match(r"operator\b|\S*(::|[(<])|\w+ for ", text)):
            raise self.error(node, f"symbol: {text!r} is not one name; write a rule for each")
        return text if text.endswith("operator()") else text.removesuffix("()") or text

    def limit(self, key: str, text: str, node: yaml.Node) -> Limit:
        amount, percent = self.size(key, node)
        if percent and (key in MODEL_LIMITS or (amount > 100 and key != "max_growth")):
            wholes = {"min_margin": "stack", MEASURED_MARGIN: "stack, heap or pool"}
            whole = wholes.get(key, "region")
            raise self.error(node, f"{key}: {text!r} is not a share of a {whole}'s size")
        return Limit(key, text, amount, percent)
