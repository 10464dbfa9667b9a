"""Required reading: which files are listed, and how much of each an agent has read."""

import hashlib
import os
import shutil
import time
from pathlib import Path

from compass.base.errors import CompassError
from compass.base.files import private_folder, write_atomically
from compass.base.secrets import mask_secrets
from compass.base.text import printable
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Output, Requirement
from compass.guards.event import LinesRead
from compass.guards.kinds.commands import run_command
from compass.guards.paths import Globs, file_name_of, is_glob, locate, read_text
from compass.guards.run import GuardRun
from compass.guards.state.ledger import ListedFile, Manifest
from compass.store.sessions import IDLE_DAYS

# In the project, since the agent needs the user's leave to read anywhere else.
OUTPUT_FOLDER = ".compass/startup"
MAX_LISTED_FILES = 100


def manifest_key(guard: Guard, evidence: Requirement) -> str:
    """It changes with the list, so a list edited in mid-session takes effect."""
    entries = (e.run if isinstance(e, Output) else ",".join(e.sources) for e in evidence.read)
    return f"{guard.id}/{'|'.join(entries)}"


def manifest_of(guard: Guard, evidence: Requirement, scene: GuardRun) -> Manifest:
    key = manifest_key(guard, evidence)
    if key not in scene.ledger.manifests:
        manifest = _build(guard, evidence, scene)
        with scene.editing() as ledger:
            ledger.manifests[key] = manifest
    return scene.ledger.manifests[key]


def _build(guard: Guard, evidence: Requirement, scene: GuardRun) -> Manifest:
    keywords = [word for each in guard.rule.when if each.words for word in each.words.phrases]
    manifest = Manifest(tier=2 if guard.rule.when else 1, keywords=keywords)
    for entry in evidence.read:
        try:
            if isinstance(entry, Output):
                manifest.files.append(_output_of(entry, guard, scene))
            else:
                _add_files(entry, manifest, scene)
        except (CompassError, OSError) as error:
            manifest.left_out.append(printable(str(error)))
    if len(manifest.files) > MAX_LISTED_FILES:
        manifest.left_out.append(f"only the first {MAX_LISTED_FILES} files are required")
        del manifest.files[MAX_LISTED_FILES:]
    return manifest


def _add_files(globs: Globs, manifest: Manifest, scene: GuardRun) -> None:
    paths = list(globs.find(scene.workspace, scene.event.session_id))
    if not paths:
        for source in globs.sources:
            if not is_glob(source):
                locate(source, scene.workspace)
                manifest.left_out.append(f"{source} is missing")
    for path in paths[: MAX_LISTED_FILES + 1]:
        shown = scene.workspace.shorten(path)
        try:
            manifest.files.append(_listed(path, shown, read_text(path)))
        except (CompassError, OSError) as error:
            manifest.left_out.append(printable(str(error)))


def _listed(path: str, shown: str, text: str) -> ListedFile:
    if not text.strip() or "\0" in text or printable(path) != path:
        raise CompassError(f"{printable(shown)} holds no text to read")
    lines = text.rstrip().count("\n") + 1
    return ListedFile(path=os.path.realpath(path), shown=shown, size=len(text), lines=lines)


def _output_of(entry: Output, guard: Guard, scene: GuardRun) -> ListedFile:
    finished = run_command(entry.run, scene)
    if finished.trouble or finished.status:
        raise CompassError(f"`{entry.run}` {finished.trouble or f'exited {finished.status}'}")
    name = f"{guard.id}-{hashlib.sha256(entry.run.encode()).hexdigest()[:8]}"
    return save_for_reading(name, f"$ {entry.run}\n{finished.output}", scene)


def save_for_reading(name: str, text: str, scene: GuardRun) -> ListedFile:
    shown = f"{OUTPUT_FOLDER}/{file_name_of(scene.event.session_id)}/{name}.md"
    path = Path(locate(shown, scene.workspace))
    folder = path.parent.parent
    # A planted link could point at one of the project's own files.
    if str(path.resolve()) != str(path) or (folder / ".gitignore").is_symlink():
        raise CompassError(f"{shown} leads through a link, so nothing was written there")
    text = mask_secrets(printable(text))
    if not scene.dry_run:
        private_folder(path.parent)
        write_atomically(folder / ".gitignore", "*\n")
        write_atomically(path, text)
        _remove_old_sessions(folder)
    return _listed(str(path), shown, text)


def _remove_old_sessions(folder: Path) -> None:
    for session in folder.iterdir():
        is_old = session.lstat().st_mtime < time.time() - IDLE_DAYS * 86400
        if is_old and session.is_dir() and not session.is_symlink():
            shutil.rmtree(session, ignore_errors=True)


def listed_files(guard: Guard, evidence: Requirement, scene: GuardRun) -> list[ListedFile]:
    files = manifest_of(guard, evidence, scene).files
    reports = [
        report
        for writer, report in scene.ledger.reports.items()
        if writer in scene.book.guards and scene.book.guards[writer].rule.report_to == guard.id
    ]
    return files + reports


def unread(guard: Guard, evidence: Requirement, scene: GuardRun) -> list[str]:
    """What this agent has yet to read. A file that has gone since can't be required."""
    files = listed_files(guard, evidence, scene)
    reads = scene.ledger.reads.get(scene.event.agent_id, {})
    found = []
    for file in files:
        ranges = reads.get(file.path, [])
        reached = ranges[0][1] if ranges and ranges[0][0] == 1 else 0
        if reached < file.lines and os.path.isfile(file.path):
            found.append(file.shown + (f" (from line {reached + 1})" if reached else ""))
    return list(dict.fromkeys(found))


def file_being_read(files: list[ListedFile], scene: GuardRun) -> ListedFile | None:
    if scene.tool != "Read":
        return None
    return next((file for file in files if file.path in scene.real_paths), None)


def note_read(guard: Guard, lines: LinesRead, scene: GuardRun) -> None:
    for evidence in guard.rule.any:
        if evidence.read and (file := file_being_read(listed_files(guard, evidence, scene), scene)):
            with scene.editing() as ledger:
                _add_range(file, lines, ledger.reads.setdefault(scene.event.agent_id, {}))


def _add_range(file: ListedFile, lines: LinesRead, reads: dict[str, list[tuple[int, int]]]) -> None:
    last = file.lines if lines.count is None else lines.first + lines.count - 1
    merged: list[tuple[int, int]] = []
    for start, end in sorted([*reads.get(file.path, []), (lines.first, last)]):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    reads[file.path] = merged
