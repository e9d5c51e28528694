"""A symbol opens into its parts."""

import pytest

from tests.render.page.reports import details
from tests.support.data_logger import build_logger, line_of
from tests.support.firmware import readelf_symbols
from west_memreport import Settings, analyze


@pytest.fixture(scope="module")
def logger(tmp_path_factory):
    return build_logger(tmp_path_factory.mktemp("logger"))


def open_symbol(show, logger, name, settings, **options):
    page = show(analyze(logger.elf, settings), "view=explore", **options)
    page.fill("#search", name)
    page.press("#search", "Enter")
    page.wait_for_selector(".details.of-leaf")
    return page


def test_a_variable_has_its_members_and_its_advice(show, logger, axe_source):
    page = open_symbol(show, logger, "history", Settings(details=True))

    rows = [" ".join(text.split()) for text in page.locator(".parts > li").all_inner_texts()]
    assert rows[:3] == ["+0 1 B channel uint8_t", "7 B (padding)", "+8 8 B time int64_t"]
    assert details(page)["Padding"] == "3,200 B. Reordered, it takes ≈ 4,800 B"
    assert line_of("struct record {") in page.inner_text(".advice")
    page.evaluate(axe_source)
    assert [v["id"] for v in page.evaluate("axe.run()")["violations"]] == []


def test_a_functions_lists_each_add_up_to_it(show, logger):
    page = open_symbol(show, logger, "take", Settings(details=True))
    (size,) = (size for name, (_, size) in readelf_symbols(logger.elf).items() if "take" in name)

    for title in ("By inlined function", "By line"):
        figures = page.locator(f'[aria-label="{title}"] > li').evaluate_all(
            "rows => rows.map(row => Number(row.querySelector('[data-bytes]').dataset.bytes))"
        )
        assert sum(figures) == size
    assert page.locator(".listing").count() == 0


def test_the_code_is_there_if_it_was_asked_for(show, logger):
    page = open_symbol(show, logger, "altitude", Settings(code=True))
    page.click(".listing summary")
    assert "double ratio = pressure" in page.inner_text(".listing pre")


def test_without_details_the_page_says_how_to_get_them(show, logger):
    page = open_symbol(show, logger, "history", Settings())
    assert "memreport show history" in page.inner_text(".details")
