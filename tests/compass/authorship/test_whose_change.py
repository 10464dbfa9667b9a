"""Changes that are easily put down to the wrong one: git's, a test run's, another command's."""

import re
import time

import pytest

from compass.authorship.authors import RecordedAuthors
from compass.context import open_context
from compass.model.authors import USER
from tests.support.holds import bash, write
from tests.support.turns import WorkingAgent, latest_turn, left_alone, let_the_clock_tick

LIMITED = "Fix src/a.ts, and commit. Don't touch lib/."


@pytest.fixture(autouse=True)
def agent(sandbox):
    sandbox.commit({"src/a.ts": "a\n", "lib/b.ts": "b\n", "lib/c.ts": "c\n"})
    sandbox.git("switch", "-qc", "other")
    sandbox.git("rm", "-q", "lib/c.ts")
    sandbox.commit({"lib/b.ts": "theirs\n", "lib/new.ts": "theirs\n"})
    sandbox.git("switch", "-q", "main")
    agent = WorkingAgent(sandbox)
    agent.program("tool", "echo x >> lib/b.ts")
    return agent


def is_breach(sandbox):
    return "Don't touch lib/" in sandbox.before(*write("src/a.ts")).reason


@pytest.mark.parametrize(
    "command",
    [
        "git switch -qc fix && tool && git commit -qam Fix",
        "git merge -q other && tool && git commit -qam Fix",
        "tool && git commit -qam Fix && git switch -qc fix",
        "git checkout other -- .",
    ],
)
def test_git_does_not_hide_a_breach(sandbox, agent, command):
    sandbox.prompt(LIMITED)
    agent.shell(command)
    assert is_breach(sandbox)


@pytest.mark.parametrize("body", ["git merge -q other", "git switch -q other"])
def test_what_git_brought_during_a_script_is_no_breach_and_stays(sandbox, agent, body):
    command = agent.program("update", f"{body}; echo x >> src/a.ts")
    assert agent.turn(LIMITED, command).message == ""

    sandbox.compass("undo", "--yes", check=True)
    assert sandbox.git("status", "--short") == ""


def test_the_users_work_that_a_script_reset_comes_back(sandbox, agent):
    sandbox.write({"lib/b.ts": "mine\n"})
    agent.turn("Update", agent.program("update", "git reset -q --hard other"))

    sandbox.compass("undo", "--yes", check=True)
    assert (sandbox.project / "lib/b.ts").read_text() == "mine\n"


def test_discarding_a_change_is_no_breach(sandbox, agent):
    agent.turn("Extend b", "tool")
    sandbox.prompt("Discard all changes. Don't edit lib/.")
    agent.shell("git checkout .")
    assert "already ran" not in sandbox.before(*write("src/a.ts")).reason


@pytest.mark.parametrize(
    "command", ["git worktree add -q .claude/worktrees/w -b w", "git clone -q . vendor/copy"]
)
def test_a_new_checkout_in_the_project_is_no_breach(sandbox, agent, command):
    sandbox.prompt(f"Make a worktree and a clone. {LIMITED}")
    agent.shell(f"{command} && {agent.program('other', 'true')}")
    assert not is_breach(sandbox)


def test_taking_back_its_own_attempt_is_no_loss(sandbox, agent):
    sandbox.prompt("Find out why src/a.ts fails, and fix it.")
    agent.write("src/a.ts", "a\nconsole.log(1)\n")
    assert sandbox.before(*bash("git restore src/a.ts")) == {}
    sandbox.stop()
    sandbox.prompt("Now look at the docs.")
    assert "git can't restore" in sandbox.before(*bash("git restore src/a.ts")).reason


def test_a_conflict_is_no_breach(sandbox, agent):
    sandbox.commit({"lib/b.ts": "ours\n"})
    sandbox.prompt(f"Merge other. {LIMITED}")
    agent.shell("git merge other || true")
    assert not is_breach(sandbox)


@pytest.mark.parametrize("command", ["git stash pop", "update"])
def test_work_that_came_out_of_a_stash_stays(sandbox, agent, command):
    agent.program("update", "git stash pop")
    sandbox.write({"src/a.ts": "mine\n", "notes.md": "mine\n"})
    sandbox.git("stash", "-u")
    agent.turn("Pop my stash", command)

    assert "out of a stash" in left_alone(sandbox, "--yes")["notes.md"]
    assert (sandbox.project / "src/a.ts").read_text() == "mine\n"


def test_the_turns_own_work_is_undone_though_it_was_stashed(sandbox, agent):
    agent.turn("Extend a", "echo x >> src/a.ts", "git stash", "git stash pop")

    sandbox.compass("undo", "--yes", check=True)
    assert sandbox.git("status", "--short") == ""


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "git fetch",
        "git add -A && git commit -m Fix",
        "pytest -q > /tmp/report.txt",
        "pytest -q > test.log",
        "source .venv/bin/activate && pytest",
        ". venv/bin/activate; ruff check .",
        "rm src/*.ts",
        "mkdir -p out",
        "git checkout -- src",
    ],
)
def test_a_command_that_shows_its_files_explains_no_other(sandbox, agent, command):
    sandbox.prompt(LIMITED)
    agent.write("src/a.ts", "x\n")
    sandbox.before(*bash(command))
    sandbox.write({"lib/b.ts": "mine\n"})
    let_the_clock_tick()
    sandbox.after(*bash(command))
    assert not is_breach(sandbox)
    assert ("or someone else did this" in sandbox.stop().message) == bool(
        re.search("pytest|ruff", command)
    )

    assert "no call explains" in left_alone(sandbox, "--yes")["lib/b.ts"]


@pytest.mark.parametrize("folder", [".git/hooks", "hooks"])
def test_a_commit_explains_what_its_hook_changed(sandbox, agent, folder):
    sandbox.write({f"{folder}/pre-commit": "#!/bin/sh\ntool\n"})
    (sandbox.project / folder / "pre-commit").chmod(0o755)
    if folder == "hooks":
        sandbox.git("config", "core.hooksPath", folder)
    sandbox.prompt(LIMITED)
    agent.shell("git commit -q --allow-empty -m Fix")
    assert is_breach(sandbox)


def test_a_linter_that_is_set_to_fix_explains_its_changes(sandbox, agent):
    sandbox.commit({"pyproject.toml": "[tool.ruff]\nfix = true\n"})
    sandbox.prompt(LIMITED)
    agent.shell(f"{agent.program('ruff', 'tool')} check .")
    assert is_breach(sandbox)


def test_a_backup_or_a_lock_file_goes_with_its_file(sandbox, agent):
    agent.program("go", "touch go.mod go.sum")
    agent.turn("Fix a", "sed -i.bak s/a/x/ src/a.ts", "go mod tidy")
    assert left_alone(sandbox, "--yes") == {}
    assert sandbox.git("status", "--short") == ""


@pytest.mark.parametrize("session", ["session-1", "other"])
def test_a_command_that_names_its_files_does_not_hide_a_script(sandbox, agent, session):
    sandbox.prompt(LIMITED)
    sandbox.before(*bash("tool"), tool_use_id="script")
    plain = {"tool_use_id": "plain", "session_id": session}
    sandbox.before(*bash("mkdir src/new"), **plain)
    sandbox.run(["tool"])
    sandbox.after(*bash("mkdir src/new"), **plain)
    sandbox.after(*bash("tool"), tool_use_id="script")
    assert is_breach(sandbox)


def test_another_sessions_long_command_does_not_hide_a_brief_one(sandbox, agent, monkeypatch):
    monkeypatch.setattr("compass.authorship.attribution._MUCH_LONGER", 0.001)
    sandbox.before(*bash("serve"), session_id="other")
    time.sleep(0.1)
    sandbox.prompt(LIMITED)
    agent.shell("tool")
    assert is_breach(sandbox)

    sandbox.compass("undo", "--yes", check=True)
    assert sandbox.git("status", "--short") == ""


def with_work_of(sandbox, agent, who):
    if who == "another live session":
        agent.write("lib/b.ts", "half done\n", session_id="other")
    else:
        sandbox.write({"lib/b.ts": "mine\n"})
    sandbox.prompt("Fix src/a.ts, and commit.")
    agent.write("src/a.ts", "fixed\n")


def test_a_commit_in_the_projects_script_is_held_like_any_other(sandbox, agent):
    sandbox.commit({"ship.sh": "git add -A\ngit commit -qm Ship\n"})
    with_work_of(sandbox, agent, "another live session")
    assert "lib/b.ts, which another live session" in sandbox.before(*bash("sh ship.sh")).reason


@pytest.mark.parametrize("who", ["another live session", "your own work"])
@pytest.mark.parametrize(
    "command",
    [
        "ship",
        "git update-index src/a.ts lib/b.ts && git commit -m Fix",
        "git add src && HOOK='git add -u' git commit -m Fix",
    ],
)
def test_a_commit_that_could_not_be_foreseen_is_told_of(sandbox, agent, command, who):
    sandbox.write({".git/hooks/pre-commit": "#!/bin/sh\n$HOOK\n"})
    (sandbox.project / ".git/hooks/pre-commit").chmod(0o755)
    agent.program("ship", "git commit -qam Ship")
    with_work_of(sandbox, agent, who)
    agent.shell(command)

    said = sandbox.stop().message
    assert said.count("was made while") == 1 and who in said and "lib/b.ts" in said


@pytest.mark.parametrize("who", ["another live session", "your own work"])
@pytest.mark.parametrize("add", ["git ls-files -m | xargs git add", "git add $(cat list || true)"])
def test_files_that_the_line_does_not_show_may_be_anyones(sandbox, agent, add, who):
    sandbox.write({"list": "src/a.ts lib/b.ts"})
    with_work_of(sandbox, agent, who)
    reply = agent.shell(f"{add}; git commit -m Fix")
    said = reply.reason if who == "another live session" else sandbox.stop().message
    assert who in said and "lib/b.ts" in said


def test_a_commit_that_was_flagged_is_not_told_of_again(sandbox, agent):
    with_work_of(sandbox, agent, "your own work")
    agent.shell("git commit -qam Fix")
    assert "was made while" not in sandbox.stop().message


def test_a_scripts_commit_of_the_sessions_own_work_is_not_mentioned(sandbox, agent):
    with_work_of(sandbox, agent, "another live session")
    agent.shell(agent.program("ship", "git commit -qm Ship src"))
    assert sandbox.stop().message == ""


def test_what_a_test_run_leaves_is_not_flagged_as_the_users_work(sandbox, agent):
    agent.program("cargo", "echo 1 > Cargo.lock; echo 1 > src/a.snap")
    agent.turn("Test it, and commit", "cargo test", "git add -A && git commit -qm Test")
    assert [row for row in sandbox.json("log") if row["flagged"]] == []


def test_a_mode_that_the_session_changed_is_not_flagged_as_the_users_work(sandbox, agent):
    agent.turn("Make src/a.ts executable, and commit", "chmod +x src/a.ts", "git commit -qam Mode")
    assert [row for row in sandbox.json("log") if row["flagged"]] == []


def test_the_change_of_a_call_that_was_never_reported_says_so(sandbox, agent):
    sandbox.prompt("Run the tool")
    sandbox.before(*bash("tool"))
    sandbox.run(["tool"])
    sandbox.prompt("Stop that")

    assert "may never have run" in left_alone(sandbox, "--yes")["lib/b.ts"]


def test_putting_a_breach_back_is_no_new_one(sandbox, agent):
    sandbox.prompt(LIMITED)
    agent.shell("tool")
    assert is_breach(sandbox)
    sandbox.prompt("Put it back.")
    agent.shell(agent.program("mend", "git checkout lib"))
    sandbox.stop()
    assert [row["paths"] for row in sandbox.json("log") if row["flagged"]] == [["lib/b.ts"]]


@pytest.mark.parametrize("is_own", [True, False], ids=["the session's", "the user's"])
@pytest.mark.parametrize(
    "pull",
    [("git stash", "git merge upstream", "git stash pop"), ("git merge --autostash upstream",)],
)
def test_work_keeps_its_author_through_a_pull(sandbox, agent, pull, is_own):
    lines = "1\n2\n3\n4\n5\n6\n7\n8\n"
    sandbox.commit({"src/a.ts": lines})
    sandbox.git("switch", "-qc", "upstream")
    sandbox.commit({"src/a.ts": f"{lines}9\n"})
    sandbox.git("switch", "-q", "main")
    sandbox.prompt("Fix src/a.ts, merge upstream, and commit")
    latest_turn(sandbox)
    if is_own:
        agent.edit("src/a.ts", "1", "0")
    else:
        sandbox.write({"src/a.ts": f"0\n{lines}"})
    for command in pull:
        agent.shell(command)

    path = str(sandbox.project / "src/a.ts")
    latest_turn(sandbox)
    authors = RecordedAuthors(open_context(sandbox.env, sandbox.project), sandbox.session_id)
    assert (USER not in authors.of([path])[path]) == is_own


def test_undo_says_when_a_turns_changes_went_unseen(sandbox, agent, monkeypatch):
    monkeypatch.setattr("compass.authorship.scan.MAX_FILES", 2)
    agent.turn("Run the tool", "tool")
    assert "the project has no snapshot" in sandbox.compass("undo", "--yes").stderr


def test_a_folder_too_large_to_follow_is_said_once(sandbox, agent, monkeypatch):
    monkeypatch.setattr("compass.authorship.scan.MAX_LISTED_IN_IGNORED_FOLDER", 201)
    sandbox.write({".gitignore": "data\n"} | {f"data/{number}": "" for number in range(202)})
    said = ""
    for _ in range(2):
        agent.turn("Run the tool", "tool")
        said += sandbox.prompt("Thanks").message
    assert said.count("What a script changed in data/ is unknown") == 1
