"""The levers of one build, and what a set of them is estimated to save."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...ledger.references.image_graph import ImageGraph
from ...readers.kconfig import config_int
from ...records.owners import is_own
from ...records.stacks import HeapNeed, Stack
from ..budgets.paths import path_pattern
from ..options.estimator import Estimate, Estimator
from ..options.source_tree import SourceTree
from ..source_advice.wording import few
from .candidate import LAST_RESORT, MIN_BYTES, Candidate, lasting, proposal, settings_of
from .idle_drivers import IdleDrivers
from .known import KnownLever, knowledge
from .sizes import HEAP, heap_lever, stack_levers
from .usage import SourceUsage
from .vetting import Vetting

_UNSEEN = {"FLASH": "300"}
"""What the search expects of a known lever of which nothing can be seen."""
_OF_MACROS = re.compile(r"_LOG(_|$)|_ASSERT")
"""Of the known levers, those that act through the macros for logging and assertions."""
_BEHIND_MACROS = re.compile(r"/(log_(msg|core|minimal)|assert|spinlock_validate)\.c$")
_LEAST_HEAP = 256
_ALLOCATORS = ("k_malloc", "k_calloc", "k_realloc", "k_aligned_alloc", "z_thread_malloc")
_REACHES_THE_HEAP = r"\bresource_pool\b|\bSTRUCT_SECTION_\w+\(\s*k_heap\b|\b_k_heap_list_"
_LEVELS = {2: "WRN", 1: "ERR"}


class Catalogue:
    """`keep` are options that no lever may change. `pinned` are set where a fragment cannot
    override them. `allow` are those that the user lets a lever change, whatever that loses."""

    def __init__(
        self,
        linked: ImageGraph,
        tree: SourceTree,
        keep: Collection[str] = (),
        pinned: Collection[str] = (),
        allow: Collection[str] = (),
    ) -> None:
        self.image, self.config = linked.image, tree.config
        self._tree, self._keep, self._pinned, self._allow = tree, keep, pinned, allow
        self.estimator = Estimator(linked, tree)
        self._usage = SourceUsage(linked, tree)
        self._sees_calls = linked.measures
        self._known = knowledge()
        self._listed = {name for known in self._known.levers for name in known.settings}
        self._vetting = Vetting(tree, self.estimator, self._usage, allow)
        self._after = self.estimator.evaluator.after
        self._idle = IdleDrivers(tree, self._usage, self.estimator.evaluator)

    def known(self) -> list[Candidate]:
        """The levers of the data file that this build would take."""
        listed = self.assess(filter(None, map(self._of_known, self._known.levers)), is_known=True)
        sensors = self._idle.inner_sensors(self._keep)
        return [*listed, *self.assess([*self._pools(), *filter(None, [sensors])])]

    def every(self) -> list[Candidate]:
        switches = (self._switch(n) for n in self.estimator.switches() if n not in self._listed)
        return [
            *self.known(),
            *self.assess([*filter(None, switches), *self._log_levels(), *self._heap()]),
        ]

    def with_bounded(
        self, found: Sequence[Candidate], stacks: Sequence[Stack], heap: HeapNeed | None
    ) -> list[Candidate]:
        """With the levers that rest on an analysis of the linked code. A size that the user would
        have to vouch for is no longer offered if one as small is shown to do."""
        users = self._usage.callers_of(["_system_heap"]) if heap else []
        is_direct = any(not user.startswith("zephyr/subsys/shell/") for user in users)
        if is_direct or self._usage.has_code(_REACHES_THE_HEAP):
            heap = HeapNeed(None, unknown_because="code may reach the heap without k_malloc()")
        smaller = heap_lever(heap, self.config) if heap else None
        for candidate in found:
            if heap and heap.unknown_because and candidate.lever.option == HEAP:
                cause = f"The code does not show the need: {heap.unknown_because}."
                candidate.lever = replace(candidate.lever, loses=f"{candidate.lever.loses} {cause}")
        bounded = self.assess([*stack_levers(stacks, self.config), *filter(None, [smaller])])
        shown = {c.lever.option: sum(c.expected.values()) for c in bounded if c.lever.automatic}
        kept = (c for c in found if sum(c.expected.values()) > shown.get(c.lever.option, -math.inf))
        return [*kept, *bounded]

    def forbidden(
        self, changed: Mapping[str, str], candidates: Collection[Candidate]
    ) -> str | None:
        """Among the changes that these levers bring about, one that a plan must not have."""
        unaccounted = self._vetting.unaccounted(changed, candidates)
        return self._has_to_stay(changed) or next(iter(unaccounted), None)

    def _has_to_stay(self, changed: Mapping[str, str]) -> str | None:
        for name, value in changed.items():
            lost = value == "n" and self.config.get(name) == "y"
            if name in self._keep or (lost and self._is_safeguard(name)):
                return name
        return None

    def _allowed(self, settings: Mapping[str, str]) -> dict[str, str] | None:
        """All that would change; None if Kconfig would refuse a value, or change what must stay."""
        changed = self._after(settings)
        taken = all(changed.get(n, self.config.get(n, "n")) == v for n, v in settings.items())
        return changed if taken and not self._has_to_stay(changed) else None

    def _is_safeguard(self, name: str) -> bool:
        """The watchdog is one, and its log level and shell command are not."""
        is_known = name in self._listed or self._vetting.is_log_level(name)
        return bool(self._known.safeguards.match(name)) and not is_known

    def assess(self, proposals: Iterable[Candidate], *, is_known: bool = False) -> list[Candidate]:
        """Those that are allowed and worth having, with their savings."""
        found: dict[str, Candidate] = {}
        for candidate in proposals:
            if self._assess(candidate, is_known):
                found.setdefault(candidate.name, candidate)
        return list(found.values())

    def _assess(self, candidate: Candidate, is_known: bool) -> bool:
        is_macro = candidate.lever.automatic and bool(_OF_MACROS.search(candidate.lever.option))
        if self.estimator.evaluator.refused(candidate.lever.settings):
            return False
        self._vetting.vet(candidate)
        lever = candidate.lever
        if (changed := self._allowed(lever.settings)) is None:
            return False
        estimate = self.estimator.outcome(changed).estimate
        if self._is_called(estimate, is_macro):
            return False
        saves = None if estimate.saves is None else lasting(estimate.saves)
        if not self._sees_calls:
            candidate.guess = dict(self._in_sight(changed) + Counter(candidate.guess))
        if lever.note or (candidate.guess and not saves):
            lever, candidate.additive = replace(lever, note=lever.note or estimate.how), True
        elif saves is None:
            lever = replace(lever, note=estimate.how, saves_in_part=estimate.in_part)
            candidate.guess = lasting(estimate.seen)
            if is_known and max(candidate.guess.values(), default=0) < MIN_BYTES:
                candidate.guess, candidate.additive = self._in_bytes(_UNSEEN), True
        else:
            lever = replace(lever, saves=saves, note=estimate.rough_because)
            candidate.rough = bool(estimate.rough_because)
            candidate.growth = {r: estimate.seen.get(r, 0) - size for r, size in saves.items()}
        candidate.lever = lever
        if any(name in self._pinned for name in lever.settings):
            candidate.weight += LAST_RESORT
        return max(candidate.expected.values(), default=0) >= MIN_BYTES

    def _in_sight(self, changed: Mapping[str, str]) -> Counter[str]:
        """Without references, only the files that go and the buffers that shrink can be seen."""
        leaving, sizes = self._usage.leaving(changed), Counter[str]()
        if leaving:
            for item in self.image.items:
                sizes[item.region] += item.size if item.source in leaving else 0
        for name in changed:
            old, new = config_int(self.config, name), config_int(changed, name)
            for sized in self.estimator.sized.get(name, ()):
                sizes[sized.region] += sized.size * (old - new) // old if old and new else 0
        return sizes

    def _is_called(self, estimate: Estimate, is_macro: bool) -> bool:
        """Logging and assertions do not count: their macros are made to vanish from a caller."""
        leaving = self._usage.leaving(estimate.changed)
        if self._usage.is_called([s for s in leaving if not _BEHIND_MACROS.search(s)]):
            return True
        return not is_macro and any(map(is_own, estimate.needed_by))

    def together(
        self, candidates: Collection[Candidate], paths: Collection[str] = ()
    ) -> dict[str, int] | None:
        """What they save as a set, with overlaps counted once. None if they cannot be combined.
        Each of `paths` is a region and a budget's path, and gets the bytes of the files that go."""
        whole = self._allowed(settings_of(candidates))
        if whole is None or self.forbidden(whole, candidates):
            return None
        changed = self._after(settings_of(c for c in candidates if not c.additive))
        estimate = self.estimator.outcome(changed).estimate
        saves = Counter(estimate.seen)
        for candidate in candidates:
            saves.subtract(candidate.growth)
            moot = candidate.lever.option in estimate.changed
            if candidate.additive and not moot:
                saves.update(candidate.guess)
        leaving = self._usage.leaving(estimate.changed) if paths else set()
        for key in paths:
            region, _, glob = key.partition(" ")
            gone = set(filter(path_pattern(glob).fullmatch, leaving))
            saves[key] = sum(
                i.size for i in self.image.items if i.source in gone and i.region == region
            )
        return dict(saves)

    def _in_bytes(self, guess: Mapping[str, str]) -> dict[str, int]:
        """FLASH and RAM stand for the regions that hold the code and the variables."""
        sizes: dict[str, int] = {}
        for role, amount in guess.items():
            held: Counter[str] = Counter()
            for item in self.image.items:
                if item.kind == ("code" if role == "FLASH" else "bss"):
                    held[item.region] += item.size
            for name, _ in held.most_common(1):
                used = next(
                    region.used or 0 for region in self.image.regions if region.name == name
                )
                size = used * int(amount[:-1]) // 100 if amount.endswith("%") else int(amount)
                sizes[name] = sizes.get(name, 0) + size
        return sizes

    def _is_new(self, name: str, value: str) -> bool:
        return self.config.get(name, "n") != value

    def _of_known(self, known: KnownLever) -> Candidate | None:
        settings = {n: v for n, v in known.settings.items() if self._is_new(n, v)}
        if not settings or not known.applies(self.config):
            return None
        also = {n: v for n, v in known.also.items() if self._is_new(n, v)}
        refused = self.estimator.evaluator.refused(settings | also) if also else {}
        settings |= {name: value for name, value in also.items() if name not in refused}
        found = proposal(
            settings,
            known.harm,
            known.loses,
            known.weight,
            automatic=not known.yours,
            loss=known.loss,
        )
        found.takes, found.deepens = known.takes, known.deepens
        if known.idle:
            leaving = self._usage.leaving(self._after(settings))
            hal = {source for source in leaving if source.rpartition("/")[2] in known.idle}
            if len(hal) < len(known.idle) or not self._usage.are_idle(leaving):
                return None
            found.accepted = frozenset(hal)
        if known.unless_linked and self._usage.may_link(known.unless_linked):
            return None
        if known.if_empty and known.if_empty not in self.estimator.linked.empty_sections:
            return None
        if known.formats and not self._usage.may_format(known.formats):
            loses = f"{found.lever.loses} No format string in this image asks for such a number."
            found.lever, found.may_be_spare = replace(found.lever, loses=loses), True
        if known.bus:
            if (own := self._idle.of_bus(known.bus, settings)) is None:
                return None
            found.accepted = own
        found.lever = replace(found.lever, note=known.blind)
        found.group, found.guess = known.group, self._in_bytes(known.guess)
        if not self._sees_calls:
            found.guess = found.guess or self._in_bytes(known.lines)
        return found

    def _heap(self) -> Iterator[Candidate]:
        """A size that nothing shows to be enough, and so is the user's to allow."""
        size = config_int(self.config, HEAP) or 0
        if size >= 4 * _LEAST_HEAP and (users := self._usage.callers_of(_ALLOCATORS)):
            loses = (
                f"Three quarters of the system heap, which {few(users)} can allocate from. If more "
                "is needed, an allocation fails; `memreport snapshot` measures the need."
            )
            found = proposal({HEAP: str(size // 4)}, "feature", loses, 2, automatic=False)
            found.may_be_spare = True
            yield found

    def _pools(self) -> Iterator[Candidate]:
        for pool in self._known.pools:
            value = config_int(self.config, pool.option) or 0
            if not (unit := config_int(self.config, pool.unit) if pool.unit else 1):
                continue
            for weight, part in ((2, 2), (5, 4)):
                if (size := max(math.ceil(pool.least / unit), value // part)) < value:
                    yield proposal(
                        {pool.option: str(size)}, pool.harm, pool.loses, weight, loss=pool.loss
                    )

    def _log_levels(self) -> Iterator[Candidate]:
        for option, now in self.estimator.log_levels().items():
            if not self._vetting.is_log_level(option):
                continue
            module = option.removeprefix("CONFIG_").removesuffix("_LOG_LEVEL")
            for level, suffix in _LEVELS.items():
                if level < now and (level == 1 or now > 3):
                    what = "errors" if level == 1 else "warnings and errors"
                    loses = f"{module} logs only {what}."
                    found = proposal(
                        {f"{option}_{suffix}": "y"},
                        "diagnostics",
                        loses,
                        2 / level,
                        loss="diagnostics" if level == 1 else "detail",
                    )
                    found.group = option
                    yield found

    def _switch(self, name: str) -> Candidate | None:
        """Turning off an option that the data file does not know, which is the user's to decide."""
        is_foundation = self._known.foundations.match(name) and name not in self._allow
        if is_foundation or (changed := self._allowed({name: "n"})) is None:
            return None
        leaving = self._usage.leaving(changed)
        prompt = (self.estimator.kconfig.prompt(name) or name).rstrip(".")
        loses = f'What Kconfig calls "{prompt}". Whether the product needs it is not known.'
        if name.endswith("_SHELL") and (commands := self._usage.commands_in(leaving)):
            loses = f"The shell's {few(commands)}. Whether the product needs that is not known."
        weight = LAST_RESORT
        if self._usage.has_devices(leaving):
            if not self._usage.are_idle(leaving):
                return None
            weight = 2
            loses = (
                f'The driver "{prompt}". No code refers to its devices, but their pins and chips '
                "are no longer set up at boot, and the shell no longer finds them."
            )
        found = proposal({name: "n"}, "feature", loses, weight, automatic=False)
        found.is_understood, found.may_be_spare = False, weight < LAST_RESORT
        return found
