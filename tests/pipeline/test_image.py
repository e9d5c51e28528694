"""The one object for an image: it reads only what is asked for, and keeps nothing stale."""

import builtins
import io
import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.configurable import Product, part
from tests.support.firmware import readelf_symbols
from tests.support.needs import PROJECT, run
from tests.support.partitioned import NVS, partitioned
from west_memreport.analysis.options import costs
from west_memreport.analysis.stacks import image as stack_analysis
from west_memreport.base import observed
from west_memreport.base.files import Inputs, keeping
from west_memreport.base.settings import Settings
from west_memreport.builds.layout import images_of_build
from west_memreport.pipeline import details, image, remedies
from west_memreport.pipeline.image import ImageAnalysis
from west_memreport.pipeline.refresh import refresh

PARTS = {"KERNEL_SHELL": part("commands", 3000, 500), "BOOT_BANNER": part("banner", 300)}
MAIN = """
struct api { int (*call)(int); };
static int twice(int i) { return 2 * i; }
struct api table = {twice};
void *volatile chosen = &table;
volatile char buffer[CONFIG_BUFFER_SIZE];
int main(void) {
  *(void *volatile *)0x40000000 = chosen;
  return ((struct api *)*(void *volatile *)0x40000004)->call(buffer[1]) + 1;
}
"""
KCONFIG = 'config BUFFER_SIZE\n\tint "Buffer"\n\tdefault 512\n'
DEVICETREE = "/ { nvic { arm,num-irq-priority-bits = < 3 >; }; };\n"
FACTS = "stacks:\n  - {recursion: main, depth: 2}\n"
RESULTS = {
    "report": lambda analysis: analysis.report,
    "options": lambda analysis: analysis.option_costs(retained=False),
    "stacks": lambda analysis: analysis.stacks(),
    "remedy": lambda analysis: analysis.remedy,
    "details": lambda analysis: analysis.details.matches,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("product"), PARTS, main=MAIN, kconfig=KCONFIG)
    assert product.build()[1] == 0
    (product.build_dir / "zephyr/zephyr.dts").write_text(DEVICETREE)
    (product.folder / "app/memreport.yaml").write_text(FACTS)
    return product.folder


@pytest.fixture
def folder(built, tmp_path):
    """The build, put back afterwards. It cannot be moved, because it names its sources."""
    shutil.copytree(built, tmp_path / "as built", symlinks=True)
    yield built
    shutil.rmtree(built)
    shutil.copytree(tmp_path / "as built", built, symlinks=True)


@pytest.fixture
def worked_out(monkeypatch):
    """Counts how often the work behind each result is done."""
    counts = Counter()

    def count(result, module, function):
        real = getattr(module, function)
        monkeypatch.setattr(
            module, function, lambda *a, **k: counts.update([result]) or real(*a, **k)
        )

    count("report", image, "identity_of")
    count("options", costs, "charge_files")
    count("stacks", stack_analysis, "analyse")
    count("details", details, "details_of")
    count("remedy", remedies, "with_levers")
    return counts


def analysis_of(folder, settings=None, **use):
    return ImageAnalysis(images_of_build(folder / "build")[0], settings, **use)


def kept(folder, result):
    return RESULTS[result](analysis_of(folder, reuse=True, keep=True))


def edit(path, addition):
    """An edit that leaves the file's time alone, and its meaning too."""
    before = path.stat() if path.exists() else None
    with path.open("ab") as file:
        file.write(addition)
    if before:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_verb_reads_only_what_it_asks_for(folder):
    analysis, inputs = analysis_of(folder), Inputs()
    with keeping(inputs):
        assert analysis.elf_sha256 and analysis.measurements == (None, [])
        assert {path.name for path in inputs.read} == {"zephyr.elf"}
        assert analysis.ledger.items
    assert not {path.name for path in inputs.read} & {"zephyr.dts", "memreport.yaml"}
    assert not (folder / "build/.memreport").exists()


def test_the_parts_are_those_of_the_firmware(folder):
    analysis = analysis_of(folder)
    (buffer,) = analysis.sized_items["CONFIG_BUFFER_SIZE"]
    assert buffer.size == readelf_symbols(analysis.files.elf)["buffer"][1] == 512
    assert "main.c" in {Path(unit.path[1]).name for unit in analysis.debug_info.units}
    assert analysis.references.graph.defines("main")


@pytest.mark.parametrize("result", RESULTS)
def test_a_kept_result_is_the_same_and_is_not_worked_out_again(folder, worked_out, result):
    first, again = kept(folder, result), kept(folder, result)
    assert worked_out[result] == 1
    assert first == again == RESULTS[result](analysis_of(folder)) and first


@pytest.mark.parametrize(
    ("name", "addition", "results"),
    [
        ("build/zephyr/zephyr.elf", b"\0", "report stacks remedy"),
        ("build/zephyr/zephyr_final.map", b"\n", "report stacks remedy"),
        ("build/zephyr/linker.cmd", b"\n", "report remedy"),
        ("build/zephyr/.config", b"CONFIG_MORE=y\n", "report options stacks remedy"),
        ("build/zephyr/zephyr.dts", b"\n", "report stacks remedy"),
        ("build/CMakeCache.txt", b"MORE:STRING=1\n", "report options stacks remedy"),
        ("build/compile_commands.json", b"\n", "report remedy"),
        ("build/partitions.yml", b"{}\n", "report remedy"),
        ("build/late.conf", b"CONFIG_BOOT_BANNER=y\n", "remedy"),
        ("build/CMakeFiles/app.dir/src/main.c.obj", b"\0", "remedy"),
        ("app/memreport.yaml", b"  - {recursion: twice, depth: 3}\n", "stacks"),
        ("app/src/main.c", b"\n", "report stacks remedy details"),
        ("os/subsys/CMakeLists.txt", b"\n", "report options remedy"),
        ("os/Kconfig", b"\n", "remedy"),
    ],
)
def test_a_change_to_an_input_renews_the_results(folder, worked_out, name, addition, results):
    for result in results.split():
        kept(folder, result)
    edit(folder / name, addition)
    for result in reversed(results.split()):  # The report would renew the options on its way.
        worked_out.clear()
        kept(folder, result)
        assert worked_out[result] == 1, result


def test_other_settings_renew_the_report(folder):
    assert kept(folder, "report").images[0].references is None
    analysis = analysis_of(folder, Settings(references=True), reuse=True)
    assert analysis.report.images[0].references


def test_an_edit_of_a_source_leaves_what_the_cmake_files_say(folder, worked_out):
    kept(folder, "report")
    edit(folder / "app/src/main.c", b"\n")
    kept(folder, "report")
    assert (worked_out["report"], worked_out["options"]) == (2, 1)


def looked_at(monkeypatch, work):
    """The paths that `work` gives to the system, and those that it has told the cache of."""
    paths = set()

    def spy(real):
        def call(path=".", *arguments, **options):
            if not isinstance(path, int):
                paths.add(os.path.normpath(path))
            return real(path, *arguments, **options)

        return call

    with monkeypatch.context() as patch, observed.recording() as observations:
        for module, name in ((os, "stat"), (os, "listdir"), (os, "scandir"), (io, "open")):
            patch.setattr(module, name, spy(getattr(module, name)))
        patch.setattr(builtins, "open", io.open)
        work()
    told = set()
    for question in observations:
        place, is_glob, _ = question.partition(" ")[2].partition("\0")
        told.add(os.path.normpath(place))
        if is_glob:  # A search looks into its folder, and into those in it.
            near = (Path(place), *Path(place).glob("*"))
            told |= {p for p in paths if Path(p).parent in near and not os.path.isfile(p)}
    return paths, told


@pytest.mark.parametrize("result", ["report", "stacks", "remedy", "details"])
def test_no_file_is_looked_at_behind_the_back_of_the_cache(folder, monkeypatch, result):
    files = images_of_build(folder / "build")[0]
    work = {**RESULTS, "stacks": lambda analysis: analysis.stacks(())}[result]
    paths, told = looked_at(monkeypatch, lambda: work(ImageAnalysis(files)._unread_copy()))
    inputs = {path for path in paths if path.startswith(str(folder)) and ".memreport" not in path}
    assert len(inputs) > 4 and inputs <= told


def test_nor_is_one_for_the_partitions(tmp_path, monkeypatch):
    partitioned(tmp_path, 40000, NVS)
    analysis = ImageAnalysis(images_of_build(tmp_path)[0])._unread_copy()
    paths, told = looked_at(monkeypatch, lambda: analysis.report)
    assert str(tmp_path / "src/main.c") in paths
    assert {path for path in paths if path.startswith(str(tmp_path))} <= told


_KEEP_ALL = """
import json, sys
from pathlib import Path
from west_memreport.builds.layout import images_of_build
from west_memreport.pipeline.image import ImageAnalysis
from west_memreport.pipeline.refresh import refresh
build = Path(sys.argv[1])
refresh(build)
analysis = ImageAnalysis(images_of_build(build)[0], reuse=True, keep=True)
analysis.stacks(), analysis.remedy, analysis.details
paths = [build / "memreport.html", *build.glob(".memreport/**/@cache/*")]
print(json.dumps({path.name: path.stat().st_mtime_ns for path in paths}))
"""


def test_a_change_to_our_code_or_data_renews_every_result(folder, tmp_path):
    package = shutil.copytree(PROJECT / "west_memreport", tmp_path / "west_memreport")

    def written():
        done = run(sys.executable, "-c", _KEEP_ALL, folder / "build", cwd=tmp_path)
        return json.loads(done.stdout)

    before = written()
    assert before.keys() == {*RESULTS, "pages", "memreport.html"} and written() == before
    for name in ("ledger/tiling.py", "analysis/stacks/kernel/knowledge.yaml"):
        edit(package / name, b"# A comment.\n")
        after = written()
        assert all(after[result] > before[result] for result in before), name
        before = after


def test_a_damaged_or_blocked_cache_changes_no_report(folder):
    build, settings = folder / "build", Settings(stacks=True)
    report = refresh(build, settings)
    files = list(build.glob(".memreport/**/@cache/*"))
    assert len(files) == 4
    for path in files:
        path.write_bytes(path.read_bytes().replace(b"512", b"256")[:-1])
    assert refresh(build, settings) == report
    for place in {path.parent for path in files}:
        shutil.rmtree(place)
        place.write_text("")
    assert refresh(build, settings) == report
