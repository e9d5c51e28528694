"""Runs the action's step and the GitLab job's script, with local remotes and stand-ins for `gh` and `glab`."""

import json
import os
import re
import sys
from pathlib import Path

import yaml

from tests.support.needs import PROJECT, run, tool
from tests.support.repository import Repo, save

ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
EXAMPLES = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs" / "ci.md").read_text(), re.S)

# One page for each comment, as `--paginate` may print them.
STAND_IN = """
import json, os, pathlib, re, sys
store, words = pathlib.Path(os.environ["COMMENTS"]), sys.argv[1:]
comments, is_gh = json.loads(store.read_text()), sys.argv[0].endswith("gh")
assert words[0] == "api", words
if words[1] == "user":
    sys.exit("HTTP 403: Resource not accessible by integration") if is_gh else print('{"id": 1}')
elif words[1] == "--paginate":
    assert re.fullmatch(r"repos/o/r/issues/7/comments\\?per_page=100|projects/5/merge_requests/7/notes", words[2])
    print("".join(json.dumps([comment]) for comment in comments) or "[]")
elif os.environ.get("READ_ONLY"):
    sys.exit("HTTP 403: Resource not accessible by integration")
else:
    assert words[4:] == (["--input", "-"] if is_gh else ["--field", "body=@note.md"])
    body = json.load(sys.stdin)["body"] if is_gh else pathlib.Path("note.md").read_text()
    if words[2] == "POST":
        assert words[3] in ("repos/o/r/issues/7/comments", "projects/5/merge_requests/7/notes")
        comments.append({"id": len(comments), "body": body, "user": {"type": "Bot"}, "author": {"id": 1}})
    else:
        number = re.fullmatch(r"PATCH repos/o/r/issues/comments/(\\d+)|PUT projects/5/merge_requests/7/notes/(\\d+)", " ".join(words[2:4]))
        comments[int(number[1] or number[2])]["body"] = body
    store.write_text(json.dumps(comments))
"""


class Forge:
    """A remote whose main branch has one commit, and runners that start from nothing."""

    def __init__(self, folder, repo):
        self.folder, self.author, self._runs = folder, repo, 0
        repo.commit("Start")
        self.remote = Repo(folder / "remote.git", clone=repo, options=["--bare"])
        (folder / "bin").mkdir()
        for name in ("gh", "glab"):
            (folder / "bin" / name).write_text(f"#!{sys.executable} -S\n{STAND_IN}")
            (folder / "bin" / name).chmod(0o755)
        self.comments = []
        path = os.pathsep.join(
            (str(folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"])
        )
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "GH_", "CI_"))}
        self.env = {
            **kept,
            "PATH": path,
            "COMMENTS": str(folder / "comments"),
            "PYTHONPATH": str(PROJECT),
        }

    @property
    def comments(self):
        return json.loads((self.folder / "comments").read_text())

    @comments.setter
    def comments(self, comments):
        (self.folder / "comments").write_text(json.dumps(comments))

    def push(self, files=None):
        self.author.commit(files=files)
        self.author.git("push", self.remote.path, "main")

    def open_request(self):
        """The merge that the forge makes of a branch."""
        git = self.author.git
        git("checkout", "-B", "topic", "main")
        self.author.commit("Topic")
        git("checkout", "--detach", "main")
        git("merge", "--no-ff", "-m", "Merge", "topic")
        git("push", "--force", self.remote.path, "HEAD:refs/pull/7/merge")
        git("checkout", "main")

    def enqueue(self, name, behind):
        """The merge queue's commit for one more request, and the event that goes with it."""
        git = self.author.git
        base = git("rev-parse", behind)
        git("checkout", "-B", name, base)
        self.author.commit(name)
        ref = f"refs/heads/gh-readonly-queue/main/{name}"
        git("push", self.remote.path, f"HEAD:{ref}")
        git("checkout", "main")
        return {"head_ref": ref, "base_sha": base, "base_ref": "refs/heads/main"}

    def check_out(self, ref, place, *options):
        self._runs += 1
        self.workspace = self.folder / f"work space {self._runs}"
        checkout = Repo(self.workspace / place)
        checkout.git("remote", "add", "origin", self.remote.path.as_uri())
        checkout.git("fetch", "--no-tags", *options, "origin", f"+{ref}:refs/remotes/checked-out")
        checkout.git("checkout", "--detach", "refs/remotes/checked-out")
        return checkout

    def github(
        self, link, *, request=False, queue=None, place="deep/app", status=0, env=(), **inputs
    ):
        """Without `link`, the input `builds` names what there is to check."""
        ref = "refs/pull/7/merge" if request else queue["head_ref"] if queue else "refs/heads/main"
        head = self.check_out(ref, place, "--depth=1").git("rev-parse", "HEAD")
        Repo(self.workspace / "another").commit()
        if link:
            save(link, self.workspace / inputs.get("builds", "build") / "job" / "memreport.json")
        event = {"repository": {"default_branch": "main"}}
        event |= {"pull_request": {"number": 7, "head": {"sha": "0"}}} if request else {}
        event |= {"merge_group": queue} if queue else {}
        files = {name: self.workspace / name for name in ("EVENT_PATH", "STEP_SUMMARY", "OUTPUT")}
        files["EVENT_PATH"].write_text(json.dumps(event))
        runner = {
            **files,
            "WORKSPACE": self.workspace,
            "ACTION_PATH": PROJECT,
            "SHA": head,
            "REF": ref,
        }
        runner |= {"REPOSITORY": "o/r", "EVENT_NAME": "pull_request" if request else "push"}
        runner |= {"EVENT_NAME": "merge_group"} if queue else {}
        runner |= {"BASE_REF": "main" if request else ""}
        values = {name: about["default"] for name, about in ACTION["inputs"].items()}
        values |= {"install": "false", "token": "stand-in", **inputs}
        (step,) = ACTION["runs"]["steps"]
        own = {
            k: values[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", v)[1]]
            for k, v in step["env"].items()
        }
        env = {**self.env, **{f"GITHUB_{k}": str(v) for k, v in runner.items()}, **own, **dict(env)}
        env["RUNNER_TEMP"] = str(self.folder)
        done = run(
            tool("bash"),
            "-eo",
            "pipefail",
            "-c",
            step["run"],
            cwd=self.workspace,
            env=env,
            check=False,
        )
        assert status in (None, done.returncode) and not done.stderr, done.stdout + done.stderr
        done.summary = files["STEP_SUMMARY"].read_text() if files["STEP_SUMMARY"].exists() else ""
        return done

    def gitlab(self, link, *, request=False, status=0, env=()):
        self.check_out("refs/pull/7/merge" if request else "refs/heads/main", "")
        save(link, self.workspace / "builds" / "job" / "memreport.json")
        own = {"IID": "7", "PROJECT_ID": "5", "DIFF_BASE_SHA": self.author.git("rev-parse", "main")}
        own = {f"CI_MERGE_REQUEST_{name}": value for name, value in own.items() if request}
        job = yaml.safe_load(EXAMPLES[-1])["memory"]
        # git sends a push for exactly this address to the local remote, and may use no other kind.
        own |= {"CI_PROJECT_URL": "https://forge.invalid:8443/git/o/r", "GITLAB_TOKEN": "token"}
        own |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{self.remote.path}.insteadOf"}
        own["GIT_CONFIG_VALUE_0"] = "https://oauth2:token@forge.invalid:8443/git/o/r.git"
        own |= {"GIT_ALLOW_PROTOCOL": "file", "BOARDS": "alpha"}
        env = {**self.env, **own, **dict(env)}
        script = "\n".join(job["script"])
        done = run(
            tool("bash"), "-eo", "pipefail", "-c", script, cwd=self.workspace, env=env, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done
