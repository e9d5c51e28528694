"""Which bytes of a firmware belong to a library that runs models."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ...readers.elf import Elf
from ...records.models import Inference, Kernels, RegionSplit, Runtime
from ...records.report import Image, Item
from .target import has_helium

TFLM, CMSIS_NN, ETHOS_U_DRIVER, MICROTVM = "TFLite Micro", "CMSIS-NN", "Ethos-U driver", "microTVM"
EXECUTORCH = "ExecuTorch"
CMSIS_NN_OPTION = "CONFIG_TENSORFLOW_LITE_MICRO_CMSIS_NN_KERNELS"

# By where an item comes from, else by its symbol: templates end up in the application's objects,
# and under LTO there may be no path. TFLite Micro is first: it has folders named after the rest.
_PATHS = {
    TFLM: r"tensorflow/(lite|compiler)/|tflite-micro/(signal|third_party)"
    r"|(tflite[-_]micro|tensorflow-microlite|tflm|tflu)\.a\(",
    CMSIS_NN: r"cmsis[-_/]nn(/source/|/include/|\.a\()",
    ETHOS_U_DRIVER: r"(hal|drivers/misc)[/_]+ethos_u|ethos-?u[-_]core[-_]driver|core_driver/src/",
    MICROTVM: r"standalone_crt/|runtime/crt/",
    EXECUTORCH: r"executorch/(runtime|kernels|backends|extension|schema)/"
    r"|lib(executorch\w*|\w*_ops_lib|(portable|quantized|cortex_m|optimized)_kernels)\.a\(",
}
_SYMBOLS = {
    TFLM: r"_Z(T[VIS]|Z|GVZ)?N?K?(6tflite|8gemmlowp)|tflite::"
    r"|(_Z\d+)?TfLite",
    CMSIS_NN: r"arm_(nn_|convolve_|depthwise_conv|fully_connected|softmax_|avgpool_|max_pool_"
    r"|elementwise_|svdf_|lstm_|transpose_conv|batch_matmul|relu|vector_sum_s8)",
    ETHOS_U_DRIVER: r"ethosu_",
    MICROTVM: r"tvmgen_|TVM[A-Z]",
    EXECUTORCH: r"_Z(T[VIS]|Z|GVZ)?N?K?(10executorch|21executorch_flatbuffer|5torch8executor)"
    r"|executorch::|torch::executor::|et_pal_",
}
_FLATBUFFERS = re.compile(r"_Z(T[VIS]|Z|GVZ)?N?K?11fl(at|ex)buffers")
"""Two runtimes use this library, and so may an application that has neither."""


def _pattern(alternatives: dict[str, str], flags: int = 0) -> re.Pattern[str]:
    groups = (f"(?P<r{index}>{text})" for index, text in enumerate(alternatives.values()))
    return re.compile("|".join(groups), flags)


def runtime_owners(items: Iterable[Item]) -> list[str | None]:
    """For each item, the runtime that it is part of."""
    paths, symbols = _pattern(_PATHS, re.I), _pattern(_SYMBOLS)
    names: dict[str | None, str] = {f"r{index}": name for index, name in enumerate(_PATHS)}
    by_origin: dict[tuple[str | None, str | None], re.Match[str] | None] = {}
    owners: list[str | None] = []
    shared = []
    for item in items:
        origin = (item.source, item.object)
        if origin not in by_origin:
            by_origin[origin] = paths.search(f"{item.source}\n{item.object}".replace("\\", "/"))
        match = by_origin[origin] or symbols.match(item.symbol or "")
        owners.append(names[match.lastgroup] if match else None)
        if not match and _FLATBUFFERS.match(item.symbol or ""):
            shared.append(len(owners) - 1)
    user = next((name for name in (TFLM, EXECUTORCH) if name in owners), None)
    for index in shared:
        owners[index] = user
    return owners


def kernels_of(runtimes: Collection[str | None], elf: Elf | None) -> Kernels:
    # Link-time optimisation can leave nothing of CMSIS-NN to know it by, but Zephyr's option stays.
    if CMSIS_NN not in runtimes and not (
        elf and any(s.name == CMSIS_NN_OPTION for s in elf.symbols)
    ):
        return "reference"
    return "cmsis-nn-mve" if elf and has_helium(elf) else "cmsis-nn"


def split(
    image: Image, owners: Sequence[str | None], model_bytes: dict[Item, int], arenas: set[Item]
) -> Inference:
    """Every byte of the ledger as model, arena, runtime or rest."""
    parts: dict[str, Counter[str]] = {region.name: Counter() for region in image.regions}
    runtimes: dict[str, Counter[str]] = {name: Counter() for name in _PATHS}
    for item, owner in zip(image.items, owners, strict=True):
        part = parts[item.region]
        model = model_bytes.get(item, 0)
        part["model"] += model
        kind = "arena" if item in arenas else "runtime" if owner else "rest"
        part[kind] += item.size - model
        if kind == "runtime" and owner and item.size > model:
            runtimes[owner][item.region] += item.size - model
    return Inference(
        tuple(
            RegionSplit(r.name, p["model"], p["arena"], p["runtime"], p["rest"], r.free)
            for r in image.regions
            if (p := parts[r.name])
        ),
        tuple(Runtime(name, dict(regions)) for name, regions in runtimes.items() if regions),
    )
