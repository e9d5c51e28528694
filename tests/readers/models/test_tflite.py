import random
import struct

import pytest

from tests.support import zoo
from tests.support.needs import shared_files
from west_memreport.analysis.models.describe import describe
from west_memreport.readers.models.flatbuffer import FormatError
from west_memreport.readers.models.flexbuffer import map_integer
from west_memreport.readers.models.tflite import ABSENT, read_graph
from west_memreport.readers.models.tflite_names import OPERATORS, TENSOR_TYPES


def assert_agrees_with_tflite_package(data):
    tflite = pytest.importorskip("tflite")
    types = {code: name.lower() for name, code in vars(tflite.TensorType).items() if name.isupper()}
    theirs, ours = tflite.Model.GetRootAs(data), read_graph(data)
    assert len(ours.subgraphs) == theirs.SubgraphsLength()
    for number, subgraph in enumerate(ours.subgraphs):
        other = theirs.Subgraphs(number)
        assert len(subgraph.tensors) == other.TensorsLength()
        for index, tensor in enumerate(subgraph.tensors):
            expected = other.Tensors(index)
            buffer, quantization = theirs.Buffers(expected.Buffer()), expected.Quantization()
            assert tensor.name == (expected.Name() or b"").decode()
            assert tensor.type == types[expected.Type()]
            assert tensor.shape == tuple(map(expected.Shape, range(expected.ShapeLength())))
            assert tensor.is_variable == expected.IsVariable()
            assert tensor.scales == (quantization.ScaleLength() if quantization else 0)
            start, size = tensor.data or (0, 0)
            content = buffer.DataAsNumpy().tobytes() if buffer.DataLength() else b""
            assert data[start : start + size] == content
        indices = {tensor: index for index, tensor in enumerate(subgraph.tensors)} | {ABSENT: -1}
        assert len(subgraph.operators) == other.OperatorsLength()
        for index, operator in enumerate(subgraph.operators):
            expected = other.Operators(index)
            code = theirs.OperatorCodes(expected.OpcodeIndex())
            name = (code.CustomCode() or b"").decode() or tflite.opcode2name(code.BuiltinCode())
            assert operator.code == name
            assert [indices[t] for t in operator.inputs + operator.outputs] == [
                *map(expected.Inputs, range(expected.InputsLength())),
                *map(expected.Outputs, range(expected.OutputsLength())),
            ]


@pytest.mark.parametrize("path", shared_files("**/*.tflite"))
def test_reads_real_models_as_the_tflite_package_does(path):
    assert_agrees_with_tflite_package(path.read_bytes())


@pytest.mark.parametrize("name", ["stripes", "lstm", "variables", "branches", "detector", "CUMSUM"])
def test_reads_our_models_as_the_tflite_package_does(name):
    assert_agrees_with_tflite_package(zoo.MODELS[name]())


def test_numbers_operators_and_types_as_the_schema_does():
    tflite = pytest.importorskip("tflite")
    for name, code in vars(tflite.BuiltinOperator).items():
        assert not name.isupper() or OPERATORS[code] == name
    for name, code in vars(tflite.TensorType).items():
        assert not name.isupper() or TENSOR_TYPES[code][0] == name.lower()


@pytest.mark.parametrize("path", shared_files("**/*.tflite"))
def test_finds_where_a_real_flatbuffer_ends(path):
    data = path.read_bytes()
    assert 0 <= len(data) - read_graph(data + bytes(500)).size < 16


def test_a_model_cut_anywhere_is_an_error():
    data = zoo.stripe_model()
    for length in range(len(data)):
        with pytest.raises(FormatError, match=r"cut off|lacks the identifier"):
            read_graph(data[:length])


def test_chance_bytes_after_the_identifier_are_not_a_model():
    chance = random.Random(5)
    for _ in range(2000):
        noise = bytes(chance.choice([0, 0, 0, 3, 4, 8, 12, 16, 255]) for _ in range(200))
        with pytest.raises(FormatError):
            read_graph(struct.pack("<I", chance.randrange(8, 40, 4)) + b"TFL3" + noise)


@pytest.mark.parametrize("name", ["stripes", "lstm", "variables", "loop", "detector", "upsample"])
def test_a_damaged_model_gives_figures_or_a_format_error(name):
    chance, whole = random.Random(name), zoo.MODELS[name]()
    errors = 0
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 127, 255])
        try:
            model = describe(name, read_graph(bytes(data)), len(data), "cmsis-nn-mve")
            assert model.arena.doubts or model.arena.estimate > model.arena.persistent
        except FormatError:
            errors += 1
    assert 0 < errors < 300


def test_subgraphs_that_call_each_other_are_an_error():
    net = zoo.Net()
    net.op_into("CALL_ONCE", [], [], (103, {0: zoo.i(0)}))
    data = net.end(net.input(1))
    with pytest.raises(FormatError, match="call each other"):
        describe("endless", read_graph(data), len(data))


def test_reads_options_that_the_flatbuffers_package_wrote():
    flexbuffers = pytest.importorskip("flatbuffers.flexbuffers")
    options = bytes(flexbuffers.Dumps({"max_detections": 300, "nms": 0.5, "num_classes": 90}))
    assert map_integer(options, "max_detections") == 300
    assert map_integer(options, "num_classes") == 90
    with pytest.raises(FormatError, match="lacks its option max"):
        map_integer(options, "max")
