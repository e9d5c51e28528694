"""Git repositories of our own, with reports of real links to record in them."""

import contextlib
import io
import json
import os
from dataclasses import replace
from types import SimpleNamespace

from tests.support.firmware import build, write_files
from tests.support.needs import run, tool
from west_memreport import analyze
from west_memreport.cli.main import main
from west_memreport.records.report import Report
from west_memreport.records.serial import to_json

REF = "refs/memreport/history"
FETCH = ("fetch", "origin", "+refs/memreport/*:refs/memreport-remotes/origin/*")
_USER = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
_PROGRAM = """
int counter = 1;
{declarations}
int main(void) {{ return counter{uses}; }}
"""


def program(**tables):
    """C with a constant table of each size in bytes."""
    declarations = "".join(f"const char {name}[{size}] = {{1}};\n" for name, size in tables.items())
    uses = "".join(f" + {name}[counter]" for name in tables)
    return _PROGRAM.format(declarations=declarations, uses=uses)


def linked(folder, **tables):
    """A link's report, and the linker's own table."""
    firmware = build(folder, {"main.c": program(**tables)}, check=False)
    report = analyze(firmware.elf if firmware.elf.exists() else firmware.map)
    return SimpleNamespace(report=report, table=firmware.table, output=firmware.output)


def save(link, path, board="alpha", **fields):
    images = tuple(replace(image, board=board, **fields) for image in link.report.images)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(to_json(Report(images=images)), encoding="utf-8")
    return path


def command(folder, *arguments, status=0):
    """`memreport` in this process, which is many times faster."""
    out, err, before = io.StringIO(), io.StringIO(), os.getcwd()
    os.chdir(folder)
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main([str(word) for word in arguments])
    finally:
        os.chdir(before)
    assert status in (None, code), out.getvalue() + err.getvalue()
    return SimpleNamespace(returncode=code, stdout=out.getvalue(), stderr=err.getvalue())


class Repo:
    def __init__(self, path, *, clone=None, options=()):
        self.path, self._day = path, 0
        start = ("clone", *options, clone.path.as_uri()) if clone else ("init", "-bmain", *options)
        run(tool("git"), *start, path)

    def git(self, *arguments, **options):
        return run("git", *_USER, *arguments, cwd=self.path, **options).stdout.strip()

    def commit(self, subject="Change", files=None):
        """Each is a day after the one before."""
        self._day += 1
        date = f"{1_700_000_000 + self._day * 86_400} +0000"
        if files:
            write_files(self.path, files)
            self.git("add", "--", *files)
        env = {**os.environ, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        self.git("commit", "--allow-empty", "-m", subject, env=env)
        return self.git("rev-parse", "HEAD")

    def memreport(self, *arguments, status=0):
        return command(self.path, *arguments, status=status)

    def record(self, link, board="alpha", *options, **fields):
        saved = save(link, self.path.with_name(self.path.name + ".json"), board, **fields)
        return self.memreport("history", "record", saved, *options)

    def history(self, *options):
        return json.loads(self.memreport("history", "--format", "json", *options).stdout)


def used_in(image):
    return {region["name"]: region["used"] for region in image["regions"]}
