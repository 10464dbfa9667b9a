"""A hook's wait for a person."""

import time
from collections.abc import Callable

from compass.base.errors import CompassError
from compass.context import Context
from compass.holds.answers import POLL_SECONDS, Answers
from compass.model.hold import Hold


def wait_for_answer(context: Context, hold: Hold, keep_waiting: Callable[[], bool]) -> None:
    """Return once the hold is answered, here or elsewhere, or `keep_waiting` says no.

    The caller holds the hold's `wait` role, which tells others that re-checks happen here.
    """
    while keep_waiting():
        current = context.storage.spool.get(hold.id)
        if current is None:
            raise CompassError(f"the held write {hold.id} was removed from the spool")
        if not current.awaits_answer or current.route != hold.route:
            return
        if current.status == "rechecking":
            Answers(context).recheck(hold.id)
        else:
            time.sleep(POLL_SECONDS)
