"""The stacks of an image as part of its report. The analysis is imported only when it runs."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..base.errors import InputError
from ..base.requirements import install_hint
from ..builds.image_files import ImageFiles
from ..builds.layout import images_beside
from ..ledger.link import Link, load_link
from ..records.notice import Notice
from ..records.report import Image
from ..records.stacks import Fact

_UPPER_LIMITS = ("depth", "dynamic", "outside")


def facts_of(files: ImageFiles, given: Path | None = None) -> list[Fact]:
    """What the user has stated about an image: in `given`, or else in its own `memreport.yaml` and,
    by its name, in those of the other images of its build."""
    from ..readers.budget_file import read_budget_file

    own = given or (None if files.parent else files.budget_file)
    others = [] if given else [other.budget_file for other in images_beside(files)]
    names = (files.name, files.role, *files.aliases)
    facts: list[Fact] = []
    for path in dict.fromkeys(filter(None, (own, *others))):
        facts += facts_about(names, read_budget_file(path).facts, is_meant=path == own)
    return facts


def facts_about(names: Sequence[str], facts: Iterable[Fact], *, is_meant: bool) -> list[Fact]:
    """Those for the image of these names. With `is_meant`, also those that name no image."""
    from ..analysis.budgets.selection import is_called

    return [fact for fact in facts if (is_called(fact.image, names) if fact.image else is_meant)]


def merged_facts(own: Sequence[Fact], more: Iterable[Fact]) -> list[Fact]:
    """Each once. Where two give a depth or a size for the same thing, the larger counts."""
    kept: dict[Fact, Fact] = {}
    for fact in (*own, *more):
        key = _statement(replace(fact, number=None) if fact.kind in _UPPER_LIMITS else fact)
        if key not in kept or (fact.number or 0) > (kept[key].number or 0):
            kept[key] = fact
    return list(kept.values())


def digests_of(facts: Iterable[Fact]) -> tuple[str, ...]:
    texts = (ascii([part for part in vars(_statement(f)).values() if part]) for f in facts)
    return tuple(sorted({hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts}))


def _statement(fact: Fact) -> Fact:
    """What a fact says, wherever it is written."""
    return replace(fact, origin=None, reason=None, image=None)


def attach_stacks(
    image: Image, files: ImageFiles, link: Link | None = None, more_facts: Sequence[Fact] = ()
) -> tuple[Image, list[Notice]]:
    """The image with its stacks, or without them and a warning that says why."""
    if files.failed or not files.elf:
        cause = "its last build failed" if files.failed else "it has no ELF"
        return image, [Notice("no-stacks", f"the stacks are not known: {cause}", image.name)]
    try:
        from ..analysis.stacks.image import stacks_of

        link = link or load_link(replace(files, map=None))
        facts = merged_facts(facts_of(files), more_facts)
        stacks, notices = stacks_of(link, facts)
        image = replace(image, stacks=stacks, stack_facts=digests_of(facts))
        return image, [replace(n, image=image.name) for n in notices]
    except InputError as error:
        cause = f"{Path(error.path).name}{f':{error.line}' if error.line else ''} {error.cause}"
    except ModuleNotFoundError as error:
        cause = install_hint(error.name, portable=True)
    return image, [Notice("no-stacks", f"the stacks are not known: {cause}", image.name)]
