"""The step of action.yml. It is kept outside the package, which never uses the network."""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from comment import CommentError, gh_environment, keep_comment

_PROJECT = Path(__file__).resolve().parents[1]
_REF = "refs/memreport/history"
_FETCH = ("fetch", "--no-tags", "--no-recurse-submodules")
_RECORDS = "+refs/memreport/*:refs/memreport-remotes/origin/*"
_DEEPEN = "--deepen=1000"
_ATTEMPTS = 30
_SEARCH_DEPTH = 5
_POLL_SECONDS = 15
_NOT_EXACT = ("nearest-record", "no-record")
# With `-m`, a folder of the checkout could pass for one of Python's modules.
_START = (
    "import sys; sys.path[0] = sys.argv.pop(1); "
    "from west_memreport.cli.main import main; sys.exit(main())"
)


class StepError(Exception):
    pass


def annotate(level: str, text: str) -> None:
    escaped = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=west-memreport::{escaped}", flush=True)


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def is_on(name: str) -> bool:
    if (value := given(name).lower()) not in ("true", "false"):
        raise StepError(f"the input {name} is true or false, not {given(name)!r}")
    return value == "true"


def expected_boards() -> list[str]:
    """A JSON list of names falls apart at the same places as a plain one."""
    text = given("boards")
    if "{" in text or "}" in text:
        raise StepError("the input boards is a list of names, not of objects")
    return re.findall(r"""[^\s,"']+""", text[1:-1] if re.fullmatch(r"(?s)\[.*\]", text) else text)


def queue_wait() -> int:
    if not re.fullmatch("[0-9]{1,5}", given("queue-wait")):
        raise StepError(f"the input queue-wait is a number of seconds, not {given('queue-wait')!r}")
    return int(given("queue-wait"))


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    # The helper is asked only if the checkout kept no credentials.
    command = ["git", "-c", "credential.helper=!gh auth git-credential", *arguments]
    env = {**gh_environment(), "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, encoding="utf-8", errors="replace"
    )


def find_checkout(workspace: Path, commits: set[str]) -> Path:
    """A west workspace holds many repositories. Ours is at the commit that the workflow is for."""
    if named := given("checkout"):
        if not (workspace / named / ".git").exists():
            raise StepError(f"the input checkout names {named}, which is no git repository")
        return workspace / named
    folders, refusal = [workspace], ""
    for _ in range(_SEARCH_DEPTH):
        others = []
        for folder in folders:
            if (folder / ".git").exists():
                head = git(folder, "rev-parse", "HEAD")
                if head.stdout.strip() in commits:
                    return folder
                refusal = refusal or head.stderr.strip()
            if folder == workspace or not (folder / ".git").exists():
                others += [p for p in sorted(folder.glob("[!.]*")) if p.is_dir()]
        folders = others
    advice = refusal or "name its folder with the input checkout"
    raise StepError(f"no repository in the workspace is at the workflow's commit; {advice}")


def python_with_packages(temporary: Path) -> str:
    if not is_on("install"):
        return sys.executable
    python = temporary / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    for command in (
        [sys.executable, "-m", "venv", str(temporary / "venv")],
        [str(python), "-m", "pip", "install", "-q", "--disable-pip-version-check", str(_PROJECT)],
    ):
        if subprocess.run(command).returncode:
            raise StepError("west-memreport could not be installed; see above")
    return str(python)


class Step:
    def __init__(self, event: dict[str, Any]) -> None:
        self._workspace = Path(os.environ["GITHUB_WORKSPACE"])
        self._builds = self._workspace / (given("builds") or "build")
        if not self._builds.exists():
            raise StepError(f"{self._builds} does not exist; set the input builds")
        is_request = os.environ.get("GITHUB_EVENT_NAME") == "pull_request"
        self._request = event.get("pull_request") or {} if is_request else {}
        commits = {os.environ.get("GITHUB_SHA"), self._request.get("head", {}).get("sha")}
        self._checkout = find_checkout(self._workspace, set(filter(None, commits)))
        self._main = given("branch") or event.get("repository", {}).get("default_branch") or "main"
        self._target = os.environ.get("GITHUB_BASE_REF") if is_request else None
        # Other events, such as pull_request_target, name the main branch but may build other code.
        self._records = os.environ.get("GITHUB_REF") == f"refs/heads/{self._main}" and (
            os.environ.get("GITHUB_EVENT_NAME") in ("push", "schedule", "workflow_dispatch")
        )
        is_queued = os.environ.get("GITHUB_EVENT_NAME") == "merge_group"
        self._queue = event.get("merge_group") or {} if is_queued else {}
        self._has_fetched = True
        self._temporary = Path(tempfile.mkdtemp(dir=os.environ.get("RUNNER_TEMP")))
        self._python = python_with_packages(self._temporary)

    def _quietly(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self._python, "-c", _START, str(_PROJECT), *map(str, arguments)],
            cwd=self._checkout,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    def _memreport(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        done = self._quietly(*arguments)
        for line in done.stderr.splitlines():
            if line.startswith("memreport: error: "):
                annotate("error", line.removeprefix("memreport: error: "))
            else:
                print(line.replace("##[", "## ["), flush=True)
        return done

    def _fetch(self, *arguments: str) -> None:
        if (done := git(self._checkout, *_FETCH, *arguments)).returncode:
            self._has_fetched = False
            annotate("warning", f"git fetch failed, so there may be no baseline: {done.stderr}")

    def _baseline(self) -> str | None:
        """Fetches the records, and enough of the past to find the commit."""
        self._fetch("origin", _RECORDS)
        head = git(self._checkout, "rev-parse", "HEAD").stdout.strip()
        answer = git(self._checkout, "rev-parse", "--is-shallow-repository")
        deepen = [_DEEPEN] * (answer.stdout.strip() == "true")
        if self._records:
            self._fetch(*deepen, "origin", head)
            return "git:HEAD~"
        branch = self._target or self._queue.get("base_ref", "").removeprefix("refs/heads/")
        branch = branch or self._main
        self._fetch(*deepen, "origin", head, f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
        if ahead := self._queue.get("base_sha"):
            is_merged = ("merge-base", "--is-ancestor", ahead, f"origin/{branch}")
            if git(self._checkout, *is_merged).returncode:
                return self._baseline_in_queue(f"git:{ahead}")
        return f"git:origin/{branch}..."

    def _baseline_in_queue(self, ahead: str) -> str | None:
        """The build holds the requests ahead of this one, so only their record shows what this one
        adds. Their jobs run at the same time."""
        deadline = time.monotonic() + queue_wait()
        while True:
            diff = self._quietly("diff", ahead, self._builds, "--format", "json")
            warnings = [] if diff.returncode else json.loads(diff.stdout)["warnings"]
            if not diff.returncode and not any(w["code"] in _NOT_EXACT for w in warnings):
                return ahead
            if time.monotonic() >= deadline:
                annotate("warning", "The request ahead has no record, so growth is not checked.")
                return None
            time.sleep(min(_POLL_SECONDS, max(0, deadline - time.monotonic())))
            self._fetch("origin", _RECORDS)

    def _record_for_the_queue(self) -> None:
        """First of all, because the request behind this one is waiting for it."""
        try:
            self._fetch("origin", _RECORDS)
            self._record()
        except StepError as error:
            annotate("warning", f"The next request in the queue has no baseline: {error}")

    def run(self) -> int:
        if self._queue:
            self._record_for_the_queue()
        options = ["--allow-missing", "--format", "markdown"]
        if baseline := self._baseline():
            options += ["--baseline", baseline]
        if budget := given("budget"):
            options += ["--budget", str(self._workspace / budget)]
        options += (f"--expect={board}" for board in expected_boards())
        check = self._memreport("check", self._builds, *options, *["--strict"] * is_on("strict"))
        if not (check.returncode or self._has_fetched) and self._awaits_baseline(options):
            annotate("error", "A growth budget is not checked, because git fetch failed.")
            check.returncode = 2
        text = check.stdout or "### Memory: not checked\n\nThe job's log says why.\n"
        summary = self._temporary / "summary.md"
        summary.write_text(text, encoding="utf-8")
        _append("GITHUB_STEP_SUMMARY", text)
        _append("GITHUB_OUTPUT", f"summary={summary}\n")
        if self._request and is_on("comment"):
            try:
                repository, number = os.environ["GITHUB_REPOSITORY"], int(self._request["number"])
                keep_comment(repository, number, given("comment-id"), text)
            except CommentError as error:
                advice = "A fork cannot comment; otherwise give the job `pull-requests: write`"
                annotate("warning", f"The summary is not posted ({error}). {advice}.")
        recorded = not self._records or self._record()
        if check.returncode == 1:
            annotate("error", "The memory check failed; see the job's summary.")
        return check.returncode or int(not recorded)

    def _awaits_baseline(self, options: list[str]) -> bool:
        done = self._quietly("check", self._builds, *options, "--format", "json")
        return any(result["baseline_problem"] for result in json.loads(done.stdout)["budgets"])

    def _record(self) -> bool:
        place = ("--repo", self._checkout)
        force = ["--force"] * is_on("force")
        if self._memreport("history", "record", self._builds, *place, *force).returncode:
            return False
        for attempt in range(_ATTEMPTS):
            if self._memreport("history", "merge", *place).returncode:
                return False
            before = git(self._checkout, "for-each-ref", "refs/memreport-remotes").stdout
            if not (push := git(self._checkout, "push", "origin", _REF)).returncode:
                return True
            time.sleep(random.uniform(0, min(5, attempt + 1)))
            self._fetch("origin", _RECORDS)
            # If no other job has pushed meanwhile, trying for long will not help.
            after = git(self._checkout, "for-each-ref", "refs/memreport-remotes").stdout
            if before == after and attempt >= 2:
                break
        raise StepError(
            f"the record is not pushed; does the job have `contents: write`? {push.stderr}"
        )


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)


def main() -> int:
    try:
        if sys.hexversion < 0x030A0000:
            raise StepError("it needs Python 3.10 or later; add actions/setup-python before it")
        for name in ("strict", "force", "comment", "install"):
            is_on(name)
        expected_boards()
        queue_wait()
        return Step(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())).run()
    except (StepError, OSError) as error:
        annotate("error", str(error))
        return 2


if __name__ == "__main__":
    sys.exit(main())
