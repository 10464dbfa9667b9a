"""Drawing a model's samples in parallel, under one deadline."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from compass.config import schema
from compass.evaluators import failures
from compass.evaluators.failures import SampleFailed
from compass.evaluators.model import Evaluation, Failure
from compass.evaluators.rubric import BadReply, parse_sample
from compass.model.verdict import Sample

RATE_LIMIT_PAUSE_SECONDS = 2
START_UP_SECONDS = 30  # for loading the SDK or starting `claude`, apart from the sample timeout

_USAGE = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    tokens: int
    stop_reason: str | None

    @classmethod
    def of(cls, text: str, message: Mapping[str, Any]) -> "Completion":
        """From a Messages API reply, or a `claude` result, which has the same fields."""
        usage = message.get("usage") or {}
        tokens = sum(count for name in _USAGE if isinstance(count := usage.get(name), int))
        return cls(text, tokens, message.get("stop_reason"))


# Makes one model call that ends by the given `time.monotonic()`, or raises `SampleFailed`.
Ask = Callable[[float], Completion]


def draw_samples(
    backend: str, ask: Ask, options: schema.EvaluatorSettings, sent: str
) -> Evaluation:
    deadline = time.monotonic() + options.sample_timeout_seconds
    draws = [_Draw(ask, deadline) for _ in range(options.n)]
    for draw in draws:
        draw.start()
    outcomes = [draw.outcome() for draw in draws]
    samples = tuple(outcome for outcome in outcomes if isinstance(outcome, Sample))
    failure = None
    if len(samples) < min(options.min_valid_samples, options.n):
        causes = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
        commonest = Counter(cause.kind for cause in causes).most_common(1)[0][0]
        failure = next(cause for cause in causes if cause.kind == commonest)
    return Evaluation(backend, samples, failure, sent, sum(draw.tokens for draw in draws))


class _Draw(threading.Thread):
    """One sample. It is a daemon so that a call that never ends can't hold up an exit."""

    def __init__(self, ask: Ask, deadline: float) -> None:
        super().__init__(name="compass-sample", daemon=True)
        self.tokens = 0
        self._ask = ask
        self._deadline = deadline
        self._outcome: Sample | Failure = failures.late().failure

    def outcome(self) -> Sample | Failure:
        # A loop, because a rate limit moves the deadline.
        while self.is_alive() and (left := self._deadline - time.monotonic()) > 0:
            self.join(left)
        return self._outcome

    def run(self) -> None:
        try:
            reply = self._ask_patiently()
            self.tokens = reply.tokens
            sample = _sample_in(reply)
        except SampleFailed as error:
            self._outcome = error.failure
        except Exception as error:  # nobody would see it in this thread
            cause = failures.detail(f"{type(error).__name__}: {error}")
            self._outcome = Failure("service", f"The model call failed ({cause}).")
        else:
            if time.monotonic() <= self._deadline:
                self._outcome = sample

    def _ask_patiently(self) -> Completion:
        try:
            return self._ask(self._deadline)
        except SampleFailed as error:
            if error.failure.kind != "rate_limit":
                raise
        self._deadline += RATE_LIMIT_PAUSE_SECONDS
        time.sleep(RATE_LIMIT_PAUSE_SECONDS)
        return self._ask(self._deadline)


def _sample_in(reply: Completion) -> Sample:
    if reply.stop_reason == "refusal":
        raise failures.declined()
    try:
        return parse_sample(reply.text)
    except BadReply as error:
        if reply.stop_reason == "max_tokens":
            raise failures.cut_off() from None
        raise failures.unreadable(reply.text, str(error)) from None
