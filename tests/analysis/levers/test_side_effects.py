"""A lever is the user's if it removes more than text with a log call or an assertion."""

import pytest

from tests.support.configurable import Product, part
from west_memreport.analysis.levers.side_effects import SideEffects
from west_memreport.analysis.levers.usage import SourceUsage
from west_memreport.analysis.options.estimator import Estimator
from west_memreport.pipeline.levers import estimate, read_build

KCONFIG = """
config LOG_MAX_LEVEL
\tint "Most"
\tdefault 4
config APP_LOG_LEVEL
\tint "Level"
\tdefault 3
config ASSERT_VERBOSE
\tbool "Verbose"
\tdefault y
"""
LOG_H = """
#define LOG_MODULE_REGISTER(...)
#define LOG_ERR(...)
#define LOG_INF(...)
#define LOG_DBG(...)
#define LOG_HEXDUMP_INF(...)
#define NET_INFO(format, ...) LOG_INF(format, ##__VA_ARGS__)
#define __ASSERT(...)
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define printk(...)
"""
HEAD = """#include "../../os/log.h"
LOG_MODULE_REGISTER(app, CONFIG_APP_LOG_LEVEL);
int count;
static int save(void) { return count++; }
static int indirect(void) { return save(); }
static int next_id(void) { static int id = 0; id += 1; return id; }
static const char *name_of(int state) {
  static const char *const names[] = { [0] = "off", [1] = "on" };
  const char *name = "?";
  for (int i = 0; i < 2; i++) { if (i == state) { name = names[i]; } }
  return name;
}
#define SAY(x) LOG_INF("%d", x)
#define INFO LOG_INF
#define PASTED(level, ...) LOG_##level(__VA_ARGS__)
#define MUST(x) __ASSERT((x) == 0, #x)
#define CHECK(x) do { int error = (x); if (error) LOG_INF(#x " %d", error); } while (0)
#define TWICE(x) (2 * (x))
#define NEXT() (count++)
#if CONFIG_APP_LOG_LEVEL >= 3
#define TRACE(x) printk("%d", x)
#else
#define TRACE(x)
#endif
int main(void) {
"""
CHANGES = {
    "off": {"CONFIG_LOG": "n"},
    "most": {"CONFIG_LOG_MAX_LEVEL": "2"},
    "own": {"CONFIG_APP_LOG_LEVEL": "1"},
    "other": {"CONFIG_I2C_LOG_LEVEL": "1"},
    "assert": {"CONFIG_ASSERT": "n"},
    "quiet": {"CONFIG_ASSERT_VERBOSE": "n"},
    "printk": {"CONFIG_PRINTK": "n"},
}
INFO = "off most own"
CASES = {
    'LOG_INF("%d", save());': INFO,
    'LOG_INF("%d", count++);': INFO,
    'LOG_INF("%d", --count);': INFO,
    'LOG_INF("%d", count |= 2);': INFO,
    'LOG_INF("%d", MAX(1, indirect()));': INFO,
    'LOG_INF("%d", next_id());': INFO,
    'LOG_INF("%d", NEXT());': INFO,
    'LOG_INF("%d", handlers[0](1));': INFO,
    'LOG_INF("%s", strerror(settings_save()));': INFO,
    'LOG_HEXDUMP_INF(k_fifo_get(&q), 4, "got");': INFO,
    'NET_INFO("%d", save());': INFO,
    "SAY(save());": INFO,
    'INFO("%d", save());': INFO,
    'PASTED(INF, "%d", save());': INFO,
    'LOG_INF("%x", USART1->RDR);': INFO,
    'LOG_INF("%x", *(const volatile unsigned *)0x40000000);': INFO,
    'LOG_INF("%x", state->count);': "",
    "TRACE(save());": "own",
    'LOG_ERR("%d", save());': "off",
    "MUST(save());": "assert",
    '__ASSERT(count, "%d", save());': "assert quiet",
    'LOG_DBG("%d", save());': "",
    'printk("%d", save());': "",
    "CHECK(save());": "",
    'LOG_INF("save() n=%d ++", count == 1 || count <= 2); /* LOG_INF("", save()); */': "",
    'LOG_INF("%s %d", strerror(-count), (int)(k_uptime_get() + strlen(s) + sizeof(save())));': "",
    'LOG_INF("%s %s", bt_hci_err_to_str(1), net_addr_ntop(1, a, b, sizeof b));': "",
    'LOG_INF("%s %d", name_of(count), MAX(TWICE(count), 1));': "",
    '#if 0\nLOG_INF("%d", save());\n#endif': "",
}
MAIN = HEAD + "\n".join(CASES) + "\nreturn 0; }\n"


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    parts = {name: part(name.lower(), 600) for name in ("LOG", "ASSERT", "PRINTK", "BOOT_BANNER")}
    product = Product(tmp_path_factory.mktemp("effects"), parts, kconfig=KCONFIG, main=MAIN)
    (product.folder / "os/log.h").write_text(LOG_H)
    assert product.build()[1] == 0, product.done.output
    return product


def levers_of(product, *allow):
    (image,) = estimate(product.build_dir, None, (), (), allow).images
    return {f"{v.option.removeprefix('CONFIG_')}={v.settings[v.option]}": v for v in image.levers}


def test_each_change_loses_only_the_side_effects_that_it_removes(product):
    (reading,) = read_build(product.build_dir, None)
    linked, tree = reading.analysis.references, reading.analysis.sources
    effects = SideEffects(tree, Estimator(linked, tree), SourceUsage(linked, tree))
    lines = {
        name: {int(act.rpartition(":")[2]) for act in effects.lost(changed)}
        for name, changed in CHANGES.items()
    }
    for case, expected in CASES.items():
        line = MAIN[: MAIN.index(case) + len(case.removesuffix("\n#endif"))].count("\n") + 1
        assert [name for name in CHANGES if line in lines[name]] == expected.split(), case


def test_such_a_lever_names_the_call_and_waits_to_be_allowed(product):
    levers = levers_of(product)
    automatic = {name for name, lever in levers.items() if lever.automatic}
    assert automatic == {"BOOT_BANNER=n", "LOG_MAX_LEVEL=3"}
    assert "save() at app/src/main.c:26" in levers["LOG=n"].loses
    assert levers_of(product, "CONFIG_LOG")["LOG=n"].automatic
