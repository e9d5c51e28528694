"""A second work tree of a repository, in which past commits are checked out."""

from __future__ import annotations

import os
from pathlib import Path

from .git import GitError, Repository


class WorkTree:
    def __init__(self, repository: Repository, path: Path) -> None:
        self._repository, self.path = repository, path
        self._submodules: dict[str, WorkTree] = {}
        self.absent: list[str] = []
        """The commit's submodules of which the user has no copy."""

    def check_out(self, commit: str) -> None:
        """Files that the commit does not change keep their times, so that builds stay short."""
        if (self.path / ".git").exists():
            own = Repository(self.path)
            own.run("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
            own.run("clean", "-qfdx")
        else:
            add = ("worktree", "add", "--quiet", "--force", "--detach", str(self.path), commit)
            self._repository.run(*add)
        self._check_out_submodules(commit)

    def _check_out_submodules(self, commit: str) -> None:
        """From the user's own copies, so that nothing is fetched."""
        listed = (self.path / ".gitmodules").is_file()
        rows = self._repository.names("ls-tree", "-rz", commit) if listed else []
        links = {r.split("\t", 1)[1]: r.split()[2] for r in rows if r.startswith("160000")}
        for name in self._submodules.keys() - links.keys():
            self._submodules.pop(name).remove()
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

    def remove(self) -> None:
        for tree in self._submodules.values():
            tree.remove()
        self._repository.ask("worktree", "remove", "--force", "--force", str(self.path))
