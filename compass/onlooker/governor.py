"""Sharing a session's token budget with the governor plugin, through its ledger."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from compass.config.environment import onlooker_root
from compass.config.load import load_config
from compass.context import Context
from compass.model.verdict import Verdict
from compass.onlooker import append_line

DEFAULT_BUDGET_TOKENS = 100_000
AGENT = "plugin:compass"
LOCK_WAIT_SECONDS = 0.3
LOCK_RETRY_SECONDS = 0.01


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
            append_line(ledger, record)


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
