"""The history page in a browser."""

from types import SimpleNamespace

import pytest

from tests.support.repository import Repo, linked

SUBJECT = "</script><img src=x onerror=alert(1)> Calibrate"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    repo, commits = Repo(folder / "repo"), []
    for subject, tables in (
        ("Start", {"taps": 40_000}),
        (SUBJECT, {"taps": 40_000, "calibration": 4096}),
        ("Overflow", {"taps": 70_000, "calibration": 4096}),
    ):
        commits.append(repo.commit(subject))
        repo.record(linked(folder / str(len(commits)), **tables))
    page = folder / "history.html"
    page.write_text(repo.memreport("history", "--format", "html").stdout, encoding="utf-8")
    return SimpleNamespace(page=page, commits=commits)


def test_a_click_in_a_chart_shows_that_commits_changes(show, history):
    page = show(history.page)
    page.locator("[data-region=FLASH] svg").click()
    page.locator(".details", has_text="Calibrate").wait_for()

    assert page.locator(".details h3").inner_text() == f"{history.commits[1][:10]} {SUBJECT}"
    cells = page.locator(".details tbody tr").first.locator("td").all_inner_texts()
    assert cells == ["FLASH", "+4,096 B", "calibration", "app/main.c", "added"]


def test_the_keyboard_and_the_address_choose_a_commit(show, history):
    page = show(history.page, f"0-{history.commits[1]}")
    assert "Calibrate" in page.locator("[aria-current]").inner_text()
    page.get_by_role("link", name=history.commits[0][:10]).press("Enter")
    page.locator(".details", has_text="no earlier record").wait_for()


def test_each_region_is_drawn_against_its_limit_without_a_script(show, history):
    page = show(history.page, java_script_enabled=False)
    line, limit = (
        page.locator(f"[data-region=FLASH] .{n}").bounding_box() for n in ("line", "limit")
    )

    assert line["y"] < limit["y"] < line["y"] + line["height"]
    assert "limit 16,384 B" in page.locator("[data-region=RAM]").inner_text()
    assert "does not fit" in page.locator(".commits").inner_text()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1400), ("dark", 360)])
def test_the_page_is_accessible_and_fits_the_window(show, history, axe_source, scheme, width):
    page = show(history.page, width=width, color_scheme=scheme)
    page.evaluate(axe_source)
    assert [v["id"] for v in page.evaluate("axe.run()")["violations"]] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def chosen(page):
    return page.locator(".details h3").inner_text()[:10]


@pytest.mark.parametrize("image", ["0-", ""])
def test_a_link_may_have_a_short_commit(show, history, image):
    page = show(history.page, image + history.commits[0][:7])
    assert chosen(page) == history.commits[0][:10] and not page.is_visible("[role=status]")


def test_an_unknown_commit_in_a_link_is_named(show, history):
    page = show(history.page, "0-0000000")
    assert "“0000000” is not in this history" in page.inner_text("[role=status]")


def test_back_restores_each_choice_and_the_table_stays_in_place(show, history):
    page = show(history.page)
    top = "document.querySelector('.commits').getBoundingClientRect().top"
    page.locator(".commits").scroll_into_view_if_needed()
    before = page.evaluate(top)
    for commit in history.commits[:2]:
        page.get_by_role("link", name=commit[:10]).click()
        assert (chosen(page), page.evaluate(top)) == (commit[:10], before)

    for commit in (history.commits[0], history.commits[-1]):
        page.go_back()
        page.locator(".details h3", has_text=commit[:10]).wait_for()


def test_the_commits_sort_by_growth(show, history):
    page = show(history.page)
    orders = []
    for _ in range(3):
        page.get_by_role("button", name="Change of FLASH").click()
        listed = page.locator(".commits tbody a").all_inner_texts()
        orders.append([[commit[:10] for commit in history.commits].index(c) for c in listed])
    assert orders == [[2, 1, 0], [0, 1, 2], [2, 1, 0]]


def test_a_narrow_window_shows_every_figure(show, history):
    page = show(history.page, width=360)
    frame = page.locator(".commits").bounding_box()
    for cell in page.locator(".commits tbody tr").first.locator(".num").all():
        box = cell.bounding_box()
        assert frame["x"] <= box["x"] < box["x"] + box["width"] <= frame["x"] + frame["width"] + 1
