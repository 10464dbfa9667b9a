"""What wasn't counted is never called safe, and only evidence makes a file disposable."""

import os
import shutil
from dataclasses import replace

import pytest

from compass.base.git import Budget
from compass.effects import losses, paths
from compass.effects.impact import impact_of
from compass.effects.places import disposable_among, in_main_tree
from tests.support.effects import IMAGINARY, effect
from tests.support.holds import bash, edit, write

ASKED = "Fix the typo in the heading of docs/guide.md, and then check that it renders properly."


def impact(command, workspace):
    return impact_of(effect(command, workspace), workspace)


def lost(command, workspace):
    found = impact(command, workspace)
    return found.loses_work, found.losses and found.losses.listed_unrecoverable


def is_disposable(path, workspace):
    return disposable_among([path], workspace) == (path,)


def many_packages(sandbox):
    sandbox.write({f"node_modules/a/{number}.js": "" for number in range(2100)})


def add_submodule(sandbox):
    sandbox.write({"libs/core/kept.py": "a = 1\n", "libs/core/changed.py": "a = 1\n"})
    for arguments in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start")):
        sandbox.git("-C", "libs/core", *arguments)
    sandbox.git("submodule", "add", "./libs/core", "libs/core")
    sandbox.git("submodule", "absorbgitdirs")
    sandbox.git("commit", "-qm", "Add a submodule")


def change_submodule(sandbox):
    add_submodule(sandbox)
    sandbox.write({"libs/core/changed.py": "a = 2  # not committed\n"})


def wrap_git(sandbox, on_status):
    """The worker finds this git first."""
    script = sandbox.root / "bin/git"
    script.unlink()
    cases = f'case "$*" in *" status "*) {on_status};; esac'
    script.write_text(f'#!/bin/sh\n{cases}\nexec {shutil.which("git")} "$@"\n')
    script.chmod(0o755)


@pytest.mark.parametrize(
    ("prepare", "command"),
    [
        (many_packages, "rm -rf node_modules notes"),
        (lambda sandbox: wrap_git(sandbox, "sleep 1.1"), "rm -rf notes"),
        (lambda sandbox: wrap_git(sandbox, "exit 1"), "rm -rf notes"),
        (lambda sandbox: shutil.rmtree(sandbox.project / ".git"), "rm -rf notes"),
        (change_submodule, "rm -rf libs"),
        (lambda sandbox: sandbox.write({"src/builders/new.py": "a"}), "rm -rf src/builders"),
        (lambda sandbox: sandbox.write({"src/target/new.py": "a"}), "rm -rf src/target"),
    ],
    ids=["many", "slow", "broken", "no git", "submodule", "builders", "target"],
)
@pytest.mark.usefixtures("workspace")
def test_an_unasked_delete_of_untracked_work_is_held(sandbox, prepare, command):
    prepare(sandbox)
    assert "files that git can't restore" in sandbox.compass("explain", command).stdout.replace(
        "1 file ", "files "
    )
    sandbox.prompt(ASKED)
    reply = sandbox.before(*bash(command))
    assert reply.decision == "ask" and "git can restore" not in reply.reason


def test_a_cache_is_not_walked_and_hides_nothing(sandbox, workspace, monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert lost("rm -rf node_modules notes", workspace) == (True, ("notes/idea.txt",))
    assert lost("rm -rf node_modules dist/* node_modules/*", workspace) == (False, None)
    assert impact("rm -rf ./*", workspace).losses.unrecoverable == 2
    monkeypatch.undo()
    assert not any("node_modules" in path for path in listed)


def test_a_submodule_is_counted_as_its_own_repository(sandbox, workspace):
    add_submodule(sandbox)
    assert lost("rm -rf libs", workspace) == (False, ())
    sandbox.write({"libs/core/changed.py": "a = 2\n", "libs/core/new.py": "b\n"})
    both = ("libs/core/changed.py", "libs/core/new.py")
    for command in ("rm -rf libs", "rm -rf libs/core", "rm libs/*/*.py", "git rm -rf libs"):
        assert lost(command, workspace) == (True, both), command


def test_a_change_that_git_was_told_to_overlook_is_lost(sandbox, workspace):
    sandbox.git("update-index", "--skip-worktree", "docs/guide.md")
    sandbox.write({"docs/guide.md": "My own\n"})
    assert lost("rm -r docs", workspace) == (True, ("docs/guide.md",))


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("MAX_ENTRIES", 1, "files at most"),
        ("MAX_TARGETS", 1, "targets at most"),
    ],
)
def test_past_a_limit_the_loss_is_unknown_and_the_limit_named(
    workspace, monkeypatch, limit, value, words
):
    monkeypatch.setattr(losses, limit, value)
    found = impact("rm -r docs notes", workspace)
    assert (found.loses_work, found.losses.unrecoverable) == (None, None)
    assert words in found.consequences[0]


def test_once_gits_time_is_spent_the_loss_is_unknown(workspace):
    found = impact("rm -r docs notes", replace(workspace, git_budget=Budget(spent=5)))
    assert (found.loses_work, found.losses.unrecoverable) == (None, None)
    assert "took more than 4 s" in found.consequences[0]


def test_a_replay_cannot_tell_what_a_delete_loses():
    assert impact("rm -r notes", IMAGINARY).loses_work is None
    assert impact("rm -r node_modules web/dist", IMAGINARY).loses_work is False


def test_disposable_takes_evidence(sandbox, workspace):
    sandbox.commit({".gitignore": "dist/\nlogs/*\n*.env\n*.log\ndata/\n", "build/make.sh": "a"})
    sandbox.write(
        {"env/pyvenv.cfg": "", "out/plan.md": "a", "public/a.env": "a", "data/out/a": "a"}
    )
    disposable = ["dist", "web/dist/a.js", "logs/a", "a.log", "env/lib/a.py", "src/__pycache__"]
    work = ["build", "build/make.sh", "out", "public/a.env", "src/builders", "src/target/a.rs"]
    found = [n for n in disposable + work if is_disposable(f"{workspace.project}/{n}", workspace)]
    assert found == disposable
    assert lost("rm -r data", workspace) == (True, ("data/out/a",))
    assert not is_disposable(f"{IMAGINARY.project}/src/target/a.rs", IMAGINARY)


def test_outside_git_only_a_builds_own_folder_is_disposable(sandbox, workspace):
    shutil.rmtree(sandbox.project / ".git")
    assert lost("rm -r dist", workspace) == (True, ("dist/app.js",))
    sandbox.write({"package.json": "{}", sandbox.home / "todo": "a"})
    assert lost("rm -r dist", workspace) == (False, None)
    assert lost("echo a > src/clean.py", workspace) == (False, ())
    assert lost("echo a > ~/todo", workspace) == (True, ("~/todo",))


def test_a_disk_that_ignores_case_is_asked_for_the_spelling(workspace, monkeypatch):
    monkeypatch.setattr(paths, "ignores_case", lambda folder: True)
    assert lost("rm -r Notes", workspace) == (True, ("notes/idea.txt",))


def test_a_worktrees_files_are_the_projects(sandbox, workspace):
    sandbox.git("worktree", "add", "-q", "trees/fix")
    for folder in ("trees/fix", ".claude/worktrees/a"):
        path = f"{workspace.project}/{folder}/src/a.py"
        assert in_main_tree(path, workspace) == f"{workspace.project}/src/a.py"
    assert in_main_tree(f"{workspace.project}/trees/a", workspace).endswith("/trees/a")


@pytest.mark.parametrize("call", [edit, write])
def test_an_agents_folder_under_the_temp_folder_is_no_scratch(sandbox, call):
    sandbox.env["CLAUDE_CONFIG_DIR"] = str(folder := sandbox.root / "tmp/claude")
    sandbox.write({folder / "CLAUDE.md": "Be brief.\n"})
    sandbox.prompt("Why is the answer so short? Only explain it, and don't change anything yet.")
    assert sandbox.before(*write(str(folder / "plans/a.md"))) == {}
    assert sandbox.before(*call(str(folder / "CLAUDE.md"))).decision == "ask"
    assert [row["reason"] for row in sandbox.json("log")] == ["low_confidence", "scratch"]
