"""The manual's links, and that it names all that a user can set."""

import re

import pytest

from tests.support.needs import PROJECT, memreport
from west_memreport.cli.main import VERBS

MANUAL = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
PAGES = [*MANUAL, PROJECT / "CONTRIBUTING.md", PROJECT / "CHANGELOG.md"]


def text_of(*pages):
    return "\n".join(page.read_text(encoding="utf-8") for page in pages)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", text_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("verb", VERBS)
def test_every_flag_is_in_the_manual(verb):
    flag = r"--[a-z][a-z-]+"
    offered = set(re.findall(flag, memreport(verb, "--help").stdout))
    assert offered - set(re.findall(flag, text_of(*MANUAL))) == set()
