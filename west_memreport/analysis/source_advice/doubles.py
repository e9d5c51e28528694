"""What the application's `double` arithmetic keeps in the image, less what `float` would bring."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...base.errors import InputError
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.archive import Library
from ...readers.elf import EM_ARM, STB_GLOBAL, STB_LOCAL, Elf, Symbol
from ...readers.objects import split_member
from ...readers.relocations import Relocations
from ...records.advice import Advice
from ...records.report import Item
from ..parts.matches import Parts
from ..parts.resizing import Resizer
from .wording import few

_ROUTINE = re.compile(r"__aeabi_(c?d[a-z2]+|u?[ilf]2d)|__[a-z]+df(sf|si|di)?\d?")
_MATHS = re.compile(
    r"a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|hypot|fabs|floor"
    r"|ceil|l?l?round|l?l?rint|nearbyint|trunc|fmod|remainder|modf|frexp|ldexp|scalbn|fmin|fmax"
    r"|fma|fdim|copysign|erfc?|[lt]gamma|strtod"
)
_WIDENING = ("__aeabi_f2d", "__extendsfdf2")
_NARROWING = ("__aeabi_d2f", "__truncdfsf2")
_WITH_LONG_LONG = re.compile(r"2u?lz|_u?l2|di")
_PRINTS = re.compile(rb"%[-+ #0]*[\d*]*(\.[\d*]+)?l?[fFeEgG]")
_LEAST = 128
_AROUND_A_CALL = 4
"""The bytes that go with each call, as its operands take one register and not two."""


class DoubleUse(NamedTuple):
    advice: Advice
    items: frozenset[Item]
    """The application's functions and variables that it is about."""


def is_for_doubles(symbol: str) -> bool:
    return bool(_ROUTINE.fullmatch(symbol) or _MATHS.fullmatch(symbol))


def double_use(parts: Parts) -> DoubleUse | None:
    program = parts.program
    names = (name for item in program.symbols for name in (item.symbol, *item.aliases) if name)
    if not any(map(is_for_doubles, names)):
        return None
    if not (linked := program.references()):
        return None
    own = {node: span.item for span in program.own_spans if (node := program.node_of(span.item))}
    calls = {node: found for node in own if (found := _calls_in(node, own))}
    if not calls or not (sample := next(iter(calls)).member):
        return None
    wanted = {
        _for_floats(name, _has_fpu(sample)) for found in calls.values() for _, _, name in found
    }
    if any(_prints_floats(node) for node in calls):  # A variadic function takes only `double`.
        wanted.add(_WIDENING[sample.machine != EM_ARM])
    broken = {node: {target for _, target, _ in found} for node, found in calls.items()}
    gone = linked.collector.leaving_with(set(), broken)
    kept = _share_kept(gone)
    added = _Additions(linked, gone).size_of(sorted(filter(None, wanted)))
    saves = sum((Counter(node.sizes) for node in gone), Counter[str]())
    if not saves:
        return None
    region = saves.most_common(1)[0][0]
    saves[region] += _AROUND_A_CALL * sum(map(len, calls.values())) - round((added or 0) * kept)
    narrowed = Resizer(parts.structures.packing, lambda _: False, narrows=True)
    items = [own[node] for node in sorted(calls, key=lambda node: -len(calls[node]))]
    for span in program.own_spans:
        variable = parts.structures.variable(span)
        saved = span.item.size - variable.size_after(narrowed) if variable else 0
        if variable and saved > 0 and not parts.measuring.is_sized_by_measure(variable):
            saves.update(program.sizes_of(span.item, saved))
            items.append(span.item)
    if saves[region] < _LEAST:
        return None
    advice = Advice(
        f"`double` arithmetic in {few([item.name for item in items])}",
        "Use `float` in all of them, with an `f` after each constant and each function such as "
        "`sqrtf`. A `float` has about 7 digits, and a `double` 16.",
        None if added is None else dict(+saves),
        _first_line(parts, items[0], next(n for n in calls if own[n] is items[0]), calls),
        "double",
        items[0].name,
    )
    return DoubleUse(advice, frozenset(items))


_Calls = list[tuple[int, SectionNode, str]]


def _calls_in(node: SectionNode, own: dict[SectionNode, Item]) -> _Calls:
    symbols = node.member.symbols if node.member else []
    named = ((offset, target, symbols[index].name) for offset, target, index in node.uses)
    return [call for call in named if is_for_doubles(call[2]) and call[1] not in own]


def _first_line(
    parts: Parts, item: Item, node: SectionNode, calls: dict[SectionNode, _Calls]
) -> str | None:
    """That of the first call, if the linker has left the code as it was."""
    span = parts.program.span_of(item)
    entry = parts.program.entry_of(span) if span else None
    if span and node.section and node.section.size == span.size:
        offset = min(offset for offset, _, _ in calls[node])
        run = next((run for run in parts.code.runs(span) if run.start <= offset < run.end), None)
        if run and (position := parts.code.position_of(run, item.source)):
            return str(position)
    return (parts.program.where(entry.site) if entry else None) or item.source


def _share_kept(nodes: Iterable[SectionNode]) -> float:
    """How much of a library's bytes the image has. RISC-V's linker shortens calls and loads."""
    sizes = [(n.row.size, n.section.size) for n in nodes if n.row and n.section and not n.merged]
    return sum(linked for linked, _ in sizes) / (sum(whole for _, whole in sizes) or 1)


def _for_floats(name: str, has_fpu: bool) -> str | None:
    """The routine that `float` needs in the place of one for `double`."""
    if name in (*_WIDENING, *_NARROWING):
        return None
    if not _ROUTINE.fullmatch(name):
        return "strtof" if name == "strtod" else f"{name}f"
    if has_fpu and not _WITH_LONG_LONG.search(name.replace("div", "")):
        return None
    if name.startswith("__aeabi_"):
        return re.sub(r"(?<=_)d|(?<=_c)d|(?<=2)d$", "f", name)
    return "sf".join(name.rsplit("df", 1))


def _prints_floats(node: SectionNode) -> bool:
    texts = (t.member.content(t.section) for t in node.edges if t.member and t.section)
    return any(map(_PRINTS.search, texts))


def _has_fpu(member: Elf) -> bool:
    if member.machine != EM_ARM:
        attributes = member.section(".riscv.attributes")
        return bool(attributes and re.search(rb"rv\d\w*_f\d", member.content(attributes)))
    from elftools.elf.elffile import ELFFile

    section = ELFFile(io.BytesIO(member.data)).get_section_by_name(".ARM.attributes")
    vendors = section.iter_subsections("aeabi") if section else ()
    scopes = (scope for vendor in vendors for scope in vendor.iter_subsubsections())
    return any(tag.value for scope in scopes for tag in scope.iter_attributes("TAG_FP_ARCH"))


class _Additions:
    """Links routines from the toolchain's libraries, as the linker would. Whatever of `gone` they
    need is taken out of that set."""

    def __init__(self, linked: ImageGraph, gone: set[SectionNode]) -> None:
        self._graph, self._gone = linked.graph, gone
        archives = (split_member(node.object) for node in sorted(gone, key=lambda n: n.object))
        # The C library can call for routines that nothing has taken from libgcc so far.
        others = (split_member(node.object) for node in linked.graph.nodes)
        names = [file for file, member in archives if member]
        names += (file for file, member in others if member and re.search(r"lib(gcc|[cm])\b", file))
        paths = filter(None, map(linked.objects.path, dict.fromkeys(names)))
        self._libraries = list(filter(None, map(_opened, paths)))
        self._defined: dict[str, tuple[Elf, Symbol]] = {}

    def size_of(self, names: Iterable[str]) -> int | None:
        """None if one of them is in no library."""
        names = list(names)
        # A member that is loaded late can replace a weak routine, so the first pass only loads.
        self._link(names, revive=False)
        return self._link(names, revive=True)

    def _link(self, names: list[str], *, revive: bool) -> int | None:
        taken: set[tuple[Elf, int]] = set()
        waiting, size = [self._resolve(name, revive) for name in names], 0
        if False in waiting:
            return None
        for place in waiting:
            if isinstance(place, tuple) and place not in taken:
                taken.add(place)
                member, number = place
                size += member.sections[number].size + 3 & ~3
                for _, index in Relocations(member).of(number):
                    symbol = member.symbols[index]
                    if symbol.binding != STB_LOCAL:
                        waiting.append(self._resolve(symbol.name, revive))
                    elif symbol.section > 0:
                        waiting.append((member, symbol.section))
        return size

    def _resolve(self, name: str, revive: bool) -> tuple[Elf, int] | bool:
        """A section to add, True if the image has it, and False if nothing does."""
        if (node := self._graph.defined(name)) and node.row:
            staying = [node] if revive else []
            for kept in staying:
                if kept in self._gone:
                    self._gone.remove(kept)
                    staying += kept.edges
            return True
        if name not in self._defined:
            self._load(name)
        member, symbol = self._defined.get(name, (None, None))
        return (member, symbol.section) if member and symbol else False

    def _load(self, name: str) -> None:
        contents = (library.member_with(name) for library in self._libraries)
        if content := next(filter(None, contents), None):
            member = Elf(content, Path(name))
            for symbol in member.symbols:
                is_first = symbol.binding == STB_GLOBAL or symbol.name not in self._defined
                if symbol.section > 0 and symbol.binding != STB_LOCAL and is_first:
                    self._defined[symbol.name] = member, symbol


def _opened(path: Path) -> Library | None:
    try:
        return Library(path)
    except InputError:
        return None
