"""Reading in the background, one read at a time."""

from collections.abc import Awaitable, Callable

from textual.dom import DOMNode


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
