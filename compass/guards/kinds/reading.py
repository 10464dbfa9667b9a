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
from compass.effects.places import in_main_tree
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Output, Requirement
from compass.guards.event import LinesRead
from compass.guards.kinds.commands import run_command
from compass.guards.paths import Globs, file_name_of, is_glob, locate, read_text
from compass.guards.run import GuardRun
from compass.guards.state.ledger import ListedFile, Manifest
from compass.model.call import RunShell
from compass.store.sessions import IDLE_DAYS

# In the project, since the agent needs the user's leave to read anywhere else.
OUTPUT_FOLDER = ".compass/startup"
MAX_LISTED_FILES = 100
MAX_PRINTED_CHARS = 30_000  # agents cut a command's output


def manifest_key(guard: Guard, requirement: Requirement) -> str:
    """It changes with the list, so a list edited in mid-session takes effect."""
    entries = (e.run if isinstance(e, Output) else ",".join(e.sources) for e in requirement.read)
    return f"{guard.id}/{'|'.join(entries)}"


def manifest_of(guard: Guard, requirement: Requirement, run: GuardRun) -> Manifest:
    key = manifest_key(guard, requirement)
    if key not in run.ledger.manifests:
        manifest = _build(guard, requirement, run)
        with run.editing() as ledger:
            ledger.manifests[key] = manifest
    return run.ledger.manifests[key]


def _build(guard: Guard, requirement: Requirement, run: GuardRun) -> Manifest:
    keywords = [word for each in guard.definition.when if each.words for word in each.words.phrases]
    manifest = Manifest(tier=2 if guard.definition.when else 1, keywords=keywords)
    for entry in requirement.read:
        try:
            if isinstance(entry, Output):
                manifest.files.append(_output_of(entry, guard, run))
            else:
                _add_files(entry, manifest, run)
        except (CompassError, OSError) as error:
            manifest.left_out.append(printable(str(error)))
    if len(manifest.files) > MAX_LISTED_FILES:
        manifest.left_out.append(f"only the first {MAX_LISTED_FILES} files are required")
        del manifest.files[MAX_LISTED_FILES:]
    return manifest


def _add_files(globs: Globs, manifest: Manifest, run: GuardRun) -> None:
    paths = list(run.find(globs, run.event.session_id))
    if not paths:
        for source in globs.sources:
            if not is_glob(source):
                locate(source, run.workspace)
                manifest.left_out.append(f"{source} is missing")
    for path in paths[: MAX_LISTED_FILES + 1]:
        shown = run.workspace.shorten(path)
        try:
            manifest.files.append(_listed(path, shown, read_text(path)))
        except (CompassError, OSError) as error:
            manifest.left_out.append(printable(str(error)))


def _listed(path: str, shown: str, text: str) -> ListedFile:
    if not text.strip() or "\0" in text or printable(path) != path:
        raise CompassError(f"{printable(shown)} holds no text to read")
    lines = text.rstrip().count("\n") + 1
    return ListedFile(path=os.path.realpath(path), shown=shown, size=len(text), lines=lines)


def _output_of(entry: Output, guard: Guard, run: GuardRun) -> ListedFile:
    finished = run_command(entry.run, run)
    if finished.trouble or finished.status:
        raise CompassError(f"`{entry.run}` {finished.trouble or f'exited {finished.status}'}")
    name = f"{guard.id}-{hashlib.sha256(entry.run.encode()).hexdigest()[:8]}"
    return save_for_reading(name, f"$ {entry.run}\n{finished.output}", run)


def save_for_reading(name: str, text: str, run: GuardRun) -> ListedFile:
    shown = f"{OUTPUT_FOLDER}/{file_name_of(run.event.session_id)}/{name}.md"
    path = Path(locate(shown, run.workspace))
    folder = path.parent.parent
    # A planted link could point at one of the project's own files.
    if str(path.resolve()) != str(path) or (folder / ".gitignore").is_symlink():
        raise CompassError(f"{shown} leads through a link, so nothing was written there")
    text = mask_secrets(printable(text))
    if not run.dry_run:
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


def listed_files(guard: Guard, requirement: Requirement, run: GuardRun) -> list[ListedFile]:
    files = manifest_of(guard, requirement, run).files
    reports = [
        report
        for writer, report in run.ledger.reports.items()
        if writer in run.book.guards and run.book.guards[writer].definition.report_to == guard.id
    ]
    return files + reports


def unread(guard: Guard, requirement: Requirement, run: GuardRun) -> list[str]:
    """What this agent has yet to read. A file that has gone since can't be required."""
    files = listed_files(guard, requirement, run)
    reads = run.ledger.reads.get(run.event.agent_id, {})
    found = []
    for file in files:
        ranges = reads.get(file.path, [])
        reached = ranges[0][1] if ranges and ranges[0][0] == 1 else 0
        if reached < file.lines and os.path.isfile(file.path):
            found.append(file.shown + (f" (from line {reached + 1})" if reached else ""))
    return list(dict.fromkeys(found))


def is_being_read(files: list[ListedFile], run: GuardRun) -> bool:
    return bool(_reads_of(files, run))


def _reads_of(files: list[ListedFile], run: GuardRun) -> list[tuple[ListedFile, LinesRead]]:
    read = [(in_main_tree(path, run.workspace), lines) for path, lines in run.files_read]
    return [(file, lines) for file in files for path, lines in read if file.path == path]


def note_read(guard: Guard, run: GuardRun) -> None:
    for requirement in guard.definition.any:
        if not (requirement.read and run.files_read):
            continue
        reads = _reads_of(listed_files(guard, requirement, run), run)
        printed = sum(
            file.size * min((lines.count or file.lines) / file.lines, 1) for file, lines in reads
        )
        if isinstance(run.action, RunShell) and printed > MAX_PRINTED_CHARS:
            advice = f"over {MAX_PRINTED_CHARS:,} characters may be cut, so use sed -n FIRST,LASTp"
            run.for_agent.append(
                f"Compass guard {guard.id}: read less at a time. Output of {advice}."
            )
            continue
        for file, lines in reads:
            with run.editing() as ledger:
                _add_range(file, lines, ledger.reads.setdefault(run.event.agent_id, {}))


def _add_range(file: ListedFile, lines: LinesRead, reads: dict[str, list[tuple[int, int]]]) -> None:
    last = file.lines if lines.count is None else lines.first + lines.count - 1
    merged: list[tuple[int, int]] = []
    for start, end in sorted([*reads.get(file.path, []), (lines.first, last)]):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    reads[file.path] = merged
