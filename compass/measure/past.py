"""What a replay asks of an agent's past sessions, and finding them among the paths given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from compass.base.globs import walk
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.workspace import Workspace, default_places


@dataclass(frozen=True, slots=True)
class Scene:
    """A call with its circumstances, taken from a case, a commit or a past session."""

    call: Call
    conversation: Conversation  # all that came before the call
    workspace: Workspace


def usual_workspace(project: str, home: str, *, on_disk: bool) -> Workspace:
    """A workspace with Claude Code's and Compass's files in their default places."""
    return Workspace(
        project=project,
        home=home,
        agents=(default_places(project, f"{home}/.claude"),),
        compass_paths=(f"{home}/.onlooker/compass", f"{project}/.claude/compass.toml"),
        on_disk=on_disk,
    )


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
    suffixes = tuple(suffix for archive in archives for suffix in archive.suffixes)
    files: list[list[Path]] = [[] for _ in archives]
    for path in paths:
        for file in _files_at(path, suffixes, problems):
            if owner := _owner_of(file, archives, is_named=file == path):
                files[archives.index(owner)].append(file)
    return [
        session
        for archive, its_files in zip(archives, files, strict=True)
        for session in archive.sessions(its_files, problems)
    ]


def _owner_of(
    file: Path, archives: Sequence[SessionArchive], is_named: bool
) -> SessionArchive | None:
    first, *others = archives
    fallback = first if is_named or file.name.lower().endswith(first.suffixes) else None
    return next((each for each in others if each.recognises(file)), fallback)


def _files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    files = (Path(entry.path) for entry in walk(str(folder)) if not entry.is_dir())
    return [file for file in files if file.name.lower().endswith(suffixes)]


def _files_at(path: Path, suffixes: tuple[str, ...], problems: list[str]) -> Iterator[Path]:
    found = [path] if path.exists() else []
    if path.is_dir():
        found = _files_under(path, suffixes)
    if not found:
        cause = "holds no transcripts" if path.is_dir() else "no such file or folder"
        problems.append(f"{path}: {cause}; skipped")
    for file in found:
        if file.is_file():
            yield file
        else:
            problems.append(f"{file}: not a regular file; skipped")
