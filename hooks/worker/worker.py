"""From a request to its reply. No failure here goes unsaid."""

import sqlite3
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path

from compass.base.errors import CompassError
from compass.base.state import new_state
from compass.context import Context
from compass.evaluators.choice import close_all, close_idle
from compass.holds.answers import Answers
from compass.hooks.agents.adapter import Adapter
from compass.hooks.agents.registry import adapter_for, context_for, notices_for, reply_to_cursor
from compass.hooks.worker.fallback import fallback_reply, log_crash
from compass.hooks.worker.request import Request
from compass.model.event import BeforeCall, CallEvent, Event, Prompted, Reply, Started
from compass.session.dispatch import respond
from compass.store.database import STORAGE_ERRORS
from compass.store.history.table import History
from compass.store.sessions import forget_idle_sessions

HOUSEKEEPING_INTERVAL_SECONDS = 3600
LARGE_CALL_BYTES = 256 << 10
KEPT_SECONDS = 5
KEPT_BEHIND_DIALOG_SECONDS = 86400  # the next hook runs only once the user has answered Yes


class Worker:
    """Answers events, from any number of threads. A process has one at a time.

    It owns all that is remembered between calls. None of that is needed for a right answer, so
    a worker may end at any time.
    """

    def __init__(self) -> None:
        self._state = new_state()
        self._repeats = _Repeats()
        self._housekeeping = _Housekeeping()

    def answer(self, request: Request) -> bytes:
        try:
            return self._answer(request)
        except CompassError as error:
            return fallback_reply(request, str(error))
        except STORAGE_ERRORS as error:
            return fallback_reply(request, f"its storage failed ({error})")
        except Exception as crash:
            return fallback_reply(request, f"it crashed ({type(crash).__name__}: {crash})", crash)

    def follow_up(self, request: Request) -> None:
        """Do the work that was put off until the agent had its reply."""
        for work in request.caller.follow_ups:
            try:
                work()
            except Exception as crash:
                log_crash(request.delivery.env, crash)

    def tidy(self, *, is_idle: bool) -> None:
        close_idle()
        if is_idle:
            self._housekeeping.step()

    def close(self) -> None:
        close_all()
        self._state.close()

    def _answer(self, request: Request) -> bytes:
        if (reply := reply_to_cursor(request.delivery)) is not None:
            return reply
        adapter = adapter_for(request.agent, request.delivery)
        events = adapter.parse(request.delivery)
        replies = [self._reply_once(request, event, adapter) for event in events]
        return adapter.render(events[-1], _joined(replies)) if events else b""

    def _reply_once(self, request: Request, event: Event, adapter: Adapter) -> Reply:
        identity, session = adapter.identity(event, request.delivery), event.session
        if identity is None:
            return self._reply(request, event, adapter)
        key = (adapter.name, session.id, session.subagent, type(event).__name__, identity.key)
        return self._repeats.reply(key, identity.hook, lambda: self._reply(request, event, adapter))

    def _reply(self, request: Request, event: Event, adapter: Adapter) -> Reply:
        context = context_for(event.session, adapter.environment(event, request.delivery))
        if adapter.is_answered_elsewhere(event, context):
            return Reply()
        if isinstance(event, CallEvent) and not event.call.cwd:
            event = replace(event, call=replace(event.call, cwd=context.workspace.project))
        if isinstance(event, Started | Prompted) and context.settings.enabled:
            self._housekeeping.schedule(context)
        return respond(
            event, adapter, request.caller, context, notices_for(adapter, event, context)
        )


def is_too_large_to_share(request: Request) -> bool:
    """Whether parsing the call could keep other sessions waiting."""
    if len(request.delivery.payload) < LARGE_CALL_BYTES:
        return False
    with suppress(CompassError):
        adapter = adapter_for(request.agent, request.delivery)
        return isinstance(adapter.salvage(request.delivery), BeforeCall)
    return False


def _joined(replies: list[Reply]) -> Reply:
    if len(replies) == 1:
        return replies[0]
    return replace(
        replies[-1],
        for_user="\n".join(reply.for_user for reply in replies if reply.for_user),
        for_agent="\n\n".join(reply.for_agent for reply in replies if reply.for_agent),
    )


@dataclass
class _FirstArrival:
    hooks: set[str | None]
    reply: Future[Reply] = field(default_factory=Future)
    expiry: float = inf


class _Repeats:
    """Checks an event once, though the agent sends it to several hooks of Compass's.

    Which of those run depends on trust, and on what was installed when the session began. So no
    hook leaves an event to another: the first to arrive is answered, and the rest share its denial.
    """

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


class _Housekeeping:
    """Done between calls, so that no hook waits for it."""

    def __init__(self) -> None:
        self._due: dict[Path, Context] = {}
        self._done_at: dict[Path, float] = {}

    def schedule(self, context: Context) -> None:
        path = context.storage.path
        if time.time() - self._done_at.get(path, 0) > HOUSEKEEPING_INTERVAL_SECONDS:
            self._due[path] = context

    def step(self) -> None:
        """A bounded amount of work. Storage trouble is left for the next hook call to report."""
        if not self._due:
            return
        path, context = self._due.popitem()
        with suppress(CompassError, OSError, sqlite3.Error):
            database = context.storage.database
            if History(database).prune(context.settings.history.retention_days):
                self._due[path] = context
                return
            forget_idle_sessions(database)
            Answers(context).sweep()
            context.storage.spool.prune()
        self._done_at[path] = time.time()
