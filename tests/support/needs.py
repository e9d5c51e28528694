"""What a test needs from the machine, and the visible skip where that is absent."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED_DATA = PROJECT.parent / "shared" / "data"
ZEPHYR = Path(os.environ.get("ZEPHYR_BASE", ""))
NEEDS_ZEPHYR = [
    pytest.mark.zephyr,
    pytest.mark.skipif(not (ZEPHYR / "Kconfig.zephyr").is_file(), reason="ZEPHYR_BASE is not set"),
    pytest.mark.xdist_group("zephyr"),
]


def tool(name):
    """The path of a program. CI installs them all, so there a missing one is a failure."""
    path = shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def shared_files(pattern):
    """Parameters for the real inputs that match, or one visible skip without the folder."""
    paths = sorted(SHARED_DATA.glob(pattern))
    if not paths:
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared/data is absent"))]
    return [pytest.param(path, id=path.relative_to(SHARED_DATA).as_posix()) for path in paths]


def run(*command, check=True, **options):
    """Run a program, with its output captured as text."""
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        **options,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def memreport(*arguments, check=True, env=None, **options):
    """Run this checkout's `memreport` as a user would."""
    env = {**(env or os.environ), "PYTHONPATH": str(PROJECT)}
    done = run(sys.executable, "-m", "west_memreport", *arguments, check=check, env=env, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
