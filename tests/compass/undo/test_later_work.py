"""An undo takes back its own turn's changes to files, and nothing else."""

import re

import pytest

from tests.support.holds import QUESTION, bash
from tests.support.turns import latest_turn, left_alone, tree, wait_until_stored


def test_a_file_changed_since_is_left_unless_forced(sandbox, agent, project):
    agent.turn("Rewrite both", "echo a > src/app.py; echo u > src/util.py")
    sandbox.write({"src/app.py": "the user's\n"})

    assert left_alone(sandbox, "--yes") == {"src/app.py": "it has changed since"}
    assert (project / "src/util.py").read_text() == "x=1\n"

    sandbox.compass("undo", "--force", "--yes", check=True)
    assert "return 2" in (project / "src/app.py").read_text()
    sandbox.compass("redo", "--yes", check=True)
    assert (project / "src/app.py").read_text() == "the user's\n"


def test_the_users_work_between_turns_stays(sandbox, agent, project):
    sandbox.write({"tidy": "echo $1 >> src/util.py"})
    agent.turn("Tidy up", "sh tidy first")
    sandbox.write({"src/util.py": "the user's\n", "mine.txt": "mine\n"})
    before = tree(project)
    agent.turn("Tidy up again", "sh tidy second")

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before


def test_the_preview_marks_a_change_that_no_call_explains(sandbox, agent, project):
    sandbox.prompt("Rewrite util")
    agent.shell("echo u > src/util.py")
    latest_turn(sandbox)
    sandbox.write({"README.md": "typed in an editor\n"})
    agent.write("src/new.py", "")
    sandbox.stop()

    preview = sandbox.compass("undo", "--dry-run", check=True).stdout
    assert "README.md  (no call explains this" in preview
    assert "src/util.py\n" in preview


@pytest.mark.parametrize("force", [(), ("--force",)], ids=["plain", "forced"])
def test_what_the_user_did_during_the_turn_and_a_call_wiped_out(sandbox, agent, project, force):
    sandbox.prompt("Start afresh")
    agent.shell("touch begun")
    latest_turn(sandbox)
    sandbox.write({"src/util.py": "the user's\n", "src/mine.py": "mine\n"})
    before = tree(project / "src")
    agent.shell("git checkout -- src/util.py; rm src/mine.py")
    sandbox.stop()

    sandbox.compass("undo", "--yes", *force, check=True)
    assert tree(project / "src") == before


def test_another_sessions_change_stays_even_if_forced(sandbox, agent, project):
    agent.turn("Rewrite both", "echo a > src/app.py; echo u > src/util.py")
    first = latest_turn(sandbox)["id"]
    sandbox.session_id = "another"
    agent.turn("Extend the app", "echo b >> src/app.py")

    assert "another session" in left_alone(sandbox, first, "--force", "--yes")["src/app.py"]
    assert (project / "src/app.py").read_text() == "a\nb\n"
    assert (project / "src/util.py").read_text() == "x=1\n"


def test_a_sibling_folder_of_a_monorepo_stays(sandbox, agent, project):
    sandbox.project = project / "src"
    sandbox.write({"tidy": "echo changed > util.py"})
    sandbox.prompt("Tidy up")
    agent.shell("sh tidy")
    (project / "notes/ideas.txt").write_text("the user's\n")
    sandbox.stop()

    sandbox.compass("undo", "--force", "--yes", check=True)
    assert (project / "src/util.py").read_text() == "x=1\n"
    assert (project / "notes/ideas.txt").read_text() == "the user's\n"


def test_undoing_a_gitignore_removes_nothing_that_it_ignored(sandbox, agent, project):
    sandbox.write({f"results/{number}": "" for number in range(300)})
    before = tree(project)
    agent.turn("Ignore the results, but not data", "echo results/ > .gitignore")

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before


def test_a_new_folder_with_the_users_file_in_it_stays(sandbox, agent, project):
    agent.turn("Start the docs", "mkdir docs && echo a > docs/a.md")
    latest_turn(sandbox)
    sandbox.write({"docs/mine.md": "mine\n"})

    sandbox.compass("undo", "--force", "--yes", check=True)
    assert [path.name for path in (project / "docs").iterdir()] == ["mine.md"]


def test_a_write_that_was_refused_claims_no_change(sandbox, agent, project):
    sandbox.prompt(QUESTION)
    assert sandbox.before(*bash("rm -r notes")).decision == "ask"
    sandbox.prompt("No, I'll do that myself")
    sandbox.stop()
    latest_turn(sandbox)
    (project / "notes/ideas.txt").unlink()

    assert [turn["files"] for turn in sandbox.json("turns")] == [[], []]


def test_an_edit_made_while_the_dialog_waits_is_what_comes_back(sandbox, agent, project):
    sandbox.prompt(QUESTION)
    assert sandbox.before(*bash("rm -r notes")).decision == "ask"
    sandbox.write({"notes/ideas.txt": "typed meanwhile\n", "notes/new.txt": "new\n"})
    before = tree(project)
    wait_until_stored(sandbox, b"typed meanwhile\n", b"new\n")
    sandbox.run(["rm", "-r", "notes"], check=True)
    sandbox.after(*bash("rm -r notes"))
    sandbox.stop()

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before


def test_a_commit_stays_and_its_way_back_is_printed(sandbox, agent, project):
    start = sandbox.git("rev-parse", "HEAD")
    agent.turn("Rewrite util, and commit", "echo u > src/util.py", "git commit -qam Util")
    repository = tree(project / ".git")

    output = sandbox.compass("undo", "--yes", check=True).stdout

    assert tree(project / ".git") == repository
    assert (project / "src/util.py").read_text() == "x=1\n"
    (command,) = re.findall("`(git .*)`", output)
    sandbox.run(["sh", "-c", command], check=True)
    assert sandbox.git("rev-parse", "HEAD") == start


def test_a_later_turn_that_only_pushed_is_not_passed_over_in_silence(sandbox, agent, project):
    sandbox.git("init", "-q", "--bare", "../remote")
    sandbox.git("remote", "add", "origin", "../remote")
    agent.turn("Push main", "git push -q origin main")
    assert "left this machine" in sandbox.compass("undo").stderr

    agent.turn("Rewrite util", "echo u > src/util.py")
    agent.turn("Commit and push", "git commit -qam Util && git push -q origin main")
    preview = sandbox.compass("undo", "--dry-run", check=True).stdout
    assert "git reset --soft" in preview
    assert preview.count("undo can't take this back, since it left this machine") == 1


def test_a_deleted_repository_comes_back_and_none_is_renamed(sandbox, agent, project):
    sandbox.git("clone", "-q", ".", "vendor/library")
    before = tree(project, skip=())
    line = agent.turn("Delete the vendor folder", "rm -rf vendor").message

    assert "deleted vendor/library/.gitignore, vendor/library/README.md and" in line
    assert line.endswith("takes it back.")
    sandbox.compass("undo", "--yes", check=True)
    assert tree(project, skip=()) == before


def test_no_program_of_the_users_git_is_run(sandbox, agent, project):
    spy = project / ".git/hooks/post-index-change"
    spy.parent.mkdir(exist_ok=True)
    spy.write_text(f"#!/bin/sh\ntouch {sandbox.root}/ran\ncat\n")
    spy.chmod(0o755)
    for setting in ("core.fsmonitor", "filter.spy.clean", "filter.spy.smudge"):
        sandbox.git("config", setting, str(spy))
    sandbox.write({".gitattributes": "* filter=spy\n"})

    agent.turn("Delete the notes, and rewrite util", "rm -r notes; echo u > src/util.py")
    sandbox.before(*bash("git checkout -- ."))
    sandbox.compass("undo", "--yes", check=True)

    assert not (sandbox.root / "ran").exists()
