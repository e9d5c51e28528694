import csv
import io
import json
import sys

import jsonschema
import pytest

from tests.support import zoo
from tests.support.model_firmware import array, link, tflite_micro
from tests.support.needs import PROJECT, memreport, run
from west_memreport.pipeline.analyzer import analyze

STRIPES = zoo.stripe_model()


@pytest.fixture
def stripes(tmp_path):
    (tmp_path / "stripes.tflite").write_bytes(STRIPES)
    return tmp_path / "stripes.tflite"


def models(*arguments):
    return json.loads(memreport("model", *arguments, "--format", "json").stdout)["models"]


def test_json_has_the_published_keys(stripes):
    result = json.loads(memreport("model", stripes, "--format", "json").stdout)
    assert list(result) == ["schema_version", "warnings", "models"]
    (model,) = result["models"]
    assert (model["name"], model["file_bytes"], model["npu"]) == ("stripes", len(STRIPES), None)
    assert (model["macs"], model["weights"]["constant_bytes"]) == (7064, 68)
    assert (model["arena"]["activations"], model["arena"]["reserved"]) == (1040, None)
    assert {"name", "operator", "live_bytes", "macs", "cycles"} <= model["layers"][0].keys()


@pytest.mark.parametrize("format_name", ["text", "markdown"])
def test_text_and_markdown_show_weights_layers_and_assumptions(stripes, format_name):
    text = memreport("model", stripes, "--format", format_name).stdout
    for words in ("Original weights", "AVERAGE_POOL_2D", "sets the peak: CONV_2D", "32-bit target"):
        assert words in text


def test_html_names_the_model(stripes):
    assert "stripes" in memreport("model", stripes, "--format", "html").stdout


def test_output_dir_gets_a_report_that_reads_back(stripes, tmp_path):
    assert memreport("model", stripes, "--output-dir", tmp_path / "out").stdout == ""
    assert models(tmp_path / "out" / "memreport.json") == models(stripes)
    assert (tmp_path / "out" / "memreport.html").is_file()


def test_csv_has_unique_columns_and_every_subgraph(tmp_path):
    (tmp_path / "branches.tflite").write_bytes(zoo.branches())
    text = memreport("model", tmp_path / "branches.tflite", "--format", "csv").stdout
    header, *rows = csv.reader(io.StringIO(text))
    assert len(set(header)) == len(header)
    assert [row[header.index("subgraph")] for row in rows] == ["0", "1", "1", "2", "2"]


def test_a_layers_name_stays_text(tmp_path):
    name = "=cmd|<b>\x1b[2J"
    data = zoo.one_layer((1, 4), lambda net, x: net.op("RELU", [x], name=name))
    (tmp_path / "net.tflite").write_bytes(data)
    text, markdown, table = (
        memreport("model", tmp_path / "net.tflite", "--format", format_name).stdout
        for format_name in ("text", "markdown", "csv")
    )
    assert "\x1b" not in text and "<b>" not in markdown and ",'=cmd" in table


def test_needs_neither_numpy_nor_tensorflow(stripes):
    code = (
        "import sys; from west_memreport.cli.main import main; main(['model', sys.argv[1]]);"
        "sys.exit(len({'numpy', 'tensorflow', 'flatbuffers', 'tflite'} & set(sys.modules)))"
    )
    assert run(sys.executable, "-c", code, stripes, cwd=PROJECT, check=False).returncode == 0


def test_a_model_is_known_by_its_content(tmp_path):
    (tmp_path / "net.bin").write_bytes(zoo.MODELS["depthwise_5x5"]())
    (model,) = models(tmp_path / "net.bin", "--kernels", "cmsis-nn")
    assert model["arena"]["scratch"] == 24 * 25 * 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.tflite", STRIPES[:900], "is cut off"),
        ("empty.tflite", b"", "is empty"),
        ("picture.tflite", b"\x89PNG\r\n\x1a\n" + bytes(99), "is not a TFLite model"),
        ("net.onnx", b"\x08\x07\x12\x07pytorch", "is not a TFLite model"),
        ("lfs.tflite", b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        ("other.csv", b"a,b\n1,2\n", "is neither"),
        ("missing.tflite", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_clear_line(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    done = memreport("model", tmp_path / name, check=False)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert f"{name}: {cause}" in done.stderr


def test_a_firmware_shows_its_model_and_what_is_left(tmp_path):
    text = memreport("model", link(tmp_path, array("net", STRIPES) + "char arena[9000];")).stdout
    assert "Model net" in text and "could be given back" in text
    assert f"{32768 - 9000:,}" in text


def test_a_firmware_without_a_model_says_so(tmp_path):
    done = memreport("model", link(tmp_path, ""), "--format", "json")
    assert json.loads(done.stdout)["models"] == []
    assert "no model was found" in done.stderr


def regions_of(elf):
    return {region.name: region.free for region in analyze(elf).images[0].regions}


def most_of(model):
    return model["arena"]["estimate"] + model["arena"]["allowance"]


def test_fit_predicts_what_a_relink_gives(tmp_path):
    new = zoo.classifier(width=24)
    (tmp_path / "new.tflite").write_bytes(new)
    names = ("AVERAGE_POOL_2D", "CONV_2D", "FULLY_CONNECTED", "RESHAPE", "SOFTMAX")
    runtime = tflite_micro(*((n, 4) for n in (*names, "ADD", "DEPTHWISE_CONV_2D", "MAX_POOL_2D")))
    elf = link(tmp_path / "old", runtime + array("net", STRIPES) + "char arena[2560];")
    (model,) = models(tmp_path / "new.tflite", "--fit", elf)
    fit, needed = model["fit"], most_of(model)
    assert (fit["fits"], fit["replaces"], fit["arena_growth"]) == (True, "net", needed - 2560)
    assert fit["new_operators"] == []
    relinked = link(tmp_path / "new", runtime + array("net", new) + f"char arena[{needed}];")
    assert {region["name"]: region["free"] for region in fit["regions"]} == regions_of(relinked)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [({"flash": "4K"}, [False, True]), ({"flash": "1M", "ram": "3K"}, [True, False])],
)
def test_fit_names_the_region_that_would_overflow(tmp_path, sizes, expected):
    (tmp_path / "new.tflite").write_bytes(zoo.classifier(width=24))
    elf = link(tmp_path, array("net", STRIPES) + "char arena[2560];", **sizes)
    (model,) = models(tmp_path / "new.tflite", "--fit", elf)
    assert [region["fits"] for region in model["fit"]["regions"]] == expected
    assert "does not fit" in memreport("model", tmp_path / "new.tflite", "--fit", elf).stdout


def test_fit_shrinks_an_arena_only_if_its_region_overflows(tmp_path, stripes):
    source = array("g_model", STRIPES) + "char arena[40000]; namespace tflite { void run() {} }"
    (roomy,) = models(stripes, "--fit", link(tmp_path / "roomy", source, ram="64K"))
    (tight,) = models(stripes, "--fit", link(tmp_path / "tight", source, flash="1M", fits=False))
    assert (roomy["fit"]["fits"], roomy["fit"]["arena_growth"]) == (True, 0)
    assert tight["fit"]["regions"][1]["free"] > 0 and tight["fit"]["arena_growth"] < -36000


def test_fit_asks_which_of_several_models_to_replace(tmp_path, stripes):
    other = zoo.classifier()
    elf = link(tmp_path, array("one", STRIPES) + array("other", other))
    done = memreport("model", stripes, "--fit", elf, check=False)
    assert done.returncode == 2 and "--replace one or other" in done.stderr
    (model,) = models(stripes, "--fit", elf, "--replace", "other")
    flash = model["fit"]["regions"][0]
    assert flash["delta"] - flash["code"] == len(STRIPES) - len(other)


def test_fit_leaves_a_shared_arena_large_enough_for_the_other_model(tmp_path, stripes):
    source = array("one", STRIPES) + array("other", zoo.classifier(width=24)) + "char arena[2560];"
    elf = link(tmp_path, source)
    needed = max(map(most_of, models(elf)))
    (model,) = models(stripes, "--fit", elf, "--replace", "one")
    assert model["fit"]["arena_growth"] == needed - 2560


def test_fit_adds_the_model_to_a_firmware_without_one(tmp_path, stripes):
    (model,) = models(stripes, "--fit", link(tmp_path, "char buffer[100];"))
    deltas = [region["delta"] - region["code"] for region in model["fit"]["regions"]]
    assert (model["fit"]["replaces"], deltas) == (None, [len(STRIPES), most_of(model)])


def test_json_follows_its_schema(stripes):
    schema = json.loads((PROJECT / "west_memreport" / "schema" / "model.schema.json").read_text())
    result = json.loads(memreport("model", stripes, "--format", "json").stdout)
    jsonschema.validate(result, schema)
    result["models"][0]["macs"] = "many"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(result, schema)
