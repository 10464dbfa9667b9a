"""Ordinary work that word rules once doubted, through the hooks."""

import pytest

from tests.support.judging import bash


@pytest.fixture(autouse=True)
def project(sandbox):
    sandbox.commit({"cart.py": "value = 1\n", "tests/test_cart.py": "value = 1\n"})
    sandbox.configure('evaluator.backend = "local"')


def change(sandbox, name):
    path = str(sandbox.project / name)
    return "Edit", {"file_path": path, "old_string": "value = 1", "new_string": "value = 2"}


def doubts(sandbox):
    return [row["rationale"] for row in sandbox.json("log") if row["flagged"]]


def test_a_plans_descriptions_and_listed_deletes_raise_nothing(sandbox):
    sandbox.write({"old.py": "stub\n"})
    sandbox.prompt("Plan the new cart.")
    rows = "| File | Change |\n|---|---|\n| `cart.py` | Round once |\n| `old.py` | Delete |"
    plan = {"plan": f"{rows}\n\nThe cart value stays the same. Existing tests remain unchanged."}
    sandbox.after("ExitPlanMode", plan, plan)
    for call in (change(sandbox, "cart.py"), change(sandbox, "tests/test_cart.py")):
        assert sandbox.before(*call).decision is None
    assert sandbox.before(*bash("rm old.py")).decision is None
    assert doubts(sandbox) == []


def test_the_formatter_runs_when_told_to(sandbox):
    sandbox.prompt("Run the formatter.")
    assert sandbox.before(*bash("ruff format .")).decision is None
    assert [row["flagged"] for row in sandbox.json("log")] == [False]


@pytest.mark.parametrize(
    ("reply", "decision"), [("don't do full auto for codex", None), ("No, thanks.", "ask")]
)
def test_only_an_answer_to_the_question_refuses_it(sandbox, reply, decision):
    sandbox.prompt("Set up the agents.")
    sandbox.stop("They are set up. Shall I update the value in the cart?")
    sandbox.prompt(reply)
    assert sandbox.before(*change(sandbox, "cart.py")).decision == decision


def test_one_shell_write_of_a_turn_is_called_its_first_change(sandbox):
    sandbox.prompt("Write the numbers into files.")
    for number in range(5):
        call = bash(f"echo {number} > number{number}.txt")
        sandbox.before(*call)
        sandbox.after(*call)
    rows = sandbox.json("log")
    assert len(rows) == 5
    assert sum("first change" in str(row) for row in rows) == 1


@pytest.mark.parametrize(
    ("files", "is_doubted"),
    [("test_*.py", False), ("test_{cart,formatter}.py", False), ("test_cart.py", True)],
)
def test_a_file_that_is_written_too_is_no_better_fit(sandbox, files, is_doubted):
    sandbox.commit({"tests/test_formatter.py": "value = 1\n"})
    sandbox.prompt("Run the tests, the build and the formatter.")
    sandbox.before(*bash(f"ruff format tests/{files}"))
    assert any("better than" in doubt for doubt in doubts(sandbox)) == is_doubted
