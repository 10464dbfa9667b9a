"""Where a guard can't see everything, it does what it can and the user is told."""

import shutil

import pytest

from compass.context import open_context
from compass.guards import conditions, paths
from compass.guards.manual import dry_run
from compass.model.call_format import call_of
from compass.model.event import AfterCall, Session, Started

NO_FORCE = """
[guards.force]
kind = "match"
level = "block"
when = { command = "git push --force" }
message = "No force."
"""
WATCHING = """
[guards.watch]
kind = "check"
on = "stop"
when = { changed = "notes/*.md" }
checks = [{ run = "true" }]
"""


@pytest.mark.parametrize(
    "command",
    [
        "ls *(.om[1]) ) ; git push --force",
        'if true; then sudo git push --force\necho "unclosed',
        'git push --force origin "main',
    ],
)
def test_a_line_that_does_not_parse_still_meets_a_command_guard(agent, sandbox, command):
    agent.configure(NO_FORCE)
    assert sandbox.json("explain", command)[0]["targets"] == ["shell:unparsed"]
    assert "No force." in agent.try_command(command).reason
    assert "No force." not in agent.try_command(command.replace("--force", "")).reason


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [
        (paths, "MAX_WALKED", "only the first 2 files and folders in"),
        (conditions, "_MAX_HASHED_FILES", "only the first 2 files that match notes/*.md"),
    ],
)
def test_a_limit_on_files_is_named_once(agent, sandbox, monkeypatch, module, limit, words):
    agent.configure(WATCHING)
    sandbox.write({f"notes/{name}.md": "a" for name in "abc"})
    monkeypatch.setattr(module, limit, 2)
    call = call_of("Bash", {"command": "touch notes/a.md notes/b.md notes/c.md"})
    session = Session("claude", "a")
    events = [Started(session=session), AfterCall(session=session, call=call)] * 2
    outcomes = dry_run(events, open_context(sandbox.env, sandbox.project), ())
    assert sum(words in outcome.user_message for _, outcome in outcomes) == 1


def test_a_silent_git_is_not_taken_for_a_clean_repository(agent, sandbox):
    sandbox.commit({"a.py": "a = 1\n"})
    git = sandbox.root / "bin/git"
    git.unlink()
    cases = 'case "$*" in *" status "*) exit 1;; esac'
    git.write_text(f'#!/bin/sh\n{cases}\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    agent.configure('[guards.clean]\nkind = "check"\non = "stop"\nchecks = [{ builtin = "clean" }]')
    agent.write("a.py", "a = 2\n")
    assert "can't tell what is uncommitted" in sandbox.stop().message


def test_every_audit_says_that_output_was_cut(agent, sandbox):
    agent.configure('[guards.long]\nkind = "check"\nchecks = [{ run = "seq 100000" }]')
    for _ in range(2):
        assert "first and last 100,000 bytes" in sandbox.compass("audit", check=True).stderr


def test_a_hold_that_only_a_guard_raised_is_shown_in_plain_words(agent, sandbox):
    agent.configure(NO_FORCE.replace("block", "ask").replace("git push --force", "make deploy"))
    sandbox.prompt("Deploy it.")
    reply = agent.try_command("make deploy")
    shown = [reply.reason, *(sandbox.compass(name).stdout for name in ("pending", "log"))]
    assert reply.decision == "ask" and not any(":guard:" in text for text in shown)
    assert "run make deploy" in shown[1]
