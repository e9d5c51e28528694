"""The user's Zephyr tree, as one image's build saw it: CMake conditions and Kconfig files."""

from __future__ import annotations

import os
import re
import stat
from bisect import bisect_left
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...base import observed
from ...base.text import decode
from ...builds.image_files import ImageFiles
from ...ledger.paths import PathNames, normalise
from ...readers.compile_commands import read_compile_commands
from ...readers.kconfig import read_as_spelt, read_config
from ...readers.wildcards import matches

if TYPE_CHECKING:
    from ...readers.cmake_sources import SourceWalk
    from ...readers.conditions import Condition
    from ...readers.kconfig_tree import KconfigTree

_MAX_BYTES = 16 << 20
_MODULE = re.compile(r'^"([^"]+)":"([^"]+)":"([^"]*)"', re.M)
_TOOLCHAIN_KCONFIG = re.compile(r"/cmake/(?:toolchain/[^/]+|zephyr)/Kconfig$")
_FRAGMENT = re.compile(r"^ +- '?(.+(?:\.conf|_defconfig))'?$", re.M)


def read_source(path: str) -> str:
    """For thousands of small files; `read_optional` takes three times as long over each."""
    if path.startswith("//"):  # Opening another machine's share would use the network.
        return ""
    content = None
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_BYTES:
            with open(path, "rb", buffering=0) as file:
                content = file.read(status.st_size)
    except (OSError, ValueError):
        pass
    observed.note_content(path, content)
    return decode(content) if content else ""


def _identifier(module: str) -> str:
    return re.sub(r"\W", "_", module).upper()


class SourceTree:
    """Paths are those that the build recorded, with forward slashes."""

    def __init__(self, files: ImageFiles) -> None:
        self.files, self.config = files, files.config
        cache = files.cache
        self.zephyr = normalise(cache.get("ZEPHYR_BASE", ""))
        self.application = normalise(cache.get("APPLICATION_SOURCE_DIR", ""))
        self._build = normalise(cache.get("CMAKE_CACHEFILE_DIR", ""))
        self._read_once = observed.memoised(self._read_afresh)

    @property
    def at_hand(self) -> bool:
        """Whether this is a Zephyr build whose sources are where they were."""
        known = self.config and "ZEPHYR_BASE" in self.files.cache
        return bool(known and self.read(f"{self.zephyr}/CMakeLists.txt"))

    def read(self, path: str) -> str:
        """A file's text; empty if it cannot be read. The build directory may have moved."""
        return self._read_once(path)

    def _read_afresh(self, path: str) -> str:
        if self.files.build_dir and path.startswith(self._build + "/"):
            path = f"{self.files.build_dir}{path[len(self._build) :]}"
        return read_source(path)

    @cached_property
    def paths(self) -> dict[str, str]:
        """The path of each compiled file, by the name that items have for it."""
        names = PathNames.of_build(self.files)
        entries = read_compile_commands(self.files.build_dir)
        return {names.source(p): p for p in (normalise(e.source, e.directory) for e in entries)}

    @cached_property
    def modules(self) -> list[tuple[str, str, str]]:
        """Each module's name as in variables, its folder, and the folder of its CMake entry."""
        listed = _MODULE.findall(self.read(f"{self._build}/zephyr_modules.txt"))
        modules = []
        for name, folder, entry in listed:
            if entry.startswith("$"):  # Its glue is in Zephyr, or in another module.
                roots = (self.application, self.zephyr, *(root for _, root, _ in listed))
                spellings = dict.fromkeys((name, name.lower(), _identifier(name).lower()))
                places = (f"{root}/modules/{s}" for root in roots for s in spellings)
                entry = next((p for p in places if observed.is_file(f"{p}/CMakeLists.txt")), "")
            modules.append((_identifier(name), normalise(folder), entry and normalise(entry)))
        return modules

    @cached_property
    def _variables(self) -> dict[str, str]:
        variables = {
            "ARCH": self.config.get("CONFIG_ARCH", ""),
            "ARCH_DIR": f"{self.zephyr}/arch",
            "CMAKE_SOURCE_DIR": self.application,
            "CMAKE_BINARY_DIR": self._build,
            "KCONFIG_BINARY_DIR": f"{self._build}/Kconfig",
            "KCONFIG_BOARD_DIR": f"{self._build}/Kconfig/boards",
            "SOC_SERIES": self.config.get("CONFIG_SOC_SERIES", ""),
        }
        for name, folder, entry in self.modules:
            variables[f"ZEPHYR_{name}_MODULE_DIR"] = folder
            variables[f"ZEPHYR_{name}_CMAKE_DIR"] = entry
            variables[f"ZEPHYR_{name}_KCONFIG"] = f"{entry}/Kconfig"
        return variables | self.files.cache

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        """When each compiled file is built, by the name that items have for it."""
        by_path = self.walk.finish()
        return {name: by_path[path] for name, path in self.paths.items() if path in by_path}

    @cached_property
    def files_by_option(self) -> dict[str, list[str]]:
        """The source files whose condition names each option."""
        from ...readers.conditions import names_in

        files: dict[str, list[str]] = {}
        for source, condition in self.conditions.items():
            for name in set(names_in(condition)):
                files.setdefault(name, []).append(source)
        return files

    @cached_property
    def walk(self) -> SourceWalk:
        from ...readers.cmake_sources import SourceWalk

        walk = SourceWalk(self.paths.values(), self.config, self._variables, self.read)
        # Zephyr's top file is a third of all the text, and adds its folders unconditionally.
        walk.directories[self.zephyr] = ()
        for folder in ("arch", "lib", "soc", "boards", "subsys", "drivers", "kernel"):
            walk.enter(f"{self.zephyr}/{folder}", PROJECT_SOURCE_DIR=self.zephyr)
        walk.enter(self.application, PROJECT_SOURCE_DIR=self.application)
        compiled = "\n".join(self.paths.values())
        for _, folder, entry in self.modules:
            if entry and (f"{folder}/" in compiled or f"{entry}/" in compiled):
                walk.enter(entry, ZEPHYR_CURRENT_MODULE_DIR=folder, ZEPHYR_CURRENT_CMAKE_DIR=entry)
        return walk

    @cached_property
    def headers(self) -> list[str]:
        """Those that the compilations read, if Ninja ran them."""
        from ...readers.ninja_deps import read_ninja_paths

        paths = read_ninja_paths(self.files.build_dir)
        return [normalise(p, self._build) for p in paths if p.endswith((".h", ".hpp", ".inc"))]

    @cached_property
    def _kconfig_files(self) -> list[str]:
        """The real paths of the Kconfig files that the build read, sorted."""
        listed = self.read(f"{self._build}/zephyr/kconfig/sources.txt")
        return sorted(listed.replace("\\", "/").splitlines())

    def _kconfig_glob(self, pattern: str) -> list[str]:
        pattern = normalise(pattern)
        start, star, rest = pattern.partition("*")
        if not star:
            return [pattern]
        folder, _, stem = start.rpartition("/")
        for place in (folder, normalise(observed.real_path(folder))):
            files, start = self._kconfig_files, f"{place}/{stem}"
            if near := files[bisect_left(files, start) : bisect_left(files, start + "\uffff")]:
                depth = start.count("/") + rest.count("/")
                return [f for f in near if f.count("/") == depth and matches(f, f"{start}*{rest}")]
        return []

    def _kconfig_variables(self) -> dict[str, str]:
        """CMake's cache lacks two of them, so those come from the list of files that were read."""
        is_old_board = any(path.endswith("/arch/Kconfig.v1") for path in self._kconfig_files)
        variables = {"HWM_SCHEME": "v1" if is_old_board else "v2"}
        if toolchain := next(filter(_TOOLCHAIN_KCONFIG.search, self._kconfig_files), None):
            variables["TOOLCHAIN_KCONFIG_DIR"] = toolchain.removesuffix("/Kconfig")
        return variables | self._variables

    def kconfig(self, *, whole: bool = False) -> KconfigTree:
        """The Kconfig files; unless `whole`, without what is off in this build."""
        from ...readers.kconfig_tree import KconfigTree

        # Half of the files describe other SoCs and shields, and one lists every compatible.
        cache = self.files.cache
        socs = [normalise(soc) + "/" for soc in cache.get("SOC_DIRECTORIES", "").split(";") if soc]
        skipped = [f"{self._build}/Kconfig/Kconfig.dts"]
        skipped += [f"{self.zephyr}/soc/"] if socs else []
        skipped += [] if cache.get("CACHED_SHIELD") else [f"{self.zephyr}/boards/shields/"]
        unwanted = () if whole else tuple(skipped)
        wanted = (*socs, f"{self.zephyr}/soc/Kconfig", f"{self.zephyr}/soc/common/")

        def expand(pattern: str) -> list[str]:
            if pattern.startswith(unwanted) and not pattern.startswith(wanted):
                return []
            return self._kconfig_glob(pattern)

        values = None if whole else self.config
        tree = KconfigTree(
            self.zephyr, self._kconfig_variables(), self.read, expand, values, self.offered
        )
        root = normalise(self.files.cache.get("KCONFIG_ROOT", "Kconfig"), self.application)
        tree.load(root if self.read(root) else f"{self.zephyr}/Kconfig")
        return tree

    @cached_property
    def offered(self) -> dict[str, str]:
        """The options in `.config`, with `n` for those that are there but not set."""
        saved = self.files.zephyr_file(".config")
        return read_as_spelt(saved) if saved else {}

    @cached_property
    def fragments(self) -> list[Path]:
        """The configuration files that were merged."""
        cache = self.files.cache
        fragments = _FRAGMENT.findall(self.read(f"{self._build}/build_info.yml"))
        for key in ("CONF_FILE", "CACHED_CONF_FILE", "EXTRA_CONF_FILE", "OVERLAY_CONFIG"):
            fragments += filter(None, cache.get(key, "").split(";"))
        return [
            Path(normalise(fragment, self.application))
            for fragment in fragments
            if "\0" not in fragment
        ]

    @cached_property
    def assigned(self) -> dict[str, str]:
        """The last value that a fragment or the command line gives each option."""
        given = self.files.zephyr_file("misc/generated/extra_kconfig_options.conf")
        values: dict[str, str] = {}
        for path in filter(None, (*self.fragments, given)):
            values |= read_as_spelt(path) | read_config(path)
        return values
