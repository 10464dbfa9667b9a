"""What the user or the agent must be told, and what they have been told already.

Each notice is kept until a reply to them carries it.
"""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from compass.base.files import private_folder, write_atomically
from compass.base.text import read_text
from compass.store.database import Database, StorageError
from compass.store.sessions import SessionState

MOST_WAITING = 20

_WAITING = "notices"
_NOTES = "notes"
_STOP = "stop"
_UNDO = "untold undo"


class Notices:
    """One session's notices, or a project's. Any thread or process may add one, at any time."""

    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._of_storage: list[str] = []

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
            if self._state.change(key, True):
                self.tell(text, about)

    def tell_of_storage(self, error: Exception, folder: Path) -> None:
        """It can't be stored, so it goes with this reply. One is enough, however much fails."""
        advice = (
            f"Compass can't write to {folder} ({error}). It still checks writes, but keeps no "
            "record. Free some disk space or make the folder writable; `compass doctor` checks it."
        )
        self._of_storage = [str(error) if isinstance(error, StorageError) else advice]

    def take_unstored(self) -> list[str]:
        taken, self._of_storage = self._of_storage, []
        return taken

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


def take_database_notices(database: Database) -> list[str]:
    """Of a file that this process has set aside. No other caller gets them."""
    taken, database.notices = database.notices, []
    return taken


class Disclosure:
    """How much the user has been told of what is sent. It must outlive any database."""

    def __init__(self, storage: Path, name: str) -> None:
        self._path = storage / f"disclosed-{name}"

    def told(self) -> str:
        try:
            return read_text(self._path).strip()
        except FileNotFoundError:
            return ""

    def note(self, told: str) -> None:
        private_folder(self._path.parent)
        write_atomically(self._path, f"{told}\n")


@dataclass(frozen=True, slots=True)
class _Note:
    text: str
    heard: bool = False  # it is among the user's words
    carrier: str = ""  # the hook call whose reply has it


class AgentNotes:
    """Any process may add one. A worker may be killed between any two of these calls."""

    def __init__(self, state: SessionState) -> None:
        self._state = state

    def add(self, text: str) -> None:
        with self._state.transaction():
            self._save([*self._load(), _Note(text)])

    def is_in_use(self) -> bool:
        """Whether there is a note, a stop or an untold undo. Every event asks."""
        return self._state.has_any(_NOTES, _STOP, _UNDO)

    def any(self) -> bool:
        return bool(self._load())

    def waiting(self) -> list[str]:
        return [note.text for note in self._load() if not note.carrier]

    def take_unheard(self) -> list[str]:
        """Call it in the transaction that keeps them as the user's words."""
        notes = self._load()
        self._save([replace(note, heard=True) for note in notes])
        return [note.text for note in notes if not note.heard]

    def carry(self, carrier: str) -> list[str]:
        """A hook whose worker is killed asks again, and it alone gets the same notes."""
        with self._state.transaction():
            notes = [replace(note, carrier=note.carrier or carrier) for note in self._load()]
            self._save(notes)
        return [note.text for note in notes if note.carrier == carrier]

    def drop(self, carrier: str) -> None:
        with self._state.transaction():
            self._save([note for note in self._load() if note.carrier != carrier])

    @property
    def is_stopped(self) -> bool:
        return bool(self._state.get(_STOP))

    def stop(self) -> None:
        self._state.set(_STOP, True)

    def lift_stop(self) -> None:
        if self.is_stopped:
            self._state.delete(_STOP)

    def announce_undo(self) -> None:
        """So that even a read, which opens no turns, looks for what to tell of it."""
        self._state.set(_UNDO, True)

    def undo_was_told(self) -> None:
        self._state.delete(_UNDO)

    def _load(self) -> list[_Note]:
        return [_Note(**fields) for fields in self._state.get(_NOTES, ())]

    def _save(self, notes: list[_Note]) -> None:
        if notes:
            self._state.set(_NOTES, list(map(asdict, notes)))
        else:
            self._state.delete(_NOTES)
