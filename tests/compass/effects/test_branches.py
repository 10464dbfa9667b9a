"""What is measured of branches, pushes, rewrites and stored data."""

import pytest

from compass.effects.impact import impact_of
from tests.support.effects import IMAGINARY, effect, rows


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


def test_the_default_branch_is_the_remotes_head_while_that_branch_exists(sandbox, published):
    sandbox.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/fix")
    assert impact("git push origin fix", published).pushes[0].to_default
    assert not impact("git push origin main", published).pushes[0].to_default

    # As after the remote has renamed its default branch, and a fetch has pruned the old name.
    sandbox.git("update-ref", "-d", "refs/remotes/origin/fix")
    assert impact("git push origin main", published).pushes[0].to_default


def test_gits_own_settings_choose_the_remote_and_the_branch(sandbox, published):
    settings = {"push.default": "upstream", "branch.fix.remote": "up", "branch.fix.merge": "dev"}
    for key, value in settings.items():
        sandbox.git("config", key, value)
    sandbox.git("update-ref", "refs/remotes/up/dev", "HEAD~")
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


PUSHES = """
git push origin "$(git branch --show-current)"
git push origin `git rev-parse --abbrev-ref HEAD`
git push origin $(git symbolic-ref -q HEAD)
b=$(git branch --show-current); git switch main; git push origin $b
git switch main; git push origin $(git symbolic-ref --short HEAD)
git switch -c new && git push $(git remote) "$(git branch --show-current)"
git push origin $(git rev-parse HEAD):refs/heads/main
git push origin :main
git push origin --delete main
git push origin fix:main fix:refs/heads/new v1
git -c alias.up='push origin' up HEAD:main
git -c 'alias.up=!git switch main && git push origin HEAD' up
git -c push.default=upstream push
git -c Push.Default=tracking push origin fix
git -c push.default=upstream push origin HEAD
git -c push.default=current push
git -c remote.origin.push=HEAD:refs/heads/main push
git -c 'remote.origin.push=refs/heads/*:refs/heads/me/*' push origin fix
git --git-dir=.git push origin HEAD
"""


@pytest.mark.parametrize("command", rows(PUSHES))
def test_a_push_goes_where_git_then_sends_it(sandbox, published, command):
    sandbox.git("init", "-q", "--bare", "-b", "none", "../remote.git")
    sandbox.git(
        "push", "-q", "origin", "main" if "delete" in command or " :" in command else "v1:x"
    )
    sandbox.git("config", "branch.fix.remote", "origin")
    sandbox.git("config", "branch.fix.merge", "refs/heads/main")

    def branches():
        listing = ("-C", "../remote.git", "branch", "--format=%(refname:short)")
        return set(sandbox.git(*listing).split())

    before, (push,) = branches(), impact(command, published).pushes
    sandbox.run(["bash", "-ec", command], check=True)
    assert (push.remote, set(push.branches)) == ("origin", before ^ branches())


@pytest.mark.parametrize(
    "command",
    [
        "git config push.default upstream && git push",
        "git branch -u origin/main && git push",
        "git -c include.path=other push",
        "git switch -c new origin/main && git -c push.default=upstream push",
        "gh pr checkout 3 && git push origin $(git branch --show-current)",
        "git switch - && git push origin $(git branch --show-current)",
        "git push origin $(git branch --show-current | tr a b)",
        "git -c push.default=matching push",
    ],
)
def test_a_push_that_the_line_steers_unseen_may_go_anywhere(published, command):
    assert impact(command, published).pushes[0].branches is None


def test_settings_can_force_a_push(sandbox, published):
    assert impact("git config user.name Me && git push", published).pushes[0].branches == ("fix",)
    assert impact("git -c remote.origin.mirror=true push", published).rewrites_shared
    sandbox.git("config", "remote.origin.push", "+HEAD:refs/heads/main")
    (target,) = effect("git push", published).targets
    assert (target.action, target.push.forced, target.push.branches) == ("rewrite", True, ("main",))


def test_resetting_a_branch_by_a_switch_is_a_rewrite(published):
    expected = {
        "git switch -C fix HEAD~1": ("rewrite", False),
        "git switch --force-create=fix HEAD~2": ("rewrite", True),
        "git checkout -B fix main": ("rewrite", True),
        "git switch -C new main": ("record", False),
        "git reset $(git merge-base main HEAD)": ("rewrite", True),
    }
    found = {
        line: (effect(line, published).targets[0].action, impact(line, published).rewrites_shared)
        for line in expected
    }
    assert found == expected
