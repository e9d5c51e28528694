"""Our dataclasses behave as the standard library's, which is the oracle here."""

import copy
import dataclasses
import itertools

import pytest

from west_memreport.base import dataclasses as ours

OPTIONS = [
    dict(zip(("frozen", "eq", "slots", "kw_only"), values, strict=True))
    for values in itertools.product((False, True), repeat=4)
]


def declare(module, options):
    @module.dataclass(**options)
    class Sample:
        name: str
        size: int = 4
        parts: tuple = module.field(default_factory=tuple)

        def __post_init__(self):
            object.__setattr__(self, "name", self.name.upper())

    return Sample


USES = {
    "defaults": lambda kind, _: dataclasses.asdict(kind(name="a")),
    "by position": lambda kind, _: dataclasses.astuple(kind("a", 1, (2,))),
    "a missing value": lambda kind, _: kind(),
    "an unknown name": lambda kind, _: kind(name="a", other=1),
    "repr": lambda kind, _: repr(kind(name="a")).rpartition(".")[2],
    "equal": lambda kind, _: kind(name="a") == kind(name="a"),
    "unequal": lambda kind, _: kind(name="a") in (kind(name="a", size=5), ("A", 4, ())),
    "hash": lambda kind, _: len({kind(name="a"), kind(name="a")}),
    "assign": lambda kind, _: setattr(kind(name="a"), "size", 1),
    "delete": lambda kind, _: delattr(kind(name="a"), "size"),
    "vars": lambda kind, _: list(vars(kind(name="a")).items()),
    "fields": lambda kind, _: [(f.name, f.type, f.default) for f in dataclasses.fields(kind)],
    "match": lambda kind, _: kind.__match_args__,
    "replace": lambda kind, module: module.replace(kind(name="a"), size=9).size,
    "replace an unknown": lambda kind, module: module.replace(kind(name="a"), other=9),
    "standard replace": lambda kind, _: dataclasses.replace(kind(name="a"), name="b").name,
}


def outcome(use, module, options):
    try:
        return use(declare(module, options), module)
    except (TypeError, AttributeError) as error:
        return type(error)


@pytest.mark.parametrize("use", USES)
def test_each_use_ends_as_with_the_standard_library(use):
    for options in OPTIONS:
        expected = outcome(USES[use], dataclasses, options)
        assert outcome(USES[use], ours, options) == expected, options


def test_a_frozen_record_can_be_copied():
    record = declare(ours, {"frozen": True})("a", parts=(1,))
    assert copy.deepcopy(record) == record
