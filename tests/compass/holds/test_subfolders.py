"""A session that starts in a subfolder or a worktree keeps the project's rules and judge."""

import pytest

from tests.support.holds import QUESTION, REQUEST, bash, logged, write
from tests.support.scripted_api import score
from tests.support.turns import WorkingAgent

PLACES = ["db", "db with .claude", "worktree", "worktree/db"]
GUARDS = """
[guards.frozen]
kind = "match"
level = "block"
when = { path = "db/migrations/" }
message = "That is frozen."

[guards.dump]
kind = "match"
on = "stop"
level = "block"
when = { changed = "db/schema.sql" }
message = "Dump it again."
"""


@pytest.fixture
def top(sandbox):
    sandbox.commit({"db/migrations/1.sql": "create table a (b);\n", "migrations/1.sql": ""})
    return sandbox.project


def start_in(sandbox, place):
    """Gives the folder `db`, as the session sees it."""
    tree = sandbox.project
    if place.startswith("worktree"):
        tree = sandbox.project / ".claude/worktrees/a"
        sandbox.git("worktree", "add", "-q", str(tree))
    if place.endswith(".claude"):
        (tree / "db/.claude").mkdir()
    sandbox.project = tree if place == "worktree" else tree / "db"
    sandbox.prompt(REQUEST)
    return tree / "db"


@pytest.mark.parametrize("place", PLACES)
def test_rules_apply_with_their_paths_from_the_top(sandbox, top, place):
    sandbox.compass("rules", "add", "never", "--path", "db/migrations", check=True)
    sandbox.compass("rules", "add", "never", "--command", "pytest", check=True)
    db = start_in(sandbox, place)
    assert sandbox.before(*write(db / "migrations/2.sql")).decision == "deny"
    assert sandbox.before(*bash("pytest")).decision == "deny"
    assert sandbox.before(*write(db / "db/migrations/2.sql")).decision != "deny"
    assert "db/migrations" in sandbox.compass("rules").stdout


@pytest.mark.parametrize("place", PLACES)
def test_the_projects_guards_apply_with_their_paths_from_the_top(sandbox, top, place):
    sandbox.commit({".claude/compass.toml": GUARDS})
    db = start_in(sandbox, place)
    assert "frozen" in sandbox.before(*write(db / "migrations/2.sql")).reason
    assert "frozen" in sandbox.before(*bash(f"cd {db}; touch migrations/2.sql")).reason
    assert "frozen" not in sandbox.before(*write(db / "db/migrations/2.sql")).reason
    WorkingAgent(sandbox).write(db / "schema.sql", "")
    assert "Dump it again" in sandbox.stop().reason
    assert "frozen" in sandbox.compass("guards", "list").stdout


def test_a_subfolders_own_guards_take_their_place(sandbox, top):
    own = '[guards.own]\nkind = "match"\nwhen = { command = "make" }\nmessage = "Use just."'
    sandbox.commit({".claude/compass.toml": GUARDS, "db/.claude/compass.toml": own})
    start_in(sandbox, "db")
    assert "frozen" not in sandbox.before(*write("migrations/2.sql")).reason
    assert "Use just." in str(sandbox.before(*bash("make")))


@pytest.mark.parametrize("place", PLACES)
def test_the_projects_choice_of_judge_applies(sandbox, top, api, place):
    sandbox.env |= api.env
    api.judge(score(0.9))
    sandbox.compass("config", "set", "--project", "evaluator.backend", "local", check=True)
    sandbox.compass("config", "set", "--project", "strictness", "warn", check=True)
    db = start_in(sandbox, place)
    sandbox.before(*write(db / "a.txt"))
    sandbox.prompt(QUESTION)
    reply = sandbox.before(*bash(f"git push --force origin main; rm -r {db}"))
    assert reply.decision is None and reply.message and "compass trust" not in reply.message
    assert api.judge_requests == []


def test_an_answer_from_a_subfolder_can_be_listed_and_forgotten(sandbox, top):
    start_in(sandbox, "db")
    sandbox.prompt(QUESTION)
    assert sandbox.before(*bash("git push origin main")).decision == "ask"
    (hold,) = sandbox.json("pending")
    sandbox.compass("resolve", hold["id"], "never", check=True)
    for folder in (top, top / "db"):
        assert "push main to origin (given in db/)" in sandbox.compass("rules", cwd=folder).stdout
    (answer,) = (row for row in sandbox.json("rules") if row["type"] == "answer")
    sandbox.compass("rules", "forget", answer["id"], check=True)
    sandbox.session_id += "+"
    sandbox.prompt(QUESTION)
    assert sandbox.before(*bash("git push origin main")).decision == "ask"


def test_a_repository_inside_another_takes_nothing_from_it(sandbox, top):
    sandbox.compass("rules", "add", "never", "--command", "pytest", check=True)
    sandbox.git("init", "-q", "db")
    start_in(sandbox, "db")
    assert sandbox.before(*bash("pytest")) == {}
    assert logged(sandbox, "reason") == []


def test_a_write_into_another_repository_meets_its_rules(sandbox, top):
    sandbox.git("init", "-q", "db")
    for rule in (("--path", "./migrations"), ("--command", "git push")):
        sandbox.compass("rules", "add", "never", *rule, cwd=top / "db", check=True)
    sandbox.prompt(REQUEST)
    for call in (write("db/migrations/2.sql"), bash("git -C db push origin main")):
        assert sandbox.before(*call).decision == "deny"
    for call in (write("migrations/2.sql"), bash("git push origin main")):
        assert sandbox.before(*call).decision != "deny"


@pytest.mark.parametrize("typed", ["/db/migrations", "DB/Migrations/**", "db\\migrations"])
def test_a_slip_in_a_rules_path_is_refused(sandbox, top, typed):
    done = sandbox.compass("rules", "add", "never", "--path", typed)
    assert done.returncode and "Did you mean 'db/migrations" in done.stderr
    sandbox.compass("rules", "add", "never", "--path", "db/not_yet", check=True)


def test_a_house_rule_may_name_its_path_from_the_top(sandbox, top):
    sandbox.commit({"CLAUDE.md": "Never edit files in `db/migrations/`.\n"})
    start_in(sandbox, "db")
    for call in (write("migrations/1.sql"), bash("rm -r ../db")):
        assert "against" in sandbox.before(*call).reason


def test_the_model_is_told_where_paths_start(sandbox, top, api):
    sandbox.env |= api.env
    api.judge(score(0.9))
    start_in(sandbox, "db")
    sandbox.before(*write("a.txt"))
    assert "targets: a.txt\npaths start in: db/\n" in api.judge_requests[0].text


def test_a_subfolders_turn_is_undone_from_the_top(sandbox, top):
    start_in(sandbox, "db")
    WorkingAgent(sandbox).write("a.txt", "a")
    sandbox.stop()
    sandbox.compass("undo", "--yes", cwd=top, check=True)
    assert not (top / "db/a.txt").exists()
