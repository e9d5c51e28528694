"""A git directory for a scratch copy of the sources.

A build may set git options or install hooks. So the copy shares only the user's objects, which
never change, and has its own refs, settings and hooks.
"""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ...base.errors import InputError

# Git sets these for its hooks. They would turn a command in any folder to the hook's repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_COPIED = ("shallow", "info/attributes", "info/exclude", "info/grafts")
_CONFIG = """\
[include]
path = {theirs}
[core]
repositoryFormatVersion = 1
bare = false
fsmonitor = ""
hooksPath = {hooks}
sparseCheckout = false
[extensions]
objectFormat = {object_format}
[lfs]
storage = {large_files}
"""


def outside_a_hook(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _OF_A_HOOK}


def borrow(checkout: Path, copy: Path, *, with_index: bool = False) -> None:
    """Make `copy/.git`, in which git gives the answers that it gives in `checkout`."""

    def git(*arguments: str, check: bool = False) -> str:
        env = outside_a_hook(os.environ)
        command = ["git", *arguments]
        done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, check=False)
        if check and done.returncode:
            raise InputError(checkout, " ".join(os.fsdecode(done.stderr).split()))
        return os.fsdecode(done.stdout).removesuffix("\n")

    common = checkout / git("rev-parse", "--git-common-dir", check=True)
    ours = copy / ".git"
    branch = git("symbolic-ref", "--quiet", "HEAD")
    files = {
        "HEAD": f"ref: {branch}" if branch else git("rev-parse", "HEAD", check=True),
        "objects/info/alternates": (common / "objects").as_posix(),
        "packed-refs": git("for-each-ref", "--format=%(objectname) %(refname)", check=True),
        "config": _CONFIG.format(
            theirs=_quoted(common / "config"),
            hooks=_quoted(ours / "hooks"),
            object_format=git("config", "--local", "extensions.objectFormat") or "sha1",
            large_files=_quoted(common / (git("config", "lfs.storage") or "lfs")),
        ),
    }
    for folder in ("objects/info", "refs/heads", "refs/tags", "hooks", "info"):
        (ours / folder).mkdir(parents=True)
    for name, text in files.items():
        (ours / name).write_bytes(os.fsencode(text and f"{text}\n"))
    for name in _COPIED:
        if (common / name).is_file():
            shutil.copyfile(common / name, ours / name)
    if branch and (commit := git("rev-parse", "--quiet", "--verify", "HEAD")):
        # CMake modules that find the revision without git read this file.
        (ours / branch).parent.mkdir(parents=True, exist_ok=True)
        (ours / branch).write_bytes(f"{commit}\n".encode())
    if with_index:
        own = checkout / git("rev-parse", "--git-dir", check=True)
        for file in (*own.glob("index"), *own.glob("sharedindex.*")):
            shutil.copy2(file, ours)


def _quoted(path: Path) -> str:
    text = path.as_posix().replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{text}"'
