"""Files that this session changed and left uncommitted."""

import os

from compass.base.git import git
from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import fingerprint
from compass.guards.run import GuardRun

_AT_START = "uncommitted at start"
_OTHER_SESSIONS = 20


def note_starting_status(scene: GuardRun) -> None:
    """Only the first start counts: a resumed or compacted session still owns its edits."""
    if scene.session_notes.get(_AT_START) is None and (paths := _uncommitted(scene)) is not None:
        edited = set(scene.ledger.changed)
        earlier = {path: fingerprint(path) for path in paths if path not in edited}
        scene.session_notes.set(_AT_START, earlier)


def clean(check: Check, scene: GuardRun) -> Inspection:
    paths = _uncommitted(scene)
    if paths is None:
        return Inspection(coverage="no git repository")
    if check.ignore:
        paths = [path for path in paths if not check.ignore.include(path, scene.workspace)]
    if scene.event.name != "manual":
        paths = _this_sessions(paths, scene)
    return Inspection(faults=[f"{scene.workspace.shorten(path)} is uncommitted" for path in paths])


def _this_sessions(paths: list[str], scene: GuardRun) -> list[str]:
    """Those it was seen to edit, and those that changed since it started by no other's hand."""
    edited = set(scene.ledger.changed)
    at_start = scene.session_notes.get(_AT_START)
    if at_start is None:
        return [path for path in paths if path in edited]
    sessions = scene.store.sessions()[:_OTHER_SESSIONS]
    seen = {path for session in sessions for path in scene.store.ledger(session).changed}
    return [
        path
        for path in paths
        if at_start.get(path) != fingerprint(path)
        and (path in edited or (path not in seen and path not in at_start))
    ]


def _uncommitted(scene: GuardRun) -> list[str] | None:
    project = scene.workspace.project
    top = git(project, "rev-parse", "--show-toplevel")
    status = top and git(project, "status", "--porcelain", "-z", "-uall", "--no-renames", ".")
    if top is None or status is None:
        return None
    return [os.path.join(top.strip("\n"), entry[3:]) for entry in status.split("\0") if entry]
