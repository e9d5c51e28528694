"""What goes into the analysis of an image's stacks, and what comes out."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..base.dataclasses import dataclass, replace
from ..builds.image_files import ImageFiles
from ..builds.layout import images_beside
from ..records.notice import Notice
from ..records.stacks import Fact, HeapNeed, IndirectCall, Stack

_UPPER_LIMITS = ("depth", "dynamic", "outside")


@dataclass(frozen=True)
class StackFindings:
    stacks: tuple[Stack, ...]
    warnings: tuple[Notice, ...]
    calls: tuple[IndirectCall, ...] | None = None
    heap: HeapNeed | None = None


def facts_of(files: ImageFiles, given: Path | None = None) -> list[Fact]:
    """What the user has stated about an image's stacks. That is in the file `given`, or else in the
    image's own `memreport.yaml` and in the facts of its build's other images that name it."""
    from ..readers.budget_file import read_budget_file

    own = given or (None if files.parent else files.budget_file)
    others = [] if given else [other.budget_file for other in images_beside(files)]
    names = (files.name, files.role, *files.aliases)
    facts: list[Fact] = []
    for path in dict.fromkeys(filter(None, (own, *others))):
        facts += facts_about(names, read_budget_file(path).facts, is_meant=path == own)
    return facts


def facts_about(names: Sequence[str], facts: Iterable[Fact], *, is_meant: bool) -> list[Fact]:
    """The facts whose `image` is one of `names`. With `is_meant`, also those without one."""
    from ..analysis.budgets.selection import is_called

    return [fact for fact in facts if (is_called(fact.image, names) if fact.image else is_meant)]


def merged_facts(own: Sequence[Fact], more: Iterable[Fact]) -> list[Fact]:
    """Both lists without repeats. Where two give a depth or a size for the same thing, the larger
    counts."""
    kept: dict[Fact, Fact] = {}
    for fact in (*own, *more):
        key = _statement(replace(fact, number=None) if fact.kind in _UPPER_LIMITS else fact)
        if key not in kept or (fact.number or 0) > (kept[key].number or 0):
            kept[key] = fact
    return list(kept.values())


def digests_of(facts: Iterable[Fact]) -> tuple[str, ...]:
    """A report keeps these, so that `check` can tell which facts its stacks rest on."""
    texts = (ascii([part for part in vars(_statement(f)).values() if part]) for f in facts)
    return tuple(sorted({hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts}))


def _statement(fact: Fact) -> Fact:
    """The fact without where and why it was written, so that equal statements compare equal."""
    return replace(fact, origin=None, reason=None, image=None)
