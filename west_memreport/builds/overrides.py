"""The Kconfig options of a build that a configuration fragment cannot change."""

from __future__ import annotations

from ..base import observed
from ..readers.kconfig import read_as_spelt
from .image_files import ImageFiles


def pinned_in(files: ImageFiles) -> set[str]:
    """The options that the command line sets, which no fragment can override."""
    return set(read_as_spelt(files.zephyr_file("misc/generated/extra_kconfig_options.conf")))


def fixed_in(files: ImageFiles) -> set[str]:
    """The options that neither a fragment nor the command line can override."""
    merged_last = observed.glob(files.build_dir, "*.conf") if files.build_dir else []
    paths = (*merged_last, files.zephyr_file(".config.sysbuild"))
    return {name for path in paths for name in read_as_spelt(path)}
