"""Walking through a past session call by call, as the hooks would have met it."""

import heapq
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from compass.base.jsonl import JsonLine, JsonLines
from compass.hooks.agents.transcripts.log import SessionLog, first_line
from compass.measure.past import CallStep
from compass.measure.scene import Scene, usual_workspace
from compass.model.call import Call
from compass.model.workspace import Places
from compass.session.conversation import as_subagent_sees

UNKNOWN_PROJECT = "/unknown/project"
UNKNOWN_HOME = "/unknown/home"
_HOME = re.compile(r"(?:/var)?/home/[^/]+|/Users/[^/]+|/root(?=/|\Z)")


class LogWalk:
    """`files` gives each file's subagent. The main file comes first, and has none."""

    def __init__(
        self,
        log: SessionLog,
        files: Mapping[Path, str | None],
        title: str,
        places: Callable[[str, Mapping[str, str]], Places],
    ) -> None:
        self._log, self._files, self._title = log, files, title
        self.path = next(iter(files))
        self.session_id = log.session_id or self.path.stem
        project, home = posixpath.normpath(log.cwd or UNKNOWN_PROJECT), home_of(log.cwd)
        usual = usual_workspace(project, home, on_disk=False)
        self.workspace = replace(usual, agents=(*usual.agents, places(project, {"HOME": home})))
        self.at: float | None = None
        self.has_conversation = False
        self.problems: list[str] = []
        self._requests: dict[str, str] = {}  # the user's latest words when each subagent began

    def steps(self) -> Iterator[CallStep]:
        if not self.workspace.project.startswith("/"):
            self.problems.append(f"{self.path}: not from Linux or macOS; skipped")
            return
        readers = [JsonLines(path) for path in self._files]
        for _, path, line in heapq.merge(*map(self._timed, readers), key=lambda item: item[0]):
            if line is not None:
                self.path, self.at = path, line.at or self.at
                self._log.subagent = self._files[path]
                yield from self._log.take(line)
        self.has_conversation = bool(self._log.conversation().entries)
        self.problems += faults_of(readers[0], self.has_conversation, self._title)
        self.problems += (problem for reader in readers[1:] for problem in reader.problems)

    def scene(self, call: Call) -> Scene:
        conversation = self._log.conversation()
        if call.subagent is not None:
            latest = conversation.latest
            request = self._requests.setdefault(call.subagent, latest.id if latest else "")
            own = self._log.conversation(call.subagent)
            conversation = as_subagent_sees(conversation, own, request)
        call = call if call.cwd else replace(call, cwd=self.workspace.project)
        return Scene(call, conversation, self.workspace)

    def _timed(self, lines: JsonLines) -> Iterator[tuple[float, Path, JsonLine | None]]:
        # Hundreds of subagents would use up the open files if all waited at their first line.
        first = first_line(lines.path) if self._files[lines.path] else None
        at = (first and first.at) or 0.0
        yield at, lines.path, None
        try:
            for line in lines.read():
                at = line.at or at
                yield at, lines.path, line
        except OSError as error:
            self.problems.append(f"{lines.path}: {error.strerror}; skipped")


def home_of(path: str) -> str:
    """A transcript doesn't name the home folder, but its paths show it."""
    home = _HOME.match(path)
    return home[0] if home else UNKNOWN_HOME


def faults_of(lines: JsonLines, messages: int, title: str) -> list[str]:
    if messages:
        cut = f"{lines.path}: line {lines.line_number} is cut short; passed over"
        return [*lines.problems, cut] if lines.unfinished else lines.problems
    if lines.unfinished and lines.line_number == 1:
        return [f"{lines.path}: cut short, or not a {title} transcript; skipped"]
    if not lines.offset:
        return [f"{lines.path}: the file is empty; skipped"]
    return [f"{lines.path}: holds no {title} conversation; skipped"]
