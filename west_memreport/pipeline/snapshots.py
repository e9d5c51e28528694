"""Snapshots of one image: from a dump or a log to figures, and on into the build's report."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path

from ..analysis.profiles.bounds import with_bounds
from ..analysis.profiles.merging import merged
from ..analysis.snapshots.identity import ForeignMemoryError, Identity, code_of, has_code
from ..analysis.snapshots.inventory import Inventory
from ..analysis.snapshots.logged import logged_marks
from ..analysis.snapshots.memory import ByteOrder, memory_of
from ..analysis.snapshots.notices import PAINT_NOTE, findings, notes_of
from ..analysis.snapshots.sampler import Sampler, with_margin
from ..analysis.stacks.measured import with_measured
from ..base.errors import InputError, MemreportError
from ..builds.layout import build_root
from ..readers.debug_info.units import DamagedDebugInfoError
from ..readers.elf import read_elf
from ..readers.memory_dumps import REASONS, Dump, Part
from ..readers.stack_logs import StackLog
from ..records.notice import Notice
from ..records.profile import Profile
from ..records.report import Image
from ..records.snapshot import ImageSnapshot, Snapshot
from ..records.stacks import Stack
from .image import ImageAnalysis
from .inputs import RevisionReader, open_images
from .refresh import refresh
from .saved_profile import save_snapshots, saved_snapshots

_NEEDS = "has no ELF; `snapshot` needs a build directory or an ELF"
_SLIPS = [slip for slip in range(-64, 65, 4) if slip]


class Snapshots:
    """Collects those of one command. Without `only`, they are of the main application. With
    `fresh`, they take the place of the build's earlier ones."""

    def __init__(self, path: Path, only: str | None, *, fresh: bool = False) -> None:
        analyses = open_images(path, only, _NEEDS)
        files = next((a for a in analyses if a.files.role == "app"), analyses[0]).files
        self.build_dir = build_root(path) if path.is_dir() else None
        self._analysis = analysis = ImageAnalysis(files, keep=bool(self.build_dir))
        if analysis.lacks_code or not files.elf:
            cause = f"has no firmware to compare the memory with: {analysis.lacks_code}"
            raise InputError(path, cause)
        self._elf, self._fresh, elf = files.elf, fresh, read_elf(files.elf)
        if not (elf.section(".debug_info") or elf.section(".zdebug_info")):
            raise InputError(files.elf, "has no debug information, which tells the layouts")
        self.code = code_of(elf)
        self.order: ByteOrder = "little" if elf.byte_order == "<" else "big"
        self.taken: Profile | None = None
        self.is_proved = False
        self.notices: list[Notice] = []
        """About this command alone. What stays true of the figures is kept with them."""

    @contextlib.contextmanager
    def _reading_layouts(self) -> Iterator[None]:
        try:
            yield
        except DamagedDebugInfoError:
            raise InputError(self._elf, "has damaged debug information") from None

    @contextlib.contextmanager
    def refusing(self, source: object) -> Iterator[None]:
        """Words the evidence that the memory of `source` is not this firmware's."""
        try:
            with self._reading_layouts():
                yield
        except ForeignMemoryError as error:
            cause = f"is not of the firmware {self._elf}: {error}"
            if self.is_proved:
                cause = (
                    f"has the code of {self._elf}, but {error}; "
                    "the firmware has not started yet, or its RAM is damaged"
                )
            raise MemreportError(f"{source} {cause}") from None

    @cached_property
    def _bounds(self) -> tuple[Sequence[Stack] | None, Sequence[Notice]]:
        analysis = self._analysis
        image, notices = analysis.with_stacks(Image(analysis.name, "app", None, None, "ok"))
        gc.collect()  # The analysis leaves hundreds of megabytes in cycles.
        return image.stacks, notices

    @cached_property
    def inventory(self) -> Inventory:
        """The bounds come first, so that their memory is free again for the debug information."""
        _ = self._bounds
        link, debug = self._analysis.link, self._analysis.debug_info
        if not (link and link.elf and debug):
            raise InputError(self._elf, "is not the ELF of its build's last link; build again")
        with self._reading_layouts():
            if debug.damaged:
                raise DamagedDebugInfoError
            return Inventory(link.elf, debug, self._analysis.files.config)

    @cached_property
    def identity(self) -> Identity:
        return Identity(self.inventory)

    @cached_property
    def sampler(self) -> Sampler:
        """This takes seconds, for the stacks' bounds."""
        with self._reading_layouts():
            return Sampler(self.inventory, self._bounds[0] or ())

    @cached_property
    def _earlier(self) -> Profile | None:
        folder = self._analysis.files.build_dir
        if self._fresh or not (self.build_dir and folder):
            return None
        return saved_snapshots(folder, self._analysis.elf_sha256)

    @property
    def was_painted(self) -> bool:
        """Whether it is on record that this very firmware has been painted."""
        return any(one and PAINT_NOTE in one.notes for one in (self._earlier, self.taken))

    @property
    def stacks_seen_in_use(self) -> set[int]:
        """Their addresses."""
        usage = (one for p in (self._earlier, self.taken) if p for one in p.usage)
        return {one.address for one in usage if one.kind == "stack" and one.used and one.address}

    def add(self, profile: Profile, *warnings: Notice) -> None:
        profile = replace(
            profile,
            board=self._analysis.files.board,
            image=self._analysis.name,
            elf_sha256=self._analysis.elf_sha256,
            emulated=None,
            warnings=warnings,
        )
        self.taken = merged(self.taken, profile) if self.taken else profile

    def add_dump(self, dump: Dump, source: object) -> None:
        memory, warnings = memory_of(dump.parts, self.order), []
        ram = self.inventory.ram
        if not any(a.start < b.stop and b.start < a.stop for a in memory.spans for b in ram):
            where = f", which starts at {ram[0].start:#x}" if ram else ""
            raise MemreportError(f"{source} holds none of the RAM of {self._elf}{where}")
        self.is_proved = False
        with self.refusing(source):
            self.is_proved = has_code(memory, self.code)
            agreeing = self.identity.agreeing_pointers(memory)
            if dump.reason is None:  # Zephyr can crash, and make its dump, while it starts.
                self.identity.require_start(memory)
            profile = self.sampler.sample(memory, dump.reason, self.stacks_seen_in_use).profile
        if not self.is_proved:
            text = "a dump without the code is not proved to be of this firmware; "
            text += f"{agreeing} pointers agree with it" if agreeing else "nothing in it can tell"
            warnings.append(Notice("snapshot-unproved", text))
        if dump.is_cut_off:
            self.notices.append(Notice("snapshot-cut-off", "the dump is cut off before its end"))
        if dump.reason is not None:
            cause = REASONS.get(dump.reason, f"fatal error {dump.reason}")
            text = f"a dump was made after {cause}, so its marks include the handling of that"
            warnings.append(Notice("profile-crash", text))
        self.add(profile, *warnings)

    def add_images(self, dump: Dump, source: object) -> None:
        """Their addresses are typed by hand. Neighbouring pointers often have one value, so many
        still agree in an image that is a few words from its place."""

        def agreeing(part: Part, slip: int) -> int:
            moved = part._replace(address=part.address + slip)
            parts = [moved if other is part else other for other in dump.parts]
            with self._reading_layouts():
                return self.identity.placed_pointers(memory_of(parts, self.order))

        for part in dump.parts:
            given = agreeing(part, 0)
            most, slip = max((agreeing(part, slip), slip) for slip in _SLIPS)
            if most > given + 1:
                raise MemreportError(
                    f"{source} is not of the firmware {self._elf}, or its address is wrong: "
                    f"{most} known pointers agree if the image starts at "
                    f"{part.address + slip:#x}, and only {given} at {part.address:#x}"
                )
        self.add_dump(dump, source)

    def add_log(self, log: StackLog, source: object) -> None:
        if not log.rows:
            damaged = f", but {log.damaged_lines} damaged" if log.damaged_lines else ""
            cause = f"has no whole line of `kernel thread stacks` or the thread analyzer{damaged}"
            raise MemreportError(f"{source} {cause}")
        with self.refusing(source):
            pairs = list(logged_marks(log.rows, self._bounds[0] or (), self.inventory))
            marks = [Profile("target", usage=(with_margin(m),)) for _, m in pairs if m]
            if not marks:
                raise ForeignMemoryError("none of its stacks is one of that firmware's")
        if names := [row.name or f"{row.thread or 0:#x}" for row, mark in pairs if not mark]:
            text = f"left out, since their stacks cannot be told: {', '.join(dict.fromkeys(names))}"
            self.notices.append(Notice("snapshot-unpaired", text))
        if log.damaged_lines:
            text = f"damaged lines that were skipped: {log.damaged_lines}"
            self.notices.append(Notice("snapshot-damaged-lines", text))
        text = "a log cannot be proved to be of this firmware; its stacks' sizes agree with it"
        self.add(replace(reduce(merged, marks), snapshots=1), Notice("snapshot-unproved", text))

    def finish(self, read_revision: RevisionReader) -> Snapshot:
        """Saves the figures with a build, renews its reports, and gives all that it now has."""
        assert self.taken
        profile, analysis = self.taken, self._analysis
        if any(usage.painted for usage in profile.usage) and not self.was_painted:
            text = (
                "there is no record that this firmware was painted; if an earlier one was, "
                "the marks can be too high until you use --paint again"
            )
            self.notices.append(Notice("snapshot-old-paint", text))
        if self.build_dir:
            try:
                profile = self._save(self.build_dir, profile, read_revision)
            except InputError as error:  # The figures are still worth printing.
                text = f"the results did not join the build's report: {error}"
                self.notices.append(Notice("snapshot-not-saved", text))
                self.build_dir = None
        stacks, notices = self._bounds
        measured, alarms = with_measured(stacks or (), profile.usage, crashed=profile.crashed)
        profile = with_bounds(profile, None if stacks is None else measured, [*notices, *alarms])
        image = ImageSnapshot(
            *(analysis.name, measured, profile.heaps, profile.pools, profile.usage),
            snapshots=profile.snapshots,
            proved=self.is_proved,
            notes=(*profile.notes, *notes_of(profile)),
        )
        warnings = (*findings(profile), *profile.warnings, *self.notices, *notices)
        return Snapshot(images=(image,), warnings=tuple(dict.fromkeys(warnings)))

    def _save(self, build_dir: Path, profile: Profile, read_revision: RevisionReader) -> Profile:
        own = self._analysis.files.build_dir or build_dir
        profile = save_snapshots(own, profile, fresh=self._fresh)
        if own.resolve() != build_dir.resolve():  # Under sysbuild, both have reports.
            save_snapshots(build_dir, profile, fresh=True)
        refresh(build_dir, read_revision=read_revision)
        return profile
