"""The names of what is kept in a build directory. The steps in `cmake/` spell some of them too,
because they run where this package cannot be imported."""

from __future__ import annotations

import re
from pathlib import Path

STATE = ".memreport"
"""The folder, in a build directory, of everything that is kept between builds."""
CONFIGURED = "CMakeFiles/memreport"
"""What the hook writes at configure time. Steps depend on it, and STATE can be deleted."""
QUIET = "MEMREPORT_QUIET"
"""Set this environment variable to 1, and a build prints only a broken budget or a fault."""

# In the state folder.
LOCK, PROFILE = "lock", "profile.json"
BUDGET_BROKEN = "budget-broken"
"""Touched in the state folder each time that the budget step fails a build."""
# In an image's folder within it.
FAILED, GOOD, PREVIOUS, GOOD_ID = "failed.txt", "good.json", "previous.json", "good.id"
ANNOUNCED = "announced.id"
# In both.
CACHE = "@cache"
"""The folder of `result_cache.py`. No target's name has an `@`."""

_OF_A_STEP = re.compile(r".*\.(budget(\.d|\.used)?|linking)")


def image_state(build_dir: Path, target: str) -> Path:
    """A target's folder. An `@`, which no target's name has, keeps it off the files beside it."""
    name = target.lower()
    taken = name in (LOCK, PROFILE, BUDGET_BROKEN) or _OF_A_STEP.fullmatch(name)
    return build_dir / STATE / (f"@{target}" if taken else target)


def is_being_linked(build_dir: Path, target: str) -> bool:
    return (build_dir / STATE / f"{target}.linking").exists()


def budget_stamps(state_dir: Path) -> list[Path]:
    """The outputs of an image's budget step, which has one for each configuration."""
    key, state = state_dir.name.removeprefix("@"), state_dir.parent
    return [state / f"{key}.budget", *state.glob(f"{key}.*.budget")]
