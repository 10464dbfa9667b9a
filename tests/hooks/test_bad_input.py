import json

import pytest

from tests.support.holds import QUESTION, REQUEST, bash, edit, logged, only_item, write


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b"{}", "hook_event_name"),
        (b'{"hook_event_name": "UserPromptSubmit", "prompt": 7}', "prompt"),
        (b'{"hook_event_name": "PreToolUse"}', "tool_name"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_malformed_payload_gets_a_message_with_its_cause(sandbox, payload, cause):
    reply = sandbox.hook(payload)
    assert cause in reply.message and reply.decision is None


@pytest.mark.parametrize(("policy", "decision"), [("closed", "ask"), ("open", None)])
def test_a_write_that_cannot_be_read_follows_the_error_policy(sandbox, policy, decision):
    sandbox.configure(f'error_policy = "{policy}"')
    cut = json.dumps(sandbox.tool_event("PreToolUse", *edit())).encode()[:-30]
    for reply in (sandbox.hook(cut), sandbox.before("Write", {"content": "no path"})):
        assert reply.decision == decision and "could not check" in reply.message


def test_a_read_is_not_held_by_a_malformed_payload(sandbox):
    payload = sandbox.tool_event("PreToolUse", "Read", {"file_path": "a"}, cwd=7)
    assert sandbox.hook(payload).decision is None


def test_unknown_events_and_fields_and_a_byte_order_mark_are_fine(sandbox):
    assert sandbox.event("SomethingNew", novelty=[1]) == {}
    payload = json.dumps(sandbox.tool_event("PreToolUse", *bash("ls")))
    assert sandbox.hook(b"\xef\xbb\xbf" + payload.encode() + b"\r\n") == {}


def test_odd_text_stays_text(sandbox):
    sandbox.session_id = "../../x'; DROP TABLE checks; --"
    sandbox.prompt(QUESTION.replace("login", "login \ud83d"))
    reply = sandbox.before(*write("src/\x1b[31m[b]\ud83d.py", "\x00\ud83d"))
    assert reply.decision == "ask" and "\x1b" not in reply.reason
    assert "\x1b" not in sandbox.compass("pending").stdout
    assert logged(sandbox, "session_id") == [sandbox.session_id]


def test_half_an_emoji_does_not_make_a_question(sandbox):
    sandbox.prompt("The login message is wrong \ud83d")
    assert sandbox.before(*edit()) == {}
    assert logged(sandbox, "request") == ["The login message is wrong \ufffd"]


def test_a_write_past_the_payload_limit_is_held_and_can_be_released(sandbox):
    sandbox.configure('strictness = "block"')
    sandbox.prompt(REQUEST)
    call = write("src/login.py", "x" * (17 << 20))
    reply = sandbox.before(*call)
    assert reply.decision == "deny" and "at most 16 MiB" in reply.reason
    assert only_item(sandbox).target == "src/login.py"
    sandbox.prompt("compass: proceed")
    assert sandbox.before(*call) == {}


@pytest.mark.parametrize(
    "command",
    ["echo " + "a " * 1_000_000, "echo " + "$(echo " * 900 + "$(rm a)" + ")" * 900],
    ids=["long", "deep"],
)
def test_a_command_past_a_limit_is_held_with_the_reason(sandbox, command):
    assert sandbox.before(*bash(command)).decision == "ask"
    assert logged(sandbox, "reason") == ["over_limit"]


def test_an_invalid_setting_is_reported_once_and_the_gate_stays_on(sandbox):
    sandbox.configure("confidence_threshold = 7")
    assert "confidence_threshold" in sandbox.prompt(QUESTION).message
    reply = sandbox.before(*edit())
    assert (reply.decision, "confidence_threshold" in reply.message) == ("ask", False)


@pytest.mark.parametrize(("text", "cause"), [("{", "Invalid JSON"), ('{"version": 9}', "newer")])
def test_a_broken_spool_file_is_named_and_kept(sandbox, text, cause):
    sandbox.prompt(QUESTION)
    sandbox.before(*edit())
    broken = sandbox.storage / "spool/open" / f"{only_item(sandbox).id}.json"
    broken.write_text(text)
    listing = sandbox.compass("pending", check=True)
    assert str(broken) in listing.stderr and cause in listing.stderr
    retry = sandbox.before(*edit())
    assert retry.decision == "ask" and str(broken) in retry.message
    assert broken.read_text() == text


def test_compass_hook_is_the_same_entry_point(sandbox):
    sandbox.prompt(QUESTION)
    payload = sandbox.tool_event("PreToolUse", *edit(), session_id=sandbox.session_id)
    done = sandbox.compass("hook", input=json.dumps(payload | {"cwd": str(sandbox.project)}))
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "ask"
