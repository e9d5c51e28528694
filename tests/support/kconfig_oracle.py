"""Our Kconfig evaluator against Zephyr's own, on a configured build.

    python -m tests.support.kconfig_oracle BUILD_DIR...

Each option that is on and has a prompt is turned off, and each that Kconfig offers is turned on.
Zephyr's kconfiglib needs the build's environment, so it answers from a process of its own.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from west_memreport.analysis.options.source_tree import SourceTree
from west_memreport.analysis.options.switching import KconfigEvaluator
from west_memreport.builds.image_files import ImageFiles

_ASK = """
import json, os, sys
sys.path.insert(0, os.path.join(os.environ["ZEPHYR_BASE"], "scripts", "kconfig"))
import kconfiglib

kconfig = kconfiglib.Kconfig(sys.argv[1], warn=False)
for fragment in sys.argv[3:]:
    kconfig.load_config(fragment, replace=False)

def values():
    # Asking for a value also works out whether it is written, and `config_string` is slow.
    written = (s for s in kconfig.unique_defined_syms if s.str_value != "n" and s._write_to_conf)
    return {"CONFIG_" + symbol.name: symbol.str_value for symbol in written}

before, changes = values(), {}
for symbol in kconfig.unique_defined_syms:
    if symbol.type != kconfiglib.BOOL:
        continue
    if symbol.str_value == "n" and symbol.visibility:
        value = "y"
    elif symbol.str_value == "y" and not symbol.choice and any(n.prompt for n in symbol.nodes):
        value = "n"
    else:
        continue
    if value not in sys.argv[2]:
        continue
    given, chosen = symbol.user_value, symbol.choice and symbol.choice.user_selection
    symbol.set_value(value)
    after = values()
    changes[f"CONFIG_{symbol.name}={value}"] = {
        name: after.get(name, "n")
        for name in {*before, *after}
        if before.get(name, "n") != after.get(name, "n")
    }
    symbol.unset_value() if given is None else symbol.set_value(given)
    if symbol.choice:
        symbol.choice.user_selection = chosen
        symbol.choice._rec_invalidate()
assert values() == before
print(json.dumps({"before": before, "changes": changes}))
"""


def ask_kconfiglib(build, values="ny"):
    """The build's values, and what each setting changes, when it is merged last. `values`
    are those to try."""
    ninja = (build / "build.ninja").read_text()
    *words, root = shlex.split(re.search(r"-E env (.*menuconfig\.py.*)", ninja)[1])
    variables = dict(word.split("=", 1) for word in words if "=" in word)
    tree = SourceTree(ImageFiles(build_dir=build))
    fragments = [path for path in tree.fragments if path.is_file()]
    fragments += build.glob("zephyr/misc/generated/extra_kconfig_options.conf")
    done = subprocess.run(
        [sys.executable, "-c", _ASK, root, values, *fragments],
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def differences(build, answers):
    """By setting, each option for which we expect another value: ours, and then kconfiglib's."""
    tree = SourceTree(ImageFiles(build_dir=build))
    assert answers["before"] == tree.config
    evaluator = KconfigEvaluator(tree.kconfig(), tree.config, tree.assigned)
    found = {}
    for setting, theirs in answers["changes"].items():
        ours = evaluator.after(dict([setting.split("=")]))
        names = sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name))
        if names:
            found[setting] = {name: (ours.get(name), theirs.get(name)) for name in names}
    return found


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        answers = ask_kconfiglib(folder)
        found = differences(folder, answers)
        print(f"{folder}: {len(found)} of {len(answers['changes'])} settings differ")
        for setting, options in found.items():
            print(f"  {setting}: {options}")
