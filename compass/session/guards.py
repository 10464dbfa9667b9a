"""Putting a session's events to the guards."""

import re
from itertools import islice, takewhile

from compass.base.secrets import mask_secrets
from compass.base.text import printable
from compass.context import Context
from compass.guards.engine import apply_guards, may_change_something
from compass.guards.results import GuardOutcome
from compass.guards.run import GuardRun, moment_of
from compass.guards.store import log_crash
from compass.model.call import Call
from compass.model.effect import Effect, Target, ToolCall
from compass.model.event import Agent, Event
from compass.model.workspace import Workspace
from compass.shell import simple_commands
from compass.store.database import STORAGE_ERRORS

_NAME = re.compile(r"[\w./:@-]{1,40}")


def run_guards(
    event: Event, agent: Agent, context: Context, *, mid_turn: bool = False
) -> GuardOutcome:
    """After a crash the user decides on a call. A failure of the storage is left to the caller."""
    is_theirs = False
    try:
        if not (is_theirs := moment_of(event) is not None):
            return GuardOutcome()
        return apply_guards(GuardRun(event, context, agent=agent, mid_turn=mid_turn))
    except STORAGE_ERRORS:
        raise
    except Exception as crash:
        log_crash(context, event.session.id, crash)
        return _after_crash(event, crash) if is_theirs else GuardOutcome()


def _after_crash(event: Event, crash: Exception) -> GuardOutcome:
    message = mask_secrets(printable(f"Compass's guards crashed, and checked nothing: {crash!r}"))
    if may_change_something(event):
        return GuardOutcome("ask", reason=message, guard_ids=("all guards",))
    return GuardOutcome(user_message=message)


def guarded_effect(call: Call, outcome: GuardOutcome, workspace: Workspace) -> Effect:
    """For a call that changes nothing, and that only a guard objects to."""
    act = f"read {workspace.shorten(call.path)}" if call.path else ""
    # Only names are shown: any other word may be a file's text.
    lines = (
        " ".join(takewhile(_NAME.fullmatch, argv[:4])) for argv in simple_commands(call.command)
    )
    if commands := ", ".join(islice(filter(None, lines), 3)):
        act = f"run {commands}"
    target = Target.of(ToolCall(call.tool, outcome.guard_ids), "opaque", act=mask_secrets(act))
    return Effect("write", (target,), "call")
