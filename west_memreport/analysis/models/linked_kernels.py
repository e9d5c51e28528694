"""The kernels that a firmware links, held against the operators of its models."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ...ledger.link import Link
from ...readers.elf import Elf
from ...readers.models.tflite import ETHOS_U
from ...readers.models.tflite_names import OPERATORS
from ...records.models import Inference, Kernel, Kernels, Model
from ...records.notice import Notice
from ...records.report import Image, Item
from .code_size import INTERPRETER, added_by, measured
from .resolver import METHODS, registered
from .runtimes import ETHOS_U_DRIVER, EXECUTORCH, TFLM
from .target import is_cortex_m, main_region

# ExecuTorch looks its kernels and backends up by name, so the firmware holds each name as text.
_PROGRAM_KERNEL = re.compile(
    rb"(?<![\w:])(?:[a-z_]{2,40}::\w{1,80}\.\w{1,40}|(?:EthosU|Xnnpack)Backend)(?=\0)"
)
ALWAYS_LINKED = re.compile(r"executorch_prim::|aten::(sym_|_local_scalar_dense)")
"""The operators that are part of ExecuTorch's runtime."""


def attach_kernels(
    image: Image, elf: Elf | None, link: Link | None, flavour: Kernels
) -> tuple[Image, list[Notice]]:
    """The image with its `kernels`, and each model with its `missing_operators`."""
    assert image.inference
    runtimes = {runtime.name for runtime in image.inference.runtimes}
    texts = _outside_models(elf, image.models) if elf else None
    functions = _register_functions(image.items) if TFLM in runtimes else {}
    if ETHOS_U_DRIVER not in runtimes:
        functions.pop(ETHOS_U, None)  # It is a stub that registers nothing.
    has_programs = EXECUTORCH in runtimes and texts is not None
    if not functions and not has_programs:
        return image, []

    def is_missing(model: Model, operator: str) -> bool:
        if model.format == "tflite" and (operator in METHODS or operator in OPERATORS):
            return operator not in functions
        # Any other kernel is registered under its name, which the firmware then holds.
        is_named = texts is None or operator.encode() + b"\0" in texts
        return not is_named and not operator.startswith("BUILTIN_")

    models = [
        replace(model, missing_operators=tuple(o for o in model.operators if is_missing(model, o)))
        if model.operators and (has_programs if model.format == "executorch" else functions)
        else model
        for model in image.models
    ]
    needed = {operator for model in models for operator in model.operators}
    readable = {model.format for model in models if model.layer_count is not None}
    kernels = [
        Kernel(operator, operator in needed if "tflite" in readable else None, None, _types(items))
        for operator, items in sorted(functions.items())
    ]
    inference = _with_costs(image, elf, link, flavour, kernels, functions)
    if has_programs and texts:
        names = {name.decode() for name in _PROGRAM_KERNEL.findall(texts)}
        names |= {name for name in needed if name.encode() + b"\0" in texts}
        names = {name for name in names if name in needed or not ALWAYS_LINKED.match(name)}
        more = (Kernel(n, n in needed if "executorch" in readable else None) for n in sorted(names))
        inference = replace(inference, kernels=(*(inference.kernels or ()), *more))
    notices = [
        Notice(
            "missing-kernel",
            f"{model.name} would fail at start: no kernel is linked for "
            f"{', '.join(model.missing_operators)}",
        )
        for model in models
        if model.missing_operators
    ]
    return replace(image, models=tuple(models), inference=inference), notices


def is_optimised_at_link(items: Sequence[Item]) -> bool:
    return any(".ltrans" in (i.object or "") or ".lto_priv." in (i.symbol or "") for i in items)


def _register_functions(items: Sequence[Item]) -> dict[str, list[Item]]:
    """By operator. None under link-time optimisation, which folds them into their callers."""
    if is_optimised_at_link(items):
        return {}
    functions = defaultdict(list)
    for item in items:
        if (
            item.run_address is None
            and "Register_" in item.name
            and (found := registered(item.name))
        ):
            functions[found[0]].append(item)
    return dict(functions)


def _types(functions: Iterable[Item]) -> tuple[str, ...]:
    types = {found[1] for item in functions if (found := registered(item.name))}
    return () if None in types else tuple(sorted(filter(None, types)))


def _outside_models(elf: Elf, models: Sequence[Model]) -> bytes:
    """All that the firmware stores, with its models blanked."""
    parts = []
    for section in elf.sections:
        if section.allocated and section.has_content:
            data = bytearray(elf.content(section))
            for model in models:
                start = -1 if model.address is None else model.address - section.address
                if 0 <= start < len(data):
                    data[start : start + (model.file_bytes or 0)] = bytes(model.file_bytes or 0)
            parts.append(data)
    return b"\0".join(parts)


def _with_costs(
    image: Image,
    elf: Elf | None,
    link: Link | None,
    flavour: Kernels,
    kernels: list[Kernel],
    functions: dict[str, list[Item]],
) -> Inference:
    """What leaves with each kernel alone, and with all the unused ones."""
    assert image.inference
    unused = [kernel.operator for kernel in kernels if kernel.used is False]
    removals = [*([kernel.operator] for kernel in kernels), unused]
    *each, together = (kernels and _by_references(image, link, removals, functions)) or _by_table(
        image, elf, flavour, removals, functions
    )
    return replace(
        image.inference,
        kernels=tuple(replace(k, regions=cost) for k, cost in zip(kernels, each, strict=True)),
        unused_kernel_bytes=together if unused else None,
    )


def _by_references(
    image: Image, link: Link | None, removals: list[list[str]], functions: dict[str, list[Item]]
) -> Sequence[dict[str, int] | None]:
    """Nothing if the build's object files are not at hand."""
    if not link or not link.map:
        return []
    from ...ledger.references.image_graph import ImageGraph
    from ...ledger.references.retention import size_of

    linked = ImageGraph(image, link)
    node_of = dict(zip(image.items, linked.node_of, strict=True))
    roots = {operator: [node_of[item] for item in items] for operator, items in functions.items()}
    if not linked.measures or not all(n and n.section for nodes in roots.values() for n in nodes):
        return []
    # The resolver names a function that reads each operator's options. Some operators share one.
    parsers = {
        item.name.partition("(")[0].removeprefix("tflite::Parse").lower(): node
        for item, node in node_of.items()
        if node and item.name.startswith("tflite::Parse")
    }
    savings = []
    for operators in removals:
        removed = {node for operator in operators for node in roots[operator]}
        removed.update(parsers.get(operator.replace("_", "").lower()) for operator in operators)
        savings.append(size_of(linked.collector.leaving_with(set(filter(None, removed)))))
    return savings


def _by_table(
    image: Image,
    elf: Elf | None,
    flavour: Kernels,
    removals: list[list[str]],
    linked: Collection[str],
) -> Sequence[dict[str, int] | None]:
    if not linked or not is_cortex_m(image, elf):
        return [None] * len(removals)
    region, known = main_region(image, "code"), measured(flavour)
    return [
        {region: added_by(flavour, gone, {INTERPRETER, *linked} - set(gone), ()).flash}
        if known.issuperset(gone)
        else None
        for gone in removals
    ]
