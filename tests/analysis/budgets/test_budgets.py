from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.budget_results import check_budgets
from west_memreport.analysis.budgets.rules import path_pattern
from west_memreport.base.errors import InputError
from west_memreport.readers.budget_file import read_budget_file
from west_memreport.records.notice import Notice
from west_memreport.records.report import Image, Item, Region, Report


def report(bluetooth=600):
    sizes = {"zephyr/subsys/bluetooth/host/gatt.c": bluetooth, "app/main.c": 300}
    items = tuple(
        Item("FLASH", 0, n, "f", "f", "text", None, False, s, "code") for s, n in sizes.items()
    )
    region = Region.of("FLASH", 0, 1000, sum(sizes.values()))
    return Report(
        images=(
            Image(
                "blinky", "app", "dk@1.0/soc/cpuapp", None, "ok", (region,), items=items, aliases=()
            ),
        )
    )


def check(tmp_path, rule, subject=None, **options):
    (tmp_path / "b.yaml").write_text(f"budgets:\n- {{{rule}}}\n")
    (result,) = check_budgets(subject or report(), read_budget_file(tmp_path / "b.yaml"), **options)
    return result.outcome


@pytest.mark.parametrize(
    ("rule", "last_good", "first_bad"),
    [
        ("max: {}", "900", "899"),
        ("max: {}", "90%", "89.99%"),
        ("min_free: {}", "100", "101"),
        ("min_free: {}", "10%", "10.01%"),
        ("path: 'zephyr/subsys/bluetooth/**', max: {}", "600", "599"),
        ("max_growth: {}", "100", "99"),
        ("max_growth: {}", "12.5%", "12.4%"),
        ("path: zephyr, max_growth: {}", "100", "99"),
        ("image: app, board: dk, max: {}", "900", "899"),
        ("image: blinky, board: dk/soc/cpuapp, max: {}", "900", "899"),
    ],
)
def test_each_limit_holds_to_the_byte(tmp_path, rule, last_good, first_bad):
    outcomes = [
        check(tmp_path, "region: FLASH, " + rule.format(n), baseline=report(500))
        for n in (last_good, first_bad)
    ]
    assert outcomes == ["passed", "failed"]


def test_a_rule_or_the_whole_file_can_only_warn(tmp_path):
    assert check(tmp_path, "region: FLASH, max: 1, warn: true") == "warned"
    assert check(tmp_path, "region: FLASH, max: 1", warn_only=True) == "warned"


@pytest.mark.parametrize(("key", "figure"), [("max_flash", 2000), ("max_arena", 4096)])
def test_a_models_flash_and_arena_have_budgets(tmp_path, key, figure):
    arena = SimpleNamespace(reserved=4096, whole_reserved=4096)
    model = SimpleNamespace(name="kws", file_bytes=2000, whole_bytes=2000, arena=arena)
    subject = Report(images=(replace(report().images[0], models=(model,)),))
    outcomes = [check(tmp_path, f"model: 'k*', {key}: {n}", subject) for n in (figure, figure - 1)]
    assert outcomes == ["passed", "failed"]

    model.whole_bytes = arena.whole_reserved = None
    outcomes = [check(tmp_path, f"model: 'k*', {key}: {n}", subject) for n in (figure, figure - 1)]
    assert outcomes == ["not_checked", "failed"]


def test_room_in_a_partition_that_may_be_in_use_does_not_keep_a_rule(tmp_path):
    (image,) = report().images
    subject = Report(images=(replace(image, regions=(replace(image.regions[0], sure_limit=950),)),))
    outcomes = [check(tmp_path, f"region: FLASH, min_free: {n}", subject) for n in (50, 51, 101)]
    assert outcomes == ["passed", "not_checked", "failed"]


def test_growth_without_a_baseline_is_not_checked(tmp_path):
    assert check(tmp_path, "region: FLASH, max_growth: 0") == "not_checked"


@pytest.mark.parametrize(
    ("rule", "words", "for_another_build"),
    [
        ("region: FLSH, max: 1", "did you mean 'FLASH'", False),
        ("region: flash, max: 1", "did you mean 'FLASH'", False),
        (
            "region: FLASH, path: 'zephyr/subsys/blutooth/**', max: 1",
            r"did you mean 'zephyr/subsys/bluetooth/\*\*'",
            False,
        ),
        ("model: kws, max_flash: 1", "no model matches", False),
        ("region: FLASH, image: blinki, max: 1", "did you mean 'blinky'", False),
        ("region: FLASH, image: '[b]linki', max: 1", "no image matches", True),
        ("region: FLASH, image: mcuboot, max: 1", "no image matches", True),
        ("region: FLASH, board: d, max: 1", "no board matches", True),
    ],
)
def test_a_rule_that_matches_nothing_never_passes(tmp_path, rule, words, for_another_build):
    with pytest.raises(InputError, match=rf"b\.yaml:2: .*{words}"):
        check(tmp_path, rule)
    if for_another_build:
        assert check(tmp_path, rule, in_build=True) == "not_applicable"
    else:
        with pytest.raises(InputError):
            check(tmp_path, rule, in_build=True)


def test_a_build_without_regions_is_not_applicable_in_the_hook(tmp_path):
    image = replace(report().images[0], regions=(Region.of("RAM", 0, None, 900, inferred=True),))
    assert (
        check(tmp_path, "region: RAM, max: 1", Report(images=(image,)), in_build=True)
        == "not_applicable"
    )


@pytest.mark.parametrize(
    ("glob", "matches"),
    [
        ("a/**", True),
        ("a/b", True),
        ("a\\b\\", True),
        ("**/c.c", True),
        ("a/*/c.?", True),
        ("*.c", False),
        ("a/b/c", False),
        ("b/**", False),
    ],
)
def test_path_patterns(glob, matches):
    assert bool(path_pattern(glob).fullmatch("a/b/c.c")) == matches


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("zephyr/subsys/Bluetooth/**", "capitals"),
        ("subsys/bluetooth/**", r"did you mean '\*\*/subsys/bluetooth/\*\*'"),
        ("*malloc*", r"did you mean '\*\*/\*malloc\*'"),
        ("zepyhr/subsys/net/**", "did you mean 'zephyr'"),
        ("/opt/zephyr/subsys/net/**", "as the report does"),
        ("zephyr/subsys/{net,bluetooth}/**", "no wildcards but"),
        ("zephyr/subsys/net, zephyr/subsys/bluetooth", "write one path"),
        ("zephyr/subsys/blutooth/**", r"did you mean 'zephyr/subsys/bluetooth/\*\*'"),
    ],
)
def test_a_mistyped_ban_does_not_pass_for_a_kept_one(tmp_path, path, advice):
    rule = f"region: FLASH, path: '{path}', max: 0"
    with pytest.raises(InputError, match=advice):
        check(tmp_path, rule)


@pytest.mark.parametrize(
    "path",
    [
        "zephyr/subsys/net",
        "zephyr/subsys/bluetooth/mesh/**",
        "zephyr/subsys/bluetooth/host/att.c",
        "zephyr/subsys/bluetooth2/**",
        "zephyr/subsys/blutooth*/**",
        "modules/lib/**",
    ],
)
def test_a_report_alone_cannot_tell_a_kept_ban_from_a_mistyped_one(tmp_path, path):
    assert check(tmp_path, f"region: FLASH, path: '{path}', max: 0") == "not_checked"
    assert check(tmp_path, f"region: FLASH, path: '[{path[0]}]{path[1:]}', max: 0") == "passed"


def test_a_letter_in_brackets_still_matches(tmp_path):
    assert check(tmp_path, "region: FLASH, path: 'zephyr/subsys/[b]luetooth', max: 0") == "failed"


def test_a_ban_on_a_usual_part_of_the_c_library_passes(tmp_path):
    assert check(tmp_path, "region: FLASH, path: '**/*malloc*', max: 0") == "passed"


def test_a_limit_counts_up_to_the_partition_that_ends_the_region(tmp_path):
    (image,) = report().images
    region = replace(image.regions[0], limit=950, limited_by="storage", free=50)
    subject = Report(images=(replace(image, regions=(region,)),))
    rules = ("min_free: 50", "min_free: 51", "max: 95%", "max: 94%")
    outcomes = [check(tmp_path, f"region: FLASH, {rule}", subject) for rule in rules]
    assert outcomes == ["passed", "failed"] * 2


def test_one_of_two_differing_records_can_fail_a_rule_and_not_pass_one(tmp_path):
    baseline = replace(report(500), warnings=(Notice("rival-records", "two differ"),))
    rules = (f"region: FLASH, max_growth: {n}" for n in (99, 100))
    assert [check(tmp_path, r, baseline=baseline) for r in rules] == ["failed", "not_checked"]


@pytest.mark.parametrize(
    ("limit", "outcome"), [(299, "failed"), (899, "not_checked"), (900, "passed")]
)
def test_bytes_without_a_source_file_may_belong_to_a_path(tmp_path, limit, outcome):
    (image,) = report().images
    items = (replace(image.items[0], source=None), image.items[1])
    subject = Report(images=(replace(image, items=items),))
    assert check(tmp_path, f"region: FLASH, path: app, max: {limit}", subject) == outcome


@pytest.mark.parametrize(
    ("board", "outcome"),
    [
        ("dk@2.0/soc/cpuapp", "passed"),
        ("dk//cpuapp", "passed"),
        ("dk_soc_cpuapp", "passed"),
        ("dk/soc/cpunet", "not_checked"),
        ("dk/soc/cpuapp/ns", "not_checked"),
        ("other/soc/cpuapp", "not_checked"),
    ],
)
def test_growth_passes_only_against_the_same_board_target(tmp_path, board, outcome):
    baseline = Report(images=(replace(report().images[0], board=board),))
    assert check(tmp_path, "region: FLASH, max_growth: 0", baseline=baseline) == outcome


def test_a_baseline_that_did_not_link_is_no_measure_of_growth(tmp_path):
    baseline = Report(images=(replace(report(5000).images[0], status="overflow"),))
    assert check(tmp_path, "region: FLASH, max_growth: 0", baseline=baseline) == "not_checked"
