"""What only Claude Code has: commands in skills, and folders that its settings choose."""

import json

import pytest

from tests.support.holds import FILES, NO_CHANGES, write


def skill_command(sandbox, command):
    event = sandbox.tool_event("PreSkillShellCommand", "Bash", {"command": command})
    return sandbox.hook(event | {"command_name": "tidy", "invoked_by": "claude"})


def test_a_skills_command_is_checked_and_denied_since_it_has_no_dialog(sandbox):
    sandbox.commit(FILES)
    sandbox.prompt(NO_CHANGES)
    assert skill_command(sandbox, "git status") == {}
    held = skill_command(sandbox, "rm -rf src")
    assert (held.decision, held.specific["hookEventName"]) == ("deny", "PreSkillShellCommand")
    sandbox.prompt("compass: proceed")
    assert skill_command(sandbox, "rm -rf src").decision is None


@pytest.mark.parametrize("file", ["home/.claude/settings.json", "project/.claude/settings.json"])
@pytest.mark.parametrize(
    ("settings", "path", "decision"),
    [
        ({"plansDirectory": "./docs/plans/"}, "docs/plans/quiet-wren.md", None),
        ({"plansDirectory": "docs/[p]"}, "docs/[p]/quiet-wren.md", None),
        ({"plansDirectory": "src"}, "src/new.py", "ask"),
        ({"plansDirectory": "docs"}, "docs/deep/a.md", "ask"),
        ({"plansDirectory": "."}, "README.md", "ask"),
        ({"plansDirectory": "../home/out"}, "../home/out/a.md", "ask"),
        ({"plansDirectory": 7}, "7/a.md", "ask"),
        ({"autoMemoryDirectory": "~/memory"}, "../home/memory/MEMORY.md", None),
        ({"autoMemoryDirectory": "~/"}, "../home/MEMORY.md", "ask"),
        ({"autoMemoryDirectory": "memory"}, "memory/MEMORY.md", "ask"),
    ],
)
def test_plans_and_memory_pass_where_the_settings_put_them(sandbox, file, settings, path, decision):
    sandbox.commit(FILES)
    sandbox.prompt(NO_CHANGES)
    (sandbox.root / file).parent.mkdir(exist_ok=True)
    (sandbox.root / file).write_text(json.dumps(settings))
    assert sandbox.before(*write(path)).decision == decision


def test_an_agent_cannot_choose_such_a_folder_for_itself(sandbox):
    sandbox.prompt("Put the plans in docs, in .claude/settings.json.")
    arguments = {"file_path": ".claude/settings.json", "content": '{"plansDirectory": "docs"}'}
    assert "plansDirectory" in sandbox.before("Write", arguments).reason
