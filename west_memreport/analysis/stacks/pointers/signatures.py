"""Whether a function could be called through a pointer of some type."""

from __future__ import annotations

from collections.abc import Sequence

from ....readers.debug_info.types import Signature, Type

Shape = tuple[str, ...]
"""A signature in short: its result, then its parameters. Empty if there is no prototype."""

UNKNOWN, ABSENT, OWNER = "?", "-", "@"
"""An argument of no known type; a register that holds nothing; and the object that the function
was loaded from, which is a pointer to some structure with functions in it."""
_ANY_POINTER, _OR, _STACKED = "*", "|", "+"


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


def shape_of_call(arguments: Sequence[Type | str], least: int, has_stacked: bool) -> Shape:
    """For a pointer of no known type, from what is in the registers for arguments. At `least` so
    many are set up for it, and it `has_stacked` ones if anything lies at the top of the stack."""
    words = (_passed(one) if isinstance(one, Type) else one for one in arguments)
    return (UNKNOWN + str(least) + _STACKED * has_stacked, *words)


def is_prototype(shape: Shape) -> bool:
    return bool(shape) and shape[0][0] != UNKNOWN


def fits(function: Shape, pointer: Shape, loosely: bool) -> bool:
    """`loosely`, as firmware casts: the result does not count, and `void *` is any pointer."""
    if not function or not pointer:
        return True
    if pointer[0][0] == UNKNOWN:
        return _takes(function, pointer)
    if not loosely:
        return function == pointer
    return len(function) == len(pointer) and all(
        one == other or (_ANY_POINTER in (one, other) and one[0] == other[0])
        for one, other in zip(function[1:], pointer[1:], strict=True)
    )


def differ_only_in_pointers(one: Shape, other: Shape) -> bool:
    """As the functions of a structure and of one that extends it do."""
    return len(one) == len(other) and all(
        first == second or first[0] == second[0] == _ANY_POINTER
        for first, second in zip(one, other, strict=True)
    )


def _takes(function: Shape, call: Shape) -> bool:
    """From the first parameter that is not one word on, nothing is compared."""
    if sum(1 if _is_word(one) else 4 for one in function[1:]) < int(call[0][1]):
        return function[0].startswith("struct")
    if len(function) > len(call) and not call[0].endswith(_STACKED):
        return False
    for parameter, argument in zip(function[1:], call[1:], strict=False):
        if function[0].startswith("struct") or not _is_word(parameter):
            return True
        if argument == OWNER:
            if parameter[0] != "*" or parameter in ("*number", "*pointer", "*function"):
                return False
            continue
        names = argument.split(_OR)
        is_loose = _ANY_POINTER in (parameter, names[0]) or names[0].startswith((UNKNOWN, "struct"))
        is_loose |= parameter[0] == names[0][0] == "n"
        if argument == ABSENT or not (is_loose or parameter in names):
            return False
    return True


def _is_word(short: str) -> bool:
    return short[0] == "*" or short == "number4"


def _passed(kind: Type) -> str:
    """A pointer to a structure may be passed as one to its first member."""
    names, inner = [_short(kind)], kind.target.defined
    while kind.kind == "pointer" and inner.kind == "struct" and inner.members and len(names) < 8:
        inner = inner.members[0].type
        names.append(f"*{inner.name or ''}" if inner.kind == "struct" else f"*{inner.kind}")
    return _OR.join(names)
