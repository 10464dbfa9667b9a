"""The interface that all evaluators share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from compass.config.schema import Settings
from compass.model.verdict import Sample
from compass.model.write import Evidence, ProposedWrite

FailureKind = Literal["login", "billing", "rate_limit", "network", "timeout", "reply", "service"]


@dataclass(frozen=True, slots=True)
class Question:
    write: ProposedWrite
    evidence: Evidence
    settings: Settings
    env: Mapping[str, str]  # the caller's environment: it holds credentials, so never log it
    session_id: str


@dataclass(frozen=True, slots=True)
class Failure:
    kind: FailureKind
    message: str  # the real cause and its fix, for the user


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


class Evaluator(Protocol):
    @property
    def name(self) -> str: ...

    def evaluate(self, question: Question) -> Evaluation:
        """Judge within the sample timeout. Trouble is a `failure`, never an exception."""
        ...
