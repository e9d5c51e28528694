"""The Kconfig reader and what goes with an option, against Kconfiglib."""

import glob
from pathlib import Path

import kconfiglib
import pytest

from tests.support.firmware import write_files
from west_memreport.analysis.options.switching import KconfigEvaluator
from west_memreport.base.files import read_optional
from west_memreport.readers.kconfig import read_as_spelt, read_config
from west_memreport.readers.kconfig_tree import KconfigTree

FILES = {
    "Kconfig": """
menuconfig SHELL
        bool "The \\"shell\\" # not a comment"  # a comment
        select RING
        imply HISTORY
        help
          if this were read as code,
          config GHOST
          would exist.

          depends on NOTHING

if SHELL
source "parts/*/Kconfig"
endif # SHELL

config RING
        bool

config HISTORY
        bool
        prompt "History"

config SERIAL
        bool "Serial"
        select RING if SIZE >= 0x10 && \\
                !OFF

config SIZE
        int "Size"
        default 32

config OFF
        bool "Off"

config ASSIGNED
        bool "Assigned, and selected too"

config FOLLOWS
        def_bool SHELL || OFF

config FIRST_DEFAULT_WINS
        bool "Defaults"
        default n if !SERIAL
        default y

menu "Drivers"
        depends on SERIAL

choice
        prompt "Mode"
config POLLED
        bool "Polled"
config DMA
        bool "DMA"
endchoice
endmenu

config TINY
        bool "Tiny"
        select DEFAULT_DMA

config DEFAULT_DMA
        bool

config BUFFER
        int "Buffer"
        default 16 if TINY
        default SIZE

config TIMESTAMPS
        bool "Timestamps"
        default y if !TINY && SERIAL

choice SPEED
        prompt "Speed"
        default SLOW if DEFAULT_DMA
        default FAST
config SLOW
        bool "Slow"
config FAST
        bool "Fast"
        depends on SERIAL
endchoice

module = NET
module-str = the network
source "Kconfig.level"
module = USB
source "Kconfig.level"
""",
    "Kconfig.level": """
choice "$(module)_CHOICE"
        prompt "Level of $(module-str)"
        default $(module)_DEFAULT
        depends on SERIAL
config $(module)_QUIET
        bool "Quiet"
config $(module)_DEFAULT
        bool "Default"
endchoice

config $(module)_LEVEL
        int
        default 0 if $(module)_QUIET || !SERIAL
        default SIZE if $(module)_DEFAULT

module := $(module)
""",
    "parts/date/Kconfig": """
  config DATE
    bool "Date"
    default y
    select ASSIGNED
    select CLOCK
rsource "Kconfig.clock"
""",
    "parts/date/Kconfig.clock": 'config CLOCK\n\tbool "Clock"\n',
}
ASSIGNED = ("SHELL", "SERIAL", "ASSIGNED")


def configure(folder, off=None, settings=()):
    kconfig = kconfiglib.Kconfig(str(folder / "Kconfig"), warn=False)
    for name in ASSIGNED:
        kconfig.syms[name].set_value("y")
    if off:
        kconfig.syms[off].set_value("n")
    for name, value in settings:
        kconfig.syms[name].set_value(value)
        if value == "y" and (choice := kconfig.syms[name].choice):
            choice.set_value(
                "y"
            )  # As a fragment's line does. It matters if the choice is optional.
    kconfig.write_config(str(folder / ".config"))
    return kconfig, read_config(folder / ".config")


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("srctree", str(tmp_path))
    write_files(tmp_path, FILES)
    tree = KconfigTree(
        tmp_path.as_posix(), {}, lambda path: read_optional(Path(path)), glob.glob, None
    )
    tree.load(f"{tmp_path.as_posix()}/Kconfig")
    return tree


def test_prompts_are_those_that_kconfiglib_reads(tree, tmp_path):
    symbols = configure(tmp_path)[0].unique_defined_syms
    expected = {f"CONFIG_{s.name}": s.nodes[0].prompt and s.nodes[0].prompt[0] for s in symbols}
    assert {name: tree.prompt(name) for name in tree.names} == expected


@pytest.mark.parametrize("option", ["SHELL", "SERIAL", "DATE", "HISTORY"])
def test_the_options_that_go_with_one_are_those_that_kconfiglib_drops(tree, tmp_path, option):
    before, after = configure(tmp_path)[1], configure(tmp_path, off=option)[1]
    evaluator = KconfigEvaluator(tree, before, {f"CONFIG_{name}": "y" for name in ASSIGNED})
    changed = evaluator.after({f"CONFIG_{option}": "n"}, force=True)
    assert {name for name in changed if changed[name] == "n"} == before.keys() - after.keys()


@pytest.mark.parametrize(
    "text",
    [
        *("TINY=y", "SERIAL=n", "SIZE=8", "DMA=y", "NET_QUIET=y", "TINY=y FAST=y BUFFER=4"),
        *("RING=n", "CLOCK=n", "SHELL=n ASSIGNED=n", "SERIAL=n DMA=y", "POLLED=n", "NET_LEVEL=1"),
    ],
)
def test_the_values_after_some_are_set_are_those_of_kconfiglib(tree, tmp_path, text):
    pairs = [pair.split("=") for pair in text.split()]
    before, after = configure(tmp_path)[1], configure(tmp_path, settings=pairs)[1]
    evaluator = KconfigEvaluator(tree, before, {f"CONFIG_{name}": "y" for name in ASSIGNED})
    settings = {f"CONFIG_{name}": value for name, value in pairs}
    differing = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    assert evaluator.after(settings) == {name: after.get(name, "n") for name in differing}
    got = {name: after.get(name, "n") for name in settings}
    assert evaluator.refused(settings) == dict(got.items() - settings.items())


def test_it_knows_what_selects_an_option_and_what_encloses_it(tree, tmp_path):
    evaluator = KconfigEvaluator(tree, configure(tmp_path)[1], {})
    assert evaluator.selected_by("CONFIG_RING") == ["CONFIG_SERIAL", "CONFIG_SHELL"]
    assert evaluator.enclosing("CONFIG_CLOCK") == ["CONFIG_SHELL"]
    assert evaluator.enclosing("CONFIG_POLLED") == ["CONFIG_SERIAL"]


RULES = {
    "Kconfig": """
source "Kconfig.constants"
config SHELL
        bool "Shell"
        select OUTPUT
config SERIAL
        bool "Serial"
config OUTPUT
        bool
config BACKEND
        bool "Backend"
        default y if !SHELL
if BACKEND
source "Kconfig.backend"
endif
source "Kconfig.quiet"
source "Kconfig.driver"

config ADVANCED
        bool "Advanced"
menu "Tuning"
        visible if ADVANCED
config FAST
        bool "Fast"
        default y
config ASSIGNED
        bool "Assigned, and not shown"
endmenu

config LIMIT
        int "Limit"
        default 20
config PRIORITY
        int "Priority"
        default 10
        range 0 LIMIT
config SOCKETS
        int "Sockets"
        depends on SERIAL
        default 0
source "Kconfig.polls"

choice
        prompt "Canaries"
        optional
        depends on ADVANCED
config STRONG
        bool "Strong"
endchoice

choice
        prompt "Storage"
config NVS
        bool "NVS"
config NVS_CACHE
        bool "No member"
        depends on NVS
config FILE
        bool "File"
endchoice
""",
    "Kconfig.constants": "# Kconfig constants\nMOST := 255\n",
    "Kconfig.polls": """
config POLLS
        int
        default SOCKETS if SOCKETS > 0
        default $(MOST) if !SERIAL
        default 3
""",
    "Kconfig.backend": """
config TEXT
        def_bool y
        select OUTPUT
config PROMPT
        string "Prompt"
        default "~$ "
config PATH
        string "Path"
""",
    "Kconfig.quiet": "config QUIET\n\tdef_bool !SERIAL\n\tselect DRIVER\n",
    "Kconfig.driver": "config DRIVER\n\tbool\nconfig TUNED\n\tdef_bool ADVANCED\n",
}


@pytest.mark.parametrize(
    "text",
    [
        *(
            "SHELL=n",
            "SERIAL=n",
            "FAST=n",
            "ADVANCED=y",
            "ADVANCED=y FAST=n",
            "ADVANCED=y STRONG=y",
        ),
        *("LIMIT=4", "PRIORITY=30", "SOCKETS=2", "NVS_CACHE=y", "FILE=y"),
    ],
)
def test_what_is_set_aside_as_off_is_read_when_a_value_needs_it(tmp_path, monkeypatch, text):
    monkeypatch.setenv("srctree", str(tmp_path))
    write_files(tmp_path, RULES)
    before = configure(tmp_path)[1]
    offered = read_as_spelt(tmp_path / ".config")
    tree = KconfigTree(
        tmp_path.as_posix(), {}, lambda path: read_optional(Path(path)), glob.glob, before, offered
    )
    tree.load(f"{tmp_path.as_posix()}/Kconfig")
    assert not {"CONFIG_TEXT", "CONFIG_QUIET", "CONFIG_DRIVER"} & set(tree.names)
    pairs = [pair.split("=") for pair in text.split()]
    after = configure(tmp_path, settings=pairs)[1]
    evaluator = KconfigEvaluator(tree, before, {f"CONFIG_{name}": "y" for name in ASSIGNED})
    differing = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    changed = evaluator.after({f"CONFIG_{name}": value for name, value in pairs})
    assert changed == {name: after.get(name, "n") for name in differing}
