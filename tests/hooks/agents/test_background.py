"""Commands that go on after their call has returned. The outputs are the real clients'."""

import json

import pytest

from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.registry import ADAPTERS
from compass.model.event import BackgroundEnded, Prompted


def events_of(agent, **fields):
    return ADAPTERS[agent].parse(Delivery(json.dumps(fields).encode(), {}))


def after_command(agent, output):
    arguments = {"command": "make"}
    if agent == "copilot":
        result = {"textResultForLlm": output}
        return events_of(agent, toolName="bash", toolArgs=arguments, toolResult=result)[-1]
    name, tool = (
        ("PostToolUse", "Bash") if agent == "claude" else ("AfterTool", "run_shell_command")
    )
    response = output if agent == "claude" else {"llmContent": f"<untrusted_context>\n{output}"}
    call = {"tool_name": tool, "tool_input": arguments, "tool_response": response}
    return events_of(agent, hook_event_name=name, **call)[-1]


@pytest.mark.parametrize(
    ("agent", "output", "goes_on"),
    [
        ("claude", {"stdout": "", "backgroundTaskId": "b1"}, True),
        ("claude", {"taskId": "b1", "persistent": False}, True),
        ("claude", {"stdout": "backgroundTaskId"}, False),
        ("copilot", "<command started in background with shellId: 0>", True),
        ("copilot", "\n<shellId: 2 completed with exit code 0>", False),
        ("gemini", "Command moved to background (PID: 22131). Output hidden.", True),
        ("gemini", "Output: (empty)\nBackground PIDs: 22140\nProcess Group PGID: 22138", True),
        ("gemini", "Output: Command moved to background\nProcess Group PGID: 22160", False),
    ],
)
def test_a_result_tells_whether_its_command_goes_on(agent, output, goes_on):
    assert after_command(agent, output).still_running is goes_on


def notification(call_id, status, summary="Done"):
    status = status and f"<status>{status}</status>\n"
    ids = f"<task-id>b1</task-id>\n<tool-use-id>{call_id}</tool-use-id>\n"
    return f"<task-notification>\n{ids}{status}<summary>{summary}</summary>\n</task-notification>"


def test_a_notification_tells_which_calls_have_ended():
    prompt = "\n".join(
        [
            notification("one", "completed"),
            notification("still-watching", "", summary="<status>failed</status>"),
            notification("server", "killed"),
            notification("two", "failed"),
        ]
    )
    *ended, last = events_of("claude", hook_event_name="UserPromptSubmit", prompt=prompt)
    assert [(type(each), each.call_id, each.succeeded) for each in ended] == [
        (BackgroundEnded, "one", True),
        (BackgroundEnded, "two", False),
    ]
    assert (type(last), last.words) == (Prompted, None)


def test_the_end_of_a_command_that_codex_only_wrote_down_is_reported_once(sandbox):
    def codex(name, id="", command="make"):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}
        session = {"session_id": str(sandbox.root), "transcript_path": str(sandbox.transcript)}
        return events_of("codex", hook_event_name=name, **call, **session)

    codex("PreToolUse", "long")
    assert len(codex("PreToolUse", "refused")) == 1
    item = {"type": "CommandExecution", "id": "long", "status": "failed", "exit_code": 3}
    lines = [
        ("response_item", {"type": "function_call", "name": "shell", "call_id": "refused"}),
        (
            "response_item",
            {"type": "function_call_output", "call_id": "refused", "output": "aborted"},
        ),
        ("event_msg", {"type": "item_completed", "item": item}),
    ]
    text = "".join(json.dumps({"type": kind, "payload": each}) + "\n" for kind, each in lines)
    sandbox.transcript.write_text(text)

    ended, stopped = codex("Stop")

    assert (ended.call.id, ended.call.command, ended.succeeded) == ("long", "make", False)
    assert not ADAPTERS["codex"].takes_note(ended)  # the reply to a stop could not carry it
    assert (codex("Stop"), codex("PostToolUse", "long")) == ([stopped], [])
