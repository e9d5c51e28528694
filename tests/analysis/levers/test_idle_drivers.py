"""Which drivers are dead weight, on firmware of our own with a small devicetree."""

import pytest

from tests.support.configurable import Product
from tests.support.firmware import write_files
from west_memreport.pipeline.levers import estimate

DRIVERS = {
    "I2C": ("i2c/i2c_ours.c", "/soc/twi@1000"),
    "DIE_TEMP": ("sensor/die_temp.c", "/dietemp"),
    "VREF": ("sensor/vref.c", "/soc/vref@2000"),
    "SONAR": ("sensor/sonar.c", "/sonar"),
    "HYGROMETER": ("sensor/hygrometer.c", "/soc/spi@3000/hygrometer@0"),
}
DEVICE = """
static const char api[900] = "{0}";
__attribute__((used, section(".device"))) const void *const __device_dts_ord_{0} = api;
"""
DEVICETREE = """/dts-v1/;
/ {
  dietemp { };
  sonar { trigger-gpios = <&port 1 0>; };
  pin-controller { i2c0_default { group1 { }; }; };
  soc { compatible = "simple-bus"; twi@1000 { CHIP }; vref@2000 { }; spi@3000 { hygrometer@0 { }; }; };
};
"""
PROGRAMS = "struct {{ int CR; }} *volatile {0}; int main(void) {{ return {0}->CR; }}"
READS_VREF = "extern void *const __device_dts_ord_2; int main(void) { return !__device_dts_ord_2; }"


def unused_in(folder, *, chip="", keep=(), **options):
    kconfig = "".join(f'config {name}\n\tbool "{name}"\n\tdefault y\n' for name in DRIVERS)
    product = Product(folder, {}, kconfig=kconfig + options.pop("kconfig", ""), **options)
    rule = "if(CONFIG_{})\n  target_sources(app PRIVATE ../drivers/{})\nendif()\n"
    files = {f"os/drivers/{file}": DEVICE.format(n) for n, (file, _) in enumerate(DRIVERS.values())}
    files["os/subsys/CMakeLists.txt"] = "".join(rule.format(n, f) for n, (f, _) in DRIVERS.items())
    ordinals = "".join(f" *   {n}   {path}\n" for n, (_, path) in enumerate(DRIVERS.values()))
    files["build/zephyr/include/generated/zephyr/devicetree_generated.h"] = f"/*\n{ordinals} */\n"
    files["build/zephyr/zephyr.dts"] = DEVICETREE.replace("CHIP", chip)
    write_files(folder, files)
    assert product.build()[1] == 0, product.done.output
    (image,) = estimate(product.build_dir, None, (), keep).images
    unused = (lever for lever in image.levers if lever.automatic and lever.loss == "unused")
    return {name.removeprefix("CONFIG_") for lever in unused for name in lever.settings}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"I2C", "DIE_TEMP", "VREF"}),
        ({"chip": "eeprom@50 { };", "main": READS_VREF}, {"DIE_TEMP"}),
        ({"main": PROGRAMS.format("I2C1")}, {"DIE_TEMP", "VREF"}),
        ({"main": PROGRAMS.format("ADC1")}, {"I2C"}),
        ({"main": "int main(void) { return *(volatile int *)0x40001000; }"}, set()),
        (
            {
                "main": "#define STRUCT_SECTION_FOREACH(a, b)\nint main(void) { STRUCT_SECTION_FOREACH(device, d); }"
            },
            set(),
        ),
        ({"keep": ["CONFIG_DIE_TEMP"]}, {"I2C", "VREF"}),
        ({"kconfig": "config SENSOR_SHELL\n\tdef_bool y\n"}, {"I2C"}),
    ],
)
def test_a_driver_goes_by_itself_only_if_it_has_no_user_pin_or_chip(tmp_path, options, expected):
    assert unused_in(tmp_path, **options) == expected
