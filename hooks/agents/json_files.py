"""An agent's own settings, read as it reads them: with comments, and ignored where broken."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.jsonl import object_of
from compass.base.stamps import Stamp, file_stamp
from compass.config.documents import read_text
from compass.hooks.install.commented_json import without_comments


def settings_in(path: str) -> dict[str, Any]:
    stamp = file_stamp(path)
    return _read(path, stamp) if stamp else {}


@lru_cache(maxsize=32)
def _read(path: str, _: Stamp) -> dict[str, Any]:
    try:
        return object_of(without_comments(read_text(Path(path)) or "")) or {}
    except CompassError:
        return {}
