"""Seeded firmware through real linkers, against the linker's table and readelf."""

import os
import re

import pytest

from tests.support import random_firmware
from tests.support.firmware import (
    assert_tiles,
    codes,
    item_named,
    readelf_symbols,
    sections_in,
    used,
)
from tests.support.needs import run, tool
from west_memreport import analyze

SEEDS = range(int(os.environ.get("MEMREPORT_TEST_SEEDS", "6")))
LINKS = [(target, False) for target in random_firmware.TARGETS]
LINKS += [(target, True) for target in ("arm", "aarch64-big-endian", "riscv32", "x86-64")]


@pytest.mark.parametrize("number", SEEDS)
@pytest.mark.parametrize(("target", "use_lld"), LINKS)
def test_totals_sections_and_symbols_agree_with_binutils(tmp_path, target, use_lld, number):
    plan = random_firmware.plan(f"{target}{use_lld}{number}", for_lld=use_lld)
    firmware = random_firmware.link(tmp_path, plan, target, use_lld=use_lld)

    report = analyze(firmware.elf)

    (image,) = report.images
    assert used(image) == firmware.table
    assert_tiles(image)
    assert codes(report) <= {"no-sources"}
    listed = sections_in(run(tool("readelf"), "-SW", firmware.elf).stdout)
    assert sorted((s.name, s.address, s.size) for s in image.sections) == sorted(listed)
    addresses = readelf_symbols(firmware.elf)
    found = {i.symbol: i for i in image.items if i.symbol and i.run_address is None}
    assert {n: (i.address, i.size, i.object) for n, i in found.items()} == {
        name: (addresses[name][0], size, file) for name, (size, file) in plan.symbols.items()
    }
    assert all(item.object for item in image.items if item.kind == "string")
    assert not [item for item in image.items if item.kind == "unknown"]


@pytest.mark.parametrize("number", SEEDS)
@pytest.mark.parametrize("target", ["arm", "riscv64", "xtensa"])
def test_an_overflow_has_the_linkers_amounts_from_the_map_alone(tmp_path, target, number):
    plan = random_firmware.plan(f"overflow{target}{number}", overflow=True)
    firmware = random_firmware.link(tmp_path, plan, target, check=False)
    amounts = re.findall(r"region `(\w+)' overflowed by (\d+) byte", firmware.output)
    assert amounts
    assert not firmware.elf.exists()

    (image,) = analyze(firmware.map).images

    assert image.status == "overflow"
    assert used(image) == firmware.table
    assert {(r.name, str(r.overflowed_by)) for r in image.regions if r.overflowed_by} == set(
        amounts
    )
    assert_tiles(image)
    for name, (size, _) in plan.symbols.items():
        assert {item.size for item in image.items if item.symbol == name} == {size}


@pytest.mark.parametrize("language", ["fr", "es", "ru", "uk", "ja", "zh_CN", "sv"])
def test_a_translated_map_gives_the_same_ledger(tmp_path, language):
    plan = random_firmware.plan("translated")
    english = random_firmware.link(tmp_path / "en", plan, "x86-64")
    locale = next(
        (n for n in run("locale", "-a").stdout.split() if n.lower() == "en_us.utf8"), "C.UTF-8"
    )
    env = {**os.environ, "LANGUAGE": language, "LC_ALL": locale}
    translated = random_firmware.link(tmp_path / language, plan, "x86-64", env=env)
    if (
        "load address" in translated.map.read_text()
        and "Memory Configuration" in translated.map.read_text()
    ):
        pytest.skip(f"ld has no translation into {language} here")

    (image,) = analyze(translated.map).images

    assert used(image) == english.table
    assert image.items == analyze(english.map).images[0].items
    assert item_named(image, next(iter(plan.symbols))).size == next(iter(plan.symbols.values()))[0]
