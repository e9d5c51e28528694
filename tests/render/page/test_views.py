"""Memory map, Changes, Model and Run time."""

from dataclasses import replace

from tests.render.page.reports import (
    IN_FLASH,
    IN_RAM,
    cells,
    details,
    full_report,
    image,
    overflow_report,
    row,
    save_csv,
    table,
    tabs,
    tree,
)
from west_memreport.analysis.diff import diff_reports
from west_memreport.records.models import Fit, RegionFit
from west_memreport.records.profile import Heap, HeapBlock, Pool, Profile, Usage
from west_memreport.records.report import Image, Report


def test_the_map_tiles_each_region_with_sections_gaps_and_free_space(show):
    page = show(full_report(), "view=map")
    assert [tuple(line.values()) for line in save_csv(page, "sections")] == [
        ("FLASH", "0x08010000", "18000", "section", ".text"),
        ("FLASH", "0x08014650", "16", "gap", "gap"),
        ("FLASH", "0x08014660", "7040", "section", ".rodata"),
        ("FLASH", "0x080161e0", "64", "load copy", ".data"),
        ("FLASH", "0x08016220", "40416", "free", "free"),
        ("RAM", "0x20000000", "64", "section", ".data"),
        ("RAM", "0x20000040", "8048", "section", ".bss"),
        ("RAM", "0x20001fb0", "8272", "free", "free"),
    ]
    assert table(page, "partitions")[1] == [
        *("image-0", "flash0", "app", "0x08010000", "25,456 B", "65,536 B")
    ]
    assert "Headroom40,032 B" in page.text_content(".slot-parts")


def test_a_load_copy_is_tied_to_its_ram_and_a_section_leads_to_its_symbols(show):
    page = show(full_report(), "view=map")
    page.wait_for_selector(".ties path")
    page.hover('[data-type="load copy"]')
    assert page.locator(".block.lit code").all_inner_texts() == ["0x080161e0", "0x20000000"]
    page.locator(".block", has_text=".bss").click()
    page.wait_for_selector(".rows .row")
    assert tree(page) == [("tensor_arena", "6,000 B"), ("z_main_stack", "2,048 B")]


def test_the_map_marks_what_lies_beyond_a_region(show):
    page = show(overflow_report(), "view=map")
    assert page.locator("[data-beyond] .name").all_inner_texts() == [".bss"]
    assert cells(page.locator('[data-type="overflow"]')) == [
        ["0x20004000", "beyond the end1,728 B"]
    ]


def test_changes_sum_to_the_region_and_are_coloured_by_direction(show):
    page = show(full_report(), "view=changes&region=FLASH&group=none")
    assert cells(page.locator(".rows .row")) == [
        ["tcp_inputtcp.c", "8,000 B", "9,000 B", "+1,000 B"],
        ["old_hookmain.c", "200 B", "0 B", "-200 B"],
        ["mainmain.c", "380 B", "300 B", "-80 B"],
    ]
    assert page.inner_text(".status") == "+720 B in 3 changes"
    for change, name in (("grown", "tcp_input"), ("removed", "old_hook"), ("shrunk", "main")):
        assert page.inner_text(f".tile.k-{change} b") == name
    assert [line["delta"] for line in save_csv(page, "changes")] == ["1000", "-200", "-80"]


def test_a_symbol_that_moved_to_another_region_is_coloured_as_growth_there(show):
    old = Report(images=(image(),))
    new = Report(
        images=(image((IN_FLASH[0], *IN_FLASH[2:]), (*IN_RAM[:1], IN_FLASH[1], *IN_RAM[1:])),)
    )
    page = show(replace(new, changes=diff_reports(old, new)), "view=changes")
    page.click(".tile.k-grown")
    assert (details(page)["Moved"], details(page)["Moved from"]) == ("+9,000 B in RAM", "FLASH")
    assert page.inner_text(".tile.k-shrunk b") == "tcp_input"


def test_changes_add_up_by_file(show):
    page = show(full_report(), "view=changes&group=source")
    assert dict(tree(page, "delta"))["app/src/main.c"] == "-280 B"
    row(page, "app/src/main.c").click()
    assert details(page)["Whole file"] == "684 B → 404 B"


def test_changes_say_when_there_are_none_or_nothing_to_compare(show):
    good = Report(images=(image(),))
    failed = Report(images=(Image("app", "app", None, None, "failed"),))
    for new, words in ((good, "Nothing changed"), (failed, "Nothing to compare")):
        page = show(replace(new, changes=diff_reports(good, new)), "view=changes")
        assert page.inner_text(".empty h2") == words


def test_the_model_shows_its_share_weights_peak_and_layers(show):
    page = show(full_report(), "view=models")
    assert table(page, "shares") == [["FLASH", "7,000 B", "0 B", "2,500 B", "15,620 B", "40,416 B"]]
    bars = {name: size for name, _, size in cells(page.locator(".comparison li"))}
    assert (bars["Original"], bars["Encoded"]) == ("5,000 B", "3,500 B")
    assert page.locator(".chart p").all_inner_texts() == [
        "Peak: 4,200 B at layer 1, MAX_POOL_2D",
        "Peak: 700 at layer 0, CONV_2D",
    ]
    page.locator(".column.peak").first.click()
    assert cells(page.locator("tr.chosen")) == [
        ["1", "MAX_POOL_2Dpeak", "NPU", "4,200 B", "-", "90", "-", "pool"]
    ]
    page.get_by_role("button", name="Live").click()
    assert [line["name"] for line in save_csv(page, "layers")] == ["pool", "conv", "scores"]


def test_a_model_file_alone_shows_whether_it_would_fit(show):
    fit = Fit("app", "old", False, (RegionFit("RAM", 16384, 8112, 9000, -728, False),), 9000)
    model = replace(full_report().images[0].models[0], fit=fit)
    alone = Image("new.tflite", "app", None, None, "ok", models=(model,))
    page = show(Report(images=(alone,)))
    assert tabs(page) == ["Model"]
    assert page.inner_text("#view h2") == "By estimate, it does not fit"
    assert table(page, "fit") == [["RAM", "no", "+9,000 B", "-728 B", "8,112 B", "16,384 B"]]


def test_run_time_shows_reserved_against_used_and_latency(show):
    page = show(full_report(), "view=runtime")
    assert table(page, "usage") == [
        [
            *(
                "main",
                "stack",
                "92.8%",
                "1,900 B",
                "2,048 B",
                "≈ 2,400 B",
                "1,960 B",
                "352 B short",
            ),
            "CONFIG_MAIN_STACK_SIZE",
        ]
    ]
    assert table(page, "latency") == [
        ["infer", "tflm", "kws", "3", "1.250 ms", "1.000 ms", "2.000 ms", "1,500 B", "m4"],
        ["idle", "-", "-", "9", "-", "-", "-", "-", "-"],
    ]
    assert "an emulator's" in page.inner_text("#view")


def test_run_time_marks_a_lower_bound_and_calls_a_heap_by_its_usual_name(show):
    mark = Usage("stack", "worker", 2048, 232, incomplete="it was restarted")
    heap = Heap("_system_heap", 8192, 0, 900, extent=1900, name="k_malloc")
    page = show(Report(images=(), profile=Profile("target", usage=(mark,), heaps=(heap,))))
    (row,), (heap_row,) = table(page, "usage"), table(page, "heaps")
    assert "it was restarted" in row[0] and "at least 232 B" in row
    assert heap_row[0] == "k_malloc" and "1,900 B" in heap_row


def test_run_time_draws_a_heaps_blocks_and_tells_a_peak_from_the_most_seen(show):
    blocks = (HeapBlock(100, True), HeapBlock(300, False))
    heap = Heap("frames", 464, 100, None, 296, most_seen=120, fragmentation=0.0, blocks=blocks)
    pools = (
        Pool("tx", "net_buf", 64, 1, 22, "CONFIG_TX", 22, 33),
        Pool("<b>", "slab", 8, unknown="its free list is broken"),
    )
    profile = Profile("target", heaps=(heap,), pools=pools, snapshots=2)
    page = show(replace(full_report(), profile=profile), "view=runtime")

    assert table(page, "heaps") == [
        ["frames", "", "464 B", "100 B", "at least 120 B", "296 B", "0.0%"]
    ]
    widths = [part.bounding_box()["width"] for part in page.locator(".data .bar i").all()]
    assert round(widths[1] / widths[0]) == 3
    assert table(page, "pools")[0] == ["tx", "net_buf", "64", "1", "22", "≈ 33", "CONFIG_TX"]
    assert page.inner_text(".caution") == "its free list is broken"
    assert table(page, "pools")[1][0].startswith("<b>")
