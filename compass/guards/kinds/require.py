"""`require`: what Compass must have seen for itself, and the calls that would supply it."""

import os
import time

from compass.base.errors import CompassError
from compass.effects.places import is_plan
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Requirement
from compass.guards.event import Cause
from compass.guards.kinds.reading import is_being_read, listed_files, unread
from compass.guards.kinds.validate import value_at
from compass.guards.paths import Globs, read_text
from compass.guards.run import GuardRun
from compass.model.call import EditFiles
from compass.model.workspace import is_within

# Planning takes reading and asking, and ToolSearch loads a tool that isn't loaded yet.
_PLANNING_TOOLS = ("EnterPlanMode", "ExitPlanMode", "AskUserQuestion", "ToolSearch")
_CLOCK_SLACK_SECONDS = 60


def require(guard: Guard, run: GuardRun) -> Cause | None:
    missing = lacking(guard, run)
    if not missing or (run.event.name == "before" and _is_a_remedy(guard, run)):
        return None
    if run.event.name == "before" and any(each.read for each in guard.definition.any):
        return _for_a_reader(guard, missing, run)
    return Cause(tuple(missing))


def _for_a_reader(guard: Guard, missing: list[str], run: GuardRun) -> Cause | None:
    """A subagent may have no tool that reads. One that never begins is let go, as at a stop."""
    subagent = run.event.agent_id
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
    wish = f"write {requirement.file.shown(run.event.session_id)}"
    if requirement.contains:
        wish += f", with the call's {requirement.contains} in it"
    return [wish + (f" (good for {requirement.minutes:g} minutes)" if requirement.minutes else "")]


def file_shown(requirement: Requirement, run: GuardRun) -> str | None:
    """The newest file that meets this requirement."""
    if requirement.file is None:
        return None
    for path in newest_first(requirement.file, run, run.event.session_id):
        if _is_fresh(path, requirement.file, requirement.minutes, run) and _quotes_call(
            path, requirement.contains, run
        ):
            return path
    return None


def newest_first(globs: Globs, run: GuardRun, session_id: str | None) -> list[str]:
    workspace = run.workspace
    # The search covers only the main tree, and the session may work in a worktree.
    written = (
        path
        for path in run.ledger.changed
        if globs.include(path, workspace, session_id) and os.path.isfile(path)
    )
    return sorted({*run.find(globs, session_id), *written}, key=os.path.getmtime, reverse=True)


def _is_fresh(path: str, globs: Globs, minutes: float | None, run: GuardRun) -> bool:
    if minutes:
        return -_CLOCK_SLACK_SECONDS <= time.time() - os.path.getmtime(path) <= minutes * 60
    return globs.name_a_session or os.path.realpath(path) in run.ledger.changed


def _quotes_call(path: str, argument: str | None, run: GuardRun) -> bool:
    if argument is None or run.event.call is None:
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
            if is_being_read(listed_files(other, requirement, run), run):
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


def _is_toward_file(globs: Globs, run: GuardRun) -> bool:
    """The call reads or writes such a file and does nothing else, or makes the folder for one."""
    programs = {argv[0] for argv in run.commands if argv}
    if not run.paths or not programs <= {"mkdir", "cat", "echo", "printf", "tee", "touch", "cd"}:
        return False
    return all(
        globs.include(path, run.workspace, run.event.session_id)
        or ("mkdir" in programs and globs.lie_under(path, run.workspace))
        for path in run.paths
    )


def note_if_requested(guard: Guard, run: GuardRun) -> None:
    """No prompt asked for the file or the commit that a guard demands, so the gate is told."""
    if not guard.trusted:
        return
    if any(check.builtin == "clean" for check in run.book.checks_of(guard)):
        run.requested |= bool(run.tally(guard).holds) and _only_commits(run)
    if not (guard.definition.any and isinstance(run.action, EditFiles) and run.paths):
        return
    for globs in filter(None, (requirement.file for requirement in guard.definition.any)):
        is_demanded = globs.name_a_session or run.tally(guard).fired
        # By real paths, since a link is not a draft.
        named = (
            globs.include(path, run.workspace, run.event.session_id) for path in run.real_paths
        )
        if is_demanded and all(named):
            run.requested |= globs.name_a_session or not is_met(guard, run)


def _only_commits(run: GuardRun) -> bool:
    targets = run.shell_effect.targets
    overrides = any({"--no-verify", "-n", "--force", "-f"} & set(argv) for argv in run.commands)
    return (
        bool(targets)
        and not overrides
        and all(
            target.act in ("git add", "git commit")
            and is_within(target.folder, run.workspace.project)
            for target in targets
        )
    )
