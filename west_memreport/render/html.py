"""The report as one HTML file, with its styles, script and data inside it."""

from __future__ import annotations

import json
import re

from ..records.report import Report
from .html_cards import overview_cards
from .html_data import abridge, page_data
from .html_overview import KINDS, overview
from .markup import Html, joined, json_element, page_parts, static, tag

_STYLES = ("theme", "layout", "overview", "browser", "views")
# Each after those that it imports. They share one scope in the page, so top-level names are unique.
_SCRIPTS = (
    *("dom", "format", "state", "data", "csv", "table", "tree", "treemap", "tree_table"),
    *(
        "matching",
        "scope",
        "browser",
        "parts",
        "details",
        "places",
        "explore",
        "changes",
        "map",
        "model",
    ),
    *("stacks", "runtime", "overview", "search", "main"),
)
_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath fill='%234a86d8' d='M1 1h8v14H1z'/%3E%3Cpath fill='%233fb0a2' d='M10 1h5v8h-5z'/%3E"
    "%3Cpath fill='%23e3a936' d='M10 10h5v5h-5z'/%3E%3C/svg%3E"
)
_TOOLS = Html("""<div class="tools scripted">
<input id="search" type="search" aria-label="Search symbols and paths"
 placeholder="Search symbols (press /)" autocomplete="off" spellcheck="false">
<div id="units" class="switch" role="group" aria-label="Unit"><button type="button"
 value="B">B</button><button type="button" value="KiB">KiB</button></div>
<button id="theme" type="button" aria-label="Dark theme" title="Light or dark"></button>
</div>""")
_MODULE_SYNTAX = re.compile(r"\n(?:(?:import [^;]*;\n)+(?:export )?|export )")


def render_html(report: Report, *, start: str = "overview") -> str:
    """The whole page. It opens on the view `start`, or on the overview if that view has no data."""
    return "".join(html_parts(report, start=start))


def html_parts(report: Report, *, start: str = "overview") -> tuple[str, ...]:
    """`render_html` in parts, so that a large page is not copied to join them."""
    report, omissions = abridge(report)
    if report.profile and not report.images:  # Measurements of the host have no overview.
        start = "runtime"
    if _has_only_models(report):
        start = "models"
    summary = overview(report)
    unscripted = "This is the overview. Enable JavaScript for the other views. "
    footer = tag(
        "footer", tag("span.unscripted", unscripted), "west-memreport ", report.tool_version
    )
    cards = joined("\n", overview_cards(report, summary, omissions))
    main = tag(
        "main", tag("div.sheet", cards, footer, id="overview"), tag("div", id="view", hidden=True)
    )
    return page_parts(
        title=f"{summary.headline} · Memory report",
        icon=_ICON,
        style="".join(static(f"{name}.css") for name in _STYLES),
        script=_script(),
        body=(_header(report), main),
        data=(
            json_element("kinds", json.dumps(list(KINDS.items()))),
            json_element("data", page_data(report)),
        ),
        start=start,
    )


def _script() -> str:
    """The modules as one. The pattern starts with a newline, because `^` is far slower to find."""
    modules = "".join(static(f"{name}.js") for name in _SCRIPTS)
    return _MODULE_SYNTAX.sub("\n", "\n" + modules)[1:]


def _header(report: Report) -> Html:
    tabs = (
        tag("a", title, href=f"#view={view}", data_view=view)
        for view, title in _views(report).items()
    )
    navigation = tag("nav.scripted", joined("\n", tabs), aria_label="Views")
    return tag("header.top", tag("h1", tag("span.logo"), "Memory report"), navigation, _TOOLS)


def _has_only_models(report: Report) -> bool:
    return bool(report.images) and all(i.models and not i.regions for i in report.images)


def _views(report: Report) -> dict[str, str]:
    """The titles of the views that have data."""
    images = report.images
    views = (
        ("overview", "Overview", report.warnings or not _has_only_models(report)),
        ("explore", "Explore", any(image.items for image in images)),
        ("map", "Memory map", any(image.sections or image.partitions for image in images)),
        ("changes", "Changes", report.changes and report.changes.images),
        ("models", "Model", any(image.models or image.inference for image in images)),
        ("stacks", "Stacks", any(image.stacks is not None for image in images)),
        ("runtime", "Run time", report.profile),
    )
    return {view: title for view, title, has_data in views if has_data}
