"""The five `compass.check.*` events in Onlooker's shared log, whose schema is closed."""

import hashlib
import os
import re
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from compass.base.files import write_atomically
from compass.config.environment import onlooker_root, user_path
from compass.context import Context
from compass.model.call import Call, EditFiles, RunShell
from compass.model.hold import Hold
from compass.model.verdict import UNCHECKED, Verdict
from compass.onlooker import append_line

SKIP_REASONS = (
    "skip_sentinel",
    "skip_glob",
    "dir_plus_stem_cooldown",
    "turn_budget_exhausted",
    "insufficient_context",
    "reply_to_question_pattern",
    "sampler_error",
    "circuit_open",
    "evaluator_budget_exhausted",
)
FAILURE_REASONS = (
    "low_confidence",
    "high_stddev",
    "low_confidence_and_high_stddev",
    "sampler_error",
)
TOOL_NAMES = ("Write", "Edit", "MultiEdit", "Bash")  # the schema's, whichever agent made the call
RUNTIMES = {"claude": "claude-code", "copilot": "copilot", "gemini": "gemini"}  # else `custom`
SEARCHED_BYTES = 1 << 20  # of the log's end, for an event that may be there already

_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_shared_files_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class CheckedCall:
    """All that an event says of a call."""

    agent: str
    session_id: str
    file_path: str
    tool_name: str | None
    had_prior_turn: bool

    @classmethod
    def of(cls, agent: str, session_id: str, call: Call, had_prior_turn: bool) -> "CheckedCall":
        return cls(agent, session_id, call.path, _tool_name(call), had_prior_turn)


def log_verdict(
    context: Context, call: CheckedCall, verdict: Verdict, key: str, *, unless_logged: bool = False
) -> None:
    """Log a check, unless the schema has no event for it. Its key decides the event's id."""
    if context.settings.onlooker.events and (event := _event_for(call, verdict)):
        event_id = uuid.UUID(bytes=hashlib.sha256(key.encode()).digest()[:16], version=4)
        if not (unless_logged and _is_logged(context, event_id)):
            _emit(context, call, *event, event_id)


def log_answer(context: Context, hold: Hold) -> None:
    """Log what became of a write that the intent gate held."""
    if hold.guards or not context.settings.onlooker.events:
        return
    call = CheckedCall.of(hold.agent, hold.session_id, hold.call, had_prior_turn=True)
    payload = {"file_path": call.file_path} | _figures(hold.current_verdict)
    if hold.resolution == "clarify":
        if event := _event_for(call, hold.current_verdict):
            _emit(context, call, *event, uuid.uuid4())
    elif hold.releases:
        _emit(context, call, "overridden", payload | {"user_acknowledgment": True}, uuid.uuid4())
    elif hold.resolution in ("cancel", "redirect"):
        _emit(context, call, "canceled", payload, uuid.uuid4())


def _tool_name(call: Call) -> str | None:
    """The nearest of the schema's four tools. It has none for an MCP tool."""
    if call.tool in TOOL_NAMES:
        return call.tool
    if isinstance(call.action, EditFiles):
        if len(call.edits) > 1 or len(call.replacements) > 1:
            return "MultiEdit"
        return "Write" if call.writes_whole_files else "Edit"
    return "Bash" if isinstance(call.action, RunShell) else None


def _event_for(call: CheckedCall, verdict: Verdict) -> tuple[str, dict[str, Any]] | None:
    """The schema has no flags or checks behind: a flag has passed, and an objection has failed."""
    subject = {"file_path": call.file_path}
    if call.tool_name:
        subject["tool_name"] = call.tool_name
    sampling = {"had_prior_turn": call.had_prior_turn, "sample_count": len(verdict.samples)}
    figures = _figures(verdict)
    if verdict.outcome == "hold":
        why = {"reason": verdict.reason} if verdict.reason in FAILURE_REASONS else {}
        measured = figures or {"confidence": None, "stddev": None}
        return "failed", measured | subject | why | {"primary_concern": verdict.concern} | sampling
    if verdict.reason == UNCHECKED:
        reason = "sampler_error" if verdict.behind else "turn_budget_exhausted"
        return "skipped", {"reason": reason} | subject
    if verdict.reason in SKIP_REASONS:
        return "skipped", {"reason": verdict.reason} | subject
    if verdict.outcome == "pass" and figures and call.tool_name:
        return "passed", figures | subject | sampling
    return None


def _figures(verdict: Verdict) -> dict[str, Any]:
    if verdict.score is None:
        return {}
    return {"confidence": round(verdict.score, 4), "stddev": round(verdict.stddev or 0.0, 4)}


def _is_logged(context: Context, event_id: uuid.UUID) -> bool:
    try:
        with _root_and_log(context.env)[1].open("rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - SEARCHED_BYTES, 0))
            return str(event_id).encode() in log.read()
    except OSError:
        return False


def _emit(
    context: Context, call: CheckedCall, event: str, payload: Mapping[str, Any], id: uuid.UUID
) -> None:
    env = context.env
    root, log = _root_and_log(env)
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    # The log is a courtesy to other plugins: trouble with it must not change a verdict.
    with suppress(OSError):
        envelope = {
            "id": str(id),
            "schema_version": "1.0",
            "runtime": RUNTIMES.get(call.agent, "custom"),
            "plugin": "compass",
            "machine_id": _machine_id(root),
            "timestamp": now,
            "session_id": call.session_id or env.get("CLAUDE_SESSION_ID") or "unknown",
            "sequence": _next_sequence(root),
            "event_type": f"compass.check.{event}",
            "payload": payload,
            "redacted": False,
        }
        append_line(log, envelope)


def _root_and_log(env: Mapping[str, str]) -> tuple[Path, Path]:
    return _places(env.get("HOME"), env.get("ONLOOKER_DIR"), env.get("ONLOOKER_EVENTS_LOG"))


@lru_cache(maxsize=16)
def _places(home: str | None, folder: str | None, log: str | None) -> tuple[Path, Path]:
    env = {"HOME": home or "", "ONLOOKER_DIR": folder or ""}
    root = onlooker_root(env)
    return root, user_path(log, env) if log else root / "logs" / "onlooker-events.jsonl"


def _machine_id(root: Path) -> str:
    """As the file spells it: other plugins log it so, and macOS's `uuidgen` writes capitals."""
    path = root / "machine_id"
    with _shared_files_lock:
        with suppress(FileNotFoundError):
            if found := _UUID.search(path.read_bytes()):
                return found[0].decode()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        machine_id = str(uuid.uuid4())
        write_atomically(path, f"{machine_id}\n")
    return machine_id


def _next_sequence(root: Path) -> int:
    with _shared_files_lock:
        descriptor = os.open(f"{root}/event-sequence", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            stored = os.read(descriptor, 32)
            number = int(stored) if stored.strip().isdigit() else 0
            following = str(number + 1).encode()
            # Overwritten in place: emptying a file first makes some file systems flush it.
            os.pwrite(descriptor, following, 0)
            if len(stored) > len(following):
                os.ftruncate(descriptor, len(following))
        finally:
            os.close(descriptor)
    return number
