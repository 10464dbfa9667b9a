"""Walking through a past session call by call, as the hooks would have met it."""

import heapq
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from compass.base.fields import text_in
from compass.base.jsonl import JsonLine
from compass.hooks.agents.claude.transcript.files import SessionFiles, first_record
from compass.hooks.agents.claude.transcript.lines import ClaudeLines
from compass.hooks.agents.claude.transcript.thread import Called, Thread
from compass.hooks.agents.transcripts.walk import UNKNOWN_HOME, UNKNOWN_PROJECT, faults_of, home_of
from compass.measure.past import CallStep
from compass.measure.scene import Scene, usual_workspace
from compass.model.call import Call
from compass.model.default_agent import default_places
from compass.model.workspace import Workspace, is_within
from compass.session.conversation import as_subagent_sees

_CLAUDE_SCRATCH = re.compile(r"(/.*/\.claude[^/]*)/(?:plans|projects/[^/]+/memory)/")


@dataclass(frozen=True, slots=True)
class _Subagent:
    thread: Thread
    request_id: str  # of the user's latest words when it began


class SessionWalk:
    """Between steps, the walk stands still: `scene` shows nothing later than the last one."""

    def __init__(self, files: SessionFiles) -> None:
        self.files = files
        self.session_id = files.main.stem
        self.workspace = usual_workspace(UNKNOWN_PROJECT, UNKNOWN_HOME, on_disk=False)
        self.path = files.main  # where the latest event is written
        self.has_conversation = False
        self.at: float | None = None
        self.problems: list[str] = []
        self._main = Thread()
        self._subagents: dict[str, _Subagent] = {}
        self._chain_owners: dict[str, str] = {}

    def steps(self) -> Iterator[CallStep]:
        paths = [self.files.main, *self.files.subagents]
        for _, path, record in heapq.merge(*map(self._timed, paths), key=lambda item: item[0]):
            if record is None:
                continue
            if self.workspace.project == UNKNOWN_PROJECT and not self._place(record):
                return
            self.path, self.at = path, record.at or self.at
            wanted = self.files.main_wanted or path != self.files.main
            for event in self._thread_of(record, path).take(record):
                if isinstance(event, Called):
                    self.workspace = _informed_by(event.call.path, self.workspace)
                if wanted:
                    yield CallStep(
                        event.call, None if isinstance(event, Called) else event.succeeded
                    )

    def scene(self, call: Call) -> Scene:
        conversation = self._main.conversation()
        if call.subagent is not None:
            subagent = self._subagents[call.subagent]
            own = subagent.thread.conversation()
            conversation = as_subagent_sees(conversation, own, subagent.request_id)
        if self._subagents:
            made = (subagent.thread.made_files for subagent in self._subagents.values())
            conversation = replace(conversation, made_files=conversation.made_files.union(*made))
        call = call if call.cwd else replace(call, cwd=self.workspace.project)
        return Scene(call, conversation, self.workspace)

    def _timed(self, path: Path) -> Iterator[tuple[float, Path, JsonLine | None]]:
        lines, at, messages = ClaudeLines(path), 0.0, 0
        if path != self.files.main and (first := first_record(path)):
            # Hundreds of subagents would use up the open files if all waited at their first line.
            yield (at := first.at or 0.0), path, None
        try:
            for record in lines.read():
                at = record.at or at
                messages += isinstance(record.fields.get("message"), dict)
                yield at, path, record
        except OSError as error:
            self.problems.append(f"{path}: {error.strerror}; skipped")
            return
        self.has_conversation |= messages > 0
        self.problems += faults_of(lines, messages, "Claude Code")

    def _place(self, record: JsonLine) -> bool:
        """Take the project from the first line that names it. False if it can't be replayed."""
        self.session_id = text_in(record.fields, "sessionId") or self.session_id
        if cwd := text_in(record.fields, "cwd"):
            if not cwd.startswith("/"):
                self.problems.append(f"{self.files.main}: not from Linux or macOS; skipped")
                return False
            self.workspace = usual_workspace(posixpath.normpath(cwd), home_of(cwd), on_disk=False)
        return True

    def _thread_of(self, record: JsonLine, path: Path) -> Thread:
        fields = record.fields
        if path != self.files.main:
            agent_id = path.stem.removeprefix("agent-")
        elif fields.get("isSidechain"):
            # Older clients mix subagents into the main file, told apart only by their chains.
            uuid = text_in(fields, "uuid")
            owner = self._chain_owners.get(text_in(fields, "parentUuid"), uuid)
            agent_id = self._chain_owners[uuid] = text_in(fields, "agentId") or owner
        else:
            return self._main
        if agent_id not in self._subagents:
            request = self._main.conversation().latest
            self._subagents[agent_id] = _Subagent(Thread(agent_id), request.id if request else "")
        return self._subagents[agent_id].thread


def scenes_in(path: Path) -> Iterator[Scene]:
    """Every call in one transcript file, with what came before it."""
    walk = SessionWalk(SessionFiles(path))
    return (walk.scene(step.call) for step in walk.steps() if step.succeeded is None)


def _informed_by(path: str, workspace: Workspace) -> Workspace:
    """A transcript doesn't name the home folder or Claude Code's, but its paths show them."""
    if not path or is_within(path, workspace.project):
        return workspace
    if workspace.home == UNKNOWN_HOME and (home := home_of(path)) != UNKNOWN_HOME:
        workspace = usual_workspace(workspace.project, home, on_disk=False)
    if claude := _CLAUDE_SCRATCH.match(path):
        workspace = replace(workspace, agents=(default_places(workspace.project, claude[1]),))
    return workspace
