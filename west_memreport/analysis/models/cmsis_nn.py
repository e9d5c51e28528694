"""What the CMSIS-NN kernels take from the arena beyond the reference kernels.

The scratch sizes follow CMSIS-NN's `arm_*_get_buffer_size` functions, in the version that Zephyr
4.3 ships. `mve` is Helium; without it the sizes are those for the DSP extension, which no plainer
core exceeds.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...readers.models.tflite import Operator
from .kernels import QUANTISED, WORD, Needs
from .planner import align

_STATE = {
    "AVERAGE_POOL_2D": 36,
    "BATCH_MATMUL": 36,
    "CONV_2D": 60,
    "DEPTHWISE_CONV_2D": 60,
    "FULLY_CONNECTED": 72,
    "MAX_POOL_2D": 36,
    "SOFTMAX": 64,
    "SVDF": 40,
    "TRANSPOSE_CONV": 76,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 912,
}
_MVE_CHANNEL_BLOCK = 124
_REVERSED_CONVOLUTION_DEPTH = 16


@dataclass(frozen=True)
class _Axis:
    """A convolution along the height or the width."""

    input: int
    kernel: int
    output: int
    stride: int
    dilation: int

    @classmethod
    def of(cls, op: Operator, axis: int) -> _Axis:
        sizes = (tensor.dimension(axis) for tensor in (op.input(0), op.input(1), op.output))
        steps = (max(1, op.options[f"{name}_{'hw'[axis - 1]}"]) for name in ("stride", "dilation"))
        return cls(*sizes, *steps)

    @property
    def total_padding(self) -> int:
        reach = (self.kernel - 1) * self.dilation + 1
        return max(0, (self.output - 1) * self.stride + reach - self.input)

    @property
    def padding(self) -> int:
        return self.total_padding // 2


def cmsis_nn_needs(op: Operator, reference: Needs, mve: bool) -> Needs:
    if op.code not in _STATE:
        return reference
    needs = replace(reference, state=_STATE[op.code])
    source = op.input(2 if op.code == "TRANSPOSE_CONV" else 0)
    if source.type not in QUANTISED:
        is_convolution = op.code in ("CONV_2D", "DEPTHWISE_CONV_2D")
        return replace(needs, persistent=()) if is_convolution else needs
    int8, depth = source.type == "int8", source.dimension(-1)
    scratch = needs.scratch
    if op.code == "CONV_2D":
        height, width = _Axis.of(op, 1), _Axis.of(op, 2)
        window = depth * height.kernel * width.kernel
        wide = 8 * align(window, 8) if mve else 4 * window
        scratch = (_convolution(height, width, depth, mve) if int8 else wide,)
    elif op.code == "DEPTHWISE_CONV_2D" and int8:
        scratch = (_depthwise(op, mve),)
    elif op.code == "TRANSPOSE_CONV" and int8:
        return replace(needs, scratch=_transposed_convolution(op, mve))
    elif op.code == "FULLY_CONNECTED":
        scratch = (_fully_connected(op, mve),) if int8 and op.input(1).type != "int4" else ()
    elif op.code == "AVERAGE_POOL_2D":
        needs = replace(needs, opened=op.tensors * 2)
        scratch = () if mve else (WORD * depth,)
    elif op.code == "BATCH_MATMUL" and int8 and mve:
        scratch = (WORD * op.output.dimension(-1),)
    elif op.code == "SVDF" and mve:
        scratch += (WORD * op.input(1).dimension(0),)
    elif op.code == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        sums = op.output.dimension(-1) * WORD * (source.element_size or 0)
        needs, scratch = replace(needs, persistent=(sums,) * 8), scratch[:3]
    return replace(needs, scratch=tuple(size for size in scratch if size))


def _columns(window: int, mve: bool) -> int:
    """The im2col buffer."""
    return 4 * align(window, 16 if mve else 4)


def _convolution(height: _Axis, width: _Axis, depth: int, mve: bool) -> int:
    if height.kernel == width.kernel == height.dilation == width.dilation == 1:
        return 0
    is_row = height.input == height.kernel == width.dilation == 1
    if mve and is_row and width.stride * depth % 4 == 0:
        odd = width.total_padding % 2
        left, right = (-(-pad // width.stride) for pad in (width.padding, width.padding + odd))
        if left + right <= width.output:
            right_padding = right if odd else width.padding
            return depth * (width.kernel + max(width.padding, right_padding - 1))
    return _columns(depth * height.kernel * width.kernel, mve)


def _depthwise(op: Operator, mve: bool) -> int:
    height, width = _Axis.of(op, 1), _Axis.of(op, 2)
    depth, channels = op.input(0).dimension(3), op.output.dimension(3)
    window = height.kernel * width.kernel
    if mve and depth == 1 < channels:  # run as an ordinary convolution
        return _convolution(height, width, 1, mve) + channels * window
    if depth != channels or op.input(0).dimension(0) != 1 or height.dilation * width.dilation != 1:
        return 0
    if mve:
        return 4 * _MVE_CHANNEL_BLOCK * window
    is_3x3 = height.kernel == width.kernel == 3 and op.input(1).type == "int8"
    return 0 if is_3x3 else 2 * depth * window


def _transposed_convolution(op: Operator, mve: bool) -> tuple[int, int]:
    weights, source = op.input(1), op.input(2)
    channels, height, width, depth = (weights.dimension(axis) for axis in range(4))
    stride_h, stride_w = (max(1, op.options[name]) for name in ("stride_h", "stride_w"))
    if max(stride_h, stride_w) <= 2 and depth > _REVERSED_CONVOLUTION_DEPTH:
        return _columns(depth * height * width, mve), weights.elements
    row = (source.dimension(2) - 1) * stride_w + max(width, stride_h)
    return WORD * row * channels * max(height, stride_h), 0


def _fully_connected(op: Operator, mve: bool) -> int:
    weights, units = op.input(1), op.output.dimension(-1)
    if len(op.output.shape) > 2 and weights.dimension(-1) % 4 == 0:  # run as a 1x1 convolution
        return 0 if weights.scales > 1 else 2 * WORD * units
    return WORD * units if mve else 0
