"""What is measured of branches, pushes, rewrites and stored data."""

import pytest

from compass.effects.impact import impact_of
from tests.support.effects import IMAGINARY, effect


def impact(command, workspace=IMAGINARY):
    return impact_of(effect(command, workspace), workspace)


@pytest.fixture
def published(sandbox, workspace):
    """On `fix`, with one commit that the remote has and one that it hasn't."""
    sandbox.git("remote", "add", "origin", "../remote.git")
    sandbox.git("update-ref", "refs/remotes/origin/main", "HEAD")
    sandbox.git("switch", "-qc", "fix")
    sandbox.git("commit", "-qm", "Pushed", "--allow-empty")
    sandbox.git("update-ref", "refs/remotes/origin/fix", "HEAD")
    sandbox.git("commit", "-qm", "Local", "--allow-empty")
    sandbox.git("tag", "v1")
    sandbox.git("pack-refs", "--all")
    return workspace


def test_where_a_push_goes(published):
    expected = {
        "git push": ("origin", ("fix",), False),
        "git push -u fork HEAD": ("fork", ("fix",), False),
        "git push origin HEAD:refs/heads/main": ("origin", ("main",), True),
        "git checkout main && git merge fix && git push": ("origin", ("main",), True),
        "git switch -c new; cd src; git push": ("origin", ("new",), False),
        "git checkout - && git push": ("origin", None, None),
        "git push origin $BRANCH": ("origin", None, None),
        "git push origin v1": ("origin", (), False),
        "git push --all": ("origin", None, True),
    }
    pushes = {command: impact(command, published).pushes[0] for command in expected}
    assert {c: (p.remote, p.branches, p.to_default) for c, p in pushes.items()} == expected
    found = impact("git push origin +fix", published)
    assert (found.branch, found.default_branch, found.pushes[0].forced) == ("fix", "main", True)
    assert (
        found.pushes[0].in_project and not impact("git -C ~ push", published).pushes[0].in_project
    )


def test_gits_own_settings_choose_the_remote_and_the_branch(sandbox, published):
    settings = {"push.default": "upstream", "branch.fix.remote": "up", "branch.fix.merge": "dev"}
    for key, value in settings.items():
        sandbox.git("config", key, value)
    sandbox.git("symbolic-ref", "refs/remotes/up/HEAD", "refs/remotes/up/dev")
    (push,) = impact("git push", published).pushes
    assert (push.remote, push.branches, push.to_default) == ("up", ("dev",), True)


def test_whether_rewritten_commits_are_shared(published):
    expected = {
        "git commit --amend": False,
        "git reset HEAD~1": False,
        "git rebase --continue": False,
        "git reset --hard HEAD~2": True,
        "git rebase -i main": True,
        "git checkout main; git commit --amend": True,
        "git filter-branch": True,
        "git push -f": True,
        "git rebase $BASE": None,
    }
    assert {command: impact(command, published).rewrites_shared for command in expected} == expected


def test_a_replay_knows_only_what_the_line_says():
    found = impact("git commit --amend; git push")
    (push,) = found.pushes
    assert (found.branch, found.rewrites_shared, push.remote, push.branches) == (None,) * 4


@pytest.mark.parametrize(
    ("command", "destroys"),
    [
        ("psql -c 'drop table a'", True),
        ("sqlite3 a.db 'delete from a'", True),
        ("cd /tmp/app && docker compose down -v", True),
        ("docker system prune -af --volumes", True),
        ("docker exec db dropdb shop", True),
        ("kubectl delete pvc data", True),
        ("prisma migrate reset", True),
        ("psql -c 'insert into a values (1)'", False),
        ("docker compose down; docker rm web; git branch -D db; rm a.sql", False),
    ],
)
def test_destroying_a_database_or_a_volume(command, destroys):
    assert bool(impact(command).destroys_data) == destroys
