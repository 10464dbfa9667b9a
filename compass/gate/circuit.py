"""The circuit breaker, which stops a failing model from holding every write of a session."""

from typing import Literal

from compass.config.schema import CircuitBreaker
from compass.evaluators.model import Failure
from compass.evaluators.sampling import LONGEST_PAUSE_SECONDS
from compass.store.sessions import SessionState

Position = Literal["closed", "open", "probing"]

LONGEST_REST_SECONDS = 3600  # whatever `retry-after` says


class Circuit:
    def __init__(self, state: SessionState, settings: CircuitBreaker) -> None:
        self._state = state
        self._settings = settings

    def position(self, now: float) -> Position:
        circuit = self._state.get("circuit", {})
        if circuit.get("opened_at") is None or not self._settings.enabled:
            return "closed"
        seconds = max(self._settings.open_duration_seconds, circuit.get("retry_after", 0))
        return "open" if now < circuit["opened_at"] + seconds else "probing"

    def note_success(self) -> None:
        if self._state.get("circuit"):
            self._state.delete("circuit")

    def note_failure(self, failure: Failure, now: float) -> float | None:
        """If this failure opened a closed circuit, the seconds for which it did."""
        retry_after = min(failure.retry_after or 0, LONGEST_REST_SECONDS)
        is_certain = failure.is_lasting or retry_after > LONGEST_PAUSE_SECONDS
        with self._state.transaction():
            before = self._state.get("circuit", {})
            was_open = before.get("opened_at") is not None
            failures = before.get("failures", 0) + 1
            is_due = is_certain or failures >= self._settings.consecutive_failures_to_open
            opens = self._settings.enabled and (is_due or was_open)
            opened_at = now if opens else None
            self._state.set(
                "circuit",
                {"failures": failures, "opened_at": opened_at, "retry_after": retry_after},
            )
        if opens and not was_open:
            return max(self._settings.open_duration_seconds, retry_after)
        return None
