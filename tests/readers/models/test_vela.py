import csv
import io
import re
import shutil

import pytest

from tests.support import zoo
from tests.support.needs import SHARED_DATA, run, shared_files, tool
from west_memreport.analysis.models.inputs import read_models
from west_memreport.base.errors import InputError
from west_memreport.readers.models.vela import read_runs
from west_memreport.readers.models.vela_csv import read_vela_csv

SUMMARY = """\
experiment,network,core_clock,weights_storage_area,inference_time,sram_memory_used,\
dram_memory_used,on_chip_flash_memory_used,off_chip_flash_memory_used,{},nn_macs,cycles_total
default,net,500000000.0,Off-chip Flash,6.4e-06,2.125,0.0,0.0,1.5,{},18432,3200.0
"""
WEIGHTS = "total_original_weights,total_npu_encoded_weights"
OLD_WEIGHTS = "total_original_weights,total_npu_weights,total_npu_encoded_weights"
CURRENT = SUMMARY.format(WEIGHTS, "1152,1440")
OLDER_HEADER = (
    "TFLite_operator,NNG Operator,SRAM Usage,Peak%,Op Cycles,Network%,NPU,SRAM AC,DRAM AC,"
    "OnFlash AC,OffFlash AC,MAC Count,Network%,Util%,Name\n"
)
OLDER = f"""\
"
####
Performance for NPU Subgraph main_split_1"
{OLDER_HEADER}CONV_2D,Conv2DBias,1088,50.0,1200.0,37.5,1200.0,300.0,0.0,0.0,64.0,4608,25.0,3.125,a
{OLDER_HEADER}CONV_2D,Conv2DBias,2176,100.0,2000.0,62.5,2000.0,5.0,0.0,0.0,0.0,13824,75.0,5.5,"b,c"
"""
FIRST_FORM = """\
TFLite_operator,NNG_operator,SRAM_usage,Peak,Op_cycles,Network,NPU,SRAM_AC,DRAM_AC,OnFlash_AC,\
OffFlash_AC,MAC_count,Network,Util,Name
CONV_2D,Conv2DBias,1088,50.0,1200.0,0.375,1200.0,300.0,0.0,0.0,64.0,4608,0.25,0.03125,a
"""
NEWER = """\
Original Operator,NNG Operator,Target,Staging Usage,Peak% (Staging),Op Cycles,Network% (cycles),\
NPU,SRAM AC,DRAM AC,OnFlash AC,OffFlash AC,MAC Count,Network% (MAC),Util% (MAC),Name
Conv2D,Conv2D,NPU,1088,NaN,1200,37.5,1200,300,0,0,64,4608,25,3.125,b,c
Conv2D,Relu,NPU,0,0.0,0,0.0,0,0,0,0,0,0,0.0,100,
N/A,Relu,CPU,1088,50,2000,62.5,2000,9,0,0,0,64,1,0.5,fused
Sin,Passthrough,CPU,0,0.0,0,0.0,0,0,0,0,0,0,0.0,100,sin
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "net.csv").write_bytes(text.encode(encoding))
        summaries, layers = read_vela_csv(tmp_path / "net.csv")
        return summaries or layers

    return read_text


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("weights_compression_ratio", "1.25", (None, None, 1.25)),
        (OLD_WEIGHTS, "0,0,0", (None, None, None)),
        (OLD_WEIGHTS, "1152,1440", (1152, 1440, 1.25)),
        (WEIGHTS, "1152,1440", (1152, 1440, 1.25)),
        (WEIGHTS, "0,0", (0, 0, None)),
    ],
    ids=["2.x", "3.0-3.2", "3.3-3.5", "3.6-on", "all-cpu"],
)
def test_reads_the_summary_of_each_version(read, header, values, expected):
    (summary,) = read(SUMMARY.format(header, values))
    weights, npu = summary.weights, summary.npu
    assert (weights.original_bytes, weights.encoded_bytes, weights.ratio) == expected
    assert (npu.sram_bytes, npu.flash_bytes, npu.macs, npu.cycles) == (2176, 1536, 18432, 3200)


def test_reads_every_subgraph_and_both_network_columns(read):
    assert [(x.subgraph, x.name, x.cycle_share, x.mac_share) for x in read(OLDER)] == [
        (0, "a", 0.375, 0.25),
        (1, "b,c", 0.625, 0.75),
    ]


def test_the_first_form_has_fractions_but_for_the_peak(read):
    assert read(FIRST_FORM) == read(OLDER)[:1]


def test_the_newer_cores_placeholders_are_unknown(read):
    assert [(x.name, x.target, x.cycles, x.peak_share, x.utilisation) for x in read(NEWER)] == [
        ("b,c", "npu", 1200, None, 0.03125),
        ("", "npu", 0, 0, None),
        ("fused", "npu", 2000, 0.5, 0.005),
        ("sin", "cpu", None, None, None),
    ]


def saved_again(text, delimiter, number):
    rows = list(csv.reader(io.StringIO(text)))
    width = max(map(len, rows))
    out = io.StringIO()
    for row in [["Vela results"], [], *rows, []]:
        cells = [number(c) if re.fullmatch(r"[\d.]+(e-\d+)?", c) else c for c in row]
        csv.writer(out, delimiter=delimiter).writerow(cells + [""] * (width + 1 - len(row)))
    return out.getvalue()


@pytest.mark.parametrize("text", [CURRENT, SUMMARY.format(OLD_WEIGHTS, "1152,1440"), OLDER, NEWER])
@pytest.mark.parametrize(
    ("delimiter", "number", "encoding"),
    [
        (",", lambda cell: f"{float(cell):G}", "utf-8-sig"),
        (",", lambda cell: f"{float(cell):,}", "utf-8"),
        (";", lambda cell: cell.replace(".", ","), "cp1252"),
        (";", lambda cell: f"{float(cell):_}".replace(".", ",").replace("_", "."), "utf-8"),
        ("\t", lambda cell: f"{float(cell):_}".replace("_", "\u202f"), "utf-16"),
    ],
)
def test_a_file_saved_by_a_spreadsheet_reads_the_same(read, text, delimiter, number, encoding):
    assert read(saved_again(text, delimiter, number), encoding) == read(text)


@pytest.mark.parametrize("text", [SUMMARY.format(OLD_WEIGHTS, "1152,1440"), OLDER])
def test_totals_and_units_that_a_user_adds_are_skipped(read, text):
    assert read(f"{text}\nTotal,,3264,,3200\n,,bytes,%,cycles\n") == read(text)


def test_a_column_added_to_a_shifted_summary_does_not_hide_the_shift(read):
    text = SUMMARY.format(OLD_WEIGHTS, "1152,1440")
    header, row = text.splitlines()
    assert read(f"{header},remark\n{row},,faster\n") == read(text)


def test_a_number_that_the_spreadsheet_kept_as_text_reads_the_same(read):
    text = CURRENT.replace(",", ";").replace(".", ",").replace("6,4e", "6.4e")
    assert read(text) == read(CURRENT)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("name,size\nmain,4\n", "neither a TFLite model nor"),
        (CURRENT.partition("\n")[0], "no figures"),
        (CURRENT[:-15], r"net.csv:2: is cut off"),
        (OLDER[:-30], r"net.csv:7: is cut off"),
        (CURRENT.replace("18432", "many"), "nn_macs should be a number, not 'many'"),
        (OLDER.replace("37.5", "375"), "decimal mark lost"),
        ("network;sram_memory_used\nnet;2.125\n", "may or may not have decimals"),
        ("network,sram_memory_used,cycles_npu,cycles_total\nnet,2,3000,32", "in its last figure"),
        (CURRENT + "1,2\n" * 50_001, "limit of 50,000 rows"),
        (CURRENT + "1," * 2000, "limit of 1,000 cells"),
        (CURRENT + 'a,"' + "1\n" * 70_000, "cut off or damaged"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_an_error_that_names_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_per_layer_table_goes_to_the_configuration_that_wrote_it(tmp_path):
    (tmp_path / "net_summary_A.csv").write_text(CURRENT.replace("3200.0", "999"))
    (tmp_path / "net_summary_B.csv").write_text(CURRENT)
    (tmp_path / "net_per-layer.csv").write_text(OLDER)
    assert [len(found.rows) for found in read_runs([tmp_path])] == [0, 2]
    (found,) = read_runs([tmp_path / "net_per-layer.csv", tmp_path / "net_summary_B.csv"])
    assert (found.summary.npu.cycles, len(found.rows)) == (3200, 2)


def test_a_spreadsheets_unicode_text_is_recognised(tmp_path):
    (tmp_path / "net.txt").write_text(CURRENT.replace(",", "\t"), "utf-16")
    assert read_models(tmp_path / "net.txt")[0][0].npu.cycles == 3200


def test_no_layer_is_blamed_for_a_peak_far_above_them_all(tmp_path):
    (tmp_path / "net_per-layer.csv").write_text(OLDER)
    (tmp_path / "net_summary_A.csv").write_text(CURRENT)
    layers = read_models(tmp_path)[0][0].layers
    assert [(x.is_peak, x.peak_share == 1) for x in layers] == [(False, False), (True, True)]
    (tmp_path / "net_summary_A.csv").write_text(CURRENT.replace("2.125", "32.0"))
    (model,), _ = read_models(tmp_path)
    assert not any(layer.is_peak for layer in model.layers)
    assert any("peak of 32,768 B" in note for note in model.notes)


def assert_matches_console(folder, console):
    def printed(label):
        match = re.search(rf"^{label} +([\d.]+) ", console, re.M)
        return match and match[1]

    (model,), notices = read_models(folder)
    npu, weights = model.npu, model.weights
    assert not notices
    for label, size in {
        "Total SRAM used": npu.sram_bytes,
        "Total DRAM used": npu.dram_bytes,
        "Total On-chip Flash used": npu.on_chip_flash_bytes,
        "Total Off-chip Flash used": npu.off_chip_flash_bytes,
    }.items():
        if printed(label):
            assert printed(label) == f"{size / 1024:.2f}"
        else:  # Vela prints no memory that is unused, and none at all for a model on the CPU
            assert size == 0 or npu.cycles == 0
    sizes = printed("Original Weights Size"), printed("NPU Encoded Weights Size")
    if printed("NPU Weights Size") or not sizes[0]:  # 3.0 to 3.2 print zeros, and 2.x nothing
        assert (weights.original_bytes, weights.encoded_bytes) == (None, None)
    else:
        assert sizes == tuple(
            f"{n / 1024:.2f}" for n in (weights.original_bytes, weights.encoded_bytes)
        )
    if ratio := re.search(r"Compression Ratio +([\d.]+)", console):
        assert ratio[1] == f"{weights.ratio:.2f}"
    assert printed("Neural network macs") == str(model.macs)
    for label, cycles in {
        "Total cycles": npu.cycles,
        "NPU cycles": npu.npu_cycles,
        "SRAM Access cycles": npu.sram_cycles,
        "DRAM Access cycles": npu.dram_cycles,
        "On-chip Flash Access cycles": npu.on_chip_flash_cycles,
        "Off-chip Flash Access cycles": npu.off_chip_flash_cycles,
    }.items():
        assert printed(label) is None or abs(int(printed(label)) - cycles) <= 1
    if any(folder.glob("*per-layer.csv")):
        assert_layers_match_console(model, console)
    return model


def assert_layers_match_console(model, console):
    rows = re.findall(r"^\S+ +(\w+) +(?:[NC]PU +)?((?:(?:[\d.]+|nan) +){12})", console, re.M)
    rows = [figures.split() for operator, figures in rows if operator != "Passthrough"]
    layers = [layer for layer in model.layers if layer.cycles is not None]
    # Vela's shares are of its SRAM figure. Ours are of the peak's layer, where one is marked.
    peak = next((layer.live_bytes for layer in model.layers if layer.is_peak), None)
    if any(layer.is_peak for layer in layers):
        assert peak == max(int(row[0]) for row in rows)
    for row, x in zip(rows, layers, strict=True):
        whole = (x.sram_bytes, x.cycles, x.npu_cycles, x.sram_cycles, x.dram_cycles)
        whole += (x.on_chip_flash_cycles, x.off_chip_flash_cycles, x.macs)
        assert whole == pytest.approx([int(row[i]) for i in (0, 2, 4, 5, 6, 7, 8, 9)], abs=1)
        shares = (x.peak_share, x.cycle_share, x.mac_share, x.utilisation if x.cycles else 1)
        of_peak, *others = (float(row[i]) / 100 for i in (1, 3, 10, 11))
        assert shares == pytest.approx([int(row[0]) / peak if peak else of_peak, *others], abs=1e-4)
    if "CPU operators = 0" in console:
        assert all(layer.target != "cpu" for layer in model.layers)


@pytest.mark.parametrize("console", shared_files("vela/*/*/console.txt"))
def test_real_runs_give_what_vela_printed(console):
    model = assert_matches_console(console.parent, console.read_text())
    (source,), notices = read_models(SHARED_DATA / f"models/{model.name}.tflite", [console.parent])
    assert not notices and source.npu == model.npu


@pytest.mark.parametrize("path", shared_files("vela/*/kws*/console.txt"))
def test_a_real_run_is_not_taken_for_another_real_model(path):
    for other in SHARED_DATA.glob("models/*.tflite"):
        if other.stem != "kws_ref_model":
            (model,), (notice,) = read_models(other, [path.parent])
            assert (model.npu, notice.code) == (None, "vela-mismatch")


@pytest.fixture(scope="module", params=[[], ["--debug-force-legacy-core"]], ids=["newer", "older"])
def compiled(request, tmp_path_factory):
    """Our model with a CPU fallback, the installed Vela's output folder, and its console."""
    folder = tmp_path_factory.mktemp("vela")
    (folder / "net.tflite").write_bytes(zoo.fallback())
    options = ["--accelerator-config=ethos-u55-128", "--verbose-performance", "--verbose-weights"]
    done = run(tool("vela"), "net.tflite", *options, *request.param, cwd=folder)
    return folder / "net.tflite", folder / "output", done.stdout


def test_the_installed_vela_gives_what_it_prints(compiled):
    _, output, console = compiled
    model = assert_matches_console(output, console)
    assert model.compiled
    assert [layer.target for layer in model.layers] == ["npu", "cpu", "cpu", "cpu", "npu"]
    assert [layer.operator for layer in model.layers if layer.is_peak] == ["SIN"]
    assert any("encoded weights are Vela's figure" in note for note in model.notes)


def test_velas_rows_get_the_source_models_shapes_and_weights(compiled):
    source, output, _ = compiled
    (model,), _ = read_models(source, [output])
    assert [layer.target for layer in model.layers] == ["npu", "cpu", "cpu", "cpu", "npu"]
    last = model.layers[-1]
    assert (last.outputs, last.weight_bytes) == (("int8[1x8x8x16]",), 16 * 72 + 16 * 4)
    assert last.cycles > 0


def test_the_run_of_another_model_is_left_out_with_a_warning(compiled, tmp_path):
    (tmp_path / "other.tflite").write_bytes(zoo.classifier())
    (model,), (notice,) = read_models(tmp_path / "other.tflite", [compiled[1]])
    assert model.npu is None
    assert "belongs to another model" in notice.message


def test_a_compiled_model_of_another_run_is_left_out_with_a_warning(compiled, tmp_path):
    shutil.copy(compiled[1] / "net_vela.tflite", tmp_path)
    (tmp_path / "net_summary_A.csv").write_text(CURRENT)
    (model,), (notice,) = read_models(tmp_path)
    assert (model.format, notice.code) == ("vela", "vela-mismatch")
