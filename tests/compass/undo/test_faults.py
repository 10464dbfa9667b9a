"""A fault never stops the agent, is never silent, and never makes an undo destroy anything."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from compass.context import storage_at
from compass.store.changes import SCHEMA
from tests.support.holds import QUESTION, bash
from tests.support.sandbox import COMPASS
from tests.support.turns import kill_first_worker, latest_turn, left_alone, tree

MB = 1 << 20
# No file may then grow past so many blocks, which fails as a full disk does.
NO_ROOM, LITTLE_ROOM = "ulimit -f 0", "ulimit -f 2000"


def stored_objects(sandbox):
    return [path for path in (sandbox.storage / "snapshots/objects").rglob("*") if path.is_file()]


def stall_git(sandbox):
    """Git waits until the file that this gives is deleted."""
    git, stall = sandbox.root / "bin/git", sandbox.root / "stall"
    real = git.resolve()
    git.unlink()
    git.write_text(f'#!/bin/sh\nwhile [ -e {stall} ]; do sleep 0.1; done\nexec {real} "$@"\n')
    git.chmod(0o755)
    stall.touch()
    return stall


@pytest.mark.processes
def test_a_disk_with_no_room_at_all(sandbox, agent, project):
    agent.turn("Add a note", "echo more >> notes/ideas.txt")
    kill_first_worker(sandbox)
    sandbox.hook_command = f"{NO_ROOM}; {sandbox.hook_command}"

    sandbox.prompt("Delete the notes folder")
    assert agent.shell("cat README.md").decision is None
    assert "can't save files for undo" in agent.shell("rm -r notes").message
    sandbox.prompt(QUESTION)
    assert sandbox.before(*bash("rm -r data")).decision == "ask"


@pytest.mark.processes
def test_once_there_is_room_the_turn_says_what_was_missed(sandbox, agent, project):
    before = tree(project)
    sandbox.prompt("Delete the notes folder")
    latest_turn(sandbox)
    with closing(sqlite3.connect(sandbox.storage / "snapshots/turns.db")) as database:
        refuse = "BEGIN SELECT RAISE(ABORT, 'disk is full'); END"
        database.execute(f"CREATE TRIGGER full BEFORE UPDATE ON totals {refuse}")
        assert "disk is full" in agent.shell("rm -r notes").message
        sandbox.stop()
        listed = sandbox.compass("turns", check=True)
        assert ("Delete the notes" in listed.stdout, "Free some" in listed.stderr) == (True, True)
        database.execute("DROP TRIGGER full")
    agent.turn("Thanks")

    assert "no call explains" in left_alone(sandbox, "--yes")["notes/ideas.txt"]
    output = sandbox.compass("undo", "--force", "--yes", check=True).stdout
    assert "Not saved: some of its calls (disk is full)" in output
    assert tree(project) == before


@pytest.mark.processes
def test_a_disk_with_no_room_for_one_file(sandbox, agent, project):
    sandbox.hook_command = f"{LITTLE_ROOM}; {sandbox.hook_command}"
    before = tree(project / "notes")
    (project / "notes/video").write_bytes(os.urandom(3 * MB))

    sandbox.prompt("Delete the notes folder")
    assert "notes/video (the copy failed" in agent.shell("rm -r notes").message
    assert "1 of 4 could not be saved" in sandbox.stop().message

    assert left_alone(sandbox, "--yes") == {"notes/video": "its earlier content wasn't saved"}
    assert tree(project / "notes") == before
    assert not [path for path in stored_objects(sandbox) if path.name.startswith("tmp")]


def test_an_undo_with_no_room_leaves_each_file_whole(sandbox, agent, project):
    sandbox.write({"was-large": "line\n" * MB})
    agent.turn("Rewrite these", "echo 1 > was-large; echo 2 > is-large; echo 3 > src/util.py")
    (project / "is-large").write_bytes(os.urandom(3 * MB))
    expected = tree(project) | {str(project / "src/util.py"): ("0o100644", b"x=1\n")}

    done = sandbox.run(["sh", "-c", f"{LITTLE_ROOM}; {COMPASS} undo --force --yes"])

    assert "is-large  (no copy of what is there now could be made" in done.stdout
    assert "was-large  (File too large)" in done.stdout
    assert tree(project) == expected
    sandbox.compass("undo", "--force", "--yes", check=True)
    assert (project / "was-large").read_text() == "line\n" * MB


def test_a_file_past_the_cap_is_named_everywhere(sandbox, agent, project):
    sandbox.configure("undo.max_file_mb = 1")
    before = tree(project / "data")
    (project / "data/dump.sql").write_bytes(b"x" * (MB + 1))
    note = "data/dump.sql (over undo.max_file_mb, 1 MB)"

    sandbox.prompt(QUESTION)
    assert note in sandbox.before(*bash("rm -r data")).reason
    sandbox.prompt("Delete the data folder")
    assert note in agent.shell("rm -r data").message
    assert "1 of 3 could not be saved" in sandbox.stop().message

    assert latest_turn(sandbox)["unsaved"] == [note]
    assert f"Not saved: {note}" in sandbox.compass("undo", "--yes", check=True).stdout
    assert tree(project / "data") == before


def test_a_script_that_deletes_a_file_past_the_cap(sandbox, agent, project):
    sandbox.configure("undo.max_file_mb = 1")
    sandbox.write({"dump.sql": "x" * (MB + 1), "tidy": "rm dump.sql"})

    assert "1 of 1 could not be saved" in agent.turn("Tidy up", "sh tidy").message
    assert left_alone(sandbox, "--yes") == {"dump.sql": "its earlier content wasn't saved"}


@pytest.mark.parametrize("command", ["mv dump.sql moved.sql", "gzip dump.sql"])
def test_what_is_left_of_an_unsaved_file_is_not_removed(sandbox, agent, project, command):
    sandbox.configure("undo.max_file_mb = 1")
    sandbox.write({"dump.sql": "x" * (MB + 1)})
    agent.turn("Put dump.sql away", command)
    after = tree(project)

    assert sandbox.compass("undo", "--yes").returncode == 1
    assert tree(project) == after


def test_not_even_force_replaces_a_file_that_could_not_be_had_back(sandbox, agent, project):
    sandbox.configure("undo.max_file_mb = 1")
    agent.turn("Start a dump", "echo x > dump.sql")
    sandbox.write({"dump.sql": "x" * (MB + 1)})

    assert "couldn't be had back" in left_alone(sandbox, "--force", "--yes")["dump.sql"]
    assert (project / "dump.sql").stat().st_size == MB + 1


@pytest.mark.processes
def test_a_slow_git(sandbox, agent, project):
    sandbox.write({"tidy": "echo changed > src/util.py"})
    notes, stall = tree(project / "notes"), stall_git(sandbox)

    sandbox.prompt("Run the tidy script, and delete the notes folder")
    assert agent.shell("cat README.md") == {}
    assert "neither check nor undo what scripts changed" in agent.shell("sh tidy").message
    agent.shell("rm -r notes")
    stall.unlink()
    sandbox.stop()

    assert "Not saved: what scripts changed" in sandbox.compass("undo", "--yes", check=True).stdout
    assert tree(project / "notes") == notes


def test_a_failed_record_never_passes_for_a_current_one(sandbox, agent, project):
    sandbox.write({"tidy": "echo $1 > src/util.py"})
    agent.turn("Tidy up", "sh tidy first")
    latest_turn(sandbox)
    sandbox.write({"src/util.py": "two days of the user's work\n"})
    (config := project / ".git/config").write_text(f"[{(intact := config.read_text())}")

    sandbox.prompt("Tidy up again")
    assert "git gave no answer" in agent.shell("sh tidy second").message
    sandbox.stop()
    config.write_text(intact)
    sandbox.prompt("Thanks")
    sandbox.stop()

    turn = sandbox.json("turns")[1]
    assert "git gave no answer" in turn["unsaved"][0]
    sandbox.compass("undo", turn["id"], "--yes", "--force")
    assert (project / "src/util.py").read_text() == "second\n"


@pytest.mark.processes
def test_without_git_on_the_path_known_targets_are_saved(sandbox, agent, project):
    (sandbox.root / "bin/git").unlink()
    (sandbox.root / "bin/git").write_text("#!/bin/sh\nexit 127\n")
    (sandbox.root / "bin/git").chmod(0o755)
    before = tree(project)

    agent.turn("Delete notes and data", "rm -r notes data")

    assert "Not saved: what scripts change" in sandbox.compass("undo", "--yes", check=True).stdout
    assert tree(project) == before


@pytest.mark.parametrize("fate", ["gone", "damaged"])
def test_a_file_whose_copy_is_lost_is_not_deleted(sandbox, agent, project, fate):
    agent.turn("Rewrite util", "echo y=2 > src/util.py")
    latest_turn(sandbox)
    for path in stored_objects(sandbox):
        path.unlink() if fate == "gone" else path.write_bytes(b"junk")

    assert left_alone(sandbox, "--force", "--yes") == {"src/util.py": f"its saved copy is {fate}"}
    assert (project / "src/util.py").read_text() == "y=2\n"


@pytest.mark.parametrize("force", [(), ("--force",)], ids=["plain", "forced"])
def test_a_link_in_a_folders_place_is_not_followed(sandbox, agent, project, force):
    agent.turn("Rework src", "rm src/app.py; echo y=2 > src/util.py; echo z=3 > src/new.py")
    latest_turn(sandbox)
    (project / "src").rename(elsewhere := sandbox.home / "elsewhere")
    (project / "src").symlink_to(elsewhere)
    before = tree(project, elsewhere)

    assert "a link or a file" in left_alone(sandbox, "--yes", *force)["src/app.py"]
    assert tree(project, elsewhere) == before


def test_a_link_in_a_files_place_is_replaced_and_not_written_through(sandbox, agent, project):
    agent.turn("Rewrite util", "echo y=2 > src/util.py")
    latest_turn(sandbox)
    (elsewhere := sandbox.home / "elsewhere").write_text("y=2\n")
    (util := project / "src/util.py").unlink()
    util.symlink_to(elsewhere)

    assert left_alone(sandbox, "--yes") == {"src/util.py": "it has changed since"}
    sandbox.compass("undo", "--force", "--yes", check=True)
    assert (util.read_text(), elsewhere.read_text()) == ("x=1\n", "y=2\n")
    sandbox.compass("redo", "--yes", check=True)
    assert util.readlink() == elsewhere


def test_a_write_through_a_link_is_undone_where_it_landed(sandbox, agent, project):
    (shared := sandbox.home / "shared").mkdir()
    for name in "abc":
        (shared / name).write_text(f"{name}\n")
    (project / "folder").symlink_to(shared)
    (project / "a").symlink_to(shared / "a")
    before = tree(project, shared)

    sandbox.prompt("Reset a and the shared folder")
    agent.write("a", "new\n")
    agent.shell("echo more >> a; echo new > folder/b; rm folder/c")
    sandbox.stop()

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project, shared) == before


def test_a_pipe_is_never_opened(sandbox, agent, project):
    before = tree(project)
    os.mkfifo(project / "notes/pipe")
    agent.turn("Delete the notes folder", "rm -r notes")

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before


def test_a_store_of_a_newer_compass_is_refused_and_left_as_it_is(sandbox, agent, project):
    agent.turn("Delete the notes folder", "rm -r notes")
    latest_turn(sandbox)
    with closing(sqlite3.connect(sandbox.storage / "snapshots/turns.db")) as database:
        database.execute(f"PRAGMA user_version = {SCHEMA.version + 1}")
        stored = list(database.iterdump()), stored_objects(sandbox)
        refusal = "was written by a newer Compass"

        # The worker has had the store open since before the upgrade.
        sandbox.prompt("Delete the data folder")
        assert refusal in agent.shell("rm -r data").message
        assert agent.shell("cat README.md") == {}
        storage_at(sandbox.storage).changes.database.close()  # a command opens it anew
        for command in ("turns", "diff", "undo", "redo", "snapshots"):
            done = sandbox.compass(command)
            assert (done.returncode, refusal in done.stderr) == (1, True)
        (fault,) = [
            line for line in sandbox.compass("doctor").stdout.split("\n") if refusal in line
        ]
        assert fault.startswith("fault")
        assert "free space" not in fault
        assert (list(database.iterdump()), stored_objects(sandbox)) == stored


def test_a_damaged_store_says_how_to_start_afresh(sandbox, agent, project):
    (sandbox.storage / "snapshots").mkdir(parents=True)
    (sandbox.storage / "snapshots/turns.db").write_text("not a database" * 100)

    sandbox.prompt("Delete the data folder")
    assert "`compass snapshots clear` starts afresh" in agent.shell("rm -r data").message
    for command in ("turns", "diff", "undo", "redo"):
        error = sandbox.compass(command).stderr
        assert "snapshots/turns.db is damaged" in error
        assert "`compass snapshots clear` starts afresh" in error
    sandbox.compass("snapshots", "clear", "--yes", check=True)

    before = tree(project)
    agent.turn("Delete the notes folder", "rm -r notes")
    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before


def test_a_damaged_row_does_not_change_the_verdict(sandbox, agent, project):
    sandbox.prompt("Delete the notes folder")
    sandbox.before(*bash("rm -r notes"))
    with closing(sqlite3.connect(sandbox.storage / "snapshots/turns.db")) as database, database:
        database.execute("UPDATE changes SET before = 'junk'")

    assert "can't save files for undo" in sandbox.prompt(QUESTION).message
    reply = sandbox.before(*bash("rm -r data"))
    assert (reply.decision, "data" in reply.reason) == ("ask", True)


def test_a_store_deleted_under_the_worker_is_made_again(sandbox, agent, project):
    agent.turn("Delete the data folder", "rm -r data")
    latest_turn(sandbox)
    shutil.rmtree(sandbox.storage / "snapshots")

    before = tree(project)
    agent.turn("Delete the notes folder", "rm -r notes")
    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before
