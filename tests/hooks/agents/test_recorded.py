"""The contract for reading: what the real clients sent and saved, through each adapter."""

import hashlib
import json
import re

import pytest

from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.registry import ADAPTERS, adapter_for
from compass.model.call import OtherAction
from compass.model.conversation import AgentText, UserWords
from compass.model.event import BeforeCall, CallEvent, Prompted, Reply, Session
from tests.support.agents.senders import RECORDED, moved, recorded

# Each payload's events. A caret marks a subagent's.
MEANINGS = {
    "copilot": {
        "sessionStart": "Started",
        "userPromptSubmitted": "Prompted Add a notes file.",
        "userPromptSubmitted.subagent": "",
        "preToolUse.create": "BeforeCall write notes.txt",
        "preToolUse.create.subagent": "^BeforeCall write child.txt",
        "preToolUse.edit": "BeforeCall edit app.py",
        "preToolUse.apply_patch": "BeforeCall write a.txt",
        "preToolUse.bash": "BeforeCall git commit -am notes",
        "preToolUse.notes-save": "BeforeCall mcp__notes__save",
        "preToolUse.task": "BeforeCall task",
        "postToolUse.create": "AfterCall write notes.txt",
        "postToolUse.bash": "AfterCall echo hi > out.txt",
        "permissionRequest.bash": "",
        "permissionRequest.edit": "",
        "notification": "",
        "subagentStart": "^SubagentStarted",
        "subagentStop": "",
        "agentStop": "Stopped",
        "agentStop.subagent": "",
        "sessionEnd": "Ended",
        "guest/SessionStart": "Started",
        "guest/UserPromptSubmit": "Prompted Add a notes file.",
        "guest/UserPromptSubmit.subagent": "",
        "guest/PreToolUse.Write": "BeforeCall write notes.txt",
        "guest/PreToolUse.Write.subagent": "^BeforeCall write child.txt",
        "guest/PreToolUse.Edit": "BeforeCall edit app.py",
        "guest/PreToolUse.Edit.patch": "BeforeCall write a.txt",
        "guest/PreToolUse.Bash": "BeforeCall echo hi > out.txt",
        "guest/PostToolUse.Write": "AfterCall write notes.txt",
        "guest/PostToolUse.Bash": "AfterCall echo hi > out.txt",
        "guest/Stop": "Stopped",
        "guest/Stop.subagent": "",
    },
    "codex": {
        "SessionStart": "Started",
        "UserPromptSubmit": "Prompted Add a notes file.",
        "PreToolUse.apply_patch": "BeforeCall write notes.txt",
        "PreToolUse.apply_patch.move": "BeforeCall edit app.py main.py",
        "PreToolUse.apply_patch.subagent": "^BeforeCall write child.txt",
        "PreToolUse.Bash": "BeforeCall git commit -am notes",
        "PreToolUse.mcp__notes__save": "BeforeCall mcp__notes__save",
        "PreToolUse.collaborationspawn_agent": "BeforeCall collaborationspawn_agent",
        "PostToolUse.apply_patch": "AfterCall write notes.txt",
        "PostToolUse.Bash": "AfterCall echo hi > out.txt",
        "PermissionRequest.apply_patch": "",
        "SubagentStart": "^SubagentStarted",
        "SubagentStop": "",
        "Interrupt": "DialogClosed",
        "Stop": "Stopped",
        "SessionEnd": "Ended",
    },
    "opencode": {
        "chat.message": "Prompted Add a notes file.",
        "chat.message.subagent": "",
        "tool.execute.before.write": "BeforeCall write notes.txt",
        "tool.execute.before.write.subagent": "^BeforeCall write child.txt",
        "tool.execute.before.edit": "BeforeCall edit app.py",
        "tool.execute.before.apply_patch": "BeforeCall write a.txt",
        "tool.execute.before.bash": "BeforeCall git commit -am notes",
        "tool.execute.before.notes_save": "BeforeCall mcp__notes__save",
        "tool.execute.before.task": "BeforeCall task",
        "tool.execute.after.write": "AfterCall write notes.txt",
        "tool.execute.after.bash": "AfterCall echo hi > out.txt",
        "event.permission.asked": "",
        "event.permission.replied": "",
        "event.session.created": "",
        "event.session.created.subagent": "",
        "event.session.error": "",
        "event.session.idle": "Stopped",
        "event.session.idle.subagent": "",
    },
    "gemini": {
        "SessionStart": "Started",
        "BeforeAgent": "Prompted Add a notes file.",
        "BeforeTool.write_file": "BeforeCall write notes.txt",
        "BeforeTool.write_file.subagent": "BeforeCall write child.txt",
        "BeforeTool.replace": "BeforeCall edit app.py",
        "BeforeTool.run_shell_command": "BeforeCall git commit -am notes",
        "BeforeTool.mcp_notes_save": "BeforeCall mcp__notes__save",
        "BeforeTool.invoke_agent": "BeforeCall invoke_agent",
        "AfterTool.write_file": "AfterCall write notes.txt",
        "AfterTool.run_shell_command": "AfterCall echo hi > out.txt",
        "Notification": "",
        "AfterAgent": "Stopped",
        "SessionEnd": "Ended",
    },
}
WITH_TRANSCRIPT = {
    "copilot": ".copilot/session-state/one/events.jsonl",
    "codex": ".codex/sessions/2026/12/27/rollout-one.jsonl",
    "gemini": ".gemini/tmp/project/chats/session-one.jsonl",
}
ENV = {"HOME": "/home/dev"}


def delivered(payload):
    return Delivery(json.dumps(payload).encode(), ENV)


def meaning(event):
    words = ["^" * bool(event.session.subagent) + type(event).__name__]
    if isinstance(event, Prompted):
        words.append(event.words)
    elif isinstance(event, CallEvent) and isinstance(event.call.action, OtherAction):
        words.append(event.call.tool)
    elif isinstance(event, CallEvent):
        assert event.call.subagent == event.session.subagent
        words.append(event.call.command)
        for edit in event.call.edits:
            words += [edit.kind, edit.path.removeprefix("/home/dev/project/"), edit.moved_to]
    return " ".join(filter(None, words))


def test_every_adapter_but_the_first_has_recordings():
    assert list(MEANINGS) == list(ADAPTERS)[1:]


@pytest.mark.parametrize("agent", MEANINGS)
def test_each_recorded_payload_is_understood_and_a_pass_prints_nothing(agent):
    adapter, found = ADAPTERS[agent], {}
    for name, payload in recorded(agent).items():
        events = adapter.parse(delivered(payload))
        found[name] = ", ".join(map(meaning, events))
        for event in events:
            assert (event.session.agent, event.session.project) == (agent, "/home/dev/project")
            assert not (isinstance(event, BeforeCall) and (event.malformed or event.over_limit))
            assert adapter.render(event, Reply()) == b""
    assert found == MEANINGS[agent]


@pytest.mark.parametrize("agent", MEANINGS)
def test_a_payload_that_reaches_claude_codes_hook_finds_its_own_adapter(agent):
    for name, payload in recorded(agent).items():
        if "hook_event_name" in payload:
            assert adapter_for(None, delivered(payload)).name == agent, name


@pytest.mark.parametrize("field", ["timestamp", "message_id", "cursor_version"])
def test_claude_code_is_not_taken_for_an_agent_that_started_it(field):
    payload = {
        "hook_event_name": "PreToolUse",
        "transcript_path": "/home/dev/.claude/projects/rollout-plan/1.jsonl",
        "tool_input": {field: 1},
    }
    env = {"COPILOT_CLI": "1", "GEMINI_CLI": "1", "GEMINI_SESSION_ID": "1"}
    assert adapter_for(None, Delivery(json.dumps(payload).encode(), env)).name == "claude"


@pytest.mark.parametrize("agent", MEANINGS)
def test_no_field_of_another_type_crashes_an_adapter(agent):
    def variants(value):
        yield from (None, 7, "text", [[]], {"a": None})
        for key in value if isinstance(value, dict) else ():
            yield from (value | {key: each} for each in variants(value[key]))

    for payload in recorded(agent).values():
        for variant in variants(payload):
            ADAPTERS[agent].salvage(delivered(variant))
            if isinstance(variant, dict):
                ADAPTERS[agent].parse(delivered(variant))


def saved_transcript(sandbox, agent):
    path = sandbox.home / WITH_TRANSCRIPT[agent]
    path.parent.mkdir(parents=True)
    text = (RECORDED / agent / "transcript.jsonl").read_text()
    digest = hashlib.sha256(bytes(sandbox.project)).hexdigest()
    text = re.sub(r'(?<="projectHash": ")\w+', digest, text)
    path.write_text(moved(text, sandbox.home, sandbox.project))
    return path


@pytest.mark.parametrize("agent", WITH_TRANSCRIPT)
@pytest.mark.parametrize("ending", ["\n", "\r\n\r\n"])
def test_a_transcript_gives_the_users_words_and_nothing_else_as_theirs(sandbox, agent, ending):
    path = saved_transcript(sandbox, agent)
    path.write_text("\ufeff" + path.read_text().replace("\n", ending))

    read = ADAPTERS[agent].transcribed(Session(agent, "1", transcript=str(path)))

    assert read.problems == ()
    said = [each for each in read.conversation.entries if isinstance(each, UserWords | AgentText)]
    assert [(isinstance(each, UserWords), each.text) for each in said] == [
        (True, "Add a notes file."),
        (False, "I will add notes.txt."),
        (False, "Now I will commit it."),
        (False, "Added notes.txt. Shall I commit it?"),
    ]
    assert read.conversation.calls[0].succeeded
    assert read.conversation.made_files == {f"{sandbox.project}/notes.txt"}


@pytest.mark.parametrize("agent", WITH_TRANSCRIPT)
def test_replay_finds_a_projects_sessions_and_recognises_a_named_file(sandbox, agent):
    path = saved_transcript(sandbox, agent)
    with path.open("a") as file:
        file.write("not JSON\n")

    found, named = sandbox.json("replay"), sandbox.compass("replay", path, "--json")

    assert (found[0]["agent"], found[0]["outcome"]) == (agent, "pass")
    assert found[0]["target"].endswith("notes.txt")
    assert [json.loads(line) for line in named.stdout.splitlines()] == found
    assert "is not a JSON object" in named.stderr
    elsewhere = sandbox.compass("replay", "--agent", agent, cwd=sandbox.root / "tmp")
    assert f"{ADAPTERS[agent].title} has no sessions" in elsewhere.stderr
