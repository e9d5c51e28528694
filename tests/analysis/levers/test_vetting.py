"""Which levers the search may take, with all that Kconfig drags along, on firmware of our own."""

import pytest

from tests.support.configurable import Product, part
from west_memreport.pipeline.levers import estimate
from west_memreport.readers.kconfig import read_config

KNOWN = """LOG KERNEL_SHELL DEVICE_SHELL DEVMEM_SHELL GPIO_SHELL I2C_SHELL ADC_SHELL THREAD_NAME
BOOT_BANNER STATS_NAMES ASSERT SHELL_HISTORY"""
UNKNOWN = "SHELL ACME_DEBUG ACME_SHELL MQTT_LIB_TLS OSDP_SC_ENABLED SECURE_STORAGE BT_DIS"
RISKY = "BT_GATT_CACHING CBPRINTF_FP_SUPPORT MCUMGR_GRP_STAT"
DRAGGED = "MCUMGR_TRANSPORT_SHELL LOG_UPLOAD SELECTED IMPLIED FOLLOWER"
KCONFIG = """
config MCUMGR_TRANSPORT_SHELL
\tbool "Transport"
\tdefault y
\tdepends on SHELL
config LOG_UPLOAD
\tbool "Upload"
\tdefault y
\tdepends on LOG
config SELECTED
\tbool "Selected"
config IMPLIED
\tbool "Implied"
config FOLLOWER
\tbool "Follower"
\tdefault DEVMEM_SHELL
config LINE_LENGTH
\tint "Line"
\tdefault 256 if DEVMEM_SHELL
\tdefault 64
config FALLBACK
\tdef_bool !GPIO_SHELL
config KERNEL_SHELL
\tbool "Kernel"
\tdefault y
\tselect SELECTED
config DEVICE_SHELL
\tbool "Device"
\tdefault y
\timply IMPLIED
"""
MAIN = """
#include "threads.h"
#define __ASSERT(test, text)
int main(void) {
  __ASSERT(start_motor() == 0, "no motor");
#ifdef CONFIG_I2C_SHELL
  return 3;
#endif
  return NAME;
}
"""


def levers_of(product, allow=()):
    allowed = [f"CONFIG_{name}" for name in allow]
    (image,) = estimate(product.build_dir, None, (), (), allowed).images
    return {lever.option.removeprefix("CONFIG_"): lever for lever in image.levers}


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    parts = {n: part(n.lower(), 600) for n in f"{KNOWN} {UNKNOWN} {RISKY} {DRAGGED}".split()}
    product = Product(tmp_path_factory.mktemp("vetting"), parts, kconfig=KCONFIG, main=MAIN)
    with (product.folder / "app/CMakeLists.txt").open("a") as file:
        file.write("if(CONFIG_ADC_SHELL)\n  target_sources(app PRIVATE src/job.c)\nendif()\n")
    (product.folder / "app/src/job.c").write_text(part("job", 8))
    header = "#define k_thread_name_get(thread) 0\n#define NAME k_thread_name_get(0)\n"
    (product.folder / "app/src/threads.h").write_text(header)
    assert product.build()[1] == 0, product.done.output
    product.levers = levers_of(product)
    return product


def test_only_known_levers_that_drag_nothing_unknown_are_automatic(product):
    automatic = {name for name, lever in product.levers.items() if lever.automatic}
    assert automatic == {
        *("KERNEL_SHELL", "DEVICE_SHELL", "DEVMEM_SHELL", "BOOT_BANNER", "SHELL_HISTORY")
    }


def test_an_unknown_option_is_listed_and_not_classed_by_its_name(product):
    assert {product.levers[name].harm for name in UNKNOWN.split()} == {"feature"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("SHELL", "update path"),
        ("SHELL", "CONFIG_MCUMGR_TRANSPORT_SHELL"),
        ("MCUMGR_TRANSPORT_SHELL", "update path"),
        ("LOG", "CONFIG_LOG_UPLOAD"),
        ("GPIO_SHELL", "CONFIG_FALLBACK"),
        ("BT_GATT_CACHING", "bonded peers"),
        ("BT_DIS", "Bluetooth service"),
        ("SECURE_STORAGE", "stored"),
        ("CBPRINTF_FP_SUPPORT", "JSON"),
        ("STATS_NAMES", "stored or sent"),
        ("THREAD_NAME", "reads threads' names"),
        ("ASSERT", "start_motor() at app/src/main.c:5"),
        ("I2C_SHELL", "app/src/main.c"),
        ("ADC_SHELL", "app/src/job.c"),
    ],
)
def test_a_lever_that_is_left_to_the_user_says_why(product, name, words):
    assert words in product.levers[name].loses


def test_what_a_lever_would_deselect_or_lower_is_held_as_it_was(product, tmp_path):
    names = ["KERNEL_SHELL", "DEVICE_SHELL", "DEVMEM_SHELL"]
    values = [f"-D{n}={v}" for name in names for n, v in product.levers[name].settings.items()]
    assert product.build(*values, into=tmp_path)[1] == 0

    before, after = (read_config(b / "zephyr/.config") for b in (product.build_dir, tmp_path))
    assert before.items() ^ after.items() == {(f"CONFIG_{name}", "y") for name in names}


@pytest.mark.parametrize("allow", ["LOG", "LOG_UPLOAD"])
def test_a_lever_is_allowed_by_its_own_option_or_by_all_that_it_drags(product, allow):
    levers = levers_of(product, [allow])
    assert levers["LOG"].automatic and not levers["SHELL"].automatic
    assert levers["LOG"].also_changes == {"CONFIG_LOG_UPLOAD": "n"}


def test_an_overflow_suggests_no_lever_that_is_left_to_the_user(tmp_path):
    parts = {n: part(n.lower(), 3000) for n in ("BT_GATT_CACHING", "LOG", "LOG_UPLOAD", "ASSERT")}
    kconfig = 'config LOG_UPLOAD\n\tbool "Upload"\n\tdefault y\n\tdepends on LOG\n'
    product = Product(tmp_path, parts, kconfig=kconfig, conf="CONFIG_FLASH_SIZE=10\n")
    assert product.build(verb="memreport")[1]

    assert "CONFIG_ASSERT=n" in product.done.stderr
    assert "CONFIG_LOG" not in product.done.stderr and "CONFIG_BT_" not in product.done.stderr


PORT = """
static const char port_api[900] = "port";
__attribute__((used, section(".device"))) const void *const __device_dts_ord_1 = port_api;
"""
GPIOTE = 'static const char t[200] = "t"; int gpiote(int i) { return t[i]; }'
USES_PORT = (
    "extern const void *const __device_dts_ord_1; int main(void) { return !__device_dts_ord_1; }"
)


@pytest.mark.parametrize(
    ("main", "conf", "offered"),
    [
        ("int main(void) { return 0; }", "", True),
        (USES_PORT, "", False),
        ("int main(void) { return 0; }", "CONFIG_NRFX_GPIOTE=y\n", False),
    ],
)
def test_a_known_driver_is_taken_only_if_it_and_its_hal_are_unused(tmp_path, main, conf, offered):
    kconfig = 'config GPIO_NRFX\n\tbool "GPIO"\n\tdefault y\n\tselect NRFX_GPIOTE\n'
    kconfig += 'config NRFX_GPIOTE\n\tbool "GPIOTE"\n'
    port = (
        PORT + "int gpiote(int); " + part("port_init", 8).replace("port_init_state[i]", "gpiote(i)")
    )
    parts = {"GPIO_NRFX": port, "NRFX_GPIOTE": GPIOTE}
    product = Product(tmp_path, parts, kconfig=kconfig, main=main, conf=conf)
    assert product.build()[1] == 0, product.done.output
    assert [name for name, v in levers_of(product).items() if v.automatic] == [
        "GPIO_NRFX"
    ] * offered
