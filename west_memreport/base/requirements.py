"""What to tell a user whose Python lacks a package."""

from __future__ import annotations

import os
import sys

_DISTRIBUTIONS = {
    "ai_edge_litert": "ai-edge-litert",
    "elftools": "pyelftools",
    "serial": "pyserial",
    "tflite_micro": "tflite-micro",
    "yaml": "PyYAML",
}
_COMPILED_ON_ARM_WINDOWS = ("capstone", "pycxxfilt", "pydemumble")


def install_hint(module: str | None, *, portable: bool = False) -> str:
    """Names the missing package, and the pip command for the interpreter that is running.

    A `portable` hint goes into a report, so it leaves out the interpreter's path.
    """
    import shlex

    top = (module or "west-memreport").partition(".")[0]
    if top == "west_memreport":
        return f"{module} is missing, so the installation is incomplete; install it again"
    package = _DISTRIBUTIONS.get(top, top)
    python = "python" if portable else sys.executable
    if os.name != "nt":
        python = shlex.quote(python)
    elif " " in python:
        python = f'"{python}"'
    hint = f"{package} is not installed; run: {python} -m pip install {package}"
    if package in _COMPILED_ON_ARM_WINDOWS and "(ARM64)" in sys.version:
        hint += " (on Windows for Arm, that needs a C++ compiler)"
    return hint
