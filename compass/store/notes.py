"""What the user has sent to a session's agent, until a hook's reply carries it."""

from dataclasses import asdict, dataclass, replace

from compass.store.sessions import SessionState

_NOTES = "notes"
_STOP = "stop"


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
        if not self._load():
            return []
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

    def _load(self) -> list[_Note]:
        return [_Note(**fields) for fields in self._state.get(_NOTES, ())]

    def _save(self, notes: list[_Note]) -> None:
        if notes:
            self._state.set(_NOTES, list(map(asdict, notes)))
        else:
            self._state.delete(_NOTES)
