"""What each of TFLite Micro's reference kernels takes from the arena.

Sizes are those of its structures on 32-bit Arm, in the version that Zephyr 4.3 ships.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ...readers.models.flexbuffer import map_integer
from ...readers.models.tflite import ETHOS_U, Operator, Tensor

EVAL_TENSOR = 12
WORD = 4
QUANTISED = ("int8", "int16")


@dataclass(frozen=True)
class Needs:
    """One operator's requests."""

    options: int = 0
    """Its parsed options (`TfLite...Params`)."""
    state: int = 0
    """What its `Init` keeps (`OpData`)."""
    persistent: tuple[int, ...] = ()
    """What its `Prepare` keeps."""
    scratch: tuple[int, ...] = ()
    """Buffers that the planner gives it while it runs."""
    opened: tuple[Tensor, ...] = ()
    """The temporary `TfLiteTensor`s of its `Prepare`, whose space is not reused before it ends."""


# Operators, the size of their options, and the size of their state.
_STRUCTURES = (
    ("ABS RSQRT", 0, 28),
    ("ADD", 2, 60),
    ("ARG_MAX ARG_MIN SHAPE", 1, 0),
    ("AVERAGE_POOL_2D MAX_POOL_2D", 40, 32),
    ("BATCH_MATMUL", 3, 16),
    ("CALL_ONCE", 4, 8),
    ("CAST RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", 2, 0),
    ("CIRCULAR_BUFFER", 0, 8),
    ("CONCATENATION", 8, 24),
    ("CONV_2D DEPTHWISE_CONV_2D", 28, 56),
    ("CUMSUM", 2, 0),
    ("DEPTH_TO_SPACE SPACE_TO_DEPTH SPLIT SPLIT_V", 4, 0),
    ("DEQUANTIZE QUANTIZE", 0, 32),
    ("DIV", 1, 28),
    ("ELU", 0, 256),
    ("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", 0, 32),
    ("FULLY_CONNECTED", 5, 48),
    ("GATHER PACK UNPACK", 8, 0),
    ("HARD_SWISH", 0, 20),
    ("IF WHILE", 8, 8),
    ("L2_NORMALIZATION", 1, 4),
    ("L2_POOL_2D", 40, 0),
    ("LEAKY_RELU", 4, 24),
    ("LOGISTIC TANH", 0, 16),
    ("MEAN REDUCE_MAX SUM", 1, 40),
    ("MIRROR_PAD", 1, 20),
    ("MUL", 1, 36),
    ("PAD PADV2", 0, 56),
    ("PRELU RELU", 0, 28),
    ("RELU6", 0, 8),
    ("RESHAPE SQUEEZE", 36, 0),
    ("SELECT_V2", 0, 1),
    ("SOFTMAX", 4, 56),
    ("SPACE_TO_BATCH_ND", 0, 4),
    ("SQUARED_DIFFERENCE", 0, 112),
    ("STRIDED_SLICE", 24, 84),
    ("SUB", 2, 52),
    ("SVDF", 8, 36),
    ("TFLite_Detection_PostProcess", 0, 112),
    ("TRANSPOSE_CONV", 16, 72),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", 16, 688),
    ("VAR_HANDLE", 8, 4),
    (ETHOS_U, 0, 12),
    (
        "ADD_N ASSIGN_VARIABLE BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO CEIL COS "
        "EMBEDDING_LOOKUP EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD GATHER_ND LOG LOG_SOFTMAX "
        "LOGICAL_AND LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM NEG READ_VARIABLE ROUND SIN SLICE SQRT "
        "SQUARE TRANSPOSE ZEROS_LIKE",
        0,
        0,
    ),
)
_KNOWN = {n: Needs(options, state) for names, options, state in _STRUCTURES for n in names.split()}
_UNKNOWN = Needs(options=16, state=128)


def has_kernel(code: str) -> bool:
    return code in _KNOWN


def reference_needs(operator: Operator) -> Needs:
    needs = replace(_KNOWN.get(operator.code, _UNKNOWN), opened=operator.tensors)
    rule = _RULES.get(operator.code)
    return rule(operator, needs) if rule else needs


def int_array(count: int) -> int:
    """The size of a `TfLiteIntArray`."""
    return WORD + WORD * count


def _unpacked(weights: Tensor) -> tuple[int, ...]:
    return (weights.elements,) if weights.type == "int4" else ()


def _convolution(op: Operator, needs: Needs) -> Needs:
    """A multiplier and a shift for each channel, even for floats."""
    weights = op.input(1)
    channels = weights.dimension(3 if op.code == "DEPTHWISE_CONV_2D" else 0)
    return replace(
        needs,
        persistent=(WORD * channels,) * 2,
        scratch=_unpacked(weights),
        opened=(op.output, op.input(0), weights, *op.tensors),
    )


def _transposed_convolution(op: Operator, needs: Needs) -> Needs:
    weights, source, bias = op.input(1), op.input(2), op.input(3)
    opened: tuple[Tensor, ...] = (op.output, source, weights)
    scratch: tuple[int, ...] = ()
    if source.type in QUANTISED:
        opened += op.tensors[1:]
        scratch = (op.output.elements * WORD * (source.element_size or 0),)  # the accumulators
        if source.type == bias.type == "int16":
            scratch += (8 * bias.elements,)
    persistent = (WORD * weights.dimension(0),) * 2
    return replace(needs, persistent=persistent, scratch=scratch, opened=opened)


def _fully_connected(op: Operator, needs: Needs) -> Needs:
    weights = op.input(1)
    per_channel = op.input(0).type != "float32" and weights.scales > 1
    persistent = (WORD * weights.scales,) * 2 if per_channel else ()
    return replace(needs, persistent=persistent, scratch=_unpacked(weights))


def _batch_matmul(op: Operator, needs: Needs) -> Needs:
    """It keeps a transposed copy of each operand that is the wrong way round."""
    persistent = [28] if op.input(0).type in QUANTISED else []
    copies = ((op.input(0), op.options["adj_x"]), (op.input(1), not op.options["adj_y"]))
    for tensor, is_copied in copies:
        if is_copied:
            persistent += [EVAL_TENSOR, int_array(len(tensor.shape)), tensor.size]
    return replace(needs, persistent=(*persistent, int_array(len(op.output.shape))))


def _softmax(op: Operator, needs: Needs) -> Needs:
    tables = (2 * 513,) * 2 if op.input(0).type == "int16" else ()
    return replace(needs, persistent=tables)


def _reduction(op: Operator, needs: Needs) -> Needs:
    source = op.input(0)
    scratch: tuple[int, ...] = ()
    if op.code == "REDUCE_MAX":
        scratch = (WORD * len(source.shape), WORD * op.input(1).elements)
    elif source.type in QUANTISED:
        scratch = (WORD * op.output.elements,)
    again = op.tensors if source.type == "int8" else op.inputs
    return replace(needs, scratch=scratch, opened=op.tensors + again)


def _lstm(op: Operator, needs: Needs) -> Needs:
    return replace(needs, scratch=(op.input(19).size,) * 4)  # each like the cell state


def _svdf(op: Operator, needs: Needs) -> Needs:
    filters = op.input(0).dimension(0) * op.input(1).dimension(0)
    outputs = (WORD * op.output.elements,) if op.input(0).type == "int8" else ()
    return replace(needs, scratch=(WORD * filters, *outputs))


def _add_n(op: Operator, needs: Needs) -> Needs:
    persistent = (40,) if op.output.type == "int8" else ()
    return replace(needs, persistent=persistent, scratch=(WORD * len(op.inputs),))


def _mirror_pad(op: Operator, needs: Needs) -> Needs:
    return replace(needs, scratch=(WORD * len(op.input(0).shape),) * 2)


def _ethos_u(op: Operator, needs: Needs) -> Needs:
    """The address and size of each tensor, for the driver."""
    count = len(op.inputs) + len(op.outputs)
    return replace(needs, scratch=(8 * count, WORD * count), opened=op.inputs[:1])


def _detection(op: Operator, needs: Needs) -> Needs:
    boxes, scores = op.input(0).dimension(1), op.input(1).elements
    detections = map_integer(op.custom_options, "max_detections")
    classes = map_integer(op.custom_options, "num_classes")
    candidates, selected = max(classes, detections), min(boxes, detections)
    rows = (1, 1, detections, detections, 1, detections, candidates, selected)
    scratch = (boxes, 4 * WORD * boxes, WORD * scores, *(WORD * boxes * count for count in rows))
    return replace(needs, scratch=scratch)


def _own_shape(op: Operator, needs: Needs) -> Needs:
    """These copy the output's dimensions out of the flatbuffer, to write to them."""
    if op.code == "RESHAPE" and -1 not in op.output.shape:
        return needs
    state = (8,) if op.code == "EMBEDDING_LOOKUP" else ()
    return replace(needs, persistent=(*state, int_array(len(op.output.shape))))


def _if_int8(size: int) -> Callable[[Operator, Needs], Needs]:
    return lambda op, needs: replace(needs, persistent=(size,) * (op.input(0).type == "int8"))


_RULES: dict[str, Callable[[Operator, Needs], Needs]] = {
    "ADD_N": _add_n,
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _convolution,
    "CUMSUM": _if_int8(36),
    "DEPTH_TO_SPACE": _own_shape,
    "DEPTHWISE_CONV_2D": _convolution,
    "EMBEDDING_LOOKUP": _own_shape,
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _own_shape,
    "GATHER_ND": _own_shape,
    "L2_POOL_2D": _own_shape,
    "LOG_SOFTMAX": _if_int8(28),
    "MEAN": _reduction,
    "MIRROR_PAD": _mirror_pad,
    "REDUCE_MAX": _reduction,
    "RESHAPE": _own_shape,
    "SOFTMAX": _softmax,
    "SPACE_TO_DEPTH": _own_shape,
    "SUM": _reduction,
    "SVDF": _svdf,
    "TFLite_Detection_PostProcess": _detection,
    "TRANSPOSE_CONV": _transposed_convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
    ETHOS_U: _ethos_u,
}
