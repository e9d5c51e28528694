"""Kconfig files, read as text: each option's prompt, dependencies, defaults and selections.

Values come from the build's `.config`, so nothing has to be worked out or run. A condition that
calls a preprocessor function is unknown. Plain variables are filled in, as templates need them.

Most of Zephyr's Kconfig text is about what a build has off. That is set aside, and read only when
a changed value can bring it into play.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from .conditions import (
    Condition,
    all_of,
    holds,
    kconfig_operand,
    kconfig_tokens,
    names_in,
    parse,
    parse_kconfig,
)

_HELP = re.compile(r"\n *(?:---)?help(?:---)? *\n(?: *\n)*( +)\S.*(?:\n(?:\1.*| *$))*", re.M)
_STATEMENT = re.compile(
    r"\n *(config|menuconfig|if|endif|menu|endmenu|choice|endchoice|comment|configdefault"
    r"|o?r?source|[\w-]+(?= *:?=))\b *(.*)"
)
_DEFINED = re.compile(r"config(?<!Kconfig)(?:default)?[ \t]+(\w+)")
_PROPERTY = re.compile(
    r"\n *(depends on|visible if|range|select|imply|default|def_bool|def_int|def_hex|def_string"
    r"|prompt|bool|int|hex|string|tristate)\b *(.*)"
)
_OPTIONAL = re.compile(r"\n *optional\b")
_VARIABLE = re.compile(r"\$\((\w+)\)|\$\{?(\w+)\}?")
_USE, _ASSIGNED = re.compile(r"\$\(([\w-]+)\)"), re.compile(r"\n *([\w-]+) *:?=(?!.*\$)")
_WORD = re.compile(r"\b[0-9a-z_]*[A-Z]\w+")
"""Names such as `2ND_LEVEL_INTERRUPTS` and `fpga_LOG_LEVEL` start with no capital."""
_TYPE = re.compile(r"\n *(?:def_)?(bool|tristate|int|hex|string)\b")
_MAX_DEPTH = 60
_NEGATION = re.compile(r"!.*")


class _Block(NamedTuple):
    """What the `if`, `menu` and `choice` statements around a place say."""

    depends: tuple[Condition, ...] = ()
    visible: tuple[Condition, ...] = ()
    choice: str | None = None
    unmet: Condition = True
    """The outermost condition that is false in this build, if there is one."""


_Position = tuple[int, ...]
"""The index of a statement in its file, after those of the `source` statements that lead there."""


class _Statement(NamedTuple):
    position: _Position
    body: str
    block: _Block


class _Source(NamedTuple):
    """A file to read, or a pattern for several."""

    path: str
    position: _Position
    block: _Block
    variables: Mapping[str, str]
    """What Kconfig's own variables held there."""


class Definition(NamedTuple):
    """One `config` statement. An option can have several."""

    prompt: str | None
    depends: Condition
    """With the conditions of the blocks around it, outermost first."""
    visible: Condition
    defaults: list[tuple[Condition, Condition]]
    """Each value, and the condition for it. A number or a string is its text."""
    ranges: list[tuple[Condition, Condition, Condition]]
    """The least and the greatest value, and the condition for them."""
    selects: list[tuple[str, Condition]]
    implies: list[tuple[str, Condition]]
    choice: str | None
    """The choice that it is a member of."""
    type: str | None


class KconfigTree:
    """With `values`, what is off in that configuration is set aside, unless it is among the options
    that are `offered` there."""

    def __init__(
        self,
        source_tree: str,
        variables: Mapping[str, str],
        read: Callable[[str], str],
        expand: Callable[[str], list[str]],
        values: Mapping[str, str] | None,
        offered: Collection[str] = (),
    ) -> None:
        self._source_tree, self._environment = source_tree, variables
        self._read, self._expand, self._values = read, expand, values
        self._statements: dict[str, list[_Statement]] = {}
        self._choices: dict[str, list[_Statement]] = {}
        self.members: dict[str, list[str]] = defaultdict(list)
        """Of each choice. A choice has definitions as an option does."""
        self._variables: Mapping[str, str] = {}
        self._parsed: dict[str, list[Definition]] = {}
        self._open: list[str] = []
        self._set_names = {name.removeprefix("CONFIG_") for name in (*(values or ()), *offered)}
        self._mentions: dict[str, set[str]] = defaultdict(set)
        self._unindexed: list[tuple[str, _Statement]] = []
        self._set_aside = _SetAside()

    @property
    def names(self) -> list[str]:
        return list(self._statements)

    def definitions(self, name: str) -> list[Definition]:
        """In Kconfig's order, which decides between defaults."""
        if name not in self._parsed:
            statements = self._statements.get(name) or self._choices.get(name, [])
            in_order = sorted(statements, key=lambda statement: statement.position)
            self._parsed[name] = [_definition(body, block) for _, body, block in in_order]
        return self._parsed[name]

    def mentioning(self, option: str) -> Collection[str]:
        """The options and choices whose definitions may name an option."""
        named_by_block: dict[int, set[str]] = {}
        for name, (_, body, block) in self._unindexed:
            if id(block) not in named_by_block:
                named_by_block[id(block)] = set(names_in(("and", *block.depends, *block.visible)))
            for other in named_by_block[id(block)]:
                self._mentions[other].add(name)
            for word in _WORD.findall(body):
                self._mentions["CONFIG_" + word].add(name)
        self._unindexed.clear()
        return self._mentions.get(option, ())

    def prompt(self, name: str) -> str | None:
        return next((d.prompt for d in self.definitions(name) if d.prompt), None)

    def is_optional(self, choice: str) -> bool:
        """Whether it may have none of its members on."""
        return any(_OPTIONAL.search(statement.body) for statement in self._choices[choice])

    def is_listed(self, name: str) -> bool:
        """Whether the build's `.config` has it, even if only as not set."""
        return name.removeprefix("CONFIG_") in self._set_names

    def load(self, path: str) -> None:
        """Read the top file, and those that it sources."""
        self._load(path, (), _Block(), self._values)

    def read_definitions_of(self, option: str) -> bool:
        """Whether any had been set aside."""
        return self._read_whole(self._set_aside.take_defining(option))

    def read_affected_by(self, option: str, values: Mapping[str, str]) -> bool:
        """Read what an option's new value can bring into play. Whether there was any."""
        return self._read_whole(self._set_aside.take_affected(option, values))

    def _read_whole(self, sources: list[_Source]) -> bool:
        for pattern, position, block, variables in sources:
            self._variables = variables
            self._load_all(pattern, position, block._replace(unmet=True), None)
        return bool(sources)

    def _load_all(
        self, pattern: str, position: _Position, block: _Block, values: Mapping[str, str] | None
    ) -> None:
        for index, path in enumerate(self._expand(pattern)):
            self._load(path, (*position, index), block, values)

    def _load(
        self, path: str, position: _Position, outer: _Block, values: Mapping[str, str] | None
    ) -> None:
        if path in self._open or len(self._open) > _MAX_DEPTH:
            return
        text = self._read(path)
        if self._variables and "$(" in text:
            text = self._filled_in(text)
        if values is not None and 'source "' not in text:
            defined = _DEFINED.findall(text)
            if defined and self._set_names.isdisjoint(defined):
                source = _Source(path, position, outer, self._variables)
                self._set_aside.add_file(source, text, defined)
                return
        self._open.append(path)
        text = ("\n" + text).replace("\\\n", " ").expandtabs()
        parts = _STATEMENT.split(_HELP.sub("", text))
        blocks = [outer]
        statements = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
        for index, (keyword, rest, body) in enumerate(statements):
            block, here = blocks[-1], (*position, index)
            if rest.startswith(("=", ":=")):
                if "$" not in rest:
                    # A new dictionary, since what was set aside keeps the old one.
                    self._variables = {**self._variables, keyword: rest.partition("=")[2].strip()}
            elif keyword.startswith("end"):
                del blocks[max(1, len(blocks) - 1) :]
            elif keyword in ("if", "menu", "choice"):
                blocks.append(self._enter(keyword, rest, _Statement(here, body, block), values))
            elif keyword.endswith("source"):
                if not (pattern := self._sourced(path, keyword, rest)):
                    continue
                if block.unmet is True:
                    self._load_all(pattern, here, block, values)
                else:
                    self._set_aside.add_unmet(_Source(pattern, here, block, self._variables))
            elif keyword != "comment":
                name = "CONFIG_" + rest.partition("#")[0].strip()
                if block.choice and self._is_below_member(body, block):
                    block = block._replace(choice=None)
                self._add(self._statements, name, _Statement(here, body, block))
                if block.choice and name not in self.members[block.choice]:
                    self.members[block.choice].append(name)
        self._open.pop()

    def _is_below_member(self, body: str, block: _Block) -> bool:
        """An option inside a choice is no member of it if it depends on one."""
        members = self.members[block.choice or ""]
        if not members or not ("depends on" in body or block.depends[-1] in members):
            return False
        needs = names_in(_definition(body, block).depends, wanted=True)
        return any(name in members for name in needs)

    def _add(self, table: dict[str, list[_Statement]], name: str, statement: _Statement) -> None:
        table.setdefault(name, []).append(statement)
        self._unindexed.append((name, statement))
        self._parsed.pop(name, None)

    def _enter(
        self, keyword: str, rest: str, statement: _Statement, values: Mapping[str, str] | None
    ) -> _Block:
        """The block that an `if`, a `menu` or a `choice` starts."""
        depends, visible, choice, unmet = statement.block
        if keyword == "if":
            test = parse_kconfig(rest)
        else:
            own = _definition(statement.body, _Block())
            test = own.depends
            if keyword == "choice":
                choice = "choice " + (rest.partition("#")[0].strip('" ') or str(statement.position))
                outside = statement.block._replace(choice=None)
                self._add(self._choices, choice, statement._replace(block=outside))
            elif "visible if" in statement.body:
                visible = (*visible, own.visible)
        if unmet is True and values is not None and holds(test, values) is False:
            unmet = test
        return _Block((*depends, test), visible, choice, unmet)

    def _filled_in(self, text: str) -> str:
        """With the values that other files have given to its variables."""
        own = _ASSIGNED.findall("\n" + text)
        return _USE.sub(lambda m: m[0] if m[1] in own else self._variables.get(m[1], m[0]), text)

    def _sourced(self, path: str, keyword: str, rest: str) -> str | None:
        """The pattern of a `source` statement. None if it has a variable that is not known."""
        pattern = "".join(rest.split('"')[1:2]) or rest.strip("' ")
        if "$" in pattern:
            pattern = _VARIABLE.sub(lambda m: self._environment.get(m[1] or m[2], "\0"), pattern)
        if not (pattern.startswith("/") or pattern[1:3] == ":/"):
            base = posixpath.dirname(path) if "rs" in keyword else self._source_tree
            pattern = f"{base}/{pattern}"
        return None if "\0" in pattern else pattern


class _SetAside:
    """What was left unread, by the options that can make it matter. Each is taken only once."""

    def __init__(self) -> None:
        self._waiting: dict[_Position, _Source] = {}
        self._by_unmet: dict[str, list[_Source]] = defaultdict(list)
        self._by_defined: dict[str, list[_Source]] = defaultdict(list)
        self._by_negated: dict[str, list[_Source]] = defaultdict(list)
        self._texts: list[tuple[_Source, str]] = []
        self._searched: set[str] = set()

    def add_unmet(self, source: _Source) -> None:
        """A `source` statement under a condition that is false."""
        self._waiting[source.position] = source
        for name in names_in(source.block.unmet):
            self._by_unmet[name].append(source)

    def add_file(self, source: _Source, text: str, defined: Collection[str]) -> None:
        """A file in which no option is set or offered."""
        self._waiting[source.position] = source
        self._texts.append((source, text))
        for word in defined:
            self._by_defined["CONFIG_" + word].append(source)
        for word in _WORD.findall(" ".join(_NEGATION.findall(text))):
            self._by_negated["CONFIG_" + word].append(source)

    def take_defining(self, option: str) -> list[_Source]:
        return self._take(self._by_defined.pop(option, ()))

    def take_affected(self, option: str, values: Mapping[str, str]) -> list[_Source]:
        behind = self._by_unmet.get(option, ())
        sources = [source for source in behind if holds(source.block.unmet, values) is not False]
        if option not in values:
            sources += self._by_negated.pop(option, ())
        elif option not in self._searched:
            self._searched.add(option)
            word = option.removeprefix("CONFIG_")
            sources += (
                source
                for source, text in self._texts
                if word in text and re.search(rf"{word}\b(?<!\w{word})", text)
            )
        return self._take(sources)

    def _take(self, sources: Iterable[_Source]) -> list[_Source]:
        return [source for source in sources if self._waiting.pop(source.position, None)]


def _definition(body: str, block: _Block) -> Definition:
    prompt: str | None = None
    visible: Condition = False
    depends = list(block.depends)
    defaults: list[tuple[Condition, Condition]] = []
    ranges: list[tuple[Condition, Condition, Condition]] = []
    targets: dict[str, list[tuple[str, Condition]]] = {"select": [], "imply": []}
    for keyword, rest in _PROPERTY.findall(body):
        if not rest or not (tokens := kconfig_tokens(rest)):
            continue
        cut = tokens.index("if") if "if" in tokens else len(tokens)
        when = parse(tokens[cut + 1 :], kconfig_operand) if cut < len(tokens) else True
        if keyword == "depends on":
            needs = parse(tokens[:cut], kconfig_operand)
            depends.append(needs if when is True else ("or", ("not", when), needs))
        elif keyword == "visible if":
            visible = parse(tokens, kconfig_operand)
        elif keyword == "range":
            ranges.append((kconfig_operand(tokens[0]), kconfig_operand(tokens[cut - 1]), when))
        elif keyword in targets:
            targets[keyword].append(("CONFIG_" + tokens[0], when))
        elif not keyword.startswith("def"):
            prompt = re.sub(r"\\(.)", r"\1", tokens[0][1:-1]).strip()
            visible = all_of((*block.visible, when))
        elif cut == 1 and tokens[0] not in ("y", "n"):
            defaults.append((kconfig_operand(tokens[0]), when))
        else:
            defaults.append((parse(tokens[:cut], kconfig_operand), when))
    typed = _TYPE.search(body)
    return Definition(
        prompt, all_of(depends), visible, defaults, ranges, targets["select"], targets["imply"],
        block.choice, typed[1] if typed else None,
    )  # fmt: skip
