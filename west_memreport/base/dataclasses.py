"""`dataclass`, `field` and `replace` for the modules that every build imports.

The standard library compiles up to six methods for each class as it is defined, and importing it
brings `inspect` and `ast`. Together that was a sixth of a report's time. Here the classes share
their methods. Only one with `slots`, which is for many instances, has its `__init__` compiled.

The classes are dataclasses to mypy, and to the standard library's `fields`, `asdict` and `replace`.
They cannot inherit fields, and have no `ClassVar` or `InitVar`.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

__all__ = ["MISSING", "Field", "dataclass", "field", "fields_of", "replace"]

MISSING: Any = object()


class Field:
    def __init__(self, default: Any = MISSING, default_factory: Any = MISSING) -> None:
        self.default, self.default_factory = default, default_factory
        self.name = self.annotation = ""
        self.kw_only = False

    @property
    def is_required(self) -> bool:
        return self.default is MISSING and self.default_factory is MISSING


def fields_of(kind: object) -> tuple[Field, ...]:
    """The fields of one of these classes, or of an instance. Anything else has none."""
    return getattr(kind, "_declared_fields", ())


def _dataclass(
    cls: type | None = None,
    *,
    frozen: bool = False,
    eq: bool = True,
    slots: bool = False,
    kw_only: bool = False,
) -> Any:
    def decorate(cls: Any) -> type:
        fields = _take_fields(cls, kw_only)
        names = tuple(field.name for field in fields)
        if slots:
            cls = _with_slots(cls, names)
        cls._declared_fields, cls._field_values = fields, attrgetter(*names)
        cls.__match_args__ = () if kw_only else names  # type: ignore[misc]
        cls.__dataclass_fields__ = _FromStandardLibrary(frozen, eq)
        cls.__dataclass_params__ = _FromStandardLibrary(frozen, eq, "__dataclass_params__")
        cls.__init__ = _compiled_init(cls, frozen) if slots else _general_init(cls, kw_only)
        cls.__repr__ = _repr
        if eq:
            cls.__eq__, cls.__hash__ = _equals, _hash if frozen else None
        if frozen:
            cls.__setattr__ = cls.__delattr__ = _refuse_change
        return cls  # type: ignore[no-any-return]

    return decorate(cls) if cls else decorate


def _take_fields(cls: type, kw_only: bool) -> tuple[Field, ...]:
    fields = []
    for name, annotation in cls.__annotations__.items():
        field = vars(cls).get(name, MISSING)
        if isinstance(field, Field):
            delattr(cls, name)
        else:
            field = Field(field)
        field.name, field.annotation, field.kw_only = name, annotation, kw_only
        fields.append(field)
    return tuple(fields)


def _with_slots(cls: type, names: tuple[str, ...]) -> type:
    dropped = (*names, "__dict__", "__weakref__")
    members = {name: value for name, value in vars(cls).items() if name not in dropped}
    return type(cls.__name__, cls.__bases__, {**members, "__slots__": names})


def _general_init(cls: type, kw_only: bool) -> Callable[..., None]:
    fields = fields_of(cls)
    names = [field.name for field in fields]
    most_by_position = 0 if kw_only else len(fields)
    post_init = getattr(cls, "__post_init__", None)

    def __init__(self: object, /, *values: object, **named: object) -> None:
        if len(values) > most_by_position:
            raise TypeError(f"{cls.__name__} takes {most_by_position} positional arguments at most")
        attributes = self.__dict__
        attributes.update(zip(names, values))  # noqa: B905 (a keyword makes zip much slower)
        for field in fields[len(values) :]:
            value = named.pop(field.name, field.default)
            if value is MISSING:
                if field.is_required:
                    raise TypeError(f"{cls.__name__} needs a value for {field.name!r}")
                value = field.default_factory()
            attributes[field.name] = value
        if named:
            raise TypeError(f"{cls.__name__} has no place for {', '.join(map(repr, named))}")
        if post_init:
            post_init(self)

    return __init__


def _compiled_init(cls: type, frozen: bool) -> Any:
    fields = fields_of(cls)
    scope = {"_missing": MISSING, "_set": object.__setattr__}
    parameters = ["self", "*"] if fields[0].kw_only else ["self"]
    body = []
    for field in fields:
        name = value = field.name
        parameters.append(name if field.is_required else f"{name}=_default_{name}")
        scope[f"_default_{name}"] = field.default
        if field.default_factory is not MISSING:
            scope[f"_make_{name}"] = field.default_factory
            value = f"_make_{name}() if {name} is _missing else {name}"
        body.append(f"_set(self, '{name}', {value})" if frozen else f"self.{name} = {value}")
    if hasattr(cls, "__post_init__"):
        body.append("self.__post_init__()")
    exec(f"def __init__({', '.join(parameters)}): {'; '.join(body)}", scope)
    scope["__init__"].__qualname__ = f"{cls.__qualname__}.__init__"
    return scope["__init__"]


def _repr(self: object) -> str:
    values = (f"{field.name}={getattr(self, field.name)!r}" for field in fields_of(self))
    return f"{type(self).__qualname__}({', '.join(values)})"


def _equals(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    return self._field_values(self) == self._field_values(other)


def _hash(self: Any) -> int:
    return hash(self._field_values(self))


def _refuse_change(self: object, name: str, value: object = None) -> None:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(f"cannot change field {name!r}")


class _FromStandardLibrary:
    """An attribute by which the standard library knows a dataclass. It is taken from a real one
    with the same fields, when it is first asked for."""

    def __init__(self, frozen: bool, eq: bool, attribute: str = "__dataclass_fields__") -> None:
        self.frozen, self.eq, self.attribute = frozen, eq, attribute

    def __get__(self, instance: object, cls: type) -> object:
        import dataclasses

        def standard(field: Field) -> Any:
            given = {"default": field.default, "default_factory": field.default_factory}
            given = {key: value for key, value in given.items() if value is not MISSING}
            return dataclasses.field(kw_only=field.kw_only, **given)

        fields = [(field.name, field.annotation, standard(field)) for field in fields_of(cls)]
        twin = dataclasses.make_dataclass(cls.__name__, fields, frozen=self.frozen, eq=self.eq)
        setattr(cls, self.attribute, getattr(twin, self.attribute))
        return getattr(twin, self.attribute)


def _replace(record: Any, /, **changes: object) -> Any:
    if not (fields := fields_of(record)):
        import dataclasses

        return dataclasses.replace(record, **changes)
    values = {field.name: getattr(record, field.name) for field in fields}
    return type(record)(**(values | changes))


if TYPE_CHECKING:
    from dataclasses import dataclass, field, replace
else:
    dataclass, field, replace = _dataclass, Field, _replace
