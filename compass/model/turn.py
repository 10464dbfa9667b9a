"""Turns and undos, as commands and screens see them.

A path is relative to its turn's project, or else starts with `~` or `/`. A folder's ends in `/`.
"""

from dataclasses import dataclass
from typing import Literal

from compass.model.verdict import Check, standing

ChangeKind = Literal["added", "modified", "deleted"]
Ending = Literal["succeeded", "failed", "running", "unknown"]
Cause = Literal[
    "call",  # one of the turn's calls made it
    "unexplained",  # no call explains it, so it may be the user's own
    "shared",  # another session's command ran at the same time
    "background",  # it came after the turn, while a task of the turn still ran
]

MIXED = "it also holds a change that no call explains, which may be your own"
NOT_SAVED = "its earlier content wasn't saved"
CAUSE_NOTES: dict[Cause, str] = {
    "call": "",
    "unexplained": "no call explains this, so it may be your own change",
    "shared": "another session's command ran at the same time",
    "background": "it changed after the turn, while a background task ran",
}


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    change: ChangeKind
    cause: Cause = "call"
    writes: tuple[str, ...] = ()  # the keys of the writes that changed it
    saved: bool = True  # False where its earlier content can't be had back
    undone: bool = False
    made_by: str = ""  # the summary of the last call that changed it; empty where none did

    @property
    def note(self) -> str:
        """What to say beside the path, if anything."""
        if self.undone:
            return "undone"
        if not self.saved:
            return NOT_SAVED
        return MIXED if self.cause == "unexplained" and self.made_by else CAUSE_NOTES[self.cause]


@dataclass(frozen=True, slots=True)
class TurnAct:
    """What a call did besides changing files: a commit, a push, an installation."""

    words: str
    remote: bool = False
    take_back: str = ""  # a command that the user can run, where one is known
    commits: tuple[str, ...] = ()  # the subjects of those that it added, newest first

    @property
    def advice(self) -> str:
        if self.take_back:
            later = ", and any later commit," if " reset " in self.take_back else ""
            return f"{self.words}: take it back{later} with `{self.take_back}`"
        if self.remote:
            return f"{self.words}: undo can't take this back, since it left this machine"
        return f"{self.words}: undo changes only files, so it can't take this back"


@dataclass(frozen=True, slots=True)
class TurnWrite:
    """A call that changed something."""

    key: str  # its record's key where it has one. `diff` and `undo` take this, or the `id`
    at: float
    summary: str  # the command, or "edit src/a.py"
    files: tuple[FileChange, ...] = ()
    acts: tuple[TurnAct, ...] = ()
    record: Check | None = None  # None for a script, which the gate doesn't judge
    id: str = ""  # short, for people to type


@dataclass(frozen=True, slots=True)
class CommandRun:
    command: str
    ending: Ending


@dataclass(frozen=True, slots=True)
class TurnSummary:
    """Enough for a row in a list, and quick to read."""

    id: str
    agent: str
    session_id: str
    project: str
    title: str
    started: float
    last_at: float
    running: bool
    files: int  # that its calls changed, and that aren't undone
    has_acts: bool
    session_is_live: bool
    was_undone: bool = False  # some of it


@dataclass(frozen=True, slots=True)
class Turn:
    id: str
    agent: str
    session_id: str
    project: str
    request: str
    started: float
    ended: float | None  # None while it runs
    files: tuple[FileChange, ...] = ()
    writes: tuple[TurnWrite, ...] = ()
    acts: tuple[TurnAct, ...] = ()
    unsaved: tuple[str, ...] = ()  # a phrase for each thing that undo can't bring back
    records: tuple[Check, ...] = ()  # its rows in the history, holds too, oldest first
    flags: tuple[Check, ...] = ()  # those that went ahead in doubt
    cost: float | None = None  # of its checks, in dollars; None where a price is unknown
    title: str = ""  # the request, with what it refers to where it is too short to stand alone
    last_commands: tuple[CommandRun, ...] = ()  # those since its last edit, but for reads

    @property
    def running(self) -> bool:
        return self.ended is None

    @property
    def undone(self) -> bool:
        """Whether an undo has put back all that it can."""
        left = [file for file in self.files if not file.undone]
        could_be_undone = any(file.saved and file.cause == "call" for file in left)
        return len(left) < len(self.files) and not could_be_undone

    @property
    def unchecked(self) -> int:
        """How many writes went ahead because their check failed or was never made."""
        return sum(standing(record.verdict) == "unchecked" for record in self.records)


@dataclass(frozen=True, slots=True)
class Hunk:
    id: str  # `Undos.plan` takes it
    old_start: int  # lines count from 1
    new_start: int
    lines: tuple[str, ...]  # each after its ` `, `-` or `+`, and with its line end

    @property
    def old_lines(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new_lines(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    change: ChangeKind
    text: str  # unified, with its header; one line of words for a binary or unsaved file
    added: int = 0
    removed: int = 0
    hunks: tuple[Hunk, ...] = ()  # one that has been undone is no longer among them


@dataclass(frozen=True, slots=True)
class Restore:
    path: str
    action: Literal["restore", "revert", "remove"]  # of a deleted, a modified and an added file
    note: str = ""  # a warning for the preview
    command: str = ""  # the one that ran as it changed, where no call named the file


@dataclass(frozen=True, slots=True)
class LeftAlone:
    path: str
    reason: str
    forcible: bool = False  # whether `force` would put it back


@dataclass(frozen=True, slots=True)
class UndoPlan:
    """What an undo or redo would do. Making one changes no file."""

    kind: Literal["undo", "redo"]
    id: str  # of the turn, write or undo that it takes back
    title: str  # the request, or the write's summary
    restores: tuple[Restore, ...] = ()
    left: tuple[LeftAlone, ...] = ()
    acts: tuple[TurnAct, ...] = ()  # undo leaves these: show each one's `advice`
    notes: tuple[str, ...] = ()  # what wasn't saved, and other warnings
    paths: tuple[str, ...] = ()  # as asked for
    force: bool = False
    since: bool = False  # with the session's later turns
    hunk: str = ""


@dataclass(frozen=True, slots=True)
class UndoResult:
    id: str  # undoing this id takes the undo back; empty where nothing changed
    restored: tuple[Restore, ...] = ()
    left: tuple[LeftAlone, ...] = ()
