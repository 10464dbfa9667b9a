"""`when` and `unless`."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from compass.base.files import locked, private_folder
from compass.base.git import Git
from compass.base.patterns import CommandPatterns
from compass.effects.places import in_main_tree
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Condition, Counts, NewCommit
from compass.guards.kinds.require import is_met
from compass.guards.paths import FileGlobs, content_digest, expand, locate
from compass.guards.run import CallView, GuardRun
from compass.model.call_format import FILE_TOOLS, SHELL_TOOLS
from compass.model.workspace import is_within

PATH_TOOLS = (*FILE_TOOLS, *SHELL_TOOLS, "Read")
_MAX_HASHED_FILES = 2000
_ALWAYS = Condition()

# At a time, so that the message can show all that is taken. The rest wait for the next event.
_MAX_QUEUED_LINES = 50
_MAX_QUEUED_CHARS = 4000


def reason_to_apply(guard: Guard, run: GuardRun) -> Condition | None:
    """The first `when` that holds, if no `unless` does. Each file of a call is tried by itself."""
    reasons = [(view, _reason(guard, view, run)) for view in run.views]
    run.matched = [view for view, reason in reasons if reason]
    return next((reason for _, reason in reasons if reason), None)


def _reason(guard: Guard, view: CallView, run: GuardRun) -> Condition | None:
    def holds(condition: Condition, excusing: bool) -> bool:
        return (
            _fits_session(condition, run)
            and _fits_call(condition, guard, view, run, excusing)
            and _fits_files(condition, guard, run)
        )

    definition = guard.definition
    found = next((each for each in definition.when or (_ALWAYS,) if holds(each, False)), None)
    return None if found is None or any(holds(each, True) for each in definition.unless) else found


def _fits_session(condition: Condition, run: GuardRun) -> bool:
    if condition.edits is not None and not _reached(run.ledger.edits, condition.edits):
        return False
    if condition.prompts is not None and not _reached(run.ledger.prompts, condition.prompts):
        return False
    return not condition.skill or any(map(condition.skill.found_in, run.ledger.skills))


def _fits_call(
    condition: Condition, guard: Guard, view: CallView, run: GuardRun, excusing: bool
) -> bool:
    if condition.tool and not any(map(condition.tool.include, view.tools)):
        return False
    for pattern in (condition.words, condition.regex):
        if pattern and not any(map(pattern.found_in, _texts(guard, view, run))):
            return False
    if condition.command and not _runs_command(condition.command, guard, run, excusing):
        return False
    return not condition.path or _names_path(condition.path, view, run, excusing)


def _fits_files(condition: Condition, guard: Guard, run: GuardRun) -> bool:
    if condition.exists and not any(run.find(condition.exists, run.session_id)):
        return False
    if condition.met and not _is_satisfied(condition.met, run):
        return False
    if condition.queue and not queued_lines(condition.queue, run):
        return False
    if condition.changed and not _has_changed(condition.changed, guard, run):
        return False
    return not condition.new_commit or _is_new_commit(condition.new_commit, guard, run)


def _is_satisfied(guard_id: str, run: GuardRun) -> bool:
    """A guard that is off has nothing left to wait for."""
    return guard_id not in run.book.guards or is_met(run.book.guards[guard_id], run)


def _reached(count: int, wanted: Counts) -> bool:
    return count >= wanted if isinstance(wanted, int) else count in wanted


def _texts(guard: Guard, view: CallView, run: GuardRun) -> Iterator[str]:
    searched = guard.definition.text
    if run.call is None:
        yield run.text[: searched.chars]
    for name in searched.arguments or [name for name in view.searched if name != "old_string"]:
        value = view.arguments.get(name)
        if name in ("file_path", "notebook_path") and isinstance(value, str):
            # The names of the project and of a worktree are not keywords.
            value = run.workspace.shorten(in_main_tree(value, run.workspace))
        yield from (text[: searched.chars] for text in _strings(value))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([inner for name, inner in value.items() if name != "old_string"])
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)


def _runs_command(commands: CommandPatterns, guard: Guard, run: GuardRun, excusing: bool) -> bool:
    if not excusing:
        return any(map(commands.include, run.commands))
    # One harmless command in a line doesn't excuse the others.
    watched = [condition.command for condition in guard.definition.when if condition.command]
    accused = [argv for argv in run.commands if any(each.include(argv) for each in watched)]
    to_excuse = accused or run.inner_commands
    return bool(to_excuse) and all(map(commands.include, to_excuse))


def _names_path(globs: FileGlobs, view: CallView, run: GuardRun, excusing: bool) -> bool:
    matches = (globs.include(path, run.workspace, run.session_id) for path in view.paths)
    return bool(view.paths) and (all(matches) if excusing else any(matches))


def watches_contents(guard: Guard) -> bool:
    """A check needn't run again on files that passed it, whoever touched them meanwhile."""
    return guard.definition.kind == "check" and any(
        condition.changed for condition in guard.definition.when
    )


def _has_changed(globs: FileGlobs, guard: Guard, run: GuardRun) -> bool:
    edited = any(globs.include(path, run.workspace) for path in run.changed)
    tally = run.tally(guard)
    if not watches_contents(guard) or tally.contents is None or (edited and not tally.passed):
        return edited
    return contents_of(guard, run) != tally.contents


def contents_of(guard: Guard, run: GuardRun) -> str:
    """A digest of the files that the guard's `changed` conditions name."""
    paths: set[str] = set()
    for globs in filter(None, (condition.changed for condition in guard.definition.when)):
        paths.update(run.find(globs, most=_MAX_HASHED_FILES))
        paths.update(path for path in run.changed if globs.include(path, run.workspace))
    listing = "".join(f"{path}\0{content_digest(path)}\0" for path in sorted(paths))
    return hashlib.sha256(os.fsencode(listing)).hexdigest()


def _is_new_commit(wanted: NewCommit, guard: Guard, run: GuardRun) -> bool:
    project = run.workspace.project
    shown = Git(project).run("log", "-1", "--format=%H", "--name-only", "--relative", "-z")
    if not shown:
        return True  # without git, the call is all there is to go by
    commit, *names = (part.lstrip("\n") for part in shown.split("\0") if part.strip())
    if not run.store.project_notes.change(f"{guard.id}/commit", commit):
        return False
    ignore, paths = wanted.ignore, [os.path.join(project, name) for name in names]
    return not (ignore and paths and all(ignore.include(path, run.workspace) for path in paths))


def queued_lines(source: str, run: GuardRun) -> list[str]:
    """A queue is a file of lines that other programs append to, and one session takes."""
    if not any(map(os.path.isfile, _files(expand(source, run.workspace)))):
        return []
    lines = [line for file in _files(locate(source, run.workspace)) for line in _lines(file)]
    return [line for line in lines if _belongs(line, run.workspace.project)]


def claim_lines(source: str, run: GuardRun) -> list[str]:
    """Take this project's lines out of the file. Two sessions never get the same one."""
    if run.dry_run:
        return _divide(queued_lines(source, run), run)[0]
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
        has_room = (
            len(taken) < _MAX_QUEUED_LINES and sum(map(len, taken)) + len(line) <= _MAX_QUEUED_CHARS
        )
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
