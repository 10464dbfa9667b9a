"""Checks as JSON lines or CSV."""

import csv
import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Literal, TextIO

from compass.model.record import Record
from compass.model.verdict import Verdict

Format = Literal["jsonl", "csv"]

# A spreadsheet runs a cell that starts with one of these, or its full-width form, as a formula.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def public_id(check: Record) -> str:
    """A hold keeps the id that `compass pending` showed for it."""
    return check.intervention_id or str(check.id)


def fields_of(check: Record) -> dict[str, Any]:
    verdict = check.verdict
    return {
        "id": public_id(check),
        "time": datetime.fromtimestamp(check.at, UTC).isoformat(timespec="milliseconds"),
        "source": check.source,
        "project": check.project,
        "session_id": check.session_id,
        "tool_use_id": check.tool_use_id,
        "tool_name": check.tool_name,
        "operation": check.operation,
        "target": check.target,
        "command": check.command,
        "request": check.request,
        "outcome": verdict.outcome,
        "reason": verdict.reason,
        "resolution": check.resolution,
        "resolved_by": check.resolved_by,
        "mark": check.mark,
        "score": verdict.score,
        "stddev": verdict.stddev,
        "concern": verdict.concern,
        "rationale": verdict.rationale,
        "readings": list(verdict.readings),
        "evidence": list(verdict.facts),
        "samples": [asdict(sample) for sample in verdict.samples],
        "backend": verdict.backend,
        "spared": verdict.spared,
        "latency_ms": round(check.latency_ms, 1),
        "tokens": verdict.tokens,
        "sent": verdict.sent,
    }


def export(checks: Iterable[Record], format: Format, file: TextIO) -> int:
    """Write the checks one by one, and count them."""
    count = 0
    if format == "jsonl":
        for check in checks:
            file.write(json.dumps(fields_of(check)) + "\n")
            count += 1
        return count
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    file.write("\ufeff")
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(fields_of(Record("", 0, "", "", "", "", "", Verdict("pass", ""))))
    for check in checks:
        writer.writerow(map(_cell, fields_of(check).values()))
        count += 1
    return count


def _cell(value: object) -> object:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
