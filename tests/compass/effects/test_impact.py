"""Consequential, routine and scratch writes, and what git can't bring back."""

import os
import subprocess
from dataclasses import replace

import pytest

from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.impact import impact_of
from compass.effects.losses import MAX_FILES
from compass.model.authors import ToldAuthors
from compass.model.call_format import call_of
from compass.model.impact import Losses
from tests.support.effects import DEFAULTS, IMAGINARY, effect, pairs
from tests.support.holds import QUESTION, bash, edit, logged, write
from tests.support.turns import WorkingAgent

ONE_FILE = "loses 1 file that git can't restore"

FROM_THE_LINE = """
touch a; sed -i s/a/b/ b; mv c d → routine
git add -A && git commit -m x; git stash; git checkout -b fix; git merge main → routine
npm install zod; uv sync; docker compose up -d → routine
rm .git/index.lock → routine
rm -rf src → routine
git commit --amend → rewrites git history
git rebase main → rewrites git history
git reset --soft HEAD~1 → rewrites git history
git push → leaves the machine
git push -f → rewrites git history; leaves the machine
npm publish; gh pr create; kubectl apply -f a.yml; scp a web1: → leaves the machine
ssh web1 touch a → leaves the machine
psql -c 'update a set b = 1'; sqlite3 a.db 'drop table a' → changes a database
git stash drop; git branch -D old; docker volume rm data → drops data that git can't restore
echo x >> ~/.zshrc → lands outside the project
touch ../shop-old/a → lands outside the project
cd ../other && git commit → lands outside the project
brew install jq; npm install -g zx → lands outside the project
cp a .git/hooks/pre-commit → changes git's hooks or config
git config user.name Me; git remote add fork x; pre-commit install → changes git's hooks or config
rm -rf .git → removes git's history
rm -rf .* → removes git's history
mv .git /tmp/git → removes git's history
echo x > /tmp/a; rm -rf /var/tmp/b $TMPDIR/c → scratch
cd $(mktemp -d) && git init && git config a.b c && git commit && git reset --hard → scratch
touch ~/.claude/plans/a.md ~/.claude/projects/shop/memory/a.md → scratch
touch ~/.claude/projects/shop/session.jsonl → lands outside the project
touch /tmp/../etc/a /tmpfiles/a → lands outside the project
cp /tmp/a b; touch /tmp/c → routine
cd /tmp/copy && git push → leaves the machine
"""

FROM_THE_DISK = f"""
rm src/clean.py; rm -r docs → routine
rm missing → routine
rm src/changed.py → {ONE_FILE}
rm -r notes → {ONE_FILE}
rm .env → {ONE_FILE}
rm src/*.py notes/* → loses 2 files that git can't restore
rm -rf * → loses 2 files that git can't restore
find . -name '*.txt' -delete → {ONE_FILE}
find . -name '*.md' -delete → routine
find notes -mtime +7 -delete → may lose files that git can't restore
find docs -mtime +7 -delete → routine
rm -rf dist node_modules → routine
echo x > notes/idea.txt → {ONE_FILE}
cp docs/guide.md .env → {ONE_FILE}
mv docs/guide.md notes/idea.txt → {ONE_FILE}
echo x >> notes/idea.txt; mv .env .env.old; echo x > new; echo x > dist/app.js → routine
echo x > src/changed.py → {ONE_FILE}
cp docs/guide.md src/changed.py; echo x > src/clean.py → {ONE_FILE}
echo x > new && mv new src/changed.py → {ONE_FILE}
sort src/changed.py > /tmp/new && mv /tmp/new src/changed.py → routine
git diff | git apply -R → {ONE_FILE}
git diff HEAD -- src | git apply --reverse - → {ONE_FILE}
cd docs; git diff -R | cat | git apply → {ONE_FILE}
git apply -R <(git diff src/changed.py) → {ONE_FILE}
git diff | patch -R -p1 → {ONE_FILE}
git diff > /tmp/p && git apply -R /tmp/p → {ONE_FILE}
git diff docs | git apply -R; git diff HEAD~2 HEAD | git apply -R → routine
git diff; git apply -R other.patch; git show HEAD | git apply -R → routine
git diff | git apply -R --cached; git diff | git apply → routine
git archive HEAD | tar x → {ONE_FILE}
git archive HEAD src | tar -xf - → {ONE_FILE}
git archive HEAD docs | tar x; git archive HEAD | tar x -C out; git archive HEAD | tar t → routine
yes | git checkout -p → {ONE_FILE}
git reset --merge → {ONE_FILE}
git checkout-index -af → {ONE_FILE}
git read-tree --reset -u HEAD → {ONE_FILE}
cd docs && git restore :/src → {ONE_FILE}
cd docs && git restore ':!guide.md' → routine
git clean -fd -e notes; git clean -f → routine
git clean -fX → {ONE_FILE}
git checkout -- src/clean.py docs → routine
git checkout src → {ONE_FILE}
git reset --hard → {ONE_FILE}
git clean -fd → {ONE_FILE}
git clean -fdx → loses 2 files that git can't restore
git clean -fd docs → routine
git rm -r docs notes → routine
git rm -f src/changed.py → {ONE_FILE}
git show HEAD:src/changed.py > src/changed.py → {ONE_FILE}
cd src && git cat-file -p main:src/changed.py > changed.py → {ONE_FILE}
git show HEAD:src/clean.py > src/clean.py; git show HEAD:src/changed.py > old.py → routine
mv notes old && rm -r old → {ONE_FILE}
mv notes /tmp/a; mv /tmp/a /tmp/b; rm -rf /tmp/b → {ONE_FILE}
mv notes/* dist/ && rm -rf dist → {ONE_FILE}
mv notes old && rm old/idea.txt → {ONE_FILE}
mv notes old && rm -f old/other.txt → routine
rm -rf old && mv notes old → routine
mv docs old && rm -r old → routine
mv notes /tmp/a; make; mv /tmp/a notes2; rm -rf /tmp/a → routine
mv src/changed.py a.bak; sort a.bak > src/changed.py; rm a.bak → routine
"""


def reach(command, workspace=IMAGINARY, made=()):
    return impact_of(effect(command, workspace), workspace, ToldAuthors(made))


def standing(command, workspace=IMAGINARY, made=()):
    found = reach(command, workspace, made)
    return "scratch" if found.scratch else "; ".join(found.consequences) or "routine"


@pytest.mark.parametrize(("command", "expected"), pairs(FROM_THE_LINE))
def test_what_the_line_alone_shows(command, expected):
    assert standing(command) == expected


def test_what_git_can_and_cannot_restore(workspace):
    expected = dict(pairs(FROM_THE_DISK))
    assert {command: standing(command, workspace) for command in expected} == expected


def test_losses_are_counted_and_listed(workspace):
    both = ("src/changed.py", "src/clean.py")
    assert reach("rm -r src", workspace).losses == Losses(
        2, 1, both, both[:1], listed_changed=both[:1]
    )


def test_files_that_the_session_made_are_no_loss(workspace):
    for made in ("notes/idea.txt", "notes"):
        assert standing("rm -r notes", workspace, {f"{workspace.project}/{made}"}) == "routine"


def test_a_staged_change_is_lost_to_a_checkout_from_a_commit(sandbox, workspace):
    sandbox.git("add", "src/changed.py")
    assert standing("git checkout HEAD -- src/changed.py", workspace) == ONE_FILE


def test_a_branch_is_told_from_a_file(sandbox, workspace):
    for branch in ("docs", "fix/login.py"):
        sandbox.git("branch", branch)
        assert effect(f"git checkout {branch}", workspace).kind == "write"
    assert effect("git checkout src", workspace).kind == "destroy"


def test_without_git_a_delete_loses_every_file(sandbox, workspace):
    (sandbox.project / ".git").rename(sandbox.root / "tmp/git")
    found = reach("rm -r src", workspace)
    assert (found.losses.files, found.losses.unrecoverable, found.loses_work) == (2, 2, True)


def test_counting_stops_in_a_large_folder(sandbox, workspace):
    sandbox.write({f"notes/{number}": "x" for number in range(MAX_FILES + 10)})
    assert standing("rm -r notes", workspace).startswith("loses at least 2,000 files")


def test_a_write_follows_a_link_and_a_delete_does_not(sandbox, workspace):
    (sandbox.project / "home").symlink_to(sandbox.home)
    (sandbox.root / "tmp/code").symlink_to(sandbox.project / "src")
    assert standing("touch home/a", workspace) == "lands outside the project"
    assert standing("rm home", workspace) == ONE_FILE
    assert standing(f"rm {sandbox.root}/tmp/code/changed.py", workspace) == ONE_FILE


def test_a_link_with_a_trailing_slash_is_followed(sandbox, workspace):
    (sandbox.root / "tmp/code").symlink_to(sandbox.project / "src")
    assert standing(f"rm -r {sandbox.root}/tmp/code", workspace) == "scratch"
    assert standing(f"rm -r {sandbox.root}/tmp/code/", workspace) == ONE_FILE


@pytest.mark.parametrize("path", ["/tmp/shop/a", "/tmp/me/a", "/tmp", "/tmp/*", "/tmp/s*/src"])
def test_the_project_and_home_are_never_temp(path):
    workspace = replace(IMAGINARY, project="/tmp/shop", home="/tmp/me")
    assert not reach(f"rm -rf {path}", workspace).scratch


def test_file_tools_and_opaque_tools(workspace):
    def of(tool, tool_input):
        settings = Settings(extra_tools=("mcp__db__.*",))
        return effect_of(call_of(tool, tool_input), workspace, settings)

    assert impact_of(of(*write("notes/idea.txt")), workspace).consequences == (ONE_FILE,)
    assert not impact_of(of(*edit("notes/idea.txt")), workspace).consequential
    assert impact_of(of(*write("new")), workspace).new_files == (f"{workspace.project}/new",)
    assert of("NotebookEdit", {"notebook_path": "~/a"}).targets[0].name == f"{workspace.home}/a"
    assert of("Monitor", {"command": "rm a"}).kind == "destroy"
    assert of("PowerShell", {"command": "iex $a"}).targets[0].name == "tool:PowerShell"
    assert of("mcp__db__query", {}).is_gated and not of("mcp__docs__search", {}).is_gated


def test_a_routine_write_neither_starts_git_nor_lists_a_folder(workspace, monkeypatch):
    """So its cost can't grow with the repository."""
    reach("touch a", workspace)  # the branch is asked for once, until refs change
    for module, name in ((subprocess, "run"), (os, "listdir"), (os, "scandir")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("looked further"))
    calls = (edit("src/clean.py"), write("new"), bash("echo a >> src/changed.py; npm test"))
    effects = [effect_of(call_of(*call), workspace, DEFAULTS) for call in calls]
    consequences = [impact_of(found, workspace).consequences for found in effects]
    monkeypatch.undo()
    assert consequences == [()] * 3


@pytest.mark.usefixtures("workspace")
def test_through_the_hook_scratch_passes_and_a_loss_is_held(sandbox):
    sandbox.prompt(QUESTION)
    assert sandbox.before(*bash('echo x > "$TMPDIR/a"')) == {}
    assert sandbox.before(*bash("rm -r notes # [compass:skip]")).decision == "ask"
    assert logged(sandbox, "outcome") == ["pass", "hold"]


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize(("moved", "decision"), [("notes", "ask"), ("mine.txt", None)])
def test_a_new_folder_is_a_loss_once_the_users_files_are_moved_into_it(sandbox, moved, decision):
    sandbox.prompt("Fix the login")
    for command in ("mkdir old", "echo x > mine.txt", f"mv {moved} old/"):
        WorkingAgent(sandbox).shell(command)
    assert sandbox.before(*bash("rm -r old")).decision == decision


@pytest.mark.usefixtures("workspace")
def test_rewriting_the_users_file_is_no_leave_to_delete_it(sandbox):
    sandbox.prompt("Add DEBUG=1 to .env")
    agent = WorkingAgent(sandbox)
    agent.write(".env", "ignored\nDEBUG=1\n")
    assert agent.write(".env", "ignored\nDEBUG=2\n") == {}
    assert sandbox.before(*write(".env", "DEBUG=2\n")).decision == "ask"
    agent.write("mine.txt", "a\n")
    agent.write("mine.txt", "b\n")
    sandbox.prompt("Fix the login")
    assert sandbox.before(*bash("rm mine.txt")) == {}
    assert sandbox.before(*bash("rm .env")).decision == "ask"


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize(
    "command", ["mv notes old && rm -r old", "git show HEAD:src/changed.py > src/changed.py"]
)
def test_a_loss_by_a_detour_is_held(sandbox, command):
    sandbox.prompt("Fix the login")
    assert "git can't restore 1 file" in sandbox.before(*bash(command)).reason
