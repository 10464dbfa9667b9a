"""The event log: a JSON line for each firing, edit and sampled call, in a file a day."""

import gzip
import json
import os
import traceback
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from compass.base.files import locked, private_folder
from compass.base.secrets import mask_secrets
from compass.context import Context

FORMAT_VERSION = 1
_FOLDER = "guards/log"
_MAX_DAYS = 36500


def log(context: Context, session_id: str, kind: str, **fields: object) -> None:
    """A log that can't be written must not change a verdict, so this never raises for it."""
    now = datetime.now(UTC)
    entry = {
        "version": FORMAT_VERSION,
        "time": now.isoformat(timespec="milliseconds"),
        "type": kind,
        "session": session_id,
        "project": context.workspace.project,
        **fields,
    }
    path = f"{context.storage.path}/{_FOLDER}/{now.date()}.jsonl"
    with suppress(OSError):
        if not os.path.exists(path):
            private_folder(Path(path).parent)
            archive_old_days(context)
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, f"{json.dumps(entry)}\n".encode())  # at once, so lines never mix
        finally:
            os.close(descriptor)


def log_crash(context: Context, session_id: str, crash: Exception) -> None:
    details = mask_secrets("".join(traceback.format_exception(crash)))
    log(context, session_id, "error", details=details)


def archive_old_days(context: Context) -> None:
    folder = context.storage.path / _FOLDER
    days = min(context.settings.log.archive_days, _MAX_DAYS)
    oldest_kept = str(datetime.now(UTC).date() - timedelta(days))
    with suppress(OSError), locked(folder.with_name("log.lock")):
        for file in folder.glob("????-??-??.jsonl"):
            if file.stem < oldest_kept:
                archive = private_folder(folder / "archive") / f"{file.name}.gz"
                with gzip.open(archive, "ab") as packed:
                    packed.write(file.read_bytes())
                file.unlink()
