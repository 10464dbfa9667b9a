"""The files and conventions that Compass shares with other Onlooker plugins."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compass.base.git import Git


def project_key(project: str) -> str:
    """The name that all Onlooker plugins give this project. Worktrees share it."""
    if origin := Git(project).remote_url():
        basis = f"remote:{origin}"
    elif common := (Git(project).run("rev-parse", "--git-common-dir") or "").strip():
        basis = f"root:{os.path.dirname(os.path.realpath(os.path.join(project, common)))}"
    else:
        basis = f"cwd:{project}"
    return hashlib.sha256(os.fsencode(basis)).hexdigest()[:12]


def append_line(path: Path, record: Mapping[str, Any]) -> None:
    """One compact line in one write, so that writers never interleave."""
    line = json.dumps(record, separators=(",", ":")) + "\n"
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    try:
        descriptor = os.open(path, flags, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(path, flags, 0o600)
    try:
        os.write(descriptor, line.encode())
    finally:
        os.close(descriptor)
