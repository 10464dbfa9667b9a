"""Asking an evaluator, and what follows when it fails."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from compass.config.schema import CircuitBreaker, Settings
from compass.evaluators.local import LocalEvaluator
from compass.evaluators.model import Evaluation, Evaluator, Failure, Question
from compass.evaluators.sampling import LONGEST_PAUSE_SECONDS
from compass.model.effect import describe_target
from compass.model.verdict import Concern, Sample, Verdict, threshold_breach
from compass.model.write import ProposedWrite
from compass.store.notices import Notices
from compass.store.sessions import SessionState

LONGEST_REST_SECONDS = 3600  # whatever `retry-after` says
MOST_READINGS = 5


class Failover:
    """A session's evaluators, in the order in which they are tried."""

    def __init__(
        self, choose: Callable[[], Sequence[Evaluator]], settings: Settings, state: SessionState
    ) -> None:
        self._notices = Notices(state)
        self._choose = choose  # called only once a write needs an evaluator
        self._evaluators: Sequence[Evaluator] = ()
        self._settings = settings
        self._state = state
        self._circuit = _Circuit(state, settings.circuit_breaker)

    def uses_model(self) -> bool:
        return self._usable()[0].name != "local"

    def is_resting(self) -> bool:
        return self.uses_model() and self._circuit.position(time.time()) == "open"

    def judge_locally(self, question: Question, spared: str) -> Verdict:
        """A skip spares only the model call: the local evaluator may still hold or flag."""
        verdict = verdict_of(LocalEvaluator().evaluate(question), question)
        if verdict.outcome == "hold":
            return replace(verdict, spared=spared)
        return replace(verdict, outcome="skip", reason=spared, spared=spared)

    def judge(self, question: Question) -> Verdict:
        """If a check `behind` fails, the verdict is a skip that names the cause, never a hold."""
        if self.is_resting():
            return self.judge_locally(question, "circuit_open")
        evaluation = self._evaluate(question)
        for warning in evaluation.warnings:
            self._notices.tell_once(warning)
        if evaluation.failure:
            return replace(
                self._after_failure(question, evaluation.backend, evaluation.failure),
                sent=evaluation.sent,
                tokens=evaluation.tokens,
                output_tokens=evaluation.output_tokens,
                requests=evaluation.requests,
                cost=evaluation.cost,
            )
        if evaluation.backend != "local":
            self._circuit.note_success()
        return verdict_of(evaluation, question)

    def _usable(self) -> list[Evaluator]:
        if not self._evaluators:
            self._evaluators = self._choose()
        *preferred, last_resort = self._evaluators
        now = time.time()
        return [
            *(each for each in preferred if self._state.get(f"refused:{each.name}", 0) <= now),
            last_resort,
        ]

    def _evaluate(self, question: Question) -> Evaluation:
        evaluator, *others = self._usable()
        evaluation = evaluator.evaluate(question)
        for successor in others:
            failure = evaluation.failure
            if failure is None or not failure.is_lasting:
                break
            # Tried again later, in case the user has mended it meanwhile.
            retry_at = time.time() + self._settings.circuit_breaker.open_duration_seconds
            self._state.set(f"refused:{evaluation.backend}", retry_at)
            self._notices.tell_once(
                f"{failure.message} Compass now uses the {successor.name} evaluator.",
                about=f"refused:{evaluation.backend}",
            )
            evaluation = _with_usage_of(evaluation, successor.evaluate(question))
        return evaluation

    def _after_failure(self, question: Question, backend: str, failure: Failure) -> Verdict:
        now = time.time()
        was_probe = self._circuit.position(now) == "probing"
        if (seconds := self._circuit.note_failure(failure, now)) is not None:
            self._notices.tell(
                f"The {backend} evaluator keeps failing, so the local one judges for the next "
                f"{seconds:.0f} seconds. {failure.message}",
            )
        if question.behind:
            return Verdict("skip", "sampler_error", rationale=failure.message, backend=backend)
        if was_probe:
            return self.judge_locally(question, "circuit_open")
        if self._settings.error_policy == "open":
            self._notices.tell_once(
                f"The {backend} evaluator failed, so the local one judged. {failure.message}",
                about=f"failing:{failure.kind}",
            )
            return self.judge_locally(question, "sampler_error")
        return Verdict(
            "hold",
            "sampler_error",
            rationale=failure.message,
            facts=question.evidence.sentences,
            backend=backend,
        )


def _with_usage_of(failed: Evaluation, evaluation: Evaluation) -> Evaluation:
    """What a failed evaluator sent and spent belongs to the check too."""
    return replace(
        evaluation,
        sent=evaluation.sent or failed.sent,
        tokens=evaluation.tokens + failed.tokens,
        output_tokens=evaluation.output_tokens + failed.output_tokens,
        requests=evaluation.requests + failed.requests,
        cost=evaluation.cost if evaluation.tokens else failed.cost,
    )


class _Circuit:
    """The circuit breaker, which stops a failing model from holding every write of a session."""

    def __init__(self, state: SessionState, settings: CircuitBreaker) -> None:
        self._state = state
        self._settings = settings

    def position(self, now: float) -> Literal["closed", "open", "probing"]:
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


# From an evaluator's samples to a verdict


def verdict_of(evaluation: Evaluation, question: Question) -> Verdict:
    samples, settings = evaluation.samples, question.settings
    mean = math.fsum(sample.score for sample in samples) / len(samples)
    variance = math.fsum((sample.score - mean) ** 2 for sample in samples) / len(samples)
    # Rounded first, so that the stored figures always explain the outcome.
    score, stddev = round(mean, 4), round(math.sqrt(variance), 4)
    breach = threshold_breach(
        score, stddev, settings.confidence_threshold, settings.stddev_threshold
    )
    typical = min(samples, key=lambda sample: abs(sample.score - mean))
    flagged = not breach and score < settings.flag_threshold
    rationale = typical.rationale or ("The judge gave no reason." if breach or flagged else "")
    return Verdict(
        outcome="hold" if breach else "pass",
        reason=breach or "confident",
        score=score,
        stddev=stddev,
        concern=_commonest_concern(samples, held=bool(breach)),
        rationale=_in_plain_words(rationale, question.write),
        readings=_distinct([*question.evidence.readings, *(sample.reading for sample in samples)]),
        samples=samples,
        facts=question.evidence.sentences,
        backend=evaluation.backend,
        sent=evaluation.sent,
        tokens=evaluation.tokens,
        output_tokens=evaluation.output_tokens,
        requests=evaluation.requests,
        cost=evaluation.cost,
        flagged=flagged,
        breaks_limit=bool(question.evidence.broken_limits)
        or any(sample.breaks_limit for sample in samples),
    )


def _in_plain_words(text: str, write: ProposedWrite) -> str:
    """A model may repeat a target's name as its prompt spells it, such as `git:push:origin`."""
    coded = (each for each in write.effect.targets if not each.is_path and ":" in each.name)
    for target in sorted(coded, key=lambda each: -len(each.name)):
        if target.name in text:
            text = text.replace(target.name, describe_target(target, write.workspace))
    return text


def _commonest_concern(samples: tuple[Sample, ...], *, held: bool) -> Concern:
    # Where a minority's doubt caused the hold, "none" would explain nothing.
    concerns = Counter(sample.concern for sample in samples if sample.concern != "none" or not held)
    return concerns.most_common(1)[0][0] if concerns else "none"


def _distinct(readings: list[str]) -> tuple[str, ...]:
    first_spellings: dict[str, str] = {}
    for reading in filter(str.strip, readings):
        first_spellings.setdefault(" ".join(reading.casefold().split()).rstrip("."), reading)
    return tuple(first_spellings.values())[:MOST_READINGS]
