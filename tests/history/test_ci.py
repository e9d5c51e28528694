"""The action's step and the GitLab job's script."""

import shutil

import pytest
import yaml

from tests.support.forge import ACTION, EXAMPLES, Forge
from tests.support.needs import PROJECT, run, tool
from tests.support.repository import REF, used_in

GROWTH = "budgets: [{region: FLASH, max_growth: 1K}]"


@pytest.fixture
def forge(tmp_path, repo):
    return Forge(tmp_path, repo)


@pytest.mark.parametrize("name", ["github", "gitlab"])
def test_main_is_recorded_and_a_request_keeps_one_comment(forge, links, name):
    job = getattr(forge, name)
    tool("jq" if name == "gitlab" else "git")
    job(links.small)
    assert used_in(forge.remote.history()["commits"][0]["images"][0]) == links.small.table

    forge.push()
    forge.open_request()
    job(links.medium, request=True)
    (comment,) = forge.comments
    assert "FLASH grows by 64 B on alpha" in comment["body"]
    assert "nearest recorded ancestor" in comment["body"]

    imitation = {**comment, "user": {"type": "User"}, "author": {"id": 2}}
    forge.comments = [imitation, {**comment, "id": 1}]
    job(links.overflowing, request=True, status=1)
    assert forge.comments[0] == imitation and len(forge.comments) == 2
    assert "### Memory: FLASH overflows by" in forge.comments[1]["body"]

    assert "not posted" in job(links.medium, request=True, env={"READ_ONLY": "1"}).stdout
    assert forge.remote.git("rev-list", "--count", REF) == "1"


def test_a_broken_budget_fails_the_step_and_main_is_still_recorded(forge, links):
    forge.push({"memreport.yaml": GROWTH})
    assert "1 not checked" in forge.github(links.small, place="").summary
    forge.push()

    assert forge.github(links.large, status=1).summary.startswith("### Memory: 1 budget failed")
    assert len(forge.remote.history()["commits"]) == 2


@pytest.mark.parametrize("boards", ["alpha beta", "alpha,\nbeta", '["alpha", "beta"]'])
def test_a_board_that_sent_no_report_fails_the_step(forge, links, boards):
    done = forge.github(links.small, boards=boards, status=1)
    assert done.summary.startswith("### Memory: beta has no build and no report")


def test_gitlab_fails_for_a_board_that_sent_no_report(forge, links):
    forge.gitlab(links.small, env={"BOARDS": "alpha beta"}, status=1)


def test_a_queued_request_is_charged_only_for_what_it_adds(forge, links):
    forge.push({"memreport.yaml": "budgets: [{region: FLASH, max_growth: 4140}]"})
    forge.github(links.small)
    first, second = forge.enqueue("first", "main"), forge.enqueue("second", "first")
    assert links.large.table["FLASH"] - links.small.table["FLASH"] > 4140

    early = forge.github(links.large, queue=second, **{"queue-wait": "0"})
    assert "growth is not checked" in early.stdout and "1 not checked" in early.summary
    assert "FLASH grows by 64 B" in forge.github(links.medium, queue=first).summary
    added = links.large.table["FLASH"] - links.medium.table["FLASH"]
    summary = forge.github(links.large, queue=second).summary
    assert f"1 passed; FLASH grows by {added:,} B" in summary


def test_a_fetch_that_fails_is_not_taken_for_a_first_run(forge, links):
    forge.push({"memreport.yaml": GROWTH})
    forge.github(links.small)
    forge.open_request()
    done = forge.github(links.large, request=True, env={"GIT_ALLOW_PROTOCOL": "none"}, status=2)
    assert "git fetch failed" in done.stdout


def test_the_documented_jobs_name_whole_targets_and_run_on_merge_requests():
    steps = yaml.safe_load(EXAMPLES[1])["jobs"]
    boards = steps["build"]["strategy"]["matrix"]["board"]
    assert steps["memory"]["steps"][-1]["with"]["boards"].split() == boards
    assert "nrf52840dk/nrf52840" in boards
    assert "matrix.board" not in steps["build"]["steps"][-1]["with"]["name"]
    pipeline = yaml.safe_load(EXAMPLES[-1])
    assert "merge_request_event" in pipeline["workflow"]["rules"][0]["if"]


def test_a_refused_push_names_the_permission(forge, links):
    hook = forge.remote.path / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert "contents: write" in forge.github(links.small, status=2).stdout


def test_inputs_never_reach_a_shell_as_code(forge, links):
    odd = "-$(touch ran)`touch ran`'\"; touch ran"
    forge.open_request()
    done = forge.github(links.small, request=True, builds=odd, branch=odd, **{"comment-id": odd})

    assert "the image fits" in done.summary and len(forge.comments) == 1
    assert not list(forge.folder.rglob("ran"))
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])
    assert "true or false" in forge.github(links.small, status=2, strict="yes").stdout


def test_actionlint_accepts_the_action_and_the_documented_workflows(repo):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed; conda-forge has it")
    (repo.path / "memreport").mkdir()
    shutil.copy(PROJECT / "action.yml", repo.path / "memreport")
    # actionlint reads an action's inputs and outputs, but checks steps only in a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    own = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"own": job}})
    folder = repo.path / ".github" / "workflows"
    folder.mkdir(parents=True)
    for n, text in enumerate([own, *EXAMPLES[:-1]]):
        (folder / f"{n}.yml").write_text(
            text.replace("OWNER/west-memreport@REVISION", "./memreport")
        )
    assert len(EXAMPLES) == 3
    run("actionlint", cwd=repo.path)
