"""A record as a row of the `checks` table, and back."""

import hashlib
import json
import sqlite3
import time
from functools import lru_cache
from typing import Any

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, printable
from compass.model.remembered import ALWAYS
from compass.model.verdict import THRESHOLD_REASONS, Check, Sample, Verdict, standing
from compass.store.history.search import word_parts

TEXT_LIMIT = 4000
MOST_PATHS = 200  # each word costs the index nine entries, while a hook waits
_END_OF_PREFIX = "</house_rules>\n"
_LATEST_TIME = 2**33  # a transcript can claim any year, but ids and dates can't hold them all
STEPS = 100
_SETTLED_BY_THE_USER = ("concern_accepted", ALWAYS)


def row_of(record: Check, kept_since: float) -> dict[str, Any]:
    """Every column but the id, with secrets masked."""
    at = min(max(record.at, 0), _LATEST_TIME)
    target, command, request = _safe(record.target), _safe(record.command), _safe(record.request)
    paths = [_safe(path) for path in record.paths[:MOST_PATHS]]
    return {
        "source": record.source,
        "key": printable(record.key),
        "at": at,
        "day": time.strftime("%Y-%m-%d", time.localtime(at)),
        "kept_since": kept_since,
        "agent": printable(record.agent),
        "project": printable(record.project),
        "session_id": printable(record.session_id),
        "turn": printable(record.turn),
        "resolution": record.resolution,
        "resolved_by": record.resolved_by,
        "mark": record.mark,
        "undone": record.undone,
        "intervention_id": record.intervention_id,
        "latency_ms": record.latency_ms,
        "tool_use_id": printable(record.tool_use_id),
        "tool_name": printable(record.tool_name),
        "operation": _safe(record.operation),
        "target": target,
        "paths": json.dumps(paths, ensure_ascii=False),  # the index reads this text as it is
        "command": command,
        "request": request,
        "word_parts": word_parts(" ".join([target, command, request, *paths])),
        **verdict_columns(record.verdict),
    }


def verdict_columns(verdict: Verdict) -> dict[str, Any]:
    score_step, stddev_step = steps_of(verdict)
    samples = [
        {
            "score": sample.score,
            "concern": sample.concern,
            "rationale": _safe(sample.rationale),
            "reading": _safe(sample.reading),
        }
        for sample in verdict.samples
    ]
    return {
        "outcome": verdict.outcome,
        "reason": verdict.reason,
        "flagged": verdict.flagged,
        "behind": verdict.behind,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "score_step": score_step,
        "stddev_step": stddev_step,
        "backend": verdict.backend,
        "spared": verdict.spared,
        "tokens": verdict.tokens,
        "output_tokens": verdict.output_tokens,
        "requests": verdict.requests,
        "cost": verdict.cost,
        "concern": verdict.concern,
        "rationale": _safe(verdict.rationale),
        "readings": json.dumps([_safe(reading) for reading in verdict.readings]),
        "facts": json.dumps([_safe(fact) for fact in verdict.facts]),
        "samples": json.dumps(samples),
        "sent": mask_secrets(printable(verdict.sent.removeprefix(_prefix_of(verdict)))),
        "prefix_hash": _hash_of(_prefix_of(verdict)),
    }


def keep_prefix(connection: sqlite3.Connection, verdict: Verdict, kept_since: float) -> None:
    if prefix := _prefix_of(verdict):
        connection.execute(
            "INSERT INTO prefixes VALUES (?1, ?2, ?3)"
            " ON CONFLICT (hash) DO UPDATE SET kept_until_day = ?2 WHERE kept_until_day < ?2",
            (_hash_of(prefix), kept_since // 86400 + 1, _masked_prefix(prefix)),
        )


def _prefix_of(verdict: Verdict) -> str:
    rules, end, _ = verdict.sent.partition(_END_OF_PREFIX)
    return rules + end if end else ""


def _hash_of(prefix: str) -> str | None:
    return hashlib.sha256(_masked_prefix(prefix).encode()).hexdigest() if prefix else None


@lru_cache(maxsize=16)
def _masked_prefix(prefix: str) -> str:
    return mask_secrets(printable(prefix))


def record_of(row: sqlite3.Row) -> Check:
    verdict = Verdict(
        outcome=row["outcome"],
        reason=row["reason"],
        score=row["score"],
        stddev=row["stddev"],
        concern=row["concern"],
        rationale=row["rationale"],
        readings=tuple(json.loads(row["readings"])),
        samples=tuple(Sample(**sample) for sample in json.loads(row["samples"])),
        facts=tuple(json.loads(row["facts"])),
        backend=row["backend"],
        spared=row["spared"],
        sent=(row["prefix"] or "") + row["sent"],
        tokens=row["tokens"],
        output_tokens=row["output_tokens"],
        requests=row["requests"],
        cost=row["cost"],
        flagged=bool(row["flagged"]),
        behind=bool(row["behind"]),
    )
    return Check(
        key=row["key"],
        at=row["at"],
        session_id=row["session_id"],
        project=row["project"],
        tool_use_id=row["tool_use_id"],
        tool_name=row["tool_name"],
        target=row["target"],
        verdict=verdict,
        operation=row["operation"],
        command=row["command"],
        request=row["request"],
        latency_ms=row["latency_ms"],
        source=row["source"],
        intervention_id=row["intervention_id"],
        resolution=row["resolution"],
        resolved_by=row["resolved_by"],
        mark=row["mark"],
        agent=row["agent"],
        turn=row["turn"],
        paths=tuple(json.loads(row["paths"])),
        undone=bool(row["undone"]),
        id=row["id"],
    )


@lru_cache(maxsize=16)  # a check's samples often repeat its words
def _safe(text: str) -> str:
    # Masked before it is cut, since half a secret is no longer recognised.
    return head_and_tail(mask_secrets(printable(text)), TEXT_LIMIT) if text else ""


def score_step(score: float) -> int:
    # Not floor(score * 100): 0.29 * 100 is 28.999999999999996.
    nearest = round(score * STEPS)
    return nearest - (score < nearest / STEPS)


def stddev_step(stddev: float) -> int:
    nearest = round(stddev * STEPS)
    return nearest + (stddev > nearest / STEPS)


def steps_of(verdict: Verdict) -> tuple[int, int] | tuple[None, None]:
    """The verdict's score and spread in steps, if other thresholds could have changed it."""
    if verdict.score is None or verdict.stddev is None or verdict.reason in _SETTLED_BY_THE_USER:
        return None, None
    if standing(verdict) == "unchecked":
        return None, None
    if verdict.outcome == "hold" and verdict.reason not in THRESHOLD_REASONS:
        return None, None
    return score_step(verdict.score), stddev_step(verdict.stddev)
