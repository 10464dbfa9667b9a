"""What a check found, why a guard fired, and what the guards answer together."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from compass.config.schema import Strictness
from compass.guards.definition.schema import EventName

Outcome = Literal["warned", "asked", "denied", "continued", "released", "passed", "failed", "error"]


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


class Inspection(BaseModel):
    """A built-in check's answer."""

    faults: list[str] = []
    coverage: str = ""  # what it looked at


class CheckResult(Inspection):
    name: str
    status: Literal["OK", "WARN", "FAIL"]
    critical: bool = True
    healed: bool = False
    suggestion: str = ""

    @property
    def blocks(self) -> bool:
        return self.status == "FAIL" and self.critical

    @property
    def heading(self) -> str:
        note = "healed" if self.healed else self.coverage
        return f"{self.status} {self.name}" + (f" ({note})" if note else "")

    @property
    def lines(self) -> list[str]:
        suggested = [f"Suggestion: {self.suggestion}"] if self.suggestion else []
        return [self.heading, *(f"  {line}" for line in self.faults + suggested)]


class CheckReport(BaseModel):
    at: float
    results: list[CheckResult]

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results if result.status != "OK"]
