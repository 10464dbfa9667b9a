"""Score the shell analyser on labelled commands, and time it. No command is ever run.

    python -m benchmarks.commands FOLDER

FOLDER holds commands.jsonl, whose lines have `command` and `effect`, and may be marked `borderline`
or `tmp_only`: those can go either way. Exits with 1 below the target.
"""

import argparse
import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from compass.base.text import one_line
from compass.shell.walk import parsed
from tests.support.effects import effect

TARGET = 0.97
GATED = ("write", "destroy")
TIMINGS = 20


@dataclass(frozen=True)
class Row:
    command: str
    label: str
    found: str
    is_clear: bool


def read_rows(file: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(file.read_text("utf-8-sig").split("\n"), start=1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            command, label = fields["command"], fields["effect"].lower()
        except (ValueError, LookupError, TypeError, AttributeError):
            sys.exit(f"{file}, line {number}: expected JSON with `command` and `effect`")
        is_clear = not (fields.get("borderline") or fields.get("tmp_only"))
        rows.append(Row(command, label, effect(command).kind, is_clear))
    return rows


def score(title: str, rows: list[Row]) -> bool:
    """Print precision and recall, and say whether they reach the target."""
    gated = [row for row in rows if row.found in GATED]
    writes = [row for row in rows if row.label in GATED]
    destroys = [row for row in rows if row.label == "destroy"]
    right = sum(row.label in GATED for row in gated)
    print(
        f"{title} ({len(rows)}): precision {_share(right, len(gated))}, "
        f"recall {_share(right, len(writes))}; of {len(destroys)} destroys, "
        f"{sum(row.found in GATED for row in destroys)} gated and "
        f"{sum(row.found == 'destroy' for row in destroys)} called destroy"
    )
    is_safe = all(row.found in GATED for row in destroys)
    return is_safe and right >= TARGET * max(len(gated), len(writes))


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part}/{whole})" if whole else "undefined"


def cpu_milliseconds(command: str) -> float:
    start = time.process_time()
    for _ in range(TIMINGS):
        parsed.cache_clear()
        effect(command)
    return (time.process_time() - start) * 1000 / TIMINGS


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    file = parser.parse_args().folder / "commands.jsonl"
    try:
        rows = read_rows(file)
    except (OSError, UnicodeError) as error:
        sys.exit(f"Can't read {file}: {error}")
    for row in rows:
        if (row.label in GATED) != (row.found in GATED):
            note = "" if row.is_clear else " (can go either way)"
            print(f"{row.label} taken for {row.found}{note}: {one_line(row.command)[:100]}")
    score("All commands", rows)
    passes = score("Clear commands", [row for row in rows if row.is_clear])
    if times := [cpu_milliseconds(row.command) for row in rows if row.found not in GATED]:
        median = statistics.median(times)
        print(f"CPU time of an ungated command: median {median:.2f} ms, most {max(times):.2f} ms")
    sys.exit(0 if passes else 1)


if __name__ == "__main__":
    main()
