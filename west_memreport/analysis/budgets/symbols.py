"""The rules on symbols: which items a name stands for, and whether a ban is kept."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import translate
from functools import partial

from ...base.errors import did_you_mean, nearest
from ...ledger.demangle import MANGLED, load_demangler
from ...ledger.ledger import LTO_OBJECT
from ...readers.budget_file import Limit, Rule
from ...records.report import Image, Item
from .bans import NEEDS_THE_BUILD, OFTEN_BANNED, how_to_vouch, is_slip, is_vouched_for
from .limits import Verdict, part_verdict, undecided
from .subjects import Found, NoMatchError, Row, Subject

_MOST_NAMED = 3


def symbol_rows(rule: Rule, limit: Limit, subjects: Sequence[Subject]) -> Found:
    assert rule.symbol
    select = partial(_selected, rule.symbol)
    rows: list[Row] = []
    lacking: list[Subject] = []
    for subject in subjects:
        image, old = subject.image, subject.baseline.image
        items = select(image)
        if not (items or (limit.key == "max_growth" and old and select(old))):
            lacking.append(subject)
            continue
        verdict = part_verdict(limit, rule.region, image, subject.baseline, select, "symbols")
        if verdict.outcome == "passed" and (doubt := _blindness(rule.symbol, subject)):
            verdict = undecided(f"{verdict.message}, but {doubt}")
        elif verdict.outcome == "passed" and limit.is_ban:  # It is linked in another region.
            verdict = _inlined(rule, subject) or verdict
        rows.append((subject, _naming(verdict, rule, items or ())))
    blind = [(s, doubt) for s in lacking if (doubt := _blindness(rule.symbol, s))]
    searched = [s for s in lacking if not any(s is other for other, _ in blind)]
    if limit.is_ban:
        of_ban, problem = _ban_rows(rule, searched, is_spelt_right=bool(rows))
        if problem:
            return [], problem
        rows += of_ban
    elif searched and not (rows or blind):
        hint = did_you_mean(rule.symbol, _linked_names(searched))
        return [], NoMatchError(f"no symbol matches {rule.symbol!r}{hint}")
    return rows + [(subject, undecided(doubt)) for subject, doubt in blind], None


def _ban_rows(rule: Rule, subjects: Sequence[Subject], *, is_spelt_right: bool) -> Found:
    """For the images that link no such symbol."""
    pattern = rule.symbol
    assert pattern
    verdicts = [_inlined(rule, subject) or _kept(pattern, subject) for subject in subjects]
    is_found = any(verdict.outcome == "failed" for verdict in verdicts)
    if subjects and not (is_spelt_right or is_found or is_defined(pattern, subjects)):
        links = [subject.find_definitions() for subject in subjects]
        known = {*_linked_names(subjects), *(n for link in links if link for n in link.symbols)}
        meant = _meant_instead(pattern, known)
        advice = f"did you mean {meant!r}? Or, " if meant else ""
        if meant or all(link and link.is_complete for link in links):
            cause = f"no symbol matches {pattern!r}, in the image or in its objects and libraries"
            return [], NoMatchError(f"{cause}; {advice}{how_to_vouch(pattern)}")
        cause = "no such symbol is linked, but only the link's objects show if it is mistyped"
        verdicts = [undecided(f"{cause}; {NEEDS_THE_BUILD}")] * len(subjects)
    return list(zip(subjects, verdicts, strict=True)), None


def is_defined(pattern: str, subjects: Sequence[Subject]) -> bool:
    """Whether a name stands for something that could be linked."""
    matches = _matcher(pattern)
    if is_vouched_for(pattern) or any(map(matches, OFTEN_BANNED)):
        return True
    links = filter(None, (subject.find_definitions() for subject in subjects))
    return any(any(_matching(matches, link.symbols)) for link in links)


def _inlined(rule: Rule, subject: Subject) -> Verdict | None:
    """The verdict on a ban whose function has no symbol, because the compiler inlined it."""
    assert rule.symbol
    link, matches = subject.find_definitions(), _matcher(rule.symbol)
    copies = (link.inlined if link else None) or ()
    banned = dict(_matching(matches, {copy.symbol for copy in copies}))
    addresses = {copy.caller for copy in copies if copy.symbol in banned}
    callers = [
        item.name
        for item in subject.image.items
        if item.kind == "code"
        and (item.run_address or item.address) in addresses
        and rule.region in (None, item.region)
    ]
    if not callers:
        return None
    names, places = sorted(set(banned.values())), list(dict.fromkeys(callers))
    return Verdict("failed", f"{_a_few(names)} is inlined in {_a_few(places)}", None, 0)


def _kept(pattern: str, subject: Subject) -> Verdict:
    link = subject.find_definitions()
    if not link or link.inlined is None:
        advice = "build with -g" if link else NEEDS_THE_BUILD
        if any(item.object == LTO_OBJECT for item in subject.image.items):
            return undecided(f"no such symbol is linked, but LTO may have inlined it; {advice}")
        # Without LTO, a library's function is inlined nowhere but in its own file.
        if not any(map(_matcher(pattern), OFTEN_BANNED)):
            return undecided(f"no such symbol is linked, but it may be inlined; {advice}")
    return Verdict("passed", "no such symbol is linked", 0, 0)


def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(f"{re.escape(pattern)}\\Z|{translate(pattern)}").match


def _matching(
    matches: Callable[[str], object], symbols: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """The symbols that match under any of their spellings, each with its readable name."""
    demangle = load_demangler() or str
    for symbol in symbols:
        name = demangle(symbol) if symbol.startswith(MANGLED) else symbol
        if any(map(matches, _spellings(symbol, name))):
            yield symbol, name


def _linked_names(subjects: Sequence[Subject]) -> set[str]:
    return {name for s in subjects for item in s.image.items for name in _names(item)}


def _names(item: Item) -> Iterator[str]:
    if item.symbol:
        yield from _spellings(item.symbol, item.name)
    for alias in item.aliases:
        yield from _spellings(alias, alias)


def _spellings(symbol: str, name: str) -> Iterator[str]:
    """As linked, and as in the source: without parameters, the compiler's suffixes, or the prefix
    of a system call's implementation or of the linker's `--wrap`."""
    yield symbol
    yield symbol.partition(".")[0].removeprefix("z_impl_").removeprefix("__wrap_")
    if name != symbol:
        yield name
        name = name.replace("(anonymous namespace)::", "")
        name = re.sub(r"\[abi:\w+\]|(?<!operator)\(.*", "", name).rstrip()
        yield name
        if name.endswith(">") and "operator" not in name:  # A template, after its result's type.
            yield name.partition("<")[0].rpartition(" ")[2]


def _selected(pattern: str, image: Image) -> list[Item] | None:
    if not any(item.symbol for item in image.items):
        return None
    matches = _matcher(pattern)
    return [item for item in image.items if any(map(matches, _names(item)))]


def _blindness(pattern: str, subject: Subject) -> str | None:
    """Why a symbol could be linked without our seeing it."""
    image = subject.image
    if not image.elf_sha256:
        return "finding every symbol needs the ELF"
    if subject.stripped or not any(item.symbol for item in image.items):
        return "the ELF is stripped of its symbols"
    is_cxx = re.search(r"::|^operator\b|[(< ]", pattern)
    if is_cxx and any(i.name == i.symbol and i.name.startswith("_Z") for i in image.items):
        return "some C++ names are not demangled"
    return None


def _naming(verdict: Verdict, rule: Rule, items: Sequence[Item]) -> Verdict:
    """Says what a broken rule matched, largest first."""
    inside = (item for item in items if rule.region in (None, item.region))
    largest = sorted(inside, key=lambda item: -item.size)
    names = list(dict.fromkeys(f"{i.name} ({i.source})" if i.source else i.name for i in largest))
    if verdict.outcome != "failed" or not names:
        return verdict
    return verdict._replace(message=f"{verdict.message}: {_a_few(names)}")


def _a_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _meant_instead(pattern: str, defined: Collection[str]) -> str | None:
    """The pattern for a known name that differs from this one by a slip or in its capitals."""
    name = pattern.strip("*")
    known = {*defined, *OFTEN_BANNED}
    meant = sorted(other for other in known if other.lower() == name.lower())
    meant += (other for other in nearest(name, known, 5, 0.7) if is_slip(name, other))
    return pattern.replace(name, meant[0]) if meant else None
