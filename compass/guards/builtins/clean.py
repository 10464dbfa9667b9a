"""Files that this session changed and left uncommitted."""

from compass.base.git import TIME_LIMIT_SECONDS
from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import content_digest
from compass.guards.run import GuardRun

_AT_START = "uncommitted at start"
_OTHER_SESSIONS = 20
_NO_ANSWER = f"git gave no answer within {TIME_LIMIT_SECONDS:g} s"


def note_starting_status(run: GuardRun) -> None:
    """Only the first start counts: a resumed or compacted session still owns its edits."""
    if run.session_notes.get(_AT_START) is None and (paths := _uncommitted(run)) is not None:
        edited = set(run.ledger.changed)
        earlier = {path: content_digest(path) for path in paths if path not in edited}
        run.session_notes.set(_AT_START, earlier)


def clean(check: Check, run: GuardRun) -> Inspection:
    paths = _uncommitted(run)
    if paths is None and run.workspace.git():
        run.tell_of_limit(f"can't tell what is uncommitted: {_NO_ANSWER}")
        return Inspection(coverage=f"nothing, as {_NO_ANSWER}")
    if paths is None:
        return Inspection(coverage="no git repository")
    if check.ignore:
        paths = [path for path in paths if not check.ignore.include(path, run.workspace)]
    if run.event.name != "manual":
        paths = _this_sessions(paths, run)
    return Inspection(faults=[f"{run.workspace.shorten(path)} is uncommitted" for path in paths])


def _this_sessions(paths: list[str], run: GuardRun) -> list[str]:
    """Those it was seen to edit, and those that changed since it started by no other's hand."""
    edited = set(run.ledger.changed)
    at_start = run.session_notes.get(_AT_START)
    if at_start is None:
        return [path for path in paths if path in edited]
    sessions = run.store.sessions()[:_OTHER_SESSIONS]
    seen = {path for session in sessions for path in run.store.ledger(session).changed}
    return [
        path
        for path in paths
        if at_start.get(path) != content_digest(path)
        and (path in edited or (path not in seen and path not in at_start))
    ]


def _uncommitted(run: GuardRun) -> list[str] | None:
    git = run.workspace.git()
    entries = git.status(untracked="all") if git else None
    return None if entries is None else [entry.path for entry in entries]
