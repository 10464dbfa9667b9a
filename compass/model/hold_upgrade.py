"""Reading the holds that an earlier release left in the spool."""

from typing import Any

from compass.model.call_format import stored_call
from compass.model.conversation import Instructions
from compass.model.default_agent import default_places


def from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    try:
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
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"a field is missing or of the wrong type: {error}") from error
