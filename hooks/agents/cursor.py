"""Cursor can run Claude Code's hooks. Compass has no adapter for it, and says so."""

import json

from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.decoding import salvage_fields

NOTICE = (
    "Compass is not checking Cursor's writes. Cursor runs the hooks that you installed for "
    "Claude Code, but Compass can't gate it."
)
_TOLD_AT = ("sessionstart", "beforesubmitprompt", "userpromptsubmit", "pretooluse")
_NAMING_FIELDS = ("hook_event_name", "cursor_version")


def reply_to_cursor(delivery: Delivery) -> bytes | None:
    """None unless Cursor sent this. The reply decides nothing."""
    if b'"cursor_version"' not in delivery.payload:
        return None
    try:
        fields = json.loads(delivery.payload)
    except (ValueError, RecursionError):
        fields = salvage_fields(delivery.payload, _NAMING_FIELDS)
    if not (isinstance(fields, dict) and "cursor_version" in fields):
        return None
    event = str(fields.get("hook_event_name")).lower()
    reply = {"systemMessage": NOTICE, "user_message": NOTICE}
    if event == "sessionstart":  # Cursor may show neither of those unless a hook denies
        reply["additional_context"] = f"Tell the user this once: {NOTICE}"
    return json.dumps(reply).encode() if event in _TOLD_AT else b""
