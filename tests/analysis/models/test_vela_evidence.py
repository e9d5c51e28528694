"""A run of Vela is not given to another model of the same structure."""

import random
import shutil
import struct

import pytest

from tests.support import zoo
from tests.support.needs import run, tool
from west_memreport.analysis.models.inputs import read_models


def trained(seed):
    net, chance = zoo.Net(), random.Random(seed)
    biases = struct.pack("<16i", *(chance.randrange(-90_000, 90_000) for _ in range(16)))
    x, weights = net.input(1, 32), net.filter([16, 32])
    bias = net.tensor([16], "int32", zoo.SCALE**2, buffer=net.model.buffer(biases))
    return net.end(net.op("FULLY_CONNECTED", [x, weights, bias], [1, 16], (8, {})))


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """The folders of two trainings of `net`, of which only Vela's output is left."""
    folder = tmp_path_factory.mktemp("vela")
    for seed in (0, 1):
        (folder / "net.tflite").write_bytes(trained(seed))
        options = ("--accelerator-config=ethos-u55-128", f"--output-dir={seed}")
        run(tool("vela"), "net.tflite", *options, cwd=folder)
    (folder / "net.tflite").unlink()
    return folder / "0", folder / "1"


def joined(path, data, *vela):
    path.write_bytes(data)
    (model,), notices = read_models(path, vela)
    return model.npu is not None, [notice.code for notice in notices]


@pytest.mark.parametrize("name", ["net.tflite", "renamed.tflite"])
def test_the_weights_tell_whatever_the_name(tmp_path, outputs, name):
    own, other = outputs
    for data in (trained(0), (own / "net_vela.tflite").read_bytes()):
        assert joined(tmp_path / name, data, own) == (True, [])
        assert joined(tmp_path / name, data, other) == (False, ["vela-mismatch"])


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
