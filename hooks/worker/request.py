"""One request from the client, from its payload to its reply. No failure here goes unsaid."""

import marshal
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Literal

from compass.base.errors import CompassError
from compass.evaluators.choice import close_all
from compass.hooks.agents.adapter import Adapter, Delivery
from compass.hooks.agents.cursor import reply_to_cursor
from compass.hooks.agents.registry import adapter_for, context_for
from compass.hooks.worker.fallback import fallback_reply, log_crash
from compass.hooks.worker.housekeeping import housekeeping
from compass.hooks.worker.repeats import repeats
from compass.model.event import CallEvent, Event, Prompted, Started
from compass.model.reply import Reply
from compass.session.caller import Caller
from compass.session.dispatch import respond
from compass.store.database import STORAGE_ERRORS


@dataclass(frozen=True, slots=True)
class HookRequest:
    purpose: Literal["event", "status", "stop"]
    agent: str | None  # as the registered command names it
    delivery: Delivery
    caller: Caller

    @classmethod
    def decode(cls, request: bytes, is_connected: Callable[[], bool]) -> "HookRequest":
        # `status` and `stop` may come from another release, so they have only the first five.
        purpose, environ, payload, size, started, *more = marshal.loads(request)
        agent, parent_pid = more or (None, None)
        env = {
            name.decode(errors="surrogateescape"): value.decode(errors="surrogateescape")
            for name, value in environ.items()
        }
        delivery = Delivery(payload, env, size, parent_pid)
        return cls(purpose, agent, delivery, Caller(started, is_connected))

    def answer(self) -> bytes:
        try:
            if (reply := reply_to_cursor(self.delivery)) is not None:
                return reply
            return self._answer(adapter_for(self.agent, self.delivery))
        except CompassError as error:
            return self._fall_back(str(error))
        except STORAGE_ERRORS as error:
            return self._fall_back(f"its storage failed ({error})")
        except Exception as crash:
            return self._fall_back(f"it crashed ({type(crash).__name__}: {crash})", crash)

    def overdue_answer(self) -> bytes:
        """An agent may let a write through when its hook times out, so Compass answers first."""
        seconds = time.time() - self.caller.started
        return self._fall_back(f"it had no answer after {seconds:.0f} seconds")

    def follow_up(self) -> None:
        """Do the work that was put off until the agent had its reply."""
        for work in self.caller.follow_ups:
            try:
                work()
            except Exception as crash:
                log_crash(self.delivery.env, crash)

    def _answer(self, adapter: Adapter) -> bytes:
        events = adapter.parse(self.delivery)
        replies = [self._reply_once(event, adapter) for event in events]
        return adapter.render(events[-1], _joined(replies)) if events else b""

    def _reply_once(self, event: Event, adapter: Adapter) -> Reply:
        occasion, session = adapter.occasion(event, self.delivery), event.session
        if occasion is None:
            return self._reply_to(event, adapter)
        key = (adapter.name, session.id, session.subagent, type(event).__name__, occasion.key)
        return repeats.reply(key, occasion.hook, lambda: self._reply_to(event, adapter))

    def _reply_to(self, event: Event, adapter: Adapter) -> Reply:
        context = context_for(event.session, self.delivery.env)
        if adapter.is_answered_elsewhere(event, context):
            return Reply()
        if isinstance(event, CallEvent) and not event.call.cwd:
            event = replace(event, call=replace(event.call, cwd=context.workspace.project))
        if isinstance(event, Started | Prompted) and context.settings.enabled:
            housekeeping.schedule(context)
        return respond(event, adapter, self.caller, context, adapter.notices(event, context))

    def _fall_back(self, cause: str, crash: Exception | None = None) -> bytes:
        return fallback_reply(self.agent, self.delivery, self.caller, cause, crash)


def serve_in_process(encoded: bytes) -> bytes:
    parent = os.getppid()
    request = HookRequest.decode(encoded, lambda: os.getppid() == parent)
    request.caller.has_worker = False
    reply: Future[bytes] = Future()

    def serve() -> None:
        answer = request.answer()
        request.follow_up()  # this process ends with its reply
        reply.set_result(answer)

    threading.Thread(target=serve, daemon=True).start()
    try:
        while time.time() < request.caller.deadline:
            try:
                return reply.result(timeout=1)
            except TimeoutError:
                continue
        return request.overdue_answer()
    finally:
        close_all()


def _joined(replies: list[Reply]) -> Reply:
    if len(replies) == 1:
        return replies[0]
    return replace(
        replies[-1],
        for_user="\n".join(reply.for_user for reply in replies if reply.for_user),
        for_agent="\n\n".join(reply.for_agent for reply in replies if reply.for_agent),
    )
