"""An agent's past sessions, as a replay asks for them."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from compass.hooks.agents.adapter import Adapter
from compass.hooks.agents.transcripts.log import LogHeader, SessionLog
from compass.hooks.agents.transcripts.walk import LogWalk
from compass.model.workspace import Workspace, is_within


@dataclass(frozen=True, slots=True)
class LoggedSession:
    agent: str
    paths: Sequence[Path]
    walk: Callable[[], LogWalk]


class LogArchive:
    """`pattern` finds every session's files, from the agent's own folder."""

    suffixes = (".jsonl",)

    def __init__(self, adapter: Adapter, kind: type[SessionLog], pattern: str) -> None:
        self._adapter, self._kind, self._pattern = adapter, kind, pattern

    def of_project(self, workspace: Workspace) -> list[Path]:
        files = Path(workspace.folder_of(self._adapter.name)).glob(self._pattern)
        headers = self._headers(sorted(files))
        ours = {
            header.session_id
            for header in headers.values()
            if header.cwd and is_within(os.path.realpath(header.cwd), workspace.project)
        }
        return [file for file, header in headers.items() if header.session_id in ours]

    def recognises(self, file: Path) -> bool:
        return self._kind.header(file) is not None

    def sessions(self, files: Sequence[Path], problems: list[str]) -> list[LoggedSession]:
        files = list({file.resolve(): file for file in files}.values())
        headers, title = self._headers(files), self._adapter.title
        problems += (f"{f}: not a {title} transcript; skipped" for f in files if f not in headers)
        mains = sorted((f for f in headers if not headers[f].subagent), key=lambda f: headers[f].at)
        members: dict[Path, dict[Path, str | None]] = {main: {main: None} for main in mains}
        main_of = {headers[main].session_id: main for main in mains}
        for file, header in headers.items():
            if header.subagent and header.session_id in main_of:
                members[main_of[header.session_id]][file] = header.subagent
            elif header.subagent:
                problems.append(f"{file}: a subagent's, without its session's file; skipped")
        return [self._session(headers[main], members[main]) for main in mains]

    def _headers(self, files: Iterable[Path]) -> dict[Path, LogHeader]:
        return {file: header for file in files if (header := self._kind.header(file))}

    def _session(self, header: LogHeader, files: dict[Path, str | None]) -> LoggedSession:
        def walk() -> LogWalk:
            log = self._kind()
            log.session_id, log.cwd = header.session_id, header.cwd
            return LogWalk(log, files, self._adapter.title, self._adapter.places)

        return LoggedSession(self._adapter.name, list(files), walk)
