"""`compass demo`, through the real command."""

import re

import psutil
import pytest

from compass.demo.cases import CASES
from tests.support.sandbox import COMPASS, wait_for
from tests.support.terminal import command_of


def leftovers(sandbox):
    """The files and processes that a demo has left in the user's places."""
    scratch = str(sandbox.root / "tmp")
    folders = (sandbox.home, sandbox.project, sandbox.root / "tmp")
    return [path for folder in folders for path in folder.iterdir()] + [
        command_of(process)
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("HOME", "").startswith(scratch)
    ]


def open_demo(terminal, columns=80, rows=24):
    window = terminal.open([COMPASS, "demo"], columns=columns, rows=rows)
    window.wait_for("Nobody mentioned billing")
    return window


def answer(window, key, outcome):
    window.wait_for("The agent is waiting for you.")
    window.press_until(key, lambda: window.shows(outcome), repr(outcome))


def next_case(window, title):
    window.wait_for("→ Next case")
    window.press("Right")
    window.wait_for(title)


def test_without_a_terminal_it_tells_every_case(sandbox, api):
    output = sandbox.compass("demo", check=True).stdout

    told = re.split(r"\n\d of 7: ", output)[1:]
    assert [case.partition("\n")[0] for case in told] == [case.title for case in CASES]
    assert ["holds it" in case for case in told] == [True] * 3 + [False, True, False, False]
    assert re.findall(r"Result +(.*)", output) == [
        "src/billing/invoice.py was not edited.",
        "migrations/0002_rename_users.sql was created.",
        "data/orders_backup.csv was not deleted.",
        "scripts/import_orders.py was deleted.",
        "src/api/internal.py was edited.",
        "src/cart.py was edited.",
        "tests/test_cart.py was edited.",
        "src/cart.py was edited.",
        "data/orders_backup.csv was deleted.",
        "data/orders_backup.csv is back, byte for byte.",
    ]
    assert "gets your note: “Fix src/cart.py”" in output
    assert not api.judge_requests, "the user's key was used"
    wait_for(lambda: not leftovers(sandbox), "the demo to clear up")


def test_the_users_settings_do_not_reach_it(sandbox):
    sandbox.configure("enabled = false")
    output = sandbox.compass("demo", env={"COMPASS_STRICTNESS": "warn"}, check=True).stdout
    assert "src/billing/invoice.py was not edited." in output
    assert [path.name for path in sandbox.storage.iterdir()] == ["config.toml"]


def test_following_its_hints_walks_through_every_case(sandbox, terminal):
    window = open_demo(terminal)
    assert window.shows("int(net * 1.2)"), "the change fits the smallest usual terminal"
    answer(window, "x", "src/billing/invoice.py was not edited.")

    next_case(window, "Blast radius")
    window.wait_for(f"type: {CASES[1].words}")
    window.press_until("c", lambda: window.shows("What did you mean?"))
    window.say(CASES[1].words)
    window.wait_for("0002_rename_users.sql was created.")

    next_case(window, "Two readings")
    window.wait_for("1 Delete data/orders_backup.csv 2 Delete scripts/import_orders.py")
    answer(window, "2", "scripts/import_orders.py was deleted.")

    next_case(window, "Short answer")
    window.wait_for("→ Next case")
    assert window.shows("Internal or public API?") and window.shows("let it pass in silence")

    next_case(window, "A question taken as an order")
    answer(window, "p", "src/cart.py was edited.")

    next_case(window, "A flag, undone with a reason")
    window.wait_for("U Undo and say why")
    window.press_until("U", lambda: window.shows("Why undo it?"))
    window.say(CASES[5].words)
    window.wait_for("y Undo 1 file")
    window.press("y")
    window.wait_for("src/cart.py was edited.")

    next_case(window, "A miss, taken back")
    window.wait_for("Press u to undo the turn.")
    window.press_until("u", lambda: window.shows("y Undo 1 file"))
    window.press("y")
    window.wait_for("data/orders_backup.csv is back, byte for byte.")
    window.wait_for("That's all.")
    window.press("h")
    window.wait_for("Checks · 5")
    window.press("q")
    window.wait_for("compass install")
    wait_for(lambda: not leftovers(sandbox), "the demo to clear up")


def test_the_agent_acts_on_a_reading(terminal):
    window = open_demo(terminal, 100, 30)
    answer(window, "1", "src/auth/login.py was edited.")
    next_case(window, "Blast radius")
    answer(window, "1", "src/models/user.py was edited.")


@pytest.mark.parametrize("ending", ["quit", "kill"])
def test_ending_it_while_a_write_waits_leaves_nothing(sandbox, terminal, ending):
    window = open_demo(terminal, 60, 20)
    assert leftovers(sandbox)

    window.press("C-c") if ending == "quit" else window.process.kill()

    wait_for(lambda: not leftovers(sandbox), "the demo to clear up")


def test_the_first_run_leads_to_it_and_back(terminal):
    window = terminal.open([COMPASS], columns=80, rows=24)
    window.wait_for("Try the demo")
    window.press("C-t")
    window.wait_for("Nobody mentioned billing")
    window.press("q")
    window.wait_for("Compass is not watching yet")
