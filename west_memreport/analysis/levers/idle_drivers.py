"""Drivers that nothing uses, and whose start sets up no pin or chip that anything may rely on."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from ...readers.devicetree import DevicetreeNode, read_devicetree, read_ordinals
from ..options.source_tree import SourceTree
from ..source_advice.wording import few
from .candidate import Candidate, proposal
from .usage import SourceUsage

_OF_A_HAL = re.compile(r"(^|/)(modules/)?hal[/_]")
_SENSORS, _ADC = "zephyr/drivers/sensor/", "zephyr/drivers/adc/"
_WIRED = re.compile(r"pinctrl-.*|(.*-)?gpios|.*-supply")


def _own_options(bus: str, changed: Iterable[str]) -> Iterable[str]:
    """Those of the bus itself, and those by which its driver brings in a HAL's file."""
    name = bus.upper()
    own = re.compile(rf"CONFIG_({name}($|_)|(USE_STM32_(LL|HAL)_|NRFX_)({name}|TWI|SAADC))")
    return filter(own.match, changed)


def _has_no_chips(controller: DevicetreeNode) -> bool:
    return not (controller.children or "cs-gpios" in controller.properties)


def _is_unwired(node: DevicetreeNode) -> bool:
    """Whether it is on no bus, and has no pins."""
    above = node.parent or node
    is_inside = above.path == "/" or "simple-bus" in above.strings("compatible")
    return is_inside and not any(map(_WIRED.fullmatch, node.properties))


class IdleDrivers:
    """`after` gives all that Kconfig would change with some values."""

    def __init__(
        self,
        tree: SourceTree,
        usage: SourceUsage,
        after: Callable[[Mapping[str, str]], dict[str, str]],
    ) -> None:
        self._tree, self._usage, self._after = tree, usage, after

    @cached_property
    def _nodes(self) -> dict[str, DevicetreeNode]:
        root = read_devicetree(self._tree.files.zephyr_file("zephyr.dts"))
        return {node.path: node for node in root.walk()} if root else {}

    @cached_property
    def _paths(self) -> dict[str, str]:
        generated = "include/generated/zephyr/devicetree_generated.h"
        return read_ordinals(self._tree.files.zephyr_file(generated))

    def _devices_are(
        self, drivers: Collection[str], test: Callable[[DevicetreeNode], bool]
    ) -> bool:
        """Whether these files have devices, and the devicetree shows each to pass the test."""
        ordinals = self._usage.ordinals_of(drivers)
        nodes = [self._nodes.get(self._paths.get(ordinal, "")) for ordinal in ordinals]
        return bool(nodes) and all(node and test(node) for node in nodes)

    def of_bus(self, bus: str, settings: Mapping[str, str]) -> frozenset[str] | None:
        """The options and HAL files that belong to a bus's drivers, if nothing uses those."""
        changed = self._after(settings)
        leaving = self._usage.leaving(changed)
        drivers = {source for source in leaving if source.startswith(f"zephyr/drivers/{bus}/")}
        hal = set(filter(_OF_A_HAL.search, leaving))
        if leaving - drivers - hal or not self._devices_are(drivers, _has_no_chips):
            return None
        if not self._usage.are_idle(leaving):
            return None
        return frozenset((*hal, *_own_options(bus, changed)))

    def inner_sensors(self, switches: Iterable[str]) -> Candidate | None:
        """A board's devicetree enables the sensors inside its chip, so CONFIG_SENSOR brings their
        drivers, and often the ADC's and floating point with them."""
        if self._tree.config.get("CONFIG_SENSOR_SHELL") == "y":
            return None
        options = [option for option in switches if self._is_inner_sensor(option)]
        if not options:
            return None
        settings = dict.fromkeys(options, "n")
        changed = self._after(settings)
        leaving = self._usage.leaving(changed)
        names = [option.removeprefix("CONFIG_") for option in options]
        loses = f"Sensors that no code reads, and that have no pin or bus to set up: {few(names)}."
        found = proposal(settings, "feature", loses, 1, loss="unused")
        of_adc = [source for source in leaving if source.startswith(_ADC)]
        if self._devices_are(of_adc, _has_no_chips) and self._usage.are_idle(leaving):
            hal = filter(_OF_A_HAL.search, leaving)
            found.accepted = frozenset((*hal, *_own_options("adc", changed)))
        return found

    def _is_inner_sensor(self, option: str) -> bool:
        own = self._usage.leaving({option: "n"})
        if not own or not all(source.startswith(_SENSORS) for source in own):
            return False
        return self._devices_are(own, _is_unwired) and self._usage.are_idle(own)
