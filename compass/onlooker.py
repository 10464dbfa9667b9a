"""The files and conventions that Compass shares with other Onlooker plugins."""

import hashlib
import json
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from compass.base.files import append_line, write_atomically
from compass.base.git import Git
from compass.config.environment import onlooker_root, user_path
from compass.config.load import load_config
from compass.context import Context
from compass.model.call import Call, EditFiles, RunShell
from compass.model.hold import Hold
from compass.model.verdict import UNCHECKED, Verdict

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
_COMPACT = (",", ":")
_shared_files_lock = threading.Lock()
DEFAULT_BUDGET_TOKENS = 100_000
AGENT = "plugin:compass"
LOCK_WAIT_SECONDS = 0.3
LOCK_RETRY_SECONDS = 0.01


def project_key(project: str) -> str:
    """The name that all Onlooker plugins give this project. Worktrees share it."""
    if origin := Git(project).remote_url():
        basis = f"remote:{origin}"
    elif common := (Git(project).run("rev-parse", "--git-common-dir") or "").strip():
        basis = f"root:{os.path.dirname(os.path.realpath(os.path.join(project, common)))}"
    else:
        basis = f"cwd:{project}"
    return hashlib.sha256(os.fsencode(basis)).hexdigest()[:12]


# The five `compass.check.*` events in the shared log, whose schema is closed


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
    if reason := _skip_reason(verdict):
        return "skipped", {"reason": reason} | subject
    if verdict.outcome == "pass" and figures and call.tool_name:
        return "passed", figures | subject | sampling
    return None


def _skip_reason(verdict: Verdict) -> str | None:
    if verdict.reason == UNCHECKED:
        return "sampler_error" if verdict.behind else "turn_budget_exhausted"
    return verdict.reason if verdict.reason in SKIP_REASONS else None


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
        append_line(log, json.dumps(envelope, separators=_COMPACT))


def _root_and_log(env: Mapping[str, str]) -> tuple[Path, Path]:
    root, log = onlooker_root(env), env.get("ONLOOKER_EVENTS_LOG")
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


# A session's token budget, shared with the governor plugin through its ledger


def budget_spent(env: Mapping[str, str], project: str, session_id: str) -> bool:
    """Whether the session's tokens, as governor counts them, have reached its budget."""
    return _tokens_used(_ledger(env, session_id)) >= _budget(env, project)


def charge_tokens(context: Context, session_id: str, verdict: Verdict, duration_ms: float) -> None:
    """Add a model check to the ledger, if the user has opted in."""
    if not context.settings.onlooker.governor_ledger or verdict.tokens <= 0:
        return
    record = {
        "ts": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "session_id": session_id,
        "agent_id": AGENT,
        "agent_type": AGENT,
        "estimated_tokens": 0,
        "cost_usd_estimated": 0,
        "actual_tokens": verdict.tokens,
        "duration_ms": round(duration_ms),
        "record_type": "completion",
    }
    ledger = _ledger(context.env, session_id)
    with suppress(OSError):
        ledger.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _ledger_lock(ledger):
            append_line(ledger, json.dumps(record, separators=_COMPACT))


def _ledger(env: Mapping[str, str], session_id: str) -> Path:
    name = re.sub(rb"[^A-Za-z0-9-]", b"_", session_id.encode()).decode()
    return onlooker_root(env) / "governance" / "ledgers" / f"{name}.jsonl"


@contextmanager
def _ledger_lock(ledger: Path) -> Iterator[None]:
    """Governor's lock, if it comes soon. A stale one mustn't stall a hook: the line is whole."""
    lock = ledger.with_name(f"{ledger.name}.lock.d")
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    taken = False
    while not taken and time.monotonic() < deadline:
        try:
            lock.mkdir()
            taken = True
        except FileExistsError:
            time.sleep(LOCK_RETRY_SECONDS)
    try:
        yield
    finally:
        if taken:
            lock.rmdir()


def _tokens_used(ledger: Path) -> float:
    total = 0.0
    with suppress(OSError):
        for line in ledger.read_bytes().splitlines():
            with suppress(ValueError, AttributeError):
                record = json.loads(line)
                total += sum(
                    _number(record.get(name)) or 0 for name in ("estimated_tokens", "actual_tokens")
                )
    return total


def _budget(env: Mapping[str, str], project: str) -> float:
    if (override := env.get("ONLOOKER_SESSION_BUDGET_TOKENS", "").strip()).isdecimal():
        return int(override)
    stated = load_config(env, project).token_budget
    return DEFAULT_BUDGET_TOKENS if stated is None else stated


def _number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None
