"""The models in a firmware, and their share of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...base.errors import InputError
from ...base.settings import Settings
from ...ledger.link import Link
from ...readers.elf import Elf
from ...readers.models import executorch
from ...readers.models.flatbuffer import FormatError
from ...readers.models.tflite import MAGIC, TfliteModel, read_graph
from ...records.models import Arena, Kernels, Model, Weights
from ...records.notice import Notice
from ...records.report import Image, Item
from . import symbols
from .describe import describe
from .doubts import on_target, with_sharing
from .linked_kernels import attach_kernels
from .pools import likely_pools, program_roles
from .program import describe_program
from .program_pools import UNREAD
from .reserved import arena_notices, assign_arenas, assign_program_pools
from .runtimes import EXECUTORCH, MICROTVM, TFLM, kernels_of, runtime_owners, split
from .target import processor_of
from .unseen import without_unproven_savings

_IDENTIFIER = re.compile(b"|".join((MAGIC, executorch.MAGIC, executorch.BUNDLE_MAGIC)))
_ZIP = b"PK\3\4"
_MAX_FALSE_STARTS = 1000
_MAX_PADDING = 128


def add_models(
    image: Image, elf: Elf | None, settings: Settings, link: Link | None
) -> tuple[Image, list[Notice]]:
    owners = runtime_owners(image.items)
    runtimes = set(owners)
    flavour = kernels_of(runtimes, elf)
    found = list(_flatbuffers(elf, image.items, flavour)) if elf else []
    graphs = [(model, graph) for model, graph in found if graph]
    models, notices = _with_vela(graphs, settings, elf is not None)
    models += [model for model, graph in found if not graph]
    if elf is None and runtimes & {TFLM, EXECUTORCH}:
        own = (item for item, owner in zip(image.items, owners, strict=True) if not owner)
        models = [_unread(item, TFLM in runtimes) for item in symbols.likely_models(own)]
    model_bytes: dict[Item, int] = {}
    models = [_place(model, image.items, model_bytes) for model in _named_apart(models)]

    target = processor_of(image, elf, link.files if link else None)
    models = [on_target(model, image, target) for model in models]
    models, arenas = _with_arenas(models, image.items, settings, runtimes)

    is_tvm = MICROTVM in runtimes
    constants, workspace = (
        symbols.matching(image.items, patterns or (defaults if is_tvm else ()))
        for patterns, defaults in (
            (settings.model_constants, symbols.TVM_CONSTANTS),
            (settings.model_workspace, symbols.TVM_WORKSPACE),
        )
    )
    if constants or workspace:
        models.append(_microtvm(constants, workspace))
        model_bytes |= {item: item.size for item in _with_load_images(constants, image.items)}

    notices += _unmatched(image, settings)
    if not models and not arenas and runtimes <= {None}:
        # Settings reach every image of a build, and a bootloader has no model to apply them to.
        return image, _labelled(image, notices) if image.role == "app" else []
    notices += [notice for model in models for notice in arena_notices(model)]
    reserved = set(_with_load_images(arenas + workspace, image.items))
    inference = split(image, owners, model_bytes, reserved)
    models = [replace(model, image=image.name) for model in models]
    image = replace(image, models=tuple(models), inference=inference)
    image, about_kernels = attach_kernels(image, elf, link, flavour)
    return without_unproven_savings(image, elf), _labelled(image, notices + about_kernels)


def _unread(item: Item, is_tflite: bool) -> Model:
    model = Model(
        symbols.short_name(item),
        item.size,
        address=item.address,
        notes=("Found by its name: without an ELF, its content cannot be read.",),
    )
    return model if is_tflite else replace(model, format="executorch", arena=UNREAD)


def _with_arenas(
    models: list[Model],
    items: Sequence[Item],
    settings: Settings,
    runtimes: set[str | None],
) -> tuple[list[Model], list[Item]]:
    """The models with their arenas, and every symbol that is an arena or a pool."""
    programs = [model for model in models if model.format == "executorch"]
    graphs = [model for model in models if model.format != "executorch"]
    named = [item for pattern in settings.arena for item in symbols.matching(items, [pattern])]
    arenas = pools = list(dict.fromkeys(named))
    if not settings.arena:
        pools = likely_pools(items) if programs or EXECUTORCH in runtimes else []
        arenas = symbols.likely_arenas(items) if graphs or TFLM in runtimes else []
        arenas = [item for item in arenas if item not in pools]
    programs = [assign_program_pools(program, program_roles(pools)) for program in programs]
    return with_sharing(assign_arenas(graphs, arenas) + programs), list(
        dict.fromkeys(arenas + pools)
    )


def _labelled(image: Image, notices: list[Notice]) -> list[Notice]:
    return [replace(notice, image=image.name) for notice in notices]


def _flatbuffers(
    elf: Elf, items: Sequence[Item], kernels: Kernels
) -> Iterator[tuple[Model, TfliteModel | None]]:
    """Whatever reads as a whole model. The runtimes' own code holds the identifiers too."""
    false_starts = 0
    for section in elf.sections:
        data = elf.content(section) if section.allocated else b""
        position = 4
        while (match := _IDENTIFIER.search(data, position)) and false_starts < _MAX_FALSE_STARTS:
            start, position = match.start() - 4, match.end()
            address, rest = section.address + start, memoryview(data)[start:]
            try:
                read = read_graph(rest) if match[0] == MAGIC else executorch.read_program(rest)
                after = data[start + read.size : start + read.size + 64]
                name, size = _array(items, address, read.size, after)
                if isinstance(read, TfliteModel):
                    yield replace(describe(name, read, size, kernels), address=address), read
                else:
                    yield replace(describe_program(name, read, size), address=address), None
                position = start + read.size + 4
            except FormatError:
                false_starts += 1


def _array(items: Sequence[Item], address: int, size: int, after: bytes) -> tuple[str, int]:
    """The name and size of the array that holds a flatbuffer. The array is the model if what
    follows the flatbuffer in it is padding, or the archive of labels that a model may carry."""
    for item in items:
        if item.symbol and item.run_address is None and 0 <= address - item.address < item.size:
            name, extra = symbols.short_name(item), item.size - size
            if item.address != address:
                return f"{name}+{address - item.address:#x}", size
            is_whole = 0 <= extra < _MAX_PADDING or (extra > 0 and _ZIP in after)
            return name, item.size if is_whole else size
    return f"model@{address:#x}", size


def _named_apart(models: list[Model]) -> list[Model]:
    """Statics of different files may have one name."""
    names = [model.name for model in models]
    return [
        replace(model, name=f"{model.name}#{earlier + 1}")
        if (earlier := names[:index].count(model.name))
        else model
        for index, model in enumerate(models)
    ]


def _place(model: Model, items: Sequence[Item], model_bytes: dict[Item, int]) -> Model:
    """The model with its regions. Adds its part of each item to `model_bytes`."""
    start = model.address or 0
    end = start + (model.file_bytes or 0)
    region = load_region = None
    is_variable = False
    for item in items:
        address = item.address if item.run_address is None else item.run_address
        overlap = min(end, address + item.size) - max(start, address)
        if overlap > 0:
            model_bytes[item] = model_bytes.get(item, 0) + overlap
            if item.run_address is None:
                region = region or item.region
                is_variable |= item.kind == "data"
            else:
                load_region = item.region
    notes = model.notes
    if load_region and is_variable:
        notes += (f"It is copied from {load_region} to {region}; declared const, it would not be.",)
    elif load_region:
        notes += (f"It is stored in {load_region}, and mapped or copied to {region}.",)
    return replace(model, region=region, load_region=load_region, notes=notes)


def _with_load_images(chosen: list[Item], items: Sequence[Item]) -> list[Item]:
    places = {(item.address, item.symbol) for item in chosen}
    return chosen + [item for item in items if (item.run_address, item.symbol) in places]


def _with_vela(
    found: list[tuple[Model, TfliteModel]], settings: Settings, has_elf: bool
) -> tuple[list[Model], list[Notice]]:
    plain = [model for model, _ in found]
    if not settings.vela or not has_elf:
        return plain, []
    from ...readers.models.vela import read_runs
    from .vela_join import join_runs

    try:
        return join_runs(found, read_runs(settings.vela))
    except InputError as error:  # the rest of the report is still worth having
        return plain, [Notice("vela-unreadable", f"Vela's figures are left out: {error}")]


def _microtvm(constants: list[Item], workspace: list[Item]) -> Model:
    """TVM plans memory as it compiles, so the linked workspace is also what is needed."""
    size = sum(item.size for item in constants) if constants else None
    arena = Arena()
    if workspace:
        total = sum(item.size for item in workspace)
        arena = Arena(
            estimate=total,
            reserved=total,
            allowance=0,
            symbol=", ".join(map(symbols.short_name, workspace)),
            region=workspace[0].region,
            assumptions=("the model needs the whole workspace that is linked",),
        )
    return Model(
        "microtvm",
        size,
        weights=Weights(constant_bytes=size),
        arena=arena,
        format="microtvm",
        region=constants[0].region if constants else None,
        address=constants[0].address if constants else None,
    )


def _unmatched(image: Image, settings: Settings) -> list[Notice]:
    return [
        Notice("no-such-symbol", f"no symbol matches the {what} pattern {pattern!r}")
        for what, patterns in (
            ("arena", settings.arena),
            ("model constants", settings.model_constants),
            ("model workspace", settings.model_workspace),
        )
        for pattern in patterns
        if image.items and not symbols.matching(image.items, [pattern])
    ]
