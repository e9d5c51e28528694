"""Why Kconfig did not take a value."""

from __future__ import annotations

from pathlib import Path

from ...analysis.options.source_tree import SourceTree
from ...analysis.options.switching import KconfigEvaluator
from ...base.errors import did_you_mean
from ...builds.image_files import ImageFiles
from ...readers.conditions import Condition, holds, spelt
from ...readers.kconfig import config_int, read_config
from .folders import Assignment, settings_in


def is_taken(assignment: Assignment, build_dir: Path) -> bool:
    name = assignment.name
    got = settings_in(build_dir / assignment.folder).get(name, "n")
    numbers = [config_int({name: value}, name) for value in (got, assignment.value)]
    return got == assignment.value or (numbers[0] is not None and numbers[0] == numbers[1])


def why_not_taken(assignment: Assignment, build_dir: Path) -> str:
    """For a build that was configured with the assignment."""
    name, folder = assignment.name, build_dir / assignment.folder
    got = settings_in(folder).get(name, "n")
    files = ImageFiles(build_dir=folder)
    tree = SourceTree(files)
    kconfig = tree.kconfig(whole=True)
    definitions = kconfig.definitions(name)
    prompted = [definition for definition in definitions if definition.prompt]
    unmet = [term for d in prompted[:1] for term in _unmet(("and", d.depends, d.visible), tree)]
    cause = "see Kconfig's warning above"
    if got == "y" and (holders := KconfigEvaluator(kconfig, tree.config, {}).selected_by(name)):
        cause = f"it is selected by {', '.join(holders)}"
    elif name in read_config(files.zephyr_file(".config.sysbuild")):
        cause = "sysbuild sets it"
    elif unmet:
        cause = f"it depends on {' and '.join(unmet)}"
    elif got == "y" and any(definition.choice for definition in definitions):
        cause = "it is the chosen one of a choice; set another of them to y"
    return f"Kconfig did not take {name}={assignment.value}, and has {got}: {cause}"


def why_rejected(assignment: Assignment, build_dir: Path) -> str | None:
    """For an assignment that may have stopped Kconfig. `build_dir` is the original build."""
    name, folder = assignment.name, build_dir / assignment.folder
    if name.startswith("SB_"):
        return None
    tree = SourceTree(ImageFiles(build_dir=folder))
    kconfig, known = tree.kconfig(whole=True), settings_in(folder)
    if not kconfig.definitions(name):
        hint = did_you_mean(name, {*kconfig.names, *known})
        return None if name in known else f"there is no option {name}{hint}"
    if kconfig.prompt(name):
        return None
    holders = KconfigEvaluator(kconfig, tree.config, {}).selected_by(name)
    cause = f"it is selected by {', '.join(holders)}" if holders else "it follows other options"
    return f"{name} has no prompt, so it cannot be set: {cause}"


def _unmet(condition: Condition, tree: SourceTree) -> list[str]:
    if holds(condition, tree.config) is not False:
        return []
    if isinstance(condition, tuple) and condition[0] == "and":
        return list(dict.fromkeys(text for term in condition[1:] for text in _unmet(term, tree)))
    return [spelt(condition)]
