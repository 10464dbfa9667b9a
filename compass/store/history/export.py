"""Checks as JSON lines or CSV."""

import csv
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal, TextIO

from compass.model.verdict import Check, Sample, Verdict

Format = Literal["jsonl", "csv"]

# A spreadsheet runs a cell that starts with one of these, or its full-width form, as a formula.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def public_id(record: Check) -> str:
    """A hold keeps the id that `compass pending` showed for it."""
    return record.intervention_id or str(record.id)


def fields_of(record: Check) -> dict[str, Any]:
    verdict = record.verdict
    return {
        "id": public_id(record),
        "time": datetime.fromtimestamp(record.at, UTC).isoformat(timespec="milliseconds"),
        "source": record.source,
        "project": record.project,
        "session_id": record.session_id,
        "tool_use_id": record.tool_use_id,
        "tool_name": record.tool_name,
        "operation": record.operation,
        "target": record.target,
        "command": record.command,
        "request": record.request,
        "outcome": verdict.outcome,
        "reason": verdict.reason,
        "resolution": record.resolution,
        "resolved_by": record.resolved_by,
        "mark": record.mark,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "concern": verdict.concern,
        "rationale": verdict.rationale,
        "readings": list(verdict.readings),
        "evidence": list(verdict.facts),
        "samples": [sample_fields(sample) for sample in verdict.samples],
        "backend": verdict.backend,
        "spared": verdict.spared,
        "latency_ms": round(record.latency_ms, 1),
        "tokens": verdict.tokens,
        "sent": verdict.sent,
        # Last, so that a spreadsheet's columns keep their places.
        "flagged": verdict.flagged,
        "behind": verdict.behind,
        "undone": record.undone,
        "agent": record.agent,
        "turn": record.turn or None,
        "paths": list(record.paths),
        "output_tokens": verdict.output_tokens,
        "requests": verdict.requests,
        "cost": verdict.cost,
    }


def sample_fields(sample: Sample) -> dict[str, Any]:
    return {name: getattr(sample, name) for name in ("score", "concern", "rationale", "reading")}


def export(records: Iterable[Check], format: Format, file: TextIO) -> int:
    """Write the checks one by one, and count them."""
    count, writer = 0, csv.writer(file, quoting=csv.QUOTE_ALL)
    if format == "csv":
        file.write("\ufeff")  # or Excel reads UTF-8 as the local code page
        writer.writerow(fields_of(Check("", 0, "", "", "", "", "", Verdict("pass", ""))))
    for fields in map(fields_of, records):
        if format == "csv":
            writer.writerow(map(_cell, fields.values()))
        else:
            file.write(json.dumps(fields) + "\n")
        count += 1
    return count


def _cell(value: object) -> object:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
