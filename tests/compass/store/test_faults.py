"""Storage that is full, unwritable, corrupt or too new."""

import os
import sqlite3
from contextlib import closing

import pytest

from compass.store.database import Database, DatabaseLocked
from tests.support.holds import QUESTION, REQUEST, bash, edit, kill_worker, logged

pytestmark = pytest.mark.processes


def assert_gate_works(sandbox):
    """Returns all that the user was told."""
    replies = [sandbox.prompt(REQUEST), sandbox.before(*bash("ls")), sandbox.before(*edit())]
    assert [reply.decision for reply in replies] == [None] * 3
    replies += [sandbox.prompt(QUESTION), sandbox.before(*edit())]
    assert replies[-1].decision == "ask" and "could not check" not in replies[-1].reason
    assert all(reply.message.count("keeps no record") <= 1 for reply in replies)
    return "\n".join(reply.message for reply in replies)


def test_a_full_disk(sandbox):
    # With a file size limit of 0, every write to a file fails, in the worker too.
    sandbox.hook_command = f"ulimit -f 0; {sandbox.hook_command}"
    told = assert_gate_works(sandbox)
    assert str(sandbox.storage) in told and "Free some disk space" in told


def test_storage_that_cannot_be_created(sandbox):
    (sandbox.home / "file").touch()
    sandbox.configure(f'storage_path = "{sandbox.home}/file/storage"')
    told = assert_gate_works(sandbox)
    assert "file/storage" in told and "writable" in told
    assert sandbox.compass("log").stderr.startswith("compass: ")


@pytest.mark.parametrize("damaged_from", [0, 4096], ids=["header", "pages"])
def test_a_corrupt_database_is_set_aside_whole(sandbox, damaged_from):
    sandbox.prompt(REQUEST)
    sandbox.before(*edit())
    kill_worker(sandbox)
    database = sandbox.storage / "compass.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    damaged = database.read_bytes()[:damaged_from].ljust(os.path.getsize(database), b"!")
    database.write_bytes(damaged)

    told = assert_gate_works(sandbox)
    (aside,) = (path for path in sandbox.storage.glob("*.corrupt-*") if path.name[-1].isdigit())
    assert aside.read_bytes() == damaged
    assert told.count(str(aside)) == 1
    assert logged(sandbox, "outcome") == ["pass", "hold"]


def test_a_command_says_when_it_sets_the_database_aside(sandbox):
    sandbox.configure("")
    (sandbox.storage / "compass.db").write_text("not a database, but long enough to look at" * 9)
    assert "set it aside" in sandbox.compass("log").stderr


def test_a_newer_database_is_left_alone(sandbox):
    sandbox.configure("")
    with closing(sqlite3.connect(sandbox.storage / "compass.db")) as connection:
        connection.execute("PRAGMA user_version = 999")
    assert "newer Compass" in assert_gate_works(sandbox)
    assert list(sandbox.storage.glob("*.corrupt-*")) == []


def test_a_removed_database_is_made_again_under_a_running_worker(sandbox):
    sandbox.prompt(REQUEST)
    for path in sandbox.storage.glob("compass.db*"):
        path.unlink()
    assert assert_gate_works(sandbox).strip() == ""
    assert logged(sandbox, "outcome") == ["pass", "hold"]


def test_a_locked_database_is_named_and_the_gate_works_through_it(sandbox):
    sandbox.prompt(REQUEST)
    with closing(sqlite3.connect(sandbox.storage / "compass.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        told = assert_gate_works(sandbox)
    assert "Another program has locked" in told and "disk space" not in told
    sandbox.prompt(REQUEST)
    assert "locked" not in sandbox.before(*edit("src/other.py")).message
    assert len(sandbox.json("log")) == 1


def test_a_lock_is_waited_for_once_and_again_only_after_it_was_gone(tmp_path, monkeypatch):
    monkeypatch.setattr("compass.store.database.BUSY_SECONDS", 0.05)
    database = Database(tmp_path / "compass.db")

    def patience():
        return database.query("PRAGMA busy_timeout")[0][0]

    assert patience() == 50
    with closing(sqlite3.connect(database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseLocked), database.transaction():
            pass
        assert patience() == 10
    with database.transaction():
        assert patience() == 50
