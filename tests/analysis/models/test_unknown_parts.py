"""What a reader does not know of a model is unknown, and such a model is not said to fit."""

import pytest

from tests.support import programs, zoo
from west_memreport.analysis.models.inputs import read_models


def read(tmp_path, data):
    (tmp_path / "net.bin").write_bytes(data)
    return read_models(tmp_path / "net.bin")[0][0]


def reshaped(monkeypatch, code):
    monkeypatch.setitem(zoo.writer.TYPES, "other", code)
    return zoo.one_layer((1, 4096), lambda net, x: net.reshape(x, 64, 64), "other")


@pytest.mark.parametrize("name", ["FLOAT8_E4M3FN", "FLOAT8_E5M2"])
def test_a_float8_takes_a_byte(tmp_path, monkeypatch, name):
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    model = read(tmp_path, reshaped(monkeypatch, getattr(schema.TensorType, name)))
    assert (model.inputs, model.arena.activations) == ((f"{name.lower()}[1x4096]",), 2 * 4096)
    assert "does not have the type" in model.obstacles[0]


@pytest.mark.parametrize("code", [5, 14, 99], ids=["string", "variant", "future"])
def test_a_type_without_a_known_size_leaves_the_arena_unknown(tmp_path, monkeypatch, code):
    model = read(tmp_path, reshaped(monkeypatch, code))
    assert model.arena.activations is model.arena.estimate is model.layers[0].live_bytes is None
    assert model.obstacles and model.layers[0].inputs


def test_an_external_buffer_is_neither_empty_nor_an_activation(tmp_path):
    net = zoo.Net()
    x, weights = net.input(1, 64), net.tensor([64, 64])
    net.model._tensors[weights][10] = zoo.writer.Scalar("I", 1)
    model = read(tmp_path, net.end(net.op("FULLY_CONNECTED", [x, weights])))
    assert model.weights.constant_bytes is model.weights.original_bytes is None
    assert model.whole_bytes is model.layers[0].weight_bytes is None
    assert model.arena.activations == 2 * 64 and "in another file" in model.obstacles[0]


def test_a_vela_block_is_found_by_its_key(tmp_path):
    blob = programs.ethos_u_blob(by_key=["weight_data"])
    model = read(tmp_path, programs.delegated(blob, named=bytes(4096)))
    assert (model.weights.encoded_bytes, model.weights.constant_bytes) == (4096, 4096 + 64)
    assert model.whole_bytes and model.arena.most and not model.obstacles


@pytest.mark.parametrize(
    ("block", "field"),
    [("weight_data", "weight"), ("cmd_data", "command"), ("scratch_size", "scratch")],
)
def test_a_vela_block_in_another_file_is_unknown(tmp_path, block, field):
    model = read(tmp_path, programs.delegated(programs.ethos_u_blob(by_key=[block])))
    assert getattr(model.delegates[0], f"{field}_bytes") is model.weights.constant_bytes is None
    assert model.whole_bytes is model.arena.most is None and block in model.obstacles[0]


def test_an_unknown_vela_block_may_ask_for_memory(tmp_path):
    blob = programs.ethos_u_blob(more={"persistent_size": bytes([0, 0, 1, 0])})
    model = read(tmp_path, programs.delegated(blob))
    assert model.arena.estimate is None and "persistent_size" in model.obstacles[0]


def test_a_program_with_an_unknown_type_is_still_read(tmp_path):
    program = programs.ProgramWriter()
    x, y = program.constant([8, 8], "future"), program.tensor([8, 8], at=(1, 0))
    program.call("aten::_to_copy.out", x, y)
    model = read(tmp_path, program.end_method("forward", [], [y], [256]).to_bytes())
    assert model.weights.constant_bytes is model.arena.estimate is None
    assert "type99" in model.obstacles[0]
