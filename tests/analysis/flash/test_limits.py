"""Partitions as limits, on real links of our own firmware in a Zephyr build's layout."""

import json
import shutil
from types import SimpleNamespace

import pytest

from tests.support.firmware import ARM, used, write_files
from tests.support.needs import memreport, run, tool
from tests.support.partitioned import (
    NVS,
    SLOT1,
    STORAGE,
    devicetree,
    flash_of,
    partitioned,
    with_sources,
)
from tests.support.repository import Repo
from tests.support.zephyr_layout import configure, copied, lay_out_sysbuild
from west_memreport import analyze
from west_memreport.analysis.levers.goals import shortfall_of
from west_memreport.analysis.table_check import check_against_tables
from west_memreport.pipeline.refresh import refresh
from west_memreport.records.report import Image, Region

INTO_STORAGE = STORAGE + 1000
DRIVER = {"FLASH": "y"}
ERASE = "void save(void) { flash_erase(device, 0xf000, 4096); }"


def check(path):
    return memreport("check", path, "--allow-missing", check=False)


def limit_of(build):
    return flash_of(analyze(build)).limit


def test_an_image_that_runs_into_its_settings_does_not_fit_anywhere(tmp_path):
    build = tmp_path / "builds/one"
    over = partitioned(build, INTO_STORAGE, NVS)["FLASH"] - STORAGE

    report = refresh(build)

    (image,), flash = report.images, flash_of(report)
    assert (image.status, image.fits, flash.size) == ("ok", False, 0x10000)
    assert (flash.limit, flash.limited_by, flash.free) == (STORAGE, "storage", -over)
    assert shortfall_of(image).short["FLASH"] == flash.overflowed_by == over
    text = memreport("report", build).stdout
    assert "DOES NOT FIT" in text and "Largest files" in text and "SETTINGS_NVS" in text
    assert f"runs {over:,} B into the partition storage" in (build / "memreport.html").read_text()
    assert "does not fit" in memreport("report", build.parent).stdout
    for path in (build, build.parent, build / "memreport.json", build / "zephyr/zephyr.elf"):
        assert check(path).returncode == 1


@pytest.mark.parametrize(("call", "fits"), [("flash_area_open", None), ("compress", True)])
def test_a_prebuilt_library_that_changes_flash_leaves_the_fit_unknown(tmp_path, call, fits):
    build = tmp_path / "build"
    partitioned(build, INTO_STORAGE, DRIVER)
    code = f"void {call}(void) __attribute__((weak)); void save(void) {{ {call}(); }}"
    write_files(build / "src", {"log.c": code})
    run(tool("arm-none-eabi-gcc"), *ARM, "-c", "log.c", cwd=build / "src")
    run(tool("arm-none-eabi-ar"), "rcs", "liblog.a", "log.o", cwd=build / "src")
    options = ("-Tzephyr/linker.cmd", "-Map=zephyr/zephyr.map", "-o", "zephyr/zephyr.elf")
    libraries = ("--whole-archive", "app/libapp.a", build / "src/liblog.a")
    run(tool("arm-none-eabi-ld"), *options, *libraries, cwd=build)

    (image,) = analyze(build).images

    assert image.fits is fits
    assert any("app/liblog.a calls flash_area_open" in d for d in image.doubts) == (not fits)
    assert check(build).returncode == (0 if fits else 2)


@pytest.mark.parametrize(("size", "status"), [(SLOT1 - 1000, 0), (INTO_STORAGE, 2)])
def test_a_report_of_the_first_release_does_not_show_that_a_partition_is_free(
    tmp_path, size, status
):
    partitioned(tmp_path / "build", size, {})
    data = json.loads(memreport("report", tmp_path / "build", "--format", "json").stdout)
    del data["images"][0]["aliases"]
    (tmp_path / "old.json").write_text(json.dumps(data))

    assert check(tmp_path / "old.json").returncode == status


@pytest.mark.parametrize(("call", "fits"), [("flash_read", True), ("flash_erase", None)])
def test_an_image_may_name_the_slot_that_it_lies_in_to_read_itself(tmp_path, call, fits):
    partitioned(tmp_path, SLOT1 - 1000, DRIVER)
    with_sources(tmp_path, f"void f(void) {{ {call}(FIXED_PARTITION_OFFSET(slot0_partition)); }}")
    assert analyze(tmp_path).images[0].fits is fits


def test_the_last_byte_before_the_partition_fits(tmp_path):
    overhead = partitioned(tmp_path, 1000, NVS)["FLASH"] - 1000
    assert partitioned(tmp_path, STORAGE - overhead, NVS)["FLASH"] == STORAGE
    report = analyze(tmp_path)
    assert (report.images[0].fits, flash_of(report).free, report.warnings) == (True, 0, ())
    partitioned(tmp_path, STORAGE - overhead + 1, NVS)
    assert analyze(tmp_path).images[0].fits is False


@pytest.mark.parametrize("config", [{}, DRIVER])
def test_partitions_that_nothing_uses_raise_no_alarm(tmp_path, config):
    table = partitioned(tmp_path, INTO_STORAGE, config)
    report = analyze(tmp_path)
    assert (report.images[0].fits, report.warnings) == (True, ())
    assert flash_of(report).free == 0x10000 - table["FLASH"]


FSTAB = 'fstab { lfs { compatible = "zephyr,fstab,littlefs"; partition = <&slot1_partition>; }; };'
CHOSEN = "zephyr,settings-partition = &slot1_partition;"


@pytest.mark.parametrize(
    ("config", "tree", "limit"),
    [
        ({"SETTINGS_ZMS": "y"}, {}, STORAGE),
        ({"SETTINGS_FCB": "y"}, {"chosen": CHOSEN}, SLOT1),
        ({"SETTINGS_FCB": "y"}, {"chosen": 'zephyr,settings-partition = "/f/t/p@8000";'}, SLOT1),
        ({}, {"chosen": CHOSEN}, None),
        ({}, {"chosen": "our,log = &storage_partition;"}, STORAGE),
        ({}, {"chosen": "zephyr,code-cpu1-partition = &slot1_partition;"}, None),
        ({"SECOND_CORE_MCUX": "y"}, {"chosen": "zephyr,code-cpu1-partition = &slot1_partition;"}, SLOT1),
        ({"FILE_SYSTEM": "y"}, {"nodes": FSTAB}, SLOT1),
        ({}, {"nodes": FSTAB}, None),
        ({}, {"nodes": "logger { area = <&storage_partition>; };"}, STORAGE),
        ({}, {"nodes": 'logger { area = <&storage_partition>; status = "disabled"; };'}, None),
        ({"DEBUG_COREDUMP_BACKEND_FLASH_PARTITION": "y"}, {"last": "coredump_partition"}, STORAGE),
        ({"MCUBOOT_IMG_MANAGER": "y"}, {}, 0x2000),
        ({"MCUBOOT": "y"}, {}, 0x2000),
        # Erasing the partition takes the whole of the sector that it starts in.
        (NVS, {"storage": 0xF800}, STORAGE),
        # The devicetree has the flash at another address than the CPU runs it from.
        ({**NVS, "FLASH_BASE_ADDRESS": "0x8000000"}, {"base": 0x18000000}, STORAGE),
        (NVS, {"base": 0x8000000 - 0x1000}, STORAGE - 0x1000),
        (NVS, {"base": 0x8000000 - STORAGE - 0x100}, 0),
        (NVS, {"base": 0x8000000 - 0x10000}, None),
    ],
)  # fmt: skip
def test_the_configuration_and_the_devicetree_tell_what_is_used(tmp_path, config, tree, limit):
    partitioned(tmp_path, 1000, config, devicetree(**tree))
    assert limit_of(tmp_path) == limit


@pytest.mark.parametrize(
    ("code", "header", "limit"),
    [
        ("int a = FIXED_PARTITION_OFFSET(storage_partition);", "", STORAGE),
        ("int a = PARTITION_ID(\n slot1_partition);", "", SLOT1),
        ("int a = DT_REG_ADDR(DT_NODELABEL(logs));", "", STORAGE),
        ("int a = FLASH_AREA_ID(storage);", "", STORAGE),
        ("int a = DT_REG_ADDR(DT_ALIAS(our_area));", "", SLOT1),
        ("int a = AT;", "#define AREA logs\n#define AT \\\n FIXED_PARTITION_OFFSET(AREA)", STORAGE),
        ("int a = AT(logs);", "#define AT(label) FIXED_PARTITION_OFFSET(label)", STORAGE),
        ("int a = FIXED_PARTITION_ID(GIVEN);", "", SLOT1),
        ("#ifdef CONFIG_FLASH\nint a = FIXED_PARTITION_ID(logs);\n#endif", "", STORAGE),
        ("#if FIXED_PARTITION_EXISTS(lfs)\n#else\nint a = FIXED_PARTITION_ID(logs);\n#endif", "", STORAGE),
        ("#if FIXED_PARTITION_EXISTS(logs)\n#else\nint a = ID(slot1_partition);\n#endif", "", None),
        ("#ifdef CONFIG_OFF\nint a = FIXED_PARTITION_ID(storage_partition);\n#endif", "", None),
        ("", "#define UNUSED FIXED_PARTITION_ID(storage_partition)", None),
        ('/* storage_partition */ char *a = "storage_partition";', "", None),
        ("LOG_MODULE_REGISTER(storage); int logs; int a = f(logs);", "", None),
        ("int a = FIXED_PARTITION_SIZE(boot_partition);", "", None),
    ],
)  # fmt: skip
def test_the_applications_own_code_tells_too(tmp_path, code, header, limit):
    tree = devicetree(
        last="storage_partition: logs", nodes="aliases { our-area = &slot1_partition; };"
    )
    partitioned(tmp_path, INTO_STORAGE, DRIVER, tree)
    with_sources(tmp_path, code, header, "-DGIVEN=slot1_partition")
    report = analyze(tmp_path)
    assert (flash_of(report).limit, report.images[0].fits) == (limit, limit is None)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (ERASE, "calls flash_erase and names no partition"),
        ("#if BOARD_REVISION > 2\nint a = ID(storage_partition);\n#endif", "under an #if"),
        ("struct ops ops = {.erase = flash_erase};", "flash_erase"),
        ("void save(void) { nrf_nvmc_page_erase_start(0, 0xf000); }", "nrf_nvmc_page_erase_start"),
        ("void save(void) { NRF_NVMC->ERASEPAGE = 0xf000; }", "NRF_NVMC"),
        (None, "sources are not here"),
    ],
)
def test_a_partition_whose_use_cannot_be_told_is_no_pass(tmp_path, code, cause):
    def built(size):
        partitioned(tmp_path, size, DRIVER)
        with_sources(tmp_path, code or "")
        if not code:
            shutil.rmtree(tmp_path / "src")
        return analyze(tmp_path).images[0]

    assert built(SLOT1 - 1000).fits is True
    image = built(INTO_STORAGE)
    assert (image.fits, shortfall_of(image).fits) == (None, False)
    assert cause in image.doubts[0]
    assert "MAY NOT FIT" in memreport("report", tmp_path).stdout
    assert "The firmware may not fit" in memreport("report", tmp_path, "--format=html").stdout
    results = json.loads(
        memreport("check", tmp_path, "--allow-missing", "--format=json", check=False).stdout
    )
    assert (results["passed"], results["budgets"][0]["outcome"]) == (False, "not_checked")


@pytest.mark.parametrize(("code", "fits"), [("", True), ("int a = ID(storage_partition);", False)])
def test_a_copy_without_sources_keeps_what_its_build_found(tmp_path, code, fits):
    partitioned(tmp_path / "b", INTO_STORAGE, DRIVER)
    with_sources(tmp_path / "b", code)
    refresh(tmp_path / "b")
    shutil.rmtree(tmp_path / "b/src")
    assert analyze(copied(tmp_path / "b", tmp_path / "copy")).images[0].fits is fits


@pytest.mark.parametrize(
    ("config", "board", "limit"),
    [
        ({"XIP": "y", "FLASH_LOAD_OFFSET": "0x8000"}, "ours/soc/cpu1", SLOT1),
        ({"XIP": "y", "FLASH_LOAD_OFFSET": "0x9000"}, "ours/soc/cpu1", 0x9000),
        ({"USE_DT_CODE_PARTITION": "y"}, "ours/soc/cpu1", 0x2000),
        (NVS, "ours/soc/cpu1", STORAGE),
        ({"XIP": "y", "FLASH_LOAD_OFFSET": "0x8000"}, "another", None),
        ({"XIP": "y", **NVS}, "ours", None),
    ],
)
def test_another_image_on_the_same_flash_is_a_limit_before_it_is_linked(
    tmp_path, config, board, limit
):
    lay_out_sysbuild(tmp_path, "app", "remote")
    partitioned(tmp_path / "app", 1000, {"XIP": "y"})
    assert flash_of(refresh(tmp_path)).limit is None
    configure(tmp_path / "remote", config, {"CACHED_BOARD": board})
    write_files(tmp_path, {"remote/zephyr/zephyr.dts": devicetree()})
    assert flash_of(refresh(tmp_path)).limit == limit


def test_a_changed_devicetree_is_seen_without_a_new_link(tmp_path):
    partitioned(tmp_path, SLOT1 + 1000, NVS)
    assert refresh(tmp_path).images[0].fits
    write_files(tmp_path, {"zephyr/zephyr.dts": devicetree(chosen=CHOSEN)})
    assert refresh(tmp_path).images[0].fits is False


def test_growth_is_counted_from_the_last_build_that_fitted(tmp_path):
    for size in (1000, INTO_STORAGE, INTO_STORAGE + 100):
        partitioned(tmp_path, size, NVS)
        report = refresh(tmp_path)
    assert report.changes.images[0].regions[0].delta == INTO_STORAGE + 100 - 1000


def test_an_image_that_starts_on_the_storage_that_it_names_has_no_room(tmp_path):
    partitioned(tmp_path, 1000, DRIVER, devicetree(base=0x8000000 - STORAGE))
    with_sources(tmp_path, "int a = FIXED_PARTITION_ID(storage_partition);")
    assert limit_of(tmp_path) == 0


def test_the_history_counts_down_to_the_partition(tmp_path):
    repo, build = Repo(tmp_path / "repo"), tmp_path / "b"
    for size in (1000, 11_000):
        flash = partitioned(build, size, NVS)["FLASH"]
        repo.commit()
        repo.record(SimpleNamespace(report=analyze(build)))
    (trend,) = repo.history()["trends"]
    assert (trend["size"], trend["commits_left"]) == (STORAGE, (STORAGE - flash) // 10_000)


def test_the_linkers_own_overflow_is_still_held_against_its_message(tmp_path):
    assert partitioned(tmp_path, 70_000, NVS) is None
    (image,) = analyze(tmp_path).images
    flash = used(image)["FLASH"]
    printed = Region.of("FLASH", None, None, None, overflowed_by=flash - 0x10000)
    table = Image("app", "app", None, None, "overflow", (printed,))
    assert image.region("FLASH").overflowed_by == flash - STORAGE
    assert not list(check_against_tables([image], [table]))


@pytest.mark.parametrize(
    ("config", "lost", "fits"),
    [
        ({"FLASH_MAP": "y"}, "zephyr/zephyr.dts", None),
        ({"BOOTLOADER_MCUBOOT": "y"}, "zephyr/zephyr.dts", None),
        ({}, "zephyr/zephyr.dts", True),
        ({"PARTITION_MANAGER_ENABLED": "y"}, "partitions.yml", None),
    ],
)
def test_without_its_partition_table_an_image_is_not_known_to_fit(tmp_path, config, lost, fits):
    partitioned(tmp_path, 1000, config)
    write_files(tmp_path, {lost: "{"})
    assert analyze(tmp_path).images[0].fits is fits


@pytest.mark.parametrize(
    ("tree", "warnings"),
    [
        ({}, {}),
        ({"storage": 0xE000}, {"partitions-overlap": "image-1 and storage overlap by 4,096 B"}),
        ({"storage": 0x10000}, {"partition-past-end": "storage ends 4,096 B past flash0"}),
        (
            {"storage": 0xF400},
            {"partition-past-end": "1,024 B", "partition-cuts-sector": "storage starts and ends"},
        ),
    ],
)
def test_faults_of_the_table_are_named(tmp_path, tree, warnings):
    partitioned(tmp_path, 1000, {}, devicetree(**tree))
    found = {notice.code: notice.message for notice in analyze(tmp_path).warnings}
    assert found.keys() == warnings.keys()
    assert all(words in found[code] for code, words in warnings.items())
