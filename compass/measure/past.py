"""An agent's past sessions: finding them, and walking each as the hooks would have met it."""

import heapq
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from compass.base.globs import walk
from compass.base.jsonl import JsonLine, JsonLines
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.workspace import Places, Workspace, default_places, is_within
from compass.session.hook import as_subagent_sees
from compass.session.transcript import CallStep, LogHeader, SessionLog, first_line

UNKNOWN_PROJECT = "/unknown/project"
UNKNOWN_HOME = "/unknown/home"

_HOME = re.compile(r"(?:/var)?/home/[^/]+|/Users/[^/]+|/root(?=/|\Z)")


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


@dataclass(frozen=True, slots=True)
class Archive:
    """Where one agent keeps its past sessions, and how they are read."""

    agent: str
    title: str
    kind: type[SessionLog]
    places: Callable[[str, Mapping[str, str]], Places]

    def of_project(self, workspace: Workspace) -> list[Path]:
        return self.kind.of_project(Path(workspace.folder_of(self.agent)), workspace.project)

    def recognises(self, file: Path) -> bool:
        return self.kind.header(file) is not None

    def sessions(self, files: Sequence[Path], problems: list[str]) -> list["PastSession"]:
        """Oldest first, so that a fork follows what it copied."""
        found = self._with_subagents(files)
        sessions = {real: each for real, each in found.items() if not each.header.subagent}
        by_id = {each.header.session_id: real for real, each in sessions.items()}
        for own in found.values():
            if not (subagent := own.header.subagent):
                continue
            main = own.header.main_file or by_id.get(own.header.session_id)
            if main is None:
                problems.append(f"{own.file}: a subagent's, without its session's file; skipped")
                continue
            if main not in sessions:
                sessions[main] = replace(self._session(main), is_wanted=False)
            sessions[main].subagents[own.file] = subagent
        return sorted(sessions.values(), key=lambda each: (each.header.at, _mtime(each.file)))

    def scenes_in(self, file: Path) -> Iterator[Scene]:
        """Every call in one transcript file, with what came before it."""
        walk = self._session(file).walk()
        return (walk.scene(step.call) for step in walk.steps() if step.succeeded is None)

    def _with_subagents(self, files: Sequence[Path]) -> dict[Path, "PastSession"]:
        """Each file once, by its real path."""
        found: dict[Path, Path] = {}
        for named in files:
            for file in filter(Path.is_file, (named, *self.kind.subagent_files(named))):
                found.setdefault(file.resolve(), file)
        return {real: self._session(file) for real, file in found.items()}

    def _session(self, file: Path) -> "PastSession":
        """A file of another kind gets one too, whose walk names the fault."""
        return PastSession(self, file, self.kind.header(file) or LogHeader(file.stem))


@dataclass(frozen=True, slots=True)
class PastSession:
    archive: Archive
    file: Path
    header: LogHeader
    subagents: dict[Path, str] = field(default_factory=dict)
    is_wanted: bool = True  # False where `file` is read only for what the user asked its subagents

    @property
    def agent(self) -> str:
        return self.archive.agent

    @property
    def paths(self) -> Sequence[Path]:
        return self.file, *self.subagents

    def walk(self) -> "Walk":
        return Walk(self)


class Walk:
    """Between steps, the walk stands still: `scene` shows nothing later than the last one."""

    def __init__(self, session: PastSession) -> None:
        header = session.header
        self._session = session
        self._log = session.archive.kind()
        self._log.session_id, self._log.cwd = header.session_id, header.cwd
        self.session_id = header.session_id or session.file.stem
        project = posixpath.normpath(header.cwd or UNKNOWN_PROJECT)
        self.workspace = self._workspace(project, _home_of(header.cwd))
        self.path = session.file  # where the latest step is written
        self.at: float | None = None
        self.has_conversation = False
        self.problems: list[str] = []

    def steps(self) -> Iterator[CallStep]:
        session = self._session
        if not self.workspace.project.startswith("/"):
            self.problems.append(f"{session.file}: not from Linux or macOS; skipped")
            return
        merged = heapq.merge(*map(self._timed, session.paths), key=lambda item: item[0])
        for _, path, line in merged:
            if line is not None:
                yield from self._take(path, line)
        self.has_conversation = self._log.has_conversation
        self.problems += self._log.problems(session.file)

    def scene(self, call: Call) -> Scene:
        conversation = self._log.conversation()
        if call.subagent is not None:
            own = self._log.conversation(call.subagent)
            conversation = as_subagent_sees(conversation, own, self._log.request_of(call.subagent))
        call = call if call.cwd else replace(call, cwd=self.workspace.project)
        return Scene(call, conversation, self.workspace)

    def _take(self, path: Path, line: JsonLine) -> Iterator[CallStep]:
        session = self._session
        self.path, self.at = path, line.at or self.at
        self._log.subagent = session.subagents.get(path)
        for step in self._log.take(line):
            self._learn_from(step.call.path)
            if session.is_wanted or path != session.file:
                yield step

    def _timed(self, path: Path) -> Iterator[tuple[float, Path, JsonLine | None]]:
        lines_of = self._log.lines
        # Hundreds of subagents would use up the open files if all waited at their first line.
        first = first_line(lines_of(path)) if path in self._session.subagents else None
        at = (first and first.at) or 0.0
        yield at, path, None
        lines = lines_of(path)
        try:
            for line in lines.read():
                at = line.at or at
                yield at, path, line
        except OSError as error:
            self.problems.append(f"{path}: {error.strerror}; skipped")
        else:
            self.problems += self._faults_of(lines)

    def _faults_of(self, lines: JsonLines) -> list[str]:
        title = self._session.archive.title
        if lines.unfinished and lines.line_number == 1:
            return [f"{lines.path}: cut short, or not a {title} transcript; skipped"]
        if not lines.offset:
            return [f"{lines.path}: the file is empty; skipped"]
        if not self._log.has_conversation:
            return [f"{lines.path}: holds no {title} conversation; skipped"]
        cut = f"{lines.path}: line {lines.line_number} is cut short; passed over"
        return [*lines.problems, cut] if lines.unfinished else lines.problems

    def _workspace(self, project: str, home: str) -> Workspace:
        usual, archive = usual_workspace(project, home, on_disk=False), self._session.archive
        if any(places.agent == archive.agent for places in usual.agents):
            return usual
        return replace(usual, agents=(*usual.agents, archive.places(project, {"HOME": home})))

    def _learn_from(self, path: str) -> None:
        """A transcript doesn't name the home folder or the agent's own, but its paths show them."""
        project = self.workspace.project
        if not path or is_within(path, project):
            return
        if self.workspace.home == UNKNOWN_HOME and (home := _home_of(path)) != UNKNOWN_HOME:
            self.workspace = self._workspace(project, home)
        self.workspace = self._log.informed(self.workspace, path)


def _home_of(path: str) -> str:
    home = _HOME.match(path)
    return home[0] if home else UNKNOWN_HOME


def _mtime(file: Path) -> float:
    return file.stat().st_mtime


def sessions_among(
    paths: Sequence[Path], archives: Sequence[Archive], problems: list[str]
) -> list[PastSession]:
    """The first archive also gets the files that no other recognises, and names their faults."""
    files: dict[Archive, list[Path]] = {archive: [] for archive in archives}
    for path in paths:
        for file in _files_at(path, problems):
            owner = next((each for each in archives[1:] if each.recognises(file)), archives[0])
            files[owner].append(file)
    return [session for each in archives for session in each.sessions(files[each], problems)]


def _files_at(path: Path, problems: list[str]) -> Iterator[Path]:
    found = [path] if path.exists() else []
    if path.is_dir():
        files = (Path(entry.path) for entry in walk(str(path)) if not entry.is_dir())
        found = [file for file in files if file.name.lower().endswith(".jsonl")]
    if not found:
        cause = "holds no transcripts" if path.is_dir() else "no such file or folder"
        problems.append(f"{path}: {cause}; skipped")
    for file in found:
        if file.is_file():
            yield file
        else:
            problems.append(f"{file}: not a regular file; skipped")
