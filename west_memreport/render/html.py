"""The report as one HTML file."""

from __future__ import annotations

from pathlib import Path

import jinja2

from ..report import Report


def render_html(report: Report, *, start: str = "overview") -> str:
    """The whole page. `start` names the view that it opens on."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True)
    return environment.get_template("page.html").render(report=report, start=start)
