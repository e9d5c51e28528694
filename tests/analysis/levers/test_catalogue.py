"""Which levers and advice a build has, on firmware of our own."""

import re

import pytest

from tests.support.configurable import Product, part
from tests.support.firmware import ARM
from tests.support.needs import run, tool
from west_memreport.analysis.levers.known import knowledge
from west_memreport.analysis.levers.sizes import stack_levers, unproven
from west_memreport.pipeline.levers import estimate
from west_memreport.records.levers import HARMS, LOSSES
from west_memreport.records.stacks import Assumption, Stack


def driver(name, number, more=""):
    return f"""
static const char {name}_api[900] = "{name}";
__attribute__((used, section(".device"))) const void *const __device_dts_ord_{number} = {name}_api;
{more}
"""


INTERFACE = '__attribute__((used, section(".net_if"))) static const int interface = 1;'
PARTS = {
    "IDLE_SENSOR": driver("idle", 1),
    "USED_SENSOR": driver("used", 2),
    "MODEM": driver("modem", 3, INTERFACE),
    "SELECTED": part("selected", 700),
    "GUARDED": part("guarded", 700),
    "STACK_CANARIES": part("canaries", 700),
    "TESTED": part("tested", 700),
    "SPARE": part("spare", 700),
}
KCONFIG = """
config HOLDER
\tdef_bool y
\tselect SELECTED
config STACK_CANARIES
\tbool "Canaries"
\tdefault y
\tdepends on GUARDED
config ISR_TABLES_LOCAL_DECLARATION
\tbool "Local tables"
config LTO
\tbool "LTO"
\tdepends on ISR_TABLES_LOCAL_DECLARATION
config NEWLIB_LIBC
\tdef_bool y
config NEWLIB_LIBC_NANO
\tbool "Nano"
\tdepends on HAS_NANO
"""
MAIN = """
extern const void *const __device_dts_ord_2;
#define NUMBERS {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6, 2, 6, 4, 3, 3, 8, 3, 2, 7, 9, 5}
int gains[32] = NUMBERS, state[200] = {1};
const int first[32] = NUMBERS, second[32] = NUMBERS;
volatile int i;
volatile double level;
int main(void) {
#ifdef CONFIG_TESTED
  i = 2;
#endif
  level *= 1.5;
  return gains[i] + state[i] + first[i] + second[i + 1] + !__device_dts_ord_2;
}
"""


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("levers"), PARTS, kconfig=KCONFIG, main=MAIN)
    assert product.build()[1] == 0, product.done.output
    (product.image,) = estimate(product.build_dir, None, (), ()).images
    product.levers = {next(iter(v.settings))[7:]: v for v in product.image.levers}
    return product


def test_only_what_kconfig_would_take_and_nothing_relies_on_is_offered(product):
    assert set(product.levers) == {"LTO", "IDLE_SENSOR", "TESTED", "SPARE"}


def test_a_known_lever_brings_the_values_that_it_depends_on_and_no_guess_is_shown(product):
    lever = product.levers["LTO"]
    assert lever.settings == {"CONFIG_LTO": "y", "CONFIG_ISR_TABLES_LOCAL_DECLARATION": "y"}
    assert (lever.saves, lever.harm) == (None, "nothing")


def test_a_lever_whose_option_has_no_line_in_the_configuration_can_be_kept(product):
    (image,) = estimate(product.build_dir, None, (), ["CONFIG_LTO"]).images
    assert "CONFIG_LTO" not in [lever.option for lever in image.levers]


def test_unknown_options_and_idle_drivers_are_left_to_the_user(product):
    assert [name for name, lever in product.levers.items() if lever.automatic] == ["LTO"]


def test_advice_names_soft_float_a_writable_table_and_a_copy(product):
    (double,) = (advice for advice in product.image.advice if advice.kind == "double")
    others = [advice for advice in product.image.advice if advice is not double]
    listing = run(tool("arm-none-eabi-nm"), "-S", product.build_dir / "zephyr/zephyr.elf").stdout
    multiply = int(re.search(r"(\w+) \w __aeabi_dmul", listing)[1], 16)
    libgcc = run(tool("arm-none-eabi-gcc"), *ARM, "-print-libgcc-file-name").stdout.strip()
    in_libgcc = run(tool("arm-none-eabi-nm"), "-S", libgcc).stdout
    for_floats = int(re.search(r"(\w+) \w __aeabi_fmul", in_libgcc)[1], 16)

    assert "`double` arithmetic in main" in double.what
    assert double.saves["FLASH"] == pytest.approx(multiply - for_floats, rel=0.15)
    assert {(re.search("gains|state|first", a.what)[0], *a.saves.items()) for a in others} == {
        ("gains", ("RAM", 128)),
        ("first", ("FLASH", 128)),
        ("state", ("RAM", 800)),
        ("state", ("FLASH", 784)),
    }


def stack(bound, verdict="holds", size=4096, **more):
    return Stack("s", "s", size, "CONFIG_S", bound, None, bound, verdict, **more)


@pytest.mark.parametrize(
    ("stacks", "expected"),
    [
        ([stack(1024)], ("1152", True)),
        ([stack(1024), stack(2048)], ("2304", True)),
        ([stack(1024, fatal_bound=2048)], ("2304", True)),
        ([stack(1024, assumptions=(Assumption("recursion", "r"),))], ("1280", False)),
        ([stack(1024, fatal_bound=5000)], None),
        ([stack(1024), stack(None, "unknown")], None),
        ([stack(4000)], None),
    ],
)
def test_a_stack_is_lowered_to_a_margin_above_the_worst_of_its_bounds(stacks, expected):
    levers = [c.lever for c in stack_levers(stacks, {"CONFIG_S": "4096"})]
    assert [(v.settings["CONFIG_S"], v.automatic) for v in levers] == [expected] * bool(expected)


def test_a_lowered_stack_has_to_hold_in_the_build_that_has_it():
    levers = list(stack_levers([stack(1024)], {"CONFIG_S": "4096"}))
    assert not unproven(levers, [stack(1100, size=1152)])
    for result in ([stack(1200, "can overflow", 1152)], [stack(None, "unknown", 1152)], []):
        assert unproven(levers, result) == levers


def test_the_data_file_is_well_formed_and_turns_off_no_safeguard():
    known = knowledge()
    for lever in known.levers:
        assert lever.harm in HARMS and lever.loss in LOSSES and lever.loses.endswith(".")
        is_a_bundle = not lever.settings.keys().isdisjoint(("CONFIG_LOG", "CONFIG_SHELL_MINIMAL"))
        assert 1 <= lever.weight <= (30 if is_a_bundle else 9)
        assert lever.guess or not lever.blind
        for name, value in (lever.settings | lever.also).items():
            assert re.fullmatch(r"[yn]|\d+", value)
            assert value != "n" or name == "CONFIG_WDT_SHELL" or not known.safeguards.match(name)


def test_an_option_that_would_take_its_callers_with_it_is_not_offered(tmp_path):
    product = Product(tmp_path, {"ENGINE": part("engine", 700), "SPARE": part("spare", 700)})
    (tmp_path / "app/src/job.c").write_text(
        "int engine_run(int);" + part("job", 8).replace("job_state[i]", "engine_run(i)")
    )
    with (tmp_path / "app/CMakeLists.txt").open("a") as file:
        file.write("if(CONFIG_ENGINE)\n  target_sources(app PRIVATE src/job.c)\nendif()\n")
    assert product.build()[1] == 0, product.done.output
    (image,) = estimate(product.build_dir, None, (), ()).images
    assert [lever.settings for lever in image.levers] == [{"CONFIG_SPARE": "n"}]


HEAP = "char heap[CONFIG_HEAP_MEM_POOL_SIZE + 1]; void *k_malloc(int n) { return heap + n; }"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("0", ("0", True, "unused")),
        ("!k_malloc(4)", ("320", True, "unused")),
        ("!k_malloc(4) + sizeof(struct { int resource_pool; })", ("1024", False, "feature")),
        ("!k_malloc(*(volatile int *)0x40000000)", ("1024", False, "feature")),
    ],
)
def test_the_heap_is_cut_by_itself_only_as_far_as_the_code_shows_it_unused(
    tmp_path, call, expected
):
    kconfig = 'config HEAP_MEM_POOL_SIZE\n\tint "Heap"\n\tdefault 4096\n'
    main = f"void *k_malloc(int); int main(void) {{ return {call}; }}"
    kernel = part("kernel", 8, more=HEAP).replace("kernel_state[i];", "heap[i];")
    parts = {"WATCHDOG": f"extern char heap[];\n{kernel}"}
    product = Product(tmp_path, parts, kconfig=kconfig, main=main)
    assert product.build()[1] == 0, product.done.output
    (image,) = estimate(product.build_dir, None, (), ()).images
    levers = [(*v.settings.values(), v.automatic, v.loss) for v in image.levers]
    assert levers == [expected]
    (image,) = estimate(product.build_dir, None, (), (), ["CONFIG_HEAP_MEM_POOL_SIZE"]).images
    assert [(v.automatic, v.loss) for v in image.levers] == [(True, "unused")]


@pytest.mark.parametrize(("backends", "loss"), [("", "unused"), ("LONG(1)", "diagnostics")])
def test_logging_is_unused_only_if_it_has_no_backend(tmp_path, backends, loss):
    product = Product(tmp_path, {"LOG": part("log", 900)})
    script = tmp_path / "os/link.ld"
    area = f"  log_backend_area : {{ _start = .; {backends} }} > FLASH\n  .data :"
    script.write_text(script.read_text().replace("  .data :", area))
    assert product.build()[1] == 0, product.done.output
    (image,) = estimate(product.build_dir, None, (), ()).images
    assert [(v.option, v.loss) for v in image.levers] == [("CONFIG_LOG", loss)]


@pytest.mark.parametrize(("text", "loss"), [("%5d", "unused"), ("at %-8.*f V", "feature")])
def test_a_smaller_printf_is_the_user_s_and_is_unused_if_no_string_needs_more(tmp_path, text, loss):
    main = f'const char *volatile text = "{text}"; int main(void) {{ return *text; }}'
    product = Product(tmp_path, {"CBPRINTF_FP_SUPPORT": part("floats", 900)}, main=main)
    assert product.build()[1] == 0, product.done.output
    for allow in ([], ["CONFIG_CBPRINTF_FP_SUPPORT"]):
        ((lever,),) = (i.levers for i in estimate(product.build_dir, None, (), (), allow).images)
        assert (lever.automatic, lever.loss) == (bool(allow), loss if allow else "feature")
