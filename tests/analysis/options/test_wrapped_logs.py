"""Log calls in a macro that also does something else. The macros only have Zephyr's names."""

import pytest

from tests.support.configurable import Product, part
from west_memreport.pipeline.inputs import open_input

KCONFIG = 'config LOG\n\tdef_bool y\nconfig LOG_MAX_LEVEL\n\tint "Level"\n\tdefault 4\n'
SAY = "__attribute__((noinline)) void say(const char *f, ...) { watchdog_state[0] = *f; }"
MAIN = """
void say(const char *, ...);
volatile int port;
#define AT(n, ...) do { if (n <= CONFIG_LOG_MAX_LEVEL) say(__VA_ARGS__); } while (0)
#define LOG_ERR(...) AT(1, __VA_ARGS__)
#define LOG_INF(...) AT(3, __VA_ARGS__)
#define STEP(n) do { port = n; LOG_INF("the sequence has now come as far as step " #n); } while (0)
int main(void) {
  LOG_ERR("this one stays at every level");
  port = 0;
  LOG_ERR("and so does this one");
@STEPS@  return port;
}
""".replace("@STEPS@", "".join(f"  STEP({n});\n" for n in range(1, 13)))


def test_a_level_counts_the_calls_inside_the_application_s_own_macros(tmp_path):
    parts = {"WATCHDOG": part("watchdog", 8, more=SAY)}
    product = Product(tmp_path, parts, kconfig=KCONFIG, main=MAIN)
    before, _ = product.build()
    after, _ = product.build("-DCONFIG_LOG_MAX_LEVEL=2", into=tmp_path / "quiet")
    (analysis,) = open_input(product.build_dir).analyses()

    saves = analysis.levers().estimator.estimate({"CONFIG_LOG_MAX_LEVEL": "2"}).saves

    assert saves["FLASH"] == pytest.approx(before["FLASH"] - after["FLASH"], rel=0.1)
