"""Budgets by symbol, on firmware of our own."""

from dataclasses import replace

import pytest

from tests.support.budget_results import check_budgets
from tests.support.firmware import build, readelf_symbols
from tests.support.needs import run, tool
from west_memreport import analyze
from west_memreport.base.errors import InputError
from west_memreport.readers.budget_file import read_budget_file

MAIN = """
#define KEEP __attribute__((noipa))
char rx_buffer[%d], tx_buffer[100];
int settings[16] = {1};
KEEP void *pool_take(unsigned size) { return rx_buffer + size; }
void *malloc(unsigned size) __attribute__((alias("pool_take")));
KEEP int z_impl_k_sleep(int n) { static int wakes; return wakes += tx_buffer[n]; }
KEEP int radio_enable(int n) { return settings[n]; }
int filter(int);
int main(int n) { return *(char *)malloc(n) + z_impl_k_sleep(n) + radio_enable(n) + filter(n); }
"""
CXX = """
__attribute__((noipa)) void *operator new(unsigned size) { return (void *)size; }
namespace dsp { __attribute__((noipa)) int fir(int n) { return n + 3; } }
extern "C" int filter(int n) { return dsp::fir(*(int *)operator new(n)); }
"""


def firmware_with(folder, size=300, **options):
    sources = {"main.c": MAIN % size, "dsp.cpp": CXX}
    return build(folder, sources, flags=("-fno-exceptions",), **options)


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return firmware_with(tmp_path_factory.mktemp("firmware"))


@pytest.fixture(scope="module")
def report(firmware):
    return analyze(firmware.elf)


@pytest.fixture
def check(report, tmp_path):
    def result_of(rule, subject=report, **options):
        (tmp_path / "b.yaml").write_text(f"budgets:\n- {{{rule}}}\n")
        (result,) = check_budgets(subject, read_budget_file(tmp_path / "b.yaml"), **options)
        return result

    return result_of


@pytest.mark.parametrize(
    ("rule", "symbols"),
    [
        ("symbol: rx_buffer", ["rx_buffer"]),
        ("symbol: '*_buffer', region: RAM", ["rx_buffer", "tx_buffer"]),
        ("symbol: settings, region: RAM", ["settings"]),
        ("symbol: settings", ["settings", "settings"]),
        ("symbol: malloc", ["pool_take"]),
        ("symbol: malloc()", ["pool_take"]),
        ("symbol: k_sleep", ["z_impl_k_sleep"]),
        ("symbol: wakes", ["wakes.0"]),
        ("symbol: 'dsp::fir'", ["_ZN3dsp3firEi"]),
        ("symbol: 'dsp::fir(int)'", ["_ZN3dsp3firEi"]),
        ("symbol: operator new", ["_Znwj"]),
    ],
)
def test_a_symbol_is_held_to_its_size_under_any_of_its_names(firmware, check, rule, symbols):
    sizes = readelf_symbols(firmware.elf)
    size = sum(sizes[symbol][1] for symbol in symbols)
    outcomes = [check(f"{rule}, max: {n}").outcome for n in (size, size - 1, 0)]
    assert outcomes == ["passed", "failed", "failed"]


def test_a_broken_ban_names_what_it_found(check):
    assert "pool_take (app/main.c)" in check("symbol: malloc, max: 0").message.replace(
        "malloc (", "pool_take ("
    )


@pytest.mark.parametrize("name", ["calloc", "k_malloc", "free", "sprintf", "'*printf*'"])
def test_a_ban_that_is_kept_passes(check, name):
    result = check(f"symbol: {name}, max: 0")
    assert (result.outcome, result.message) == ("passed", "no such symbol is linked")


@pytest.mark.parametrize("name", ["rx_buffer2", "'[m]alloq'"])
def test_a_report_alone_cannot_pass_a_ban_on_any_other_name(check, name):
    result = check(f"symbol: {name}, max: 0")
    assert result.outcome == "not_checked" and "check the build directory" in result.message


def test_a_ban_in_one_region_says_where_else_the_symbol_is(check):
    result = check("symbol: malloc, region: RAM, max: 0")
    assert result.outcome == "passed" and result.message.endswith("B in FLASH")


@pytest.mark.parametrize(
    ("rule", "meant"),
    [
        ("symbol: maloc, max: 0", "malloc"),
        ("symbol: Malloc, max: 0", "malloc"),
        ("symbol: '*mallco*', max: 0", r"\*malloc\*"),
        ("symbol: radio_enabel, max: 0", "radio_enable"),
        ("symbol: sprinft, max: 0", "sprintf"),
        ("symbol: rx_buf, max: 1K", "rx_buffer"),
        ("symbol: malloc, region: FLSH, max: 0", "FLASH"),
    ],
)
def test_a_mistyped_rule_is_an_error(check, rule, meant):
    with pytest.raises(InputError, match=rf"b\.yaml:2: .*did you mean '{meant}'"):
        check(rule)


def test_a_symbol_s_growth_is_held_to_the_byte(check, tmp_path):
    old = analyze(firmware_with(tmp_path / "old", 200).elf)
    results = [check(f"symbol: rx_buffer, max_growth: {n}", baseline=old) for n in (100, 99)]
    assert [result.outcome for result in results] == ["passed", "failed"]


def test_a_ban_is_not_checked_where_a_symbol_could_hide(firmware, report, check, tmp_path):
    (tmp_path / "alone.map").write_bytes(firmware.map.read_bytes())
    stripped = firmware_with(tmp_path / "stripped")
    run(tool("arm-none-eabi-strip"), stripped.elf)
    source = "void *malloc(unsigned n) { return (void *)n; } int main(int n) { return !malloc(n); }"
    inlined = build(tmp_path / "lto", {"main.c": source}, flags=("-flto",))
    (image,) = report.images
    mangled = tuple(replace(item, name=item.symbol or item.name) for item in image.items)
    for subject, name, cause in (
        (analyze(tmp_path / "alone.map"), "calloc", "needs the ELF"),
        (analyze(stripped.elf), "calloc", "stripped"),
        (analyze(inlined.elf), "malloc", "LTO"),
        (replace(report, images=(replace(image, items=mangled),)), "operator new", "demangled"),
    ):
        result = check(f"symbol: {name}, max: 0", subject)
        assert result.outcome == "not_checked" and cause in result.message
