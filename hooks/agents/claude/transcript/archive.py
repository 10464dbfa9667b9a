"""Claude Code's past sessions, as a replay asks for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compass.hooks.agents.claude.transcript.files import (
    SessionFiles,
    find_sessions,
    first_record,
    project_transcripts,
)
from compass.hooks.agents.claude.transcript.walk import SessionWalk
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.workspace import Workspace


@dataclass(frozen=True, slots=True)
class TranscribedSession:
    files: SessionFiles
    agent: str = DEFAULT_AGENT

    @property
    def paths(self) -> Sequence[Path]:
        return self.files.main, *self.files.subagents

    def walk(self) -> SessionWalk:
        return SessionWalk(self.files)


class TranscriptArchive:
    suffixes = (".jsonl",)

    def of_project(self, workspace: Workspace) -> list[Path]:
        return project_transcripts(workspace.folder_of(DEFAULT_AGENT), workspace.project)

    def recognises(self, file: Path) -> bool:
        record = first_record(file)
        return record is not None and "sessionId" in record.fields

    def sessions(self, files: Sequence[Path], problems: list[str]) -> list[TranscribedSession]:
        return [TranscribedSession(each) for each in find_sessions(files)]
