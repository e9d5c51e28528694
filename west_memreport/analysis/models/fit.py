"""Whether a model would fit into a build in place of the present one.

Each region changes by an estimate, between a least and a most. It fits if the most does, it does
not if even the least is too much, and otherwise that is unknown.
"""

from __future__ import annotations

from dataclasses import replace

from ...base.errors import MemreportError, did_you_mean
from ...records.models import Fit, Kernels, Model
from ...records.report import Image, Report
from .doubts import on_target
from .fit_arena import fit_arena
from .fit_code import lack_of
from .fit_npu import doubts_of_reach, npu_verdict
from .fit_regions import Changes
from .runtimes import CMSIS_NN, CMSIS_NN_OPTION
from .slots import slot_of
from .target import Platform, main_region


def present_model(report: Report, name: str | None) -> tuple[Image, Model | None]:
    """The model to replace and its image; without any, the image to add one to."""
    present = [(image, model) for image in report.images for model in image.models]
    names = {f"{image.name}:{model.name}": (image, model) for image, model in present}
    if len({model.name for _, model in present}) == len(present):
        labels = [model.name for _, model in present]
    else:
        labels = list(names)
    if name:
        chosen = [pair for label, pair in names.items() if name in (label, pair[1].name)]
        if not chosen:
            hint = did_you_mean(name, labels) or f"; it has {', '.join(labels) or 'none'}"
            raise MemreportError(f"the build has no model {name!r}{hint}")
        present = chosen
    if len(present) > 1:
        raise MemreportError(f"the build has several models; add --replace {' or '.join(labels)}")
    if present:
        return present[0]
    images = [image for image in report.images if image.items]
    if not images:
        raise MemreportError("--fit needs a build directory, an ELF, a map or a saved report")
    return max(images, key=lambda image: (image.inference is not None, image.role == "app")), None


def kernels_in(image: Image, old: Model | None, target: Platform) -> Kernels:
    if old and old.arena.kernels not in (None, "reference"):
        return old.arena.kernels or "reference"
    runtimes = {runtime.name for runtime in image.inference.runtimes} if image.inference else set()
    if CMSIS_NN in runtimes or CMSIS_NN_OPTION in target.config:
        return "cmsis-nn-mve" if target.helium else "cmsis-nn"
    return "reference"


def fit(new: Model, image: Image, old: Model | None, target: Platform) -> Model:
    """`new` with its `fit`, and held against the build's arena."""
    new = on_target(new, image, target)
    notes = list(new.notes)
    changes = Changes(image, target)
    run_from = _add_model(new, image, old, target, changes, notes)
    lack = lack_of(new, image, target)
    changes.add_code(lack)
    placed = fit_arena(new, image, old, changes)
    notes += placed.notes
    if not old and not image.elf_sha256:
        notes.append("The build has no ELF, so a model that it holds may have been overlooked.")

    rows = list(changes.verdicts())
    regions = tuple(row for row, _ in rows)
    has_npu, about_npu = npu_verdict(new, image, target)
    reasons = [*filter(None, [about_npu]), *new.obstacles]
    if has_npu is not False:
        reasons += lack.reasons
    if has_npu and new.compiled:
        reasons += doubts_of_reach(image, target, run_from, placed.scratch_region)
    if new.arena.most is None:
        unknown = "Part of the RAM that it needs is not known; run it once to settle it."
        reasons += new.arena.doubts or [unknown]
    reasons += (*placed.reasons, *map(_sentence, image.doubts))
    verdicts = {has_npu, *(region.fits for region in regions), None if reasons else True}
    result = Fit(
        image=image.name,
        replaces=old.name if old else None,
        fits=False if False in verdicts else None if None in verdicts else True,
        regions=regions,
        arena_growth=placed.growth,
        new_operators=lack.operators,
        adds_runtime=lack.runtime,
        reasons=(*reasons, *(reason for _, reason in rows if reason)),
    )
    return replace(new, arena=placed.arena, notes=tuple(notes), fit=result)


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def _stored_growth(
    size: int, image: Image, old: Model | None, target: Platform, notes: list[str]
) -> tuple[int, int, int]:
    """The estimate, the least and the most by which the place of the model grows."""
    growth = size - ((old and old.file_bytes) or 0)
    if not old or not (slot := slot_of(old, image)):
        return growth, growth, growth
    beyond = max(0, size - slot.room)
    if old.name not in target.in_blank_slots and growth > 0:
        notes.append(
            f"The rest of {slot.name} is not known to be free, so the model may add to it."
        )
        return growth, beyond, growth
    if beyond:
        notes.append(f"{slot.name} has room for {slot.room:,} B; enlarge it by {beyond:,} B.")
    else:
        notes.append(f"The model fits inside {slot.name}, which keeps its size.")
    return beyond, beyond, beyond


def _add_model(
    new: Model,
    image: Image,
    old: Model | None,
    target: Platform,
    changes: Changes,
    notes: list[str],
) -> str:
    """Count the model's own bytes. Returns the region from which it is run."""
    size = new.file_bytes or 0
    change = _stored_growth(size, image, old, target, notes)
    if old and old.region and old.address is not None:
        home, stored = old.region, old.load_region
        changes.add(home, old.address, *change)
    else:
        home = main_region(image, "rodata")
        mapped = (section.load_region for section in image.sections if section.region == home)
        stored = next(filter(None, mapped), None)
        changes.add_new(home, "rodata", *change)
    if stored and stored != home:
        changes.add(stored, 0, *change)
    run_from = home
    if new.lacks_const and (ram := main_region(image, "data")) not in (home, stored):
        changes.add_new(ram, "data", size, size, size)
        run_from = ram
    for item in image.items:  # ExecuTorch's sample copies its program to where the NPU can read it.
        if old and item.kind == "bss" and item.size == old.file_bytes and old.name in item.name:
            growth = size - item.size
            changes.add(item.region, item.address, growth, growth, max(0, growth))
            notes.append(f"{item.name} is taken to be a copy of the model, and to change with it.")
    return run_from
