"""The reply when Compass itself fails: the error policy decides, and a read is never held."""

import time
import traceback
from collections.abc import Mapping
from contextlib import suppress

from compass.base.files import private_folder
from compass.base.secrets import mask_secrets
from compass.config.schema import Settings
from compass.context import Context, open_context
from compass.effects.classify import effect_of
from compass.hooks.agents.adapter import Adapter, Delivery
from compass.hooks.agents.registry import ADAPTERS, adapter_for, context_for
from compass.hooks.worker.request import Request
from compass.model.call import EditFiles, OtherAction, RunShell
from compass.model.event import BeforeCall, ReplyDraft

LOG_LIMIT_BYTES = 1 << 20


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
