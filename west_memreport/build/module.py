"""The CMake and Zephyr files: beside the package in a checkout, and inside it once installed."""

from __future__ import annotations

from pathlib import Path


def module_dir() -> Path:
    package = Path(__file__).resolve().parent.parent
    installed = package / "module"
    return installed if (installed / "cmake").is_dir() else package.parent


def cmake_file() -> Path:
    return module_dir() / "cmake" / "memreport.cmake"
