"""A hook's wait for a person."""

import time
from collections.abc import Callable

from compass.base.errors import CompassError
from compass.context import Context
from compass.holds.answers import POLL_SECONDS, Answers
from compass.model.hold import Item


def wait_for_answer(context: Context, item: Item, keep_waiting: Callable[[], bool]) -> None:
    """Return once the item is answered, here or elsewhere, or `keep_waiting` says no.

    The caller holds the item's `wait` role, which tells others that re-checks happen here.
    """
    while keep_waiting():
        current = context.storage.spool.get(item.id)
        if current is None:
            raise CompassError(f"the held write {item.id} was removed from the spool")
        if not current.awaits_answer or current.route != item.route:
            return
        if current.status == "rechecking":
            Answers(context).recheck(item.id)
        else:
            time.sleep(POLL_SECONDS)
