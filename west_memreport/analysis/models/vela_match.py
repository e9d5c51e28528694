"""Whether a run of Vela could be a model's, by its sizes and the names of its layers."""

from __future__ import annotations

from collections.abc import Sequence

from ...readers.models.tflite import ETHOS_U, READ_ONLY, SCRATCH, Operator, TfliteModel
from ...readers.models.vela import Run
from ...readers.models.vela_csv import VelaSummary
from ...records.models import Layer
from .describe import data_bytes, filters, macs
from .planner import ALIGNMENT

WEIGHTED = ("conv2d", "depthwiseconv2d", "fullyconnected")
_NEVER_WEIGHTED = ("ADD", "CONCATENATION", "MAX_POOL_2D", "MUL", "QUANTIZE", "RESHAPE", "SUB")


def plain(operator: str) -> str:
    """The same for `CONV_2D` and the newer core's `Conv2D`."""
    return operator.replace("_", "").lower()


def mismatch(graph: TfliteModel, run: Run) -> str | None:
    """Why the run cannot be this model's, as the rest of a sentence about the model."""
    npu_operators = [op for op in graph.operators() if op.code == ETHOS_U]
    if npu_operators and run.summary:
        theirs = (run.summary.npu.accelerator or "").lower().replace("_", "-")
        if graph.accelerator and theirs.startswith("ethos-u") and theirs != graph.accelerator:
            return f"is compiled for {graph.accelerator}, not {theirs}"
        # The newer core's summary may cover the first subgraph alone.
        first = [op for op in graph.subgraphs[0].operators if op.code == ETHOS_U]
        if first and not _compiled_mismatch(graph, first, run.summary):
            return None
        return _compiled_mismatch(graph, npu_operators, run.summary)
    names = {op.output.name for op in graph.operators()}
    # Vela renames the rows of operators that it breaks up, and a compiled model keeps few names.
    weighted = [row for row in run.rows if plain(row.operator) in WEIGHTED and not npu_operators]
    on_cpu = [row for row in run.rows if row.target == "cpu"]
    for rows, share in ((() if run.summary else run.rows, 0), (on_cpu, 0), (weighted, 0.4)):
        if rows and sum(row.name in names for row in rows) <= share * len(rows):
            return "has other layers"
    if not run.summary:
        return None
    return _source_mismatch(graph, run.summary, run.rows if run.rows_are_complete else ())


def _compiled_mismatch(
    graph: TfliteModel, operators: list[Operator], summary: VelaSummary
) -> str | None:
    scratch = max(op.input(SCRATCH).size for op in operators)
    stored = data_bytes(op.input(READ_ONLY) for op in operators)
    if (area := summary.weights_area_bytes) is not None:
        area -= scratch if summary.weights_share_area else 0
        # The older core counts the command streams too, and may count the CPU's constants.
        streams = data_bytes(op.input(0) for op in operators)
        most = sum(tensor.data[1] + ALIGNMENT for tensor in graph.tensors() if tensor.data)
        if abs(area - stored) > ALIGNMENT and not stored + streams - ALIGNMENT <= area <= most:
            return f"has {stored:,} B of NPU data, not {area:,} B"
    ram = (summary.npu.sram_bytes or 0) + (summary.npu.dram_bytes or 0)
    if scratch > ram + ALIGNMENT:
        return f"needs {scratch:,} B of scratch memory, not {ram:,} B"
    return None


def _source_mismatch(graph: TfliteModel, summary: VelaSummary, rows: Sequence[Layer]) -> str | None:
    """Vela counts what runs on the NPU. Its rows tell what that is; without them, every
    quantised convolution and dense layer is taken to."""
    quantised = [op for op in graph.operators() if op.input(0).type != "float32"]
    on_npu = {row.name for row in rows if row.target == "npu"}
    surely = [
        op
        for op in quantised
        if plain(op.code) in WEIGHTED and (op.output.name in on_npu or not rows)
    ]
    if (theirs := summary.weights.original_bytes) is not None:
        # Vela turns some other operators into convolutions, with small filters of its own.
        rewritable = (op for op in quantised if not filters(op) and op.code not in _NEVER_WEIGHTED)
        others = sum(op.input(0).elements for op in rewritable)
        least = data_bytes(tensor for op in surely for tensor in filters(op))
        ours = sum(tensor.size for op in quantised for tensor in filters(op) if tensor.data)
        if not least <= theirs <= 1.05 * ours + others + 64:
            return f"has {ours:,} B of quantised filters, not {theirs:,} B"
    elif (theirs := summary.npu.macs) is not None:
        ours = sum(macs(op) or 0 for op in quantised)
        others = sum(op.input(0).elements for op in quantised if not filters(op))
        if not 0.9 * sum(macs(op) or 0 for op in surely) <= theirs <= 1.1 * ours + 9 * others:
            return f"has {ours:,} quantised MACs, not {theirs:,}"
    return None
