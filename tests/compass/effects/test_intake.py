"""Whose work a call takes, and what a push sends. Where it can be, git is run to compare."""

import time
from dataclasses import dataclass, field

import pytest

from compass.effects import branches
from compass.effects.impact import impact_of
from compass.model.authors import USER, Author, ToldAuthors
from tests.support.effects import IMAGINARY, effect, rows

TOKEN = "ghp_" + "a1B2" * 9

COMMITS = """
git commit -m x
git commit -am x
git commit --all --message=x
git add -A && git commit -m x
git stage . && git commit -m x
git add -u; git commit -m x
cd docs && git add . && git commit -m x
cd docs && git add -A && git commit -m x
git -C src add changed.py && git commit -m x
git commit -m x src
git commit -m x -i src
git commit -m x -- src/changed.py
git add notes && git commit -m x notes
git add '*.txt' && git commit -m x
git add *.txt && git commit -m x
git add . ':!notes' && git commit -m x
git add -A && git reset -q notes && git commit -m x
git add -A && git restore --staged docs src && git commit -m x
git reset -q && git add src && git commit -m x
git add -f .env dist && git commit -m x
git add -A && git commit -C HEAD
rm -r notes && git add -A && git commit -m x
git stash -q -- src && git commit -am x
git stash -q && git stash pop -q && git commit -am x
git -c alias.save='commit -a' save -m x
"""


@dataclass(frozen=True)
class Several(ToldAuthors):
    """Authors by file name. The rest is the user's."""

    by_name: dict = field(default_factory=dict)

    def of(self, paths):
        return {path: self.by_name.get(path.rpartition("/")[2], (USER,)) for path in paths}

    def touched(self, paths):
        return {path for path, who in self.of(paths).items() if Author("own") in who}


@pytest.fixture
def busy(sandbox, workspace):
    """It also has a staged file, and a new one at the top."""
    sandbox.write({"docs/guide.md": "Staged\n", "top.txt": "new\n"})
    sandbox.git("add", "docs")
    return workspace


def impact(command, workspace, authors=None):
    return impact_of(effect(command, workspace), workspace, authors)


def taken(command, workspace, verb, authors=None):
    intake = impact(command, workspace, authors).intake
    shares = intake.shares if intake else ()
    return sorted(name for share in shares if share.verb == verb for name in share.files)


def shell(sandbox, command):
    return sandbox.run(["bash", "-ec", command], check=True).stdout


def own(workspace, *names):
    return ToldAuthors({f"{workspace.project}/{name}" for name in names})


@pytest.mark.parametrize("command", rows(COMMITS))
def test_a_commit_takes_what_git_then_commits(sandbox, busy, command):
    expected = taken(command, busy, "commits")
    shell(sandbox, command)
    assert expected == sandbox.git("show", "--name-only", "--format=").split()


@pytest.mark.parametrize(
    "command",
    [
        *("git stash", "git stash -u", "git stash push -m x src", "git stash save my notes"),
        *("git stash --staged", "git stash push -u -- notes", "git stash -a"),
    ],
)
def test_a_stash_takes_what_git_then_stashes(sandbox, busy, command):
    if "src" in command or "-- notes" in command:
        sandbox.git("reset", "-q")  # a stash keeps a copy of the index, and leaves it in place
    expected = taken(command, busy, "stashes")
    shell(sandbox, command)
    assert expected == sorted(sandbox.git("stash", "show", "-u", "--name-only").split())


def test_each_way_of_taking_has_its_verb(busy):
    assert taken("git add notes", busy, "stages") == ["notes/idea.txt"]
    assert taken("git reset", busy, "unstages") == ["docs/guide.md"]
    assert taken("git reset --hard", busy, "discards") == ["docs/guide.md", "src/changed.py"]
    assert taken("git restore src", busy, "discards") == ["src/changed.py"]
    assert taken("git clean -fd", busy, "deletes") == ["notes/idea.txt", "top.txt"]
    assert taken("echo > top.txt", busy, "overwrites") == ["top.txt"]
    assert impact("git add src/clean.py; git switch -c fix", busy).intake is None
    assert impact("git add -A && git commit -m x", IMAGINARY).intake is None


def test_shares_are_by_author_with_live_sessions_first(busy):
    live = Author("other", "s2", "codex", time.time() - 70, is_live=True)
    authors = Several(
        by_name={
            "changed.py": (Author("own"), live),
            "guide.md": (Author("own"),),
            "top.txt": (Author("other", "s0", "claude"),),
        }
    )
    found = impact("git add -A && git commit -m x", busy, authors)
    assert found.facts() == [
        "It commits src/changed.py, which another live session (codex) changed 1 minute ago.",
        "It commits the user's own work in notes/idea.txt.",
        "It commits top.txt, which an earlier session (claude) changed.",
    ]
    assert found.intake.own == 1
    assert found.consequences == ("takes another session's work",)
    assert not impact("git commit -m x", busy, authors).facts()


def test_what_the_line_creates_is_its_own(workspace):
    found = impact("echo a > new.py && git add new.py && git commit -m x", workspace)
    assert (found.intake.own, found.intake.shares, found.consequences) == (1, (), ())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("git add $FILES && git commit -m x", "which files"),
        ("git add --pathspec-from-file list", "which files"),
        ("cd $DIR && git commit -am x", "where it runs"),
        ("echo notes >> .gitignore && git add -A", "what git ignores"),
    ],
)
def test_what_cannot_be_told_is_unknown(workspace, command, cause):
    found = impact(command, workspace)
    assert cause in found.intake.why_unknown and found.consequential
    assert "notes/idea.txt" not in " ".join(found.facts())


def test_files_that_are_forced_in(workspace):
    expected = {
        "git add -f dist": ("dist/app.js",),
        "git add --force dist/app.js src": ("dist/app.js",),
        "cd dist && git add -Af .": ("dist/app.js",),
        "touch dist/b.js && git add -f dist/b.js": ("dist/b.js",),
        "git add -f src notes": (),
        "git add -A": (),
    }
    assert {line: impact(line, workspace).intake.forced_in for line in expected} == expected


def test_new_files_that_look_like_secrets(sandbox, workspace):
    key = f"-----BEGIN PRIVATE KEY-----\n{'Ab1' * 40}\n-----END PRIVATE KEY-----\n"
    secrets = {"a/.env.local": "A=1", "a/id_ed25519": "x", "a/s.pem": key, "a/s.py": TOKEN}
    others = {"a/.env.example": "A=", "a/id_rsa.pub": "x", "a/login.py": "password = 'hunter22'"}
    sandbox.write(secrets | others | {"src/changed.py": TOKEN})
    found = impact("git add -A && git commit -m x", workspace, own(workspace, "a"))
    assert found.intake.secrets == tuple(secrets) and found.consequential
    assert TOKEN not in repr(found)
    sandbox.git("add", "a/s.py")
    assert impact("git commit -m x", workspace).intake.secrets == ("a/s.py",)
    assert impact("cp x .env.prod; git add .env.prod", workspace).intake.secrets == (".env.prod",)


def test_a_first_commit_is_measured_before_its_repository_exists(sandbox, workspace):
    (sandbox.project / ".git").rename(sandbox.root / "tmp/old")
    sandbox.write({".env.local": "A=1"})
    command = "git init && git add . && git commit -m First"
    found, expected = impact(command, workspace), taken(command, workspace, "commits")
    assert found.intake.secrets == (".env.local",) and not (sandbox.project / ".git").exists()
    shell(sandbox, command)
    assert expected == sandbox.git("ls-files").split()


def test_a_dropped_stash_loses_what_was_not_put_back(sandbox, workspace):
    def lost(command, authors=None):
        return taken(command, workspace, "discards", authors)

    assert lost("git stash && git stash drop") == ["src/changed.py"]
    sandbox.git("stash", "-u")
    both = ["notes/idea.txt", "src/changed.py"]
    for command in ("git stash drop", "git stash drop 'stash@{0}'", "git stash clear"):
        assert lost(command) == both and impact(command, workspace).loses_work
    assert lost("git stash drop", own(workspace, "notes")) == both[1:]
    assert lost("git stash apply && git stash drop") == lost("git stash drop 3") == []
    sandbox.git("stash", "apply")
    assert lost("git stash drop") == []


def test_a_file_that_only_the_session_changed_may_be_overwritten(workspace):
    command = "echo > src/changed.py"
    assert not impact(
        command, workspace, Several(by_name={"changed.py": (Author("own"),)})
    ).loses_work
    assert impact(
        command, workspace, Several(by_name={"changed.py": (Author("own"), USER)})
    ).loses_work


@pytest.mark.parametrize(
    "options",
    [
        *("-f", "-fd", "-ffd", "-fX", "-fdx -e top.txt", "-fd notes", "-f '*.txt'"),
        *("-fX -- store/a/x.pyc", "-fx store/a", "-fdX store/a/x.pyc notes"),
    ],
)
def test_a_clean_loses_what_git_then_removes(sandbox, busy, options):
    sandbox.write({".git/info/exclude": "store/\n", "store/a/x.pyc": "x", "store/b/data": "x"})
    sandbox.write({'odd "é".txt': "x", "nested/work": "x"})
    sandbox.git("-C", "nested", "init", "-q", "--template=")
    work = ["notes/idea.txt", "top.txt", ".env", "store/b/data", 'odd "é".txt', "nested/work"]
    expected = set(taken(f"git clean {options}", busy, "deletes")).intersection(work)
    shell(sandbox, f"git clean {options}")
    assert expected == {name for name in work if not (sandbox.project / name).exists()}


@pytest.fixture
def ahead(sandbox, workspace):
    """On `fix`, which has one commit that the remote has and two that it hasn't."""
    sandbox.git("stash", "-u")
    sandbox.git("init", "-q", "--bare", "../remote.git")
    sandbox.git("remote", "add", "origin", "../remote.git")
    sandbox.git("switch", "-qc", "fix")
    sandbox.commit({"pushed.py": "a"}, "Pushed")
    sandbox.git("push", "-qu", "origin", "main", "fix")
    sandbox.commit({"diary.md": "a"}, f"Note {TOKEN}")
    sandbox.commit({"mine.py": "a"}, "Mine")
    return workspace


def test_a_push_is_its_commits(ahead):
    assert impact("git push", ahead, own(ahead, "mine.py")).facts() == [
        'It pushes 2 commits: "Mine", "Note [REDACTED]".',
        "The push changes 2 files: diary.md, mine.py.",
        "No call of this session changed diary.md.",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "git push origin HEAD:main",
        "git push origin main",
        "git push origin HEAD~1:fix",
        "git push --all",
        "git switch -c new && git push -u origin new",
        "git checkout -b new main && git push origin HEAD",
        "git checkout main && git merge fix && git push",
        "echo a > b.py && git add -A && git commit -m New && git push",
        "git switch -c new; touch b; git add b; git commit -m New; git push origin new",
        'git switch main; touch b; git add b; git commit -m "$(echo New)"; git push',
    ],
)
def test_a_push_sends_what_the_remote_then_gains(sandbox, ahead, command):
    found = impact(command, ahead).outgoing
    end = "main" if "main" in command and "new" not in command else "--all"
    before = sandbox.git("-C", "../remote.git", "rev-parse", end).split()
    shell(sandbox, command)
    gained = ("-C", "../remote.git", "log", end, "--not", *before)
    subjects = sandbox.git(*gained, "--format=%s").replace(TOKEN, "[REDACTED]").splitlines()
    assert (sorted(found.subjects), found.why_unknown) == (sorted(subjects), "")
    assert sorted(found.files) == sorted(sandbox.git(*gained, "--format=", "--name-only").split())


def test_a_push_that_cannot_be_listed_says_so(ahead, monkeypatch):
    for command in ("git push origin $B", "git pull && git push", "git switch - && git push"):
        assert impact(command, ahead).outgoing.why_unknown, command
    assert impact("git push origin :fix", ahead).outgoing is None
    assert impact("git push", IMAGINARY).outgoing is None
    monkeypatch.setattr(branches, "MAX_COMMITS", 1)
    found = impact("git push", ahead).outgoing
    assert (found.commits, found.subjects, found.complete) == (2, ("Mine",), False)
