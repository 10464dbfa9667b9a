"""Other agents' payloads, arriving through the hooks that were installed for Claude Code."""

from compass.hooks.install.command import hook_command
from tests.support.agents.senders import CopilotSender, recorded
from tests.support.holds import NO_CHANGES, write


def test_copilot_is_checked_once_though_two_hooks_hear_it(sandbox):
    sandbox.commit()
    samples = recorded("copilot", sandbox.home, sandbox.project)
    own, guest = CopilotSender(sandbox), CopilotSender(sandbox)
    guest.command = hook_command()
    guest.send(samples["guest/UserPromptSubmit"] | {"prompt": NO_CHANGES})
    own.send(samples["userPromptSubmitted"] | {"prompt": NO_CHANGES})

    first = guest.send(samples["guest/PreToolUse.Write"])
    second = own.send(samples["preToolUse.create"])

    assert (first.decision, "file_path" in first.reason) == ("deny", False)
    assert (second.decision, second.reason) == ("deny", first.reason)
    assert [(each["agent"], each["target"]) for each in sandbox.json("log")] == [
        ("copilot", "notes.txt")
    ]
    own.send(samples["preToolUse.create"])  # its twin, made in the same millisecond
    assert sandbox.json("log")[0]["reason"] == "pending"


def test_cursor_is_told_that_it_is_not_checked(sandbox):
    def from_cursor(name):
        call = {"tool_name": "Write", "tool_input": {"file_path": "a.txt", "content": ""}}
        return sandbox.hook({"hook_event_name": name, "cursor_version": "3.1", **call})

    assert from_cursor("preToolUse") == {}  # it may block a call on any reply without `permission`
    reply = from_cursor("beforeSubmitPrompt")
    assert "not checking Cursor" in reply["user_message"]
    assert (set(reply), reply["continue"]) == ({"user_message", "systemMessage", "continue"}, True)
    assert "not checking Cursor" in from_cursor("sessionStart")["additional_context"]
    assert from_cursor("postToolUse") == {}
    assert sandbox.json("log") == []

    sandbox.prompt(NO_CHANGES)
    tool, arguments = write("a.json")
    assert sandbox.before(tool, arguments | {"cursor_version": "3.1"}).decision == "ask"
