"""`west memreport` under real west. The workspace's own `west build` builds the bare-metal sample;
what depends on Zephyr's `west build` is in tests/zephyr."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.firmware import Project, linker_table
from tests.support.workspace import Workspace

COMMANDS = {
    "commands.yml": "west-commands:\n- file: build.py\n  commands: [{name: build, class: Build, help: b}]\n",
    "build.py": """
import subprocess
from west.commands import CommandError, WestCommand

class Build(WestCommand):
    def __init__(self):
        super().__init__("build", "b", "b", accepts_unknown_args=True)

    def do_add_parser(self, adder):
        return adder.add_parser("build")

    def do_run(self, args, unknown):
        print("arguments:", unknown, flush=True)
        if "-n" not in unknown and subprocess.call(["cmake", "--build", "build"]):
            raise CommandError(7)
""",
}
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and terminals")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.configure()
    project.workspace = Workspace(tmp_path, commands=COMMANDS)
    project.west = project.workspace.west
    return project


def test_arguments_pass_through_and_the_summary_is_printed_once(project):
    done = project.west(
        "memreport", "./model", "-p", "--strings", "-o=-j1", "--", "--open", "-DA=b c"
    )

    assert "arguments: ['./model', '-p', '-o=-j1', '--', '--open', '-DA=b c']" in done.stdout
    assert done.output.count("Free (B)") == done.stderr.count("Free (B)") == 1
    assert f"{linker_table(done.stdout)['RAM']:,}" in done.stderr
    assert f"Report: {project.build_dir / 'memreport.html'}" in done.stderr


def test_flags_of_a_newer_west_build_are_passed_on(project):
    flags = ["--cmake-opt=-DA=1", "--cmake-opt", "-DB=2 -DC=3", "--new-flag", "value", "-n"]
    assert f"arguments: {flags}" in project.west("memreport", *flags).stdout


def test_a_broken_budget_fails_the_command_when_the_build_has_no_budget_step(project):
    project.west("build")
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 1}]")
    command = project.workspace.folder / "manifest" / "build.py"
    command.write_text(command.read_text().replace('"build"])', '"build", "-t", "logger"])'))

    done = project.west("memreport", check=False)

    assert done.returncode == 1
    assert "error: budget RAM max 1" in done.stderr


def test_one_build_is_analysed_once_and_an_up_to_date_one_still_reported(project):
    project.west("build")
    analysis = project.build_dir / ".memreport" / "logger" / "@cache" / "report"
    written = analysis.stat().st_mtime_ns
    (project.build_dir / "memreport.html").unlink()

    done = project.west("memreport", "--format", "json")

    assert "no work to do" in done.stderr
    assert json.loads(done.stdout) == project.report
    assert (project.build_dir / "memreport.html").is_file()
    assert analysis.stat().st_mtime_ns == written


def test_quiet_silences_the_summary_and_a_dry_run_reports_nothing(project):
    assert "Free" not in project.west("memreport", "-n").output
    assert not (project.build_dir / "memreport.json").exists()
    assert "Free" not in project.west("-q", "memreport").output
    assert project.report["images"][0]["status"] == "ok"


def test_a_compile_error_keeps_its_status_and_text_and_says_failed(project):
    project.west("memreport")
    project.edit("src/main.c", "int main", "#error my own words\nint main")

    done = project.west("memreport", check=False)

    assert (done.returncode, "my own words" in done.stdout) == (7, True)
    assert [(i["status"], i["regions"]) for i in project.report["images"]] == [("failed", [])]
    project.edit("src/main.c", "#error my own words", "")
    project.west("build")
    assert project.report["images"][0]["status"] == "ok"


def test_a_failure_is_cleared_by_a_build_that_has_nothing_to_link(project):
    project.west("memreport")
    project.edit("CMakeLists.txt", "memreport_add(logger)", "memreport_add(logger) oops(")
    assert project.west("memreport", check=False).returncode == 7
    assert project.report["images"][0]["status"] == "failed"
    project.edit("CMakeLists.txt", " oops(", "")

    assert "Linking" not in project.west("build").stdout
    assert project.report["images"][0]["status"] == "ok"


def test_a_broken_budget_fails_the_build_but_the_image_is_ok(project):
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 1}]")
    for _ in range(2):
        assert project.west("memreport", check=False).returncode == 7
        assert project.report["images"][0]["status"] == "ok"


def test_a_report_that_cannot_be_written_leaves_the_builds_status(project):
    (project.build_dir / "memreport.json").mkdir()
    assert "warning: no report: " in project.west("memreport").stderr


def test_verbs_and_help_work_under_west(project):
    project.west("build")
    assert project.west("memreport", "report", "--format", "csv").stdout.startswith("image,region,")
    assert project.west("memreport", "report", "absent", check=False).returncode == 2
    assert "--open" in project.west("help", "memreport").stdout
    assert "--baseline" in project.west("memreport", "check", "-h").stdout


@posix
def test_open_hands_the_page_to_the_browser(project, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    project.workspace.env["BROWSER"] = str(browser)
    project.west("memreport", "--open")
    assert (tmp_path / "opened").read_text().strip() == (
        project.build_dir / "memreport.html"
    ).as_uri()


@posix
def test_a_terminal_keeps_ninjas_one_line_progress(project):
    import pty

    ours, theirs = pty.openpty()
    env = {**project.workspace.env, "TERM": "xterm"}
    command = project.workspace.command("memreport")
    process = subprocess.Popen(
        command, cwd=project.workspace.folder, env=env, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", 0) as terminal, pytest.raises((OSError, EOFError)):
        while chunk := terminal.read(4096):
            shown += chunk
        raise EOFError

    assert process.wait() == 0
    assert b"\x1b[K\r[" in shown
    assert b"\r\r\n" not in shown


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child_even_one_that_ignores_it(project, tmp_path, number):
    stubborn = tmp_path / "stubborn.py"
    stubborn.write_text(
        "import os, signal, time\n"
        "signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
        f"open({str(tmp_path)!r} + f'/{{os.getpid()}}.pid', 'w').close()\n"
        "time.sleep(120)\n"
    )
    project.configure(f"-DCMAKE_C_COMPILER_LAUNCHER={sys.executable};{stubborn}")
    process = subprocess.Popen(
        project.workspace.command("memreport"),
        cwd=tmp_path,
        env=project.workspace.env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(tmp_path.glob("*.pid")):
        assert process.poll() is None
        time.sleep(0.05)

    process.send_signal(number)

    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    for file in tmp_path.glob("*.pid"):
        state = subprocess.run(["ps", "-o", "stat=", "-p", file.stem], capture_output=True).stdout
        assert state.strip()[:1] in (b"", b"Z")
