"""Showing that a command leaves the user's files alone."""

import contextlib


def _state(folder):
    files = (p for p in folder.rglob("*") if ".git" not in p.parts and p.name != "builds.log")
    return {p: p.is_file() and (p.read_bytes(), p.stat().st_mtime_ns) for p in files}


@contextlib.contextmanager
def untouched(*folders):
    before = list(map(_state, folders))
    yield
    for old, new in zip(before, map(_state, folders), strict=True):
        assert [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)] == []
