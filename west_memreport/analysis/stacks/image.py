"""The stacks of one linked image."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ...base import observed
from ...base.files import read_text
from ...builds.image_files import ImageFiles
from ...ledger.link import Link, load_link
from ...ledger.names import Names
from ...ledger.paths import PathNames
from ...readers.debug_info.units import DamagedDebugInfoError, DebugInfo
from ...records.notice import Notice
from ...records.stacks import Assumption, Fact, HeapNeed, IndirectCall, Stack
from .bounds import Bounds, name_interrupt_stacks
from .calls import indirect_calls
from .code.program import Program, architecture_of
from .kernel.allocations import Allocations
from .kernel.knowledge import unmatched
from .kernel.memories import Memories, StackMemory
from .kernel.stated import StatedFacts
from .naming import Naming
from .precedent import Precedent
from .sizing import Sizings
from .verdicts import Verdicts, name_of, without_bound
from .work import MOST_STEPS, TooMuchWorkError

if TYPE_CHECKING:
    from ...readers.kconfig_tree import KconfigTree

_LOOSER = "so a call whose pointer is not followed may reach any function, and bounds are loose"
_PRIORITY_BITS = re.compile(r"arm,num-irq-priority-bits = < *(\w+) *>")


class Analysed(NamedTuple):
    stacks: tuple[Stack, ...]
    notices: list[Notice]
    calls: tuple[IndirectCall, ...] | None = None
    heap: HeapNeed | None = None
    precedent: Precedent | None = None


def analyse(
    link: Link,
    facts: Sequence[Fact] = (),
    *,
    with_calls: bool = False,
    with_precedent: bool = False,
    precedent: Precedent | None = None,
) -> Analysed:
    """`precedent` is another build's, and `with_precedent` asks for this one's. Raises
    UnsupportedError for an ELF of another architecture or without symbols."""
    assert link.elf
    architecture_of(link.elf)
    with _without_collection():
        debug = DebugInfo(link.elf)
        try:
            if not debug.damaged:
                return _analyse(link, debug, facts, with_calls, with_precedent, precedent)
        except DamagedDebugInfoError:
            pass
        found = _analyse(link, None, facts, with_calls, with_precedent, None)
    found.notices.insert(0, Notice("bad-dwarf", f"the debug information is damaged, {_LOOSER}"))
    return found


@contextmanager
def _without_collection() -> Iterator[None]:
    """The analysis makes millions of small objects and keeps nearly all of them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.freeze()  # Frozen and thawed, they count as old, and no search starts at once.
            gc.unfreeze()
            gc.enable()


def _analyse(
    link: Link,
    debug: DebugInfo | None,
    facts: Sequence[Fact],
    with_calls: bool,
    with_precedent: bool,
    precedent: Precedent | None,
) -> Analysed:
    assert link.elf
    program, names = Program(link.elf, debug), Names(link)
    config = {**(link.files.config or program.config)}
    if config and (bits := _priority_bits(link.files)):
        config["NUM_IRQ_PRIO_BITS"] = bits
    stated, memories = StatedFacts(program, names.symbol), Memories(program, lambda: _regions(link))
    try:
        bounds = Bounds(program, memories, config, list(stated.checked(facts)), precedent)
        naming = Naming(bounds, names.symbol, _paths(link.files, program, debug).source)
        sizings = Sizings(naming, _prompts(link.files))
        stacks = tuple(Verdicts(naming, sizings.of).stacks())
    except TooMuchWorkError as error:
        return _given_up(memories, names, str(error))
    for fact in bounds.knowledge.all("entry"):
        if not memories.named(fact.subject or ""):
            stated.warn(fact, f"there is no stack or variable {fact.subject!r}")
    notices = [*stated.notices, *_lacking(bounds, debug, config)]
    calls = indirect_calls(naming) if with_calls else None
    own = _precedent_of(bounds) if with_precedent else None
    return Analysed(stacks, notices, calls, _heap_need(naming), own)


def _precedent_of(bounds: Bounds) -> Precedent:
    targets = {call: one.functions for call, one in bounds.pointers.targets.items()}
    return Precedent.of(bounds.routines, targets, bounds.pointers.taken, bounds.target.priorities)


def _heap_need(naming: Naming) -> HeapNeed | None:
    bounds = naming.bounds
    if not (bounds.knowledge.playing("allocates") or "_system_heap" in bounds.program.symbols):
        return None
    if bounds.config.get("CONFIG_LTO") == "y":
        return HeapNeed(None, unknown_because="LTO can hide the calls that allocate")
    levels = bounds.target.levels.values()
    handlers = [one.start for level in levels for one in level.handlers]
    unplaced = [thread.entry for memory in bounds.unplaced for thread in memory.threads]
    parts = (bounds.routines, bounds.pointers, bounds.knowledge, bounds.stacks)
    try:
        return Allocations(*parts, [*handlers, *unplaced], naming.function).need()
    except (TooMuchWorkError, RecursionError):
        return HeapNeed(None, unknown_because="its callers are too many to follow")


def _given_up(memories: Memories, names: Names, doing: str) -> Analysed:
    text = f"the analysis reached its limit of {MOST_STEPS:,} steps while {doing}"
    name_interrupt_stacks(memories)
    cause, step = Assumption("limit", text), "measure a run with `memreport profile`"
    found = memories.all or [StackMemory("main", None, None, None)]
    stacks = (without_bound(name_of(one, names.symbol), one, cause, step) for one in found)
    return Analysed(tuple(stacks), [Notice("work-limit", f"no stack has a bound: {text}")])


def _priority_bits(files: ImageFiles) -> str | None:
    tree = files.zephyr_file("zephyr.dts")
    found = _PRIORITY_BITS.search(read_text(tree)) if tree else None
    return found[1] if found else None


def _regions(link: Link) -> list[range]:
    """The linker's, from the map if there is one beside the ELF."""
    link_map, elf = link.map, link.files.elf
    if not link_map and elf and observed.is_file(elf.with_suffix(".map")):
        link_map = load_link(replace(link.files, map=elf.with_suffix(".map"), given=elf)).map
    regions = link_map.regions if link_map else ()
    return [range(one.origin, one.origin + one.size) for one in regions if one.size]


def _prompts(files: ImageFiles) -> Callable[[str], bool]:
    """What tells whether an option can be set. Without Kconfig's files, it is taken to."""

    @cache
    def kconfig() -> KconfigTree | None:
        from ..options.source_tree import SourceTree

        tree = SourceTree(files)
        return tree.kconfig() if tree.at_hand else None

    def has_prompt(option: str) -> bool:
        tree = kconfig()
        return not tree or not tree.definitions(option) or bool(tree.prompt(option))

    return has_prompt


def _paths(files: ImageFiles, program: Program, debug: DebugInfo | None) -> PathNames:
    if (files.parent or files).cache or not debug:
        return PathNames.of_build(files)
    described = (one for start in program.named("main") for one in program.subprograms(start))
    main = next((one.source_units[-1].path for one in described), None)
    return PathNames.of_units([unit.path for unit in debug.units], main)


def _lacking(
    bounds: Bounds, debug: DebugInfo | None, config: Mapping[str, str]
) -> Iterator[Notice]:
    if debug and not debug.units:
        text = f"the ELF has no debug information, {_LOOSER}; compile with -g"
        yield Notice("no-debug-info", text)
    if missing := sorted(bounds.routines.sources.missing):
        name = missing[0].replace("\\", "/").rpartition("/")[2]
        text = f"{name} is not where it was compiled"
        text += f", nor are {len(missing) - 1} other source files" * (len(missing) > 1)
        yield Notice("no-sources", f"{text}, so some indirect calls are resolved less tightly")
    if bounds.interrupt_stacks and not config:
        text = (
            "there is no .config beside the ELF, so a guard is seen only where a thread is told "
            "a smaller size; name the build directory"
        )
        yield Notice("no-config", text)
    for one in unmatched(bounds.program, config):
        text = (
            f"this Zephyr has no {' or '.join(one.names)}, by which we know {one.purpose}, "
            "so bounds may be wrong; please report it, with the version of Zephyr"
        )
        yield Notice("unknown-kernel", text)
