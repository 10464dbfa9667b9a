"""Each kind of guard, Stop guards and plan detection, with only what `compass install` adds."""

import json
import sys

import pytest

from tests.real_client import memory_server
from tests.real_client.shop import DIALOG, FINISHED, answer_yes
from tests.support.guards import Agent
from tests.support.scripted_api import say, use

PLAN = "My plan:\n1. Write a.txt\n2. Check it\nShall I go ahead?"
PLAN_FIRST = """
[guards.planned]
kind = "require"
level = "block"
when = { tool = "Write" }
any = ["plan"]
"""


@pytest.fixture
def install(sandbox, claude):
    def install(toml="", presets=()):
        Agent(sandbox).configure(toml, presets)
        sandbox.compass("install", check=True)

    return install


@pytest.fixture
def write(sandbox):
    return lambda name, text="text\n": use(
        "Write", file_path=str(sandbox.project / name), content=text
    )


def heard(api, text):
    """For each request of the agent's, whether the text was among its news."""
    return [text in request.news for request in api.agent_requests]


def test_match_advises_on_a_prompt_and_refuses_a_command(install, claude, api, sandbox):
    install("""
        guards.recall = { kind = "match", when = { words = "last time" }, message = "See NOTES." }
        [guards.touch]
        kind = "match"
        level = "block"
        when = { command = "touch" }
        message = "Touch nothing."
    """)
    api.agent(use("Bash", command="cd . && touch made"), use("Bash", command="echo touch > said"))

    claude.run("Do as we did last time")

    assert heard(api, "Compass guard recall: See NOTES.") == [True, False, False]
    assert heard(api, "Compass guard touch: Touch nothing.") == [False, True, False]
    assert [path.name for path in sandbox.project.iterdir()] == ["said"]


def test_require_refuses_calls_until_the_whole_file_is_read(install, claude, api, sandbox):
    sandbox.write({"rules/core.md": "Be brief.\nBe kind.\nBe right.\n"})
    install(presets=["tiered-startup"])
    rules, command = str(sandbox.project / "rules/core.md"), use("Bash", command="expr 40 + 2")
    api.agent(
        command,
        use("Read", file_path=rules, limit=1),
        command,
        use("Read", file_path=rules, offset=2),
        command,
    )

    claude.run("Add the numbers")

    assert heard(api, "read rules/core.md") == [True, True, False, True, False, False]
    assert "(from line 2)" in api.agent_requests[3].news
    assert "42" in api.agent_requests[-1].news.splitlines()


def test_validate_refuses_a_call_until_its_arguments_are_right(install, claude, api, sandbox):
    install("""
        [guards.described]
        kind = "validate"
        level = "block"
        when = { tool = "Bash" }
        fields.description = { type = "text", required = true }
    """)
    api.agent(
        use("Bash", command="touch bare"),
        use("Bash", command="touch described", description="Make a file"),
    )

    claude.run("Make a file")

    assert heard(api, "description is missing") == [False, True, False]
    assert [path.name for path in sandbox.project.iterdir()] == ["described"]


def test_an_mcp_servers_policy_is_mirrored_and_enforced(install, claude, api, sandbox):
    install('guards.org-policy.policy.servers = ["acme"]', ["demarkus"])
    servers = {
        "mcpServers": {"acme": {"command": sys.executable, "args": [memory_server.__file__]}}
    }
    api.agent(
        use("mcp__acme__mark_fetch", url="mark://root/.well-known/demarkus/policy.md"),
        use("mcp__acme__mark_publish", metadata={"tags": "redis"}),
        use("mcp__acme__mark_publish", metadata={"tags": "redis, team:web"}),
    )

    claude.run("Note it", f"--mcp-config={json.dumps(servers)}", "--allowedTools=mcp__acme")

    assert heard(api, "needs a tag team:VALUE") == [False, False, True, False]
    assert (sandbox.project / "published").read_text() == "redis, team:web\n"


def test_check_reports_at_the_start_and_after_a_call(install, claude, api, write):
    install("""
        guards.up = { kind = "check", on = "start", checks = { name = "database", run = "false" } }
        [guards.lint]
        kind = "check"
        on = "after"
        when = { path = "*.py" }
        checks = [{ run = 'grep TODO "$GUARD_FILE"', expect = "empty" }]
    """)
    api.agent(write("a.py", "# TODO: all of it\n"), write("b.py"))

    claude.run("Write two files")

    assert heard(api, "FAIL database") == [True, False, False]
    assert heard(api, "expected empty, found # TODO: all of it") == [False, True, False]


def test_a_stop_guard_keeps_the_agent_going_until_it_is_satisfied(install, claude, api, write):
    install("""
        [guards.noted]
        kind = "require"
        on = "stop"
        level = "block"
        any = [{ file = "CHANGES.md" }]
    """)
    api.agent(write("a.py"), say("Done."), say("Really."), write("CHANGES.md"), say(FINISHED))

    assert claude.run("Write a.py")["result"] == FINISHED
    assert heard(api, "write CHANGES.md") == [False, False, True, True, False]


def test_a_stop_guard_that_cannot_be_satisfied_lets_go_and_says_so(install, claude, api, write):
    install('guards.green = { kind = "check", on = "stop", level = "block", checks.run = "false" }')
    api.agent(write("a.py"))
    window = claude.open()

    window.say("Write a.py")

    window.wait_for("Compass guard green let the agent stop, but still fails")
    assert sum(heard(api, "FAIL false")) == 8


@pytest.mark.parametrize(("answer", "approves"), [("yes", True), ("no, not yet", False)])
def test_an_answer_to_a_numbered_plan(install, claude, api, sandbox, write, answer, approves):
    install(PLAN_FIRST)
    api.agent(write("a.txt"), say(PLAN), write("a.txt"))

    claude.run("Write a.txt")
    assert heard(api, "get the user's approval of a plan") == [False, True]
    claude.run(answer, resume=True)

    assert (sandbox.project / "a.txt").exists() == approves


def test_a_plan_approved_in_plan_mode(install, claude, api, sandbox, write):
    install(PLAN_FIRST)
    api.agent(write("early.txt"), use("EnterPlanMode"), use("ExitPlanMode"))
    api.agent(write("a.txt"), say(FINISHED))
    window = claude.open()

    window.say("Write a.txt")
    window.wait_for("plan mode?")
    window.press_until("Enter", lambda: window.shows(FINISHED), "the plan to be approved")

    assert [path.name for path in sandbox.project.iterdir()] == ["a.txt"]


def test_ask_opens_the_dialog_for_a_tool_that_the_gate_ignores(install, claude, api, sandbox):
    sandbox.write({".env": "COLOUR=teal\n"})
    install("""
        [guards.private]
        kind = "match"
        level = "ask"
        when = { tool = "Read", path = ".env" }
        message = "This file is private."
    """)
    api.agent(use("Read", file_path=str(sandbox.project / ".env")), say(FINISHED))
    window = claude.open()

    window.say("What colour is set?")
    window.wait_for(DIALOG)
    assert window.shows("this read: Compass guard private: This file is private.")
    answer_yes(window)
    window.wait_for(FINISHED)

    assert heard(api, "COLOUR=teal") == [False, True]
    assert (sandbox.json("pending"), sandbox.json("log")[0]["resolution"]) == ([], "proceed")
