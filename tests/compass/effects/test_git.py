"""Reading git's index, and running git without running a repository's programs."""

import os

import pytest

from compass.base.git import git
from compass.base.git_index import Indexed, look_up

NAMES = [f"{'d' * (n % 7)}{n}/{'é' * (n % 40)}{n}.txt" for n in range(300)] + ["a", "a.b", "a0/b"]


def indexed(sandbox, name, repository=None):
    repository = str(repository or sandbox.project)
    return look_up(repository, f"{repository}/{name}")


def test_the_index_agrees_with_git_on_every_file(sandbox):
    sandbox.commit(dict.fromkeys(NAMES[::2], "x"))
    sandbox.write(dict.fromkeys([*NAMES[1::2], "!first", "ÿlast"], "x"))
    sandbox.git("add", "--intent-to-add", NAMES[1])  # gives its entry more flags
    tracked = set(sandbox.git("ls-files", "-z").split("\0"))
    for name in [*NAMES, "!first", "ÿlast"]:
        assert indexed(sandbox, name) == Indexed(name in tracked, name in NAMES[::2]), name


def test_a_changed_file_is_not_untouched(sandbox):
    sandbox.commit({"a": "x"})
    os.utime(sandbox.project / "a", (1, 1))
    assert indexed(sandbox, "a") == Indexed(tracked=True, untouched=False)


def test_a_linked_worktree_has_its_own_index(sandbox):
    sandbox.commit({"a": "x"})
    sandbox.git("worktree", "add", "-q", "../other")
    assert indexed(sandbox, "a", sandbox.root / "other").tracked


@pytest.mark.parametrize("form", ["version 4", "split", "sha256", "cut", "empty"])
def test_an_index_in_another_form_is_left_to_git(sandbox, form):
    sandbox.git("init", "-q", f"--object-format={'sha256' if form == 'sha256' else 'sha1'}")
    sandbox.commit({"a": "x", "b": "x"})
    if form in ("version 4", "split"):
        sandbox.git("update-index", "--split-index" if form == "split" else "--index-version=4")
    elif form in ("cut", "empty"):
        os.truncate(sandbox.project / ".git/index", 40 if form == "cut" else 0)
    assert indexed(sandbox, "b") is None


def test_programs_that_a_repository_names_are_not_run(sandbox):
    sandbox.commit({"a.txt": "x", ".gitattributes": "*.txt filter=own diff=own"})
    witness = sandbox.root / "tmp/ran"
    for key in ("core.fsmonitor", "filter.own.clean", "diff.own.textconv", "diff.external"):
        sandbox.git("config", key, f"touch {witness}; cat")
    sandbox.write({"a.txt": "y"})
    assert git(str(sandbox.project), "status", "--porcelain") == " M a.txt\n"
    assert "+y" in git(str(sandbox.project), "diff")
    assert not witness.exists()


def test_a_failure_or_a_missing_git_is_none(sandbox, monkeypatch):
    assert git(str(sandbox.project), "status") is None
    sandbox.commit()
    monkeypatch.setenv("PATH", str(sandbox.home))
    assert git(str(sandbox.project), "status") is None
