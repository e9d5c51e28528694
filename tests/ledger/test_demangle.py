"""Long names, and each demangler or none."""

import sys
from importlib.util import find_spec

import pytest

from tests.support.firmware import build, codes, item_named
from tests.support.needs import run, tool
from west_memreport import analyze
from west_memreport.ledger.demangle import LIBRARIES, load_demangler
from west_memreport.records.serial import to_json

NESTED = """
    template <class A, class B, class C> struct Pair {};
    template <class T> __attribute__((noipa)) int f(int x) { return x + 1; }
    template <int D> struct Nest {
        using t = Pair<typename Nest<D - 1>::t, typename Nest<D - 1>::t, decltype(nullptr)>;
    };
    template <> struct Nest<0> { using t = int; };
    int main() { return f<Nest<%d>::t>(1); }
"""
DRIVE = "namespace motor { int speed[4]; } int main(int i, char **) { return motor::speed[i]; }"


def nested_function(folder, depth):
    built = build(folder, {"main.cpp": NESTED % depth}, flags=["-g0"], link=["--no-demangle"])
    report = analyze(built.elf)
    (item,) = (i for i in report.images[0].items if (i.symbol or "").startswith("_Z1f"))
    return report, item


def test_a_long_name_is_cut_and_its_symbol_kept(tmp_path):
    _, item = nested_function(tmp_path, 8)

    assert len(run(tool("c++filt"), item.symbol).stdout) > 4000
    assert len(item.name) == 1024
    assert item.name.startswith("int f<Pair<Pair<")
    assert item.name.endswith("...")


def test_a_name_that_doubles_with_each_level_stays_mangled(tmp_path):
    report, item = nested_function(tmp_path, 18)

    assert item.name == item.symbol
    assert len(to_json(report)) < 100_000


def test_a_rust_name_that_doubles_with_each_level_stays_mangled():
    def nested(depth):
        # Each tuple holds the next one, and then a reference to where that one starts.
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"
        references = (f"B{digits[9 + level - 1]}_E" for level in range(depth, 0, -1))
        return f"_RINvC1a1f{'T' * depth}u{''.join(references)}E".replace("1f", "2fn", 1)

    demangle = load_demangler()

    assert demangle(nested(2)) == "a::fn::<(((), ()), ((), ()))>"
    assert demangle(nested(22)) == nested(22)


@pytest.mark.parametrize("library", LIBRARIES)
def test_either_demangler_will_do(tmp_path, monkeypatch, library):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    for other in set(LIBRARIES) - {library}:
        monkeypatch.setitem(sys.modules, other, None)

    report = analyze(build(tmp_path, {"main.cpp": DRIVE}).elf)

    assert item_named(report.images[0], "_ZN5motor5speedE").name == "motor::speed"
    assert load_demangler()("_Znot a name") == "_Znot a name"


def test_without_a_demangler_names_stay_mangled_and_a_warning_says_why(tmp_path, monkeypatch):
    for library in LIBRARIES:
        monkeypatch.setitem(sys.modules, library, None)

    report = analyze(build(tmp_path, {"main.cpp": DRIVE}).elf)

    assert item_named(report.images[0], "_ZN5motor5speedE").name == "_ZN5motor5speedE"
    assert "missing-package" in codes(report)


def legacy(*parts, suffix=""):
    return "_ZN" + "".join(f"{len(p)}{p}" for p in (*parts, "h0123456789abcdef")) + "E" + suffix


RUST = [
    legacy("_$LT$board..Led$u20$as$u20$core..fmt..Display$GT$", "fmt"),
    legacy("core", "ptr", "drop_in_place$LT$$RF$mut$u20$$u5b$u8$u3b$$u20$4$u5d$$GT$"),
    legacy("app", "main", "_$u7b$$u7b$closure$u7d$$u7d$", suffix=".llvm.1234567"),
    legacy("_$LT$$LP$A$C$$BP$const$u20$B$RP$$u20$as$u20$T$GT$", "_private"),
]


@pytest.mark.parametrize("with_elf", [True, False])
def test_rusts_legacy_names_read_as_binutils_gives_them(tmp_path, with_elf):
    source = "".join(
        f'int f{n}(int) __asm__("{name}"); __attribute__((noipa)) int f{n}(int i) {{ return i + {n}; }}'
        for n, name in enumerate(RUST)
    )
    built = build(tmp_path, {"main.c": source + "int main(int i) { return f0(f1(f2(f3(i)))); }"})
    if not with_elf:
        built.elf.unlink()
        (tmp_path / "main.c.o").unlink()
    names = {item.name for item in analyze(built.elf if with_elf else built.map).images[0].items}

    expected = run(tool("c++filt"), "--format=rust", "--no-verbose", *RUST).stdout.splitlines()
    assert expected[0] == "<board::Led as core::fmt::Display>::fmt"
    assert names >= set(expected)
