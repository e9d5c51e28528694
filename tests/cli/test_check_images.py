"""Budgets of several images, on our own firmware laid out in a sysbuild's folders."""

import json

import pytest

from tests.support.needs import memreport
from tests.support.zephyr_layout import configure, lay_out, lay_out_sysbuild
from west_memreport.pipeline.refresh import refresh


@pytest.fixture
def top(tmp_path):
    """`blinky` has 1,000 B of constants and `radio` 3,000 B. `late` has not been linked."""

    def cache(name, core):
        (tmp_path / name).mkdir()
        return {"APPLICATION_SOURCE_DIR": (tmp_path / name).as_posix(), "CACHED_BOARD": core}

    top = tmp_path / "build"
    lay_out_sysbuild(top, "blinky", "radio", "late")
    lay_out(top / "blinky", 1000, cache=cache("blinky", "dk/soc/cpuapp"))
    lay_out(top / "radio", 3000, cache=cache("radio", "dk/soc/cpunet"))
    configure(top / "late", cache=cache("late", "dk/soc/cpuapp"))
    return top


def budget(top, image, rule):
    (top.parent / image / "memreport.yaml").write_text(f"budgets: [{{region: FLASH, {rule}}}]")


def checked(top):
    done = memreport("check", top, "--format", "json", cwd=top, check=False)
    return done.returncode, {(r["image"], r["outcome"]) for r in json.loads(done.stdout)["budgets"]}


def in_build(top):
    return {(result.image, result.outcome) for result in refresh(top, write=False).budgets}


def test_each_image_is_held_to_its_own_file(top):
    budget(top, "blinky", "max: 2000")
    budget(top, "radio", "max: 2500")

    assert in_build(top) == {("blinky", "passed"), ("radio", "failed"), ("late", "not_checked")}
    assert checked(top) == (1, in_build(top))


def test_the_applications_file_covers_an_image_that_has_none_in_a_build_and_in_a_folder(top):
    budget(top, "blinky", "max: 2000")

    assert ("radio", "failed") in in_build(top) & checked(top)[1]
    assert ("build:radio", "failed") in checked(top.parent)[1]


@pytest.mark.parametrize("selector", ["", "image: radio, "])
def test_one_domain_alone_is_still_held_to_the_applications_file(top, selector):
    budget(top, "blinky", f"{selector}max: 2000")
    assert checked(top / "radio") == (1, {("radio", "failed")})


def test_a_mistake_in_a_rule_for_another_image_is_that_images_and_hides_no_other_rule(top):
    rules = "{image: radio, region: FLSH, max: 1}, {image: blinky, region: FLASH, max: 2000}"
    (top.parent / "blinky" / "memreport.yaml").write_text(f"budgets: [{rules}]")

    assert in_build(top) == {("radio", "failed"), ("blinky", "passed")}


@pytest.mark.parametrize("selector", ["image: radio", "board: dk/soc/cpunet"])
def test_the_applications_file_can_name_another_image(top, selector):
    budget(top, "blinky", f"{selector}, max: 2000")

    assert in_build(top) == {("radio", "failed")}
    assert checked(top) == (1, {("radio", "failed"), ("late", "not_checked")})


def test_a_rule_for_an_image_that_is_not_linked_does_not_pass(top):
    budget(top, "blinky", "image: late, max: 2000")

    assert in_build(top) == {("late", "not_checked")}
    assert checked(top) == (2, {("late", "not_checked")})
