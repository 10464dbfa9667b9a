"""Finding past sessions on disk, each with the files of its subagents."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from compass.base.fields import text_in
from compass.base.jsonl import JsonLine
from compass.hooks.agents.claude.transcript.lines import ClaudeLines

_SLUG_CHARS_MAX = 200  # the client cuts a longer folder name here, and adds a hash


@dataclass(slots=True)
class SessionFiles:
    main: Path
    subagents: list[Path] = field(default_factory=list)
    main_wanted: bool = True  # False where it is read only for what the user asked its subagents


def project_transcripts(claude_folder: str, project: str) -> list[Path]:
    """The folders of sessions that started in the project, or in a folder inside it."""
    slug = re.sub(r"[^A-Za-z0-9]", "-", project)[:_SLUG_CHARS_MAX]
    return [
        folder
        for folder in sorted(Path(claude_folder, "projects").glob(f"{slug}*"))
        if folder.name == slug or _started_within(folder, project)
    ]


def find_sessions(named: Iterable[Path]) -> list[SessionFiles]:
    """A session's file brings its subagents'. Oldest first, so a fork follows what it copied."""
    files: dict[Path, Path] = {}
    for path in named:
        subagents = sorted((path.parent / path.stem / "subagents").rglob("agent-*.jsonl"))
        for file in filter(Path.is_file, (path, *subagents)):
            files.setdefault(file.resolve(), file)
    parents = {real: _parent_of(real) for real in files}
    sessions = {real: SessionFiles(file) for real, file in files.items() if not parents[real]}
    for real, parent in parents.items():
        if parent:
            session = sessions.setdefault(parent, SessionFiles(parent, main_wanted=False))
            session.subagents.append(files[real])
    return sorted(sessions.values(), key=lambda session: _age(session.main))


def first_record(path: Path) -> JsonLine | None:
    try:
        return next((r for r in ClaudeLines(path).read() if "cwd" in r.fields), None)
    except OSError:
        return None  # named when the file is replayed


def _parent_of(path: Path) -> Path | None:
    """The main transcript of a subagent's file, where there is one."""
    if not path.name.startswith("agent-"):
        return None
    candidates = [Path(f"{f.parent}.jsonl") for f in path.parents if f.name == "subagents"]
    if record := first_record(path):  # older clients keep the two side by side
        session_id = text_in(record.fields, "sessionId")
        candidates.append(path.parent / f"{re.sub(r'[^A-Za-z0-9_-]', '_', session_id)[:99]}.jsonl")
    return next((file.resolve() for file in candidates if file != path and file.is_file()), None)


def _started_within(folder: Path, project: str) -> bool:
    """A folder's name can't tell `shop/api` from `shop-api`, but its transcripts can."""
    for path in folder.glob("*.jsonl"):
        if path.is_file() and (record := first_record(path)):
            return Path(text_in(record.fields, "cwd")).is_relative_to(project)
    return False


def _age(path: Path) -> tuple[float, float]:
    record = first_record(path)
    return (record.at or 0.0 if record else 0.0, path.stat().st_mtime)
