"""A report that cannot be written leaves the earlier one whole."""

import subprocess
import sys

import pytest

from tests.support.needs import PROJECT
from tests.support.repository import command, linked, save

resource = pytest.importorskip("resource")


@pytest.mark.parametrize("too_large", ["memreport.json", "memreport.html"])
def test_both_earlier_files_stay(tmp_path, too_large):
    link, out = linked(tmp_path / "fw", taps=64), tmp_path / "out"
    command(tmp_path, "report", save(link, tmp_path / "old.json"), "--output-dir", out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    limit = len(before[too_large]) // 2
    new = save(link, tmp_path / "new.json", board="beta")

    done = subprocess.run(
        [sys.executable, "-B", "-m", "west_memreport", "report", new, "--output-dir", out],
        cwd=PROJECT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2 and f"{out / too_large}: cannot be written" in done.stderr
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
