"""Drivers that nothing uses, and whose start sets up no pin or chip that anything may rely on."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from ...readers.devicetree import DevicetreeNode, read_devicetree, read_ordinals
from ..options.source_tree import SourceTree
from ..options.switching import KconfigEvaluator
from ..source_advice.wording import few
from .candidate import Candidate, proposal
from .usage import TOUCHES_REGISTERS, SourceUsage

_OF_A_HAL = re.compile(r"(^|/)(modules/)?hal[/_]")
_SENSORS = "zephyr/drivers/sensor/"
_ALSO_CALLED = {
    "i2c": "i2c|twi|iic",
    "sensor": r"adc|(?<![a-z])temp(?![a-z])|tempmon|vref|vbat|dts",
}
_BY_ADDRESS = r"\bDEVICE_MMIO|DT_\w*_ADDR\b|\b0[xX][45][0-9a-fA-F]{7}|(?i:sercom|flexcomm|usart)"
"""What can stand for any peripheral."""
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
    def __init__(self, tree: SourceTree, usage: SourceUsage, kconfig: KconfigEvaluator) -> None:
        self._tree, self._usage, self._kconfig = tree, usage, kconfig

    @cached_property
    def _nodes(self) -> dict[str, DevicetreeNode]:
        root = read_devicetree(self._tree.files.zephyr_file("zephyr.dts"))
        return {node.path: node for node in root.walk()} if root else {}

    @cached_property
    def _paths(self) -> dict[str, str]:
        return read_ordinals(self._tree.files.devicetree_header)

    def _devices_are(
        self, drivers: Collection[str], test: Callable[[DevicetreeNode], bool]
    ) -> bool:
        """Whether these files have devices, and the devicetree shows each to pass the test."""
        ordinals = self._usage.ordinals_of(drivers)
        nodes = [self._nodes.get(self._paths.get(ordinal, "")) for ordinal in ordinals]
        return bool(nodes) and all(node and test(node) for node in nodes)

    def of_bus(self, bus: str, settings: Mapping[str, str]) -> frozenset[str] | None:
        """The options and HAL files that belong to a bus's drivers, if nothing uses those."""
        own = self._of_idle_bus(bus, settings)
        return None if own is None or self._may_be_driven(bus) else own

    def _of_idle_bus(
        self, bus: str, settings: Mapping[str, str], users: tuple[str, ...] = ()
    ) -> frozenset[str] | None:
        """`users` are the folders of other drivers that go with it, and so may refer to it."""
        changed = self._kconfig.after(settings)
        leaving = self._usage.leaving(changed)
        drivers = {source for source in leaving if source.startswith(f"zephyr/drivers/{bus}/")}
        hal = set(filter(_OF_A_HAL.search, leaving))
        if any(not source.startswith(users) for source in leaving - drivers - hal):
            return None
        if not (self._devices_are(drivers, _has_no_chips) and self._usage.are_idle(leaving)):
            return None
        return frozenset((*hal, *_own_options(bus, changed)))

    def _may_be_driven(self, kind: str) -> bool:
        """Whether code may program such a peripheral itself, once the driver has clocked it."""
        code = self._usage.own_code
        named = rf"(?i:{_ALSO_CALLED.get(kind, kind)})|{_BY_ADDRESS}"
        return bool(TOUCHES_REGISTERS.search(code) and re.search(named, code))

    def inner_sensors(self, keep: Collection[str]) -> Candidate | None:
        """A board's devicetree enables the sensors inside its chip, so CONFIG_SENSOR brings their
        drivers, and often the ADC's and floating point with them."""
        config = self._tree.config
        named = (n for n in self._usage.options_of_sensors() if n not in (*keep, "CONFIG_SENSOR"))
        options = [n for n in named if self._kconfig.can_be_set(n) and self._is_inner_sensor(n)]
        if not options or "CONFIG_SENSOR_SHELL" in config or self._may_be_driven("sensor"):
            return None
        names = few([option.removeprefix("CONFIG_") for option in options])
        loses = f"Sensors that no code reads, and that have no pin or bus to set up: {names}."
        settings = dict.fromkeys(options, "n")
        with_adc, of_adc = settings | {"CONFIG_ADC": "n"}, None
        if "CONFIG_ADC" not in keep and "CONFIG_ADC_SHELL" not in config:
            of_adc = self._of_idle_bus("adc", with_adc, (_SENSORS,))
        if of_adc is not None:
            settings = with_adc
            loses += " The ADC's driver, which only they use, goes too."
        found = proposal(settings, "feature", loses, 1, loss="unused")
        found.accepted = of_adc or frozenset()
        return found

    def _is_inner_sensor(self, option: str) -> bool:
        own = self._usage.leaving({option: "n"})
        if not own or not all(source.startswith(_SENSORS) for source in own):
            return False
        return self._devices_are(own, _is_unwired) and self._usage.are_idle(own)
