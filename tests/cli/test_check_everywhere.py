"""Every kind of rule, broken, against every kind of input. No cell may give 0."""

import io
import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from tests.support import zoo
from tests.support.configurable import Product, part
from tests.support.forge import Forge
from tests.support.repository import Repo, command

pytestmark = pytest.mark.xdist_group("everywhere")

MAIN = """
#define KEEP __attribute__((noipa))
const unsigned char kws_model[] = {%s};
unsigned char tensor_arena[4096];
char worker_stack[1024] __attribute__((aligned(8)));
const char table[%d] = {1};
volatile int level;
static int scramble(int n) { return n * level + 12345; }
KEEP int walk(int n) { volatile char b[100]; b[level] = n; return n ? walk(n - 1) + b[0] : 0; }
KEEP void worker(void) { level = walk(level); }
KEEP void *malloc(unsigned size) { return tensor_arena + size; }
int main(int n) { worker(); return *(char *)malloc(n) + kws_model[n] + table[n] + worker_stack[n] + scramble(n); }
"""
FACTS = "stacks: [{stack: worker_stack, entry: worker}, {recursion: walk, depth: %d}]\n"
KEPT = "budgets: [{region: RAM, max: 100%}]\n"

# What a rule needs beyond each region's totals, and the rule when it is broken and when it is kept.
RULES = {
    "max": ("", "region: FLASH, max: {}", "2K", "90%"),
    "min_free": ("", "region: RAM, min_free: {}", "15K", "1K"),
    "max_growth": ("", "region: FLASH, max_growth: {}", "2099", "2100"),
    "image by role": ("names", "image: app, region: FLASH, max: {}", "2K", "90%"),
    "image by glob": ("names", "image: 'zeph*', region: FLASH, max: {}", "2K", "90%"),
    "board": ("names", "board: ours, region: FLASH, max: {}", "2K", "90%"),
    "path": ("items", "region: FLASH, path: app/src, max: {}", "2K", "60K"),
    "path growth": ("items", "region: FLASH, path: app/src, max_growth: {}", "1K", "2K"),
    "path ban": ("items", "region: FLASH, path: {}, max: 0", "zephyr/subsys/radio", "zephyr/subsys/usb"),
    "symbol": ("items", "symbol: table, max: {}", "2K", "3K"),
    "symbol growth": ("items", "symbol: table, max_growth: {}", "1K", "2K"),
    "symbol ban": ("items", "symbol: {}, max: 0", "malloc", "calloc"),
    "inlined ban": ("link", "symbol: {}, max: 0", "scramble", "__aeabi_dadd"),
    "option": ("items", "option: RADIO, region: FLASH, max: {}", "500", "1K"),
    "option growth": ("items", "option: RADIO, max_growth: {}", "50", "100"),
    "option ban": ("items", "option: {}, max: 0", "RADIO", "USB"),
    "model": ("elf", "model: 'kws*', max_flash: {}", "100", "60K"),
    "arena": ("elf", "model: 'kws*', max_arena: {}", "4095", "4096"),
    "stack": ("link", "stack: worker_stack, min_margin: {}", "1000", "0"),
}  # fmt: skip
MISTAKES = {
    "mistyped ban": "symbol: legacy_checksum, max: 0",
    "regular expression": "symbol: '.*alloc', max: 0",
    "mistyped path ban": "region: FLASH, path: zephyr/subsys/wireless, max: 0",
    "mistyped image": "image: zephir.elf, region: FLASH, max: 90%",
    "mistyped option": "option: RADOI, max: 0",
}


def budget(rule):
    return f"budgets: [{{{rule}}}]\n" + FACTS % 2 * rule.startswith("stack")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A build that has grown by 2,000 B in the application and 100 B in the radio."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_ALLOW_PROTOCOL", "file")
        folder = tmp_path_factory.mktemp("world")
        model = ",".join(map(str, next(iter(zoo.MODELS.values()))()))
        parts = {"RADIO": part("radio", 500), "USB": part("usb", 100)}
        product = Product(folder, parts, main=MAIN % (model, 1000), conf="CONFIG_USB=n\n")
        product.build_dir = folder / "builds" / "one"
        product.build()
        old = folder / "old.json"
        old.write_text(command(folder, "report", product.build_dir, "--format", "json").stdout)
        forge = Forge(folder, Repo(folder / "repo"))
        forge.github(None, builds=str(old))
        forge.author.memreport("history", "record", old)

        (folder / "app/src/main.c").write_text(MAIN % (model, 3000))
        (folder / "os/subsys/radio/radio.c").write_text(part("radio", 600))
        product.build()
        (folder / "build.log").write_text(product.done.output)
        (folder / "alone").mkdir()
        for name in ("zephyr.elf", "zephyr_final.map"):
            shutil.copy(product.build_dir / "zephyr" / name, folder / "alone")
        forge.author.commit("Grow")
        forge.author.memreport("history", "record", product.build_dir, "--repo", ".", "--force")
        yield SimpleNamespace(folder=folder, build=product.build_dir, old=old, forge=forge)


class Cell:
    """One rule, and the places where its file can be."""

    def __init__(self, world, here, rule):
        self.world, self.here, self.text = world, here, budget(rule)
        self.own = world.folder / "app" / "memreport.yaml"
        self.own.write_text(KEPT)

    def as_own(self):
        self.own.write_text(self.text)
        return self

    def as_top(self):
        (self.here / "memreport.yaml").write_text(self.text)
        return self

    def saved(self, subject=None):
        path = self.here / "reports" / "one" / "memreport.json"
        path.parent.mkdir(parents=True)
        path.write_text(
            command(self.here, "report", subject or self.world.build, "--format", "json").stdout
        )
        return path

    def check(self, subject, *options, named=False, cwd=None):
        (self.here / "named.yaml").write_text(self.text)
        options += ("--budget", self.here / "named.yaml") * named
        arguments = ("check", subject, "--baseline", self.world.old, "--allow-missing", *options)
        return command(cwd or self.here, *arguments, status=None)

    def piped(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(self.saved().read_bytes())))
            return self.check("-")

    def action(self, builds, top=KEPT):
        forge = self.world.forge
        git = forge.author.git
        git("checkout", "--detach", "main~")
        forge.author.commit("Request", {"memreport.yaml": top})
        git("push", "--force", forge.remote.path, "HEAD:refs/pull/7/merge")
        git("checkout", "main")
        done = forge.github(None, request=True, builds=str(builds), comment="false", status=None)
        done.stderr = done.stdout
        done.stdout = done.summary
        return done


EVERYTHING = {"names", "items", "elf", "link"}
REPORT = {"names", "items", "elf"}
# What each input has, and how it is checked.
INPUTS = {
    "build, own file": (EVERYTHING, lambda c: c.as_own().check(c.world.build)),
    "build, top file": (EVERYTHING, lambda c: c.as_top().check(c.world.build)),
    "build, named file": (EVERYTHING, lambda c: c.check(c.world.build, named=True)),
    "folder, own file": (EVERYTHING, lambda c: c.as_own().check(c.world.build.parent)),
    "folder, top file": (EVERYTHING, lambda c: c.as_top().check(c.world.build.parent)),
    "ELF in its build": (EVERYTHING, lambda c: c.as_own().check(c.world.build / "zephyr/zephyr.elf")),
    "ELF alone": (set(), lambda c: c.check(c.world.folder / "alone/zephyr.elf", named=True)),
    "map alone": (set(), lambda c: c.check(c.world.folder / "alone/zephyr_final.map", named=True)),
    "log": (set(), lambda c: c.check(c.world.folder / "build.log", named=True)),
    "report, own file": (EVERYTHING, lambda c: c.check(c.as_own().saved())),
    "report of a folder": (EVERYTHING, lambda c: c.check(c.as_own().saved(c.world.build.parent))),
    "report of an ELF": (EVERYTHING, lambda c: c.check(c.as_own().saved(c.world.build / "zephyr/zephyr.elf"))),
    "report, top file": (REPORT, lambda c: c.check(c.as_top().saved())),
    "report, named file": (REPORT, lambda c: c.check(c.saved(), named=True)),
    "report on stdin": (EVERYTHING, lambda c: c.as_own().piped()),
    "joined reports, own file": (EVERYTHING, lambda c: c.check(c.as_own().saved().parents[1])),
    "joined reports, top file": (REPORT, lambda c: c.check(c.as_top().saved().parents[1])),
    "record": (REPORT, lambda c: c.check("git:main", named=True, cwd=c.world.forge.author.path)),
    "action, build, top file": (EVERYTHING, lambda c: c.action(c.world.build, top=c.text)),
    "action, joined reports": (EVERYTHING, lambda c: c.action(c.as_own().saved().parents[1])),
}  # fmt: skip


@pytest.mark.parametrize("source", INPUTS)
@pytest.mark.parametrize("kind", RULES)
def test_a_broken_rule_gives_1_or_else_2_with_the_cause(world, tmp_path, kind, source):
    needs, rule, broken, _ = RULES[kind]
    has, check = INPUTS[source]

    done = check(Cell(world, tmp_path, rule.format(broken)))

    if done.returncode == 2 and not has >= {needs or "items"}:
        assert "is not checked: " in done.stderr or ".yaml:1: " in done.stderr, done.stderr
    else:
        assert done.returncode == 1, done.stdout + done.stderr
        assert "FAILED" in done.stdout and "line 1" in done.stdout


@pytest.mark.parametrize("source", INPUTS)
@pytest.mark.parametrize("kind", MISTAKES)
def test_a_rule_with_a_mistake_never_passes(world, tmp_path, kind, source):
    done = INPUTS[source][1](Cell(world, tmp_path, MISTAKES[kind]))
    assert done.returncode in (1, 2), done.stdout


@pytest.mark.parametrize(
    "source", ["build, own file", "folder, top file", "joined reports, own file"]
)
@pytest.mark.parametrize("kind", RULES)
def test_the_same_rule_passes_where_it_is_kept(world, tmp_path, kind, source):
    _, rule, _, kept = RULES[kind]

    done = INPUTS[source][1](Cell(world, tmp_path, rule.format(kept)))

    assert (done.returncode, "not checked" in done.stdout) == (0, False), done.stdout + done.stderr
