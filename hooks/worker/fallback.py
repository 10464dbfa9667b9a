"""The reply when Compass itself fails: the error policy decides, and a read is never held."""

import time
import traceback
from contextlib import suppress

from compass.base.files import private_folder
from compass.base.secrets import mask_secrets
from compass.config.schema import Settings
from compass.context import Context, open_context
from compass.effects.classify import effect_of
from compass.hooks.agents.claude.payloads import decode_payload, parse_event, salvage_payload
from compass.hooks.agents.claude.replies import Reply
from compass.hooks.worker.caller import Caller
from compass.model.call_format import GATED_TOOLS

LOG_LIMIT_BYTES = 1 << 20


def emergency_reply(caller: Caller, cause: str, crash: Exception | None = None) -> bytes:
    """Each step may be the very thing that is broken, so none is relied on."""
    fields = salvage_payload(caller.payload)
    reply = Reply(fields.get("hook_event_name", ""))
    settings, is_write = Settings(), fields.get("tool_name") in GATED_TOOLS
    advice = "Run `compass doctor`."
    with suppress(Exception):
        project = caller.project(fields.get("cwd", ""))
        context = open_context(caller.env, project)
        settings = context.settings
        with suppress(OSError):
            advice = f"Details are in {_log_crash(context, crash)}." if crash else advice
        call = parse_event(decode_payload(caller.payload)).call(project)
        if call.command or call.tool not in GATED_TOOLS:
            is_write = effect_of(call, context.workspace, settings).is_gated
    cause = mask_secrets(cause).rstrip(".")
    holds = settings.enabled and settings.error_policy == "closed" and settings.strictness != "warn"
    # The policy is for writes that were never judged. One that waits for an answer stays held.
    if reply.event_name == "PreToolUse" and (caller.is_waiting or (is_write and holds)):
        can_ask = caller.attended and settings.strictness == "ask"
        reason = f"Compass held this write because it could not check it: {cause}. {advice}"
        reply.hold("ask" if can_ask else "deny", reason)
    reply.for_user.append(f"Compass could not check this event: {cause}. {advice}")
    return reply.encode()


def _log_crash(context: Context, crash: Exception) -> str:
    path = private_folder(context.storage.path) / "errors.log"
    is_full = path.exists() and path.stat().st_size > LOG_LIMIT_BYTES
    with path.open("w" if is_full else "a", encoding="utf-8", errors="replace") as log:
        details = "".join(traceback.format_exception(crash))
        log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')}\n{mask_secrets(details)}\n")
    return str(path)
