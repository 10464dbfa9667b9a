"""What time and dead processes do to an item."""

import os
from pathlib import Path

from compass.holds import transitions
from compass.model.hold import Item
from compass.store.spool import Spool

ABANDONED_SECONDS = 86400
HANDOVER_SECONDS = 5  # between one process letting go of an item and the next taking it up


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


def apply_lapses(item: Item, spool: Spool, now: float) -> None:
    has_ended = item.client_pid is not None and not is_running(item.client_pid)
    if has_ended or now - item.created_at > ABANDONED_SECONDS:
        transitions.close(item, "expired")
        item.agent_told = True
    elif item.status == "granted":
        if item.claimed_by is None and item.wait_until is not None and item.wait_until <= now:
            transitions.close(item, "expired")
    elif item.status == "rechecking":
        started = item.rechecks[-1].at
        if now - started > HANDOVER_SECONDS and not _is_attended(item, spool, "wait", "recheck"):
            transitions.finish_recheck(item, None, now)
    elif _has_lost_its_hook(item, spool, now):
        transitions.leave_denied(item, now)


def _has_lost_its_hook(item: Item, spool: Spool, now: float) -> bool:
    return (
        item.route == "waiting"
        and item.status != "closed"
        and item.claimed_by is None
        and now - item.created_at > HANDOVER_SECONDS
        and not _is_attended(item, spool, "wait")
    )


def _is_attended(item: Item, spool: Spool, *roles: str) -> bool:
    return any(spool.is_held(item.id, role) for role in roles)
