"""Whose work a file holds, as the gate, undo and the guards ask it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from compass.model.call import FileEdit
from compass.model.conversation import Conversation


@dataclass(frozen=True, slots=True)
class Author:
    """The user stands for everyone that Compass didn't see: their editor and servers too."""

    who: Literal["own", "other", "user"]  # the asking session, another one, or the user
    session: str = ""
    agent: str = ""
    at: float | None = None  # their latest change to the file
    is_live: bool = False  # another session that is still open


USER = Author("user")
Several = tuple[Author, ...]  # latest first


class Authors(Protocol):
    """One session's view of who changed what. Paths are absolute, and name files."""

    def made(self, path: str) -> bool:
        """Whether this session created the file, and all that it holds is this session's."""
        ...

    def of(self, paths: Collection[str]) -> Mapping[str, Several]:
        """Who has a part in what each file has beyond the last commit, latest first."""
        ...

    def touched(self, paths: Collection[str]) -> set[str]:
        """Those that a call of this session has changed, whether or not that is committed."""
        ...

    def of_lines(self, path: str, revision: str | None, among: Several) -> Several:
        """Those who have lines beyond the last commit: in the file, or the index's (`""`) or a
        commit's version of it."""
        ...

    def of_stash(self, path: str, at: float) -> Several:
        """Who had a part in what the stash made at that time took from the file."""
        ...

    def of_commits(self, marks: Collection[str]) -> Mapping[str, Author]:
        """Of those that a session made."""
        ...

    def is_only_of_this_turn(self, path: str) -> bool:
        """Whether all that the file has beyond the last commit is this turn's own work."""
        ...

    def left_in_temp(self, pattern: str) -> bool:
        """Whether a path or glob in a temp folder reaches a file that no session put there."""
        ...

    def as_found(self, path: str) -> bytes | None:
        """What the file held before this session's latest run of changes. None if not known."""
        ...


@dataclass(frozen=True, slots=True)
class ToldAuthors:
    """Where there is no disk to look at, a transcript tells which files its session wrote."""

    made_files: Collection[str] = ()
    edited_files: Collection[str] = ()

    @classmethod
    def by(cls, conversation: Conversation) -> "ToldAuthors":
        calls = [past.call for past in conversation.calls if past.succeeded]
        edited = {os.path.join(call.cwd, edit.path) for call in calls for edit in call.edits}
        return cls(conversation.made_files, edited)

    def made(self, path: str) -> bool:
        while self.made_files and len(path) > 1:
            if path in self.made_files:
                return True
            path = os.path.dirname(path)
        return False

    def of(self, paths: Collection[str]) -> Mapping[str, Several]:
        own = self.touched(paths)
        return {path: (Author("own") if path in own else USER,) for path in paths}

    def touched(self, paths: Collection[str]) -> set[str]:
        return {path for path in paths if path in self.edited_files or self.made(path)}

    def of_lines(self, path: str, revision: str | None, among: Several) -> Several:
        return among

    def of_stash(self, path: str, at: float) -> Several:
        return (Author("own") if self.made(path) else USER,)

    def of_commits(self, marks: Collection[str]) -> Mapping[str, Author]:
        return {}

    def is_only_of_this_turn(self, path: str) -> bool:
        return False

    def left_in_temp(self, pattern: str) -> bool:
        return False

    def as_found(self, path: str) -> bytes | None:
        return None


@dataclass(frozen=True, slots=True)
class CommandChanges:
    """What a finished command really did to files. Caches and build output are left out."""

    key: str  # the short id that `compass undo` takes
    call_id: str
    turn: str
    command: str  # on one line, with secrets masked
    edits: tuple[FileEdit, ...]  # by absolute path; `write` is a new file
    diff: str = ""  # like the edits' replacements, only of the first few small files
    can_undo: bool = True
    why_unknown: str = ""  # why only the files that it names could be looked at
