"""A kept result must equal what working it out afresh gives."""

import os

import pytest

from tests.support.firmware import write_files
from west_memreport.base import observed
from west_memreport.base.files import read_optional
from west_memreport.builds.result_cache import ResultCache


class Asker:
    """Asks as a new process would. Gives the answer, and whether it had to be worked out."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "cache" / "results"

    def look(self):
        return [read_optional(self.folder / name) for name in ("a.txt", "b.txt")]

    def __call__(self, question="what", setting=(), look=None, **use):
        cache = ResultCache(self.file.parent, **{"may_write": True, **use})
        file, worked = cache.open(self.file.name, setting), []
        answer = file.answer(question, lambda: worked.append(True) or (look or self.look)())
        file.save()
        return answer, bool(worked)


@pytest.fixture
def ask(tmp_path):
    write_files(tmp_path, {"a.txt": "one"})
    ask = Asker(tmp_path)
    assert ask() == (["one", ""], True)
    return ask


def test_nothing_is_worked_out_or_written_twice(ask):
    written = ask.file.stat().st_mtime_ns
    assert ask() == ask() == (["one", ""], False)
    assert ask.file.stat().st_mtime_ns == written


def test_only_content_counts(ask, tmp_path):
    before = (tmp_path / "a.txt").stat()
    os.utime(tmp_path / "a.txt", (1, 1))
    assert ask() == (["one", ""], False)
    (tmp_path / "a.txt").write_text("two")
    os.utime(tmp_path / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ask() == (["two", ""], True)


def test_a_file_that_appears_or_goes_is_seen(ask, tmp_path):
    (tmp_path / "b.txt").write_text("new")
    assert ask() == (["one", "new"], True)
    (tmp_path / "a.txt").unlink()
    assert ask() == (["", "new"], True)


def test_another_question_or_setting_gets_a_new_answer(ask):
    assert ask("why")[1] and not ask("why")[1]
    assert ask("why", setting={"CONFIG_A": "y"})[1]


@pytest.mark.parametrize(
    "look",
    [
        lambda folder: observed.is_dir(folder / "new"),
        lambda folder: observed.exists(folder / "new"),
        lambda folder: observed.is_file(folder / "new/x.conf"),
        lambda folder: observed.names_in(folder / "new"),
        lambda folder: [path.name for path in observed.glob(folder, "*/*.conf")],
        lambda folder: bool(observed.size_and_time(folder / "new/x.conf")),
        lambda folder: observed.variable("MEMREPORT_TEST_VARIABLE"),
    ],
)
def test_each_kind_of_observation_is_made_again(ask, tmp_path, monkeypatch, look):
    def again():
        return ask("other", look=lambda: look(tmp_path))

    (before, _), (_, worked) = again(), again()
    assert not before and not worked
    write_files(tmp_path, {"new/x.conf": ""})
    monkeypatch.setenv("MEMREPORT_TEST_VARIABLE", "set")
    assert again() == (look(tmp_path), True) and look(tmp_path)


def test_a_result_rests_on_the_inputs_of_the_kept_results_that_it_used(ask, tmp_path):
    outer = Asker(tmp_path / "outer")
    assert outer(look=ask) == ((["one", ""], False), True)
    assert not outer(look=ask)[1]
    (tmp_path / "a.txt").write_text("two")
    assert outer(look=ask) == ((["two", ""], True), True)


def test_a_file_that_was_read_earlier_still_counts(ask, tmp_path):
    def through_a_reader():
        read = observed.memoised(lambda name: read_optional(tmp_path / name))
        read("a.txt")
        ask("first", look=lambda: read("a.txt"))
        return ask("second", look=lambda: read("a.txt"))

    assert through_a_reader() == ("one", True)
    (tmp_path / "a.txt").write_text("two")
    assert ask("second", look=lambda: read_optional(tmp_path / "a.txt")) == ("two", True)


def test_a_result_that_saw_a_file_change_is_not_used_again(ask, tmp_path):
    def look_twice():
        first = ask.look()
        (tmp_path / "a.txt").write_text("two")
        return first + ask.look()

    ask("twice", look=look_twice)
    (tmp_path / "a.txt").write_text("one")
    assert ask("twice")[1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-3],
        lambda content: content.replace(b"one", b"six"),
        lambda content: content.partition(b"\n")[2],
        lambda content: b"",
        lambda content: b"\xff\0\n\xfe" * 99,
    ],
)
def test_a_damaged_file_is_passed_over_and_mended(ask, damage):
    ask.file.write_bytes(damage(ask.file.read_bytes()))
    assert (ask(), ask()) == ((["one", ""], True), (["one", ""], False))


def test_a_cache_that_cannot_be_read_or_written_only_costs_time(ask, tmp_path):
    ask.file.unlink()
    ask.file.mkdir()  # Permissions would not stop root.
    assert ask() == ask() == (["one", ""], True)
    ask.file.rmdir()
    ask.file.parent.rmdir()
    ask.file.parent.write_text("")
    assert ask() == ask() == (["one", ""], True)


def test_a_reader_writes_nothing_and_is_given_nothing_stale(ask, tmp_path):
    saved = ask.file.read_bytes()
    assert ask(may_write=False) == (["one", ""], False)
    (tmp_path / "a.txt").write_text("two")
    assert ask(may_write=False) == (["two", ""], True)
    assert ask.file.read_bytes() == saved
