"""A check as a row of the `checks` table, and back."""

import json
import sqlite3
import time
from typing import Any

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail, printable
from compass.model.record import Record
from compass.model.verdict import Sample, Verdict
from compass.store.history.search import word_parts
from compass.store.history.steps import steps_of

TEXT_LIMIT = 4000
_LATEST_TIME = 2**33  # a transcript can claim any year, but ids and dates can't hold them all


def row_of(check: Record, kept_since: float) -> dict[str, Any]:
    """Every column but the id, with secrets masked."""
    verdict, at = check.verdict, min(max(check.at, 0), _LATEST_TIME)
    score_step, stddev_step = steps_of(verdict)
    target, command, request = _safe(check.target), _safe(check.command), _safe(check.request)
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
        "source": check.source,
        "key": printable(check.key),
        "at": at,
        "day": time.strftime("%Y-%m-%d", time.localtime(at)),
        "kept_since": kept_since,
        "project": printable(check.project),
        "session_id": printable(check.session_id),
        "outcome": verdict.outcome,
        "reason": verdict.reason,
        "resolution": check.resolution,
        "resolved_by": check.resolved_by,
        "mark": check.mark,
        "intervention_id": check.intervention_id,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "score_step": score_step,
        "stddev_step": stddev_step,
        "backend": verdict.backend,
        "spared": verdict.spared,
        "tokens": verdict.tokens,
        "latency_ms": check.latency_ms,
        "tool_use_id": printable(check.tool_use_id),
        "tool_name": printable(check.tool_name),
        "operation": _safe(check.operation),
        "concern": verdict.concern,
        "target": target,
        "command": command,
        "request": request,
        "rationale": _safe(verdict.rationale),
        "word_parts": word_parts(f"{target} {command} {request}"),
        "readings": json.dumps([_safe(reading) for reading in verdict.readings]),
        "facts": json.dumps([_safe(fact) for fact in verdict.facts]),
        "samples": json.dumps(samples),
        "sent": mask_secrets(printable(verdict.sent)),
    }


def record_of(row: sqlite3.Row) -> Record:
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
        sent=row["sent"],
        tokens=row["tokens"],
    )
    return Record(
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
        id=row["id"],
    )


def _safe(text: str) -> str:
    # Masked before it is cut, since half a secret is no longer recognised.
    return head_and_tail(mask_secrets(printable(text)), TEXT_LIMIT) if text else ""
