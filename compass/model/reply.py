"""Compass's answer to an event. An adapter puts it into its agent's form."""

from dataclasses import dataclass, field, replace
from typing import Literal

from compass.base.text import printable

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


@dataclass
class ReplyDraft:
    """A reply in the making, to which each step of handling an event may add."""

    for_user: list[str] = field(default_factory=list)
    for_agent: list[str] = field(default_factory=list)
    storage_advice: str = ""  # one is enough, however many writes to the storage fail
    _reply: Reply = field(default_factory=Reply)

    @property
    def is_holding(self) -> bool:
        return self._reply.decision in ("ask", "deny")

    @property
    def is_denying(self) -> bool:
        return self._reply.decision == "deny"

    @property
    def is_continuing(self) -> bool:
        return bool(self._reply.continue_turn)

    def hold(self, decision: Literal["ask", "deny"], reason: str) -> None:
        self._reply = replace(self._reply, decision=decision, reason=printable(reason))

    def allow_in_dialog(self) -> None:
        self._reply = replace(self._reply, decision="allow")

    def end_turn(self, reason: str) -> None:
        self._reply = replace(self._reply, end_turn=printable(reason))

    def continue_turn(self, reason: str) -> None:
        self._reply = replace(self._reply, continue_turn=printable(reason))

    def finished(self) -> Reply:
        messages = dict.fromkeys(filter(None, [self.storage_advice, *self.for_user]))
        return replace(
            self._reply,
            for_user=printable("\n".join(map(_signed, messages))),
            for_agent=printable("\n\n".join(self.for_agent)),
        )


def _signed(message: str) -> str:
    return message if message.startswith("Compass") else f"Compass: {message}"
