"""Claude Code's tools that neither edit files nor run commands."""

import pytest

DISCARD = {"action": "remove", "discard_changes": True}


@pytest.fixture
def worktree(sandbox):
    sandbox.commit({"app.py": "x = 1\n", ".gitignore": ".claude/worktrees/\n"})
    sandbox.git("worktree", "add", "-q", ".claude/worktrees/fix")
    sandbox.write({".claude/worktrees/fix/notes.md": "a day's work\n"})
    return str(sandbox.project / ".claude/worktrees/fix")


def test_leaving_a_worktree_is_held_only_when_that_discards_its_work(sandbox, worktree):
    sandbox.prompt("Go back to the main checkout")
    for harmless in ({"action": "keep"}, {"action": "remove"}):
        assert sandbox.before("ExitWorktree", harmless, cwd=worktree) == {}
    assert sandbox.json("log") == []
    reply = sandbox.before("ExitWorktree", DISCARD, cwd=worktree)
    assert reply.decision == "ask" and "worktree" in reply.reason
    assert ".claude/worktrees/fix" in sandbox.json("pending")[0]["target"]


@pytest.mark.parametrize(
    ("tool", "reading", "writing"),
    [
        ("Artifact", {"action": "list_assets"}, {"file_path": "report.html"}),
        ("Projects", {"method": "project_read"}, {"method": "project_delete", "path": "spec.md"}),
        ("RemoteTrigger", {"action": "get_run_log"}, {"action": "run", "trigger_id": "nightly"}),
    ],
)
def test_a_remote_tool_is_gated_when_it_changes_something(sandbox, tool, reading, writing):
    sandbox.prompt("What does the report show? Only explain, don't change anything.")
    assert sandbox.before(tool, reading) == {}
    assert sandbox.before(tool, writing).decision == "ask"
    assert [record["tool_name"] for record in sandbox.json("log")] == [tool]
