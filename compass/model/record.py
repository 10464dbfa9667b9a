"""One row of the history."""

from dataclasses import dataclass
from typing import Literal

from compass.model.default_agent import DEFAULT_AGENT
from compass.model.verdict import Verdict

Source = Literal["live", "replay"]
Mark = Literal["right", "wrong"]


@dataclass(frozen=True, slots=True)
class Record:
    key: str  # the same for a repeated delivery of one call, so that it is logged once
    at: float
    session_id: str
    project: str
    tool_use_id: str
    tool_name: str
    target: str
    verdict: Verdict
    operation: str = ""
    command: str = ""  # without inline file text
    request: str = ""  # the user's latest words
    latency_ms: float = 0.0
    source: Source = "live"
    intervention_id: str | None = None
    resolution: str | None = None
    resolved_by: str | None = None
    mark: Mark | None = None  # the user's view of the verdict
    agent: str = DEFAULT_AGENT
    turn: str = ""  # the id of its turn in the snapshots; empty where there is none
    paths: tuple[str, ...] = ()  # the files that it changes or loses, shortened
    undone: bool = False  # the user took the write back
    id: int = 0  # given by the history
