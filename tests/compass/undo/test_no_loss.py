"""An undo is never the cause of a loss, and does whatever Compass says that it can."""

import itertools
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.turns import (
    latest_turn,
    left_alone,
    let_the_clock_tick,
    live_database,
    run_until_killed,
    tree,
)

MB = 1 << 20
LAST_WEEK = (1e9, 1e9)


def old_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, LAST_WEEK)
    return path


@pytest.mark.parametrize(
    "command",
    ["fetch", "mv ~/Downloads/*.pdf notes/", "cp -p ~/Downloads/a.pdf notes; forget"],
    ids=["a script", "a move", "a copy, then a delete"],
)
def test_a_file_brought_from_outside_stays_somewhere(sandbox, agent, project, command):
    old_file(sandbox.home / "Downloads/a.pdf", "the only copy\n")
    agent.program("fetch", "mv ~/Downloads/*.pdf notes/")
    agent.program("forget", "rm ~/Downloads/a.pdf")
    agent.turn("Import the invoices", command)

    sandbox.compass("undo", "--yes")

    copies = [*project.rglob("a.pdf"), *(sandbox.home / "Downloads").glob("a.pdf")]
    assert {path.read_text() for path in copies} == {"the only copy\n"}


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("Downloads", "fetch"),
        ("Documents/tax/2026", "fetch ~/Documents/tax/2026"),
        ("Documents/tax/2026", "fetch ~/Documents/tax"),
        ("Documents/tax/2026", "fetch --from=~/Documents/tax/2026/a.pdf"),
        ("Documents/tax/2026", "fetch ../home/Documents/tax/2026/*.pdf"),
        ("Documents/tax/2026", "cd ~/Documents && fetch tax/2026/a.pdf"),
        ("Documents/tax/2026", "FROM=~/Documents/tax fetch"),
        ("../tmp/in", "fetch ../tmp/in/a.pdf"),
    ],
)
@pytest.mark.parametrize("deletes", [True, False])
def test_a_copy_stays_if_a_script_deleted_the_original(
    sandbox, agent, project, folder, command, deletes
):
    original = old_file(sandbox.home / folder / "a.pdf", "the only copy\n")
    let_the_clock_tick()
    agent.program("fetch", f"cat {original} > {project}/notes/b.pdf" + f"; rm {original}" * deletes)
    agent.turn("Import the invoice", command)

    left = left_alone(sandbox, "--yes")

    assert (project / "notes/b.pdf").exists() == deletes == ("notes/b.pdf" in left)


@pytest.mark.parametrize("source", ["../home/Documents/tax/a.txt", "notes/a.txt"])
@pytest.mark.parametrize("deletes", [True, False])
def test_a_copy_stays_if_the_user_has_deleted_the_original(
    sandbox, agent, project, source, deletes
):
    original = old_file(project / source, "the only copy\n")
    agent.turn("Copy it to src", f"cp {source} src/")
    latest_turn(sandbox)
    if deletes:
        original.unlink()

    sandbox.compass("undo", "--yes")

    assert (project / "src/a.txt").exists() == deletes


def test_a_copy_of_the_turns_own_draft_goes(sandbox, agent, project):
    draft = sandbox.root / "tmp/draft"
    agent.turn("Add b", f"echo b > {draft}", f"cp {draft} src/b.py", f"rm {draft}")
    assert left_alone(sandbox, "--yes") == {}
    assert not (project / "src/b.py").exists()


def test_an_archive_stays_if_its_script_removed_the_output_in_it(sandbox, agent, project):
    sandbox.commit({"pack.sh": "tar czf results.tgz out\nrm -rf out\n", ".gitignore": "out/\n"})
    old_file(project / "out/results.csv", "a week of runs\n")
    agent.turn("Pack the results", "sh pack.sh")

    assert "all that is left of out" in left_alone(sandbox, "--yes")["results.tgz"]


def test_a_brought_file_stays_though_it_was_edited_too(sandbox, agent, project):
    old_file(sandbox.home / "Downloads/a.txt", "the only copy\n")
    agent.program("fetch", "mv ~/Downloads/a.txt notes/")
    agent.turn("Import it and sign it", "fetch", "echo signed >> notes/a.txt")

    assert "the only copy" in left_alone(sandbox, "--yes")["notes/a.txt"]
    assert (project / "notes/a.txt").read_text() == "the only copy\nsigned\n"


def test_a_large_ignored_folder_that_a_script_moved_stays(sandbox, agent, project):
    for number in range(250):
        old_file(project / f"data/{number}.csv", f"row {number}\n")
    agent.program("publish", "mv data samples")
    agent.turn("Publish the samples", "publish")

    sandbox.compass("undo", "--yes")
    assert len(list(project.glob("*/*.csv"))) >= 251


def test_a_copy_whose_original_has_gone_since_stays(sandbox, agent, project):
    agent.turn("Copy the ideas", "cp notes/ideas.txt ideas.md")
    id = latest_turn(sandbox)["id"]
    agent.turn("Delete the notes", "rm -r notes")

    assert "the only copy" in left_alone(sandbox, id, "--yes")["ideas.md"]


def test_what_the_turn_wrote_and_then_moved_is_removed(sandbox, agent, project):
    before = tree(project)
    sandbox.prompt("Add a page")
    agent.shell("echo p > draft.md")
    os.utime(project / "draft.md", LAST_WEEK)
    agent.shell("mv draft.md page.md")
    sandbox.stop()

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before


def test_a_copy_whose_original_is_still_there_is_removed(sandbox, agent, project):
    old_file(project / "notes/old.txt", "from last week\n")
    before = tree(project)
    agent.turn("Back the notes up", "cp -a notes backup")

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project) == before


@pytest.mark.parametrize("had_one", [False, True], ids=["a new archive", "over an old one"])
@pytest.mark.parametrize("delete", ["rm -rf data", "wipe"])
def test_the_archive_of_what_was_lost_stays(sandbox, agent, project, delete, had_one):
    sandbox.configure("undo.max_file_mb = 1")
    sandbox.write({"data/dump.sql": "x" * (MB + 1)})
    agent.program("wipe", "rm -rf data")
    sandbox.write({"data.tgz": "last year's"} if had_one else {})
    agent.turn("Archive the data, and delete it", "tar czf data.tgz data", delete)

    assert "all that is left of data/dump.sql" in left_alone(sandbox, "--yes")["data.tgz"]
    assert "data/dump.sql" in sandbox.run(["tar", "tf", "data.tgz"], check=True).stdout


def rows_of(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return database.execute("SELECT COUNT(*) FROM orders").fetchone()[0]


@pytest.mark.parametrize("force", [(), ("--force",)], ids=["plain", "forced"])
def test_the_database_of_a_running_server_stays(sandbox, agent, project, force):
    with live_database(project / "dev.db") as server:
        server.add(50)
        sandbox.prompt("Rewrite util")
        agent.shell("touch begun")
        server.add(67)
        agent.edit("src/util.py", "x=1", "x=2")
        sandbox.stop()

        reasons = left_alone(sandbox, "--yes", *force)

        assert f"(process {server.pid}) has it open" in reasons["dev.db-wal"]
        assert (project / "src/util.py").read_text() == "x=1\n"
        server.add(1)
    assert rows_of(project / "dev.db") == 118


def test_a_database_that_changed_during_a_script_waits_for_its_server(sandbox, agent, project):
    with live_database(project / "dev.db") as server:
        server.add(50)
        sandbox.prompt("Run the seed script")
        sandbox.before("Bash", call := {"command": "sh seed"})
        server.add(67)
        sandbox.after("Bash", call)
        sandbox.stop()

        assert "stop that first" in left_alone(sandbox, "--yes")["dev.db-wal"]
    assert rows_of(project / "dev.db") == 117


def crash_after_adding(rows):
    """It leaves the new rows in the write-ahead log."""
    return (
        "import os, sqlite3; db = sqlite3.connect('dev.db', isolation_level=None);"
        "db.execute('PRAGMA journal_mode = WAL');"
        "db.execute('CREATE TABLE IF NOT EXISTS orders (item)');"
        f"db.executemany('INSERT INTO orders VALUES (?)', zip(range({rows})));"
    )


def test_a_closed_database_goes_back_whole_or_not_at_all(sandbox, agent, project):
    subprocess.run([sys.executable, "-c", crash_after_adding(5)], check=True, cwd=project)
    checkpoint = "db.execute('PRAGMA wal_checkpoint'); db.execute('DELETE FROM orders');"
    sandbox.write({"seed.py": f"{crash_after_adding(900)} {checkpoint} os._exit(0)"})
    agent.turn("Seed the database", f"{sys.executable} seed.py")
    after = tree(project)

    for part in ("dev.db", "dev.db-wal"):
        assert "part of a database" in left_alone(sandbox, part, "--force", "--yes")[part]
    assert tree(project) == after
    sandbox.compass("undo", "--yes", check=True)
    assert rows_of(project / "dev.db") == 5


def test_a_database_in_a_folder_goes_back_only_whole(sandbox, agent, project):
    sandbox.write({"pg/PG_VERSION": "16\n", "pg/base/1": "a\n", "pg/base/2": "b\n"})
    agent.program("migrate", "echo c > pg/base/1; echo d > pg/base/2")
    agent.turn("Migrate", "migrate")
    latest_turn(sandbox)
    sandbox.write({"pg/base/2": "the server's\n"})

    assert "part of a database" in left_alone(sandbox, "--yes")["pg/base/1"]
    assert (project / "pg/base/1").read_text() == "c\n"


def test_a_turn_that_only_answered_is_passed_over(sandbox, agent, project):
    agent.turn("Rewrite util", "echo u > src/util.py")
    sandbox.prompt("What does the app do?")
    agent.shell("cat src/app.py")
    latest_turn(sandbox)
    sandbox.write({"README.md": "the user's\n", "mine.txt": "mine\n"})
    sandbox.stop()

    sandbox.compass("undo", "--yes", check=True)

    assert (project / "src/util.py").read_text() == "x=1\n"
    assert (project / "README.md").read_text() == "the user's\n"
    assert (project / "mine.txt").exists()


@pytest.mark.parametrize("command", ["pytest -q", "grep -r x src"])
def test_a_command_that_writes_nothing_explains_nothing(sandbox, agent, project, command):
    sandbox.prompt("Rewrite util, and check it")
    agent.shell("echo u > src/util.py")
    latest_turn(sandbox)
    sandbox.before("Bash", {"command": command})
    sandbox.write({"README.md": "the user's\n"})
    sandbox.after("Bash", {"command": command})
    latest_turn(sandbox)
    sandbox.stop()

    assert "no call explains" in left_alone(sandbox, "--yes")["README.md"]
    assert (project / "README.md").read_text() == "the user's\n"

    sandbox.compass("undo", "README.md", "--yes", check=True)
    assert (project / "README.md").read_text() == "# Shop\nStaged.\n"


def test_the_preview_names_the_command_that_ran_as_a_file_changed(sandbox, agent, project):
    agent.program("tidy", "echo u > src/util.py")
    agent.turn("Tidy up", "tidy")

    preview = sandbox.compass("undo", "--dry-run", check=True).stdout
    assert "src/util.py  (changed while `tidy` ran)" in preview


def test_what_the_user_saved_just_before_a_script_comes_back(sandbox, agent, project):
    agent.program("tidy", "echo tidied > src/util.py")
    sandbox.prompt("Tidy up")
    agent.shell("touch begun")
    latest_turn(sandbox)
    sandbox.write({"src/util.py": "the user's\n"})
    agent.shell("tidy")
    sandbox.stop()

    sandbox.compass("undo", "--yes", check=True)
    assert (project / "src/util.py").read_text() == "the user's\n"


def test_a_file_that_the_user_changed_after_the_agent_stays(sandbox, agent, project):
    sandbox.prompt("Rewrite util")
    agent.write("src/util.py", "u\n")
    sandbox.write({"src/util.py": "u\nthe user's\n"})
    agent.edit("src/util.py", "u", "v")
    sandbox.stop()

    assert "may be your own" in left_alone(sandbox, "--yes")["src/util.py"]
    assert (project / "src/util.py").read_text() == "v\nthe user's\n"


@pytest.mark.parametrize("more", ["", "&& git add -A && git commit -qm Fresh"])
def test_a_repository_that_was_made_anew_comes_back(sandbox, agent, project, more):
    sandbox.git("pack-refs", "--all")
    history, status = sandbox.git("log", "--all"), sandbox.git("status", "--short")
    line = agent.turn(
        "Start the history afresh", f"rm -rf .git && git init -qb main {more}"
    ).message

    (id,) = re.findall(r"`compass undo (\w+)` takes it back", line)
    sandbox.compass("undo", id, "--yes", check=True)

    assert (sandbox.git("log", "--all"), sandbox.git("status", "--short")) == (history, status)
    sandbox.git("fsck")


def test_a_new_repository_that_the_user_has_used_stays(sandbox, agent, project):
    agent.turn("Start the history afresh", "rm -rf .git && git init -q")
    latest_turn(sandbox)
    sandbox.commit({"mine.txt": "mine\n"})
    repository = tree(project / ".git")

    assert "move it away first" in sandbox.compass("undo", "--force", "--yes").stdout
    assert tree(project / ".git") == repository


def with_feature_branch(sandbox):
    sandbox.commit({"a.txt": "main\n"})
    sandbox.git("switch", "-qc", "feature")
    sandbox.commit({"a.txt": "feature\n"})
    sandbox.commit({"b.txt": "feature\n"})
    tip = sandbox.git("rev-parse", "feature")
    sandbox.git("switch", "-q", "main")
    return tip


@pytest.mark.parametrize("and_back", ["", "&& git switch -q main"])
def test_the_way_back_from_a_commit_names_its_branch(sandbox, agent, and_back):
    tip = with_feature_branch(sandbox)
    main = sandbox.git("rev-parse", "main")
    work = "echo c > c.txt && git add c.txt && git commit -qm 'Add c'"
    agent.turn("Add c on feature, and commit", f"git switch -q feature && {work} {and_back}")

    (commit,) = [act for act in latest_turn(sandbox)["acts"] if act["words"] == "commit"]
    sandbox.run(["sh", "-c", commit["take_back"]], check=True)

    assert commit["commits"] == ["Add c"]
    assert (sandbox.git("rev-parse", "feature"), sandbox.git("rev-parse", "main")) == (tip, main)


def test_the_way_back_from_a_commit_on_a_new_branch(sandbox, agent):
    tip = with_feature_branch(sandbox)
    agent.turn("Commit", "git switch -qc fix feature && git commit -q --allow-empty -m Empty")

    sandbox.run(["sh", "-c", latest_turn(sandbox)["acts"][-1]["take_back"]], check=True)
    assert sandbox.git("rev-parse", "fix") == tip


def test_what_a_switch_of_branches_changed_is_gits_to_take_back(sandbox, agent):
    with_feature_branch(sandbox)
    agent.turn("Switch to feature, and extend a", "git switch -q feature", "echo more >> a.txt")

    output = sandbox.compass("undo", "--yes", check=True).stdout

    assert "b.txt  (git changed it in leaving the branch main)" in output
    assert "take it back with `git switch main`" in output
    assert sandbox.git("status", "--short") == ""


@pytest.mark.parametrize("setting", ["--object-format=sha256", "eol=crlf"])
def test_a_switch_loses_nothing_however_git_stores_it(sandbox, agent, setting):
    if setting.startswith("--"):
        sandbox.git("init", "-qb", "main", setting)
    else:
        sandbox.commit({".gitattributes": f"*.txt text {setting}\n"})
    with_feature_branch(sandbox)
    sandbox.git("switch", "-q", "feature")

    assert agent.turn("Switch to main", "git switch -q main") == {}


@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "without git"])
def test_turns_follow_a_renamed_project(sandbox, agent, in_git):
    (sandbox.commit if in_git else sandbox.write)({"a.txt": "a\n"})
    agent.turn("Delete a", "rm a.txt")
    id, old = latest_turn(sandbox)["id"], sandbox.project
    sandbox.project = old.rename(old.with_name("renamed"))

    assert latest_turn(sandbox)["id"] == id
    sandbox.compass("undo", id, "--yes", check=True)

    assert (sandbox.project / "a.txt").read_text() == "a\n"
    assert not old.exists()


def test_a_turn_never_lands_in_another_repository_or_an_empty_place(sandbox, agent):
    sandbox.commit({"a.txt": "a\n"})
    agent.turn("Delete a", "rm a.txt")
    id, old = latest_turn(sandbox)["id"], sandbox.project
    old.rename(old.with_name("renamed"))

    assert "no longer there" in sandbox.compass("undo", id, "--yes", cwd=sandbox.home).stderr
    assert not old.exists()

    old.mkdir()
    sandbox.commit({"other.txt": "another project\n"})
    assert "another project" in sandbox.compass("undo", id, "--yes", "--force").stderr
    assert not (old / "a.txt").exists()


def test_a_project_that_the_turn_deleted_comes_back(sandbox, agent, project, monkeypatch):
    monkeypatch.chdir(sandbox.home)
    before = tree(project)
    sandbox.prompt("Delete the whole project")
    id = latest_turn(sandbox)["id"]
    sandbox.before("Bash", call := {"command": f"rm -rf {project}"})
    shutil.rmtree(project)
    sandbox.after("Bash", call)

    sandbox.compass("undo", id, "--yes", cwd=sandbox.home, check=True)
    assert tree(project) == before


def test_a_nested_repository_that_a_script_removed_is_named(sandbox, agent, project):
    sandbox.git("clone", "-q", ".", "library")
    agent.program("wipe", "rm -rf library")
    before = tree(project)

    assert "1 of 5 could not be saved" in agent.turn("Tidy up", "wipe").message
    assert left_alone(sandbox, "--yes") == {"library/.git/": "its earlier content wasn't saved"}
    assert tree(project) == before


def test_a_submodule_that_a_script_removed_comes_back_whole(sandbox, agent, project):
    sandbox.git("clone", "-q", ".", "../library")
    sandbox.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library")
    agent.program("wipe", "rm -rf library")
    before = tree(project / "library", skip=())
    agent.turn("Tidy up", "wipe")

    sandbox.compass("undo", "--yes", check=True)
    assert tree(project / "library", skip=()) == before


def test_what_a_script_took_from_a_large_ignored_folder_is_named(sandbox, agent, project):
    sandbox.write({f"data/{number}.csv": "row\n" for number in range(250)})
    agent.program("prune", "rm data/7.csv")

    assert "deleted data/7.csv. 1 of 1 could not" in agent.turn("Tidy up", "prune").message


def test_a_folder_too_large_to_list_is_named(sandbox, agent, project, monkeypatch):
    monkeypatch.setattr("compass.authorship.scan.MAX_LISTED_IN_IGNORED_FOLDER", 220)
    sandbox.write({f"data/{number}.csv": "row\n" for number in range(250)})
    agent.program("prune", "rm data/7.csv; touch done")
    agent.turn("Tidy up", "prune")

    assert (
        "What a script changed in data/ is unknown" in sandbox.compass("undo", "--dry-run").stdout
    )


def test_a_damaged_copy_is_made_again_when_the_file_is_saved_again(sandbox, agent, project):
    agent.turn("Say hello", "touch begun")
    latest_turn(sandbox)
    for path in (sandbox.storage / "snapshots/objects").glob("*/*"):
        path.write_bytes(b"junk")
    agent.turn("Delete the ideas", "rm notes/ideas.txt")

    sandbox.compass("undo", "--yes", check=True)
    assert (project / "notes/ideas.txt").read_text() == "Untracked.\n"


def test_a_nested_repository_that_the_projects_script_removes_comes_back(sandbox, agent, project):
    sandbox.git("clone", "-q", ".", "library")
    sandbox.write({"wipe": "rm -rf library"})
    before = tree(project, skip=())

    assert "deleted library/.gitignore, library/README.md" in agent.turn("Tidy", "sh wipe").message
    sandbox.compass("undo", "--yes", check=True)
    assert tree(project, skip=()) == before


@pytest.mark.processes
def test_an_interrupted_undo_still_closes_a_read_only_folder(sandbox, agent, project):
    (project / "notes").chmod(0o555)
    before = tree(project)
    agent.turn("Delete the notes", "chmod u+w notes && rm -r notes")
    latest_turn(sandbox)

    for step in itertools.count(step=3):
        if not run_until_killed(["undo", "--yes"], step):
            break

    assert step > 3
    sandbox.compass("undo", "--yes")
    assert tree(project) == before
