"""Compass's answer to an event. An adapter puts it into its agent's form."""

from dataclasses import dataclass
from typing import Literal

# `allow` answers only an open dialog: before a call it would skip the user's own permission rules.
Decision = Literal["ask", "deny", "allow"]


@dataclass(frozen=True, slots=True)
class Reply:
    decision: Decision | None = None
    reason: str = ""
    end_turn: str = ""  # why the agent must stop now
    continue_turn: str = ""  # why it must not stop yet
    for_user: str = ""
    for_agent: str = ""
