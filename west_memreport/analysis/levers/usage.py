"""What the application's own code relies on."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from ...base import observed
from ...ledger.paths import PathNames, normalise
from ...ledger.references.image_graph import ImageGraph
from ...readers.c_source.text import CFile
from ...readers.conditions import holds
from ...readers.elf import SHF_EXECINSTR
from ...records.owners import is_own
from ..options.source_tree import SourceTree
from ..options.switching import with_changes

_NOT_FOREIGN = ("zephyr/", "build/zephyr/", "toolchain/")
_BY_NAME = ("z_impl_device_get_binding", "z_impl_device_get_by_dt_nodelabel")
_FINDS_DEVICES = (
    r"\bSTRUCT_SECTION_\w+\(\s*(device|\w+_driver_api)\b|\b_device_list_start\b"
    r"|\b(z_device_get_all_static|shell_device_\w+)\b"
)
_OF_ZEPHYR_S_SHELL = re.compile(r"zephyr/(?!samples/|tests/).*shell")
_WORKS_UNCALLED = re.compile(
    r"/(input|regulator|power_domain|clock_control|memc|mfd|charger|watchdog|timer|cache|usb|console"
    r"|interrupt_controller)/|gpio_hogs"
)
"""Drivers that do their work just by being started."""
TOUCHES_REGISTERS = re.compile(
    r"\b(nrfx?|NRF|HAL|LL)_\w|\bsys_(write|out)\d+\b|\(\s*volatile\b[^()]*\*"
    # A peripheral's address is cast to a pointer or given a name. Other numbers are arithmetic.
    r"|(\*\s*[)>]|\bdefine[ \t]+\w+|(?i:base|addr\w*)\s*=)[\s(]*0[xX][45][0-9a-fA-F]{7}[uUlL]*\b"
    r"|\b[A-Z][A-Z0-9_]+\s*->|_hw\s*->"
    r"|\bDEVICE_MMIO|DT_\w*_ADDR\b"
)
"""Of code that programs a peripheral without a driver."""


def headers_under(folder: str) -> Iterator[str]:
    names = observed.names_in(folder)
    for name in names:
        path = normalise(name, folder)
        if name.endswith((".h", ".hpp")):
            yield path
        elif "CMakeCache.txt" not in names and observed.is_dir(path) and not os.path.islink(path):
            yield from headers_under(path)


class SourceUsage:
    """What the application and the modules use of the files and options that a lever would take."""

    def __init__(self, linked: ImageGraph, tree: SourceTree) -> None:
        self._linked, self._tree = linked, tree
        self._matched: dict[str, bool] = {}
        present = {item.source for item in linked.image.items}
        self._files_of = {
            option: [source for source in sources if source in present]
            for option, sources in tree.files_by_option.items()
        }

    def leaving(self, changed: Mapping[str, str]) -> set[str]:
        """The source files that these values would take out of the build."""
        watched = {source for name in changed for source in self._files_of.get(name, ())}
        if not watched:
            return set()
        after = with_changes(self._tree.config, changed)
        return {s for s in watched if holds(self._tree.conditions[s], after) is False}

    @cached_property
    def _callers(self) -> dict[str, set[str]]:
        """For each source file, the others that refer to it."""
        callers = defaultdict(set)
        for node in self._linked.graph.nodes:
            if not node.source:
                continue
            for target in node.edges:
                if target.source and target.source != node.source and not target.merged:
                    callers[target.source].add(node.source)
        return callers

    def is_called(self, leaving: Collection[str]) -> bool:
        """Whether the application refers to one of these files, even under `#if` or from a file
        that would go too, or whether one is its own and in use, as that of `main` is."""
        return any(
            caller not in leaving if is_own(source) else is_own(caller)
            for source in leaving
            for caller in self._callers.get(source, ())
        )

    @cached_property
    def foreign(self) -> set[str]:
        """The sources of the application and of modules, about which `zephyr.yaml` is silent."""
        return {source for source in self._tree.paths if not source.startswith(_NOT_FOREIGN)}

    @cached_property
    def foreign_paths(self) -> dict[str, str]:
        """Those, and the headers in the application or in the folder that holds it."""
        tree, names = self._tree, PathNames.of_build(self._tree.files)
        top = posixpath.dirname(tree.application)
        if tree.zephyr.startswith(f"{top}/") or top.startswith(f"{tree.zephyr}/"):
            top = tree.application
        # Only Ninja records which headers were read.
        headers = tree.headers or list(headers_under(tree.application))
        near = {names.source(path): path for path in headers if path.startswith(f"{top}/")}
        paths = {name: path for name, path in near.items() if not name.startswith(_NOT_FOREIGN)}
        return paths | {source: tree.paths[source] for source in sorted(self.foreign)}

    @cached_property
    def _foreign_texts(self) -> dict[str, str]:
        return {source: self._tree.read(path) for source, path in self.foreign_paths.items()}

    @cached_property
    def tested(self) -> dict[str, str]:
        """The options that foreign code names, each with a file that does. Modules name those of
        logging and assertions to adapt their own macros, so there they do not count."""
        return {
            name: source
            for source, text in self._foreign_texts.items()
            for name in re.findall(r"CONFIG_\w+", text)
            if is_own(source) or not name.startswith(("CONFIG_LOG", "CONFIG_ASSERT"))
        }

    @cached_property
    def own_code(self) -> str:
        """All foreign code but the vendors' HALs, without its comments and strings."""
        texts = self._foreign_texts.items()
        return "\n".join(CFile(text).code for name, text in texts if "modules/hal/" not in name)

    def has_code(self, pattern: str) -> bool:
        """Whether foreign code matches. This sees macros and inlined calls, and works under LTO."""
        if pattern not in self._matched:
            self._matched[pattern] = any(
                map(re.compile(pattern).search, self._foreign_texts.values())
            )
        return self._matched[pattern]

    @cached_property
    def _devices(self) -> dict[str, list[str]]:
        devices = defaultdict(list)
        for item, node in zip(self._linked.image.items, self._linked.node_of, strict=True):
            if node and item.source and item.symbol and item.symbol.startswith("__device_"):
                devices[item.source].append(item.symbol)
        return devices

    def may_link(self, functions: Collection[str]) -> bool:
        """Whether the image has one of these, or hides which functions it has, as LTO does."""
        names = ((item.symbol or "").partition(".")[0] for item in self._linked.image.items)
        return not self._linked.complete or any(name in functions for name in names)

    def may_format(self, conversions: str) -> bool:
        """Whether any data of the image reads as one of printf's conversions, or is hidden."""
        asked = re.compile(rf"%[-+ #0-9*.]*(?:{conversions})".encode())
        return not self._linked.complete or any(
            asked.search(node.member.content(node.section))
            for node in self._linked.graph.nodes
            if node.member and node.section and not node.section.flags & SHF_EXECINSTR
        )

    def callers_of(self, functions: Collection[str]) -> list[str]:
        """The other files that refer to one of these."""
        called = set(filter(None, map(self._linked.graph.defined, functions)))
        homes = {node.source for node in called}
        nodes = (node for node in self._linked.graph.nodes if not called.isdisjoint(node.edges))
        return sorted({node.source for node in nodes if node.source and node.source not in homes})

    def commands_in(self, sources: Collection[str]) -> list[str]:
        """The shell's top-level commands that these files register, in words."""
        symbols = (item.symbol or "" for item in self._linked.image.items if item.source in sources)
        names = {s.removeprefix("shell_cmd_") for s in symbols if s.startswith("shell_cmd_")}
        return [f"`{name}` command" for name in sorted(names)]

    def options_of_sensors(self) -> list[str]:
        """Those that are on, and on which a file with a sensor's device depends."""
        drivers = {source for source in self._devices if "/drivers/sensor/" in source}
        named = (name for name, files in self._files_of.items() if not drivers.isdisjoint(files))
        return sorted(name for name in named if self._tree.config.get(name) == "y")

    def ordinals_of(self, sources: Collection[str]) -> list[str]:
        """By which the devicetree knows these files' devices."""
        symbols = (symbol for source in sources for symbol in self._devices.get(source, ()))
        return [symbol.removeprefix("__device_dts_ord_") for symbol in symbols]

    def has_devices(self, sources: Collection[str]) -> bool:
        return any(source in self._devices for source in sources)

    @cached_property
    def _looks_up_devices(self) -> bool:
        """Whether code other than Zephyr's shell can find a device by its name or in a list."""
        items = zip(self._linked.image.items, self._linked.node_of, strict=True)
        finders = {node for item, node in items if node and item.symbol in _BY_NAME}
        return self.has_code(_FINDS_DEVICES) or any(
            not _OF_ZEPHYR_S_SHELL.match(node.source or "") and not finders.isdisjoint(node.edges)
            for node in self._linked.graph.nodes
        )

    def are_idle(self, drivers: Collection[str]) -> bool:
        """Whether nothing else refers to these files, and they enter no table but the devices'.
        A network interface or an input device, for one, works without being referred to."""
        if self._looks_up_devices or not self._linked.complete:
            return False
        if any(c not in drivers for source in drivers for c in self._callers.get(source, ())):
            return False
        if any(map(_WORKS_UNCALLED.search, drivers)):
            return False
        roots = (n.name for n in self._linked.graph.nodes if n.root and n.source in drivers)
        return all(
            re.search(r"device|devstate|init|log_|_driver_api|intList|isr|shell", r) for r in roots
        )
