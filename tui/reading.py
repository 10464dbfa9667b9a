"""Reading in the background, and the failures that the dashboard reports and then goes on from."""

from collections.abc import Awaitable, Callable

from textual.dom import DOMNode

from compass.base.errors import CompassError
from compass.store.database import STORAGE_ERRORS

REPORTED_ERRORS = (CompassError, *STORAGE_ERRORS)


def unreadable(error: Exception) -> str:
    return f"The history can't be read: {error}"


class Refresher:
    """All the requests that come during a read are met by one more."""

    def __init__(self, owner: DOMNode, read: Callable[[], Awaitable[None]]) -> None:
        self._owner = owner
        self._read = read
        self._is_reading = self._is_wanted = False

    def request(self) -> None:
        self._is_wanted = True
        if not self._is_reading:
            self._is_reading = True
            self._owner.run_worker(self._serve)  # type: ignore[arg-type]

    async def _serve(self) -> None:
        try:
            while self._is_wanted:
                self._is_wanted = False
                await self._read()
        finally:
            self._is_reading = False
