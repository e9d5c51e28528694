"""The Python side of `run_step.cmake`. It needs no installed package.

    hook.py linked|failed|budget BUILD_DIR KEY

KEY is the image's CMake target, or `zephyr`. Messages go to stderr. The outcome goes to stdout,
because a Python that cannot start has an exit status too. It is one of these:

    done          with a path on each further line: the budget step runs again when one changes
    unsettled     the build may pass, but the budget step has to run again next time
    broken        a budget fails the build
    fault CAUSE

This file has to parse on older Pythons too, to be able to say that one is too old.
"""

import contextlib
import os
import sys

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


def _cause(error: BaseException) -> str:
    if isinstance(error, ImportError) and error.name and "west_memreport" in sys.modules:
        from west_memreport.base.requirements import install_hint

        return install_hint(error.name)
    if type(error).__module__.startswith("west_memreport") or isinstance(
        error, (OSError, RuntimeError)
    ):
        cause = str(error)
    else:
        cause = "internal error (" + repr(error) + "), please report it"
    advice = "; the firmware is not affected. CONFIG_MEMREPORT=n or -DMEMREPORT=OFF turns this off"
    return cause + advice


def _report(build_dir: str, key: str, failure: "tuple[int, bytes] | None") -> str:
    from pathlib import Path

    from west_memreport.cli.hook import after_link

    note = build_dir + "/CMakeFiles/memreport/steps/" + key + ".over-budget"
    with contextlib.suppress(OSError):
        os.remove(note)
    if not after_link(Path(build_dir), key, failure):
        Path(note).touch()  # For the link's last command.
    return "done"


def linked(build_dir: str, key: str) -> str:
    return _report(build_dir, key, None)


def failed(build_dir: str, key: str) -> str:
    """Report from the map that a failed link left. The launcher's marker has the time at which it
    began by the file system's clock, which is the one that a map's can be compared with."""
    marker = build_dir + "/.memreport/" + key + ".linking"
    errors_file = build_dir + "/CMakeFiles/memreport/steps/" + key + ".errors"
    started, errors = 0, b""
    with contextlib.suppress(OSError):
        started = os.stat(marker).st_mtime_ns
        os.remove(marker)
    with contextlib.suppress(OSError), open(errors_file, "rb") as file:
        errors = file.read()[-_KEPT_ERROR_BYTES:]
    return _report(build_dir, key, (started, errors))


def budget(build_dir: str, key: str) -> str:
    from pathlib import Path

    from west_memreport.cli.hook import apply_budget

    applied = apply_budget(Path(build_dir), key)
    if not applied.within:
        return "broken"
    watched = [path.as_posix() for path in applied.watched]
    if not applied.settled or not all(path.isprintable() for path in watched):
        return "unsettled"
    return "\n".join(["done", *watched])


if __name__ == "__main__":
    try:
        _find_package()
        outcome = {"linked": linked, "failed": failed, "budget": budget}[sys.argv[1]](*sys.argv[2:])
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        outcome = "fault " + " ".join(_cause(error).splitlines())
    print("memreport-outcome: " + outcome.encode("utf-8", "replace").decode("utf-8"))
