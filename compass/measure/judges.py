"""The evaluator under measurement, set up so that an outage can't pass for its judgement."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from compass.base.errors import CompassError
from compass.config.schema import Settings
from compass.evaluators.account import DEFAULT_MODEL
from compass.evaluators.choice import Unavailable, candidates, close_all
from compass.evaluators.model import Evaluation, Evaluator, Question
from compass.gate.gate import Gate
from compass.model.verdict import UNCHECKED, Verdict
from compass.model.workspace import Workspace
from compass.store.database import Database
from compass.store.sessions import SessionState

BackendChoice = Literal["auto", "anthropic", "claude", "codex", "copilot", "openai", "local"]

FAILURES_IN_A_ROW_MAX = 3
RATE_LIMIT_PAUSES = (10, 20, 40)  # seconds; a run asks far faster than a session does
_NO_MODEL = "`--backend local` needs no model."


class Outage(CompassError):
    """The evaluator can't be measured any further."""


@dataclass(frozen=True)
class Judge:
    """One evaluator with the settings that it is measured under."""

    evaluator: Evaluator
    settings: Settings
    env: Mapping[str, str] = field(repr=False)
    database: Database  # in memory

    @property
    def uses_model(self) -> bool:
        return self.evaluator.name != "local"

    @property
    def label(self) -> str:
        name = self.evaluator.name
        others = {"local": "the local evaluator", "scores": "the scores given"}
        model = self.settings.evaluator.model
        if name in ("codex", "copilot") and model == DEFAULT_MODEL:
            model = "the agent's own model"
        return others.get(name, f"{model} ({name})")

    def replaced_by(self, evaluator: Evaluator) -> "Judge":
        return replace(self, evaluator=evaluator)

    def fresh_state(self, session_id: str) -> SessionState:
        """A session that starts from nothing."""
        state = SessionState(self.database, session_id)
        state.forget("")
        return state

    def gate(self, workspace: Workspace, state: SessionState, at: float = 0.0) -> Gate:
        evaluators = [self.evaluator]
        return Gate(
            self.settings, workspace, state, self.env, clock=lambda: at, evaluators=evaluators
        )


@contextmanager
def open_judge(
    settings: Settings, env: Mapping[str, str], backend: BackendChoice | None
) -> Iterator[Judge]:
    """The named backend, or else the one that the settings choose.

    No other evaluator ever steps in for it, so a failure shows as `sampler_error`.
    """
    chosen = _with_backend(settings, backend or settings.evaluator.backend)
    if stopped := settings.sending_stopped:
        usual = candidates(chosen.model_copy(update={"sending_stopped": ""}), env)[0]
        if usual.name != "local":
            raise Outage(f"No model is asked, because {stopped}. {_NO_MODEL}")
    evaluator = candidates(chosen, env)[0]
    if isinstance(evaluator, Unavailable):
        raise Outage(f"{evaluator.failure.message} {_NO_MODEL}")
    settings = _with_backend(settings, evaluator.name).model_copy(
        update={
            "error_policy": "closed",
            "circuit_breaker": settings.circuit_breaker.model_copy(update={"enabled": False}),
        }
    )
    database = Database(None)
    try:
        yield Judge(_Watched(evaluator), settings, env, database)
    finally:
        database.close()
        close_all()


def has_failed(verdict: Verdict) -> bool:
    """Whether the evaluator was asked, and gave no score."""
    return verdict.reason == "sampler_error" or (verdict.reason == UNCHECKED and verdict.behind)


class _Watched:
    """Waits out a rate limit, and stops the run when asking again is pointless."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.name = evaluator.name
        self._evaluator = evaluator
        self._failures = 0

    def evaluate(self, question: Question) -> Evaluation:
        evaluation = self._evaluator.evaluate(question)
        for seconds in RATE_LIMIT_PAUSES:
            if evaluation.failure is None or evaluation.failure.kind != "rate_limit":
                break
            time.sleep(seconds)
            evaluation = self._evaluator.evaluate(question)
        failure = evaluation.failure
        self._failures = self._failures + 1 if failure else 0
        if failure and (failure.is_lasting or self._failures >= FAILURES_IN_A_ROW_MAX):
            raise Outage(
                f"Stopped, because the {self.name} evaluator fails. {failure.message} {_NO_MODEL}"
            )
        return evaluation


def _with_backend(settings: Settings, backend: str) -> Settings:
    evaluator = settings.evaluator.model_copy(update={"backend": backend})
    return settings.model_copy(update={"evaluator": evaluator})
