"""The event log: a JSON line for each firing, edit and sampled call, in a file a day."""

import gzip
import json
import os
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from compass.files import locked, private_folder
from compass.guards.scene import Scene

FORMAT_VERSION = 1


def log_folder(scene: Scene) -> Path:
    return scene.context.storage.path / "guards" / "log"


def log(scene: Scene, kind: str, fields: Mapping[str, Any]) -> None:
    if scene.dry_run:
        return
    now = datetime.now(UTC)
    entry = {
        "version": FORMAT_VERSION,
        "time": now.isoformat(timespec="milliseconds"),
        "type": kind,
        "session": scene.event.session_id,
        "project": scene.workspace.project,
        **fields,
    }
    path = f"{scene.context.storage.path}/guards/log/{now.date()}.jsonl"
    if not os.path.exists(path):
        private_folder(log_folder(scene))
        archive_old_days(scene)
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, f"{json.dumps(entry)}\n".encode())  # one write, so lines never mix
    finally:
        os.close(descriptor)


def archive_old_days(scene: Scene) -> None:
    folder = log_folder(scene)
    if scene.dry_run or not folder.is_dir():
        return
    days = min(scene.context.settings.log.archive_days, 36500)
    oldest_kept: date = datetime.now(UTC).date() - timedelta(days)
    with locked(folder.with_name("log.lock")):
        for file in folder.glob("????-??-??.jsonl"):
            if file.stem < str(oldest_kept):
                archive = private_folder(folder / "archive") / f"{file.name}.gz"
                with gzip.open(archive, "ab") as packed:
                    packed.write(file.read_bytes())
                file.unlink()
