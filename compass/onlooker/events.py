"""The five `compass.check.*` events in Onlooker's shared log, whose schema is closed."""

import os
import re
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from compass.base.files import write_atomically
from compass.config.environment import onlooker_root, user_path
from compass.context import Context
from compass.model.call import Call
from compass.model.hold import Hold
from compass.model.verdict import Verdict
from compass.onlooker.lines import append_line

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
# The schema knows four tools. Others go under the nearest, and MCP tools under none.
TOOL_NAMES = {
    "Write": "Write",
    "Edit": "Edit",
    "MultiEdit": "MultiEdit",
    "NotebookEdit": "Edit",
    "Bash": "Bash",
    "Monitor": "Bash",
    "PowerShell": "Bash",
}

_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_shared_files_lock = threading.Lock()


def log_verdict(
    context: Context, session_id: str, call: Call, verdict: Verdict, had_prior_turn: bool
) -> None:
    """Log a check, unless the schema has no event for it."""
    tool_name = TOOL_NAMES.get(call.tool)
    subject = {"file_path": call.path} | ({"tool_name": tool_name} if tool_name else {})
    sampling = {"had_prior_turn": had_prior_turn, "sample_count": len(verdict.samples)}
    figures = _figures(verdict)
    if verdict.outcome == "hold":
        why = {"reason": verdict.reason} if verdict.reason in FAILURE_REASONS else {}
        measured = figures or {"confidence": None, "stddev": None}
        concern = {"primary_concern": verdict.concern}
        _emit(context, session_id, "failed", measured | subject | why | concern | sampling)
    elif verdict.reason in SKIP_REASONS:
        _emit(context, session_id, "skipped", {"reason": verdict.reason} | subject)
    elif verdict.outcome == "pass" and figures and tool_name:
        _emit(context, session_id, "passed", figures | subject | sampling)


def log_answer(context: Context, hold: Hold) -> None:
    """Log what became of a write that the intent gate held."""
    if hold.guards:
        return
    verdict = hold.current_verdict
    payload = {"file_path": hold.call.path} | _figures(verdict)
    if hold.resolution == "proceed":
        _emit(context, hold.session_id, "overridden", payload | {"user_acknowledgment": True})
    elif hold.resolution in ("cancel", "redirect"):
        _emit(context, hold.session_id, "canceled", payload)
    elif hold.resolution == "clarify":
        log_verdict(context, hold.session_id, hold.call, verdict, had_prior_turn=True)


def _figures(verdict: Verdict) -> dict[str, Any]:
    if verdict.score is None:
        return {}
    return {"confidence": round(verdict.score, 4), "stddev": round(verdict.stddev or 0.0, 4)}


def _emit(context: Context, session_id: str, event: str, payload: Mapping[str, Any]) -> None:
    if not context.settings.onlooker.events:
        return
    env = context.env
    root, log = _places(env.get("HOME"), env.get("ONLOOKER_DIR"), env.get("ONLOOKER_EVENTS_LOG"))
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    # The log is a courtesy to other plugins: trouble with it must not change a verdict.
    with suppress(OSError):
        envelope = {
            "id": str(uuid.uuid4()),
            "schema_version": "1.0",
            "runtime": "claude-code",
            "plugin": "compass",
            "machine_id": _machine_id(root),
            "timestamp": now,
            "session_id": session_id or env.get("CLAUDE_SESSION_ID") or "unknown",
            "sequence": _next_sequence(root),
            "event_type": f"compass.check.{event}",
            "payload": payload,
            "redacted": False,
        }
        append_line(log, envelope)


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
