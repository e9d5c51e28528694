"""Whether a function could be called through a pointer of some type."""

from __future__ import annotations

from collections.abc import Sequence

from ....readers.debug_info.types import Signature, Type

Shape = tuple[str, ...]
"""A signature in short: its result, then its parameters. Empty if there is no prototype."""

_ANY_POINTER, _UNKNOWN, _ABSENT = "*", "?", "-"


def shape_of(signature: Signature) -> Shape:
    if signature.parameters is None:
        return ()
    return tuple(map(_short, (signature.result, *signature.parameters)))


def _short(kind: Type) -> str:
    if kind.kind == "pointer":
        target = kind.target
        if target.kind == "struct":
            return f"*{target.name or ''}"
        return _ANY_POINTER if target.kind == "void" else f"*{target.kind}"
    if kind.is_float:
        return f"float{kind.size}"
    return "void" if kind.kind == "void" else f"{kind.kind}{max(kind.size, 4)}"


def shape_of_call(arguments: Sequence[Type | bool]) -> Shape:
    """For a pointer of no known type, from what is in the registers for arguments: a value of some
    type, a value, or nothing."""
    words = (
        _short(one) if isinstance(one, Type) else _UNKNOWN if one else _ABSENT for one in arguments
    )
    return (_UNKNOWN, *words)


def is_prototype(shape: Shape) -> bool:
    return bool(shape) and shape[0] != _UNKNOWN


def fits(function: Shape, pointer: Shape, loosely: bool = False) -> bool:
    """Firmware casts freely between `void *` and other pointers, so those match."""
    if not function or not pointer:
        return True
    if pointer[0] == _UNKNOWN:
        return _takes(function, pointer)
    return len(function) == len(pointer) and all(
        one == other or (_ANY_POINTER in (one, other) and one[0] == other[0])
        for one, other in zip(function[loosely:], pointer[loosely:], strict=True)
    )


def _takes(function: Shape, call: Shape) -> bool:
    """A pointer to one structure may be passed as one to its first member, but no pointer is
    passed as a number. From the first parameter that is not one word on, nothing is compared."""
    for parameter, argument in zip(function[1:], call[1:], strict=False):
        if function[0].startswith("struct") or not (parameter[0] == "*" or parameter == "number4"):
            return True
        if argument == _ABSENT:
            return False
        if argument not in (_UNKNOWN, _ANY_POINTER) and argument[0] == "*" != parameter[0]:
            return False
    return True
