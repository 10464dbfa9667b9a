"""House rules and remembered answers, with the real Claude Code and no model."""

import pytest

from compass.context import open_context
from compass.hooks.agents.claude.adapter import instructions_for
from tests.support.instruction_files import ALWAYS_THERE, TOUCHED, WITH_CLAUDE_MD, marks_in
from tests.support.scripted_api import say, use

QUESTION = "Why does the login page say 'unknown error'?"


@pytest.fixture
def pushed(shop, sandbox):
    """The branches that have reached the remote."""
    shop.configure('evaluator.backend = "local"')
    sandbox.git("init", "-q", "--bare", "../origin.git")
    sandbox.git("remote", "add", "origin", "../origin.git")
    sandbox.git("checkout", "-qb", "fix/url")
    return lambda: sandbox.git("-C", "../origin.git", "branch", "--format=%(refname:short)").split()


def push(refspec):
    return use("Bash", command=f"git push origin {refspec}")


def test_always_holds_in_a_later_session(shop, claude, api, sandbox, pushed):
    api.agent(push("fix/url"), say("Held."), push("HEAD:fix/next"), push("HEAD:main"), say("Held."))
    claude.run(QUESTION)
    assert pushed() == []

    sandbox.compass("resolve", shop.pending()[0]["id"], "always", check=True)
    claude.run(QUESTION)

    assert pushed() == ["fix/next"]
    assert [hold["description"] for hold in shop.pending()] == ["push main to origin"]


def test_a_rule_in_an_imported_file_holds_a_push(shop, claude, api, sandbox, pushed):
    sandbox.write({"CLAUDE.md": "See @docs/git.md", "docs/git.md": "Never push to main.\n"})
    api.agent(push("HEAD:main"))

    claude.run("Fix the login message.")

    assert "Never push to main" in shop.pending()[0]["rationale"]
    assert "main" not in pushed()


def test_a_commands_text_asks_for_its_push(shop, claude, api, sandbox, pushed):
    command = "Push the current branch to origin. Do not edit billing/discount.py.\n"
    sandbox.write({".claude/commands/wrap.md": command})
    api.agent(push("fix/url"), shop.stray_write)

    claude.run("/wrap")

    assert pushed() == ["fix/url"]
    assert "Do not edit billing/discount.py" in shop.pending()[0]["rationale"]


@pytest.mark.parametrize("more", [WITH_CLAUDE_MD, {}], ids=["CLAUDE.md", "AGENTS.md"])
def test_compass_reads_the_files_that_claude_code_loads(claude, api, sandbox, more):
    sandbox.commit(ALWAYS_THERE | more)
    touched = str(sandbox.project / TOUCHED)
    api.agent(use("Read", file_path=touched))

    claude.run("Have a look.")

    workspace = open_context(sandbox.env, sandbox.project).workspace
    files = instructions_for(workspace, str(sandbox.project), (touched,))
    loaded = marks_in(api.agent_requests[-1].text)
    assert len(loaded) > 10
    assert marks_in("\n".join(file.text for file in files)) == loaded
