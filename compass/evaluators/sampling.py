"""Drawing a model's samples: one first, and the rest in parallel if that one is in doubt."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

from compass.config.schema import EvaluatorSettings, Settings
from compass.evaluators import failures
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Failure, Question
from compass.evaluators.prompt import Prompt
from compass.evaluators.rubric import BadReply, parse_sample
from compass.model.verdict import Sample

RETRIES = 2
LONGEST_PAUSE_SECONDS = 10  # a longer `retry-after` fails the check at once
# For a whole check, with start-up and pauses, unless samples are allowed longer than usual. Codex
# stops waiting for its hook after 30 seconds.
CHECK_SECONDS = 24
_CHECK_SECONDS_BEHIND = 150
# Of the usual price, for a token read from a service's cache and for one written to it.
_CACHE_READ_SHARE, _CACHE_WRITE_SHARE = 0.1, 1.25


def is_sure(sample: Sample, settings: Settings) -> bool:
    """Whether a first sample is the verdict. One that would flag or hold needs the rest."""
    return sample.score >= max(settings.flag_threshold, settings.confidence_threshold)


class Meter:
    """One sample's deadline, and what it has used. A service may leave any count out."""

    def __init__(self, seconds: float, latest: float) -> None:
        self._latest = latest  # the whole check's deadline
        self._deadline = time.monotonic() + seconds
        self.trouble: Failure | None = None  # what is to blame if the time runs out now
        self.requests = 0
        self.input_tokens = 0  # cached or not
        self.output_tokens = 0
        self.tokens_saved = 0.0  # what the cache takes off the price, in input tokens
        self.reported_cost: float | None = None

    @property
    def deadline(self) -> float:
        return min(self._deadline, self._latest)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def allow(self, seconds: float) -> None:
        """Time that isn't the model's doesn't count."""
        self._deadline += seconds

    @contextmanager
    def stopped(self) -> Iterator[float]:
        """For a wait of unknown length. Gives the deadline for it."""
        left, self._deadline = self.seconds_left, self._latest
        try:
            yield self._latest
        finally:
            self._deadline = time.monotonic() + left

    def note_retry(self, cause: SampleFailed) -> None:
        """A program tries again by itself. It may, unless the cause is lasting."""
        if cause.failure.is_lasting:
            raise cause
        self.trouble = cause.failure
        self.requests += 1

    def add_tokens(self, sent: object, written: object) -> None:
        self.input_tokens += _count(sent)
        self.output_tokens += _count(written)

    def add_cached(self, read: object, written: object) -> None:
        self.tokens_saved += _count(read) * (1 - _CACHE_READ_SHARE)
        self.tokens_saved += _count(written) * (1 - _CACHE_WRITE_SHARE)

    def add_cost(self, dollars: object) -> None:
        if isinstance(dollars, int | float) and 0 <= dollars < math.inf:
            self.reported_cost = (self.reported_cost or 0) + dollars

    def add_usage(self, usage: Mapping[str, Any]) -> None:
        """In the Messages API's fields, which count cached tokens apart."""
        read = _count(usage.get("cache_read_input_tokens"))
        written = _count(usage.get("cache_creation_input_tokens"))
        uncached = _count(usage.get("input_tokens"))
        self.add_tokens(uncached + read + written, usage.get("output_tokens"))
        self.add_cached(read, written)

    def cost(self, prices: EvaluatorSettings) -> float:
        if self.reported_cost is not None:
            return self.reported_cost
        tokens = self.input_tokens - self.tokens_saved + self.output_tokens
        return prices.cost(round(tokens), self.output_tokens)


def _count(value: object) -> int:
    return value if isinstance(value, int) else 0


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    stop_reason: str | None  # in the Messages API's words


# Gets one reply by the meter's deadline, or raises `SampleFailed`.
Ask = Callable[[Meter], Completion]


def draw_samples(backend: str, ask: Ask, question: Question, prompt: Prompt) -> Evaluation:
    settings, options = question.settings, question.settings.evaluator
    seconds = options.sample_timeout_seconds
    in_all = _CHECK_SECONDS_BEHIND if question.behind else CHECK_SECONDS
    latest = time.monotonic() + max(in_all, 3 * seconds)
    meters = [Meter(seconds, latest)]
    outcomes = [_Draw(ask, meters[0]).outcome()]
    if _calls_for_the_rest(outcomes[0], settings):
        meters += [Meter(seconds, latest) for _ in range(options.n - 1)]
        draws = [_Draw(ask, meter) for meter in meters[1:]]
        outcomes += [draw.outcome() for draw in draws]
    samples = tuple(outcome for outcome in outcomes if isinstance(outcome, Sample))
    failure = None if _are_enough(samples, settings) else _commonest_failure(outcomes)
    return _with_usage(Evaluation(backend, samples, failure, prompt.text), meters, options)


def _are_enough(samples: Sequence[Sample], settings: Settings) -> bool:
    if samples and all(is_sure(sample, settings) for sample in samples):
        return True
    return len(samples) >= min(settings.evaluator.min_valid_samples, settings.evaluator.n)


def _with_usage(
    evaluation: Evaluation, meters: Sequence[Meter], prices: EvaluatorSettings
) -> Evaluation:
    is_known = any(meter.reported_cost is not None or meter.tokens_saved for meter in meters)
    return replace(
        evaluation,
        tokens=sum(meter.input_tokens + meter.output_tokens for meter in meters),
        output_tokens=sum(meter.output_tokens for meter in meters),
        requests=sum(meter.requests for meter in meters),
        cost=sum(meter.cost(prices) for meter in meters) if is_known else None,
    )


def _calls_for_the_rest(first: Sample | Failure, settings: Settings) -> bool:
    if isinstance(first, Sample):
        return not is_sure(first, settings)
    # One slow or garbled reply is chance. Other failures would only be repeated.
    return first.kind in ("reply", "timeout")


def _commonest_failure(outcomes: list[Sample | Failure]) -> Failure:
    causes = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    counts = Counter(cause.kind for cause in causes)
    return max(causes, key=lambda cause: counts[cause.kind])


class _Draw:
    """One sample, begun at once. A daemon, so that a call that never ends can't hold up an exit."""

    def __init__(self, ask: Ask, meter: Meter) -> None:
        self._meter = meter
        self._ask = ask
        self._context = copy_context()  # so that it finds its caller's pool
        self._outcome: Sample | Failure = failures.late().failure
        self._thread = threading.Thread(target=self._run, name="compass-sample", daemon=True)
        self._thread.start()

    def outcome(self) -> Sample | Failure:
        # A loop, because a pause moves the deadline, and so does the end of a wait.
        while self._thread.is_alive() and (left := self._meter.seconds_left) > 0:
            self._thread.join(min(left, 0.25))
        if isinstance(self._outcome, Failure) and self._outcome.kind == "timeout":
            return self._meter.trouble or self._outcome
        return self._outcome

    def _run(self) -> None:
        try:
            sample = _sample_in(self._context.run(self._ask, self._meter))
        except SampleFailed as error:
            self._outcome = error.failure
        except Exception as error:  # nobody would see it in this thread
            cause = failures.detail(f"{type(error).__name__}: {error}")
            self._outcome = Failure("service", f"The model call failed ({cause}).")
        else:
            if self._meter.seconds_left >= 0:
                self._outcome = sample


def _sample_in(reply: Completion) -> Sample:
    if reply.stop_reason == "refusal":
        raise failures.declined()
    if reply.stop_reason == "schema_enforcement_failed":
        raise failures.unusable("the API marked it as not matching the schema")
    try:
        return parse_sample(reply.text)
    except BadReply as error:
        if reply.stop_reason == "max_tokens":
            raise failures.cut_off() from None
        raise failures.unreadable(reply.text, str(error)) from None
