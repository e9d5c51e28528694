import json
from pathlib import Path

import pytest

from tests.support import zoo
from tests.support.needs import shared_files
from west_memreport.analysis.models.arena import MARGIN
from west_memreport.analysis.models.describe import describe
from west_memreport.analysis.models.planner import ArenaBuffer, planned_size
from west_memreport.readers.models.tflite import read_graph

MEASURED = json.loads(Path(__file__).with_name("measured_arenas.json").read_text())["models"]


def model_of(data, kernels="reference"):
    return describe("model", read_graph(data), len(data), kernels)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_estimate_is_the_measured_minimum_and_the_margin(name):
    data = zoo.MODELS[name]()
    for kernels, minimum in MEASURED[name].items():
        spare = model_of(data, kernels).arena.estimate - MARGIN - minimum
        # TFLite Micro leaves the size of a scratch buffer unset if its subgraph never runs.
        is_defined = (name, kernels) != ("two_signatures", "cmsis-nn-mve")
        assert spare >= 0 and (spare <= 16 or not is_defined), kernels


@pytest.mark.parametrize("path", shared_files("models/truth.json"))
def test_real_models_give_their_measured_figures(path):
    for name, truth in json.loads(path.read_text())["models"].items():
        data = (path.parent / name).read_bytes()
        model = model_of(data)
        assert model.weights.constant_bytes == truth["const_bytes_unique_buffers"], name
        assert model.arena.activations == truth["planner_head"], name
        minimum = truth["cortex_m4_reference"]["min_arena"]
        assert minimum <= model.arena.estimate <= minimum + max(minimum // 10, 1000), name
        if "live_bytes_per_op" in truth:
            first = [[x.operator, x.live_bytes] for x in model.layers if x.subgraph == 0]
            assert first == truth["live_bytes_per_op"], name
            weighted = (x for x in model.layers if "CONV" in x.operator or "FULLY" in x.operator)
            assert sum(layer.macs for layer in weighted) == truth["macs_conv_dw_fc"], name
        for kernels, key in (
            ("reference", "cortex_m4_reference"),
            ("cmsis-nn", "cortex_m4_cmsis_nn"),
            ("cmsis-nn-mve", "cortex_m55_cmsis_nn"),
        ):
            arena = model_of(data, kernels).arena
            assert arena.activations + arena.scratch == truth[key]["head"], (name, key)
            assert arena.persistent == truth[key]["tail"], (name, key)


def test_a_buffer_takes_the_lowest_gap_that_is_free_all_its_life():
    assert (
        planned_size([ArenaBuffer(64, 0, 1), ArenaBuffer(48, 1, 2), ArenaBuffer(32, 2, 3)]) == 112
    )
    assert (
        planned_size([ArenaBuffer(64, 0, 1), ArenaBuffer(48, 1, 2), ArenaBuffer(32, 1, 3)]) == 144
    )
    assert planned_size([ArenaBuffer(32, 0, 1, offset=48), ArenaBuffer(48, 0, 1)]) == 80
    assert planned_size([ArenaBuffer(32, 0, 1, offset=48), ArenaBuffer(64, 0, 1)]) == 144


def test_says_what_it_assumes_of_an_operator_it_does_not_know():
    model = model_of(zoo.one_layer((1, 8), lambda net, x: net.op("MyFilter", [x])))
    assert any("no scratch buffer for MyFilter" in text for text in model.arena.assumptions)
    assert any("optimised kernels are left out" in text for text in model.arena.assumptions)
