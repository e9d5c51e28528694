"""Whether a firmware may run a model besides those that were found in it.

A model that arrives at run time, from a partition, a file or a network, may need any kernel and the
whole arena. Neither is spare unless that is ruled out.
"""

from __future__ import annotations

import re
from dataclasses import replace

from ...readers.elf import Elf
from ...records.models import Arena, Kernel
from ...records.report import Image
from .doubts import without_spare
from .linked_kernels import is_optimised_at_link
from .slots import slot_of

_CONSTRUCTOR = re.compile(r"tflite::(\w*MicroInterpreter)::\1\(")
_PROGRAM_LOADER = re.compile(r"::Program::load\(|::Module::load")
_READS_STORAGE = re.compile(r"(z_impl_)?(fs|flash|flash_area|nvs|zms|disk_access)_read|f_?read")
_MODEL_BUFFER = re.compile(r"model|(?<![a-z])pte(?![a-z])", re.I)
_SMALLEST_MODEL = 256


def without_unproven_savings(image: Image, elf: Elf | None) -> Image:
    """The image with no kernel unused and no arena oversized that another model may need."""
    assert image.inference
    models, inference = image.models, image.inference
    for format_name in ("tflite", "executorch"):
        idle = [
            kernel
            for kernel in inference.kernels or ()
            if kernel.used is False and _format_of(kernel) == format_name
        ]
        roomy = [m for m in models if m.format == format_name and _has_spare(m.arena)]
        if not (idle or roomy) or not (cause := _unseen_models(image, elf, format_name)):
            continue
        models = tuple(
            replace(m, arena=without_spare(m.arena)) if m in roomy else m for m in models
        )
        kernels = [replace(k, used=None) if k in idle else k for k in inference.kernels or ()]
        inference = replace(
            inference,
            kernels=inference.kernels and tuple(kernels),
            unused_kernel_bytes=None if idle else inference.unused_kernel_bytes,
            unseen_models=(*inference.unseen_models, cause),
        )
    return replace(image, models=models, inference=inference)


def _format_of(kernel: Kernel) -> str:
    is_program = "::" in kernel.operator or kernel.operator.endswith("Backend")
    return "executorch" if is_program else "tflite"


def _has_spare(arena: Arena) -> bool:
    return any(part.reclaimable for part in arena.pools or (arena,))


def _unseen_models(image: Image, elf: Elf | None, format_name: str) -> str | None:
    """Why there may be other models of a format, as a clause. None if there are none."""
    models = [model for model in image.models if model.format == format_name]
    if elf is None or not models or any(model.layer_count is None for model in models):
        return "no model in it can be read"
    if is_optimised_at_link(image.items):
        return "link-time optimisation hides which models it loads"
    variables = [i for i in image.items if i.kind in ("bss", "data") and i.run_address is None]
    for model in models:
        if any(0 <= (model.address or 0) - item.address < item.size for item in variables):
            return f"{model.name} is not const, so it can be overwritten"
        if slot := slot_of(model, image):
            return f"{slot.name} has {slot.size:,} B, so it may be a slot for other models"

    loader = _PROGRAM_LOADER.search if format_name == "executorch" else _CONSTRUCTOR.match
    loaders = [item for item in image.items if item.kind == "code" and loader(item.name)]
    if loaders and format_name == "executorch":
        return "what ExecuTorch's data loader reads is not known"
    if loaders:
        from .interpreter_calls import foreign_model

        return foreign_model(image, elf, models, loaders)

    # No call can be followed, so any means of getting a model counts.
    for item in image.items:
        if item.kind == "code" and _READS_STORAGE.fullmatch(item.name.partition("(")[0]):
            return f"it can read one with {item.name}"
    arenas = {name for model in models for name in (model.arena.symbol or "").split(", ")}
    for item in variables:
        is_arena = item.name.rpartition("::")[2] in arenas
        if item.size >= _SMALLEST_MODEL and _MODEL_BUFFER.search(item.name) and not is_arena:
            return f"{item.name} may hold one"
    return None
