"""Small ExecuTorch programs of our own. The field numbers are those of its `program.fbs`."""

import math
import struct

from tests.support.zoo import writer

Scalar, Vector = writer.Scalar, writer.Vector
TYPES = {"int8": (1, 1), "float32": (6, 4), "future": (99, 1)}
KEY = "5e" * 32


def _union(kind, table):
    return {0: Scalar("B", kind), 1: table}


def _pad(data):
    return data + bytes(-len(data) % 16)


def command_stream(product=0, macs=128, size=64):
    """It starts with the NPU's CONFIG register: 0 is the U55, 1 the U65 and 2 the U85."""
    head = b"COP1" + struct.pack("<II", 1, product << 28 | int(math.log2(macs)))
    return head.ljust(size, b"\0")


def ethos_u_blob(weights=208, scratch=1600, stored_scratch=False, more=(), by_key=(), **npu):
    """The blocks in `by_key` hold the key of their data in its place."""
    blocks = {
        "vela_bin_stream": b"",
        "cmd_data": command_stream(**npu),
        "weight_data": bytes(weights),
        **(
            {"scratch_data": bytes(scratch)}
            if stored_scratch
            else {"scratch_size": struct.pack("<I", scratch)}
        ),
        "inputs": struct.pack("<i36x", 1),
        "outputs": struct.pack("<i36x", 1),
        **dict(more),
        "vela_end_stream": b"",
    }
    blocks |= dict.fromkeys(by_key, KEY.encode())
    return b"".join(
        struct.pack("<16sIB11x", name.encode(), len(data), name in by_key) + _pad(data)
        for name, data in blocks.items()
    )


class ProgramWriter:
    """Add values and calls, then `end_method`; repeat, or call `to_bytes`. With `segments`, data
    follows the flatbuffer, as it does in current programs."""

    def __init__(self, segments=True):
        self._segments = segments
        self._constants, self._blobs, self._plans = [b""], [], []
        self._named = []
        self._start_method()

    def _start_method(self):
        self._values, self._calls, self._operators, self._delegates = [], [], [], []

    def value(self, kind, table):
        self._values.append(_union(kind, table))
        return len(self._values) - 1

    def tensor(self, shape, kind="float32", *, at=None, data=0, dynamism=0, external=None):
        """`at` is a memory id and an offset."""
        table = {0: Scalar("b", TYPES[kind][0]), 2: Vector("i", shape), 5: Scalar("I", data)}
        table[8] = Scalar("b", dynamism)
        if at:
            table[6] = {0: Scalar("I", at[0]), 1: Scalar("I", at[1])}
        if external:
            table[9] = {1: external, 2: Scalar("b", 1)}
        return self.value(5, table)

    def data(self, shape, kind="float32"):
        self._constants.append(bytes(math.prod(shape) * TYPES[kind][1]))
        return len(self._constants) - 1

    def constant(self, shape, kind="float32"):
        return self.tensor(shape, kind, data=self.data(shape, kind))

    def call(self, operator, *arguments):
        """The last argument is the output, which is also the result."""
        name, _, overload = operator.partition(".")
        self._operators.append({0: name, 1: overload})
        index = Scalar("i", len(self._operators) - 1)
        self._calls.append(_union(1, {0: index, 1: Vector("i", [*arguments, arguments[-1]])}))

    def delegate(self, backend, blob, *arguments, flags=""):
        self._blobs.append(blob)
        place = {
            0: Scalar("b", self._segments),
            1: Scalar("I", len(self._blobs) - 1 + self._segments),
        }
        specs = [{0: "compile_flags", 1: Vector("B", flags.encode())}]
        self._delegates.append({0: backend, 1: place, 2: specs})
        index = Scalar("i", len(self._delegates) - 1)
        self._calls.append(_union(2, {0: index, 1: Vector("i", arguments)}))

    def named_data(self, key, data):
        self._blobs.append(data)
        self._named.append({0: key, 1: Scalar("I", len(self._blobs))})

    def end_method(self, name, inputs, outputs, buffers):
        self._plans.append(
            {
                0: name,
                2: self._values,
                3: Vector("i", inputs),
                4: Vector("i", outputs),
                5: [{2: self._calls}],
                6: self._operators,
                7: self._delegates,
                8: Vector("q", [0, *buffers]),
            }
        )
        self._start_method()
        return self

    def to_bytes(self):
        root = {1: self._plans} | ({7: self._named} if self._named else {})
        if not self._segments:
            root[2], root[3] = (
                [{0: Vector("B", data, 16)} for data in group]
                for group in (self._constants, self._blobs)
            )
            return writer.flatbuffer(b"ET12", root)
        segments = [b"".join(map(_pad, self._constants)), *self._blobs]
        sizes = [len(_pad(data)) for data in self._constants]
        root[5] = {1: Vector("Q", [sum(sizes[:index]) for index in range(len(sizes))])}
        root[4] = [
            {0: Scalar("Q", sum(map(len, segments[:index]))), 1: Scalar("Q", len(data))}
            for index, data in enumerate(segments)
        ]
        head = bytearray(writer.flatbuffer(b"ET12eh00".ljust(36, b"\0"), root))
        struct.pack_into("<IQQ", head, 12, 32, len(head), len(_pad(head)))
        return bytes(_pad(head)) + b"".join(segments)


def _dense(program, name, rows, weights, bias):
    """`rows` x 32 floats through a product and a ReLU. The output is in a second memory."""
    x = program.tensor([rows, 32], at=(1, 0))
    hidden = program.tensor([rows, 16], at=(1, rows * 128))
    y = program.tensor([rows, 16], at=(2, 0))
    constants = program.tensor([16], data=bias), program.tensor([32, 16], data=weights)
    program.call("aten::addmm.out", constants[0], x, constants[1], hidden)
    program.call("aten::relu.out", hidden, y)
    program.end_method(name, [x], [y], [rows * 192, rows * 64])


def dense(segments=True, methods=(("forward", 1),)):
    """Its methods share their constants."""
    program = ProgramWriter(segments)
    weights, bias = program.data([32, 16]), program.data([16])
    for name, rows in methods:
        _dense(program, name, rows, weights, bias)
    return program.to_bytes()


def delegated(blob=None, backend="EthosUBackend", segments=True, flags="", named=None):
    program = ProgramWriter(segments)
    if named:
        program.named_data(KEY, named)
    x, y = program.tensor([1, 64], "int8", at=(1, 0)), program.tensor([1, 16], "int8", at=(1, 64))
    program.delegate(backend, blob or ethos_u_blob(), x, y, flags=flags)
    return program.end_method("forward", [x], [y], [80]).to_bytes()


def bundled(program):
    case = {0: [_union(1, {0: Scalar("b", 6), 1: Vector("i", [32]), 2: Vector("B", bytes(128))})]}
    root = {0: Scalar("I", 2), 2: Vector("B", program, 32), 1: [{0: "forward", 1: [case]}]}
    return writer.flatbuffer(b"BP08", root)
