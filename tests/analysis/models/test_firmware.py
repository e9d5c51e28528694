import io
import sys
import zipfile

import pytest

from tests.support import model_firmware, zoo
from tests.support.model_firmware import array, link
from tests.support.needs import PROJECT, run, tool
from west_memreport.analysis.models.runtimes import runtime_owners
from west_memreport.base.settings import Settings
from west_memreport.pipeline.analyzer import analyze
from west_memreport.records.models import Model
from west_memreport.records.report import Item
from west_memreport.records.serial import from_data, parse_json, to_json
from west_memreport.render.document import to_text
from west_memreport.render.model import summary_blocks

pytestmark = pytest.mark.usefixtures("measured_runtime")

STRIPES = zoo.stripe_model()
RUNTIME = "namespace tflite { extern const char table[300] = {1}; char state[20]; }\n"


def analyzed(path, **settings):
    report = analyze(path, Settings(**settings))
    (image,) = report.images
    for part in image.inference.regions if image.inference else ():
        assert part.model + part.arena + part.runtime + part.rest == image.region(part.name).used
    ours = ("arena-", "vela-", "no-such-symbol")
    return image, [notice for notice in report.warnings if notice.code.startswith(ours)]


def shares(image):
    return {part.name: (part.model, part.arena, part.runtime) for part in image.inference.regions}


def test_finds_model_arena_and_runtime_with_no_settings(tmp_path):
    decoys = "char malloc_arena[9000]; char *arena_pointer;"
    source = array("blob", STRIPES) + "namespace app { char tensor_arena[2560]; }" + decoys
    image, notices = analyzed(link(tmp_path, source + RUNTIME))
    (model,) = image.models
    assert (model.name, model.file_bytes, model.region) == ("blob", len(STRIPES), "FLASH")
    arena = model.arena
    assert (arena.symbol, arena.reserved, arena.verdict) == ("tensor_arena", 2560, "fits")
    assert shares(image) == {"FLASH": (len(STRIPES), 0, 300), "RAM": (0, 2560, 20)}
    assert not notices
    assert "Arena tensor_arena: 2,560 B reserved" in to_text(summary_blocks(image))
    assert from_data(Model, parse_json(to_json(model), tmp_path), tmp_path) == model


def test_a_firmware_without_a_model_imports_nothing_for_one(tmp_path):
    elf = link(tmp_path, "char tensor_arena[2000];")
    code = (
        "import sys; from west_memreport import analyze; analyze(sys.argv[1]);"
        "print(*sorted(name for name in sys.modules if '.models.' in name or name.endswith('records.models')))"
    )
    imported = run(sys.executable, "-c", code, elf, cwd=PROJECT).stdout.split()
    assert imported == ["west_memreport.analysis.models.attach"]
    assert summary_blocks(analyzed(elf)[0]) == []


def test_bytes_that_only_look_like_a_model_are_not_one(tmp_path):
    source = array("text", b"\x08\0\0\0TFL3 is the identifier") + array("head", STRIPES[:300])
    image, _ = analyzed(link(tmp_path, source))
    assert (image.models, image.inference) == ((), None)


def test_finds_models_inside_a_larger_array(tmp_path):
    other = zoo.classifier()
    image, _ = analyzed(link(tmp_path, array("assets", b"abc" + STRIPES + other + bytes(999))))
    assert [(model.name, model.file_bytes) for model in image.models] == [
        ("assets+0x3", len(STRIPES)),
        (f"assets+{3 + len(STRIPES):#x}", len(other)),
    ]
    assert shares(image)["FLASH"][0] == len(STRIPES) + len(other)


def test_a_models_archive_of_labels_is_part_of_it(tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as labels:
        labels.writestr("labels.txt", "horizontal\nvertical\n" * 9)
    data = STRIPES + archive.getvalue()
    assert analyzed(link(tmp_path, array("net", data)))[0].models[0].file_bytes == len(data)


def test_finds_a_model_in_a_stripped_elf(tmp_path):
    elf = link(tmp_path / "build", array("blob", STRIPES))
    run(tool("arm-none-eabi-strip"), elf, "-o", tmp_path / "bare.elf")
    (model,) = analyzed(tmp_path / "bare.elf")[0].models
    assert (model.name, model.file_bytes) == (f"model@{model.address:#x}", len(STRIPES))


def test_a_model_that_is_not_const_counts_in_both_regions(tmp_path):
    image, _ = analyzed(link(tmp_path, array("blob", STRIPES, const=False)))
    (model,) = image.models
    assert (model.region, model.load_region) == ("RAM", "FLASH")
    assert shares(image) == {"FLASH": (len(STRIPES), 0, 0), "RAM": (len(STRIPES), 0, 0)}


def test_a_const_model_in_mapped_flash_is_not_told_to_be_const(tmp_path, monkeypatch):
    mapped = model_firmware.SCRIPT.replace(
        "  RAM (rw)", "  DROM (r) : ORIGIN = 1M, LENGTH = 1M\n  RAM (rw)"
    )
    mapped = mapped.replace("*(.rodata*) }} > FLASH", "*(.rodata*) }} > DROM AT > FLASH")
    monkeypatch.setattr(model_firmware, "SCRIPT", mapped)
    for const, words in ((True, "stored in FLASH, and mapped"), (False, "declared const")):
        (model,) = analyzed(link(tmp_path, array("blob", STRIPES, const)))[0].models
        assert [words in note for note in model.notes] == [True]


@pytest.mark.parametrize(
    ("sizes", "verdicts"),
    [
        ((1200, 1400), ["fits", "fits"]),
        ((2000, 600), ["fits", "too-small"]),
        ((300, 2000), ["too-small", "fits"]),
    ],
)
def test_each_part_of_an_arena_in_two_is_held_against_its_own_need(tmp_path, sizes, verdicts):
    source = array("net", STRIPES)
    source += f"char persistent_arena[{sizes[0]}], non_persistent_arena[{sizes[1]}];"
    image, notices = analyzed(link(tmp_path, source))
    arena = image.models[0].arena
    assert ([pool.verdict for pool in arena.pools], arena.reserved) == (verdicts, sum(sizes))
    assert (arena.verdict == "fits") == ("too-small" not in verdicts) == (not notices)


@pytest.mark.parametrize(
    ("size", "verdict", "words"),
    [(2000, "too-small", "is too small"), (2100, "too-small", "may be"), (3000, "fits", None)],
)
def test_warns_of_an_arena_that_is_too_small(tmp_path, size, verdict, words):
    image, notices = analyzed(link(tmp_path, array("net", STRIPES) + f"char arena[{size}];"))
    assert image.models[0].arena.verdict == verdict
    assert [words in notice.message for notice in notices] == ([True] if words else [])


def test_says_what_an_oversized_arena_could_give_back(tmp_path):
    image, _ = analyzed(link(tmp_path, array("net", STRIPES) + "char arena[20000];"))
    arena = image.models[0].arena
    assert arena.verdict == "oversized"
    assert (20000 - arena.reclaimable) / arena.estimate == pytest.approx(1.1, abs=0.01)


def test_the_user_can_name_the_arena(tmp_path):
    elf = link(tmp_path, array("net", STRIPES) + "char tensor_arena[500], pool[3000];")
    image, notices = analyzed(elf, arena=("po*", "missing"))
    assert image.models[0].arena.reserved == 3000
    assert [notice.message for notice in notices] == [
        "no symbol matches the arena pattern 'missing'"
    ]


def test_models_get_the_arenas_that_are_named_after_them(tmp_path):
    models = array("wake_model", STRIPES) + array("kws_model", zoo.classifier())
    image, _ = analyzed(link(tmp_path, models + "char kws_arena[4000], wake_arena[9000];"))
    assert {m.name: m.arena.reserved for m in image.models} == {
        "wake_model": 9000,
        "kws_model": 4000,
    }


def test_nothing_of_a_shared_arena_is_called_spare(tmp_path):
    models = array("one", STRIPES) + array("other", zoo.classifier())
    image, _ = analyzed(link(tmp_path, models + "char arena[20000];"))
    assert [(m.arena.reserved, m.arena.reclaimable) for m in image.models] == [(20000, None)] * 2
    assert shares(image)["RAM"][1] == 20000


@pytest.mark.parametrize(
    ("more", "flags", "size", "verdict", "words"),
    [
        (array("other", STRIPES), [], 2560, None, "loaded at once"),
        (array("other", STRIPES), [], 5120, "fits", None),
        ("char second_arena[300];", [], 2560, None, "may be any of"),
        ("char second_arena[2400];", [], 9000, "fits", None),
        ('extern "C" void esp_nn_conv_s8() {}', [], 9000, None, "kernels of esp_nn"),
        ("enum E {A} e;", ["-mcpu=cortex-m4", "-fno-short-enums"], 2560, None, "32-bit Arm"),
        ("enum E {A} e;", ["-mcpu=cortex-m4", "-fno-short-enums"], 4500, "fits", "32-bit Arm"),
    ],
    ids=range(7),
)
def test_an_arena_fits_only_if_it_covers_what_is_in_doubt(
    tmp_path, more, flags, size, verdict, words
):
    elf = link(tmp_path, array("net", STRIPES) + f"char arena[{size}];" + more, *flags)
    arena = analyzed(elf)[0].models[0].arena
    assert (arena.verdict, arena.reclaimable) == (verdict, None)
    assert [words in doubt for doubt in arena.doubts] == ([True] if words else [])


def test_no_arena_is_known_to_be_enough_for_a_custom_operator(tmp_path):
    data = zoo.one_layer((1, 4), lambda net, x: net.op("MyOp", [x]))
    image, _ = analyzed(link(tmp_path, array("net", data) + "char arena[9000];"))
    assert (image.models[0].arena.verdict, image.models[0].arena.most) == (None, None)
    assert "or more; may be too small" in to_text(summary_blocks(image))


@pytest.mark.parametrize(
    ("flags", "kernels"),
    [
        (["-mcpu=cortex-m4"], "cmsis-nn"),
        (["-mcpu=cortex-m55", "-mfloat-abi=hard"], "cmsis-nn-mve"),
        (["-mcpu=cortex-m55+nomve", "-mfloat-abi=hard"], "cmsis-nn"),
    ],
)
def test_the_estimate_is_for_the_kernels_that_are_linked(tmp_path, flags, kernels):
    source = array("net", STRIPES) + 'extern "C" void arm_convolve_s8() {}'
    image, _ = analyzed(link(tmp_path, source, *flags))
    assert image.models[0].arena.kernels == kernels
    assert [runtime.name for runtime in image.inference.runtimes] == ["CMSIS-NN"]


def test_after_an_overflow_the_map_gives_model_arena_and_runtime(tmp_path):
    source = array("g_model", STRIPES) + "char tensor_arena[40000];" + RUNTIME
    image, _ = analyzed(link(tmp_path, source, fits=False))
    (model,) = image.models
    assert (model.file_bytes, model.arena.reserved) == (len(STRIPES), 40000)
    assert model.arena.estimate is None
    assert shares(image) == {"FLASH": (len(STRIPES), 0, 300), "RAM": (0, 40000, 20)}


def test_microtvm_comes_from_the_ledger(tmp_path):
    source = array("global_const_workspace", bytes(range(200))) + array("own_weights", b"\1" * 70)
    source += 'char global_workspace[900], own_pool[40]; extern "C" void tvmgen_default_run() {}'
    elf = link(tmp_path, source)
    image, _ = analyzed(elf)
    (model,) = image.models
    assert (model.format, model.file_bytes, model.arena.reserved) == ("microtvm", 200, 900)
    assert [runtime.name for runtime in image.inference.runtimes] == ["microTVM"]
    (model,) = analyzed(elf, model_constants=("own_w*",), model_workspace=("own_pool",))[0].models
    assert (model.weights.constant_bytes, model.arena.estimate) == (70, 40)


def test_velas_output_joins_the_model_that_it_is_for(tmp_path):
    (tmp_path / "net.tflite").write_bytes(zoo.classifier())
    run(tool("vela"), "net.tflite", "--verbose-performance", cwd=tmp_path)
    output = tmp_path / "output"
    source = array("plain", STRIPES)
    both = source + array("compiled", (output / "net_vela.tflite").read_bytes())
    image, notices = analyzed(link(tmp_path / "both", both), vela=(output,))
    assert {m.name: m.npu is not None for m in image.models} == {"plain": False, "compiled": True}
    assert not notices
    elf = link(tmp_path / "one", source)
    assert [notice.code for notice in analyzed(elf, vela=(output,))[1]] == ["vela-mismatch"]
    image, notices = analyzed(elf, vela=(tmp_path / "gone.csv",))
    assert (len(image.models), [notice.code for notice in notices]) == (1, ["vela-unreadable"])


@pytest.mark.parametrize(
    ("source", "archive", "runtime"),
    [
        ("lib/tflite-micro/tensorflow/lite/micro/kernels/cmsis_nn/conv.cc", None, "TFLite Micro"),
        (None, "lib/libtensorflow-microlite.a(conv.o)", "TFLite Micro"),
        ("modules/lib/cmsis-nn/Source/NNSupportFunctions/a.c", None, "CMSIS-NN"),
        ("modules/hal/ethos_u/src/ethosu_driver.c", None, "Ethos-U driver"),
        ("app/model/runtime/src/runtime/crt/memory/page_allocator.c", None, "microTVM"),
        ("zephyr/samples/modules/tflite-micro/tflm_ethosu/src/main.cpp", None, None),
        ("modules/lib/cmsis-dsp/Source/arm_fir.c", None, None),
    ],
)
def test_tells_a_runtime_by_where_its_code_comes_from(source, archive, runtime):
    item = Item("FLASH", 0, 4, "helper", "helper", "text", archive, False, source, "code")
    assert runtime_owners([item]) == [runtime]
