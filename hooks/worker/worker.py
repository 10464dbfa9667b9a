"""From a request to its reply. No failure here goes unsaid."""

import os
import sqlite3
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from typing import BinaryIO

from compass.base.errors import CompassError
from compass.base.files import private_folder
from compass.base.secrets import mask_secrets
from compass.base.state import new_state
from compass.config.schema import Settings
from compass.context import Context, open_context
from compass.effects.classify import effect_of
from compass.evaluators.choice import close_all, close_idle
from compass.holds.answers import Answers
from compass.hooks.agents.adapter import Adapter, Delivery
from compass.hooks.agents.registry import (
    ADAPTERS,
    adapter_for,
    context_for,
    notices_for,
    reply_to_cursor,
)
from compass.hooks.client import PAYLOAD_LIMIT, PROTOCOL
from compass.model.call import EditFiles, OtherAction, RunShell
from compass.model.event import BeforeCall, CallEvent, Event, Prompted, Reply, ReplyDraft, Started
from compass.session.dispatch import respond
from compass.session.hook import Caller
from compass.store.database import STORAGE_ERRORS
from compass.store.sessions import forget_idle_sessions

_LONGEST_FIRST_LINE = 1024
_KEPT_AT_EACH_END = 65536  # of a payload past the limit: enough to name the call
HOUSEKEEPING_INTERVAL_SECONDS = 3600
LARGE_CALL_BYTES = 256 << 10
KEPT_SECONDS = 5
KEPT_BEHIND_DIALOG_SECONDS = 86400  # the next hook runs only once the user has answered Yes
LOG_LIMIT_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Request:
    """A client's. docs/architecture.md describes the protocol."""

    purpose: str  # event, status or stop
    agent: str | None  # as the registered command names it
    delivery: Delivery
    caller: Caller


def read_request(stream: BinaryIO, is_connected: Callable[[], bool]) -> Request:
    """ValueError if it is cut short, or in another protocol."""
    if stream.read(len(PROTOCOL) + 1) != PROTOCOL + b" ":
        raise ValueError("not this protocol")
    words = os.fsdecode(stream.readline(_LONGEST_FIRST_LINE)).split(maxsplit=5)
    purpose, started, parent, env_size, size, *named = words
    variables = os.fsdecode(_read(stream, int(env_size))).split("\0")
    env = dict(variable.split("=", 1) for variable in variables if "=" in variable)
    payload = _read(stream, int(size))
    if len(payload) > PAYLOAD_LIMIT:
        payload = payload[:_KEPT_AT_EACH_END] + payload[-_KEPT_AT_EACH_END:]
    agent = named[0].strip() if named else None
    delivery = Delivery(payload, env, int(size), int(parent))
    return Request(purpose, agent, delivery, Caller(float(started), is_connected))


def _read(stream: BinaryIO, size: int) -> bytes:
    content = stream.read(size)
    if len(content) != size:
        raise ValueError("the request was cut short")
    return content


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
            if context.storage.history.prune(context.settings.history.retention_days):
                self._due[path] = context
                return
            forget_idle_sessions(context.storage.database)
            Answers(context).sweep()
            context.storage.spool.prune()
        self._done_at[path] = time.time()


# When Compass itself fails, the error policy decides, and a read is never held


def overdue_reply(request: Request) -> bytes:
    """An agent may let a write through when its hook times out, so Compass answers first."""
    seconds = time.time() - request.caller.started
    return fallback_reply(
        request, f"it had no answer after {seconds:.0f} seconds", reads_call=False
    )


def fallback_reply(
    request: Request, cause: str, crash: Exception | None = None, *, reads_call: bool = True
) -> bytes:
    """Each step may be the very thing that is broken, so none is relied on.

    Without `reads_call` every command counts as a write, since reading it may be what never ends.
    """
    agent, delivery = request.agent, request.delivery
    adapter = adapter_for(agent if agent in ADAPTERS else None, delivery)
    event, context = adapter.salvage(delivery), None
    with suppress(Exception):
        context = context_for(event.session, adapter.environment(event, delivery))
    settings = context.settings if context else Settings()
    explanation = _explained(cause, log_crash(delivery.env, crash) if crash else None)
    draft = ReplyDraft([f"Compass could not check this event: {explanation}"])
    if isinstance(event, BeforeCall):
        # The policy is for writes that were never judged. One that waits for an answer stays held.
        is_held = request.caller.is_waiting
        if not is_held and _fails_closed(settings):
            is_held = _may_write(event, adapter, delivery, context if reads_call else None)
        if is_held:
            reason = f"Compass held this write because it could not check it: {explanation}"
            draft.hold("ask" if _can_ask(event, adapter, settings) else "deny", reason)
    return adapter.render(event, draft.finished())


def _explained(cause: str, log: str | None) -> str:
    advice = f"Details are in {log}." if log else "Run `compass doctor`."
    return f"{mask_secrets(cause).rstrip('.')}. {advice}"


def _fails_closed(settings: Settings) -> bool:
    return settings.enabled and settings.error_policy == "closed" and settings.strictness != "warn"


def _can_ask(event: BeforeCall, adapter: Adapter, settings: Settings) -> bool:
    return event.session.attended and "ask" in adapter.abilities and settings.strictness == "ask"


def log_crash(env: Mapping[str, str], crash: Exception) -> str | None:
    """The log's path, or None if it can't be written."""
    with suppress(Exception):
        storage = open_context(env, env.get("HOME", "/"), remember=False).storage
        path = private_folder(storage.path) / "errors.log"
        is_full = path.exists() and path.stat().st_size > LOG_LIMIT_BYTES
        with path.open("w" if is_full else "a", encoding="utf-8", errors="replace") as log:
            details = "".join(traceback.format_exception(crash))
            log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')}\n{mask_secrets(details)}\n")
        return str(path)
    return None


def _may_write(
    salvaged: BeforeCall, adapter: Adapter, delivery: Delivery, context: Context | None
) -> bool:
    if context:
        with suppress(Exception):
            event = adapter.parse(delivery)[-1]
            if isinstance(event, BeforeCall) and not (event.malformed or event.over_limit):
                return effect_of(event.call, context.workspace, context.settings).is_gated
    action = salvaged.call.action
    return isinstance(action, RunShell | EditFiles) or (
        isinstance(action, OtherAction) and bool(action.targets)
    )
