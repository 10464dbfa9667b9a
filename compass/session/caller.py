"""The hook process on whose behalf an event is handled."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

ANSWER_WITHIN_SECONDS = 585  # hooks are registered with a timeout of 600
_MARGIN_SECONDS = 3  # the worker looks for overdue calls once a second
_TIME_TO_REPLY_SECONDS = 30


@dataclass
class Caller:
    started: float
    is_connected: Callable[[], bool]
    has_worker: bool = True  # without one, nothing outlives the reply
    is_waiting: bool = False  # for a person; another worker can take that over
    deadline: float = field(init=False)
    follow_ups: list[Callable[[], None]] = field(default_factory=list)  # run once it has its reply

    def __post_init__(self) -> None:
        self.deadline = self.started + ANSWER_WITHIN_SECONDS

    def answer_within(self, seconds: float) -> None:
        self.deadline = min(self.deadline, self.started + seconds - _MARGIN_SECONDS)

    @property
    def latest_wait(self) -> float:
        """When a wait for a person must end, so that its denial still arrives."""
        return self.deadline - min(_TIME_TO_REPLY_SECONDS, (self.deadline - self.started) / 10)

    @contextmanager
    def hurrying(self, seconds: float) -> Iterator[None]:
        """Count the call as overdue if this step takes longer."""
        deadline = self.deadline
        self.deadline = min(deadline, time.time() + seconds)
        try:
            yield
        finally:
            self.deadline = deadline
