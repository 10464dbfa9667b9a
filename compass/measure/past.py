"""What a replay asks of an agent's past sessions, and finding them among the paths given."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from compass.measure.scene import Scene
from compass.model.call import Call
from compass.model.workspace import Workspace


class CallStep(NamedTuple):
    call: Call
    succeeded: bool | None = None  # None as the call is made, and then its result


class PastWalk(Protocol):
    """One pass through a session. Between steps it stands still, and shows nothing later."""

    session_id: str
    workspace: Workspace  # as `usual_workspace` gives it, with `on_disk` false
    path: Path  # where the latest step is written
    at: float | None  # when that was
    has_conversation: bool
    problems: list[str]  # each names its file

    def steps(self) -> Iterator[CallStep]: ...

    def scene(self, call: Call) -> Scene:
        """The call of the latest step, with what came before it."""
        ...


class PastSession(Protocol):
    @property
    def agent(self) -> str: ...

    @property
    def paths(self) -> Sequence[Path]: ...

    def walk(self) -> PastWalk: ...


class SessionArchive(Protocol):
    """Where one agent keeps its past sessions, and how they are read."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Of the files that are worth a look in a folder, in lower case."""
        ...

    def of_project(self, workspace: Workspace) -> list[Path]:
        """The files or folders that hold the sessions of this project."""
        ...

    def recognises(self, file: Path) -> bool:
        """From the file's start. It never raises."""
        ...

    def sessions(self, files: Sequence[Path], problems: list[str]) -> Sequence[PastSession]:
        """Oldest first, so that a fork comes after the session that it copied."""
        ...


def sessions_among(
    paths: Sequence[Path], archives: Sequence[SessionArchive], problems: list[str]
) -> list[PastSession]:
    """The first archive also gets the files that no other recognises, and names their faults."""
    first, *others = archives
    suffixes = tuple(suffix for archive in archives for suffix in archive.suffixes)
    files: list[list[Path]] = [[] for _ in archives]
    for path in paths:
        for file in _files_at(path, suffixes, problems):
            owner = next((each for each in others if each.recognises(file)), first)
            if owner is not first or file == path or file.name.lower().endswith(first.suffixes):
                files[archives.index(owner)].append(file)
    return [
        session
        for archive, its_files in zip(archives, files, strict=True)
        for session in archive.sessions(its_files, problems)
    ]


def _files_at(path: Path, suffixes: tuple[str, ...], problems: list[str]) -> Iterator[Path]:
    found = [path] if path.exists() else []
    if path.is_dir():
        found = [
            Path(folder, name)
            for folder, _, names in sorted(os.walk(path))
            for name in sorted(names)
            if name.lower().endswith(suffixes)
        ]
    if not found:
        cause = "holds no transcripts" if path.is_dir() else "no such file or folder"
        problems.append(f"{path}: {cause}; skipped")
    for file in found:
        if file.is_file():
            yield file
        else:
            problems.append(f"{file}: not a regular file; skipped")
