"""What C++'s rules of layout ask about a class."""

from __future__ import annotations

from ...readers.debug_info.shapes import Field, Shape


def is_fixed(field: Field) -> bool:
    """A base, or the pointer to virtual functions."""
    return field.is_base or field.is_artificial


def is_empty(shape: Shape) -> bool:
    """Such a class takes no room as a base."""
    plain = shape.plain
    return plain.kind == "struct" and all(f.is_base and is_empty(f.shape) for f in plain.fields)


def lends_its_tail(base: Field, derived: Shape) -> bool:
    """Whether what follows a base class can lie in the padding at its end. C++ allows that unless
    the base is plain data, as in C."""
    start, end = base.bit or 0, (base.bit or 0) + 8 * base.shape.size
    is_seen = any(start < (field.bit or 0) < end for field in derived.fields)
    return is_seen or _is_more_than_data(base.shape.plain)


def _is_more_than_data(shape: Shape) -> bool:
    if not shape.fields:
        return False
    inner = (is_fixed(f) or _is_more_than_data(f.shape.element) for f in shape.fields)
    return shape.has_private_data or any(inner) or has_own_construction(shape)


def has_own_construction(shape: Shape) -> bool:
    """Whether the source gives a class a constructor, a destructor or an assignment."""
    name = (shape.name or "").partition("<")[0]
    written = (method.name.partition("<")[0] for method in shape.methods if not method.is_generated)
    return not {name, f"~{name}", "operator="}.isdisjoint(written)
