import csv
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from west_memreport.records.budgets import BudgetResult, Check
from west_memreport.render.check import render_check
from west_memreport.render.document import Table, to_csv, to_markdown, to_text

NASTY = "=cmd|<img src=x>`*[a](b)@team\n\x1b[2J\x00"


def test_names_stay_text_in_markdown():
    row = to_markdown([Table(["Name"], [[NASTY], ["__init__ a_b"]])]).splitlines()[2:]
    assert row == [
        r"| =cmd\|&lt;img src=x&gt;\`\*\[a\](b)@&ZeroWidthSpace;team\\n\\x1b\[2J\\x00 |",
        r"| \_\_init\_\_ a_b |",
    ]


def test_names_cannot_steer_a_terminal_or_run_in_a_spreadsheet():
    assert "\x1b" not in to_text([NASTY, Table(["Name"], [[NASTY]])])
    rows = list(csv.reader(io.StringIO(to_csv(Table(["a", "b", "c"], [[NASTY, -4, None]])))))
    assert (rows[1][0][:5], rows[1][1:]) == ("'=cmd", ["-4", ""])


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits(delimiter):
    names = ["a;=1+1;", "a\t=1+1", 'a; "@b', "a,=1", "a;b"]
    text = to_csv(Table(["a", "b"], [[name, name] for name in names]))
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "@"))]
    assert text.endswith('"a;b","a;b"\n')


def test_names_stay_text_in_junit():
    check = Check(passed=False, budgets=(BudgetResult(NASTY, 1, NASTY, None, "failed", NASTY),))
    assert (
        "<img src=x>"
        in ElementTree.fromstring(render_check(check, "junit")).find(".//failure").text
    )


def test_markdown_is_cut_at_a_row_to_its_limit():
    text = to_markdown([Table(["Name"], [["é" * 50]] * 1000)], limit=5000)
    assert len(text.encode()) <= 5000
    assert text.splitlines()[-3].endswith("é |")


@pytest.mark.parametrize("write", [to_text, to_markdown, lambda blocks: to_csv(blocks[0])])
def test_no_format_passes_on_a_character_that_steers_or_hides_text(write):
    steering = "\x1b\x07\x9b\r\u061c\u200b\u200f\u202e\u2066\ufeff\U000e0041"
    assert not set(steering) & set(write([Table(["Name"], [[f"a{steering}b"]])]))


def shown(markdown):
    """The kinds of element that a reader of Markdown makes, and their text."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    return {token.type for token in (*tokens, *inline)}, "".join(t.content for t in inline)


@pytest.mark.parametrize(
    ("text", "live"),
    [
        *(("Fixes #12", "#1"), ("see org/repo#12", "#1"), ("gh-12", "gh-1"), ("_@team", "@t")),
        *(("repo!12", "!1"), ("%12", "%1"), ("~bug", "~b"), ("$12", r"\$1"), ("&12", "&1")),
        *(("(www.example.com)", r"www\."), ("https://example.com", "://"), ("a@b.org", "@b")),
        *((":tada:", ":tada:"), (":+1:", r":\+1:")),
    ],
)
def test_nothing_in_markdown_links_or_notifies(text, live):
    _, seen = shown(to_markdown([text]))
    assert re.search(live, text) and not re.search(live, seen)
    assert seen.replace("\u200b", "") == text


@pytest.mark.parametrize("text", ["# big", "- item", "1. item", "---", "/close", "~~~", "> a"])
def test_a_paragraph_stays_a_paragraph(text):
    markdown = to_markdown([text])
    assert shown(markdown) == ({"paragraph_open", "inline", "text", "paragraph_close"}, text)
    assert not markdown.startswith("/")


def test_usual_names_can_be_copied_from_markdown():
    text = "board@1.0.0 /soc/uart@40002000 std::vector::size 12.5% -4 B"
    assert to_markdown([text]) == text + "\n"
