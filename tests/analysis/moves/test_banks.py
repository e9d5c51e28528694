"""Which memories of a devicetree are idle, and which of them can be taken unasked."""

import pytest

from west_memreport.analysis.moves.banks import idle_banks, regions_of_overlays
from west_memreport.readers.devicetree import read_devicetree
from west_memreport.records.report import Image, Region

BANK = """%s: memory@10000000 {
  compatible = "zephyr,memory-region", "%s"; zephyr,memory-region = "B"; %s
};"""
AS_RAM, AS_NO_ACCESS = (f"zephyr,memory-attr = <{value}>;" for value in ("0x100000", "0x2000000"))
CHOSEN = "chosen { zephyr,dtcm = &a; };"
CARVED = '#address-cells = <1>; part { compatible = "mmio-sram"; reg = <%s 0x100>; };'
STORAGE = 'nor { partitions { compatible = "fixed-partitions"; }; };'


def bank(label="a", compatible="mmio-sram", more=""):
    return BANK % (label, compatible, more)


def banks_of(folder, nodes, options="", origin=0x10000000, shares_with=(), declared=()):
    (folder / "zephyr.dts").write_text(f"/dts-v1/;\n/ {{\n{nodes}\n}};\n")
    region = Region("B", origin, 4096, 0, 4096, 0, shares_with=shares_with)
    image = Image("app", "app", None, None, "ok", (region,))
    config = {f"CONFIG_{name}": "y" for name in options.split()}
    return idle_banks(image, read_devicetree(folder / "zephyr.dts"), config, declared)


@pytest.mark.parametrize(
    ("nodes", "kinds"),
    [
        (bank(compatible="arm,dtcm") + CHOSEN, ["coupled"]),
        (bank(), ["internal"]),
        (bank("sdram1"), ["external"]),
        (bank("ddr"), ["external"]),
        (bank("sdram1", more=AS_RAM), ["external"]),
        (bank("ext_memory", more=AS_NO_ACCESS), []),
        (bank("ext_flash", "x"), ["flash"]),
        (bank(more=AS_RAM), []),
        (bank(more='status = "disabled";'), []),
        (bank() + "radio { memory-region = <&a>; };", []),
        (bank(more="retainedmem { };"), []),
        (CARVED % "0x10000f00" + bank(), []),
        (CARVED % "0x10001000" + bank(), ["internal"]),
        (bank("backup_sram"), []),
        (bank(compatible="vendor,unknown"), []),
    ],
)
def test_a_bank_is_idle_only_if_nothing_else_has_a_claim(tmp_path, nodes, kinds):
    assert [one.kind for one in banks_of(tmp_path, nodes)] == kinds


def test_a_region_over_the_same_memory_as_another_is_not_idle(tmp_path):
    assert banks_of(tmp_path, bank(), shares_with=("RAM",)) == []


@pytest.mark.parametrize(
    ("nodes", "options", "is_taken"),
    [
        (bank(compatible="st,stm32-ccm"), "", True),
        (bank(compatible="arm,dtcm") + CHOSEN, "", True),
        (bank(compatible="arm,dtcm"), "SOC_SERIES_STM32F7X", True),
        (bank(compatible="arm,dtcm"), "", False),
        (bank(compatible="arm,dtcm") + CHOSEN, "TRUSTED_EXECUTION_NONSECURE", False),
        (bank(), "", False),
        (bank("sdram1"), "MEMC", False),
    ],
)
def test_only_a_bank_that_is_known_to_work_is_taken_unasked(tmp_path, nodes, options, is_taken):
    (found,) = banks_of(tmp_path, nodes, options)
    assert (found.doubt is None) == is_taken


@pytest.mark.parametrize(
    ("nodes", "options", "origin", "words"),
    [
        (bank("sdram1"), "MEMC", 0xC0000000, "device memory"),
        (bank("sdram1", more=AS_RAM), "MEMC", 0xC0000000, "device memory"),
        (bank("sdram1", more=AS_RAM), "MEMC ARM_MPU", 0xC0000000, None),
        (bank("sdram1"), "", 0x60000000, "no option that starts it"),
        (bank("sdram1") + "fmc { zephyr,deferred-init; };", "MEMC", 0x60000000, "not started"),
        (bank(), "ARM_MPU MPU_DISABLE_BACKGROUND_MAP", 0x10000000, "the MPU has no region"),
        (bank("ext_flash"), "XIP", 0x90000000, "no option that starts it"),
        (bank("ext_flash"), "STM32_MEMMAP", 0x90000000, None),
        (bank("ext_flash"), "STM32_MEMMAP BOOTLOADER_MCUBOOT", 0x90000000, "a bootloader"),
        (bank("ext_flash") + STORAGE, "STM32_MEMMAP", 0x90000000, "the partitions of /nor"),
    ],
)
def test_a_bank_that_cannot_work_says_why(tmp_path, nodes, options, origin, words):
    (found,) = banks_of(tmp_path, nodes, f"CPU_CORTEX_M {options}", origin)
    assert words in found.fault if words else found.fault is None


@pytest.mark.parametrize(("label", "is_taken"), [("a", True), ("sdram1", False)])
def test_ram_on_the_chip_that_the_application_s_overlay_declares_is_taken(
    tmp_path, label, is_taken
):
    (tmp_path / "own.overlay").write_text(f"/ {{ {bank(label)} }};")
    cache = {"APPLICATION_SOURCE_DIR": str(tmp_path), "EXTRA_DTC_OVERLAY_FILE": "none;own.overlay"}
    (found,) = banks_of(tmp_path, bank(label), declared=regions_of_overlays(cache))
    assert (found.doubt is None) == is_taken
