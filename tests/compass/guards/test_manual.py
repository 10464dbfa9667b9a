"""The examples in guards.md and presets.md of docs/reference, as they stand there."""

import re
import shlex
import tomllib
from pathlib import Path

from compass.guards.definition.loading import known_keys, presets
from tests.support.guards import SEND, is_held

DOCS = Path(__file__).parents[3] / "docs/reference"
GUARDS, PRESETS = ((DOCS / page).read_text() for page in ("guards.md", "presets.md"))


def blocks(page, language="toml"):
    return re.findall(rf"```{language}\n(.*?)```", page, re.S)


def example(text):
    (found,) = (block for block in blocks(GUARDS + PRESETS) if text in block)
    return found


def test_every_example_is_valid(agent, sandbox):
    for block in blocks(GUARDS + PRESETS):
        sandbox.configure(block)
        assert "fault" not in agent.start().message, block
        tables = tomllib.loads(block)["guards"]
        assert {id for id in tables if tables[id].get("enabled", True)} <= set(agent.listed())


def test_the_first_screen_leads_to_a_working_guard(agent, sandbox):
    agent.configure_project(blocks(GUARDS)[0])
    command, _, output = blocks(GUARDS, "console")[0].partition("\n")
    shown = sandbox.compass(*shlex.split(command.removeprefix("$ compass")), check=True)
    assert (shown.stdout, shown.stderr) == (output, "")
    assert sandbox.compass("install", check=True).stderr == ""
    assert "new branch" in agent.try_command("git push -f").reason


def test_the_conditions_example(agent, sandbox):
    agent.configure(example("no-debug-prints"))
    replies = [agent.write(name, "console.log(1)")[0] for name in ("a.js", "scripts/a.js", "b.js")]
    assert [reply.context.rpartition(" ")[2] for reply in replies] == ["a.js.", "", "b.js."]
    assert agent.write("c.js", "console.log(1)")[0].decision == "deny"
    sandbox.write({".debugging": ""})
    assert agent.write("c.js", "console.log(1)")[0] == {}


def test_the_require_example(agent, sandbox):
    agent.configure(example("guards.runbook"))
    sandbox.write({"docs/runbook.md": "Drain first.\n", "drafts/a.md": "Hello, Ann"})
    assert agent.try_command("kubectl -n shop apply -f a.yaml").decision == "deny"
    agent.read("docs/runbook.md")
    assert agent.try_command("make deploy") == {}
    assert sandbox.before(SEND, {"body": "Hello, Ann"}) == {}
    assert sandbox.before(SEND, {"body": "Goodbye"}).decision == "ask"


def test_the_validate_example(agent, sandbox):
    agent.configure(example("guards.tickets"))
    tool = "mcp__tracker__create_issue"
    assert sandbox.before(tool, {"title": "[web] Slow", "details": {"points": 8}}) == {}
    denied = sandbox.before(tool, {"title": "Slow", "details": {"points": 13}, "team": "ops"})
    assert denied.reason.splitlines()[1:] == [
        r"- title must match ^\[\w+\] ",
        "- details.points must be at most 8",
        "- team must be one of web, data",
    ]


def test_the_check_example(agent, sandbox):
    agent.configure(example("guards.green"))
    sandbox.write(
        {sandbox.root / "bin/make": "#!/bin/sh\ngrep right src/a.py", "docs/index.md": ""}
    )
    (sandbox.root / "bin/make").chmod(0o755)
    agent.write("src/a.py", "wrong")
    assert "FAIL make test" in sandbox.stop().reason
    agent.write("src/a.py", "right  # TODO")
    assert not is_held(sandbox.stop(stop_hook_active=True))
    assert "WARN no TODO" in sandbox.compass("audit", check=True).stdout


def test_the_git_hook_feeds_the_queue(agent, sandbox):
    agent.configure(presets=["feed-the-machine"])
    sandbox.commit()
    sandbox.write({".git/hooks/post-commit": blocks(PRESETS, "sh")[0]})
    (sandbox.project / ".git/hooks/post-commit").chmod(0o755)
    sandbox.commit(message="Made by hand")
    assert "Made by hand" in sandbox.prompt("hello").context


def test_every_key_is_named():
    keys = known_keys()
    assert {"from", "critical"} < keys
    assert [key for key in keys if not re.search(rf"`(\w+\.)?{key}\b", GUARDS)] == []


def test_every_guard_of_a_preset_is_listed_with_its_level():
    tables = (item for preset in presets().values() for item in preset["guards"].items())
    listed = dict(re.findall(r"^\| `([\w-]+)` \| (\w+) \|", PRESETS, re.M))
    assert listed == {id: table.get("level", "warn") for id, table in tables}
