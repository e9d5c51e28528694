"""Board data of our own, in the format of Zephyr's `board.yml` and `soc.yml`."""

import pytest

from tests.support.firmware import write_files
from west_memreport.base.errors import MemreportError
from west_memreport.running.boards import BoardRoots, complete_board
from west_memreport.running.workspace import BuildRequest

FILES = {
    "base/soc/acme/soc.yml": """
family:
- name: acme
  series:
  - name: a
    socs:
    - {name: a53, cpuclusters: [{name: cpunet}, {name: cpuapp}]}
    - {name: a52}
    - {name: a521}
    - {name: dual, cpuclusters: [{name: big}, {name: little}]}
""",
    "base/boards/acme/all/board.yml": """
boards:
- {name: a53dk, socs: [{name: a53, variants: [{name: ns, cpucluster: cpuapp}]}]}
- {name: a521dk, socs: [{name: a52}, {name: a521}]}
- {name: simple, socs: [{name: a52}]}
- {name: twin, socs: [{name: dual}]}
- {name: combo, socs: [{name: a52}, {name: a53}]}
- {name: old, socs: [{name: a53}]}
""",
    "base/boards/acme/broken/board.yml": "a53dk: [",
    "module/zephyr/module.yml": "build: {settings: {board_root: hw}}",
    "module/hw/boards/v/kit/board.yml": "board: {name: kit, socs: [{name: a53}]}",
    "app/boards/v/mine/board.yml": "board: {name: mine, socs: [{name: a53}]}",
}


@pytest.fixture
def roots(tmp_path):
    write_files(tmp_path, FILES)
    return BoardRoots.of(tmp_path / "base", [tmp_path / "module"], [tmp_path / "app"])


@pytest.mark.parametrize(
    ("given", "full"),
    [
        ("a53dk", "a53dk/a53/cpuapp"),
        ("a53dk@1.2.0", "a53dk@1.2.0/a53/cpuapp"),
        ("a521dk", "a521dk/a521"),
        ("combo/a53", "combo/a53/cpuapp"),
        ("kit", "kit/a53/cpuapp"),
        ("mine", "mine/a53/cpuapp"),
    ],
)
def test_a_rejected_name_is_completed(roots, given, full):
    assert complete_board(given, roots) == full


@pytest.mark.parametrize(
    "name", ["simple", "simple@2", "a521dk/a52", "a53dk//cpuapp", "a53dk/typo", "unknown", "old"]
)
def test_any_other_name_is_left_to_zephyr(roots, name):
    assert complete_board(name, roots, "set(old_DEPRECATED a53dk/a53/cpunet)") == name


@pytest.mark.parametrize(
    ("name", "choices"),
    [("twin", "twin/dual/big, twin/dual/little"), ("combo", "combo/a52, combo/a53/cpunet")],
)
def test_no_obvious_choice_lists_them(roots, name, choices):
    with pytest.raises(MemreportError, match=choices):
        complete_board(name, roots)


def test_a_flags_value_is_not_taken_for_the_application():
    request = BuildRequest.parse(
        [
            "-S",
            "rtt",
            "--shield",
            "x",
            "-bkit",
            "--sysbuild",
            "src",
            "-p",
            "--",
            "-DBOARD_ROOT:PATH=hw",
        ]
    )
    assert (request.board, request.source_dir.name, request.pristine) == ("kit", "src", "always")
    assert request.define("BOARD_ROOT") == "hw"
