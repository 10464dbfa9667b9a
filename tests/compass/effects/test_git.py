"""Asking git, without running a repository's programs."""

import os

import pytest

from compass.base.git import Git, Uncommitted, git_variables, literal

NAMES = [f"{'d' * (n % 7)}{n}/{'é' * (n % 40)}{n}.txt" for n in range(30)] + ["a", "a*", "a\nb"]


def git_in(sandbox, folder=""):
    return Git(str(sandbox.project / folder), git_variables(sandbox.env))


def names(sandbox, entries):
    return sorted(entry.path.removeprefix(f"{sandbox.project}/") for entry in entries)


@pytest.mark.parametrize("form", ["plain", "version 4", "split", "sha256"])
def test_tracked_files_are_told_from_others_in_any_form_of_index(sandbox, form):
    sandbox.git("init", "-q", f"--object-format={'sha256' if form == 'sha256' else 'sha1'}")
    sandbox.commit(dict.fromkeys(NAMES[::2], "x"))
    sandbox.write(dict.fromkeys(NAMES[1::2], "x"))
    if form in ("version 4", "split"):
        sandbox.git("update-index", "--split-index" if form == "split" else "--index-version=4")
    git = git_in(sandbox)
    assert names(sandbox, git.tracked()) == sorted(NAMES[::2])
    assert names(sandbox, git.status(untracked="all")) == sorted(NAMES[1::2])
    assert git.tracked(literal([f"{sandbox.project}/a*"])) == []


def test_a_damaged_index_is_unknown(sandbox):
    sandbox.commit({"a": "x"})
    (sandbox.project / ".git/index").write_bytes(b"DIRC")
    assert (git_in(sandbox).tracked(), git_in(sandbox).status()) == (None, None)


def test_a_linked_worktree_has_its_own_index_and_branch(sandbox):
    sandbox.commit({"a": "x"})
    sandbox.git("worktree", "add", "-q", "../other")
    other = Git(str(sandbox.root / "other"))
    assert [file.path for file in other.tracked()] == [f"{sandbox.root}/other/a"]
    assert other.recent_branches() == ("other", "main")


def test_paths_are_absolute_from_any_folder(sandbox):
    sandbox.commit({"src/a": "x", "b": "x", ".gitignore": "*.log\n"})
    sandbox.write({"src/a": "y", "b": "y"})
    git, top = git_in(sandbox, "src"), sandbox.project
    assert git.status() == [Uncommitted(f"{top}/src/a", "modified", unstaged=True)]
    assert git.ignored([f"{top}/a.log", f"{top}/src/b.log", f"{top}/c"]) == {
        f"{top}/a.log",
        f"{top}/src/b.log",
    }
    assert git.ignored([f"{top}/c"]) == set()


def test_commits_come_with_their_subjects_and_files(sandbox):
    sandbox.commit({"src/a": "x", "b c": "x"})
    sandbox.commit(message="Nothing")
    sandbox.commit({"src/a": "y"}, message="Change a\n\nBecause.")
    commits = git_in(sandbox, "src").commits("HEAD", most=5)
    a, b = f"{sandbox.project}/src/a", f"{sandbox.project}/b c"
    assert [commit[1:3] for commit in commits] == [
        ("Change a", (a,)),
        ("Nothing", ()),
        ("Start", (b, a)),
    ]
    assert commits[0].id == git_in(sandbox).commit_id()


def test_the_recent_branch_follows_a_switch(sandbox):
    sandbox.commit()
    assert git_in(sandbox).recent_branches() == ("main", "main")
    sandbox.git("switch", "-qc", "fix")
    assert git_in(sandbox).recent_branches() == ("fix", "main")
    sandbox.git("switch", "-q", "--detach")
    assert git_in(sandbox).recent_branches() == ("", "main")


def test_programs_that_a_repository_names_are_not_run(sandbox):
    sandbox.commit({"a.txt": "x", ".gitattributes": "*.txt filter=own diff=own"})
    witness = sandbox.root / "tmp/ran"
    for key in ("core.fsmonitor", "filter.own.clean", "diff.own.textconv", "diff.external"):
        sandbox.git("config", key, f"touch {witness}; cat")
    sandbox.write({"a.txt": "y"})
    assert names(sandbox, git_in(sandbox).status()) == ["a.txt"]
    assert "+y" in git_in(sandbox).run("diff")
    assert not witness.exists()


def test_a_failure_or_a_missing_git_is_none(sandbox):
    assert git_in(sandbox).status() is None
    sandbox.commit()
    sandbox.env["PATH"] = str(sandbox.home)
    git = git_in(sandbox)
    assert (git.status(), git.branch(), git.commit_id(), git.ignored(["/a"])) == (None,) * 4


def test_a_touched_file_is_unchanged_and_the_index_is_left_alone(sandbox):
    sandbox.commit({"touched": "x", "edited": "x"})
    os.utime(sandbox.project / "touched", (1, 1))
    sandbox.write({"edited": "yy"})
    index = (sandbox.project / ".git/index").read_bytes()
    assert git_in(sandbox).changed_since("HEAD") == [f"{sandbox.project}/edited"]
    assert (sandbox.project / ".git/index").read_bytes() == index
