"""A model's weights, layers and arena, from its graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...readers.models.tflite import (
    ABSENT,
    ETHOS_U,
    FIRST_REAL_INPUT,
    READ_ONLY,
    Operator,
    Tensor,
    TfliteModel,
)
from ...records.models import Kernels, Layer, Model, Target, Weights
from .arena import estimate_arena, unknown_operators, unsized_types
from .obstacles import obstacles, open_dimensions
from .planner import Schedule

_LSTM_WEIGHTS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 16)
_FILTER_INPUTS = {
    "BATCH_MATMUL": (0, 1),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (*_LSTM_WEIGHTS, *(17 + i for i in _LSTM_WEIGHTS)),
    "BIDIRECTIONAL_SEQUENCE_RNN": (1, 2, 5, 6),
    "CONV_2D": (1,),
    "CONV_3D": (1,),
    "CONV_3D_TRANSPOSE": (1,),
    "DEPTHWISE_CONV_2D": (1,),
    "FULLY_CONNECTED": (1,),
    "LSTM": _LSTM_WEIGHTS,
    "RNN": (1, 2),
    "SVDF": (1, 2),
    "TRANSPOSE_CONV": (1,),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _LSTM_WEIGHTS,
    "UNIDIRECTIONAL_SEQUENCE_RNN": (1, 2),
}


def describe(name: str, graph: TfliteModel, size: int, kernels: Kernels = "reference") -> Model:
    """The record of a model whose file, or array in the firmware, has `size` bytes."""
    schedule = Schedule(graph)
    npu_operators = [op for op in graph.operators() if op.code == ETHOS_U]
    layers = _layers(graph, schedule, bool(npu_operators))
    weights = Weights(constant_bytes=_whole_bytes(graph.tensors()))
    if npu_operators:
        stored = _whole_bytes(op.input(READ_ONLY) for op in npu_operators)
        weights = replace(weights, encoded_bytes=stored)
    else:
        weights = replace(weights, original_bytes=_whole_bytes(_stored_filters(graph)))
    notes = []
    if unknown := unknown_operators(graph):
        notes.append(
            f"TFLite Micro's kernel for {', '.join(unknown)} is unknown or does not exist."
        )
    if len(schedule.spans) < len(layers):
        notes.append("TFLite Micro runs the first subgraph, which does not call all of the others.")
    notes += open_dimensions(graph)
    return Model(
        name=name,
        file_bytes=size,
        macs=None if npu_operators else sum(layer.macs or 0 for layer in layers),
        weights=weights,
        arena=estimate_arena(graph, schedule, kernels),
        layers=layers,
        compiled=bool(npu_operators),
        subgraphs=len(graph.subgraphs),
        inputs=tuple(map(str, graph.subgraphs[0].inputs)),
        outputs=tuple(map(str, graph.subgraphs[0].outputs)),
        notes=tuple(notes),
        operators=tuple(sorted({op.code for op in graph.operators()})),
        layer_count=len(layers),
        accelerator=graph.accelerator,
        obstacles=obstacles(graph),
        has_external_data=any(tensor.is_external for tensor in graph.tensors()),
    )


def data_bytes(tensors: Iterable[Tensor]) -> int:
    """The constant data of some tensors, each buffer once."""
    return sum(size for _, size in {tensor.data for tensor in tensors if tensor.data})


def _whole_bytes(tensors: Iterable[Tensor]) -> int | None:
    """Likewise, but None if some of it is in another file."""
    listed = list(tensors)
    return None if any(tensor.is_external for tensor in listed) else data_bytes(listed)


def filters(op: Operator) -> list[Tensor]:
    return [op.input(position) for position in _FILTER_INPUTS.get(op.code, ())]


def _stored_filters(graph: TfliteModel) -> list[Tensor]:
    """Float16 and sparse models store their filters behind an operator that expands them."""
    stored = {
        op.output: op.input(0) for op in graph.operators() if op.code in ("DEQUANTIZE", "DENSIFY")
    }
    return [stored.get(tensor, tensor) for op in graph.operators() for tensor in filters(op)]


def macs(op: Operator) -> int | None:
    """Multiply-accumulates with weights. None for an operator whose work is hidden."""
    weights, output = op.input(1), op.output

    def per(axis: int) -> int:
        return weights.elements // max(1, weights.dimension(axis))

    if op.code in ("CONV_2D", "FULLY_CONNECTED"):
        return output.elements * per(0)
    if op.code in ("DEPTHWISE_CONV_2D", "CONV_3D"):
        return output.elements * per(-1)
    if op.code in ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"):
        return op.input(2).elements * per(-1)
    if op.code == "BATCH_MATMUL":
        return output.elements * op.input(0).dimension(-2 if op.options["adj_x"] else -1)
    if op.code in _FILTER_INPUTS:  # recurrent: every weight once a step
        steps = op.input(0).elements // max(1, op.input(0).dimension(-1))
        return steps * sum(tensor.elements for tensor in filters(op))
    return None if op.code == ETHOS_U else 0


def _layers(graph: TfliteModel, schedule: Schedule, compiled: bool) -> tuple[Layer, ...]:
    live = {} if unsized_types(graph) else schedule.live_bytes()
    counted: set[tuple[int, int] | None] = set()
    layers = []
    for index, subgraph in enumerate(graph.subgraphs):
        for op in subgraph.operators:
            on_npu = op.code == ETHOS_U
            inputs = op.inputs[FIRST_REAL_INPUT if on_npu else 0 :]
            target: Target = "npu" if on_npu else "cpu"
            layer = Layer(
                name=op.output.name,
                operator=op.code,
                subgraph=index,
                inputs=tuple(str(t) for t in inputs if not t.is_constant and t is not ABSENT),
                outputs=tuple(map(str, op.outputs)),
                weight_bytes=_whole_bytes(t for t in op.inputs if t.data not in counted),
                macs=macs(op),
                live_bytes=live.get(op),
                target=target if compiled else None,
            )
            layers.append(layer)
            counted.update(tensor.data for tensor in op.inputs if tensor.data)
    return with_shares(mark_peak(layers))


def with_shares(layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    """Each layer with its share of the one that is marked as the peak, if any is."""
    if not (peak := next((layer.live_bytes for layer in layers if layer.is_peak), None)):
        return layers
    return tuple(
        replace(layer, peak_share=None if layer.live_bytes is None else layer.live_bytes / peak)
        for layer in layers
    )


def mark_peak(layers: Sequence[Layer], at_least: float = 1) -> tuple[Layer, ...]:
    """The layers with the first of the largest marked, if it has `at_least` live bytes."""
    top = max(layers, key=lambda layer: layer.live_bytes or 0, default=None)
    return tuple(
        replace(layer, is_peak=layer is top and (layer.live_bytes or 0) >= at_least)
        for layer in layers
    )
