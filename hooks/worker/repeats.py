"""Checking an event once, though the agent sends it to several hooks of Compass's.

Which of those hooks run depends on trust, and on what was installed when the session began. So no
hook leaves an event to another: the first to arrive is answered, and the rest share its denial.
"""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from math import inf

from compass.model.reply import Reply

KEPT_SECONDS = 5
KEPT_BEHIND_DIALOG_SECONDS = 86400  # the next hook runs only once the user has answered Yes


@dataclass
class _FirstArrival:
    hooks: set[str | None]
    reply: Future[Reply] = field(default_factory=Future)
    expiry: float = inf


class Repeats:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._arrivals: dict[Hashable, _FirstArrival] = {}

    def reply(self, key: Hashable, hook: str | None, respond: Callable[[], Reply]) -> Reply:
        """A hook hears each event once, so the same key from the same hook is another event."""
        own = _FirstArrival({hook})
        with self._lock:
            now = time.monotonic()
            self._arrivals = {k: each for k, each in self._arrivals.items() if each.expiry > now}
            first = self._arrivals.get(key)
            if first is None or (hook is not None and hook in first.hooks):
                first = self._arrivals[key] = own
            first.hooks.add(hook)
        if first is not own:
            reply = first.reply.result()
            return Reply("deny", reply.reason) if reply.decision == "deny" else Reply()
        try:
            reply = respond()
        except BaseException as error:
            own.expiry = 0
            own.reply.set_exception(error)
            raise
        kept = KEPT_BEHIND_DIALOG_SECONDS if reply.decision == "ask" else KEPT_SECONDS
        own.expiry = time.monotonic() + kept
        own.reply.set_result(reply)
        return reply
