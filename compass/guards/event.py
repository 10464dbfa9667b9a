"""What a guard is shown, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from compass.config.schema import Strictness
from compass.guards.definition.schema import EventName
from compass.model.call import Call

Outcome = Literal["warned", "asked", "denied", "continued", "released", "passed", "failed", "error"]


@dataclass(frozen=True, slots=True)
class LinesRead:
    first: int = 1
    count: int | None = None  # None: to the end of the file


@dataclass(frozen=True, slots=True)
class GuardEvent:
    name: EventName
    session_id: str = ""
    cwd: str = ""
    agent_id: str = ""  # empty for the main agent
    text: str = ""  # the user's prompt or answer, or the agent's last message
    skill: str = ""
    recall_agent_text: Callable[[], str] = str  # at a prompt: what the agent said last; slow
    original: object = None  # the event as it arrived, for a command's standard input

    call: Call | None = None
    response: str = ""  # an MCP tool's answer
    lines_read: LinesRead | None = None
    also_changed: tuple[str, ...] = ()  # files that the client saw a command change
    plan_approved: bool = False
    question: str = ""  # what `text` answers, where the question tool asked it

    context_lost: bool = False  # at a start: the agent no longer knows what it read
    continuing: bool = False  # at a stop: a hook has already continued this turn
    background_work: bool = False


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a guard fires."""

    details: tuple[str, ...] = ()
    only_warns: bool = False
    message: str = ""  # instead of the guard's own


@dataclass(frozen=True, slots=True)
class Firing:
    at: float
    session_id: str
    guard: str
    event: EventName
    level: Strictness
    outcome: Outcome
    reason: str


@dataclass(frozen=True, slots=True)
class GuardOutcome:
    level: Strictness | None = None  # before a call: the strictest level that fired
    reason: str = ""  # for ask, block and a continued turn
    guard_ids: tuple[str, ...] = ()  # the guards behind `level` or `continue_turn`
    agent_context: str = ""
    user_message: str = ""
    continue_turn: bool = False
    requested: bool = False  # the call writes a file that a guard demands
    firings: tuple[Firing, ...] = ()
