"""The circuit breaker, which stops a failing model from holding every write of a session."""

from typing import Literal

from compass.config.schema import CircuitBreaker
from compass.store.sessions import SessionState

Position = Literal["closed", "open", "probing"]


class Circuit:
    def __init__(self, state: SessionState, settings: CircuitBreaker) -> None:
        self._state = state
        self._settings = settings

    def position(self, now: float) -> Position:
        opened_at = self._state.get("circuit", {}).get("opened_at")
        if opened_at is None or not self._settings.enabled:
            return "closed"
        return "open" if now < opened_at + self._settings.open_duration_seconds else "probing"

    def note_success(self) -> None:
        if self._state.get("circuit"):
            self._state.delete("circuit")

    def note_failure(self, now: float) -> bool:
        """True if this failure opened a closed circuit."""
        with self._state.transaction():
            before = self._state.get("circuit", {})
            failures = before.get("failures", 0) + 1
            opens = (
                self._settings.enabled and failures >= self._settings.consecutive_failures_to_open
            )
            self._state.set("circuit", {"failures": failures, "opened_at": now if opens else None})
        return opens and before.get("opened_at") is None
