"""What users stored with an earlier release opens whole."""

import json
from pathlib import Path

import pytest

import compass
from tests.support.holds import FILES, QUESTION, REQUEST, bash, edit, logged, write
from tests.support.releases import since
from tests.support.turns import WorkingAgent, left_alone, tree

MARK_TWO_CHECKS = """
import sys
from pathlib import Path
from compass.context import storage_at

try:
    from compass.store.history.table import History
except ImportError:
    from compass.store.history import History

history = History(storage_at(Path(sys.argv[1])).database)
*_, second, first = history.all()
history.mark(first.id, "right")
history.mark(second.id, "wrong")
"""
NEEDS_TRUST = "apply only once you accept them with `compass trust`"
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


def test_released_migrations_are_unedited(release_name, released_package):
    def migrations(package):
        return [(path.name, path.read_bytes()) for path in sorted(package.glob("store/*/*.sql"))]

    released = migrations(released_package)
    assert len(released) == {"39f5a72": 3, "71bc266": 4}[release_name]
    assert migrations(Path(compass.__file__).parent)[: len(released)] == released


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
    assert NEEDS_TRUST in sandbox.prompt(QUESTION).message

    release.upgrade()
    assert not sandbox.transcript.exists(), "so the request can only come from the journal"
    reply = sandbox.before(*edit())
    assert reply.decision == "deny" and NEEDS_TRUST not in reply.message
    assert [row["request"] for row in sandbox.json("log")] == [QUESTION]
    sandbox.session_id = "another"
    assert NEEDS_TRUST in sandbox.prompt(QUESTION).message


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


@since("71bc266")
def test_remembered_answers_still_apply(sandbox, release):
    def ask(call):
        sandbox.session_id += "+"
        sandbox.prompt(QUESTION)
        return sandbox.before(*call).decision

    def answers(rules):
        return [row for row in rules if row["type"] == "answer"]

    sandbox.git("remote", "add", "origin", str(sandbox.root / "origin.git"))
    sandbox.git("checkout", "-qb", "fix/url")
    release.register_hooks()
    kinds = [  # the held write, its answer, and another of its kind
        (bash("git push -u origin fix/url"), "always", bash("git push origin fix/url:other")),
        (bash("git push origin main"), "never", bash("git push origin HEAD:main")),
        (bash("npm install zod"), "always", bash("npm install left-pad")),
        (bash("gh pr create --fill"), "never", bash("gh pr create -t Title")),
        (
            bash("psql shop -c 'insert into a values (1)'"),
            "never",
            bash("psql shop -c 'update a set b = 2'"),
        ),
        (write("docs/a.md"), "always", write("docs/b.md")),
        (write("migrations/1.sql"), "never", write("migrations/2.sql")),
    ]
    for call, answer, _ in kinds:
        assert ask(call) == "deny"
        release.compass("resolve", release.json("pending")[-1]["id"], answer)
    saved = answers(release.json("rules"))
    assert len(saved) == len(kinds)

    release.upgrade()
    today = answers(sandbox.json("rules"))
    assert [(row["id"], row["answer"], row["at"]) for row in today] == [
        (row["id"], row["answer"], row["at"]) for row in saved
    ]
    for _, answer, alike in kinds:
        assert ask(alike) == {"always": None, "never": "deny"}[answer], alike
        assert logged(sandbox, "reason")[-1] == f"remembered_{answer}", alike
    sandbox.compass("rules", "forget", saved[0]["id"], check=True)
    assert answers(sandbox.json("rules")) == today[1:]


@pytest.fixture
def old_turns(sandbox, release):
    """Two turns of the release's, then the upgrade. Gives the files before each, and the turns."""
    sandbox.write({"notes/plan.md": "Not in git\n", "src/billing.py": "total = 2  # mine\n"})
    sandbox.configure('strictness = "warn"')
    release.register_hooks()
    agent = WorkingAgent(sandbox)
    first = tree(sandbox.project)
    sandbox.prompt(REQUEST)
    agent.edit("src/login.py", "unknown error", "invalid credentials")
    agent.write("src/naïve name.py", "x = 1\n")
    sandbox.stop()
    release.json("turns")  # it waits for the record of the turn's end
    second = tree(sandbox.project)
    agent.turn("Delete notes, and empty src/billing.py", "rm -r notes", ": > src/billing.py")
    turns = release.json("turns")
    assert len(turns) == 2
    release.upgrade()
    return first, second, turns


@since("71bc266")
def test_old_turns_are_listed_whole_and_can_be_undone(sandbox, old_turns):
    first, second, (later, earlier) = old_turns
    assert_kept([later, earlier], sandbox.json("turns"))
    assert "+message = 'invalid credentials'" in sandbox.compass("diff", earlier["id"]).stdout
    sandbox.compass("undo", later["id"], "--yes", check=True)
    assert tree(sandbox.project) == second
    sandbox.compass("undo", earlier["id"], "--yes", check=True)
    assert tree(sandbox.project) == first


@since("71bc266")
def test_undoing_an_old_turn_spares_what_came_after_the_upgrade(sandbox, old_turns):
    _, _, (later, _) = old_turns
    sandbox.write({"src/billing.py": "total = 3  # mine again\n"})
    WorkingAgent(sandbox).turn("Add new.txt", "echo new > new.txt")
    assert list(left_alone(sandbox, later["id"], "--yes")) == ["src/billing.py"]
    assert (sandbox.project / "notes/plan.md").read_text() == "Not in git\n"
    assert (sandbox.project / "src/billing.py").read_text() == "total = 3  # mine again\n"
    assert (sandbox.project / "new.txt").exists()
