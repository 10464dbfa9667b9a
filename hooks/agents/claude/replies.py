"""A hook's reply, in Claude Code's format. One that says nothing prints nothing."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from compass.base.text import printable


@dataclass
class Reply:
    event_name: str
    for_user: list[str] = field(default_factory=list)
    for_agent: list[str] = field(default_factory=list)
    _top: dict[str, Any] = field(default_factory=dict)
    _specific: dict[str, Any] = field(default_factory=dict)

    def hold(self, decision: Literal["ask", "deny"], reason: str) -> None:
        """For PreToolUse. There is no `allow`: it would skip the user's own permission rules."""
        self._specific |= {
            "permissionDecision": decision,
            "permissionDecisionReason": printable(reason),
        }

    def end_turn(self, reason: str) -> None:
        self._top |= {"continue": False, "stopReason": printable(reason)}

    def continue_turn(self, reason: str) -> None:
        """For Stop."""
        self._top |= {"decision": "block", "reason": printable(reason)}

    def allow_in_dialog(self) -> None:
        self._specific["decision"] = {"behavior": "allow"}

    def deny_in_dialog(self, message: str, *, interrupt: bool) -> None:
        decision = {"behavior": "deny", "message": printable(message)}
        self._specific["decision"] = decision | ({"interrupt": True} if interrupt else {})

    def encode(self) -> bytes:
        fields, specific = dict(self._top), dict(self._specific)
        if self.for_user:
            fields["systemMessage"] = printable("\n".join(map(_signed, self.for_user)))
        if self.for_agent:
            specific["additionalContext"] = printable("\n\n".join(self.for_agent))
        if specific:
            fields["hookSpecificOutput"] = {"hookEventName": self.event_name, **specific}
        return json.dumps(fields).encode() if fields else b""


def _signed(message: str) -> str:
    return message if message.startswith("Compass") else f"Compass: {message}"
