"""What in a TFLite model keeps TFLite Micro from running it as its file describes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...readers.models.tflite import ETHOS_U, FAST_SCRATCH, SCRATCH, Tensor, TfliteModel

_FULLY_QUANTISED_OR_FLOAT = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_NOT_IN_TFLITE_MICRO = ("int2", "uint4", "float8_e4m3fn", "float8_e5m2")


def obstacles(graph: TfliteModel) -> tuple[str, ...]:
    checks = (_negative_shapes, _refused_types, _foreign_types, _foreign_storage, _fast_scratch)
    return tuple(text for check in checks for text in check(graph))


def _some(tensors: Sequence[Tensor]) -> str:
    more = f" and {len(tensors) - 1:,} more" if tensors[1:] else ""
    return f"{tensors[0].name or 'a tensor'} ({tensors[0]}){more}"


def open_dimensions(graph: TfliteModel) -> Iterator[str]:
    """A converter puts -1 in the shape's signature, and 1 in the shape."""
    if dynamic := [tensor for tensor in graph.tensors() if tensor.is_dynamic]:
        yield (
            f"A dimension of {_some(dynamic)} is -1, to be set at run time. TFLite Micro cannot "
            "resize a tensor: it runs the model with the size shown, and so these figures do. "
            "For any other size, convert the model with a fixed shape."
        )
    elif any(tensor.has_open_batch for tensor in graph.tensors()):
        yield (
            "The batch dimension is -1. TFLite Micro cannot resize a tensor, so it runs the batch "
            "size shown, and these figures are for that."
        )


def _negative_shapes(graph: TfliteModel) -> Iterator[str]:
    if tensors := [t for t in graph.tensors() if min(t.shape, default=0) < 0]:
        yield (
            f"The shape of {_some(tensors)} holds -1, which counts as 1 here. TFLite Micro "
            "multiplies by it and gives the tensor an impossible size, without an error; "
            "convert it with a fixed shape."
        )


def _refused_types(graph: TfliteModel) -> Iterator[str]:
    """Two kinds of quantisation that converters offer, and that only TFLite for phones runs."""
    weighted = (op for op in graph.operators() if op.code in _FULLY_QUANTISED_OR_FLOAT)
    for op in weighted:
        source, weights = op.input(0).type, op.input(1).type
        if source == "uint8" or (source == "float32" and weights in ("int4", "int8", "uint8")):
            yield (
                f"A {op.code} has {source} inputs and {weights} weights, which TFLite Micro "
                "refuses; convert the model with full int8 quantisation."
            )
            return


def _foreign_types(graph: TfliteModel) -> Iterator[str]:
    tensors = graph.tensors()
    if foreign := [t for t in tensors if t.element_size is None or t.type in _NOT_IN_TFLITE_MICRO]:
        yield (
            f"The TFLite Micro of Zephyr 4.3 does not have the type of {_some(foreign)}; convert "
            "the model with int8, int16 or float32 tensors."
        )


def _foreign_storage(graph: TfliteModel) -> Iterator[str]:
    if external := [tensor for tensor in graph.tensors() if tensor.is_external]:
        yield (
            f"The data of {_some(external)} is in another file, which is not counted; convert the "
            "model with its weights inside."
        )
    if graph.has_appended_data:
        yield (
            "Its constants follow the flatbuffer, where TFLite Micro does not look for them; "
            "convert the model without buffer offsets."
        )
    if packed := [tensor for tensor in graph.tensors() if tensor.is_packed]:
        yield (
            f"The data of {_some(packed)} is sparse or quantised by blocks, which TFLite Micro "
            "does not read; convert the model with full int8 quantisation."
        )


def _fast_scratch(graph: TfliteModel) -> Iterator[str]:
    """In the other memory modes, the fast scratch is empty or is the scratch again."""
    sizes = [
        op.input(FAST_SCRATCH).size
        for op in graph.operators()
        if op.code == ETHOS_U and op.input(FAST_SCRATCH).size not in (0, op.input(SCRATCH).size)
    ]
    if sizes:
        yield (
            f"The NPU also needs {max(sizes):,} B of fast scratch memory, as in Vela's mode "
            "Dedicated_Sram; check that the driver is given that much."
        )
