"""A run of Vela is not given to another model of the same structure."""

import random
import shutil
import struct

import pytest

from tests.support import zoo
from tests.support.needs import run, tool
from west_memreport.analysis.models.inputs import read_models
from west_memreport.readers.models.tflite import read_graph


def trained(seed, kept=1):
    """`kept` is the share of its weights that pruning leaves."""
    net, chance = zoo.Net(), random.Random(seed)
    biases = struct.pack("<16i", *(chance.randrange(-90_000, 90_000) for _ in range(16)))
    x, weights = net.input(1, 512), net.filter([16, 512])
    bias = net.tensor([16], "int32", zoo.SCALE**2, buffer=net.model.buffer(biases))
    data = bytearray(net.end(net.op("FULLY_CONNECTED", [x, weights, bias], [1, 16], (8, {}))))
    start, size = next(iter(read_graph(bytes(data)).operators())).input(1).data
    values = (chance.randrange(1, 128) * (chance.random() < kept) for _ in range(size))
    data[start : start + size] = bytes(values)
    return bytes(data)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """Vela's output for two trainings of `net`, and for the first one pruned."""
    folder = tmp_path_factory.mktemp("vela")
    for seed, data in enumerate((trained(0), trained(1), trained(0, kept=0.1))):
        (folder / "net.tflite").write_bytes(data)
        options = ("--accelerator-config=ethos-u55-128", f"--output-dir={seed}")
        run(tool("vela"), "net.tflite", *options, cwd=folder)
    (folder / "net.tflite").unlink()
    return folder / "0", folder / "1", folder / "2"


def joined(path, data, *vela):
    path.write_bytes(data)
    (model,), notices = read_models(path, vela)
    return model.npu is not None, [notice.code for notice in notices]


@pytest.mark.parametrize("name", ["net.tflite", "renamed.tflite"])
def test_the_weights_tell_whatever_the_name(tmp_path, outputs, name):
    own, other, _ = outputs
    compiled = (own / "net_vela.tflite").read_bytes()
    assert joined(tmp_path / name, compiled, own) == (True, [])
    for data in (trained(0), compiled):
        assert joined(tmp_path / name, data, other) == (False, ["vela-mismatch"])


@pytest.mark.parametrize("name", ["net.tflite", "renamed.tflite"])
def test_a_pruned_copy_with_the_same_biases_is_another_model(tmp_path, outputs, name):
    dense, _, pruned = outputs
    assert joined(tmp_path / name, trained(0), pruned) == (False, ["vela-ambiguous"])
    assert joined(tmp_path / name, trained(0, kept=0.1), dense) == (False, ["vela-ambiguous"])
    assert joined(tmp_path / name, trained(0, kept=0.1), pruned)[0] == (name == "net.tflite")


def test_another_name_needs_the_file_that_the_run_is_named_after(tmp_path, outputs):
    output = shutil.copytree(outputs[0], tmp_path / "vela" / "output")
    renamed, barely_pruned = tmp_path / "renamed.tflite", trained(0, kept=0.99)
    assert joined(renamed, trained(0), output) == (False, ["vela-ambiguous"])
    (tmp_path / "vela" / "net.tflite").write_bytes(trained(0))
    assert joined(renamed, trained(0), output) == (True, [])
    assert joined(tmp_path / "net.tflite", barely_pruned, output) == (False, ["vela-ambiguous"])


def test_a_compiled_model_of_another_name_is_not_matched_by_its_size(tmp_path, outputs):
    summary = shutil.copy(next(outputs[0].glob("*summary*")), tmp_path / "summary.csv")
    data = (outputs[0] / "net_vela.tflite").read_bytes()
    assert joined(tmp_path / "twin.tflite", data, summary) == (False, ["vela-ambiguous"])


def test_the_structure_alone_is_not_enough(tmp_path, outputs):
    summary = tmp_path / "copy" / "summary.csv"
    summary.parent.mkdir()
    shutil.copy(next(outputs[0].glob("*summary*")), summary)
    assert joined(tmp_path / "twin.tflite", trained(1), summary) == (False, ["vela-ambiguous"])
    assert joined(tmp_path / "net.tflite", trained(0), summary) == (True, [])


def test_a_run_for_another_npu_is_not_a_compiled_models(tmp_path, outputs):
    text = next(outputs[0].glob("*summary*")).read_text()
    (tmp_path / "summary.csv").write_text(text.replace("U55_128", "U55_256"))
    data = (outputs[0] / "net_vela.tflite").read_bytes()
    result = joined(tmp_path / "net.tflite", data, tmp_path / "summary.csv")
    assert result == (False, ["vela-mismatch"])
