"""One image, and all that can be learnt about it.

Every verb asks an `ImageAnalysis` for what it needs. Each part is worked out when it is first asked
for, and only then are its files read and its code imported.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..analysis.flash.partitions import attach_partitions
from ..analysis.models.attach import attach_models
from ..base.dataclasses import replace
from ..base.errors import InputError
from ..base.files import sha256_of
from ..base.requirements import install_hint
from ..base.settings import Settings
from ..builds.identity import identity_of
from ..builds.image_files import ImageFiles
from ..builds.result_cache import ResultCache
from ..builds.state import CACHE
from ..ledger.ledger import build_ledger
from ..ledger.link import Link, load_link
from ..records.notice import Notice
from ..records.report import Image, Report
from ..records.serial import to_json
from .linker_tables import tables_in, with_tables

if TYPE_CHECKING:
    from ..analysis.levers.catalogue import Catalogue
    from ..analysis.moves.banks import Bank
    from ..analysis.moves.movables import Moves
    from ..analysis.options.source_tree import SourceTree
    from ..analysis.parts.matches import Parts
    from ..analysis.source_advice.adviser import Adviser
    from ..ledger.definitions import LinkDefinitions
    from ..ledger.references.graph import SectionNode
    from ..ledger.references.image_graph import ImageGraph
    from ..readers.debug_info.units import DebugInfo
    from ..records.advice import Advice
    from ..records.levers import Remedy
    from ..records.options import OptionCost, SizedItem
    from ..records.parts import Details
    from ..records.profile import Profile
    from ..records.stacks import Fact
    from .stack_facts import StackFindings

T = TypeVar("T")

_NO_MAP = Notice(
    "no-references", "references are read with the help of the linker map; there is none"
)


class Described(NamedTuple):
    """The record of an image, and the warnings that go with it."""

    image: Image
    notices: Sequence[Notice]


class ImageAnalysis:
    """`settings` go on top of the build's own.

    The report, the stacks and the remedy are dear, so they go through the cache. With `keep` they
    are written to it, and otherwise nothing is written at all. Kept stacks are always used, because
    they take seconds. The others are used only with `reuse`.
    """

    def __init__(
        self,
        files: ImageFiles,
        settings: Settings | None = None,
        *,
        reuse: bool = False,
        keep: bool = False,
    ) -> None:
        if settings:
            files = replace(files, settings=files.settings.overridden_by(settings))
        self.files, self.name = files, files.name
        self._cache = ResultCache(files.state_dir and files.state_dir / CACHE, reuse, keep)
        self._json: dict[str, str | None] = {}
        self._stacks: dict[tuple[tuple[Fact, ...], bool], StackFindings] = {}

    # What the link left.

    @cached_property
    def link(self) -> Link | None:
        """None if the build failed and left nothing to read. Raises InputError for bad files."""
        try:
            return load_link(self.files) if self.files.elf or self.files.map else None
        except InputError:
            if not self.files.failed:
                raise
            return None  # A link can fail before its map is whole.

    @cached_property
    def ledger(self) -> Image:
        """The regions and their items. Without a link, only what the linker's errors say."""
        if self.link:
            return build_ledger(self.link)
        image = Image(self.name, self.files.role, self.files.board, None, "failed")
        for table in tables_in(self.files.errors):
            if table.status == "overflow":
                image = replace(image, status="overflow", regions=table.regions)
        return image

    def link_notices(self) -> list[Notice]:
        """What was amiss in the link's files. The ledger finds most of it, and each later step
        that reads them can add more."""
        return list(self.link.notices) if self.ledger and self.link else []

    @cached_property
    def placed(self) -> Described:
        """The ledger with its partitions and models, which is enough to tell whether it fits."""
        if not self.link:
            cause = "the build failed before the linker wrote a map"
            return Described(self.ledger, [Notice("not-linked", cause)])
        image, of_partitions = attach_partitions(self.ledger, self.files)
        image, of_models = attach_models(image, self.link.elf, self.files.settings, self.link)
        return Described(image, [*of_partitions, *of_models])

    @cached_property
    def references(self) -> ImageGraph | None:
        """What refers to what. None without a map."""
        if not (self.link and self.link.map):
            return None
        from ..ledger.references.image_graph import ImageGraph

        return ImageGraph(self.ledger, self.link)

    def reference_notices(self) -> list[Notice]:
        return list(self.references.notices()) if self.references else [_NO_MAP]

    @cached_property
    def definitions(self) -> LinkDefinitions | None:
        """What the link's inputs define, whether or not it was kept."""
        from ..ledger.definitions import LinkDefinitions

        return LinkDefinitions(self.link) if self.link else None

    @cached_property
    def debug_info(self) -> DebugInfo | None:
        """None without an ELF."""
        from ..readers.debug_info.units import DebugInfo

        return DebugInfo(self.link.elf) if self.link and self.link.elf else None

    @cached_property
    def parts(self) -> Parts:
        """What is inside the symbols. It needs a link."""
        from ..analysis.parts.matches import Parts
        from ..analysis.parts.program import Program

        assert self.link
        debug = self.debug_info
        return Parts(Program(self.ledger, self.link, debug, self.sources, lambda: self.references))

    @cached_property
    def adviser(self) -> Adviser:
        """The changes of source that would make it smaller. It needs a link."""
        from ..analysis.source_advice.adviser import Adviser

        return Adviser(self.parts)

    @cached_property
    def source_advice(self) -> tuple[Advice, ...]:
        """All of that advice. There is none if the debug information is damaged."""
        from ..readers.debug_info.units import DamagedDebugInfoError

        try:
            return self.adviser.every() if self.link else ()
        except DamagedDebugInfoError:
            return ()

    @cached_property
    def details(self) -> Details:
        """The parts of every symbol."""
        from ..records.parts import Details
        from .details import details_of

        return self._cached("details", Details, details_of)

    # What the sources say.

    @cached_property
    def sources(self) -> SourceTree:
        """Ask its `at_hand` before anything else."""
        from ..analysis.options.source_tree import SourceTree

        return SourceTree(self.files)

    @cached_property
    def sized_items(self) -> dict[str, list[SizedItem]]:
        """By Kconfig option, the stacks, heaps and pools in whose size it has a part."""
        from ..analysis.options.sizing import sized_items

        return sized_items(self.ledger.items, self.sources) if self.sources.at_hand else {}

    def option_costs(self, *, retained: bool) -> tuple[OptionCost, ...]:
        """Empty outside Zephyr. The `retained` costs need the references, and take far longer."""
        if not (self.files.config and self.files.cache):
            return ()
        from ..analysis.options.costs import option_costs
        from ..analysis.options.source_tree import SourceTree

        references = self.references if retained else None
        # As for `_unread_copy`, but the cache is told the values that `files` has read.
        sources = SourceTree(self.files) if self._cache.may_write else self.sources
        return option_costs(self.ledger, sources, references, self._cache)

    def levers(
        self,
        keep: Collection[str] = (),
        allow: Collection[str] = (),
        users: ImageFiles | None = None,
    ) -> Catalogue:
        """The options that could make it smaller. `keep` and `allow` are those of `shrink`. `users`
        is the user's own build, if this image is of a copy."""
        from ..analysis.levers.catalogue import Catalogue
        from ..builds.overrides import fixed_in, pinned_in

        if not self.references:
            raise InputError(self.files.build_dir or self.name, "has no map, which levers need")
        users = users or self.files
        kept = {*keep, *fixed_in(users)}
        return Catalogue(self.references, self.sources, kept, pinned_in(users), allow)

    @cached_property
    def banks(self) -> list[Bank]:
        """The devicetree's other memories that have room."""
        from ..analysis.moves.banks import idle_banks, regions_of_overlays
        from ..readers.devicetree import read_devicetree

        root = read_devicetree(self.files.zephyr_file("zephyr.dts"))
        declared = regions_of_overlays(self.files.cache)
        return idle_banks(self.placed.image, root, self.files.config, declared)

    def moves(
        self,
        full: Collection[str],
        room: Mapping[str, int] | None = None,
        admitted: Collection[str] = (),
    ) -> Moves:
        """What could leave these regions for an idle bank. `room` is what limits leave of a bank,
        and `admitted` are the banks that the user vouches for. It needs the references."""
        from ..analysis.moves.movables import Moves
        from ..analysis.source_advice.addresses import AddressUses

        linked = self.references
        assert linked

        uses = AddressUses(self.parts.program)

        def why_exposed(node: SectionNode) -> str | None:
            return uses.why_exposed(node, linked)

        banks = [
            bank._replace(free=min(bank.free, (room or {}).get(bank.name, bank.free)))
            for bank in (self.banks if full else ())
        ]
        return Moves(linked, self.sources, banks, full, why_exposed, admitted)

    @cached_property
    def remedy(self) -> Remedy | None:
        """The best few levers and changes of source, for an image that does not fit. Outside
        Zephyr there are no levers, and without advice either it is None."""
        files = self.files
        if files.parent or not files.map:
            return None
        from ..records.levers import Remedy
        from .remedies import best_advice, or_nothing, with_levers, with_moves

        has_options = bool(files.config and self.sources.at_hand)

        def work_out(own: ImageAnalysis) -> Remedy:
            image = own.placed.image
            advice = or_nothing("advice is", lambda: best_advice(image, own.source_advice))
            bare = Remedy(own.name, (), advice, has_options)
            if not (has_options and own.link):
                return bare
            over = {region.name for region in image.regions if region.overflowed_by}
            if any(item.kind == "bss" and item.region in over for item in image.items):
                usable = (bank for bank in own.banks if bank.kind != "flash" and not bank.fault)
                bare = replace(bare, idle={bank.name: bank.free for bank in usable})
            if bare.idle and own.references:
                counted = or_nothing("moves are", lambda: (with_moves(bare, own.moves(over)),))
                bare = next(iter(counted), bare)
            whole = or_nothing("levers are", lambda: (with_levers(bare, image, own.levers()),))
            return next(iter(whole), bare)

        remedy = self._cached("remedy", Remedy, work_out)
        return remedy if has_options or remedy.advice else None

    # What happens at run time.

    @cached_property
    def elf_sha256(self) -> str | None:
        return sha256_of(self.files.elf) if self.files.elf else None

    @cached_property
    def measurements(self) -> tuple[Profile | None, list[Notice]]:
        """The saved profile, if it is of this very firmware, and a warning if it is unreadable."""
        if self.lacks_code or not self.files.build_dir:
            return None, []
        from .saved_profile import load_profile

        identity = Image(self.name, self.files.role, None, self.elf_sha256, "ok")
        return load_profile(self.files.build_dir, [identity])

    @property
    def lacks_code(self) -> str | None:
        """Why there is no machine code to analyse, if there is none."""
        if self.files.failed:
            return "its last build failed"
        return None if self.files.elf else "it has no ELF"

    def stacks(
        self, facts: Sequence[Fact] | None = None, *, with_calls: bool = False
    ) -> StackFindings:
        """The bound of each stack, without measurements. `facts` stand in for the build's own.
        Raises UnsupportedError if the code cannot be analysed."""
        from .stack_facts import StackFindings, facts_of

        stated = facts_of(self.files) if facts is None else facts

        def work_out(own: ImageAnalysis) -> StackFindings:
            from ..analysis.stacks.image import analyse

            found = analyse(own.link_with_code(), stated, with_calls=with_calls)
            return StackFindings(found.stacks, tuple(found.notices), found.calls, found.heap)

        if (key := (tuple(stated), with_calls)) not in self._stacks:
            question = (list(stated), with_calls)
            self._stacks[key] = self._cached(
                "stacks", StackFindings, work_out, question, always_reuse=True
            )
        return self._stacks[key]

    def link_with_code(self) -> Link:
        if self.lacks_code:
            from ..analysis.stacks.code.program import UnsupportedError

            cause = f"has no machine code for {self.name}: {self.lacks_code}"
            raise UnsupportedError(self.files.given or self.files.build_dir or self.name, cause)
        if self.link and self.link.elf:
            return self.link
        # The link has set the ELF aside for its map. Alone, the ELF is read or its fault is told.
        return load_link(replace(self.files, map=None))

    def with_stacks(self, image: Image, more_facts: Sequence[Fact] = ()) -> Described:
        """A record of this image with its stacks, or without them and a warning that says why."""
        from .stack_facts import digests_of, facts_of, merged_facts

        cause = self.lacks_code
        try:
            if not cause:
                facts = merged_facts(facts_of(self.files), more_facts)
                found = self.stacks(facts)
                image = replace(image, stacks=found.stacks, stack_facts=digests_of(facts))
                return Described(image, [replace(n, image=image.name) for n in found.warnings])
        except InputError as error:
            line = f":{error.line}" if error.line else ""
            cause = f"{Path(error.path).name}{line} {error.cause}"
        except ModuleNotFoundError as error:
            cause = install_hint(error.name, portable=True)
        notice = Notice("no-stacks", f"the stacks are not known: {cause}", image.name)
        return Described(replace(image, stacks=None), [notice])

    # The report.

    @cached_property
    def report(self) -> Report:
        """Of this image alone, with what its settings ask for."""
        report = self._report_without_stacks
        image, notices, settings = report.images[0], list[Notice](), self.files.settings
        if (settings.details or settings.code) and self.link:
            image = replace(image, details=self.details.matches)
            notices += self.details.warnings
        if settings.stacks and not self.files.failed:
            image, of_stacks = self.with_stacks(image)
            notices += of_stacks
        if image is report.images[0]:
            return report
        return Report(images=(image,), warnings=tuple(dict.fromkeys((*report.warnings, *notices))))

    @property
    def baseline_json(self) -> str:
        """What a later build is compared with: the report without its stacks and details."""
        report = self._report_without_stacks
        return self._json["report"] or to_json(report)

    @cached_property
    def _report_without_stacks(self) -> Report:
        return self._cached("report", Report, ImageAnalysis._assemble_report)

    def _assemble_report(self) -> Report:
        files = self.files
        image, notices = self.placed
        application, variant = identity_of(files)
        aliases = files.aliases if files.build_dir else None  # A lone file lacks its build's names.
        image = replace(image, application=application, variant=variant, aliases=aliases)
        tables = []
        if self.link:
            if files.settings.references:
                graph = self.references.record() if self.references else None
                image = replace(image, references=graph)
                notices = [*notices, *self.reference_notices()]
            image = replace(image, options=self.option_costs(retained=files.settings.references))
            notices = [*self.link_notices(), *notices]
            tables = [replace(table, name=self.name) for table in tables_in(files.errors)]
        warnings = tuple(replace(notice, image=self.name) for notice in notices)
        return with_tables(Report(images=(image,), warnings=warnings), tables)

    def _cached(
        self,
        name: str,
        record: type[T],
        work_out: Callable[[ImageAnalysis], T],
        question: object = (),
        *,
        always_reuse: bool = False,
    ) -> T:
        cache = self._cache._replace(may_read=True) if always_reuse else self._cache
        file = cache.open(name, self.files)
        own = self._unread_copy() if file.keeps else self
        result = file.answer(question, lambda: work_out(own), record)
        file.save()
        self._json[name] = file.json_of(question)
        return result

    def _unread_copy(self) -> ImageAnalysis:
        """A result that is kept has to be seen to read all its inputs, so it can share no part
        that was worked out earlier."""
        parent = self.files.parent and replace(self.files.parent)
        files = replace(self.files, parent=parent)
        return ImageAnalysis(files, reuse=self._cache.may_read, keep=self._cache.may_write)
