"""A reply in the form that Claude Code and Codex share. One that says nothing prints nothing."""

import json
from typing import Any

from compass.model.event import DialogOpened, Event
from compass.model.reply import Reply


def nested_reply(event: Event, reply: Reply) -> bytes:
    fields: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    if isinstance(event, DialogOpened):
        specific |= _dialog_answer(reply)
    elif reply.decision in ("ask", "deny"):
        specific |= {"permissionDecision": reply.decision, "permissionDecisionReason": reply.reason}
    if reply.end_turn and not isinstance(event, DialogOpened):
        fields |= {"continue": False, "stopReason": reply.end_turn}
    if reply.continue_turn:
        fields |= {"decision": "block", "reason": reply.continue_turn}
    if reply.for_user:
        fields["systemMessage"] = reply.for_user
    if reply.for_agent:
        specific["additionalContext"] = reply.for_agent
    if specific:
        name = event.original["hook_event_name"]
        fields["hookSpecificOutput"] = {"hookEventName": name, **specific}
    return json.dumps(fields).encode() if fields else b""


def _dialog_answer(reply: Reply) -> dict[str, Any]:
    if reply.decision == "allow":
        return {"decision": {"behavior": "allow"}}
    if reply.decision == "deny":
        interrupt = {"interrupt": True} if reply.end_turn else {}
        return {"decision": {"behavior": "deny", "message": reply.reason, **interrupt}}
    return {}
