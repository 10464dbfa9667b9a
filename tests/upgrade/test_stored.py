"""What users stored with the first release opens whole."""

import json
from pathlib import Path

import pytest

import compass
from tests.support.holds import FILES, QUESTION, REQUEST, bash, edit, write

MARK_TWO_CHECKS = """
import sys
from pathlib import Path
from compass.store.history import History
from compass.store.storage import storage_at

history = History(storage_at(Path(sys.argv[1])).database)
*_, second, first = history.all()
history.mark(first.id, "right")
history.mark(second.id, "wrong")
"""
GUARDS = """
[guards.runbook]
kind = "require"
level = "block"
when = { command = "./release" }
any = [{ called = "mcp__wiki__read" }]

[guards.welcome]
kind = "match"
on = "prompt"
once = "project"
message = "Mind the zebra."
"""


@pytest.fixture(autouse=True)
def unattended_project(sandbox):
    sandbox.attended = False
    sandbox.commit(FILES)


def hold_an_edit(sandbox, session):
    sandbox.session_id = session
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "deny"


def assert_kept(old_rows, new_rows):
    """Later releases may add fields."""
    assert old_rows and len(new_rows) == len(old_rows)
    for old, new in zip(old_rows, new_rows, strict=True):
        assert {name: new[name] for name in old} == old


def test_released_migrations_are_unedited(released_package):
    def migrations(package):
        return [(path.name, path.read_bytes()) for path in sorted(package.glob("store/*/*.sql"))]

    released = migrations(released_package)
    assert len(released) == 3
    assert migrations(Path(compass.__file__).parent)[:3] == released


def test_history_with_its_answers_marks_and_calibration(sandbox, release):
    release.register_hooks()
    sandbox.prompt(REQUEST)
    assert sandbox.before(*edit()) == {}
    assert sandbox.before(*write("/tmp/naïve notes.txt")) == {}
    for number, answer in enumerate(["proceed", "cancel"] * 5):
        hold_an_edit(sandbox, f"session-{number + 2}")
        sandbox.prompt(f"compass: {answer}")
    release.python("-c", MARK_TWO_CHECKS, sandbox.storage)
    history = release.json("log")
    assert {row["resolution"] for row in history} == {"proceed", "cancel", None}
    assert {row["mark"] for row in history} == {"right", "wrong", None}
    (calibration,) = release.json("calibrate", "--from-history")
    (saved,) = sandbox.storage.glob("*/calibration.json")

    release.upgrade()
    assert_kept(history, sandbox.json("log"))
    assert_kept(history[:10], sandbox.json("log", "--search", "locked"))
    assert_kept(history[-2:-1], sandbox.json("log", "--mark", "wrong"))
    assert_kept(history[:10:2], sandbox.json("log", "--resolution", "cancel"))
    hold_an_edit(sandbox, "after-the-upgrade")
    assert json.loads(saved.read_text()) == calibration
    (again,) = sandbox.json("calibrate", "--from-history")
    assert again["current"]["misses"] == calibration["current"]["misses"]
    assert again["current"]["false_holds"] == calibration["current"]["false_holds"]
    assert_kept(history, sandbox.json("log")[1:])


def test_holds_in_every_state_go_on_from_where_they_were(sandbox, release):
    release.register_hooks()
    for session, answer in [("granted", "proceed"), ("cancelled", "cancel"), ("done", "proceed")]:
        hold_an_edit(sandbox, session)
        sandbox.prompt(f"compass: {answer}")
    assert sandbox.before(*edit()) == {}
    sandbox.after(*edit())
    (finished,) = (sandbox.storage / "spool/done").glob("*.json")
    for session in ("to proceed", "to clarify", "to cancel"):
        hold_an_edit(sandbox, session)
    pending = release.json("pending")

    release.upgrade()
    assert_kept(pending, sandbox.json("pending"))
    late = sandbox.compass("resolve", finished.stem, "cancel")
    assert late.returncode == 1 and "already" in late.stderr
    ids = {hold["session_id"]: hold["id"] for hold in pending}
    assert sandbox.before(*edit(), session_id="to proceed").decision == "deny"
    assert [hold["id"] for hold in sandbox.json("pending")] == list(ids.values())

    sandbox.compass("resolve", ids["to proceed"], "proceed", check=True)
    sandbox.compass("resolve", ids["to clarify"], "clarify", "Yes, fix src/login.py.", check=True)
    sandbox.compass("resolve", ids["to cancel"], "cancel", check=True)
    retries = {
        session: sandbox.before(*edit(), session_id=session).decision
        for session in (*ids, "granted", "cancelled")
    }
    assert retries == {
        "to proceed": None,
        "to clarify": None,
        "to cancel": "deny",
        "granted": None,
        "cancelled": "deny",
    }
    assert sandbox.json("pending") == []
    answers = {row["id"]: row["resolution"] for row in sandbox.json("log", "--outcome", "hold")}
    assert [answers[id] for id in ids.values()] == ["proceed", "clarify", "cancel"]


def test_a_session_keeps_its_words_and_what_it_was_told(sandbox, release):
    sandbox.write({".claude/compass.toml": "enabled = false"})
    release.register_hooks()
    assert "compass trust" in sandbox.prompt(QUESTION).message

    release.upgrade()
    assert not sandbox.transcript.exists(), "so the request can only come from the journal"
    reply = sandbox.before(*edit())
    assert reply.decision == "deny" and "compass trust" not in reply.message
    assert [row["request"] for row in sandbox.json("log")] == [QUESTION]
    sandbox.session_id = "another"
    assert "compass trust" in sandbox.prompt(QUESTION).message


def test_settings_and_trust(sandbox, release):
    sandbox.configure('# Mine\nstrictness = "block"\n\n[evaluator]\nbackend = "local"\nn = 3\n')
    release.compass("config", "set", "history.retention_days", "7")
    project = 'confidence_threshold = 0.5\nskip_globs = ["docs/**"]\n'
    project += 'guards.green = { kind = "check", checks = [{ run = "touch ran" }] }\n'
    sandbox.write({".claude/compass.toml": project})
    release.compass("trust", "--yes")
    sandbox.write({".claude/compass.toml": f"{project}enabled = false\n"})
    chosen = [row for row in release.json("config", "show") if row["source"] != "default"]
    assert {"strictness", "confidence_threshold"} <= {row["key"] for row in chosen}
    text = (sandbox.storage / "config.toml").read_text()

    shown = {row["key"]: row for row in sandbox.json("config", "show")}
    assert_kept(chosen, [shown[row["key"]] for row in chosen])
    assert shown["enabled"]["value"] is True, "what was never trusted still waits"
    sandbox.compass("audit", check=True)
    assert (sandbox.project / "ran").exists()
    assert (sandbox.storage / "config.toml").read_text() == text


def test_guards_remember_what_they_saw(sandbox, release):
    sandbox.configure(GUARDS)
    release.register_hooks()
    assert "zebra" in sandbox.prompt("Run ./release").context
    assert sandbox.before(*bash("./release")).decision == "deny"
    sandbox.before("mcp__wiki__read", {})
    sandbox.after("mcp__wiki__read", {})
    listed = release.json("guards", "list")

    release.upgrade()
    assert_kept(listed, sandbox.json("guards", "list"))
    assert sandbox.before(*bash("./release")).decision is None
    sandbox.session_id = "another"
    assert "zebra" not in sandbox.prompt("Run ./release").context
    assert sandbox.before(*bash("./release")).decision == "deny"
