"""The runtime and kernels that a model needs and a firmware lacks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...readers.models.tflite import ETHOS_U
from ...records.models import Kernel, Model
from ...records.report import Image
from .code_size import INTERPRETER, Size, added_by, measured
from .linked_kernels import ALWAYS_LINKED
from .runtimes import EXECUTORCH, TFLM
from .target import Platform

_CLOSE, _LOOSE = (0.85, 1.15), (0.5, 4.0)
"""The least and the most that code is taken to be, as shares of the table's figure."""
_UNLIKE_THE_TABLE = (
    *("LTO", "ARMV6_M_ARMV8_M_BASELINE", "CPP_EXCEPTIONS", "CPP_RTTI", "COVERAGE"),
    *("NEWLIB_LIBC", "MINIMAL_LIBC", "EXTERNAL_LIBC"),
)
_INTERPRETERS = {TFLM: "tflite::MicroInterpreter", EXECUTORCH: "::Method::"}
_NOTHING = Size(0, 0)


@dataclass(frozen=True)
class Lack:
    runtime: bool = False
    operators: tuple[str, ...] = ()
    size: Size = _NOTHING
    """By the table, of the part that it has."""
    least: float = 0
    most: float | None = 1
    """Shares of `size`. There is no most if the table does not cover it all."""
    reasons: tuple[str, ...] = ()
    """Why there is no most."""


def _has_runtime(image: Image, new: Model) -> bool:
    """A library that is enabled but never called can still leave a few of its bytes."""
    name = EXECUTORCH if new.format == "executorch" else TFLM
    runtimes = image.inference.runtimes if image.inference else ()
    size = sum(sum(runtime.regions.values()) for runtime in runtimes if runtime.name == name)
    return size > 0 and (
        any(model.format == new.format for model in image.models)
        or any(_INTERPRETERS[name] in item.name for item in image.items)
    )


def operators_of(model: Model) -> set[str]:
    """A report from before models listed their operators has only their layers."""
    if model.operators or model.npu:
        return set(model.operators)
    return {layer.operator for layer in model.layers}


def _serves(kernel: Kernel, model: Model) -> bool:
    """Whether a kernel is for every type that the model gives it."""
    layers = (layer for layer in model.layers if layer.operator == kernel.operator)
    types = {layer.inputs[0].partition("[")[0] for layer in layers if layer.inputs}
    return not kernel.only_for or (bool(types) and types.issubset(kernel.only_for))


def lack_of(new: Model, image: Image, target: Platform) -> Lack:
    has_runtime = _has_runtime(image, new)
    listed = image.inference.kernels if image.inference else None
    linked = {kernel.operator for kernel in listed or () if _serves(kernel, new)}
    if has_runtime:
        # A kernel that has no symbol is linked all the same if a model of the firmware uses it.
        for model in image.models:
            served = operators_of(model) - set(model.missing_operators or ())
            linked |= served - {kernel.operator for kernel in listed or ()}
    operators = tuple(sorted(o for o in operators_of(new) - linked if not ALWAYS_LINKED.match(o)))
    if has_runtime and not operators:
        return Lack()
    if new.format == "executorch":
        what = f"kernels for {', '.join(operators)}" if has_runtime else "ExecuTorch's runtime"
        reason = f"The build lacks {what}, whose size is not known; link that once to settle it."
        return Lack(not has_runtime, operators, most=None, reasons=(reason,))

    flavour = new.arena.kernels or "reference"
    symbols = {name for item in image.items for name in (item.symbol or "", *item.aliases)}
    present = {INTERPRETER, *linked} if has_runtime else set()
    size = added_by(flavour, (INTERPRETER, *operators), present, symbols)
    reasons = list(_gaps(set(operators) - measured(flavour)))
    like_the_table = (
        "CONFIG_SIZE_OPTIMIZATIONS" in target.config
        and not any(f"CONFIG_{name}" in target.config for name in _UNLIKE_THE_TABLE)
        and flavour != "cmsis-nn-mve"
    )
    least, most = _CLOSE if like_the_table and target.cortex_m else _LOOSE
    if not target.cortex_m:
        reasons.append(
            "The code that the build lacks is measured for Cortex-M only, and this build is not "
            "known to be for one; link it once to settle it."
        )
    # What cannot be seen may be there after all.
    is_hidden = symbols <= {""} or "CONFIG_LTO" in target.config or (has_runtime and listed is None)
    return Lack(
        not has_runtime,
        operators,
        size,
        0 if is_hidden else least,
        None if reasons else most,
        tuple(reasons),
    )


def _gaps(operators: set[str]) -> Iterator[str]:
    if ETHOS_U in operators:
        yield "The Ethos-U's kernel is not linked, and its size is not known; add AddEthosU()."
    if others := sorted(operators - {ETHOS_U}):
        yield (
            f"The TFLite Micro of Zephyr 4.3 builds no kernel for {', '.join(others)}, so the "
            "model cannot run until you link one, whose size is not known."
        )
