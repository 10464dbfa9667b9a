"""Drawing a model's samples: one first, and the rest in parallel if that one is in doubt."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from compass.config.schema import Settings
from compass.evaluators import failures
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Failure
from compass.evaluators.rubric import BadReply, parse_sample
from compass.model.verdict import Sample

RETRY_PAUSES = (0.5, 1.5)  # seconds, where the service names none
LONGEST_PAUSE_SECONDS = 10  # a longer `retry-after` fails the check at once

_INPUT_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def is_sure(sample: Sample, settings: Settings) -> bool:
    """Whether a first sample is the verdict. One that would flag or hold needs the rest."""
    return sample.score >= max(settings.flag_threshold, settings.confidence_threshold)


def samples_taken(samples: Sequence[Sample], settings: Settings) -> tuple[Sample, ...]:
    """Of samples in the order of drawing, those that a check would have asked for."""
    return tuple(samples[:1] if samples and is_sure(samples[0], settings) else samples)


class Meter:
    """One sample's deadline, and what it has used."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.requests = 0
        self.input_tokens = 0
        self.output_tokens = 0

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def stopped(self, at_most: float) -> Iterator[float]:
        """Time that isn't the model's doesn't count. Gives the deadline for that time."""
        until = time.monotonic() + at_most
        self.deadline += at_most
        try:
            yield until
        finally:
            self.deadline -= until - time.monotonic()

    def add_tokens(self, sent: object, written: object) -> None:
        """A service may leave a count out."""
        self.input_tokens += sent if isinstance(sent, int) else 0
        self.output_tokens += written if isinstance(written, int) else 0

    def add_usage(self, message: Mapping[str, Any]) -> None:
        """From a Messages API reply, or a `claude` result, which has the same fields."""
        usage = message.get("usage") or {}
        sent = sum(count for name in _INPUT_USAGE if isinstance(count := usage.get(name), int))
        self.add_tokens(sent, usage.get("output_tokens"))


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    stop_reason: str | None  # in the Messages API's words


# Gets one reply by the meter's deadline, or raises `SampleFailed`.
Ask = Callable[[Meter], Completion]


def with_retries(ask: Ask) -> Ask:
    def ask_patiently(meter: Meter) -> Completion:
        for usual_pause in RETRY_PAUSES:
            try:
                return ask(meter)
            except SampleFailed as error:
                asked_for = error.failure.retry_after
                pause = usual_pause if asked_for is None else asked_for
                if not error.failure.is_passing or pause > LONGEST_PAUSE_SECONDS:
                    raise
            with meter.stopped(pause):
                time.sleep(pause)
        return ask(meter)

    return ask_patiently


def draw_samples(backend: str, ask: Ask, settings: Settings, sent: str) -> Evaluation:
    options = settings.evaluator
    draws = [_Draw(ask, options.sample_timeout_seconds)]
    outcomes = [draws[0].outcome()]
    if _calls_for_the_rest(outcomes[0], settings):
        rest = [_Draw(ask, options.sample_timeout_seconds) for _ in range(options.n - 1)]
        outcomes += [draw.outcome() for draw in rest]
        draws += rest
    samples = tuple(outcome for outcome in outcomes if isinstance(outcome, Sample))
    all_sure = bool(samples) and all(is_sure(sample, settings) for sample in samples)
    is_enough = all_sure or len(samples) >= min(options.min_valid_samples, options.n)
    meters = [draw.meter for draw in draws]
    return Evaluation(
        backend,
        samples,
        None if is_enough else _commonest_failure(outcomes),
        sent,
        tokens=sum(meter.input_tokens + meter.output_tokens for meter in meters),
        output_tokens=sum(meter.output_tokens for meter in meters),
        requests=sum(meter.requests for meter in meters),
    )


def _calls_for_the_rest(first: Sample | Failure, settings: Settings) -> bool:
    if isinstance(first, Sample):
        return not is_sure(first, settings)
    # One slow or garbled reply is chance. Other failures would only be repeated.
    return first.kind in ("reply", "timeout")


def _commonest_failure(outcomes: list[Sample | Failure]) -> Failure:
    causes = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    commonest = Counter(cause.kind for cause in causes).most_common(1)[0][0]
    return next(cause for cause in causes if cause.kind == commonest)


class _Draw(threading.Thread):
    """One sample, begun at once. A daemon, so that a call that never ends can't hold up an exit."""

    def __init__(self, ask: Ask, seconds: float) -> None:
        super().__init__(name="compass-sample", daemon=True)
        self.meter = Meter(seconds)
        self._ask = ask
        self._outcome: Sample | Failure = failures.late().failure
        self.start()

    def outcome(self) -> Sample | Failure:
        # A loop, because a pause moves the deadline.
        while self.is_alive() and (left := self.meter.seconds_left) > 0:
            self.join(left)
        return self._outcome

    def run(self) -> None:
        try:
            sample = _sample_in(self._ask(self.meter))
        except SampleFailed as error:
            self._outcome = error.failure
        except Exception as error:  # nobody would see it in this thread
            cause = failures.detail(f"{type(error).__name__}: {error}")
            self._outcome = Failure("service", f"The model call failed ({cause}).")
        else:
            if self.meter.seconds_left >= 0:
                self._outcome = sample


def _sample_in(reply: Completion) -> Sample:
    if reply.stop_reason == "refusal":
        raise failures.declined()
    if reply.stop_reason == "schema_enforcement_failed":
        raise failures.off_schema()
    try:
        return parse_sample(reply.text)
    except BadReply as error:
        if reply.stop_reason == "max_tokens":
            raise failures.cut_off() from None
        raise failures.unreadable(reply.text, str(error)) from None
