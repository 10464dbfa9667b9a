"""`require`: what Compass must have seen for itself, and the calls that would supply it."""

import hashlib
import os
import shutil
import time
from pathlib import Path

from compass.base.errors import CompassError
from compass.base.files import private_folder, write_atomically
from compass.base.secrets import mask_secrets
from compass.base.text import printable
from compass.effects.places import in_main_tree, is_plan
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Output, Requirement
from compass.guards.kinds.commands import run_command
from compass.guards.kinds.validate import value_at
from compass.guards.paths import FileGlobs, file_name_of, is_glob, locate, read_text
from compass.guards.results import Cause
from compass.guards.run import GuardRun, LinesRead
from compass.guards.store import ListedFile, Manifest
from compass.model.call import EditFiles, RunShell
from compass.model.workspace import is_within
from compass.store.sessions import IDLE_DAYS

# Planning takes reading and asking, and ToolSearch loads a tool that isn't loaded yet.
_PLANNING_TOOLS = ("EnterPlanMode", "ExitPlanMode", "AskUserQuestion", "ToolSearch")
_CLOCK_SLACK_SECONDS = 60

# In the project, since the agent needs the user's leave to read anywhere else.
OUTPUT_FOLDER = ".compass/startup"
MAX_LISTED_FILES = 100
MAX_PRINTED_CHARS = 30_000  # agents cut a command's output


def require(guard: Guard, run: GuardRun) -> Cause | None:
    missing = lacking(guard, run)
    if not missing or (run.moment == "before" and _is_a_remedy(guard, run)):
        return None
    if run.moment == "before" and any(each.read for each in guard.definition.any):
        return _for_a_reader(guard, missing, run)
    return Cause(tuple(missing))


def _for_a_reader(guard: Guard, missing: list[str], run: GuardRun) -> Cause | None:
    """A subagent may have no tool that reads. One that never begins is let go, as at a stop."""
    subagent = run.subagent
    if not subagent or run.ledger.reads.get(subagent):
        return Cause(tuple(missing))
    with run.editing() as ledger:
        refusals = ledger.refusals[subagent] = ledger.refusals.get(subagent, 0) + 1
    if refusals <= guard.definition.retries:
        return Cause((*missing, "without a tool for reading files, use `cat`"))
    run.tell_once(
        f"{guard.id}/released {subagent}",
        f"Compass guard {guard.id} let a subagent go on that can't or won't {missing[0]}.",
    )
    return None


def is_met(guard: Guard, run: GuardRun) -> bool:
    return not lacking(guard, run)


def lacking(guard: Guard, run: GuardRun) -> list[str]:
    """What would satisfy the guard. Empty once any of its requirements is met."""
    lines: list[str] = []
    for requirement in guard.definition.any:
        wanted = _wanted(guard, requirement, run)
        if not wanted:
            return []
        lines += [f"or {wanted[0]}" if lines else wanted[0], *wanted[1:]]
    return lines


def _wanted(guard: Guard, requirement: Requirement, run: GuardRun) -> list[str]:
    if requirement.read:
        return [f"read {name}" for name in unread(guard, requirement, run)]
    if requirement.called:
        called = any(map(requirement.called.include, run.ledger.called))
        return [] if called else [f"call {' or '.join(requirement.called.sources)}"]
    if requirement.file is None:
        return [] if run.ledger.plan else ["get the user's approval of a plan"]
    if file_shown(requirement, run):
        return []
    wish = f"write {requirement.file.shown(run.session_id)}"
    if requirement.contains:
        wish += f", with the call's {requirement.contains} in it"
    return [wish + (f" (good for {requirement.minutes:g} minutes)" if requirement.minutes else "")]


def file_shown(requirement: Requirement, run: GuardRun) -> str | None:
    """The newest file that meets this requirement."""
    if requirement.file is None:
        return None
    for path in newest_first(requirement.file, run, run.session_id):
        if _is_fresh(path, requirement.file, requirement.minutes, run) and _quotes_call(
            path, requirement.contains, run
        ):
            return path
    return None


def newest_first(globs: FileGlobs, run: GuardRun, session_id: str | None) -> list[str]:
    workspace = run.workspace
    # The search covers only the main tree, and the session may work in a worktree.
    written = (
        path
        for path in run.changed
        if globs.include(path, workspace, session_id) and os.path.isfile(path)
    )
    return sorted({*run.find(globs, session_id), *written}, key=os.path.getmtime, reverse=True)


def _is_fresh(path: str, globs: FileGlobs, minutes: float | None, run: GuardRun) -> bool:
    if minutes:
        return -_CLOCK_SLACK_SECONDS <= time.time() - os.path.getmtime(path) <= minutes * 60
    return globs.name_a_session or os.path.realpath(path) in run.changed


def _quotes_call(path: str, argument: str | None, run: GuardRun) -> bool:
    if argument is None or run.call is None:
        return True
    value = value_at((run.matched or run.views)[0].arguments, argument)
    if value is None:
        return True  # no draft could ever quote it
    try:
        draft = " ".join(read_text(path).split())
    except CompassError:
        return False
    values = value if isinstance(value, list) else [value]
    return all(" ".join(str(each).split()) in draft for each in values)


def _is_a_remedy(guard: Guard, run: GuardRun) -> bool:
    """Whether the call supplies what this guard requires, or another guard that waits.

    Otherwise two guards could each refuse what the other demands.
    """
    if any(_supplies(requirement, run) for requirement in guard.definition.any):
        return True
    if any(requirement.read for requirement in guard.definition.any):
        return False  # nothing refuses this reading, so it can simply come first
    return serves_a_waiting_guard(guard, run)


def serves_a_waiting_guard(refuser: Guard, run: GuardRun) -> bool:
    for other, requirement in run.book.requirements:
        if other is refuser or (refuser.trusted and not other.trusted):
            continue
        if requirement.read:
            if _reads_of(listed_files(other, requirement, run), run):
                return True
        elif run.tally(other).fired and _supplies(requirement, run) and not is_met(other, run):
            return True
    return False


def _supplies(requirement: Requirement, run: GuardRun) -> bool:
    if requirement.read:
        return bool(run.files_read)
    if requirement.called:
        return run.tool == "ToolSearch" or any(map(requirement.called.include, run.tools))
    if requirement.file:
        return _is_toward_file(requirement.file, run)
    if isinstance(run.action, EditFiles):
        return bool(run.paths) and all(is_plan(path, run.workspace) for path in run.paths)
    return run.tool in _PLANNING_TOOLS or bool(run.files_read)


def _is_toward_file(globs: FileGlobs, run: GuardRun) -> bool:
    """The call reads or writes such a file and does nothing else, or makes the folder for one."""
    programs = {argv[0] for argv in run.commands if argv}
    if not run.paths or not programs <= {"mkdir", "cat", "echo", "printf", "tee", "touch", "cd"}:
        return False
    return all(
        globs.include(path, run.workspace, run.session_id)
        or ("mkdir" in programs and globs.lie_under(path, run.workspace))
        for path in run.paths
    )


def note_if_requested(guard: Guard, run: GuardRun) -> None:
    """No prompt asked for the file or the commit that a guard demands, so the gate is told."""
    if not guard.trusted:
        return
    if any(check.builtin == "clean" for check in run.book.checks_of(guard)):
        run.requested |= bool(run.tally(guard).holds) and _only_commits(run)
    for globs in filter(None, (requirement.file for requirement in guard.definition.any)):
        run.requested |= _writes_demanded_file(guard, globs, run)


def _writes_demanded_file(guard: Guard, globs: FileGlobs, run: GuardRun) -> bool:
    if not (isinstance(run.action, EditFiles) and run.paths):
        return False
    # By real paths, since a link is not a draft.
    if not all(globs.include(path, run.workspace, run.session_id) for path in run.real_paths):
        return False
    return globs.name_a_session or (bool(run.tally(guard).fired) and not is_met(guard, run))


def _only_commits(run: GuardRun) -> bool:
    targets = run.shell_effect.targets
    if not targets or any({"--no-verify", "-n", "--force", "-f"} & set(a) for a in run.commands):
        return False
    return all(
        target.command[:2] in (("git", "add"), ("git", "commit"))
        and target.action == "record"
        and is_within(target.folder, run.workspace.project)
        for target in targets
    )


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


def _add_files(globs: FileGlobs, manifest: Manifest, run: GuardRun) -> None:
    paths = list(run.find(globs, run.session_id))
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
    shown = f"{OUTPUT_FOLDER}/{file_name_of(run.session_id)}/{name}.md"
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
    reads = run.ledger.reads.get(run.subagent, {})
    found = []
    for file in files:
        ranges = reads.get(file.path, [])
        reached = ranges[0][1] if ranges and ranges[0][0] == 1 else 0
        if reached < file.lines and os.path.isfile(file.path):
            found.append(file.shown + (f" (from line {reached + 1})" if reached else ""))
    return list(dict.fromkeys(found))


def _reads_of(files: list[ListedFile], run: GuardRun) -> list[tuple[ListedFile, LinesRead]]:
    read = [(in_main_tree(path, run.workspace), lines) for path, lines in run.files_read]
    return [(file, lines) for file in files for path, lines in read if file.path == path]


def note_read(guard: Guard, run: GuardRun) -> None:
    for requirement in guard.definition.any:
        if not (requirement.read and run.files_read):
            continue
        reads = _reads_of(listed_files(guard, requirement, run), run)
        printed = sum(
            file.size * min((lines.length or file.lines) / file.lines, 1) for file, lines in reads
        )
        if isinstance(run.action, RunShell) and printed > MAX_PRINTED_CHARS:
            advice = f"over {MAX_PRINTED_CHARS:,} characters may be cut, so use sed -n FIRST,LASTp"
            run.for_agent.append(
                f"Compass guard {guard.id}: read less at a time. Output of {advice}."
            )
            continue
        for file, lines in reads:
            with run.editing() as ledger:
                _add_range(file, lines, ledger.reads.setdefault(run.subagent, {}))


def _add_range(file: ListedFile, lines: LinesRead, reads: dict[str, list[tuple[int, int]]]) -> None:
    last = file.lines if lines.length is None else lines.first + lines.length - 1
    merged: list[tuple[int, int]] = []
    for start, end in sorted([*reads.get(file.path, []), (lines.first, last)]):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    reads[file.path] = merged
