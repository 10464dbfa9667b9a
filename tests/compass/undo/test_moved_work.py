"""Work that a turn moved, out of a stash, a branch or another file, stays somewhere."""

import pytest

from tests.support.turns import latest_turn, left_alone

EXPORTS = [
    "git stash show -p > wip.patch",
    "git stash show -p stash@{0} > ../tmp/p; mv ../tmp/p wip.patch",
    "git stash show -p | git apply",
    "git checkout stash -- b.py",
    "git show stash:b.py > old.py",
]
FROM_A_BRANCH = [
    "git merge --squash w",
    "git checkout w -- b.py",
    "git restore --source=w b.py",
    "git cherry-pick -n w",
    "git diff main...w > wip.patch",
]


@pytest.fixture(autouse=True)
def committed(sandbox):
    sandbox.commit({"a.py": "a = 1\n", "b.py": "b = 1\n"})


def has_mine(sandbox):
    return any("mine" in path.read_text() for path in sandbox.project.glob("?*.*"))


def stash_mine(sandbox):
    sandbox.write({"b.py": "b = 1\nmine\n"})
    sandbox.git("stash", "-m", "Mine")


@pytest.mark.parametrize("command", EXPORTS)
def test_work_from_a_dropped_stash_stays(sandbox, agent, command):
    stash_mine(sandbox)
    agent.turn("Bring my stash back", "echo n > new.py", command, "git stash drop")

    assert len(left_alone(sandbox, "--yes")) == 1
    assert has_mine(sandbox) and not (sandbox.project / "new.py").exists()


@pytest.mark.parametrize("is_dropped", [True, False])
def test_it_is_the_stash_at_the_time_of_the_undo_that_counts(sandbox, agent, is_dropped):
    stash_mine(sandbox)
    agent.turn("Export my stash", EXPORTS[0])
    sandbox.write({"a.py": "later\n"})
    sandbox.git("stash", "drop" if is_dropped else "push")

    sandbox.compass("undo", "--yes")
    assert has_mine(sandbox) == is_dropped


def test_work_that_was_typed_in_from_a_dropped_stash_stays(sandbox, agent):
    stash_mine(sandbox)
    sandbox.prompt("Bring my stash back, and drop it")
    agent.write("b.py", "b = 1\nmine\n")
    agent.shell("git stash drop")
    sandbox.stop()

    assert "that is gone" in left_alone(sandbox, "--yes")["b.py"]


@pytest.mark.parametrize("command", FROM_A_BRANCH)
@pytest.mark.parametrize("deletes", [True, False])
def test_work_from_a_deleted_branch_stays(sandbox, agent, command, deletes):
    sandbox.git("switch", "-qc", "w")
    sandbox.commit({"b.py": "b = 1\nmine\n"}, "Mine")
    sandbox.git("switch", "-q", "main")
    agent.turn("Bring in w", command, *["git branch -D w"] * deletes)

    sandbox.compass("undo", "--yes")
    assert has_mine(sandbox) == deletes


@pytest.mark.parametrize(
    "detour",
    [
        "git stash; git stash apply; git stash drop",
        "git switch -c w; git commit -am W; git switch main; git merge --squash w; git branch -D w",
    ],
)
def test_the_turns_own_stash_or_branch_keeps_nothing(sandbox, agent, detour):
    agent.turn("Extend b", "echo x >> b.py", *detour.split("; "))
    assert left_alone(sandbox, "--yes") == {}
    assert (sandbox.project / "b.py").read_text() == "b = 1\n"


def undo_after_an_edit_of_b(sandbox):
    latest_turn(sandbox)
    with (sandbox.project / "b.py").open("a") as file:
        file.write("later\n")
    return left_alone(sandbox, "--yes")


@pytest.mark.parametrize("destination", ["a.py", "c.py"])
@pytest.mark.parametrize("is_users", [True, False])
def test_lines_that_were_moved_out_of_a_file_that_stays(sandbox, agent, destination, is_users):
    if is_users:
        sandbox.write({"b.py": "b = 1\nmine\n"})
    else:
        agent.turn("Extend b", "echo mine >> b.py")
    sandbox.prompt("Move the code")
    agent.write(destination, "if True:\n    mine\n")
    agent.edit("b.py", "mine", "import it")
    sandbox.stop()

    assert "took out of b.py" in undo_after_an_edit_of_b(sandbox)[destination]
    assert has_mine(sandbox)


@pytest.mark.parametrize(
    "command", ["git diff > wip.patch; git checkout b.py", "mv b.py c.py && sed -i s/e/e2/ c.py"]
)
def test_a_changed_copy_of_a_file_that_stays(sandbox, agent, command):
    sandbox.write({"b.py": "b = 1\nmine\n"})
    agent.turn("Set my work aside", *command.split("; "))

    undo_after_an_edit_of_b(sandbox)
    assert has_mine(sandbox)


def test_the_destination_alone_is_not_undone(sandbox, agent):
    sandbox.write({"b.py": "b = 1\nmine\n"})
    agent.turn("Set my work aside", "git diff > wip.patch", "git checkout b.py")

    assert "wip.patch" in left_alone(sandbox, "wip.patch", "--yes")
    assert left_alone(sandbox, "--yes") == {}


@pytest.mark.parametrize("replaced", ["b = 1", "its own"])
def test_an_ordinary_partial_undo_removes_the_new_files(sandbox, agent, replaced):
    if replaced == "its own":
        agent.turn("Extend b", "echo its own >> b.py")
    else:
        sandbox.write({"b.py": "b = 1\nmine\n"})
    agent.turn("Change b, and add c", f"sed -i 's/{replaced}/b = 2/' b.py", "echo c > c.py")

    assert list(undo_after_an_edit_of_b(sandbox)) == ["b.py"]
    assert not (sandbox.project / "c.py").exists()
