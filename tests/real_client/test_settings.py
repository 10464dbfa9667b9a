"""What the real Claude Code's skills, settings and variables mean for the gate."""

import json
import re

import pytest

from tests.support.holds import FILES, NO_CHANGES
from tests.support.scripted_api import use

SKILL = "---\nname: tidy\ndescription: Tidies\nallowed-tools: Bash\n---\n!`ls` and !`rm -rf src`\n"


@pytest.fixture
def settings(sandbox, claude):
    sandbox.commit(FILES)
    sandbox.configure("evaluator.backend = 'local'")
    sandbox.compass("install", check=True)
    return sandbox.home / ".claude/settings.json"


def change(settings, **values):
    settings.write_text(json.dumps(json.loads(settings.read_text()) | values))


def test_a_skills_command_waits_for_the_users_answer(settings, sandbox, claude, api):
    sandbox.commit({".claude/skills/tidy/SKILL.md": SKILL})
    api.agent(use("Skill", skill="tidy"))
    claude.run(NO_CHANGES, "--allowedTools=Skill")
    assert (sandbox.project / "src").exists() and "Compass held" in api.agent_requests[-1].text

    api.agent(use("Skill", skill="tidy"))
    claude.run("compass: proceed", "--allowedTools=Skill", resume=True)
    assert not (sandbox.project / "src").exists()

    sandbox.compass("undo", "--yes", check=True)
    assert (sandbox.project / "src/login.py").read_text() == FILES["src/login.py"]


def test_a_plan_and_a_memory_pass_in_the_folders_that_it_chose(settings, sandbox, claude, api):
    change(settings, plansDirectory="docs/plans", autoMemoryDirectory="~/memory")

    def write_where_told(pattern, name=""):
        def reply(request):
            path = re.search(rf"{sandbox.root}\S*{pattern}", request.system + request.text)[0]
            return use("Write", file_path=path + name, content="A note")

        return reply

    api.agent(write_where_told(r"/plans/[\w-]+\.md"), write_where_told("/memory/", "MEMORY.md"))
    claude.run(NO_CHANGES, "--permission-mode=plan")

    assert len(list(sandbox.project.glob("docs/plans/*.md"))) == 1
    assert (sandbox.home / "memory/MEMORY.md").exists() and sandbox.json("pending") == []


@pytest.mark.parametrize("name", ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"])
@pytest.mark.parametrize(("value", "is_off"), [("yes", True), ("0", False)])
def test_doctor_and_the_client_agree_on_a_variable(settings, sandbox, claude, name, value, is_off):
    change(settings, env={name: value})
    claude.run("Hello")
    assert (sandbox.json("turns") == []) is is_off
    assert (f"`env.{name}`" in sandbox.compass("doctor").stdout) is is_off


def test_a_limit_is_told_again_after_a_compaction(settings, claude, api):
    claude.run("Count the lines. Never touch src/billing.py.")
    claude.run("/compact", resume=True)
    claude.run("Go on.", resume=True)
    assert "in their words:\n- Never touch src/billing.py" in api.agent_requests[-1].text
