"""`compass turns`, `diff`, `undo` and `redo`, as they are typed."""

import pytest

from tests.support.sandbox import COMPASS
from tests.support.turns import latest_turn, left_alone, tree


def test_turns_lists_this_projects_turns_newest_first(sandbox, agent, project):
    agent.turn("Delete the ideas", "rm notes/ideas.txt")
    agent.turn("Rework and commit", "echo u > src/util.py; touch src/b.py", "git commit -qam U")

    newest, oldest = sandbox.json("turns")

    assert (newest["request"], newest["session_id"]) == ("Rework and commit", "session-1")
    changes = {file["path"]: file["change"] for file in newest["files"] + oldest["files"]}
    assert changes == {"src/b.py": "added", "src/util.py": "modified", "notes/ideas.txt": "deleted"}
    assert [act["words"] for act in newest["acts"]] == ["commit"]
    assert "\n  act       commit: U\n" in sandbox.compass("turns").stdout
    assert sandbox.json("turns", "--search", "IDEAS.TXT") == [oldest]
    assert sandbox.json("turns", "--limit", "1") == [newest]
    assert "No turns in" in sandbox.compass("turns", cwd=sandbox.home).stdout


def test_a_diff_is_a_patch_that_git_can_reverse(sandbox, agent, project):
    before = tree(project)
    commands = "sed -i s/2/3/ src/app.py; printf u > src/util.py; chmod +x README.md; echo > 'a b'"
    agent.turn("Rework the project", commands, "rm notes/ideas.txt")

    sandbox.run(["sh", "-c", f"{COMPASS} diff | git apply --reverse"], check=True)

    assert tree(project) == before


def test_one_write_or_one_path_can_be_undone_alone(sandbox, agent, project):
    agent.turn("Rewrite these", "echo a > src/app.py", "echo u > src/util.py; echo r > README.md")
    first, _ = latest_turn(sandbox)["writes"]

    assert [file["path"] for file in sandbox.json("diff", first["id"])] == ["src/app.py"]
    sandbox.compass("undo", first["id"][:5].upper(), "--yes", check=True)
    sandbox.compass("undo", "util.py", "--yes", cwd=project / "src", check=True)

    undone = {file["path"]: file["undone"] for file in latest_turn(sandbox)["files"]}
    assert undone == {"README.md": False, "src/app.py": True, "src/util.py": True}
    assert (project / "README.md").read_text() == "r\n"
    assert (project / "src/util.py").read_text() == "x=1\n"


def test_undo_and_redo_step_through_the_turns(sandbox, agent, project):
    states = [tree(project)]
    for word in ("one", "two"):
        agent.turn(f"Add {word} to util", f"echo {word} >> src/util.py")
        states.append(tree(project))

    for command, state in (("undo", 1), ("undo", 0), ("redo", 1), ("redo", 2)):
        sandbox.compass(command, "--yes", check=True)
        assert tree(project) == states[state]
    assert "no undo to take back" in sandbox.compass("redo", "--yes").stderr


def test_nothing_changes_without_a_yes(sandbox, agent, project):
    agent.turn("Delete the notes folder", "rm -r notes")
    after = tree(project)

    assert "restore  notes/run.sh" in sandbox.compass("undo", "--dry-run", check=True).stdout
    for answer in ("", "\n", "no\n"):
        assert "Nothing was changed" in sandbox.compass("undo", input=answer).stderr
    assert tree(project) == after
    sandbox.compass("undo", input=" Yes\r\n", check=True)
    assert (project / "notes").exists()


def test_bad_input_is_refused_and_changes_nothing(sandbox, agent, project):
    agent.turn("Delete the notes folder", "rm -r notes")
    after, id = tree(project), latest_turn(sandbox)["id"]
    refusals = {
        ("undo", "--yes", ""): "is empty",
        ("undo", "--yes", id, " "): "is empty",
        ("undo", "--yes", "0123456789"): "Nothing is saved under the id",
        ("undo", "--yes", "src"): "has changed src",
        ("undo", "--yes", id, "notes", "src"): "isn't among its changes",
        ("undo", "--json"): "give --yes or --dry-run",
        ("turns", "--limit", "9" * 30): "Invalid value",
    }

    for arguments, message in refusals.items():
        done = sandbox.compass(*arguments)
        assert done.returncode
        assert message in done.stderr
    assert tree(project) == after


def test_names_and_contents_cannot_drive_the_terminal(sandbox, agent, project):
    agent.turn("Add \x1b[2J a file", r"printf '\033[2J' > $'a\033[2J\nb'")

    for command in (["turns"], ["diff"], ["undo", "--yes"]):
        assert "\x1b" not in sandbox.compass(*command, check=True).stdout


@pytest.mark.processes
def test_a_deleted_project_comes_back_from_anywhere(sandbox, agent, project):
    before = tree(project, skip=())
    agent.turn("Delete everything here", f"rm -rf {project} && mkdir {project}")

    sandbox.compass("undo", latest_turn(sandbox)["id"], "--yes", cwd=sandbox.home, check=True)
    assert tree(project, skip=()) == before


@pytest.mark.parametrize("ending", ["interrupted", "background"])
def test_a_turn_whose_last_change_no_event_reports(sandbox, agent, project, ending):
    before, call = tree(project), {"command": "./job"}
    sandbox.prompt("Run the job")
    sandbox.before("Bash", call)
    if ending == "background":
        sandbox.after("Bash", call)
        sandbox.stop(background_tasks=[{"id": "job", "type": "shell", "status": "running"}])
        latest_turn(sandbox)
    (project / "notes/ideas.txt").unlink()

    left = left_alone(sandbox, "--dry-run")
    assert ("background task" in left.get("notes/ideas.txt", "")) == (ending == "background")
    sandbox.compass("undo", "--yes", *["--force"] * bool(left), check=True)
    assert tree(project) == before


def test_a_subagents_changes_are_part_of_the_turn(sandbox, agent, project):
    before = tree(project)
    sandbox.prompt("Have a subagent delete the notes folder, and rewrite util")
    agent.shell("rm -r notes", agent_id="one")
    agent.write("src/util.py", "y = 2\n", agent_id="two")
    sandbox.stop()

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before
