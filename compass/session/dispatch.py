"""From a hook's payload to its reply. Nothing that goes wrong here goes unsaid."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.context import Context, open_context
from compass.hooks.agents.claude import installer
from compass.hooks.agents.claude.payloads import (
    Payload,
    decode_payload,
    parse_event,
    salvage_payload,
)
from compass.hooks.agents.claude.replies import Reply
from compass.hooks.worker.caller import Caller
from compass.hooks.worker.fallback import emergency_reply
from compass.session import dialog, turns
from compass.session.before_call import before_tool
from compass.session.guards import GuardOutcome, run_guards
from compass.session.handling import Handling, storage_advice
from compass.store.database import STORAGE_ERRORS, Database, DatabaseSetAside
from compass.store.storage import Storage

_HANDLERS: dict[str, Callable[[Handling], None]] = {
    "SessionStart": turns.session_started,
    "UserPromptSubmit": turns.prompt_submitted,
    "PermissionRequest": dialog.permission_request,
    "PostToolUse": turns.tool_succeeded,
    "PostToolUseFailure": dialog.call_ran,
    "PostToolBatch": dialog.batch_ended,
    "Interrupt": dialog.interrupted,
    "SubagentStart": turns.subagent_started,
    "Stop": turns.stopped,
    "SessionEnd": turns.session_ended,
}
_SHOWN_TO_USER = ("SessionStart", "UserPromptSubmit", "PreToolUse")


def handle(caller: Caller) -> bytes:
    try:
        return _handle(caller).encode()
    except CompassError as error:
        return emergency_reply(caller, str(error))
    except STORAGE_ERRORS as error:
        return emergency_reply(caller, f"its storage failed ({error})")
    except Exception as crash:
        return emergency_reply(caller, f"it crashed ({type(crash).__name__}: {crash})", crash)


def _handle(caller: Caller) -> Reply:
    is_whole = len(caller.payload) == caller.payload_size
    fields = decode_payload(caller.payload) if is_whole else salvage_payload(caller.payload)
    event = parse_event(fields)
    context = open_context(caller.env, caller.project(event.cwd))
    if context.env.get("COMPASS_VIA_PLUGIN") and installer.registered_in_settings(
        context, event.hook_event_name, event.tool_name
    ):
        return Reply(event.hook_event_name)  # installed both ways: the other hook answers
    try:
        return _respond(event, fields, caller, context)
    except DatabaseSetAside:
        return _respond(event, fields, caller, context)
    except STORAGE_ERRORS as error:
        # A full disk must neither switch the gate off nor hold every write.
        stand_in = replace(context, storage=_storage_in_memory(context.storage.path))
        reply = _respond(event, fields, caller, stand_in)
        if event.hook_event_name in _SHOWN_TO_USER:
            reply.for_user[:] = dict.fromkeys([storage_advice(context, error), *reply.for_user])
        return reply


def _respond(event: Payload, fields: dict[str, Any], caller: Caller, context: Context) -> Reply:
    name, settings = event.hook_event_name, context.settings
    handling = Handling(event, caller, context, Reply(name))
    guards = _run_guards(handling, fields)
    if name == "PreToolUse":
        if settings.enabled:
            before_tool(handling, guards)
    elif name in _HANDLERS:
        _HANDLERS[name](handling)
    if name in _SHOWN_TO_USER:
        with handling.despite_storage():
            _report_problems(handling)
    return handling.reply


def _run_guards(handling: Handling, fields: dict[str, Any]) -> GuardOutcome | None:
    settings, reply = handling.context.settings, handling.reply
    if not (settings.enabled and (settings.presets or settings.guards)):
        return None
    outcome = run_guards(fields, handling.context)
    if outcome.agent_context:
        reply.for_agent.append(outcome.agent_context)
    if outcome.user_message:
        reply.for_user.append(outcome.user_message)
    if outcome.continue_turn:
        reply.continue_turn(outcome.reason)
    return outcome


def _report_problems(handling: Handling) -> None:
    config, notices = handling.context.config, handling.context.storage.database.notices
    while notices:
        handling.reply.for_user.append(notices.pop())
    handling.reply.for_user += handling.answers.problems
    for problem in config.problems:
        handling.tell_once(problem)
    if config.withheld:
        handling.tell_once(
            f"This project's settings for {', '.join(config.withheld)} apply only once you "
            "accept them with `compass trust`."
        )


@lru_cache(maxsize=8)
def _storage_in_memory(path: Path) -> Storage:
    return Storage(path, Database(None))
