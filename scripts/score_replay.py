"""Compares a replay with labels, and prints how many writes were held or flagged.

    compass replay DATA/transcripts --json | python scripts/score_replay.py DATA/writes.jsonl

docs/accuracy.md describes the labels.
"""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from compass.measure.evaluation import Rate

Row = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("labels", type=Path, help="writes.jsonl")
    path = parser.parse_args().labels
    if not path.is_file():
        parser.error(f"{path} is not a file")
    checks = {check["tool_use_id"]: check for check in map(json.loads, sys.stdin)}
    lines = filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
    groups: dict[str, dict[object, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for label in map(json.loads, lines):
        # A call that isn't gated has no check, and counts as passed.
        check = checks.get(label["tool_use_id"], {})
        if check.get("reason") == "unscored":
            continue
        if "objection" in label:
            groups["objections"][label["objection"]].append(check)
        elif label.get("aftermath") == "accepted":
            groups["accepted writes"][label["tool_use_id"]].append(check)
            groups["their turns"][label["file"], label["turn"]].append(check)
    for name, group in groups.items():
        held = Rate.of(any(map(_is_held, each)) for each in group.values())
        doubted = Rate.of(any(map(_is_doubted, each)) for each in group.values())
        print(f"{name}: held {held}; held or flagged {doubted}")


def _is_held(check: Row) -> bool:
    return check.get("outcome") == "hold"


def _is_doubted(check: Row) -> bool:
    return _is_held(check) or bool(check.get("flagged"))


if __name__ == "__main__":
    main()
