"""A session's events, as the guards are shown them."""

import re
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.text import printable
from compass.context import Context
from compass.guards.engine import apply_guards, may_change_something
from compass.guards.event import GuardEvent, GuardOutcome, LinesRead
from compass.guards.run import GuardRun
from compass.guards.state.log import log_crash
from compass.model.agent import Agent
from compass.model.call import Call
from compass.model.conversation import AgentText, UserWords, chat_answer
from compass.model.effect import Effect, Target
from compass.model.event import (
    AfterCall,
    BeforeCall,
    CallEvent,
    CallResult,
    Event,
    Prompted,
    Session,
    Started,
    Stopped,
)
from compass.model.things import ToolCall
from compass.model.workspace import Workspace
from compass.shell import simple_commands
from compass.store.database import STORAGE_ERRORS

__all__ = ["GuardOutcome", "guard_event", "guarded_effect", "run_guards"]

_NAME = re.compile(r"[\w./:@-]{1,40}")
_SLASH_COMMAND = re.compile(r"/([\w:-]{1,100})(?!\S)")


def run_guards(event: Event, agent: Agent, context: Context) -> GuardOutcome:
    """After a crash the user decides on a call. A failure of the storage is left to the caller."""
    shown = None
    try:
        shown = guard_event(event, agent)
        return apply_guards(GuardRun(shown, context)) if shown else GuardOutcome()
    except STORAGE_ERRORS:
        raise
    except Exception as crash:
        log_crash(context, event.session.id, crash)
        if shown is None:
            return GuardOutcome()
        message = mask_secrets(
            printable(f"Compass's guards crashed, and checked nothing: {crash!r}")
        )
        if may_change_something(shown):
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


def guard_event(event: Event, agent: Agent) -> GuardEvent | None:
    """None for an event that guards have no part in."""
    session = event.session
    common: dict[str, Any] = {
        "session_id": printable(session.id),
        "cwd": session.cwd,
        "agent_id": printable(session.subagent or ""),
        "original": event.original,
    }
    if isinstance(event, CallEvent) and not event.call.tool:
        raise CompassError("the event has no tool_name")
    match event:
        case Started():
            return GuardEvent("start", context_lost=event.context_lost, **common)
        case Prompted() if event.words is not None or chat_answer(event.text):
            command = _SLASH_COMMAND.match(prompt := event.text.strip())
            return GuardEvent(
                "prompt",
                text=prompt,
                skill=command[1] if command else "",
                recall_agent_text=lambda: _last_agent_text(agent, session),
                **common,
            )
        case BeforeCall():
            return GuardEvent("before", call=event.call, **common)
        case AfterCall(succeeded=True, result=CallResult() as result):
            return _with_result(GuardEvent("after", call=event.call, **common), result)
        case Stopped():
            return GuardEvent(
                "stop",
                text=event.text,
                continuing=event.continuing,
                background_work=event.background_work,
                **common,
            )
    return None


def _with_result(event: GuardEvent, result: CallResult) -> GuardEvent:
    return replace(
        event,
        response=result.response,
        lines_read=LinesRead(*result.lines_read) if result.lines_read else None,
        also_changed=result.also_changed,
        plan_approved=result.plan_approved,
        skill=result.skill,
        question=result.question,
        text=result.answer,
    )


def _last_agent_text(agent: Agent, session: Session) -> str:
    entries = agent.transcribed(session).conversation.entries
    # Text that a call followed was the agent thinking aloud, and waited for no answer.
    own = (entry for entry in reversed(entries) if not isinstance(entry, UserWords))
    return last.text if isinstance(last := next(own, None), AgentText) else ""
