"""The Python side of `run_step.cmake`. It needs no installed package.

    hook.py linked|failed|budget BUILD_DIR KEY BUDGET HAS_FILE

KEY is the image's CMake target, or `zephyr`. HAS_FILE is 1 if any image of the build has a budget
file. Messages go to stderr. The outcome goes to stdout, as `done`, `broken` or `fault CAUSE`,
because a Python that cannot start has an exit status too.
This file has to parse on older Pythons too, to be able to say that one is too old.
"""

import contextlib
import os
import re
import sys

_KEPT_ERROR_BYTES = 1 << 18
# What Ninja or Make would misread in a depfile.
_UNSPELLABLE = r"""[][!"#$%&'*;<=>?^`|\\\x00-\x1f\udc80-\udcff]|..:"""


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
    _find_package()
    from pathlib import Path

    from west_memreport.cli.hook import after_link

    note = build_dir + "/CMakeFiles/memreport/steps/" + key + ".over-budget"
    with contextlib.suppress(OSError):
        os.remove(note)
    if not after_link(Path(build_dir), key, failure):
        _write(note, "")  # For the link's last command.
    return "done"


def linked(build_dir: str, key: str, *_: str) -> str:
    return _report(build_dir, key, None)


def failed(build_dir: str, key: str, *_: str) -> str:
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


def budget(build_dir: str, key: str, budget_file: str, has_file: str) -> str:
    """The stamp is written only when every rule was applied and kept, so the next build repeats
    whatever this one had to say."""
    state = build_dir + "/.memreport/"
    configuration = os.environ.get("MEMREPORT_CONFIGURATION")
    stamp = state + key + ("." + configuration if configuration else "") + ".budget"
    used = state + key + ".budget.used"
    expected = has_file == "1"
    # The time of its folder tells when a budget file appears, or an older one takes its place.
    watched = [os.path.dirname(budget_file)] + [budget_file] * os.path.exists(budget_file)
    within = settled = True
    if expected or os.path.exists(used) or _report_is_behind(build_dir, key):
        _find_package()
        from pathlib import Path

        from west_memreport.cli.hook import apply_budget

        within, settled, more = apply_budget(Path(build_dir), key)
        watched += map(str, more)
    # A full disk must not hide the verdict.
    with contextlib.suppress(OSError):
        if expected:
            _write(used, "")
        elif os.path.exists(used):
            os.remove(used)
        paths = [path.replace(os.sep, "/") for path in [stamp, *watched]]
        if not any(re.search(_UNSPELLABLE, path) for path in paths):
            target, *sources = (path.replace(" ", "\\ ") for path in paths)
            _write(stamp + ".d", target + ": " + " ".join(sources) + "\n")
            if within and settled:
                _write(stamp, "")
    return "done" if within else "broken"


def _report_is_behind(build_dir: str, key: str) -> bool:
    """Whether a fault removed the report, or it tells of a failure that is over."""
    # The second name is for a target that is called like one of the state folder's own files.
    notes = [build_dir + "/.memreport/" + name + "/failed.txt" for name in (key, "@" + key)]
    return not os.path.exists(build_dir + "/memreport.json") or any(map(os.path.exists, notes))


def _write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    try:
        step = {"linked": linked, "failed": failed, "budget": budget}[sys.argv[1]]
        outcome = step(*sys.argv[2:])  # type: ignore[operator]
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        outcome = "fault " + " ".join(_cause(error).splitlines())
    print("memreport-outcome: " + outcome.encode("utf-8", "replace").decode("utf-8"))
