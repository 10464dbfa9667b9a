"""Hooks that are switched off, and a transcript that can't be read, are each told once."""

import json

import pytest

from tests.support.agents.senders import SENDERS
from tests.support.holds import FILES, REQUEST
from tests.support.transcripts import Transcript

SWITCHES = [
    ("claude", ".claude/settings.json", {"disableAllHooks": True}),
    ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}),
    ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_SIMPLE": "Yes"}}),
    ("copilot", ".copilot/settings.json", {"disableAllHooks": True}),
    ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}),
    ("codex", ".codex/config.toml", "features.hooks = false"),
]


@pytest.mark.parametrize(("agent", "name", "switch"), SWITCHES)
def test_a_switch_is_told_once_by_whichever_hook_still_runs(sandbox, agent, name, switch):
    sandbox.compass("install", "--agent", agent, check=True)
    assert "unchecked" not in sandbox.event("SessionStart").message
    file = sandbox.home / name
    before = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(switch if isinstance(switch, str) else json.dumps(before | switch))

    told = sandbox.event("SessionStart").message
    assert "runs unchecked here" in told and str(file) in told
    assert "unchecked" not in sandbox.event("SessionStart", session_id="next").message
    examined = sandbox.compass("doctor")
    assert examined.returncode == 1 and str(file) in examined.stdout


@pytest.mark.parametrize("name", ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"])
def test_doctor_knows_the_variables_that_turn_hooks_off(sandbox, name):
    sandbox.compass("install", check=True)
    examined = sandbox.compass("doctor", env={name: "true"})
    assert examined.returncode == 1 and f"{name} turns all hooks off" in examined.stdout
    sandbox.write({".claude/settings.json": json.dumps({"env": {name: "1"}})})  # it ignores this
    sandbox.compass("doctor", env={name: "0"}, check=True)


@pytest.mark.parametrize("name", ["claude", "copilot", "codex", "gemini"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "not a regular file"),
        ("<xml>\n", "line 1 is not a JSON object"),
        ('{"kind": "new"}\n' * 300, "holds no conversation that Compass can read"),
    ],
    ids=["folder", "broken", "unknown"],
)
def test_an_unreadable_transcript_is_told_once(sandbox, name, content, cause):
    sandbox.commit(FILES)
    agent = SENDERS[name](sandbox)
    path = agent.transcript or sandbox.transcript
    path.parent.mkdir(parents=True, exist_ok=True)
    path.mkdir() if content is None else path.write_text(content)
    asked = agent.write("src/login.py", "message = 'invalid credentials'\n")

    replies = [agent.prompt(REQUEST), agent.before(asked), agent.before(asked), agent.stop()]

    assert "".join(reply.for_user for reply in replies).count(f"{path}: {cause}") == 1
    assert [reply.decision for reply in replies] == [None] * 4


def test_replay_names_a_transcript_whose_calls_have_an_unknown_form(sandbox):
    transcript = Transcript().prompt(REQUEST).edit("a.py").edit("b.py")
    sandbox.transcript.write_bytes(transcript.encoded().replace(b'"tool_use"', b'"invocation"'))
    named = sandbox.compass("replay", sandbox.transcript).stderr
    assert f"{sandbox.transcript}: has 2 calls in a form that Compass can't read" in named
