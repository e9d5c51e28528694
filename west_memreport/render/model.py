"""ML models as text, Markdown and CSV."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields

from ..records.models import Fit, Inference, Layer, Model, Models, Npu, Pool
from ..records.report import Image, Report
from ..records.serial import to_json
from .arena_verdict import LARGE_ENOUGH, ArenaVerdict, arena_verdict, pool_verdict
from .document import (
    Block,
    Cell,
    Heading,
    Table,
    byte_count,
    percent,
    signed_bytes,
    to_csv,
    to_markdown,
    to_text,
)

_NAME_WIDTH = 48
_ARENA_PARTS = (
    ("Activations", "as TFLite Micro plans them"),
    ("Scratch", "kernels' buffers"),
    ("Persistent", "records of tensors and kernels; variables"),
    ("Set-up and margin", "temporaries of AllocateTensors()"),
)
_PROGRAM_PARTS = (
    ("Planned", "the buffers that the program states"),
    ("Scratch", "for the NPU"),
    ("At load", "an estimate of the records of values and instructions"),
    ("Inputs and margin", "a copy of the inputs; temporaries of load_method()"),
)


def summary_blocks(image: Image) -> list[Block]:
    """A few lines for a build's report; none without a model."""
    if not image.models and not image.inference:
        return []
    blocks: list[Block] = [Heading("Machine learning")]
    for model in image.models:
        place = f" in {model.region}" if model.region else ""
        blocks.append(f"Model {model.name}: {byte_count(model.file_bytes)}{place}")
        pools = [f"  {_pool_line(pool)}" for pool in model.arena.pools]
        blocks += pools or [f"  {_arena_line(model)}"]
        if model.npu and model.npu.cycles:
            sram = byte_count(model.npu.sram_bytes)
            blocks.append(f"  NPU, by Vela: {model.npu.cycles:,} cycles, {sram} of SRAM")
    return blocks + _inference_blocks(image.inference) + _unused_kernels(image.inference)


def share_blocks(image: Image, name_image: bool) -> list[Block]:
    """An image's split, to follow its models."""
    if not image.inference:
        return []
    title = f"Share of {image.name if name_image else 'the firmware'}"
    return [Heading(title), *_inference_blocks(image.inference), *_kernels(image.inference)]


def _by_region(regions: dict[str, int]) -> str:
    return ", ".join(f"{byte_count(size)} in {name}" for name, size in regions.items())


def _unused_kernels(inference: Inference | None) -> list[Block]:
    if not inference:
        return []
    unseen: list[Block] = [
        f"The firmware may load other models, so no kernel or arena is called spare: {cause}."
        for cause in inference.unseen_models
    ]
    if not (unused := sum(kernel.used is False for kernel in inference.kernels or ())):
        return unseen
    line = f"{unused} kernels are" if unused > 1 else "1 kernel is"
    saving = inference.unused_kernel_bytes
    gain = f": about {_by_region(saving)} could go" if saving else ""
    return [f"{line} used by no model{gain}", *unseen]


def _kernels(inference: Inference) -> list[Block]:
    if not inference.kernels:
        return _unused_kernels(inference)
    regions = list(dict.fromkeys(name for k in inference.kernels for name in k.regions or ()))
    words = {True: "yes", False: "NO", None: "unknown"}
    rows = [
        (
            kernel.operator + (f" ({', '.join(kernel.only_for)} only)" if kernel.only_for else ""),
            words[kernel.used],
            *(None if kernel.regions is None else kernel.regions.get(n, 0) for n in regions),
        )
        for kernel in sorted(inference.kernels, key=lambda k: -sum((k.regions or {}).values()))
    ]
    title = "Kernels, with an estimate of the bytes that each alone keeps" if regions else "Kernels"
    table = Table(("Operator", "Used", *regions), rows, "ll" + "r" * len(regions))
    return [Heading(title), table, *_unused_kernels(inference)]


def _inference_blocks(inference: Inference | None) -> list[Block]:
    if inference is None or not inference.regions:
        return []
    rows = [(r.name, r.model, r.arena, r.runtime, r.rest, r.free) for r in inference.regions]
    blocks: list[Block] = [
        Table(("Region (bytes)", "Model", "Arena", "Runtime", "Rest", "Free"), rows, "lrrrrr")
    ]
    for runtime in inference.runtimes:
        blocks.append(f"Runtime {runtime.name}: {_by_region(runtime.regions)}")
    return blocks


def _arena_line(model: Model) -> str:
    arena = model.arena
    reserved = f"{byte_count(arena.reserved)} reserved"
    if model.format == "microtvm":
        if arena.reserved is None:
            return "Workspace: not found; name it with --model-workspace"
        return f"Workspace {arena.symbol}: {reserved}"
    needed = "its need is unknown"
    if arena.estimate is not None:
        needed = f"an estimated {byte_count(arena.estimate)} needed"
        needed += ", or more" * (arena.allowance != 0 and bool(arena.doubts))
    if arena.reserved is None:
        return f"Arena: {needed}; none found by name, so give its symbol with --arena"
    verdict = _remark(arena_verdict(model))
    return f"Arena {arena.symbol}: {reserved}, {needed}{f'; {verdict}' if verdict else ''}"


def _pool_line(pool: Pool) -> str:
    title, need = (
        f"{pool.role.capitalize()} pool",
        f"an estimated {byte_count(pool.estimate)} needed",
    )
    if pool.estimate is None:
        need = (
            f"at least {byte_count(pool.minimum)} needed" if pool.minimum else "its need is unknown"
        )
    if pool.reserved is None:
        return f"{title}: {need}; none found by name, so give its symbol with --arena"
    verdict = _remark(pool_verdict(pool))
    reserved = f"{byte_count(pool.reserved)} reserved"
    return f"{title} {pool.symbol}: {reserved}, {need}{f'; {verdict}' if verdict else ''}"


def _pools(pools: Sequence[Pool]) -> Table:
    rows = [
        (p.role, p.minimum, p.estimate, p.reserved, p.symbol, p.option, _remark(pool_verdict(p)))
        for p in pools
    ]
    return _filled(
        ("Pool", "At least", "Estimate", "Reserved", "Symbol", "Sized by", ""), rows, "lrrrlll"
    )


def _filled(columns: Sequence[str], rows: Sequence[Sequence[Cell]], align: str) -> Table:
    """A table without the columns that no row has anything in."""
    kept = [i for i in range(len(columns)) if any(row[i] for row in rows)]
    cells = [[row[i] for i in kept] for row in rows]
    return Table([columns[i] for i in kept], cells, "".join(align[i] for i in kept))


def _program(model: Model) -> list[Block]:
    methods = [
        (
            method.name,
            ", ".join(f"{size:,} in memory {n}" for n, size in enumerate(method.planned, 1))
            or None,
            method.load_bytes,
            method.constant_bytes,
            f"{', '.join(method.inputs)} -> {', '.join(method.outputs)}" if method.outputs else "",
        )
        for method in model.methods
    ]
    columns = ("Method", "Planned bytes", "At load, estimated", "Constants", "Tensors")
    blocks: list[Block] = [Heading("Methods"), _filled(columns, methods, "llrrl")]
    if model.delegates:
        titles = ("Method", "Backend", "Bytes", "Commands", "Weights", "Scratch", "For", "Mode")
        rows = [tuple(vars(delegate).values()) for delegate in model.delegates]
        blocks += [Heading("Delegates"), _filled(titles, rows, "llrrrrll")]
    return blocks


def _remark(verdict: ArenaVerdict | None) -> str:
    """Text is silent about an arena that is as it should be."""
    if verdict is None or verdict is LARGE_ENOUGH:
        return ""
    return f"about {byte_count(verdict.size)} {verdict.words}" if verdict.size else verdict.words


def model_blocks(model: Model) -> list[Block]:
    """Everything about one model."""
    blocks: list[Block] = [Heading(f"Model {model.name}"), _facts(_overview(model))]
    if model.methods:
        blocks += _program(model)
    if model.format != "vela":
        on_cpu = model.npu and not model.compiled
        blocks += [Heading("Arena, on the CPU alone" if on_cpu else "Arena"), _facts(_arena(model))]
    if model.arena.pools:
        blocks.append(_pools(model.arena.pools))
    if model.arena.assumptions:
        blocks.append(f"The estimate assumes: {'; '.join(model.arena.assumptions)}.")
    blocks += [
        doubt for doubt in model.arena.doubts if not model.fit or doubt not in model.fit.reasons
    ]
    if model.npu:
        blocks += [Heading("NPU, by Vela's estimate"), *_npu(model.npu)]
    if model.layers:
        is_velas = any(layer.npu_operator for layer in model.layers)
        title = "Layers, as Vela breaks them up" if is_velas else "Layers"
        peak = next((layer.live_bytes for layer in model.layers if layer.is_peak), None)
        blocks += [Heading(title), _layers(model, peak)]
        if peak:
            names = dict.fromkeys(x.operator for x in model.layers if x.live_bytes == peak)
            blocks.append(f"* sets the peak: {', '.join(names)}, {byte_count(peak)} live")
    if model.missing_operators:
        missing = ", ".join(model.missing_operators)
        blocks.append(f"It would fail at start: no kernel is linked for {missing}.")
    if notes := model.notes + (() if model.fit else model.obstacles):
        blocks += [Heading("Notes"), *notes]
    return blocks + (_fit(model.fit) if model.fit else [])


def _facts(rows: Sequence[tuple[str, str | None, str]]) -> Table:
    """Name, value and remark; a row without a value is left out."""
    return Table(("", "", ""), [row for row in rows if row[1]], "lrl")


def _bytes(size: int | None) -> str | None:
    return None if size is None else byte_count(size)


def _overview(model: Model) -> list[tuple[str, str | None, str]]:
    weights = model.weights
    place = ""
    if model.region and model.address is not None:
        place = f"in {model.region} at {model.address:#x}"
    if model.has_external_data:
        place = "; ".join(filter(None, (place, "without the data that is in other files")))
    encoded = "as Vela counts them"
    if model.compiled and weights.original_bytes is None:
        encoded = "the NPU's read-only data, with biases and scales"
    ports = f"{', '.join(model.inputs)} -> {', '.join(model.outputs)}" if model.outputs else ""
    return [
        ("Size", _bytes(model.file_bytes), place),
        ("Constants", _bytes(weights.constant_bytes), "shared data counts once"),
        ("Original weights", _bytes(weights.original_bytes), "the filters before encoding"),
        ("Encoded weights", _bytes(weights.encoded_bytes), encoded),
        ("Ratio", f"{weights.ratio:.2f}" if weights.ratio else None, "encoded over original"),
        ("MACs", None if model.macs is None else f"{model.macs:,}", ""),
        ("Subgraphs", None if model.methods else str(model.subgraphs or ""), ports),
        ("Compiled for", model.accelerator, ""),
    ]


def _arena(model: Model) -> list[tuple[str, str | None, str]]:
    arena = model.arena
    place = f"{arena.symbol} in {arena.region}"
    verdict = "" if arena.pools else _remark(arena_verdict(model))
    parts = _PROGRAM_PARTS if model.format == "executorch" else _ARENA_PARTS
    sizes = (arena.activations, arena.scratch or None, arena.persistent, arena.setup)
    return [
        *((name, _bytes(size), remark) for (name, remark), size in zip(parts, sizes, strict=True)),
        ("Estimate", byte_count(arena.estimate), ""),
        ("Reserved", _bytes(arena.reserved), "; ".join(filter(None, (place, verdict)))),
    ]


def _npu(npu: Npu) -> list[Block]:
    areas = (
        ("SRAM", npu.sram_bytes, npu.sram_cycles),
        ("DRAM", npu.dram_bytes, npu.dram_cycles),
        ("On-chip flash", npu.on_chip_flash_bytes, npu.on_chip_flash_cycles),
        ("Off-chip flash", npu.off_chip_flash_bytes, npu.off_chip_flash_cycles),
    )
    system = ", ".join(filter(None, (npu.accelerator, npu.system_config, npu.memory_mode)))
    blocks: list[Block] = [system, Table(("Memory", "Bytes used", "Access cycles"), areas, "lrr")]
    if npu.cycles:
        line = f"{npu.cycles:,} cycles"
        if npu.npu_cycles is not None:
            line += f" ({npu.npu_cycles:,} computing)"
        if npu.inference_seconds and npu.clock_hz:
            line += f", {npu.inference_seconds * 1000:.3f} ms at {npu.clock_hz / 1e6:g} MHz"
        blocks.append(line)
    elif npu.cycles == 0:
        blocks.append("No operator runs on the NPU.")
    return blocks


def _short(name: str) -> str:
    """Converters join the names of every fused operation with semicolons."""
    first = name.partition(";")[0]
    return first if len(first) <= _NAME_WIDTH else "..." + first[3 - _NAME_WIDTH :]


def _shapes(tensors: Sequence[str]) -> str | None:
    more = f" +{len(tensors) - 2}" if len(tensors) > 2 else ""
    return " ".join(tensors[:2]) + more or None


def _share(fraction: float | None) -> str | None:
    return None if fraction is None else percent(fraction)


def _layers(model: Model, peak: int | None) -> Table:
    layers = model.layers
    several = any(layer.subgraph for layer in layers) and not model.methods

    def cells(number: int, layer: Layer) -> list[tuple[str, str, Cell]]:
        changed = layer.npu_operator not in (None, layer.operator)
        return [
            ("#", "r", f"{'* ' if peak and layer.live_bytes == peak else ''}{number}"),
            ("Subgraph", "r", layer.subgraph if several else None),
            ("Operator", "l", layer.operator),
            ("NPU operator", "l", layer.npu_operator if changed else None),
            ("On", "l", layer.target.upper() if layer.target else None),
            ("Input", "l", _shapes(layer.inputs)),
            ("Output", "l", _shapes(layer.outputs)),
            ("Weights", "r", layer.weight_bytes),
            ("MACs", "r", layer.macs),
            ("Live bytes", "r", layer.live_bytes),
            ("Of peak", "r", _share(layer.peak_share)),
            ("Cycles", "r", layer.cycles),
            ("NPU", "r", layer.npu_cycles),
            ("SRAM", "r", layer.sram_cycles),
            ("DRAM", "r", layer.dram_cycles),
            ("On-flash", "r", layer.on_chip_flash_cycles),
            ("Off-flash", "r", layer.off_chip_flash_cycles),
            ("Util.", "r", _share(layer.utilisation)),
            ("Name", "l", _short(layer.name)),
        ]

    rows = [cells(number, layer) for number, layer in enumerate(layers)]
    columns, align, _ = zip(*rows[0], strict=True)
    return _filled(columns, [[cell for _, _, cell in row] for row in rows], "".join(align))


def _fit(fit: Fit) -> list[Block]:
    words = {True: "yes", False: "NO", None: "unknown"}
    rows = [
        (r.name, r.size, r.used, signed_bytes(r.delta), r.free, words[r.fits]) for r in fit.regions
    ]
    where = f"in place of {fit.replaces}" if fit.replaces else "as an addition"
    blocks: list[Block] = [
        Heading(f"Fit in {fit.image}, {where}"),
        Table(("Region", "Size", "Used now", "Change", "Free after", "Fits"), rows, "lrrrr"),
    ]
    lacking = ["the runtime"] * fit.adds_runtime
    lacking += [f"kernels for {', '.join(fit.new_operators)}"] * bool(fit.new_operators)
    if lacking:
        code = _by_region({region.name: region.code for region in fit.regions if region.code})
        counted = f"The change includes an estimated {code} for that"
        if not code or any(region.code is None for region in fit.regions):
            counted = "Not all of that code can be counted, so the change may be larger"
        blocks.append(f"The build lacks {' and '.join(lacking)}. {counted}.")
    blocks += fit.reasons
    if fit.fits is None:
        return [*blocks, "The fit is unknown."]
    if reached := [r.limited_by for r in fit.regions if r.fits is False and r.limited_by]:
        return [*blocks, f"By estimate, it does not fit before the partition {reached[0]}."]
    verdict = "By estimate, it fits" if fit.fits else "By estimate, it does not fit"
    if fit.fits and fit.arena_growth and not fit.replaces:
        verdict += f", with an arena of {byte_count(fit.arena_growth)}"
    elif fit.fits and fit.arena_growth:
        change = "larger" if fit.arena_growth > 0 else "smaller"
        verdict += f" once the arena is {byte_count(abs(fit.arena_growth))} {change}"
    return [*blocks, f"{verdict}."]


def layer_table(models: Sequence[Model]) -> Table:
    """Every field of every layer, for CSV."""

    def cell(value: Cell | tuple[str, ...]) -> Cell:
        if isinstance(value, bool):
            return int(value)
        return " ".join(value) if isinstance(value, tuple) else value

    rows = [
        (model.name, number, *map(cell, vars(layer).values()))
        for model in models
        for number, layer in enumerate(model.layers)
    ]
    return Table(("model", "layer", *(field.name for field in fields(Layer))), rows)


def render_models(report: Report, format_name: str | None) -> str:
    models = tuple(model for image in report.images for model in image.models)
    if format_name == "json":
        return to_json(Models(warnings=report.warnings, models=models))
    if format_name == "html":
        from .html import render_html

        return render_html(report, start="models")
    if format_name == "csv":
        return to_csv(layer_table(models))
    blocks = []
    for image in report.images:
        for model in image.models:
            blocks += model_blocks(model)
        blocks += share_blocks(image, len(report.images) > 1)
    return (to_markdown if format_name == "markdown" else to_text)(blocks)
