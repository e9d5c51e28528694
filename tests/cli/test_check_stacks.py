"""The budget on a stack's margin, from `check` and in a build."""

import json
import sys

import pytest

from tests.support.firmware import Project
from tests.support.needs import memreport
from tests.support.rare_path import STACK_SIZE, as_build, console_of, rare_path_program

FACT = "stacks:\n  - {recursion: main, depth: 1}\n"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return rare_path_program(tmp_path_factory.mktemp("firmware"))


@pytest.fixture
def check(program, tmp_path):
    def run_check(rule, *facts, subject=program.elf):
        path = tmp_path / "b.yaml"
        path.write_text(f"{program.state(*facts).read_text()}budgets: [{rule}]\n")
        done = memreport("check", subject, "--budget", path, "--format", "json", check=False)
        done.results = json.loads(done.stdout)["budgets"] if done.stdout else []
        done.outcomes = [result["outcome"] for result in done.results]
        return done

    return run_check


def test_the_margin_holds_to_the_byte(program, check):
    free = STACK_SIZE - program.stacks()["blink"].bound
    assert 0 <= STACK_SIZE - program.marks()["blink"] - free < 16
    kept, broken = (check(f"{{stack: blink, min_margin: {n}}}") for n in (free, free + 1))
    assert (kept.returncode, kept.outcomes, kept.results[0]["actual"]) == (0, ["passed"], free)
    assert (broken.returncode, broken.outcomes) == (1, ["failed"])
    assert broken.results[0]["message"].endswith(f"of {STACK_SIZE:,} B, 1 B short of the margin")


def test_a_pattern_gives_a_result_for_each_stack(check):
    done = check('{stack: "*_stack", min_margin: 10%}')
    outcomes = {result["message"]: result["outcome"] for result in done.results}
    expected = {"sensor": "failed", "blink": "passed", "parser": "passed", "codec": "not_checked"}
    for name, outcome in expected.items():
        assert [o for text, o in outcomes.items() if f"{name}_stack" in text] == [outcome]


def test_an_unknown_bound_never_passes_until_a_fact_settles_it(check):
    done = check("{stack: codec, min_margin: 0}")
    assert (done.returncode, done.outcomes) == (2, ["not_checked"])
    assert "variable-length array" in done.stderr
    assert check("{stack: codec, min_margin: 100%}").outcomes == ["failed"]
    done = check("{stack: codec, min_margin: 128}", "{dynamic: codec, size: 64}")
    assert done.outcomes == ["passed"] and "relies on b.yaml:" in done.results[0]["message"]


def test_a_pass_names_its_assumptions(check):
    (result,) = check("{stack: parser, min_margin: 128}").results
    assert result["outcome"] == "passed"
    assert "on these assumptions: walk is recursive" in result["message"]


def test_a_pattern_that_matches_nothing_is_an_error(check):
    done = check("{stack: blnk_stack, min_margin: 0}")
    assert done.returncode == 2 and "did you mean 'blink_stack'" in done.stderr


def test_a_saved_report_needs_its_stacks(program, check, tmp_path):
    build = as_build(program, tmp_path)
    for options, outcome, status in (((), "not_checked", 2), (("--stacks",), "passed", 0)):
        saved = tmp_path / "saved.json"
        saved.write_text(memreport("report", build, "--format", "json", *options).stdout)
        done = check("{stack: blink, min_margin: 128}", subject=saved)
        assert (done.outcomes, done.returncode) == ([outcome], status)


def test_a_bound_that_a_run_disproved_no_longer_passes(program, check, tmp_path):
    build = as_build(program, tmp_path)
    assert check("{stack: blink, min_margin: 128}", subject=build).outcomes == ["passed"]
    log = console_of(program, {"blink": 1500}, tmp_path / "log")
    memreport("profile", "--log", log, "-d", build)
    assert check("{stack: blink, min_margin: 128}", subject=build).outcomes == ["not_checked"]
    assert check("{stack: blink, min_margin: 600}", subject=build).outcomes == ["failed"]


def test_a_build_applies_the_rule_without_being_asked_for_stacks(tmp_path):
    project = Project(tmp_path)
    budget = project.source / "memreport.yaml"
    budget.write_text('budgets: [{stack: "*", min_margin: 128}]')
    project.configure(f"-DPython3_EXECUTABLE={sys.executable}")
    assert "Budgets: 1 passed" in project.build().output
    (stack,) = project.report["images"][0]["stacks"]
    assert stack["size"] == 1024

    project.edit("src/startup.c", "\tmain();", "\tvolatile char pad[900];\n\tpad[0] = main();")
    done = project.build(check=False)
    assert done.returncode != 0 and "B short" in done.output


DEEP = "stacks: [{recursion: walk, depth: 500}]"
PARSER = "{stack: parser, min_margin: 0}"


def test_facts_count_from_every_file_and_the_deepest_wins(program, tmp_path):
    build = as_build(program, tmp_path)
    (tmp_path / "rules.yaml").write_text(
        f"budgets: [{PARSER}]\nstacks: [{{recursion: walk, depth: 2}}]"
    )
    (tmp_path / "facts.yaml").write_text(DEEP)
    named = ("--budget", "rules.yaml", "--budget", "facts.yaml")

    for options, status in ((named[:2], 0), (named, 1)):
        assert memreport("check", build, *options, cwd=tmp_path, check=False).returncode == status


@pytest.mark.parametrize(("image", "status"), [("logger", 1), ("'log*'", 1), ("other", 0)])
def test_a_fact_names_its_image_as_a_rule_does(tmp_path, image, status):
    project = Project(tmp_path)
    walk = "int walk(int n) { volatile char b[20]; b[n] = n; return n ? walk(n - 1) + b[0] : 0; }"
    project.edit("src/main.c", "int main(void)\n{", f"{walk}\nint main(void)\n{{ walk(ADC_DATA);")
    project.build()
    facts = (
        f"stacks: [{{recursion: walk, depth: 2}}, {{image: {image}, recursion: walk, depth: 500}}]"
    )
    (project.source / "memreport.yaml").write_text(
        f"budgets: [{{stack: '*', min_margin: 0}}]\n{facts}"
    )

    assert memreport("check", project.build_dir, check=False).returncode == status


def test_a_saved_report_does_not_pass_without_a_fact_that_it_was_not_made_with(program, tmp_path):
    build = as_build(program, tmp_path)
    own = tmp_path / "app" / "memreport.yaml"
    own.write_text(program.state("{recursion: walk, depth: 2}").read_text())
    (tmp_path / "saved.json").write_text(
        memreport("report", build, "--stacks", "--format", "json").stdout
    )

    for facts, status in ((own.read_text(), 0), (DEEP, 2)):
        (tmp_path / "b.yaml").write_text(f"budgets: [{PARSER}]\n{facts}")
        done = memreport("check", "saved.json", "--budget", "b.yaml", cwd=tmp_path, check=False)
        assert done.returncode == status, done.stderr
    assert "worked out without b.yaml:2" in done.stderr


def test_a_file_of_facts_alone_is_no_budget(tmp_path):
    project = Project(tmp_path)
    (project.source / "memreport.yaml").write_text(FACT)
    assert "budget" not in project.build().output.lower().replace("memory budget", "")
    assert project.report["budgets"] == []
    for options in ((), ("--budget", project.source / "memreport.yaml")):
        done = memreport("check", project.build_dir, *options, check=False, cwd=tmp_path)
        assert done.returncode == 2 and "only `stacks:` facts" in done.stderr
        assert "passed" not in done.stdout
