"""Asking git about a repository. Nothing here changes a work tree or an index, or uses a remote."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ...analysis.history.timeline import CommitSummary
from ...base.errors import InputError, MemreportError
from ..scratch.git_directory import outside_a_hook

DEEPEN = "this clone is shallow, so run `git fetch --unshallow`"
# The user's hooks are for their own checkouts. Filters stay, as they make the content of a file.
_NO_PROGRAMS = ("core.fsmonitor=", "submodule.recurse=false", "gc.auto=0", "maintenance.auto=false")


class GitError(MemreportError):
    """Git cannot do or answer something."""


def environment(hooks: str = os.devnull) -> dict[str, str]:
    kept = outside_a_hook(os.environ)
    quoted = hooks.replace("'", r"'\''")
    ours = (f"'{setting}'" for setting in (f"core.hooksPath={quoted}", *_NO_PROGRAMS))
    settings = " ".join((kept.get("GIT_CONFIG_PARAMETERS", ""), *ours)).strip()
    # With optional locks, `git status` would rewrite the index.
    return {**kept, "GIT_OPTIONAL_LOCKS": "0", "GIT_CONFIG_PARAMETERS": settings}


class Repository:
    def __init__(self, folder: Path) -> None:
        """The repository that `folder` is in."""
        self.top = Path(os.path.realpath(folder))
        if not self.top.is_dir():
            raise GitError(f"{folder} is not a folder")
        if top := self.ask("rev-parse", "--show-toplevel"):
            self.top = Path(os.path.realpath(top))
        elif not self.ask("rev-parse", "--git-dir"):  # A bare one has no top.
            if any((place / ".git").exists() for place in (self.top, *self.top.parents)):
                self.run("rev-parse", "--git-dir")  # Git has a reason to refuse it.
            advice = "run `git init` and commit, or go into the repository (history has --repo DIR)"
            raise GitError(f"{self.top} is not in a git repository; {advice}")

    def _call(self, arguments: Sequence[str], stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", *arguments],
                cwd=self.top,
                env=environment(),
                input=stdin,
                capture_output=True,
                check=False,
            )
        except FileNotFoundError as error:
            raise GitError("the history needs git; install it, or add it to PATH") from error

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        done = self._call(arguments, stdin)
        if done.returncode:
            said = " ".join(done.stderr.decode("utf-8", "replace").split())
            verb = next((word for word in arguments if re.fullmatch(r"[a-z][a-z-]*", word)), "")
            raise GitError(f"git {verb} failed in {self.top}: {said}")
        return done.stdout.decode("utf-8", "surrogateescape").removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """None if git says no."""
        done = self._call(arguments, b"")
        text = done.stdout.decode("utf-8", "surrogateescape").removesuffix("\n")
        return None if done.returncode else text

    def names(self, *arguments: str) -> list[str]:
        """The answer to a command that was given `-z`."""
        return list(filter(None, self.run(*arguments).split("\0")))

    @cached_property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def commit(self, revision: str) -> str:
        """`A...B` is the merge base of the two, and a side that is left out is HEAD."""
        if "..." not in revision:
            return self._one(revision)
        one, other = (side or "HEAD" for side in revision.split("...", 1))
        if base := self.ask("merge-base", self._one(one), self._one(other)):
            return base
        advice = f"; {DEEPEN}" if self.is_shallow else ""
        raise GitError(f"{one} and {other} have no common ancestor here{advice}")

    def _one(self, revision: str) -> str:
        # A clone in CI knows the other branches only as the remote's.
        is_a_name = revision[:1] not in ("-", "^", "")  # And no option or exclusion.
        names = (revision, f"origin/{revision}") if is_a_name else ()
        for name in names:
            found = self.ask("rev-parse", "--verify", "--quiet", name)
            if commit := found and self.ask("rev-parse", "--verify", "-q", f"{found}^{{commit}}"):
                return commit
        if not self.ask("rev-parse", "--verify", "--quiet", "HEAD"):
            raise GitError(f"{self.top} has no commits yet; commit the application first")
        advice = f"{DEEPEN}, and fetch that branch" if self.is_shallow else "fetch or correct it"
        raise GitError(f"{self.top} has no commit {revision!r}; {advice}")

    def line(self, *revisions: str) -> list[CommitSummary]:
        """The commits along the first parents, the oldest first. `revisions` are resolved ones."""
        text = self.run(
            *("rev-list", "--first-parent", "--reverse", "--encoding=UTF-8"),
            *("--format=%cI%x00%aI%x00%s", *revisions, "--"),
        )
        # A subject can be in any encoding, whatever its commit says.
        lines = text.encode("utf-8", "surrogateescape").decode("utf-8", "replace").split("\n")
        return [
            CommitSummary(header.removeprefix("commit "), *fields.split("\0", 2))
            for header, fields in zip(lines[::2], lines[1::2], strict=False)
        ]

    @contextlib.contextmanager
    def blobs(self) -> Iterator[Blobs]:
        blobs = Blobs(self.top)
        try:
            yield blobs
        finally:
            blobs.close()


class Blobs:
    """Reads files by their object names, all through one process."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, name: str, file: str, limit: int) -> bytes:
        """`file` is what an error calls it."""
        process = self._process = self._process or subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=self._top,
            env=environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert process.stdin and process.stdout
        cause = "is missing from the repository or corrupt; see `git fsck`"
        with contextlib.suppress(OSError):
            process.stdin.write(f"{name}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
            if header[1:2] == [b"blob"]:
                if (size := int(header[2])) > limit:
                    cause = f"is larger than the limit of {limit >> 20} MiB"
                elif len(content := process.stdout.read(size)) == size and process.stdout.read(1):
                    return content
        self.close()
        raise InputError(file, cause)

    def close(self) -> None:
        if self._process:
            with contextlib.suppress(OSError), self._process as process:
                process.kill()
            self._process = None
