"""The treemap, the tree table, search and details."""

from dataclasses import replace
from itertools import combinations

import pytest

from tests.render.page.reports import (
    IN_FLASH,
    details,
    full_report,
    image,
    row,
    save_csv,
    tab,
    tile,
    tree,
)
from west_memreport.records.report import Report


@pytest.fixture
def page(show):
    return show(full_report(), "view=explore")


@pytest.mark.parametrize(
    ("grouping", "expected"),
    [
        ("Source path", {"zephyr": "17,700 B", "app/src": "7,404 B", "subsys/net": "16,500 B"}),
        ("Library", {"libnet.a": "16,500 B", "libkernel.a": "1,200 B", "(no object)": "16 B"}),
        ("Section", {".text": "18,000 B", ".rodata": "7,040 B", "(between sections)": "16 B"}),
        ("Kind", {"Code": "18,000 B", "Constants": "7,000 B", "Strings": "40 B"}),
        ("Kconfig option", {"CONFIG_NET": "16,500 B", "CONFIG_NET_TCP": "14,000 B"}),
        ("Nothing", {"tcp_input": "9,000 B", "(strings)": "≈ 40 B"}),
    ],
)
def test_each_grouping_shares_out_the_whole_region(page, grouping, expected):
    page.get_by_label("Group by").select_option(label=grouping)
    assert expected.items() <= set(tree(page))
    assert page.inner_text(".status") == "25,120 B in 9 items"


def test_files_of_one_name_stay_apart(show):
    report = full_report()
    twin = replace(report.images[0].options[0], sources=("zephyr/subsys/net/tcp.c",))
    page = show(Report(images=(replace(image(), options=(twin,)),)), "view=explore&group=option")
    expected = {("zephyr/subsys/net/init.c", "2,500 B"), ("zephyr/kernel/init.c", "1,200 B")}
    assert expected <= set(tree(page))


def test_tiles_have_areas_in_proportion_and_do_not_overlap(show):
    page = show(full_report(), "view=explore&group=none")
    whole = page.locator(".treemap").bounding_box()
    boxes = {name: tile(page, name).locator("..").bounding_box() for name, *_ in IN_FLASH[:5]}
    for name, size, *_ in IN_FLASH[:5]:
        share = boxes[name]["width"] * boxes[name]["height"] / (whole["width"] * whole["height"])
        assert share == pytest.approx(size / 25120, rel=0.05)
    for a, b in combinations(boxes.values(), 2):
        axes = (("x", "width"), ("y", "height"))
        assert any(a[at] + a[span] <= b[at] or b[at] + b[span] <= a[at] for at, span in axes)


def test_zoom_lives_in_the_url_and_back_undoes_it(page):
    tile(page, "tcp.c").click()
    inside = [("tcp_input", "9,000 B"), ("tcp_output", "5,000 B")]
    assert tree(page) == inside
    assert "zoom=zephyr/subsys/net/tcp.c" in page.url
    page.reload()
    assert tree(page) == inside
    page.get_by_role("navigation", name="Zoom").get_by_text("zephyr").click()
    page.get_by_text("17,700 B in 4 items").first.wait_for()
    page.go_back()
    assert tree(page) == inside
    page.go_back()
    assert page.inner_text(".status") == "25,120 B in 9 items"


def test_the_treemap_and_the_table_follow_each_other(page):
    tile(page, "tcp_output").click()
    assert row(page, "tcp_output").get_attribute("aria-selected") == "true"
    row(page, "kws_model").click()
    ring = page.locator(".ring.selection").bounding_box()
    assert ring == tile(page, "kws_model").locator("..").bounding_box()
    row(page, "app/src").dblclick()
    assert page.inner_text(".crumbs b") == "app/src"


def test_a_column_sorts_both_ways(show):
    page = show(full_report(), "view=explore&region=RAM&group=none")
    page.get_by_role("button", name="Name").click()
    assert [name for name, _ in tree(page)] == ["settings", "tensor_arena", "z_main_stack"]
    page.keyboard.press("Enter")
    page.reload()
    assert [name for name, _ in tree(page)] == ["z_main_stack", "tensor_arena", "settings"]


def test_search_finds_names_paths_aliases_text_and_addresses_from_any_view(show):
    page = show(full_report())
    for query, names in {
        "TCP_": ["tcp_input", "tcp_output"],
        "kernel/ stack": ["z_main_stack"],
        "kernel_entry": ["z_cstart"],
        "world": ["(strings)"],
        "0x20000041": ["tensor_arena"],
    }.items():
        page.fill("#search", query)
        assert [name for name, _ in tree(page)] == names
    page.reload()
    assert page.input_value("#search") == "0x20000041"
    for earlier in ("world", "kernel_entry", "kernel/ stack", "TCP_", ""):
        page.go_back()
        assert page.input_value("#search") == earlier
    assert page.locator("#overview").is_visible()


def test_a_search_that_matches_everything_lists_it_and_clears_again(show):
    page = show(Report(images=(image(IN_FLASH[:5] + IN_FLASH[6:]),)), "view=explore")
    folders = tree(page)
    page.fill("#search", ".c")
    assert tree(page)[:2] == [("tcp_input", "9,000 B"), ("kws_model", "7,000 B")]
    assert page.inner_text(".status") == "25,104 B in 8 items matching “.c”"
    page.fill("#search", "")
    assert tree(page) == folders


def test_search_points_to_matches_in_other_regions_and_images(show):
    page = show(Report(images=(image(), image(name="boot"))), "view=explore")
    page.fill("#search", "arena")
    assert page.inner_text(".empty h2") == "Nothing in FLASH of app matches “arena”"
    page.get_by_text("Show 1 in other regions").click()
    row(page, "tensor_arena").wait_for()
    page.get_by_text("1 more in boot").click()
    page.get_by_text("1 more in app").wait_for()
    assert page.get_by_label("Image").input_value() == "boot"


def test_details_say_where_a_symbol_is_and_why(show):
    page = show(full_report(), "view=explore&region=*&group=none&q=+")
    row(page, "tcp_input").click()
    assert details(page) == {
        "Size": "9,000 B · 35.83% of what FLASH holds",
        "Address": "0x0801012c in FLASH, section .text",
        "Kind": "Code",
        "Source": "zephyr/subsys/net/tcp.c",
        "Option": "CONFIG_NET_TCP",
        "Why linked": "entry pointz_cstartmainnet_inittcp_input",
        "Referred to by": "net_init",
        "Would free": "≈ 14,000 B in FLASH, with what only it needs",
        "Object": "zephyr/subsys/net/libnet.a(tcp.c.obj)",
    }
    for name, fact, value in (
        ("z_cstart", "Aliases", "kernel_entry"),
        ("(strings)", "Text", "hello, world"),
        ("(strings)", "Size", "≈ 40 B, a share of a merged pool"),
        ("z_main_stack", "Sized by", "CONFIG_MAIN_STACK_SIZE=2048"),
    ):
        row(page, name).click()
        assert details(page)[fact] == value


def test_a_load_image_and_its_copy_lead_to_each_other(show):
    page = show(full_report(), "view=explore&region=RAM&select=RAM@20000000")
    assert details(page)["Stored at"] == "0x080161e0 in FLASH: settings"
    page.locator(".details a").click()
    page.get_by_text("Runs at").wait_for()
    assert details(page)["Runs at"] == "0x20000000 in RAM: settings"


def test_addresses_beyond_53_bits_are_exact(show):
    page = show(Report(images=(image(origin=0xFFFF_8000_0000_0001),)), "view=explore")
    tile(page, "tcp_input").click()
    assert details(page)["Address"].startswith("0xffff80000000012d ")
    tab(page, "Memory map")
    assert page.locator(".block code", has_text="0xffff800000000001").count() == 1


def test_the_keyboard_searches_moves_and_zooms(page):
    for key in ("/", "t", "c", "p", "Enter", "ArrowDown"):
        page.keyboard.press(key)
    assert page.inner_text(".details h2") == "tcp_output"
    for key in ("/", "Escape", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text(".crumbs b") == "subsys/net"
    for key in ("Backspace", "ArrowLeft", "ArrowLeft", "End"):
        page.keyboard.press(key)
    assert page.inner_text(".crumbs b") == "zephyr"
    assert "tcp.c" not in dict(tree(page))


def test_a_long_table_draws_only_the_rows_in_sight_and_saves_them_all(show):
    many = tuple((f"f{n}", 1 + n % 7, "app/src/main.c", "code", ".text") for n in range(3000))
    page = show(Report(images=(image((*many, *IN_FLASH)),)), "view=explore&group=none&sort=name")
    assert len(tree(page)) < 50
    page.get_by_role("treegrid").press("End")
    assert tree(page)[-1] == ("z_cstart", "1,200 B")
    assert len(save_csv(page, "items")) == 3000 + len(IN_FLASH)


def test_csv_holds_what_is_in_view_and_runs_no_formula(show):
    odd = ('=SUM(1,"2")', 8, "zephyr/subsys/net/tcp.c", "code", ".text")
    page = show(Report(images=(image((odd, *IN_FLASH)),)), "view=explore&q=tcp.c")
    assert [(r["name"], r["size"]) for r in save_csv(page, "items")] == [
        ("tcp_input", "9000"),
        ("tcp_output", "5000"),
        ('\'=SUM(1,"2")', "8"),
    ]


def test_csv_starts_no_formula_after_a_semicolon(show):
    odd = ("a;=1+1;b", 8, "app/odd.c", "code", ".text")
    page = show(Report(images=(image((odd, *IN_FLASH)),)), "view=explore&q=odd.c")
    assert [row["name"] for row in save_csv(page, "items")] == ["a;'=1+1;b"]


def test_csv_spells_out_what_could_steer_a_terminal(show):
    odd = ("a\x1b[2Jb\u202e", 8, "app/odd.c", "code", ".text")
    page = show(Report(images=(image((odd, *IN_FLASH)),)), "view=explore&q=odd.c")
    assert [row["name"] for row in save_csv(page, "items")] == [r"a\x1b[2Jb\u202e"]


def test_a_link_from_another_build_falls_back_to_what_is_there(show):
    stale = "image=x&region=x&group=constructor&zoom=x/y&select=FLASH@ff&sort=%"
    page = show(full_report(), f"view=explore&{stale}")
    assert page.inner_text(".status") == "25,120 B in 9 items"
    assert page.locator(".notice").all_inner_texts() == [
        "This view has no image “x”, so it shows app.",
        "There is no “x” or “x/y” or “FLASH@ff” here, so this shows FLASH.",
    ]


def test_an_option_s_details_give_its_savings_or_say_why_they_are_unknown(show):
    (built,) = full_report().images
    lowered = {"0": {"FLASH": 900}, "1": None}
    option = replace(built.options[0], unknown_because="LTO hides it", lowered=lowered)
    report = Report(images=(replace(built, options=(option,)),))
    facts = details(show(report, "view=explore&group=option&select=CONFIG_NET"))
    assert [facts[name] for name in ("Would free", "Level 1 frees", "Level 0 frees")] == [
        *("unknown: LTO hides it", "unknown", "≈ 900 B in FLASH")
    ]
