"""The store stays small, private and within its limits, and holds only what is worth having."""

import json
import os
import re
import sqlite3
import stat
from contextlib import closing

from tests.support.holds import QUESTION, bash
from tests.support.sandbox import wait_for
from tests.support.turns import is_stored, latest_turn, left_alone, tree

MB = 1 << 20
DAY = 86400


def size(sandbox):
    return sandbox.json("snapshots")[0]["bytes"]


def requests(sandbox):
    return [turn["request"] for turn in sandbox.json("turns")]


def let_days_pass(sandbox, days):
    with closing(sqlite3.connect(sandbox.storage / "snapshots/turns.db")) as database:
        seconds = days * DAY
        database.executescript(
            f"UPDATE turns SET started = started - {seconds}, last_at = last_at - {seconds};"
            f"UPDATE projects SET ended = ended - {seconds};"
            "UPDATE totals SET swept_at = 0"
        )


def test_past_the_size_limit_the_oldest_turns_go(sandbox, agent, project):
    sandbox.configure("undo.max_mb = 4")
    for number in range(5):
        (sandbox.home / "dump").write_bytes(content := os.urandom(MB))
        agent.turn(f"Delete dump {number}", "rm ~/dump")

    assert requests(sandbox) == ["Delete dump 4", "Delete dump 3", "Delete dump 2"]
    assert "2 earlier turns had to go" in sandbox.compass("turns").stdout
    assert size(sandbox) <= 4 * MB
    sandbox.compass("undo", "--yes", check=True)
    assert (sandbox.home / "dump").read_bytes() == content


def test_one_turn_cannot_outgrow_the_size_limit(sandbox, agent, project):
    sandbox.configure("undo.max_mb = 4")
    for number in range(8):
        (project / f"data/{number}.bin").write_bytes(os.urandom(MB))

    sandbox.prompt("Delete the data folder")
    assert "the turn is over undo.max_mb, 4 MB" in agent.shell("rm -r data").message
    sandbox.stop()

    assert 0 < len(left_alone(sandbox, "--yes")) < 8
    assert size(sandbox) <= 5 * MB


def test_old_turns_expire_with_their_contents(sandbox, agent, project):
    agent.turn("Delete the notes folder", "rm -r notes")
    old = latest_turn(sandbox)["id"]
    let_days_pass(sandbox, 2)
    agent.turn("Delete .env", "rm .env")
    assert len(requests(sandbox)) == 2

    let_days_pass(sandbox, 13)

    assert requests(sandbox) == ["Delete .env"]
    assert not is_stored(sandbox, b"Untracked.\n")
    assert "may have expired" in sandbox.compass("undo", old, "--yes").stderr
    sandbox.compass("undo", "--yes", check=True)
    assert (project / ".env").read_text() == "MODE=dev\n"


def test_switched_off_it_saves_nothing_and_what_was_saved_still_expires(sandbox, agent, project):
    agent.turn("Delete .env", "rm .env")
    latest_turn(sandbox)
    sandbox.configure("undo.enabled = false")
    agent.turn("Tidy up", "touch begun")  # it waits for any snapshot that makes copies
    sandbox.write({"notes/new.txt": "new\n"})

    sandbox.prompt(QUESTION)
    assert "undo.enabled is false" in sandbox.before(*bash("rm -r notes")).reason
    assert not is_stored(sandbox, b"new\n")

    let_days_pass(sandbox, 15)
    sandbox.event("SessionStart", source="startup")
    wait_for(lambda: not is_stored(sandbox, b"MODE=dev\n"), "the copy to expire")


def test_the_leftovers_of_a_killed_copy_are_swept(sandbox, agent, project):
    agent.turn("Delete .env", "rm .env")
    leftover = next((sandbox.storage / "snapshots/objects").iterdir()) / "tmp_obj_killed"
    leftover.write_bytes(b"x" * MB)
    let_days_pass(sandbox, 0)

    latest_turn(sandbox)
    assert not leftover.exists()


def test_caches_output_and_large_ignored_files_are_not_copied(sandbox, agent, project):
    left_out = {
        "node_modules/left-pad/index.js": "a cache\n",
        "src/__pycache__/app.pyc": "compiled\n",
        "dist/bundle.js": "output\n",
        "data/huge.csv": "x" * (MB + 1),
        **{f"corpus/{number}": "one of many\n" for number in range(201)},
    }
    sandbox.write({".gitignore": ".env\ndata/\nnode_modules/\ndist/\ncorpus/\n", **left_out})
    agent.turn("Run the tests", "sh -c true; touch done")
    latest_turn(sandbox)

    assert is_stored(sandbox, b"MODE=dev\n")
    assert not [name for name, text in left_out.items() if is_stored(sandbox, text.encode())]


def test_a_large_cache_is_deleted_without_a_copy_or_a_word(sandbox, agent, project):
    sandbox.write({f"node_modules/{number}": "a cache\n" for number in range(1001)})

    sandbox.prompt("Delete node_modules")
    assert agent.shell("rm -rf node_modules") == {}
    assert sandbox.stop() == {}

    assert not is_stored(sandbox, b"a cache\n")
    assert latest_turn(sandbox)["unsaved"][0].startswith("node_modules (a cache")


def test_the_home_folder_is_never_recorded_whole(sandbox, agent):
    sandbox.project = sandbox.home
    sandbox.write({"letters/a.txt": "a letter\n", "draft.txt": "a draft\n"})

    sandbox.prompt("Delete the draft")
    assert "it is your home folder" in agent.shell("rm draft.txt").message
    sandbox.stop()

    sandbox.compass("undo", "--yes", check=True)
    assert (sandbox.home / "draft.txt").read_text() == "a draft\n"
    assert not is_stored(sandbox, b"a letter\n")


def test_a_store_inside_the_project_never_saves_itself(sandbox, agent, project):
    sandbox.configure(f"storage_path = {json.dumps(str(project / 'store'))}")
    agent.turn("Rewrite util", "echo u > src/util.py")
    agent.turn("Rewrite util again", "echo v > src/util.py")

    assert [file["path"] for file in latest_turn(sandbox)["files"]] == ["src/util.py"]
    assert size(sandbox) < MB


def test_what_a_turn_changed_outlives_the_users_commits(sandbox, agent):
    # Enough that the record leaves some in git, in place of copying them.
    for number in range(8):
        (sandbox.project / f"{number}.bin").write_bytes(os.urandom(MB))
    sandbox.commit({"tidy": "rm *.bin"})
    before = tree(sandbox.project)
    agent.turn("Tidy up", "sh tidy")
    latest_turn(sandbox)
    sandbox.git("commit", "-qa", "--amend", "-m", "Without them")
    sandbox.git("reflog", "expire", "--expire=now", "--all")
    sandbox.git("gc", "-q", "--prune=now")

    sandbox.compass("undo", "--yes", check=True)
    assert tree(sandbox.project) == before


def test_the_store_is_private_and_its_words_are_masked(sandbox, agent, project):
    token = "ghp_" + "a1B2" * 9
    agent.turn(f"Use the token {token}", f"GH_TOKEN={token} touch done")

    assert token not in json.dumps(latest_turn(sandbox))
    folder = sandbox.storage / "snapshots"
    assert not [p for p in (folder, *folder.rglob("*")) if stat.S_IMODE(p.stat().st_mode) & 0o077]


def test_doctor_shows_the_size_and_clear_empties_the_store(sandbox, agent, project):
    (project / "notes/video").write_bytes(os.urandom(3 * MB))
    agent.turn("Delete the notes folder", "rm -r notes")
    latest_turn(sandbox)
    assert re.search(r"for undo: 1 turn, 3\.\d MB of 1,024 MB", sandbox.compass("doctor").stdout)

    assert sandbox.compass("snapshots", "clear", input="n\n").returncode == 1
    assert size(sandbox) > 3 * MB
    sandbox.compass("snapshots", "clear", input="y\n", check=True)
    assert (size(sandbox), requests(sandbox)) == (0, [])
