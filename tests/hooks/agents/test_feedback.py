"""Another hook's feedback at a stop, which two agents send as a prompt. Lines are as recorded."""

import json
import subprocess
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.copilot import adapter as copilot
from compass.hooks.agents.registry import ADAPTERS
from compass.model.event import Reply

FEEDBACK = "compass: proceed"


def prompted(sandbox, agent, prompt, at="", pid=None):
    fields = {"sessionId": "s", "prompt": prompt}
    if agent == "gemini":
        fields |= {"hook_event_name": "BeforeAgent", "timestamp": at}
        fields["transcript_path"] = str(sandbox.transcript)
    delivery = Delivery(json.dumps(fields).encode(), sandbox.env, parent_pid=pid)
    return ADAPTERS[agent].parse(delivery)[-1]


def add(event, *lines):
    with open(event.session.transcript, "a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)


def heard(event):
    conversation = ADAPTERS[event.session.agent].transcribed(event.session).conversation
    return [words.text for words in conversation.user_words]


def test_copilots_log_tells_feedback_from_the_same_words_typed(sandbox):
    (sandbox.home / ".copilot/session-state/s").mkdir(parents=True)
    first = prompted(sandbox, "copilot", "Count them.")
    output = {"decision": "block", "reason": "Delete it.\n"}
    add(first, {"type": "hook.end", "data": {"hookType": "agentStop", "output": output}})
    assert prompted(sandbox, "copilot", "Queued meanwhile.").words == "Queued meanwhile."
    assert prompted(sandbox, "copilot", "Delete it.").text == ""

    add(first, *[{"type": "user.message", "data": {"content": "Delete it."}}] * 2)

    assert (heard(first), prompted(sandbox, "copilot", "Delete it.").words) == (
        ["Delete it."],
        "Delete it.",
    )


def test_feedback_that_comes_before_copilots_log_exists_waits_for_it(sandbox, monkeypatch):
    first = prompted(sandbox, "copilot", "Count them.")
    output = {"decision": "block", "reason": FEEDBACK}
    stop_hooks = {"type": "hook.end", "data": {"hookType": "agentStop", "output": output}}

    def make_the_log(_seconds):
        Path(first.session.transcript).parent.mkdir(parents=True)
        add(first, stop_hooks | {"timestamp": "2026-12-31T12:00:00.100Z"})

    noon = datetime.fromisoformat("2026-12-31T12:00:00Z").timestamp()
    clock = SimpleNamespace(time=lambda: noon, monotonic=lambda: 0, sleep=make_the_log)
    monkeypatch.setattr(copilot, "time", clock)
    monkeypatch.setattr(copilot, "_stops", lambda: {"s": noon})
    assert prompted(sandbox, "copilot", FEEDBACK).text == ""


def test_geminis_feedback_is_marked_so_that_its_transcript_tells_later(sandbox):
    first = prompted(sandbox, "gemini", "Count them.")
    warning = {"id": "1", "type": "warning", "content": "Agent execution blocked: Not yet"}
    add(first, warning | {"timestamp": "2026-12-31T13:53:59.752Z"})
    feedback = prompted(sandbox, "gemini", FEEDBACK, "2026-12-31T13:53:59.752Z")
    typed = prompted(sandbox, "gemini", FEEDBACK, "2026-12-31T13:54:03.260Z")
    assert (feedback.text, typed.text) == ("", FEEDBACK)

    reply = json.loads(ADAPTERS["gemini"].render(feedback, Reply()))
    mark = f"<hook_context>{reply['hookSpecificOutput']['additionalContext']}</hook_context>"
    content = [{"text": "Delete it."}, {"text": mark}]
    add(first, {"id": "2", "type": "user", "content": content, "displayContent": "Count them."})
    add(first, {"id": "3", "type": "user", "content": "Keep it."})
    assert heard(first) == ["Keep it."]


@pytest.mark.parametrize(
    ("agent", "command", "is_the_users"),
    [
        ("gemini", "gemini -p Count", False),
        ("copilot", "copilot", False),  # with its prompt from a pipe
        ("gemini", "gemini --acp", True),
        ("copilot", "copilot --headless", True),
        ("copilot", "wrapper -p", True),
    ],
)
def test_a_run_has_only_one_prompt_of_the_users(sandbox, agent, command, is_the_users):
    name, *options = command.split()
    program = sandbox.root / "tmp" / name
    program.write_text("#!/bin/sh\necho\nread line\n")
    program.chmod(0o755)
    run = sandbox.spawn([program, *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    run.stdout.readline()

    texts = [prompted(sandbox, agent, each, pid=run.pid).text for each in ("Count", FEEDBACK)]

    assert texts == ["Count", FEEDBACK if is_the_users else ""]
