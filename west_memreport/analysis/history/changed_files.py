"""What a changed file can mean for an image, going by its name."""

from __future__ import annotations

import re

SOURCE = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|inc|s)$", re.I)
PROSE = re.compile(r"(\.(md|rst|png|svg)|(^|/)(README|LICENSE)[^/]*|^\.git(hub/.*|ignore))$")
_OF_ANOTHER_KIND = re.compile(
    r"(\.(md|rst|adoc|pdf|html|css|[jt]sx?|go|java|kt|swift|dart|kicad_\w+|step|tf)"
    r"|(^|/)(README|LICENSE|CODEOWNERS|memreport\.yaml|\.git(hub/|ignore|lab))[^\0]*)$"
)


def may_change_an_image(name: str, application: str | None) -> bool:
    """Within the application, a build may embed a file of any kind, such as a web page."""
    if application and (application == "." or name.startswith(f"{application}/")):
        return not (PROSE.search(name) or name.rpartition("/")[2] == "memreport.yaml")
    return not (PROSE.search(name) or _OF_ANOTHER_KIND.search(name))
