"""The frozen dataclasses that every result is made of, and their JSON.

A plain build needs few of these modules. So an annotation can name a record as
`records.models.Model`, and that module is loaded when the annotation is first read.
"""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import advice as advice
    from . import levers as levers
    from . import models as models
    from . import parts as parts
    from . import profile as profile
    from . import stacks as stacks

_SELDOM = ("advice", "levers", "models", "parts", "profile", "stacks")


def __getattr__(name: str) -> ModuleType:
    if name not in _SELDOM:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f".{name}", __name__)
