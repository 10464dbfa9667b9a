"""`require`: evidence that Compass has seen for itself, and the calls that would supply it."""

import os
import time

from compass.base.errors import CompassError
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Requirement
from compass.guards.event import Cause
from compass.guards.kinds.reading import file_being_read, listed_files, unread
from compass.guards.kinds.validate import value_at
from compass.guards.paths import Globs, read_text
from compass.guards.run import GuardRun
from compass.model.call_format import FILE_TOOLS
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.workspace import is_within

# Planning takes reading and asking, and ToolSearch loads a tool that isn't loaded yet.
_PLANNING_TOOLS = ("EnterPlanMode", "ExitPlanMode", "AskUserQuestion", "Read", "ToolSearch")
_CLOCK_SLACK_SECONDS = 60


def require(guard: Guard, scene: GuardRun) -> Cause | None:
    missing = lacking(guard, scene)
    if not missing or (scene.event.name == "before" and _is_a_remedy(guard, scene)):
        return None
    return Cause(tuple(missing))


def is_met(guard: Guard, scene: GuardRun) -> bool:
    return not lacking(guard, scene)


def lacking(guard: Guard, scene: GuardRun) -> list[str]:
    """What would satisfy the guard. Empty once any of its evidence is there."""
    lines: list[str] = []
    for evidence in guard.rule.any:
        wanted = _wanted(guard, evidence, scene)
        if not wanted:
            return []
        lines += [f"or {wanted[0]}" if lines else wanted[0], *wanted[1:]]
    return lines


def _wanted(guard: Guard, evidence: Requirement, scene: GuardRun) -> list[str]:
    if evidence.read:
        return [f"read {name}" for name in unread(guard, evidence, scene)]
    if evidence.called:
        called = any(map(evidence.called.include, scene.ledger.called))
        return [] if called else [f"call {' or '.join(evidence.called.sources)}"]
    if evidence.file is None:
        return [] if scene.ledger.plan else ["get the user's approval of a plan"]
    if file_shown(evidence, scene):
        return []
    wish = f"write {evidence.file.shown(scene.event.session_id)}"
    if evidence.contains:
        wish += f", with the call's {evidence.contains} in it"
    return [wish + (f" (good for {evidence.minutes:g} minutes)" if evidence.minutes else "")]


def file_shown(evidence: Requirement, scene: GuardRun) -> str | None:
    """The newest file that counts as this evidence."""
    if evidence.file is None:
        return None
    for path in newest_first(evidence.file, scene, scene.event.session_id):
        if _is_fresh(path, evidence.file, evidence.minutes, scene) and _quotes_call(
            path, evidence.contains, scene
        ):
            return path
    return None


def newest_first(globs: Globs, scene: GuardRun, session_id: str | None) -> list[str]:
    return sorted(globs.find(scene.workspace, session_id), key=os.path.getmtime, reverse=True)


def _is_fresh(path: str, globs: Globs, minutes: float | None, scene: GuardRun) -> bool:
    if minutes:
        return -_CLOCK_SLACK_SECONDS <= time.time() - os.path.getmtime(path) <= minutes * 60
    return globs.name_a_session or os.path.realpath(path) in scene.ledger.changed


def _quotes_call(path: str, argument: str | None, scene: GuardRun) -> bool:
    if argument is None or scene.event.call is None:
        return True
    value = value_at(scene.event.call.arguments, argument)
    if value is None:
        return True  # no draft could ever quote it
    try:
        draft = " ".join(read_text(path).split())
    except CompassError:
        return False
    values = value if isinstance(value, list) else [value]
    return all(" ".join(str(each).split()) in draft for each in values)


def _is_a_remedy(guard: Guard, scene: GuardRun) -> bool:
    """Whether the call supplies this guard's evidence, or that of another guard that waits.

    Otherwise two guards could each refuse what the other demands.
    """
    if any(_supplies(evidence, scene) for evidence in guard.rule.any):
        return True
    if any(evidence.read for evidence in guard.rule.any):
        return False  # nothing refuses this reading, so it can simply come first
    return serves_a_waiting_guard(guard, scene)


def serves_a_waiting_guard(refuser: Guard, scene: GuardRun) -> bool:
    for other, evidence in scene.book.evidence:
        if other is refuser or (refuser.trusted and not other.trusted):
            continue
        if evidence.read:
            if file_being_read(listed_files(other, evidence, scene), scene):
                return True
        elif scene.tally(other).fired and _supplies(evidence, scene) and not is_met(other, scene):
            return True
    return False


def _supplies(evidence: Requirement, scene: GuardRun) -> bool:
    if evidence.read:
        return scene.tool == "Read"
    if evidence.called:
        return scene.tool == "ToolSearch" or evidence.called.include(scene.tool)
    if evidence.file:
        return _is_toward_file(evidence.file, scene)
    plans = os.path.join(scene.workspace.folder_of(DEFAULT_AGENT), "plans")
    writes_plan = bool(scene.written) and all(is_within(path, plans) for path in scene.written)
    return scene.tool in _PLANNING_TOOLS or (writes_plan and scene.tool in FILE_TOOLS)


def _is_toward_file(globs: Globs, scene: GuardRun) -> bool:
    """The call reads or writes such a file and does nothing else, or makes the folder for one."""
    programs = {argv[0] for argv in scene.commands if argv}
    if not scene.paths or not programs <= {"mkdir", "cat", "echo", "printf", "tee", "touch", "cd"}:
        return False
    return all(
        globs.include(path, scene.workspace, scene.event.session_id)
        or ("mkdir" in programs and globs.lie_under(path, scene.workspace))
        for path in scene.paths
    )


def note_if_requested(guard: Guard, scene: GuardRun) -> None:
    """The user never asked for the file that a guard demands, so the gate would hold its write."""
    if not (guard.rule.any and guard.trusted and scene.tool in FILE_TOOLS and scene.paths):
        return
    path, session_id = scene.real_paths[0], scene.event.session_id  # a link is not a draft
    for globs in filter(None, (evidence.file for evidence in guard.rule.any)):
        is_demanded = globs.name_a_session or scene.tally(guard).fired
        if is_demanded and globs.include(path, scene.workspace, session_id):
            scene.requested |= globs.name_a_session or not is_met(guard, scene)
