"""`when` and `unless`."""

import hashlib
import os
from collections.abc import Iterator
from itertools import islice

from compass.base.git import git
from compass.base.patterns import CommandPatterns
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Condition, NewCommit
from compass.guards.definition.values import Counts
from compass.guards.kinds import queue
from compass.guards.kinds.require import is_met
from compass.guards.paths import Globs, fingerprint
from compass.guards.run import GuardRun
from compass.model.call_format import FILE_TOOLS, SHELL_TOOLS

PATH_TOOLS = (*FILE_TOOLS, *SHELL_TOOLS, "Read")
_MAX_HASHED_FILES = 2000
_ALWAYS = Condition()


def reason_to_apply(guard: Guard, scene: GuardRun) -> Condition | None:
    """The first `when` that holds, if no `unless` does."""
    rule = guard.rule
    for condition in rule.when or (_ALWAYS,):
        if _holds(condition, guard, scene, excusing=False):
            excused = any(_holds(each, guard, scene, excusing=True) for each in rule.unless)
            return None if excused else condition
    return None


def _holds(condition: Condition, guard: Guard, scene: GuardRun, *, excusing: bool) -> bool:
    if condition.tool and not (scene.tool and condition.tool.include(scene.tool)):
        return False
    if condition.edits is not None and not _reached(scene.ledger.edits, condition.edits):
        return False
    if condition.prompts is not None and not _reached(scene.ledger.prompts, condition.prompts):
        return False
    if condition.skill and not any(map(condition.skill.found_in, scene.ledger.skills)):
        return False
    for pattern in (condition.words, condition.regex):
        if pattern and not any(map(pattern.found_in, _texts(guard, scene))):
            return False
    if condition.command and not _runs_command(condition.command, guard, scene, excusing):
        return False
    if condition.path and not _names_path(condition, condition.path, scene, excusing):
        return False
    if condition.exists and not any(condition.exists.find(scene.workspace, scene.event.session_id)):
        return False
    # A guard that is off has nothing left to wait for.
    if (awaited := scene.book.guards.get(condition.met or "")) and not is_met(awaited, scene):
        return False
    if condition.queue and not queue.waiting(condition.queue, scene):
        return False
    if condition.changed and not _has_changed(condition.changed, guard, scene):
        return False
    return not condition.new_commit or _is_new_commit(condition.new_commit, guard, scene)


def _reached(count: int, wanted: Counts) -> bool:
    return count >= wanted if isinstance(wanted, int) else count in wanted


def _texts(guard: Guard, scene: GuardRun) -> Iterator[str]:
    searched, call = guard.rule.text, scene.event.call
    if call is None:
        yield scene.event.text[: searched.chars]
        return
    for name in searched.arguments or call.arguments:
        value = call.arguments.get(name)
        if value and value == call.path:
            value = scene.workspace.shorten(call.path)  # the project's own name is not a keyword
        if searched.arguments or name != "old_string":
            yield from (text[: searched.chars] for text in _strings(value))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([inner for name, inner in value.items() if name != "old_string"])
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)


def _runs_command(commands: CommandPatterns, guard: Guard, scene: GuardRun, excusing: bool) -> bool:
    if not excusing:
        return any(map(commands.include, scene.commands))
    # One harmless command in a line doesn't excuse the others.
    watched = [condition.command for condition in guard.rule.when if condition.command]
    accused = [argv for argv in scene.commands if any(each.include(argv) for each in watched)]
    to_excuse = accused or scene.inner_commands
    return bool(to_excuse) and all(map(commands.include, to_excuse))


def _names_path(condition: Condition, globs: Globs, scene: GuardRun, excusing: bool) -> bool:
    if not scene.paths or not (condition.tool or excusing or scene.tool in PATH_TOOLS):
        return False
    matches = (globs.include(path, scene.workspace, scene.event.session_id) for path in scene.paths)
    return all(matches) if excusing else any(matches)


def watches_contents(guard: Guard) -> bool:
    """A check needn't run again on files that passed it, whoever touched them meanwhile."""
    return guard.rule.kind == "check" and any(condition.changed for condition in guard.rule.when)


def _has_changed(globs: Globs, guard: Guard, scene: GuardRun) -> bool:
    edited = any(globs.include(path, scene.workspace) for path in scene.ledger.changed)
    tally = scene.tally(guard)
    if not watches_contents(guard) or tally.contents is None or (edited and not tally.passed):
        return edited
    return contents_of(guard, scene) != tally.contents


def contents_of(guard: Guard, scene: GuardRun) -> str:
    """A digest of the files that the guard's `changed` conditions name."""
    paths: set[str] = set()
    for globs in filter(None, (condition.changed for condition in guard.rule.when)):
        paths.update(islice(globs.find(scene.workspace), _MAX_HASHED_FILES))
        paths.update(path for path in scene.ledger.changed if globs.include(path, scene.workspace))
    listing = "".join(f"{path}\0{fingerprint(path)}\0" for path in sorted(paths))
    return hashlib.sha256(os.fsencode(listing)).hexdigest()


def _is_new_commit(rule: NewCommit, guard: Guard, scene: GuardRun) -> bool:
    project = scene.workspace.project
    shown = git(project, "log", "-1", "--format=%H", "--name-only", "--relative", "-z")
    if not shown:
        return True  # without git, the call is all there is to go by
    commit, *names = (part.lstrip("\n") for part in shown.split("\0") if part.strip())
    if not scene.store.project_notes.change(f"{guard.id}/commit", commit):
        return False
    ignore, paths = rule.ignore, [os.path.join(project, name) for name in names]
    return not (ignore and paths and all(ignore.include(path, scene.workspace) for path in paths))
