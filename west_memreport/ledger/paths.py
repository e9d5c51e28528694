"""Paths as users know them, the same on every machine and in every checkout.

The paths are those of the machine that built, so they are handled as text and never opened.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from ..base.files import read_optional
from ..base.patterns import lazy_pattern
from ..builds.image_files import ImageFiles
from ..readers.objects import split_member

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_HOME = lazy_pattern(
    r"(?:[A-Za-z]:)?/(?:(?:var/|usr/|mnt/\w/)?(?:home|Users)/[^/]+|root)(?=/|$)", re.I
)
# CMake spells an outside source's path into its object's, and Zephyr into a library's name.
_SPELT_HOME = lazy_pattern(
    r"(?:(?<=\.dir/)|(?<=\.\.__))(?:[A-Za-z]_(?:/|__))?(?:(?:home|Users)(?:/|__)[^/]+?|root)(?=/|__)"
)
_TOOLCHAIN = lazy_pattern(
    r"/(lib(c|g|m|gcc|gcc_eh|stdc\+\+|supc\+\+|c\+\+|c\+\+abi|nosys|unwind|clang_rt[^/]*)(_nano)?\.a"
    r"|\w*crt\w*\.o)$|/lib/gcc(-cross)?/|-(eabi|elf)/(lib|bin)/|/(newlib|picolibc)/[^/]+/lib/"
)
_TOOLCHAIN_SOURCE = lazy_pattern(r"/(libgcc|newlib|libstdc\+\+-v3|compiler-rt)/")


def normalise(path: str, directory: str = "") -> str:
    """Forward slashes and no `..`; a relative path starts at `directory`."""
    path = path.replace("\\", "/")
    if directory and not _ABSOLUTE.match(path):
        path = directory.replace("\\", "/") + "/" + path
    return posixpath.normpath(path)


def _within(path: str, root: str) -> str | None:
    if root[1:2] == ":":  # Windows ignores case.
        is_inside = path[: len(root) + 1].lower() == root.lower() + "/"
    else:
        is_inside = path.startswith(root + "/")
    return path[len(root) + 1 :] if is_inside else None


class PathNames:
    """Names a path by the innermost of the known folders that holds it."""

    def __init__(self, roots: Iterable[tuple[str | None, str]], workspace: str | None) -> None:
        named = [(normalise(root).rstrip("/"), label) for root, label in roots if root]
        self._roots = sorted(named, key=lambda root: -len(root[0]))
        self._application = next((root for root, label in named if label == "app"), None)
        self._workspace = normalise(workspace).rstrip("/") if workspace else None
        self._own_home = normalise(os.path.expanduser("~")).rstrip("/")
        self._library = cache(self._name_library)  # Each has many members.

    @classmethod
    def of_build(cls, files: ImageFiles) -> PathNames:
        # TF-M is a CMake build of its own, inside the Zephyr build that knows the workspace.
        outer = files.parent or files
        cmake = outer.cache
        zephyr = cmake.get("ZEPHYR_BASE")
        roots = [
            (cmake.get("APPLICATION_SOURCE_DIR") or cmake.get("CMAKE_HOME_DIRECTORY"), "app"),
            (cmake.get("CMAKE_CACHEFILE_DIR"), "build"),
            (zephyr, "zephyr"),
        ]
        if not zephyr or not outer.build_dir:
            return cls(roots, None)
        topdir = re.search(
            r"^ +topdir: '?(.+?)'?$", read_optional(outer.build_dir / "build_info.yml"), re.M
        )
        workspace = normalise(topdir[1]) if topdir else posixpath.dirname(normalise(zephyr))
        modules = read_optional(outer.build_dir / "zephyr_modules.txt")
        for name, path in re.findall(r'^"([^"]+)":"([^"]+)"', modules, re.M):
            roots.append((path, _within(normalise(path), workspace) or f"modules/{name}"))
        return cls(roots, workspace)

    @classmethod
    def of_units(cls, units: Iterable[tuple[str, str]], main: tuple[str, str] | None) -> PathNames:
        """With only DWARF to go by, recognise the folders from the files in them. A unit is its
        compile directory and name; `main` is the one that defines `main()`."""
        paths = {normalise(name, directory): directory for directory, name in units}
        kernel = "/kernel/init.c"
        zephyr = next((path.removesuffix(kernel) for path in paths if path.endswith(kernel)), None)
        folders = Counter(d for path, d in paths.items() if not _TOOLCHAIN_SOURCE.search(path))
        build = main[0] if main else max(folders, key=folders.__getitem__, default=None)
        application = None if zephyr else build
        if main and not (zephyr and normalise(main[1], main[0]).startswith(zephyr + "/kernel/")):
            application = posixpath.dirname(normalise(main[1], main[0])).removesuffix("/src")
        roots = [(application, "app"), (build, "build"), (zephyr, "zephyr")]
        return cls(roots, posixpath.dirname(zephyr) if zephyr else None)

    def source(self, path: str, directory: str = "") -> str:
        path = normalise(path, directory)
        if named := self._in_root(path):
            return named
        if toolchain := _TOOLCHAIN_SOURCE.search(path):
            return "toolchain" + path[toolchain.start() :]
        return self._elsewhere(path)

    def folders(self, prefix: str = "") -> list[str]:
        """The source folders that hold the files whose names start with the folders `prefix`."""
        found = []
        for root, label in self._roots:
            if label != "build" and f"{label}/".startswith(prefix):
                found.append(root)
            elif label != "build" and prefix.startswith(f"{label}/"):
                found.append(root + prefix.removeprefix(label))
        if self._workspace and prefix and not found:
            found.append(f"{self._workspace}/{prefix}")
        return found

    def object(self, name: str) -> str:
        """An object or `archive(member)`. One inside the build keeps the map's relative path."""
        file, member = split_member(name)
        file = self._library(normalise(file))
        return file if member is None else f"{file}({posixpath.basename(normalise(member))})"

    def prebuilt(self, name: str, link_dir: str) -> str | None:
        """A library's member as a source path; None if the library is one of the build's own."""
        file, member = split_member(name)
        file = normalise(file, link_dir)
        library = self._library(file) if _ABSOLUTE.match(file) else "build/"
        if library.startswith("build/") or (
            member is None and not library.startswith("toolchain/")
        ):
            return None
        return library if member is None else f"{library}/{posixpath.basename(normalise(member))}"

    def _name_library(self, path: str) -> str:
        if not _ABSOLUTE.match(path):
            return self._without_home(path)
        if named := self._in_root(path):
            return self._without_home(named)
        if _TOOLCHAIN.search(path):
            return f"toolchain/{posixpath.basename(path)}"
        return self._elsewhere(path)

    def _in_root(self, path: str) -> str | None:
        for root, label in self._roots:
            if rest := _within(path, root):
                return f"{label}/{rest}"
        return None

    def _without_home(self, path: str) -> str:
        if ".dir/" not in path and "..__" not in path:
            return path
        if own := self._own_home.lstrip("/").replace(":", "_"):
            path = path.replace(f".dir/{own}/", ".dir/~/")
            path = path.replace(f"..__{own.replace('/', '__')}__", "..__~__")
        return _SPELT_HOME.sub("~", path)

    def _elsewhere(self, path: str) -> str:
        if not _ABSOLUTE.match(path):
            return self._without_home(path)
        home = match[0] if (match := _HOME.match(path)) else ""
        if _within(path, self._own_home):
            home = self._own_home
        # A folder that is above the home directory would leave the user's name in the rest.
        workspace = self._workspace
        if workspace and len(workspace) >= len(home) and (rest := _within(path, workspace)):
            return rest
        ancestor = self._application or ""
        while "/" in ancestor and len(ancestor) >= len(home):
            if rest := _within(path, ancestor):
                return f"external/{rest}"
            ancestor = ancestor.rpartition("/")[0]
        if home:
            return f"external/~{path[len(home) :]}"
        return "external/" + path.replace(":", "", 1).lstrip("/")
