"""`memreport history`, against the tables of real links."""

import csv
import io
import json
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.repository import Repo, command, used_in
from west_memreport.analysis.history.ledger import line_changes
from west_memreport.analysis.history.series import builds_in
from west_memreport.readers.saved_report import read_report
from west_memreport.records.history import History
from west_memreport.running.history.git import Repository
from west_memreport.running.history.store import HistoryStore
from west_memreport.schema import schema_text


def test_each_row_has_the_linkers_figures_and_the_cause(repo, three, links):
    history = repo.history()
    images = [commit["images"][0] for commit in history["commits"]]

    assert [commit["commit"] for commit in history["commits"]] == three
    assert list(map(used_in, images)) == [links.small.table, links.medium.table, links.large.table]
    growth = links.large.table["FLASH"] - links.medium.table["FLASH"]
    assert [image["regions"][0]["delta"] for image in images] == [None, 64, growth]
    assert [(i["cause"]["name"], i["cause"]["change"]) for i in images[1:]] == [
        ("taps", "grown"),
        ("calibration", "added"),
    ]
    pytest.importorskip("jsonschema").validate(history, json.loads(schema_text(History)))


def test_a_rows_changes_are_those_of_a_diff(repo, three):
    diff = json.loads(repo.memreport("diff", "git:HEAD~", "git:HEAD", "--format", "json").stdout)
    assert repo.history()["commits"][-1]["images"][0]["changes"] == diff["images"][0]["changes"]


def test_the_rate_is_that_of_the_fullest_region(repo, three, links):
    (trend,) = repo.history()["trends"]
    growth = links.large.table["FLASH"] - links.small.table["FLASH"]

    assert (trend["region"], trend["bytes_per_day"]) == ("FLASH", growth / 2)
    assert trend["commits_left"] == (65536 - links.large.table["FLASH"]) * 2 // growth
    assert "At that rate it would be full in about" in repo.memreport("history").stdout


def test_since_still_compares_its_first_row(repo, three):
    (commit,) = repo.history("--since", "HEAD~")["commits"]
    assert (commit["commit"], commit["images"][0]["previous"]) == (three[2], three[1])


def test_following_a_symbol_names_the_commit_that_brought_it(repo, three):
    history = repo.history("--symbol", "calib*")
    text = repo.memreport("history", "--symbol", "calibration").stdout

    assert [used_in(c["images"][0])["FLASH"] for c in history["commits"]] == [0, 0, 4096]
    assert f'calibration came in with {three[2][:10]} "Calibrate".' in text
    assert "Tune" not in text
    assert "is already in" in repo.memreport("history", "--symbol", "taps").stdout
    assert "No record shows nothing." in repo.memreport("history", "--symbol", "nothing").stdout


def test_following_a_path_counts_its_files(repo, three, links):
    items = links.large.report.images[0].items
    own = sum(i.size for i in items if i.source == "app/main.c" and i.region == "FLASH")
    assert used_in(repo.history("--path", "app")["commits"][-1]["images"][0])["FLASH"] == own


def test_a_change_after_commits_without_figures_is_not_blamed_on_one(repo, links):
    repo.commit()
    repo.record(links.small)
    repo.commit()
    repo.commit()
    repo.record(links.small, status="failed", regions=(), items=())
    repo.commit()
    repo.record(links.large)
    text = repo.memreport("history").stdout

    assert "[does not build]" in text and "[over 3 commits]" in text
    assert repo.history("--symbol", "calibration")["origins"][0]["certainty"] == "or-skipped"


def test_boards_and_variants_are_kept_apart(repo, links):
    repo.commit()
    repo.record(links.small, "alpha")
    repo.record(links.medium, "alpha", "--variant", "debug")
    repo.record(links.large, "beta/soc")
    images = repo.history()["commits"][0]["images"]

    assert {image["label"]: used_in(image) for image in images} == {
        "alpha": links.small.table,
        "alpha debug": links.medium.table,
        "beta/soc": links.large.table,
    }
    assert len(repo.history("--board", "beta")["commits"][0]["images"]) == 1
    assert "there are alpha" in repo.memreport("history", "--board", "x", status=2).stderr


def test_a_record_of_totals_leaves_a_part_unknown(repo, three, links):
    repo.commit()
    repo.record(links.large, items=())
    assert used_in(repo.history("--symbol", "taps")["commits"][-1]["images"][0])["FLASH"] is None
    assert repo.history()["commits"][-1]["images"][0]["changes"] == []


def test_a_subject_stays_text(repo, links):
    repo.commit("=1+1 <b>|@you\x1b[2J")
    repo.record(links.small)

    def output(format):
        return repo.memreport("history", "--format", format).stdout

    assert next(csv.DictReader(io.StringIO(output("csv"))))["subject"].startswith("'=1+1")
    assert r"&lt;b&gt;\|@&ZeroWidthSpace;you" in output("markdown")
    assert not any("\x1b" in output(format) for format in ("text", "csv", "html", "json"))
    assert "<b>|" not in output("html")


def test_each_missing_thing_gets_its_advice(tmp_path, repo, links):
    assert "run `git init`" in command(tmp_path, "history", status=2).stderr
    assert "has no commits yet" in repo.memreport("history", status=2).stderr
    repo.commit()
    assert "memreport history record" in repo.memreport("history", status=2).stderr
    repo.record(links.small)
    assert "has no commit 'v9'" in repo.memreport("history", "--since", "v9", status=2).stderr
    assert "no commit '--all'" in repo.memreport("history", "--since=--all", status=2).stderr
    assert "did you mean 'record'" in repo.memreport("history", "recrod", status=2).stderr
    assert "does not take --force" in repo.memreport("history", "--force", status=2).stderr


def test_rewritten_commits_get_the_command_that_records_them(repo, three):
    repo.git("commit", "--amend", "--allow-empty", "-m", "Reworded")
    head = repo.git("rev-parse", "HEAD")[:10]
    assert f"`memreport history build {head}~..{head}`" in repo.memreport("history").stderr


def test_a_shallow_clone_says_how_to_get_the_rest(tmp_path, repo, three):
    clone = Repo(tmp_path / "clone", clone=repo, options=["--depth=1"])
    clone.git("fetch", "origin", "+refs/memreport/*:refs/memreport-remotes/origin/*")

    assert "git fetch --unshallow" in clone.memreport("history").stderr
    assert "git fetch --unshallow" in clone.memreport("report", "git:HEAD~", status=2).stderr


def test_the_images_of_one_build_have_a_table_each(repo, links):
    boot = replace(links.small.report.images[0], name="boot", role="bootloader")
    for link in (links.medium, links.large):
        repo.commit()
        both = replace(link.report, images=(*link.report.images, boot))
        repo.record(type(link)(report=both))
    images = repo.history()["commits"][-1]["images"]

    assert [(i["label"], bool(i["changes"])) for i in images] == [
        ("alpha app", True),
        ("alpha boot", False),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_passing_over_equal_blocks_misses_no_line(seed):
    chance = random.Random(seed)
    old = [
        b"%d" % chance.randrange(300) * chance.randint(1, 40) for _ in range(chance.randrange(900))
    ]
    new = list(old)
    for _ in range(chance.randrange(8)):
        at, size = chance.randint(0, len(new)), chance.choice((0, 1, 1, 400))
        new[at : at + size] = chance.choices([*old, b"added"], k=chance.choice((0, 1, 30)))
    expected = Counter(new)
    expected.subtract(old)

    texts = (b"".join(line + b"\n" for line in lines) for lines in (old, new))
    assert line_changes(*texts) == {line: count for line, count in expected.items() if count}


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_unverified_records_are_named_once_and_starred_among_others(repo, links, format):
    commits = []
    for _ in range(3):
        commits.append(repo.commit())
        repo.record(links.small)

    def shown():
        text = repo.memreport("history", "--format", format).stdout
        stars = [c for c in commits if re.search(rf"{c[:10]}(</a>|\\)?\*", text)]
        return re.findall(r"unverified: (.*?) was made", text), stars

    assert shown() == (["each record"], [])
    with (repository := Repository(repo.path)).blobs() as blobs:
        report = read_report(repo.path.with_suffix(".json"))
        (step,) = repository.line("--max-count=1", "HEAD")
        HistoryStore(repository, blobs).add(step, [(builds_in(report)[0].series, report, ())])
    repo.record(links.small)
    assert shown()[1] == commits[:2] and len(shown()[0]) == 1
