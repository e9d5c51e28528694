"""Exact memory reports for Zephyr and other firmware builds.

Only the names in `__all__` are public. They load on first use, because every build imports this
package and pays for what it imports.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .base.version import __version__

if TYPE_CHECKING:
    from .base.errors import MemreportError
    from .base.settings import Settings
    from .readers.log import parse_memory_usage
    from .running.host.profiler import Profiler
    from .running.recorded import analyze

__all__ = ["MemreportError", "Profiler", "Settings", "__version__", "analyze", "parse_memory_usage"]

_HOMES = {
    "MemreportError": ".base.errors",
    "Profiler": ".running.host.profiler",
    "Settings": ".base.settings",
    "analyze": ".running.recorded",
    "parse_memory_usage": ".readers.log",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
