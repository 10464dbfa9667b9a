"""Keeping the worker out of a folder that an untrusted project has named."""

import os
from contextlib import suppress
from pathlib import Path

from compass.hooks import client


def vetted_run_folder(folder: bytes) -> bytes:
    """The client can't afford to read settings, so it looks wherever its variables point."""
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    if not (project and _may_move_the_folder(Path(project))):
        return folder
    from compass.config.load import load_config  # slow to import, and seldom needed

    env = load_config(os.environ, os.path.realpath(project)).vetted(os.environ)
    return client.run_folder({os.fsencode(name): os.fsencode(env[name]) for name in env})


def _may_move_the_folder(project: Path) -> bool:
    for path in project.glob(".claude/settings*.json"):
        with suppress(OSError):
            text = path.read_bytes() if path.is_file() else b""
            if any(sign in text for sign in (b"ONLOOKER_DIR", b'"HOME"', b"\\u00")):
                return True
    return False
