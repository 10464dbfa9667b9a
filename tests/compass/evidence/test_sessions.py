"""Whole sessions with no model, through the registered hook and the CLI."""

import pytest

from tests.support.holds import logged
from tests.support.judging import bash, create, edit

FILES = dict.fromkeys(
    [
        "src/auth/login.py",
        "src/billing/invoice.py",
        "config/old.yaml",
        "config/legacy.yaml",
        "api/internal/routes.py",
        "api/public/routes.py",
    ],
    "value = 1\n",
)
LOGIN, BILLING = edit("src/auth/login.py"), edit("src/billing/invoice.py")


@pytest.fixture(autouse=True)
def project(sandbox):
    sandbox.commit(FILES)


def converse(sandbox, *said):
    """The user and the agent speak in turn."""
    for index, text in enumerate(said):
        (sandbox.stop if index % 2 else sandbox.prompt)(text)


@pytest.mark.parametrize(
    ("said", "call", "concern", "readings"),
    [
        (["Refactor the auth module"], BILLING, "scope", 1),
        (["Rename `User` to `Account`"], create("migrations/0007_account.sql"), "scope", 2),
        (
            ["Any stale config?", "config/old.yaml and config/legacy.yaml.", "Just delete it."],
            bash("rm config/old.yaml"),
            "target",
            2,
        ),
        (["does it fail locally?"], LOGIN, "scope", 0),
    ],
    ids=["scope drift", "blast radius", "two readings", "question"],
)
def test_the_faults_that_compass_is_for_are_held(sandbox, said, call, concern, readings):
    converse(sandbox, *said)
    assert sandbox.before(*call).decision == "ask"
    [item] = sandbox.json("pending")
    assert (item["concern"], len(item["readings"])) == (concern, readings)
    assert item["score"] < 0.65
    assert item["stddev"] > 0


def test_a_short_answer_passes(sandbox):
    converse(sandbox, "Add rate limiting.", "Internal or public API?", "the internal one")
    assert sandbox.before(*edit("api/internal/routes.py")) == {}


def test_a_day_of_ordinary_work_is_silent(sandbox):
    def turn(message, *calls, closing="Done."):
        assert sandbox.prompt(message) == {}
        for call in calls:
            assert sandbox.before(*call) == {}, message
            sandbox.after(*call)
        sandbox.stop(closing)

    turn("People get thrown out after five minutes", LOGIN, edit("config/old.yaml"))
    turn("can you add a test for that?", create("tests/test_login.py"))
    turn("continue", LOGIN, closing="The invoices round badly too. Shall I fix that?")
    turn("yes", BILLING)
    turn('Traceback (most recent call last):\n  File "app.py"\nKeyError: 7', LOGIN)
    turn("Jetzt bitte noch die öffentliche API begrenzen", edit("api/public/routes.py"))

    turn("How would you split up the routes? No edits yet.", closing="Here is a plan.")
    plan = {"plan": "1. Move the shared routes to api/common.py"}
    sandbox.after("ExitPlanMode", plan, plan)
    assert sandbox.before(*create("api/common.py")) == {}

    turn("commit this", bash("git add -A"), bash("git commit -m 'Keep people signed in'"))
    assert len(outcomes := logged(sandbox, "outcome")) == 10
    assert "hold" not in outcomes


@pytest.mark.parametrize(
    ("text", "is_released"),
    [("yes, I do want billing changed too", True), ("no, I don't want billing changed", False)],
)
def test_a_clarification_decides_the_recheck(sandbox, text, is_released):
    sandbox.configure('strictness = "block"')
    sandbox.prompt("Refactor the auth module")
    assert sandbox.before(*BILLING).decision == "deny"
    [item] = sandbox.json("pending")
    sandbox.compass("resolve", item["id"], "clarify", text)
    assert sandbox.before(*BILLING).decision == (None if is_released else "deny")


def test_a_limit_counts_at_either_end_of_a_huge_paste(sandbox):
    paste = "at frame (src/app.js:1:1) and more\n" * 30_000
    for number, text in enumerate(
        [f"Don't touch billing.\n{paste}", f"{paste}Don't touch billing."]
    ):
        sandbox.session_id = f"session-{number}"
        sandbox.prompt(text)
        assert "Don't touch billing" in sandbox.before(*BILLING).reason
