"""The user's build directory, and the scratch one that is configured like it."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...analysis.options.source_tree import SourceTree
from ...base.errors import InputError, MemreportError
from ...base.files import read_optional, write_atomic
from ...builds.failure import mtime
from ...builds.image_files import ImageFiles
from ...builds.layout import build_root, images_of_build
from ...builds.zephyr_folders import read_domains, top_of
from ...readers.cmake_cache import names_given, read_cmake_cache
from ...readers.kconfig import read_as_spelt
from . import path_strings
from .configuring import Configuring
from .inclusion import Inclusion
from .isolation import Isolation
from .mirror import Mirror
from .writes import Writes, is_within, real

FRAGMENT = "zz_memreport_try.conf"
"""Zephyr merges the `*.conf` of a build directory last, in the order of their names."""
_SCRIPT = "zz_memreport_moves.cmake"
_MARKER = ".memreport-scratch"
_ASSIGNMENT = re.compile(r"(?:([\w.-]+?)_(?=CONFIG_))?(?:CONFIG_)?(\w+)=([^\r\n\0]*)", re.A)
_BARE_VALUE = re.compile(r'[yn]|-?\d+|0[xX][0-9a-fA-F]+|"(?:[^"\\]|\\.)*"')
_CARRIED = re.compile(
    r"(SB_)?CONF_FILE|DTC_OVERLAY_FILE|FILE_SUFFIX|APPLICATION_CONFIG_DIR|(BOARD|SOC|DTS)_ROOT"
    r"|ZEPHYR_(BASE|TOOLCHAIN_VARIANT|SDK_INSTALL_DIR)|CROSS_COMPILE|\w+_TOOLCHAIN_PATH"
    r"|CMAKE_BUILD_TYPE|EXTRA_\w+"
)
"""Settings that Zephyr gives a type in the cache, which hides that the user chose them."""
_RENAMED = re.compile(r"CLI_(\w*CONFIG_\w+)|CACHED_(SHIELD|SNIPPET)")
_APPLICATION_FILES = (
    ".h",
    ".hpp",
    ".inc",
    ".ld",
    ".overlay",
    ".cmake",
    "CMakeLists.txt",
    "Kconfig",
)


class Assignment(NamedTuple):
    folder: str
    """Within the build: a sysbuild image's name, else empty."""
    name: str
    value: str
    """As a configuration file spells it."""


def settings_in(build_dir: Path) -> dict[str, str]:
    return read_as_spelt(build_dir / "zephyr" / ".config")


class Original:
    """The user's build, which is only ever read."""

    def __init__(self, path: Path) -> None:
        root = build_root(path) if path.is_dir() else None
        if not root:
            cause = "is not a Zephyr build directory" if path.exists() else "does not exist"
            raise InputError(path, cause)
        root = Path(os.path.abspath(root))
        self.build_dir = top_of(root)
        self.domains = read_domains(self.build_dir)
        self.named_image = root.name if root != self.build_dir else None
        """The image whose own folder was given."""
        self._main = self.named_image or "".join(self.domains[:1])
        self.cache = read_cmake_cache(self.build_dir)
        self.application = self.cache.get("APP_DIR" if self.domains else "APPLICATION_SOURCE_DIR")
        if not (self.application and {"CACHED_BOARD", "ZEPHYR_BASE"} <= self.cache.keys()):
            raise InputError(path, "is not a configured Zephyr build: see its CMakeCache.txt")
        for folder in (self.application, self.cache["ZEPHYR_BASE"]):
            if not Path(folder).is_dir():
                raise InputError(path, f"was built from {folder}, which is no longer there")

    @property
    def folders(self) -> list[str]:
        return ["", *self.domains]

    @property
    def python(self) -> str | None:
        """The Python that the build was made with, if it is still there. It has west and Zephyr's
        requirements, which ours may lack."""
        with_west, is_module, _ = self.cache.get("WEST", "").partition(";-m;west")
        known = (self.cache.get("WEST_PYTHON"), is_module and with_west)
        return next((path for path in known if path and os.path.isfile(path)), None)

    @cached_property
    def modules(self) -> list[str]:
        listing = read_optional(self.build_dir / "zephyr_modules.txt")
        return re.findall(r'^"[^"]+":"([^"]+)"', listing, re.M)

    @cached_property
    def sources(self) -> list[Path]:
        """The folders of the application, Zephyr and the modules."""
        return list(map(real, (str(self.application), self.cache["ZEPHYR_BASE"], *self.modules)))

    @cached_property
    def writes(self) -> Writes:
        return Writes(self.build_dir)

    @cached_property
    def surroundings(self) -> Path:
        """As far up as the application's relative paths are taken to reach."""
        application = self.sources[0]
        folders = (application, *application.parents)
        tops = (f for f in folders if (f / ".git").exists() or (f / ".west").is_dir())
        top = next(tops, application)
        return top if top != application else application.parent

    @cached_property
    def written_among_sources(self) -> set[Path]:
        """What the build writes in and around the application."""
        application, build_dir = self.sources[0], real(self.build_dir)
        scripts = (f for f in _own_files(application) if f.suffix in (".txt", ".cmake"))
        configuring = Configuring(self.build_dir, scripts)
        anywhere = configuring.may_write_anywhere or self.writes.changes_a_repository
        return {
            path
            for path in (*self.writes.likely, *configuring.written, *[application] * anywhere)
            if path.is_relative_to(self.surroundings) and not path.is_relative_to(build_dir)
        }

    def assignment(self, text: str) -> Assignment:
        """From `CONFIG_X=v`, `X=v`, and under sysbuild `IMAGE_CONFIG_X=v` or `SB_CONFIG_X=v`."""
        match = _ASSIGNMENT.fullmatch(text)
        if not match:
            raise MemreportError(f"{text!r} is not of the form CONFIG_NAME=VALUE")
        prefix, name, value = match[1], f"CONFIG_{match[2]}", match[3]
        folder = prefix or self._main
        if prefix == "SB" and self.domains:
            folder, name = "", f"SB_{name}"
        elif prefix and prefix not in self.domains:
            known = (
                f"its images are {', '.join(self.domains)}" if self.domains else "it is no sysbuild"
            )
            raise MemreportError(f"{text}: the build has no image {prefix!r}; {known}")
        current = settings_in(self.build_dir / folder).get(name, "")
        if current in ("y", "n") and value not in ("y", "n"):
            raise MemreportError(f"{text}: {name} takes y or n")
        is_text = current.startswith('"')
        if not _BARE_VALUE.fullmatch(value) or (is_text and not value.startswith('"')):
            if current and not is_text:
                raise MemreportError(f"{text}: {name} takes a number")
            value = '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
        return Assignment(folder, name, value)

    def west_arguments(self) -> list[str]:
        """What makes `west build` configure the same build elsewhere."""
        defines = {}
        given = names_given(self.build_dir)
        for name, value in self.cache.items():
            if renamed := _RENAMED.fullmatch(name):
                if value:
                    defines[renamed[1] or renamed[2]] = value
            elif name in given or (value and _CARRIED.fullmatch(name)):
                defines.setdefault(name, value)
        for name in ("WEST_PYTHON", "BOARD", "APP_DIR"):  # west passes these itself.
            defines.pop(name, None)
        generator = self.cache.get("CMAKE_GENERATOR", "Ninja")
        return [
            *("--board", self.cache["CACHED_BOARD"], "--source-dir", str(self.application)),
            "--sysbuild" if self.domains else "--no-sysbuild",
            "--",
            *([f"-G{generator}"] if generator != "Ninja" else []),
            *(f"-D{name}={value}" for name, value in defines.items()),
        ]

    def out_of_date(self, only: str | None = None) -> str | None:
        """Why the build, or one image of it, cannot stand for the application as it is now."""
        for files in images_of_build(self.build_dir):
            if only not in (None, files.name):
                continue
            built = mtime(files.elf or files.map)
            if not built:
                return f"{files.name} has not been linked"
            tree = SourceTree(files)
            inputs = [*tree.fragments, *map(Path, (*tree.paths.values(), *tree.headers))]
            inputs += _own_files(Path(tree.application)) if not files.parent else ()
            inputs = [path for path in inputs if not path.is_relative_to(self.build_dir)]
            for path in (*inputs, files.zephyr_file(".config")):
                if mtime(path) > built:
                    return f"{path} is newer than the build"
        return None

    def maybe_edited(self) -> list[str]:
        """The images whose `.config` menuconfig may have changed. Zephyr drops such changes when
        a fragment changes."""
        edited = []
        for folder in self.domains or [""]:
            files = ImageFiles(build_dir=self.build_dir / folder)
            saved = mtime(files.zephyr_file(".config"))
            # The fragment with the command line's values is written anew at every CMake run.
            fragments = [p for p in SourceTree(files).fragments if p.parent.name != "generated"]
            current = all(mtime(path) <= saved for path in fragments)
            if current and files.zephyr_file(".config.old"):
                edited.append(folder)
        return edited


def _own_files(application: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(application):
        if "CMakeCache.txt" in names or "Kconfig.zephyr" in names:
            children.clear()
            continue
        children[:] = [n for n in children if n[0] != "." and not n.startswith("twister-out")]
        yield from (Path(parent, name) for name in names if name.endswith(_APPLICATION_FILES))


class Scratch:
    """A directory that is ours to fill, and to empty."""

    def __init__(self, path: Path, original: Original) -> None:
        self.path, self._original = path.resolve(), original
        theirs = original.build_dir.resolve()
        if self.path.is_relative_to(theirs) or theirs.is_relative_to(self.path):
            raise InputError(path, "overlaps the build directory; choose another scratch directory")
        for folder in original.sources:
            # The system's folder for temporary files is for us, wherever it lies.
            temporary = real(tempfile.gettempdir())
            is_ours = self.path.is_relative_to(temporary) and temporary.is_relative_to(folder)
            if is_within(folder, [self.path]) or (is_within(self.path, [folder]) and not is_ours):
                cause = f"overlaps the sources in {folder}"
                raise InputError(path, f"{cause}; choose another scratch directory")
        marker = self.path / _MARKER
        if self.path.exists() and not marker.is_file() and any(self.path.iterdir()):
            raise InputError(path, "is not empty, and is not a scratch directory of an earlier run")
        identity = "\n".join(original.west_arguments())
        if marker.is_file() and read_optional(marker) != identity:
            shutil.rmtree(self.path)
        write_atomic(marker, identity)

    @cached_property
    def _mirror(self) -> Mirror | None:
        original = self._original
        if not (written := original.written_among_sources):
            return None
        mirror = Mirror(original.sources[0], original.surroundings, self.path / ".sources", written)
        mirror.make()
        return mirror

    def _twin(self, path: str) -> str:
        return self._mirror.twin(path) if self._mirror else path

    @cached_property
    def isolation(self) -> Isolation:
        original, downloads = self._original, self.path / "_deps"
        return Isolation(
            original.build_dir, self.path, original.sources, self._twin, downloads, original.writes
        )

    def west_arguments(self) -> list[str]:
        """The original's, with a stand-in for each place that it writes in."""
        arguments = [
            self.isolation.define(word) if word.startswith("-D") else self._twin(word)
            for word in self._original.west_arguments()
        ]
        if mirror := self._mirror:
            copies = {mirror.path: mirror.top}
            arguments += path_strings.for_zephyr(self._original.build_dir, copies, arguments)
        for folder, script in self._scripts.items():
            if script.exists():
                arguments.append(
                    Inclusion(self._original.cache, folder).argument(script, self._twin)
                )
        return arguments

    @property
    def _scripts(self) -> dict[str, Path]:
        return {folder: self.path / (folder + _SCRIPT) for folder in self._original.domains or [""]}

    def assign(
        self, assignments: Iterable[Assignment], cmake: Mapping[str, str] | None = None
    ) -> None:
        """Make these the values that go on top of the original's. The last for a name counts.
        `cmake` has, by an image's folder, lines to run as if they were in its CMakeLists.txt."""
        for folder, script in self._scripts.items():
            # The cache goes on naming a script of an earlier run, so that is emptied, not removed.
            if (text := (cmake or {}).get(folder, "")) or script.exists():
                inclusion = Inclusion(self._original.cache, folder)
                theirs_too = inclusion.displaced()
                first = f"include([==[{self._twin(theirs_too)}]==])\n" if theirs_too else ""
                inclusion.write(script, first + text)
        values = {(a.folder, a.name): a.value for a in assignments}
        for folder in self._original.folders:
            for stale in (self.path / folder).glob("*.conf"):
                stale.unlink()
            for theirs in (self._original.build_dir / folder).glob("*.conf"):
                write_atomic(self.path / folder / theirs.name, read_optional(theirs))
            lines = [f"{name}={v}\n" for (place, name), v in values.items() if place == folder]
            if lines:
                write_atomic(self.path / folder / FRAGMENT, "".join(lines))

    def differences(self, folder: str) -> list[Assignment]:
        """What has to be set here for an image to have the original's configuration."""
        files = ImageFiles(build_dir=self._original.build_dir / folder)
        assert files.build_dir
        theirs, ours = settings_in(files.build_dir), settings_in(self.path / folder)
        changed = [name for name, value in theirs.items() if ours.get(name, "n") != value]
        kconfig = SourceTree(files).kconfig(whole=True) if changed else None
        # Kconfig rejects a value for an option that has no prompt. One from a template has one.
        return [
            Assignment(folder, name, theirs[name])
            for name in changed
            if kconfig and (kconfig.prompt(name) or not kconfig.definitions(name))
        ]
