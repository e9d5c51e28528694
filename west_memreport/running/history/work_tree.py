"""A work tree in which past commits are checked out. It only borrows from the repository."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..scratch.git_directory import borrow
from .git import GitError, Repository


class WorkTree:
    def __init__(self, repository: Repository, path: Path) -> None:
        self._repository, self.path = repository, path
        self._submodules: dict[str, WorkTree] = {}
        self.absent: list[str] = []
        """The commit's submodules of which the user has no copy."""

    def check_out(self, commit: str) -> None:
        """Files that the commit does not change keep their times, so that builds stay short."""
        listed = self._repository.ask("cat-file", "-e", f"{commit}:.gitmodules") is not None
        rows = self._repository.names("ls-tree", "-rz", commit) if listed else []
        links = {r.split("\t", 1)[1]: r.split()[2] for r in rows if r.startswith("160000")}
        for name in self._submodules.keys() - links.keys():
            shutil.rmtree(self._submodules.pop(name).path, ignore_errors=True)
        if not (self.path / ".git").exists():
            borrow(self._repository.top, self.path)
        # Named outright, or git would take a repository further up if a build had damaged ours.
        own = ("-C", str(self.path), "--git-dir=.git", "--work-tree=.")
        options = ("--quiet", "--force", "--detach", "--no-recurse-submodules")
        self._repository.run(*own, "checkout", *options, commit)
        self._repository.run(*own, "clean", "-qfdx")
        self._check_out_submodules(links)

    def _check_out_submodules(self, links: dict[str, str]) -> None:
        """From the user's own copies, so that nothing is fetched."""
        self.absent = []
        for name, linked in links.items():
            theirs = self._repository.top / name
            if not (theirs / ".git").exists():
                self.absent.append(name)
                continue
            repository = Repository(theirs)
            if repository.ask("cat-file", "-e", linked) is None:
                advice = f"run `git fetch` in {theirs}"
                raise GitError(f"the submodule {name} lacks {linked[:10]}; {advice}")
            tree = self._submodules.setdefault(name, WorkTree(repository, self.path / name))
            tree.check_out(linked)
            self.absent += (f"{name}/{inner}" for inner in tree.absent)

    def twin(self, path: str) -> str:
        """The place here of a file or folder that the repository tracks. Any other path stays."""
        real = Path(os.path.realpath(path))
        if not (os.path.isabs(path) and real.is_relative_to(self._repository.top)):
            return path
        name = real.relative_to(self._repository.top).as_posix()
        ask = self._repository.ask
        if ask("--literal-pathspecs", "ls-files", "--recurse-submodules", "--", name):
            return (self.path / name).as_posix()
        return path
