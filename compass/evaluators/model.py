"""The interface that all evaluators share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from compass.config.schema import Settings
from compass.model.verdict import Sample
from compass.model.write import Evidence, ProposedWrite

FailureKind = Literal[
    "login", "billing", "setup", "rate_limit", "outage", "network", "timeout", "reply", "service"
]


@dataclass(frozen=True, slots=True)
class Question:
    write: ProposedWrite
    evidence: Evidence
    settings: Settings
    env: Mapping[str, str]  # the caller's environment: it holds credentials, so never log it
    session_id: str
    behind: bool = False  # no agent waits for the answer, so other checks go first


@dataclass(frozen=True, slots=True)
class Failure:
    kind: FailureKind
    message: str  # the real cause and its fix, for the user
    retry_after: float | None = None  # seconds, where the service named them

    @property
    def is_lasting(self) -> bool:
        """Whether it stays until the user does something."""
        return self.kind in ("login", "billing", "setup")


@dataclass(frozen=True, slots=True)
class Evaluation:
    backend: str
    samples: tuple[Sample, ...]  # the valid ones
    failure: Failure | None = None  # set exactly when there are too few of them
    sent: str = ""  # exactly what left the machine, apart from the fixed rubric
    tokens: int = 0  # in and out
    warnings: tuple[str, ...] = ()  # told to the user once a session
    output_tokens: int = 0
    requests: int = 0
    cost: float | None = None  # in dollars; None where the tokens at their usual prices give it


class Evaluator(Protocol):
    @property
    def name(self) -> str: ...

    def evaluate(self, question: Question) -> Evaluation:
        """Trouble is a `failure`, never an exception."""
        ...
