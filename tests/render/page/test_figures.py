"""Each figure on the page equals the linker's, over generated firmware."""

import random
from dataclasses import replace

import pytest

from tests.render.page.reports import (
    assert_map_adds_up,
    cells,
    details,
    full_report,
    save_csv,
    tab,
    table,
    tile,
)
from tests.support.consoles import SPAN, dump, profile_of
from tests.support.firmware import SCRIPT, build, readelf_symbols
from west_memreport import analyze
from west_memreport.analysis.diff import diff_reports
from west_memreport.records.flash import Partition, Slot
from west_memreport.records.report import Report

THREAD_LOCAL = """
__thread int counter;
const char table[%d] = {1};
void *__aeabi_read_tp(void) { return 0; }
int main(int n) { return table[n] + counter; }
"""


def tables(folder, files):
    """Firmware with a constant array for each `{file: {name: size}}`."""
    sources = {
        file: "".join(f"const char {name}[{size}] = {{1}};\n" for name, size in sizes.items())
        for file, sizes in files.items()
    }
    sources["main.c"] = "int main(void) { return 0; }"
    return build(folder, sources, script=SCRIPT.replace("*(.rodata*)", "KEEP(*(.rodata*))"))


@pytest.mark.parametrize("follower", ["", "  .last : { LONG(1) } > FLASH\n"])
@pytest.mark.parametrize("spare", [0, 100])
def test_the_map_s_rows_add_up_although_tbss_lies_in_flash(show, tmp_path, follower, spare):
    tls = "  .tbss : { *(.tbss*) } > FLASH\n"
    script = SCRIPT.replace("  .data :", f"{tls}{follower}  .data :")
    sources = {"main.c": THREAD_LOCAL % 400}
    used = build(tmp_path / "roomy", sources, script=script).table["FLASH"]
    firmware = build(tmp_path, sources, script=script.replace("64K", str(used + spare)))
    report = analyze(firmware.elf)
    page = show(report, "view=map")
    assert_map_adds_up(page, [vars(region) for region in report.images[0].regions])
    free = cells(page.locator(".region").first.locator(".block"))[-1][1]
    assert (free == "free100 B") == bool(spare)
    assert page.locator('[data-type="overflow"], [data-beyond]').count() == 0
    assert "takes no room" in page.locator(".region .hint", has_text=".tbss").inner_text()


@pytest.mark.parametrize("seed", range(2))
def test_each_file_s_row_in_changes_equals_its_delta(show, tmp_path, seed):
    rng = random.Random(seed)

    def layout(files):
        placed = {file: {} for file in files}
        for number in range(12):
            placed[rng.choice(files)][f"table{number}"] = rng.choice((84, 84, 456, 1000))
        return placed

    before, after = layout(["a.c", "b.c", "old.c"]), layout(["a.c", "b.c", "new.c"])
    old, new = (analyze(tables(tmp_path / n, f).elf) for n, f in (("o", before), ("n", after)))
    changes = diff_reports(old, new)
    assert any(change.moved_from and change.delta for change in changes.images[0].changes)
    page = show(replace(new, changes=changes), "view=changes&region=FLASH&group=source&zoom=app")
    shown = {r["name"]: int(r["delta"]) for r in save_csv(page, "rows") if r["level"] == "1"}
    for file in {*before, *after}:
        sizes = [sum(side.get(file, {}).values()) for side in (before, after)]
        assert shown.get(file, 0) == sizes[1] - sizes[0], file
    page.locator(".rows .row", has_text="new.c").first.click()
    assert details(page)["Net change"].startswith(f"+{sum(after['new.c'].values()):,} B")


def test_during_a_search_a_group_keeps_its_size_and_marks_what_matches(show, tmp_path):
    firmware = tables(tmp_path, {"net.c": {"rx_table": 3305, "lookup": 7000}, "b.c": {"rx": 5}})
    sizes = {name: size for name, (_, size) in readelf_symbols(firmware.elf).items()}
    assert sizes["rx_table"] + sizes["lookup"] == 10_305
    page = show(analyze(firmware.elf), "view=explore&q=rx")
    assert details(page)["Size"].startswith(f"{firmware.table['FLASH']:,} B in ")
    assert details(page)["Matching"] == "3,310 B in 2 items"
    tile(page, "net.c").click()
    assert details(page)["Size"].startswith("10,305 B in 2 items")
    assert details(page)["Matching"] == "3,305 B in 1 item"


def test_a_suggested_size_is_never_rounded_and_a_peak_says_whose_it_is(show):
    profile = profile_of(dump(SPAN.format("infer"), "heap name=model used=1040 size=4096 at=8"))
    page = show(Report(images=(), profile=profile))
    page.get_by_role("button", name="KiB").click()
    assert table(page, "usage")[0][3:] == ["1.0 KiB", "4.0 KiB", "≈ 1,472 B"]
    assert page.get_by_role("button", name="Heap peak").is_visible()


@pytest.mark.parametrize(("partition", "is_tighter"), [(131072, True), (65536, False)])
def test_the_headroom_says_when_the_linker_s_region_is_tighter(
    show, tmp_path, partition, is_tighter
):
    firmware = tables(tmp_path, {"a.c": {"table": 1000}})
    (image,), used = analyze(firmware.elf).images, firmware.table["FLASH"]
    slot = Slot("slot0", 0x8000000, partition, 0, used, 336, 48, partition - used - 384, True)
    image = replace(
        image, slot=slot, partitions=(Partition("slot0", "flash", 0x8000000, partition),)
    )
    page = show(Report(images=(image,)))
    warning = f"The linker's region is tighter: FLASH has {65536 - used:,} B free."
    for view in ("Overview", "Memory map"):
        tab(page, view)
        assert (warning in page.inner_text("main")) == is_tighter


def test_changes_during_a_search_keep_a_file_s_whole_change(show):
    state = "view=changes&region=FLASH&group=source&zoom=app/src/main.c&q=hook"
    facts = details(show(full_report(), state))
    assert (facts["Net change"], facts["Matching"]) == ("-280 B in 2 changes", "-200 B in 1 change")
