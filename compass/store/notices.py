"""What the user must be told. A notice is kept until a reply that they can see carries it."""

from compass.store.database import Database
from compass.store.sessions import SessionState

MOST_WAITING = 20

_WAITING = "notices"


class Notices:
    """One session's notices, or a project's. Any thread or process may add one, at any time."""

    def __init__(self, state: SessionState) -> None:
        self._state = state

    @classmethod
    def of_project(cls, database: Database, project: str) -> "Notices":
        """Told when an attended session of the project next starts or gets a prompt."""
        return cls(SessionState(database, f"project:{project}"))

    def tell(self, text: str, about: str = "") -> None:
        """It replaces a waiting notice `about` the same thing."""
        with self._state.transaction():
            waiting = self._state.get(_WAITING, {}) | {about or text: text}
            self._state.set(_WAITING, dict(list(waiting.items())[-MOST_WAITING:]))

    def tell_once(self, text: str, about: str = "") -> None:
        """Give `about` where the words may differ from one time to the next."""
        key = f"told:{about or text}"
        if self._state.get(key):
            return
        with self._state.transaction():
            if self._state.first_time(key):
                self.tell(text, about)

    def withdraw(self, about: str) -> bool:
        """The user learns of it in another way. False if it was not waiting."""
        with self._state.transaction():
            waiting = self._state.get(_WAITING, {})
            if waiting.pop(about, None) is None:
                return False
            self._state.set(_WAITING, waiting)
            return True

    def take(self) -> list[str]:
        """The waiting notices, oldest first. No other caller gets them."""
        if not self._state.get(_WAITING):
            return []
        with self._state.transaction():
            waiting = self._state.get(_WAITING, {})
            self._state.delete(_WAITING)
        return list(waiting.values())

    def hand_over(self, heir: "Notices") -> None:
        """For a session that ends with something untold."""
        with self._state.transaction():
            for text in self.take():
                heir.tell(text)
