"""`git:REV` as an input, and the summary for a pull request."""

import json
import re
from dataclasses import replace

import pytest

from tests.support.repository import FETCH, Repo, command, save
from west_memreport.analysis.diff import diff_reports
from west_memreport.records.report import Region, Report
from west_memreport.render.diff import render_diff
from west_memreport.render.pull_request import render_summary

GROWTH = "budgets: [{region: FLASH, max_growth: 1K}]"


def diff(repo, *sides):
    done = repo.memreport("diff", *sides, "--format", "json")
    images = json.loads(done.stdout)["images"]
    return {image["name"]: image["regions"][0]["delta"] for image in images}, done.stderr


def growth(old, new):
    return new.table["FLASH"] - old.table["FLASH"]


def test_three_dots_are_the_merge_base(tmp_path, repo, three, links):
    repo.git("checkout", "-b", "topic", three[1])
    repo.commit()
    new = save(links.large, tmp_path / "new.json")

    assert diff(repo, "git:main...", new) == ({"app": growth(links.medium, links.large)}, "")
    assert diff(repo, new, "git:main") == ({"app": 0}, "")


def test_each_board_takes_its_own_nearest_ancestor_and_says_so(tmp_path, repo, links):
    first = repo.commit()
    repo.record(links.small, "alpha")
    repo.record(links.small, "beta")
    repo.commit()
    repo.record(links.medium, "alpha")
    repo.record(links.small, "beta", status="failed", regions=(), items=())
    for place, board in (("a", "alpha"), ("b", "beta"), ("c", "gamma")):
        save(links.large, tmp_path / "reports" / place / "memreport.json", board)
    deltas, said = diff(repo, "git:HEAD", tmp_path / "reports")

    assert deltas["a"] == growth(links.medium, links.large)
    assert deltas["b"] == growth(links.small, links.large)
    assert (
        f"no record of beta, so its nearest recorded ancestor is used: {first[:10]}, 1 commit"
        in said
    )
    assert "git:HEAD has no record of gamma" in said


def test_another_board_or_application_never_stands_in(tmp_path, repo, links):
    repo.commit()
    repo.record(links.small, "alpha", application="sensor")
    for fields in ({"board": "beta"}, {"application": "gateway"}):
        new = save(links.large, tmp_path / "new.json", **fields)
        assert "only of sensor alpha" in repo.memreport("diff", "git:HEAD", new, status=2).stderr


def test_a_variant_takes_its_own_record(tmp_path, repo, links):
    repo.commit()
    repo.record(links.small, variant="debug.conf")
    other = save(links.large, tmp_path / "other.json", variant="rtt")
    assert "so that of alpha debug.conf is used" in diff(repo, "git:HEAD", other)[1]

    repo.record(links.large)
    debug = save(links.medium, tmp_path / "debug.json", variant="debug.conf")
    assert diff(repo, "git:HEAD", debug) == ({"app": 64}, "")
    assert "several records" in repo.memreport("diff", "git:HEAD", other, status=2).stderr


def test_a_dirty_tree_is_refused_or_marked(tmp_path, repo, links):
    repo.commit(files={"main.c": "1"})
    (repo.path / "main.c").write_text("2")
    saved = save(links.small, tmp_path / "small.json")

    assert "main.c has uncommitted" in repo.memreport("history", "record", saved, status=2).stderr
    repo.record(links.small, "alpha", "--force")
    assert "[dirty]" in repo.memreport("history").stdout
    assert "uncommitted changes" in diff(repo, "git:HEAD", saved)[1]


def test_a_record_that_may_not_be_the_revisions_gives_no_verdict(tmp_path, repo, links):
    """Each would pass, since the record is as large as the new build."""
    new = save(links.large, tmp_path / "new.json")

    def check(revision, status):
        done = repo.memreport("check", new, "--baseline", f"git:{revision}", status=status)
        return done.stdout + done.stderr

    repo.commit(files={"memreport.yaml": GROWTH, "main.c": "1"})
    repo.record(links.large, variant="debug.conf")
    assert "only of alpha debug.conf" in check("main", 2)

    (repo.path / "main.c").write_text("2")
    repo.record(links.large, "alpha", "--force")
    assert "uncommitted changes" in check("main", 2)

    repo.commit(files={"main.c": "2"})
    repo.record(links.large)
    repo.commit(files={"docs/guide.md": "", "cloud/server.go": ""})
    check("main", 0)
    repo.commit(files={"main.c": "3"})
    assert "main.c has changed since" in check("main", 2)
    repo.commit()
    assert "nearest recorded ancestor" in check("HEAD~", 0)


def test_a_missing_record_is_an_error_unless_it_is_allowed(tmp_path, repo, links):
    repo.commit(files={"memreport.yaml": GROWTH})
    check = ("check", save(links.large, tmp_path / "new.json"), "--baseline", "git:HEAD")

    assert "nothing is recorded" in repo.memreport(*check, status=2).stderr
    text = repo.memreport(*check, "--allow-missing", "--format", "markdown").stdout
    assert "1 not checked" in text and "passed" not in text
    repo.record(links.small)
    repo.memreport(*check, "--allow-missing", status=1)


@pytest.fixture
def matrix(tmp_path, repo, links):
    repo.commit()
    for board, link in (("alpha", links.medium), ("beta", links.large)):
        repo.record(links.small, board)
        save(link, tmp_path / "reports" / f"job-{board}" / "memreport.json", board)
        save(link, tmp_path / "reports" / f"job-{board}" / "zephyr" / "memreport.json", board)
    options = ("--baseline", "git:main...", "--allow-missing", "--format", "markdown")
    return lambda status=0: (
        repo.memreport("check", tmp_path / "reports", *options, status=status).stdout
    )


def test_the_summary_has_the_verdict_a_row_a_board_and_folded_details(repo, matrix, links):
    added, free = growth(links.small, links.large), 65536 - links.large.table["FLASH"]
    assert matrix().startswith(
        f"### Memory: every image fits; FLASH grows by {added:,} B on beta\n"
    )

    (repo.path / "memreport.yaml").write_text(GROWTH)
    shown, _, folded = matrix(1).partition("<details>")
    rows = re.findall(
        r"^\| (alpha|beta) \| FLASH (\S+) B \| FLASH (\S+) B.* \| (.*) \|$", shown, re.M
    )

    assert shown.startswith("### Memory: 1 budget failed\n")
    assert rows[0] == ("beta", f"+{added:,}", f"{free:,}", "1 failed")
    assert [(row[0], row[3]) for row in rows[1:]] == [("alpha", "1 passed")]
    assert "calibration" in folded and "calibration" not in shown


def test_an_overflow_leads_with_the_linkers_amount(tmp_path, matrix, links):
    save(links.overflowing, tmp_path / "reports" / "job-beta" / "memreport.json", "beta")
    amount = int(re.search(r"overflowed by (\d+)", links.overflowing.output)[1])
    assert matrix(1).startswith(f"### Memory: FLASH overflows by {amount:,} B on beta\n")


def test_a_diffs_heading_has_the_overflow_and_not_the_first_links_notes(links):
    def with_notes(link, used):
        (image,) = link.report.images
        notes = Region.of("IDT_LIST", 0xFFFF0000, 2048, used)
        return Report(images=(replace(image, regions=(*image.regions, notes)),))

    new = with_notes(links.overflowing, 57)
    text = render_diff(diff_reports(with_notes(links.small, 0), new), "markdown", report=new)
    assert text.startswith("### app: FLASH overflows by ") and "IDT" not in text


@pytest.mark.parametrize("content", ["", '{"schema_version": 1, "tool_version": "0.1", "ima'])
def test_a_report_that_a_job_failed_to_save_is_not_taken_to_fit(tmp_path, matrix, content):
    (tmp_path / "reports" / "gamma.json").write_text(content)
    text = matrix(2)
    assert text.startswith("### Memory: unknown for 1 build") and "gamma" in text


def test_two_folders_of_reports_are_paired_by_name(tmp_path, links):
    for side, link in (("old", links.small), ("new", links.medium)):
        for board in ("alpha", "beta"):
            save(link, tmp_path / side / f"{board}.json", board)
        (tmp_path / side / "twister.json").write_text('{"testsuites": []}')
    text = command(tmp_path, "diff", "old", "new", "--format", "markdown").stdout
    assert text.count("| FLASH +64 B |") == 2


def test_the_summary_of_many_builds_fits_a_comment_and_closes_its_folds(links):
    def folder(link):
        (image,) = link.report.images
        names = (f"</summary>@build-{n}" for n in range(600))
        return Report(images=tuple(replace(image, name=name, build=name) for name in names))

    new = folder(links.large)
    text = render_summary(new, diff_reports(folder(links.small), new), [])

    assert len(text.encode()) <= 60_000 and "@build" not in text
    assert text.count("<details>") == text.count("</details>") == text.count("</summary>") > 10


def test_one_job_of_a_matrix_passes_over_the_rules_of_other_boards(tmp_path, links):
    (tmp_path / "memreport.yaml").write_text("budgets: [{region: FLASH, board: beta, max: 1}]")
    saved = save(links.small, tmp_path / "alpha.json")
    command(tmp_path, "check", saved, status=2)
    assert "1 not applicable" in command(tmp_path, "check", saved, "--allow-missing").stdout


@pytest.mark.parametrize(("revision", "status"), [("HEAD~", 0), ("HEAD", 0), ("mian...", 2)])
def test_only_a_revision_that_has_no_record_yet_is_a_first_run(repo, links, revision, status):
    repo.commit(files={"memreport.yaml": "budgets: [{region: FLASH, max_growth: 0}]"})
    saved = save(links.small, repo.path.with_name("now.json"))
    check = ("check", saved, "--baseline", f"git:{revision}", "--allow-missing")

    repo.memreport(*check, status=status)

    (repo.path / "memreport.yaml").write_text("budgets: [{region: FLASH, max: 100%}]")
    repo.memreport(*check)


def test_a_clone_that_is_too_shallow_to_reach_a_record_is_no_first_run(repo, links, tmp_path):
    repo.commit(files={"memreport.yaml": "budgets: [{region: FLASH, max_growth: 0}]"})
    repo.record(links.small)
    repo.commit(), repo.commit()
    clone = Repo(tmp_path / "clone", clone=repo, options=["--depth=2"])
    clone.git(*FETCH)
    saved = save(links.large, tmp_path / "now.json")

    clone.memreport("check", saved, "--baseline", "git:HEAD~", "--allow-missing", status=2)
