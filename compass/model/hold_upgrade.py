"""Reading the holds that an earlier release left in the spool."""

from typing import Any

from compass.model.call_format import stored_call
from compass.model.conversation import Instructions
from compass.model.default_agent import default_places


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        if fields.get("version") == 1:
            fields = _from_version_1(fields)
        return _from_version_2(fields) if fields.get("version") == 2 else fields
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"a field is missing or of the wrong type: {error}") from error


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    conversation, workspace = dict(fields["conversation"]), dict(fields["workspace"])
    conversation["entries"] = [
        entry | {"call": stored_call(entry["call"])} if "call" in entry else entry
        for entry in conversation["entries"]
    ]
    if rules := conversation.pop("standing_rules"):
        conversation["instructions"] = [Instructions("CLAUDE.md", rules)]
    workspace["agents"] = [default_places(workspace["project"], workspace.pop("claude_folder"))]
    return fields | {
        "version": 2,
        "call": stored_call(fields["call"]),
        "impact": fields["reach"],
        "conversation": conversation,
        "workspace": workspace,
    }


def _from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Its state lay among its other fields, mostly under today's names."""
    state = fields | {
        "name": _state_name(fields),
        "until": fields["wait_until"],
        "recheck_runs": fields["status"] == "rechecking",
    }
    return fields | {"version": 3, "state": state}


def _state_name(fields: dict[str, Any]) -> str:
    status, route, is_claimed = fields["status"], fields["route"], fields.get("claimed_by")
    match status:
        case "pending" | "rechecking":
            return "asking" if route == "dialog" else str(route)
        case "answered" | "granted" if is_claimed:
            return "running"
        case "answered":
            return "sent_to_dialog" if route == "dialog" else "sent_to_hook"
        case "closed" if route == "denied" and not is_claimed:
            return "lapsed" if fields["resolution"] in ("proceed", "clarify") else "closed"
    return str(status)
