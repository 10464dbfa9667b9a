"""A file of lines that other programs append to, and one session takes."""

import json
import os
from pathlib import Path

from compass.base.files import locked, private_folder
from compass.guards.paths import expand, locate
from compass.guards.run import GuardRun
from compass.model.workspace import is_within

# At a time, so that the message can show all that is taken. The rest wait for the next event.
MAX_LINES = 50
MAX_CHARS = 4000


def waiting(source: str, run: GuardRun) -> list[str]:
    if not any(map(os.path.isfile, _files(expand(source, run.workspace)))):
        return []
    lines = [line for file in _files(locate(source, run.workspace)) for line in _lines(file)]
    return [line for line in lines if _belongs(line, run.workspace.project)]


def claim(source: str, run: GuardRun) -> list[str]:
    """Take this project's lines out of the file. Two sessions never get the same one."""
    if run.dry_run:
        return _divide(waiting(source, run), run)[0]
    aside, queue = _files(locate(source, run.workspace))
    with locked(private_folder(run.context.storage.path / "guards") / "queue.lock"):
        # Renamed, not emptied, so a line that is being appended now lands in one file or the other.
        if not aside.is_file() and queue.is_file():
            queue.rename(aside)
        taken, left = _divide(_lines(aside), run)
        if left:
            with queue.open("a", encoding="utf-8", errors="surrogateescape") as file:
                file.write("".join(f"{line}\n" for line in left))
        aside.unlink(missing_ok=True)
    return taken


def _divide(lines: list[str], run: GuardRun) -> tuple[list[str], list[str]]:
    """The lines to take now, and those to leave."""
    taken: list[str] = []
    left: list[str] = []
    for line in lines:
        has_room = len(taken) < MAX_LINES and sum(map(len, taken)) + len(line) <= MAX_CHARS
        is_taken = (has_room or not taken) and _belongs(line, run.workspace.project)
        (taken if is_taken else left).append(line)
    return taken, left


def _files(path: str) -> tuple[Path, Path]:
    """What a claim that was cut short left behind, and the queue itself."""
    return Path(f"{path}.claimed"), Path(path)


def _lines(file: Path) -> list[str]:
    if not file.is_file() or (file.suffix == ".claimed" and file.is_symlink()):
        return []
    text = file.read_text(encoding="utf-8-sig", errors="surrogateescape")
    return [line for line in text.split("\n") if line.strip()]


def _belongs(line: str, project: str) -> bool:
    """A line that names no project goes to whichever asks first."""
    if f"{line} ".startswith(f"{project} "):
        return True
    folders = [os.path.realpath(folder) for folder in _folders_in(line) if "\0" not in folder]
    return not folders or any(is_within(folder, project) for folder in folders)


def _folders_in(line: str) -> list[str]:
    try:
        named = json.loads(line)["project"]
    except (ValueError, TypeError, KeyError, RecursionError):
        named = None
    if isinstance(named, str):
        return [named]
    if fields := [field.strip() for field in line.split("\t") if field.startswith("/")]:
        return fields
    return [word for word in line.split() if word.startswith("/") and os.path.isdir(f"{word}/.git")]
