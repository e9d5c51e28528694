"""The records that ML models add to a report."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .notice import Notice

Target = Literal["npu", "cpu"]
Kernels = Literal["reference", "cmsis-nn", "cmsis-nn-mve"]
Verdict = Literal["too-small", "fits", "oversized"]


def _most(estimate: int | None, allowance: int | None) -> int | None:
    return None if estimate is None or allowance is None else estimate + allowance


@dataclass(frozen=True)
class Weights:
    """A model's constants. Data that layers or subgraphs share counts once."""

    constant_bytes: int | None = None
    """All constant tensor data: filters, biases, shapes and command streams. Null if some of it is
    in another file."""
    original_bytes: int | None = None
    """The filters before encoding; Vela's figure where there is one."""
    encoded_bytes: int | None = None
    """Vela's figure for the encoded weights; without it, all of the NPU's read-only data."""
    ratio: float | None = None
    """Encoded over original, so below 1 if encoding saves space."""


@dataclass(frozen=True)
class Pool:
    """One part of an arena that has several, each with a symbol of its own."""

    role: Literal["persistent", "non-persistent", "method", "planned", "temporary"]
    """The first two are TFLite Micro's, and the rest ExecuTorch's."""
    minimum: int
    """With less, the model surely cannot run."""
    estimate: int | None = None
    """An estimate of all that it must hold."""
    reserved: int | None = None
    verdict: Verdict | None = None
    """Null if `reserved` is unknown, or is at least `minimum` but not known to be enough."""
    reclaimable: int | None = None
    symbol: str | None = None
    region: str | None = None
    option: str | None = None
    """The Kconfig option that sizes it."""
    allowance: int | None = None
    """As for the whole arena."""

    @property
    def most(self) -> int | None:
        return _most(self.estimate, self.allowance)


@dataclass(frozen=True)
class Arena:
    """The RAM that a model needs to run, and what the firmware sets aside for it."""

    activations: int | None = None
    """The tensors between layers, as TFLite Micro's planner lays them out. For ExecuTorch, the
    sum of the planned buffers."""
    estimate: int | None = None
    """An estimate of the whole arena on a 32-bit target."""
    reserved: int | None = None
    """The size of the arena in the firmware."""
    scratch: int | None = None
    """What the kernels' scratch buffers add to the activations. For ExecuTorch, the largest
    scratch memory of an Ethos-U delegate."""
    persistent: int | None = None
    """Records for tensors and kernels, and variables. For ExecuTorch, an estimate of what loading
    every method adds."""
    verdict: Verdict | None = None
    """`too-small` below `estimate`. Null if `reserved` is unknown, or not known to be enough."""
    reclaimable: int | None = None
    """What an oversized arena could give back, keeping a margin."""
    symbol: str | None = None
    region: str | None = None
    kernels: Kernels | None = None
    """The kernels that the estimate is for."""
    assumptions: tuple[str, ...] = ()
    """What the estimate takes for granted."""
    non_persistent: int | None = None
    """The most that TFLite Micro needs at any time besides `persistent`."""
    pools: tuple[Pool, ...] = ()
    """The parts, if there are several. `reserved` is then their sum."""
    allowance: int | None = None
    """How much more than `estimate` the model may need on its target. Null if nothing bounds
    that, so that `estimate` is only a lower figure."""
    doubts: tuple[str, ...] = ()
    """Why `estimate` may not be enough, and what would settle it."""
    records: int | None = None
    """The most that TFLite Micro's own structures take at any time. Their sizes depend on the
    target."""
    is_guessed: bool = False
    """Several symbols could be the arena, and `symbol` was chosen by its size."""

    @property
    def most(self) -> int | None:
        """A safe upper figure for what is needed, if there is one."""
        return _most(self.estimate, self.allowance)

    @property
    def whole_reserved(self) -> int | None:
        """`reserved`, if it is known to be this model's arena and all of it."""
        lacks_pool = any(
            pool.reserved is None and (pool.minimum or pool.estimate is None) for pool in self.pools
        )
        return None if self.is_guessed or lacks_pool else self.reserved

    @property
    def setup(self) -> int | None:
        """The rest of `estimate`: what is only needed for a while, and the margin."""
        if self.estimate is None or self.persistent is None:
            return None
        return self.estimate - (self.activations or 0) - (self.scratch or 0) - self.persistent


@dataclass(frozen=True)
class Method:
    """One entry point of an ExecuTorch program."""

    name: str
    planned: tuple[int, ...]
    """The size of each planned buffer, by memory id from 1."""
    load_bytes: int | None = None
    """An estimate of what loading it takes besides, on a 32-bit target."""
    constant_bytes: int | None = None
    """Its constant tensors, with those that other methods have too."""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Delegate:
    """A part of an ExecuTorch program that was compiled for a backend."""

    method: str
    backend: str
    size: int
    """Its data in the program. The fields below are known for the Ethos-U alone."""
    command_bytes: int | None = None
    weight_bytes: int | None = None
    scratch_bytes: int | None = None
    accelerator: str | None = None
    memory_mode: str | None = None


@dataclass(frozen=True)
class Npu:
    """Vela's figures for one inference."""

    sram_bytes: int | None = None
    dram_bytes: int | None = None
    flash_bytes: int | None = None
    """On-chip and off-chip together."""
    cycles: int | None = None
    on_chip_flash_bytes: int | None = None
    off_chip_flash_bytes: int | None = None
    npu_cycles: int | None = None
    sram_cycles: int | None = None
    dram_cycles: int | None = None
    on_chip_flash_cycles: int | None = None
    off_chip_flash_cycles: int | None = None
    macs: int | None = None
    """Of the operators on the NPU."""
    inference_seconds: float | None = None
    """Vela's estimate, without the operators on the CPU."""
    clock_hz: int | None = None
    accelerator: str | None = None
    system_config: str | None = None
    memory_mode: str | None = None


@dataclass(frozen=True)
class Layer:
    """One operator, or one row of Vela's per-layer table. Shares are fractions of 1."""

    name: str
    """The name of its first output. For ExecuTorch, the method and the instruction's number."""
    operator: str
    subgraph: int = 0
    """The model's subgraph or, without a model file, the number of Vela's table. For ExecuTorch,
    the number of the method."""
    inputs: tuple[str, ...] = ()
    """The inputs that are not constant, such as `int8[1x49x10x1]`."""
    outputs: tuple[str, ...] = ()
    weight_bytes: int | None = None
    """Its constant inputs. Shared data counts at the first layer that uses it."""
    macs: int | None = None
    live_bytes: int | None = None
    """The activations that exist while it runs; in Vela's rows, Vela's SRAM use."""
    peak_share: float | None = None
    """`live_bytes` over the model's peak."""
    is_peak: bool = False
    """No layer has more live bytes, and none before it has as many."""
    target: Target | None = None
    """Where it runs, in a model for an NPU: `cpu` is a fallback."""
    npu_operator: str | None = None
    """What Vela turned it into."""
    sram_bytes: int | None = None
    """Vela's SRAM (staging) use."""
    cycles: int | None = None
    cycle_share: float | None = None
    npu_cycles: int | None = None
    sram_cycles: int | None = None
    dram_cycles: int | None = None
    on_chip_flash_cycles: int | None = None
    off_chip_flash_cycles: int | None = None
    mac_share: float | None = None
    utilisation: float | None = None
    """How much of the NPU's MAC capacity it uses."""


@dataclass(frozen=True)
class RegionFit:
    """One region after a change of model."""

    name: str
    size: int | None
    """What the image may take of it."""
    used: int | None
    """Now."""
    delta: int
    free: int | None
    """Afterwards; negative if it overflows."""
    fits: bool | None
    code: int | None = 0
    """The part of `delta` that is the runtime and kernels that the build lacks. Null if some of
    that is unknown, so that `delta` may be too low."""
    least: int | None = None
    """The least that `delta` is taken to be. The region does not fit if even this is too much."""
    most: int | None = None
    """The most that it is taken to be; null if there is no bound. It fits if this does."""
    limited_by: str | None = None
    """The partition at which `size` ends, if that is before the region does."""


@dataclass(frozen=True)
class Fit:
    """Whether a model would fit into a build in place of the present one. An estimate."""

    image: str
    replaces: str | None
    """Null if the image has no model, so that this one is added."""
    fits: bool | None
    regions: tuple[RegionFit, ...] = ()
    arena_growth: int | None = None
    """How much larger the arena has to be; part of its region's `delta`."""
    new_operators: tuple[str, ...] = ()
    """Operators whose kernels the build lacks or, where its symbols do not tell, that the present
    model lacks."""
    adds_runtime: bool = False
    """The build lacks the runtime itself."""
    reasons: tuple[str, ...] = ()
    """Why it does not fit or is not known to, besides a full region, and what would settle it."""


@dataclass(frozen=True)
class Figure:
    """One figure of two models."""

    name: str
    old: int | None
    new: int | None
    delta: int | None


@dataclass(frozen=True)
class LayerChange:
    """A layer that differs between two models."""

    old: int | None
    """Its number in the old model's `layers`; null if it is new."""
    new: int | None
    """Likewise; null if it is gone."""
    operator: str
    old_outputs: tuple[str, ...]
    new_outputs: tuple[str, ...]
    weight_bytes: int | None
    """This and the fields below are new minus old."""
    live_bytes: int | None
    macs: int | None
    cycles: int | None


@dataclass(frozen=True)
class ModelChanges:
    """How a model differs from an older one."""

    against: str
    figures: tuple[Figure, ...] = ()
    """Named after their fields, such as `arena.estimate`."""
    operators: tuple[Figure, ...] = ()
    """How many layers each operator has, where that differs."""
    layers: tuple[LayerChange, ...] = ()


@dataclass(frozen=True)
class Model:
    """An ML model."""

    name: str
    """The symbol in the firmware, or the file's name without its suffix."""
    file_bytes: int | None = None
    """The flatbuffer; for microTVM, the constants."""
    macs: int | None = None
    """Multiply-accumulates of one pass through every layer."""
    weights: Weights = Weights()
    arena: Arena = Arena()
    npu: Npu | None = None
    layers: tuple[Layer, ...] = ()
    format: Literal["tflite", "microtvm", "vela", "executorch"] = "tflite"
    """`vela` is Vela's figures without a model file."""
    compiled: bool = False
    """It has operators for an Ethos-U NPU."""
    subgraphs: int | None = None
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    image: str | None = None
    region: str | None = None
    address: int | None = None
    load_region: str | None = None
    """Set if the model is copied to `region` at start-up, and so takes space in both."""
    notes: tuple[str, ...] = ()
    """Where figures come from, and why they differ."""
    fit: Fit | None = None
    operators: tuple[str, ...] = ()
    """The kernels and ExecuTorch backends that it needs, each once."""
    missing_operators: tuple[str, ...] | None = None
    """Those that its firmware lacks, so that it would fail at start. Null if that is not known."""
    layer_count: int | None = None
    """The operators in the file. Vela's rows, and so `layers`, can be many more."""
    accelerator: str | None = None
    """The NPU that it was compiled for, such as `ethos-u55-128`."""
    obstacles: tuple[str, ...] = ()
    """What in the file keeps `--fit` from saying that it fits."""
    methods: tuple[Method, ...] = ()
    delegates: tuple[Delegate, ...] = ()
    changes: ModelChanges | None = None
    """Set by `diff` on the new model."""
    lacks_const: bool = False
    """It was read from a C array that is not `const`, which a firmware would copy to RAM."""
    has_external_data: bool = False
    """Some of its constants are in another file, so `file_bytes` is not all that it takes."""

    @property
    def whole_bytes(self) -> int | None:
        """`file_bytes`, if that is all of the model."""
        return None if self.has_external_data else self.file_bytes


@dataclass(frozen=True)
class RegionSplit:
    """One region's bytes: `model + arena + runtime + rest` is its `used`."""

    name: str
    model: int
    arena: int
    runtime: int
    rest: int
    free: int | None


@dataclass(frozen=True)
class Runtime:
    """A library that runs models."""

    name: str
    """`TFLite Micro`, `CMSIS-NN`, `Ethos-U driver`, `microTVM` or `ExecuTorch`."""
    regions: dict[str, int]
    """Its bytes by region."""


@dataclass(frozen=True)
class Kernel:
    """The code for one operator that a firmware links."""

    operator: str
    used: bool | None
    """Whether a model in the firmware has the operator. Null if none does, but the firmware may
    run a model that could not be read, or that it loads at run time."""
    regions: dict[str, int] | None = None
    """An estimate of what would leave the firmware with this kernel alone."""
    only_for: tuple[str, ...] = ()
    """The types that it is limited to, if it is."""


@dataclass(frozen=True)
class Inference:
    """The firmware split into model, arena, inference runtime and the rest."""

    regions: tuple[RegionSplit, ...] = ()
    runtimes: tuple[Runtime, ...] = ()
    kernels: tuple[Kernel, ...] | None = None
    """Null if the symbols do not tell, as under link-time optimisation."""
    unused_kernel_bytes: dict[str, int] | None = None
    """An estimate of what removing all the unused kernels would save, by region."""
    unseen_models: tuple[str, ...] = ()
    """Why the firmware may run models besides those found, where that keeps a kernel from being
    called unused or an arena oversized."""


@dataclass(frozen=True, kw_only=True)
class Models:
    """What `memreport model` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    models: tuple[Model, ...]
