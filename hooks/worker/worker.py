"""From a request to its reply. No failure here goes unsaid."""

import sqlite3
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from compass.base.errors import CompassError
from compass.base.state import new_state
from compass.context import Context
from compass.evaluators.choice import close_all, close_idle
from compass.holds.answers import Answers
from compass.hooks.agents.adapter import Adapter
from compass.hooks.agents.cursor import reply_to_cursor
from compass.hooks.agents.registry import adapter_for, context_for
from compass.hooks.worker.fallback import fallback_reply, log_crash
from compass.hooks.worker.repeats import Repeats
from compass.hooks.worker.request import Request
from compass.model.event import CallEvent, Event, Prompted, Started
from compass.model.reply import Reply
from compass.session.dispatch import respond
from compass.store.database import STORAGE_ERRORS
from compass.store.history.table import History
from compass.store.sessions import forget_idle_sessions

HOUSEKEEPING_INTERVAL_SECONDS = 3600


class Worker:
    """Answers events, from any number of threads. A process has one at a time.

    It owns all that is remembered between calls. None of that is needed for a right answer, so
    a worker may end at any time.
    """

    def __init__(self) -> None:
        self._state = new_state()
        self._repeats = Repeats()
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
        occasion, session = adapter.occasion(event, request.delivery), event.session
        if occasion is None:
            return self._reply(request, event, adapter)
        key = (adapter.name, session.id, session.subagent, type(event).__name__, occasion.key)
        return self._repeats.reply(key, occasion.hook, lambda: self._reply(request, event, adapter))

    def _reply(self, request: Request, event: Event, adapter: Adapter) -> Reply:
        context = context_for(event.session, request.delivery.env)
        if adapter.is_answered_elsewhere(event, context):
            return Reply()
        if isinstance(event, CallEvent) and not event.call.cwd:
            event = replace(event, call=replace(event.call, cwd=context.workspace.project))
        if isinstance(event, Started | Prompted) and context.settings.enabled:
            self._housekeeping.schedule(context)
        return respond(event, adapter, request.caller, context, adapter.notices(event, context))


def overdue_reply(request: Request) -> bytes:
    """An agent may let a write through when its hook times out, so Compass answers first."""
    seconds = time.time() - request.caller.started
    return fallback_reply(request, f"it had no answer after {seconds:.0f} seconds")


def reply_in_time(request: Request, reply: Future[bytes]) -> bytes:
    while time.time() < request.caller.deadline:
        if wait([reply], timeout=1).done:
            return reply.result()
    return overdue_reply(request)


def answer_alone(request: Request) -> bytes:
    """For a hook that can start no worker, and ends with its reply."""
    request.caller.has_worker = False
    worker = Worker()
    reply: Future[bytes] = Future()

    def serve() -> None:
        answer = worker.answer(request)
        worker.follow_up(request)
        reply.set_result(answer)

    threading.Thread(target=serve, daemon=True).start()
    try:
        return reply_in_time(request, reply)
    finally:
        worker.close()


def _joined(replies: list[Reply]) -> Reply:
    if len(replies) == 1:
        return replies[0]
    return replace(
        replies[-1],
        for_user="\n".join(reply.for_user for reply in replies if reply.for_user),
        for_agent="\n\n".join(reply.for_agent for reply in replies if reply.for_agent),
    )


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
