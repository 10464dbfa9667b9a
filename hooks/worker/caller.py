"""The hook process on whose behalf an event is handled."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from compass.context import find_project
from compass.holds.expiry import is_running

ANSWER_WITHIN_SECONDS = 585  # hooks are registered with a timeout of 600


@dataclass
class Caller:
    env: Mapping[str, str] = field(repr=False)
    payload: bytes = field(repr=False)
    payload_size: int  # larger than the payload where the client cut it
    started: float
    is_connected: Callable[[], bool]
    has_worker: bool = True
    is_waiting: bool = False  # for a person; another worker can take that over
    deadline: float = field(init=False)

    def __post_init__(self) -> None:
        self.deadline = self.started + ANSWER_WITHIN_SECONDS

    @property
    def attended(self) -> bool:
        """Whether a person can see a dialog. Both variables are hints that may be absent."""
        if "CLAUDE_CODE_SESSION_ATTENDED" in self.env:
            return self.env["CLAUDE_CODE_SESSION_ATTENDED"] != "0"
        return not self.env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")

    @property
    def client_pid(self) -> int | None:
        pid = self.env.get("CLAUDE_PID", "")
        return int(pid) if pid.isdecimal() and 0 < int(pid) < 2**31 else None

    def project(self, cwd: str) -> str:
        """An event's `cwd` follows `cd`, so it may be a folder deep in the project."""
        folder = cwd or self.env.get("PWD") or "/"
        return self.env.get("CLAUDE_PROJECT_DIR") or find_project(folder, self.env)

    def is_present(self) -> bool:
        # A killed Claude Code leaves its hooks running.
        return self.is_connected() and (self.client_pid is None or is_running(self.client_pid))

    @contextmanager
    def hurrying(self, seconds: float) -> Iterator[None]:
        """Count the call as overdue if this step takes longer."""
        deadline = self.deadline
        self.deadline = min(deadline, time.time() + seconds)
        try:
            yield
        finally:
            self.deadline = deadline
