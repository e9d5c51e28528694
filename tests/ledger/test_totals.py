"""Scripts whose totals are easy to get wrong, and images that link but do not fit."""

import pytest

from tests.support.firmware import assert_tiles, build, codes, used
from tests.support.needs import memreport, run, tool
from west_memreport import analyze

MEMORY = """MEMORY { FLASH (rx) : ORIGIN = 0x8000000, LENGTH = %s
                     RAM (rw) : ORIGIN = 0x20000000, LENGTH = 8K }
            ENTRY(main)"""
TEXT = ".text : { *(.text*) *(.rodata*) . = ALIGN(4); end_of_text = .; } > FLASH"
LARGE = "const char k[3800] = {1}; char v[1000] = {2}; int main(int i) { return k[i] + v[i]; }"
KEPT = '__attribute__((section(".keep"))) int kept[4] = {9}; int main(int i) { return kept[i]; }'
BOTH_LINKERS = pytest.mark.parametrize("use_lld", [False, True])


def link(folder, source, sections, flash="64K", **options):
    script = f"{MEMORY % flash} SECTIONS {{ {TEXT} {sections} /DISCARD/ : {{ *(.ARM.exidx*) }} }}"
    return build(folder, {"main.c": source}, script=script, **options)


def binary_size(firmware):
    binary = firmware.folder / "fw.bin"
    run(tool("arm-none-eabi-objcopy"), "-Obinary", firmware.elf, binary)
    size = binary.stat().st_size
    binary.unlink()
    return size


def message(report, code):
    (text,) = (notice.message for notice in report.warnings if notice.code == code)
    return text


@BOTH_LINKERS
def test_a_section_named_twice_counts_where_the_linker_filled_it(tmp_path, use_lld):
    source = """__attribute__((section(".tab"))) const char tab[275] = {1};
                int v = 1; int main(int i) { return tab[i] + v; }"""
    option = "" if use_lld else "ALIGN_WITH_INPUT"
    script = f"""
        MEMORY {{ FLASH (rx) : ORIGIN = 0, LENGTH = 1M
                  dram (rw) : ORIGIN = 0x3ffb0000, LENGTH = 64K
                  drom (r) : ORIGIN = 0x3f400000, LENGTH = 1M }}
        ENTRY(main)
        SECTIONS {{ .text : {{ *(.text*) }} > FLASH
                    .data : {{ *(.data*) }} > dram AT> FLASH
                    .tab : {option} {{ *(.tab) }} > dram AT> FLASH
                    .tab : {option} {{ *(.tab) }} > drom AT> FLASH }}"""
    built = build(tmp_path, {"main.c": source}, script=script, use_lld=use_lld)

    (image,) = analyze(built.elf).images

    assert (image.status, used(image)) == ("ok", built.table)
    assert built.table["dram"] >= 275
    assert_tiles(image)


@BOTH_LINKERS
def test_a_load_region_counts_without_a_run_region(tmp_path, use_lld):
    built = link(tmp_path, LARGE, ".data 0x20000000 : { *(.data*) } AT> FLASH", use_lld=use_lld)

    (image,) = analyze(built.elf).images

    assert used(image) == built.table
    assert image.region("FLASH").used == binary_size(built)


@BOTH_LINKERS
@pytest.mark.parametrize(
    "run_region",
    [": AT(end_of_text) { *(.data*) } > RAM", "0x20000000 : AT(end_of_text) { *(.data*) }"],
)
def test_a_load_image_past_the_end_of_flash_does_not_fit(tmp_path, use_lld, run_region):
    built = link(tmp_path, LARGE, f".data {run_region}", "4K", use_lld=use_lld)

    report = analyze(built.elf)

    (image,) = report.images
    assert used(image) == built.table
    assert image.region("FLASH").stored_beyond == binary_size(built) - 4096
    assert ".data" in message(report, "stored-beyond")


def test_the_summary_the_page_and_check_say_that_it_does_not_fit(tmp_path):
    built = link(tmp_path, LARGE, ".data : AT(end_of_text) { *(.data*) } > RAM", "4K")
    words = f"{binary_size(built) - 4096} B past FLASH"
    (tmp_path / "b.yaml").write_text("budgets: [{region: FLASH, max: 100%}]")

    summary = memreport("report", built.elf, check=False)
    memreport("report", built.elf, "--output-dir", tmp_path / "out", check=False)
    verdict = memreport("check", built.elf, "--budget", tmp_path / "b.yaml", check=False)

    assert f"The stored image ends {words}" in summary.stdout
    assert f"ends {words}" in (tmp_path / "out" / "memreport.html").read_text(encoding="utf-8")
    assert verdict.returncode == 1


def test_an_uncounted_load_image_that_fits_is_only_warned_of(tmp_path):
    built = link(tmp_path, LARGE, ".data : AT(end_of_text) { *(.data*) } > RAM")

    report = analyze(built.elf)

    assert report.images[0].region("FLASH").stored_beyond == 0
    assert f"takes {binary_size(built):,} B" in message(report, "uncounted-load")


def test_an_emptied_script_counts_as_missing(tmp_path):
    built = link(tmp_path, LARGE, ".data : { *(.data*) } > RAM AT> FLASH")
    (tmp_path / "fw.ld").write_text("")

    report = analyze(built.elf)

    assert "no-script" in codes(report)
    assert used(report.images[0]) == built.table


@BOTH_LINKERS
@pytest.mark.parametrize("with_map", [True, False])
def test_a_section_that_inflates_the_binary_is_named(tmp_path, use_lld, with_map):
    built = link(tmp_path, KEPT, ".keep : { *(.keep) } > RAM", use_lld=use_lld)
    if not with_map:
        built.map.unlink()

    text = message(analyze(built.elf), "inflated-binary")

    assert "section .keep " in text
    assert f"{binary_size(built) >> 10:,} KiB" in text


@pytest.mark.parametrize("with_map", [True, False])
def test_an_image_that_esptool_packs_has_no_raw_binary_to_warn_of(tmp_path, with_map):
    built = link(tmp_path, KEPT, ".dram0.data : { *(.keep) } > RAM")
    if not with_map:
        built.map.unlink()
    assert "inflated-binary" not in codes(analyze(built.elf))


@pytest.mark.parametrize(
    "statement", [".keep (NOLOAD) : { *(.keep) } > RAM", ".keep : { *(.keep) } > RAM AT> FLASH"]
)
def test_either_remedy_ends_the_warning(tmp_path, statement):
    built = link(tmp_path, KEPT, statement)
    assert binary_size(built) < 100

    assert "inflated-binary" not in codes(analyze(built.elf))
    built.elf.unlink()
    (tmp_path / "fw.ld").unlink()
    map_alone = analyze(built.map)
    assert "inflated-binary" not in codes(map_alone)
    assert map_alone.images[0].region("FLASH").stored_beyond is None


@pytest.mark.parametrize(
    ("signature", "linker"),
    [
        ("IAR ELF Linker V9.10.2.313/W64 for ARM", "IAR ILINK"),
        ("Component: ARM Compiler 6.14.1 Tool: armlink [5db06d00]", "armlink"),
    ],
)
def test_no_gcc_flag_is_advised_for_an_elf_that_another_linker_signed(tmp_path, signature, linker):
    built = link(tmp_path, KEPT, ".keep : { *(.keep) } > RAM AT> FLASH")
    built.map.unlink()
    assert "-Wl,-Map" in message(analyze(built.elf), "no-map")
    (tmp_path / "comment").write_text(signature + "\0")
    update = f".comment={tmp_path / 'comment'}"
    run(tool("arm-none-eabi-objcopy"), "--update-section", update, built.elf)

    report = analyze(built.elf)

    assert linker in message(report, "no-map")
    assert not [notice for notice in report.warnings if "-Wl" in notice.message]
