import json
from dataclasses import replace

import pytest

from tests.support import model_firmware, programs, zoo
from tests.support.model_firmware import array, link, tflite_micro, zephyr_options
from tests.support.needs import memreport, run, tool
from west_memreport.pipeline.analyzer import analyze
from west_memreport.pipeline.models import fit_report
from west_memreport.records.flash import Partition, Slot
from west_memreport.render.document import to_text
from west_memreport.render.model import model_blocks

pytestmark = pytest.mark.usefixtures("measured_runtime")

STRIPES = zoo.stripe_model()
KERNELS = [
    (name, 4) for name in ("AVERAGE_POOL_2D", "CONV_2D", "FULLY_CONNECTED", "RESHAPE", "SOFTMAX")
]
RUNS_STRIPES = array("net", STRIPES) + "char arena[2560];" + tflite_micro(*KERNELS)
ZEPHYR = zephyr_options("SIZE_OPTIMIZATIONS", "DT_HAS_GPIO_KEYS_ENABLED")
DRIVER = 'extern "C" void ethosu_invoke_v3() {}\n' + tflite_micro(("ETHOSU", 4), *KERNELS)


def fitted(tmp_path, data, build, report=None):
    (tmp_path / "new.tflite").write_bytes(data)
    found = fit_report(tmp_path / "new.tflite", (), None, report or analyze(build), build, None)
    return found.images[0].models[0]


@pytest.mark.parametrize(("flash", "fits"), [("4K", False), ("48K", None), ("128K", True)])
def test_the_runtime_that_a_build_lacks_is_counted(tmp_path, flash, fits):
    """The sample, which has this model, links 40 KB of TFLite Micro and the C library that it uses."""
    fit = fitted(tmp_path, STRIPES, link(tmp_path, ZEPHYR + "char b[9];", flash=flash)).fit
    region = fit.regions[0]
    assert (fit.fits, fit.adds_runtime, len(fit.new_operators)) == (fits, True, 5)
    assert region.delta - region.code == len(STRIPES) and 40_000 < region.code < 65_000
    assert any("too close to call" in reason for reason in fit.reasons) == (fits is None)


@pytest.mark.parametrize("options", ["", ZEPHYR + zephyr_options("NEWLIB_LIBC")], ids=range(2))
def test_a_build_unlike_the_tables_gets_a_wider_range(tmp_path, options):
    fit = fitted(tmp_path, STRIPES, link(tmp_path, options + "char b[9];", flash="128K")).fit
    assert fit.fits is None and fit.regions[0].most > 3 * fit.regions[0].code


def test_a_new_runtime_needs_room_for_its_stack(tmp_path):
    """The sample has an arena of 2,560 B, and adds 3 KiB to the main stack."""
    fit = fitted(tmp_path, STRIPES, link(tmp_path, ZEPHYR + "char b[9];", flash="1M", ram="5K")).fit
    assert (fit.fits, [region.fits for region in fit.regions]) == (None, [True, None])


def test_on_another_processor_missing_code_is_unknown(tmp_path):
    elf = link(tmp_path, ZEPHYR + "char b[9];", "-mcpu=cortex-r5", flash="9M")
    fit = fitted(tmp_path, STRIPES, elf).fit
    assert (fit.fits, fit.regions[0].code) == (None, None) and "Cortex-M only" in fit.reasons[0]


def test_only_kernels_that_are_not_linked_are_counted(tmp_path):
    new = zoo.one_layer((1, 4), lambda net, x: net.op("TANH", [x]))
    without = fitted(tmp_path, new, link(tmp_path / "a", ZEPHYR + RUNS_STRIPES)).fit
    assert (without.adds_runtime, without.new_operators) == (False, ("TANH",))
    assert 2000 < without.regions[0].code < 15_000
    source = RUNS_STRIPES + "namespace tflite { void Register_TANH() {} }"
    linked = fitted(tmp_path, new, link(tmp_path / "b", source)).fit
    assert (linked.fits, linked.new_operators, linked.regions[0].code) == (True, (), 0)


def test_a_kernel_for_one_type_does_not_serve_another(tmp_path):
    elf = link(tmp_path, tflite_micro(("FULLY_CONNECTED_INT8", 4)))
    for kind, lacking in (("int8", ()), ("float32", ("FULLY_CONNECTED",))):
        net = zoo.Net(kind)
        data = net.end(net.dense(net.input(1, 8), 4))
        assert fitted(tmp_path, data, elf).fit.new_operators == lacking


def test_an_operator_that_has_no_kernel_anywhere_is_not_said_to_fit(tmp_path):
    new = zoo.one_layer((1, 4), lambda net, x: net.op("GELU", [x]))
    fit = fitted(tmp_path, new, link(tmp_path, RUNS_STRIPES)).fit
    assert fit.fits is None and "no kernel for GELU" in fit.reasons[0]


def test_a_stripped_firmware_is_not_said_to_lack_the_room(tmp_path):
    elf = link(tmp_path, RUNS_STRIPES, flash="8K")
    run(tool("arm-none-eabi-strip"), elf, "-o", tmp_path / "bare.elf")
    assert fitted(tmp_path, STRIPES, tmp_path / "bare.elf").fit.fits is None


def test_the_partition_can_be_tighter_than_the_region(tmp_path):
    elf = link(tmp_path, RUNS_STRIPES)
    report = analyze(elf)
    slot = Slot("image-0", 0, 65536, 512, 60000, 336, 4588, headroom=100)
    report = replace(report, images=(replace(report.images[0], slot=slot),))
    fit = fitted(tmp_path, STRIPES + bytes(101), elf, report).fit
    assert [(r.name, r.fits) for r in fit.regions if "RAM" not in r.name] == [
        ("FLASH", True),
        ("image-0 (partition)", False),
    ]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vela")
    (folder / "net.tflite").write_bytes(STRIPES)
    run(tool("vela"), "net.tflite", "--accelerator-config=ethos-u55-128", cwd=folder)
    return (folder / "output" / "net_vela.tflite").read_bytes()


@pytest.mark.parametrize(
    ("source", "fits", "words"),
    [
        (ZEPHYR + RUNS_STRIPES, False, "no such NPU"),
        (RUNS_STRIPES, None, "no Ethos-U driver"),
        (ZEPHYR + zephyr_options("DT_HAS_ARM_ETHOS_U_ENABLED"), None, "set CONFIG_ETHOS_U"),
        (DRIVER + zephyr_options("ETHOS_U55_256"), False, "the build is for ethos-u55-256"),
        (DRIVER, None, "whether the build's NPU is that one"),
        (
            DRIVER + zephyr_options("ETHOS_U55_128"),
            None,
            "Whether the NPU can read the model in FLASH",
        ),
    ],
    ids=["no NPU", "not Zephyr", "no driver", "other NPU", "unnamed NPU", "same NPU"],
)
def test_a_compiled_model_needs_its_npu(tmp_path, compiled, source, fits, words):
    model = fitted(tmp_path, compiled, link(tmp_path, source, flash="1M"))
    assert (model.accelerator, model.fit.fits) == ("ethos-u55-128", fits)
    assert words in model.fit.reasons[0]


@pytest.mark.parametrize(("ram", "fits"), [("RAM", True), ("DTCM", None)])
def test_the_npu_reaches_what_a_compiled_model_uses_now(tmp_path, monkeypatch, compiled, ram, fits):
    monkeypatch.setattr(model_firmware, "SCRIPT", model_firmware.SCRIPT.replace("RAM", ram))
    source = DRIVER + zephyr_options("ETHOS_U55_128") + array("net", compiled) + "char arena[9000];"
    fit = fitted(tmp_path, compiled, link(tmp_path, source)).fit
    assert fit.fits is fits
    assert ["write the arena in DTCM" in reason for reason in fit.reasons] == [True] * (not fits)


def test_a_model_on_the_cpu_shows_nothing_of_the_npus_reach(tmp_path, compiled):
    source = DRIVER + zephyr_options("ETHOS_U55_128") + array("net", STRIPES) + "char arena[9000];"
    fit = fitted(tmp_path, compiled, link(tmp_path, source)).fit
    assert fit.fits is None and "can write the arena in RAM is not known" in fit.reasons[1]


@pytest.mark.parametrize(("room", "fits"), [(63, False), (64, True)])
def test_an_image_must_end_before_a_partition_that_is_in_use(tmp_path, room, fits):
    elf = link(tmp_path, RUNS_STRIPES)
    report = analyze(elf)
    flash, ram = report.images[0].regions
    flash = replace(flash, limit=flash.used + room, limited_by="storage", free=room)
    report = replace(report, images=(replace(report.images[0], regions=(flash, ram)),))
    model = fitted(tmp_path, STRIPES + bytes(64), elf, report)
    row = model.fit.regions[0]
    assert (model.fit.fits, row.size, row.limited_by) == (fits, flash.limit, "storage")
    assert ("not fit before the partition storage" in to_text(model_blocks(model))) == (not fits)


@pytest.mark.parametrize(("room", "fits"), [(63, None), (64, True)])
def test_room_that_something_else_may_take_is_not_counted_on(tmp_path, room, fits):
    elf = link(tmp_path, RUNS_STRIPES)
    report = analyze(elf)
    (image,) = report.images
    flash, ram = image.regions
    limit = flash.used + room
    own, spare = Partition("code", "rom", 0, limit, "app"), Partition("spare", "rom", limit, 4096)
    checked = (replace(own, in_use=True), spare)
    slot = Slot("image-0", 0, 65536, 0, 0, 0, 0, 900, estimate="a guess", sure_headroom=room)
    for words, change in (
        (
            "partition spare",
            {"regions": (replace(flash, sure_limit=limit), ram), "partitions": checked},
        ),
        ("partition spare", {"partitions": (own, spare)}),
        ("a guess", {"slot": slot}),
    ):
        changed = replace(report, images=(replace(image, **change),))
        fit = fitted(tmp_path, STRIPES + bytes(64), elf, changed).fit
        assert (fit.fits, words in " ".join(fit.reasons)) == (fits, not fits)


@pytest.mark.parametrize("how", ["attribute", "script"])
def test_padding_is_between_the_least_and_the_most(tmp_path, monkeypatch, how):
    """Sixteen more bytes move an aligned table, or the section's end, by a KiB."""
    table = (
        'extern const char table[16] __attribute__((section(".rodata.z"), aligned(1024))) = {1};'
    )
    if how == "script":
        script = model_firmware.SCRIPT.replace("*(.rodata*)", "*(.rodata*) . = ALIGN(1024);")
        monkeypatch.setattr(model_firmware, "SCRIPT", script)
        table = ""
    rest = "char arena[2560];" + tflite_micro(*KERNELS)
    filler = array("filler", b"\1" * 8)

    def image_with(name, data, filler, **sizes):
        elf = link(tmp_path / name, rest + filler + array("net", data) + table, **sizes)
        return elf, analyze(elf).images[0]

    net = image_with("first", STRIPES, filler)[1].models[0]
    filler = array("filler", b"\1" * (8 + -(net.address + len(STRIPES)) % 1024))
    elf, old = image_with("old", STRIPES, filler)
    real = image_with("new", STRIPES + bytes(16), filler)[1].regions[0].used - old.regions[0].used
    row = fitted(tmp_path, STRIPES + bytes(16), elf).fit.regions[0]
    assert row.least <= row.delta == 16 and real == row.most == 1024


def test_an_arena_on_a_heap_is_only_known_to_hold_the_present_model(tmp_path):
    elf = link(tmp_path, RUNS_STRIPES.replace("arena[2560]", "heap[2560]"))
    assert fitted(tmp_path, STRIPES, elf).fit.fits
    fit = fitted(tmp_path, zoo.stripe_model(32), elf).fit
    assert fit.fits is None and "may be on a heap" in fit.reasons[0]


def test_so_does_a_delegated_program(tmp_path):
    assert fitted(tmp_path, programs.delegated(), link(tmp_path, ZEPHYR)).fit.fits is False


def test_a_dimension_of_minus_one_is_not_passed_over(tmp_path):
    elf = link(tmp_path, RUNS_STRIPES)
    model = fitted(tmp_path, zoo.one_layer((-1, 4), lambda net, x: net.softmax(x)), elf)
    assert model.fit.fits is None and "holds -1" in model.fit.reasons[0]
    for signature, words in (((-1, 4), "batch dimension is -1"), ((1, -1), "cannot resize")):
        net = zoo.Net()
        data = net.end(net.softmax(net.input(1, 4, signature=signature)))
        model = fitted(tmp_path, data, elf)
        assert model.fit.fits and words in model.notes[0]


def test_each_part_of_a_split_arena_grows_by_itself(tmp_path):
    source = RUNS_STRIPES.replace(
        "arena[2560]", "persistent_arena[9000], non_persistent_arena[1400]"
    )
    model = fitted(tmp_path, zoo.classifier(width=24), link(tmp_path, source))
    kept, lent = model.arena.pools
    assert (kept.verdict, lent.verdict) == ("oversized", "too-small")
    assert model.fit.arena_growth == lent.estimate - 1400


@pytest.mark.parametrize(
    ("source", "flash", "status"),
    [(RUNS_STRIPES, "64K", 0), (ZEPHYR, "4K", 1), (ZEPHYR, "48K", 1)],
    ids=["fits", "does not", "unknown"],
)
def test_strict_fails_unless_it_fits(tmp_path, source, flash, status):
    (tmp_path / "new.tflite").write_bytes(STRIPES)
    command = ("model", tmp_path / "new.tflite", "--fit", link(tmp_path, source, flash=flash))
    assert memreport(*command, "--strict", check=False).returncode == status
    assert ("it fits" in memreport(*command).stdout) == (status == 0)
    assert json.loads(memreport(*command, "--format", "json").stdout)["models"][0]["fit"]


def test_a_few_bytes_of_the_library_are_not_the_runtime(tmp_path):
    elf = link(tmp_path, "namespace tflite { int state = 1; }")
    assert fitted(tmp_path, STRIPES, elf).fit.adds_runtime


@pytest.mark.parametrize("was_const", [True, False])
def test_an_array_that_is_not_const_takes_ram_too(tmp_path, was_const):
    rest = "char arena[2560];" + tflite_micro(*KERNELS)
    elf = link(tmp_path / "old", array("net", STRIPES, was_const) + rest)
    source = array("net", STRIPES + bytes(64), const=False)
    (tmp_path / "net.cc").write_text(source)
    fit = fit_report(tmp_path / "net.cc", (), None, analyze(elf), elf, None).images[0].models[0].fit
    relinked = analyze(link(tmp_path / "new", source + rest)).images[0]
    assert [r.free for r in fit.regions] == pytest.approx([r.free for r in relinked.regions], abs=4)


@pytest.mark.parametrize(("source", "weights"), [("float32", "int8"), ("uint8", "int8")])
def test_a_quantisation_that_tflite_micro_refuses_is_not_said_to_fit(tmp_path, source, weights):
    net = zoo.Net(source)
    layer = net.op("FULLY_CONNECTED", [net.input(1, 4), net.constant([4, 4], weights)])
    fit = fitted(tmp_path, net.end(layer), link(tmp_path, RUNS_STRIPES)).fit
    assert fit.fits is None and "full int8 quantisation" in fit.reasons[0]


def test_a_custom_kernels_share_of_the_arena_is_unknown(tmp_path):
    data = zoo.one_layer((1, 4), lambda net, x: net.op("MyOp", [x]))
    source = array("net", data) + 'char arena[9000]; const char *name = "MyOp";'
    elf = link(tmp_path, source + tflite_micro(*KERNELS))
    model = fitted(tmp_path, data, elf)
    assert (model.fit.fits, model.fit.new_operators) == (None, ())
    assert "arena_used_bytes()" in model.fit.reasons[0]
    assert model.arena.reclaimable is analyze(elf).images[0].models[0].arena.reclaimable is None


@pytest.mark.parametrize(("ram", "fits"), [("2600", None), ("8K", True)])
def test_models_in_one_arena_may_be_loaded_together(tmp_path, ram, fits):
    elf = link(tmp_path, RUNS_STRIPES + array("other", STRIPES), ram=ram)
    (tmp_path / "new.tflite").write_bytes(STRIPES)
    report = fit_report(tmp_path / "new.tflite", (), None, analyze(elf), elf, "net")
    fit = report.images[0].models[0].fit
    assert (fit.fits, fit.arena_growth) == (fits, 0)
