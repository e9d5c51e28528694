"""What a build runs. It needs no installed package, and no fault of its own fails the build.

    hook.py linked BUILD_DIR KEY                    after a link that succeeded
    hook.py link BUILD_DIR KEY COMMAND...           as the linker's launcher
    hook.py budget BUILD_DIR KEY BUDGET REQUIRED    after everything else

KEY is the image's CMake target, or `zephyr`.
This file has to parse on older Pythons too, to be able to say that one is too old.
"""

import contextlib
import os
import sys
from collections.abc import Iterator

_KEPT_ERROR_BYTES = 1 << 18


def _find_package() -> None:
    if sys.hexversion < 0x030A0000:
        raise RuntimeError("it needs Python 3.10 or later; select one with -DPython3_EXECUTABLE")
    # In a checkout the package is beside this folder; once installed, this folder is inside it.
    folder = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    if not os.path.isdir(os.path.join(folder, "west_memreport")):
        folder = os.path.dirname(os.path.dirname(folder))
    # Only the package is wanted: an installation's other packages may be for another Python.
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    spec = PathFinder.find_spec("west_memreport", [folder])
    if spec and spec.loader:
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


def _warn(error: BaseException, lost: str) -> None:
    advice = "; the firmware is not affected. CONFIG_MEMREPORT=n or -DMEMREPORT=OFF turns this off"
    if isinstance(error, ImportError) and error.name and "west_memreport" in sys.modules:
        from west_memreport.requirements import install_hint

        cause, advice = install_hint(error.name), ""
    elif type(error).__module__.startswith("west_memreport") or isinstance(
        error, (OSError, RuntimeError)
    ):
        cause = str(error)
    else:
        cause = "internal error (" + repr(error) + "), please report it"
    with contextlib.suppress(Exception):
        sys.stderr.write("memreport: warning: " + lost + ": " + cause + advice + "\n")


def _report(build_dir: str, key: str, failure: "tuple[int, str] | None") -> None:
    try:
        _find_package()
        from pathlib import Path

        from west_memreport.cli.hook import after_link

        after_link(Path(build_dir), key, failure)
    except Exception as error:
        _warn(error, "no memory report")
        # An earlier build's report must not pass for this one's.
        for folder in (build_dir, os.path.join(build_dir, "zephyr")):
            for name in ("memreport.json", "memreport.html"):
                with contextlib.suppress(OSError):
                    os.remove(os.path.join(folder, name))


@contextlib.contextmanager
def _linking(build_dir: str, key: str) -> "Iterator[int]":
    """Mark the image as being linked, so that a parallel target's report leaves it alone. Gives
    the time by the file system's clock, which is the one that a map's can be compared with."""
    marker = os.path.join(build_dir, ".memreport", key + ".linking")
    started = 0
    with contextlib.suppress(OSError):
        _write(marker, "")
        started = os.stat(marker).st_mtime_ns
    try:
        yield started
    finally:
        with contextlib.suppress(OSError):
            os.remove(marker)


def linked(build_dir: str, key: str) -> int:
    _report(build_dir, key, None)
    return 0


def link(build_dir: str, key: str, *command: str) -> int:
    """Run the link as it is. Only if it fails, report from the map that it left."""
    with _linking(build_dir, key) as started:
        status, errors = _run(command)
    if status > 0:
        _report(build_dir, key, (started, errors.decode("utf-8", "replace")))
    return status if status >= 0 else 128 - status


def _run(command: "tuple[str, ...]") -> "tuple[int, bytes]":
    import subprocess

    try:
        # Make's job server, which LTO uses, is a pair of inherited descriptors.
        process = subprocess.Popen(command, stderr=subprocess.PIPE, close_fds=False)
    except OSError as error:
        sys.stderr.write(command[0] + ": " + str(error.strerror) + "\n")
        return 127, b""
    errors = b""
    for line in process.stderr or ():
        errors = errors[-_KEPT_ERROR_BYTES:] + line
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(line)
            sys.stderr.flush()
    return process.wait(), errors


def budget(build_dir: str, key: str, budget_file: str, required: str) -> int:
    """The stamp is written only on success, so a broken budget fails the next build too."""
    stamp = build_dir + "/.memreport/" + key + ".budget"
    exists = os.path.exists(budget_file)
    try:
        with contextlib.suppress(OSError):
            os.remove(stamp)
        # While there is no budget file, the time of its folder tells when one appears.
        watched = [budget_file if exists else os.path.dirname(budget_file)]
        had_one = os.path.exists(stamp + ".used")
        within = True
        had_failed = os.path.exists(os.path.join(build_dir, ".memreport", key, "failed.txt"))
        if exists or required == "1" or had_one or had_failed:
            _find_package()
            from pathlib import Path

            from west_memreport.cli.hook import check_budget

            within, baselines = check_budget(Path(build_dir), key)
            watched += map(str, baselines)
        if exists != had_one:
            _write(stamp + ".used", "") if exists else os.remove(stamp + ".used")
        _write(stamp + ".d", _escaped(stamp) + ": " + " ".join(map(_escaped, watched)) + "\n")
        if not within:
            return 1
        _write(stamp, "")
    except Exception as error:
        if exists:
            _warn(error, "budgets are not checked")
    return 0


def _escaped(path: str) -> str:
    return path.replace("\\", "/").replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")


def _write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    try:
        step = {"linked": linked, "link": link, "budget": budget}[sys.argv[1]]
        sys.exit(step(*sys.argv[2:]))  # type: ignore[operator]
    except KeyboardInterrupt:
        sys.exit(130)
