"""Which parts of a variable, a type or a function differ between two builds."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, unified_diff

from ...records.parts import Comparison, Match, Member, PartChange

_ITSELF, _NO_LINE = "(the function itself)", "(no line)"


def compare(
    old: Match | None, new: Match, old_code: Sequence[str] | None, new_code: Sequence[str] | None
) -> Comparison:
    """The code is each side's instructions, without their addresses."""
    if not old:
        return Comparison(None, new.size)
    if new.kind in ("variable", "type"):
        changes = list(_members(_as_member(old), _as_member(new), 1, 1, ""))
        changes.sort(key=lambda change: -abs(change.delta))
    else:
        by_size = (
            sorted(found, key=lambda c: -abs(c.delta))
            for found in (_inlined(old, new), _lines(old, new))
        )
        changes = [change for found in by_size for change in found]
    code = None
    if old_code is not None and new_code is not None:
        lines = list(unified_diff(old_code, new_code, n=2, lineterm=""))[2:]
        code = tuple("@@" if line.startswith("@@") else line for line in lines)
    return Comparison(old.size, new.size - old.size, tuple(c for c in changes if c.delta), code)


def _as_member(match: Match) -> Member:
    return Member(None, 0, match.size, "", count=match.count, members=match.members)


def _by_name(members: Sequence[Member]) -> dict[str, Member]:
    named: dict[str, Member] = {}
    for member in members:
        inner = member.members[0].name if member.members else None
        named[member.name or f"(with {inner or len(named)})"] = member
    return named


def _element_size(member: Member) -> int:
    return member.size // (member.count or 1)


def _members(
    old: Member, new: Member, old_times: int, new_times: int, path: str
) -> Iterator[PartChange]:
    """It goes into an array only if its elements changed, and never into a union."""
    before, after = old.size * old_times, new.size * new_times
    layouts = [[(m.name, m.size) for m in side.members] for side in (old, new)]
    is_divisible = all(
        side.members and sum(m.size for m in side.members) <= _element_size(side)
        for side in (old, new)
    )
    if not is_divisible or (layouts[0] == layouts[1] and _element_size(old) == _element_size(new)):
        counts = f" ({old.count:,} to {new.count:,} elements)" if old.count and new.count else ""
        name = (path or "(the whole)") + counts * (old.count != new.count)
        yield PartChange("member", name, before, after, after - before)
        return
    old_times, new_times = old_times * (old.count or 1), new_times * (new.count or 1)
    path += "[]" * (new.count is not None)
    olds, news = _by_name(old.members), _by_name(new.members)
    for name in {**news, **olds}:
        inner = f"{path}.{name}".removeprefix(".")
        if name in olds and name in news:
            yield from _members(olds[name], news[name], old_times, new_times, inner)
        elif name in olds:
            size = olds[name].size * old_times
            yield PartChange("member", inner, size, None, -size)
        else:
            size = news[name].size * new_times
            yield PartChange("member", inner, None, size, size)
    before -= old_times * sum(member.size for member in old.members)
    after -= new_times * sum(member.size for member in new.members)
    yield PartChange("member", f"{path} (padding)".strip(), before, after, after - before)


def _inlined(old: Match, new: Match) -> Iterator[PartChange]:
    if old.inlined or new.inlined:
        olds, news = (
            {_ITSELF: side.size if side.own is None else side.own}
            | {one.function: one.own for one in side.inlined}
            for side in (old, new)
        )
        for name in {**news, **olds}:
            delta = news.get(name, 0) - olds.get(name, 0)
            yield PartChange("inlined", name, olds.get(name), news.get(name), delta)


def _split(source: str | None) -> tuple[str, int]:
    file, _, line = (source or "").rpartition(":")
    return (file, int(line)) if line.isdigit() else (_NO_LINE, 0)


class _Lines:
    """One side's lines. The old text is gone, so a line is known by the code that it gave."""

    def __init__(self, match: Match, with_code: bool) -> None:
        self.sizes: dict[str, Counter[int]] = defaultdict(Counter)
        self._mnemonics: dict[tuple[str, int], list[str]] = defaultdict(list)
        self.home, self.start = _split(match.source)
        for line in match.lines:
            file, number = _split(line.source)
            self.sizes[file][number] += line.size - line.literals
            self.sizes["(constants)"][0] += line.literals
        if with_code:
            for source, text in ((one.source, one.text) for one in match.code):
                self._mnemonics[_split(source)].append(text.partition(" ")[0])

    def signatures(self, file: str) -> list[object]:
        sizes = self.sizes[file]
        return [(sizes[line], *self._mnemonics[file, line]) for line in sorted(sizes)]


def _lines(old: Match, new: Match) -> Iterator[PartChange]:
    """Each has its new number, and a line that is gone its old one."""
    with_code = bool(old.code and new.code) and new.kind == "function"
    olds, news = _Lines(old, with_code), _Lines(new, with_code)
    for file in sorted({*olds.sizes, *news.sizes}):
        before, after = olds.sizes[file], news.sizes[file]
        pairs = _paired(olds, news, file)
        for line, size in after.items():
            was = before[pairs[line]] if line in pairs else None
            name = f"{file}:{line}" if line else file
            yield PartChange("line", name, was, size, size - (was or 0))
        for line in sorted(before.keys() - pairs.values()):
            name = f"{file}:{line} (as it was)" if line else file
            yield PartChange("line", name, before[line], None, -before[line])


def _paired(olds: _Lines, news: _Lines, file: str) -> dict[int, int]:
    """The old number of each new line that has one."""
    before, after = sorted(olds.sizes[file]), sorted(news.sizes[file])
    matcher = SequenceMatcher(None, olds.signatures(file), news.signatures(file), autojunk=False)
    shift = olds.start - news.start if file == news.home else 0
    pairs: dict[int, int] = {}
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        left, right = before[old_start:old_end], after[new_start:new_end]
        if len(left) == len(right):
            pairs |= zip(right, left, strict=True)
            shift = left[-1] - right[-1]
            continue
        # Lines came or went. Those around them have moved as their unchanged neighbours did.
        has_next = old_end < len(before) and new_end < len(after)
        next_shift = before[old_end] - after[new_end] if has_next else shift
        for moved in (shift, next_shift):
            for line in right:
                if line not in pairs and line + moved in left:
                    pairs[line] = line + moved
                    left.remove(line + moved)
    return pairs
