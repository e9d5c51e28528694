"""Which of the Bluetooth controller's deferred calls, its mayflies, each of its interrupts runs.

A mayfly is queued for one layer of the controller, and runs at that layer's priority: at once if
its sender has the same priority, or else from the layer's own interrupt.
"""

from __future__ import annotations

from collections.abc import Mapping

from ....readers.kconfig import config_int
from ..code.routines import Routines
from ..pointers.pointers import Pointers
from .knowledge import Knowledge, kernel
from .memories import Role
from .tracing import TracedTerm, Tracer, constant_of

_LOWER_LAYER, _UPPER_LAYERS = 0, (1, 2)


def mayfly_roles(
    routines: Routines, pointers: Pointers, knowledge: Knowledge, config: Mapping[str, str]
) -> dict[int, Role]:
    """By interrupt handler. Each layer's handlers are spared what is only queued for the other."""
    enqueuers = knowledge.playing("enqueues")
    if not enqueuers or not _layers_differ(config):
        return {}
    if knowledge.is_inlined(kernel("enqueues"), besides=enqueuers):
        return {}
    lower, upper = set[int](), set[int]()
    for part in kernel("enqueues"):
        for use in Tracer(routines, pointers).uses(part):
            _, layers, _, mayflies = use.arguments
            for origin in mayflies:
                functions = _functions_of(origin, routines, pointers)
                if functions is None:
                    return {}
                if constant_of(layers) not in _UPPER_LAYERS:
                    lower |= functions
                if constant_of(layers) != _LOWER_LAYER:
                    upper |= functions
    spared = {"lower": upper - lower, "upper": lower - upper}
    return {
        handler.start: Role(frozenset(functions))
        for layer, functions in spared.items()
        for handler in knowledge.playing(layer)
    }


def _layers_differ(config: Mapping[str, str]) -> bool:
    lower, high, low = (
        config_int(config, f"CONFIG_BT_CTLR_{layer}_PRIO")
        for layer in ("LLL", "ULL_HIGH", "ULL_LOW")
    )
    return lower is not None and lower not in (high, low)


def _functions_of(mayfly: TracedTerm, routines: Routines, pointers: Pointers) -> set[int] | None:
    """None unless the mayfly is a variable."""
    symbol = routines.program.object_at(mayfly.constant) if mayfly.constant else None
    return pointers.functions_held_by(symbol.address) if symbol else None
