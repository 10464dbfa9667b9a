"""What time and dead processes do to a hold."""

from compass.base.processes import is_running
from compass.holds import transitions
from compass.model.hold import Hold
from compass.store.spool import Spool

ABANDONED_SECONDS = 86400
HANDOVER_SECONDS = 5  # between one process letting go of a hold and the next taking it up


def apply_expiry(hold: Hold, spool: Spool, now: float) -> None:
    has_ended = hold.client_pid is not None and not is_running(hold.client_pid)
    if has_ended or now - hold.created_at > ABANDONED_SECONDS:
        transitions.expire(hold)
    elif hold.status == "granted":
        if hold.claimed_by is None and hold.wait_until is not None and hold.wait_until <= now:
            transitions.close(hold, "expired")
    elif hold.status == "rechecking":
        started = hold.rechecks[-1].at
        if now - started > HANDOVER_SECONDS and not _is_attended(hold, spool, "wait", "recheck"):
            transitions.finish_recheck(hold, None, now)
    elif _has_lost_its_hook(hold, spool, now):
        transitions.leave_denied(hold, now)


def _has_lost_its_hook(hold: Hold, spool: Spool, now: float) -> bool:
    return (
        hold.route == "waiting"
        and hold.status != "closed"
        and hold.claimed_by is None
        and now - hold.created_at > HANDOVER_SECONDS
        and not _is_attended(hold, spool, "wait")
    )


def _is_attended(hold: Hold, spool: Spool, *roles: str) -> bool:
    return any(spool.is_held(hold.id, role) for role in roles)
