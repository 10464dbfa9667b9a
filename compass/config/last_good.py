"""The values that each settings file last held, for the times when it is invalid."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from compass.base.files import private_folder, write_atomically
from compass.config.documents import Reading
from compass.config.keys import Values

FORMAT_VERSION = 1

# Stands in for the copies on disk while the storage can't be written.
_unsaved: dict[Path, Values] = {}


def keep_last_good(reading: Reading, state_folder: Path, *, remember: bool) -> None:
    """Fill an invalid reading's gaps from the last one, and remember the result."""
    name = hashlib.sha256(os.fsencode(reading.source)).hexdigest()[:16]
    path = state_folder / "last-good" / f"{name}.json"
    remembered = _unsaved[path] if path in _unsaved else _recall(path)
    if reading.invalid:
        reading.values = remembered | reading.values
    if remember and (reading.values != remembered or path in _unsaved):
        _unsaved[path] = reading.values
        with suppress(OSError):
            _store(path, reading)
            _unsaved.pop(path, None)


def _recall(path: Path) -> Values:
    recalled = Reading(str(path))
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        recalled.add((tuple(key), value) for key, value in stored["values"])
    return recalled.values


def _store(path: Path, reading: Reading) -> None:
    private_folder(path.parent.parent)
    private_folder(path.parent)
    values = list(reading.values.items())
    stored = {"version": FORMAT_VERSION, "source": reading.source, "values": values}
    write_atomically(path, json.dumps(stored, default=str))
