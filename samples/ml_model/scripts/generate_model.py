"""Writes the sample's model, which tells horizontal stripes from vertical ones.

The weights are edge detectors, set here rather than trained.
"""

import argparse
import struct
from pathlib import Path

from tflite_writer import ModelWriter, Scalar, Vector

AVERAGE_POOL_2D, CONV_2D, FULLY_CONNECTED, RESHAPE, SOFTMAX = 1, 3, 9, 22, 25
CONV_OPTIONS, POOL_OPTIONS, FULLY_CONNECTED_OPTIONS, SOFTMAX_OPTIONS = 1, 5, 8, 9
RESHAPE_OPTIONS = 17
VALID, RELU = Scalar("b", 1), Scalar("b", 1)

PIXEL_SCALE, WEIGHT_SCALE, EDGE_SCALE = 1 / 128, 1 / 127, 1 / 16

HORIZONTAL_EDGE = [127, 127, 127, 0, 0, 0, -127, -127, -127]
VERTICAL_EDGE = [127, 0, -127] * 3


def stripe_model(side: int = 16) -> bytes:
    """The model for square pictures of `side` pixels."""
    model = ModelWriter()

    def activation(name: str, shape: list[int], scale: float, zero_point: int = 0) -> int:
        return model.tensor(name, "int8", shape, scales=[scale], zero_point=zero_point)

    def weights(name: str, shape: list[int], values: list[int], channels: int) -> int:
        data = model.buffer(struct.pack(f"{len(values)}b", *values))
        return model.tensor(name, "int8", shape, buffer=data, scales=[WEIGHT_SCALE] * channels)

    def no_bias(name: str, count: int, input_scale: float, channels: int) -> int:
        data, scales = model.buffer(bytes(4 * count)), [input_scale * WEIGHT_SCALE] * channels
        return model.tensor(name, "int32", [count], buffer=data, scales=scales)

    inner, one = side - 2, Scalar("i", 1)
    picture = activation("picture", [1, side, side, 1], PIXEL_SCALE)
    taps = [s * tap for edge in (HORIZONTAL_EDGE, VERTICAL_EDGE) for s in (1, -1) for tap in edge]
    detectors = weights("detectors", [4, 3, 3, 1], taps, 4)
    edges = activation("edges", [1, inner, inner, 4], EDGE_SCALE)
    inputs = [picture, detectors, no_bias("detectors_bias", 4, PIXEL_SCALE, 4)]
    model.operator(CONV_2D, inputs, [edges], (CONV_OPTIONS, {0: VALID, 1: one, 2: one, 3: RELU}))

    averages = activation("averages", [1, 1, 1, 4], EDGE_SCALE)
    window = {0: VALID, 1: one, 2: one, 3: Scalar("i", inner), 4: Scalar("i", inner)}
    model.operator(AVERAGE_POOL_2D, [edges], [averages], (POOL_OPTIONS, window))

    features = activation("features", [1, 4], EDGE_SCALE)
    model.operator(RESHAPE, [averages], [features], (RESHAPE_OPTIONS, {0: Vector("i", [1, 4])}))

    votes = weights("votes", [2, 4], [127, 127, 0, 0, 0, 0, 127, 127], 1)
    logits = activation("logits", [1, 2], EDGE_SCALE)
    inputs = [features, votes, no_bias("votes_bias", 2, EDGE_SCALE, 1)]
    model.operator(FULLY_CONNECTED, inputs, [logits], (FULLY_CONNECTED_OPTIONS, {}))

    scores = activation("scores", [1, 2], 1 / 256, -128)
    model.operator(SOFTMAX, [logits], [scores], (SOFTMAX_OPTIONS, {0: Scalar("f", 1.0)}))
    model.end_subgraph([picture], [scores])
    return model.to_bytes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .tflite file to write")
    parser.add_argument("--side", type=int, default=16, help="pixels along a picture's side")
    args = parser.parse_args()
    if args.side < 4:
        parser.error("--side must be at least 4")
    args.output.write_bytes(stripe_model(args.side))
