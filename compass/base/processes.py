"""Whether a process still lives."""

import os
from pathlib import Path


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):  # another user's process has reused the id
        return False
    return not _is_zombie(pid)


def _is_zombie(pid: int) -> bool:
    """In a container, nothing may ever collect a process that has died."""
    try:
        status = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:  # macOS
        return False
    return status.rpartition(b") ")[2].startswith(b"Z")
